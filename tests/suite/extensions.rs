//! The extensions of 2APL: edge cases that the conformance cases omit, interactions between
//! extensions, and their handling by the tools.

use crate::support::{CommandOutput, TempProject};

/// Defines one test per program, which compares its printed lines, joined by spaces.
macro_rules! define_print_tests {
    ($($name:ident: $program:literal => $expected:literal,)*) => {$(
        #[test]
        fn $name() {
            let output = run_program($program, &[]);
            assert_eq!(output.status, 0, "{}", output.stderr);
            assert_eq!(Vec::from_iter(output.stdout.lines()).join(" "), $expected, "{}", output.stderr);
        }
    )*};
}

const WORKER_PROGRAM: &str = "
    plans: { B(my_name(Me)); print(Me); +ready }, send(ams, inform, description(work))
    pcrules: message(_, _, _, _, What) <- my_name(Me) | print(heard(Me, What))";
const HELPER_PROGRAM: &str = "plans: { wait 5 rounds; +done } goalrules: adopt rested <- B(done);";

fn create_project(program: &str, test: &str) -> TempProject {
    TempProject::with_files(&[
        ("main.2apl", program),
        ("worker.2apl", WORKER_PROGRAM),
        ("helper.2apl", HELPER_PROGRAM),
        ("main.test.toml", &format!("format = 1\n[[test]]\nname = 'it'\n{test}")),
    ])
}

fn run_program(program: &str, options: &[&str]) -> CommandOutput {
    create_project(program, "").run_duapl(&[&["run", "main.2apl"], options].concat())
}

#[track_caller]
fn assert_stderr_contains(program: &str, expected: &str) {
    let output = run_program(program, &[]);
    assert!(output.status == 0 && output.stderr.contains(expected), "{output:?}");
}

