//! `duapl compare`.

use serde_json::{Value, json};

use crate::support::TempProject;

const COURIER_PROGRAM: &str = r#"PROGRAM "courier"
CAPABILITIES { {TRUE} Ride() {fell}, {TRUE} Walk() {safe}, {TRUE} Hand() {delivered} }
BELIEFBASE { icy. }
GOALBASE { delivered }
PLANBASE { print(morning) }
PG-RULES { delivered <- TRUE | Ride(); Hand() }
PR-RULES { Ride() <- icy | Walk() }
"#;

/// Runs `duapl compare` on `files[0]`, and returns its standard output.
fn run_compare_command(files: &[(&str, &str)], options: &[&str]) -> String {
    let output =
        TempProject::with_files(files).run_duapl(&[&["compare", files[0].0], options].concat());
    assert_eq!(output.status, 0, "{output:?}");
    output.stdout
}

fn run_compare_json(files: &[(&str, &str)], options: &[&str]) -> Value {
    serde_json::from_str(&run_compare_command(files, &[options, &["--json"]].concat())).unwrap()
}

fn compare_program(program: &str) -> Value {
    run_compare_json(&[("a.2apl", program)], &[])["comparisons"][0].take()
}

#[test]
fn text_report_of_courier_matches_snapshot() {
    insta::assert_snapshot!(run_compare_command(&[("courier.3apl", COURIER_PROGRAM)], &[]));
}

#[test]
fn json_report_of_courier_has_comparison_metrics_and_states() {
    let project = TempProject::with_files(&[("courier.3apl", COURIER_PROGRAM)]);
    let report = run_compare_json(&[("courier.3apl", COURIER_PROGRAM)], &[]);
    let item = |text| json!([{"agent": "main", "kind": "belief", "text": text, "count": 1}]);
    let expected = json!({
        "cycle": "3apl", "verdict": "different", "retiming": null,
        "divergence": {"agent": "main", "position": 2,
            "first": {"effect": "Ride()", "round": 1, "place": "courier.3apl:6:32"},
            "other": {"effect": "Walk()", "round": 2, "place": "courier.3apl:7:28"}},
        "diff": {"stop": null, "only_first": item("fell"), "only_other": item("safe"), "environments": []}});
    assert_eq!(report["comparisons"], json!([expected]));
    for (run, cycle, rounds, revisions) in [(0, "2apl", 3, 0), (1, "3apl", 4, 1)] {
        let expected = json!({
            "rounds": rounds, "actions": 3, "failures": 0, "pg_rules": 1, "pr_rules": revisions,
            "goals_adopted": 1, "goals_achieved": 1,
            "goals": [{"goal": "delivered", "outcome": "achieved", "round": rounds - 1}],
            "latency": {"reactions": 0, "unanswered": 0, "mean": null, "maximum": null}});
        assert_eq!(report["runs"][run]["metrics"]["main"], expected);
        let state =
            project.run_duapl(&["run", "courier.3apl", "--cycle", cycle, "-q", "--state", "-"]);
        assert_eq!(
            report["runs"][run]["state"],
            serde_json::from_str::<Value>(&state.stdout).unwrap()
        );
    }
}

#[test]
fn single_plan_has_verdict_identical() {
    assert_eq!(compare_program("plans: { +a; print(b) }")["verdict"], "identical");
}

#[test]
fn same_effects_in_later_rounds_have_verdict_retimed() {
    let comparison = compare_program("plans: { +a }, { skip; +b }");
    assert_eq!(
        (&comparison["verdict"], &comparison["divergence"]),
        (&json!("retimed"), &Value::Null)
    );
    let retiming = &comparison["retiming"];
    assert_eq!(
        [&retiming["position"], &retiming["first"]["round"], &retiming["other"]["round"]],
        [2, 2, 3]
    );
}

#[test]
fn permuted_prints_have_verdict_reordered() {
    let comparison = compare_program("plans: { print(a); print(b) }, { print(c) }");
    assert_eq!(comparison["verdict"], "reordered");
    assert_eq!(comparison["divergence"]["other"]["effect"], "print(b)");
}

