//! The compiled forms of the extensions of 2APL.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, CompiledTest, CompiledUpdate, GoalQueries};
use crate::beliefs::CompiledQuery;
use crate::diagnostic::Span;
use crate::syntax::{self, GoalVerb, Spanned};
use crate::term::{Functor, Pattern, Symbol, Term};

/// The extensions that a program uses. For most programs it is empty.
#[derive(Clone, Default)]
pub(crate) struct Extensions {
    /// In the order in which they are applied.
    pub(crate) goal_rules: Vec<CompiledGoalRule>,
    /// The indexes of the `drop` and `suspend` rules, by the predicate of their first atom.
    pub(crate) goal_rules_by_atom: FxHashMap<Functor, Vec<u32>>,
    /// The `(is_addition, predicate)` pairs for which a belief-change rule exists.
    pub(crate) handled_changes: FxHashSet<(bool, Functor)>,
    pub(crate) invariants: Vec<CompiledTest>,
    pub(crate) searches: Vec<CompiledSearch>,
    pub(super) has_waits: bool,
    /// Whether any PG-rule, PC-rule or PR-rule, respectively, has a priority.
    pub(crate) has_pg_priorities: bool,
    pub(crate) has_pc_priorities: bool,
    pub(crate) has_pr_priorities: bool,
}

#[derive(Clone)]
pub(crate) struct CompiledGoalRule {
    /// The index among the goal rules in source order.
    pub(crate) index: u32,
    pub(crate) verb: GoalVerb,
    pub(crate) atoms: Box<[Pattern]>,
    pub(crate) queries: GoalQueries,
    pub(crate) test: CompiledTest,
    pub(crate) slot_count: u32,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) enum Priority {
    Constant(Term),
    /// A query that binds the given slot to the priority.
    Computed(Box<CompiledQuery>, u32),
}

#[derive(Clone)]
pub(crate) struct CompiledSearch {
    pub(crate) goal: CompiledQuery,
    /// Whether the step's last argument is unified with the list of actions found.
    pub(crate) binds_result: bool,
    pub(crate) operators: Vec<SearchOperator>,
    pub(super) using: Vec<Spanned<Symbol>>,
    pub(super) span: Span,
}

/// A belief update that a search may use.
#[derive(Clone)]
pub(crate) struct SearchOperator {
    pub(crate) name: Symbol,
    pub(crate) update: CompiledUpdate,
    /// A one-step block that calls `update`, with the slots as its arguments.
    pub(crate) call: Block,
    pub(crate) variables: syntax::Variables,
}

impl Extensions {
    /// Returns whether a plan can wait or be suspended.
    pub(crate) fn can_block_plans(&self) -> bool {
        self.has_waits || self.goal_rules.iter().any(|rule| rule.verb == GoalVerb::Suspend)
    }

    /// Returns whether each plan must record the goal for which it was created.
    pub(crate) fn should_track_goals(&self) -> bool {
        self.has_pg_priorities || !self.goal_rules.is_empty()
    }
}
