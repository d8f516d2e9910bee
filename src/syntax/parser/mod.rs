//! The entry points of the parsers.
//!
//! Invariant: a file parser never fails. It returns a partial tree, and diagnostics for the rest.

mod combinators;
mod cursor;
mod division;
mod error;
mod extensions;
mod hints;
mod item;
mod mas;
mod mas_xml;
pub(super) mod plan;
mod program;
mod prolog;
pub(super) mod query;
mod recovery;
mod scope;
mod three_apl;
mod two_apl;

use std::cmp::Reverse;

use nom::Parser;

use self::combinators::{TokenParser, with_span};
use self::cursor::{Cursor, ParseContext};
use self::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use super::lexer::{LexerMode, TokenKind};
use super::{
    AstClause, AstFile, AstTest, AstTestPart, InitialPlan, Language, MasFile, Spanned, TestKind,
    Variables,
};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::term::{Operators, Term};

/// A possibly partial syntax tree, with its diagnostics.
#[derive(Clone, Debug)]
pub struct Parsed<T> {
    /// The tree, without invalid items and steps. A plan with no valid step becomes `skip`.
    pub tree: T,
    /// Errors and warnings, in source order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Parses an agent program. Its `op/3` and `use_module/1` directives extend `operators`.
pub fn parse_program(
    language: Language,
    file: FileId,
    text: &str,
    operators: &mut Operators,
) -> Parsed<AstFile> {
    parse_file(file, text, Some(language), operators, |context| {
        with_action_result_flag(context, program::parse_agent_file(context, language))
    })
}

/// Parses a file of Prolog text.
pub fn parse_prolog(file: FileId, text: &str, operators: &mut Operators) -> Parsed<AstFile> {
    parse_file(file, text, None, operators, |context| {
        with_action_result_flag(context, program::parse_prolog_file(context))
    })
}

fn with_action_result_flag(context: &ParseContext<'_>, file: AstFile) -> AstFile {
    AstFile { has_action_result: context.has_action_result.get(), ..file }
}

/// Parses a `.mas` file, XML or text.
pub fn parse_mas(file: FileId, text: &str) -> Parsed<MasFile> {
    parse_file(file, text, None, &mut Operators::default(), mas::parse_mas_file)
}

fn parse_file<T: Default>(
    file: FileId,
    text: &str,
    language: Option<Language>,
    operators: &mut Operators,
    parse_tree: impl for<'a> FnOnce(&'a ParseContext<'a>) -> T,
) -> Parsed<T> {
    let rejection = match u32::try_from(text.len()) {
        Ok(_) => text
            .find('\0')
            .map(|offset| SyntaxError::NotText.to_diagnostic(Span::new(file, offset..offset + 1))),
        Err(_) => Some(SyntaxError::TooLarge.to_diagnostic(Span::new(file, 0..0))),
    };
    if let Some(rejection) = rejection {
        return Parsed { tree: T::default(), diagnostics: vec![rejection] };
    }
    let context = ParseContext::new(file, text, language, operators);
    let tree = parse_tree(&context);
    operators.clone_from(&context.operators.borrow());
    Parsed { tree, diagnostics: context.take_diagnostics() }
}

/// A query entered by a user.
#[derive(Clone, Debug, PartialEq)]
pub enum UserQuery {
    /// In the agent language: a bare query, which is one belief part, or a test with `B(...)`.
    Test(AstTest),
    /// A Prolog goal, in which arithmetic is not folded.
    Prolog(Term),
}

/// Parses a query in Prolog or agent syntax, with an optional final `.`. Prolog takes precedence,
/// so that `at(1-2)` matches the fact `at(1-2)` instead of being folded.
pub fn parse_user_query(
    file: FileId,
    text: &str,
    operators: &Operators,
) -> Result<(UserQuery, Variables), Vec<Diagnostic>> {
    type QueryParser = fn(Cursor<'_>) -> ParseResult<'_, UserQuery>;
    let parsers: [(LexerMode, QueryParser); 5] = [
        (LexerMode::Prolog, parse_prolog_goal),
        (LexerMode::Agent(Language::TwoApl), parse_bare_query),
        (LexerMode::Agent(Language::TwoApl), |cursor| {
            two_apl::parse_test.map(UserQuery::Test).parse(cursor)
        }),
        (LexerMode::Agent(Language::ThreeApl), parse_bare_query),
        (LexerMode::PrologWithKeywords, parse_prolog_goal),
    ];
    let mut failures = Vec::new();
    for (mode, parser) in parsers {
        match parse_entire_source(&ParseContext::new(file, text, None, operators), mode, parser) {
            Ok(query) => return Ok(query),
            Err(errors) => failures.push((mode, errors)),
        }
    }
    // Report the errors of the parser that consumed the most input, preferring 2APL on a tie.
    let best = failures.into_iter().min_by_key(|(mode, errors)| {
        let offset = errors.first().and_then(Diagnostic::get_span).map(|span| span.start);
        (Reverse(offset), *mode != LexerMode::Agent(Language::TwoApl))
    });
    Err(best.map(|(_, errors)| errors).unwrap_or_default())
}

fn parse_bare_query(cursor: Cursor<'_>) -> ParseResult<'_, UserQuery> {
    let (rest, Spanned { value: query, span }) = with_span(query::parse_query).parse(cursor)?;
    Ok((
        rest,
        UserQuery::Test(vec![AstTestPart { module: None, kind: TestKind::Belief, query, span }]),
    ))
}

fn parse_prolog_goal(cursor: Cursor<'_>) -> ParseResult<'_, UserQuery> {
    match prolog::parse_full_term(cursor)? {
        (rest, goal) if goal.term.functor().is_some() => Ok((rest, UserQuery::Prolog(goal.term))),
        _ => cursor.reject_token(Expected::Query),
    }
}

/// Parses `text` as a single plan.
pub fn parse_plan(
    language: Language,
    file: FileId,
    text: &str,
) -> Result<InitialPlan, Vec<Diagnostic>> {
    let context = ParseContext::new(file, text, Some(language), Operators::get_standard_table());
    parse_entire_source(&context, LexerMode::Agent(language), item::parse_initial_plan)
        .map(|(plan, _)| plan)
}

/// Parses one Prolog term, with or without a final full stop.
pub fn parse_term(
    file: FileId,
    text: &str,
    operators: &Operators,
) -> Result<AstClause, Vec<Diagnostic>> {
    let context = ParseContext::new(file, text, None, operators);
    let (parsed, variables) =
        parse_entire_source(&context, LexerMode::Prolog, with_span(prolog::parse_full_term))?;
    Ok(AstClause { term: parsed.value.term, variables, span: parsed.span })
}

/// Runs `parser` on the entire source, allowing a final `.`.
fn parse_entire_source<'a, T>(
    context: &'a ParseContext<'a>,
    mode: LexerMode,
    mut parser: impl TokenParser<'a, T>,
) -> Result<(T, Variables), Vec<Diagnostic>> {
    let result = parser.parse(context.create_cursor(mode)).and_then(|(rest, value)| {
        match if rest.has_text(".") { rest.skip_token() } else { rest } {
            end if end.kind == TokenKind::EndOfText => Ok((end, value)),
            extra => extra.reject_token(Expected::EndOfText),
        }
    });
    let parsed = result.map(|(end, value)| (value, end.take_variables()));
    match (
        parsed.map_err(|error| ParseFailure::from_nom(error).report_diagnostic()),
        context.take_diagnostics(),
    ) {
        (Ok(parsed), errors) if errors.is_empty() => Ok(parsed),
        (_, errors) => Err(errors),
    }
}