#[test]
fn extra_printed_line_has_verdict_different() {
    let comparison = compare_program("plans: { print(a); skip; if B(b) then print(a) }, { +b }");
    assert_eq!(comparison["verdict"], "different");
    assert_eq!(
        comparison["diff"]["only_first"],
        json!([{"agent": "main", "kind": "print", "text": "a", "count": 1}])
    );
}

#[test]
fn divergence_is_selected_by_round_before_agent_order() {
    let files = [
        ("s.mas", "late : late.2apl\nearly : early.2apl"),
        ("late.2apl", "plans: { skip; skip; +a; +b }, { skip; skip; +c }"),
        ("early.2apl", "plans: { +a; +b }, { +c }"),
    ];
    assert_eq!(run_compare_json(&files, &[])["comparisons"][0]["divergence"]["agent"], "early");
}

#[test]
fn check_flag_fails_only_for_verdict_different() {
    let project = TempProject::with_files(&[
        ("c.3apl", COURIER_PROGRAM),
        ("r.2apl", "plans: { +a; +b }, { +c }"),
    ]);
    let get_status = |arguments: &[&str]| {
        project.run_duapl(&[&["compare", "--check"], arguments].concat()).status
    };
    assert_eq!([get_status(&["c.3apl"]), get_status(&["r.2apl"])], [1, 0]);
    assert_eq!(
        [get_status(&["c.3apl", "--all-orders"]), get_status(&["r.2apl", "--all-orders"])],
        [1, 0]
    );
    assert_eq!([get_status(&["c.3apl", "--cycle", "2apl"]), get_status(&["missing.2apl"])], [2, 2]);
}

/// Returns the latency under `3apl` of an agent that receives `hello` and `fire` in round 2.
fn measure_latency(name: &str, program: &str) -> Value {
    let mas = format!("sender : sender.2apl\nreceiver : {name}");
    let sender = "plans: [ send(receiver, inform, hello); send(receiver, inform, fire) ]";
    let report =
        run_compare_json(&[("s.mas", &mas), ("sender.2apl", sender), (name, program)], &[]);
    report["runs"][1]["metrics"]["receiver"]["latency"].clone()
}

#[test]
fn latency_in_2apl_ends_at_first_action_of_triggered_plan() {
    let program =
        "plans: { skip; skip; skip } pcrules: message(_, _, _, _, fire) <- true | { skip; +out }";
    let expected = json!({"reactions": 1, "unanswered": 1, "mean": 2.0, "maximum": 2});
    assert_eq!(measure_latency("h.2apl", program), expected);
}

#[test]
fn latency_in_3apl_ends_at_query_that_uses_the_belief() {
    let beliefs = "BELIEFBASE { calm. alarm :- storm. alarm :- received(_, inform, fire).
        heard([]). heard([X|Xs]) :- received(_, _, X), heard(Xs).
        deep([_|Xs]) :- deep(Xs). }";
    let measure_query = |query: &str| {
        measure_latency(
            "h.3apl",
            &format!("PROGRAM h {beliefs} PLANBASE {{ SKIP; SKIP; SKIP; ({query})? }}"),
        )
    };
    let build_expected = |count: u64| match count {
        0 => json!({"reactions": 0, "unanswered": 2, "mean": null, "maximum": null}),
        _ => json!({"reactions": count, "unanswered": 2 - count, "mean": 2.0, "maximum": 2}),
    };
    assert_eq!(measure_query("received(_, _, fire)"), build_expected(1));
    assert_eq!(measure_query("received(_, _, _)"), build_expected(1));
    assert_eq!(measure_query("alarm"), build_expected(1));
    assert_eq!(measure_query("heard([hello, fire])"), build_expected(2));
    assert_eq!(measure_query("findall(X, received(_, _, X), _)"), build_expected(2));
    assert_eq!(measure_query("calm OR received(_, _, fire)"), build_expected(0));
    assert_eq!(measure_query("deep([a]) OR received(_, _, fire)"), build_expected(1));
    assert_eq!(measure_query("NOT received(_, _, flood)"), build_expected(0));
    let by_rule = measure_latency(
        "h.3apl",
        "PROGRAM h PLANBASE { wait } PR-RULES { wait <- received(_, _, fire) | SKIP }",
    );
    assert_eq!([&by_rule["reactions"], &by_rule["maximum"]], [1, 0]);
}

