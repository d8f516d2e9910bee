//! Reports names that a module uses but does not define, and goals that match no PG-rule.

use std::cell::OnceCell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::incidental_goals;
use super::pattern_index::PatternIndex;
use super::spelling::{SearchBudget, find_similar_name};
use super::term_matching::may_match;
use super::warning::{LintWarning, SimilarName};
use super::warning_candidates::WarningCandidates;
use crate::beliefs::builtins;
use crate::check::symbol_index::{
    NameKind, NameRole, Occurrence, describe_kind, is_built_in, join_spans, strip_strong_negation,
};
use crate::check::workspace::{AnalyzedModule, Workspace};
use crate::diagnostic::FileId;
use crate::syntax::{AstGoal, BuiltInProcedure, Language};
use crate::term::{Functor, Symbol};

/// The names that are defined in one module.
struct ModuleScope<'a> {
    workspace: &'a Workspace,
    module: &'a AnalyzedModule,
    /// The first occurrence that provides each name.
    provided: IndexMap<(NameKind, Functor), &'a Occurrence, FxBuildHasher>,
    /// The values of `provided`, keyed without the arity. Built at the first failed lookup.
    by_name: OnceCell<FxHashMap<(NameKind, Symbol), Vec<&'a Occurrence>>>,
    /// The atoms in the heads of PG-rules and in goal tests.
    goal_patterns: IndexMap<Functor, PatternIndex<&'a Occurrence>, FxBuildHasher>,
    has_dynamic_assert: bool,
    incidental_predicates: OnceCell<FxHashSet<Functor>>,
    budget: SearchBudget,
}

pub(super) fn check_undefined_names(
    workspace: &Workspace,
    module: &AnalyzedModule,
    candidates: &mut WarningCandidates,
) {
    let scope = ModuleScope::new(workspace, module);
    let mut cache: FxHashMap<(NameKind, Functor, bool), Option<LintWarning>> = FxHashMap::default();
    for occurrence in workspace.iter_occurrences(module) {
        let needs_definition =
            matches!(occurrence.role, NameRole::Uses | NameRole::Removes | NameRole::Revises);
        let is_user_defined =
            |functor| scope.provided.contains_key(&(NameKind::Predicate, functor));
        if occurrence.caller.is_some_and(is_user_defined) {
            candidates.record_result(occurrence.location, Some(occurrence.functor.name), None);
        } else if needs_definition
            && matches!(
                occurrence.kind,
                NameKind::Predicate | NameKind::Update | NameKind::Procedure
            )
        {
            let key = (occurrence.kind, occurrence.functor, occurrence.role == NameRole::Removes);
            let warning = cache.entry(key).or_insert_with(|| {
                scope.check_name(occurrence.kind, occurrence.functor, occurrence.role)
            });
            let is_suspect = warning.is_some() || scope.has_dynamic_assert;
            let builtin_warning =
                is_suspect.then(|| scope.check_builtin_call(occurrence)).flatten();
            let warning = builtin_warning.or_else(|| warning.clone());
            candidates.record_result(occurrence.location, Some(occurrence.functor.name), warning);
        }
    }
    check_handler_heads(workspace, module, candidates);
    for goal in workspace.iter_goals(module) {
        let span = join_spans(goal).unwrap_or_default();
        candidates.record_result(span.into(), None, scope.check_goal(goal));
    }
}

/// Reports a rule for `message` or `event` with the wrong arity, unless it is called
/// as a procedure.
fn check_handler_heads(
    workspace: &Workspace,
    module: &AnalyzedModule,
    candidates: &mut WarningCandidates,
) {
    let iter_procedures = |role| {
        workspace.iter_occurrences(module).filter(move |occurrence| {
            occurrence.kind == NameKind::Procedure && occurrence.role == role
        })
    };
    let called: FxHashSet<Functor> =
        iter_procedures(NameRole::Uses).map(|call| call.functor).collect();
    for &Occurrence { functor, location, .. } in iter_procedures(NameRole::Defines) {
        let (expected, head) = match functor.name.as_str() {
            "message" => (5, "message(From, Performative, Language, Ontology, Content)"),
            "event" => (2, "event(Event, Environment)"),
            _ => continue,
        };
        let has_wrong_arity = functor.arity != expected && !called.contains(&functor);
        let warning = has_wrong_arity.then_some(LintWarning::HandlerArity { functor, head });
        candidates.record_result(location, Some(functor.name), warning);
    }
}

