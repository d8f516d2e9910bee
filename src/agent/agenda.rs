//! The rules, goals and plans that have to be evaluated again.
//!
//! An item that is not scheduled here has been evaluated, and sleeps on the facts that it read.
//! Invariant: the results equal those of evaluating every item in every cycle.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::candidate_set::{Candidate, CandidateSet};
use super::state::ids::{GoalId, PlanId, RuleId};
use super::state::module::ModuleCaches;
use super::state::plan::{Claim, PlanOrigin};
use super::{Event, Goal, Halt, PlanEndReason, TransitionSystem};
use crate::beliefs::{BeliefBase, Watcher};
use crate::program::Dialect;
use crate::syntax::GoalVerb;
use crate::term::combine_hashes;

#[derive(Clone, Default)]
pub(crate) struct Agenda {
    pub(super) pg_rules: CandidateSet,
    pub(super) goal_rules: CandidateSet,
    /// The goals that may have become believed.
    goals: Vec<GoalId>,
    /// The plans whose goal instance may have become believed or been dropped.
    plans: Vec<PlanId>,
    /// The claims of the plans that PG-rules have created.
    pub(super) claims: FxHashSet<Claim>,
}

impl Agenda {
    /// Records the claim of the new `plan`, and in 3APL schedules the check of its goal instance.
    #[inline(never)]
    pub(super) fn record_claim(&mut self, origin: &PlanOrigin, plan: PlanId, dialect: &Dialect) {
        self.claims.insert(origin.claim.clone());
        if origin.instance.is_some() && dialect.drops_plans_with_goal {
            self.plans.push(plan);
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self, beliefs: &BeliefBase) -> bool {
        self.pg_rules.is_empty() && !has_woken_watchers(beliefs)
    }
}

#[inline(always)]
fn has_woken_watchers(beliefs: &BeliefBase) -> bool {
    let watches = beliefs.watches.as_ref();
    watches.is_some_and(|watches| watches.is_all_woken || !watches.woken.is_empty())
}

/// Returns the signal that is sent when the goal `id` is removed.
fn get_goal_signal(id: GoalId) -> u32 {
    combine_hashes(id.0.get() as u32, (id.0.get() >> 32) as u32)
}

impl TransitionSystem<'_> {
    /// Returns whether a PG-rule is scheduled, or a woken watcher may schedule one.
    #[inline(always)]
    pub(crate) fn may_apply_pg_rules(&self) -> bool {
        !self.state.caches.agenda.is_empty(&self.state.beliefs) && !self.program.pg_rules.is_empty()
    }

    /// Returns the first scheduled PG-rule in `rules`, or the last if `from_back` is set.
    #[inline]
    pub(crate) fn find_next_pg_rule(
        &mut self,
        rules: Range<RuleId>,
        from_back: bool,
    ) -> Option<RuleId> {
        self.schedule_woken_watchers();
        let candidates = &self.state.caches.agenda.pg_rules;
        if candidates.is_empty() || rules.is_empty() {
            None
        } else if from_back {
            candidates.find_last_rule(rules.end).filter(|rule| *rule >= rules.start)
        } else {
            let first = candidates.find_first((rules.start, GoalId::MIN))?;
            Some(first.rule).filter(|rule| *rule < rules.end)
        }
    }

    /// Schedules the watchers that belief changes or signals have woken.
    #[inline(always)]
    pub(super) fn schedule_woken_watchers(&mut self) {
        if has_woken_watchers(&self.state.beliefs) {
            self.drain_woken_watchers();
        }
    }

    #[inline(never)]
    fn drain_woken_watchers(&mut self) {
        let Some(watches) = &mut self.state.beliefs.watches else { return };
        let ModuleCaches { agenda, wait_queue, .. } = &mut self.state.caches;
        let to_candidate =
            |rule, goal: Option<_>| Candidate { rule: RuleId(rule), goal: goal.map(GoalId) };
        for watcher in watches.woken.drain(..) {
            match watcher {
                Watcher::PgRule { rule, goal } => agenda.pg_rules.insert(to_candidate(rule, goal)),
                Watcher::GoalRule { rule, goal } => {
                    agenda.goal_rules.insert(to_candidate(rule, goal))
                }
                Watcher::Achievement { goal } => agenda.goals.push(GoalId(goal)),
                Watcher::GoalInstance { plan } => agenda.plans.push(PlanId(plan)),
                Watcher::Wait { plan } => {
                    wait_queue.iter_mut().for_each(|queue| queue.wake_plan(PlanId(plan)))
                }
            }
        }
        if std::mem::take(&mut watches.is_all_woken) {
            if self.program.get_dialect().drops_plans_with_goal {
                agenda.plans.extend(self.state.plans.iter().map(|plan| plan.id));
            }
            wait_queue.iter_mut().for_each(|queue| queue.wake_all_plans());
            self.schedule_headless_rules();
            for id in Vec::from_iter(self.state.goals.iter().map(|(id, _)| id)) {
                self.schedule_goal(id);
                self.schedule_goal_rules(id);
            }
        }
    }

