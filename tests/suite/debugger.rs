//! A run under the debugger equals a plain run, for any sequence of steps and seeks.

use std::path::{Path, PathBuf};

use duapl::debug::{Debugger, Pause};
use duapl::internal::system::{AgentTemplate, EnvironmentId};
use duapl::program::InMemory;
use duapl::runtime::{Disk, Limits, Prints, Project, Setup, State, Stop, drive};
use duapl::system::{ActionError, Actor, Environment, Events, Record, System};
use duapl::term::{Atom, Term};
use proptest::prelude::*;

fn capture_state(debugger: &Debugger) -> (State, String) {
    let system = debugger.system();
    (
        State::new(system, &Stop::Idle, &Prints::default()),
        format!("{:?}", system.get_pending_messages()),
    )
}

/// Returns the main file of each conformance case, with its `expect.json`.
fn load_cases() -> Vec<(PathBuf, serde_json::Value)> {
    let list_directory =
        |path: &Path| path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let groups = list_directory(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"));
    let load_case = |case: PathBuf| {
        let expected =
            serde_json::from_slice(&std::fs::read(case.join("expect.json")).ok()?).unwrap();
        let entries = ["main.mas", "main.2apl", "main.3apl"].map(|name| case.join(name));
        Some((entries.into_iter().find(|entry| entry.exists())?, expected))
    };
    groups
        .flat_map(|group| list_directory(&group).collect::<Vec<_>>())
        .filter_map(load_case)
        .collect()
}

/// Asserts for each case that `step_to_round` reaches the same state as a plain run.
fn assert_stepping_matches_run(step_to_round: impl Fn(&mut Debugger, u64, &mut Prints)) {
    let mut case_count = 0;
    for (entry, expected) in load_cases() {
        let mut project = Project::load(Disk::default(), &entry);
        let cycle = expected["cycle"].as_str().and_then(|name| {
            let file = entry.with_file_name(name);
            project.cycle(if file.exists() { file.to_str().unwrap() } else { name }, None)
        });
        let start =
            || project.start(&Setup { cycle: cycle.clone(), ..Setup::default() }, &mut Vec::new());
        let Some(mut system) = start() else { continue };
        let last_round = expected["max_cycles"].as_u64().unwrap_or(200);
        let (mut prints, mut stepped) = (Prints::default(), Prints::default());
        let stop =
            drive(&mut system, Limits { max_rounds: Some(last_round) }, &mut prints, |_, _| None);
        let Ok(mut debugger) = Debugger::new(start().unwrap(), &mut stepped) else { continue };
        step_to_round(&mut debugger, last_round, &mut stepped);
        let stepped = State::new(debugger.system(), &stop, &stepped);
        assert_eq!(stepped, State::new(&system, &stop, &prints), "{}", entry.display());
        case_count += 1;
    }
    assert!(case_count > 100, "only {case_count} cases");
}

#[test]
fn stepping_by_round_with_explanations_matches_plain_run() {
    assert_stepping_matches_run(|debugger, last_round, prints| {
        while debugger.round() < last_round && matches!(debugger.step(1, prints), Pause::Arrived) {
            if debugger.round().is_power_of_two() {
                let agent = debugger.system().agents().next().unwrap().1.get_name().clone();
                assert!(!debugger.why_not(agent.as_str(), "").unwrap().is_empty());
            }
        }
    });
}

#[test]
fn stepping_by_transition_and_back_matches_plain_run() {
    assert_stepping_matches_run(|debugger, last_round, prints| {
        while debugger.round() < last_round && matches!(debugger.next_move(prints), Pause::Arrived)
        {
        }
        let reached_round = debugger.round() + u64::from(debugger.is_inside_round());
        debugger.back(3);
        debugger.go_to(reached_round.min(last_round));
    });
}

const COUNTER_PROGRAM: &str = "
    beliefs: n(0).
    goals: n(1000)
    pg-rules:
      n(_) <- n(N) and R is int(random(9)) | { -n(N); +n(N+1); @counter(add(R), Sum); send(b, tell, sum(Sum)) }
    pc-rules:
      message(_, _, _, _, sum(S)) <- true | { +heard(S); B(never); skip }
      event(E, _) <- true | +saw(E)
    pr-rules: B(never); Rest <- rand < 0.5 | Rest";

/// Sums the arguments of its actions. Like an external process, it may not support snapshots.
#[derive(Clone)]
struct CounterEnvironment {
    sum: i64,
    supports_snapshots: bool,
}

impl Environment for CounterEnvironment {
    fn perform(
        &mut self,
        _: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        self.sum += action.arguments()[0].as_integer().unwrap();
        events.raise_for_all((self.sum % 5).into());
        Ok(Some(self.sum.into()))
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        self.supports_snapshots.then(|| Box::new(self.clone()) as _)
    }
}

fn start_counter_system(supports_snapshots: bool) -> Debugger {
    let project =
        Project::load(InMemory::from_iter([("a.2apl", COUNTER_PROGRAM)]), "a.2apl".as_ref());
    assert!(!project.has_errors(), "{:?}", project.diagnostics());
    let template = AgentTemplate {
        environments: vec![EnvironmentId(0)],
        ..AgentTemplate::clone(&project.casts[0].template)
    };
    let mut system = System::new(project.loader, project.entry, Default::default());
    system.add_environment("counter", Box::new(CounterEnvironment { sum: 0, supports_snapshots }));
    for name in ["a", "b"] {
        system.add_agent(Atom::new(name), &template.clone().into()).unwrap();
    }
    Debugger::new(system, &mut ()).unwrap()
}

fn apply_change(debugger: &mut Debugger, kind: u64) {
    match kind % 4 {
        0 => _ = debugger.do_plan("a", "+mine; @counter(add(100)); B(X is rand)", &mut ()).unwrap(),
        1 => _ = debugger.send("b", "tell, sum(0)", &mut ()).unwrap(),
        2 => _ = debugger.raise("a", "bell", &mut ()).unwrap(),
        _ => debugger
            .set_cycle(
                &duapl::cycle::Cycle::of_language(duapl::internal::syntax::Language::ThreeApl),
                &mut (),
            )
            .unwrap(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        ..ProptestConfig::with_cases(48)
    })]

    #[test]
    fn random_navigation_matches_forward_only_run(
        supports_snapshots: bool,
        commands in prop::collection::vec((0..7u8, 0..12u64), 1..30),
    ) {
        let mut debugger = start_counter_system(supports_snapshots);
        // The changes still in effect, which are later applied to a forward-only debugger.
        let mut changes: Vec<(u64, u64)> = Vec::new();
        let mut last_started_round = 0;
        for (command, amount) in commands {
            let started_round = debugger.round() + u64::from(debugger.is_inside_round());
            last_started_round = last_started_round.max(started_round);
            match command {
                0 | 1 => _ = debugger.step(amount, &mut ()),
                2 => (0..amount).for_each(|_| _ = debugger.next_move(&mut ())),
                3 => _ = debugger.back(amount),
                4 => _ = debugger.go_to(3 * amount),
                5 => {
                    let mut cursor = debugger.ask("a", "X is rand").unwrap();
                    debugger.next_answer(&mut cursor, &mut ()).unwrap();
                    debugger.why("a", "n(_)").unwrap();
                }
                // An environment without snapshots rejects actions that diverge from its call log.
                _ if !supports_snapshots && debugger.round() < last_started_round => {}
                _ => {
                    apply_change(&mut debugger, amount);
                    changes.retain(|(round, _)| *round <= debugger.round());
                    changes.push((debugger.round(), amount));
                }
            }
        }
        debugger.step(1, &mut ());
        let mut reference = start_counter_system(true);
        for (round, kind) in changes.into_iter().filter(|(round, _)| *round <= debugger.round()) {
            reference.step(round - reference.round(), &mut ());
            apply_change(&mut reference, kind);
        }
        reference.step(debugger.round() - reference.round(), &mut ());
        let (stepped, reference) = (capture_state(&debugger), capture_state(&reference));
        prop_assert_eq!(
            (stepped.0.cycles, stepped.0.agents, stepped.1),
            (reference.0.cycles, reference.0.agents, reference.1)
        );
    }
}

