//! The run loop. It alone enforces the round limit, polls the interrupt flag between rounds, skips
//! idle rounds and signals the end of each round.

use std::sync::PoisonError;

use crate::agent::{AbortReason, Halt};
use crate::system::{Activity, Observer, System};

/// The limits that end a run before it is idle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The number of the last round.
    pub max_rounds: Option<u64>,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// Every agent is idle.
    Idle,
    /// An agent has executed `halt`.
    Halted,
    /// The run has reached [`Limits::max_rounds`].
    MaxRounds,
    /// The interrupt flag of the settings was set.
    Interrupted,
    /// A limit was exceeded, or an environment failed.
    Aborted(Box<Halt>),
}

impl Stop {
    /// Returns the value of `stop` in a state file.
    pub fn as_str(&self) -> &'static str {
        match self {
            Stop::Idle => "idle",
            Stop::Halted => "halt",
            Stop::MaxRounds => "max-cycles",
            Stop::Interrupted => "interrupted",
            Stop::Aborted(halt) => match halt.reason {
                AbortReason::Timeout(_) => "timeout",
                AbortReason::Memory(_) => "max-memory",
                _ => "limit",
            },
        }
    }
}

impl From<Box<Halt>> for Stop {
    fn from(halt: Box<Halt>) -> Stop {
        if halt.is_interruption() { Stop::Interrupted } else { Stop::Aborted(halt) }
    }
}

/// Executes the rounds of a run for a [`Runner`].
pub(crate) trait RoundExecutor {
    /// The executor's own reason to end the run.
    type Break;

    fn get_system(&self) -> &System;

    /// The number of completed rounds.
    fn get_round_count(&self) -> u64 {
        self.get_system().round()
    }

    fn is_interrupted(&self) -> bool {
        self.get_system().is_interrupted()
    }

    /// Starts the agents. An executor whose system has already started keeps the default.
    fn start_agents(&mut self) -> Result<(), RoundError<Self::Break>> {
        Ok(())
    }

    fn execute_round(&mut self) -> Result<Activity, RoundError<Self::Break>>;

    /// Calls [`Observer::end_round`] after startup, every round (even an aborted one),
    /// and every range of skipped rounds.
    fn end_round(&mut self) -> Result<(), Self::Break>;

    /// Called after each completed round. Returning `Busy` continues a run whose agents are idle.
    fn check_round(&mut self, activity: Activity) -> Result<Activity, Self::Break> {
        Ok(activity)
    }

    /// Advances the round counter while nothing is due, at most to `last_round`.
    fn skip_idle_rounds(&mut self, last_round: u64);
}

/// Why a round was not completed.
pub(crate) enum RoundError<B> {
    Halt(Box<Halt>),
    Break(B),
}

impl<B> From<Box<Halt>> for RoundError<B> {
    fn from(halt: Box<Halt>) -> RoundError<B> {
        RoundError::Halt(halt)
    }
}

/// Runs the rounds of any [`RoundExecutor`].
#[derive(Clone, Copy)]
pub(crate) struct Runner {
    last_round: u64,
}

impl Runner {
    pub(crate) fn new(limits: Limits) -> Runner {
        Runner::with_last_round(limits.max_rounds.unwrap_or(u64::MAX))
    }

    pub(crate) fn with_last_round(last_round: u64) -> Runner {
        Runner { last_round }
    }

    /// Starts the agents, and runs rounds until the run stops.
    #[inline(always)]
    pub(crate) fn run_from_start<E: RoundExecutor>(
        self,
        executor: &mut E,
    ) -> Result<Stop, E::Break> {
        if let Err(error) = executor.start_agents() {
            return abort_round(executor, error);
        }
        executor.end_round()?;
        self.resume_run(executor)
    }

