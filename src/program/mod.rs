//! Compiled programs. Both languages compile to one [`Program`], which its modules share.

mod code;
mod consult;
mod dialect;
mod extensions;
pub(crate) mod loader;
mod lower;
mod plan_predicates;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) use code::*;
pub(crate) use dialect::Dialect;
pub(crate) use extensions::{
    CompiledGoalRule, CompiledSearch, Extensions, Priority, SearchOperator,
};
pub use loader::InMemory;
pub(crate) use loader::{LoadedSource, Loader, ReadError, SourceProvider};
pub(crate) use lower::queries::compile_user_query;
pub(crate) use plan_predicates::PLAN_PREDICATES;

use crate::beliefs::BeliefBase;
use crate::diagnostic::FileId;
use crate::syntax::{self, Language};
use crate::term::{Functor, Operators, Symbol, Term};

/// A program with its includes, ready to run.
#[derive(Clone, Default)]
pub struct Program {
    language: Language,
    has_errors: bool,
    expects_wrapped_results: bool,
    operators: Operators,
    files: Vec<(FileId, syntax::AstFile)>,
    /// The syntax of each of `steps`, without inner plans. Only display and tools read it.
    step_syntax: Vec<syntax::AstStepKind>,
    pub(crate) beliefs: BeliefBase,
    pub(crate) goals: Vec<(Box<[Term]>, GoalQueries)>,
    pub(crate) plans: Vec<CompiledBody>,
    /// All steps. A sequence is a range of them.
    pub(crate) steps: Vec<CompiledStep>,
    pub(crate) updates: RuleTable<CompiledUpdate>,
    pub(crate) pg_rules: Vec<PgRule>,
    /// The PG-rules whose head needs a goal with an atom of this predicate.
    pub(crate) pg_rules_by_atom: FxHashMap<Functor, Vec<u32>>,
    /// The PG-rules whose head may match any goal.
    pub(crate) pg_rules_for_any_goal: Vec<u32>,
    pub(crate) pc_rules: RuleTable<PcRule>,
    pub(crate) pr_rules: Vec<PrRule>,
    pub(crate) extensions: Extensions,
    /// Whether any step needs an environment or the loader. If not, any thread can run the program.
    pub(crate) needs_shared_resources: bool,
}

/// Rules by the functor of their head, each list in source order. A step stores the index of its
/// list, so a call needs no hash lookup.
pub(crate) type RuleTable<Rule> = IndexMap<Functor, Vec<Rule>, FxBuildHasher>;

impl Program {
    /// The indexes in `pc_rules` of the rules for messages and for events.
    pub(crate) const MESSAGE_RULES: usize = 0;
    pub(crate) const EVENT_RULES: usize = 1;

    /// Returns the source language.
    pub fn get_language(&self) -> Language {
        self.language
    }

    /// Returns whether loading reported an error. If so, the program has only its valid parts.
    pub fn has_errors(&self) -> bool {
        self.has_errors
    }

    /// Returns whether the source contains a term `actionresult(...)`.
    #[inline]
    pub fn expects_wrapped_results(&self) -> bool {
        self.expects_wrapped_results
    }

    /// Iterates over the actions that the program performs on the environment `name`.
    pub fn iter_external_actions(&self, name: Symbol) -> impl Iterator<Item = Term> {
        self.steps.iter().filter_map(move |step| match step.action {
            Action::External(written) if self.get_dialect().matches_environment(written, name) => {
                Some(step.build_argument(0))
            }
            _ => None,
        })
    }

    /// Returns the operator table of the program's Prolog text.
    pub fn get_operators(&self) -> &Operators {
        &self.operators
    }

    /// Returns the syntax trees in load order. Each keeps only the first ground fact per predicate.
    pub fn get_files(&self) -> &[(FileId, syntax::AstFile)] {
        &self.files
    }

    /// Returns the initial beliefs of a module.
    pub fn get_beliefs(&self) -> &BeliefBase {
        &self.beliefs
    }

    /// Returns the indexes of the PG-rules that may match a goal of `atoms`, possibly repeated.
    pub(crate) fn find_candidate_pg_rules(&self, atoms: &[Term]) -> impl Iterator<Item = u32> {
        let by_atom = atoms.iter().filter_map(|atom| self.pg_rules_by_atom.get(&atom.functor()?));
        by_atom.flatten().chain(&self.pg_rules_for_any_goal).copied()
    }

    #[inline]
    pub(crate) fn get_dialect(&self) -> &'static Dialect {
        Dialect::from_language(self.language)
    }

    #[inline]
    pub(crate) fn get_step(&self, index: StepIndex) -> &CompiledStep {
        &self.steps[index.0 as usize]
    }

    /// Returns the step at `index` as it is written, without its inner plans.
    pub(crate) fn get_step_syntax(&self, index: StepIndex) -> &syntax::AstStepKind {
        &self.step_syntax[index.0 as usize]
    }

    /// Appends `steps` as one sequence, and computes the `shared_slots` of each.
    fn push_block(&mut self, mut steps: Vec<CompiledStep>) -> Block {
        let mut later_slots = BTreeSet::new();
        for step in steps.iter_mut().rev() {
            let is_concurrent = matches!(step.action, Action::Group(GroupKind::Parallel));
            if !step.blocks.is_empty() {
                let slots = step.source.slots.iter().copied();
                step.shared_slots =
                    slots.filter(|slot| is_concurrent || later_slots.contains(slot)).collect();
            }
            later_slots.extend(step.source.slots.iter().copied());
        }
        let has_plan_variables =
            steps.iter().any(|step| matches!(step.action, Action::PlanVariable(_)));
        let start = self.steps.len() as u32;
        self.steps.extend(steps);
        Block {
            start: StepIndex(start),
            end: StepIndex(self.steps.len() as u32),
            has_plan_variables,
        }
    }
}
