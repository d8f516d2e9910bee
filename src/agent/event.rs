//! The events of a run: the single stream that every tool reads.

use super::{Envelope, Failure, Goal, Message, StepInstance};
use crate::diagnostic::{Diagnostic, Span};
use crate::term::{Atom, Symbol, Term};

/// An event in a module. The event of a transition precedes the events of its effects.
///
/// The first four variants are output, and are always reported. The others are built only for an
/// observer that requests details.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named in each variant's description")]
pub enum Event {
    /// The `print` action printed this line.
    Printed(String),
    /// A query wrote this text with `write/1` or a similar predicate.
    Wrote(String),
    /// The query at `span` threw the exception `ball`, and therefore failed.
    QueryError { ball: Term, span: Span },
    /// A run-time warning.
    Warned(Box<Diagnostic>),

    /// The plan with number `plan` was created for `cause`, from the rule or source at `span`.
    PlanCreated { plan: u64, cause: PlanCause, span: Span },
    /// `plan` executed `step`, whose bindings are those from before the execution.
    Acted { plan: u64, step: StepInstance },
    /// The preceding call was replaced by the body of the PC-rule with index `rule`, at `span`.
    Called { rule: u32, span: Span },
    /// `step` failed or blocked. Repeated failures of the same step are not reported.
    Failed { plan: u64, step: StepInstance, failure: Failure },
    /// The PR-rule with index `rule`, at `span`, rewrote `plan`.
    PlanRevised { plan: u64, rule: u32, span: Span },
    /// `plan` was removed from the plan base.
    PlanEnded { plan: u64, ending: PlanEndReason },

    /// A fact or `Head :- Body` rule was added to its predicate: at the front if `first` is set.
    BeliefAdded { clause: Term, first: bool },
    /// A fact, or a rule `Head :- Body`, was removed.
    BeliefRemoved(Term),
    /// `goal` was added to the goal base: at the front if `first` is set, otherwise at the back.
    GoalAdopted { goal: Goal, first: bool },
    /// A goal was dropped.
    GoalDropped(Goal),
    /// A goal was removed because it is believed.
    GoalAchieved(Goal),

    /// `environment` performed the preceding external action, and returned `result`.
    Answered { environment: Symbol, result: Term },
    /// `environment` refused an `action` that has a timeout, so `plan` waits. Repeated refusals of
    /// the same step are not reported.
    Refused { plan: u64, environment: Symbol, action: Term, reason: String },

    /// A message was sent.
    Sent(Box<Envelope>),
    /// A message that this module sent has no receiver.
    Lost(Box<Envelope>),
    /// A message or event was added to its queue.
    Delivered(Box<Trigger>),
    /// `trigger` was dequeued. `wanted` is true if a rule handled it or it became a belief.
    Taken { trigger: Box<Trigger>, wanted: bool },
    /// A guard, test or precondition used this belief about a message or event (3APL). A term with
    /// variables represents all such beliefs that unify with it.
    ReliedOn(Term),

    /// The child module with this full name was created.
    ModuleCreated(Atom),
    /// The child module with this full name was deleted, with its descendants.
    ModuleReleased(Atom),
    /// Control passed from this module to the module with this full name.
    ControlPassed(Atom),

    /// The goal rule with index `rule`, at `span`, was applied. The goal's event follows.
    GoalRuleApplied { rule: u32, span: Span },
    /// A goal was suspended, with the plans that were created for it.
    GoalSuspended(Goal),
    /// A goal is no longer suspended.
    GoalResumed(Goal),
    /// `plan` started to wait at `step`. `until` is the round of its timeout, if it has one.
    Waiting { plan: u64, step: StepInstance, until: Option<u64> },
    /// `step` failed inside `retry`, which abandons the current attempt.
    TryFailed { plan: u64, step: StepInstance, failure: Failure },
    /// The preceding `search for` found `actions`. `states` is the number of states generated.
    PlanFound { actions: Vec<Term>, states: usize },
    /// A message was sent to every other agent.
    Broadcast(Box<Message>),
    /// This agent was spawned by the module with the full name `by`.
    Spawned { by: Atom },
    /// This agent was stopped by the module with the full name `by`.
    Stopped { by: Atom },
}

impl Event {
    /// Returns the diagnostic of a `Warned` or `QueryError` event.
    pub fn warning(&self) -> Option<Diagnostic> {
        match self {
            Event::Warned(warning) => Some(Diagnostic::clone(warning)),
            Event::QueryError { ball, span } => Some(Event::query_error(ball, *span)),
            _ => None,
        }
    }

    /// Returns the warning for the exception `ball`, which made the query at `span` fail.
    pub fn query_error(ball: &Term, span: Span) -> Diagnostic {
        let (message, help) = match ball.parts() {
            Some(("error", [cause, _])) => describe_prolog_error(cause),
            _ => (format!("uncaught exception `{ball}`"), None),
        };
        let warning =
            Diagnostic::new_warning("query-error", message).with_label(span, "so this query fails");
        Diagnostic { help: help.map(String::from), ..warning }
    }
}

/// Returns the message and help text for the formal term `cause` of a Prolog error.
fn describe_prolog_error(cause: &Term) -> (String, Option<&'static str>) {
    let (name, details) = cause.parts().unwrap_or_default();
    let kind = details.first().and_then(Term::as_atom).map(Atom::as_str);
    let indicator = details.get(1).and_then(|detail| detail.as_compound(Symbol::SLASH));
    match (name, kind, indicator) {
        ("instantiation_error", ..) => (
            "a variable is unbound where a value is required".into(),
            Some("move the goal that binds the variable before the goal that uses it"),
        ),
        ("evaluation_error", Some("zero_divisor"), _) => ("division by zero".into(), None),
        ("type_error", Some("evaluable"), Some([atom, Term::Integer(0)])) => (
            format!("`{atom}` is not a number"),
            Some("`<`, `=:=` and `is` take numbers; compare other terms with `=` or `\\=`"),
        ),
        ("representation_error", Some("acyclic_term"), _) => (
            "unification would create a cyclic term".into(),
            Some("a variable cannot be reassigned; use a new variable, as in `Y is X + 1`"),
        ),
        _ => (format!("Prolog reports `{cause}`"), None),
    }
}

/// The reason why a plan was created. Rule indexes start at 0 for each kind of rule.
#[derive(Clone, Debug, PartialEq)]
pub enum PlanCause {
    /// The plan is an initial plan of the program.
    Initial,
    /// The PG-rule with this index was applied, to this instance of its head if it has a head.
    PgRule(u32, Option<Term>),
    /// The PC-rule with this index handled the most recently dequeued message or event.
    PcRule(u32),
}

/// The reason why a plan was removed from the plan base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanEndReason {
    /// The plan has no steps left.
    Finished,
    /// The plan's goal instance is believed.
    Achieved,
    /// The plan's goal was dropped.
    Abandoned,
}

/// An item in a module's message or event queue.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    /// A message.
    Message(Message),
    /// An event and the name of its source: an environment, `self` for `raise`, or `beliefs` for
    /// the changes `+b` and `-b`.
    Event([Term; 2]),
}
