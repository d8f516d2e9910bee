//! The compiled forms of steps, tests and rules. Their variables are slots of a frame.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use super::Priority;
use crate::beliefs::{CompiledQuery, PredicateRef};
use crate::diagnostic::Span;
use crate::syntax::{BuiltInProcedure, GoalOperation, TestKind};
use crate::term::{Functor, Pattern, Symbol, Term};

/// The index of a step in `Program::steps`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StepIndex(pub(crate) u32);

impl std::ops::Add<u32> for StepIndex {
    type Output = StepIndex;

    #[inline(always)]
    fn add(self, count: u32) -> StepIndex {
        StepIndex(self.0 + count)
    }
}

/// A sequence of steps, as a range of `Program::steps`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) start: StepIndex,
    pub(crate) end: StepIndex,
    /// Whether one of these steps is a plan variable.
    pub(crate) has_plan_variables: bool,
}

impl Block {
    /// The block `start..end`, which has no plan variable.
    #[inline]
    pub(crate) fn new(start: StepIndex, end: StepIndex) -> Block {
        Block { start, end, has_plan_variables: false }
    }

    #[inline]
    pub(crate) fn iter_steps(
        self,
    ) -> impl DoubleEndedIterator<Item = StepIndex> + ExactSizeIterator {
        (self.start.0..self.end.0).map(StepIndex)
    }

    pub(crate) fn to_range(self) -> std::ops::Range<StepIndex> {
        self.start..self.end
    }
}

/// The body of a rule, or an initial plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CompiledBody {
    pub(crate) block: Block,
    /// The size of the frame, which the rule's head and guard share.
    pub(crate) slot_count: u32,
    /// The span of the whole rule or plan.
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) struct CompiledStep {
    pub(crate) action: Action,
    /// The operands of `action`, which are also matched against a PR-rule's head.
    pub(crate) arguments: Box<[Pattern]>,
    /// Two steps match if this is equal, their arguments unify and their blocks match.
    pub(crate) signature: StepSignature,
    /// The nested sequences.
    pub(crate) blocks: Box<[Block]>,
    /// The slots that `blocks` share with one another or with later steps.
    pub(crate) shared_slots: Box<[u32]>,
    pub(crate) source: Box<StepSource>,
}

impl CompiledStep {
    /// Returns the argument at `index` as a term in which each slot is a variable.
    pub(crate) fn build_argument(&self, index: usize) -> Term {
        self.arguments[index].build_term_lenient(&mut Term::Variable)
    }
}

/// The kind of a step's action, with the name and the number of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StepSignature {
    action: Discriminant<Action>,
    group: Option<Discriminant<GroupKind>>,
    /// The procedure, update, module or environment, if the step names one.
    name: Option<Symbol>,
    arity: usize,
}

impl StepSignature {
    pub(super) fn new(action: &Action, name: Option<Symbol>, arity: usize) -> StepSignature {
        let group = if let Action::Group(kind) = action { Some(discriminant(kind)) } else { None };
        StepSignature { action: discriminant(action), group, name, arity }
    }

    pub(crate) fn get_functor(self) -> Option<Functor> {
        Some(Functor { name: self.name?, arity: self.arity })
    }
}

/// The data that is needed only to display a step or to splice a plan around it.
#[derive(Clone)]
pub(crate) struct StepSource {
    pub(crate) span: Span,
    /// The source names of the frame's slots. Temporary slots come last and have none.
    pub(crate) names: Arc<[Symbol]>,
    /// The slots that occur in the step, nested plans included.
    pub(crate) slots: Box<[u32]>,
}

/// The operation of a step. The comments list the step's `arguments`.
#[derive(Clone)]
#[repr(u8)]
pub(crate) enum Action {
    Skip,
    /// The term to print.
    Print,
    /// `+a` or `-a`.
    Change(Box<[CompiledEffect]>),
    /// The arguments of the call. The field is an index into `Program::updates`.
    Update(usize),
    /// The arguments of the call. The field is an index into `Program::pc_rules`.
    Call(usize),
    Test(CompiledTest),
    /// The module, then the atoms.
    Goal {
        module: Option<Symbol>,
        operation: GoalOperation,
        queries: GoalQueries,
    },
    /// Receiver, performative, language, ontology, content.
    Send,
    /// Action, result, timeout.
    External(Symbol),
    Create {
        file: Symbol,
        module: Symbol,
    },
    Clone {
        original: Symbol,
        module: Symbol,
    },
    Release(Symbol),
    Execute(Symbol, CompiledTest),
    UpdateBeliefs(Symbol, Box<[CompiledEffect]>),
    If(CompiledTest),
    While(CompiledTest),
    /// A step that runs each of its blocks on a separate stack.
    Group(GroupKind),
    PlanVariable(u32),
    /// `wait`. If it is timed, the last argument is the number of rounds.
    Wait {
        test: Option<CompiledTest>,
        is_timed: bool,
    },
    /// The field is an index into `Extensions::searches`.
    Search(usize),
    /// The arguments of the call.
    BuiltIn(BuiltInProcedure),
}

