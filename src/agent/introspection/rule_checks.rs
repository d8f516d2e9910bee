//! Runs the interpreter's applicability check for a single rule, and reports the failed condition.

use super::probe::{Probe, read_slots};
use crate::agent::state::plan::PlanOrigin;
use crate::agent::state::sequence_view::{concatenate_sequences, split_first_item};
use crate::agent::transition::head_matching::HeadMatcher;
use crate::agent::transition::rule_selection::{
    Applicability, FailedCondition, FirstMatch, GuardedRule, HighestPriority, SelectionPolicy,
};
use crate::agent::{Failure, Goal, Plan, PlanId, RuleId, StepError, TransitionSystem};
use crate::program::{CompiledGoalRule, CompiledUpdate, PcRule, PrRule, StepIndex};
use crate::term::Term;

/// The maximum number of instances of one PG-rule's head that are checked in one goal.
const MAX_HEAD_INSTANCES: usize = 10_000;

/// The result of checking one rule.
pub(crate) struct RuleCheck {
    pub(crate) verdict: RuleVerdict,
    /// The values of the rule's slots once its head has matched; empty if it does not match.
    pub(crate) values: Vec<Term>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum RuleVerdict {
    Applies,
    Blocked(FailedCondition),
    /// This plan was created for the same instance of a PG-rule.
    Claimed(PlanId),
    /// The precondition of a belief update holds, but its postcondition cannot be evaluated.
    EffectFailed(Failure),
}

impl From<Applicability> for RuleVerdict {
    /// An aborted check counts as a failed guard, whose explanation names the exceeded limit.
    fn from(result: Applicability) -> RuleVerdict {
        let result = result.unwrap_or(Err(FailedCondition::Guard));
        result.map_or_else(RuleVerdict::Blocked, |()| RuleVerdict::Applies)
    }
}

/// Checks a guard as the interpreter does, and records the bindings of the head.
#[derive(Default)]
struct RecordingPolicy {
    priorities: HighestPriority,
    /// The bindings of the accepted match, or of the first match if none was accepted.
    values: Option<Vec<Term>>,
}

impl<Rule: GuardedRule> SelectionPolicy<Rule> for RecordingPolicy {
    fn check_guard(
        &mut self,
        module: &mut TransitionSystem<'_>,
        rule: &Rule,
        base: u32,
    ) -> Applicability {
        let guard = rule.get_guard();
        let values = read_slots(module, base, guard.slot_count);
        let result = match guard.priority {
            Some(_) => self.priorities.check_guard(module, rule, base),
            None => FirstMatch.check_guard(module, rule, base),
        };
        if self.values.is_none() || result == Ok(Ok(())) {
            self.values = Some(values);
        }
        result
    }

    fn bind_selected_instance(&self, module: &mut TransitionSystem<'_>, base: u32) {
        SelectionPolicy::<Rule>::bind_selected_instance(&self.priorities, module, base);
    }
}

impl Probe<'_> {
    fn check_rule_with_policy(
        &mut self,
        check: impl FnOnce(&mut TransitionSystem<'_>, &mut RecordingPolicy) -> RuleVerdict,
    ) -> RuleCheck {
        let mut policy = RecordingPolicy::default();
        let verdict = self.run_on_copy(|module| check(module, &mut policy));
        RuleCheck { verdict, values: policy.values.unwrap_or_default() }
    }

    /// Checks only the guard of `rule`, with the variables of its head unbound.
    pub(crate) fn check_guard(&mut self, rule: &impl GuardedRule) -> RuleCheck {
        self.check_rule_with_policy(|module, policy| {
            let base = module.context.engine.bindings.allocate_cells(rule.get_guard().slot_count);
            policy.check_guard(module, rule, base).into()
        })
    }

    pub(crate) fn check_pc_rule(&mut self, rule: &PcRule, call: &Term) -> RuleCheck {
        self.check_rule_with_policy(|module, policy| {
            let call = module.context.engine.bindings.attach_term(call);
            let result = module.check_rule(rule, &rule.parameters, call.arguments(), policy);
            result.map(|base| base.map(drop)).into()
        })
    }

    pub(crate) fn check_update(&mut self, update: &CompiledUpdate, call: &Term) -> RuleCheck {
        self.check_rule_with_policy(|module, policy| {
            let mut arguments =
                module.context.engine.bindings.attach_term(call).arguments().to_vec();
            match module.check_update(update, &mut arguments, policy) {
                Ok(result) => RuleVerdict::from(Ok(result)),
                Err(StepError::Failed(failure)) => RuleVerdict::EffectFailed(failure),
                Err(_) => RuleVerdict::Blocked(FailedCondition::Guard),
            }
        })
    }

    pub(crate) fn check_pr_rule(&mut self, rule: &PrRule, plan: &Plan) -> RuleCheck {
        let (mut stack, mut cells) = (plan.stack.clone(), plan.cells.clone());
        self.check_rule_with_policy(|module, policy| {
            module.apply_pr_rule(rule, &mut stack, &mut cells, 0, policy).into()
        })
    }

    /// Checks each instance of the head of `rule` in `goal`. A rule without a head has one check.
    pub(crate) fn check_pg_rule(&mut self, rule: RuleId, goal: Option<&Goal>) -> Vec<RuleCheck> {
        let mut checks = Vec::new();
        let check_instance = |module: &mut TransitionSystem<'_>, instance: Option<Term>| {
            let values =
                read_slots(module, 0, module.program.pg_rules[rule.to_index()].body.slot_count);
            let policy = &mut RecordingPolicy::default();
            let result = module.check_pg_instance(rule, instance.clone(), policy);
            let claim = match instance {
                Some(instance) => {
                    PlanOrigin::new(rule, instance, module.program.get_dialect()).claim
                }
                None => PlanOrigin::from_headless_rule(rule).claim,
            };
            let has_claim = |plan: &&Plan| {
                plan.origin.as_ref().is_some_and(|plan_origin| plan_origin.claim == claim)
            };
            let verdict = match RuleVerdict::from(result.map(|origin| origin.map(drop))) {
                RuleVerdict::Blocked(FailedCondition::HasPlan)
                    if let Some(plan) = module.state.plans.iter().find(has_claim) =>
                {
                    RuleVerdict::Claimed(plan.id)
                }
                verdict => verdict,
            };
            checks.push(RuleCheck { verdict, values });
            Ok((checks.len() == MAX_HEAD_INSTANCES).then_some(()))
        };
        // A head query that is aborted has no further instances.
        self.run_on_copy(|module| module.find_head_instance(rule, goal, check_instance)).ok();
        checks
    }

