//! The actions that change beliefs: `+a`, `-a`, belief updates and capabilities.

use super::rule_selection::{FailedCondition, FirstMatch, SelectionPolicy};
use crate::agent::state::stack::{Stack, check_term_size, evaluate_pattern};
use crate::agent::{Event, Failure, StepResult, TransitionSystem};
use crate::beliefs::{InsertPosition, PredicateRef, StoredClause};
use crate::program::{CompiledEffect, CompiledStep, CompiledUpdate};
use crate::term::{Bindings, Term, truncate_terms};

impl TransitionSystem<'_> {
    /// Executes `+a` or `-a`.
    #[inline(never)]
    pub(crate) fn execute_belief_change(
        &mut self,
        effects: &[CompiledEffect],
        stack: &mut Stack,
        cells: &mut Bindings,
    ) -> StepResult {
        self.with_scratch(|this, parts| {
            this.import_effects(effects, stack, cells, parts)?;
            this.apply_effects(effects, parts)
        })
    }

    /// Resets the bindings, and appends the engine's copy of each part of `effects` to `parts`.
    #[inline]
    pub(super) fn import_effects(
        &mut self,
        effects: &[CompiledEffect],
        stack: &mut Stack,
        cells: &mut Bindings,
        parts: &mut Vec<Term>,
    ) -> StepResult {
        self.context.reset_bindings();
        for pattern in effects.iter().flat_map(|effect| &effect.parts) {
            let mut part = evaluate_pattern(pattern, stack.get_slots_mut(), cells)?;
            self.context.import_term(&mut part, cells);
            parts.push(part);
        }
        Ok(())
    }

    /// Applies the first belief update or capability whose head matches and precondition holds.
    #[inline(never)]
    pub(crate) fn execute_belief_update(
        &mut self,
        update_index: usize,
        step: &CompiledStep,
        stack: &mut Stack,
        cells: &mut Bindings,
    ) -> StepResult {
        let updates = &self.program.updates[update_index];
        self.with_scratch(|this, scratch| {
            this.import_arguments(step, stack, cells, scratch)?;
            let argument_count = scratch.len();
            for update in updates {
                if this.check_update(update, scratch, &mut FirstMatch)?.is_ok() {
                    this.apply_effects(&update.postcondition, &mut scratch[argument_count..])?;
                    if this.program.get_dialect().rules_bind_plan_variables {
                        this.context.bind_variables(cells);
                    }
                    return Ok(());
                }
            }
            let failure =
                if updates.is_empty() { Failure::UnknownUpdate } else { Failure::Precondition };
            Err(failure.into())
        })
    }

    /// Checks `update` against the arguments in `scratch`. If it applies, appends the parts of its
    /// effects to `scratch`.
    #[inline(always)]
    pub(crate) fn check_update(
        &mut self,
        update: &CompiledUpdate,
        scratch: &mut Vec<Term>,
        policy: &mut impl SelectionPolicy<CompiledUpdate>,
    ) -> StepResult<Result<(), FailedCondition>> {
        let (mark, argument_count) = (self.context.engine.bindings.create_mark(), scratch.len());
        let base = match self.check_rule(update, &update.parameters, scratch, policy)? {
            Ok(base) => base,
            Err(condition) => return Ok(Err(condition)),
        };
        let (bindings, mut adds_variables) = (&self.context.engine.bindings, false);
        for effect in &update.postcondition {
            for pattern in &effect.parts {
                let part = pattern.build_term(&mut |slot| {
                    bindings.resolve_term(bindings.get_value(base + slot))
                })?;
                adds_variables |= effect.is_addition && !part.is_ground();
                scratch.push(check_term_size(part)?);
            }
        }
        if adds_variables && self.program.get_dialect().additions_must_be_ground {
            self.context.engine.bindings.undo_to_mark(mark);
            truncate_terms(scratch, argument_count);
            return Ok(Err(FailedCondition::NonGroundEffect));
        }
        Ok(Ok(()))
    }

    /// Applies `effects` from left to right. `parts` holds the evaluated parts of each effect.
    #[inline(never)]
    pub(super) fn apply_effects(
        &mut self,
        effects: &[CompiledEffect],
        mut parts: &mut [Term],
    ) -> StepResult {
        if effects.iter().any(|effect| effect.is_core) {
            return Err(Failure::CorePredicate.into());
        }
        for effect in effects {
            let effect_parts;
            (effect_parts, parts) = parts.split_at_mut(effect.parts.len());
            let bindings = &mut self.context.engine.bindings;
            if let (true, [atom]) = (effect.is_addition, &mut *effect_parts) {
                let fact = if atom.is_ground() {
                    std::mem::replace(atom, Term::Integer(0))
                } else {
                    bindings.detach_term(atom)
                };
                self.add_belief(effect.predicate, fact)?;
            } else if let Some(removed) =
                self.state.beliefs.remove_matching_fact(effect.predicate, effect_parts, bindings)
            {
                self.emit_detail(|| Event::BeliefRemoved(removed.get_head().clone()));
                self.record_belief_change(false, removed.get_head());
                if let StoredClause::Fact(fact) = removed {
                    fact.drop_term_inline();
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn add_belief(&mut self, predicate: PredicateRef, fact: Term) -> StepResult {
        if self.state.beliefs.may_contradict_facts(predicate.functor) {
            self.remove_contradicting_beliefs(&fact);
        }
        if self.context.emits_details || !self.program.extensions.handled_changes.is_empty() {
            return self.add_observed_belief(predicate, fact);
        }
        self.state.beliefs.add_fact(predicate, fact, InsertPosition::Back)?;
        Ok(())
    }

    #[inline(never)]
    fn add_observed_belief(&mut self, predicate: PredicateRef, fact: Term) -> StepResult {
        if self.state.beliefs.add_fact(predicate, fact.clone(), InsertPosition::Back)? {
            self.emit_detail(|| Event::BeliefAdded { clause: fact.clone(), first: false });
            self.record_belief_change(true, &fact);
        }
        Ok(())
    }
}
