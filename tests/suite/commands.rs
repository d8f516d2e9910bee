//! Tests of the output and exit status of `run`, `check` and `query`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{TempProject, build_command};

const INFINITE_LOOP: &str = "plans: while B(true) do print(tick)";

#[test]
fn run_prints_and_writes_the_state() {
    let project = TempProject::with_files(&[(
        "a.2apl",
        "beliefs: on(a,b). goals: a and b plans: { print(hello); B(no); skip }",
    )]);
    let output = project.run_duapl(&["run", "a.2apl", "--state", "state.json"]);
    assert_eq!((output.status, output.stdout.as_str()), (0, "hello\n"));
    let state: serde_json::Value = serde_json::from_str(&project.read_file("state.json")).unwrap();
    let agent = serde_json::json!({
        "prints": ["hello"], "beliefs": ["on(a,b)"], "goals": ["a and b"], "plans": ["B(no); skip"],
    });
    assert_eq!((&state["stop"], &state["agents"]["main"]), (&"idle".into(), &agent));
    assert!(output.stderr.contains("(a.2apl:1)"), "{}", output.stderr);
}

#[test]
fn state_on_stdout_suppresses_prints() {
    let project = TempProject::with_files(&[("a.2apl", "plans: print(hello)")]);
    let stdout = project.run_duapl(&["run", "a.2apl", "--state", "-"]).stdout;
    let state: serde_json::Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(state["agents"]["main"]["prints"], serde_json::json!(["hello"]));
}

#[test]
fn prolog_writes_to_standard_error() {
    let project = TempProject::with_files(&[(
        "a.2apl",
        "beliefs: w :- write(aside), nl. plans: B(w); print(a)",
    )]);
    for (arguments, expected) in
        [(&["run", "a.2apl"][..], "a\n"), (&["query", "a.2apl", "w"], "true\n")]
    {
        let output = project.run_duapl(arguments);
        assert!(output.stdout == expected && output.stderr.starts_with("aside\n"), "{output:?}");
    }
}

#[test]
fn unwritable_state_path_is_rejected_before_the_run() {
    let output = TempProject::with_files(&[("a.2apl", INFINITE_LOOP)]).run_duapl(&[
        "run",
        "a.2apl",
        "--state",
        "no/state.json",
    ]);
    assert_eq!((output.status, output.stdout.as_str()), (2, ""));
    assert!(output.stderr.contains("cannot write `no/state.json`"));
}

