//! Restoring the single-threaded state after an aborted round.
//!
//! One thread stops at the agent that aborts, but other threads and nodes may already have run
//! later agents. Such a speculative cycle is undone by replaying the agent's earlier cycles from a
//! checkpoint. Logs exist only for agents that ran speculatively, and only if the state is read.

use std::collections::VecDeque;
use std::sync::Arc;

use super::round::run_cycle;
use super::{
    AgentEntry, AgentId, AgentStatus, AgentTemplate, LogicalTime, RoundAbort, Stage, System,
};
use crate::agent::{
    Envelope, Event, Failure, Halt, Module, ModuleHost, PendingEnvelope, QueuedEvent, StepError,
    StepResult, ThreadContext,
};
use crate::cycle::CycleProgress;
use crate::program::Program;
use crate::term::{Symbol, Term};

/// A log's capacity is this value plus its checkpoint's size, which amortises the cloning.
const MIN_LOG_CAPACITY: usize = 32;

/// A checkpoint of an agent, with everything that has affected the agent since.
#[derive(Clone)]
pub(super) struct UndoLog {
    checkpoint: Module,
    entries: Vec<LogEntry>,
    host_log: HostLog,
    capacity: usize,
}

#[derive(Clone)]
pub(super) enum LogEntry {
    Cycle { round: u64 },
    Message(Box<PendingEnvelope>),
    LostMessage(Box<Envelope>),
    Event(Box<[Term; 2]>),
}

/// The recorded responses of a [`ModuleHost`]. Its own implementation replays them.
#[derive(Clone, Default)]
struct HostLog {
    action_results: VecDeque<Result<Option<Term>, Failure>>,
    programs: VecDeque<Option<Arc<Program>>>,
}

impl System {
    /// Whether the state after an aborted round is read, by the caller or by a tracing observer.
    pub(crate) fn needs_rollback(&self) -> bool {
        self.keeps_final_state || self.context.emits_details
    }

    /// Makes the next cycle of every scheduled agent undoable, if that is needed.
    pub(crate) fn prepare_rollback(&mut self) {
        if self.needs_rollback() {
            let agents = &mut self.state.agents;
            self.state.scheduled.iter().for_each(|id| agents[id.0 as usize].prepare_rollback());
        }
    }

    /// Undoes the cycles that follow `abort`. An interruption has no defined time, so the cycles
    /// that ran are kept, with their output.
    #[cold]
    #[expect(clippy::boxed_local, reason = "`StageResult` boxes the abort, to stay small")]
    pub(crate) fn abort_round(&mut self, abort: Box<RoundAbort>) -> Box<Halt> {
        self.abort_time = (!abort.halt.is_interruption()).then_some(abort.time);
        let mut context = ThreadContext::new(&self.settings);
        context.copy_round_state(&self.context);
        self.state.scheduled.clear();
        for (id, agent) in (0..).map(AgentId).zip(&mut self.state.agents) {
            if let Some(mut log) = agent.undo_log.take()
                && self.abort_time.is_some_and(|time| time < LogicalTime::new(Stage::Cycles, id))
                && let Some(LogEntry::Cycle { round }) = log.entries.pop()
                && round == self.state.round
                && let Ok(root) = log.replay_entries(&agent.template, &mut context)
            {
                (agent.root, agent.status) = (root, AgentStatus::Scheduled);
            }
            self.state.scheduled.extend((agent.status == AgentStatus::Scheduled).then_some(id));
        }
        abort.halt
    }

    /// Whether this process has the state that the agent would have in a single-threaded run.
    pub(crate) fn has_exact_state(&self, id: AgentId) -> bool {
        let precedes_abort = |time| LogicalTime::new(Stage::Cycles, id) <= time;
        !self.is_remote(id)
            && (self.keeps_final_state || self.abort_time.is_none_or(precedes_abort))
    }
}

impl AgentEntry {
    /// Makes the next cycle undoable.
    pub(super) fn prepare_rollback(&mut self) {
        self.undo_log.take_if(|log| log.is_full());
        self.undo_log.get_or_insert_with(|| {
            let (checkpoint, (entries, host_log)) = (self.root.clone(), Default::default());
            let capacity = MIN_LOG_CAPACITY + estimate_size(&checkpoint);
            Box::new(UndoLog { checkpoint, entries, host_log, capacity })
        });
    }

