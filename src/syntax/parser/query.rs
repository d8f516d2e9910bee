//! Parsers for the terms, queries, goals and effects that 2APL and 3APL share.

use nom::Parser;

use super::combinators::{
    TermWithDepth, parse_application, parse_at_next_depth, parse_in_parens, parse_list,
    parse_number, parse_separated_items, parse_symbol, with_span,
};
use super::cursor::Cursor;
use super::division::resolve_double_slash;
use super::error::{Expected, ParseResult, SyntaxError};
use super::scope::VariableSort;
use crate::syntax::keywords::COMPARISONS;
use crate::syntax::lexer::{LexerMode, TokenKind};
use crate::syntax::{AstEffect, AstGoal, AstQuery, Language, Spanned};
use crate::term::{Symbol, Term};

const PRODUCT_OPERATORS: &[&str] = &["*", "/", "//"];

pub(super) fn is_reserved(cursor: Cursor<'_>) -> bool {
    match cursor.mode {
        LexerMode::Agent(Language::ThreeApl) if cursor.nesting.in_arguments => false,
        LexerMode::Agent(language) => {
            language.get_reserved_words().iter().any(|word| cursor.is_keyword(word))
        }
        _ => false,
    }
}

pub(super) fn is_identifier(cursor: Cursor<'_>) -> bool {
    matches!(cursor.kind, TokenKind::Name | TokenKind::Quoted) && !is_reserved(cursor)
}

pub(super) fn is_variable(cursor: Cursor<'_>) -> bool {
    cursor.kind == TokenKind::Variable && !is_reserved(cursor)
}

fn is_comparison(cursor: Cursor<'_>) -> bool {
    let is_candidate = cursor.has_text("is") || cursor.text.starts_with(['<', '>', '=', '\\']);
    is_candidate
        && (cursor.has_text("<=")
            || COMPARISONS.split(' ').any(|operator| cursor.has_text(operator)))
}

/// Whether the current token is an arithmetic or comparison operator.
pub(super) fn is_operator(cursor: Cursor<'_>) -> bool {
    matches!(cursor.text, "+" | "-" | "*" | "/" | "//") || is_comparison(cursor)
}

