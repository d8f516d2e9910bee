//! A round: serve requests, deliver what the previous round sent, run one cycle of each scheduled
//! agent, and tick the environments.
//!
//! An agent sleeps only while its cycle would have no effect, so the cost of a round is
//! proportional to the number of active agents.

use super::{
    AgentEntry, AgentHost, AgentId, AgentStatus, AgentTemplate, ExternalResources, LogicalTime,
    Observer, RoundSynchronizer, Stage, StageResult, System, SystemState,
};
use crate::agent::{Halt, Module, ModuleHost, NullHost, ThreadContext};
use crate::cycle::CycleProgress;

/// Whether a run continues after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// An agent made progress, or a message, event or timer is pending.
    Busy,
    /// No work is pending, or an agent has halted the run. Stuck plans and open goals may remain.
    Idle,
}

impl System {
    /// Runs one round. After an error the state can be read, but the round is incomplete.
    pub fn step(&mut self, observer: &mut dyn Observer) -> Result<Activity, Box<Halt>> {
        self.start_and_execute_round(observer)
    }

    /// The body of [`System::step`], inlined in the run loop: a call costs 10% of a short round.
    #[inline(always)]
    pub(crate) fn start_and_execute_round(
        &mut self,
        observer: &mut dyn Observer,
    ) -> Result<Activity, Box<Halt>> {
        self.start(observer)?;
        self.execute_round(observer)
    }

    /// Runs one round of a started system, in a single process or as one node of several.
    #[inline(always)]
    pub(crate) fn execute_round<S: RoundSynchronizer + ?Sized>(
        &mut self,
        synchronizer: &mut S,
    ) -> Result<Activity, S::Error> {
        if self.is_halted() {
            return Ok(Activity::Idle);
        }
        self.state.round += 1;
        self.context.round = self.state.round;
        self.state.fire_timers();
        if self.state.has_requests() {
            self.serve_requests(synchronizer)?;
        }
        let has_events = !self.external.pending_events.is_empty();
        if has_events {
            self.deliver_events(synchronizer);
        }
        let has_messages = synchronizer.has_messages(self);
        if has_messages {
            synchronizer.deliver_messages(self)?;
        }
        let has_progressed = if (has_events || has_messages)
            && self.queue_overflow.is_some()
            && let Some(abort) = self.queue_overflow.take()
        {
            Err(abort)
        } else {
            synchronizer.enter_stage(self, Stage::Cycles);
            self.run_scheduled_agents(synchronizer.get_observer())
        };
        let has_messages = synchronizer.collect_messages(self);
        let is_busy = match has_progressed {
            Ok(has_progressed) => {
                Ok(has_progressed || has_messages || self.state.find_next_timer().is_some())
            }
            Err(abort) => Err(abort),
        };
        let mut is_busy = synchronizer.finish_stage(self, Stage::Cycles, is_busy)?
            || !self.external.pending_events.is_empty();
        if self.is_halted() {
            return Ok(Activity::Idle);
        }
        if self.has_ticks_or_edits() {
            is_busy = self.run_tick_stage(is_busy, synchronizer)?;
        }
        Ok(if is_busy { Activity::Busy } else { Activity::Idle })
    }

    /// Returns whether any agent made progress.
    #[inline(always)]
    fn run_scheduled_agents(&mut self, observer: &mut dyn Observer) -> StageResult<bool> {
        match self.state.scheduled[..] {
            [] => Ok(false),
            [id] => {
                let (progress, is_scheduled) = self.run_agent(id, observer)?;
                self.state.scheduled.truncate(usize::from(is_scheduled));
                Ok(progress == CycleProgress::Busy)
            }
            _ => self.run_multiple_agents(observer),
        }
    }

    #[inline(never)]
    fn run_multiple_agents(&mut self, observer: &mut dyn Observer) -> StageResult<bool> {
        let scheduled = &mut self.state.scheduled;
        if !scheduled.is_sorted() {
            scheduled.sort();
        }
        match self.worker_pool.take_if(|pool| pool.workers.should_parallelize(scheduled.len())) {
            Some(pool) => self.run_agents_in_parallel(pool, observer),
            None => self.run_agents_sequentially(observer),
        }
    }

