//! One run of one test.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::expectation::{Expectation, Timing, build_violation};
use super::fixture::{Fixture, TestInput};
use super::name_index::NameIndex;
use super::spanned_string::TestSource;
use super::test_file::{TestDefinition, TomlString};
use super::vacuity::check_names;
use super::{SetupError, TestFailure, TestSession, TestVerdict};
use crate::agent::{Event, Halt};
use crate::debug::TerminationReport;
use crate::diagnostic::{Diagnostic, SourceMap, Span, quote_text};
use crate::runtime::{
    Project, RoundError, RoundExecutor, Runner, Setup, Stop, attach_abort_reason,
};
use crate::system::{Activity, AgentId, Observer, Record, System};

/// The round limit of a test without `rounds`, unless a `within` deadline is later.
const DEFAULT_MAX_ROUNDS: u64 = 10_000;
/// The number of transitions in a failure report.
const MAX_RECENT_TRANSITIONS: usize = 10;

pub(super) fn run_test(
    test: &TestDefinition,
    source: TestSource<'_>,
    project: &Project,
    setup: &Setup,
    session: &mut TestSession<'_>,
) -> TestVerdict {
    let fixture = Fixture { test, source };
    let fail_setup = |diagnostics| {
        TestVerdict::SetupFailed(SetupError { diagnostics, files: project.files().clone() })
    };
    let mut system = match fixture.start_system(project, setup) {
        Ok(system) => system,
        Err(errors) => return fail_setup(errors),
    };
    let mut test_run = match TestRun::new(fixture, &system, project.is_mas, session.observer) {
        Ok(test_run) => test_run,
        Err(error) => return fail_setup(vec![error]),
    };
    match test_run.run_rounds(&mut system).map_err(|halt| attach_abort_reason(&system, halt)) {
        Err(halt) if halt.is_interruption() => return TestVerdict::Interrupted,
        Err(halt) => test_run.errors.push(halt.diagnostic()),
        Ok(()) => {}
    }
    if let Some(coverage) = &mut session.coverage {
        coverage.add_run(&mut system, &test_run.fired_rules);
    }
    if test_run.errors.is_empty() {
        return TestVerdict::Passed;
    }
    let (seed, diagnostics, transitions) =
        (setup.settings.seed, test_run.errors, test_run.transitions.into());
    TestVerdict::Failed(Box::new(TestFailure { seed, diagnostics, transitions, system }))
}

struct TestRun<'a> {
    fixture: Fixture<'a>,
    expectations: Vec<Expectation>,
    /// The conditions on agents that have not been spawned yet.
    deferred: Vec<(Timing, &'a TomlString)>,
    /// The records of the current round, while `deferred` is not empty.
    records: Vec<Record>,
    watched_agents: Vec<AgentId>,
    inputs: VecDeque<(u64, TestInput)>,
    last_round: u64,
    prefixes_output: bool,
    printed_line_count: usize,
    errors: Vec<Diagnostic>,
    transitions: VecDeque<Record>,
    fired_rules: FxHashSet<Span>,
    /// The names in the events of the run.
    names: NameIndex,
    observer: &'a mut dyn Observer,
}

