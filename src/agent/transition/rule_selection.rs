//! Rule selection: the applicability check, and the policies that choose among instances.
//!
//! Each kind of rule has one enumerator, which binds the head of each rule in source order and
//! passes it to a [`SelectionPolicy`]. An instance is a rule with one solution of its guard.

use rustc_hash::FxHashSet;

use super::variable_map::build_frame_tuple;
use crate::agent::{Halt, RuleId, TransitionSystem};
use crate::beliefs::{CompiledQuery, SolutionStream};
use crate::program::{CompiledUpdate, PcRule, PgRule, PrRule, Priority};
use crate::term::{Pattern, Term, arithmetic};

/// The reason why a rule does not apply. A condition that is checked later compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FailedCondition {
    HeadMismatch,
    /// The head instance of a PG-rule is believed.
    HeadBelieved,
    /// A plan has the claim of this PG-rule instance.
    HasPlan,
    /// The guard, precondition or test has no solution.
    Guard,
    /// The priority has no value for any solution of the guard.
    Priority,
    /// An earlier instance has the same or a higher priority.
    LowerPriority,
    /// A 3APL capability would add a fact with an unbound variable.
    NonGroundEffect,
    /// The goal of an `adopt` rule is in the goal base.
    GoalExists,
    /// The goal of an `adopt` rule is believed.
    GoalBelieved,
    /// A `drop` rule applies to the goal of an `adopt` rule.
    GoalWouldDrop,
}

/// The result of an applicability check.
pub(crate) type Applicability<T = ()> = Result<Result<T, FailedCondition>, Box<Halt>>;

/// The parts of a rule that a policy evaluates.
#[derive(Clone, Copy)]
pub(crate) struct RuleGuard<'a> {
    pub(crate) query: &'a CompiledQuery,
    pub(crate) priority: Option<&'a Priority>,
    pub(crate) slot_count: u32,
}

pub(crate) trait GuardedRule {
    fn get_guard(&self) -> RuleGuard<'_>;
}

macro_rules! impl_guarded_rule {
    ($($rule:ty),*) => {$(
        impl GuardedRule for $rule {
            #[inline(always)]
            fn get_guard(&self) -> RuleGuard<'_> {
                let (priority, slot_count) = (self.priority.as_ref(), self.body.slot_count);
                RuleGuard { query: &self.guard, priority, slot_count }
            }
        }
    )*};
}
impl_guarded_rule!(PgRule, PcRule, PrRule);

impl GuardedRule for CompiledUpdate {
    #[inline(always)]
    fn get_guard(&self) -> RuleGuard<'_> {
        RuleGuard { query: &self.precondition, priority: None, slot_count: self.slot_count }
    }
}

/// Chooses one of the applicable instances. The slots of a rule are the cells from `base`.
pub(crate) trait SelectionPolicy<Rule> {
    /// Whether a later instance can replace an accepted one, so that enumeration has to continue.
    const COMPARES_INSTANCES: bool = false;

    /// Accepts or rejects `rule`, whose head is bound.
    fn check_guard(
        &mut self,
        module: &mut TransitionSystem<'_>,
        rule: &Rule,
        base: u32,
    ) -> Applicability;

    /// Binds the instance that was accepted last, unless `check_guard` left it bound.
    #[inline(always)]
    fn bind_selected_instance(&self, _module: &mut TransitionSystem<'_>, _base: u32) {}
}

/// Selects the first solution of the first guard that has one.
pub(crate) struct FirstMatch;

impl<Rule: GuardedRule> SelectionPolicy<Rule> for FirstMatch {
    #[inline(always)]
    fn check_guard(
        &mut self,
        module: &mut TransitionSystem<'_>,
        rule: &Rule,
        base: u32,
    ) -> Applicability {
        Ok(module.prove_condition(rule.get_guard().query, base)?.ok_or(FailedCondition::Guard))
    }
}

/// Selects the instance with the highest priority. Source order breaks ties.
#[derive(Default)]
pub(crate) struct HighestPriority {
    best: Option<RuleInstance>,
}

struct RuleInstance {
    priority: Term,
    /// The rule's slots, as a detached tuple.
    values: Term,
}

impl HighestPriority {
    fn is_improved_by(&self, priority: &Term) -> bool {
        self.best
            .as_ref()
            .is_none_or(|best| arithmetic::compare_numbers(priority, &best.priority).is_gt())
    }

