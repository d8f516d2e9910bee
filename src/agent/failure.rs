//! The unsuccessful results of a step. A failure is a normal value; a halt aborts the run.

use std::fmt::Display;
use std::time::Duration;

use super::MAX_QUEUE_LENGTH;
use crate::beliefs::{QueryAbort, RedefinitionError, SpannedAbort, to_query_abort};
use crate::diagnostic::{Diagnostic, Span};
use crate::term::arithmetic::ArithmeticError;
use crate::term::{Atom, Symbol};

/// The reason why an action failed (2APL) or is blocked (3APL).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the `error` attributes document the variants")]
pub enum Failure {
    #[error("the test has no solution")]
    NoSolution,
    #[error("a test action cannot query the plans of its own module")]
    OwnPlans,
    #[error("no belief update has this name and number of arguments")]
    UnknownUpdate,
    #[error("no belief update matches with a precondition that holds")]
    Precondition,
    #[error("no rule has this name and number of arguments")]
    UnknownProcedure,
    #[error("no rule matches with a guard that holds")]
    NoRuleApplies,
    #[error("the action has an unbound variable")]
    NotGround,
    #[error("the receiver and the performative must be atoms")]
    InvalidAddress,
    #[error("the goal is believed already")]
    AlreadyAchieved,
    #[error("arithmetic evaluation failed: {0}")]
    Arithmetic(ArithmeticError),
    #[error("the action would modify a built-in Prolog predicate")]
    CorePredicate,
    #[error("the agent has no environment `{0}`")]
    NoEnvironment(Symbol),
    #[error("the timeout is not a number")]
    InvalidTimeout,
    #[error("the environment refused: {0}")]
    Refused(Box<String>),
    #[error("the environment's response does not unify with the result argument")]
    ResultMismatch,
    #[error("there is no module `{0}`")]
    NoModule(Symbol),
    #[error("the module `{0}` already exists")]
    ModuleExists(Symbol),
    #[error("the program `{0}` cannot be loaded")]
    CannotLoad(Symbol),
    #[error("the wait timed out")]
    TimedOut,
    #[error("the invariant does not hold")]
    Invariant,
    #[error("no rule instance is left to try (failed attempts: {0})")]
    NoAttemptLeft(usize),
    #[error("no sequence of belief updates makes the query hold")]
    NoPlan,
    #[error("the name of an agent or a file must be an atom")]
    InvalidName,
}

/// An error that aborts the run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Halt {
    /// The cause of the abort.
    pub reason: AbortReason,
    /// The span of the step or query that caused the abort, if any.
    pub span: Option<Span>,
}

/// The reason why a run is aborted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the `error` attributes document the variants")]
pub enum AbortReason {
    #[error(transparent)]
    Query(QueryAbort),
    #[error("this atomic block took more than {0} steps")]
    AtomicSteps(u64),
    #[error("this plan exceeds the call depth limit of {0}")]
    PlanDepth(usize),
    #[error("this plan has more than {0} nested blocks")]
    GroupDepth(u32),
    #[error("this module would exceed the nesting limit of {0} modules")]
    ModuleDepth(u32),
    #[error("this step would create a term with more than {0} subterms")]
    TermSize(u32),
    #[error("this search exceeded its limit of {0} {1}")]
    SearchSize(usize, &'static str),
    #[error(
        "the precondition of `{action}` leaves `{variable}` unbound, so a search cannot use it"
    )]
    UnboundAction { action: Symbol, variable: Symbol },
    #[error("this would create more than {0} agents")]
    AgentCount(u32),
    #[error("more than {MAX_QUEUE_LENGTH} {kind} are queued for `{module}`, such as `{newest}`")]
    QueueFull { module: Atom, kind: &'static str, newest: String },
    #[error("the run took longer than {} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("the run needed more than {0} MB of memory")]
    Memory(u64),
    #[error("the environment `{name}` failed: {fault}")]
    Environment { name: String, fault: String },
    #[error("the environment rejected this edit: {0}")]
    EditRejected(String),
    /// A reason that a node of a distributed run has already formatted.
    #[error("{text}")]
    Formatted { text: String, diagnostic: Box<Diagnostic> },
}

impl AbortReason {
    #[cold]
    pub(crate) fn from_full_queue(
        module: &Atom,
        kind: &'static str,
        newest: &dyn Display,
    ) -> AbortReason {
        AbortReason::QueueFull { module: module.clone(), kind, newest: newest.to_string() }
    }
}

