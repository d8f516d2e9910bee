//! Matching the head of a PR-rule with a plan.

use duapl::term::Term;

use super::terms::{Substitution, build_term, fold_arithmetic, list_elements};

/// Expands the bound plan variables of `plan`, and flattens directly nested atomic blocks.
pub fn normalize_plan(plan: &Term) -> Vec<Term> {
    let normalize = |plan: &Term| Term::list(normalize_plan(plan));
    let normalize_step = |step: &Term| match step.parts() {
        Some(("steps", [steps @ Term::Compound(_)])) => normalize_plan(steps),
        Some(("atomic", [body])) => {
            vec![build_term("atomic", [Term::list(flatten_atomic_block(body))])]
        }
        Some(("if", [test, then_branch, else_branch])) => {
            vec![build_term("if", [test.clone(), normalize(then_branch), normalize(else_branch)])]
        }
        Some(("while", [test, body])) => vec![build_term("while", [test.clone(), normalize(body)])],
        _ => vec![step.clone()],
    };
    plan.elements().flat_map(normalize_step).collect()
}

/// Returns the normalized steps of `body`, with each atomic block replaced by its steps.
pub fn flatten_atomic_block(body: &Term) -> Vec<Term> {
    let flatten = |step: Term| match step.parts() {
        Some(("atomic", [inner])) => list_elements(inner),
        _ => vec![step],
    };
    normalize_plan(body).into_iter().flat_map(flatten).collect()
}

/// Returns each match of `head` with a prefix of `plan` (all of it if `is_anchored`), and the rest.
pub fn match_plan<'a>(
    head: &[Term],
    plan: &'a [Term],
    bindings: &Substitution,
    is_anchored: bool,
) -> Vec<(Substitution, &'a [Term])> {
    let Some((pattern, head)) = head.split_first() else {
        return Vec::from_iter((plan.is_empty() || !is_anchored).then(|| (bindings.clone(), plan)));
    };
    if let Some(("steps", [variable])) = pattern.parts() {
        let min_count = if head.is_empty() { plan.len().max(1) } else { 1 };
        let take = |count: usize| {
            let bindings =
                bindings.unify_terms(variable, &Term::list(plan[..count].to_vec())).unwrap();
            match_plan(head, &plan[count..], &bindings, is_anchored)
        };
        return (min_count..=plan.len()).flat_map(take).collect();
    }
    let Some((step, plan)) = plan.split_first() else { return Vec::new() };
    let matches = match_step(pattern, step, bindings).into_iter();
    matches.flat_map(|bindings| match_plan(head, plan, &bindings, is_anchored)).collect()
}

fn match_step(pattern: &Term, step: &Term, bindings: &Substitution) -> Vec<Substitution> {
    let term_count = match (pattern.parts(), step.parts()) {
        (Some((kind, _)), Some((other, _))) if kind != other => return Vec::new(),
        (Some(("atomic", _)), _) => 0,
        (Some(("if" | "while", _)), _) => 1,
        _ => pattern.arguments().len(),
    };
    let mut matches = vec![bindings.clone()];
    for (index, (pattern, part)) in pattern.arguments().iter().zip(step.arguments()).enumerate() {
        let match_part = |bindings: Substitution| -> Vec<Substitution> {
            if index < term_count {
                return Vec::from_iter(bindings.unify_terms(pattern, &fold_arithmetic(part)));
            }
            let steps = list_elements(part);
            match_plan(&list_elements(pattern), &steps, &bindings, true)
                .into_iter()
                .map(|pair| pair.0)
                .collect()
        };
        matches = matches.into_iter().flat_map(match_part).collect();
    }
    matches
}