#[test]
fn metrics_list_goal_statuses_and_count_retries_once() {
    let report =
        run_compare_json(&[("a.2apl", "goals: a, b, c plans: { +a; dropgoal(b); B(never) }")], &[]);
    let metrics = &report["runs"][0]["metrics"]["main"];
    let expected = json!([{"goal": "a", "outcome": "achieved", "round": 1},
        {"goal": "b", "outcome": "dropped", "round": 2}, {"goal": "c", "outcome": "open"}]);
    assert_eq!((&metrics["goals"], &metrics["failures"]), (&expected, &json!(1)));
}

/// Diverges after 3,000 effects, so the timeline is spooled to a file.
const LONG_PROGRAM: &str = "beliefupdates: { n(N) } Up() { not n(N), n(N + 1) }
    beliefs: n(0).
    plans: { while B(n(N) and N < 1500) do { print(N); Up() }; adopta(b); +a; +c }
    pgrules: b <- true | +b";

#[test]
fn long_timeline_is_truncated_in_text_and_complete_in_json() {
    let text = run_compare_command(&[("a.2apl", LONG_PROGRAM)], &[]);
    let rows = text.lines().filter(|line| line.trim_start().starts_with(char::is_numeric));
    assert_eq!(rows.filter(|line| !line.contains("round")).count(), 20, "{text}");
    assert_eq!((text.matches("  ...\n").count(), text.matches(" * ").count()), (1, 2), "{text}");
    assert!(text.contains("agent main, effect 3003"), "{text}");
    let run = &run_compare_json(&[("a.2apl", LONG_PROGRAM)], &[])["runs"][0];
    let actions =
        run["timeline"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "action");
    assert_eq!(run["metrics"]["main"]["actions"], actions.count());
    assert_eq!(run["state"]["agents"]["main"]["prints"][1499], "1499");
}

#[test]
fn text_lines_do_not_exceed_width() {
    for width in [30, 50, 72] {
        let text = run_compare_command(
            &[("courier.3apl", COURIER_PROGRAM)],
            &["--width", &width.to_string()],
        );
        assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
    }
}

#[test]
fn seed_sweep_reports_mean_and_deviation_of_single_runs() {
    let program =
        "plans: { B(X is int(random(2))); if B(X = 1) then { +a; if B(b) then +c } }, { +b }";
    let files = [("a.2apl", program)];
    let reports = Vec::from_iter(
        (3..11).map(|seed| run_compare_json(&files, &["--seed", &seed.to_string()])),
    );
    let values = Vec::from_iter(
        reports
            .iter()
            .map(|report| report["runs"][0]["metrics"]["main"]["actions"].as_f64().unwrap()),
    );
    let mean = values.iter().sum::<f64>() / 8.0;
    let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 7.0).sqrt();
    let different_count =
        reports.iter().filter(|report| report["comparisons"][0]["verdict"] == "different").count();
    assert!((1..8).contains(&different_count));
    let sweep = run_compare_json(&files, &["--seed", "3", "--seeds", "8"]);
    let summary = &sweep["seeds"]["metrics"][0]["main"]["actions"];
    assert!((summary["mean"].as_f64().unwrap() - mean).abs() < 1e-9, "{summary}");
    assert!((summary["deviation"].as_f64().unwrap() - deviation).abs() < 1e-9, "{summary}");
    assert_eq!(sweep["seeds"]["verdicts"][0]["different"], different_count);
    assert_eq!(sweep["comparisons"][0]["verdict"], "different");
}