impl Action {
    /// Returns whether the action needs an environment or the loader, which agents share.
    pub(super) fn needs_shared_resources(&self) -> bool {
        matches!(
            self,
            Action::External(_) | Action::Create { .. } | Action::BuiltIn(BuiltInProcedure::Spawn)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum GroupKind {
    Atomic,
    Choice,
    Parallel,
    /// The `parallel` of 2APL.
    Fork,
    /// `invariant` is an index into `Extensions::invariants`.
    Maintain {
        invariant: u32,
    },
    /// `procedure` indexes `Program::pc_rules`; `slot` holds the arguments of the current attempt.
    Retry {
        procedure: u32,
        slot: u32,
    },
}

impl GroupKind {
    /// Returns whether this kind is one of the extensions of 2APL.
    #[inline]
    pub(crate) fn is_extension(self) -> bool {
        !matches!(self, GroupKind::Atomic | GroupKind::Choice | GroupKind::Parallel)
    }
}

/// For each predicate of a goal, the query `p(A, B, ...)` whose slots are its arguments.
pub(crate) type GoalQueries = Arc<[CompiledQuery]>;

#[derive(Clone)]
pub(crate) struct CompiledEffect {
    pub(crate) is_addition: bool,
    pub(crate) predicate: PredicateRef,
    /// The atom to add, or the arguments of the atom to remove.
    pub(crate) parts: Box<[Pattern]>,
    /// Whether `predicate` is a core predicate, which no program may change.
    pub(crate) is_core: bool,
}

pub(crate) type CompiledTest = Box<[CompiledTestPart]>;

#[derive(Clone)]
pub(crate) struct CompiledTestPart {
    pub(crate) module: Option<Symbol>,
    pub(crate) kind: TestKind,
    pub(crate) query: CompiledQuery,
    /// If `query` is a conjunction, its literals that only the atoms of a goal can prove.
    pub(crate) atoms: Box<[(Functor, Pattern)]>,
}

#[derive(Clone)]
pub(crate) struct CompiledUpdate {
    pub(crate) parameters: Box<[Pattern]>,
    pub(crate) precondition: CompiledQuery,
    pub(crate) postcondition: Box<[CompiledEffect]>,
    pub(crate) slot_count: u32,
}

#[derive(Clone)]
pub(crate) struct PgRule {
    pub(crate) head: Option<PgHead>,
    pub(crate) guard: CompiledQuery,
    pub(crate) priority: Option<Priority>,
    pub(crate) body: CompiledBody,
}

#[derive(Clone)]
pub(crate) struct PgHead {
    /// The head as a query, which is evaluated on goals and on beliefs.
    pub(crate) query: CompiledQuery,
    /// The head as a Prolog term, from which an instance is built.
    pub(crate) instance: Pattern,
    /// Whether the head is one atom, which only a goal's atom can match.
    pub(crate) is_atom: bool,
}

#[derive(Clone)]
pub(crate) struct PcRule {
    /// The index among all PC-rules.
    pub(crate) index: u32,
    pub(crate) parameters: Box<[Pattern]>,
    pub(crate) guard: CompiledQuery,
    pub(crate) priority: Option<Priority>,
    pub(crate) body: CompiledBody,
}

#[derive(Clone)]
pub(crate) struct PrRule {
    /// `head` and `body` omit a trailing plan variable if `tail` represents it.
    pub(crate) head: Block,
    pub(crate) tail: PlanTail,
    pub(crate) guard: CompiledQuery,
    pub(crate) priority: Option<Priority>,
    pub(crate) body: CompiledBody,
}

/// How a PR-rule treats the steps after those that its head block matched. `Kept` does not move
/// them, so the cost of `action; Rest <- ... | ...; Rest` is independent of the plan's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlanTail {
    /// The head does not end in a plan variable.
    Unmatched,
    /// The head ends in a plan variable that occurs in the body only as its last step.
    Kept,
    /// The head ends in a plan variable that the body lacks.
    Discarded,
    /// The head block itself ends in a plan variable.
    Captured,
}
