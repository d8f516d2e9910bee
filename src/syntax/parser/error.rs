//! Syntax errors, with their diagnostic codes, messages and help texts.

use std::fmt;

use nom::error::{ErrorKind, ParseError};

use super::cursor::Cursor;
use super::hints;
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::section::SectionKind;
use crate::syntax::{ERROR_LIMIT, Language, NESTING_LIMIT};
use crate::term::{OperatorError, Symbol};

/// On success, the cursor after the consumed tokens and the parsed value.
pub(super) type ParseResult<'a, T> = nom::IResult<Cursor<'a>, T, ParseFailure<'a>>;

/// The error type of the parsers. Creating it does not allocate.
pub(super) struct ParseFailure<'a> {
    /// The position that the parser had reached.
    pub cursor: Cursor<'a>,
    /// The span at which `error` is reported.
    pub span: Span,
    pub error: SyntaxError,
}

impl<'a> ParseFailure<'a> {
    pub fn from_expected(cursor: Cursor<'a>, expected: Expected) -> ParseFailure<'a> {
        ParseFailure { cursor, span: cursor.get_span(), error: SyntaxError::Unexpected(expected) }
    }

    pub fn from_nom(error: nom::Err<ParseFailure<'a>>) -> ParseFailure<'a> {
        match error {
            nom::Err::Error(failure) | nom::Err::Failure(failure) => failure,
            nom::Err::Incomplete(_) => {
                unreachable!("non-streaming parsers never return `Incomplete`")
            }
        }
    }

    /// Records the failure as a diagnostic in the parse context.
    pub fn report_diagnostic(&self) {
        self.cursor.context.report_diagnostic(match self.error {
            SyntaxError::Reported => return,
            SyntaxError::Unexpected(expected) => {
                hints::diagnose_unexpected_token(self.cursor, expected)
            }
            _ => self.error.to_diagnostic(self.span),
        });
    }
}

impl<'a> ParseError<Cursor<'a>> for ParseFailure<'a> {
    fn from_error_kind(cursor: Cursor<'a>, _: ErrorKind) -> Self {
        ParseFailure::from_expected(cursor, Expected::Term)
    }

    fn append(_: Cursor<'a>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

/// What the parser expected instead of a rejected token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Expected {
    Token(&'static str),
    Closer {
        opener: Span,
        separator: &'static str,
        closer: &'static str,
    },
    Term,
    Atom,
    Name,
    Query,
    Comparison,
    Test,
    Step,
    /// The `;` between two steps.
    Semicolon,
    StepEnd,
    ClauseEnd,
    /// The `.` of an unterminated clause that is followed by a section header.
    FullStop,
    Separator(SectionKind),
    Update,
    UpdateName,
    GoalVerb,
    Header,
    FileName,
    EndOfText,
}

impl fmt::Display for Expected {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match *self {
            Expected::Token(token) | Expected::Closer { separator: "", closer: token, .. } => {
                return write!(formatter, "`{token}`");
            }
            Expected::Closer { separator, closer, .. } => {
                return write!(formatter, "`{separator}` or `{closer}`");
            }
            Expected::Term => "a term",
            Expected::Atom => "an atom",
            Expected::Name => "a name",
            Expected::Query => "a query",
            Expected::Comparison => "a comparison",
            Expected::Test => "a test",
            Expected::Step => "a step",
            Expected::Semicolon => "`;`",
            Expected::StepEnd => "`;` or the end of the plan",
            Expected::FullStop => "the end of the clause",
            Expected::ClauseEnd => "an operator or `.`",
            Expected::Separator(SectionKind::Goals) => "`and`, `,` or `.`",
            Expected::Separator(_) => "`,` or `.`",
            Expected::Update => "`{` and a precondition",
            Expected::UpdateName => "a name that starts with a capital",
            Expected::GoalVerb => "`adopt`, `drop` or `suspend`",
            Expected::Header => "a section header",
            Expected::FileName => "a name, bare or in quotes",
            Expected::EndOfText => "the end of the text",
        })
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum SyntaxError {
    #[error("expected {0}")]
    Unexpected(Expected),
    /// The cause is already reported; the enclosing construct fails without another diagnostic.
    #[error("an earlier error")]
    Reported,
    #[error("this file is not text: it has NUL bytes")]
    NotText,
    #[error("this file is larger than 4 GiB")]
    TooLarge,
    #[error("this quote is not closed on its line")]
    UnclosedQuote,
    #[error("this comment is never closed")]
    UnclosedComment,
    #[error("this `//` could be an integer division or the start of a comment")]
    AmbiguousComment,
    #[error("an adopted goal must be ground, but the test does not bind this variable")]
    UnboundAdoption,
    #[error("unknown escape in quoted text")]
    UnknownEscape,
    #[error("this number is too large")]
    NumberTooLarge,
    #[error("this is nested more than {NESTING_LIMIT} levels deep")]
    TooDeep,
    #[error("stopped after {ERROR_LIMIT} errors")]
    TooManyErrors,
    #[error("this is N-2APL, a dialect with norms and deadlines that duapl does not run")]
    NormativeDialect,
    #[error("this is not a section header")]
    UnknownSection { nearest: Option<&'static str>, language: Option<Language> },
    #[error("this section appears twice")]
    RepeatedSection { first: Span },
    #[error("`RULEBASE` cannot be combined with `PLANBASE`, `PG-RULES` or `PR-RULES`")]
    MixedForms { first: Span },
    #[error("this step is outside the preceding rule, whose body ends after one step")]
    UnbracedBody,
    #[error("this cannot be the head of a clause")]
    HeadNotCallable,
    #[error("a clause has only one head")]
    JoinedHeads,
    #[error(transparent)]
    Operator(#[from] OperatorError),
    #[error("`not` cannot be used in a goal, or in a query on goals or plans")]
    NegatedGoal,
    #[error("an initial goal cannot have a variable")]
    GoalNotGround,
    #[error("this variable is unbound in a fact that the capability adds")]
    UnboundEffect,
    #[error("a capability cannot have the name of a built-in action")]
    BuiltInCapability,
    #[error("`{action}` cannot take {found} argument{}", if *found == 1 { "" } else { "s" })]
    WrongArity { action: Symbol, found: usize },
    #[error("`{0}` alone is a plan variable, which only a PR-rule can have")]
    MisplacedPlanVariable(Symbol),
    #[error("the plan variable `{name}` occurs twice in one head")]
    RepeatedPlanVariable { name: Symbol, first: Span },
    #[error("the plan variable `{0}` is not in the head of its rule")]
    UnboundPlanVariable(Symbol),
}

impl SyntaxError {
    pub fn to_diagnostic(&self, span: Span) -> Diagnostic {
        let mut diagnostic = Diagnostic::new_error(self.get_code(), self).with_label(span, "");
        if let SyntaxError::RepeatedSection { first }
        | SyntaxError::MixedForms { first }
        | SyntaxError::RepeatedPlanVariable { first, .. } = *self
        {
            diagnostic = diagnostic.with_label(first, "the first is here");
        }
        Diagnostic { help: self.get_help(), ..diagnostic }
    }

    pub fn get_code(&self) -> &'static str {
        match self {
            Self::Unexpected(_) | Self::Reported | Self::UnbracedBody => "syntax",
            Self::NotText => "not-text",
            Self::TooLarge => "file-too-large",
            Self::UnclosedQuote => "unclosed-quote",
            Self::UnclosedComment => "unclosed-comment",
            Self::AmbiguousComment => "ambiguous-comment",
            Self::UnknownEscape => "unknown-escape",
            Self::NumberTooLarge => "number-too-large",
            Self::TooDeep => "nesting-limit",
            Self::TooManyErrors => "too-many-errors",
            Self::NormativeDialect => "n-2apl",
            Self::UnknownSection { .. } => "unknown-section",
            Self::RepeatedSection { .. } => "repeated-section",
            Self::MixedForms { .. } => "mixed-forms",
            Self::HeadNotCallable | Self::JoinedHeads => "clause-head",
            Self::Operator(_) => "bad-operator",
            Self::NegatedGoal => "negated-goal",
            Self::GoalNotGround | Self::UnboundAdoption => "goal-not-ground",
            Self::UnboundEffect => "unbound-effect",
            Self::BuiltInCapability => "built-in-capability",
            Self::WrongArity { .. } => "wrong-arity",
            Self::MisplacedPlanVariable(_)
            | Self::RepeatedPlanVariable { .. }
            | Self::UnboundPlanVariable(_) => "plan-variable",
        }
    }

    fn get_help(&self) -> Option<String> {
        let text = match *self {
            Self::Unexpected(_) | Self::Reported => return None,
            Self::NotText => {
                "if it is a program, save it as UTF-8; \
                 a file whose name starts with `._` is macOS metadata"
            }
            Self::TooLarge => "split it into several files",
            Self::UnclosedQuote => r"close it; write `\n` for a line break, and `\'` for a quote",
            Self::UnclosedComment => "end it with `*/`",
            Self::AmbiguousComment => hints::DIVISION_HELP,
            Self::UnknownEscape => r#"the usual escapes are \\ \' \" \n and \t"#,
            Self::NumberTooLarge => {
                "the limit is about 1.8e308 for floats, and about 315,000 digits for integers"
            }
            Self::TooDeep => {
                "each bracket, branch and chained operator, as in `1+1+1`, adds a level; \
                 use a list, or split this into parts"
            }
            Self::TooManyErrors => "the text from here on has not been checked",
            Self::NormativeDialect => {
                "2APL has no deadlines (`::`), priorities (`>>`, `:`), obligations or sanctions (`->`)"
            }
            Self::UnknownSection { language: None, .. } => {
                "a `.pl` file has only Prolog clauses, and no sections"
            }
            Self::UnknownSection { nearest: Some(header), .. } => {
                return Some(format!("did you mean `{header}:`?"));
            }
            Self::UnknownSection { language: Some(language), .. } => {
                return Some(hints::format_header_list(language));
            }
            Self::RepeatedSection { .. } => "merge the items into the first section",
            Self::MixedForms { .. } => {
                "use `PG-RULES` and `PR-RULES` for all rules, or keep them all in `RULEBASE`"
            }
            Self::HeadNotCallable => {
                "a fact or a rule starts with a name in lower case, as in `on(a, b).`"
            }
            Self::UnbracedBody => "a body of several steps needs `{ }`",
            Self::JoinedHeads => "end each fact with `.`, not with `,`",
            Self::Operator(_) => "for example, `:- op(700, xfx, likes).`",
            Self::NegatedGoal => {
                "a goal has only positive atoms; in a rule, put `not` in the guard"
            }
            Self::GoalNotGround => {
                "a name that starts with a capital is a variable; use lower case, or quotes"
            }
            Self::UnboundEffect => "bind it in the capability's arguments or precondition",
            Self::UnboundAdoption => "bind it in the test, or write a constant",
            Self::BuiltInCapability => "choose another name",
            Self::WrongArity { action, .. } => match action.as_str() {
                "print" => {
                    "`print` takes one argument; to print several terms, use a list: `print([a, B])`"
                }
                "send" => {
                    "write `send(To, Performative, Content)`, \
                     or `send(To, Performative, Language, Ontology, Content)`"
                }
                _ => "write `Send(To, Performative, Content)`",
            },
            Self::MisplacedPlanVariable(name) | Self::UnboundPlanVariable(name) => {
                return Some(format!(
                    "to perform an action of that name, write `{name}()`; \
                     a comparison belongs in a test"
                ));
            }
            Self::RepeatedPlanVariable { .. } => "rename this plan variable",
        };
        Some(text.to_owned())
    }
}