impl<'a> TestRun<'a> {
    fn new(
        fixture: Fixture<'a>,
        system: &System,
        prefixes_output: bool,
        observer: &'a mut dyn Observer,
    ) -> Result<TestRun<'a>, Diagnostic> {
        let mut deferred = fixture.list_conditions()?;
        let deadlines = deferred.iter().filter_map(|(timing, _)| timing.get_deadline());
        let last_round =
            fixture.test.rounds.map_or(deadlines.fold(DEFAULT_MAX_ROUNDS, u64::max), u64::from);
        let expectations = (deferred
            .extract_if(.., |(_, text)| !fixture.should_defer_condition(text, system)))
        .map(|(timing, text)| fixture.parse_expectation(timing, text, system))
        .collect::<Result<Vec<_>, _>>()?;
        let mut watched_agents =
            Vec::from_iter(expectations.iter().map(|expectation| expectation.agent));
        watched_agents.sort();
        watched_agents.dedup();
        let inputs = fixture.list_inputs(system, last_round)?.into();
        let (printed_line_count, errors, transitions, fired_rules, records) = Default::default();
        Ok(TestRun {
            fixture,
            expectations,
            deferred,
            records,
            watched_agents,
            inputs,
            last_round,
            prefixes_output,
            printed_line_count,
            errors,
            transitions,
            fired_rules,
            names: NameIndex::default(),
            observer,
        })
    }

    fn run_rounds(&mut self, system: &mut System) -> Result<(), Box<Halt>> {
        let runner = Runner::with_last_round(self.last_round);
        let is_idle = match runner.run_from_start(&mut TestExecutor { test_run: self, system }) {
            Ok(Stop::Idle | Stop::Halted) => true,
            Ok(Stop::MaxRounds) | Err(VerdictKnown) => false,
            Ok(Stop::Interrupted) => return Err(Halt::from_interrupt()),
            Ok(Stop::Aborted(halt)) => return Err(halt),
        };
        if self.errors.is_empty() {
            let find_error =
                |(timing, text)| self.fixture.parse_expectation(timing, text, system).err();
            self.errors = self.deferred.iter().copied().filter_map(find_error).collect();
        }
        if self.errors.is_empty() {
            self.check_final_state(system, is_idle)?;
        }
        if is_idle
            && let Some(error) = self.errors.last_mut()
            && let report = TerminationReport::from_system(system)
            && report.is_deadlock()
        {
            error.help.get_or_insert(report.format_summary(system.round()));
        }
        let misspelled = check_names(self.fixture, &self.expectations, &self.names, system);
        self.errors.splice(0..0, misspelled);
        Ok(())
    }

    /// Returns the first round after `round` that has an input or a deadline, or `last_round`.
    fn find_next_scheduled_round(&self, round: u64) -> u64 {
        let deadlines =
            self.expectations.iter().filter_map(|expectation| expectation.timing.get_deadline());
        let rounds = deadlines.chain(self.inputs.front().map(|(round, _)| *round));
        rounds.filter(|later| *later > round).fold(self.last_round, u64::min)
    }

    /// Parses the deferred conditions on the agents that were spawned in the last round.
    fn add_deferred_expectations(&mut self, system: &mut System) {
        let (fixture, records) = (self.fixture, std::mem::take(&mut self.records));
        if !records.iter().any(|record| matches!(record.event, Event::Spawned { .. })) {
            return;
        }
        let ready =
            self.deferred.extract_if(.., |(_, text)| fixture.resolve_subject(text, system).is_ok());
        for (timing, text) in Vec::from_iter(ready) {
            match fixture.parse_expectation(timing, text, system) {
                Err(error) => self.errors.push(error),
                Ok(mut expectation) => {
                    records.iter().for_each(|record| expectation.observe_record(record));
                    if timing != Timing::Finally {
                        expectation.add_watchpoint(system);
                    }
                    self.watched_agents.push(expectation.agent);
                    self.expectations.push(expectation);
                }
            }
        }
    }

    fn add_watchpoints(&mut self, system: &mut System, is_selected: fn(Timing) -> bool) {
        self.expectations
            .iter_mut()
            .filter(|expectation| is_selected(expectation.timing))
            .for_each(|expectation| expectation.add_watchpoint(system));
    }

    fn check_expectations(
        &mut self,
        system: &mut System,
        has_ended: bool,
    ) -> Result<(), Box<Halt>> {
        for index in 0..self.watched_agents.len() {
            system.check_watchpoints(self.watched_agents[index], self)?;
        }
        if self.errors.is_empty() {
            let check = |expectation: &Expectation| expectation.find_violation(system, has_ended);
            self.errors.extend(self.expectations.iter().filter_map(check));
        }
        Ok(())
    }

    /// Whether every expectation is a satisfied `within`, so the test passes whatever follows.
    fn is_verdict_known(&self, system: &System) -> bool {
        let is_met = |expectation: &Expectation| {
            matches!(expectation.timing, Timing::Within(_)) && expectation.is_decided(system)
        };
        !self.fixture.test.needs_final_state()
            && self.inputs.is_empty()
            && self.deferred.is_empty()
            && self.expectations.iter().all(is_met)
    }

    fn check_final_state(&mut self, system: &mut System, is_idle: bool) -> Result<(), Box<Halt>> {
        let Fixture { test, source } = self.fixture;
        if test.needs_final_state() && !is_idle && test.rounds.is_none() {
            let message = format!("the agents are still busy after {} rounds", system.round());
            let help = "if the run should not terminate, limit it with `rounds = N`";
            let span = source.locate_string(&test.name).span;
            self.errors.push(build_violation(message, span).with_help(help));
            return Ok(());
        }
        self.add_watchpoints(system, |timing| timing == Timing::Finally);
        self.check_expectations(system, true)?;
        let violations = self.fixture.check_environment_states(system);
        system.check_environments()?;
        self.errors.extend(violations);
        if let Some(line) =
            test.output.as_ref().and_then(|output| output.get_ref().get(self.printed_line_count))
        {
            let message = "the run printed fewer lines than `output` lists";
            let error = Diagnostic::new_error("expectation", message);
            self.errors.push(error.with_label(source.locate_string(line).span, "not printed"));
        }
        Ok(())
    }

    fn check_output(&mut self, record: &Record, line: &str) {
        let Fixture { test, source } = self.fixture;
        let Some(output) = test.output.as_ref().filter(|_| self.errors.is_empty()) else { return };
        let line = if self.prefixes_output {
            &format!("[{}] {line}", record.module.as_str())
        } else {
            line
        };
        let (span, label) = match output.get_ref().get(self.printed_line_count) {
            Some(expected) if expected.get_ref() == line => return self.printed_line_count += 1,
            Some(expected) => (source.locate_string(expected).span, "expected this line"),
            None => (Span::new(source.file, output.span()), "expected no more lines"),
        };
        let message = format!("round {} printed {}", record.round, quote_text(line));
        self.errors.push(Diagnostic::new_error("expectation", message).with_label(span, label));
    }
}

