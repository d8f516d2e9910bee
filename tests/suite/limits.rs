//! Tests that resource limits and I/O errors end a run with a message and without data loss.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{CommandOutput, TempProject, build_command};

const INFINITE_LOOP: &str = "plans: +begun; while B(true) do skip";
const UNBOUNDED_ALLOCATION: &str = "plans: +begun; hoard(0)
    pcrules: hoard(N) <- numlist(0, 5000, L) | { hoard(N + 1); print(L) }";

fn run_program(program: &str, options: &[&str]) -> (CommandOutput, Value) {
    let project = TempProject::with_files(&[("main.2apl", program)]);
    let output =
        project.run_duapl(&[&["run", "main.2apl", "--state", "end.json"], options].concat());
    (output, serde_json::from_str(&project.read_file("end.json")).unwrap())
}

#[track_caller]
fn assert_run_aborted(output: &CommandOutput, message: &str, location: &str) {
    assert_eq!(output.status, 2, "{output:?}");
    assert!(output.stderr.contains(message) && output.stderr.contains(location), "{output:?}");
}

#[test]
fn timeout_aborts_every_loop_kind_with_location_and_state() {
    for program in [
        INFINITE_LOOP,
        "plans: +begun; [ while B(between(1, 9000, X) and X < 0 or true) do skip ]",
        "plans: +begun; B(between(1, 900000000000, X) and X < 0)",
        "plans: +begun; B(ever) beliefs: ever :- ever.",
    ] {
        let (output, state) =
            run_program(program, &["--timeout=0.5", "--max-inferences=900000000000"]);
        assert_run_aborted(&output, "the run took longer than 0.5 s", "main.2apl:1:");
        assert_eq!(state["stop"], "timeout");
        assert_eq!(state["agents"]["main"]["beliefs"][0], "begun");
    }
}

#[test]
fn memory_limit_aborts_the_run_and_writes_the_state() {
    let (output, state) = run_program(UNBOUNDED_ALLOCATION, &["--max-memory=150M"]);
    assert_run_aborted(&output, "the run needed more than 150 MB of memory", "main.2apl:2:");
    assert_eq!(state["stop"], "max-memory");
    assert_eq!(state["agents"]["main"]["beliefs"][0], "begun");
}

#[test]
fn query_and_compare_enforce_the_timeout() {
    let project = TempProject::with_files(&[("main.2apl", INFINITE_LOOP)]);
    let endless_query = "between(1, 900000000000, X), X < 0";
    for (arguments, location) in [
        (&["query", "main.2apl", "--run", "begun"][..], "main.2apl:1:"),
        (&["query", "main.2apl", "--max-inferences=900000000000", endless_query], "<query>:1:"),
        (&["compare", "main.2apl", "--max-cycles=900000000000"], "main.2apl:1:"),
    ] {
        let output = project.run_duapl(&[arguments, &["--timeout=0.2"]].concat());
        assert_run_aborted(&output, "the run took longer than 0.2 s", location);
    }
}

#[test]
fn resource_limits_apply_per_test() {
    let test = "format = 1\n[[test]]\nname = 'it'\nrounds = 4000000000\nfinally = 'begun'";
    for (program, option, message) in [
        (INFINITE_LOOP, "--timeout=1", "longer than 1 s"),
        (UNBOUNDED_ALLOCATION, "--max-memory=150M", "more than 150 MB"),
    ] {
        let terminating = "plans: +begun; count(0) pcrules: count(N) <- N < 500 | count(N + 1)
                                                      count(_) <- true | skip";
        let files = [("a.2apl", program), ("b.2apl", terminating)];
        let project = TempProject::with_files(
            &[files, [("a.test.toml", test), ("b.test.toml", test)]].concat(),
        );
        let CommandOutput { status, stdout, .. } = project.run_duapl(&["test", option]);
        assert!(stdout.contains("a.test.toml: it ... FAILED"), "{stdout}");
        assert!(stdout.contains("b.test.toml: it ... ok"), "{stdout}");
        assert!(status == 1 && stdout.contains(message) && stdout.contains(option), "{stdout}");
    }
}

#[test]
fn oversized_constraint_arithmetic_loses_neither_state_nor_tests() {
    let program = "beliefs: :- use_module(library(clpz)). huge(X) :- X #= 7^(7^11).
        plans: +begun; B(huge(X))";
    let test = "format = 1\n[[test]]\nname = 'it'\nfinally = 'begun'";
    let programs = [("a.2apl", program), ("b.2apl", "plans: +begun")];
    let project = TempProject::with_files(
        &[programs, [("a.test.toml", test), ("b.test.toml", test)]].concat(),
    );
    assert_eq!(project.run_duapl(&["run", "a.2apl", "--state=end.json"]).status, 2);
    let state: Value = serde_json::from_str(&project.read_file("end.json")).unwrap();
    assert_eq!(state["stop"], "limit");
    let output = project.run_duapl(&["test", "--junit=results.xml"]);
    assert!(output.stdout.contains("1 passed; 1 failed"), "{output:?}");
    assert!(project.read_file("results.xml").contains("<failure"));
}