    /// Records a change that is made between two cycles.
    #[inline]
    pub(super) fn log_input(&mut self, create_entry: impl FnOnce() -> LogEntry) {
        self.undo_log.take_if(|log| log.is_full());
        if let Some(log) = &mut self.undo_log {
            log.entries.push(create_entry());
        }
    }

    /// Returns the root module for a change that no [`LogEntry`] describes.
    pub(super) fn edit_root(&mut self) -> &mut Module {
        self.undo_log = None;
        &mut self.root
    }
}

/// As [`run_cycle`], for an agent that has an undo log. A full log is dropped.
#[cold]
pub(super) fn run_logged_cycle(
    undo_log: &mut Option<Box<UndoLog>>,
    root: &mut Module,
    template: &AgentTemplate,
    status: &mut AgentStatus,
    context: &mut ThreadContext,
    host: &mut dyn ModuleHost,
) -> Result<CycleProgress, Box<Halt>> {
    undo_log.take_if(|log| log.is_full());
    let Some(log) = undo_log else { return run_cycle(root, template, status, context, host) };
    log.entries.push(LogEntry::Cycle { round: context.round });
    run_cycle(root, template, status, context, &mut RecordingHost { host, log: &mut log.host_log })
}

impl UndoLog {
    fn is_full(&self) -> bool {
        self.entries.len() + self.host_log.action_results.len() >= self.capacity
    }

    /// Returns the root module's state after the last entry. It fails only on an interruption.
    fn replay_entries(
        mut self,
        template: &AgentTemplate,
        context: &mut ThreadContext,
    ) -> Result<Module, Box<Halt>> {
        let root = &mut self.checkpoint;
        for entry in self.entries {
            match entry {
                LogEntry::Cycle { round } => {
                    context.round = round;
                    let status = &mut AgentStatus::Scheduled;
                    run_cycle(root, template, status, context, &mut self.host_log)?;
                    context.outbox.clear();
                    context.events.clear();
                }
                LogEntry::Message(envelope) => {
                    if let Some(name) = envelope.receiver.as_atom()
                        && let Some(receiver) = root.find_module_mut(name.as_str())
                    {
                        receiver.state.inbox.push_back(envelope.message);
                    }
                }
                LogEntry::LostMessage(envelope) => super::delivery::record_loss(root, &envelope),
                LogEntry::Event(event) => root.state.events.push_back(QueuedEvent(*event)),
            }
        }
        Ok(self.checkpoint)
    }
}

/// Approximates the number of items that cloning `module` copies.
fn estimate_size(module: &Module) -> usize {
    let (state, beliefs) = (&module.state, module.get_beliefs());
    let changed_tables = beliefs.iter_tables().filter(|(functor, _)| beliefs.has_changed(*functor));
    (changed_tables.map(|(_, table)| table.len()))
        .chain(module.iter_plans().map(|plan| plan.stack.frames.len()))
        .chain(module.iter_children().map(estimate_size))
        .chain([module.iter_goals().count(), state.inbox.len(), state.events.len()])
        .sum()
}

struct RecordingHost<'a> {
    host: &'a mut dyn ModuleHost,
    log: &'a mut HostLog,
}

impl ModuleHost for RecordingHost<'_> {
    fn perform_action(
        &mut self,
        name: Symbol,
        action: &Term,
        program: &Program,
    ) -> StepResult<Option<Term>> {
        let result = match self.host.perform_action(name, action, program) {
            Err(StepError::Failed(failure)) => Err(failure),
            result => Ok(result?),
        };
        self.log.action_results.push_back(result.clone());
        Ok(result?)
    }

    fn load_program(&mut self, file: Symbol, warn: &mut dyn FnMut(Event)) -> Option<Arc<Program>> {
        self.log.programs.push_back_mut(self.host.load_program(file, warn)).clone()
    }

    fn report_events(&mut self, context: &mut ThreadContext) {
        self.host.report_events(context);
    }
}

impl ModuleHost for HostLog {
    fn perform_action(&mut self, _: Symbol, _: &Term, _: &Program) -> StepResult<Option<Term>> {
        Ok(self.action_results.pop_front().unwrap_or(Ok(None))?)
    }

    fn load_program(&mut self, _: Symbol, _: &mut dyn FnMut(Event)) -> Option<Arc<Program>> {
        self.programs.pop_front()?
    }
}
