//! The mental state of a module: its goals, plans and queues.

pub(super) mod goal_base;
pub(super) mod ids;
pub(super) mod module;
pub(super) mod plan;
pub(super) mod plan_base;
pub(super) mod sequence_view;
pub(super) mod stack;
