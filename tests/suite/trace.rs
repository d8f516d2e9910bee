//! The log, and traces: writing, reading and replaying them.
//!
//! `REPLAY_SEEDS=100..900 cargo test --test suite replay_rebuilds_generated` tries other programs.

use std::path::Path;

use duapl::cycle::Cycle;
use duapl::internal::diagnostic::FileId;
use duapl::internal::system::AgentTemplate;
use duapl::internal::term::RandomStream;
use duapl::internal::trace::Entry;
use duapl::program::InMemory;
use duapl::runtime::{Disk, Limits, Prints, Project, Setup, State, Stop, drive};
use duapl::system::{ActionError, Actor, Environment, Events, System};
use duapl::term::{Atom, Term};
use duapl::trace::{Reader, Recorder, Replay, TraceError};
use serde_json::{Value, json};

use crate::generator;
use crate::support::{TempProject, build_command, run_duapl};

const FIXTURE: &str = include_str!("../fixtures/format-1.jsonl");

fn start_system(
    files: &[(impl AsRef<str>, impl AsRef<str>)],
    entry: &str,
    cycle: Option<Cycle>,
) -> System {
    let sources: InMemory =
        files.iter().map(|(path, text)| (path.as_ref(), text.as_ref())).collect();
    let mut diagnostics = Vec::new();
    let setup = Setup { cycle, ..Setup::default() };
    let system = Project::load(sources, entry.as_ref()).start(&setup, &mut diagnostics);
    system.unwrap_or_else(|| panic!("{diagnostics:?}"))
}

/// The state, and the facts, goals and plans of each child module.
type Snapshot = (State, Vec<(String, duapl::internal::runtime::AgentState)>);

fn capture_system(system: &System, prints: &Prints) -> Snapshot {
    let mut pending: Vec<_> = system.agents().flat_map(|(_, root)| root.iter_children()).collect();
    let mut children = Vec::new();
    while let Some(module) = pending.pop() {
        children.push((
            module.get_name().to_string(),
            duapl::internal::runtime::AgentState::new(module, &[]),
        ));
        pending.extend(module.iter_children());
    }
    children.sort_by(|left, right| left.0.cmp(&right.0));
    (State::new(system, &Stop::MaxRounds, prints), children)
}

fn capture_replay(replay: &Replay) -> Snapshot {
    let modules = replay.agents.values().flat_map(|agent| agent.modules.iter().skip(1));
    let mut children: Vec<_> =
        modules.map(|(name, module)| (name.clone(), module.to_agent_state())).collect();
    children.sort_by(|left, right| left.0.cmp(&right.0));
    (State { stop: "max-cycles".into(), ..replay.state() }, children)
}

/// Records a run, checks the replayed state after every round, and returns the trace.
fn check_replay(mut system: System, max_rounds: u64, context: &str) -> String {
    let mut observers = (Recorder::new(Vec::new(), &system, None), Prints::default());
    let (mut snapshots, limits) =
        (std::collections::BTreeMap::new(), Limits { max_rounds: Some(max_rounds) });
    let stop = drive(&mut system, limits, &mut observers, |system, (_, prints)| {
        snapshots.insert(system.round(), capture_system(system, prints));
        None
    });
    let bytes = observers.0.finish(&stop).unwrap();
    let (mut reader, mut replay) = (Reader::new(&bytes[..]).unwrap(), Replay::default());
    while let Some(round) = reader.next_round().unwrap() {
        replay.apply(&round).unwrap_or_else(|error| panic!("{error}\n{context}"));
        if let Some(expected) = snapshots.remove(&round.number) {
            assert_eq!(capture_replay(&replay), expected, "{context}");
        }
    }
    assert!(reader.has_ended() && snapshots.is_empty());
    assert_eq!(replay.state(), State::new(&system, &stop, &observers.1), "{context}");
    String::from_utf8(bytes).unwrap()
}

