//! The allow-list, the resource limits and the interrupt flag.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::QueryFixture;
use crate::beliefs::{EngineChoice, QueryAbort};

#[test]
#[expect(clippy::disallowed_methods, reason = "checks that no query created a file")]
fn goals_cannot_call_unlisted_builtins() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("created").to_str().unwrap().replace('\\', "/");
    let mut fixture = QueryFixture::new("run(G) :- G. escape(G) --> { G }.");
    let open = format!("open('{path}', write, _)");
    let goals = [
        "halt",
        &open,
        &format!("builtins:{open}"),
        "'$halt'(1)",
        "bb_put(k, v)",
        "poll_host",
        "tell(x)",
        "p1",
    ];
    for goal in goals {
        for template in [
            "#",
            "run(#)",
            "call((true, #))",
            "# =.. _L, _G =.. _L, _G",
            "findall(x, #, [_])",
            "run(findall(x, #, [_]))",
            "_G = (#), setof(x, _^_G, _)",
            "maplist(call, [#])",
            "run(maplist(run, [#]))",
            "phrase(escape(#), [])",
            "_G = {#}, phrase(_G, [])",
            "freeze(_X, #), _X = 1",
            "catch(throw(x), _, #)",
            "assertz((asserted :- #)), asserted",
        ] {
            let query = template.replace('#', goal);
            let answer = fixture.run_query(&query);
            assert!(
                answer == "no" || answer.starts_with("error: existence_error"),
                "{query}: {answer}"
            );
        }
    }
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn the_inference_limit_cannot_be_caught() {
    let mut fixture = QueryFixture::new("loop :- loop. draw :- _ is rand, draw.");
    fixture.engine.max_inferences = 10_000;
    fixture.check_cases(
        "catch(loop, _, true) ==> aborted: this query made more than 10000 inferences
        catch(draw, _, true) ==> aborted: this query made more than 10000 inferences
        between(1,100,X), X > 99 ==> 100",
    );
    let disjunctions = "( true ; true ), ".repeat(40);
    fixture.check_cases(&format!(
        "{disjunctions} fail ==> aborted: this query made more than 10000 inferences"
    ));
}

/// `p0` makes 2^45 calls, each of a predicate with one clause.
fn build_exponential_program() -> String {
    let rules = (0..45).map(|n| format!("p{n} :- once(p{0}), once(p{0}).\n", n + 1));
    rules.collect::<String>() + "p45."
}

#[test]
fn calls_without_choice_points_obey_the_limit_and_the_interrupt() {
    for choice in [EngineChoice::Auto, EngineChoice::Scryer] {
        let mut fixture = QueryFixture::new(&build_exponential_program()).clone_with_engine(choice);
        fixture.engine.max_inferences = 1000;
        fixture
            .check_cases("p0 ==> aborted: this query made more than 1000 inferences\n p40 ==> yes");
        fixture.engine.max_inferences = u64::MAX;
        fixture.engine.interrupt.store(true, Ordering::Relaxed);
        fixture.check_cases("p0 ==> aborted: interrupted");
    }
}

/// Sets the interrupt flag from another thread while `goal`, which never ends, is running.
#[expect(clippy::disallowed_methods, reason = "the flag must be set after the query has started")]
fn run_interrupted(fixture: &mut QueryFixture, goal: &str, delay: Duration) -> String {
    fixture.engine.max_inferences = u64::MAX;
    fixture.engine.interrupt.store(false, Ordering::Relaxed);
    fixture.check_cases("catch(true, _, true) ==> yes");
    let interrupt = Arc::clone(&fixture.engine.interrupt);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(delay);
            interrupt.store(true, Ordering::Relaxed);
        });
        fixture.run_query(goal)
    })
}

#[test]
fn an_interrupt_during_a_query_stops_code_that_has_no_static_poll() {
    let facts: String = (0..500).map(|n| format!("f({n}). ")).collect();
    let mut fixture = QueryFixture::new(&format!(
        "{} {facts} walk([]). walk([_|T]) :- walk(T). pair :- f(_), f(_). join :- pair, pair, pair.",
        build_exponential_program()
    ));
    for goal in [
        "catch(p0, _, true)",
        "dif(_, a), p0",
        "join, fail",
        "_L = [a|_L], walk(_L)",
        "_L = [a|_L], memberchk(b, _L)",
        "_L = [a|_L], last(_L, _)",
        "_G = (true, _G), _G",
    ] {
        let answer = run_interrupted(&mut fixture, goal, Duration::from_millis(300));
        assert_eq!(answer, "aborted: interrupted", "{goal}");
    }
}

