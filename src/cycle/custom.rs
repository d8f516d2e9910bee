//! Cycle steps that are implemented in Rust.

use std::fmt;

use crate::agent::{Goal, Halt, Plan, PlanId, RuleId, StepInstance, TransitionSystem};
use crate::beliefs::BeliefBase;

/// A user-defined cycle step, which selects among the transitions that the language allows.
///
/// All agents that use the cycle share the step, and it is not run for a sleeping agent. To keep
/// runs deterministic, base every decision only on the state that [`Moves`] exposes.
///
/// ```
/// use duapl::agent::Halt;
/// use duapl::cycle::{CustomStep, Cycle, Moves, Step};
/// use duapl::program::InMemory;
/// use duapl::runtime::{Limits, Prints, Project, Setup, drive};
/// use duapl::system::AgentId;
///
/// /// Executes the plan whose next action is first in alphabetical order.
/// #[derive(Debug)]
/// struct Alphabetical;
///
/// impl CustomStep for Alphabetical {
///     fn name(&self) -> &str {
///         "alphabetical"
///     }
///
///     fn run(&self, moves: &mut Moves<'_, '_>) -> Result<(), Box<Halt>> {
///         let key = |plan| Some((moves.next_step(plan)?.to_string(), plan.number()));
///         if let Some((_, plan)) = moves.plans().filter_map(key).min() {
///             moves.execute(plan)?;
///         }
///         Ok(())
///     }
/// }
///
/// let text = r#"PROGRAM "merge" PLANBASE { print(b); print(c), print(a); print(d) }"#;
/// let project = Project::load(InMemory::from_iter([("merge.3apl", text)]), "merge.3apl".as_ref());
/// let cycle = Cycle::new("merging", [Step::custom(Alphabetical)]);
/// let setup = Setup { cycle: Some(cycle), ..Setup::default() };
/// let mut system = project.start(&setup, &mut Vec::new()).unwrap();
/// let mut prints = Prints::default();
/// drive(&mut system, Limits::default(), &mut prints, |_, _| None);
/// assert_eq!(prints.of(AgentId(0)), ["a", "b", "c", "d"]);
/// ```
pub trait CustomStep: fmt::Debug + Send + Sync {
    /// Returns the display name of the step.
    fn name(&self) -> &str;

    /// Applies this step's transitions for one cycle of one module.
    fn run(&self, moves: &mut Moves<'_, '_>) -> Result<(), Box<Halt>>;
}

/// Custom steps are compared by identity.
impl PartialEq for dyn CustomStep {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

/// The transitions of one module. Each transition method returns whether it applied. None applies
/// after the step's `limit` is reached, or after control has passed to a child module.
pub struct Moves<'a, 'd> {
    pub(super) module: &'a mut TransitionSystem<'d>,
    pub(super) remaining_count: u64,
    pub(super) has_progress: bool,
    pub(super) has_passed_control: bool,
}

type TransitionResult = Result<bool, Box<Halt>>;

impl<'d> Moves<'_, 'd> {
    /// Returns the module's belief base.
    pub fn beliefs(&self) -> &BeliefBase {
        &self.module.state.beliefs
    }

    /// Iterates over the module's goals, in goal base order.
    pub fn goals(&self) -> impl Iterator<Item = &Goal> {
        self.module.state.goals.iter().map(|(_, goal)| goal)
    }

    /// Iterates over the module's plans, oldest first.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.module.state.plans.iter()
    }

    /// Returns the action that `plan` will execute next.
    pub fn next_step(&self, plan: &Plan) -> Option<StepInstance> {
        StepInstance::from_plan(self.module.program, plan)
    }

    /// Returns the number of PG-rules in the module's program.
    pub fn pg_rules(&self) -> u32 {
        self.module.program.pg_rules.len() as u32
    }

    /// Applies the PG-rule with the 0-based index `rule`.
    pub fn apply_pg_rule(&mut self, rule: u32) -> TransitionResult {
        self.try_transition(|module| {
            let rule = RuleId(rule);
            let is_scheduled =
                module.find_next_pg_rule(rule..rule.get_successor(), false).is_some();
            Ok(is_scheduled && module.apply_pg_rule(rule)?)
        })
    }

    /// Executes one action of the plan with the number `plan`.
    pub fn execute(&mut self, plan: u64) -> TransitionResult {
        let Some(index) = self.module.state.plans.find_index(PlanId(plan)) else {
            return Ok(false);
        };
        let mut has_changed = false;
        let has_acted = self.try_transition(|module| {
            let result = module.execute_plan(index, 1)?;
            has_changed = result.has_changed;
            Ok(result.has_acted)
        });
        self.has_progress |= has_changed;
        self.has_passed_control = self.module.has_passed_control();
        has_acted
    }

    /// Rewrites the plan with the number `plan` by the first applicable PR-rule. In 2APL, the plan
    /// must be stuck.
    pub fn apply_pr_rules(&mut self, plan: u64) -> TransitionResult {
        let Some(index) = self.module.state.plans.find_index(PlanId(plan)) else {
            return Ok(false);
        };
        self.try_transition(|module| {
            let is_eligible =
                module.program.get_dialect().revises_any_plan || module.state.plans.is_stuck(index);
            let rules = 0..module.program.pr_rules.len() as u32;
            Ok(is_eligible && module.apply_pr_rules(index, rules)?)
        })
    }

    /// Dequeues and handles the oldest event.
    pub fn take_event(&mut self) -> TransitionResult {
        self.try_transition(|module| module.take_event(false))
    }

    /// Dequeues and handles the oldest message.
    pub fn take_message(&mut self) -> TransitionResult {
        self.try_transition(|module| module.take_message(false))
    }

    fn try_transition(
        &mut self,
        transition: impl FnOnce(&mut TransitionSystem<'d>) -> TransitionResult,
    ) -> TransitionResult {
        let is_applied =
            self.remaining_count > 0 && !self.has_passed_control && transition(self.module)?;
        self.remaining_count -= u64::from(is_applied);
        self.has_progress |= is_applied;
        Ok(is_applied)
    }
}
