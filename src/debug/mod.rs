//! Steps through a run, forwards and backwards, and explains its state.
//!
//! Invariant: inspection has no side effects. A run under the debugger differs from a plain run
//! only by the user's changes, which [`Debugger::changes`] lists.
//!
//! ```
//! use duapl::debug::{Debugger, Pause};
//! use duapl::program::InMemory;
//! use duapl::runtime::{Project, Setup};
//!
//! let files = InMemory::from_iter([("a.2apl", "goals: tidy pg-rules: tidy <- broom | +tidy")]);
//! let system = Project::load(files, "a.2apl".as_ref()).start(&Setup::default(), &mut Vec::new());
//! let mut debugger = Debugger::new(system.unwrap(), &mut ()).unwrap();
//! assert!(matches!(debugger.run(&mut ()), Pause::Idle));
//! let explanations = debugger.why_not("main", "tidy").unwrap();
//! assert!(explanations[0].render(debugger.files()).contains("`broom` is not believed"));
//! ```

mod breakpoint;
mod checkpoints;
mod error;
pub(crate) mod explain;
mod history;
pub(crate) mod playback;
mod query;
mod round_executor;
mod step;
mod timeline;
mod user_changes;
pub(crate) mod view;

use std::sync::atomic::Ordering;

pub use breakpoint::Breakpoint;
pub use error::DebugError;
pub use explain::{Explanation, Finding};
pub(crate) use explain::{
    TerminationReport, explain_unfinished_modules, summarize_system, truncate_summary,
    warn_of_undefined_predicates,
};
pub(crate) use playback::Playback;
pub(crate) use query::{DebugQueryCursor, split_agent_prefix};
pub use step::Pause;
use timeline::Timeline;
pub(crate) use user_changes::UserPlanResult;

use crate::agent::{Halt, Module};
use crate::diagnostic::{FileId, SourceMap};
use crate::runtime::attach_abort_reason;
use crate::system::{AgentId, Observer, Record, System, SystemSnapshot};
use crate::term::RandomStream;

/// A system that can be stepped, rewound, modified and queried.
///
/// A module is named by its full name, which for an agent's root module is the agent's name.
/// Setting the interrupt flag of the system's settings aborts the current call.
pub struct Debugger {
    system: System,
    /// The number of completed rounds.
    round: u64,
    state: ExecutionState,
    timeline: Timeline,
    breakpoints: Vec<(u32, Breakpoint)>,
    last_breakpoint_number: u32,
    /// The generator for the user's queries, separate from those of the agents.
    random: RandomStream,
}

/// The state of the round that follows the completed ones.
enum ExecutionState {
    BetweenRounds {
        is_idle: bool,
    },
    /// Paused in the next round, which began at `start` and has emitted `event_count` events.
    InsideRound {
        start: Box<SystemSnapshot>,
        event_count: usize,
    },
    /// The next round was aborted.
    Aborted(Box<Halt>),
}

impl Debugger {
    /// Starts the agents of a system that has not run yet.
    pub fn new(mut system: System, observer: &mut dyn Observer) -> Result<Debugger, Box<Halt>> {
        system.start(observer)?;
        observer.end_round(&system);
        Ok(Debugger {
            round: system.round(),
            state: ExecutionState::BetweenRounds { is_idle: false },
            timeline: Timeline::new(&mut system),
            breakpoints: Vec::new(),
            last_breakpoint_number: 0,
            random: RandomStream::new(system.settings().seed, "?-"),
            system,
        })
    }

    /// Returns the system in its current state.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// Returns every loaded file, and each text that the user has entered.
    pub fn files(&self) -> &SourceMap {
        self.system.files()
    }

    /// Returns the number of completed rounds.
    pub fn round(&self) -> u64 {
        self.round
    }

    /// Returns the highest round reached. Going back does not lower it.
    pub fn furthest_round(&self) -> u64 {
        self.timeline.furthest_round
    }

    /// Returns whether the next round has begun.
    pub fn is_inside_round(&self) -> bool {
        !matches!(self.state, ExecutionState::BetweenRounds { .. })
    }

    /// Returns whether no transition is possible until the user makes a change.
    pub fn is_idle(&self) -> bool {
        matches!(self.state, ExecutionState::BetweenRounds { is_idle: true })
    }

    /// Returns whether the next round was aborted, so that the run can only be rewound.
    pub fn is_aborted(&self) -> bool {
        matches!(self.state, ExecutionState::Aborted(_))
    }

    /// Returns the module whose full name is `name`, and its agent.
    pub fn module(&self, name: &str) -> Result<(AgentId, &Module), DebugError> {
        self.system.find_module(name).ok_or_else(|| DebugError::UnknownModule(name.into()))
    }

    /// Adds the user's `text` to the source map, so that diagnostics can refer to it.
    fn register_input(&mut self, text: &str) -> FileId {
        self.system.get_loader_mut().files.add(view::INPUT_PATH, text)
    }

    /// Clears the interrupt flag and its abort reason. Returns whether the flag was set.
    pub fn take_interrupt(&self) -> bool {
        self.take_interrupt_halt(Halt::from_interrupt()).is_some()
    }

    /// If the interrupt flag is set, clears it and returns `halt` with the abort reason, if any.
    fn take_interrupt_halt(&self, halt: Box<Halt>) -> Option<Box<Halt>> {
        let settings = self.system.settings();
        settings.interrupt.swap(false, Ordering::Relaxed).then(|| {
            let halt = attach_abort_reason(&self.system, halt);
            settings.replace_abort_reason(None);
            halt
        })
    }
}

fn forward_records(records: &[Record], files: &SourceMap, observer: &mut dyn Observer) {
    records.iter().for_each(|record| observer.observe(record, files));
}
