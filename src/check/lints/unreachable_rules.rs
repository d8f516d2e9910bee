//! Reports rules and belief updates that are shadowed by an earlier one in the same file.
//!
//! A rule of an included file may be overridden deliberately, so files are not compared.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pattern_index::PatternIndex;
use super::term_matching::{iter_subterms, subsumes_term};
use super::warning::LintWarning;
use crate::beliefs::builtins::get_clause_operation;
use crate::check::symbol_index::{ItemKind, NameKind, NameRole, describe_kind, join_spans};
use crate::check::workspace::{ParsedFile, Workspace};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::{AstPlan, AstQuery, AstRule, AstStepKind};
use crate::term::{Symbol, Term};

/// The predicates for which two consecutive identical queries may have different results.
pub(super) struct ImpurePredicates(FxHashSet<&'static str>);

impl ImpurePredicates {
    pub fn from_workspace(workspace: &Workspace) -> ImpurePredicates {
        let mut names = FxHashSet::from_iter(["rand", "random", "call"]);
        for symbols in workspace.documents.values().map(|document| &document.symbols) {
            let heads = symbols
                .occurrences
                .iter()
                .filter(|occurrence| occurrence.role == NameRole::Defines);
            let rule_heads =
                heads.filter(|head| symbols.items[head.item_index].kind == ItemKind::Clause);
            names.extend(rule_heads.map(|head| head.functor.name.as_str()));
        }
        ImpurePredicates(names)
    }

    fn is_used_in(&self, guard: &Term) -> bool {
        iter_subterms(guard).filter_map(Term::functor).any(|functor| {
            self.0.contains(functor.name.as_str()) || get_clause_operation(functor).is_some()
        })
    }
}

/// A rule or belief update in a list from which the first applicable one is selected.
struct RuleCandidate {
    head: Term,
    guard: Term,
    span: Span,
    /// Whether `head` represents the whole source head. If not, the rule cannot shadow another.
    is_exact: bool,
}

pub(super) fn check_unreachable_rules(
    workspace: &Workspace,
    document: &ParsedFile,
    impure: &ImpurePredicates,
    warnings: &mut Vec<Diagnostic>,
) {
    let tree = &document.tree;
    let to_rule = |head: &Term, guard: &AstQuery, span| RuleCandidate {
        head: head.clone(),
        guard: guard.to_term(&mut Term::clone),
        span,
        is_exact: true,
    };
    let updates = tree
        .updates
        .iter()
        .map(|update| to_rule(&update.head.value, &update.precondition, update.head.span));
    report_shadowed_rules(
        updates,
        describe_kind(NameKind::Update, document.language),
        impure,
        warnings,
    );
    let retried: FxHashSet<_> =
        workspace.documents.values().flat_map(|document| &document.symbols.retried).collect();
    let procedures = tree.pc_rules.iter().filter(|rule| {
        rule.priority.is_none()
            && rule.head.value.functor().is_some_and(|functor| !retried.contains(&functor))
    });
    let procedures = procedures.map(|rule| to_rule(&rule.head.value, &rule.guard, rule.head.span));
    report_shadowed_rules(procedures, "rule", impure, warnings);
    // A custom cycle may try the PR-rules in another order.
    let declared = workspace.systems.iter().flat_map(|system| &system.mas);
    if declared.flat_map(|mas| &mas.agents).all(|agent| agent.cycle.is_none()) {
        let repairs = tree.pr_rules.iter().filter(|rule| rule.priority.is_none());
        report_shadowed_rules(repairs.map(convert_pr_rule), "rule", impure, warnings);
    }
}

fn report_shadowed_rules(
    rules: impl Iterator<Item = RuleCandidate>,
    noun: &'static str,
    impure: &ImpurePredicates,
    warnings: &mut Vec<Diagnostic>,
) {
    let mut unguarded: PatternIndex<(Term, Span)> = PatternIndex::default();
    let mut guarded: FxHashMap<Term, Span> = FxHashMap::default();
    for RuleCandidate { head, guard, span, is_exact } in rules {
        let clause = Term::compound(Symbol::NECK, [head.clone(), guard.clone()]).renumbered();
        let earlier = unguarded
            .find_match(&head, |entry| subsumes_term(&entry.0, &head))
            .map(|entry| &entry.1);
        match earlier.or_else(|| guarded.get(&clause)) {
            Some(&earlier) => {
                warnings.push(LintWarning::ShadowedRule { noun, earlier }.to_diagnostic(span))
            }
            None if !is_exact => {}
            None if guard == Term::TRUE => unguarded.insert_pattern(&head, (head.clone(), span)),
            None if impure.is_used_in(&guard) => {}
            None => guarded.extend([(clause, span)]),
        }
    }
}

/// Encodes the head of `rule` as a list with an unbound tail, because it matches a plan prefix.
fn convert_pr_rule(rule: &AstRule<AstPlan>) -> RuleCandidate {
    let create_variable = |offset: usize| Term::Variable((rule.variables.len() + offset) as u32);
    let tag_terms = |tag: &str, parts: &[&Term]| {
        Term::compound(Symbol::new(tag), parts.iter().copied().cloned())
    };
    let (mut steps, mut is_exact) = (Vec::new(), true);
    for (index, step) in rule.head.iter().enumerate() {
        steps.push(match &step.value {
            AstStepKind::Update(call) | AstStepKind::Call(call) => call.clone(),
            AstStepKind::External { environment, action, result, timeout } => {
                tag_terms("@", &[&Term::from(*environment), action, result, timeout])
            }
            AstStepKind::Send(parts) => tag_terms("$send", &parts.each_ref()),
            other => {
                is_exact &=
                    matches!(other, AstStepKind::Variable(_)) && index + 1 == rule.head.len();
                create_variable(index + 1)
            }
        });
        // The steps after a plan variable have no fixed index.
        if matches!(step.value, AstStepKind::Variable(_)) {
            break;
        }
    }
    RuleCandidate {
        head: Term::list_with_tail(steps, create_variable(0)),
        guard: rule.guard.to_term(&mut Term::clone),
        span: join_spans(&rule.head).unwrap_or(rule.span),
        is_exact,
    }
}
