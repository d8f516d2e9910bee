//! `--timeout` and `--max-memory`: a thread that monitors the process, and interrupts its run.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::Args;

use super::options::{StartArgs, parse_seconds};
use super::{CommandError, ExitStatus, console, signals};
use crate::agent::{AbortReason, Halt, Settings};
use crate::diagnostic::SourceMap;
use crate::runtime::Stop;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The time allowed for an interrupted run to stop, and the extra time per megabyte in use.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
const GRACE_PERIOD_PER_MEGABYTE: Duration = Duration::from_millis(30);
/// The memory that a run may use during the grace period, in addition to twice its limit.
const GRACE_MEGABYTES: u64 = 512;
const MIN_HEADROOM_MEGABYTES: u64 = 64;

#[derive(Args, Clone, Copy)]
pub(super) struct ResourceLimits {
    /// Abort after this many seconds: in each test for `test`, in each command for `repl` and `inspect`
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Abort on using more memory than this, such as `500M` or `2G`
    #[arg(long, default_value = "4G", value_name = "SIZE", value_parser = parse_megabytes)]
    max_memory: u64,
}

type UnresponsiveHandler = Box<dyn Fn(&Halt, Duration) + Send>;

/// How to handle a run that does not stop after an interrupt.
pub(super) enum UnresponsivePolicy {
    Exit,
    /// Keep an interactive session, unless its memory keeps growing.
    Wait,
    /// Call this function with the duration of the run, and exit if it returns.
    Call(UnresponsiveHandler),
}

impl ResourceLimits {
    /// Enforces the limits on a command that runs once.
    pub(super) fn enforce_limits(self, start_args: &StartArgs) -> Result<Watchdog, CommandError> {
        self.start_watchdog(&start_args.build_setup().settings, UnresponsivePolicy::Exit)
    }

    pub(super) fn start_watchdog(
        self,
        settings: &Settings,
        policy: UnresponsivePolicy,
    ) -> Result<Watchdog, CommandError> {
        let monitor = Arc::new(Mutex::new(ResourceMonitor {
            limits: self,
            settings: settings.clone(),
            policy,
            memory_threshold: self.max_memory,
            phase: MonitorPhase::Running { start_time: Instant::now() },
        }));
        let weak_monitor = Arc::downgrade(&monitor);
        let poll_until_dropped = move || loop {
            thread::sleep(POLL_INTERVAL);
            let Some(monitor) = weak_monitor.upgrade() else { break };
            Watchdog(monitor).lock_monitor().poll_limits();
        };
        (thread::Builder::new().spawn(poll_until_dropped))
            .map_err(|error| CommandError::Usage(format!("cannot start a thread: {error}")))?;
        Ok(Watchdog(monitor))
    }
}

/// Enforces the limits until its last clone is dropped.
#[derive(Clone)]
pub(super) struct Watchdog(Arc<Mutex<ResourceMonitor>>);

impl Watchdog {
    /// Resets the limits for the next test or command.
    pub(super) fn restart_limits(&self) {
        let mut monitor = self.lock_monitor();
        if get_resident_megabytes() > monitor.limits.max_memory / 2 {
            // The allocator retains freed pages, which must not count against the next run.
            mimalloc::collect(true);
        }
        monitor.resume_monitoring_if_aborted();
        if monitor.settings.replace_abort_reason(None).is_some() {
            monitor.settings.interrupt.store(monitor.is_terminating(), Ordering::Relaxed);
        }
        monitor.memory_threshold = monitor.memory_threshold.min(monitor.get_relaxed_threshold());
        monitor.phase = MonitorPhase::Running { start_time: Instant::now() };
    }

    /// Suspends enforcement until the next [`Watchdog::restart_limits`].
    pub(super) fn suspend_limits(&self) {
        self.lock_monitor().phase = MonitorPhase::Suspended;
    }

    fn lock_monitor(&self) -> MutexGuard<'_, ResourceMonitor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct ResourceMonitor {
    limits: ResourceLimits,
    settings: Settings,
    policy: UnresponsivePolicy,
    /// The effective limit in megabytes. It exceeds `limits.max_memory` while a session holds the
    /// state of an aborted command.
    memory_threshold: u64,
    phase: MonitorPhase,
}

