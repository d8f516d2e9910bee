//! `:why`, `:whynot`, agent prefixes, and the warning about undefined predicates.

mod agreement;

use crate::support::TempProject;
use crate::transcripts::run_with_input;

fn run_repl(program: &str, input: &str) -> String {
    let directory = TempProject::with_files(&[("a.2apl", program)]);
    run_with_input(directory.get_path(), &["repl", "a.2apl"], input.as_bytes())
}

#[track_caller]
fn assert_output_contains(output: &str, expected: &[&str]) {
    for text in expected {
        assert!(output.contains(text), "expected {text:?} in:\n{output}");
    }
}

#[test]
fn exact_goal_test_is_explained_as_false_for_part_of_a_goal() {
    let expected = "no goal is exactly `a`\n  `a` is in the goal `a and b`\n";
    assert_eq!(run_repl("goals: a and b", ":why !G(a)"), expected);
    assert_eq!(run_repl("goals: a and b", ":whynot !G(a)"), expected);
    let proof = run_repl("goals: a and b", ":why !G(b and a)");
    assert!(proof.starts_with("`b and a` is in the goal `a and b`"), "{proof}");
}

#[test]
fn exact_goal_test_matches_a_goal_that_is_named_like_a_library_predicate() {
    let program = "goals: last(a, b) and c plans: { !G(c and last(X, b)); print(X) }";
    assert_eq!(run_repl(program, "!G(last(a, b) and c)\n!G(last(a, b))"), "true\nfalse\n");
    assert!(run_repl(program, ":run").starts_with("a\n"));
}

#[test]
fn false_query_is_not_proved_from_the_goals() {
    let program = "beliefs: b. goals: a";
    assert!(run_repl(program, ":why a").starts_with("`a` is a goal"));
    assert!(run_repl(program, ":why B(a)").starts_with("`a` is not believed"));
    assert!(run_repl(program, ":why not b").contains("fails, because `b` holds"));
}

#[test]
fn plan_test_and_trivial_goal_test_are_evaluated() {
    let program = "plans: print(x)";
    assert!(run_repl(program, ":why P(printaction)").starts_with("`printaction` holds"));
    assert!(run_repl(program, ":why P(ifplan)").starts_with("`ifplan` does not hold"));
    assert_eq!(run_repl(program, ":why G(true)"), "`true` holds\n");
}

#[test]
fn side_effects_of_one_evaluation_do_not_affect_the_next() {
    let output = run_repl("beliefs: p(1). q(2).", ":why retract(p(X)), q(X)\np(X)");
    assert!(
        output.starts_with("`q(1)` is not believed") && output.ends_with("X = 1\n"),
        "{output}"
    );
}

#[test]
fn values_of_a_waiting_plan_are_not_evaluated_as_arithmetic() {
    let program = "beliefs: p(1-2). q(-1). plans: { B(p(X)); wait until B(q(X)) }";
    let output = run_repl(program, ":run\n:whynot plan 1");
    assert_output_contains(&output, &["`q(1 - 2)` is not believed"]);
}

#[test]
fn capability_that_would_add_an_unbound_variable_does_not_apply() {
    let directory =
        TempProject::with_files(&[("a.3apl", "PROGRAM a CAPABILITIES { {} Set(X) {p(X)} }")]);
    let output = run_with_input(
        directory.get_path(),
        &["repl", "a.3apl"],
        b":whynot Set(Y)\n:whynot Set(1)",
    );
    assert_output_contains(&output, &["since its postcondition fails", "applies now"]);
}

const MULTI_AGENT_FILES: [(&str, &str); 4] = [
    ("main.mas", "r0 : idle.2apl\nr1 : mover.2apl"),
    ("idle.2apl", "beliefs: pos(0, 0)."),
    ("mover.2apl", "beliefs: pos(1, 1). plans: { skip; +pos(2, 3); spawn(kid, 'kid.2apl') }"),
    ("kid.2apl", "plans: { skip; +done(7) }"),
];

fn run_multi_agent_repl(input: &str) -> String {
    run_with_input(
        TempProject::with_files(&MULTI_AGENT_FILES).get_path(),
        &["repl", "main.mas"],
        input.as_bytes(),
    )
}

#[test]
fn agent_prefix_selects_the_agent_in_every_command() {
    for (input, expected) in [
        (":until r1: pos(2,3)", "`r1: pos(2,3)` holds after round 2.\n"),
        (":until kid: done(7)", "`kid: done(7)` holds after round 5.\n"),
        ("r1: pos(X, Y)\npos(X, Y)", "X = 1, Y = 1\nX = 0, Y = 0\n"),
        ("r1:pos(X, _)", "X = 1\n"),
        (":why r1: pos(X, Y)", "`pos(1, 1)` is a fact"),
        (":whynot r1: pos(1, 1)", "`pos(1, 1)` is believed already"),
        (":whynot r1: plan 1", "plan 1 continues with `skip`"),
        (":whynot r1:", "plan 1 continues with `skip`"),
        (":beliefs r1: pos", "pos(1, 1).\n"),
        (":do r1: -pos(1, 1)\n:beliefs r1:", "Done.\nNo beliefs.\n"),
        (":break r1: +pos(_, _)\n:run", "Breakpoint 1, in round 2: [r1] believes pos(2,3)"),
        (":break r0: +pos(_, _)\n:run", "Idle after"),
        (":event r1: ping\n:changes", "after round 0: r1: event ping"),
        (":send r1: inform, x\n:changes", "after round 0: r1: send inform, x"),
    ] {
        assert_output_contains(&run_multi_agent_repl(input), &[expected]);
    }
}

