//! Matching the head of a PR-rule with a sequence of steps.

use std::ops::Range;

use crate::agent::state::sequence_view::{
    SequenceItem, build_sequence, flatten_sequence, split_first_item,
};
use crate::agent::{Halt, TransitionSystem};
use crate::program::{Action, Block, CompiledStep, GroupKind, StepIndex};
use crate::term::{Bindings, Term, ensure_stack_capacity};

type MatchResult = Result<bool, Box<Halt>>;
/// Receives the unmatched steps, and returns whether the match is accepted.
type MatchCallback<'a, 'd> = &'a mut dyn FnMut(&mut TransitionSystem<'d>, Term) -> MatchResult;

/// The parameters of one match.
#[derive(Clone, Copy)]
pub(crate) struct HeadMatcher<'a> {
    /// The first of the engine's cells that hold the rule's slots.
    pub(crate) base: u32,
    /// The plan's cells. Every variable of the sequence must already have been imported.
    pub(crate) cells: &'a Bindings,
    pub(crate) in_atomic_block: bool,
    /// Whether a trailing plan variable matches all remaining steps, not the shortest prefix.
    pub(crate) ends_sequence: bool,
}

impl HeadMatcher<'_> {
    /// Enumerates the matches of `head` with a prefix of `sequence`, until `accept` returns true.
    pub(crate) fn match_prefix<'d>(
        self,
        module: &mut TransitionSystem<'d>,
        mut head: Range<StepIndex>,
        sequence: Term,
        accept: MatchCallback<'_, 'd>,
    ) -> MatchResult {
        let program = module.program;
        if head.is_empty() {
            return accept(module, sequence);
        }
        let pattern = program.get_step(head.start);
        head.start = head.start + 1;
        match pattern.action {
            Action::PlanVariable(slot) => ensure_stack_capacity(|| {
                self.match_plan_variable(module, slot, head, sequence, accept)
            }),
            Action::Group(GroupKind::Atomic) if self.in_atomic_block => {
                let inner =
                    HeadMatcher { ends_sequence: self.ends_sequence && head.is_empty(), ..self };
                let mut match_rest = |module: &mut TransitionSystem<'d>, rest| {
                    self.match_prefix(module, head.clone(), rest, accept)
                };
                let body = pattern.blocks[0].to_range();
                ensure_stack_capacity(|| {
                    inner.match_prefix(module, body, sequence, &mut match_rest)
                })
            }
            _ => {
                let Some((first, rest)) =
                    split_first_item(&sequence, self.in_atomic_block, program)
                else {
                    return Ok(false);
                };
                if !self.match_arguments(module, pattern, &first) {
                    return Ok(false);
                }
                let in_atomic_block = first.is_atomic(program);
                let inner = HeadMatcher { in_atomic_block, ends_sequence: true, ..self };
                let mut match_rest = |module: &mut TransitionSystem<'d>, _| {
                    self.match_prefix(module, head.clone(), rest.clone(), accept)
                };
                let sequences = first.get_inner_sequences(program);
                ensure_stack_capacity(|| {
                    inner.match_sequences(module, &pattern.blocks, &sequences, &mut match_rest)
                })
            }
        }
    }

    /// Matches the plan variable in `slot` with one or more steps, and `head` with the next steps.
    fn match_plan_variable<'d>(
        self,
        module: &mut TransitionSystem<'d>,
        slot: u32,
        head: Range<StepIndex>,
        mut sequence: Term,
        accept: MatchCallback<'_, 'd>,
    ) -> MatchResult {
        if head.is_empty() && self.ends_sequence {
            let sequence = flatten_sequence(sequence, self.in_atomic_block, module.program);
            return Ok(sequence != Term::NIL
                && self.bind_plan_variable(module, slot, sequence)
                && accept(module, Term::NIL)?);
        }
        let (mark, mut captured) = (module.context.engine.bindings.create_mark(), Vec::new());
        while let Some((step, rest)) =
            split_first_item(&sequence, self.in_atomic_block, module.program)
        {
            captured.push(step);
            sequence = rest;
            // Binding is linear in the number of steps, so defer it until `head` has matched.
            let mut on_match = |module: &mut TransitionSystem<'d>, rest| {
                Ok(self.bind_plan_variable(module, slot, build_sequence(&captured, module.program))
                    && accept(module, rest)?)
            };
            if self.match_prefix(module, head.clone(), sequence.clone(), &mut on_match)? {
                return Ok(true);
            }
            module.context.engine.bindings.undo_to_mark(mark);
            module.check_interrupt()?;
        }
        Ok(false)
    }

    fn bind_plan_variable(
        self,
        module: &mut TransitionSystem<'_>,
        slot: u32,
        mut sequence: Term,
    ) -> bool {
        module.context.import_term(&mut sequence, self.cells);
        module.context.engine.bindings.unify_cell(self.base + slot, &sequence)
    }

    /// Returns whether `pattern` and `item` have the same signature and unifiable arguments.
    fn match_arguments(
        self,
        module: &mut TransitionSystem<'_>,
        pattern: &CompiledStep,
        item: &SequenceItem,
    ) -> bool {
        let step = module.program.get_step(item.get_step_index());
        pattern.signature == step.signature
            && pattern.arguments.iter().zip(&step.arguments).all(|(parameter, argument)| {
                // Ignore arithmetic errors, so that a step that failed on `1 / 0` is repairable.
                let mut argument = argument
                    .build_term_lenient(&mut |slot| item.get_slots()[slot as usize].clone());
                module.context.import_term(&mut argument, self.cells);
                module.context.engine.bindings.match_pattern(parameter, self.base, &argument)
            })
    }

    /// Matches each of `heads` with all of the corresponding sequence in `sequences`.
    fn match_sequences<'d>(
        self,
        module: &mut TransitionSystem<'d>,
        heads: &[Block],
        sequences: &[Term],
        accept: MatchCallback<'_, 'd>,
    ) -> MatchResult {
        match (heads, sequences) {
            ([], []) => accept(module, Term::NIL),
            ([head, heads @ ..], [sequence, sequences @ ..]) => {
                let mut match_rest = |module: &mut TransitionSystem<'d>, rest: Term| {
                    Ok(rest == Term::NIL
                        && self.match_sequences(module, heads, sequences, accept)?)
                };
                self.match_prefix(module, head.to_range(), sequence.clone(), &mut match_rest)
            }
            _ => Ok(false),
        }
    }
}
