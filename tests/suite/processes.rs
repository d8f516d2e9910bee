//! Environments in a child process, implemented as shell scripts.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{CommandOutput, ROOT, TempProject, build_command};

/// `reply FIELDS` reads a request into `$request`, appends it to the file `requests`, and replies.
const PRELUDE: &str = r#"
id=0
reply() {
  read -r request || exit 0
  printf '%s\n' "$request" >> requests
  id=$((id + 1))
  printf '{"id":%s%s}\n' "$id" "${1:+,$1}"
}
begin() { reply '"protocol":1'; reply; }
"#;

const ACTION_PROGRAM: &str = "plans: @w(go(), R); print(R);";
const RUN_ARGUMENTS: [&str; 3] = ["run", "main.mas", "--allow-command"];

fn create_project(script: &str, program: &str) -> TempProject {
    let mas = r#"<apaplmas><environment name="w" command="sh world.sh"><parameter key="k" value="v"/></environment>
                 <agent name="a" file="a.2apl"/></apaplmas>"#;
    TempProject::with_files(&[
        ("main.mas", mas),
        ("a.2apl", program),
        ("world.sh", &(PRELUDE.to_owned() + script)),
    ])
}

fn run_project(project: &TempProject, options: &[&str]) -> CommandOutput {
    project.run_duapl(&[&RUN_ARGUMENTS, options].concat())
}

#[track_caller]
fn assert_fault(script: &str, options: &[&str], fragments: &[&str]) {
    let result = run_project(&create_project(script, ACTION_PROGRAM), options);
    assert_eq!(result.status, 2, "{result:?}");
    let error = &result.stderr[result.stderr.find("error[environment]").expect(&result.stderr)..];
    fragments.iter().for_each(|fragment| assert!(error.contains(fragment), "{error}"));
}

#[test]
fn every_request_has_its_documented_form() {
    let script = r#"
        reply '"protocol":1,"ticks":true'
        reply '"events":[{"agent":"a","event":"welcome"}]'
        reply '"refused":"not yet","events":[{"event":"dropped"}]'
        reply '"events":[{"event":"edited"}]'
        reply
        reply '"result":{"name":"f","args":[[1,0.5],{"variable":4000000000}]}'
        reply; reply; reply
        reply '"state":{"n":1}'
        read -r more || echo closed >> requests"#;
    let program =
        r#"plans: @w(go("a b", X), R, 1); print(R);  pcrules: event(E, w) <- true | +saw(E)"#;
    let project = create_project(script, program);
    std::fs::write(project.get_path().join("e.pl"), "at(1, w, clear).").unwrap();
    let result = run_project(&project, &["--state", "-", "-q", "--edits", "e.pl", "--seed", "7"]);
    let state: Value = serde_json::from_str(&result.stdout).expect(&result.stderr);
    assert_eq!(state["agents"]["a"]["prints"], json!(["f([1,0.5], _)"]));
    assert_eq!(state["agents"]["a"]["beliefs"], json!(["saw(welcome)", "saw(edited)"]));
    assert_eq!(state["environments"]["w"], json!({"n": 1}));
    let expected = r#"{"id":1,"type":"start","protocol":1,"name":"w","parameters":{"k":"v"},"seed":7}
{"id":2,"type":"register","agent":"a"}
{"id":3,"type":"action","agent":"a","action":{"name":"go","args":["a b",{"variable":0}]}}
{"id":4,"type":"edit","edit":"clear"}
{"id":5,"type":"tick","round":1,"idle":false}
{"id":6,"type":"action","agent":"a","action":{"name":"go","args":["a b",{"variable":0}]}}
{"id":7,"type":"tick","round":2,"idle":false}
{"id":8,"type":"tick","round":3,"idle":false}
{"id":9,"type":"tick","round":4,"idle":true}
{"id":10,"type":"state"}
closed
"#;
    assert_eq!(project.read_file("requests"), expected);
}

