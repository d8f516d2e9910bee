//! Plan syntax shared by 2APL and 3APL: step sequences and plan variables.

use super::cursor::{Cursor, RulePart};
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use super::recovery;
use super::scope::VariableSort;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{AstPlan, AstStepKind, Spanned};
use crate::term::{Symbol, Term};

/// How `parse_sequence` handles an invalid step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnError {
    /// Reports the error, and continues with the next step.
    Recover,
    /// Propagates the error, because only the enclosing item can recover.
    Fail,
}

/// Parses steps separated by `;`. `parse_step` returns several steps for a group.
pub(super) fn parse_sequence<'a>(
    start: Cursor<'a>,
    parse_step: fn(Cursor<'a>) -> ParseResult<'a, AstPlan>,
    on_error: OnError,
) -> ParseResult<'a, AstPlan> {
    let mut plan = AstPlan::new();
    let mut cursor = start;
    loop {
        let result = parse_step(cursor).and_then(|(rest, steps)| {
            plan.extend(steps);
            parse_separator(rest, on_error)
        });
        let may_continue;
        (cursor, may_continue) = match result {
            Err(error) if on_error == OnError::Recover => {
                recovery::skip_failed_step(cursor, ParseFailure::from_nom(error))?
            }
            result => result?,
        };
        if !may_continue || ends_sequence(cursor) {
            break;
        }
    }
    if plan.is_empty() {
        plan.push(Spanned { value: AstStepKind::Skip, span: start.get_span_until(cursor) });
    }
    Ok((cursor, plan))
}

/// Consumes the `;` after a step, if any, and returns whether another step may follow.
fn parse_separator(cursor: Cursor<'_>, on_error: OnError) -> ParseResult<'_, bool> {
    if cursor.has_text(";") {
        Ok((cursor.skip_token(), true))
    } else if ends_sequence(cursor) {
        Ok((cursor, false))
    } else if !cursor.is_three_apl() && cursor.get_prefix().ends_with(['}', ']']) {
        Ok((cursor, true))
    } else if !starts_step(cursor) && on_error == OnError::Fail || recovery::starts_rule(cursor) {
        Ok((cursor, false))
    } else if starts_step(cursor) {
        cursor.reject_token(Expected::Semicolon)
    } else {
        cursor.reject_token(Expected::StepEnd)
    }
}

pub(super) fn ends_sequence(cursor: Cursor<'_>) -> bool {
    cursor.ends_section()
        || matches!(cursor.text, "}" | "]" | "," | "." | "<-")
        || cursor.is_three_apl()
            && (matches!(cursor.text, ")" | "+" | "||") || cursor.is_keyword("END"))
}

fn starts_step(cursor: Cursor<'_>) -> bool {
    let is_word = matches!(cursor.kind, TokenKind::Name | TokenKind::Variable | TokenKind::Quoted);
    is_word && !["and", "or"].iter().any(|word| cursor.is_keyword(word))
        || matches!(cursor.text, "{" | "[" | "@" | "+" | "-" | "!G")
}

/// Consumes the current token as a plan variable.
pub(super) fn parse_plan_variable(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let name = Symbol::new(cursor.text);
    let first = cursor.borrow_scope().find_first_occurrence(name, VariableSort::Plan);
    match (cursor.nesting.repair_rule, first) {
        (None, _) => cursor.fail_at_token(SyntaxError::MisplacedPlanVariable(name)),
        (Some(RulePart::Head), Some(first)) => {
            cursor.fail_at_token(SyntaxError::RepeatedPlanVariable { name, first })
        }
        (Some(RulePart::Body), None) => {
            cursor.fail_at_token(SyntaxError::UnboundPlanVariable(name))
        }
        _ => {
            let (rest, index) = cursor.take_variable(VariableSort::Plan);
            Ok((rest, AstStepKind::Variable(index)))
        }
    }
}

/// Returns a send step with the default language and ontology.
pub(in crate::syntax) fn build_default_send(
    to: &Term,
    performative: &Term,
    content: &Term,
) -> AstStepKind {
    let (language, ontology) = (Symbol::PROLOG.into(), Symbol::APL_FUNCTION.into());
    AstStepKind::Send([to.clone(), performative.clone(), language, ontology, content.clone()])
}