#[test]
fn a_watchdog_restart_preserves_answers_effects_and_the_limit() {
    let mut fixture = QueryFixture::new(&build_exponential_program());
    // `p27` makes 2^19 calls without a poll.
    fixture.check_cases("assertz(n(1)), p27, findall(_X, n(_X), L) ==> [1]");
    assert_eq!(fixture.format_facts(), "p45 n(1)");
    fixture.engine.max_inferences = 600_000;
    fixture.check_cases(
        "_L = [a|_L], memberchk(b, _L) ==> aborted: this query made more than 600000 inferences
        between(1, inf, _), fail ==> aborted: this query made more than 600000 inferences",
    );
}

#[test]
fn slow_native_operations_poll_the_interrupt_early() {
    let mut fixture = QueryFixture::new("").clone_with_engine(EngineChoice::Auto);
    fixture.engine.interrupt.store(true, Ordering::Relaxed);
    fixture.check_cases(&format!(
        "between(1,9,_), _ is 7^100000, fail ==> aborted: interrupted
        between(1,9,_), msort({:?},_), fail ==> aborted: interrupted",
        Vec::from_iter(0..5000)
    ));
}

#[test]
fn operations_on_shared_subterms_are_not_exponential() {
    // `_{name}60` has 2^60 leaves, and is bound either from the leaves or from the root.
    let build_tree = |name: &str, operator: &str, is_top_down: bool| {
        let mut goals: Vec<_> =
            (0..60).map(|n| format!("_{name}{} = _{name}{n}{operator}_{name}{n}", n + 1)).collect();
        if is_top_down {
            goals.reverse();
        }
        goals.join(", ")
    };
    let mut fixture = QueryFixture::new("").clone_with_engine(EngineChoice::Auto);
    for is_top_down in [false, true] {
        let trees =
            [build_tree("A", "+", is_top_down), build_tree("B", "+", is_top_down)].join(", ");
        let too_large =
            "aborted: this would make a term that is too large (resource_error(term_size))";
        for leaves in ["true", "_A0 = 1, _B0 = 1"] {
            fixture.check_cases(&format!(
                r"\+ \+ ({leaves}, {trees}, _A60 = _B60, _A60 == _B60, _A60 @>= _B60) ==> yes
                \+ \+ ({leaves}, {trees}, findall(_A60, true, [_B60])) ==> yes
                {leaves}, {trees}, _ is _A60 ==> {too_large}
                {leaves}, {trees} ==> {too_large}"
            ));
        }
    }
}

#[test]
fn constraints_obey_the_integer_limit() {
    let fixture = QueryFixture::new(
        ":- use_module(library(clpz)).
         square(X) :- Y #= X*X, square(Y).
         unused(X) :- X #= 7^(7^11).",
    );
    let mut fixture = fixture.clone_with_engine(EngineChoice::Auto);
    for goal in [
        "X #= 7^(7^11)",
        "X #= 7^Y, Y = 1977326743",
        "X #= 1 << (1 << 40)",
        "X #> Y^(7^11), Y in 2..7",
        "X^(7^11) #= 100",
        "_ #<==> X #= 7^(7^11)",
        "square(3)",
    ] {
        let expected =
            "aborted: this would make a term that is too large (resource_error(integer_size))";
        assert_eq!(fixture.run_query(&format!("catch(({goal}), _, true)")), expected, "{goal}");
    }
}

#[test]
fn constraint_solving_polls_the_interrupt() {
    let sum = (0..40).map(|n| format!("_A{n} * _B{n}")).collect::<Vec<_>>().join(" + ");
    let order = (0..40).map(|n| format!("_A{n}")).collect::<Vec<_>>().join(",");
    for goal in [
        "[X,Y] ins 0..1000000000000, X #> Y, Y #> X",
        "X in 0..1000000000000, indomain(X), fail",
        &format!("sat(+([1,{order}])), sat({sum})"),
    ] {
        let mut fixture =
            QueryFixture::new(":- use_module(library(clpz)). :- use_module(library(clpb)).");
        fixture.engine.max_inferences = u64::MAX;
        fixture.engine.interrupt.store(true, Ordering::Relaxed);
        assert_eq!(fixture.run_query(goal), "aborted: interrupted", "{goal}");
    }
}