#[test]
fn recorded_environment_rejects_divergent_action() {
    let mut debugger = start_counter_system(false);
    debugger.step(10, &mut ());
    let expected = capture_state(&debugger);
    debugger.go_to(1);
    let error = debugger.do_plan("a", "@counter(add(100))", &mut ()).unwrap_err();
    assert!(error.to_string().contains("differs from the recorded call"), "{error}");
    debugger.go_to(10);
    assert_eq!(capture_state(&debugger), expected);
}

#[test]
fn history_matches_originally_emitted_events() {
    let (mut debugger, mut records) = (start_counter_system(true), Vec::<Record>::new());
    debugger.step(20, &mut records);
    debugger.next_move(&mut records);
    records.retain(|record| record.round >= 7);
    let mut replayed = Vec::new();
    assert!(debugger.history(7..=99, &mut |record, _| replayed.push(record.clone())));
    assert_eq!(format!("{replayed:?}"), format!("{records:?}"));
}

fn start_debugger(program: &str) -> Debugger {
    let project = Project::load(InMemory::from_iter([("a.2apl", program)]), "a.2apl".as_ref());
    let system = project.start(&Setup::default(), &mut Vec::new());
    Debugger::new(system.unwrap_or_else(|| panic!("{:?}", project.diagnostics())), &mut ()).unwrap()
}

