//! Applying PR-rules: plan repair (2APL) and plan revision (3APL).

use super::control_flow::MAX_GROUP_DEPTH;
use super::head_matching::HeadMatcher;
use super::rule_selection::{
    Applicability, FailedCondition, FirstMatch, HighestPriority, SelectionPolicy,
};
use crate::agent::state::plan::StepState;
use crate::agent::state::sequence_view::{
    concatenate_sequences, flatten_sequence, split_first_item,
};
use crate::agent::state::stack::Stack;
use crate::agent::{
    AbortReason, Event, Halt, Plan, RuleId, StepError, StepResult, TransitionSystem,
};
use crate::program::{Action, CompiledStep, GroupKind, PlanTail, PrRule, Program};
use crate::term::{Bindings, Term, ensure_stack_capacity};

const HEAD_MISMATCH: Applicability = Ok(Err(FailedCondition::HeadMismatch));

impl TransitionSystem<'_> {
    /// Rewrites the plan at `index` by the rule selected among those whose indexes are in `rules`.
    /// Returns whether a rule was applied.
    pub(crate) fn apply_pr_rules(
        &mut self,
        index: usize,
        mut rules: std::ops::Range<u32>,
    ) -> Result<bool, Box<Halt>> {
        self.context.pause_if_due()?;
        let (program, plan) = (self.program, self.state.plans.get_plan(index));
        let Some(frame) = plan.and_then(|plan| plan.stack.frames.last()) else { return Ok(false) };
        if program.extensions.has_pr_priorities {
            // With priorities, only the call whose `rules` contains 0 selects, among all rules.
            rules.end = if rules.contains(&0) { program.pr_rules.len() as u32 } else { 0 };
        }
        let first = program.get_step(frame.next);
        let may_apply = |rule: &RuleId| {
            matches!(first.action, Action::Group(_))
                || can_head_match(&program.pr_rules[rule.to_index()], first, program)
        };
        let mut rules = rules.map(RuleId).filter(may_apply).peekable();
        let Some(mut plan) = rules.peek().and_then(|_| self.state.plans.take_plan(index)) else {
            return Ok(false);
        };
        let mut selected = match program.extensions.has_pr_priorities {
            true => self.rewrite_plan_with(rules, &mut plan, &mut HighestPriority::default()),
            false => self.rewrite_plan_with(rules, &mut plan, &mut FirstMatch),
        };
        if let Ok(Some(rule_id)) = selected {
            let rule = &program.pr_rules[rule_id.to_index()];
            (plan.failure, plan.step_state) = (None, StepState::Initial);
            self.state.plans.set_stuck_flag(index, false);
            let span = rule.body.span;
            self.emit_detail(|| Event::PlanRevised { plan: plan.id.0, rule: rule_id.0, span });
            if let Err(reason) = plan.stack.check_depth() {
                selected = Err(create_rule_halt(reason, rule));
            }
        }
        plan.compact_cells_if_due();
        self.restore_or_end_plan(index, plan);
        let is_applied = selected?.is_some();
        self.remove_achieved_goals()?;
        Ok(is_applied)
    }

    /// Enumerates the instances of `rules` for `plan`, and applies the one that `policy` selects.
    #[inline]
    fn rewrite_plan_with<Policy: SelectionPolicy<PrRule>>(
        &mut self,
        rules: impl Iterator<Item = RuleId>,
        plan: &mut Plan,
        policy: &mut Policy,
    ) -> Result<Option<RuleId>, Box<Halt>> {
        let (mut best, mut unused_copy) = (None, None);
        for rule_id in rules {
            // An instance that a later one can replace rewrites a copy of the plan.
            let mut copy = Policy::COMPARES_INSTANCES.then(|| {
                unused_copy.take().unwrap_or_else(|| (plan.stack.clone(), plan.cells.clone()))
            });
            let (stack, cells) = match &mut copy {
                Some((stack, cells)) => (stack, cells),
                None => (&mut plan.stack, &mut plan.cells),
            };
            let rule = &self.program.pr_rules[rule_id.to_index()];
            match (self.apply_pr_rule(rule, stack, cells, 0, policy)?, copy) {
                (Ok(()), None) => return Ok(Some(rule_id)),
                (Ok(()), Some(copy)) => best = Some((rule_id, copy)),
                (Err(_), copy) => unused_copy = copy,
            }
        }
        Ok(best.map(|(rule_id, copy)| {
            (plan.stack, plan.cells) = copy;
            rule_id
        }))
    }

    /// Applies `rule` to the front of `stack`, or else inside a group at the front. A failure
    /// returns the greatest `FailedCondition` of all attempted matches.
    pub(crate) fn apply_pr_rule(
        &mut self,
        rule: &PrRule,
        stack: &mut Stack,
        cells: &mut Bindings,
        depth: u32,
        policy: &mut impl SelectionPolicy<PrRule>,
    ) -> Applicability {
        let Some(first) = stack.frames.last().map(|frame| self.program.get_step(frame.next)) else {
            return HEAD_MISMATCH;
        };
        let result = self.rewrite_plan_front(rule, stack, cells, policy)?;
        let (&Action::Group(kind), Err(mut condition)) = (&first.action, result) else {
            return Ok(result);
        };
        if kind == GroupKind::Atomic {
            match self.rewrite_sequence(rule, stack, cells, true, policy)? {
                Ok(()) => return Ok(Ok(())),
                Err(inner) => condition = condition.max(inner),
            }
        }
        if kind == GroupKind::Atomic || kind.is_extension() {
            let result = self.rewrite_failed_branch(rule, stack, cells, depth, policy)?;
            return Ok(result.map_err(|inner| condition.max(inner)));
        }
        if depth == MAX_GROUP_DEPTH {
            return Err(create_rule_halt(AbortReason::GroupDepth(MAX_GROUP_DEPTH), rule));
        }
        self.begin_group(stack, cells);
        let Some(group) = stack.get_group_mut() else { return Ok(Err(condition)) };
        for (index, branch) in group.branches.iter_mut().enumerate() {
            if let Err(inner) = ensure_stack_capacity(|| {
                self.apply_pr_rule(rule, branch, cells, depth + 1, policy)
            })? {
                condition = condition.max(inner);
                continue;
            }
            if kind == GroupKind::Choice {
                stack.commit_branch(index);
            }
            return Ok(Ok(()));
        }
        Ok(Err(condition))
    }

    /// Matches a head of one action like a procedure head, without building a sequence view.
    #[inline]
    fn rewrite_plan_front(
        &mut self,
        rule: &PrRule,
        stack: &mut Stack,
        cells: &mut Bindings,
        policy: &mut impl SelectionPolicy<PrRule>,
    ) -> Applicability {
        let program = self.program;
        let (Some(pattern), Some(frame)) = (rule.head.iter_steps().next(), stack.frames.last())
        else {
            return self.rewrite_sequence(rule, stack, cells, false, policy);
        };
        let (pattern, step) = (program.get_step(pattern), program.get_step(frame.next));
        if !can_head_match(rule, step, program) {
            return HEAD_MISMATCH;
        }
        if rule.head.iter_steps().len() > 1
            || rule.head.has_plan_variables
            || !pattern.blocks.is_empty()
        {
            return self.rewrite_sequence(rule, stack, cells, false, policy);
        }
        if rule.tail != PlanTail::Unmatched && !stack.has_second_step() {
            return HEAD_MISMATCH;
        }
        let base = self.with_scratch(|this, arguments| -> StepResult<_> {
            this.import_arguments(step, stack, cells, arguments)?;
            Ok(this.check_rule(rule, &pattern.arguments, arguments, policy)?)
        });
        let base = match base {
            Ok(Ok(base)) => base,
            Ok(Err(condition)) => return Ok(Err(condition)),
            Err(StepError::Halted(halt)) if halt.span.is_some() => return Err(halt),
            Err(StepError::Halted(halt)) => return Err(create_rule_halt(halt.reason, rule)),
            Err(_) => return self.rewrite_sequence(rule, stack, cells, false, policy),
        };
        policy.bind_selected_instance(self, base);
        stack.pop_step();
        self.push_body(rule, base, stack, cells);
        Ok(Ok(()))
    }

    /// Matches against a view of as many frames as the head can cover. If `expands_block` is set,
    /// the leading atomic block is first replaced with its body.
    fn rewrite_sequence(
        &mut self,
        rule: &PrRule,
        stack: &mut Stack,
        cells: &mut Bindings,
        expands_block: bool,
        policy: &mut impl SelectionPolicy<PrRule>,
    ) -> Applicability {
        let program = self.program;
        let step_count = rule.head.iter_steps().len().max(1);
        let frame_count = if rule.head.has_plan_variables { usize::MAX } else { step_count };
        let base_frame = stack.frames.len().saturating_sub(frame_count);
        let mut sequence = stack.build_sequence(frame_count, cells);
        if expands_block && let Some((block, rest)) = split_first_item(&sequence, false, program) {
            let body = block.get_inner_sequences(program).swap_remove(0);
            sequence = concatenate_sequences(&flatten_sequence(body, true, program), rest);
        }
        self.context.reset_bindings();
        self.context.import_term(&mut sequence.clone(), cells);
        let base = self.context.engine.bindings.allocate_cells(rule.body.slot_count);
        let needs_rest = matches!(rule.tail, PlanTail::Kept | PlanTail::Discarded);
        let mut unmatched = Err(FailedCondition::HeadMismatch);
        let mut accept_match = |this: &mut Self, rest: Term| {
            if needs_rest && rest == Term::NIL && base_frame == 0 {
                return Ok(false);
            }
            unmatched = policy.check_guard(this, rule, base)?.map(|()| rest);
            Ok(unmatched.is_ok() || !program.get_dialect().backtracks_on_guard_failure)
        };
        let matcher =
            HeadMatcher { base, cells, in_atomic_block: false, ends_sequence: !needs_rest };
        matcher.match_prefix(self, rule.head.to_range(), sequence, &mut accept_match)?;
        let Ok(unmatched) = unmatched else { return Ok(unmatched.map(drop)) };
        policy.bind_selected_instance(self, base);
        stack.truncate_frames(base_frame);
        stack.push_sequence(&unmatched, program, cells);
        self.push_body(rule, base, stack, cells);
        Ok(Ok(()))
    }

    /// Pushes the body of `rule` onto the steps that its head did not match.
    fn push_body(&mut self, rule: &PrRule, base: u32, stack: &mut Stack, cells: &mut Bindings) {
        if rule.tail == PlanTail::Discarded {
            stack.truncate_frames(0);
        }
        // A kept tail counts as part of the body, so the rule's bindings apply to it.
        if rule.tail == PlanTail::Kept || self.program.get_dialect().rules_bind_plan_variables {
            self.context.bind_variables(cells);
        } else {
            self.context.map_unbound_variables();
        }
        self.push_bound_block(stack, cells, rule.body.block, base, rule.body.slot_count);
    }
}

/// Returns whether the head of `rule` may match a sequence whose first step is `step`.
#[inline]
fn can_head_match(rule: &PrRule, step: &CompiledStep, program: &Program) -> bool {
    let first = rule.head.iter_steps().next().map(|first| program.get_step(first));
    first.is_none_or(|pattern| {
        pattern.signature == step.signature || matches!(pattern.action, Action::PlanVariable(_))
    })
}

fn create_rule_halt(reason: AbortReason, rule: &PrRule) -> Box<Halt> {
    Box::new(Halt { reason, span: Some(rule.body.span) })
}
