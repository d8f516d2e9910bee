//! Distinguishes a deadlock from normal termination.

use super::Explainer;
use crate::diagnostic::format_count;
use crate::system::System;

/// The maximum number of modules, and of goals per module, searched for a suspension cycle.
const MAX_SEARCHED: usize = 100;

/// Why a system has become idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TerminationReport {
    /// Every agent is idle. Stuck plans and open goals may remain.
    Idle,
    /// An agent has executed `halt`.
    Halted,
    /// This many plans wait without a timeout, and nothing can wake them.
    PlansWait(usize),
    /// Goals suspend one another in a cycle.
    GoalsInhibit,
}

impl TerminationReport {
    /// Classifies `system`, whose last round must have been idle.
    pub fn from_system(system: &System) -> TerminationReport {
        if system.is_halted() {
            return TerminationReport::Halted;
        }
        let iter_modules = || system.agents().map(|(id, root)| (id, root.get_active_module()));
        let plan_count = iter_modules().map(|(_, module)| module.count_waiting_plans()).sum();
        if plan_count > 0 {
            return TerminationReport::PlansWait(plan_count);
        }
        let with_suspensions = iter_modules().filter(|(_, module)| module.has_suspended_goals());
        let has_cycle = with_suspensions.take(MAX_SEARCHED).any(|(id, module)| {
            let mut explainer = Explainer::new(system, id, module);
            let suspended =
                module.iter_goals().filter(|goal| module.find_suspending_rule(goal).is_some());
            suspended.take(MAX_SEARCHED).any(|goal| explainer.find_suspension_cycle(goal).is_some())
        });
        if has_cycle { TerminationReport::GoalsInhibit } else { TerminationReport::Idle }
    }

    /// Combines the reports of two nodes. Waiting plans take precedence, and `Idle` comes last.
    pub(crate) fn merge_report(self, other: TerminationReport) -> TerminationReport {
        use TerminationReport::{Idle, PlansWait};
        match (self, other) {
            (PlansWait(left), PlansWait(right)) => PlansWait(left.saturating_add(right)),
            (Idle, report) | (_, report @ PlansWait(_)) | (report, _) => report,
        }
    }

    /// Returns whether plans or goals are blocked permanently.
    pub fn is_deadlock(self) -> bool {
        matches!(self, TerminationReport::PlansWait(_) | TerminationReport::GoalsInhibit)
    }

    /// Returns the final status line of a run of `round_count` rounds.
    pub fn format_summary(self, round_count: u64) -> String {
        let after = format!("after {}", format_count(round_count, "round"));
        match self {
            TerminationReport::Idle => format!("Idle {after}."),
            TerminationReport::Halted => format!("Halted {after}."),
            TerminationReport::PlansWait(1) => {
                format!("Deadlock {after}: a plan waits, and nothing is left that could wake it.")
            }
            TerminationReport::PlansWait(plan_count) => format!(
                "Deadlock {after}: {plan_count} plans wait, and nothing is left that could wake them."
            ),
            TerminationReport::GoalsInhibit => {
                format!("Deadlock {after}: goals suspend one another.")
            }
        }
    }
}
