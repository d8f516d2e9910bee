//! Bounds the rounds, events, agents and duration of a fuzzed run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use duapl::diagnostic::SourceMap;
use duapl::runtime::{Limits, Project, Setup};
use duapl::system::{Observer, Record};

pub const LIMITS: Limits = Limits { max_rounds: Some(25) };
const MAX_EVENTS: usize = 600;
const MAX_AGENTS: u32 = 20;
/// Interrupts work that emits no events. Work that ignores the interrupt would also ignore Ctrl-C.
const TIMEOUT: Duration = Duration::from_millis(200);

/// An observer that interrupts the run after [`MAX_EVENTS`] events or [`TIMEOUT`].
pub struct RunLimiter {
    pub setup: Setup,
    event_count: usize,
    _drop_sender: Sender<()>,
}

impl RunLimiter {
    pub fn new() -> RunLimiter {
        let (mut setup, (_drop_sender, drop_receiver)) = (Setup::default(), channel());
        setup.settings.max_inferences = 2_000;
        let interrupt: Weak<AtomicBool> = Arc::downgrade(&setup.settings.interrupt);
        std::thread::spawn(move || {
            while drop_receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                interrupt.upgrade().inspect(|flag| flag.store(true, Ordering::Relaxed));
            }
        });
        RunLimiter { setup, event_count: 0, _drop_sender }
    }

    pub fn accepts_project(project: &Project) -> bool {
        project.casts.iter().all(|group| group.count.unwrap_or(1) <= MAX_AGENTS)
    }
}

impl Observer for RunLimiter {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.event_count += 1;
        if self.event_count > MAX_EVENTS {
            self.setup.settings.interrupt.store(true, Ordering::Relaxed);
        } else if self.event_count < 50 {
            super::check_diagnostics(record.event.warning().as_slice(), files);
        }
    }
}
