//! A running plan.

use indexmap::IndexSet;

use super::ids::{PlanId, RuleId};
use super::stack::Stack;
use crate::agent::Failure;
use crate::program::Dialect;
use crate::term::{Bindings, Symbol, Term, combine_hashes};

/// A plan in a plan base. [`Module::format_plan`](crate::agent::Module::format_plan) formats it.
#[derive(Clone, Default)]
pub struct Plan {
    pub(crate) id: PlanId,
    pub(crate) stack: Stack,
    /// The variables that are shared between frames.
    pub(crate) cells: Bindings,
    pub(crate) origin: Option<PlanOrigin>,
    /// The latest failure of the first step. Cleared when the plan acts or is rewritten.
    pub(crate) failure: Option<Failure>,
    pub(crate) step_state: StepState,
    /// `cells` is compacted once its length exceeds this value by `MIN_CELLS_TO_COMPACT`.
    compact_threshold: u32,
}

/// The state that the first step of a plan, or of a `parallel` branch, keeps between cycles.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum StepState {
    #[default]
    Initial,
    /// The environment has refused this external action `count` consecutive times.
    Rejected { count: u64 },
    /// This `wait` has begun.
    Waiting(Deadline),
    /// This `search for` found no plan in this version of the beliefs.
    SearchFailed { belief_version: u64 },
}

/// The round in which a `wait` times out. An earlier deadline compares less.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    Round(u64),
    #[default]
    Never,
}

impl Deadline {
    pub(crate) fn to_round(self) -> Option<u64> {
        if let Deadline::Round(round) = self { Some(round) } else { None }
    }
}

/// The minimum number of new cells that justifies a compaction.
const MIN_CELLS_TO_COMPACT: u32 = 64;

impl Plan {
    /// Returns the plan's number. A module numbers its plans from 1, in order of creation.
    pub fn number(&self) -> u64 {
        self.id.0
    }

    /// Returns the failure of the latest execution of the first step, if it failed.
    pub fn get_failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// Returns the instance of the head of the PG-rule that created the plan, as a Prolog goal.
    pub fn get_goal_instance(&self) -> Option<&Term> {
        self.origin.as_ref()?.instance.as_ref()
    }

    /// Empties the plan, keeping its allocations.
    #[inline]
    pub(crate) fn clear_contents(&mut self) {
        self.stack.truncate_frames(0);
        self.cells.clear_cells();
        if self.origin.is_some() || self.failure.is_some() {
            (self.origin, self.failure) = (None, None);
        }
        (self.step_state, self.compact_threshold) = (StepState::Initial, 0);
    }

    /// Drops the unreachable cells, once there are enough cells to amortize the traversal.
    #[inline]
    pub(crate) fn compact_cells_if_due(&mut self) {
        if self.cells.get_top() > self.compact_threshold + MIN_CELLS_TO_COMPACT {
            self.compact_cells();
        }
    }

    #[inline(never)]
    fn compact_cells(&mut self) {
        let (mut live_cells, mut cost) = (IndexSet::with_hasher(rustc_hash::FxBuildHasher), 0u32);
        self.stack.for_each_slot(&mut |slot| {
            let mut size = 1;
            if let Some(value) = slot
                && !value.is_ground()
            {
                *value = self.cells.export_term(value, &mut |cell| {
                    Term::Variable(live_cells.insert_full(cell).0 as u32)
                });
                size = if value.is_ground() { 1 } else { value.size() };
            }
            cost = cost.saturating_add(size);
        });
        self.cells.clear_cells();
        self.cells.allocate_cells(live_cells.len() as u32);
        self.compact_threshold = cost.saturating_mul(2).min(u32::MAX / 2);
    }
}

/// The PG-rule that created a plan, and the instance of its head.
#[derive(Clone)]
pub(crate) struct PlanOrigin {
    pub(crate) rule: RuleId,
    pub(crate) instance: Option<Term>,
    pub(crate) claim: Claim,
}

/// The uniqueness key of a PG-rule instance: at most one plan of a module has each claim.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Claim {
    /// `None` if all rules share one plan per instance.
    rule: Option<RuleId>,
    atom_set: Term,
}

/// Hashes one word, because every PG-rule application looks up a claim.
impl std::hash::Hash for Claim {
    #[inline]
    fn hash<State: std::hash::Hasher>(&self, state: &mut State) {
        state.write_u32(self.to_signal());
    }
}

impl Claim {
    /// Returns the signal that is sent when the claim is released.
    #[inline]
    pub(crate) fn to_signal(&self) -> u32 {
        combine_hashes(self.rule.map_or(0, |rule| rule.0), self.atom_set.get_structural_hash())
    }
}

impl PlanOrigin {
    pub(crate) fn from_headless_rule(rule: RuleId) -> PlanOrigin {
        PlanOrigin { rule, instance: None, claim: Claim { rule: Some(rule), atom_set: Term::NIL } }
    }

    pub(crate) fn new(rule: RuleId, instance: Term, dialect: &Dialect) -> PlanOrigin {
        let claim_rule = (!dialect.one_plan_per_instance).then_some(rule);
        let claim = Claim { rule: claim_rule, atom_set: to_atom_set(&instance) };
        PlanOrigin { rule, claim, instance: Some(instance) }
    }

    /// Returns the atoms of the goal instance.
    pub(crate) fn get_atoms(&self) -> &[Term] {
        match &self.claim.atom_set {
            Term::Compound(set) if set.get_name() == Symbol::TUPLE => set.get_arguments(),
            atom => std::slice::from_ref(atom),
        }
    }
}

/// Returns a canonical term for the conjuncts of `instance`, independent of their order.
fn to_atom_set(instance: &Term) -> Term {
    if instance.as_compound::<2>(Symbol::COMMA).is_none() {
        return instance.clone();
    }
    let is_atom = |term: &&Term| term.as_compound::<4>(Symbol::FOLD).is_none();
    let mut atoms: Vec<Term> = instance.iter_conjuncts().filter(is_atom).cloned().collect();
    atoms.sort();
    atoms.dedup();
    if let [atom] = &atoms[..] { atom.clone() } else { Term::compound(Symbol::TUPLE, atoms) }
}