#[test]
fn unknown_agent_prefix_is_an_error() {
    for command in ["", ":until", ":why", ":whynot", ":beliefs", ":break", ":do"] {
        let output = run_multi_agent_repl(&format!("{command} r9: pos(X, Y)"));
        assert_output_contains(&output, &["there is no agent or module `r9`"]);
    }
}

#[test]
fn query_command_finds_prefixed_and_spawned_agents() {
    let directory = TempProject::with_files(&MULTI_AGENT_FILES);
    let query =
        |arguments: &[&str]| directory.run_duapl(&[&["query", "main.mas"], arguments].concat());
    assert_eq!(query(&["r1: pos(X, _)"]).stdout, "X = 1\n");
    assert_eq!(query(&["done(X)", "--run", "--agent", "kid"]).stdout, "X = 7\n");
    assert_eq!(query(&["kid: done(X)", "--cycles", "9"]).stdout, "X = 7\n");
    for arguments in [&["true", "--agent", "kid"][..], &["true", "--run", "--agent", "kit"]] {
        let result = query(arguments);
        assert!(result.status == 2 && result.stderr.contains("no agent `ki"), "{result:?}");
    }
}

const PARTLY_DEFINED_PROGRAM: &str = "beliefs:
    :- dynamic declared/1.
    colour(red). indirect(X) :- missing(X).
    plans: +added(1)";

#[test]
fn failed_query_names_the_undefined_predicates_that_it_calls() {
    let directory = TempProject::with_files(&[("a.2apl", PARTLY_DEFINED_PROGRAM)]);
    for (query, predicate) in [
        ("color(X)", "color/1"),
        ("indirect(X)", "missing/1"),
        ("findall(X, nope(X), [_])", "nope/1"),
        ("maplist(nope(1), [2])", "nope/2"),
    ] {
        let expected = format!("nothing defines or adds `{predicate}`");
        let result = directory.run_duapl(&["query", "a.2apl", query]);
        assert_eq!((result.status, result.stdout.as_str()), (1, "false\n"), "{query}");
        assert_output_contains(&result.stderr, &[&expected]);
        assert_output_contains(&run_repl(PARTLY_DEFINED_PROGRAM, query), &["false\n", &expected]);
    }
    let output = run_repl(PARTLY_DEFINED_PROGRAM, ":until color(X)");
    assert_output_contains(&output, &["does not hold", "did you mean `colour/1`?"]);
}

#[test]
fn defined_declared_and_added_predicates_cause_no_warning() {
    let directory = TempProject::with_files(&[("a.2apl", PARTLY_DEFINED_PROGRAM)]);
    let queries =
        ["colour(nope(1))", "declared(X)", "added(X)", "G(nope)", "my_name(x)", "not nope"];
    for query in queries {
        assert_eq!(directory.run_duapl(&["query", "a.2apl", query]).stderr, "", "{query}");
    }
}

#[test]
fn negation_is_displayed_with_the_operator_of_the_query() {
    for (query, expected) in [
        ("not a", "`not a` fails, because `a` holds"),
        ("\\+ a", "`\\+a` fails, because `a` holds"),
        ("\\+ b, not a", "`not a` fails"),
        ("not b, \\+ a", "`\\+a` fails"),
        ("a and not a", "`not a` fails"),
        ("not not b", "`not not b` fails, because `not b` holds"),
        ("p(X), not p(X)", "`not p(1 - 2)` fails"),
        ("not p(1-2)", "`not p(1 - 2)` fails"),
    ] {
        for command in [":why", ":whynot"] {
            let output = run_repl("beliefs: a. p(1-2).", &format!("{command} {query}"));
            assert!(output.starts_with(expected), "{command} {query}: {output}");
        }
    }
}

#[test]
fn stuck_choice_reports_a_later_branch_that_can_now_proceed() {
    for (plan, expected) in [
        ("p? + Take()", "the capability `Take()` applies now"),
        ("p? || (p? + q?)", "but it has one now"),
    ] {
        let program = format!(
            "PROGRAM a CAPABILITIES {{ {{q}} Take() {{r}}, {{}} Set() {{q}} }} PLANBASE {{ {plan} }}"
        );
        let directory = TempProject::with_files(&[("a.3apl", &program)]);
        let explain = |input: &str| {
            run_with_input(directory.get_path(), &["repl", "a.3apl"], input.as_bytes())
        };
        assert!(!explain(":run\n:whynot plan 1").contains(expected), "{plan}");
        assert_output_contains(&explain(":run\n:do Set()\n:whynot plan 1"), &[expected]);
    }
}
