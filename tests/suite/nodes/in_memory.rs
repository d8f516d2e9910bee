//! Nodes on threads, linked by channels. All output must equal that of a single process.

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use duapl::internal::debug::{TerminationReport, summarize_system};
use duapl::internal::distributed::{
    Node, NodeFault, NodeLink, OutputOptions, OutputSink, Placement,
};
use duapl::internal::term::RandomStream;
use duapl::internal::trace::EventLog;
use duapl::program::InMemory;
use duapl::runtime::{Disk, Limits, Prints, Project, Setup, State, Stop, Threads, drive};
use duapl::trace::Recorder;
use duapl::{Event, Record, SourceMap};

use super::{ROOT, find_system_files};
use crate::generator;

const LIMITS: Limits = Limits { max_rounds: Some(60) };

type ReceivedFrame = (usize, Vec<u8>);

struct ChannelLink {
    local_index: usize,
    senders: Vec<Sender<ReceivedFrame>>,
    inbox: Receiver<ReceivedFrame>,
}

impl NodeLink for ChannelLink {
    fn send_frame(&mut self, node: usize, frame: Vec<u8>) {
        self.senders[node].send((self.local_index, frame)).ok();
    }

    fn receive_frame(&mut self) -> Result<ReceivedFrame, NodeFault> {
        self.inbox
            .recv_timeout(Duration::from_secs(40))
            .map_err(|_| NodeFault::Lost("no frame within 40 s".into()))
    }
}

/// The complete output of a run, as text.
#[derive(Default)]
struct RunOutput {
    log: String,
    trace: String,
    trace_chunks: Vec<(u64, String)>,
    state: String,
    termination: String,
    prints: Vec<String>,
    agent_count: usize,
}

impl OutputSink for RunOutput {
    fn write_output(&mut self, record: &Record, _: &SourceMap) {
        if let Event::Printed(line) = &record.event {
            self.prints.push(format!("{}: {line}", record.module));
        }
    }

    fn write_log(&mut self, lines: &str) {
        self.log += lines;
    }

    fn write_trace(&mut self, round: u64, lines: &str) {
        self.trace_chunks.push((round, lines.into()));
    }

    fn finish_round(&mut self, _: u64, _: bool) -> bool {
        true
    }
}

fn format_termination(
    stop: &Stop,
    report: Option<TerminationReport>,
    summary: &[String],
) -> String {
    let reason = if let Stop::Aborted(halt) = stop { Some(halt.diagnostic()) } else { None };
    format!("{} {reason:?} {report:?}\n{}", stop.as_str(), summary.concat())
}

fn run_single_process(project: &Project, setup: &Setup) -> Option<RunOutput> {
    let mut system = project.start(setup, &mut Vec::new())?;
    let (mut log, recorder) = (Vec::new(), Recorder::new(Vec::new(), &system, project.entry));
    let mut observers = (EventLog::new(&mut log), (recorder, Prints::default()));
    let stop = drive(&mut system, LIMITS, &mut observers, |_, _| None);
    let (_, (recorder, prints)) = observers;
    let summary = Vec::from_iter(
        summarize_system(&system).iter().map(|explanation| explanation.render(system.files())),
    );
    Some(RunOutput {
        trace: String::from_utf8(recorder.finish(&stop).unwrap()).unwrap(),
        log: String::from_utf8(log).unwrap(),
        state: serde_json::to_string_pretty(&State::new(&system, &stop, &prints)).unwrap(),
        termination: format_termination(
            &stop,
            Some(TerminationReport::from_system(&system)),
            &summary,
        ),
        ..RunOutput::default()
    })
}