#[test]
fn broken_pipe_ends_the_run_without_an_error() {
    let project = TempProject::with_files(&[("a.2apl", INFINITE_LOOP)]);
    let mut child = build_command(project.get_path(), &["run", "a.2apl"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "tick"
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn root_confines_includes() {
    let project =
        TempProject::with_files(&[("in/a.2apl", "include: ../b.2apl"), ("b.2apl", "beliefs: b.")]);
    assert_eq!(project.run_duapl(&["check", "in/a.2apl"]).status, 0);
    let output = project.run_duapl(&["check", "in/a.2apl", "--root", "in"]);
    assert!(output.status == 2 && output.stderr.contains("the file is outside"), "{output:?}");
}

#[test]
fn file_lookup_is_case_insensitive() {
    let project = TempProject::with_files(&[
        ("a.mas", "ada : Lib/Ada.2apl"),
        ("lib/ada.2APL", "plans: print(hello)"),
    ]);
    assert_eq!(project.run_duapl(&["run", "a.mas"]).stdout, "[ada] hello\n");
}

#[test]
fn ambiguous_query_is_parsed_as_prolog() {
    let project = TempProject::with_files(&[("a.2apl", "beliefs: at(1-2). n(2).")]);
    for (query, expected) in [
        ("at(1-2)", "true"),
        ("not at(1-2)", "false"),
        ("keysort([2-1, 1-3], L)", "L = [1-3,2-1]"),
        ("X = -a", "X = -a"),
        ("X is 1-2", "X = -1"),
        ("B(X = 1-2)", "X = -1"),
        ("n(X) and n(X*1)", "X = 2"),
    ] {
        assert_eq!(
            project.run_duapl(&["query", "a.2apl", query]).stdout.trim_end(),
            expected,
            "{query}"
        );
    }
}

#[test]
fn runtime_errors_have_specific_messages() {
    for (program, expected) in [
        ("beliefs: n(0). plans: B(n(X) and Y is 1/X)", "division by zero"),
        ("beliefs: n(ada). plans: B(n(X) and X > 1)", "`ada` is not a number"),
        ("plans: B(X = X + 1)", "unification would create a cyclic term"),
        ("plans: m.B(true)", "no module `m`"),
    ] {
        let output = TempProject::with_files(&[("a.2apl", program)]).run_duapl(&["run", "a.2apl"]);
        assert!(output.stderr.contains(expected), "{output:?}");
    }
}

#[test]
fn output_options_do_not_overwrite_a_program() {
    let project =
        TempProject::with_files(&[("a.2apl", "plans: skip"), ("b.2APL", "plans: print(b)")]);
    for option in ["--state", "--trace"] {
        assert_eq!(project.run_duapl(&["run", option, "b.2APL", "a.2apl"]).status, 2);
        assert_eq!(project.read_file("b.2APL"), "plans: print(b)");
    }
}

#[test]
#[cfg(unix)]
fn output_to_dev_stdout_appends_to_the_redirected_file() {
    for option in ["--state", "--trace"] {
        let project = TempProject::with_files(&[("a.2apl", "plans: skip"), ("log", "earlier\n")]);
        let mut log =
            std::fs::File::options().append(true).open(project.get_path().join("log")).unwrap();
        let mut run = build_command(project.get_path(), &["run", "a.2apl", option, "/dev/stdout"]);
        assert!(run.stdout(log.try_clone().unwrap()).output().unwrap().status.success());
        std::io::Write::write_all(&mut log, b"later").unwrap();
        let log = project.read_file("log");
        assert!(log.starts_with("earlier\n{") && log.ends_with("}\nlater"), "{log}");
    }
}

#[test]
fn query_accepts_agent_and_prolog_syntax() {
    let project = TempProject::with_files(&[(
        "a.2apl",
        "beliefs: p(1). p(2). p([a,'B']). q(2). plans: -q(2)",
    )]);
    let run_query = |arguments: &[&str]| {
        let output = project.run_duapl(&[&["query", "a.2apl"], arguments].concat());
        (output.status, output.stdout)
    };
    assert_eq!(run_query(&["p(X) and not q(X)"]), (0, "X = 1\nX = [a,'B']\n".into()));
    assert_eq!(run_query(&["p(X), \\+ q(X)", "--limit", "1"]), (0, "X = 1\n".into()));
    assert_eq!(run_query(&["?- q(X)."]), (0, "X = 2\n".into()));
    assert_eq!(run_query(&["p(_)"]), (0, "true\n".into()));
    assert_eq!(run_query(&["q(2)", "--run"]), (1, "false\n".into()));
    assert_eq!(run_query(&["q(X)", "--json"]), (0, "[\n  {\"X\":\"2\"}\n]\n".into()));
    assert_eq!(run_query(&["p(X"]).0, 2);
}

#[test]
fn native_list_predicates_match_scryer() {
    let goals = [
        "msort(L, R)",
        "sort(L, R)",
        "reverse(L, R)",
        "append(L, [z], R)",
        "last(L, R)",
        "nth0(0, L, R)",
        "nth0(3, L, R)",
        "nth1(0, L, R)",
        "nth1(3, L, R)",
        "sum_list([2, -7|[]], R)",
        "max_list([2, -7, 4], R)",
        "min_list([2, -7, 4], R)",
        "sum_list([], R)",
    ];
    let rules =
        goals.iter().enumerate().map(|(case, goal)| format!("t({case}, L, R) :- {goal}.\n"));
    let project = TempProject::with_files(&[("a.pl", &rules.collect::<String>())]);
    let query = "member(L, [[3, b, 1.5, f(x), a, 3], [], [2, -7, 4]]), t(Case, L, R)";
    let [native, scryer] = ["--engine=auto", "--engine=scryer"]
        .map(|engine| project.run_duapl(&["query", "a.pl", query, engine]).stdout);
    assert!(native.contains("[1.5,3,a,b,f(x)]"), "{native}");
    assert_eq!(native, scryer);
}
