//! 3APL semantics and cycle options that the conformance cases do not cover.

pub mod generator;

use duapl::cycle::Cycle;
use duapl::internal::diagnostic::FileId;
use duapl::internal::runtime::AgentState;
use duapl::program::InMemory;
use duapl::runtime::{Limits, Prints, Project, Setup, State, drive};

use crate::support::TempProject;

/// `cycle` is the step list of a cycle file, or empty for the language's default cycle.
fn run_program(file: &str, text: &str, cycle: &str) -> State {
    let parse_cycle = || Cycle::parse(FileId(0), &format!("step = [{cycle}]"), "own").unwrap();
    let setup = Setup { cycle: (!cycle.is_empty()).then(parse_cycle), ..Setup::default() };
    let (mut diagnostics, mut prints) = (Vec::new(), Prints::default());
    let project = Project::load(InMemory::from_iter([(file, text)]), file.as_ref());
    let system = project.start(&setup, &mut diagnostics);
    let mut system = system.unwrap_or_else(|| panic!("{text}\n{diagnostics:?}"));
    let stop = drive(&mut system, Limits { max_rounds: Some(50) }, &mut prints, |_, _| None);
    State::new(&system, &stop, &prints)
}

/// Returns the prints, beliefs, goals and plans of `main`, separated by `/`.
fn summarize_state(state: &State) -> String {
    let AgentState { prints, beliefs, goals, plans } = &state.agents["main"];
    let parts = [prints, beliefs, goals, plans].map(|part| part.join(" "));
    parts.join("/").trim_end_matches('/').into()
}