    /// Returns whether the PG-rule for `goal` is selected by priority.
    pub(crate) fn has_priority_rule(&mut self, goal: &Goal) -> bool {
        self.run_on_copy(|module| matches!(module.find_priority_rule(goal), Ok(Some(_))))
    }

    /// Checks a `drop` or `suspend` rule. If it applies, `values` is the solution of its test.
    pub(crate) fn check_goal_rule(&mut self, rule: &CompiledGoalRule, goal: &Goal) -> RuleCheck {
        self.run_on_copy(|module| {
            let verdict = RuleVerdict::from(module.check_goal_rule(rule, goal));
            if verdict == RuleVerdict::Blocked(FailedCondition::Guard) {
                // Without its test, the rule binds the first match of its atoms.
                let without_test = CompiledGoalRule { test: Box::default(), ..rule.clone() };
                module.check_goal_rule(&without_test, goal).ok();
            }
            RuleCheck { verdict, values: read_slots(module, 0, rule.slot_count) }
        })
    }

    /// Checks that an `adopt` rule may add `goal`.
    pub(crate) fn check_adoption(&mut self, goal: &Goal) -> RuleVerdict {
        self.run_on_copy(|module| module.check_adoption(goal).into())
    }

    /// Returns how many leading steps of the head of `rule` match `plan`: unchanged, with its
    /// leading atomic block replaced with its body, or in its current branch.
    pub(crate) fn count_matching_steps(&mut self, rule: &PrRule, plan: &Plan) -> usize {
        self.run_on_copy(|module| {
            let (program, mut cells) = (module.program, plan.cells.clone());
            let whole = plan.stack.clone().build_sequence(usize::MAX, &mut cells);
            let expanded = split_first_item(&whole, false, program)
                .filter(|(first, _)| first.is_atomic(program))
                .map(|(block, rest)| {
                    concatenate_sequences(&block.get_inner_sequences(program)[0], rest)
                });
            let branch =
                plan.stack.get_innermost_stack().clone().build_sequence(usize::MAX, &mut cells);
            let sequences = Vec::from_iter([whole, branch].into_iter().chain(expanded));
            let mut matches_prefix = |last_step: StepIndex, sequence: &Term| {
                module.context.reset_bindings();
                module.context.import_term(&mut sequence.clone(), &cells);
                let base = module.context.engine.bindings.allocate_cells(rule.body.slot_count);
                let matcher = HeadMatcher {
                    base,
                    cells: &cells,
                    in_atomic_block: false,
                    ends_sequence: false,
                };
                let head = rule.head.start..last_step + 1;
                matcher.match_prefix(module, head, sequence.clone(), &mut |_, _| Ok(true))
                    == Ok(true)
            };
            let is_matched =
                |step: &StepIndex| sequences.iter().any(|sequence| matches_prefix(*step, sequence));
            rule.head.iter_steps().take_while(is_matched).count()
        })
    }
}
