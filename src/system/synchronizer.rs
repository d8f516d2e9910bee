//! The points at which a round depends on other nodes, and their trivial single-process forms.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentId, ExternalResources, Observer, System};
use crate::agent::{Event, Halt};
use crate::program::Program;
use crate::term::Symbol;

/// The parts of a round, in execution order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The declared agents start.
    #[default]
    Startup,
    /// The `spawn` or `stop` request with this index is served.
    Request(usize),
    /// The facts of `agent/1` are updated.
    AgentList,
    /// The environment event with this index is delivered.
    Event(usize),
    /// Nodes report which addressed child modules do not exist.
    ModuleLookup,
    /// The message with this sequence number among those of its source is delivered.
    Message(MessageSource, usize),
    QueueCheck,
    Cycles,
    /// Scripted edits and environment ticks.
    Ticks,
    /// An idle run waits for gateway input.
    InputWait,
}

/// The senders of messages, in delivery order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum MessageSource {
    Agent(AgentId),
    Directory,
    Gateway,
}

/// Orders the work of one round as a single thread executes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LogicalTime {
    pub(crate) stage: Stage,
    /// `None` for work that belongs to no agent.
    pub(crate) agent: Option<AgentId>,
}

impl LogicalTime {
    pub(crate) fn new(stage: Stage, agent: impl Into<Option<AgentId>>) -> LogicalTime {
        LogicalTime { stage, agent: agent.into() }
    }

    #[cold]
    pub(crate) fn into_round_abort(self, halt: Box<Halt>) -> Box<RoundAbort> {
        Box::new(RoundAbort { time: self, halt })
    }
}

/// A halt with the time at which it ends the round. The earliest abort has precedence.
#[derive(Clone)]
pub(crate) struct RoundAbort {
    pub(crate) time: LogicalTime,
    pub(crate) halt: Box<Halt>,
}

pub(crate) type StageResult<T = ()> = Result<T, Box<RoundAbort>>;

/// Connects the stages of [`System::execute_round`] to the other nodes of a run.
pub(crate) trait RoundSynchronizer {
    type Error;

    fn get_observer(&mut self) -> &mut dyn Observer;

    /// Sets the stage of the events that are observed from now on.
    fn enter_stage(&mut self, _system: &mut System, _stage: Stage) {}

    /// Whether any message awaits delivery in this process.
    fn has_messages(&self, system: &System) -> bool;

    fn deliver_messages(&mut self, system: &mut System) -> Result<(), Self::Error>;

    /// Takes the messages and requests that were sent in this round. Returns whether there are
    /// any messages.
    fn collect_messages(&mut self, system: &mut System) -> bool;

    /// Returns whether this process runs the edits and ticks of all environments.
    fn acquire_environments(&mut self, _system: &System) -> bool {
        true
    }

    /// Called after stopped agents are dropped. `new_ids` is indexed by the old IDs.
    fn renumber_agents(&mut self, _system: &mut System, _new_ids: &[Option<AgentId>]) {}

    /// Waits until all nodes have finished `stage`, and merges their results: the earliest abort,
    /// or else whether any node is busy.
    fn finish_stage(
        &mut self,
        system: &mut System,
        stage: Stage,
        is_busy: StageResult<bool>,
    ) -> Result<bool, Self::Error>;
}

/// A single process needs only its observer.
impl RoundSynchronizer for dyn Observer + '_ {
    type Error = Box<Halt>;

    #[inline(always)]
    fn get_observer(&mut self) -> &mut dyn Observer {
        self
    }

    #[inline(always)]
    fn has_messages(&self, system: &System) -> bool {
        !system.state.messages.is_empty()
    }

    #[inline(always)]
    fn deliver_messages(&mut self, system: &mut System) -> Result<(), Box<Halt>> {
        system.deliver_pending_messages(self);
        Ok(())
    }

    #[inline(always)]
    fn collect_messages(&mut self, system: &mut System) -> bool {
        let System { state, context, replies, .. } = system;
        if !(context.outbox.is_empty() && replies.is_empty()) {
            std::mem::swap(&mut state.messages, &mut context.outbox);
            if !replies.is_empty() {
                state.messages.append(replies);
            }
            state.extract_requests();
        }
        !state.messages.is_empty()
    }

    #[inline(always)]
    fn finish_stage(
        &mut self,
        system: &mut System,
        _: Stage,
        is_busy: StageResult<bool>,
    ) -> Result<bool, Box<Halt>> {
        is_busy.map_err(|abort| system.abort_round(abort))
    }
}

/// Serialises access to what the nodes of a run share: environments and file numbers.
pub(crate) trait AccessSequencer: Send + Sync {
    fn is_remote(&self, agent: AgentId) -> bool;

    /// Blocks until all other nodes have passed `time`. Returns an interruption if one has aborted
    /// before it or is lost; [`RoundSynchronizer::finish_stage`] then reports the cause.
    fn wait_for_turn(
        &self,
        external: &mut ExternalResources,
        time: LogicalTime,
    ) -> Result<(), Box<Halt>>;

    /// As [`ExternalResources::load_program`], such that all nodes load files in the same order.
    fn load_program(
        &self,
        external: &mut ExternalResources,
        time: LogicalTime,
        file: Symbol,
        warn: &mut dyn FnMut(Event),
    ) -> Option<Arc<Program>>;
}