#[test]
fn waiting_environment_prevents_idle_termination() {
    let script = r#"
        reply '"protocol":1,"ticks":true'; reply
        reply '"busy":true'; reply '"waiting":true'; reply '"waiting":true'
        reply '"events":[{"event":"input"}]'
        while true; do reply; done"#;
    let result =
        run_project(&create_project(script, "pcrules: event(E, w) <- true | print(E)"), &[]);
    assert_eq!((result.status, result.stdout.as_str()), (0, "[a] input\n"), "{}", result.stderr);
}

#[test]
fn command_does_not_start_without_allow_command() {
    let project = create_project("touch started", ACTION_PROGRAM);
    let result = project.run_duapl(&["run", "main.mas"]);
    assert_eq!(result.status, 2);
    assert!(result.stderr.contains("`sh world.sh`") && result.stderr.contains("--allow-command"));
    assert_eq!(project.run_duapl(&["check", "main.mas"]).status, 0);
    assert!(!project.get_path().join("started").exists());
}

#[test]
fn missing_executable_is_named_in_error() {
    assert_fault("no-such-world", &[], &["did not start", "main.mas:1:", "127", "no-such-world"]);
}

#[test]
fn crash_error_shows_stderr_tail_and_step_location() {
    let script = "begin; read -r request; i=0; while [ $i -lt 50 ]; do i=$((i+1)); echo line $i. >&2; done; exit 3";
    assert_fault(
        script,
        &[],
        &["exited without a reply", ": 3", "a.2apl:1:8", "line 41.", "line 50."],
    );
}

#[test]
fn crash_is_detected_while_grandchild_holds_pipe() {
    assert_fault("begin; sleep 30 & exit 4", &[], &["exited without a reply", ": 4"]);
}

#[test]
fn crash_during_state_request_is_an_error() {
    assert_fault("begin; reply; exit 5", &["--state", "-"], &["exited without a reply", ": 5"]);
}

#[test]
fn unresponsive_child_times_out() {
    assert_fault(
        "echo thinking >&2; begin; sleep 30",
        &["--command-timeout", "1"],
        &["no reply in 1 s", "thinking"],
    );
}

#[test]
fn a_child_that_does_not_read_times_out() {
    let program = format!("plans: @w(go('{}'));", "x".repeat(2_000_000));
    let result =
        run_project(&create_project("begin; sleep 30", &program), &["--command-timeout", "1"]);
    assert!(result.status == 2 && result.stderr.contains("no reply in 1 s"), "{result:?}");
}

/// Starts a process outside the command's group that holds all three pipes, and does not read
/// them, until the test's directory is deleted.
#[cfg(target_os = "linux")]
const DETACHED_DESCENDANT: &str = r#"
    exec 3<&0
    setsid sh -c 'touch detached; while [ -e world.sh ]; do sleep 0.1; done' <&3 &
    until [ -e detached ]; do sleep 0.01; done
"#;

#[test]
#[cfg(target_os = "linux")]
fn detached_descendant_blocks_neither_timeout_nor_shutdown() {
    let large_action = format!("plans: @w(go('{}'));", "x".repeat(2_000_000));
    for (script, program, timeout, expected_status, expected_message) in [
        ("sleep 1000", ACTION_PROGRAM, "2", 2, "no reply in 2 s"),
        ("sleep 1000", &large_action, "2", 2, "no reply in 2 s"),
        ("printf 'last words' >&2; exit 4", ACTION_PROGRAM, "1000", 2, "last words"),
        ("reply; sleep 1000", ACTION_PROGRAM, "1000", 0, ""),
    ] {
        let project = create_project(&format!("{DETACHED_DESCENDANT} begin; {script}"), program);
        let result = run_project(&project, &["--command-timeout", timeout]);
        assert_eq!(result.status, expected_status, "{script}: {}", result.stderr);
        assert!(result.stderr.contains(expected_message), "{script}: {}", result.stderr);
    }
}

