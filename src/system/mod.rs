//! The multi-agent system: rounds, message delivery and environments.
//!
//! Invariant: this layer and those below it perform no I/O. Files are read through a loader, and
//! all events are reported to an [`Observer`].

pub(crate) mod agent_template;
mod call_log;
mod delivery;
mod directory;
mod drawing;
pub(crate) mod environment;
mod host;
mod host_operations;
mod lifecycle;
mod module_operations;
mod observer;
mod parallel;
mod queue_limit;
mod rollback;
mod round;
mod snapshot;
mod stopped_agents;
mod synchronizer;
mod ticks;
mod timers;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) use agent_template::{AgentTemplate, DuplicateAgentName};
pub(crate) use call_log::NullEnvironment;
pub(crate) use directory::Directory;
pub(crate) use drawing::sanitize_line;
pub use drawing::{Colour, Drawing, Look, Thing};
pub(crate) use environment::EnvironmentId;
pub use environment::{ActionError, Actor, Environment, Events, Fault, Tick};
pub(crate) use environment::{ChangeCache, ResultFormat};
pub(crate) use host::ExternalResources;
use host::{AgentHost, EnvironmentEntry};
pub use observer::{Observer, Record};
pub(crate) use parallel::Workers;
pub use round::Activity;
pub(crate) use snapshot::SystemSnapshot;
pub(crate) use synchronizer::{
    AccessSequencer, LogicalTime, MessageSource, RoundAbort, RoundSynchronizer, Stage, StageResult,
};
pub(crate) use ticks::ScriptedEdit;

use crate::agent::{
    Halt, Module, PendingEnvelope, Settings, Solution, SolutionCursor, ThreadContext,
    TransitionSystem,
};
use crate::diagnostic::{FileId, SourceMap};
use crate::program::Loader;
use crate::term::{Atom, Symbol};

/// The zero-based index of an agent, in declaration order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentId(pub u32);

#[derive(Clone)]
struct AgentEntry {
    name: Atom,
    root: Module,
    template: Arc<AgentTemplate>,
    status: AgentStatus,
    undo_log: Option<Box<rollback::UndoLog>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AgentStatus {
    /// Waits for a message, an event or a timer.
    Sleeping,
    /// Runs in the next round.
    Scheduled,
    /// Runs on another node.
    Remote,
    /// A new agent of the same name would reuse its ID.
    Stopped,
    /// Stopped, and a new agent of the same name would get a new ID.
    Expired,
}

impl AgentEntry {
    #[inline(always)]
    fn is_stopped(&self) -> bool {
        matches!(self.status, AgentStatus::Stopped | AgentStatus::Expired)
    }
}

/// The agents and their pending input. It is plain data: a clone is a snapshot.
#[derive(Clone, Default)]
pub(crate) struct SystemState {
    agents: Vec<AgentEntry>,
    pub(crate) by_name: FxHashMap<Atom, AgentId>,
    started_count: usize,
    /// The agents that run in the next round, in no particular order.
    pub(crate) scheduled: Vec<AgentId>,
    pub(crate) messages: Vec<PendingEnvelope>,
    /// The lifecycle requests for the next round, in message order.
    requests: Vec<PendingEnvelope>,
    /// The round in which to wake each agent. An entry may be stale.
    timers: BTreeSet<(u64, AgentId)>,
    /// The agents with a module that can query `agent/1`.
    agent_list_readers: BTreeSet<AgentId>,
    /// Pairs of a parent's template and the template of an agent that it has spawned.
    spawned_templates: Vec<[Arc<AgentTemplate>; 2]>,
    directory: Directory,
    stopped: stopped_agents::StoppedAgents,
    is_halted: bool,
    round: u64,
}

/// A multi-agent system that runs in rounds.
pub struct System {
    pub(crate) state: SystemState,
    pub(crate) external: ExternalResources,
    pub(crate) context: ThreadContext,
    settings: Settings,
    /// The directory's replies in the current round.
    pub(crate) replies: Vec<PendingEnvelope>,
    worker_pool: Option<Box<parallel::WorkerPool>>,
    /// Set by a delivery of the current round that exceeds the queue limit.
    queue_overflow: Option<Box<RoundAbort>>,
    /// The logical time at which the latest round was aborted, if any.
    pub(crate) abort_time: Option<LogicalTime>,
    keeps_final_state: bool,
}

impl System {
    /// Creates an empty system. `create` loads files through `loader`, relative to `entry`.
    pub fn new(loader: Loader, entry: Option<FileId>, settings: Settings) -> System {
        System {
            state: SystemState::default(),
            external: ExternalResources::new(loader, entry),
            context: ThreadContext::new(&settings),
            settings,
            replies: Vec::new(),
            worker_pool: None,
            queue_overflow: None,
            abort_time: None,
            keeps_final_state: true,
        }
    }

    /// Declares that the caller reads no beliefs after the run and keeps no [`AgentId`]. Unless an
    /// observer requests details, stopped agents are then dropped, later agents are renumbered, and
    /// no undo logs are kept for an aborted round.
    pub fn discard_final_state(&mut self) {
        self.keeps_final_state = false;
    }