    /// Compares each solution of `guard` that `is_eligible` accepts with the best instance so far.
    fn compare_solutions(
        &mut self,
        module: &mut TransitionSystem<'_>,
        guard: RuleGuard<'_>,
        base: u32,
        is_eligible: impl Fn(&Term) -> bool,
    ) -> Applicability {
        static DEFAULT_PRIORITY: Priority = Priority::Constant(Term::Integer(0));
        let priority = guard.priority.unwrap_or(&DEFAULT_PRIORITY);
        if matches!(priority, Priority::Constant(value) if !self.is_improved_by(value)) {
            return Ok(Err(FailedCondition::LowerPriority));
        }
        let engine = &module.context.engine;
        let (mark, frame) =
            (engine.bindings.create_mark(), build_frame_tuple(base, guard.slot_count));
        let mut solutions = SolutionStream::new(guard.query, base, &module.state.beliefs, engine);
        let mut result = Err(FailedCondition::Guard);
        while !(result.is_ok() && matches!(priority, Priority::Constant(_)))
            && module.bind_next_solution(&mut solutions, guard.query, base, None)?
        {
            let values = module.context.engine.bindings.detach_term(&frame);
            let value = match priority {
                _ if !is_eligible(&values) => Err(FailedCondition::Guard),
                Priority::Constant(value) => Ok(value.clone()),
                Priority::Computed(query, slot) => module
                    .prove_query(query, base)?
                    .then(|| module.context.engine.bindings.get_value(base + slot).clone())
                    .ok_or(FailedCondition::Priority),
            };
            result = match value {
                Ok(priority) if self.is_improved_by(&priority) => {
                    self.best = Some(RuleInstance { priority, values });
                    Ok(())
                }
                Ok(_) => result.map_err(|_| FailedCondition::LowerPriority),
                Err(condition) => result.map_err(|earlier| earlier.max(condition)),
            };
            module.context.engine.bindings.undo_to_mark(mark);
        }
        Ok(result)
    }
}

impl<Rule: GuardedRule> SelectionPolicy<Rule> for HighestPriority {
    const COMPARES_INSTANCES: bool = true;

    fn check_guard(
        &mut self,
        module: &mut TransitionSystem<'_>,
        rule: &Rule,
        base: u32,
    ) -> Applicability {
        self.compare_solutions(module, rule.get_guard(), base, |_| true)
    }

    fn bind_selected_instance(&self, module: &mut TransitionSystem<'_>, base: u32) {
        let Some(best) = &self.best else { return };
        module.context.engine.bindings.unify_frame(base, &best.values);
    }
}

/// Each instance that a `retry` has called: its rule, and the values of its slots.
pub(crate) type TriedInstances = FxHashSet<(RuleId, Term)>;

/// [`HighestPriority`] among the instances that are not in `tried`.
pub(super) struct RetryPolicy<'a> {
    tried: &'a mut TriedInstances,
    untried: HighestPriority,
}

impl<'a> RetryPolicy<'a> {
    pub(super) fn new(tried: &'a mut TriedInstances) -> RetryPolicy<'a> {
        RetryPolicy { tried, untried: HighestPriority::default() }
    }

    /// Adds the selected instance, which is of `rule`, to `tried`.
    pub(super) fn record_selected_instance(self, rule: &PcRule) {
        self.tried.extend(self.untried.best.map(|best| (RuleId(rule.index), best.values)));
    }
}

impl SelectionPolicy<PcRule> for RetryPolicy<'_> {
    const COMPARES_INSTANCES: bool = true;

    fn check_guard(
        &mut self,
        module: &mut TransitionSystem<'_>,
        rule: &PcRule,
        base: u32,
    ) -> Applicability {
        let is_untried =
            |values: &Term| !self.tried.contains(&(RuleId(rule.index), values.clone()));
        self.untried.compare_solutions(module, rule.get_guard(), base, is_untried)
    }

    fn bind_selected_instance(&self, module: &mut TransitionSystem<'_>, base: u32) {
        SelectionPolicy::<PcRule>::bind_selected_instance(&self.untried, module, base);
    }
}

impl TransitionSystem<'_> {
    /// Unifies `parameters`, the head of `rule`, with `arguments`, and checks the guard. Returns
    /// the first of the cells that hold the rule's slots. A failure leaves nothing bound.
    #[inline(always)]
    pub(crate) fn check_rule<Rule: GuardedRule>(
        &mut self,
        rule: &Rule,
        parameters: &[Pattern],
        arguments: &[Term],
        policy: &mut impl SelectionPolicy<Rule>,
    ) -> Applicability<u32> {
        // The rules for messages usually differ in their last parameter, the content.
        if let ([.., parameter], [.., argument]) = (parameters, arguments)
            && parameter.excludes_term(argument)
        {
            return Ok(Err(FailedCondition::HeadMismatch));
        }
        let bindings = &mut self.context.engine.bindings;
        let (mark, base) = (bindings.create_mark(), bindings.get_top());
        let mut condition = FailedCondition::HeadMismatch;
        if bindings.match_head(parameters, rule.get_guard().slot_count, arguments) {
            match policy.check_guard(self, rule, base)? {
                Ok(()) => return Ok(Ok(base)),
                Err(guard_condition) => condition = guard_condition,
            }
        }
        self.context.engine.bindings.undo_to_mark(mark);
        Ok(Err(condition))
    }
}
