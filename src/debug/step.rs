//! Stepping forwards and backwards.

use super::history::EventVisitor;
use super::round_executor::{DebugExecutor, PauseCondition};
use super::{Debugger, ExecutionState};
use crate::agent::Halt;
use crate::diagnostic::Span;
use crate::runtime::{Runner, Stop};
use crate::system::{Observer, Record};

/// Why the debugger stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Pause {
    /// The requested round or transition was reached.
    Arrived,
    /// Every agent is idle, or an agent has halted the run.
    Idle,
    /// An event of the last transition matched a breakpoint.
    Breakpoint {
        /// The breakpoint's number.
        number: u32,
        /// The matching event.
        record: Box<Record>,
        /// The span of the transition's step or rule.
        span: Option<Span>,
    },
    /// The interrupt flag was set. The interrupted round has been undone.
    Interrupted,
    /// A limit was exceeded, or an environment failed. The run can only be rewound.
    Aborted(Box<Halt>),
}

impl Debugger {
    /// Runs up to `rounds` rounds. A partly executed round counts as the first.
    pub fn step(&mut self, rounds: u64, observer: &mut dyn Observer) -> Pause {
        let last_round = self.round.saturating_add(rounds);
        self.advance_to_round(last_round, PauseCondition::AtBreakpoint, observer)
    }

    /// Runs until every agent is idle, or a breakpoint is hit.
    pub fn run(&mut self, observer: &mut dyn Observer) -> Pause {
        self.step(u64::MAX, observer)
    }

    /// Executes one transition: a rule application, a plan step, or the delivery or handling of a
    /// message or event.
    pub fn next_move(&mut self, observer: &mut dyn Observer) -> Pause {
        self.advance_to_round(u64::MAX, PauseCondition::AfterTransition, observer)
    }

    /// Rewinds `rounds` rounds. A partly executed round counts as the first.
    pub fn back(&mut self, rounds: u64) -> Pause {
        self.go_to((self.round + u64::from(self.is_inside_round())).saturating_sub(rounds))
    }

    /// Seeks to the end of `round`, past or future, with the user's changes up to it applied.
    /// Reports no events, and ignores breakpoints.
    pub fn go_to(&mut self, round: u64) -> Pause {
        let saved_round = self.timeline.find_latest_snapshot(round).0;
        if round < self.round || saved_round > self.round || self.is_inside_round() {
            self.restore_snapshot(round);
        }
        self.run_to(round, &mut ())
    }

    /// Runs to the end of `round`, a later round, and ignores breakpoints.
    pub fn run_to(&mut self, round: u64, observer: &mut dyn Observer) -> Pause {
        match self.advance_to_round(round, PauseCondition::Never, observer) {
            Pause::Idle if self.round == round => Pause::Arrived,
            pause => pause,
        }
    }

    /// Returns the number of stored snapshots.
    pub fn snapshots(&self) -> usize {
        self.timeline.count_snapshots()
    }

    pub(super) fn restore_snapshot(&mut self, round: u64) {
        self.timeline.restore_snapshot(&mut self.system, round);
        self.round = self.system.round();
        self.state = ExecutionState::BetweenRounds { is_idle: self.system.is_halted() };
    }

    /// Restores the state at the end of `round`.
    pub(super) fn rewind_to_round(&mut self, round: u64) {
        self.take_interrupt();
        self.restore_snapshot(round);
        self.run_to(round, &mut ());
    }

    /// Restores the current round to its state before a query changed it.
    pub(super) fn repeat_round(&mut self) {
        match &self.state {
            ExecutionState::InsideRound { start, event_count } => {
                self.system.restore_snapshot(start);
                self.system.run_until_event(*event_count, &mut EventVisitor(&mut |_, _| {})).ok();
            }
            _ => self.rewind_to_round(self.round),
        }
    }

    /// Runs to the end of `last_round`, unless `condition` is met earlier.
    pub(super) fn advance_to_round(
        &mut self,
        last_round: u64,
        condition: PauseCondition,
        observer: &mut dyn Observer,
    ) -> Pause {
        match &self.state {
            ExecutionState::BetweenRounds { is_idle: true } => return Pause::Idle,
            ExecutionState::Aborted(halt) if self.round < last_round => {
                return Pause::Aborted(halt.clone());
            }
            _ => {}
        }
        let mut executor = DebugExecutor::new(self, condition, observer);
        match Runner::with_last_round(last_round).resume_run(&mut executor) {
            Err(pause) => pause,
            Ok(Stop::MaxRounds) => Pause::Arrived,
            Ok(Stop::Idle | Stop::Halted) => Pause::Idle,
            Ok(Stop::Interrupted) => {
                self.take_interrupt();
                if !self.is_inside_round() && self.system.round() != self.round {
                    self.rewind_to_round(self.round);
                }
                Pause::Interrupted
            }
            Ok(Stop::Aborted(halt)) => {
                self.take_interrupt();
                self.state = ExecutionState::Aborted(halt.clone());
                Pause::Aborted(halt)
            }
        }
    }
}
