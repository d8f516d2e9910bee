//! Selecting PC-rules, and calling procedures.

use super::rule_selection::{FirstMatch, HighestPriority, SelectionPolicy};
use crate::agent::state::stack::{Stack, evaluate_pattern};
use crate::agent::{Event, Failure, Halt, StepResult, TransitionSystem};
use crate::program::{CompiledStep, PcRule};
use crate::term::{Bindings, Term};

/// The selected rule, if any, and the first of the cells that hold its slots.
type PcSelection<'r> = Result<Option<(&'r PcRule, u32)>, Box<Halt>>;

impl TransitionSystem<'_> {
    /// Replaces a procedure call with the body of the selected PC-rule.
    #[inline(never)]
    pub(super) fn execute_abstract_action(
        &mut self,
        procedure: usize,
        step: &CompiledStep,
        stack: &mut Stack,
        cells: &mut Bindings,
    ) -> StepResult {
        let rules = &self.program.pc_rules[procedure];
        if rules.is_empty() {
            // In 3APL, the call is an abstract plan, which blocks until a PR-rule revises it.
            let is_abstract = self.program.get_dialect().revises_any_plan;
            let failure =
                if is_abstract { Failure::NoRuleApplies } else { Failure::UnknownProcedure };
            return Err(failure.into());
        }
        let selected = self.with_scratch(|this, arguments| -> StepResult<_> {
            this.import_arguments(step, stack, cells, arguments)?;
            Ok(this.select_pc_rule(rules, arguments)?)
        });
        let (rule, base) = selected?.ok_or(Failure::NoRuleApplies)?;
        self.emit_detail(|| Event::Called { rule: rule.index, span: rule.body.span });
        self.context.map_unbound_variables();
        stack.pop_step();
        self.push_bound_block(stack, cells, rule.body.block, base, rule.body.slot_count);
        Ok(())
    }

    /// Resets the bindings, and appends copies of the arguments of `step` to `arguments`.
    #[inline(always)]
    pub(super) fn import_arguments(
        &mut self,
        step: &CompiledStep,
        stack: &mut Stack,
        cells: &mut Bindings,
        arguments: &mut Vec<Term>,
    ) -> StepResult {
        self.context.reset_bindings();
        let slots = stack.get_slots_mut();
        for pattern in &step.arguments {
            let mut argument = evaluate_pattern(pattern, slots, cells)?;
            self.context.import_term(&mut argument, cells);
            arguments.push(argument);
        }
        Ok(())
    }

    /// Selects among `rules` for `arguments`, by priority if one of them has a priority.
    #[inline(always)]
    pub(crate) fn select_pc_rule<'r>(
        &mut self,
        rules: &'r [PcRule],
        arguments: &[Term],
    ) -> PcSelection<'r> {
        if self.program.extensions.has_pc_priorities
            && rules.iter().any(|rule| rule.priority.is_some())
        {
            return self.select_pc_rule_by_priority(rules, arguments);
        }
        self.select_pc_rule_with(rules, arguments, &mut FirstMatch)
    }

    #[inline(never)]
    fn select_pc_rule_by_priority<'r>(
        &mut self,
        rules: &'r [PcRule],
        arguments: &[Term],
    ) -> PcSelection<'r> {
        self.select_pc_rule_with(rules, arguments, &mut HighestPriority::default())
    }

    /// Enumerates the instances of `rules` for `arguments`, and binds the selection of `policy`.
    #[inline(always)]
    pub(super) fn select_pc_rule_with<'r, Policy: SelectionPolicy<PcRule>>(
        &mut self,
        rules: &'r [PcRule],
        arguments: &[Term],
        policy: &mut Policy,
    ) -> PcSelection<'r> {
        let (mark, mut selected) = (self.context.engine.bindings.create_mark(), None);
        for rule in rules {
            if let Ok(base) = self.check_rule(rule, &rule.parameters, arguments, policy)? {
                selected = Some((rule, base));
                if !Policy::COMPARES_INSTANCES {
                    return Ok(selected);
                }
                self.context.engine.bindings.undo_to_mark(mark);
            }
        }
        Ok(selected.inspect(|(rule, base)| {
            let bindings = &mut self.context.engine.bindings;
            bindings.match_head(&rule.parameters, rule.body.slot_count, arguments);
            policy.bind_selected_instance(self, *base);
        }))
    }
}
