//! Incremental formatting of a running plan, in time proportional to the change and not to the
//! plan's length.
//!
//! Invariant: after `compute_diff`, the steps joined by `; ` equal [`Module::format_plan`].

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::display::{StepTextCache, VariableNamer};
use crate::agent::state::stack::{Slot, Stack, StackFrame};
use crate::agent::{Module, Plan};
use crate::program::{Block, PlanTail, Program, StepIndex};
use crate::syntax::{AstStepKind, Printer};
use crate::term::{Bindings, Term};

/// The formatted steps of a plan at the last call of `compute_diff`.
#[derive(Default)]
pub(crate) struct PlanDiffer {
    /// In stack order: the last step of the plan is at index 0.
    steps: Vec<Arc<str>>,
    frames: Vec<FrameSnapshot>,
    /// The number of top frames that may have changed since the last diff.
    dirty_frame_count: usize,
}

#[derive(Default)]
struct FrameSnapshot {
    next: StepIndex,
    end: StepIndex,
    /// The number of steps in this frame and those below it.
    total_steps: usize,
    /// The values of the slots, if the frame shares no unbound variable with another frame.
    closed_slots: Option<Box<[Slot]>>,
    /// The index of the lowest frame that shares a variable with this frame, and so may change when
    /// this frame executes. Until the frame is formatted it is `usize::MAX`, the identity of `min`.
    lowest_linked: usize,
}

/// The new steps of a plan: `front`, followed by the last `kept_count` of its previous steps.
pub(crate) struct PlanDiff {
    pub(crate) front: Vec<Arc<str>>,
    pub(crate) kept_count: usize,
}

impl PlanDiffer {
    /// Returns whether an action or revision has been recorded since the last diff.
    pub(crate) fn is_stale(&self) -> bool {
        self.dirty_frame_count > 0
    }

    /// Records that the plan has executed or attempted an action.
    pub(crate) fn record_action(&mut self) {
        self.dirty_frame_count = self.dirty_frame_count.saturating_add(1);
    }

    /// Records that the PR-rule `rule_index` has rewritten the plan.
    pub(crate) fn record_revision(&mut self, program: &Program, rule_index: u32) {
        let rule = &program.pr_rules[rule_index as usize];
        let affects_all = rule.head.has_plan_variables || rule.tail == PlanTail::Discarded;
        let frame_count =
            if affects_all { usize::MAX } else { rule.head.iter_steps().len().max(1) };
        self.dirty_frame_count = self.dirty_frame_count.saturating_add(frame_count);
    }

    /// Returns the change to the text of `plan` since the last diff, or `None` if there is none.
    pub(crate) fn compute_diff(
        &mut self,
        module: &Module,
        plan: &Plan,
        texts: &mut StepTextCache,
    ) -> Option<PlanDiff> {
        let is_single_step = matches!(&plan.stack.frames[..], [only] if only.next + 1 == only.end);
        // A choice is parenthesized only when it is not the whole plan.
        let start = if is_single_step || self.steps.len() == 1 {
            0
        } else {
            self.count_unchanged_frames(plan)
        };
        let mut front = self.format_frames(start, is_single_step, module, plan, texts);
        self.dirty_frame_count = 0;
        let mut kept_count = start.checked_sub(1).map_or(0, |below| self.frames[below].total_steps);
        while front.pop_if(|last| Some(&*last) == self.steps.get(kept_count)).is_some() {
            kept_count += 1;
        }
        if front.is_empty() && kept_count == self.steps.len() {
            return None;
        }
        self.steps.truncate(kept_count);
        self.steps.extend(front.iter().rev().cloned());
        Some(PlanDiff { front, kept_count })
    }

    /// Counts the bottom frames that need no formatting. The topmost of them may have advanced.
    fn count_unchanged_frames(&mut self, plan: &Plan) -> usize {
        let stack = &plan.stack;
        let clean_count = self.count_clean_frames(stack);
        let linked = self.frames[clean_count..].iter().map(|snapshot| snapshot.lowest_linked);
        let mut start = linked.fold(clean_count, usize::min);
        while let (Some(snapshot), Some(frame)) =
            (self.frames.get_mut(start), stack.frames.get(start))
            && snapshot.end == frame.end
            && snapshot.next <= frame.next
            && frame.group.is_none()
            && snapshot
                .closed_slots
                .as_ref()
                .is_some_and(|values| **values == stack.slots[stack.get_slot_range(start)])
        {
            start += 1;
            let executed_count = frame.next.0 - std::mem::replace(&mut snapshot.next, frame.next).0;
            snapshot.total_steps -= executed_count as usize;
            if executed_count > 0 {
                break;
            }
        }
        start
    }