define_print_tests! {
    adopt_rule_skips_believed_and_dropped_goals: "
        beliefs: item(a). item(b). item(c). item(d). done(b). banned(c).
        goalrules: adopt done(X) <- B(item(X)); drop done(X) <- B(banned(X));
        pgrules: done(X) <- true | { print(X); +done(X) }" => "a d",
    drop_rule_removes_plan_but_dropgoal_does_not: "
        goals: a, b  plans: { +futile; dropgoal(b) }
        goalrules: drop a <- B(futile);
        pgrules: a <- true | { skip; skip; print(a) }  b <- true | { skip; skip; print(b) }" => "b",
    drop_rule_removes_waiting_plan_and_timer: "
        goals: g  plans: { skip; +futile }  goalrules: drop g <- B(futile);
        pgrules: g <- true | { wait 9 rounds; print(late) }" => "",
    suspended_plan_resumes_at_next_step: "
        goals: g  plans: { +hold; wait 5 rounds; B(true); print(go); -hold }
        goalrules: suspend g <- B(hold);
        pgrules: g <- true | { print(one); print(two); +g }" => "one go two",
    suspended_goal_is_testable_and_achievable: "
        goals: g  goalrules: suspend g <- B(true);
        plans: { G(g); +g; if G(g) then print(held) else print(achieved) }" => "achieved",
    suspended_plan_is_not_repaired: "
        goals: g  plans: { +hold; wait 5 rounds; +fixable; wait 5 rounds; print(go); -hold }
        goalrules: suspend g <- B(hold);
        pgrules: g <- true | B(never)
        prrules: B(never) <- fixable | { print(repaired); +g }" => "go repaired",
    suspended_retry_keeps_tried_instances: "
        beliefs: way(1). way(2). way(3).  goals: g
        goalrules: suspend g <- B(hold);
        pgrules: g <- true | { retry go(); +g }
        pcrules:
          go() <- way(N) | { print(N); if B(N = 2) then +hold; B(N = 3) }
          +hold <- true | { wait 5 rounds; print(resume); -hold }" => "1 2 resume 3",
    wait_timer_advances_during_suspension: "
        goals: g  plans: { +hold; wait 20 rounds; -hold; skip; skip; skip; print(later) }
        goalrules: suspend g <- B(hold);
        pgrules: g <- true | { wait 10 rounds; print(over); +g }" => "over later",

    priority_selects_one_plan_per_goal: "
        beliefs: way(bus, 1). way(bike, 3). way(taxi, 3).  goals: there
        pgrules:
          there <- true | print(walk)
          there <- way(W, P) priority P | { print(W); skip; +there }" => "bike",
    priority_selects_pc_rule_for_messages_and_events: "
        plans: { send(main, inform, x); skip; skip; raise(e); skip; +b }
        pcrules:
          message(_, _, _, _, _) <- true | print(low)
          message(_, _, _, _, x) <- true priority 1 | print(message)
          event(e, self) <- true priority -1 | print(low)
          event(e, _) <- true | print(event)
          +b <- true priority 0.5 | print(low)
          +b <- true priority 2 / 3 | print(change)" => "message event change",
    priority_selects_pr_rule: "
        beliefs: spare(a, 1). spare(b, 5).  plans: { fails; print(end) }
        prrules: Any <- true | print(low)  fails <- spare(S, P) priority P | print(S)" => "b end",

    retry_orders_by_priority_and_reevaluates_guards: "
        beliefs: way(a, 1). way(b, 3). way(c, 2).  plans: retry go()
        pcrules: go() <- way(W, P) priority P | { print(W); -way(c, _); +way(d, 9); B(W = a) }"
        => "b d a",
    retry_skips_pr_rules_and_keeps_effects: "
        plans: { retry go(); B(tried); print(kept) }
        pcrules: go() <- true | { +tried; fails }  go() <- true | print(second)
        prrules: fails <- true | print(repaired)" => "second kept",
    retry_binds_only_from_successful_attempt: "
        plans: { retry pick(X); print(X) }
        pcrules: pick(Y) <- true | { B(Y = 1); fails }  pick(Y) <- true | B(Y = 2)" => "2",
    exhausted_retry_accepts_only_new_instances: "
        beliefs: way(1).  plans: retry go(), { wait 9 rounds; +way(2) }
        pcrules: go() <- way(N) | { print(N); B(N = 2) }" => "1 2",
    repaired_retry_resets_tried_instances: "
        plans: retry go()  pcrules: go() <- true | { print(try); B(again) }
        prrules: retry go() <- true | { +again; retry go() }" => "try try",
    exhausted_inner_retry_fails_outer_attempt: "
        plans: retry outer()
        pcrules:
          outer() <- member(X, [a, b]) | retry inner(X)
          inner(X) <- member(N, [1, 2]) | { print(t(X, N)); B(X = b) }" => "t(a, 1) t(a, 2) t(b, 1)",
    timeout_or_violated_invariant_fails_attempt: "
        plans: retry go()
        pcrules:
          go() <- true | { wait until B(never) within 3; print(no) }
          go() <- true | maintain B(not x) { +x; print(no) }
          go() <- true | print(third)" => "third",

    wait_in_atomic_block_yields_to_other_plans: "
        plans: [ print(a1); wait until B(go); print(a2); print(a3) ],
          { print(b1); +go; print(b2) }" => "a1 b1 a2 a3 b2",
    wait_wakes_on_goal_adoption: "
        plans: { wait until G(job(J)); print(J) }, { skip; skip; adopta(job(7)) }" => "7",
    wait_ends_on_goal_achievement: "
        goals: g  plans: { skip; skip; +g; +go }
        pgrules: g <- true | { wait until B(go); print(late) }" => "",
    each_loop_iteration_has_own_deadline: "
        beliefs: n(1). n(2).
        plans: while B(n(N)) do { wait 10 rounds; -n(N); print(N) }, { wait 18 rounds; print(half) }"
        => "1 half 2",
    timed_out_wait_resumes_when_test_holds: "
        plans: { wait until B(go) within 2; print(late) }, { wait 9 rounds; +go }" => "late",
    wait_timer_fires_in_child_module: "
        plans: { create('helper.2apl', h); h.execute(G(rested)); print(back) }" => "back",

    invariant_is_checked_during_wait: "
        beliefs: safe.  plans: maintain B(safe) { wait 50 rounds; print(no) },
          { wait 3 rounds; -safe; wait 9 rounds; print(later) }
        prrules: Any <- true | print(broken)" => "broken later",
    invariant_is_not_checked_in_atomic_block_or_after_last_step: "
        beliefs: safe.  plans: { maintain B(safe) { [ -safe; +safe ]; -safe }; print(end) }" => "end",
    repair_inside_maintain_keeps_invariant: "
        beliefs: safe.  plans: maintain B(safe) { fails; print(no) }
        prrules: fails <- true | { print(repaired); -safe }  Any <- not safe | print(broken)"
        => "repaired broken",
    repeated_repairs_do_not_nest_maintain_slots: "
        beliefs: n(0).  plans: { fails; print(end) }
        prrules:
          Plan <- n(N) and N < 32 | { [ -n(N); +n(N + 1) ]; maintain B(n(_)) { Plan } }
          fails <- true | skip" => "end",
    pr_rule_head_matches_maintain: "
        plans: { maintain B(safe) { print(inside) }; print(after) }
        prrules: maintain B(safe) { Body } <- true | { +safe; Body }" => "inside after",

    failed_branch_is_repaired_inside_parallel: "
        plans: { parallel { fails; print(a) } and { print(b1); print(b2) }; print(joined) }
        prrules: fails <- true | print(repaired)" => "repaired b1 a b2 joined",
    failed_branch_blocks_other_branches: "
        plans: parallel { print(a1); print(a2); print(a3) } and { skip; fails }" => "a1 a2",
    waiting_branch_does_not_block_other_branches: "
        plans: { parallel { wait until B(v(X)) } and { wait 3 rounds; +v(1) } and { print(c) }; print(X) }"
        => "c 1",
    each_branch_has_own_deadline: "
        plans: parallel { wait 9 rounds; print(a) } and { wait 3 rounds; print(b); wait 9 rounds; print(c) }"
        => "b a c",

    search_binds_remaining_steps_and_respects_using: "
        beliefs: at(0).
        beliefupdates:
          { at(X) and X < 9 } Step() { not at(X), at(X + 1) }
          { at(X) and X < 9 } Leap() { not at(X), at(X + 3) }
        plans: { search for at(4) as Plan; B(length(Plan, N) and at(0)); print(N);
          search for at(X) and X > 1 using Step; B(at(X)); print(X) }" => "2 2",
    search_fails_if_goal_is_unreachable: "
        beliefupdates: { true } Set() { a }  plans: search for b
        prrules: search for b <- true | print(none)" => "none",
    search_raises_no_events_for_hypothetical_states: "
        beliefupdates: { true } Wrong() { x }  { true } Right() { y }  plans: search for y
        pcrules: +x <- true | print(x)  +y <- true | print(y)" => "y",
    found_plan_is_repaired_after_precondition_fails: "
        beliefs: open.  beliefupdates: { true } Near() { near }  { near and open } Enter() { in }
        plans: search for in, { skip; -open }
        prrules: Enter() <- true | print(shut)" => "shut",

    updates_queries_and_strong_negation_raise_change_events: "
        beliefupdates: { true } Set(X) { v(X) }
        plans: { Set(1); B(assert(v(2))); +~v(1); +v(3) }
        pcrules: +v(X) <- X < 3 | print(in(X))  -v(X) <- true | print(out(X))" => "in(1) in(2) out(1)",
    strong_negation_applies_to_nested_beliefs: "
        plans: { +bel(a, bel(b, p)); +bel(a, bel(b, ~p)); +bel(c, bel(b, p));
          B(findall(W, bel(W, bel(b, p)), Who)); print(Who) }" => "[c]",

    spawn_and_stop_take_effect_between_rounds: "
        plans: { [ spawn(w, 'worker.2apl'); B(not agent(w)) ]; B(agent(w)); broadcast(inform, one);
          wait 5 rounds; stop(w); wait until B(not agent(w)); broadcast(inform, two); print(end) }"
        => "w heard(w, one) end",
    halt_completes_current_round: "plans: halt, { print(a); print(b) }" => "a",
    directory_removes_stopped_agent: "
        plans: { spawn(w, 'worker.2apl'); skip; send(ams, query, description(work)); skip;
          stop(w); send(ams, query, description(work)) }
        pcrules: message(ams, reply, _, _, agents(_, Names)) <- true | print(Names)" => "w [w] []",
}

