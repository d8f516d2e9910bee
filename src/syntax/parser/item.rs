//! The items of a program: includes, belief updates, initial goals and plans, and rules.

use nom::Parser;

use super::combinators::{
    TokenParser, expect_token, parse_in_brackets, parse_separated_items, parse_symbol,
    with_nesting, with_span,
};
use super::cursor::{Cursor, RulePart};
use super::error::{Expected, ParseResult, SyntaxError};
use super::extensions::{parse_pc_head, parse_priority};
use super::plan::OnError;
use super::query::{
    convert_goal_to_query, join_queries, parse_effects, parse_goal, parse_query, parse_update_call,
};
use super::{three_apl, two_apl};
use crate::diagnostic::Span;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{AstBeliefUpdate, AstGoal, AstPlan, AstQuery, AstRule, InitialPlan, Spanned};
use crate::term::Term;

pub(super) fn parse_file_name(cursor: Cursor<'_>) -> ParseResult<'_, Spanned<String>> {
    if !matches!(cursor.kind, TokenKind::Name | TokenKind::Quoted) {
        return cursor.reject_token(Expected::FileName);
    }
    with_span(parse_symbol.map(|name| name.to_string())).parse(cursor)
}

pub(super) fn parse_belief_update(cursor: Cursor<'_>) -> ParseResult<'_, AstBeliefUpdate> {
    if !cursor.has_text("{") {
        return cursor.reject_token(Expected::Update);
    }
    let (name, conditions) =
        parse_braced_list(parse_separated_items(&[","], parse_query)).parse(cursor)?;
    if name.is_three_apl() && three_apl::is_built_in(name) {
        return name.fail_at_token(SyntaxError::BuiltInCapability);
    }
    let (rest, (head, postcondition)) =
        (with_span(parse_update_call), parse_braced_list(parse_effects)).parse(name)?;
    let precondition = match conditions.is_empty() {
        true => AstQuery::Literal(Spanned { value: Term::TRUE, span: cursor.get_span_until(name) }),
        false => join_queries(AstQuery::And, conditions),
    };
    let (variables, span) = (rest.take_variables(), cursor.get_span_until(rest));
    let update = AstBeliefUpdate { precondition, head, postcondition, variables, span };
    if cursor.is_three_apl()
        && let Some(occurrence) = find_unbound_addition(&update)
    {
        return rest.fail_at_span(occurrence, SyntaxError::UnboundEffect);
    }
    Ok((rest, update))
}

/// Parses `{ items }` or `{ }`.
fn parse_braced_list<'a, T>(
    mut items: impl TokenParser<'a, Vec<T>>,
) -> impl TokenParser<'a, Vec<T>> {
    parse_in_brackets("{", ",", move |cursor: Cursor<'a>| match cursor.has_text("}") {
        true => Ok((cursor, Vec::new())),
        false => items.parse(cursor),
    })
}

/// Finds the first occurrence, in an added fact, of a variable that only the postcondition has.
fn find_unbound_addition(update: &AstBeliefUpdate) -> Option<Span> {
    let effects = &update.postcondition;
    let is_added = |offset: u32| {
        let index = effects.partition_point(|effect| effect.atom.span.end <= offset);
        effects.get(index).is_some_and(|effect| effect.is_addition)
    };
    let variables = update.variables.iter();
    variables
        .filter(|variable| variable.occurrences[0].start >= update.head.span.end)
        .flat_map(|variable| variable.occurrences.iter().copied())
        .filter(|span| is_added(span.start))
        .min()
}

pub(super) fn parse_initial_goal(cursor: Cursor<'_>) -> ParseResult<'_, AstGoal> {
    let (rest, goal) = parse_goal(cursor)?;
    match rest.take_variables().first() {
        Some(variable) => rest.fail_at_span(variable.occurrences[0], SyntaxError::GoalNotGround),
        None => Ok((rest, goal)),
    }
}

pub(super) fn parse_initial_plan(cursor: Cursor<'_>) -> ParseResult<'_, InitialPlan> {
    let (rest, body) = parse_plan(cursor, OnError::Recover)?;
    let (variables, span) = (rest.take_variables(), cursor.get_span_until(rest));
    Ok((rest, InitialPlan { body, variables, span }))
}

fn parse_plan(cursor: Cursor<'_>, on_error: OnError) -> ParseResult<'_, AstPlan> {
    if cursor.is_three_apl() {
        three_apl::parse_plan(cursor, on_error)
    } else {
        two_apl::parse_plan(cursor, on_error)
    }
}

pub(super) fn parse_pg_rule(cursor: Cursor<'_>) -> ParseResult<'_, AstRule<Option<AstQuery>>> {
    parse_rule(cursor, parse_pg_head, None)
}

fn parse_pg_head(cursor: Cursor<'_>) -> ParseResult<'_, Option<AstQuery>> {
    if cursor.has_text("<-") {
        return Ok((cursor, None));
    }
    let (rest, head) = if cursor.is_three_apl() && !cursor.is_keyword("TRUE") {
        parse_goal.map(convert_goal_to_query).parse(cursor)?
    } else {
        with_nesting(|nesting| nesting.in_goal_query = true, parse_query).parse(cursor)?
    };
    let is_true = matches!(&head, AstQuery::Literal(literal) if literal.value == Term::TRUE);
    Ok((rest, (!is_true).then_some(head)))
}

pub(super) fn parse_pc_rule(cursor: Cursor<'_>) -> ParseResult<'_, AstRule<Spanned<Term>>> {
    parse_rule(cursor, with_span(parse_pc_head), None)
}

pub(super) fn parse_pr_rule(cursor: Cursor<'_>) -> ParseResult<'_, AstRule<AstPlan>> {
    let head = |cursor| parse_plan(cursor, OnError::Fail);
    let head = with_nesting(|nesting| nesting.repair_rule = Some(RulePart::Head), head);
    parse_rule(cursor, head, Some(RulePart::Body))
}

/// Parses `head <- guard | body`.
fn parse_rule<'a, Head>(
    cursor: Cursor<'a>,
    head: impl TokenParser<'a, Head>,
    part: Option<RulePart>,
) -> ParseResult<'a, AstRule<Head>> {
    let body = |cursor: Cursor<'a>| match cursor.is_three_apl() {
        true => three_apl::parse_plan(cursor, OnError::Fail),
        false => two_apl::parse_step(cursor),
    };
    let body = with_nesting(|nesting| nesting.repair_rule = part, body);
    let (rest, (head, (), guard, priority, (), body)) =
        (head, expect_token("<-"), parse_query, parse_priority, expect_token("|"), body)
            .parse(cursor)?;
    let (variables, span) = (rest.take_variables(), cursor.get_span_until(rest));
    Ok((rest, AstRule { head, guard, priority, body, variables, span }))
}
