//! Parser combinators that the grammars share, in addition to nom's.
//!
//! The grammars select a branch by lookahead, so a failure is final and its span is accurate.

use nom::Parser;

use super::cursor::{Cursor, NestingState};
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use crate::syntax::lexer::TokenKind;
use crate::syntax::{NESTING_LIMIT, Spanned, literal};
use crate::term::{Symbol, Term, TermBuffer, ensure_stack_capacity};

/// A nom parser over cursors.
pub(super) trait TokenParser<'a, T>:
    Parser<Cursor<'a>, Output = T, Error = ParseFailure<'a>>
{
}

impl<'a, T, P: Parser<Cursor<'a>, Output = T, Error = ParseFailure<'a>>> TokenParser<'a, T> for P {}

/// Consumes the keyword or punctuation `text`.
pub(super) fn expect_token<'a>(text: &'static str) -> impl TokenParser<'a, ()> {
    move |cursor: Cursor<'a>| match cursor.is_keyword(text) {
        true => Ok((cursor.skip_token(), ())),
        false => cursor.reject_token(Expected::Token(text)),
    }
}

/// If the current token is `text`, consumes it and runs `parser`.
pub(super) fn parse_optional_part<'a, T>(
    text: &'static str,
    mut parser: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, Option<T>> {
    move |cursor: Cursor<'a>| match cursor.is_keyword(text) {
        true => parser.parse(cursor.skip_token()).map(|(rest, value)| (rest, Some(value))),
        false => Ok((cursor, None)),
    }
}

/// Parses one or more items. Unlike nom's `separated_list1`, requires an item after each separator.
pub(super) fn parse_separated_items<'a, T>(
    separators: &'static [&'static str],
    mut item: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, Vec<T>> {
    move |mut cursor: Cursor<'a>| {
        let mut items = Vec::with_capacity(1);
        loop {
            let (rest, value) = item.parse(cursor)?;
            items.push(value);
            if !separators.iter().any(|separator| rest.is_keyword(separator)) {
                return Ok((rest, items));
            }
            cursor = rest.skip_token();
        }
    }
}

/// Runs `parser` in brackets, one level deeper. The error for a missing closer names `separator`.
pub(super) fn parse_in_brackets<'a, T>(
    opener: &'static str,
    separator: &'static str,
    parser: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, T> {
    let closer = match opener {
        "(" => ")",
        "[" => "]",
        "{" => "}",
        _ => "END",
    };
    let mut parser = parse_at_next_depth(parser);
    move |cursor: Cursor<'a>| {
        let (inside, ()) = expect_token(opener).parse(cursor)?;
        let (end, value) = parser.parse(inside)?;
        if !end.is_keyword(closer) {
            return end.reject_token(Expected::Closer {
                opener: cursor.get_span(),
                separator,
                closer,
            });
        }
        Ok((end.skip_token(), value))
    }
}

pub(super) fn parse_in_parens<'a, T>(parser: impl TokenParser<'a, T>) -> impl TokenParser<'a, T> {
    parse_in_brackets("(", "", parser)
}

/// Runs `parser` one nesting level deeper. Every recursive grammar rule must call this.
pub(super) fn parse_at_next_depth<'a, T>(
    parser: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, T> {
    let mut parser = with_nesting(|nesting| nesting.depth += 1, parser);
    move |cursor: Cursor<'a>| match usize::from(cursor.nesting.depth) < NESTING_LIMIT {
        true => ensure_stack_capacity(|| parser.parse(cursor)),
        false => cursor.fail_at_token(SyntaxError::TooDeep),
    }
}

/// Runs `parser` with the nesting state changed by `update`, then restores the state.
pub(super) fn with_nesting<'a, T>(
    update: impl Fn(&mut NestingState),
    mut parser: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, T> {
    move |mut cursor: Cursor<'a>| {
        let outer_nesting = cursor.nesting;
        update(&mut cursor.nesting);
        let (mut rest, value) = parser.parse(cursor)?;
        rest.nesting = outer_nesting;
        Ok((rest, value))
    }
}

/// Runs `parser`, and attaches the span of the consumed tokens to its output.
pub(super) fn with_span<'a, T>(
    mut parser: impl TokenParser<'a, T>,
) -> impl TokenParser<'a, Spanned<T>> {
    move |cursor: Cursor<'a>| {
        let (rest, value) = parser.parse(cursor)?;
        Ok((rest, Spanned { value, span: cursor.get_span_until(rest) }))
    }
}