impl Halt {
    /// Returns the halt that reports a set interrupt flag.
    #[cold]
    pub(crate) fn from_interrupt() -> Box<Halt> {
        Box::new(Halt { reason: AbortReason::Query(QueryAbort::Interrupted), span: None })
    }

    /// Returns whether the interrupt flag caused this halt.
    pub fn is_interruption(&self) -> bool {
        self.reason == AbortReason::Query(QueryAbort::Interrupted)
    }

    /// Converts the halt to an error diagnostic.
    pub fn diagnostic(&self) -> Diagnostic {
        let help = match &self.reason {
            AbortReason::Formatted { diagnostic, .. } => return Diagnostic::clone(diagnostic),
            AbortReason::Query(QueryAbort::InferenceLimit(_)) => {
                Some("check for infinite recursion, or raise the limit with `--max-inferences`")
            }
            AbortReason::AtomicSteps(_) => {
                Some("no other plan runs during `[ ]`, so a loop there cannot wait for a change")
            }
            AbortReason::Query(QueryAbort::DepthLimit) => Some(
                "check for a rule that recurses without making progress; \
                 `:- table name/2.` allows left recursion and cyclic data",
            ),
            AbortReason::SearchSize(..) => {
                Some("list fewer actions after `using`, or search for one subgoal at a time")
            }
            AbortReason::UnboundAction { .. } => Some(
                "bind the variable in the precondition, or list only other actions after `using`",
            ),
            AbortReason::PlanDepth(_)
            | AbortReason::GroupDepth(_)
            | AbortReason::ModuleDepth(_) => Some("check for recursion without a base case"),
            AbortReason::QueueFull { .. } => {
                Some("the queue grows faster than the module's cycle handles its items")
            }
            AbortReason::Timeout(_) => Some("check for an infinite loop, or raise `--timeout`"),
            AbortReason::Memory(_) => {
                Some("check for beliefs, goals or plans that accumulate, or raise `--max-memory`")
            }
            _ => None,
        };
        let code = match self.reason {
            AbortReason::Environment { .. } | AbortReason::EditRejected(_) => "environment",
            _ => "limit",
        };
        let diagnostic =
            Diagnostic { help: help.map(String::from), ..Diagnostic::new_error(code, self) };
        self.span.into_iter().fold(diagnostic.with_lines_as_help(), |diagnostic, span| {
            diagnostic.with_label(span, "")
        })
    }
}

/// The reason why a step did not complete.
#[derive(Debug)]
pub(crate) enum StepError {
    Failed(Failure),
    /// An external action will be tried again. The step remains, and is not eligible for repair.
    Waiting,
    /// A `wait` is not complete. Unlike `Waiting`, this does not count as progress.
    Blocked,
    /// Control has passed to a child module.
    ControlPassed,
    /// The plan's goal instance is believed.
    Achieved,
    Halted(Box<Halt>),
}

pub(crate) type StepResult<T = ()> = Result<T, StepError>;

impl From<Failure> for StepError {
    fn from(failure: Failure) -> StepError {
        StepError::Failed(failure)
    }
}

impl From<RedefinitionError> for StepError {
    fn from(_: RedefinitionError) -> StepError {
        Failure::CorePredicate.into()
    }
}

impl From<Box<Halt>> for StepError {
    fn from(halt: Box<Halt>) -> StepError {
        StepError::Halted(halt)
    }
}

/// `attach_step_span` later sets the span to that of the current step.
impl From<AbortReason> for StepError {
    #[cold]
    fn from(reason: AbortReason) -> StepError {
        StepError::Halted(Box::new(Halt { reason, span: None }))
    }
}

impl From<ArithmeticError> for StepError {
    #[cold]
    fn from(error: ArithmeticError) -> StepError {
        match to_query_abort(&error) {
            Some(abort) => AbortReason::Query(abort).into(),
            None => Failure::Arithmetic(error).into(),
        }
    }
}

#[cold]
#[expect(clippy::boxed_local, reason = "`SpannedAbort` is boxed to keep each `Result` small")]
pub(super) fn to_halt(aborted: SpannedAbort) -> Box<Halt> {
    Box::new(Halt { reason: AbortReason::Query(aborted.0), span: Some(aborted.1) })
}
