//! The remaining steps of a plan: a stack of frames, each a range of shared code with its slots.
//!
//! Invariants: every frame has a remaining step, so a tail call does not increase the depth; and
//! no frame has a plan variable among its own steps.

use crate::agent::transition::blocks::GroupState;
use crate::agent::{AbortReason, StepResult};
use crate::program::{Block, GroupKind, Program, StepIndex};
use crate::term::{
    Bindings, MAX_TERM_SIZE, Pattern, Term, TermBuffer, ensure_stack_capacity, truncate_terms,
};

/// The value of a frame's variable, or `None` if it is unbound and local to the frame. The
/// variables in a value are cells of the plan.
pub(crate) type Slot = Option<Term>;

const _: () = assert!(size_of::<Slot>() == size_of::<Term>());

/// The maximum number of frames on a stack.
const MAX_FRAMES: usize = 10_000_000;

/// The last frame is the top frame, and holds the first steps.
#[derive(Clone, Default)]
pub(crate) struct Stack {
    pub(crate) frames: Vec<StackFrame>,
    pub(crate) slots: Vec<Slot>,
}

#[derive(Clone)]
pub(crate) struct StackFrame {
    /// The index of the frame's first slot. Its slots end at the `base` of the next frame.
    pub(crate) base: usize,
    pub(crate) next: StepIndex,
    pub(crate) end: StepIndex,
    /// If set, the frame consists of the single step `next`, a group that has begun.
    pub(crate) group: Option<Box<ActiveGroup>>,
}

/// A step with nested plans whose execution has begun.
#[derive(Clone)]
pub(crate) struct ActiveGroup {
    pub(crate) kind: GroupKind,
    pub(crate) branches: Vec<Stack>,
    pub(crate) state: GroupState,
}

impl ActiveGroup {
    pub(crate) fn new(kind: GroupKind, branches: Vec<Stack>) -> ActiveGroup {
        ActiveGroup { kind, branches, state: GroupState::default() }
    }

    /// Returns the branch with the next action, or `None` if that action is the group's own.
    pub(crate) fn get_current_branch(&self) -> Option<&Stack> {
        let branch = self.branches.get(self.state.branch_index)?;
        (!branch.is_empty() && !self.state.is_invariant_broken).then_some(branch)
    }
}

impl Stack {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Copies the top `count` frames, also in each branch. Sets `is_truncated` if any is omitted.
    pub(crate) fn copy_top_frames(&self, count: usize, is_truncated: &mut bool) -> Stack {
        let skipped_count = self.frames.len().saturating_sub(count);
        let start = self.frames.get(skipped_count).map_or(0, |frame| frame.base);
        *is_truncated |= skipped_count > 0;
        let frames = self.frames[skipped_count..].iter().map(|frame| {
            let group = frame.group.as_ref().map(|group| {
                let branches = group.branches.iter().map(|branch| {
                    ensure_stack_capacity(|| branch.copy_top_frames(count, is_truncated))
                });
                let (kind, state) = (group.kind, group.state.clone());
                Box::new(ActiveGroup { kind, branches: branches.collect(), state })
            });
            StackFrame { base: frame.base - start, group, ..*frame }
        });
        Stack { frames: frames.collect(), slots: self.slots[start..].to_vec() }
    }

    /// Returns whether the allocations are small enough to keep in the plan pool.
    #[inline]
    pub(super) fn is_small(&self) -> bool {
        self.frames.capacity() + self.slots.capacity() < 256
    }

    #[inline]
    pub(crate) fn check_depth(&self) -> Result<(), AbortReason> {
        if self.frames.len() > MAX_FRAMES {
            Err(AbortReason::PlanDepth(MAX_FRAMES))
        } else {
            Ok(())
        }
    }

    /// Returns whether the stack has more than one step.
    pub(crate) fn has_second_step(&self) -> bool {
        self.frames.len() > 1 || self.frames.last().is_some_and(|frame| frame.next + 1 < frame.end)
    }

    /// Returns the slots of the top frame.
    #[inline(always)]
    pub(crate) fn get_slots_mut(&mut self) -> &mut [Slot] {
        let base = self.frames.last().map_or(0, |frame| frame.base);
        &mut self.slots[base..]
    }

    /// Returns the range of `slots` that belongs to the frame at `index`.
    pub(crate) fn get_slot_range(&self, index: usize) -> std::ops::Range<usize> {
        let end = self.frames.get(index + 1).map_or(self.slots.len(), |next| next.base);
        self.frames[index].base..end
    }

    /// Removes the first step.
    #[inline(always)]
    pub(crate) fn pop_step(&mut self) {
        let Some(frame) = self.frames.last_mut() else { return };
        frame.next = frame.next + 1;
        if frame.next == frame.end {
            truncate_terms(&mut self.slots, frame.base);
            if let Some(StackFrame { group: Some(group), .. }) = self.frames.pop() {
                std::hint::cold_path();
                drop(group);
            }
        }
    }

    /// Keeps only the bottom `count` frames.
    #[inline(always)]
    pub(crate) fn truncate_frames(&mut self, count: usize) {
        if let Some(frame) = self.frames.get(count) {
            self.slots.truncate(frame.base);
            self.frames.truncate(count);
        }
    }