#[test]
fn events_step_leaves_events_queued_by_guards_for_the_next_cycle() {
    let program = "plans: +n(0)
        pcrules: +n(X) <- Y is X + 1 and assertz(n(Y)) | print(X)";
    let output = run_program(program, &["--max-cycles", "4", "--timeout", "60"]);
    assert_eq!(output.stdout, "0\n1\n2\n", "{output:?}");
    assert!(output.stderr.contains("Stopped after 4 rounds"), "{output:?}");
}

#[test]
fn belief_change_events_count_towards_the_queue_limit() {
    let changes = "+lit; -lit; ".repeat(1000);
    let program = format!(
        "plans: while B(true) do [{changes}]
        pcrules: +lit <- fail | skip  -lit <- fail | skip"
    );
    let output = run_program(&program, &["--cycle", "one-at-a-time", "--max-cycles", "20000"]);
    assert_eq!(output.status, 2, "{output:?}");
    assert!(output.stderr.contains("more than 4000000 events are queued for `main`"), "{output:?}");
}

#[test]
fn idle_rounds_are_counted_but_skipped() {
    let program = "plans: wait 1000000000000 rounds";
    assert_stderr_contains(program, "Idle after 1000000000002 rounds.");
    assert!(
        run_program(program, &["--max-cycles", "77"]).stderr.contains("Stopped after 77 rounds")
    );
    let test =
        create_project(program, "rounds = 2000000000000\nfinally = 'true'").run_duapl(&["test"]);
    assert_eq!(test.status, 0, "{test:?}");
}

