//! Explains why a goal rule does or does not apply, and detects cycles of suspended goals.

use super::finding::{Finding, RuleKind, RuleName};
use super::frame::{VariableFrame, can_unify, mask_arithmetic};
use super::query_failure::describe_unbound_variables;
use super::{Explainer, Explanation, MAX_LISTED, limit_explanations};
use crate::agent::{FailedCondition, Goal, RuleVerdict};
use crate::debug::view::abbreviate_text;
use crate::program;
use crate::syntax::{AstGoalRule, GoalVerb, TestKind};
use crate::term::Term;

/// The maximum number of solutions of the test of an `adopt` rule that are checked.
const MAX_ADOPTIONS: usize = 100_000;
/// The maximum number of goals per test part that `find_inhibitor` examines.
const MAX_INHIBITORS: usize = 100;
/// The maximum number of goals in a suspension cycle that is detected.
const MAX_CYCLE_LENGTH: usize = 100;

impl<'a> Explainer<'a> {
    pub(super) fn iter_goal_rules(&self) -> impl Iterator<Item = &'a AstGoalRule> + use<'a> {
        self.iter_files().flat_map(|file| &file.goal_rules)
    }

    /// Explains for each matching goal whether `rule` applies.
    pub(super) fn explain_goal_rule(&mut self, rule: &AstGoalRule) -> Vec<Explanation> {
        if rule.verb == GoalVerb::Adopt {
            let frame = VariableFrame::from_variables(&rule.variables);
            return vec![self.explain_adoption(rule, &frame)];
        }
        let (module, compiled) = (self.module, self.get_compiled_goal_rule(rule));
        let checks =
            module.iter_goals().map(|goal| (goal, self.probe.check_goal_rule(compiled, goal)));
        let mismatch = RuleVerdict::Blocked(FailedCondition::HeadMismatch);
        let mut checks = Vec::from_iter(checks.filter(|(_, check)| check.verdict != mismatch));
        let is_suspended = |goal| module.find_suspending_rule(goal) == Some(rule.span);
        if checks.len() > MAX_LISTED {
            checks.sort_by_key(|(goal, check)| {
                check.verdict != RuleVerdict::Applies || is_suspended(*goal)
            });
        }
        let explanations = self.explain_items(checks, |explainer, (goal, check)| {
            let frame = VariableFrame::from_variables(&rule.variables).with_values(check.values);
            match check.verdict {
                RuleVerdict::Applies if is_suspended(goal) => {
                    explainer.describe_suspending_rule(rule, &frame)
                }
                RuleVerdict::Applies => explainer.describe_applicable_goal_rule(rule),
                _ => explainer.describe_failed_test(rule, &frame),
            }
        });
        if !explanations.is_empty() {
            return explanations;
        }
        let unmatched = Finding::NoGoalMatches { rule: self.build_goal_rule_name(rule) };
        vec![unmatched.with_span(rule.span).with_reasons(self.describe_goals())]
    }

    /// Explains each `adopt` rule whose goal has an atom that may unify with `atom`.
    pub(super) fn explain_adoption_rules(&mut self, atom: &Term) -> Vec<Explanation> {
        let mut explanations = Vec::new();
        for rule in self.iter_goal_rules().filter(|rule| rule.verb == GoalVerb::Adopt) {
            if let Some(rule_atom) =
                rule.goal.iter().find(|other| can_unify(&mask_arithmetic(&other.value), atom))
            {
                let frame = VariableFrame::from_variables(&rule.variables);
                let frame = frame.match_head(&rule_atom.value, atom).unwrap_or(frame);
                explanations.push(self.explain_adoption(rule, &frame));
            }
        }
        limit_explanations(explanations)
    }

    fn explain_adoption(&mut self, rule: &AstGoalRule, frame: &VariableFrame) -> Explanation {
        let (queries, mut rejected) = (&self.get_compiled_goal_rule(rule).queries, Vec::new());
        for solution in self.solve_test(&rule.test, frame, MAX_ADOPTIONS).unwrap_or_default() {
            let atoms = rule.goal.iter().map(|atom| solution.instantiate_term(&atom.value));
            let goal = Goal::new(atoms, queries.clone());
            let is_ground = goal.get_atoms().iter().all(Term::is_ground);
            match is_ground.then(|| self.probe.check_adoption(&goal)) {
                Some(RuleVerdict::Applies) => return self.describe_applicable_goal_rule(rule),
                verdict => rejected.push((solution, goal, verdict)),
            }
        }
        if rejected.is_empty() {
            return self.describe_failed_test(rule, frame);
        }
        let reasons = self.explain_items(rejected, |explainer, (solution, goal, verdict)| {
            let reason = match verdict {
                None => describe_unbound_variables(goal.get_atoms(), &solution.get_unbound_names()),
                Some(RuleVerdict::Blocked(FailedCondition::GoalExists)) => {
                    Some(Finding::IsAGoal { goal: explainer.format_goal(&goal) }.into())
                }
                Some(RuleVerdict::Blocked(FailedCondition::GoalBelieved)) => {
                    Some(Finding::AlreadyBelieved { query: explainer.format_goal(&goal) }.into())
                }
                Some(_) => explainer.describe_dropping_rule(&goal),
            };
            reason.unwrap_or(Finding::Truncated.into())
        });
        Finding::AdoptsNothing { rule: self.build_goal_rule_name(rule) }
            .with_span(rule.span)
            .with_reasons(reasons)
    }