/// Generates a cycle file with each step once or twice, in random order and with random options.
fn generate_cycle(seed: u64) -> String {
    let mut random = RandomStream::new(seed, "cycle");
    let mut pick = |count: usize| (random.draw_float() * count as f64) as usize;
    let selections: &[&str] = &["", ", select = 'last'", ", select = 'round-robin'"];
    let kinds: [(&str, &[&str], &[&str]); 5] = [
        ("execute", selections, &["", ", actions = 2", ", actions = 5"]),
        ("pg-rules", selections, &["", ", per-rule = 'all'"]),
        ("pr-rules", selections, &["", ", by = 'rule'", ", plans = 'stuck'"]),
        ("events", &selections[..2], &[""]),
        ("messages", &selections[..2], &[""]),
    ];
    let mut steps = Vec::new();
    for (kind, select, options) in kinds {
        for _ in 0..=pick(3) / 2 {
            let limit = ["", ", limit = 1", ", limit = 2"][pick(3)];
            let (select, option) = (select[pick(select.len())], options[pick(options.len())]);
            steps.insert(
                pick(steps.len() + 1),
                format!("{{ do = '{kind}'{limit}{select}{option} }}"),
            );
        }
    }
    format!("step = [{}]", steps.join(", "))
}

fn check_replay_with_random_cycle(files: &[(String, String)], entry: &str, seed: u64) {
    let text = generate_cycle(seed);
    let cycle = Cycle::parse(FileId(0), &text, "generated").unwrap();
    let programs: String = files.iter().map(|(path, text)| format!("\n{path}\n{text}")).collect();
    check_replay(
        start_system(files, entry, Some(cycle)),
        40,
        &format!("seed {seed}: {text}{programs}"),
    );
}

fn get_seeds(default_count: u64) -> std::ops::Range<u64> {
    generator::read_seed_range("REPLAY_SEEDS").unwrap_or(0..default_count)
}

#[test]
fn replay_rebuilds_generated_2apl_runs() {
    for seed in get_seeds(100) {
        check_replay_with_random_cycle(&generator::generate_files(seed), "main.mas", seed);
    }
}

