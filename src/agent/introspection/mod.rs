//! Support for tools that display, query or control a module.

pub(crate) mod commands;
pub(super) mod display;
pub(super) mod hooks;
pub(super) mod plan_diff;
pub(super) mod probe;
pub(super) mod query;
pub(super) mod rule_checks;
pub(super) mod unhandled_triggers;
pub(super) mod wait_reason;
pub(super) mod watchpoint;
