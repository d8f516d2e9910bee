//! Host programs that compile against release 0.1.0. A rename must never require an edit here.

use std::assert_matches;

use duapl::agent::Halt;
use duapl::check::Analysis;
use duapl::cycle::{CustomStep, Cycle, Moves, Step};
use duapl::debug::{Debugger, Explanation, Pause};
use duapl::program::InMemory;
use duapl::runtime::{Limits, Prints, Project, Setup, Threads, drive};
use duapl::system::AgentId;
use duapl::trace::{Reader, Recorder, Replay};
use duapl::{
    ActionError, Activity, Actor, Builder, Environment, Error, Event, Events, Fault, Observer,
    Record, Report, Simulation, Solution, SourceMap, Term, Tick,
};

const PROGRAM: &str = "beliefs: lamp(hall). plans: { print(a); +lit(hall); print(b) }";

fn load_project() -> Project {
    Project::load(InMemory::from_iter([("main.2apl", PROGRAM)]), "main.2apl".as_ref())
}

struct Counter(i64);

impl Environment for Counter {
    fn perform(
        &mut self,
        actor: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let Some(("add", &[Term::Integer(amount)])) = action.parts() else {
            return Err(ActionError::refused("expected `add(Amount)`"));
        };
        self.0 += amount;
        events.raise(actor.id, Term::atom("added"));
        Ok(Some(self.0.into()))
    }

    fn tick(&mut self, _: Tick, _: &mut Events) -> Result<Activity, Fault> {
        Ok(Activity::Idle)
    }
}

#[test]
fn simulation_runs_with_a_host_environment() -> Result<(), Error> {
    let program = "plans: { @counter(add(2), Sum); +sum(Sum) }";
    let builder = Builder::from_text("main.2apl", program).threads(Threads::exactly(1));
    let mut simulation: Simulation = builder.environment("counter", Counter(40)).start()?;
    assert_eq!(simulation.run(100)?, Activity::Idle);
    let solution: Solution = simulation.query("main", "sum(Sum)")?.next().unwrap()?;
    assert_eq!(solution.get("Sum"), Some(&Term::Integer(42)));
    assert_matches!(simulation.holds("main", "sum("), Err(Error::Invalid(Report { .. })));
    Ok(())
}

#[derive(Debug)]
struct ExecuteOldestPlan;

impl CustomStep for ExecuteOldestPlan {
    fn name(&self) -> &str {
        "execute-oldest-plan"
    }

    fn run(&self, moves: &mut Moves<'_, '_>) -> Result<(), Box<Halt>> {
        if let Some(plan_number) = moves.plans().map(|plan| plan.number()).min() {
            moves.execute(plan_number)?;
        }
        Ok(())
    }
}

#[test]
fn drive_runs_a_custom_cycle_up_to_its_round_limit() {
    let cycle = Cycle::new("oldest", [Step::custom(ExecuteOldestPlan)]);
    let setup = Setup { cycle: Some(cycle), ..Setup::default() };
    let mut system = load_project().start(&setup, &mut Vec::new()).unwrap();
    let mut prints = Prints::default();
    drive(&mut system, Limits { max_rounds: Some(2) }, &mut prints, |_, _| None);
    assert_eq!(prints.of(AgentId(0)), ["a"]);
    assert_eq!(system.round(), 2);
}

#[test]
fn recorded_trace_is_read_and_replayed() {
    let project = load_project();
    let mut system = project.start(&Setup::default(), &mut Vec::new()).unwrap();
    let mut recorder = Recorder::new(Vec::new(), &system, project.entry);
    let stop = drive(&mut system, Limits::default(), &mut recorder, |_, _| None);
    let trace = recorder.finish(&stop).unwrap();
    let (mut reader, mut replay) = (Reader::new(&trace[..]).unwrap(), Replay::default());
    while let Some(round) = reader.next_round().unwrap() {
        replay.apply(&round).unwrap();
    }
    assert_eq!(replay.state().agents["main"].prints, ["a", "b"]);
}

#[derive(Default)]
struct PrintCounter(usize);

impl Observer for PrintCounter {
    fn observe(&mut self, record: &Record, _: &SourceMap) {
        self.0 += usize::from(matches!(record.event, Event::Printed(_)));
    }
}

#[test]
fn debugger_steps_and_explains() {
    let system = load_project().start(&Setup::default(), &mut Vec::new()).unwrap();
    let mut print_counter = PrintCounter::default();
    let mut debugger = Debugger::new(system, &mut print_counter).unwrap();
    assert_matches!(debugger.step(2, &mut print_counter), Pause::Arrived);
    assert_eq!(print_counter.0, 1);
    let explanations: Vec<Explanation> = debugger.why("main", "lit(hall)").unwrap();
    assert!(explanations[0].render(debugger.files()).contains("lit(hall)"));
}

#[test]
fn analysis_reports_diagnostics() {
    let sources = InMemory::from_iter([("main.2apl", "plans: Undefined()")]);
    let analysis = Analysis::new(sources, "main.2apl".as_ref(), &[]);
    assert_eq!(analysis.diagnostics().len(), 1);
}
