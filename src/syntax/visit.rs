//! Traversals of the syntax tree.

use super::ast::{AstQuery, AstStepKind, AstTestPart, Spanned};
use crate::diagnostic::Span;
use crate::term::{Symbol, Term, ensure_stack_capacity};

impl AstQuery {
    /// Returns the span from the first literal to the last.
    pub fn get_span(&self) -> Span {
        let literals = self.collect_literals();
        match (literals.first(), literals.last()) {
            (Some(first), Some(last)) => first.span.extend_to_span(last.span),
            _ => Span::default(),
        }
    }

    /// Returns the literals in source order.
    pub fn collect_literals(&self) -> Vec<&Spanned<Term>> {
        let (mut literals, mut pending) = (Vec::new(), vec![self]);
        while let Some(query) = pending.pop() {
            match query {
                AstQuery::Literal(literal) => literals.push(literal),
                AstQuery::Not(query) => pending.push(query),
                AstQuery::And(queries) | AstQuery::Or(queries) => {
                    pending.extend(queries.iter().rev())
                }
            }
        }
        literals
    }

    /// Converts the query to a Prolog goal, applying `convert` to each literal.
    pub fn to_term(&self, convert: &mut dyn FnMut(&Term) -> Term) -> Term {
        let mut join = |operator, queries: &[AstQuery]| {
            let terms: Vec<Term> = queries
                .iter()
                .map(|query| ensure_stack_capacity(|| query.to_term(convert)))
                .collect();
            Term::join(operator, terms).unwrap_or(Term::TRUE)
        };
        match self {
            AstQuery::And(queries) => join(Symbol::COMMA, queries),
            AstQuery::Or(queries) => join(Symbol::SEMICOLON, queries),
            AstQuery::Not(query) => {
                Term::compound(Symbol::NOT, [ensure_stack_capacity(|| query.to_term(convert))])
            }
            AstQuery::Literal(atom) => convert(&atom.value),
        }
    }

    /// Visits the term of each literal.
    pub fn visit_terms(&mut self, visit: &mut dyn FnMut(&mut Term)) {
        match self {
            AstQuery::Literal(literal) => visit(&mut literal.value),
            AstQuery::Not(query) => ensure_stack_capacity(|| query.visit_terms(visit)),
            AstQuery::And(queries) | AstQuery::Or(queries) => {
                queries
                    .iter_mut()
                    .for_each(|query| ensure_stack_capacity(|| query.visit_terms(visit)));
            }
        }
    }
}

impl AstStepKind {
    /// Returns the test of a test action, `if`, `while`, `execute`, `wait`, `maintain` or `search`.
    pub fn get_test(&self) -> Option<&[AstTestPart]> {
        match self {
            AstStepKind::Test(test) | AstStepKind::Execute(_, test) => Some(test),
            AstStepKind::If(test, ..) | AstStepKind::While(test, _) => Some(test),
            AstStepKind::WaitUntil(test, _) | AstStepKind::Maintain(test, _) => Some(test),
            AstStepKind::Search { goal, .. } => Some(goal),
            _ => None,
        }
    }

    /// Returns the plans nested directly in the step.
    pub fn get_nested_plans(&self) -> Vec<&[Spanned<AstStepKind>]> {
        match self {
            AstStepKind::If(_, then, otherwise) => {
                [then].into_iter().chain(otherwise).map(|plan| &plan[..]).collect()
            }
            AstStepKind::While(_, plan)
            | AstStepKind::Atomic(plan)
            | AstStepKind::Maintain(_, plan) => {
                vec![plan]
            }
            AstStepKind::Retry(_, plan) if !plan.is_empty() => vec![plan],
            AstStepKind::Choice(plans)
            | AstStepKind::Parallel(plans)
            | AstStepKind::Fork(plans) => plans.iter().map(|plan| &plan[..]).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns a copy whose nested plans are `plans`, in [`Self::get_nested_plans`] order.
    pub fn with_plans(
        &self,
        plans: impl IntoIterator<Item = Vec<Spanned<AstStepKind>>>,
    ) -> AstStepKind {
        let mut plans = plans.into_iter();
        let mut next = || plans.next().unwrap_or_default();
        match self {
            AstStepKind::If(test, _, otherwise) => {
                AstStepKind::If(test.clone(), next(), otherwise.as_ref().map(|_| next()))
            }
            AstStepKind::While(test, _) => AstStepKind::While(test.clone(), next()),
            AstStepKind::Atomic(_) => AstStepKind::Atomic(next()),
            AstStepKind::Choice(_) => AstStepKind::Choice(plans.collect()),
            AstStepKind::Parallel(_) => AstStepKind::Parallel(plans.collect()),
            AstStepKind::Fork(_) => AstStepKind::Fork(plans.collect()),
            AstStepKind::Maintain(test, _) => AstStepKind::Maintain(test.clone(), next()),
            AstStepKind::Retry(call, _) => AstStepKind::Retry(call.clone(), next()),
            _ => self.clone(),
        }
    }

    /// Visits the step's own terms, excluding those of its nested plans.
    pub fn visit_terms(&mut self, visit: &mut dyn FnMut(&mut Term)) {
        match self {
            AstStepKind::Print(term) => visit(term),
            AstStepKind::Add(term) | AstStepKind::Remove(term) => visit(term),
            AstStepKind::Update(term) | AstStepKind::Call(term) => visit(term),
            AstStepKind::Pause(term) | AstStepKind::Retry(term, _) => visit(term),
            AstStepKind::WaitUntil(test, term)
            | AstStepKind::Search { goal: test, result: term, .. } => {
                test.iter_mut().for_each(|part| part.query.visit_terms(visit));
                term.iter_mut().for_each(visit);
            }
            AstStepKind::Test(test)
            | AstStepKind::Execute(_, test)
            | AstStepKind::If(test, ..)
            | AstStepKind::While(test, _)
            | AstStepKind::Maintain(test, _) => {
                test.iter_mut().for_each(|part| part.query.visit_terms(visit));
            }
            AstStepKind::Goal { goal, .. } => {
                goal.iter_mut().for_each(|atom| visit(&mut atom.value))
            }
            AstStepKind::Send(terms) => terms.iter_mut().for_each(visit),
            AstStepKind::External { action, result, timeout, .. } => {
                [action, result, timeout].into_iter().for_each(visit)
            }
            AstStepKind::UpdateBeliefs(_, effects) => {
                effects.iter_mut().for_each(|effect| visit(&mut effect.atom.value))
            }
            AstStepKind::Skip
            | AstStepKind::Create { .. }
            | AstStepKind::Clone { .. }
            | AstStepKind::Release(_) => {}
            AstStepKind::Atomic(_)
            | AstStepKind::Choice(_)
            | AstStepKind::Parallel(_)
            | AstStepKind::Fork(_)
            | AstStepKind::Variable(_) => {}
        }
    }
}
