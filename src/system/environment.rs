//! The interface of an environment, for agents and for the tools that display it.

use std::any::Any;

use super::{Activity, AgentId, Drawing};
use crate::term::{Atom, Term};

/// An environment in which agents act. Only [`Environment::perform`] is required.
pub trait Environment: Any + Send {
    /// Registers an agent. Agents are registered in declaration order, before their first round.
    fn register(&mut self, _agent: Actor<'_>, _events: &mut Events) -> Result<(), Fault> {
        Ok(())
    }

    /// Performs `action` on behalf of `agent`, and returns its result, if any.
    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError>;

    /// Whether [`Environment::tick`] is to be called. It is queried once, at startup.
    fn wants_ticks(&self) -> bool {
        false
    }

    /// Advances the environment at the end of a round. Returning [`Activity::Busy`] or raising an
    /// event continues the run even if all agents are idle.
    fn tick(&mut self, _tick: Tick, _events: &mut Events) -> Result<Activity, Fault> {
        Ok(Activity::Idle)
    }

    /// Applies an edit by a user or host program between rounds. Grid environments accept
    /// `add(Kind, X, Y)`, for the kinds in [`Drawing::addable`], and `remove(X, Y)`.
    fn edit(&mut self, _edit: &Term, _events: &mut Events) -> Result<(), ActionError> {
        Err(ActionError::refused("this environment cannot be edited"))
    }

    /// Returns the state to report at the end of a run.
    fn state(&self) -> serde_json::Value {
        serde_json::Value::Object(serde_json::Map::new())
    }

    /// Returns a drawing of the current state, if the environment is a grid.
    fn drawing(&self) -> Option<Drawing> {
        None
    }

    /// Returns a patch of `add`, `remove` and `replace` operations for the object
    /// `{"state": ..., "drawing": ...}` since the last call with this cache. On `None`, the trace
    /// recorder compares the whole object.
    fn changes(&self, _cache: &mut ChangeCache) -> Option<json_patch::Patch> {
        None
    }

    /// Returns the fault that has made the state or the drawing unavailable, if any.
    fn fault(&self) -> Option<Fault> {
        None
    }

    /// Returns an independent copy with the same future behaviour, if that is possible. The
    /// debugger uses it for reverse execution.
    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        None
    }

    /// Whether the result of this action stays plain even if results are otherwise wrapped.
    fn is_never_wrapped(&self, _action: &Term) -> bool {
        false
    }
}

/// An environment's private state for one caller of [`Environment::changes`]; initially `None`.
pub type ChangeCache = Option<Box<dyn Any + Send>>;

/// The zero-based index of an environment, in declaration order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnvironmentId(pub usize);

/// The agent that performs an action. Its child modules act under its name.
#[derive(Clone, Copy, Debug)]
pub struct Actor<'a> {
    /// The agent's ID.
    pub id: AgentId,
    /// The agent's name.
    pub name: &'a Atom,
}

/// The end of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// The number of the round that ends, starting at 1.
    pub round: u64,
    /// Whether the run would stop after this round, unless a later tick continues it. An
    /// environment that expects external input may then wait for it.
    pub is_idle: bool,
}

/// The format in which modules receive the action results of an environment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResultFormat {
    /// Wrapped for a module whose source has a term `actionresult(...)`, and otherwise plain.
    #[default]
    BySource,
    /// `T`.
    Plain,
    /// `[actionresult(T)]`, as in the Java releases from late 2009 to spring 2012.
    Wrapped,
}

/// Why an action or an edit was not performed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ActionError {
    /// The environment refused for this reason, and is unchanged. The step fails or blocks.
    #[error("{0}")]
    Refused(String),
    /// The environment has failed, which aborts the run.
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl ActionError {
    /// Creates a refusal. `reason` is shown to users, and is not visible to agents.
    pub fn refused(reason: impl Into<String>) -> ActionError {
        ActionError::Refused(reason.into())
    }
}

/// The description of an unrecoverable environment failure.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// The events that an environment raises. They are delivered at the start of the next round.
#[derive(Clone, Debug, Default)]
pub struct Events(pub(crate) Vec<(Option<AgentId>, Term)>);

impl Events {
    /// Raises `event` for `agent`.
    pub fn raise(&mut self, agent: AgentId, event: Term) {
        self.0.push((Some(agent), event));
    }

    /// Raises `event` for every agent that can access the environment.
    pub fn raise_for_all(&mut self, event: Term) {
        self.0.push((None, event));
    }

    /// Returns the raised events, each with its receiver (`None` for all agents).
    pub fn raised(&self) -> &[(Option<AgentId>, Term)] {
        &self.0
    }
}
