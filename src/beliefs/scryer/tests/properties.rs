//! Differential tests of the native solver, the Scryer adapter and SWI-Prolog.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::QueryFixture;
use super::generator::{PrologGenerator, PrologSubset};
use crate::beliefs::{EngineChoice, SideEffect};
use crate::term::Term;

fn build_config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig {
        cases,
        rng_seed,
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(build_config(25))]

    /// Two agents share one Scryer machine, and each is compared with a native copy.
    #[test]
    fn engines_agree_under_random_updates(seed: u64) {
        let mut generator = PrologGenerator::new(seed, PrologSubset::Relational);
        let program = generator.generate_program();
        let first = QueryFixture::new(&program);
        let mut agents = [(); 2].map(|()| [EngineChoice::Auto, EngineChoice::Scryer].map(|choice| first.clone_with_engine(choice)));
        let queries: Vec<String> = (0..5).map(|_| generator.generate_query()).collect();
        let compiled_queries: Vec<_> = queries.iter().map(|query| first.compile_query(query)).collect();
        for _ in 0..30 {
            let fixtures = &mut agents[generator.pick_index(2)];
            for _ in 0..generator.pick_index(4) {
                apply_random_update(fixtures, &mut generator);
            }
            let query_index = generator.pick_index(queries.len());
            let [native, scryer] = fixtures.each_mut().map(|fixture| (fixture.format_answer(&compiled_queries[query_index]), fixture.beliefs.random));
            prop_assert_eq!(native, scryer, "\n{}\n?- {}\n{}", program, queries[query_index], fixtures[0].format_facts());
        }
    }
}

proptest! {
    #![proptest_config(build_config(20))]

    #[test]
    fn engines_agree_on_nested_control_constructs(seed: u64) {
        let mut generator = PrologGenerator::new(seed, PrologSubset::Relational);
        let rules: Vec<String> = (0..20).map(|n| generator.generate_branching_rule(&format!("r{n}"))).collect();
        let mut scryer = QueryFixture::new(&format!("same(X,X). two(1). two(2).\n{}", rules.concat()));
        let mut native = scryer.clone_with_engine(EngineChoice::Auto);
        for (n, rule) in rules.iter().enumerate() {
            let query = scryer.compile_query(&format!("member(A,[1,_]), r{n}(A,B)"));
            prop_assert_eq!(native.format_answer(&query), scryer.format_answer(&query), "{}", rule);
        }
    }
}

fn apply_random_update(fixtures: &mut [QueryFixture; 2], generator: &mut PrologGenerator) {
    let facts: Vec<String> = fixtures[0].beliefs.iter_facts().map(Term::to_string).collect();
    let predicate_count = if generator.pick_index(30) == 0 { 8 } else { 3 };
    let (fact, existing) =
        (generator.generate_fact(predicate_count), facts.get(generator.pick_index(facts.len())));
    match (generator.pick_index(60), existing) {
        (0, _) => fixtures.iter_mut().for_each(|fixture| fixture.add_clause("f1(a,_)")),
        (1, _) => {
            fixtures.iter_mut().for_each(|fixture| fixture.add_clause("f2(X,Y) :- f0(Y,X), !"))
        }
        (2..8, _) => fixtures
            .iter_mut()
            .for_each(|fixture| drop(fixture.run_query(&format!("asserta({fact})")))),
        (8..34, Some(existing)) => {
            fixtures.iter_mut().for_each(|fixture| fixture.remove_clause(existing))
        }
        _ => fixtures.iter_mut().for_each(|fixture| fixture.add_clause(&fact)),
    }
}

const MAX_SOLUTIONS: usize = 50;

/// Prints each query's solutions, `error` if it threw, and `end`; then `costly` for a slow run.
const DRIVER: &str = r"
    main :- statistics(inferences, Before), queries, statistics(inferences, After),
        ( After - Before > 50000 -> writeln(costly) ; true ).
    queries :- forall(query(Values, Goal), ( catch(solutions(Values, Goal), _, writeln(error)), writeln(end) )).
    solutions(Values, Goal) :- forall(limit(50, Goal), show(Values)).
    show(Values) :- acyclic_term(Values) -> write_canonical(Values), nl ; throw(cyclic).
";

proptest! {
    #![proptest_config(build_config(100))]

    #[test]
    #[ignore = "needs SWI-Prolog"]
    fn engines_match_swi_prolog_solutions_and_order(seed: u64) {
        let mut generator = PrologGenerator::new(seed, PrologSubset::Portable);
        let program = generator.generate_program();
        let queries: Vec<String> = (0..12).map(|_| generator.generate_query()).collect();
        let output = run_swi_prolog(&program, &queries);
        prop_assume!(!output.ends_with("costly\n"));
        let first = QueryFixture::new(&program);
        for choice in [EngineChoice::Auto, EngineChoice::Scryer] {
            let (mut fixture, mut lines) = (first.clone_with_engine(choice), output.lines());
            for query in &queries {
                let expected: Vec<Term> = lines.by_ref().take_while(|line| *line != "end").map(|line| fixture.parse_term(line).0).collect();
                let mut actual = fixture.collect_solutions(&fixture.compile_query(query), MAX_SOLUTIONS).unwrap();
                let has_thrown = fixture.engine.side_effects.iter().any(|effect| matches!(effect, SideEffect::Threw(..)));
                actual.extend(has_thrown.then(|| Term::atom("error")));
                prop_assert_eq!(actual, expected, "{:?}\n{}\n?- {}\nof {:#?}", choice, program, query, queries);
            }
        }
    }
}

#[expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "runs the `swipl` process")]
fn run_swi_prolog(program: &str, queries: &[String]) -> String {
    let mut text = String::from(
        ":- style_check(-singleton), style_check(-discontiguous), style_check(-no_effect).\n",
    );
    text += ":- set_prolog_flag(optimise_unify, false).\n";
    text.extend(
        PrologGenerator::iter_predicate_names().map(|name| format!(":- dynamic {name}/2.\n")),
    );
    text += program;
    text.extend(queries.iter().map(|query| format!("query([A,B,C,D], ({query})).\n")));
    let file = tempfile::Builder::new().suffix(".pl").tempfile().unwrap();
    std::fs::write(&file, text + DRIVER).unwrap();
    let mut command = std::process::Command::new("swipl");
    let output = command
        .args(["-f", "none", "-q", "-g", "main", "-t", "halt"])
        .arg(file.path())
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}