#[test]
fn all_orders_groups_the_permutations_by_final_state() {
    let format_cycle = |steps: &[&str]| {
        format!(
            "step = [{}]",
            Vec::from_iter(steps.iter().map(|step| format!("{{ do = '{step}' }}"))).join(",")
        )
    };
    let (three, seven) =
        (format_cycle(&["pg-rules", "pr-rules", "execute"]), format_cycle(&["execute"; 7]));
    let files = [("c.3apl", COURIER_PROGRAM), ("three.toml", &three), ("seven.toml", &seven)];
    let outcomes =
        &run_compare_json(&files, &["--all-orders", "--cycle", "three.toml"])["outcomes"];
    assert_eq!(outcomes[0]["orders"], json!([[0, 1, 2], [1, 2, 0], [2, 0, 1]]));
    assert_eq!(outcomes[1]["orders"], json!([[0, 2, 1], [1, 0, 2], [2, 1, 0]]));
    assert_eq!(outcomes[1]["diff"]["only_other"][0]["text"], "fell");
    let rejected = TempProject::with_files(&files).run_duapl(&[
        "compare",
        "c.3apl",
        "--all-orders",
        "--cycle",
        "seven.toml",
    ]);
    assert!(rejected.status == 2 && rejected.stderr.contains("at most 6 steps"), "{rejected:?}");
}

#[test]
fn html_report_is_self_contained_and_escapes_markup() {
    let program = r#"goals: '<b>"g' plans: { +'<script>'; print('</td><img src=x>') }, { B(not '<script>'); +'"><i>' }"#;
    let project = TempProject::with_files(&[("a&b.2apl", program)]);
    assert_eq!(project.run_duapl(&["compare", "a&b.2apl", "--html", "r.html"]).status, 0);
    let page = project.read_file("r.html");
    assert!(page.contains("+'&lt;script&gt;'") && page.contains("<h1>a&amp;b.2apl</h1>"), "{page}");
    for markup in ["<script", "<img", "<link", "\"><i>'", "<b>\"g", "url(", "http"] {
        assert!(!page.contains(markup), "{markup}");
    }
    assert_eq!(page.matches("<tr><th title=\"plan\u{a0}").count(), 4);
}

#[test]
fn aborted_run_has_no_verdict_and_preserves_existing_html_file() {
    let program = "beliefs: p(1). p(2). p(3). plans: B(p(X) and p(Y) and X + Y > 9)";
    let project = TempProject::with_files(&[("a.2apl", program), ("r.html", "old")]);
    let output =
        project.run_duapl(&["compare", "a.2apl", "--max-inferences", "3", "--html", "r.html"]);
    assert_eq!((output.status, &*output.stdout, &*project.read_file("r.html")), (2, "", "old"));
    assert!(
        output.stderr.contains("a.2apl:1:") && output.stderr.contains("under `2apl`"),
        "{output:?}"
    );
}

#[test]
fn query_error_is_reported_once() {
    let output =
        TempProject::with_files(&[("a.2apl", "plans: B(X > 1)")]).run_duapl(&["compare", "a.2apl"]);
    assert_eq!(output.stderr.matches("[query-error]").count(), 1, "{output:?}");
}

#[test]
fn timeline_includes_goal_rules_waits_and_built_ins() {
    let program = "goalrules: adopt g <- B(true);
        plans: { wait 1 rounds; raise(a) }, { skip; skip; spawn(w, 'b.2apl') }";
    let report = run_compare_json(&[("a.2apl", program), ("b.2apl", "plans: +born;")], &[]);
    let transitions = report["runs"][0]["timeline"].as_array().unwrap().iter();
    let listed = transitions.filter(|entry| {
        entry["kind"] == "goal" || entry["kind"] == "wait" || entry["effect"].is_u64()
    });
    assert_eq!(
        Vec::from_iter(listed.map(|entry| entry["text"].as_str().unwrap())),
        [
            "adopts the goal g",
            "plan 1 waits at wait 1 rounds, which ends by round 2",
            "plan 1: raise(a)",
            "plan 2: spawn(w, 'b.2apl')",
            "plan 1: +born"
        ]
    );
}

/// A program that runs `step` under `2apl`, but not under `3apl`.
fn build_race(setup: &str, step: &str) -> String {
    format!("plans: {{ {setup}; skip; if B(early) then {{ {step} }}; +late }}, {{ +early }}")
}

