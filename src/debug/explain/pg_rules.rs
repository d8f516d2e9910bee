//! Explains why a goal is not achieved, by checking each PG-rule that may match it.

use super::finding::{Finding, RuleKind};
use super::frame::{
    VariableFrame, can_unify, classify_mismatch, compute_distance, mask_arithmetic,
};
use super::program_text::RuleSyntax;
use super::queries::split_conjuncts;
use super::{Explainer, Explanation, HistorySubject, MAX_LISTED, limit_explanations};
use crate::agent::{Goal, RuleId, RuleVerdict};
use crate::beliefs::IndexKey;
use crate::diagnostic::Span;
use crate::syntax::{AstGoal, AstQuery, AstRule, AstStepKind, GoalOperation, GoalVerb, Spanned};
use crate::term::Term;

impl Explainer<'_> {
    /// Explains why `query` does not hold, and why no plan is achieving it.
    pub(super) fn explain_unmet_belief(
        &mut self,
        query: &AstQuery,
        frame: &VariableFrame,
    ) -> Vec<Explanation> {
        let text = self.format_query(query, frame);
        let Some(failure) = self.explain_query_failure(query, frame) else {
            let solution = self.find_first_solution(query, frame).unwrap_or_else(|| frame.clone());
            let believed = Finding::AlreadyBelieved { query: self.format_query(query, &solution) };
            return vec![believed.with_reasons(self.prove_query(query, &solution))];
        };
        let has_goals = self.module.iter_goals().next().is_some()
            || !self.module.get_program().pg_rules.is_empty();
        let Some(atoms) = self.extract_goal_atoms(query, frame).filter(|_| has_goals) else {
            return vec![failure];
        };
        let goals =
            Vec::from_iter(self.module.iter_goals().filter(|goal| may_contain(goal, &atoms)));
        if !goals.is_empty() {
            return self.explain_items(goals, Self::explain_goal);
        }
        let adopt_steps = self.iter_steps().filter(|(_, syntax)| {
            let mut adopted = get_adopted_goal(syntax).into_iter().flatten();
            adopted.any(|atom| can_unify(&mask_arithmetic(&atom.value), &atoms[0]))
        });
        let adopt_steps = adopt_steps.map(|(step, syntax)| {
            Finding::AdoptedBy { action: self.format_step(step, syntax) }
                .with_span(step.source.span)
        });
        let mut reasons = limit_explanations(adopt_steps.collect());
        reasons.extend(self.explain_adoption_rules(&atoms[0]));
        reasons.extend(self.describe_goals());
        let subject = Some(self.qualify_subject(HistorySubject::MissingGoal(atoms)));
        let not_a_goal = Finding::NotAGoal { query: text }.with_reasons(reasons);
        vec![failure, Explanation { subject, ..not_a_goal }]
    }

    /// Returns the atoms of `query` if it is a conjunction of user predicates, as a goal is.
    pub(super) fn extract_goal_atoms(
        &self,
        query: &AstQuery,
        frame: &VariableFrame,
    ) -> Option<Vec<Term>> {
        let to_atom = |query: &AstQuery| match query {
            AstQuery::Literal(atom) if self.is_user_predicate(atom.value.functor()?) => {
                Some(frame.instantiate_term(&atom.value))
            }
            _ => None,
        };
        let atoms: Vec<Term> =
            split_conjuncts(query).into_iter().map(to_atom).collect::<Option<_>>()?;
        (!atoms.is_empty()).then_some(atoms)
    }

    pub(super) fn explain_goal(&mut self, goal: &Goal) -> Explanation {
        let rules = self.collect_rules(RuleKind::PgRule);
        let mut reasons: Vec<Explanation> = match self.explain_suspension(goal) {
            Some(suspension) => vec![suspension],
            None => {
                rules.iter().flat_map(|rule| self.explain_pg_rule_for_goal(*rule, goal)).collect()
            }
        };
        if reasons.is_empty() {
            let mismatches =
                rules.iter().filter_map(|rule| self.explain_similar_head(*rule, goal)).collect();
            reasons.push(Finding::NoMatchingRule.with_reasons(limit_explanations(mismatches)));
        }
        let atoms = goal.get_atoms().iter();
        let unachievable =
            Vec::from_iter(atoms.filter_map(|atom| self.explain_unachievable_atom(atom)));
        if !unachievable.is_empty() {
            reasons.push(Finding::Unachievable.with_reasons(unachievable));
        }
        let open_goal = Explanation::from(Finding::OpenGoal { goal: self.format_goal(goal) });
        Explanation { span: self.find_goal_span(goal), ..open_goal.with_reasons(reasons) }
    }

    /// Returns an explanation if `atom` is false and nothing in the program can add it.
    fn explain_unachievable_atom(&self, atom: &Term) -> Option<Explanation> {
        let functor = atom.functor().filter(|functor| self.is_user_predicate(*functor))?;
        if self.is_undefined(functor) {
            return Some(self.explain_undefined_predicate(functor));
        }
        let never_added = self.explain_never_added_predicate(functor)?;
        let key = IndexKey::from_arguments(atom.arguments());
        let mut facts = self.get_table(functor)?.iter_candidates(key);
        facts.all(|(_, entry)| !can_unify(atom, entry.clause.get_head())).then_some(never_added)
    }

    /// Returns the span of the initial goal, adopt action or `adopt` rule that matches `goal`.
    fn find_goal_span(&self, goal: &Goal) -> Option<Span> {
        let initial = self.iter_files().flat_map(|file| &file.goals);
        let adopted = self.iter_steps().filter_map(|(_, syntax)| get_adopted_goal(syntax));
        let by_rule = self.iter_goal_rules().filter(|rule| rule.verb == GoalVerb::Adopt);
        let candidates = initial.chain(adopted).chain(by_rule.map(|rule| &rule.goal));
        let mut candidates = candidates.filter(|atoms| atoms.len() == goal.get_atoms().len());
        let matches_goal = |atoms: &&AstGoal| {
            let mut pairs = atoms.iter().zip(goal.get_atoms());
            pairs.all(|(atom, goal_atom)| can_unify(&mask_arithmetic(&atom.value), goal_atom))
        };
        Some(candidates.find(matches_goal)?[0].span)
    }

    /// Explains `rule` for each instance of its head in `goal`.
    fn explain_pg_rule_for_goal(&mut self, rule: RuleSyntax<'_>, goal: &Goal) -> Vec<Explanation> {
        let RuleSyntax::Pg(index, AstRule { head: Some(_), .. }) = rule else {
            return Vec::new();
        };
        let mut checks = self.probe.check_pg_rule(RuleId(index as u32), Some(goal));
        if let Some(suspension) = checks.first().and_then(|_| self.explain_suspension(goal)) {
            let open_goal = Explanation::from(Finding::OpenGoal { goal: self.format_goal(goal) });
            return vec![open_goal.with_reasons([suspension])];
        }
        if checks.len() > MAX_LISTED {
            checks.sort_by_key(|check| check.verdict != RuleVerdict::Applies);
        }
        // A goal whose rules are selected by priority has one plan at a time.
        let selected_plan =
            self.module.find_goal_plan(goal).filter(|_| self.probe.has_priority_rule(goal));
        self.explain_items(checks, |explainer, check| match selected_plan {
            Some(plan) if check.verdict == RuleVerdict::Applies => {
                Finding::Outranked { rule: explainer.build_rule_name(rule), plan: plan.number() }
                    .with_span(rule.get_span())
            }
            _ => explainer.describe_check(rule, check),
        })
    }

    /// Reports how the head of `rule_syntax` differs from `goal`, if the two are similar.
    fn explain_similar_head(
        &mut self,
        rule_syntax: RuleSyntax<'_>,
        goal: &Goal,
    ) -> Option<Explanation> {
        let RuleSyntax::Pg(_, rule) = rule_syntax else { return None };
        let (head, frame) = (rule.head.as_ref()?, rule_syntax.create_frame());
        let is_similar = |(expected, actual): &(&Term, &Term)| {
            expected.functor() == actual.functor() || classify_mismatch(expected, actual).is_some()
        };
        let literals = head.collect_literals();
        let pairs = literals
            .iter()
            .flat_map(|literal| goal.get_atoms().iter().map(|atom| (&literal.value, atom)));
        let (expected, actual) = pairs
            .filter(is_similar)
            .min_by_key(|(expected, actual)| compute_distance(expected, actual))?;
        let reason = if can_unify(expected, actual) {
            let is_missing =
                |literal: &&&Spanned<Term>| !may_contain(goal, &[mask_arithmetic(&literal.value)]);
            let is_built_in = |literal: &&&Spanned<Term>| {
                literal.value.functor().is_some_and(|functor| !self.is_user_predicate(functor))
            };
            let literal = match literals.iter().filter(is_missing).min_by_key(is_built_in) {
                Some(missing) => self.format_term(&missing.value, &frame.names),
                None => self.format_query(head, &frame),
            };
            Finding::HeadNeedsMore { literal, goal: self.format_goal(goal) }
        } else {
            self.describe_difference((expected, &frame.names), (actual, &[]))
        };
        let mismatch = self.describe_rule(rule_syntax, |rule| Finding::HeadDiffers { rule });
        Some(mismatch.with_reasons([reason.into()]))
    }

    /// Explains `rule` for every goal, or once if it has no head.
    pub(super) fn explain_pg_rule(&mut self, rule: RuleSyntax<'_>) -> Vec<Explanation> {
        if let RuleSyntax::Pg(index, AstRule { head: None, .. }) = rule {
            let checks = self.probe.check_pg_rule(RuleId(index as u32), None);
            return self
                .explain_items(checks, |explainer, check| explainer.describe_check(rule, check));
        }
        let module = self.module;
        let mut goals = Vec::from_iter(module.iter_goals());
        if let RuleSyntax::Pg(index, _) = rule
            && goals.len() > MAX_LISTED
            && let Some(goal_index) = goals.iter().position(|goal| {
                let checks = self.probe.check_pg_rule(RuleId(index as u32), Some(goal));
                module.find_suspending_rule(goal).is_none()
                    && checks.iter().any(|check| check.verdict == RuleVerdict::Applies)
            })
            && goal_index >= MAX_LISTED
        {
            // Moves the goal for which the rule applies to the front, so that it is not omitted.
            goals[..=goal_index].rotate_right(1);
        }
        let explanations =
            goals.into_iter().flat_map(|goal| self.explain_pg_rule_for_goal(rule, goal));
        let explanations = Vec::from_iter(explanations.take(4 * MAX_LISTED));
        if !explanations.is_empty() {
            return explanations;
        }
        let mismatch = module.iter_goals().find_map(|goal| self.explain_similar_head(rule, goal));
        let reasons =
            mismatch.into_iter().flat_map(|mismatch| mismatch.because).chain(self.describe_goals());
        let unmatched = self.describe_rule(rule, |rule| Finding::NoGoalMatches { rule });
        vec![unmatched.with_reasons(reasons)]
    }
}

/// Returns whether each of `atoms` unifies with an atom of `goal`.
pub(super) fn may_contain(goal: &Goal, atoms: &[Term]) -> bool {
    atoms.iter().all(|atom| goal.get_atoms().iter().any(|other| can_unify(atom, other)))
}

fn get_adopted_goal(step: &AstStepKind) -> Option<&AstGoal> {
    let AstStepKind::Goal { operation, goal, .. } = step else { return None };
    matches!(operation, GoalOperation::AdoptFirst | GoalOperation::AdoptLast).then_some(goal)
}