/// Each line of `table` is a 3APL program without its header, ` => ` and the expected summary.
fn assert_summaries(table: &str) {
    let mismatches = table.trim().lines().filter_map(|line| {
        let (program, expected) = line.rsplit_once(" => ").unwrap();
        let actual = summarize_state(&run_program("a.3apl", &format!("PROGRAM p {program}"), ""));
        (actual != expected).then(|| format!("{line}\n  actual: {actual}"))
    });
    let mismatches = Vec::from_iter(mismatches);
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn statements_parse_as_specified() {
    assert_summaries(
        "PLANBASE { IF TRUE THEN IF no THEN print(a) ELSE print(b) } => b
         PLANBASE { BEGIN END; {}; print(a); } => a
         PLANBASE { IF [IF] = [1] THEN print(f(IF, end)) } => f(1, end)
         PLANBASE { SEND(main, inform, a); received(_, _, X)?; print(X) } => a/received(main,inform,a) sent(main,inform,a)
         PLANBASE { no?; print(a) + print(b) || print(c); print(d) } => b c d
         PLANBASE { 1 + 2 <= 3?; \"a\" = 'a'?; print(1 + 2 * 3) } => 7
         BELIEFBASE { p(1), p(2). q(X) :- p(X) AND NOT X = 1 OR X = 7. } PLANBASE { q(X)?; print(X) } => 2/p(1) p(2)
         BELIEFBASE { goalbase. } PLANBASE { goalbase?; print(a) } => a/goalbase",
    );
}

#[test]
fn arithmetic_is_evaluated_on_use() {
    assert_summaries(
        "GOALBASE { n(1 + 1) } => //n(2)
         BELIEFBASE { p(1). p(2). } PLANBASE { p(X) AND p(X + 1)?; print(X) } => 1/p(1) p(2)
         PLANBASE { X = 0?; print(1 / X), print(a) } => a///print(1 / 0)
         PLANBASE { X = 0?; IF p(1 / X) THEN print(a) ELSE print(b) } => b
         CAPABILITIES { {} Set(X) {p(1 / X)} } PLANBASE { Set(0) } => ///Set(0)
         PLANBASE { go(1 + 1); print(b) } PR-RULES { go(2) <- TRUE | print(a) } => a b",
    );
}

#[test]
fn capabilities_apply_as_specified() {
    assert_summaries(
        "CAPABILITIES { {} A(X) {p(X)} {} A(Y) {other} } PLANBASE { A(Z) } => /other
         CAPABILITIES { {} A() {p, NOT p, NOT q, q} } PLANBASE { A() } => /q
         CAPABILITIES { {} A(X) {NOT p(X)} } BELIEFBASE { p(1). p(2). } PLANBASE { A(Y); Y = 9?; print(Y) } => 9/p(2)
         CAPABILITIES { {} A() {NOT(p)} } BELIEFBASE { p :- NOT q. } PLANBASE { A(); p?; print(a) } => a
         CAPABILITIES { {X = _ OR X = 1} A() {p(X)} } PLANBASE { A() } => ///A()",
    );
}

#[test]
fn bindings_are_scoped_as_specified() {
    assert_summaries(
        "PLANBASE { IF TRUE THEN X = 1?; print(X) } => 1
         PLANBASE { IF X = 1 THEN SKIP; X = 2?; print(X) } => 2
         CAPABILITIES { {} A() {done} } PLANBASE { WHILE NOT done DO { X = 1?; A() }; X = 2?; print(X) } => 2/done
         PLANBASE { (X = 1 AND no? + X = 2?); print(X) } => 2
         PLANBASE { go(X); print(X) } PR-RULES { go(Y) <- Y = 1 | SKIP } => 1
         GOALBASE { p(1) AND q, p(2) } PLANBASE { p(X)!; p(Y)!!; (q AND p(Z))!!; print([X, Y, Z]) } => [1,2,1]//p(1) and q p(2)",
    );
}

#[test]
fn duplicate_and_achieved_goals_are_removed_with_their_plans() {
    assert_summaries(
        "GOALBASE { a AND b, b AND a, a AND a } => //a and b a
         BELIEFBASE { a. } PLANBASE { AdoptGoal(a); AdoptGoal(b); AdoptGoal(b); print(x) } => x/a/b
         PLANBASE { DropGoal(p(X)) } => ///DropGoal(p(X))
         CAPABILITIES { {} A() {a} } GOALBASE { a AND b } PG-RULES { a <- TRUE | A(); print(late) } => /a/a and b
         GOALBASE { a AND b, a AND c } PG-RULES { a <- TRUE | DropGoal(a AND b); print(x); DropGoal(c AND a); print(late) } => x
         GOALBASE { a AND b } PG-RULES { a AND b <- TRUE | one?, b AND a <- TRUE | other? } => //a and b/one?
         GOALBASE { received(main, inform, a) } PLANBASE { Send(main, inform, a) } PG-RULES { received(A, B, C) <- TRUE | no? } => /received(main,inform,a) sent(main,inform,a)
         CAPABILITIES { {} A() {a} } GOALBASE { a } PG-RULES { a <- TRUE | go } PR-RULES { go <- TRUE | A(); print(late) } => /a
         PG-RULES { TRUE <- TRUE | print(a); no? } => a///no?",
    );
}

#[test]
fn plans_are_revised_as_specified() {
    assert_summaries(
        "PLANBASE { go; print(a); go; print(b) } PR-RULES { go; X; print(Y) <- Y = b | print(Y); X } => b a///go()
         PLANBASE { p(1)? } PR-RULES { p(X)? <- TRUE | print(X) } => 1
         PLANBASE { IF no THEN { print(a); print(b) } ELSE print(c) } PR-RULES { IF no THEN print(a) ELSE X <- TRUE | print(part) } => c
         PLANBASE { go + no? } PR-RULES { no? + X <- TRUE | print(turned), go + X <- TRUE | print(whole) } => whole
         PLANBASE { go || print(b) } PR-RULES { go <- TRUE | print(a) } => a b
         PLANBASE { no?; go } PR-RULES { go <- TRUE | print(a) } => ///no?; go()
         PLANBASE { { go; { stop } }; print(b) } PR-RULES { go; stop <- TRUE | print(a) } => a b",
    );
}

#[test]
fn unknown_ams_requests_and_invalid_sends_are_rejected() {
    assert_summaries(
        "PLANBASE { Send(ams, ask, a); received(ams, P, C)?; print(P); print(C) } => not_understood a/received(ams,not_understood,a) sent(ams,ask,a)
         PLANBASE { Send(f(x), inform, a), Send(main, 1, a) } => ///Send(f(x), inform, a) Send(main, 1, a)",
    );
}

#[test]
fn java_action_returns_a_list_and_blocks_on_unification_failure() {
    let program = r#"PROGRAM p PLANBASE {
        Java("BlockWorld", Enter(1, 1, red), _); Java(BLOCKWORLD, SensePosition, [X, Y]); print(X + Y);
        Java(blockworld, east(), never), SKIP; Java(blockworld, sensePosition, P); print(P) }"#;
    let mas = r#"<apaplmas><environment name="blockworld" file="blockworld.jar"/>
        <agent name="a" file="a.3apl"/></apaplmas>"#;
    let project = TempProject::with_files(&[("a.3apl", program), ("m.mas", mas)]);
    let run = project.run_duapl(&["run", "m.mas", "--max-cycles", "6"]);
    // Each retry of `east` moves the agent again.
    assert_eq!(run.stdout, "[a] 2\n[a] [3,1]\n", "{run:?}");
}

#[test]
fn invalid_programs_are_reported_with_a_location() {
    for (section, status) in [
        ("CAPABILITIES { {} Send(X) {p(X)} }", 2),
        ("CAPABILITIES { {} dropGoal() {} }", 2),
        ("PLANBASE { X }", 2),
        ("PG-RULES { <- TRUE | X }", 2),
        ("PR-RULES { X; go; X <- TRUE | SKIP }", 2),
        ("PLANBASE { Send(1, a, inform, b) }", 2),
        ("PLANBASE { X<-1? }", 2),
        ("PLANBASE { end }", 2),
        ("PLANBASE { Missing() }", 0),
        ("PLANBASE { missing }", 0),
    ] {
        let program = format!("PROGRAM p\n{section}");
        let check =
            TempProject::with_files(&[("a.3apl", &program)]).run_duapl(&["check", "a.3apl"]);
        assert!(check.status == status && check.stderr.contains("a.3apl:2:"), "{section}{check:?}");
    }
}

#[test]
fn cycle_step_options_select_as_specified() {
    let collect_prints = |file, text: &str, cycle: &str| {
        run_program(file, text, cycle).agents["main"].prints.join(" ")
    };
    let revised = "PROGRAM p PLANBASE { two, one, two } \
        PR-RULES { one <- TRUE | print(1); one?, two <- TRUE | print(2); two? }";
    let run_revision = |options: &str| {
        collect_prints(
            "a.3apl",
            revised,
            &format!("{{ do = 'pr-rules'{options} }}, {{ do = 'execute' }}"),
        )
    };
    assert_eq!(run_revision(", limit = 1"), "2 1 2");
    assert_eq!(run_revision(", limit = 1, by = 'rule'"), "1 2 2");
    assert_eq!(run_revision(", limit = 2, select = 'last'"), "1 2 2");

    let messaging = "plans: [ send(main, inform, 1); send(main, inform, 2); send(main, inform, 3) ]
        pcrules: message(_, _, _, _, X) <- true | { print(X) }";
    let newest = "{ do = 'messages', limit = 1, select = 'last' }, { do = 'execute' }";
    assert_eq!(collect_prints("a.2apl", messaging, newest), "3 2 1");

    let rules = "pgrules: true <- true | { print(a) } true <- true | { print(b) }";
    let run_selection = |select: &str| {
        let cycle =
            format!("{{ do = 'pg-rules', limit = 1, select = '{select}' }}, {{ do = 'execute' }}");
        collect_prints("a.2apl", rules, &cycle)[..7].to_owned()
    };
    assert_eq!(
        ["first", "last", "round-robin"].map(run_selection),
        ["a a a a", "b b b b", "a b a b"]
    );
}

#[test]
fn stuck_and_removed_plans_do_not_count_toward_the_step_limit() {
    let program =
        "goals: g plans: { B(no) }, { +g; print(a) } pgrules: g <- true | { print(late) }";
    let state =
        run_program("a.2apl", program, "{ do = 'pg-rules' }, { do = 'execute', limit = 1 }");
    // The third round only removes the last plan, and the fourth is idle.
    assert_eq!((summarize_state(&state).as_str(), state.cycles), ("a/g//B(no)", 4));
}
