//! The transition rules: one function for each.

mod actions;
mod belief_changes;
mod belief_updates;
pub(super) mod blocks;
pub(super) mod child_modules;
mod control_flow;
mod goal_rules;
pub(super) mod head_matching;
pub(super) mod messages;
mod pc_rules;
mod pg_rules;
pub(super) mod plan_execution;
mod pr_rules;
mod retry;
pub(super) mod rule_selection;
mod search;
mod state_space;
pub(super) mod suspension;
pub(super) mod system_actions;
pub(super) mod test_evaluation;
pub(super) mod variable_map;
pub(super) mod wait;