    fn describe_dropping_rule(&mut self, goal: &Goal) -> Option<Explanation> {
        self.iter_goal_rules().filter(|rule| rule.verb == GoalVerb::Drop).find_map(|rule| {
            let solution = self.solve_goal_rule(rule, goal)?;
            let finding = Finding::WouldDrop { rule: self.build_goal_rule_name(rule) };
            Some(finding.with_span(rule.span).with_reasons(self.prove_test(&rule.test, &solution)))
        })
    }

    fn describe_failed_test(&mut self, rule: &AstGoalRule, frame: &VariableFrame) -> Explanation {
        let finding = Finding::GuardFails { rule: self.build_goal_rule_name(rule) };
        finding.with_span(rule.span).with_reasons(self.explain_test_failure(&rule.test, frame))
    }

    fn describe_applicable_goal_rule(&self, rule: &AstGoalRule) -> Explanation {
        Finding::Applies { rule: self.build_goal_rule_name(rule) }
            .with_span(rule.span)
            .with_reasons(self.describe_step_limit("goal-rules"))
            .with_reasons(self.describe_missing_control())
    }

    /// Returns `None` unless `goal` is suspended.
    pub(super) fn explain_suspension(&mut self, goal: &Goal) -> Option<Explanation> {
        let rule = self.find_suspending_rule(goal)?;
        let Some(solution) = self.solve_goal_rule(rule, goal) else {
            let finding = Finding::Suspended { rule: self.build_goal_rule_name(rule) };
            return Some(finding.with_span(rule.span).with_reasons([Finding::WillResume.into()]));
        };
        let cycle = self.find_suspension_cycle(goal).map(|goals| Finding::SuspensionCycle {
            goals: goals.into_iter().map(|goal| self.format_goal(goal)).collect(),
        });
        Some(self.describe_suspending_rule(rule, &solution).with_reasons(cycle.map(Into::into)))
    }

    fn describe_suspending_rule(
        &mut self,
        rule: &AstGoalRule,
        solution: &VariableFrame,
    ) -> Explanation {
        let finding = Finding::Suspended { rule: self.build_goal_rule_name(rule) };
        finding.with_span(rule.span).with_reasons(self.prove_test(&rule.test, solution))
    }

    /// Returns the cycle that starts at `goal`, in which each goal is suspended by the next.
    pub(super) fn find_suspension_cycle(&mut self, goal: &Goal) -> Option<Vec<&'a Goal>> {
        let mut cycle = vec![self.find_inhibitor(goal)?];
        while !cycle.last()?.has_exact_atoms(goal.get_atoms()) {
            let next =
                self.find_inhibitor(cycle.last()?).filter(|_| cycle.len() < MAX_CYCLE_LENGTH)?;
            cycle.push(next);
        }
        cycle.rotate_right(1);
        Some(cycle)
    }

    /// Returns a suspended goal that matches a `G` test of the rule that suspends `goal`.
    fn find_inhibitor(&mut self, goal: &Goal) -> Option<&'a Goal> {
        let (rule, module) = (self.find_suspending_rule(goal)?, self.module);
        let solution = self.solve_goal_rule(rule, goal)?;
        let mut parts = rule.test.iter().filter(|part| {
            part.module.is_none() && matches!(part.kind, TestKind::Goal | TestKind::ExactGoal)
        });
        parts.find_map(|part| {
            let goals = self.find_matching_goals(part, &solution, MAX_INHIBITORS);
            let inhibitor =
                goals.iter().find(|other| module.find_suspending_rule(other).is_some())?;
            module.iter_goals().find(|other| other.has_exact_atoms(inhibitor.get_atoms()))
        })
    }

    fn find_suspending_rule(&self, goal: &Goal) -> Option<&'a AstGoalRule> {
        let span = self.module.find_suspending_rule(goal)?;
        self.iter_goal_rules().find(|rule| rule.span == span)
    }

    /// Returns the first solution of the test of `rule` (`drop` or `suspend`) for `goal`.
    fn solve_goal_rule(&mut self, rule: &AstGoalRule, goal: &Goal) -> Option<VariableFrame> {
        let check = self.probe.check_goal_rule(self.get_compiled_goal_rule(rule), goal);
        (check.verdict == RuleVerdict::Applies)
            .then(|| VariableFrame::from_variables(&rule.variables).with_values(check.values))
    }

    fn get_compiled_goal_rule(&self, rule: &AstGoalRule) -> &'a program::CompiledGoalRule {
        // The compiled rules are sorted by verb, and within a verb they are in source order.
        let precedes = |other: &&AstGoalRule| other.verb < rule.verb;
        let same_verb_rules = self.iter_goal_rules().filter(|other| other.verb == rule.verb);
        let index = self.iter_goal_rules().filter(precedes).count()
            + same_verb_rules.take_while(|other| other.span != rule.span).count();
        &self.module.get_program().extensions.goal_rules[index]
    }

    fn build_goal_rule_name(&self, rule: &AstGoalRule) -> RuleName {
        let names = VariableFrame::from_variables(&rule.variables).names;
        let atoms =
            Vec::from_iter(rule.goal.iter().map(|atom| self.format_term(&atom.value, &names)));
        let head = format!("{} {}", rule.verb.get_keyword(), atoms.join(" and "));
        RuleName { kind: RuleKind::GoalRule, head: Some(abbreviate_text(head)) }
    }
}