#[test]
fn why_does_not_evaluate_arithmetic_in_stored_fact() {
    let mut debugger = start_debugger("beliefs: sum(1+2). seed(rand). 'B'(x).");
    for fact in ["sum(1+2)", "seed(rand)", "'B'(x)"] {
        let text = debugger.why("main", fact).unwrap()[0].render(debugger.files());
        assert!(text.contains("is a fact"), "{text}");
    }
}

#[test]
fn user_change_does_not_resume_halted_run() {
    let mut debugger = start_debugger("plans: { skip; halt; +later }");
    debugger.run(&mut ());
    let last_round = debugger.round();
    debugger.do_plan("main", "+mine", &mut ()).unwrap();
    assert!(matches!(debugger.run(&mut ()), Pause::Idle));
    debugger.go_to(0);
    assert!(matches!(debugger.run(&mut ()), Pause::Idle));
    assert_eq!(debugger.round(), last_round);
    assert_eq!(capture_state(&debugger).0.agents["main"].beliefs, ["mine"]);
}

#[test]
fn skipping_idle_rounds_keeps_user_change() {
    let mut debugger = start_debugger("plans: { wait 4000000000 rounds; +woken }");
    debugger.go_to(2_000_000_000);
    debugger.do_plan("main", "+mine", &mut ()).unwrap();
    debugger.go_to(0);
    debugger.run(&mut ());
    let explanations = debugger.why("main", "mine and woken").unwrap();
    assert!(explanations[0].render(debugger.files()).contains("after round 2000000000"));
    assert!(explanations[1].render(debugger.files()).contains("in round 400000000"));
}

#[test]
fn seeking_in_long_run_restores_state_from_snapshots() {
    let mut debugger = start_debugger("beliefs: n(0). plans: while B(n(N)) do [ -n(N); +n(N+1) ]");
    debugger.step(200_000, &mut ());
    assert!(debugger.snapshots() > 1);
    for round in [199_998, 2, 100_000, 77_776, 200_000] {
        debugger.go_to(round);
        assert_eq!(
            capture_state(&debugger).0.agents["main"].beliefs,
            [format!("n({})", round / 2)]
        );
    }
}

#[test]
fn explanation_json_has_fields_and_locations() {
    let mut debugger = start_counter_system(true);
    debugger.step(3, &mut ());
    let json = debugger.why("a", "n(N)").unwrap()[0].to_json(debugger.files());
    assert_eq!((&json["kind"], &json["fact"]), (&"fact".into(), &"n(1)".into()));
    let added = &json["because"][0];
    assert_eq!((&added["round"], &added["by"]["plan"]), (&2.into(), &1.into()));
    let [start, end] = ["start", "end"].map(|key| added["place"][key].as_u64().unwrap() as usize);
    assert_eq!(&COUNTER_PROGRAM[start..end], "+n(N+1)");
}

#[test]
fn interrupt_between_round_and_test_stops_run_until() {
    use std::sync::atomic::Ordering;

    struct InterruptingObserver(Setup);
    impl duapl::Observer for InterruptingObserver {
        fn observe(&mut self, _: &Record, _: &duapl::SourceMap) {
            self.0.settings.interrupt.store(true, Ordering::Relaxed);
        }
    }
    let sources = InMemory::from_iter([("a.2apl", "plans: print(a); skip; skip; skip;")]);
    let mut observer = InterruptingObserver(Setup::default());
    let system = Project::load(sources, "a.2apl".as_ref()).start(&observer.0, &mut Vec::new());
    let mut debugger = Debugger::new(system.unwrap(), &mut ()).unwrap();
    let pause = debugger.run_until("main", "never", &mut observer).unwrap();
    assert!(matches!(pause, Pause::Interrupted), "{pause:?}");
    assert_eq!(debugger.round(), 1);
}
