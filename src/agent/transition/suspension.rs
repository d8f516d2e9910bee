//! The suspension of goals, and the mapping between goals and their plans.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::agent::state::ids::{GoalId, PlanId, RuleId};
use crate::agent::state::module::MentalState;
use crate::agent::{Event, Goal, Module, Plan, TransitionSystem};
use crate::diagnostic::Span;
use crate::term::{Symbol, Term};

#[derive(Clone, Default)]
pub(crate) struct GoalTracker {
    /// For each suspended goal, the rules that suspend it.
    suspending_rules: FxHashMap<GoalId, SmallVec<RuleId, 2>>,
    /// The canonical terms of the suspended goals.
    suspended: FxHashSet<Term>,
    /// The plans by the canonical term of their goal, oldest first, and the inverse.
    plans_by_goal: FxHashMap<Term, SmallVec<PlanId, 1>>,
    goal_by_plan: FxHashMap<PlanId, Term>,
}

/// Returns a key for `goal` that, unlike its ID, is unchanged if it is dropped and adopted again.
fn to_canonical_term(goal: &Goal) -> Term {
    if let [atom] = goal.get_atoms() {
        return atom.clone();
    }
    let mut atoms = goal.get_atoms().to_vec();
    atoms.sort();
    Term::compound(Symbol::TUPLE, atoms)
}

impl GoalTracker {
    pub(super) fn is_suspended(&self, goal: GoalId) -> bool {
        self.suspending_rules.contains_key(&goal)
    }

    #[inline(never)]
    pub(super) fn add_plan(&mut self, plan: PlanId, goal: &Goal) {
        let goal = to_canonical_term(goal);
        self.plans_by_goal.entry(goal.clone()).or_default().push(plan);
        self.goal_by_plan.insert(plan, goal);
    }

    #[inline(never)]
    pub(crate) fn remove_plan(&mut self, plan: PlanId) {
        if let Some(goal) = self.goal_by_plan.remove(&plan)
            && let Some(plans) = self.plans_by_goal.get_mut(&goal)
        {
            plans.retain(|other| *other != plan);
            if plans.is_empty() {
                self.plans_by_goal.remove(&goal);
            }
        }
    }
}

impl MentalState {
    /// Returns the plans created for `goal`, oldest first. Empty without a [`GoalTracker`].
    pub(super) fn get_goal_plans(&self, goal: &Goal) -> SmallVec<PlanId, 1> {
        let tracker = self.goal_tracker.as_ref();
        let plans = tracker.and_then(|tracker| tracker.plans_by_goal.get(&to_canonical_term(goal)));
        plans.cloned().unwrap_or_default()
    }

    pub(super) fn find_goal_plan(&self, goal: &Goal) -> Option<&Plan> {
        self.plans.get_plan(self.plans.find_index(*self.get_goal_plans(goal).first()?)?)
    }

    pub(super) fn is_plan_suspended(&self, plan: PlanId) -> bool {
        let Some(tracker) = &self.goal_tracker else { return false };
        !tracker.suspended.is_empty()
            && tracker.goal_by_plan.get(&plan).is_some_and(|goal| tracker.suspended.contains(goal))
    }

    /// Ends the suspension of `goal`, if it has one, and schedules its plans.
    pub(super) fn end_suspension(&mut self, id: GoalId, goal: &Goal) {
        if let Some(tracker) = &mut self.goal_tracker
            && tracker.suspending_rules.remove(&id).is_some()
            && let Some(queue) = &mut self.caches.wait_queue
        {
            let goal = to_canonical_term(goal);
            tracker.suspended.remove(&goal);
            let plans = tracker.plans_by_goal.get(&goal).into_iter().flatten();
            plans.for_each(|plan| queue.schedule_plan(*plan));
        }
    }
}

impl Module {
    /// Returns the span of the first rule that currently suspends `goal`.
    pub fn find_suspending_rule(&self, goal: &Goal) -> Option<Span> {
        let rules = &self.state.goal_tracker.as_ref()?.suspending_rules;
        let first = rules.get(&self.state.goals.find_equal_goal(goal)?)?.iter().min()?;
        Some(self.program.extensions.goal_rules[first.to_index()].span)
    }

    /// Returns whether any goal of this module is suspended.
    pub fn has_suspended_goals(&self) -> bool {
        self.state.goal_tracker.as_ref().is_some_and(|tracker| !tracker.suspended.is_empty())
    }

    /// Returns the oldest plan created for `goal`, in a program with goal rules or priorities.
    pub(crate) fn find_goal_plan(&self, goal: &Goal) -> Option<&Plan> {
        self.state.find_goal_plan(goal)
    }

    /// Returns whether `plan`, a plan of this module, was created for a suspended goal.
    pub fn is_suspended(&self, plan: &Plan) -> bool {
        self.state.is_plan_suspended(plan.id)
    }
}

impl TransitionSystem<'_> {
    /// Records whether each `suspend` rule in `results` applies to the goal `id`. Returns whether
    /// that suspended or resumed the goal.
    pub(super) fn update_suspension(&mut self, id: GoalId, results: &[(RuleId, bool)]) -> bool {
        let Some(goal) = self.state.goals.get_goal(id).cloned() else { return false };
        let Some(tracker) = &mut self.state.goal_tracker else { return false };
        let mut rules = tracker.suspending_rules.get(&id).cloned().unwrap_or_default();
        let was_suspended = !rules.is_empty();
        for (rule, applies) in results {
            rules.retain(|other| other != rule);
            rules.extend(applies.then_some(*rule));
        }
        let Some(&first) = rules.iter().min() else {
            if was_suspended {
                self.state.end_suspension(id, &goal);
                self.schedule_goal(id);
                self.emit_detail(|| Event::GoalResumed(goal));
            }
            return was_suspended;
        };
        tracker.suspending_rules.insert(id, rules);
        if !was_suspended {
            tracker.suspended.insert(to_canonical_term(&goal));
            for plan in self.state.get_goal_plans(&goal) {
                self.state.caches.wait_queue.iter_mut().for_each(|queue| queue.remove_plan(plan));
                if let Some(index) = self.state.plans.find_index(plan) {
                    self.state.plans.set_stuck_flag(index, false);
                }
            }
            let rule = &self.program.extensions.goal_rules[first.to_index()];
            self.emit_detail(|| Event::GoalRuleApplied { rule: rule.index, span: rule.span });
            self.emit_detail(|| Event::GoalSuspended(goal));
        }
        !was_suspended
    }
}