    /// Schedules the PG-rules without a head, and the `adopt` rules.
    pub(super) fn schedule_headless_rules(&mut self) {
        let (agenda, program) = (&mut self.state.caches.agenda, self.program);
        let to_candidate = |index| Candidate { rule: RuleId(index), goal: None };
        let headless_rules = (0..).zip(&program.pg_rules).filter(|(_, rule)| rule.head.is_none());
        agenda.pg_rules.extend(headless_rules.map(|(index, _)| to_candidate(index)));
        let goal_rules = (0..).zip(&program.extensions.goal_rules);
        let adoptions = goal_rules.filter(|(_, rule)| rule.verb == GoalVerb::Adopt);
        agenda.goal_rules.extend(adoptions.map(|(index, _)| to_candidate(index)));
    }

    /// Schedules the PG-rules and the achievement check of the goal `id`.
    pub(super) fn schedule_goal(&mut self, id: GoalId) {
        let Some(goal) = self.state.goals.get_goal(id) else { return };
        let agenda = &mut self.state.caches.agenda;
        let to_candidate = |index| Candidate { rule: RuleId(index), goal: Some(id) };
        agenda
            .pg_rules
            .extend(self.program.find_candidate_pg_rules(goal.get_atoms()).map(to_candidate));
        agenda.goals.push(id);
        if self.context.hooks.never_sleeps {
            let rules_with_head =
                (0..).zip(&self.program.pg_rules).filter(|(_, rule)| rule.head.is_some());
            agenda.pg_rules.extend(rules_with_head.map(|(index, _)| to_candidate(index)));
        }
    }

    /// Runs `evaluate`. If it returns `None` and its reads are not volatile, puts `watcher` to
    /// sleep on those reads. Returns the result, and whether `watcher` is now asleep.
    #[inline]
    pub(super) fn evaluate_with_watcher<T>(
        &mut self,
        watcher: Watcher,
        evaluate: impl FnOnce(&mut Self) -> Result<Option<T>, Box<Halt>>,
    ) -> Result<(Option<T>, bool), Box<Halt>> {
        let was_volatile = self.context.engine.reads.is_volatile;
        self.context.engine.reads.start_recording();
        let result = evaluate(self);
        let reads = &mut self.context.engine.reads;
        reads.stop_recording();
        reads.is_volatile |= self.context.hooks.never_sleeps;
        let is_asleep = matches!(result, Ok(None)) && !reads.is_volatile;
        if is_asleep {
            let subject_count = self.state.goals.len() + self.state.plans.len() + 1;
            let rule_count = self.program.pg_rules.len() + self.program.extensions.goal_rules.len();
            let max_watchers = subject_count * (rule_count + 1);
            let watches = self.state.beliefs.watches.get_or_insert_default();
            watches.register_watcher(watcher, reads, max_watchers);
        }
        reads.is_volatile |= was_volatile;
        Ok((result?, is_asleep))
    }

    pub(super) fn send_signal(&mut self, signal: u32) {
        if let Some(watches) = &mut self.state.beliefs.watches {
            watches.notify_signal(signal);
        }
    }

    /// Adds `goal`, unless the goal base has an equal goal.
    pub(super) fn add_goal(&mut self, goal: Goal, at_front: bool) {
        if self.state.goals.find_equal_goal(&goal).is_none() {
            self.emit_detail(|| Event::GoalAdopted { goal: goal.clone(), first: at_front });
            let id = self.state.goals.insert_goal(goal, at_front);
            self.schedule_goal(id);
            if self.state.has_goal_watchers()
                && let Some(goal) = self.state.goals.get_goal(id).cloned()
            {
                self.notify_goal_watchers(id, &goal);
            }
        }
    }

    pub(super) fn remove_goal(&mut self, id: GoalId, to_event: fn(Goal) -> Event) {
        if let Some(goal) = self.state.goals.remove_goal(id) {
            if self.state.has_goal_watchers() {
                self.notify_goal_watchers(id, &goal);
            }
            self.emit_detail(|| to_event(goal));
            if self.program.get_dialect().drops_plans_with_goal {
                self.send_signal(get_goal_signal(id));
            }
        }
    }