fn run_on_nodes(
    project: &Project,
    setup: &Setup,
    placement: &Placement,
    options: OutputOptions,
) -> RunOutput {
    let (senders, inboxes): (Vec<_>, Vec<_>) = placement.nodes.iter().map(|_| channel()).unzip();
    let run_node = |local_index, inbox| {
        let placement = Placement { local_index, ..placement.clone() };
        let mut system = project.start_part(setup, &placement, &mut Vec::new()).unwrap();
        system.set_workers(Box::new(Threads::exactly(1 + local_index % 2)));
        let link = Box::new(ChannelLink { local_index, senders: senders.clone(), inbox });
        let mut recorder = Recorder::new(Vec::new(), &system, project.entry);
        let (node, mut output) = (&mut Node::new(system, placement, link), RunOutput::default());
        let result = node.run_to_completion(LIMITS, options, None, &mut output);
        output.trace_chunks.iter().for_each(|(round, lines)| recorder.write_lines(*round, lines));
        output.trace = String::from_utf8(recorder.finish(&result.stop).unwrap()).unwrap();
        let state = serde_json::to_string_pretty(&result.state).unwrap();
        RunOutput {
            state,
            termination: format_termination(&result.stop, result.termination, &result.summary),
            agent_count: node.get_system().agents().len(),
            ..output
        }
    };
    std::thread::scope(|scope| {
        let spawn_node = |(local_index, inbox)| {
            let thread = std::thread::Builder::new().stack_size(8 << 20);
            thread
                .spawn_scoped(scope, {
                    let run = &run_node;
                    move || run(local_index, inbox)
                })
                .unwrap()
        };
        Vec::from_iter(inboxes.into_iter().enumerate().map(spawn_node)).remove(0).join().unwrap()
    })
}

/// Assigns each agent and environment to a random node.
fn create_random_placement(project: &Project, node_count: usize, seed: u64) -> Placement {
    let nodes = Vec::from_iter((0..node_count).map(|node| node.to_string()));
    let mut placement = project.place(&nodes, 0).unwrap();
    let mut random = RandomStream::new(seed, "placement");
    for node in placement.agents.iter_mut().chain(&mut placement.environments) {
        *node = (random.draw_float() * node_count as f64) as usize;
    }
    placement
}

#[track_caller]
fn assert_same_text(name: &str, expected: &str, actual: &str) {
    let difference = expected.lines().zip(actual.lines()).enumerate().find(|(_, (a, b))| a != b);
    assert!(
        expected == actual,
        "{name}: {difference:#?}, lengths {} and {}",
        expected.len(),
        actual.len()
    );
}

/// Compares a distributed run per seed with a single-process run, and returns the latter's output.
/// Returns `None` if the system does not start.
fn compare_runs(
    name: &str,
    project: &Project,
    setup: &Setup,
    seeds: std::ops::Range<u64>,
) -> Option<RunOutput> {
    let expected = run_single_process(project, setup)?;
    for seed in seeds {
        let (placement, is_detailed) =
            (create_random_placement(project, 2 + seed as usize % 3, seed), seed % 4 != 3);
        let options = OutputOptions { log: is_detailed, trace: is_detailed, state: true };
        let actual = run_on_nodes(project, setup, &placement, options);
        let name = format!("{name} on {placement:?}");
        if is_detailed {
            assert_same_text(&name, &expected.log, &actual.log);
            assert_same_text(&name, &expected.trace, &actual.trace);
        }
        assert_same_text(&name, &expected.state, &actual.state);
        assert_same_text(&name, &expected.termination, &actual.termination);
    }
    Some(expected)
}

fn load_project(files: &[(&str, &str)]) -> Project {
    Project::load(InMemory::from_iter(files.iter().copied()), "main.mas".as_ref())
}

#[test]
fn distributed_run_matches_single_process_on_conformance_cases() {
    for (path, cycle) in find_system_files() {
        let mut project = Project::load(Disk::default(), &path);
        let cycle = cycle.and_then(|name| {
            let file = path.with_file_name(&name);
            project.cycle(if file.is_file() { file.to_str().unwrap() } else { &name }, None)
        });
        compare_runs(
            &path.display().to_string(),
            &project,
            &Setup { cycle, ..Setup::default() },
            0..2,
        );
    }
}