/// Consumes the current token as a name, decoding it if it is quoted.
#[inline]
pub(super) fn parse_symbol(cursor: Cursor<'_>) -> ParseResult<'_, Symbol> {
    if cursor.kind != TokenKind::Quoted {
        return Ok((cursor.skip_token(), Symbol::new(cursor.text)));
    }
    match literal::unquote_token(cursor.text) {
        // The unexpected-token diagnostic reports the invalid encoding.
        _ if cursor.text.contains(char::REPLACEMENT_CHARACTER) => {
            cursor.reject_token(Expected::Term)
        }
        Ok(text) => Ok((cursor.skip_token(), Symbol::new(&text))),
        Err(escape) => {
            cursor.fail_at_span(cursor.context.locate_slice(escape), SyntaxError::UnknownEscape)
        }
    }
}

/// Consumes the current token as a number.
#[inline]
pub(super) fn parse_number(
    cursor: Cursor<'_>,
    is_negative: bool,
) -> ParseResult<'_, TermWithDepth> {
    match literal::decode_number(cursor.text, is_negative) {
        Some(number) => Ok((cursor.skip_token(), number.into())),
        None => cursor.fail_at_token(SyntaxError::NumberTooLarge),
    }
}

/// A term with its nesting depth, which includes operator chains such as `1+1+1`.
pub(super) struct TermWithDepth {
    pub term: Term,
    pub depth: usize,
}

impl From<Term> for TermWithDepth {
    #[inline]
    fn from(term: Term) -> TermWithDepth {
        TermWithDepth { term, depth: 0 }
    }
}

impl TermWithDepth {
    /// Returns `(rest, self)`, or fails at `rest` if `depth` exceeds `NESTING_LIMIT`.
    #[inline]
    pub fn check_depth(self, rest: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
        if self.depth > NESTING_LIMIT {
            rest.fail_at_token(SyntaxError::TooDeep)
        } else {
            Ok((rest, self))
        }
    }

    /// Returns `name(self)`.
    pub fn apply_unary(self, name: Symbol) -> TermWithDepth {
        TermWithDepth { term: Term::from_buffer(name, &mut [self.term]), depth: self.depth + 1 }
    }

    /// Returns `self operator right`. Like a list tail, `right` does not add a nesting level.
    pub fn apply_binary(self, operator: Symbol, right: TermWithDepth) -> TermWithDepth {
        let depth = right.depth.max(self.depth + 1);
        TermWithDepth { term: Term::from_buffer(operator, &mut [self.term, right.term]), depth }
    }
}

/// A language's parser for an argument or a list element.
pub(super) type ArgumentParser = fn(Cursor<'_>) -> ParseResult<'_, TermWithDepth>;

/// Parses zero or more arguments in parentheses, and applies `name` to them.
pub(super) fn parse_application(
    name: Symbol,
    cursor: Cursor<'_>,
    parse_item: ArgumentParser,
) -> ParseResult<'_, TermWithDepth> {
    if name == Symbol::ACTION_RESULT {
        cursor.context.has_action_result.set(true);
    }
    let parse_arguments = |cursor| {
        let mut terms = TermBuffer::new();
        let (rest, depth) = parse_elements(cursor, ")", parse_item, &mut terms)?;
        Ok((rest, TermWithDepth { term: Term::from_buffer(name, &mut terms), depth }))
    };
    let (rest, term) = parse_in_brackets("(", ",", parse_arguments).parse(cursor)?;
    term.check_depth(rest)
}

/// Parses `[a, b | Tail]`.
pub(super) fn parse_list(
    cursor: Cursor<'_>,
    parse_item: ArgumentParser,
) -> ParseResult<'_, TermWithDepth> {
    let parse_contents = |cursor| {
        let mut terms = TermBuffer::new();
        let (rest, depth) = parse_elements(cursor, "]", parse_item, &mut terms)?;
        let tail = with_nesting(|nesting| nesting.in_arguments = true, parse_item);
        let (rest, tail) = parse_optional_part("|", tail).parse(rest)?;
        let tail = tail.unwrap_or(Term::NIL.into());
        let term = Term::list_with_tail(terms, tail.term);
        Ok((rest, TermWithDepth { term, depth: depth.max(tail.depth) }))
    };
    let (rest, term) = parse_in_brackets("[", ",", parse_contents).parse(cursor)?;
    term.check_depth(rest)
}

/// Appends comma-separated terms to `terms`, and returns the depth of a term that contains them.
#[inline]
fn parse_elements<'a>(
    mut cursor: Cursor<'a>,
    closer: &str,
    parse_item: ArgumentParser,
    terms: &mut TermBuffer,
) -> ParseResult<'a, usize> {
    if cursor.has_text(closer) {
        return Ok((cursor, 0));
    }
    let mut item = with_nesting(|nesting| nesting.in_arguments = true, parse_item);
    let mut depth = 0;
    loop {
        let (rest, element) = item.parse(cursor)?;
        depth = depth.max(element.depth + 1);
        terms.push(element.term);
        if !rest.has_text(",") {
            return Ok((rest, depth));
        }
        cursor = rest.skip_token();
    }
}