enum MonitorPhase {
    Suspended,
    Running { start_time: Instant },
    Stopping { start_time: Instant, halt: Box<Halt>, deadline: Instant },
}

impl ResourceMonitor {
    fn poll_limits(&mut self) {
        self.resume_monitoring_if_aborted();
        let (now, memory) = (Instant::now(), get_resident_megabytes());
        let is_session = matches!(self.policy, UnresponsivePolicy::Wait);
        match &self.phase {
            MonitorPhase::Suspended => {}
            MonitorPhase::Running { start_time } => {
                let halt = if self.is_terminating() {
                    Halt::from_interrupt()
                } else if let Some(reason) = self.find_exceeded_limit(now - *start_time, memory) {
                    self.settings.replace_abort_reason(Some(reason.clone()));
                    Box::new(Halt { reason, span: None })
                } else {
                    return;
                };
                self.settings.interrupt.store(true, Ordering::Relaxed);
                let deadline = now + GRACE_PERIOD + GRACE_PERIOD_PER_MEGABYTE * memory as u32;
                self.phase = MonitorPhase::Stopping { start_time: *start_time, halt, deadline };
            }
            MonitorPhase::Stopping { start_time, halt, deadline } => {
                let is_growing = memory.saturating_sub(GRACE_MEGABYTES) / 2 > self.memory_threshold;
                if is_growing || (now > *deadline && !is_session) {
                    if let UnresponsivePolicy::Call(handler) = &self.policy {
                        handler(halt, now - *start_time);
                    }
                    exit_process(halt.clone());
                }
            }
        }
    }

    /// In a session a signal interrupts only the current command.
    fn is_terminating(&self) -> bool {
        !matches!(self.policy, UnresponsivePolicy::Wait) && signals::has_received_signal()
    }

    fn find_exceeded_limit(&self, elapsed: Duration, memory: u64) -> Option<AbortReason> {
        let timeout =
            self.limits.timeout.filter(|timeout| elapsed > *timeout).map(AbortReason::Timeout);
        timeout
            .or((memory > self.memory_threshold)
                .then_some(AbortReason::Memory(self.limits.max_memory)))
    }

    /// Returns to `Running` once a session has aborted its command and cleared the interrupt flag.
    /// After a memory abort, raises `memory_threshold` so the state can be inspected or rewound.
    fn resume_monitoring_if_aborted(&mut self) {
        if let (UnresponsivePolicy::Wait, MonitorPhase::Stopping { halt, .. }) =
            (&self.policy, &self.phase)
            && !self.settings.interrupt.load(Ordering::Relaxed)
        {
            if matches!(halt.reason, AbortReason::Memory(_)) {
                self.memory_threshold = self.get_relaxed_threshold();
            }
            self.phase = MonitorPhase::Running { start_time: Instant::now() };
        }
    }

    fn get_relaxed_threshold(&self) -> u64 {
        let headroom = (self.limits.max_memory / 4).max(MIN_HEADROOM_MEGABYTES);
        self.limits.max_memory.max(get_resident_megabytes() + headroom)
    }
}

/// Ends a run that ignores the interrupt flag, for example because it is blocked on a full pipe.
fn exit_process(halt: Box<Halt>) -> ! {
    let ((sender, receiver), diagnostic) = (mpsc::channel::<()>(), halt.diagnostic());
    // Standard error may be the stream that is blocked.
    let report = move || {
        console::print_diagnostics(&[diagnostic], &SourceMap::default());
        console::print_message(
            "The run did not stop within the grace period, so no result was written.",
        );
        drop(sender);
    };
    thread::Builder::new().spawn(report).ok();
    receiver.recv_timeout(Duration::from_secs(1)).ok();
    std::process::exit(ExitStatus::from(&Stop::from(halt)) as i32)
}

/// Returns 0 if the platform does not report memory usage.
fn get_resident_megabytes() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64 >> 20)
}

/// Every unit is binary: `2G` and `2GB` are `2GiB`.
fn parse_megabytes(text: &str) -> Result<u64, &'static str> {
    let size = format!("{}iB", text.trim_end_matches(['b', 'B', 'i', 'I'])).parse::<ByteSize>();
    let megabytes = size.ok().map(|size| size.as_u64() >> 20).filter(|megabytes| *megabytes > 0);
    megabytes.ok_or("expected a size of at least 1M with a unit, such as `500M` or `2G`")
}