    fn count_clean_frames(&self, stack: &Stack) -> usize {
        let count =
            self.frames.len().saturating_sub(self.dirty_frame_count).min(stack.frames.len());
        // Matching a PR-rule against the new top frame may begin a group in that frame without
        // emitting an event.
        let has_advanced = |top: usize| self.frames[top].next != stack.frames[top].next;
        count - usize::from(count.checked_sub(1).is_some_and(has_advanced))
    }

    /// Formats the frames from index `start` upwards, and returns their steps in execution order.
    fn format_frames(
        &mut self,
        start: usize,
        is_single_step: bool,
        module: &Module,
        plan: &Plan,
        texts: &mut StepTextCache,
    ) -> Vec<Arc<str>> {
        let (program, stack) = (&module.program, &plan.stack);
        let parenthesize_step = |step: &AstStepKind, text: Arc<str>| {
            if step.is_infix() && !is_single_step { format!("({text})").into() } else { text }
        };
        let clean_count = self.count_clean_frames(stack);
        let (mut steps, mut open) = (Vec::new(), OpenFrameFormatter::default());
        let new_snapshot = |index| FrameSnapshot { lowest_linked: index, ..Default::default() };
        self.frames.truncate(clean_count.max(start));
        self.frames.extend((self.frames.len()..stack.frames.len()).map(new_snapshot));
        // Variables are named from the front of the plan.
        for index in (start..stack.frames.len()).rev() {
            let (frame, slots) = (&stack.frames[index], &stack.slots[stack.get_slot_range(index)]);
            let is_closed = frame.group.is_none() && slots.iter().flatten().all(Term::is_ground);
            let previous_count = steps.len();
            if is_closed {
                steps.extend(Block::new(frame.next, frame.end).iter_steps().map(|step| {
                    let text = texts.format_full_step(program, step, slots);
                    parenthesize_step(program.get_step_syntax(step), text)
                }));
            } else {
                let syntax = open.instantiate_frame(index, frame, slots, &plan.cells, program);
                let printer =
                    Printer { language: program.get_language(), names: &open.namer.names };
                steps.extend(syntax.iter().map(|step| {
                    parenthesize_step(&step.value, printer.format_step(&step.value).into())
                }));
            }
            self.frames[index] = FrameSnapshot {
                next: frame.next,
                end: frame.end,
                total_steps: steps.len() - previous_count,
                closed_slots: is_closed.then(|| slots.into()),
                lowest_linked: self.frames[index].lowest_linked,
            };
        }
        for index in start.max(1)..self.frames.len() {
            self.frames[index].total_steps += self.frames[index - 1].total_steps;
        }
        for (index, variable) in open.occurrences {
            let lowest = &mut self.frames[index].lowest_linked;
            *lowest = open.lowest_frames[&variable].min(*lowest);
        }
        steps
    }
}

/// Instantiates frames that may share unbound variables, from the top frame down.
#[derive(Default)]
struct OpenFrameFormatter {
    namer: VariableNamer,
    /// Copies of only the cells that the frames reference, since a deep plan has many cells.
    cells: Bindings,
    copies: FxHashMap<u32, u32>,
    /// A frame index and a variable for each variable occurrence.
    occurrences: Vec<(usize, u32)>,
    lowest_frames: FxHashMap<u32, usize>,
}

impl OpenFrameFormatter {
    fn instantiate_frame(
        &mut self,
        index: usize,
        frame: &StackFrame,
        slots: &[Slot],
        cells: &Bindings,
        program: &Program,
    ) -> crate::syntax::AstPlan {
        let mut stack = Stack::default();
        stack.frames.push(StackFrame { base: 0, ..frame.clone() });
        stack.slots.extend_from_slice(slots);
        stack.for_each_slot(&mut |slot| {
            if let Some(value) = slot {
                *value = cells.export_term(value, &mut |cell| {
                    let copy = self.copies.entry(cell);
                    Term::Variable(*copy.or_insert_with(|| self.cells.allocate_cells(1)))
                });
            }
        });
        let steps = self.namer.instantiate_sequence(
            stack.build_sequence(1, &mut self.cells),
            false,
            program,
        );
        for variable in self.namer.occurrences.drain(..) {
            self.occurrences.push((index, variable));
            self.lowest_frames.insert(variable, index);
        }
        steps
    }
}
