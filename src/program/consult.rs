//! Loads Prolog text into a belief base.

use rustc_hash::FxHashSet;

use crate::beliefs::{
    BeliefBase, InsertPosition, RedefinitionError, builtins, expand_grammar_rule, split_clause,
};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::{self, AstClause};
use crate::term::{Functor, Symbol, Term};

#[derive(Debug, thiserror::Error)]
enum ConsultError {
    #[error(transparent)]
    Core(#[from] RedefinitionError),
    #[error("`{0}` cannot be part of a grammar rule")]
    GrammarRule(Term),
    #[error("`{0}` does not name a predicate")]
    NotAnIndicator(Term),
    #[error("there is no library `{0}`")]
    UnknownLibrary(Term),
    #[error("this fact contradicts `{0}`")]
    Contradiction(Term),
    #[error("this directive is not run")]
    Directive,
}

impl ConsultError {
    fn to_diagnostic(&self, span: Span) -> Diagnostic {
        let error = |code| Diagnostic::new_error(code, self).with_label(span, "");
        let warning = |code| Diagnostic::new_warning(code, self).with_label(span, "");
        match self {
            Self::Core(_) => error("core-predicate").with_help("give your predicate another name"),
            Self::GrammarRule(_) => error("grammar-rule")
                .with_help("a grammar rule is made of non-terminals, lists and `{ goals }`"),
            Self::NotAnIndicator(_) => {
                error("predicate-indicator").with_help("write `name/arity`, as in `path/2`")
            }
            Self::UnknownLibrary(_) => warning("unknown-library")
                .with_help(format!("the libraries are {}", builtins::LIBRARIES.join(", "))),
            Self::Contradiction(_) => {
                warning("contradiction").with_help("only the later of the two is believed")
            }
            Self::Directive => warning("directive-not-run").with_help(
                "only `dynamic`, `discontiguous`, `op`, `table` and `use_module(library(...))` \
                 are directives; put other goals in a plan, as `B(goal)`",
            ),
        }
    }
}

/// Adds the clauses of `file` to `beliefs`. Removes from `file` all but the first ground fact of
/// each predicate, so that a large table is not stored twice.
pub(super) fn consult_file(
    file: &mut syntax::AstFile,
    beliefs: &mut BeliefBase,
    diagnostics: &mut Vec<Diagnostic>,
) {
    for directive in &file.directives {
        for goal in directive.term.iter_conjuncts() {
            let error = run_directive(goal, beliefs).err();
            diagnostics.extend(error.map(|error| error.to_diagnostic(directive.span)));
        }
    }
    let mut seen_functors = FxHashSet::default();
    file.clauses.retain(|clause| {
        if let Err(error) = add_clause(clause, beliefs) {
            diagnostics.push(error.to_diagnostic(clause.span));
        }
        let is_fact = !matches!(clause.term.parts(), Some((":-" | "-->", [_, _])));
        !(is_fact && clause.term.is_ground()) || seen_functors.insert(clause.term.functor())
    });
    file.clauses.shrink_to_fit();
}

fn add_clause(clause: &AstClause, beliefs: &mut BeliefBase) -> Result<(), ConsultError> {
    let term = match clause.term.parts() {
        Some(("-->", [_, _])) => {
            &expand_grammar_rule(&clause.term).map_err(ConsultError::GrammarRule)?
        }
        _ => &clause.term,
    };
    declare_asserted_predicates(split_clause(term).1, beliefs);
    beliefs.add_clause(term, Some(clause.span), InsertPosition::Back)?;
    if let (fact, body) = split_clause(term)
        && *body == Term::TRUE
        && fact.functor().is_some_and(|functor| beliefs.may_contradict_facts(functor))
        && let Some(opposite) = beliefs.remove_contradictions(fact).pop()
    {
        return Err(ConsultError::Contradiction(opposite));
    }
    Ok(())
}

fn run_directive(goal: &Term, beliefs: &mut BeliefBase) -> Result<(), ConsultError> {
    match goal.parts() {
        // The parser has executed `op`, and every predicate may be discontiguous.
        Some(("discontiguous", [_, ..]) | ("op", [_, _, _])) => {}
        Some(("dynamic", arguments @ [_, ..])) => {
            let items = arguments.iter().flat_map(Term::iter_conjuncts);
            let indicators = items.flat_map(|item| item.as_list().unwrap_or(vec![item]));
            for functor in indicators.filter_map(|indicator| parse_indicator(indicator).ok()) {
                beliefs.declare_dynamic_predicate(functor);
            }
        }
        Some(("table", indicators @ [_, ..])) => {
            for indicator in indicators.iter().flat_map(Term::iter_conjuncts) {
                beliefs.declare_tabled_predicate(parse_indicator(indicator)?)?;
            }
        }
        Some(("use_module", [module] | [module, _])) => match module.parts() {
            Some(("library", [Term::Atom(name)]))
                if builtins::LIBRARIES.contains(&name.as_str()) =>
            {
                beliefs.import_library(name.to_symbol());
            }
            Some(("library", [name])) => return Err(ConsultError::UnknownLibrary(name.clone())),
            _ => return Err(ConsultError::Directive),
        },
        _ => return Err(ConsultError::Directive),
    }
    Ok(())
}

fn parse_indicator(indicator: &Term) -> Result<Functor, ConsultError> {
    match indicator.as_compound(Symbol::SLASH) {
        Some([Term::Atom(name), Term::Integer(arity @ 0..=255)]) => {
            Ok(Functor { name: name.to_symbol(), arity: *arity as usize })
        }
        _ => Err(ConsultError::NotAnIndicator(indicator.clone())),
    }
}

/// Declares each predicate that `goal` asserts as a user predicate, and loads the predicates that
/// duapl provides for the calls in `goal`.
pub(super) fn declare_asserted_predicates(goal: &Term, beliefs: &mut BeliefBase) {
    if goal.arguments().is_empty() {
        return;
    }
    beliefs.register_calls(goal);
    beliefs.declare_flags(goal, false);
    let mut pending = vec![goal];
    while let Some(term) = pending.pop() {
        if let Some(functor) = builtins::find_asserted_head(term).and_then(Term::functor) {
            // Asserting a core predicate is an error only at run time.
            beliefs.declare_predicate(functor).ok();
        }
        pending.extend(term.arguments());
    }
}
