//! Formatting of running plans and steps as source text.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::agent::state::sequence_view::{SequenceItem, split_first_item};
use crate::agent::state::stack::{Slot, Stack, resolve_slot};
use crate::agent::{Module, Plan};
use crate::diagnostic::Span;
use crate::program::{Block, CompiledStep, Program, StepIndex};
use crate::syntax::{self, AstStepKind, Printer, Spanned};
use crate::term::arithmetic::BinaryOp;
use crate::term::{Bindings, Pattern, Symbol, Term, TermBuffer, ensure_stack_capacity};

/// The maximum number of frames (unfinished calls, branches and loops) displayed per plan.
const MAX_DISPLAYED_FRAMES: usize = 100_000;

/// A step of a program, with the values of its variables. `Display` formats it on demand, with
/// `...` for each nested plan.
#[derive(Clone)]
pub struct StepInstance {
    program: Arc<Program>,
    step: StepIndex,
    slots: Box<[Term]>,
}

impl StepInstance {
    /// Returns the first step of `stack`.
    pub(crate) fn from_stack(
        program: &Arc<Program>,
        stack: &Stack,
        cells: &Bindings,
    ) -> Option<StepInstance> {
        let frame = stack.frames.last()?;
        let slots = &stack.slots[frame.base..];
        let slots = (0..slots.len() as u32).map(|index| resolve_slot(slots, index, cells));
        Some(StepInstance { program: program.clone(), step: frame.next, slots: slots.collect() })
    }

    /// Returns the action that `plan` will execute next.
    pub(crate) fn from_plan(program: &Arc<Program>, plan: &Plan) -> Option<StepInstance> {
        StepInstance::from_stack(program, plan.stack.get_innermost_stack(), &plan.cells)
    }

    /// Returns the source span of the step.
    pub fn get_span(&self) -> Span {
        self.program.get_step(self.step).source.span
    }

    /// Returns the syntax of the step, without its nested plans.
    pub fn get_syntax(&self) -> &AstStepKind {
        self.program.get_step_syntax(self.step)
    }

    pub(super) fn get_step(&self) -> &CompiledStep {
        self.program.get_step(self.step)
    }

    /// Returns the name and the value of each variable of [`Self::get_syntax`].
    pub(crate) fn get_variables(&self) -> (Vec<Symbol>, Vec<Term>) {
        let names = self.get_step().source.names.to_vec();
        let values = Term::compound(Symbol::TUPLE, self.slots.iter().take(names.len()).cloned());
        (names, values.renumbered().arguments().to_vec())
    }

    /// Returns the built-in procedure that the step calls, if any.
    pub fn get_built_in(&self) -> Option<syntax::BuiltInProcedure> {
        match self.program.get_step(self.step).action {
            crate::program::Action::BuiltIn(built_in) => Some(built_in),
            _ => None,
        }
    }

    /// Returns the step with its values substituted and folded, and its unbound variables' names.
    pub fn instantiate_syntax(&self) -> (AstStepKind, Vec<Symbol>) {
        let mut namer = VariableNamer::default();
        (namer.instantiate_step(&self.program, self.step, &self.slots), namer.names)
    }

    fn format_step(&self) -> String {
        let (step, names) = self.instantiate_syntax();
        Printer { language: self.program.get_language(), names: &names }.format_step(&step)
    }
}

impl fmt::Display for StepInstance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.format_step())
    }
}

impl fmt::Debug for StepInstance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Module {
    /// Formats the remaining steps of `plan`, a plan of this module, on one line. The text ends in
    /// `...` if the plan has too many frames to display.
    pub fn format_plan(&self, plan: &Plan) -> String {
        let mut is_truncated = false;
        let (steps, names) = self.build_plan_syntax(plan, &mut is_truncated);
        let text =
            Printer { language: self.program.get_language(), names: &names }.format_plan(&steps);
        if is_truncated { text + "; ..." } else { text }
    }

    /// Returns the remaining steps of `plan`, a plan of this module, and its variables' names.
    pub fn to_plan_syntax(&self, plan: &Plan) -> (syntax::AstPlan, Vec<Symbol>) {
        self.build_plan_syntax(plan, &mut false)
    }

    fn build_plan_syntax(
        &self,
        plan: &Plan,
        is_truncated: &mut bool,
    ) -> (syntax::AstPlan, Vec<Symbol>) {
        let mut front = plan.stack.copy_top_frames(MAX_DISPLAYED_FRAMES, is_truncated);
        let sequence = front.build_sequence(usize::MAX, &mut plan.cells.clone());
        let mut namer = VariableNamer::default();
        (namer.instantiate_sequence(sequence, false, &self.program), namer.names)
    }

    /// Returns the action that `plan`, a plan of this module, will execute next.
    pub fn get_next_step(&self, plan: &Plan) -> Option<StepInstance> {
        StepInstance::from_plan(&self.program, plan)
    }
}

/// Caches the latest text of each step. A step is usually formatted as part of its plan and again
/// when it is executed, often with the same values.
#[derive(Default)]
pub(crate) struct StepTextCache(FxHashMap<(usize, StepIndex, bool), CachedStepText>);

