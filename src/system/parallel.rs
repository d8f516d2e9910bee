//! Running the agents of a round on several threads, with the result of a sequential run.
//!
//! The scheduled agents are split into batches. Workers run the agents that use no external
//! resource, and buffer their messages and events. The buffers are then merged in declaration
//! order, and the remaining agents run at their position in that order.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{AgentEntry, AgentId, AgentStatus, Observer, StageResult, System};
use crate::agent::{Event, Halt, PendingEnvelope, ThreadContext};
use crate::cycle::CycleProgress;
use crate::term::Atom;

/// Threads to run agents on. `runtime::Threads` is the standard implementation.
pub trait Workers: Send {
    /// The number of threads, including the calling thread.
    fn get_thread_count(&self) -> usize;

    /// Whether to run the next round in parallel. `agent_count` is at least 2.
    fn should_parallelize(&mut self, agent_count: usize) -> bool;

    /// Calls `task` with each thread index, and waits for all calls to return. An index always maps
    /// to the same thread, and 0 to the calling thread.
    fn run_on_all_threads(&mut self, task: &(dyn Fn(usize) + Sync));
}

/// A higher value improves load balancing, but increases the scheduling overhead.
const BATCHES_PER_WORKER: usize = 8;

pub(super) struct WorkerPool {
    pub(super) workers: Box<dyn Workers>,
    contexts: Vec<Mutex<ThreadContext>>,
    /// Reused between rounds.
    outputs: Vec<BatchOutput>,
}

/// The alignment prevents false sharing.
#[derive(Default)]
#[repr(align(128))]
struct BatchOutput {
    events: Vec<(Atom, Event)>,
    outbox: Vec<PendingEnvelope>,
    scheduled: Vec<AgentId>,
    has_progressed: bool,
    /// Omits the agents that made progress without an event.
    reports: Vec<CycleReport>,
}

struct CycleReport {
    id: AgentId,
    /// `None` if the agent has not run, because it uses external resources or follows an abort.
    result: Option<Result<CycleProgress, Box<Halt>>>,
    /// The number of events and messages in the batch since the previous report.
    event_count: usize,
    message_count: usize,
}

struct AgentBatch<'a> {
    ids: &'a [AgentId],
    /// All agents from the first of `ids` to the last.
    agents: &'a mut [AgentEntry],
    output: &'a mut BatchOutput,
}

impl System {
    /// Sets the threads on which rounds run. Results do not depend on `workers`.
    pub fn set_workers(&mut self, workers: Box<dyn Workers>) {
        let (contexts, outputs) = Default::default();
        self.worker_pool = Some(Box::new(WorkerPool { workers, contexts, outputs }));
    }

    /// Returns whether any agent made progress.
    #[inline(never)]
    pub(super) fn run_agents_in_parallel(
        &mut self,
        mut pool: Box<WorkerPool>,
        observer: &mut dyn Observer,
    ) -> StageResult<bool> {
        let worker_count = pool.workers.get_thread_count();
        pool.contexts.resize_with(worker_count, || Mutex::new(ThreadContext::new(&self.settings)));
        for context in &pool.contexts {
            lock_mutex(context).copy_round_state(&self.context);
        }
        let needs_rollback = self.needs_rollback();
        pool.run_batches(&self.state.scheduled, &mut self.state.agents, needs_rollback);
        self.state.scheduled.clear();
        let mut result = Ok(false);
        for output in &mut pool.outputs {
            self.merge_output(output, &mut result, observer);
        }
        self.worker_pool = Some(pool);
        result
    }