/// The cases cover every kind of step, the extensions and the built-in environments.
#[test]
fn replay_rebuilds_the_conformance_cases() {
    let list_children =
        |path: &Path| path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let directories = list_children(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"));
    let mut count = 0;
    for case in
        directories.filter(|path| !path.ends_with("prolog")).flat_map(|path| list_children(&path))
    {
        let entries = ["main.mas", "main.2apl", "main.3apl"].map(|name| case.join(name));
        let entry = entries.iter().find(|entry| entry.exists()).unwrap();
        let project = Project::load(Disk::default(), entry);
        if let Some(system) = project.start(&Setup::default(), &mut Vec::new()) {
            check_replay(system, 60, &case.display().to_string());
            count += 1;
        }
    }
    assert!(count > 200);
}

#[test]
fn replay_rebuilds_spawned_and_stopped_agents() {
    let parent = "plans: spawn(w, 'b.2apl'); wait 3 rounds; stop(w); skip; spawn(w, 'c.2apl');
        [spawn(v, 'b.2apl'); stop(v); spawn(v, 'c.2apl')]; wait 3 rounds; [stop(w); spawn(w, 'b.2apl')];
        B(agent(v) and my_name(N)); broadcast(inform, N); wait 1000 rounds;";
    let first_child =
        "beliefs: one. goals: far plans: create(c, child); B(my_name(N)); print(N); +seen; B(no);";
    let second_child = "beliefs: other. plans: B(agent(A)); +knows(A); wait until B(no);";
    let files = [("a.2apl", parent), ("b.2apl", first_child), ("c.2apl", second_child)];
    let trace = check_replay(start_system(&files, "a.2apl", None), 100, "");
    assert_eq!(trace.matches(r#""event":"spawned""#).count(), 5);
}

#[test]
fn manual_documents_every_entry_variant() {
    let (manual, source) =
        (include_str!("../../docs/trace.md"), include_str!("../../src/trace/entry.rs"));
    let variants = source.split("pub enum Entry {").nth(1).unwrap().split("\n}").next().unwrap();
    let names = variants
        .lines()
        .filter_map(|line| line.strip_prefix("    ")?.split(['{', '(', ',']).next());
    let manual = manual.replace('-', "");
    for name in names.filter(|name| name.starts_with(char::is_uppercase) && *name != "Unknown") {
        assert!(manual.contains(&format!("`{}`", name.trim().to_lowercase())), "{name}");
    }
}

#[test]
fn replay_rebuilds_generated_runs_with_extensions() {
    for seed in get_seeds(100) {
        check_replay_with_random_cycle(&generator::generate_extended_files(seed), "main.mas", seed);
    }
}

#[test]
fn replay_rebuilds_generated_3apl_runs() {
    for seed in get_seeds(100) {
        let files = [("main.3apl".into(), crate::three_apl::generator::generate_program(seed))];
        check_replay_with_random_cycle(&files, "main.3apl", seed);
    }
}

#[test]
fn replay_rebuilds_parallel_step_after_failed_pr_rule_match() {
    let program = "PROGRAM p PLANBASE { IF TRUE THEN SKIP; (SKIP || SKIP); print(a) }
        PR-RULES { never <- TRUE | SKIP }";
    check_replay(start_system(&[("a.3apl", program)], "a.3apl", Cycle::preset("2apl")), 10, "");
}

#[test]
fn replay_rebuilds_modules() {
    let parent = "plans: create(child, a); a.updateBB(n(1)); a.adopta(done); clone(a, b);
        a.execute(B(n(X) and X > 1)); print(X); [release(a); create(child, a); a.updateBB(again)];
        b.execute(B(done)); release(b); B(never);";
    let child = "beliefs: n(0). plans: B(n(N)); create(leaf, c); print(N); +n(2); skip; B(never);
        pgrules: done <- true | { skip; skip; skip; +done; }";
    let files = [("a.2apl", parent), ("child.2apl", child), ("leaf.2apl", "goals: far")];
    let trace = check_replay(start_system(&files, "a.2apl", None), 100, "");
    assert!(trace.contains(r#""module":"main.b","event":"goal-achieved""#), "{trace}");
}

#[test]
fn replay_rebuilds_asserted_and_retracted_clauses() {
    let program = "beliefs: p(1). any(_, _). q(X) :- p(X).
        change :- asserta(p(0)), assertz((r(X) :- p(X), late(X))), asserta(new(Y, Y)),
            retract(any(_, _)), retract((q(_) :- p(_))), A = 'made up', F =.. [A, 1], assertz(F).
        plans: B(change); +late(1); -p(1); +p(1);";
    let trace = check_replay(start_system(&[("a.2apl", program)], "a.2apl", None), 10, "");
    assert!(trace.contains("'made up'(1)"), "{trace}");
}

#[test]
fn replay_rebuilds_an_environment_that_a_blocked_action_changes() {
    struct CallCounter(Vec<String>);
    impl Environment for CallCounter {
        fn perform(
            &mut self,
            _: Actor<'_>,
            action: &Term,
            _: &mut Events,
        ) -> Result<Option<Term>, ActionError> {
            self.0.push(action.to_string());
            Ok(Some(Term::Integer(self.0.len() as i64)))
        }
        fn state(&self) -> Value {
            json!({ "calls": self.0 })
        }
    }
    let program = r#"PROGRAM "p" PLANBASE { Java("Tally", tick, [3]), SKIP; SKIP; SKIP; SKIP }"#;
    let mut system = start_system(&[("a.3apl", program)], "a.3apl", None);
    let mut template = AgentTemplate::new(system.agents().next().unwrap().1.get_program().clone());
    template.environments =
        vec![system.add_environment("tally", Box::new(CallCounter(Vec::new())))];
    system.add_agent(Atom::new("second"), &template.into()).unwrap();
    assert_eq!(check_replay(system, 20, "").matches(r#""value":"tick""#).count(), 3);
}

#[test]
fn trace_size_is_linear_in_recursion_depth() {
    let measure_size = |depth: u32| {
        let program = format!(
            "plans: down({depth}, R); print(R);
             pcrules: down(0, R) <- true | {{ B(R = 0); }}
                      down(N, R) <- N > 0 | {{ +seen(N); down(N - 1, S); B(R is S + 1); }}"
        );
        let mut system = start_system(&[("a.2apl", program)], "a.2apl", None);
        let mut recorder = Recorder::new(Vec::new(), &system, None);
        let stop = drive(&mut system, Limits::default(), &mut recorder, |_, _| None);
        recorder.finish(&stop).unwrap().len()
    };
    assert!(measure_size(2000) < 11 * measure_size(200));
}

fn replay_trace(text: &[u8]) -> Result<(Replay, bool), TraceError> {
    let (mut reader, mut replay) = (Reader::new(text)?, Replay::default());
    while let Some(round) = reader.next_round()? {
        replay.apply(&round)?;
    }
    Ok((replay, reader.has_ended()))
}

/// Never regenerate the fixture: it represents traces that users have stored.
#[test]
fn format_1_fixture_replays_to_its_stored_state() {
    let expected: State = serde_json::from_str(include_str!("../fixtures/format-1.json")).unwrap();
    let from_windows = format!("\u{feff}{}\r\n", FIXTURE.replace('\n', "\r\n"));
    for text in [FIXTURE, &from_windows, FIXTURE.trim_end()] {
        let (replay, has_ended) = replay_trace(text.as_bytes()).unwrap();
        assert_eq!((replay.state(), has_ended), (expected.clone(), true));
    }
}

#[test]
fn truncated_trace_replays_up_to_last_complete_round() {
    for end in (FIXTURE.find('\n').unwrap()..FIXTURE.len() - 1).step_by(53) {
        let text = &FIXTURE.as_bytes()[..end];
        let complete_count =
            String::from_utf8_lossy(text).matches(r#""round-ended"}"#).count() as u64;
        let (replay, has_ended) = replay_trace(text).unwrap();
        assert_eq!((replay.round, has_ended), (complete_count.saturating_sub(1), false));
    }
}

#[test]
fn unknown_entries_are_skipped_and_input_entries_are_kept() {
    let added = r#"{"round":1,"event":"dreamed","of":[1]}
{"round":1,"event":"input","source":"gateway","data":{"a":1}}
{"round":1,"event":"round-ended","mood":"fine"}"#;
    let text = FIXTURE.replace(r#"{"round":1,"event":"round-ended"}"#, added);
    assert_eq!(
        replay_trace(text.as_bytes()).unwrap().0.state(),
        replay_trace(FIXTURE.as_bytes()).unwrap().0.state()
    );
    let replay = TempProject::with_files(&[("t", &text)]).run_duapl(&["replay", "t"]);
    assert!(replay.status == 0 && replay.stderr.contains("Skipped trace lines"), "{replay:?}");
    let mut reader = Reader::new(text.as_bytes()).unwrap();
    let [_, round] = [(); 2].map(|()| reader.next_round().unwrap().unwrap());
    let input = Entry::Input { source: "gateway".into(), data: json!({"a": 1}) };
    assert_eq!(round.lines.last().unwrap().entry, input);
}

#[test]
fn invalid_traces_are_rejected() {
    let get_error = |from: &str, to: &str| {
        assert!(FIXTURE.contains(from), "{from}");
        replay_trace(FIXTURE.replacen(from, to, 1).as_bytes()).unwrap_err().to_string()
    };
    assert!(get_error(r#""format":1"#, r#""format":2"#).contains("use a newer duapl"));
    assert!(get_error(r#""trace":"duapl""#, r#""stop":"idle""#).contains("not a trace"));
    assert!(get_error(r#""keep":0"#, r#""keep":9"#).contains("`keep` exceeds the number of steps"));
    assert!(get_error(r#""at":["#, r#""at":[9"#).contains("outside the source files"));
    assert!(get_error(r#""round":3"#, r#""round":1"#).contains("out of order"));
    assert!(
        get_error(r#""belief-added""#, r#""belief-removed""#).contains("not in the belief base")
    );
    assert_eq!(get_error(r#""file":0,"#, ""), "line 7 is damaged: missing field `file`");
    assert!(matches!(replay_trace(b""), Err(TraceError::NotATrace)));
}

const COURIER_PROGRAM: &str = r#"PROGRAM "courier"
CAPABILITIES { {TRUE} Ride() {fell}, {icy} Walk() {NOT icy}, {TRUE} Hand() {delivered} }
BELIEFBASE { icy. }
GOALBASE { delivered }
PLANBASE { print('good "morning"'); Send(main, inform, hello); rested? }
PG-RULES { delivered <- TRUE | Ride(); Hand(); SKIP }
PR-RULES { Ride() <- icy | Walk() }
"#;

#[test]
fn replay_reproduces_log_and_state_of_the_run() {
    let project = TempProject::with_files(&[("a.3apl", COURIER_PROGRAM)]);
    let run = project.run_duapl(&["run", "a.3apl", "--log", "--trace", "t", "--state", "s"]);
    assert_eq!((run.status, run.stdout.as_str()), (0, "good \"morning\"\n"));
    let log = project.run_duapl(&["replay", "t", "--log"]).stdout;
    assert!(run.stderr.starts_with(&log), "{run:?}");
    insta::assert_snapshot!(log);
    assert_eq!(project.run_duapl(&["replay", "t"]).stdout, project.read_file("s"));
    let early = project.run_duapl(&["run", "a.3apl", "-q", "--max-cycles", "2", "--state", "-"]);
    assert_eq!(project.run_duapl(&["replay", "t", "--round", "2"]).stdout, early.stdout);
    assert_eq!(project.run_duapl(&["replay", "t", "--round", "99"]).status, 2);
}

#[test]
fn trace_write_failure_preserves_existing_files() {
    let endless = "plans: while B(true) do { skip; }";
    let project = TempProject::with_files(&[
        ("a.3apl", COURIER_PROGRAM),
        ("b.2apl", endless),
        ("old", "precious"),
    ]);
    for path in ["missing/t", "./a.3apl", "old", "."] {
        let run = project.run_duapl(&["run", "a.3apl", "--state", "old", "--trace", path]);
        assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{run:?}");
    }
    if cfg!(target_os = "linux") {
        let run = run_duapl(project.get_path(), &["run", "b.2apl", "--trace", "/dev/full"]);
        assert!(run.status == 2 && run.stderr.contains("cannot write `/dev/full`"), "{run:?}");
        // A file size limit simulates a full disk.
        let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" run b.2apl --trace old";
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(project.get_path()).args(["-c", script, env!("CARGO_BIN_EXE_duapl")]);
        assert_eq!(shell.output().unwrap().status.code(), Some(2));
        let mut paths =
            Path::read_dir(project.get_path()).unwrap().map(|entry| entry.unwrap().path());
        let partial = paths
            .find(|path| path.extension().is_some_and(|extension| extension == "partial"))
            .unwrap();
        assert!(replay_trace(&std::fs::read(partial).unwrap()).unwrap().0.round > 0);
    }
    assert_eq!(
        (project.read_file("old"), project.read_file("a.3apl")),
        ("precious".into(), COURIER_PROGRAM.into())
    );
}

#[test]
fn trace_of_killed_run_can_be_replayed() {
    let project =
        TempProject::with_files(&[("a.2apl", "plans: +awake; while B(true) do { skip; }")]);
    let mut run =
        build_command(project.get_path(), &["run", "a.2apl", "--trace", "t"]).spawn().unwrap();
    let has_grown =
        || project.get_path().join("t").metadata().is_ok_and(|file| file.len() > 10_000);
    while !has_grown() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let replay = project.run_duapl(&["replay", "t"]);
    assert!(replay.stdout.contains("awake") && replay.stderr.contains("cut off"), "{replay:?}");
}

#[test]
fn quoted_text_keeps_combining_marks_and_escapes_control_characters() {
    let text = "नमस्ते น้ำ می\u{200c}خواهم ❤\u{fe0f} 👩\u{200d}🔬 e\u{301}";
    let program = format!(
        "plans: {{ skip; if B(b) then print('{text}') }}, {{ +b; print('\"\\x1b\\[2J\\n\\x202e\\') }}"
    );
    let test = "format = 1\n[[test]]\nname = 't'\nbeliefs = 'b'\ncycles = '3apl'\noutput = []";
    let project = TempProject::with_files(&[("a.2apl", &program), ("a.test.toml", test)]);
    let log = project.run_duapl(&["run", "a.2apl", "--log", "--trace", "t"]).stderr;
    assert!(log.contains(r#"prints "\"\u{1b}[2J\n\u{202e}""#), "{log}");
    project.run_duapl(&["inspect", "t", "--html", "page.html"]);
    for output in [
        log,
        project.run_duapl(&["compare", "a.2apl", "--width", "400"]).stdout,
        project.run_duapl(&["test"]).stdout,
        project.read_file("page.html").replace("\\\"", "\""),
    ] {
        assert!(output.contains(&format!("\"{text}\"")), "{output}");
    }
}

#[test]
fn truncated_trace_replays_with_stop_reason_cut_off() {
    let without_last_line = FIXTURE.trim_end().rsplit_once('\n').unwrap().0;
    for text in [without_last_line, &FIXTURE[..FIXTURE.find(r#"{"round":3"#).unwrap() + 5]] {
        let project = TempProject::with_files(&[("t", text)]);
        let get_stop = |options: &[&str]| {
            let state = project.run_duapl(&[&["replay", "t"], options].concat()).stdout;
            serde_json::from_str::<State>(&state).unwrap().stop
        };
        assert_eq!([get_stop(&[]), get_stop(&["--round", "1"])], ["cut-off", "max-cycles"]);
    }
}

#[test]
fn page_of_a_trace_ends_at_max_cycles_inside_idle_rounds() {
    let project = TempProject::with_files(&[("a.2apl", "plans: { +a; wait 1000 rounds; +b }")]);
    project.run_duapl(&["run", "a.2apl", "--trace", "t"]);
    for (input, page) in [("t", "trace.html"), ("a.2apl", "program.html")] {
        project.run_duapl(&["inspect", input, "--html", page, "--max-cycles", "400"]);
    }
    assert!(project.read_file("trace.html").contains(r#""lastRound":400,"end":"stopped""#));
    assert!(project.read_file("trace.html") == project.read_file("program.html"));
}

#[test]
fn playback_fails_if_the_trace_is_truncated_or_overwritten() {
    let project =
        TempProject::with_files(&[("a.2apl", "plans: while B(true) do { +lit(a); -lit(a) }")]);
    for round_count in [5, 2000] {
        project.run_duapl(&[
            "run",
            "a.2apl",
            "--trace",
            "t",
            "--max-cycles",
            &round_count.to_string(),
        ]);
        let (path, original) = (project.get_path().join("t"), project.read_file("t"));
        let round_boundary = original.find(r#"{"round":3"#).unwrap();
        for (changed, is_error) in [
            (&original[..round_boundary], true),
            (&original[..round_boundary + 5], true),
            (&original.replace("lit(a)", "lit(b)"), true),
            (&format!("{original}\n"), false),
        ] {
            std::fs::write(&path, &original).unwrap();
            let file = std::io::BufReader::new(std::fs::File::open(&path).unwrap());
            let mut playback =
                duapl::internal::debug::Playback::new(file, |_| true).unwrap().unwrap();
            std::fs::write(&path, changed).unwrap();
            let result =
                (1..=round_count).try_for_each(|round| playback.seek_round(round, &mut drop));
            assert_eq!((result.is_err(), playback.get_round() < round_count), (is_error, is_error));
        }
    }
}