    /// Returns whether each atom of `goal` follows from the beliefs.
    pub(super) fn is_goal_believed(&mut self, goal: &Goal) -> Result<bool, Box<Halt>> {
        for (atom, query) in goal.iter_queries() {
            let bindings = &mut self.context.engine.bindings;
            let (mark, base) = (bindings.create_mark(), bindings.get_top());
            atom.arguments().iter().for_each(|argument| bindings.push_cell(argument.clone()));
            let holds = self.prove_query(query, base)?;
            self.context.engine.bindings.undo_to_mark(mark);
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes achieved goals and obsolete 3APL plans, and checks the watchpoints. Call it after
    /// every transition that may have changed beliefs or goals.
    #[inline(always)]
    pub(super) fn run_post_step_checks(&mut self) -> Result<(), Box<Halt>> {
        self.remove_achieved_goals()?;
        if self.program.get_dialect().drops_plans_with_goal {
            self.remove_obsolete_plans()?;
        }
        if self.state.hooks.watchpoints.is_some() {
            super::check_watchpoints(self)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn remove_achieved_goals(&mut self) -> Result<(), Box<Halt>> {
        let version = Some(self.state.beliefs.get_version());
        if std::mem::replace(&mut self.state.caches.checked_version, version) == version {
            return Ok(());
        }
        self.schedule_woken_watchers();
        if self.state.caches.agenda.goals.is_empty() {
            Ok(())
        } else {
            self.check_scheduled_goals()
        }
    }

    /// Retains the currently believed goals until [`Self::release_retained_goals`].
    pub(super) fn retain_believed_goals(&mut self) -> Result<(), Box<Halt>> {
        let goals = Vec::from_iter(self.state.goals.iter().map(|(id, goal)| (id, goal.clone())));
        let mut believed = Vec::new();
        for (id, goal) in goals {
            believed.extend(self.is_goal_believed(&goal)?.then_some(id));
        }
        self.state.retained_goals = believed.into();
        Ok(())
    }

    pub(super) fn release_retained_goals(&mut self) -> Result<(), Box<Halt>> {
        if self.state.retained_goals.is_empty() {
            return Ok(());
        }
        self.state.caches.agenda.goals.extend(std::mem::take(&mut self.state.retained_goals));
        self.state.caches.checked_version = None;
        self.context.reset_bindings();
        self.run_post_step_checks()
    }

    #[inline(never)]
    fn check_scheduled_goals(&mut self) -> Result<(), Box<Halt>> {
        for id in take_sorted_unique_items(&mut self.state.caches.agenda.goals) {
            let Some(goal) = self.state.goals.get_goal(id).cloned() else { continue };
            let watcher = Watcher::Achievement { goal: id.0 };
            match self.evaluate_with_watcher(watcher, |this| {
                Ok(this.is_goal_believed(&goal)?.then_some(()))
            })? {
                (Some(()), _) if self.state.retained_goals.contains(&id) => {}
                (Some(()), _) => self.remove_goal(id, Event::GoalAchieved),
                (None, false) => self.state.caches.agenda.goals.push(id),
                (None, true) => {}
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn remove_obsolete_plans(&mut self) -> Result<(), Box<Halt>> {
        self.schedule_woken_watchers();
        for plan_id in take_sorted_unique_items(&mut self.state.caches.agenda.plans) {
            let Some(index) = self.state.plans.find_index(plan_id) else { continue };
            let origin = self.state.plans.get_plan(index).and_then(|plan| plan.origin.clone());
            let Some(origin) = origin.filter(|origin| origin.instance.is_some()) else { continue };
            let find_end_reason = |this: &mut Self| {
                if this.is_achieved(&origin)? {
                    return Ok(Some(PlanEndReason::Achieved));
                }
                let supergoal = this.state.goals.find_supergoals(origin.get_atoms()).next();
                supergoal
                    .inspect(|id| this.context.engine.reads.record_signal(get_goal_signal(*id)));
                Ok(supergoal.is_none().then_some(PlanEndReason::Abandoned))
            };
            match self
                .evaluate_with_watcher(Watcher::GoalInstance { plan: plan_id.0 }, find_end_reason)?
            {
                (Some(reason), _) => self.remove_plan(index, reason),
                (None, false) => self.state.caches.agenda.plans.push(plan_id),
                (None, true) => {}
            }
        }
        Ok(())
    }
}

/// Empties `items`, and returns them sorted and deduplicated.
fn take_sorted_unique_items<T: Ord>(items: &mut Vec<T>) -> Vec<T> {
    let mut items = std::mem::take(items);
    items.sort_unstable();
    items.dedup();
    items
}
