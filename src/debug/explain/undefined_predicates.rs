//! Finds the predicates that a query calls and that nothing defines, declares or adds.

use rustc_hash::FxHashSet;

use super::Explainer;
use crate::agent::SolutionCursor;
use crate::beliefs::builtins;
use crate::diagnostic::{Diagnostic, Span};
use crate::system::System;
use crate::term::{Functor, Symbol, Term};

/// Returns a warning for each undefined predicate that the belief parts of `query` may call in
/// the module named `module`, directly or through rules.
pub(crate) fn warn_of_undefined_predicates(
    system: &System,
    module: &str,
    query: &SolutionCursor,
) -> Vec<Diagnostic> {
    let Some((agent, module)) = system.find_module(module) else { return Vec::new() };
    let explainer = Explainer::new(system, agent, module);
    // Each goal has the number of arguments that a meta-call adds to it.
    let mut pending: Vec<(&Term, usize, Span)> =
        query.iter_belief_queries().rev().map(|query| (&query.goal, 0, query.span)).collect();
    let (mut visited, mut warnings) = (FxHashSet::default(), Vec::new());
    while let Some((goal, added_count, span)) = pending.pop() {
        let Some(Functor { name, arity }) = goal.functor() else { continue };
        let functor = Functor { name, arity: arity + added_count };
        if !explainer.is_user_predicate(functor) || name == Symbol::TILDE {
            let arguments = goal.arguments().iter().enumerate().rev();
            pending.extend(arguments.filter_map(|(index, argument)| {
                Some((argument, builtins::count_added_arguments(functor, index)? as usize, span))
            }));
        } else if !visited.insert(functor) || module.get_beliefs().is_provided(functor) {
            continue;
        } else if let Some(table) = explainer.get_table(functor) {
            let rules = table.iter_general_clauses();
            pending.extend(rules.map(|(_, rule)| (&rule.body, 0, rule.span.unwrap_or(span))));
        } else if explainer.is_undefined(functor) && !explainer.is_declared(functor) {
            let explanation = explainer.explain_undefined_predicate(functor);
            let help = explanation.because.first().map(|hint| hint.finding.to_string());
            let warning = Diagnostic::new_warning("undefined-predicate", &explanation.finding);
            let warning = warning.with_label(span, format!("this calls `{functor}`"));
            warnings.push(Diagnostic { help, ..warning });
        }
    }
    warnings
}

impl Explainer<'_> {
    /// Returns whether a directive, such as `dynamic`, names `functor`.
    fn is_declared(&self, functor: Functor) -> bool {
        let parts = [functor.name.into(), Term::Integer(functor.arity as i64)];
        let indicator = Term::compound(Symbol::SLASH, parts);
        let directives = self.iter_files().flat_map(|file| &file.directives);
        let mut pending = Vec::from_iter(directives.map(|directive| &directive.term));
        while let Some(term) = pending.pop() {
            if *term == indicator {
                return true;
            }
            pending.extend(term.arguments());
        }
        false
    }
}
