//! The identifiers of rules, plans and goals.

use std::num::NonZeroI64;

/// The index of a rule among the program's rules of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RuleId(pub(crate) u32);

/// Identifies a plan within its module. A newer plan has a higher ID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PlanId(pub(crate) u64);

/// Identifies a goal while it is in the goal base, which is sorted by ID. It is non-zero so that
/// `Option<GoalId>` is one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GoalId(pub(crate) NonZeroI64);

impl RuleId {
    #[inline(always)]
    pub(crate) fn to_index(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub(crate) fn get_successor(self) -> RuleId {
        RuleId(self.0.saturating_add(1))
    }
}

impl GoalId {
    /// The lower bound of a search through all goals.
    pub(crate) const MIN: GoalId = GoalId(NonZeroI64::MIN);
    pub(super) const ONE: GoalId = GoalId(NonZeroI64::new(1).unwrap());

    #[inline(always)]
    pub(crate) fn get_successor(self) -> GoalId {
        NonZeroI64::new(self.0.get() + 1).map_or(GoalId::ONE, GoalId)
    }
}
