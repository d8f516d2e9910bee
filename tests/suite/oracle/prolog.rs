//! A minimal Prolog solver, which computes every solution by trying every clause.

use duapl::term::Term;

use super::terms::{
    PrologError, Substitution, evaluate_integer, fold_arithmetic, rename_variables,
};

/// The solutions, in order. The entries after an error are unreachable.
pub type Solutions = Vec<Result<Substitution, PrologError>>;

pub fn get_first_solution(solutions: Solutions) -> Option<Substitution> {
    solutions.into_iter().next()?.ok()
}

/// Returns the solutions of `next` under each of `solutions`.
pub fn extend_solutions(
    solutions: Solutions,
    next: impl Fn(&Substitution) -> Solutions,
) -> Solutions {
    let extend = |solution: Result<_, _>| {
        solution.map_or(vec![Err(PrologError)], |bindings| next(&bindings))
    };
    solutions.into_iter().flat_map(extend).collect()
}

pub fn solve_goal(goal: &Term, bindings: &Substitution, clauses: &[Term]) -> Solutions {
    match goal.parts() {
        Some((",", [left, right])) => {
            extend_solutions(solve_goal(left, bindings, clauses), |bindings| {
                solve_goal(right, bindings, clauses)
            })
        }
        Some((";", [left, right])) => {
            [solve_goal(left, bindings, clauses), solve_goal(right, bindings, clauses)].concat()
        }
        Some(("not", [inner])) => match solve_goal(inner, bindings, clauses).first() {
            None => vec![Ok(bindings.clone())],
            Some(Ok(_)) => Vec::new(),
            Some(Err(PrologError)) => vec![Err(PrologError)],
        },
        _ => solve_literal(&fold_arithmetic(&bindings.apply_to_term(goal)), bindings, clauses),
    }
}

fn solve_literal(literal: &Term, bindings: &Substitution, clauses: &[Term]) -> Solutions {
    let succeed_if = |holds: bool| Vec::from_iter(holds.then(|| Ok(bindings.clone())));
    let compare = |left, right, holds: fn(&i64, &i64) -> bool| match (
        evaluate_integer(left),
        evaluate_integer(right),
    ) {
        (Some(left), Some(right)) => succeed_if(holds(&left, &right)),
        _ => vec![Err(PrologError)],
    };
    match literal.parts() {
        Some(("true", [])) => succeed_if(true),
        Some(("=", [left, right])) => Vec::from_iter(bindings.unify_terms(left, right).map(Ok)),
        Some(("\\=", [left, right])) => succeed_if(bindings.unify_terms(left, right).is_none()),
        Some(("==", [left, right])) => succeed_if(left == right),
        Some(("<", [left, right])) => compare(left, right, i64::lt),
        Some((">", [left, right])) => compare(left, right, i64::gt),
        Some((">=", [left, right])) => compare(left, right, i64::ge),
        _ => clauses
            .iter()
            .flat_map(|clause| resolve_clause(literal, clause, bindings, clauses))
            .collect(),
    }
}

fn resolve_clause(
    literal: &Term,
    clause: &Term,
    bindings: &Substitution,
    clauses: &[Term],
) -> Solutions {
    if split_clause(clause).0.functor() != literal.functor() {
        return Vec::new();
    }
    let (head, body) = split_clause(&rename_variables(clause));
    bindings
        .unify_terms(literal, &head)
        .map_or(Vec::new(), |bindings| solve_goal(&body, &bindings, clauses))
}

/// Returns the head and the body of `clause`.
pub fn split_clause(clause: &Term) -> (Term, Term) {
    match clause.parts() {
        Some((":-", [head, body])) => (head.clone(), body.clone()),
        _ => (clause.clone(), Term::TRUE),
    }
}

/// Returns the conjuncts of `query`.
pub fn list_conjuncts(query: &Term) -> Vec<Term> {
    match query.parts() {
        Some((",", [left, right])) => [list_conjuncts(left), list_conjuncts(right)].concat(),
        _ => vec![query.clone()],
    }
}
