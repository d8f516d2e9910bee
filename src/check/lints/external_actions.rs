//! Reports external actions on an undeclared environment, or unknown to their environment.

use super::spelling::find_similar_name;
use super::warning::{LintWarning, SimilarName};
use super::warning_candidates::WarningCandidates;
use crate::check::workspace::{
    AnalyzedModule, AnalyzedSystem, Workspace, find_built_in_actions, find_environment,
    iter_environments,
};
use crate::syntax::{AstStepKind, MasFile};
use crate::term::{Functor, Symbol};

pub(super) fn check_external_actions(
    workspace: &Workspace,
    system: &AnalyzedSystem,
    candidates: &mut WarningCandidates,
) {
    let Some(mas) =
        system.mas.as_ref().filter(|_| !workspace.documents[&system.entry].is_incomplete)
    else {
        return;
    };
    let mut calls = Vec::new();
    for module in &system.modules {
        for step in
            workspace.iter_documents(module).flat_map(|document| &document.symbols.external_steps)
        {
            if let AstStepKind::External { environment, action, .. } = &step.value {
                let declaration = find_environment(mas, module, *environment);
                let warning = declaration
                    .is_none()
                    .then(|| create_undeclared_warning(mas, module, *environment));
                candidates.record_result(step.span.into(), Some(*environment), warning);
                calls.extend(
                    declaration.map(|declaration| (declaration, *environment, action, step.span)),
                );
            }
        }
    }
    for declaration in &mas.environments {
        let iter_calls = || calls.iter().filter(|(used, ..)| used.name == declaration.name);
        let known_actions =
            find_built_in_actions(declaration, iter_calls().map(|(_, _, action, _)| *action));
        for (_, environment, action, span) in iter_calls() {
            let Some(functor) = action.functor() else { continue };
            let warning = known_actions
                .and_then(|known_actions| check_action(*environment, functor, known_actions));
            candidates.record_result((*span).into(), Some(functor.name), warning);
        }
    }
}

fn create_undeclared_warning(mas: &MasFile, module: &AnalyzedModule, name: Symbol) -> LintWarning {
    let declared: Vec<_> =
        iter_environments(mas, module).map(|declaration| &declaration.name).collect();
    let similar = match declared[..] {
        [only] => Some(only),
        _ => find_similar_name(name.as_str(), declared.iter().map(|other| (&other.value, *other))),
    };
    LintWarning::UndeclaredEnvironment {
        name,
        similar: similar.map(|declared_name| SimilarName {
            name: declared_name.value.clone(),
            span: Some(declared_name.span),
        }),
    }
}

fn check_action(
    environment: Symbol,
    functor: Functor,
    known_actions: &[(&str, usize)],
) -> Option<LintWarning> {
    let name = functor.name.as_str();
    if known_actions.contains(&(name, functor.arity)) {
        return None;
    }
    if let Some(&(_, expected)) = known_actions.iter().find(|(other, _)| *other == name) {
        return Some(LintWarning::WrongArity {
            noun: "action",
            functor,
            expected,
            definition: None,
        });
    }
    let similar = find_similar_name(name, known_actions.iter().map(|(other, _)| (other, other)));
    Some(LintWarning::UnknownAction {
        environment,
        action: functor.name,
        similar: similar.map(|name| SimilarName { name: name.to_string(), span: None }),
        known: known_actions.iter().map(|(name, arity)| format!("{name}/{arity}")).collect(),
    })
}
