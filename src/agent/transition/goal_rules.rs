//! The goal rules `drop`, `adopt` and `suspend`.
//!
//! Like a PG-rule, a goal rule is evaluated again only after a fact or goal that it read changes.

use std::collections::BTreeMap;

use super::rule_selection::{Applicability, FailedCondition};
use super::test_evaluation::TestSearch;
use crate::agent::candidate_set::Candidate;
use crate::agent::state::goal_base::GoalKey;
use crate::agent::state::ids::{GoalId, RuleId};
use crate::agent::{Event, Goal, Halt, PlanEndReason, TransitionSystem};
use crate::beliefs::Watcher;
use crate::program::{CompiledGoalRule, Program};
use crate::syntax::GoalVerb;
use crate::term::{Pattern, Term, ensure_stack_capacity};

/// Returns the `drop` and `suspend` rules that may match `goal`.
fn find_goal_rules<'a>(goal: &'a Goal, program: &'a Program) -> impl Iterator<Item = RuleId> {
    let by_atom = &program.extensions.goal_rules_by_atom;
    let indexes = goal.get_atoms().iter().filter_map(|atom| by_atom.get(&atom.functor()?));
    indexes.flatten().copied().map(RuleId)
}

impl TransitionSystem<'_> {
    /// Applies all drops, then all adoptions, then updates the suspensions. Returns whether
    /// anything changed.
    pub(crate) fn apply_goal_rules(&mut self) -> Result<bool, Box<Halt>> {
        let (mut has_changed, mut suspensions) = (false, BTreeMap::<_, Vec<_>>::new());
        let mut lower_bound = (RuleId(0), GoalId::MIN);
        while let Some(candidate) = self.find_goal_rule_candidate(lower_bound) {
            let Candidate { rule: rule_id, goal: goal_id } = candidate;
            lower_bound = match goal_id {
                Some(id) => (rule_id, id.get_successor()),
                None => (rule_id.get_successor(), GoalId::MIN),
            };
            let rule = &self.program.extensions.goal_rules[rule_id.to_index()];
            let watcher = Watcher::GoalRule { rule: rule_id.0, goal: goal_id.map(|id| id.0) };
            let mut is_applied = false;
            let (_, is_asleep) = self.evaluate_with_watcher(watcher, |this| {
                is_applied = match goal_id.map(|id| this.state.goals.get_goal(id).cloned()) {
                    Some(Some(goal)) => this.check_goal_rule(rule, &goal)?.is_ok(),
                    Some(None) => false,
                    None => this.apply_adopt_rule(rule)?,
                };
                // A `suspend` rule sleeps whether or not it applies, until its reads change.
                Ok((is_applied && rule.verb != GoalVerb::Suspend).then_some(()))
            })?;
            if is_asleep || goal_id.is_some_and(|id| self.state.goals.get_goal(id).is_none()) {
                self.state.caches.agenda.goal_rules.remove(candidate);
            }
            match (rule.verb, goal_id) {
                (GoalVerb::Drop, Some(id)) if is_applied => self.apply_drop_rule(rule, id),
                (GoalVerb::Suspend, Some(id)) => {
                    suspensions.entry(id).or_default().push((rule_id, is_applied))
                }
                _ => {}
            }
            has_changed |= is_applied && rule.verb != GoalVerb::Suspend;
            self.remove_achieved_goals()?;
        }
        for (id, results) in suspensions {
            has_changed |= self.update_suspension(id, &results);
        }
        if has_changed {
            self.run_post_step_checks()?;
        }
        Ok(has_changed)
    }

    fn find_goal_rule_candidate(&mut self, lower_bound: (RuleId, GoalId)) -> Option<Candidate> {
        self.schedule_woken_watchers();
        self.state.caches.agenda.goal_rules.find_first(lower_bound)
    }

    /// Drops the goal `id` and, unlike `dropgoal`, removes the plans that were created for it.
    fn apply_drop_rule(&mut self, rule: &CompiledGoalRule, id: GoalId) {
        let Some(goal) = self.state.goals.get_goal(id) else { return };
        let plans = self.state.get_goal_plans(goal);
        self.emit_detail(|| Event::GoalRuleApplied { rule: rule.index, span: rule.span });
        self.remove_goal(id, Event::GoalDropped);
        for plan in plans {
            if let Some(index) = self.state.plans.find_index(plan) {
                self.remove_plan(index, PlanEndReason::Abandoned);
            }
        }
    }

    /// Adopts the goal of `rule` for each solution of its test that passes `check_adoption`.
    fn apply_adopt_rule(&mut self, rule: &CompiledGoalRule) -> Result<bool, Box<Halt>> {
        self.context.reset_bindings();
        self.context.engine.bindings.allocate_cells(rule.slot_count);
        let (mut search, mut goals) = (TestSearch::new_exhaustive(), Vec::new());
        while self.solve_test(&rule.test, &mut search)? {
            let bindings = &self.context.engine.bindings;
            let build_atom = |atom: &Pattern| {
                atom.build_term(&mut |slot| bindings.resolve_term(bindings.get_value(slot)))
                    .ok()
                    .filter(Term::is_ground)
            };
            if let Some(atoms) = rule.atoms.iter().map(build_atom).collect::<Option<Vec<_>>>() {
                goals.push(Goal::new(atoms, rule.queries.clone()));
            }
            self.check_interrupt()?;
        }
        let mut has_adopted = false;
        for goal in goals {
            if self.check_adoption(&goal)?.is_ok() {
                self.emit_detail(|| Event::GoalRuleApplied { rule: rule.index, span: rule.span });
                self.add_goal(goal, false);
                has_adopted = true;
            }
        }
        Ok(has_adopted)
    }

    /// Checks that an `adopt` rule may add `goal`.
    pub(crate) fn check_adoption(&mut self, goal: &Goal) -> Applicability {
        if self.state.goals.find_equal_goal(goal).is_some() {
            self.context.engine.reads.record_signal(GoalKey::from_atom(&goal.get_atoms()[0]).0);
            return Ok(Err(FailedCondition::GoalExists));
        }
        if self.is_goal_believed(goal)? {
            return Ok(Err(FailedCondition::GoalBelieved));
        }
        for rule in find_goal_rules(goal, self.program) {
            let rule = &self.program.extensions.goal_rules[rule.to_index()];
            if rule.verb == GoalVerb::Drop && self.check_goal_rule(rule, goal)?.is_ok() {
                return Ok(Err(FailedCondition::GoalWouldDrop));
            }
        }
        Ok(Ok(()))
    }

    /// Checks that `goal` has the atoms of `rule` under bindings for which its test holds. The
    /// solution stays bound from cell 0.
    pub(crate) fn check_goal_rule(
        &mut self,
        rule: &CompiledGoalRule,
        goal: &Goal,
    ) -> Applicability {
        self.context.reset_bindings();
        self.context.engine.bindings.allocate_cells(rule.slot_count);
        self.check_goal_atoms(rule, &rule.atoms, goal)
    }

    fn check_goal_atoms(
        &mut self,
        rule: &CompiledGoalRule,
        patterns: &[Pattern],
        goal: &Goal,
    ) -> Applicability {
        let Some((pattern, others)) = patterns.split_first() else {
            let holds = self.solve_test(&rule.test, &mut TestSearch::new_first_only())?;
            return Ok(holds.ok_or(FailedCondition::Guard));
        };
        let mark = self.context.engine.bindings.create_mark();
        let mut condition = FailedCondition::HeadMismatch;
        for atom in goal.get_atoms() {
            if self.context.engine.bindings.match_pattern(pattern, 0, atom) {
                match ensure_stack_capacity(|| self.check_goal_atoms(rule, others, goal))? {
                    Ok(()) => return Ok(Ok(())),
                    Err(inner) => condition = condition.max(inner),
                }
            }
            self.context.engine.bindings.undo_to_mark(mark);
            self.check_interrupt()?;
        }
        Ok(Err(condition))
    }

    /// Schedules the `drop` and `suspend` rules for the goal `id`.
    pub(crate) fn schedule_goal_rules(&mut self, id: GoalId) {
        let Some(goal) = self.state.goals.get_goal(id) else { return };
        for rule in find_goal_rules(goal, self.program) {
            self.state.caches.agenda.goal_rules.insert(Candidate { rule, goal: Some(id) });
        }
    }

    /// Notifies the goal rules and the waiting plans that `goal` was added or removed.
    #[inline(never)]
    pub(crate) fn notify_goal_watchers(&mut self, id: GoalId, goal: &Goal) {
        goal.iter_keys().chain([GoalKey::ANY]).for_each(|key| self.send_signal(key.0));
        match self.state.goals.get_goal(id) {
            Some(_) => self.schedule_goal_rules(id),
            None => self.state.end_suspension(id, goal),
        }
    }
}