#[test]
fn distributed_run_matches_single_process_on_town_fixture_for_any_placement() {
    let mut project =
        Project::load(Disk::default(), &Path::new(ROOT).join("tests/fixtures/town/main.mas"));
    project.load_edits(&Path::new(ROOT).join("tests/fixtures/town/edits.pl"));
    assert_eq!(project.diagnostics(), []);
    let output = compare_runs("town", &project, &Setup::default(), 0..24).unwrap();
    let events = ["spawned", "stopped", "broadcast", "lost", "warned", "query-error", "answered"];
    for event in events.into_iter().chain(["module-created", "environment"]) {
        assert!(output.trace.contains(&format!(r#""event":"{event}""#)), "{event}");
    }
    for text in ["got(ams, reply", "saw(bombAt", "got(two, reply, early)"] {
        assert!(output.state.contains(text), "{text}\n{}", output.state);
    }
}

#[test]
fn distributed_run_matches_single_process_on_generated_programs() {
    for seed in
        generator::read_seed_range("NODE_SEEDS").unwrap_or(0..36).filter(|seed| seed % 3 > 0)
    {
        let files = if seed % 2 == 0 {
            generator::generate_files(seed)
        } else {
            generator::generate_extended_files(seed)
        };
        let project = Project::load(InMemory::from_iter(files), "main.mas".as_ref());
        compare_runs(&format!("seed {seed}"), &project, &Setup::default(), seed / 3..seed / 3 + 1)
            .unwrap();
    }
}

/// Compares distributed and single-process runs that abort at the limit of 10,000 inferences.
fn compare_aborted_run(files: &[(&str, &str)]) -> State {
    let (project, mut setup) = (load_project(files), Setup::default());
    assert_eq!(project.diagnostics(), []);
    setup.settings.max_inferences = 10_000;
    let expected = compare_runs("abort", &project, &setup, 0..8).unwrap();
    assert!(expected.termination.starts_with("limit"), "{}", expected.termination);
    serde_json::from_str(&expected.state).unwrap()
}

const ENDLESS_QUERY: &str = "between(1, 100000, X) and X < 0";

#[test]
fn abort_in_a_cycle_undoes_the_cycles_of_later_agents() {
    let actor = "beliefs: column(a, 0). column(c1, 1). column(c2, 2).
        plans: { B(my_name(N) and column(N, X)); @blockworld(enter(X, 0, red)); go(0) },
               { create('child.2apl', kid); B(my_name(N)); send(b, inform, N) }
        pcrules: go(N) <- true | {
            [ +before(N); print(N); @blockworld(sensePosition(), P); +after(N, P) ]; go(N + 1) }
            message(_, _, _, _, M) <- true | { +got(M) }";
    let failing = format!(
        "plans: tick(0) pcrules: tick(17) <- true | {{ B({ENDLESS_QUERY}) }}
         tick(N) <- true | {{ send(c1, inform, N); send(nobody, inform, N); tick(N + 1) }}"
    );
    let state = compare_aborted_run(&[
        ("main.mas", "a : actor.2apl @blockworld\nb : failing.2apl\nc : actor.2apl 2 @blockworld"),
        ("actor.2apl", actor),
        ("child.2apl", "plans: skip"),
        ("failing.2apl", &failing),
    ]);
    assert!(state.cycles > 50 && state.agents["c1"].beliefs.contains(&"got(15)".into()));
}

#[test]
fn abort_during_agent_startup_leaves_later_agents_unstarted() {
    let failing = format!("beliefs: done :- {}. goals: done", ENDLESS_QUERY.replace(" and", ","));
    let spawner =
        "plans: [ spawn(x, 'idle.2apl'); spawn(y, 'failing.2apl'); spawn(z, 'idle.2apl') ]";
    let run_system = |mas| {
        let idle = ("idle.2apl", "goals: g");
        compare_aborted_run(&[
            ("main.mas", mas),
            idle,
            ("failing.2apl", &failing),
            ("s.2apl", spawner),
        ])
    };
    let state = run_system("a : idle.2apl\nb : failing.2apl\nc : idle.2apl 3");
    assert_eq!(
        Vec::from_iter(state.agents.values().map(|agent| agent.goals.len())),
        [1, 1, 0, 0, 0]
    );
    assert_eq!(Vec::from_iter(run_system("s : s.2apl").agents.into_keys()), ["s", "x", "y"]);
}

#[test]
#[ignore = "queues 4,000,000 messages"]
fn message_queue_limit_applies_on_nodes() {
    let project = load_project(&[
        ("main.mas", "flood : flood.2apl\nsink : sink.2apl\ncounter : counter.2apl"),
        (
            "flood.2apl",
            "plans: [ go(2000001) ], [ go(2000000) ] pcrules: go(0) <- true | { skip }
            go(N) <- true | { send(sink, inform, x); go(N - 1) }",
        ),
        ("sink.2apl", "plans: skip"),
        ("counter.2apl", "plans: { +a; +b; +c }"),
    ]);
    let mut placement = create_random_placement(&project, 2, 0);
    placement.agents = vec![1, 1, 0];
    let options = OutputOptions { state: true, ..OutputOptions::default() };
    let output = run_on_nodes(&project, &Setup::default(), &placement, options);
    assert!(
        output.termination.contains("more than 4000000 messages are queued for `sink`"),
        "{}",
        output.termination
    );
    let state: State = serde_json::from_str(&output.state).unwrap();
    assert_eq!(state.agents["counter"].beliefs, ["a"]);
}

#[test]
fn nodes_drop_stopped_agents_and_keep_the_placement_of_the_others() {
    let spawner = "plans: { [ churn(10000); spawn(x, 'echo.2apl'); spawn(y, 'echo.2apl') ];
                            skip; [ churn(10000) ]; skip; broadcast(inform, go) }
        pcrules: churn(0) <- true | { skip }
            churn(N) <- atom_concat(t, N, Name) | { spawn(Name, 'echo.2apl'); stop(Name); churn(N - 1) }";
    let echo = "plans: +started pcrules: message(_, _, _, _, go) <- started | { print(here) }";
    let project =
        load_project(&[("main.mas", "s : s.2apl"), ("s.2apl", spawner), ("echo.2apl", echo)]);
    let placement = create_random_placement(&project, 3, 0);
    let output = run_on_nodes(&project, &Setup::default(), &placement, OutputOptions::default());
    assert_eq!((output.agent_count, output.prints), (3, vec!["x: here".into(), "y: here".into()]));
}

#[test]
fn declarations_without_node_are_distributed_evenly() {
    let mas = r#"<apaplmas>
        <environment name="x" file="basic.jar"/> <environment name="y" file="basic.jar" node="a"/>
        <environment name="z" file="basic.jar"/>
        <agent name="p" file="p.2apl"/> <agent name="many" file="p.2apl" count="5"/>
        <agent name="fixed" file="p.2apl" count="2" node="b"/> <agent name="q" file="p.2apl"/>
    </apaplmas>"#;
    let project = load_project(&[("main.mas", mas), ("p.2apl", "plans: skip;")]);
    let placement = project.place(&["a".into(), "b".into()], 0).unwrap();
    assert_eq!(placement.agents, [0, 0, 0, 0, 1, 1, 1, 1, 1]);
    assert_eq!(placement.environments, [0, 0, 1]);
    let error = project.place(&["a".into(), "c".into()], 0).unwrap_err();
    assert_eq!(
        (error.code, project.files().text(error.get_span().unwrap())),
        ("unknown-node", "b")
    );
}

#[test]
fn node_consults_only_belief_files_of_local_agents() {
    let mas = r#"<apaplmas><agent name="p" file="p.2apl"><beliefs file="p.pl"/></agent>
                 <agent name="q" file="p.2apl"><beliefs file="q.pl"/></agent></apaplmas>"#;
    let files = [("main.mas", mas), ("p.2apl", "plans: skip;"), ("p.pl", "p."), ("q.pl", "q.")];
    for (local_index, expected) in [[1, 0], [0, 1]].into_iter().enumerate() {
        let nodes = ["a".into(), "b".into()];
        let part = Project::load_part(
            InMemory::from_iter(files),
            "main.mas".as_ref(),
            &nodes,
            local_index,
        );
        let fact_counts =
            part.casts.iter().map(|group| group.template.beliefs.iter_facts().count());
        assert_eq!(Vec::from_iter(fact_counts), expected);
        assert_eq!(part.files().digest(0), load_project(&files).files().digest(0));
    }
}

#[test]
fn invalid_frame_aborts_run_and_error_names_sender() {
    let project = load_project(&[("main.mas", "p : p.2apl 2"), ("p.2apl", "plans: skip;")]);
    let placement = project.place(&["a".into(), "b".into()], 0).unwrap();
    let (sender, inbox) = channel();
    sender.send((1, b"\xff invalid".to_vec())).unwrap();
    let link = Box::new(ChannelLink { local_index: 0, senders: vec![sender, channel().0], inbox });
    let system = project.start_part(&Setup::default(), &placement, &mut Vec::new()).unwrap();
    let (node, sink) = (&mut Node::new(system, placement, link), &mut RunOutput::default());
    let result = node.run_to_completion(LIMITS, OutputOptions::default(), None, sink);
    let Stop::Aborted(halt) = result.stop else { panic!("expected an abort") };
    assert!(halt.to_string().starts_with("node `b` sent an invalid frame"), "{halt}");
}
