//! The thread pool that runs the agents of a round.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::thread_tuner::ThreadTuner;
use crate::system::Workers;

/// The maximum thread count of a run.
pub const MAX_THREADS: usize = 256;
/// Each thread may start a Prolog machine, so a higher count must be requested explicitly.
const MAX_DEFAULT_THREADS: usize = 8;
/// The stack size of the main thread on most systems.
const STACK_SIZE: usize = 8 << 20;
/// The caller spins for this long before blocking, since a wake-up takes longer than many rounds.
const SPIN_TIMEOUT: Duration = Duration::from_micros(200);

/// A thread pool that starts on first use. Pass it to [`System::set_workers`].
///
/// [`System::set_workers`]: crate::system::System::set_workers
pub struct Threads {
    /// Determined lazily, since querying the available parallelism is slow for a short run.
    thread_count: Option<usize>,
    /// If `None`, every round runs in parallel.
    tuner: Option<ThreadTuner>,
    pool: Option<ThreadPool>,
}

impl Threads {
    /// Uses the available cores, at most 8, while that is measurably faster than one thread.
    pub fn automatic() -> Threads {
        Threads { thread_count: None, tuner: Some(ThreadTuner::default()), pool: None }
    }

    /// Uses `count` threads, clamped to `1..=256`, in every round.
    pub fn exactly(count: usize) -> Threads {
        Threads { thread_count: Some(count.clamp(1, MAX_THREADS)), tuner: None, pool: None }
    }

    /// Returns whether the pool exists. If threads cannot be spawned, the thread count becomes 1.
    fn ensure_pool(&mut self) -> bool {
        let available = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let count = *self.thread_count.get_or_insert_with(|| available().min(MAX_DEFAULT_THREADS));
        if count > 1 && self.pool.is_none() {
            let builder = ThreadPoolBuilder::new().num_threads(count - 1).stack_size(STACK_SIZE);
            self.pool = builder.build().inspect_err(|_| self.thread_count = Some(1)).ok();
        }
        self.pool.is_some()
    }
}

impl Workers for Threads {
    fn get_thread_count(&self) -> usize {
        self.thread_count.unwrap_or(1)
    }

    fn should_parallelize(&mut self, agent_count: usize) -> bool {
        self.tuner.as_mut().is_none_or(|tuner| tuner.should_parallelize(agent_count, Instant::now))
            && self.ensure_pool()
    }

    fn run_on_all_threads(&mut self, task: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = &self.pool else { return task(0) };
        let busy_count = AtomicUsize::new(pool.current_num_threads());
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| {
                task(thread.index() + 1);
                busy_count.fetch_sub(1, Ordering::Relaxed);
            });
            task(0);
            let spin_start = Instant::now();
            while busy_count.load(Ordering::Relaxed) > 0 && spin_start.elapsed() < SPIN_TIMEOUT {
                std::hint::spin_loop();
            }
        });
    }
}