    /// Pushes the steps of `block`. `fill` appends the values of their slots.
    #[inline(always)]
    pub(crate) fn push_block(
        &mut self,
        block: Block,
        program: &Program,
        cells: &mut Bindings,
        fill: impl FnOnce(&mut Vec<Slot>, &mut Bindings),
    ) {
        if block.has_plan_variables {
            std::hint::cold_path();
            let mut slots = Vec::new();
            fill(&mut slots, cells);
            self.push_spliced_block(block, slots, program, cells);
        } else if block.start < block.end {
            self.frames.push(StackFrame {
                base: self.slots.len(),
                next: block.start,
                end: block.end,
                group: None,
            });
            fill(&mut self.slots, cells);
        }
    }

    /// Pushes `group`, the execution state of `step`.
    pub(crate) fn push_group(&mut self, step: StepIndex, group: ActiveGroup) {
        let group = Some(Box::new(group));
        self.frames.push(StackFrame { base: self.slots.len(), next: step, end: step + 1, group });
    }

    /// Pushes the frames of `other`.
    pub(crate) fn append_stack(&mut self, mut other: Stack) {
        let offset = self.slots.len();
        other.frames.iter_mut().for_each(|frame| frame.base += offset);
        self.frames.append(&mut other.frames);
        self.slots.append(&mut other.slots);
    }

    /// Returns the group of the top frame, if it has one.
    #[inline]
    pub(crate) fn get_group_mut(&mut self) -> Option<&mut ActiveGroup> {
        self.frames.last_mut()?.group.as_deref_mut()
    }

    /// Replaces the group of the top frame with the steps of its branch at `index`.
    pub(crate) fn commit_branch(&mut self, index: usize) {
        if let Some(branch) = self.get_group_mut().map(|group| group.branches.swap_remove(index)) {
            self.pop_step();
            self.append_stack(branch);
        }
    }

    /// Returns the stack that holds the next action, descending into groups that have begun.
    pub(crate) fn get_innermost_stack(&self) -> &Stack {
        let mut stack = self;
        while let Some(inner) =
            stack.frames.last().and_then(|frame| frame.group.as_ref()?.get_current_branch())
        {
            stack = inner;
        }
        stack
    }

    /// Applies `update` to the innermost stack, and removes the groups that become empty.
    pub(crate) fn update_innermost_stack(&mut self, update: impl FnOnce(&mut Stack)) {
        let Some(group) = self.get_group_mut() else { return update(self) };
        let current = group.state.branch_index;
        ensure_stack_capacity(|| group.branches[current].update_innermost_stack(update));
        // A finished attempt remains until `execute_retry` has unified its result.
        if group.branches[current].is_empty() && !matches!(group.kind, GroupKind::Retry { .. }) {
            group.branches.remove(current);
            group.state.remove_branch_state();
        }
        if group.branches.is_empty() {
            self.pop_step();
        }
    }

    pub(crate) fn for_each_slot(&mut self, visit: &mut impl FnMut(&mut Slot)) {
        self.slots.iter_mut().for_each(&mut *visit);
        for group in self.frames.iter_mut().filter_map(|frame| frame.group.as_mut()) {
            for branch in &mut group.branches {
                ensure_stack_capacity(|| branch.for_each_slot(visit));
            }
        }
    }
}

/// Returns the value of `slot`. A local variable first gets a cell, so that frames can share it.
#[inline]
pub(crate) fn share_slot<'a>(slot: &'a mut Slot, cells: &mut Bindings) -> &'a Term {
    slot.get_or_insert_with(|| Term::Variable(cells.allocate_cells(1)))
}

/// Returns the resolved value of `slots[index]`. A local variable is numbered above the cells.
pub(crate) fn resolve_slot(slots: &[Slot], index: u32, cells: &Bindings) -> Term {
    match &slots[index as usize] {
        Some(value) => cells.resolve_term(value),
        None => Term::Variable(cells.get_top() + index),
    }
}

/// Builds and folds `pattern` from `slots`. The result's variables are unbound plan cells.
#[inline(always)]
pub(crate) fn evaluate_pattern(
    pattern: &Pattern,
    slots: &mut [Slot],
    cells: &mut Bindings,
) -> StepResult<Term> {
    match pattern {
        Pattern::Constant(term) => Ok(term.clone()),
        Pattern::Slot(slot)
            if let Some(value) = &slots[*slot as usize]
                && value.is_ground() =>
        {
            Ok(value.clone())
        }
        _ => evaluate_structure(pattern, slots, cells),
    }
}

/// Applies [`evaluate_pattern`] to each of `patterns`, in the top frame of `stack`.
pub(crate) fn evaluate_patterns(
    patterns: &[Pattern],
    stack: &mut Stack,
    cells: &mut Bindings,
) -> StepResult<TermBuffer> {
    patterns.iter().map(|pattern| evaluate_pattern(pattern, stack.get_slots_mut(), cells)).collect()
}

#[inline(always)]
fn evaluate_structure(
    pattern: &Pattern,
    slots: &mut [Slot],
    cells: &mut Bindings,
) -> StepResult<Term> {
    check_term_size(pattern.build_term(&mut |slot| match &mut slots[slot as usize] {
        Some(value) if value.is_ground() => value.clone(),
        slot => resolve_open_slot(slot, cells),
    })?)
}

#[cold]
#[inline(never)]
fn resolve_open_slot(slot: &mut Slot, cells: &mut Bindings) -> Term {
    let value = share_slot(slot, cells);
    cells.resolve_term(value)
}

#[inline(always)]
pub(crate) fn check_term_size(term: Term) -> StepResult<Term> {
    if term.size() > MAX_TERM_SIZE {
        Err(AbortReason::TermSize(MAX_TERM_SIZE).into())
    } else {
        Ok(term)
    }
}
