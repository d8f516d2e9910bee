//! A view of a plan as a sequence of steps, for matching and formatting.
//!
//! A sequence is a Prolog list of items that refer to shared code. A plan variable can therefore
//! hold a sequence in its slot, and ordinary substitution and renaming apply to it.

use super::stack::{ActiveGroup, Slot, Stack, share_slot};
use crate::program::{Action, Block, CompiledStep, GroupKind, Program, StepIndex};
use crate::term::{Bindings, Symbol, Term, ensure_stack_capacity};

/// An element of a sequence.
#[derive(Clone)]
pub(crate) enum SequenceItem {
    /// Steps that have not begun, and the tuple of their slots.
    Steps(Block, Term),
    /// A group that has begun: its step, a list with a sequence for each branch, and its slots.
    Group(StepIndex, Term, Term),
}

impl SequenceItem {
    pub(super) fn to_term(&self) -> Term {
        let to_integer = |value: u32| Term::Integer(value.into());
        match self {
            SequenceItem::Steps(block, slots) => Term::compound(
                Symbol::RUN,
                [
                    to_integer(block.start.0),
                    to_integer(block.end.0),
                    to_integer(block.has_plan_variables.into()),
                    slots.clone(),
                ],
            ),
            SequenceItem::Group(step, branches, slots) => {
                Term::compound(Symbol::GROUP, [to_integer(step.0), branches.clone(), slots.clone()])
            }
        }
    }

    fn from_term(term: &Term) -> Option<SequenceItem> {
        match term.arguments() {
            [Term::Integer(start), Term::Integer(end), Term::Integer(flag), slots] => {
                let block = Block {
                    start: StepIndex(*start as u32),
                    end: StepIndex(*end as u32),
                    has_plan_variables: *flag == 1,
                };
                Some(SequenceItem::Steps(block, slots.clone()))
            }
            [Term::Integer(step), branches, slots] => {
                Some(SequenceItem::Group(StepIndex(*step as u32), branches.clone(), slots.clone()))
            }
            _ => None,
        }
    }

    /// Returns the index of the item's first step.
    pub(crate) fn get_step_index(&self) -> StepIndex {
        match self {
            SequenceItem::Steps(block, _) => block.start,
            SequenceItem::Group(step, ..) => *step,
        }
    }

    pub(crate) fn get_slots(&self) -> &[Term] {
        match self {
            SequenceItem::Steps(_, slots) | SequenceItem::Group(_, _, slots) => slots.arguments(),
        }
    }

    /// Returns the sequences nested in the item's first step.
    pub(crate) fn get_inner_sequences(&self, program: &Program) -> Vec<Term> {
        match self {
            SequenceItem::Steps(block, slots) => {
                let blocks = program.get_step(block.start).blocks.iter();
                blocks
                    .map(|inner| Term::list([SequenceItem::Steps(*inner, slots.clone()).to_term()]))
                    .collect()
            }
            SequenceItem::Group(_, branches, _) => branches.elements().cloned().collect(),
        }
    }

    fn trim_slots(&self, program: &Program) -> SequenceItem {
        match self {
            SequenceItem::Steps(block, slots) => {
                let slots = copy_used_slots(*block, slots.arguments(), program);
                SequenceItem::Steps(*block, Term::compound(Symbol::TUPLE, slots))
            }
            SequenceItem::Group(step, _, slots) => {
                let flatten_branch = |branch| {
                    ensure_stack_capacity(|| {
                        flatten_sequence(branch, self.is_atomic(program), program)
                    })
                };
                let branches =
                    Term::list(self.get_inner_sequences(program).into_iter().map(flatten_branch));
                let slots = copy_group_slots(program.get_step(*step), slots.arguments());
                SequenceItem::Group(*step, branches, Term::compound(Symbol::TUPLE, slots))
            }
        }
    }

    pub(crate) fn is_atomic(&self, program: &Program) -> bool {
        matches!(program.get_step(self.get_step_index()).action, Action::Group(GroupKind::Atomic))
    }
}

/// Returns the steps of `front`, followed by those of `back`.
pub(crate) fn concatenate_sequences(front: &Term, back: Term) -> Term {
    Term::list_with_tail(front.elements().cloned().collect::<Vec<_>>(), back)
}

/// Splits `sequence` into an item with its first step, and the remaining sequence. Expands plan
/// variables, and also atomic blocks if `in_atomic_block` is set.
pub(crate) fn split_first_item(
    sequence: &Term,
    in_atomic_block: bool,
    program: &Program,
) -> Option<(SequenceItem, Term)> {
    let mut sequence = sequence.clone();
    loop {
        let [first, rest] = sequence.as_compound(Symbol::CONS)?;
        let (mut first, mut rest) = (SequenceItem::from_term(first)?, rest.clone());
        if let SequenceItem::Steps(block, slots) = &mut first
            && block.start + 1 < block.end
        {
            let others =
                SequenceItem::Steps(Block { start: block.start + 1, ..*block }, slots.clone());
            rest = Term::list_with_tail([others.to_term()], rest);
            block.end = block.start + 1;
        }
        sequence = match program.get_step(first.get_step_index()).action {
            Action::PlanVariable(slot) => {
                concatenate_sequences(&first.get_slots()[slot as usize], rest)
            }
            _ if in_atomic_block && first.is_atomic(program) => {
                concatenate_sequences(&first.get_inner_sequences(program)[0], rest)
            }
            _ => return Some((first, rest)),
        };
    }
}