#[test]
fn command_inherits_no_documented_nats_credential() {
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/nodes.md")).unwrap();
    let names = manual.split(|next: char| !next.is_ascii_uppercase() && next != '_');
    let names = Vec::from_iter(names.filter(|name| name.starts_with("NATS_")));
    assert!(names.contains(&"NATS_PASSWORD"));
    let project =
        create_project("env | grep =inherited | sort > variables; begin; reply", ACTION_PROGRAM);
    let variables = names.into_iter().chain(["OTHER"]).map(|name| (name, "inherited"));
    assert!(
        build_command(project.get_path(), &RUN_ARGUMENTS)
            .envs(variables)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(project.read_file("variables"), "NATS_CA=inherited\nOTHER=inherited\n");
}

#[test]
fn events_in_start_or_state_reply_are_rejected() {
    let expected = ["`events` in the reply to `start` or `state`"];
    assert_fault(r#"reply '"protocol":1,"events":[{"event":1}]'"#, &[], &expected);
    assert_fault(r#"begin; reply; reply '"events":[{"event":1}]'"#, &["--state", "-"], &expected);
}

#[test]
fn bare_integer_beyond_64_bits_is_exact() {
    let script =
        r#"begin; reply '"result":[123456789012345678901234567891,-18446744073709551617]'"#;
    let result = run_project(&create_project(script, ACTION_PROGRAM), &[]);
    assert_eq!(result.stdout, "[a] [123456789012345678901234567891,-18446744073709551617]\n");
}

#[test]
fn closed_stdout_is_reported() {
    let project = create_project("begin; exec >&-; sleep 30", ACTION_PROGRAM);
    let mas = project.read_file("main.mas").replace("sh world", "exec sh world");
    std::fs::write(project.get_path().join("main.mas"), mas).unwrap();
    assert!(run_project(&project, &[]).stderr.contains("closed its standard input or output"));
}

#[test]
fn unbounded_stdout_is_rejected() {
    assert_fault("begin; cat /dev/zero", &[], &["a line of more than 64 MB"]);
    assert_fault(r#"yes '{"id":1,"protocol":1}'"#, &[], &["expected `id` 2"]);
}

#[test]
fn large_stderr_output_does_not_block_child() {
    let script = "begin; head -c 1000000 /dev/zero | tr '\\0' x >&2; echo >&2; echo last >&2; reply '\"result\":1'";
    let result = run_project(&create_project(script, ACTION_PROGRAM), &[]);
    assert_eq!((result.status, result.stdout.as_str()), (0, "[a] 1\n"));
    assert!(result.stderr.contains("[w] last"));
}

#[test]
fn invalid_reply_is_quoted_in_error() {
    assert_fault("echo Hello; sleep 30", &[], &["wrote `Hello`, which is not a valid reply"]);
    assert_fault(r"begin; printf '\377\033[2J!\n'", &[], &["wrote `\u{fffd}!`"]);
    assert_fault(r#"begin; reply '"results":1'"#, &[], &["unknown field `results`"]);
    assert_fault(r#"begin; reply '"result":{"name":"f"}'"#, &[], &["do not encode a term"]);
}

#[test]
fn protocol_violations_are_reported() {
    assert_fault(r#"reply '"protocol":2'"#, &[], &["expected protocol version 1, received 2"]);
    assert_fault(r#"reply '"refused":"no floors"'"#, &[], &["did not start", "no floors"]);
    assert_fault(r#"begin; reply '"error":"out of order"'"#, &[], &["failed: out of order"]);
    assert_fault(
        r#"begin; reply '"events":[{"agent":"b","event":1}]'"#,
        &[],
        &["unregistered agent `b`"],
    );
}

/// Runs an environment that ignores signals and spawns a process that holds a named pipe open.
/// End of file on that pipe proves that the process has exited.
fn assert_descendants_exit(script_suffix: &str, terminate: impl FnOnce(&mut std::process::Child)) {
    let project = create_project(
        &format!("trap '' TERM INT HUP; begin; sleep 60 > held & {script_suffix}"),
        ACTION_PROGRAM,
    );
    assert!(
        Command::new("mkfifo").arg(project.get_path().join("held")).status().unwrap().success()
    );
    let mut duapl = build_command(project.get_path(), &RUN_ARGUMENTS)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut fifo = std::fs::File::open(project.get_path().join("held")).unwrap();
    terminate(&mut duapl);
    duapl.wait().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(fifo.read_to_end(&mut Vec::new()).unwrap()));
    assert_eq!(receiver.recv_timeout(Duration::from_secs(20)), Ok(0));
}

#[test]
fn descendants_are_killed_after_run() {
    assert_descendants_exit("reply; wait", |duapl| assert!(duapl.wait().unwrap().success()));
}

#[test]
fn descendants_are_killed_when_duapl_is_killed() {
    assert_descendants_exit("wait", |duapl| duapl.kill().unwrap());
}

#[test]
fn sigint_kills_unresponsive_child() {
    assert_descendants_exit("wait", |duapl| {
        Command::new("sh").args(["-c", &format!("kill -s INT {}", duapl.id())]).status().unwrap();
        assert_eq!(duapl.wait().unwrap().code(), Some(130));
    });
}

#[test]
fn seeking_back_replays_replies_without_new_requests() {
    let script = r#"
        begin; reply '"state":"before"'
        reply '"result":1'; reply '"state":"between"'
        reply '"result":2'; reply '"state":"after"'; read -r more && touch asked"#;
    let project = create_project(script, "plans: @w(go(), A); @w(go(), B); print(A + B);");
    std::fs::write(project.get_path().join("typed"), ":run\n:world\n:goto 1\n:world\n:run\n")
        .unwrap();
    let input = std::fs::File::open(project.get_path().join("typed")).unwrap();
    let output = build_command(project.get_path(), &["repl", "main.mas", "--allow-command"])
        .stdin(input)
        .output()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let actual = stdout.lines().filter(|line| line.starts_with('"') || line.starts_with("[a]"));
    assert_eq!(
        actual.collect::<Vec<_>>(),
        ["[a] 3", "\"after\"", "\"between\"", "[a] 3"],
        "{stdout}"
    );
    assert!(!project.get_path().join("asked").exists());
}

#[test]
fn trace_records_replies_and_replays_without_child() {
    let script = r#"
        begin; reply '"state":0'
        reply '"refused":"not yet"'; reply '"state":0'
        reply '"result":["a b",1],"events":[{"event":"rang"}]'; reply '"state":1'
        reply '"refused":"closed"'; reply '"state":2'; while true; do reply '"refused":"closed"'; done"#;
    let project = create_project(script, "plans: @w(go(), _, 1); @w(stop());");
    let options = ["--trace", "t.jsonl", "--state", "-", "--max-cycles", "3"];
    let recorded = run_project(&project, &options);
    assert_eq!(recorded.status, 0, "{}", recorded.stderr);
    std::fs::remove_file(project.get_path().join("world.sh")).unwrap();
    assert_eq!(project.run_duapl(&["replay", "t.jsonl"]).stdout, recorded.stdout);
    let earlier = project.run_duapl(&["replay", "t.jsonl", "--round", "2"]).stdout;
    assert_eq!(serde_json::from_str::<Value>(&earlier).unwrap()["environments"]["w"], 1);
    let log = project.run_duapl(&["replay", "t.jsonl", "--log"]);
    let log = log.stdout + &log.stderr;
    for line in ["w refuses go: not yet", "w answers ['a b',1]", "the event rang from w", "closed"]
    {
        assert!(log.contains(line), "{log}");
    }
}

#[test]
fn builder_starts_command_only_after_allow_commands() {
    let project = create_project(r#"begin; reply '"result":1'; read -r line"#, ACTION_PROGRAM);
    let create_builder = || duapl::Builder::from_file(project.get_path().join("main.mas"));
    assert!(create_builder().start().is_err());
    let mut simulation = create_builder().allow_commands().start().unwrap();
    simulation.run(10).unwrap();
    assert_eq!(simulation.take_prints("a").unwrap(), ["1"]);
}
