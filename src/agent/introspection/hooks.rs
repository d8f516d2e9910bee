//! The state that tools attach to a run. It never determines which transitions apply.

use super::unhandled_triggers::UnhandledTriggerLog;
use crate::agent::{Halt, ThreadContext, Watchpoint};

/// The tool state of one thread.
pub(crate) struct DebugHooks {
    /// The number of events after which the round pauses. Without a debugger it is `usize::MAX`,
    /// which is never reached.
    pub(crate) events_before_pause: usize,
    /// Whether to evaluate every watcher in every cycle, to test that the agenda changes no result.
    pub(crate) never_sleeps: bool,
}

impl ThreadContext {
    /// Pauses the round between two transitions, once `events_before_pause` events are buffered.
    #[inline]
    pub(crate) fn pause_if_due(&self) -> Result<(), Box<Halt>> {
        if self.events.len() < self.hooks.events_before_pause {
            Ok(())
        } else {
            Err(Halt::from_interrupt())
        }
    }
}

/// The tool state of one module.
#[derive(Clone, Default)]
pub(crate) struct ModuleHooks {
    pub(crate) unhandled: UnhandledTriggerLog,
    #[allow(clippy::box_collection, reason = "keeps this rarely used field at one word")]
    pub(crate) watchpoints: Option<Box<Vec<Watchpoint>>>,
}