#[test]
fn max_memory_requires_a_unit() {
    let project = TempProject::with_files(&[("main.2apl", "plans: skip")]);
    let get_status = |size| project.run_duapl(&["run", "main.2apl", "--max-memory", size]).status;
    assert_eq!(["500M", "1.5g", "2 GB", "1GiB"].map(get_status), [0; 4]);
    assert_eq!(["500", "500B", "0M", "1K", "G", ""].map(get_status), [2; 6]);
}

#[test]
fn size_units_are_binary() {
    let (output, _) = run_program(UNBOUNDED_ALLOCATION, &["--max-memory=0.125G", "--quiet"]);
    assert_run_aborted(&output, "the run needed more than 128 MB of memory", "main.2apl:");
}

fn run_repl(program: &str, option: &str, input: &str) -> String {
    let project = TempProject::with_files(&[("main.2apl", program)]);
    crate::transcripts::run_with_input(
        project.get_path(),
        &["repl", "main.2apl", "--max-inferences=900000000000", option],
        input.as_bytes(),
    )
}

#[test]
fn repl_timeout_aborts_only_the_current_command() {
    let endless_query = "between(1, 900000000000, X), X < 0";
    let input = format!(
        ":run\nbegun\n:goto 1\n{endless_query}\n:do B(between(1, 900000000000, X) and X < 0)\n:until never\nX = 1"
    );
    let output = run_repl(INFINITE_LOOP, "--timeout=0.3", &input);
    assert_eq!(output.matches("the run took longer than 0.3 s").count(), 4, "{output}");
    assert!(output.contains("true\nAfter round 1.") && output.ends_with("X = 1\n"), "{output}");
}

#[test]
fn repl_is_usable_after_exceeding_the_memory_limit() {
    let program = "plans: +begun; grow(0)
        pcrules: grow(N) <- M is N + 5000 and numlist(N, M, L) | { +fact(L); grow(N + 1) }";
    let slow_query = "findall(X, (between(1, 300000, X), X > 299999), L)";
    let input = format!(":run\n{slow_query}\n:goto 1\n:run\n:reload\n:step 30\nbegun");
    let output = run_repl(program, "--max-memory=150M", &input);
    assert_eq!(output.matches("needed more than 150 MB of memory").count(), 2, "{output}");
    assert!(output.contains("L = [300000]\nAfter round 1."), "{output}");
    assert!(output.ends_with("After round 30.\ntrue\n"), "{output}");
}

#[test]
fn events_of_a_long_atomic_block_are_not_buffered() {
    let block = "[ while B(n(N) and N < 300000) do { skip; skip; skip; Next() }; +done ]";
    let program = format!(
        "beliefs: n(0). beliefupdates: {{ n(N) and M is N + 1 }} Next() {{ not n(N), n(M) }}
         plans: {block}"
    );
    let output = run_repl(&program, "--max-memory=120M", ":break +done\n:run\nn(N)");
    assert!(
        output.contains("Breakpoint 1, in round 1") && output.ends_with("N = 300000\n"),
        "{output}"
    );
}

#[test]
fn inspect_html_enforces_the_timeout() {
    let project = TempProject::with_files(&[(
        "main.2apl",
        "plans: B(between(1, 900000000000, X) and X < 0)",
    )]);
    let output = project.run_duapl(&[
        "inspect",
        "main.2apl",
        "--html=run.html",
        "--timeout=0.2",
        "--max-inferences=900000000000",
    ]);
    assert_run_aborted(&output, "the run took longer than 0.2 s", "main.2apl:1:");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "waits for the grace period"]