    fn merge_output(
        &mut self,
        output: &mut BatchOutput,
        result: &mut StageResult<bool>,
        observer: &mut dyn Observer,
    ) {
        let (mut events, mut outbox) = (output.events.drain(..), output.outbox.drain(..));
        self.state.scheduled.append(&mut output.scheduled);
        let mut has_progressed = std::mem::take(&mut output.has_progressed);
        for report in output.reports.drain(..) {
            if result.as_ref().is_err_and(|abort| !abort.halt.is_interruption()) {
                return;
            }
            self.context.outbox.extend(outbox.by_ref().take(report.message_count));
            self.context.events.extend(events.by_ref().take(report.event_count));
            let progress = match report.result {
                Some(cycle_result) => self.finish_cycle(report.id, cycle_result, observer),
                None if result.is_err() => continue,
                None => self.run_agent(report.id, observer).map(|(progress, is_scheduled)| {
                    self.state.scheduled.extend(is_scheduled.then_some(report.id));
                    progress
                }),
            };
            match progress {
                Ok(progress) => has_progressed |= progress == CycleProgress::Busy,
                Err(abort) if result.is_ok() => *result = Err(abort),
                Err(_) => {}
            }
        }
        if let Ok(total) = result {
            *total |= has_progressed;
            self.context.outbox.extend(outbox);
        }
    }
}

impl WorkerPool {
    fn run_batches(
        &mut self,
        ids: &[AgentId],
        mut agents: &mut [AgentEntry],
        needs_rollback: bool,
    ) {
        let worker_count = self.contexts.len();
        let batch_size = ids.len().div_ceil(worker_count * BATCHES_PER_WORKER);
        let batch_count = ids.len().div_ceil(batch_size);
        self.outputs.resize_with(batch_count, BatchOutput::default);
        let (mut batches, mut offset) = (Vec::with_capacity(batch_count), 0);
        for (ids, output) in ids.chunks(batch_size).zip(&mut self.outputs) {
            let (start, end) = (ids[0].0 as usize, ids[ids.len() - 1].0 as usize + 1);
            let (batch_agents, remaining) = agents[start - offset..].split_at_mut(end - start);
            (agents, offset) = (remaining, end);
            batches.push(Mutex::new(Some(AgentBatch { ids, agents: batch_agents, output })));
        }
        let max_id = AtomicU32::new(ids[ids.len() - 1].0);
        self.workers.run_on_all_threads(&|worker| {
            let context = &mut *lock_mutex(&self.contexts[worker]);
            // A worker first runs its own range of batches, which is in its CPU cache. It then
            // takes the other workers' remaining batches in reverse order (work stealing).
            let local_range =
                worker * batch_count / worker_count..(worker + 1) * batch_count / worker_count;
            let other_indexes =
                (local_range.end..batch_count).rev().chain((0..local_range.start).rev());
            for index in local_range.chain(other_indexes) {
                let batch = lock_mutex(&batches[index]).take();
                if let Some(batch) = batch {
                    batch.run_agents(context, &max_id, needs_rollback);
                }
            }
        });
    }
}

impl AgentBatch<'_> {
    /// Skips the agents above `max_id`. An aborted cycle lowers `max_id` to its agent's ID.
    fn run_agents(self, context: &mut ThreadContext, max_id: &AtomicU32, needs_rollback: bool) {
        let (output, first_id) = (self.output, self.ids[0].0);
        std::mem::swap(&mut context.events, &mut output.events);
        std::mem::swap(&mut context.outbox, &mut output.outbox);
        let (mut event_offset, mut message_offset) = (0, 0);
        for &id in self.ids {
            let agent = &mut self.agents[(id.0 - first_id) as usize];
            let mut result = None;
            if !agent.root.program.needs_shared_resources && id.0 <= max_id.load(Ordering::Relaxed)
            {
                if needs_rollback {
                    agent.prepare_rollback();
                }
                let cycle_result = agent.run_cycle(id, context, None);
                match cycle_result {
                    Ok(_) if agent.status == AgentStatus::Scheduled => output.scheduled.push(id),
                    Ok(_) => {}
                    Err(_) => _ = max_id.fetch_min(id.0, Ordering::Relaxed),
                }
                if cycle_result == Ok(CycleProgress::Busy) && context.events.len() == event_offset {
                    output.has_progressed = true;
                    continue;
                }
                result = Some(cycle_result);
            }
            let event_count = context.events.len() - event_offset;
            let message_count = context.outbox.len() - message_offset;
            output.reports.push(CycleReport { id, result, event_count, message_count });
            (event_offset, message_offset) = (context.events.len(), context.outbox.len());
        }
        std::mem::swap(&mut context.events, &mut output.events);
        std::mem::swap(&mut context.outbox, &mut output.outbox);
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
