//! Compiles queries and their conjuncts, so that the interpreter can evaluate each of them.

use super::Explainer;
use super::frame::VariableFrame;
use crate::agent::{Goal, ProbeError, TestSolution};
use crate::diagnostic::Span;
use crate::program::compile_user_query;
use crate::syntax::{AstQuery, AstTestPart, AstVariable, Spanned, TestKind, UserQuery};
use crate::term::{Symbol, Term, ensure_stack_capacity};

impl Explainer<'_> {
    /// Returns up to `limit` solutions of `test` that extend `frame`.
    pub(super) fn solve_test(
        &mut self,
        test: &[AstTestPart],
        frame: &VariableFrame,
        limit: usize,
    ) -> Result<Vec<VariableFrame>, ProbeError> {
        let solutions = self.evaluate_test(test, frame, limit)?;
        Ok(solutions.into_iter().map(|solution| frame.with_values(solution.values)).collect())
    }

    /// Returns the first solution of a belief query.
    pub(super) fn find_first_solution(
        &mut self,
        query: &AstQuery,
        frame: &VariableFrame,
    ) -> Option<VariableFrame> {
        self.solve_test(&build_belief_test(query), frame, 1).ok()?.pop()
    }

    /// Returns the goal that each of the first `limit` solutions of `part` matches in this module.
    pub(super) fn find_matching_goals(
        &mut self,
        part: &AstTestPart,
        frame: &VariableFrame,
        limit: usize,
    ) -> Vec<Goal> {
        let test = [AstTestPart { module: None, ..part.clone() }];
        let solutions = self.evaluate_test(&test, frame, limit).unwrap_or_default();
        solutions.into_iter().filter_map(|solution| solution.goal).collect()
    }

    fn evaluate_test(
        &mut self,
        test: &[AstTestPart],
        frame: &VariableFrame,
        limit: usize,
    ) -> Result<Vec<TestSolution>, ProbeError> {
        let to_variable = |&name: &Symbol| AstVariable { name, occurrences: Vec::new() };
        let variables = frame.names.iter().map(to_variable).collect();
        let (compiled, slot_count) = match test {
            [part] if !frame.folds_arithmetic => {
                let goal = UserQuery::Prolog(part.query.to_term(&mut Term::clone));
                let (mut compiled, slot_count) = compile_user_query(&goal, &variables, part.span);
                compiled[0].kind = part.kind;
                (compiled, slot_count)
            }
            _ => compile_user_query(&UserQuery::Test(test.to_vec()), &variables, Span::default()),
        };
        self.probe.solve_test(&compiled, slot_count, &frame.values, limit)
    }
}

/// Flattens the conjunctions of `query`, and omits `true`.
pub(super) fn split_conjuncts(query: &AstQuery) -> Vec<&AstQuery> {
    let (mut conjuncts, mut pending) = (Vec::new(), vec![query]);
    while let Some(query) = pending.pop() {
        match query {
            AstQuery::And(queries) => pending.extend(queries.iter().rev()),
            AstQuery::Literal(literal) if literal.value == Term::TRUE => {}
            _ => conjuncts.push(query),
        }
    }
    conjuncts
}

/// Wraps `query` in a test of the current module's beliefs.
pub(super) fn build_belief_test(query: &AstQuery) -> [AstTestPart; 1] {
    let (query, span) = (query.clone(), query.get_span());
    [AstTestPart { module: None, kind: TestKind::Belief, query, span }]
}

/// Converts a Prolog goal to a query. An if-then-else becomes a single literal.
pub(super) fn convert_prolog_goal(goal: &Term, span: Span) -> AstQuery {
    let collect_operands = |operator| {
        let mut rest = goal;
        let mut operands = Vec::new();
        while let Some([first, others]) = rest.as_compound(operator)
            && (operator == Symbol::COMMA || first.as_compound::<2>(Symbol::ARROW).is_none())
        {
            operands.push(ensure_stack_capacity(|| convert_prolog_goal(first, span)));
            rest = others;
        }
        operands.push(ensure_stack_capacity(|| convert_prolog_goal(rest, span)));
        operands
    };
    match goal.parts() {
        Some((",", [_, _])) => AstQuery::And(collect_operands(Symbol::COMMA)),
        Some((";", [first, _])) if first.as_compound::<2>(Symbol::ARROW).is_none() => {
            AstQuery::Or(collect_operands(Symbol::SEMICOLON))
        }
        Some(("\\+" | "not", [inner])) => {
            AstQuery::Not(Box::new(ensure_stack_capacity(|| convert_prolog_goal(inner, span))))
        }
        _ => AstQuery::Literal(Spanned { value: goal.clone(), span }),
    }
}

/// Returns the subgoal of `goal` that [`convert_prolog_goal`] converts to `query`.
pub(super) fn find_source_goal<'t>(goal: &'t Term, query: &AstQuery) -> Option<&'t Term> {
    let mut pending = vec![goal];
    while let Some(subgoal) = pending.pop() {
        if let Some(("," | ";" | "\\+" | "not", operands)) = subgoal.parts() {
            if convert_prolog_goal(subgoal, query.get_span()) == *query {
                return Some(subgoal);
            }
            pending.extend(operands.iter().rev());
        }
    }
    None
}
