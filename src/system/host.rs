//! The resources that agents share: environments, and the program loader.

use std::sync::Arc;

use super::environment::{ActionError, Actor, Environment, Events, Fault, ResultFormat};
use super::observer::report_events;
use super::{AccessSequencer, AgentId, EnvironmentId, LogicalTime, Observer, ScriptedEdit, Stage};
use crate::agent::{AbortReason, Event, Failure, Halt, ModuleHost, StepResult, ThreadContext};
use crate::diagnostic::{Diagnostic, FileId, Severity};
use crate::program::{Loader, Program};
use crate::syntax::FileType;
use crate::term::{Atom, Symbol, Term};

pub(crate) struct EnvironmentEntry {
    pub(super) name: Symbol,
    pub(crate) environment: Box<dyn Environment>,
    pub(super) result_format: ResultFormat,
}

impl EnvironmentEntry {
    /// Converts the `result` of `action` to the format that `program` expects.
    #[inline]
    fn format_result(&self, result: Term, action: &Term, program: &Program) -> Term {
        let should_wrap = match self.result_format {
            ResultFormat::BySource => program.expects_wrapped_results(),
            format => format == ResultFormat::Wrapped,
        };
        if !should_wrap || self.environment.is_never_wrapped(action) {
            return result;
        }
        Term::list([Term::compound(Symbol::ACTION_RESULT, [result])])
    }

    pub(super) fn convert_fault(&self, fault: Fault) -> AbortReason {
        AbortReason::Environment { name: self.name.to_string(), fault: fault.0 }
    }
}

/// An undelivered event: its environment, its receiver (`None` for all agents), and the term.
pub(super) type RaisedEvent = (EnvironmentId, Option<AgentId>, Term);

pub(crate) struct ExternalResources {
    pub(crate) environments: Vec<EnvironmentEntry>,
    /// The environments that tick, in declaration order.
    pub(crate) ticking: Vec<EnvironmentId>,
    /// Sorted by round.
    pub(super) script: Arc<[ScriptedEdit]>,
    /// In the order in which they were raised.
    pub(crate) pending_events: Vec<RaisedEvent>,
    /// The number of calls of any environment.
    pub(crate) call_count: u64,
    pub(crate) loader: Loader,
    /// The file against which `create` resolves names.
    entry: Option<FileId>,
    /// Set if the system is one node of several.
    pub(crate) sequencer: Option<Arc<dyn AccessSequencer>>,
}

impl ExternalResources {
    pub(super) fn new(loader: Loader, entry: Option<FileId>) -> ExternalResources {
        let (environments, ticking, script, pending_events, call_count, sequencer) =
            Default::default();
        Self { environments, ticking, script, pending_events, call_count, loader, entry, sequencer }
    }

    /// See [`AccessSequencer::wait_for_turn`]. A single process never waits.
    #[inline(always)]
    pub(super) fn wait_for_turn(&mut self, stage: Stage, id: AgentId) -> Result<(), Box<Halt>> {
        let Some(sequencer) = &self.sequencer else { return Ok(()) };
        sequencer.clone().wait_for_turn(self, LogicalTime::new(stage, id))
    }

    /// Applies `call` to environment `id`, and queues the events that it raises.
    #[inline]
    pub(super) fn call_environment<T>(
        &mut self,
        id: EnvironmentId,
        call: impl FnOnce(&mut dyn Environment, &mut Events) -> T,
    ) -> T {
        self.call_count += 1;
        let mut events = Events::default();
        let result = call(&mut *self.environments[id.0].environment, &mut events);
        if !events.0.is_empty() {
            self.pending_events
                .extend(events.0.into_iter().map(|(agent, event)| (id, agent, event)));
        }
        result
    }
}

/// One agent's access to the external resources.
pub(super) struct AgentHost<'a> {
    pub(super) external: &'a mut ExternalResources,
    pub(super) id: AgentId,
    pub(super) name: &'a Atom,
    pub(super) environments: &'a [EnvironmentId],
    pub(super) observer: &'a mut dyn Observer,
}

impl ModuleHost for AgentHost<'_> {
    fn perform_action(
        &mut self,
        name: Symbol,
        action: &Term,
        program: &Program,
    ) -> StepResult<Option<Term>> {
        let is_named = |id: &&EnvironmentId| {
            program.get_dialect().matches_environment(name, self.external.environments[id.0].name)
        };
        let id = *self.environments.iter().find(is_named).ok_or(Failure::NoEnvironment(name))?;
        self.external.wait_for_turn(Stage::Cycles, self.id)?;
        let actor = Actor { id: self.id, name: self.name };
        match self
            .external
            .call_environment(id, |environment, events| environment.perform(actor, action, events))
        {
            Ok(result) => Ok(result
                .map(|term| self.external.environments[id.0].format_result(term, action, program))),
            Err(ActionError::Refused(reason)) => Err(Failure::Refused(Box::new(reason)).into()),
            Err(ActionError::Fault(fault)) => {
                Err(self.external.environments[id.0].convert_fault(fault).into())
            }
        }
    }

    fn report_events(&mut self, context: &mut ThreadContext) {
        report_events(context, context.round, self.id, &self.external.loader.files, self.observer);
    }

    fn load_program(&mut self, file: Symbol, warn: &mut dyn FnMut(Event)) -> Option<Arc<Program>> {
        let time = LogicalTime::new(Stage::Cycles, self.id);
        match self.external.sequencer.clone() {
            Some(sequencer) => sequencer.load_program(self.external, time, file, warn),
            None => self.external.load_program(file, warn),
        }
    }
}

impl ExternalResources {
    /// Loads the program that `create` or `spawn` names.
    pub(crate) fn load_program(
        &mut self,
        file: Symbol,
        warn: &mut dyn FnMut(Event),
    ) -> Option<Arc<Program>> {
        let loader = &mut self.loader;
        let path = loader.resolve_path(self.entry?, file.as_str(), FileType::PROGRAMS);
        let program = loader.load_program(&path, None);
        // Errors become warnings, since only the action fails and the run continues.
        for diagnostic in loader.diagnostics.drain(..) {
            warn(Event::Warned(Box::new(Diagnostic { severity: Severity::Warning, ..diagnostic })));
        }
        program.filter(|program| !program.has_errors())
    }
}
