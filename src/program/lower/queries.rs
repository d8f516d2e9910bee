//! Compiles queries and tests, by lowering them to Prolog goals.

use super::{Compiler, get_functor};
use crate::beliefs::{self, BeliefBase, builtins};
use crate::diagnostic::Span;
use crate::program::{CompiledTest, CompiledTestPart, consult};
use crate::syntax::{self, AstQuery, TestKind, UserQuery};
use crate::term::{Functor, Pattern, Symbol, Term, ensure_stack_capacity};

impl Compiler<'_> {
    pub(super) fn compile_query(&mut self, query: &AstQuery) -> beliefs::CompiledQuery {
        let goal = lower_query(query, &mut self.slot_count);
        self.compile_prolog_goal(&goal, query.get_span())
    }

    pub(super) fn compile_prolog_goal(
        &mut self,
        goal: &Term,
        span: Span,
    ) -> beliefs::CompiledQuery {
        consult::declare_asserted_predicates(goal, &mut self.program.beliefs);
        self.program.beliefs.declare_flags(goal, true);
        beliefs::CompiledQuery::new(goal, span, &mut |functor| self.intern_predicate(functor))
    }

    pub(super) fn compile_test(&mut self, test: &[syntax::AstTestPart]) -> CompiledTest {
        let mut parts = Vec::new();
        for part in merge_belief_parts(test) {
            let atoms = collect_required_atoms(&part.query, &self.program.beliefs);
            let query = match (part.module, part.kind) {
                (None, TestKind::Belief) => self.compile_query(&part.query),
                _ => build_unresolved_query(
                    &lower_query(&part.query, &mut self.slot_count),
                    part.span,
                ),
            };
            parts.push(CompiledTestPart { module: part.module, kind: part.kind, query, atoms });
        }
        parts.into()
    }
}

/// Compiles `user_query` for any belief base. Returns the test and its slot count.
pub(crate) fn compile_user_query(
    user_query: &UserQuery,
    variables: &syntax::Variables,
    span: Span,
) -> (CompiledTest, u32) {
    let mut program = crate::program::Program::default();
    let mut compiler = Compiler::new(&mut program);
    compiler.begin_item(variables);
    let test = match user_query {
        UserQuery::Test(test) => compiler.compile_test(test),
        UserQuery::Prolog(goal) => {
            let (query, atoms) = (build_unresolved_query(goal, span), Box::default());
            [CompiledTestPart { module: None, kind: TestKind::Belief, query, atoms }].into()
        }
    };
    (test, compiler.slot_count)
}

/// Builds a query whose predicates are resolved at run time, for a goal or another belief base.
fn build_unresolved_query(goal: &Term, span: Span) -> beliefs::CompiledQuery {
    beliefs::CompiledQuery::new(goal, span, &mut Into::into)
}

/// Merges adjacent belief parts into one query, so that they share constraints.
fn merge_belief_parts(test: &[syntax::AstTestPart]) -> impl Iterator<Item = syntax::AstTestPart> {
    let can_merge = |previous: &syntax::AstTestPart, next: &syntax::AstTestPart| {
        previous.module == next.module
            && previous.kind == TestKind::Belief
            && next.kind == TestKind::Belief
    };
    test.chunk_by(can_merge).map(|parts| match parts {
        [first, .., last] => syntax::AstTestPart {
            query: AstQuery::And(parts.iter().map(|part| part.query.clone()).collect()),
            span: first.span.extend_to_span(last.span),
            ..*first
        },
        _ => parts[0].clone(),
    })
}

/// Returns the Prolog goal for `query`. Each fold becomes a `'$fold'` goal with a new result slot.
pub(crate) fn lower_query(query: &AstQuery, slot_count: &mut u32) -> Term {
    query.to_term(&mut |literal| {
        let mut goals = Vec::new();
        let literal = match literal.parts() {
            // These evaluate their operands anyway.
            Some((name, [_, _])) if beliefs::is_arithmetic_comparison(name) => literal.clone(),
            Some(("is", [result, value])) => {
                let result = hoist_folds(&Pattern::with_folding(result), slot_count, &mut goals);
                Term::compound(get_functor(literal).name, [result, value.clone()])
            }
            _ => hoist_folds(&Pattern::with_folding(literal), slot_count, &mut goals),
        };
        goals.into_iter().rfold(literal, |rest, goal| Term::compound(Symbol::COMMA, [goal, rest]))
    })
}

/// Converts `pattern` to a term, replacing each fold with a new slot that one of `goals` computes.
fn hoist_folds(pattern: &Pattern, slot_count: &mut u32, goals: &mut Vec<Term>) -> Term {
    let mut hoist_all_folds = |patterns: &[Pattern]| -> Vec<Term> {
        patterns
            .iter()
            .map(|pattern| ensure_stack_capacity(|| hoist_folds(pattern, slot_count, goals)))
            .collect()
    };
    match pattern {
        Pattern::Constant(term) | Pattern::Large(term) => term.clone(),
        Pattern::Slot(slot) => Term::Variable(*slot),
        Pattern::Compound(name, arguments) => Term::compound(*name, hoist_all_folds(arguments)),
        Pattern::List(items, tail) => {
            Term::list_with_tail(hoist_all_folds(items), hoist_folds(tail, slot_count, goals))
        }
        Pattern::Fold(name, _, operands) => {
            let operands = hoist_all_folds(&**operands);
            let result = Term::Variable(*slot_count);
            *slot_count += 1;
            let arguments = [Term::from(*name)].into_iter().chain(operands).chain([result.clone()]);
            goals.push(Term::compound(Symbol::FOLD, arguments));
            result
        }
    }
}

/// Returns the conjuncts of `query` that no built-in can prove, or none if `query` has an `or`.
pub(super) fn collect_required_atoms(
    query: &AstQuery,
    beliefs: &BeliefBase,
) -> Box<[(Functor, Pattern)]> {
    let mut atoms = Vec::new();
    let mut pending = vec![query];
    while let Some(query) = pending.pop() {
        match query {
            AstQuery::And(queries) => pending.extend(queries.iter().rev()),
            AstQuery::Or(_) => return Box::default(),
            AstQuery::Not(_) => {}
            AstQuery::Literal(literal) => {
                let functor = get_functor(&literal.value);
                let is_user_predicate = beliefs.resolve_predicate(functor.into()).is_some();
                if is_user_predicate
                    || !(builtins::is_core(functor) || builtins::is_library(functor))
                {
                    atoms.push((functor, Pattern::with_folding(&literal.value)));
                }
            }
        }
    }
    atoms.into()
}