#[test]
fn every_part_of_the_final_state_is_compared() {
    let (child, spawn) = ("create(other, kid)", "spawn(w, other)");
    let nested = "create(parent, kid); kid.execute(B(done))";
    for (setup, step, expected) in [
        (child, "kid.updateBB(told)", "main.kid: belief told"),
        (child, "kid.adopta(rest)", "main.kid: goal rest"),
        ("create(busy, kid)", "kid.execute(B(started))", "main.kid: plan +started; B(never)"),
        ("skip", child, "main.kid: module created"),
        ("skip", nested, "main.kid.grandchild: belief told"),
        ("skip", spawn, "w: agent spawned"),
        (spawn, "stop(w)", "w: agent stopped"),
        ("skip", "B(learn)", "rule p:-q"),
        ("skip", "send(ams, inform, description(cook))", "registration main as cook"),
        ("@w(enter(0, 0, red), _)", "@w(south(), _)", "environment w.agents.main.position = [0,1]"),
    ] {
        let program = format!("beliefs: learn :- assertz((p :- q)). {}", build_race(setup, step));
        let project = TempProject::with_files(&[
            (
                "s.mas",
                r#"<apaplmas><environment name="w" file="blockworld.jar"/><agent name="main" file="a.2apl"/></apaplmas>"#,
            ),
            ("a.2apl", &program),
            ("other.2apl", ""),
            ("busy.2apl", "plans: { +started; B(never) }"),
            (
                "parent.2apl",
                "plans: { create(other, grandchild); grandchild.updateBB(told); +done }",
            ),
        ]);
        let compare = |options: &[&str]| {
            project.run_duapl(&[&["compare", "s.mas", "--check"], options].concat())
        };
        let result = compare(&["--width", "200", "--html", "r.html"]);
        assert!(
            result.status == 1 && result.stdout.contains(expected),
            "{step}\n{}{}",
            result.stdout,
            result.stderr
        );
        assert!(project.read_file("r.html").contains(expected), "{step}");
        assert_eq!(compare(&["--seeds", "2"]).status, 1, "{step}");
        let report: Value = serde_json::from_str(&compare(&["--json"]).stdout).unwrap();
        assert_eq!(report["comparisons"][0]["verdict"], "different", "{step}");
    }
}

#[test]
fn unread_messages_and_events_are_compared() {
    let program = "plans: { send(main, inform, hello); raise(bell) }";
    let files = [("a.2apl", program), ("execute-only.toml", "step = [{ do = 'execute' }]")];
    let report = run_compare_json(&files, &["--cycle", "2apl", "--cycle", "execute-only.toml"]);
    let expected = json!([
        {"agent": "main", "kind": "event", "text": "bell from self", "count": 1},
        {"agent": null, "kind": "message", "text": "inform hello from main to main", "count": 1}]);
    assert_eq!(report["comparisons"][0]["diff"]["only_other"], expected);
}

#[test]
fn undelivered_environment_events_are_compared() {
    // Picking up and dropping the bomb restores the world, and raises an event for each agent in range.
    let program = "plans: { @w(enter(0, 0, red), _); skip;
        if B(early) then [@w(pickup(), _); @w(drop(), _); halt] else { B(early); halt } }, { +early }";
    let mas = r#"<apaplmas><environment name="w" file="blockworld.jar"/>
        <agent name="main" file="a.2apl"/><agent name="other" file="other.2apl"/></apaplmas>"#;
    let files = [("s.mas", mas), ("a.2apl", program), ("other.2apl", "")];
    let report = run_compare_json(&files, &["--param", "w.bombs=[[0,0]]"]);
    let comparison = &report["comparisons"][0];
    let event = json!({"agent": "main", "kind": "event", "text": "bombAt(0,0) from w", "count": 1});
    assert_eq!(comparison["verdict"], "different");
    assert_eq!(comparison["diff"]["only_first"], json!([event]), "{comparison}");
}