/// Applies a test's inputs before each round, and checks its expectations after it.
struct TestExecutor<'a, 'b> {
    test_run: &'a mut TestRun<'b>,
    system: &'a mut System,
}

/// No further round can change the test's verdict.
struct VerdictKnown;

impl RoundExecutor for TestExecutor<'_, '_> {
    type Break = VerdictKnown;

    fn get_system(&self) -> &System {
        self.system
    }

    fn start_agents(&mut self) -> Result<(), RoundError<VerdictKnown>> {
        self.system.start(self.test_run)?;
        self.test_run.add_watchpoints(self.system, |timing| timing != Timing::Finally);
        self.test_run.check_expectations(self.system, false)?;
        self.check_round(Activity::Busy).map(drop).map_err(RoundError::Break)
    }

    fn execute_round(&mut self) -> Result<Activity, RoundError<VerdictKnown>> {
        let (test_run, system) = (&mut *self.test_run, &mut *self.system);
        let round = system.round() + 1;
        while let Some((_, input)) =
            test_run.inputs.pop_front_if(|(input_round, _)| *input_round == round)
        {
            match input {
                TestInput::Message(envelope) => system.post_message(envelope),
                TestInput::Event(environment, agent, event) => {
                    system.raise_event(environment, agent, event)
                }
            }
        }
        let activity = system.step(test_run)?;
        test_run.add_deferred_expectations(system);
        test_run.check_expectations(system, false)?;
        Ok(if test_run.inputs.is_empty() || system.is_halted() { activity } else { Activity::Busy })
    }

    fn end_round(&mut self) -> Result<(), VerdictKnown> {
        self.test_run.observer.end_round(self.system);
        Ok(())
    }

    fn check_round(&mut self, activity: Activity) -> Result<Activity, VerdictKnown> {
        let is_known =
            !self.test_run.errors.is_empty() || self.test_run.is_verdict_known(self.system);
        if is_known && activity == Activity::Busy { Err(VerdictKnown) } else { Ok(activity) }
    }

    fn skip_idle_rounds(&mut self, _: u64) {
        self.system
            .skip_idle_rounds(self.test_run.find_next_scheduled_round(self.system.round()) - 1);
    }
}

impl Observer for TestRun<'_> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.observer.observe(record, files);
        self.names.add_event(&record.event);
        self.expectations.iter_mut().for_each(|expectation| expectation.observe_record(record));
        if !self.deferred.is_empty() {
            self.records.push(record.clone());
        }
        match &record.event {
            Event::PlanCreated { span, .. }
            | Event::GoalRuleApplied { span, .. }
            | Event::PlanRevised { span, .. }
            | Event::Called { span, .. } => {
                self.fired_rules.insert(*span);
            }
            Event::Printed(line) => self.check_output(record, line),
            Event::QueryError { ball, span }
                if span.file == self.fixture.source.file && self.errors.is_empty() =>
            {
                let error =
                    Diagnostic::new_error("expectation", format!("this condition throws `{ball}`"));
                self.errors.push(error.with_label(*span, format!("in round {}", record.round)));
            }
            _ => {}
        }
        if let Event::PlanCreated { .. }
        | Event::PlanRevised { .. }
        | Event::Acted { .. }
        | Event::Failed { .. }
        | Event::Taken { .. }
        | Event::Waiting { .. }
        | Event::TryFailed { .. }
        | Event::GoalRuleApplied { .. }
        | Event::QueryError { .. } = record.event
        {
            if self.transitions.len() == MAX_RECENT_TRANSITIONS {
                self.transitions.pop_front();
            }
            self.transitions.push_back(record.clone());
        }
    }
}