#[test]
fn round_skipping_stops_at_scheduled_test_message() {
    let program = "plans: { wait until B(got) within 900; +done }
        pcrules: message(_, _, _, _, _) <- true | +got";
    let messages =
        "messages = [{ round = 500, from = 'a', performative = 'inform', content = 'x' }]";
    let test = |within: &str| {
        create_project(program, &format!("{messages}\n{within}")).run_duapl(&["test"])
    };
    assert_eq!(test("within.510 = 'done'").status, 0);
    assert!(test("within.400 = 'done'").stdout.contains("false up to round 400"));
}

#[test]
fn round_skipping_stops_at_scheduled_environment_edit() {
    let project = TempProject::with_files(&[
        (
            "main.mas",
            r#"<apaplmas><environment name="bw" file="blockworld.jar"/><agent name="a" file="a.2apl"/></apaplmas>"#,
        ),
        (
            "a.2apl",
            "plans: { @bw(enter(0, 0, red)); wait 900 rounds } pcrules: event(_, bw) <- true | halt",
        ),
        ("edits.pl", "at(500, bw, add(stone, 1, 1))."),
    ]);
    let output = project.run_duapl(&["run", "main.mas", "--edits", "edits.pl"]);
    assert!(output.stderr.contains("Halted after 502 rounds"), "{output:?}");
}

#[test]
fn deadlock_is_reported() {
    let waits = "plans: { wait until B(a); +b }, { wait until B(b); +a }";
    assert_stderr_contains(waits, "Deadlock after 1 round: 2 plans wait");
    let goals = "goals: a, b  goalrules: suspend a <- G(b); suspend b <- G(a);";
    assert_stderr_contains(goals, "goals suspend one another");
    assert_stderr_contains("goals: a, b  goalrules: suspend a <- G(b);", "Idle after");
    assert_stderr_contains("plans: wait until B(a), halt", "Halted after");
    let test = create_project(waits, "finally = 'a'").run_duapl(&["test"]);
    assert!(test.status == 1 && test.stdout.contains("Deadlock after"), "{test:?}");
}

#[test]
fn search_error_names_unbound_variable() {
    let output = run_program(
        "beliefupdates: { true } Put(Where) { at(Where) } plans: search for at(x)",
        &[],
    );
    assert!(output.status == 2 && output.stderr.contains("does not bind `Where`"), "{output:?}");
}

#[test]
fn missing_step_for_extension_warns() {
    let program = "goalrules: adopt a <- B(b); pcrules: +b <- true | skip";
    let project =
        TempProject::with_files(&[("a.2apl", program), ("c.toml", "step = [{ do = 'execute' }]")]);
    let warnings = project.run_duapl(&["run", "a.2apl", "--cycle", "c.toml"]).stderr;
    assert!(warnings.contains("no `goal-rules` step") && warnings.contains("no `events` step"));
}

#[test]
fn test_expectations_apply_to_spawned_agents() {
    let program = "plans: { spawn(w, 'worker.2apl'); broadcast(inform, hello); wait 9 rounds;
        stop(w); spawn(w, 'worker.2apl'); wait 9 rounds; halt }";
    let expectations = "
        messages = [{ round = 90, from = 'a', performative = 'inform', content = 'after_halt' }]
        within.9 = ['w: ready', 'w: printed w', 'sent w, inform, hello']
        finally = 'w: ready'";
    let output = create_project(program, expectations).run_duapl(&["test"]);
    assert_eq!(output.status, 0, "{output:?}");
    let missing = create_project(program, "never = 'v: ready'").run_duapl(&["test"]);
    assert!(missing.status == 1 && missing.stdout.contains("there is no agent `v`"), "{missing:?}");
}
