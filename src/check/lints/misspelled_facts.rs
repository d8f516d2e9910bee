//! Reports facts that are added under a misspelled name.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::spelling::{SearchBudget, find_similar_name};
use super::warning::{LintWarning, SimilarName};
use super::warning_candidates::WarningCandidates;
use crate::check::symbol_index::{ItemKind, NameKind, NameRole, Occurrence};
use crate::check::workspace::{AnalyzedModule, Workspace};
use crate::term::Functor;

/// An unread fact may exist for a test or for the final state. It is therefore reported only if its
/// name is at edit distance 1 from a goal or a removed fact that is never added.
pub(super) fn check_added_facts(
    workspace: &Workspace,
    module: &AnalyzedModule,
    candidates: &mut WarningCandidates,
) {
    let iter_predicates = || {
        workspace
            .iter_occurrences(module)
            .filter(|occurrence| occurrence.kind == NameKind::Predicate)
    };
    let (mut read, mut provided) = (FxHashSet::default(), FxHashSet::default());
    let mut missing: IndexMap<Functor, &Occurrence, FxBuildHasher> = IndexMap::default();
    for occurrence in iter_predicates() {
        let is_rule = || workspace.get_item(occurrence).kind == ItemKind::Clause;
        if occurrence.role == NameRole::Adds || occurrence.role == NameRole::Defines && is_rule() {
            provided.insert(occurrence.functor);
        }
        if occurrence.role != NameRole::Adds {
            read.insert(occurrence.functor);
        }
        if matches!(occurrence.role, NameRole::PgRuleHead | NameRole::Removes) {
            missing.entry(occurrence.functor).or_insert(occurrence);
        }
    }
    missing.retain(|functor, _| !provided.contains(functor));
    let budget = SearchBudget::default();
    let check_fact = |added: Functor| {
        let name = added.name.as_str();
        if read.contains(&added)
            || missing.is_empty()
            || workspace.may_define_unparsed(module, name)
        {
            return None;
        }
        budget.consume_search()?;
        let others = missing.values().filter(|other| other.functor.arity == added.arity);
        let closest =
            find_similar_name(name, others.map(|other| (other.functor.name.as_str(), other)))?;
        let closest_name = closest.functor.name.as_str();
        // `-bake(X); +baked(X)` is not a typo.
        let is_participle =
            closest.role == NameRole::Removes && name.strip_suffix('d') == Some(closest_name);
        let is_typo = crate::diagnostic::compute_edit_distance(name, closest_name) == 1
            && !is_participle
            && !workspace.may_define_unparsed(module, closest_name);
        let similar = SimilarName {
            name: closest_name.into(),
            span: Some(closest.find_span(&workspace.files)),
        };
        is_typo.then_some(LintWarning::MisspelledFact { functor: added, similar })
    };
    let mut cache: FxHashMap<Functor, Option<LintWarning>> = FxHashMap::default();
    for occurrence in iter_predicates().filter(|occurrence| occurrence.role == NameRole::Adds) {
        let Occurrence { functor, location, .. } = *occurrence;
        let warning = cache.entry(functor).or_insert_with(|| check_fact(functor));
        candidates.record_result(location, Some(functor.name), warning.clone());
    }
}
