//! Applying PG-rules.

use super::rule_selection::{
    Applicability, FailedCondition, FirstMatch, HighestPriority, SelectionPolicy,
};
use crate::agent::candidate_set::Candidate;
use crate::agent::state::ids::GoalId;
use crate::agent::state::plan::PlanOrigin;
use crate::agent::{Goal, Halt, PlanCause, RuleId, TransitionSystem};
use crate::beliefs::{SolutionStream, Watcher};
use crate::program::PgRule;
use crate::term::Term;

/// The origin of the selected instance, if any. Its slots are bound from cell 0.
type PgSelection = Result<Option<PlanOrigin>, Box<Halt>>;

impl TransitionSystem<'_> {
    /// Applies `rule` to its first applicable goal instance. Returns whether a plan was created.
    pub(crate) fn apply_pg_rule(&mut self, rule: RuleId) -> Result<bool, Box<Halt>> {
        self.context.pause_if_due()?;
        let mut next_goal = Some(GoalId::MIN);
        while let Some(min_goal) = next_goal
            && let Some(candidate) = self.state.caches.agenda.pg_rules.find_for_rule(rule, min_goal)
        {
            next_goal = candidate.goal.map(GoalId::get_successor);
            self.context.reset_bindings();
            let watcher = Watcher::PgRule { rule: rule.0, goal: candidate.goal.map(|id| id.0) };
            let (origin, is_asleep) =
                self.evaluate_with_watcher(watcher, |this| this.select_pg_instance(candidate))?;
            let is_applied = origin.is_some();
            // A rule without a head is scheduled again when its plan ends.
            if is_asleep || (is_applied && candidate.goal.is_none()) {
                self.state.caches.agenda.pg_rules.remove(candidate);
            }
            if let Some(origin) = origin {
                // With priorities, the selected instance may belong to another rule.
                let (rule, instance) = (origin.rule, origin.instance.clone());
                let body = &self.program.pg_rules[rule.to_index()].body;
                let mut plan = self.instantiate_plan(body, 0);
                plan.origin = Some(origin);
                let plan = self.add_plan(plan, body.span, || PlanCause::PgRule(rule.0, instance));
                if let Some(goal_tracker) = &mut self.state.goal_tracker
                    && let Some(goal) = candidate.goal.and_then(|id| self.state.goals.get_goal(id))
                {
                    goal_tracker.add_plan(plan, goal);
                }
            }
            self.remove_achieved_goals()?;
            if is_applied {
                return Ok(true);
            }
            self.schedule_woken_watchers();
        }
        Ok(false)
    }

    /// Selects the rule instance for which `candidate` creates a plan.
    #[inline]
    pub(crate) fn select_pg_instance(&mut self, candidate: Candidate) -> PgSelection {
        let (rule, mut goal) = (candidate.rule, None);
        if let Some(id) = candidate.goal {
            goal = self.state.goals.get_goal(id).cloned();
            let tracker = &self.state.goal_tracker;
            if goal.is_none() || tracker.as_ref().is_some_and(|tracker| tracker.is_suspended(id)) {
                return Ok(None);
            }
        }
        if self.program.extensions.has_pg_priorities {
            let priority_rule = match &goal {
                Some(goal) => self.find_priority_rule(goal)?,
                None => self.program.pg_rules[rule.to_index()].priority.as_ref().map(|_| rule),
            };
            // The first matching rule with a priority makes the selection for all rules.
            match priority_rule {
                Some(first) if first != rule => return Ok(None),
                Some(_) => return self.select_pg_instance_by_priority(rule, goal.as_ref()),
                None => {}
            }
        }
        self.select_pg_instance_with(&[rule], goal.as_ref(), &mut FirstMatch)
    }

    /// Returns the first PG-rule with a priority whose head matches `goal`. If it exists, the
    /// rule for `goal` is selected by priority, and `goal` has at most one plan at a time.
    #[inline(never)]
    pub(crate) fn find_priority_rule(&mut self, goal: &Goal) -> Result<Option<RuleId>, Box<Halt>> {
        let (program, mut first) = (self.program, None);
        for rule in program.find_candidate_pg_rules(goal.get_atoms()).map(RuleId) {
            if program.pg_rules[rule.to_index()].priority.is_some()
                && first.is_none_or(|first| rule < first)
            {
                first = self.find_head_instance(rule, Some(goal), |_, _| Ok(Some(rule)))?.or(first);
                self.context.reset_bindings();
            }
        }
        Ok(first)
    }

    #[inline(never)]
    fn select_pg_instance_by_priority(&mut self, rule: RuleId, goal: Option<&Goal>) -> PgSelection {
        let mut rules = vec![rule];
        if let Some(goal) = goal {
            if let Some(origin) =
                self.state.find_goal_plan(goal).and_then(|plan| plan.origin.as_ref())
            {
                self.context.engine.reads.record_signal(origin.claim.to_signal());
                return Ok(None);
            }
            rules.extend(self.program.find_candidate_pg_rules(goal.get_atoms()).map(RuleId));
            rules.sort_unstable();
            rules.dedup();
        }
        self.select_pg_instance_with(&rules, goal, &mut HighestPriority::default())
    }

    /// Enumerates the instances of `rules` for `goal`, and binds the one that `policy` selects.
    #[inline(always)]
    fn select_pg_instance_with<Policy: SelectionPolicy<PgRule>>(
        &mut self,
        rules: &[RuleId],
        goal: Option<&Goal>,
        policy: &mut Policy,
    ) -> PgSelection {
        let mut best = None;
        for &rule in rules {
            let first = self.find_head_instance(
                rule,
                goal,
                #[inline(always)]
                |this, instance| {
                    let origin = this.check_pg_instance(rule, instance, policy)?.ok();
                    if !Policy::COMPARES_INSTANCES {
                        return Ok(origin);
                    }
                    best = origin.or(best.take());
                    Ok(None)
                },
            );
            if !matches!(first, Ok(None)) {
                return first;
            }
            if rules.len() > 1 || Policy::COMPARES_INSTANCES {
                self.context.reset_bindings();
            }
        }
        Ok(best.inspect(|origin| {
            let slot_count = self.program.pg_rules[origin.rule.to_index()].body.slot_count;
            self.context.engine.bindings.allocate_cells(slot_count);
            policy.bind_selected_instance(self, 0);
        }))
    }

    /// Allocates the slots of `rule` from cell 0, and calls `visit` with each instance of its head
    /// in `goal` until that returns a value. A rule without a head has the one instance `None`.
    #[inline(always)]
    pub(crate) fn find_head_instance<T>(
        &mut self,
        rule: RuleId,
        goal: Option<&Goal>,
        mut visit: impl FnMut(&mut Self, Option<Term>) -> Result<Option<T>, Box<Halt>>,
    ) -> Result<Option<T>, Box<Halt>> {
        let rule = &self.program.pg_rules[rule.to_index()];
        self.context.engine.bindings.allocate_cells(rule.body.slot_count);
        let Some(head) = &rule.head else { return visit(self, None) };
        let Some(goal) = goal else { return Ok(None) };
        let mark = self.context.engine.bindings.create_mark();
        if head.is_atom {
            for atom in goal.get_atoms() {
                if self.context.engine.bindings.match_pattern(&head.instance, 0, atom)
                    && let Some(value) = visit(self, Some(atom.clone()))?
                {
                    return Ok(Some(value));
                }
                self.context.engine.bindings.undo_to_mark(mark);
            }
            return Ok(None);
        }
        let mut solutions =
            SolutionStream::new(&head.query, 0, &self.state.beliefs, &self.context.engine);
        while self.bind_next_solution(&mut solutions, &head.query, 0, Some(goal))? {
            let bindings = &self.context.engine.bindings;
            let instance = bindings.detach_term(&bindings.build_term(&head.instance, 0));
            if let Some(value) = visit(self, Some(instance))? {
                return Ok(Some(value));
            }
            self.context.engine.bindings.undo_to_mark(mark);
        }
        Ok(None)
    }

    /// Checks that the bound head `instance` is not believed, has no plan, and satisfies the guard.
    #[inline(always)]
    pub(crate) fn check_pg_instance(
        &mut self,
        rule_id: RuleId,
        instance: Option<Term>,
        policy: &mut impl SelectionPolicy<PgRule>,
    ) -> Applicability<PlanOrigin> {
        let rule = &self.program.pg_rules[rule_id.to_index()];
        let origin = match (&rule.head, instance) {
            (Some(head), _) if self.prove_query(&head.query, 0)? => {
                return Ok(Err(FailedCondition::HeadBelieved));
            }
            (_, Some(instance)) => PlanOrigin::new(rule_id, instance, self.program.get_dialect()),
            (_, None) => PlanOrigin::from_headless_rule(rule_id),
        };
        if self.state.caches.agenda.claims.contains(&origin.claim) {
            if origin.instance.is_some() {
                self.context.engine.reads.record_signal(origin.claim.to_signal());
            }
            return Ok(Err(FailedCondition::HasPlan));
        }
        Ok(policy.check_guard(self, rule, 0)?.map(|()| origin))
    }

    /// Returns whether the goal instance of `origin` is believed.
    #[inline]
    pub(crate) fn is_achieved(&mut self, origin: &PlanOrigin) -> Result<bool, Box<Halt>> {
        let rule = &self.program.pg_rules[origin.rule.to_index()];
        let (Some(head), Some(instance)) = (&rule.head, &origin.instance) else { return Ok(false) };
        let bindings = &mut self.context.engine.bindings;
        let mark = bindings.create_mark();
        let (base, instance) =
            (bindings.allocate_cells(rule.body.slot_count), bindings.attach_term(instance));
        let holds = bindings.match_pattern(&head.instance, base, &instance)
            && self.prove_query(&head.query, base)?;
        self.context.engine.bindings.undo_to_mark(mark);
        Ok(holds)
    }
}