struct CachedStepText {
    /// Prevents reuse of the program's address, which is part of the cache key.
    _program: Arc<Program>,
    /// The values of the slots that occur in the step.
    values: Vec<Term>,
    text: Arc<str>,
}

impl StepTextCache {
    /// Returns the `Display` text of `step`.
    pub(crate) fn format_short_step(&mut self, step: &StepInstance) -> Arc<str> {
        let get_value = |slot| step.slots[slot as usize].clone();
        self.get_or_format_text(&step.program, (step.step, false), get_value, || step.format_step())
    }

    /// Formats the step `index` with its nested plans. Each value in `slots` must be ground.
    pub(crate) fn format_full_step(
        &mut self,
        program: &Arc<Program>,
        index: StepIndex,
        slots: &[Slot],
    ) -> Arc<str> {
        let step = program.get_step(index);
        let value = |slot: u32| slots[slot as usize].clone().unwrap_or(Term::Variable(slot));
        self.get_or_format_text(program, (index, !step.blocks.is_empty()), value, || {
            let (mut namer, values) =
                (VariableNamer::default(), (0..slots.len() as u32).map(value));
            let syntax = if step.blocks.is_empty() {
                namer.instantiate_step(program, index, &TermBuffer::from_iter(values))
            } else {
                let values = Term::compound(Symbol::TUPLE, values);
                let item = SequenceItem::Steps(Block::new(index, index + 1), values);
                namer.instantiate_item(&item, program).value
            };
            Printer { language: program.get_language(), names: &namer.names }.format_step(&syntax)
        })
    }

    fn get_or_format_text(
        &mut self,
        program: &Arc<Program>,
        (step, with_plans): (StepIndex, bool),
        get_value: impl Fn(u32) -> Term,
        format_text: impl FnOnce() -> String,
    ) -> Arc<str> {
        let values = || program.get_step(step).source.slots.iter().map(|slot| get_value(*slot));
        let key = (Arc::as_ptr(program).addr(), step, with_plans);
        let new_entry = || CachedStepText {
            _program: program.clone(),
            values: Vec::new(),
            text: Arc::default(),
        };
        let entry = self.0.entry(key).or_insert_with(new_entry);
        if entry.text.is_empty()
            || !values().zip(&entry.values).all(|(value, cached)| value == *cached)
        {
            entry.values.clear();
            entry.values.extend(values());
            entry.text = format_text().into();
        }
        entry.text.clone()
    }
}

/// Renumbers the variables of displayed steps, and names each after a slot that holds it.
#[derive(Default)]
pub(crate) struct VariableNamer {
    numbers: FxHashMap<u32, u32>,
    pub(crate) names: Vec<Symbol>,
    /// The cell of each variable occurrence, in display order.
    pub(crate) occurrences: Vec<u32>,
}

impl VariableNamer {
    pub(crate) fn instantiate_sequence(
        &mut self,
        mut sequence: Term,
        in_atomic_block: bool,
        program: &Program,
    ) -> syntax::AstPlan {
        let mut steps = Vec::new();
        while let Some((item, rest)) = split_first_item(&sequence, in_atomic_block, program) {
            steps.push(ensure_stack_capacity(|| self.instantiate_item(&item, program)));
            sequence = rest;
        }
        steps
    }

    fn instantiate_item(&mut self, item: &SequenceItem, program: &Program) -> syntax::AstStep {
        let step = program.get_step(item.get_step_index());
        let value = self.instantiate_step(program, item.get_step_index(), item.get_slots());
        let inner = item.get_inner_sequences(program).into_iter();
        let value = value.with_plans(
            inner.map(|inner| self.instantiate_sequence(inner, item.is_atomic(program), program)),
        );
        Spanned { value, span: step.source.span }
    }

    fn instantiate_step(
        &mut self,
        program: &Program,
        index: StepIndex,
        slots: &[Term],
    ) -> AstStepKind {
        let (step, mut syntax) = (program.get_step(index), program.get_step_syntax(index).clone());
        syntax.visit_terms(&mut |term| {
            let mut value = |slot: u32| {
                let value = &slots[slot as usize];
                let name = step
                    .source
                    .names
                    .get(slot as usize)
                    .filter(|_| matches!(value, Term::Variable(_)));
                value.substitute(&mut |cell| self.rename_variable(cell, name.copied()))
            };
            let is_flat = !matches!(term, Term::Compound(compound) if BinaryOp::from_foldable_name(compound.get_name()).is_some())
                && term.arguments().iter().all(|argument| argument.arguments().is_empty());
            let folded = if is_flat { None } else { Pattern::with_folding(term).build_term(&mut value).ok() };
            *term = folded.unwrap_or_else(|| term.substitute(&mut value));
        });
        syntax
    }

    fn rename_variable(&mut self, cell: u32, name: Option<Symbol>) -> Term {
        self.occurrences.push(cell);
        Term::Variable(*self.numbers.entry(cell).or_insert_with(|| {
            self.names.push(name.unwrap_or_else(|| Symbol::new("_")));
            self.names.len() as u32 - 1
        }))
    }
}