/// Rebuilds `sequence` with the expansions of [`split_first_item`], and clears unused slots.
pub(crate) fn flatten_sequence(
    mut sequence: Term,
    in_atomic_block: bool,
    program: &Program,
) -> Term {
    let mut steps = Vec::new();
    while let Some((step, rest)) = split_first_item(&sequence, in_atomic_block, program) {
        steps.push(step);
        sequence = rest;
    }
    build_sequence(&steps, program)
}

/// Builds a sequence from `steps`, merging adjacent steps of one frame. Unused slots are cleared;
/// otherwise each repair would nest copies of everything that the previous repair captured.
pub(crate) fn build_sequence(steps: &[SequenceItem], program: &Program) -> Term {
    let mut items: Vec<SequenceItem> = Vec::new();
    for step in steps {
        match (items.last_mut(), step) {
            (Some(SequenceItem::Steps(run, slots)), SequenceItem::Steps(next, others))
                if run.end == next.start && slots.is_identical(others) =>
            {
                run.end = next.end;
            }
            _ => items.push(step.clone()),
        }
    }
    Term::list(items.iter().map(|item| item.trim_slots(program).to_term()))
}

/// Copies `slots`, with `[]` in each named slot that the steps of `block` do not use.
fn copy_used_slots(block: Block, slots: &[Term], program: &Program) -> Vec<Term> {
    // The slots after the named slots are temporaries for folding, which no step lists.
    let mut used = slots.to_vec();
    used[..program.get_step(block.start).source.names.len()].fill(Term::NIL);
    for slot in block.iter_steps().flat_map(|step| &program.get_step(step).source.slots) {
        used[*slot as usize] = slots[*slot as usize].clone();
    }
    used
}

/// Copies the `slots` of a group, with `[]` in each named slot that only its branches use.
fn copy_group_slots(step: &CompiledStep, slots: &[Term]) -> Vec<Term> {
    let mut group_slots = slots.to_vec();
    if let Some(named) = group_slots.get_mut(..step.source.names.len()) {
        named.fill(Term::NIL);
        for index in 0..step.arguments.len() {
            let mut keep_slot = |slot| named[slot as usize] = slots[slot as usize].clone();
            step.build_argument(index).for_each_variable(&mut keep_slot);
        }
    }
    group_slots
}

impl Stack {
    /// Returns the sequence of the top `frame_count` frames. Their variables become plan cells.
    pub(crate) fn build_sequence(&mut self, frame_count: usize, cells: &mut Bindings) -> Term {
        let mut sequence = Term::NIL;
        for index in self.frames.len().saturating_sub(frame_count)..self.frames.len() {
            let range = self.get_slot_range(index);
            let frame = &mut self.frames[index];
            let values = self.slots[range].iter_mut().map(|slot| {
                let value = share_slot(slot, cells);
                cells.resolve_term(value)
            });
            let slots = Term::compound(Symbol::TUPLE, values);
            let item = match &mut frame.group {
                Some(group) => {
                    let branches = group.branches.iter_mut().map(|branch| {
                        ensure_stack_capacity(|| branch.build_sequence(usize::MAX, cells))
                    });
                    SequenceItem::Group(frame.next, Term::list(branches.collect::<Vec<_>>()), slots)
                }
                None => SequenceItem::Steps(Block::new(frame.next, frame.end), slots),
            };
            sequence = Term::list_with_tail([item.to_term()], sequence);
        }
        sequence
    }

    /// Pushes the steps of `sequence`.
    pub(crate) fn push_sequence(
        &mut self,
        sequence: &Term,
        program: &Program,
        cells: &mut Bindings,
    ) {
        let items: Vec<SequenceItem> =
            sequence.elements().filter_map(SequenceItem::from_term).collect();
        for item in items.into_iter().rev() {
            match (&item, &program.get_step(item.get_step_index()).action) {
                (SequenceItem::Steps(block, slots), _) => {
                    self.push_block(*block, program, cells, |copy, _| {
                        copy.extend(slots.arguments().iter().cloned().map(Some))
                    });
                }
                (SequenceItem::Group(step, branches, slots), Action::Group(kind)) => {
                    let branch = |sequence: &Term| {
                        let mut branch = Stack::default();
                        ensure_stack_capacity(|| branch.push_sequence(sequence, program, cells));
                        branch
                    };
                    let branches = branches.elements().map(branch).collect();
                    self.push_group(*step, ActiveGroup::new(*kind, branches));
                    self.slots.extend(slots.arguments().iter().cloned().map(Some));
                }
                (SequenceItem::Group(..), _) => {}
            }
        }
    }

    /// Pushes `block`, with each plan variable replaced by the sequence in its slot.
    pub(super) fn push_spliced_block(
        &mut self,
        block: Block,
        slots: Vec<Slot>,
        program: &Program,
        cells: &mut Bindings,
    ) {
        let share = |slot: Slot| slot.unwrap_or_else(|| Term::Variable(cells.allocate_cells(1)));
        let slots = Vec::from_iter(slots.into_iter().map(share));
        // Frames are pushed last step first.
        let mut end = block.end;
        for index in block.iter_steps().rev() {
            if let Action::PlanVariable(slot) = program.get_step(index).action {
                self.push_trimmed_block(Block::new(index + 1, end), &slots, program, cells);
                ensure_stack_capacity(|| self.push_sequence(&slots[slot as usize], program, cells));
                end = index;
            }
        }
        self.push_trimmed_block(Block::new(block.start, end), &slots, program, cells);
    }

    /// Pushes `block`, with only the values of `slots` that it uses.
    fn push_trimmed_block(
        &mut self,
        block: Block,
        slots: &[Term],
        program: &Program,
        cells: &mut Bindings,
    ) {
        self.push_block(block, program, cells, |copy, _| {
            copy.extend(copy_used_slots(block, slots, program).into_iter().map(Some))
        });
    }
}
