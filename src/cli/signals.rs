//! Ctrl-C, SIGTERM and SIGHUP, which all set the interrupt flag.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

#[cfg(unix)]
use nix::sys::signal::{SigHandler, Signal};

use super::ExitStatus;

/// Signals within this interval count as one: `timeout` and a closing terminal each send two.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(500);

static HAS_RECEIVED_SIGNAL: AtomicBool = AtomicBool::new(false);

/// Set by a signal. A second signal, before the flag has been cleared, exits the process.
/// The first use installs the handler.
pub(super) static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    #[cfg(unix)]
    let is_hangup_ignored = set_signal_ignored(Signal::SIGHUP, false);
    let mut previous_time = None::<Instant>;
    let handle_signal = move || {
        HAS_RECEIVED_SIGNAL.store(true, Ordering::Relaxed);
        let previous_time = previous_time.replace(Instant::now());
        let is_repeated =
            previous_time.is_some_and(|time| time.elapsed() > DUPLICATE_SIGNAL_WINDOW);
        if INTERRUPT.swap(true, Ordering::Relaxed) && is_repeated {
            std::process::exit(ExitStatus::Interrupted as i32);
        }
    };
    // If the handler cannot be installed, the signals keep their default action.
    ctrlc::set_handler(handle_signal).ok();
    // `ctrlc` has replaced the `SIG_IGN` action that `nohup` sets, so restore it.
    #[cfg(unix)]
    if is_hangup_ignored {
        set_signal_ignored(Signal::SIGHUP, true);
    }
    Arc::default()
});

pub(super) fn has_received_signal() -> bool {
    HAS_RECEIVED_SIGNAL.load(Ordering::Relaxed)
}

/// Lets SIGTERM and SIGHUP terminate the process, for a command that continues after an interrupt.
pub(super) fn restore_termination() {
    LazyLock::force(&INTERRUPT);
    #[cfg(unix)]
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        if set_signal_ignored(signal, false) {
            set_signal_ignored(signal, true);
        }
    }
}

/// Ignores `signal`, or restores its default action. Returns whether it was ignored before.
#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe API reads or resets the action of a signal")]
fn set_signal_ignored(signal: Signal, is_ignored: bool) -> bool {
    let handler = if is_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: neither action runs any code, and the previous handler is never called.
    matches!(unsafe { nix::sys::signal::signal(signal, handler) }, Ok(SigHandler::SigIgn))
}