    /// Runs further rounds of a run that has started.
    #[inline(always)]
    pub(crate) fn resume_run<E: RoundExecutor>(self, executor: &mut E) -> Result<Stop, E::Break> {
        while executor.get_round_count() < self.last_round {
            if executor.is_interrupted() {
                let halt = attach_abort_reason(executor.get_system(), Halt::from_interrupt());
                return Ok(halt.into());
            }
            let activity = match executor.execute_round() {
                Ok(activity) => activity,
                Err(error) => return abort_round(executor, error),
            };
            executor.end_round()?;
            if executor.check_round(activity)? == Activity::Idle {
                let is_halted = executor.get_system().is_halted();
                return Ok(if is_halted { Stop::Halted } else { Stop::Idle });
            }
            let round_count = executor.get_round_count();
            executor.skip_idle_rounds(self.last_round);
            if executor.get_round_count() != round_count {
                executor.end_round()?;
            }
        }
        Ok(Stop::MaxRounds)
    }
}

#[inline(always)]
fn abort_round<E: RoundExecutor>(
    executor: &mut E,
    error: RoundError<E::Break>,
) -> Result<Stop, E::Break> {
    let mut halt = match error {
        RoundError::Halt(halt) => halt,
        RoundError::Break(reason) => return Err(reason),
    };
    executor.end_round()?;
    // An interrupt kills an unresponsive child process, which is not an environment fault.
    if executor.is_interrupted() {
        halt.reason = Halt::from_interrupt().reason;
    }
    Ok(attach_abort_reason(executor.get_system(), halt).into())
}

/// Starts `system`, and runs rounds until it is idle or stopped. `after_round` is called after each
/// completed round, and stops the run by returning `Some`.
pub fn drive<O: Observer>(
    system: &mut System,
    limits: Limits,
    observer: &mut O,
    after_round: impl FnMut(&mut System, &mut O) -> Option<Stop>,
) -> Stop {
    let (Ok(stop) | Err(stop)) =
        Runner::new(limits).run_from_start(&mut LocalExecutor { system, observer, after_round });
    stop
}

/// Executes rounds in this process.
pub(crate) struct LocalExecutor<'a, O, F> {
    pub(crate) system: &'a mut System,
    pub(crate) observer: &'a mut O,
    pub(crate) after_round: F,
}

impl<O, F> RoundExecutor for LocalExecutor<'_, O, F>
where
    O: Observer,
    F: FnMut(&mut System, &mut O) -> Option<Stop>,
{
    type Break = Stop;

    #[inline(always)]
    fn get_system(&self) -> &System {
        self.system
    }

    fn start_agents(&mut self) -> Result<(), RoundError<Stop>> {
        Ok(self.system.start(self.observer)?)
    }

    #[inline(always)]
    fn execute_round(&mut self) -> Result<Activity, RoundError<Stop>> {
        Ok(self.system.start_and_execute_round(self.observer)?)
    }

    #[inline(always)]
    fn end_round(&mut self) -> Result<(), Stop> {
        self.observer.end_round(self.system);
        Ok(())
    }

    #[inline(always)]
    fn check_round(&mut self, activity: Activity) -> Result<Activity, Stop> {
        (self.after_round)(self.system, self.observer).map_or(Ok(activity), Err)
    }

    #[inline(always)]
    fn skip_idle_rounds(&mut self, last_round: u64) {
        self.system.skip_idle_rounds(last_round);
    }
}

/// Replaces the reason of an interruption with `Settings::abort_reason`, if that is set. Between
/// rounds, the span is that of the next step of the first running plan.
#[cold]
pub fn attach_abort_reason(system: &System, halt: Box<Halt>) -> Box<Halt> {
    let abort_reason =
        system.settings().abort_reason.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let Some(reason) = abort_reason.filter(|_| halt.is_interruption()) else { return halt };
    let find_running_step = || {
        system.agents().map(|(_, root)| root.get_active_module()).find_map(|module| {
            let mut plans = module.iter_plans();
            module.get_next_step(
                plans.find(|plan| plan.get_failure().is_none() && !module.is_plan_waiting(plan))?,
            )
        })
    };
    Box::new(Halt { reason, span: halt.span.or_else(|| Some(find_running_step()?.get_span())) })
}