#[test]
fn suspended_goals_are_compared() {
    let program = "beliefs: tired. goals: work goalrules: suspend work <- B(tired);";
    let files = [("a.2apl", program), ("execute-only.toml", "step = [{ do = 'execute' }]")];
    let report = run_compare_json(&files, &["--cycle", "2apl", "--cycle", "execute-only.toml"]);
    let item = json!({"agent": "main", "kind": "suspended", "text": "work", "count": 1});
    let expected =
        json!({"stop": null, "only_first": [item], "only_other": [], "environments": []});
    assert_eq!(report["comparisons"][0]["diff"], expected);
}

#[test]
fn module_in_control_is_compared() {
    let program = build_race("create(other, kid)", "kid.execute(B(never))");
    let report = run_compare_json(&[("a.2apl", &program), ("other.2apl", "")], &[]);
    let items = report["comparisons"][0]["diff"]["only_first"].as_array().unwrap();
    let expected = json!({"agent": "main", "module": "main.kid", "kind": "module", "text": "in control", "count": 1});
    assert!(items.contains(&expected), "{items:?}");
}

#[test]
fn all_orders_distinguishes_states_of_a_child_module() {
    let program = "plans: { create(other, kid); +ready; if B(reacted) then kid.updateBB(told) }
        pgrules: true <- ready and not reacted | +reacted";
    let cycle =
        "step = [{ do = 'pg-rules' }, { do = 'execute', select = 'last' }, { do = 'execute' }]";
    let files = [("a.2apl", program), ("other.2apl", ""), ("c.toml", cycle)];
    let report = run_compare_json(&files, &["--all-orders", "--cycle", "c.toml"]);
    let diff = &report["outcomes"][1]["diff"];
    let items = [&diff["only_first"], &diff["only_other"]]
        .map(|side| side.as_array().cloned().unwrap_or_default());
    let expected = json!({"agent": "main", "module": "main.kid", "kind": "belief", "text": "told", "count": 1});
    assert_eq!(items.concat(), [expected], "{report}");
}

#[test]
fn timeline_rows_are_joined_by_agent_name() {
    let files = [
        ("a.2apl", "plans: { skip; spawn(alice, w) }, { spawn(bob, w) }"),
        ("w.2apl", "plans: { B(my_name(N)); +named(N); +again(N); +last(N) }"),
    ];
    let text = run_compare_command(&files, &["--width", "200"]);
    let rows = Vec::from_iter(text.lines().filter(|line| line.contains(": +")));
    assert!(rows.len() >= 6, "{text}");
    for row in rows {
        let agent = row.split_whitespace().nth(1).unwrap();
        assert_eq!(
            row.matches(": +").count(),
            row.matches(&format!("({agent})")).count(),
            "{text}"
        );
    }
}

#[test]
fn seed_sweep_reports_worst_verdict_of_each_cycle() {
    // Unlike `2apl`, `3apl` never adds `late`, and `twice` never adds `seen`, which needs `X = 0`.
    let program = "plans: { skip; skip; if B(early) then +late }, { +early },
        { B(X is int(random(3))); if B(X = 0 and slow) then +seen }, { +slow }";
    let files = [("a.2apl", program), ("twice.toml", "step = [{ do = 'execute', actions = 2 }]")];
    let cycles = ["--cycle", "2apl", "--cycle", "3apl", "--cycle", "twice.toml"];
    let compare = |options: &[&str]| run_compare_json(&files, &[&cycles, options].concat());
    let is_same =
        |seed: &String| compare(&["--seed", seed])["comparisons"][1]["verdict"] != "different";
    let seed = (0..20).map(|seed| seed.to_string()).find(is_same).unwrap();
    let options = ["--seed", &seed, "--seeds", "20"];
    let sweep = compare(&options);
    let comparison = &sweep["comparisons"][1];
    assert_eq!(sweep["seed"].to_string(), seed);
    assert_eq!(
        (&comparison["verdict"], &comparison["diff"]["only_first"][0]["text"]),
        (&json!("different"), &json!("seen"))
    );
    let text = run_compare_command(&files, &[&cycles[..], &options].concat());
    assert_eq!(text.matches("): different (").count(), 2, "{text}");
    assert!(text.contains(&format!("Final state (seed {})", comparison["seed"])), "{text}");
}