    /// Runs a cycle of each scheduled agent, and unschedules those that start to sleep.
    #[inline(always)]
    fn run_agents_sequentially(&mut self, observer: &mut dyn Observer) -> StageResult<bool> {
        let (mut kept_count, mut index, mut has_progressed) = (0, 0, false);
        while let Some(&id) = self.state.scheduled.get(index) {
            let (progress, is_scheduled) = self.run_agent(id, observer)?;
            self.state.scheduled[kept_count] = id;
            (kept_count, index) = (kept_count + usize::from(is_scheduled), index + 1);
            has_progressed |= progress == CycleProgress::Busy;
        }
        self.state.scheduled.truncate(kept_count);
        Ok(has_progressed)
    }

    /// Runs one cycle of agent `id`. Returns its progress, and whether it stays scheduled.
    #[inline(always)]
    pub(super) fn run_agent(
        &mut self,
        id: AgentId,
        observer: &mut dyn Observer,
    ) -> StageResult<(CycleProgress, bool)> {
        let agent = &mut self.state.agents[id.0 as usize];
        let result =
            agent.run_cycle(id, &mut self.context, Some((&mut self.external, &mut *observer)));
        let is_scheduled = agent.status == AgentStatus::Scheduled;
        Ok((self.finish_cycle(id, result, observer)?, is_scheduled))
    }

    /// Reports the events of a cycle, and sets the timer of an agent that was idle.
    #[inline(always)]
    pub(super) fn finish_cycle(
        &mut self,
        id: AgentId,
        result: Result<CycleProgress, Box<Halt>>,
        observer: &mut dyn Observer,
    ) -> StageResult<CycleProgress> {
        if !self.context.events.is_empty() {
            self.flush_events(id, observer);
        }
        let progress =
            result.map_err(|halt| LogicalTime::new(Stage::Cycles, id).into_round_abort(halt))?;
        if progress == CycleProgress::Idle {
            self.state.set_timer(id);
        }
        Ok(progress)
    }
}

impl SystemState {
    /// Schedules the agent if it is sleeping.
    #[inline(always)]
    pub(super) fn wake_agent(&mut self, id: AgentId) {
        let status = &mut self.agents[id.0 as usize].status;
        if *status == AgentStatus::Sleeping {
            *status = AgentStatus::Scheduled;
            self.scheduled.push(id);
        }
    }
}

impl AgentEntry {
    /// `external` is `None` on a worker thread.
    #[inline(always)]
    pub(super) fn run_cycle(
        &mut self,
        id: AgentId,
        context: &mut ThreadContext,
        external: Option<(&mut ExternalResources, &mut dyn Observer)>,
    ) -> Result<CycleProgress, Box<Halt>> {
        let AgentEntry { name, root, template, status, undo_log } = self;
        let environments = &template.environments;
        let host: &mut dyn ModuleHost = match external {
            Some((external, observer)) => {
                &mut AgentHost { external, id, name, environments, observer }
            }
            None => &mut NullHost,
        };
        match undo_log {
            None => run_cycle(root, template, status, context, host),
            Some(_) => {
                super::rollback::run_logged_cycle(undo_log, root, template, status, context, host)
            }
        }
    }
}

/// Runs one cycle of `root`, and sets `status` to `Scheduled` or `Sleeping`.
#[inline(never)]
pub(super) fn run_cycle(
    root: &mut Module,
    template: &AgentTemplate,
    status: &mut AgentStatus,
    context: &mut ThreadContext,
    host: &mut dyn ModuleHost,
) -> Result<CycleProgress, Box<Halt>> {
    context.engine.reads.is_volatile = context.hooks.never_sleeps;
    let progress = template.cycle.run_cycle(&mut root.as_transition_system(context, host))?;
    let is_scheduled = match progress {
        CycleProgress::Busy => !root.is_quiescent() || context.hooks.never_sleeps,
        CycleProgress::Idle => context.engine.reads.is_volatile,
    };
    *status = if is_scheduled { AgentStatus::Scheduled } else { AgentStatus::Sleeping };
    Ok(progress)
}
