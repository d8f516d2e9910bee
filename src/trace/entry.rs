//! The entries of a trace. These types define the file format, which `docs/trace.md` describes.
//!
//! Invariant: the only changes within a format version are new entries and new optional fields.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::header::{TracePredicate, TraceRole};
use crate::diagnostic::{FileId, Span};

/// An event with its terms as text, or a record of state or structure. `Display` writes a
/// human-readable description. Rules are numbered from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are those of `Event`, and the manual has the fields")]
pub enum Entry {
    Printed {
        text: String,
    },
    Wrote {
        text: String,
    },
    QueryError {
        ball: String,
        at: TraceSpan,
    },
    Warned {
        code: String,
        text: String,
        at: Option<TraceSpan>,
    },
    PlanCreated {
        plan: u64,
        cause: TraceCause,
        #[serde(skip_serializing_if = "Option::is_none")]
        rule: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        goal: Option<String>,
        at: TraceSpan,
    },
    Acted {
        plan: u64,
        step: Arc<str>,
        at: TraceSpan,
    },
    Called {
        rule: u32,
        at: TraceSpan,
    },
    Failed {
        plan: u64,
        step: Arc<str>,
        reason: String,
        at: TraceSpan,
    },
    PlanRevised {
        plan: u64,
        rule: u32,
        at: TraceSpan,
    },
    PlanEnded {
        plan: u64,
        ending: TraceEnding,
    },
    BeliefAdded {
        #[serde(flatten)]
        clause: TraceClause,
        #[serde(default, skip_serializing_if = "is_false")]
        first: bool,
    },
    BeliefRemoved(TraceClause),
    GoalAdopted {
        goal: String,
        #[serde(default, skip_serializing_if = "is_false")]
        first: bool,
    },
    GoalDropped {
        goal: String,
    },
    GoalAchieved {
        goal: String,
    },
    Answered {
        environment: String,
        result: String,
    },
    Refused {
        plan: u64,
        environment: String,
        action: String,
        reason: String,
    },
    Sent {
        receiver: String,
        message: TraceMessage,
    },
    Lost {
        receiver: String,
        message: TraceMessage,
    },
    Delivered(TraceTrigger),
    Taken {
        #[serde(flatten)]
        trigger: TraceTrigger,
        wanted: bool,
    },
    ReliedOn {
        belief: String,
    },
    ModuleCreated {
        child: String,
    },
    ModuleReleased {
        child: String,
    },
    ControlPassed {
        to: String,
    },
    GoalRuleApplied {
        rule: u32,
        at: TraceSpan,
    },
    GoalSuspended {
        goal: String,
    },
    GoalResumed {
        goal: String,
    },
    Waiting {
        plan: u64,
        step: Arc<str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        until: Option<u64>,
        at: TraceSpan,
    },
    TryFailed {
        plan: u64,
        step: Arc<str>,
        reason: String,
        at: TraceSpan,
    },
    PlanFound {
        actions: Vec<String>,
        states: usize,
    },
    Broadcast {
        message: TraceMessage,
    },
    Spawned {
        by: String,
    },
    Stopped {
        by: String,
    },

    // The remaining variants are not events.
    Source {
        file: u32,
        path: String,
        text: String,
    },
    Role {
        role: usize,
        #[serde(flatten)]
        details: Box<TraceRole>,
    },
    Agent {
        role: usize,
    },
    Module {
        file: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        beliefs: Option<Vec<TracePredicate>>,
        goals: Vec<String>,
    },
    Predicates {
        predicates: Vec<String>,
    },
    PlanSteps {
        plan: u64,
        front: Vec<Arc<str>>,
        keep: usize,
    },
    Environment {
        name: String,
        patch: json_patch::Patch,
    },
    Input {
        source: String,
        data: serde_json::Value,
    },
    RoundEnded,
    RunEnded {
        stop: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// An entry that a later version has added.
    #[serde(other)]
    Unknown,
}

/// A file index, and the start and end of a byte range in that file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceSpan(pub u32, pub u32, pub u32);

/// The cause of a plan's creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the variants are those of `PlanCause`")]
pub enum TraceCause {
    Initial,
    PgRule,
    PcRule,
}

/// Why a plan left the plan base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the variants are those of `PlanEndReason`")]
pub enum TraceEnding {
    Finished,
    Achieved,
    Abandoned,
}

/// A fact or a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceClause {
    /// The clause as `writeq` writes it.
    pub belief: String,
    /// The predicate indicator, such as `on/2`.
    pub predicate: String,
    /// Whether the clause has a body.
    #[serde(default, skip_serializing_if = "is_false")]
    pub rule: bool,
}

/// A message with its terms as text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields need no description")]
pub struct TraceMessage {
    pub sender: String,
    pub performative: String,
    pub content: String,
    /// `None` for the default language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// `None` for the default ontology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ontology: Option<String>,
}

/// A message or event in a module's queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the fields need no description")]
pub enum TraceTrigger {
    Message { message: TraceMessage },
    Event { term: String, environment: String },
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Entry {
    /// Whether this entry corresponds to an `Event`.
    pub fn is_event(&self) -> bool {
        use Entry::*;
        !matches!(
            self,
            Source { .. }
                | Role { .. }
                | Agent { .. }
                | Module { .. }
                | Predicates { .. }
                | PlanSteps { .. }
                | Environment { .. }
                | Input { .. }
                | RoundEnded
                | RunEnded { .. }
        )
    }

    /// Whether this entry is a transition or a delivery, rather than a consequence of one.
    pub fn is_transition(&self) -> bool {
        use Entry::*;
        matches!(
            self,
            PlanCreated { .. }
                | Acted { .. }
                | Failed { .. }
                | Refused { .. }
                | PlanRevised { .. }
                | Delivered(_)
                | Taken { .. }
                | Lost { .. }
                | GoalRuleApplied { .. }
                | GoalResumed { .. }
                | Waiting { .. }
                | TryFailed { .. }
                | Spawned { .. }
                | Stopped { .. }
        )
    }

    /// Returns the number of the plan that this entry refers to, or `None` for `Refused`.
    pub fn get_plan_number(&self) -> Option<u64> {
        match self {
            Entry::PlanCreated { plan, .. }
            | Entry::Acted { plan, .. }
            | Entry::Failed { plan, .. }
            | Entry::PlanRevised { plan, .. }
            | Entry::PlanEnded { plan, .. }
            | Entry::Waiting { plan, .. }
            | Entry::TryFailed { plan, .. }
            | Entry::PlanSteps { plan, .. } => Some(*plan),
            _ => None,
        }
    }

    /// Returns the span of the step, rule or query that this entry refers to.
    pub fn get_span(&self) -> Option<Span> {
        match self {
            Entry::QueryError { at, .. }
            | Entry::Warned { at: Some(at), .. }
            | Entry::PlanCreated { at, .. }
            | Entry::Acted { at, .. }
            | Entry::Called { at, .. }
            | Entry::Failed { at, .. }
            | Entry::GoalRuleApplied { at, .. }
            | Entry::Waiting { at, .. }
            | Entry::TryFailed { at, .. }
            | Entry::PlanRevised { at, .. } => Some((*at).into()),
            _ => None,
        }
    }
}

impl From<Span> for TraceSpan {
    fn from(span: Span) -> TraceSpan {
        TraceSpan(span.file.0, span.start, span.end)
    }
}

impl From<TraceSpan> for Span {
    fn from(TraceSpan(file, start, end): TraceSpan) -> Span {
        Span { file: FileId(file), start, end }
    }
}
