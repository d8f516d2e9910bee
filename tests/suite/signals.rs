//! Signals stop a run without losing its results.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, signal};
use serde_json::Value;

use crate::support::{TempProject, build_command};

const INFINITE_LOOP: &str = "plans: print(started); while B(true) do wait 1 rounds";

/// Returns once the process has printed a line. Its remaining output is discarded.
#[expect(unsafe_code, reason = "no safe API resets the action of a signal")]
fn spawn_and_await_output(mut command: Command, input: &str) -> Child {
    // The suite itself may run under `nohup`, and the child would inherit the ignored SIGHUP.
    // SAFETY: `signal` is async-signal-safe, and the default action runs no code.
    unsafe { command.pre_exec(|| Ok(signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?)) };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.find(|line| !line.as_ref().unwrap().starts_with("running")).unwrap().unwrap();
    std::thread::spawn(move || lines.count());
    child
}

fn send_signals(child: &Child, signals: &[&str]) {
    let script = signals.iter().map(|signal| format!("kill -s {signal} {};", child.id()));
    Command::new("sh").args(["-c", &script.collect::<String>()]).output().unwrap();
}

#[test]
fn state_and_trace_are_written_after_each_signal() {
    // `timeout` sends its signal twice.
    for signals in [&["INT"][..], &["TERM"], &["HUP"], &["TERM", "TERM"]] {
        let project = TempProject::with_files(&[
            ("a.2apl", INFINITE_LOOP),
            ("end.json", "old"),
            ("trace", "old"),
        ]);
        let arguments = ["run", "a.2apl", "--state=end.json", "--trace=trace"];
        let mut child = spawn_and_await_output(build_command(project.get_path(), &arguments), "");
        send_signals(&child, signals);
        assert_eq!(child.wait().unwrap().code(), Some(130), "{signals:?}");
        let state: Value = serde_json::from_str(&project.read_file("end.json")).unwrap();
        assert_eq!(state["stop"], "interrupted");
        assert_eq!(project.run_duapl(&["replay", "trace"]).stdout, project.read_file("end.json"));
        assert_eq!(project.get_path().read_dir().unwrap().count(), 3);
    }
}

#[test]
fn junit_report_is_written_after_a_signal() {
    let test = "format = 1\n[[test]]\nname = 'it'\nrounds = 4000000000\nfinally = 'true'";
    let files =
        [("a.2apl", ""), ("a.test.toml", test), ("b.2apl", INFINITE_LOOP), ("b.test.toml", test)];
    let project = TempProject::with_files(&files);
    let mut child =
        spawn_and_await_output(build_command(project.get_path(), &["test", "--junit=out"]), "");
    send_signals(&child, &["TERM"]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let report = project.read_file("out");
    assert!(report.contains(r#"tests="2""#) && report.contains("interrupted"), "{report}");
}

#[test]
fn hangup_is_ignored_under_nohup() {
    let project = TempProject::with_files(&[("a.2apl", INFINITE_LOOP)]);
    let mut nohup = Command::new("nohup");
    nohup.current_dir(project.get_path()).arg(env!("CARGO_BIN_EXE_duapl"));
    nohup.args(["run", "a.2apl", "--timeout=2"]);
    let mut child = spawn_and_await_output(nohup, "");
    send_signals(&child, &["HUP"]);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn sigterm_terminates_the_repl() {
    let project = TempProject::with_files(&[("a.2apl", INFINITE_LOOP)]);
    let repl = build_command(project.get_path(), &["repl", "a.2apl"]);
    let mut child = spawn_and_await_output(repl, "true\n:run\n");
    send_signals(&child, &["TERM"]);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}
