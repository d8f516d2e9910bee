//! Finds goals that can be achieved as a side effect of other plans, and so need no PG-rule.

use rustc_hash::FxHashSet;

use crate::check::symbol_index::{ItemKind, NameKind, NameRole, Occurrence};
use crate::check::workspace::{AnalyzedModule, Workspace};
use crate::term::Functor;

/// Returns the predicates that `module` can make true without a plan for a goal: those added by
/// its initial plans, reactive rules and procedures. If no PG-rule has a goal in its head, the
/// predicates derived by its Prolog rules are included.
pub(super) fn collect_predicates(
    workspace: &Workspace,
    module: &AnalyzedModule,
) -> FxHashSet<Functor> {
    let filter_occurrences = |kind, role| {
        workspace
            .iter_occurrences(module)
            .filter(move |occurrence| occurrence.kind == kind && occurrence.role == role)
    };
    let is_goal_independent = |occurrence: &&Occurrence| {
        let item = workspace.get_item(occurrence);
        item.kind != ItemKind::Update && (item.kind != ItemKind::PgRule || item.title.is_none())
    };
    let called: FxHashSet<Functor> = filter_occurrences(NameKind::Update, NameRole::Uses)
        .filter(is_goal_independent)
        .map(|call| call.functor)
        .collect();
    let get_item_key =
        |occurrence: &Occurrence| (occurrence.location.enclosing_span.file, occurrence.item_index);
    let updates = filter_occurrences(NameKind::Update, NameRole::Defines)
        .filter(|occurrence| called.contains(&occurrence.functor));
    let updates: FxHashSet<_> = updates.map(get_item_key).collect();
    let added = filter_occurrences(NameKind::Predicate, NameRole::Adds).filter(|occurrence| {
        is_goal_independent(occurrence) || updates.contains(&get_item_key(occurrence))
    });
    let mut predicates: FxHashSet<Functor> = added.map(|occurrence| occurrence.functor).collect();
    if !predicates.is_empty()
        && filter_occurrences(NameKind::Predicate, NameRole::PgRuleHead).next().is_none()
    {
        let heads = filter_occurrences(NameKind::Predicate, NameRole::Defines);
        let rule_heads = heads.filter(|head| workspace.get_item(head).kind == ItemKind::Clause);
        predicates.extend(rule_heads.map(|head| head.functor));
    }
    predicates
}