    /// Adds `environment` under `name`, and returns the ID by which agent templates refer to it.
    pub fn add_environment(
        &mut self,
        name: &str,
        environment: Box<dyn Environment>,
    ) -> EnvironmentId {
        let id = EnvironmentId(self.external.environments.len());
        self.external.ticking.extend(environment.wants_ticks().then_some(id));
        let (name, result_format) = (Symbol::new(name), ResultFormat::BySource);
        self.external.environments.push(EnvironmentEntry { name, environment, result_format });
        id
    }

    /// Reserves capacity for `agent_count` additional agents, to avoid reallocation.
    pub fn reserve_agents(&mut self, agent_count: usize) {
        self.state.agents.reserve_exact(agent_count);
        self.state.by_name.reserve(agent_count);
    }

    /// Appends an agent. It does not run until [`System::start`] or the next round.
    pub fn add_agent(
        &mut self,
        name: Atom,
        template: &Arc<AgentTemplate>,
    ) -> Result<AgentId, DuplicateAgentName> {
        let id = AgentId(self.state.agents.len() as u32);
        if *self.state.by_name.entry(name.clone()).or_insert(id) != id {
            return Err(DuplicateAgentName(name));
        }
        let root = template.create_root(name.clone(), self.settings.seed);
        self.state.agents.push(AgentEntry {
            name,
            root,
            template: template.clone(),
            status: AgentStatus::Sleeping,
            undo_log: None,
        });
        Ok(id)
    }

    /// Returns the number of rounds that have started.
    pub fn round(&self) -> u64 {
        self.state.round
    }

    /// Returns the settings of the run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns all source files that have been read.
    pub fn files(&self) -> &SourceMap {
        &self.external.loader.files
    }

    /// Returns the loader, for example to add the text of a query to the source files.
    pub fn get_loader_mut(&mut self) -> &mut Loader {
        &mut self.external.loader
    }

    /// Iterates over the root modules of all agents, in declaration order.
    pub fn agents(&self) -> impl ExactSizeIterator<Item = (AgentId, &Module)> {
        self.state.agents.iter().enumerate().map(|(id, agent)| (AgentId(id as u32), &agent.root))
    }

    /// Returns the root module of agent `id`. Panics if `id` is out of range.
    pub fn agent(&self, id: AgentId) -> &Module {
        &self.state.agents[id.0 as usize].root
    }

    /// Returns the template from which agent `id` was created.
    pub fn get_template(&self, id: AgentId) -> &Arc<AgentTemplate> {
        &self.state.agents[id.0 as usize].template
    }

    /// Whether the agent runs on another node, so that its state here is only a placeholder.
    #[inline]
    pub(crate) fn is_remote(&self, id: AgentId) -> bool {
        self.external.sequencer.as_ref().is_some_and(|sequencer| sequencer.is_remote(id))
    }

    /// Returns the ID of the agent called `name`.
    pub fn find_agent(&self, name: &str) -> Option<AgentId> {
        self.state.by_name.get(&Atom::new(name)).copied()
    }

    /// Iterates over the environments and their names, in declaration order.
    pub fn environments(&self) -> impl Iterator<Item = (Symbol, &dyn Environment)> {
        self.external.environments.iter().map(|entry| (entry.name, &*entry.environment))
    }

    /// Returns a counter that increases whenever an environment may have changed.
    pub fn get_environment_call_count(&self) -> u64 {
        self.external.call_count
    }

    /// Returns the messages that will be delivered at the start of the next round.
    pub fn get_pending_messages(&self) -> &[PendingEnvelope] {
        &self.state.messages
    }

    /// Appends an external message to the pending messages.
    pub fn post_message(&mut self, envelope: impl Into<PendingEnvelope>) {
        self.state.messages.push(envelope.into());
    }

    /// Returns the next solution of `cursor` in the root module of `agent`. Clauses that the query
    /// asserts persist, and query errors are reported to `observer`.
    pub fn fetch_solution(
        &mut self,
        agent: AgentId,
        cursor: &mut SolutionCursor,
        observer: &mut dyn Observer,
    ) -> Result<Option<Solution>, Box<Halt>> {
        self.start(observer)?;
        self.state.wake_agent(agent);
        let name = self.agent(agent).get_name().clone();
        self.provide_builtin_facts((agent, name.as_str()), cursor.iter_goals(), observer)?;
        self.with_agent(agent, observer, |root| cursor.fetch_solution(root))
    }

    /// Applies `operation` to the root module of agent `id`, and reports its events to `observer`.
    #[inline]
    fn with_agent<T>(
        &mut self,
        id: AgentId,
        observer: &mut dyn Observer,
        operation: impl FnOnce(&mut TransitionSystem<'_>) -> T,
    ) -> T {
        let AgentEntry { name, root, template, undo_log, .. } =
            &mut self.state.agents[id.0 as usize];
        *undo_log = None;
        let (external, environments) = (&mut self.external, &template.environments);
        let mut host = AgentHost { external, id, name, environments, observer };
        let result = operation(&mut root.as_transition_system(&mut self.context, &mut host));
        if !self.context.events.is_empty() {
            self.flush_events(id, observer);
        }
        result
    }

    #[inline(never)]
    fn flush_events(&mut self, agent: AgentId, observer: &mut dyn Observer) {
        let files = &self.external.loader.files;
        observer::report_events(&mut self.context, self.state.round, agent, files, observer);
    }
}