pub(super) fn parse_query(cursor: Cursor<'_>) -> ParseResult<'_, AstQuery> {
    let conjunction = parse_separated_items(&["and"], parse_literal)
        .map(|parts| join_queries(AstQuery::And, parts));
    parse_separated_items(&["or"], conjunction)
        .map(|parts| join_queries(AstQuery::Or, parts))
        .parse(cursor)
}

/// Returns the single element of `parts`, or else `join(parts)`.
pub(super) fn join_queries(join: fn(Vec<AstQuery>) -> AstQuery, parts: Vec<AstQuery>) -> AstQuery {
    <[AstQuery; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

fn parse_literal(cursor: Cursor<'_>) -> ParseResult<'_, AstQuery> {
    if cursor.is_keyword("not") {
        if cursor.nesting.in_goal_query {
            return cursor.fail_at_token(SyntaxError::NegatedGoal);
        }
        return parse_at_next_depth(parse_literal)
            .map(|inner| AstQuery::Not(Box::new(inner)))
            .parse(cursor.skip_token());
    }
    if cursor.has_text("(") && !cursor.skip_group().is_some_and(is_operator) {
        return parse_in_parens(parse_query).parse(cursor);
    }
    with_span(parse_comparison_or_atom).map(AstQuery::Literal).parse(cursor)
}

fn parse_comparison_or_atom(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    if cursor.is_three_apl() && cursor.is_keyword("TRUE") {
        let rest = cursor.skip_token();
        let has_empty_parens = rest.has_text("(") && rest.skip_token().has_text(")");
        return Ok((
            if has_empty_parens { rest.skip_token().skip_token() } else { rest },
            Term::TRUE,
        ));
    }
    if !starts_term(cursor) {
        return cursor.reject_token(Expected::Query);
    }
    let (rest, first) = parse_operand(cursor)?;
    if starts_atom(cursor) && !is_operator(rest) {
        return Ok((rest, first.term));
    }
    let (rest, left) = parse_sum_tail(first, rest)?;
    if !is_comparison(rest) {
        return rest.reject_token(Expected::Comparison);
    }
    parse_comparison_tail(left, rest).map(|(rest, comparison)| (rest, comparison.term))
}

/// Parses `atom and atom ...`.
pub(super) fn parse_goal(cursor: Cursor<'_>) -> ParseResult<'_, AstGoal> {
    fn parse_conjunct(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
        if cursor.is_keyword("not") {
            cursor.fail_at_token(SyntaxError::NegatedGoal)
        } else {
            parse_atom(cursor)
        }
    }
    parse_separated_items(&["and"], with_span(parse_conjunct)).parse(cursor)
}

/// Returns the conjunction of the atoms of `goal`.
pub(in crate::syntax) fn convert_goal_to_query(goal: AstGoal) -> AstQuery {
    join_queries(AstQuery::And, goal.into_iter().map(AstQuery::Literal).collect())
}

/// Parses `atom, not atom ...`.
pub(super) fn parse_effects(cursor: Cursor<'_>) -> ParseResult<'_, Vec<AstEffect>> {
    parse_separated_items(&[",", "and"], parse_effect).parse(cursor)
}

fn parse_effect(cursor: Cursor<'_>) -> ParseResult<'_, AstEffect> {
    let is_addition = !cursor.is_keyword("not");
    let start = if is_addition { cursor } else { cursor.skip_token() };
    let to_effect = |atom: Spanned<Term>| AstEffect { is_addition, atom };
    if !is_addition && start.has_text("(") {
        return parse_in_parens(with_span(parse_atom)).map(to_effect).parse(start);
    }
    with_span(parse_atom).map(to_effect).parse(start)
}

/// Parses a name, quoted or unquoted.
pub(super) fn parse_identifier(cursor: Cursor<'_>) -> ParseResult<'_, Symbol> {
    if is_identifier(cursor) { parse_symbol(cursor) } else { cursor.reject_token(Expected::Name) }
}

fn starts_atom(cursor: Cursor<'_>) -> bool {
    is_identifier(cursor) || cursor.has_text("~")
}

/// Parses `name`, `name(terms)` or the strong negation `~atom`.
pub(super) fn parse_atom(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    if !starts_atom(cursor) {
        return cursor.reject_token(Expected::Atom);
    }
    parse_primary_term(cursor).map(|(rest, atom)| (rest, atom.term))
}

/// Parses `Name(terms)`.
pub(super) fn parse_update_call(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    if !is_variable(cursor) {
        return cursor.reject_token(Expected::UpdateName);
    }
    parse_compound(Symbol::new(cursor.text), cursor.skip_token())
}

/// Parses arguments in parentheses, and applies `name` to them.
pub(super) fn parse_compound(name: Symbol, cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    parse_application(name, cursor, parse_expression).map(|(rest, compound)| (rest, compound.term))
}

pub(super) fn parse_term(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    parse_expression(cursor).map(|(rest, parsed)| (rest, parsed.term))
}

fn parse_expression(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    let (rest, left) = parse_sum(cursor)?;
    if is_comparison(rest) { parse_comparison_tail(left, rest) } else { Ok((rest, left)) }
}

fn parse_comparison_tail(
    left: TermWithDepth,
    operator: Cursor<'_>,
) -> ParseResult<'_, TermWithDepth> {
    let name = Symbol::new(if operator.has_text("<=") { "=<" } else { operator.text });
    let (rest, right) = parse_sum(operator.skip_token())?;
    left.apply_binary(name, right).check_depth(rest)
}

fn parse_sum(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    let (rest, first) = parse_operand(cursor)?;
    parse_sum_tail(first, rest)
}

fn parse_sum_tail(first: TermWithDepth, cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    fn parse_product(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
        let (rest, first) = parse_operand(cursor)?;
        parse_chain(first, rest, PRODUCT_OPERATORS, parse_operand)
    }
    let (rest, first) = parse_chain(first, cursor, PRODUCT_OPERATORS, parse_operand)?;
    parse_chain(first, rest, &["+", "-"], parse_product)
}

fn parse_chain<'a>(
    mut left: TermWithDepth,
    mut cursor: Cursor<'a>,
    operators: &[&str],
    parse_right: fn(Cursor<'a>) -> ParseResult<'a, TermWithDepth>,
) -> ParseResult<'a, TermWithDepth> {
    while operators.contains(&cursor.text) {
        let (rest, right) = parse_right(cursor.skip_token())?;
        (cursor, left) = left.apply_binary(Symbol::new(cursor.text), right).check_depth(rest)?;
    }
    Ok((cursor, left))
}

pub(super) fn starts_term(cursor: Cursor<'_>) -> bool {
    cursor.kind == TokenKind::Number
        || matches!(cursor.text, "(" | "[" | "-" | "+")
        || starts_atom(cursor)
        || is_variable(cursor)
}

fn parse_operand(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    let (rest, operand) = parse_primary_term(cursor)?;
    Ok((resolve_double_slash(rest, &operand.term)?.0, operand))
}

fn parse_primary_term(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    match cursor.text {
        "(" => parse_in_parens(parse_expression).parse(cursor),
        "[" => parse_list(cursor, parse_expression),
        "+" => parse_at_next_depth(parse_primary_term).parse(cursor.skip_token()),
        "~" => {
            let (rest, operand) =
                parse_at_next_depth(parse_primary_term).parse(cursor.skip_token())?;
            operand.apply_unary(Symbol::TILDE).check_depth(rest)
        }
        "-" if cursor.skip_token().kind == TokenKind::Number => {
            parse_number(cursor.skip_token(), true)
        }
        "-" => {
            let (rest, operand) =
                parse_at_next_depth(parse_primary_term).parse(cursor.skip_token())?;
            TermWithDepth::from(Term::Integer(0))
                .apply_binary(Symbol::MINUS, operand)
                .check_depth(rest)
        }
        _ if cursor.kind == TokenKind::Number => parse_number(cursor, false),
        _ if is_variable(cursor) => {
            let (rest, variable) = cursor.take_variable(VariableSort::Term);
            Ok((rest, Term::Variable(variable).into()))
        }
        _ if is_identifier(cursor) => match parse_symbol(cursor)? {
            (rest, name) if rest.has_text("(") => parse_application(name, rest, parse_expression),
            (rest, name) => Ok((rest, Term::symbol(name).into())),
        },
        _ => cursor.reject_token(Expected::Term),
    }
}