#[test]
fn resource_errors_of_scryer_abort_and_cannot_be_caught() {
    let too_large = "aborted: this would make a term that is too large";
    QueryFixture::new("").check_both_engines(&format!(
        "functor(_, f, 300) ==> {too_large} (resource_error(max_arity))
        catch(functor(_, f, 300), _, true) ==> {too_large} (resource_error(max_arity))
        length(_L, 300), catch(_ =.. [f|_L], _, true) ==> {too_large} (resource_error(max_arity))
        catch(length(L, L), _, true) ==> {too_large} (resource_error(memory))
        catch(throw(error(resource_error(fuel), _)), error(E, _), true) ==> resource_error(fuel)
        throw([]) ==> thrown: []
        throw(_) ==> error: instantiation_error"
    ));
}

#[test]
fn size_limits_cannot_be_caught() {
    let mut fixture = QueryFixture::new(
        "square(X) :- Y is X*X, square(Y).
         double(A) :- atom_concat(A,A,B), atom_length(B,N), ( N < 1000 -> double(B) ; sub_atom(B,_,_,_,_) ).",
    );
    let digits = "_N is 10^200000, atom_concat(_N,_N,_A), atom_number(_A,_)";
    for goal in
        ["_ is 7^(7^9)", "square(3)", "length(_, 100000000)", "double(a)", &format!("({digits})")]
    {
        let query = fixture.compile_query(&format!("catch({goal}, _, true)"));
        assert!(
            matches!(fixture.collect_solutions(&query, 1), Err(QueryAbort::SizeLimit(_))),
            "{goal}"
        );
    }
}

#[test]
fn unbounded_allocation_aborts_the_query() {
    let wide = vec!["X"; 100].join(",");
    let mut fixture = QueryFixture::new(&format!(
        "deep(X) :- deep(X), deep(X).
         grow(X) :- grow(f({wide})).
         copy(X) :- copy_term(X,Y), copy(f(X,Y)).
         endless([f({wide})|T]) :- endless(T).
         tree(0,leaf) :- !. tree(N,[T|T]) :- M is N-1, tree(M,T)."
    ));
    fixture.engine.max_inferences = u64::MAX;
    let unbounded_findall = "numlist(1,10000,L), findall(L, repeat, _)";
    for goal in [
        "deep(_)",
        "grow(_)",
        "copy(_)",
        "endless(_)",
        "append(_,_,_), fail",
        "X = X+1, _ is X",
        "tree(80,T)",
        unbounded_findall,
    ] {
        let query = fixture.compile_query(&format!("catch(({goal}), _, true)"));
        let result = fixture.collect_solutions(&query, 1);
        assert!(
            matches!(result, Err(QueryAbort::SizeLimit(_) | QueryAbort::DepthLimit)),
            "{goal}: {result:?}"
        );
    }
}

#[test]
fn interrupt_aborts_infinite_loops() {
    for goal in ["loop", "walk(_)", "repeat, fail", "between(1,inf,_), fail", "length(_,_), fail"] {
        let mut fixture = QueryFixture::new("loop :- loop. walk([_|T]) :- walk(T).");
        fixture.engine.max_inferences = u64::MAX;
        fixture.engine.interrupt.store(true, Ordering::Relaxed);
        assert_eq!(fixture.run_query(goal), "aborted: interrupted", "{goal}");
    }
}

#[test]
fn long_lists_and_deep_terms_round_trip_through_scryer() {
    let mut fixture = QueryFixture::new(
        "len([],0). len([_|T],N) :- len(T,M), N is M+1.
         nest(0,z) :- !. nest(N,f(T,N)) :- M is N-1, nest(M,T).",
    );
    fixture.check_cases(
        "numlist(1,70000,_L), assertz(long(_L)) ==> yes
        long(_L), len(_L,N) ==> 70000
        nest(10000,_T), assertz(deep(_T)) ==> yes
        deep(_T), nest(10000,_U), _T == _U ==> yes",
    );
    for length in [50, 70, 300, 3000] {
        let items = vec!["f(X)"; length].join(",");
        let mut fixture =
            QueryFixture::new(&format!("wide(X,[{items}]). made(L) :- X = 1, L = [{items}]."));
        assert_eq!(fixture.run_query("wide(1,_L), made(_L), length(_L,N)"), length.to_string());
        assert_eq!(
            fixture.run_query(&format!("length([{items}],N), X = 1")),
            format!("1,{length}")
        );
    }
}
