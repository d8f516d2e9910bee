//! Executing one step of a cycle: the order of its candidates, and its transition limit.

use std::ops::Range;

use super::run::CycleResult;
use super::{CustomStep, Moves, Select, Step};
use crate::agent::{RuleId, TransitionSubject, TransitionSystem};

/// Executes one step. Its methods return whether the step made progress; those that return a pair
/// also return whether control has passed to a child.
pub(super) struct StepExecutor<'a, 'd> {
    pub(super) module: &'a mut TransitionSystem<'d>,
    pub(super) step: &'a Step,
    /// The index of `step` in its cycle.
    pub(super) step_index: usize,
    pub(super) remaining_count: u64,
    pub(super) has_progress: bool,
}

/// Iterates over the indexes of the plans that are not blocked when they are reached.
#[derive(Clone)]
struct PlanCursor {
    indexes: Range<usize>,
    /// The indexes that a round-robin step visits after `indexes`.
    wrapped_indexes: Range<usize>,
    is_reversed: bool,
}

impl PlanCursor {
    #[inline(always)]
    fn take_index(&mut self, module: &mut TransitionSystem<'_>) -> Option<usize> {
        take_plan_index(module, &mut self.indexes, self.is_reversed)
            .or_else(|| take_plan_index(module, &mut self.wrapped_indexes, self.is_reversed))
    }
}

#[inline(always)]
fn take_plan_index(
    module: &mut TransitionSystem<'_>,
    indexes: &mut Range<usize>,
    from_back: bool,
) -> Option<usize> {
    if indexes.start < indexes.end && module.state.caches.wait_queue.is_some() {
        *indexes = module.skip_blocked_plans(indexes.clone(), from_back);
    }
    if from_back { indexes.next_back() } else { indexes.next() }
}

impl<'d> StepExecutor<'_, 'd> {
    /// Returns the subject of the step's latest transition, if the step is round-robin.
    #[inline(always)]
    fn get_latest_subject(&self) -> Option<TransitionSubject> {
        let latest = || self.module.state.latest_subjects.get(self.step_index).copied().flatten();
        if self.step.select == Select::RoundRobin { latest() } else { None }
    }

    #[inline(always)]
    fn record_transition(
        &mut self,
        get_subject: impl FnOnce(&TransitionSystem<'d>) -> TransitionSubject,
    ) {
        self.remaining_count -= 1;
        self.has_progress = true;
        if self.step.select == Select::RoundRobin {
            let subject = get_subject(self.module);
            let latest = &mut self.module.state.latest_subjects;
            latest.resize(latest.len().max(self.step_index + 1), None);
            latest[self.step_index] = Some(subject);
        }
    }

    /// Returns a cursor over the current plans, in the order in which the step visits them.
    #[inline(always)]
    fn create_plan_cursor(&self) -> PlanCursor {
        let plans = &self.module.state.plans;
        let first = match self.get_latest_subject() {
            Some(TransitionSubject::Plan(id)) => plans.find_index_after(id),
            _ => 0,
        };
        let (indexes, wrapped_indexes) = (first..plans.get_entry_count(), 0..first);
        PlanCursor { indexes, wrapped_indexes, is_reversed: self.step.select == Select::Last }
    }

    #[inline(never)]
    pub(super) fn apply_pg_rules(mut self, repeats: bool) -> CycleResult<bool> {
        let first = match self.get_latest_subject() {
            Some(TransitionSubject::Rule(id)) => id.get_successor(),
            _ => RuleId(0),
        };
        let from_back = self.step.select == Select::Last;
        for mut rules in
            [first..RuleId(self.module.program.pg_rules.len() as u32), RuleId(0)..first]
        {
            while self.remaining_count > 0
                && let Some(rule) = self.module.find_next_pg_rule(rules.clone(), from_back)
            {
                rules = if from_back { rules.start..rule } else { rule.get_successor()..rules.end };
                while self.remaining_count > 0 && self.module.apply_pg_rule(rule)? {
                    self.record_transition(|_| TransitionSubject::Rule(rule));
                    if !repeats {
                        break;
                    }
                }
            }
        }
        Ok(self.has_progress)
    }

    #[inline(always)]
    pub(super) fn execute_plans(mut self, max_actions: u64) -> CycleResult<(bool, bool)> {
        let mut cursor = self.create_plan_cursor();
        while let Some(index) = cursor.take_index(self.module) {
            let result = self.module.execute_plan(index, max_actions)?;
            self.has_progress |= result.has_changed;
            if result.has_acted {
                self.record_transition(|module| {
                    TransitionSubject::Plan(module.state.plans.get_id(index))
                });
            }
            if result.has_passed_control || self.remaining_count == 0 {
                return Ok((self.has_progress, result.has_passed_control));
            }
        }
        Ok((self.has_progress, false))
    }

    #[cold]
    pub(super) fn run_custom_step(self, step: &dyn CustomStep) -> CycleResult<(bool, bool)> {
        let (module, remaining_count) = (self.module, self.remaining_count);
        let mut moves =
            Moves { module, remaining_count, has_progress: false, has_passed_control: false };
        step.run(&mut moves)?;
        Ok((moves.has_progress, moves.has_passed_control))
    }

    #[inline(never)]
    pub(super) fn apply_pr_rules(mut self, by_rule: bool, only_stuck: bool) -> CycleResult<bool> {
        let rule_count = self.module.program.pr_rules.len() as u32;
        let batch_size = if by_rule { 1 } else { rule_count.max(1) };
        let mut plans = self.create_plan_cursor();
        let mut rewritten = rustc_hash::FxHashSet::default();
        for first in (0..rule_count).step_by(batch_size as usize) {
            let mut cursor = plans.clone();
            while let Some(index) = cursor.take_index(self.module) {
                let is_eligible = !only_stuck || self.module.state.plans.is_stuck(index);
                if is_eligible
                    && !rewritten.contains(&index)
                    && self.module.apply_pr_rules(index, first..first + batch_size)?
                {
                    self.record_transition(|module| {
                        TransitionSubject::Plan(module.state.plans.get_id(index))
                    });
                    if self.remaining_count == 0 {
                        return Ok(true);
                    }
                    if by_rule && first + 1 < rule_count {
                        rewritten.insert(index);
                    }
                }
            }
        }
        if self.module.state.caches.wait_queue.is_none() {
            self.module.state.plans.clear_all_stuck_flags();
        }
        // With a wait queue, skip the blocked plans: a stuck plan is never blocked.
        while self.module.state.plans.get_stuck_digest().count > 0
            && let Some(index) = plans.take_index(self.module)
        {
            self.module.state.plans.set_stuck_flag(index, false);
        }
        Ok(self.has_progress)
    }

    #[inline(always)]
    pub(super) fn take_events(self) -> CycleResult<bool> {
        let count = self.module.state.events.len();
        self.take_queued_triggers(count, TransitionSystem::take_event)
    }

    #[inline(always)]
    pub(super) fn take_messages(self) -> CycleResult<bool> {
        let count = self.module.state.inbox.len();
        self.take_queued_triggers(count, TransitionSystem::take_message)
    }

    /// Takes at most the `count` items that were queued when the step began. A guard can queue
    /// further events, so emptying the queue might never end.
    #[inline(always)]
    fn take_queued_triggers(
        self,
        count: usize,
        take: impl Fn(&mut TransitionSystem<'d>, bool) -> CycleResult<bool>,
    ) -> CycleResult<bool> {
        let take_count = self.remaining_count.min(count as u64);
        for _ in 0..take_count {
            take(self.module, self.step.select == Select::Last)?;
        }
        Ok(take_count > 0)
    }
}
