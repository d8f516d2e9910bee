//! The progress line of a long run, and the timer that schedules its updates.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
/// Shorter runs show no progress.
const DISPLAY_DELAY: Duration = Duration::from_secs(1);

/// Global, because any code that writes to the terminal must clear the line first.
static PROGRESS_BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::no_length);
static IS_SHOWN: AtomicBool = AtomicBool::new(false);

/// Clears the progress line until its next update.
pub(super) fn hide_line() {
    if IS_SHOWN.swap(false, Ordering::Relaxed) {
        PROGRESS_BAR.finish_and_clear();
    }
}

pub(super) struct ProgressLine {
    start_time: Instant,
    /// Set by a timer thread, because reading the clock can take longer than a round.
    is_due: Arc<AtomicBool>,
}

impl ProgressLine {
    pub(super) fn new() -> ProgressLine {
        let is_due = Arc::new(AtomicBool::new(false));
        let flag: Weak<AtomicBool> = Arc::downgrade(&is_due);
        let tick = move || {
            std::thread::sleep(UPDATE_INTERVAL);
            flag.upgrade().map(|flag| flag.store(true, Ordering::Relaxed))
        };
        // If the thread cannot be spawned, no progress is shown.
        std::thread::Builder::new().spawn(move || while tick().is_some() {}).ok();
        ProgressLine { start_time: Instant::now(), is_due }
    }

    /// Whether the timer has fired since the last `show_round`.
    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.is_due.load(Ordering::Relaxed)
    }

    pub(super) fn show_round(&self, round: u64) {
        self.is_due.store(false, Ordering::Relaxed);
        let elapsed = self.start_time.elapsed();
        if elapsed < DISPLAY_DELAY {
            return;
        }
        if !IS_SHOWN.swap(true, Ordering::Relaxed) {
            PROGRESS_BAR.set_style(ProgressStyle::default_spinner());
            PROGRESS_BAR.reset();
        }
        PROGRESS_BAR.set_message(format!(
            "round {}, {} s (Ctrl-C stops)",
            HumanCount(round),
            elapsed.as_secs()
        ));
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        hide_line();
    }
}
