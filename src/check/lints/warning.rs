//! The lint warnings and their messages. `docs/check.md` explains each.

use crate::check::symbol_index::{NameKind, describe_kind};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::Language;
use crate::term::{Functor, Symbol};

/// A defined name to suggest in place of an unknown one.
#[derive(Clone, Debug)]
pub(super) struct SimilarName {
    pub name: String,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum LintWarning {
    #[error("no {} is named `{}`", describe_kind(NameKind::Update, *.language), .functor.name)]
    UndefinedUpdate { functor: Functor, language: Language, similar: Option<SimilarName> },
    #[error("no rule defines the {} `{}`", describe_kind(NameKind::Procedure, *.language), .functor.name)]
    UndefinedProcedure {
        functor: Functor,
        language: Language,
        similar: Option<SimilarName>,
        is_predicate: bool,
    },
    #[error("nothing defines or adds `{functor}`")]
    UndefinedPredicate {
        functor: Functor,
        similar: Option<SimilarName>,
        is_goal: bool,
        is_removed: bool,
    },
    #[error("nothing defines or adds `{functor}`")]
    MissingImport { functor: Functor, library: &'static str },
    #[error("the built-in `{functor}` is not {}", if .library.is_some() { "imported" } else { "supported" })]
    MissingBuiltin { functor: Functor, library: Option<&'static str> },
    #[error("nothing reads `{functor}`, and nothing adds `{}/{}`", .similar.name, .functor.arity)]
    MisspelledFact { functor: Functor, similar: SimilarName },
    #[error("the {noun} `{}` takes {}, not {}", .functor.name, format_argument_count(*.expected), .functor.arity)]
    WrongArity { noun: &'static str, functor: Functor, expected: usize, definition: Option<Span> },
    #[error("no {} matches a head with {}", .functor.name, format_argument_count(.functor.arity))]
    HandlerArity { functor: Functor, head: &'static str },
    #[error("nothing binds `{name}` before it is used here")]
    UnboundVariable {
        name: Symbol,
        usage: VariableUsage,
        lost_binding: Option<(Span, UnbindCause)>,
        similar: Option<SimilarName>,
    },
    #[error("`{name}` occurs only once")]
    SingletonVariable { name: Symbol, similar: Option<SimilarName> },
    #[error("this {noun} is never used, because an earlier one always applies first")]
    ShadowedRule { noun: &'static str, earlier: Span },
    #[error("no PG-rule serves the goal `{goal}`")]
    UnmatchedGoal { goal: String, closest: Option<Span> },
    #[error("{} this message", .receiver.as_ref().map_or("no agent has a rule for".into(), |name| format!("`{name}` has no rule for")))]
    UnhandledMessage { receiver: Option<String>, closest: Option<Span> },
    #[error("no PC-rule matches this event")]
    UnhandledEvent { closest: Option<Span> },
    #[error("the system has no agent called `{name}`")]
    UnknownReceiver { name: String, similar: Option<SimilarName> },
    #[error("this agent has no environment called `{name}`")]
    UndeclaredEnvironment { name: Symbol, similar: Option<SimilarName> },
    #[error("the environment `{environment}` has no action `{action}`")]
    UnknownAction {
        environment: Symbol,
        action: Symbol,
        similar: Option<SimilarName>,
        known: Vec<String>,
    },
    #[error("{reason}")]
    MissingModule { reason: String },
}

/// The context that requires a variable to be bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum VariableUsage {
    Message,
    BuiltIn,
    Adoption,
    Dropping,
    Arithmetic,
    Action,
    Fact,
    ChildBeliefs,
    Print,
}

/// The construct that discards an apparent binding.
#[derive(Clone, Copy, Debug)]
pub(super) enum UnbindCause {
    Negation,
    Condition,
    Loop,
    Invariant,
    Update,
    Procedure,
}

fn format_argument_count(count: usize) -> String {
    match count {
        0 => "no arguments".into(),
        1 => "1 argument".into(),
        _ => format!("{count} arguments"),
    }
}

impl LintWarning {
    pub const CODES: &[&str] = &[
        "undefined-update",
        "undefined-procedure",
        "undefined-predicate",
        "misspelt-fact",
        "wrong-arity",
        "unbound-variable",
        "singleton-variable",
        "hidden-rule",
        "unserved-goal",
        "unhandled-message",
        "unhandled-event",
        "unknown-receiver",
        "undeclared-environment",
        "unknown-action",
        "missing-module",
    ];

    pub fn to_diagnostic(&self, span: Span) -> Diagnostic {
        let warn = |code, label: &str| Diagnostic::new_warning(code, self).with_label(span, label);
        let always_fails = "this step can never succeed";
        match self {
            LintWarning::UndefinedUpdate { functor, language, similar } => {
                let section = if *language == Language::TwoApl { "beliefupdates:" } else { "CAPABILITIES" };
                let fix = format!("define it under `{section}`, as `{{ true }} {} {{ ... }}`", format_call(*functor));
                add_suggestion(warn("undefined-update", always_fails), similar, fix)
            }
            LintWarning::UndefinedProcedure { functor, language, similar, is_predicate } => {
                let call = format_call(*functor);
                let fix = match (is_predicate, language) {
                    (true, Language::TwoApl) => format!("that is a predicate: test it with `B({call})`, or add it with `+{call}`"),
                    (true, Language::ThreeApl) => format!("that is a predicate: test it with `{call}?`"),
                    (_, Language::TwoApl) => format!("define it under `pcrules:`, as `{call} <- true | {{ ... }}`"),
                    (_, Language::ThreeApl) => format!("define it under `PR-RULES`, as `{call} <- TRUE | ...`"),
                };
                add_suggestion(warn("undefined-procedure", always_fails), similar, fix)
            }
            LintWarning::UndefinedPredicate { functor, similar, is_goal, is_removed } => {
                let label = if *is_removed { "no such belief can exist" } else { "this is never true" };
                let fix = match is_goal {
                    true => "this is a goal, but the query reads only beliefs: use a goal test, or add the belief".into(),
                    false => format!("add a fact or a rule for it, or write `:- dynamic {functor}.` among the beliefs to declare it empty"),
                };
                add_suggestion(warn("undefined-predicate", label), similar, fix)
            }
            LintWarning::MissingImport { library, .. } => warn("undefined-predicate", "this is never true")
                .with_help(format!("to use the library predicate, write `:- use_module(library({library})).` among the beliefs")),
            LintWarning::MissingBuiltin { functor, library } => {
                warn("undefined-predicate", "this raises an `existence_error`").with_help(match library {
                    Some(library) => format!("write `:- use_module(library({library})).` among the beliefs"),
                    None => format!("if it is a belief, write `:- dynamic {functor}.` among the beliefs"),
                })
            }
            LintWarning::MisspelledFact { similar, .. } => {
                add_suggestion(warn("misspelt-fact", ""), &Some(similar.clone()), String::new())
            }
            LintWarning::WrongArity { functor, expected, definition, .. } => {
                add_optional_label(warn("wrong-arity", ""), *definition, &format!("here it has {}", format_argument_count(*expected)))
                    .with_help(format!("write `{}`", format_call(Functor { arity: *expected, ..*functor })))
            }
            LintWarning::HandlerArity { head, .. } => warn("wrong-arity", "this rule is never used").with_help(format!("write `{head}`")),
            LintWarning::UnboundVariable { usage, lost_binding, similar, .. } => {
                let diagnostic = warn("unbound-variable", usage.describe_consequence());
                match lost_binding {
                    Some((span, cause)) => diagnostic.with_label(*span, cause.describe_reason()).with_help(cause.describe_fix()),
                    None => add_suggestion(diagnostic, similar, "bind it earlier, in the head, the guard or a test".into()),
                }
            }
            LintWarning::SingletonVariable { name, similar } => {
                add_suggestion(warn("singleton-variable", ""), similar, format!("if the value is unused, write `_` or `_{name}`"))
            }
            LintWarning::ShadowedRule { earlier, .. } => warn("hidden-rule", "")
                .with_label(*earlier, "this earlier definition applies in all the same cases")
                .with_help("put the more specific definition first, or add a condition to the earlier one"),
            LintWarning::UnmatchedGoal { closest, .. } => {
                add_optional_label(warn("unserved-goal", "no plan is ever generated for this goal"), *closest, "this head is similar, but does not match")
                    .with_help("add a PG-rule whose head matches the goal")
            }
            LintWarning::UnhandledMessage { closest, .. } => {
                add_optional_label(warn("unhandled-message", "it will be ignored"), *closest, "this pattern is similar, but does not match").with_help(
                    "the sender, the performative and the content must all match the head \
                     `message(From, Performative, _, _, Content)` of a PC-rule, or in 3APL a query for `received/3`",
                )
            }
            LintWarning::UnhandledEvent { closest } => {
                add_optional_label(warn("unhandled-event", "it will be ignored"), *closest, "this pattern is similar, but does not match")
                    .with_help("add a PC-rule whose head matches `event(Event, self)`")
            }
            LintWarning::UnknownReceiver { similar, .. } => {
                add_suggestion(warn("unknown-receiver", "the message will be lost"), similar, "use a name from the `.mas` file".into())
            }
            LintWarning::UndeclaredEnvironment { similar, .. } => {
                add_suggestion(warn("undeclared-environment", always_fails), similar, "declare that environment for the agent in the `.mas` file".into())
            }
            LintWarning::UnknownAction { similar, known, .. } => {
                add_suggestion(warn("unknown-action", "it is always refused"), similar, format!("its actions are {}", known.join(", ")))
            }
            LintWarning::MissingModule { .. } => warn("missing-module", always_fails)
                .with_help("the name is relative to the `.mas` file, or to the program if there is none"),
        }
    }
}

/// Adds `similar` as a suggestion, or `fix` as the help text if `similar` is `None`.
fn add_suggestion(
    diagnostic: Diagnostic,
    similar: &Option<SimilarName>,
    fix: String,
) -> Diagnostic {
    match similar {
        Some(SimilarName { name, span }) => {
            add_optional_label(diagnostic, *span, "this name is similar")
                .with_help(format!("did you mean `{name}`?"))
        }
        None => diagnostic.with_help(fix),
    }
}

fn add_optional_label(diagnostic: Diagnostic, span: Option<Span>, text: &str) -> Diagnostic {
    span.into_iter().fold(diagnostic, |diagnostic, span| diagnostic.with_label(span, text))
}

/// Formats `functor` as `name(_, _)`.
fn format_call(functor: Functor) -> String {
    format!("{}({})", functor.name, vec!["_"; functor.arity].join(", "))
}

impl VariableUsage {
    fn describe_consequence(self) -> &'static str {
        match self {
            VariableUsage::Message => "a message with an unbound variable cannot be sent",
            VariableUsage::BuiltIn => "this step fails on an unbound variable",
            VariableUsage::Adoption => "a goal with an unbound variable cannot be adopted",
            VariableUsage::Dropping => "a goal with an unbound variable matches no goal",
            VariableUsage::Arithmetic => "arithmetic on an unbound variable is an error",
            VariableUsage::Action => "the environment receives a variable, not a value",
            VariableUsage::Fact => "the fact that is added would hold for every value",
            VariableUsage::ChildBeliefs => {
                "a module's beliefs cannot be updated with an unbound variable"
            }
            VariableUsage::Print => "this prints `_`",
        }
    }
}

impl UnbindCause {
    fn describe_reason(self) -> &'static str {
        match self {
            UnbindCause::Negation => "a negation binds nothing",
            UnbindCause::Condition => "a condition binds only its first branch",
            UnbindCause::Loop => "a loop's bindings last for one iteration",
            UnbindCause::Invariant => "the test of `maintain` binds nothing",
            UnbindCause::Update => "a belief update binds nothing for its caller",
            UnbindCause::Procedure => "a procedure's head and guard bind nothing for its caller",
        }
    }

    fn describe_fix(self) -> &'static str {
        match self {
            UnbindCause::Negation => "bind it with a positive query, before the negation",
            UnbindCause::Condition => {
                "move this step into that branch, or bind the variable with a test"
            }
            UnbindCause::Loop | UnbindCause::Update => {
                "store the value as a belief, and read it with a test"
            }
            UnbindCause::Invariant => "bind it with a test in the block, or before it",
            UnbindCause::Procedure => "bind the parameter with a test in the procedure's body",
        }
    }
}
