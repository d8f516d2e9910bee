//! The extensions of 2APL: goal rules, priorities, belief-change heads and additional steps.
//!
//! Invariant: their keywords are contextual, and apply only where plain 2APL would be invalid.

use nom::Parser;

use super::combinators::{expect_token, parse_optional_part, parse_separated_items, with_span};
use super::cursor::Cursor;
use super::error::{Expected, ParseResult, SyntaxError};
use super::query::{is_identifier, is_variable, parse_atom, parse_goal, parse_query, parse_term};
use super::recovery;
use super::two_apl::{parse_braced_plan, parse_test, starts_test};
use crate::syntax::keywords::STEP_KEYWORDS;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{AstGoalRule, AstStepKind, AstTestPart, GoalVerb, Spanned, TestKind};
use crate::term::{Symbol, Term};

/// Parses `adopt goal <- test`, `drop goal <- test` or `suspend goal <- test`.
pub(super) fn parse_goal_rule(cursor: Cursor<'_>) -> ParseResult<'_, AstGoalRule> {
    let Some(verb) = GoalVerb::ALL.into_iter().find(|verb| cursor.has_text(verb.get_keyword()))
    else {
        return cursor.reject_token(Expected::GoalVerb);
    };
    let (rest, (goal, (), test)) =
        (parse_goal, expect_token("<-"), parse_test).parse(cursor.skip_token())?;
    let (variables, span) = (rest.take_variables(), cursor.get_span_until(rest));
    let mut last_spans = variables.iter().filter_map(|variable| variable.occurrences.last());
    if verb == GoalVerb::Adopt
        && let Some(last_span) = last_spans.find(|last| last.start < test[0].span.start)
    {
        return rest.fail_at_span(*last_span, SyntaxError::UnboundAdoption);
    }
    Ok((rest, AstGoalRule { verb, goal, test, variables, span }))
}

/// Parses an optional `priority expression`.
pub(super) fn parse_priority(cursor: Cursor<'_>) -> ParseResult<'_, Option<Spanned<Term>>> {
    if cursor.is_three_apl() {
        return Ok((cursor, None));
    }
    parse_optional_part("priority", with_span(parse_term)).parse(cursor)
}

/// Parses `atom`, `+atom` or `-atom`.
pub(super) fn parse_pc_head(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    let sign = match cursor.text {
        "+" => Symbol::PLUS,
        "-" => Symbol::MINUS,
        _ => return parse_atom(cursor),
    };
    parse_atom.map(|fact| Term::compound(sign, [fact])).parse(cursor.skip_token())
}

/// Whether `cursor` starts an extension step, rather than a call of a procedure of that name.
pub(super) fn starts_step(cursor: Cursor<'_>) -> bool {
    if !matches!(cursor.text, "wait" | "maintain" | "parallel" | "retry" | "search") {
        return false;
    }
    let next = cursor.skip_token();
    let after_arguments = next.skip_group();
    let is_extension = match cursor.text {
        "wait" if next.has_text("(") => after_arguments.is_some_and(is_time_unit),
        "wait" => next.has_text("until") || next.kind == TokenKind::Number || is_variable(next),
        "maintain" if next.has_text("(") => {
            after_arguments.is_some_and(|after| matches!(after.text, "{" | "&" | "&&"))
        }
        "maintain" => starts_test(next),
        "parallel" => next.has_text("{"),
        "retry" => is_identifier(next) && !STEP_KEYWORDS.contains(&next.text),
        _ => next.has_text("for"),
    };
    // Rules have no terminator, so the token after a call may start the head of the next rule.
    is_extension && !recovery::starts_rule(after_arguments.unwrap_or(next))
}

fn is_time_unit(cursor: Cursor<'_>) -> bool {
    matches!(cursor.text, "rounds" | "round")
}

/// Parses an extension step. [`starts_step`] must be true for `cursor`.
pub(super) fn parse_step(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let next = cursor.skip_token();
    match cursor.text {
        "wait" if next.has_text("until") => {
            (parse_test, parse_optional_part("within", parse_timeout))
                .map(|(test, timeout)| AstStepKind::WaitUntil(test, timeout))
                .parse(next.skip_token())
        }
        "wait" => match parse_term(next)? {
            (unit, rounds) if is_time_unit(unit) => {
                Ok((unit.skip_token(), AstStepKind::Pause(rounds)))
            }
            (rest, _) => rest.reject_token(Expected::Token("rounds")),
        },
        "maintain" => (parse_test, parse_braced_plan)
            .map(|(test, body)| AstStepKind::Maintain(test, body))
            .parse(next),
        "parallel" => {
            parse_separated_items(&["and"], parse_braced_plan).map(AstStepKind::Fork).parse(next)
        }
        "retry" => parse_atom.map(|call| AstStepKind::Retry(call, Vec::new())).parse(next),
        _ => parse_search(next.skip_token()),
    }
}

fn parse_timeout(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    let (rest, rounds) = parse_term(cursor)?;
    Ok((if is_time_unit(rest) && !rest.starts_line() { rest.skip_token() } else { rest }, rounds))
}

/// Parses the part of a search step after `search for`.
fn parse_search(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let (rest, Spanned { value: query, span }) = with_span(parse_query).parse(cursor)?;
    let goal = vec![AstTestPart { module: None, kind: TestKind::Belief, query, span }];
    let (rest, using) = parse_optional_part("using", parse_update_names).parse(rest)?;
    let (rest, result) = parse_optional_part("as", parse_term).parse(rest)?;
    Ok((rest, AstStepKind::Search { goal, using: using.unwrap_or_default(), result }))
}

fn parse_update_names(mut cursor: Cursor<'_>) -> ParseResult<'_, Vec<Spanned<Symbol>>> {
    if !is_variable(cursor) {
        return cursor.reject_token(Expected::UpdateName);
    }
    let mut names = Vec::new();
    loop {
        names.push(Spanned { value: Symbol::new(cursor.text), span: cursor.get_span() });
        let (comma, name) = (cursor.skip_token(), cursor.skip_token().skip_token());
        // A comma may also end the plan, and the next plan may start with `Name(...)`.
        if !comma.has_text(",") || !is_variable(name) || name.skip_token().has_text("(") {
            return Ok((comma, names));
        }
        cursor = name;
    }
}
