//! Every semantic difference between 2APL and 3APL. The transition rules read these flags, and
//! never the `Language`.

use crate::syntax::Language;
use crate::term::Symbol;

pub(crate) struct Dialect {
    /// Bindings made by a rule's head or guard, or a precondition, apply to the rest of the plan.
    pub(crate) rules_bind_plan_variables: bool,
    /// A capability applies only if everything that it adds is ground.
    pub(crate) additions_must_be_ground: bool,
    /// A head instance has one plan, not one for each PG-rule.
    pub(crate) one_plan_per_instance: bool,
    /// A plan is removed as soon as its goal instance is believed or is no longer a goal.
    pub(crate) drops_plans_with_goal: bool,
    /// PR-rules apply to any plan, not only to one that has failed.
    pub(crate) revises_any_plan: bool,
    /// If a PR-rule's guard fails, the next match of its head is tried.
    pub(crate) backtracks_on_guard_failure: bool,
    pub(crate) adopting_believed_goal_fails: bool,
    pub(crate) dropping_nonground_goal_fails: bool,
    /// Messages, sent and received, and events become beliefs instead of triggering PC-rules.
    pub(crate) stores_triggers_as_beliefs: bool,
    /// A message's receiver and performative must be atoms, and a lost message is reported.
    pub(crate) has_strict_addressing: bool,
    /// An external action's result is a list, and must unify with the result argument.
    pub(crate) results_are_tested: bool,
    /// Environment names are case-insensitive.
    pub(crate) environment_names_ignore_case: bool,
    /// Included clauses come before the program's own.
    pub(crate) includes_come_first: bool,
}

const TWO_APL: Dialect = Dialect {
    rules_bind_plan_variables: false,
    additions_must_be_ground: false,
    one_plan_per_instance: false,
    drops_plans_with_goal: false,
    revises_any_plan: false,
    backtracks_on_guard_failure: false,
    adopting_believed_goal_fails: true,
    dropping_nonground_goal_fails: false,
    stores_triggers_as_beliefs: false,
    has_strict_addressing: false,
    results_are_tested: false,
    environment_names_ignore_case: false,
    includes_come_first: false,
};

const THREE_APL: Dialect = Dialect {
    rules_bind_plan_variables: true,
    additions_must_be_ground: true,
    one_plan_per_instance: true,
    drops_plans_with_goal: true,
    revises_any_plan: true,
    backtracks_on_guard_failure: true,
    adopting_believed_goal_fails: false,
    dropping_nonground_goal_fails: true,
    stores_triggers_as_beliefs: true,
    has_strict_addressing: true,
    results_are_tested: true,
    environment_names_ignore_case: true,
    includes_come_first: true,
};

impl Dialect {
    /// Returns whether the name `written` in a program refers to the environment `declared`.
    #[inline]
    pub(crate) fn matches_environment(&self, written: Symbol, declared: Symbol) -> bool {
        written == declared
            || (self.environment_names_ignore_case
                && written.as_str().eq_ignore_ascii_case(declared.as_str()))
    }

    #[inline]
    pub(crate) fn from_language(language: Language) -> &'static Dialect {
        match language {
            Language::TwoApl => &TWO_APL,
            Language::ThreeApl => &THREE_APL,
        }
    }
}