impl<'a> ModuleScope<'a> {
    fn new(workspace: &'a Workspace, module: &'a AnalyzedModule) -> ModuleScope<'a> {
        let iter_symbols = || workspace.iter_documents(module).map(|document| &document.symbols);
        // A goal built at run time can call `assert` only if that word occurs in the source text.
        let mentions_assert = |file: &FileId| workspace.files.file(*file).text.contains("assert");
        let has_dynamic_assert = iter_symbols().any(|symbols| symbols.has_dynamic_assert)
            || iter_symbols().any(|symbols| symbols.has_dynamic_call)
                && module.files.iter().any(mentions_assert);
        let (provided, goal_patterns) = Default::default();
        let mut scope = ModuleScope {
            workspace,
            module,
            provided,
            goal_patterns,
            has_dynamic_assert,
            incidental_predicates: OnceCell::new(),
            by_name: OnceCell::new(),
            budget: SearchBudget::default(),
        };
        for occurrence in workspace.iter_occurrences(module) {
            if occurrence.provides_name() {
                scope.provided.entry((occurrence.kind, occurrence.functor)).or_insert(occurrence);
            } else if matches!(occurrence.role, NameRole::PgRuleHead | NameRole::TestsGoal) {
                let patterns = scope.goal_patterns.entry(occurrence.functor).or_default();
                patterns.insert_pattern(&occurrence.term, occurrence);
            }
        }
        scope
    }

    fn check_name(&self, kind: NameKind, functor: Functor, role: NameRole) -> Option<LintWarning> {
        let language = self.module.language;
        let is_predefined = |functor| match kind {
            NameKind::Predicate => {
                is_built_in(functor, language) && self.find_missing_library(functor).is_none()
            }
            NameKind::Procedure => {
                language == Language::TwoApl && BuiltInProcedure::from_functor(functor).is_some()
            }
            _ => false,
        };
        if self.provided.contains_key(&(kind, functor))
            || is_predefined(functor)
            || kind == NameKind::Predicate && self.has_dynamic_assert
            || self.workspace.may_define_unparsed(self.module, functor.name.as_str())
        {
            return None;
        }
        if let Some(library) = self
            .find_missing_library(functor)
            .filter(|_| kind == NameKind::Predicate && role == NameRole::Uses)
        {
            return Some(LintWarning::MissingImport { functor, library });
        }
        let find_span = |definition: &Occurrence| definition.find_span(&self.workspace.files);
        let is_goal = kind == NameKind::Predicate && self.goal_patterns.contains_key(&functor);
        let provided = || self.provided.values().copied();
        let overloads = self.get_name_index().get(&(kind, functor.name)).into_iter().flatten();
        let overloads = overloads.map(|other| (other.functor.arity, Some(find_span(other))));
        let built_in = (1..=4)
            .filter(|arity| is_predefined(Functor { arity: *arity, ..functor }))
            .map(|arity| (arity, None));
        let overload =
            overloads.chain(built_in).min_by_key(|(arity, _)| arity.abs_diff(functor.arity));
        if let Some((expected, definition)) = overload.filter(|_| !is_goal) {
            return Some(LintWarning::WrongArity {
                noun: describe_kind(kind, language),
                functor,
                expected,
                definition,
            });
        }
        // Updates and procedures differ only in the case of the first letter, so compare with both.
        let comparable = provided()
            .filter(|other| (other.kind == NameKind::Predicate) == (kind == NameKind::Predicate));
        let similar = self.find_similar_occurrence(functor.name, comparable);
        let similar = similar.map(|other| SimilarName {
            name: other.functor.name.to_string(),
            span: Some(find_span(other)),
        });
        Some(match kind {
            NameKind::Update => LintWarning::UndefinedUpdate { functor, language, similar },
            NameKind::Procedure => {
                let is_predicate = self.provided.contains_key(&(NameKind::Predicate, functor));
                LintWarning::UndefinedProcedure {
                    functor,
                    language,
                    similar: similar.filter(|_| !is_predicate),
                    is_predicate,
                }
            }
            _ => LintWarning::UndefinedPredicate {
                functor,
                similar,
                is_goal,
                is_removed: role == NameRole::Removes,
            },
        })
    }

    /// Reports a call that raises `existence_error`, of a built-in that is unsupported or not imported.
    fn check_builtin_call(&self, call: &Occurrence) -> Option<LintWarning> {
        let (functor, library) = (call.functor, self.find_missing_library(call.functor));
        let is_provided = |functor| self.provided.contains_key(&(NameKind::Predicate, functor));
        let mut documents = self.workspace.iter_documents(self.module);
        let is_raised = (call.kind, call.role) == (NameKind::Predicate, NameRole::Uses)
            && (library.is_some() || !is_built_in(functor, self.module.language))
            && builtins::matches_builtin(&call.term, self.has_dynamic_assert, &is_provided)
            && !is_provided(functor)
            && !self.goal_patterns.contains_key(&functor)
            && !documents.any(|document| document.symbols.flags.contains(&functor))
            && !self.workspace.may_define_unparsed(self.module, functor.name.as_str());
        is_raised.then_some(LintWarning::MissingBuiltin { functor, library })
    }

    fn get_name_index(&self) -> &FxHashMap<(NameKind, Symbol), Vec<&'a Occurrence>> {
        self.by_name.get_or_init(|| {
            let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (&(kind, functor), &occurrence) in &self.provided {
                by_name.entry((kind, functor.name)).or_default().push(occurrence);
            }
            by_name
        })
    }

    fn find_missing_library(&self, functor: Functor) -> Option<&'static str> {
        let documents = self.workspace.iter_documents(self.module);
        let mut imported = documents.flat_map(|document| &document.symbols.libraries);
        builtins::get_required_library(functor)
            .filter(|library| !imported.any(|name| name.as_str() == *library))
    }

    fn find_similar_occurrence(
        &self,
        name: Symbol,
        known: impl Iterator<Item = &'a Occurrence>,
    ) -> Option<&'a Occurrence> {
        self.budget.consume_search()?;
        find_similar_name(name.as_str(), known.map(|other| (other.functor.name.as_str(), other)))
    }

    /// One atom of `goal` that matches a rule suffices: the rule's plan may achieve the others.
    fn check_goal(&self, goal: &AstGoal) -> Option<LintWarning> {
        let mut closest = None;
        for atom in goal {
            let atom = strip_strong_negation(&atom.value);
            let functor = atom.functor()?;
            let heads = self.goal_patterns.get(&functor);
            if heads.is_some_and(|heads| heads.has_match(atom, |head| may_match(&head.term, atom)))
                || self.workspace.may_define_unparsed(self.module, functor.name.as_str())
            {
                return None;
            }
            let iter_rule_heads = || {
                let patterns = self.goal_patterns.values().flat_map(PatternIndex::get_items);
                patterns.copied().filter(|head| head.role == NameRole::PgRuleHead)
            };
            closest = closest
                .or_else(|| iter_rule_heads().find(|head| head.functor.name == functor.name))
                .or_else(|| self.find_similar_occurrence(functor.name, iter_rule_heads()));
        }
        let incidental_predicates = self
            .incidental_predicates
            .get_or_init(|| incidental_goals::collect_predicates(self.workspace, self.module));
        let mut functors =
            goal.iter().filter_map(|atom| strip_strong_negation(&atom.value).functor());
        if closest.is_none() && functors.all(|functor| incidental_predicates.contains(&functor)) {
            return None;
        }
        let words = Vec::from_iter(self.workspace.files.text(join_spans(goal)?).split_whitespace());
        let closest = closest.map(|head| head.location.enclosing_span);
        Some(LintWarning::UnmatchedGoal { goal: words.join(" "), closest })
    }
}