fn remaining_tests_run_after_a_test_that_ignores_the_timeout() {
    let test = "format = 1\n[[test]]\nname = 'it'\nrounds = 4000000000\nfinally = 'begun'";
    let finite = "plans: begin() pcrules: begin() <- true | +begun";
    let programs = [("a.2apl", finite), ("b.2apl", INFINITE_LOOP), ("c.2apl", finite)];
    let tests = ["a.test.toml", "b.test.toml", "c.test.toml"].map(|name| (name, test));
    let project = TempProject::with_files(&[programs, tests].concat());
    let arguments = ["test", "--log", "--coverage", "--timeout=3", "--junit=results.xml"];
    // The log fills the pipe, and a blocked write cannot poll the interrupt flag.
    let child =
        build_command(project.get_path(), &arguments).stdout(Stdio::piped()).spawn().unwrap();
    let command_line = format!("/proc/{}/cmdline", child.id());
    while !std::fs::read_to_string(&command_line).unwrap().contains("--resume") {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let output = child.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("2 passed; 1 failed") && stdout.contains("2 of 2 rules"), "{stdout}");
    let report = project.read_file("results.xml");
    assert!(report.contains(r#"tests="3""#) && report.contains("longer than 3 s"), "{report}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
#[ignore = "waits for the grace period"]
fn run_blocked_on_stdout_times_out_and_keeps_the_old_state_file() {
    let files = [("main.2apl", "plans: while B(true) do print(more)"), ("end.json", "older")];
    let project = TempProject::with_files(&files);
    let mut run =
        build_command(project.get_path(), &["run", "main.2apl", "--timeout=3", "--state=end.json"]);
    let mut child = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(project.read_file("end.json"), "older");
    assert_eq!(project.get_path().read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "needs a gigabyte"]
fn queue_limit_aborts_the_run() {
    let sends = "send('main.deaf', inform, news); ".repeat(1000);
    let program = format!("plans: create(main, deaf); send(x, y, z);\nwhile B(true) do [{sends}]");
    let message =
        "more than 4000000 messages are queued for `main.deaf`, such as `message(main,inform,";
    assert_run_aborted(&run_program(&program, &[]).0, message, "main.2apl:2:19");
    let program = format!("plans: [ while B(true) do {{\n{}}} ]", "raise(news); ".repeat(1000));
    let message = "more than 4000000 events are queued for `main`, such as `news`";
    assert_run_aborted(&run_program(&program, &[]).0, message, "main.2apl:2:1");
}

#[test]
fn state_truncates_a_deeply_nested_plan() {
    let rules = "pcrules: down(N) <- N < 100010 | { down(N + 1); print(N) }";
    for (plan, end) in [("down(0)", "print(10); ..."), ("[ down(0) ]", "print(10) ]; ...")] {
        let (_, state) = run_program(&format!("plans: {plan} {rules}"), &[]);
        let plan = state["agents"]["main"]["plans"][0].as_str().unwrap();
        assert!(plan.contains("down(100010); print(100009); ") && plan.ends_with(end));
    }
}

#[test]
fn discarding_stopped_agents_does_not_change_the_output() {
    let manager = "plans: spawn(old, hand); spawn(elder, hand); stop(old); churn(0)
        pcrules:
          churn(N) <- N < 10010 and atom_concat(w, N, W) | [ spawn(W, hand); stop(W); send(main, go, N) ]
          churn(_) <- true | [ spawn(young, hand); spawn(old, hand); spawn(w10005, hand); broadcast(ask, name) ]
          message(_, go, _, _, N) <- true | churn(N + 1)";
    let worker = "plans: wait 30000 rounds; send(main, none, late)
        pcrules: message(_, ask, _, _, name) <- my_name(Me) | print(Me)";
    let project = TempProject::with_files(&[("main.2apl", manager), ("hand.2apl", worker)]);
    let without_state = project.run_duapl(&["run", "main.2apl"]);
    assert_eq!(without_state.stdout, "elder\nw10005\nyoung\nold\n");
    let with_state = project.run_duapl(&["run", "main.2apl", "--state=end.json"]);
    assert_eq!(
        (with_state.stdout, with_state.stderr),
        (without_state.stdout, without_state.stderr)
    );
    let state: Value = serde_json::from_str(&project.read_file("end.json")).unwrap();
    assert_eq!(state["agents"].as_object().unwrap().len(), 10_014);
}

#[test]
#[cfg(unix)]
fn write_error_preserves_existing_output_files() {
    let program = "plans: while B(true) do print(more)";
    for option in ["--state", "--trace"] {
        let project = TempProject::with_files(&[("main.2apl", program), ("out", "older")]);
        // A file size limit simulates a full disk: the write fails part-way.
        let script = r#"trap '' XFSZ; ulimit -f 8; "$0" run main.2apl -q --max-cycles=9000 $1 out"#;
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", script, env!("CARGO_BIN_EXE_duapl"), option])
            .current_dir(project.get_path());
        let output = shell.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write `out`"));
        assert_eq!((output.status.code(), project.read_file("out")), (Some(2), "older".into()));
    }
}

#[test]
fn broken_pipe_preserves_a_failing_exit_status() {
    let test = "format = 1\n[[test]]\nname = 'it'\nfinally = 'done'";
    let project =
        TempProject::with_files(&[("a.2apl", ""), ("a.test.toml", test), ("b.2apl", "plans: (")]);
    let get_status = |arguments: &[&str]| {
        let (_, closed_pipe) = std::io::pipe().unwrap();
        build_command(project.get_path(), arguments).stdout(closed_pipe).status().unwrap().code()
    };
    assert_eq!(get_status(&["test", "--junit=results.xml"]), Some(1));
    assert!(project.read_file("results.xml").contains("<failure"));
    assert_eq!(get_status(&["check", "--json", "b.2apl"]), Some(2));
}
