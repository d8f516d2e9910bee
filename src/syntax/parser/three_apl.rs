//! Parsers for 3APL plans.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{preceded, terminated};

use super::combinators::{
    expect_token, parse_at_next_depth, parse_in_brackets, parse_in_parens, parse_optional_part,
    parse_separated_items, parse_symbol, with_nesting, with_span,
};
use super::cursor::Cursor;
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use super::plan::{OnError, build_default_send, parse_plan_variable, parse_sequence};
use super::query::{
    convert_goal_to_query, is_identifier, is_operator, is_variable, parse_atom, parse_compound,
    parse_goal, parse_query, parse_term, parse_update_call, starts_term,
};
use crate::syntax::keywords::GOAL_ACTIONS;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{
    AstPlan, AstQuery, AstStepKind, AstTest, AstTestPart, GoalOperation, Spanned, TestKind,
};
use crate::term::{Symbol, Term};

pub(super) fn parse_plan(cursor: Cursor<'_>, on_error: OnError) -> ParseResult<'_, AstPlan> {
    let branch = |cursor| parse_sequence(cursor, parse_statement, on_error);
    let parallel = with_span(parse_separated_items(&["||"], branch))
        .map(|branches| combine_branches(AstStepKind::Parallel, branches));
    with_span(parse_separated_items(&["+"], parallel))
        .map(|branches| combine_branches(AstStepKind::Choice, branches))
        .parse(cursor)
}

/// Returns the single branch, or else one statement that `combine` builds from all branches.
fn combine_branches(
    combine: fn(Vec<AstPlan>) -> AstStepKind,
    branches: Spanned<Vec<AstPlan>>,
) -> AstPlan {
    match <[AstPlan; 1]>::try_from(branches.value) {
        Ok([only]) => only,
        Err(plans) => vec![Spanned { value: combine(plans), span: branches.span }],
    }
}

/// Parses one statement, or the statements of a block.
fn parse_statement(cursor: Cursor<'_>) -> ParseResult<'_, AstPlan> {
    for (opener, closer) in [("{", "}"), ("BEGIN", "END")] {
        if cursor.is_keyword(opener) && cursor.skip_token().is_keyword(closer) {
            let empty = (expect_token(opener), expect_token(closer)).map(|_| AstStepKind::Skip);
            return with_span(empty).map(|step| vec![step]).parse(cursor);
        } else if cursor.is_keyword(opener) {
            return parse_in_brackets(opener, ";", |cursor| parse_plan(cursor, OnError::Recover))
                .parse(cursor);
        }
    }
    let parse_single = |parser| with_span(parser).map(|step| vec![step]).parse(cursor);
    match classify_statement(cursor) {
        StatementClass::BeliefTest => parse_single(parse_belief_test as fn(_) -> _),
        StatementClass::GoalTest => parse_single(parse_goal_test),
        StatementClass::SumOrChoice if let Some((rest, test)) = try_parse_sum_test(cursor) => {
            Ok((rest, vec![test]))
        }
        _ if cursor.has_text("(") => {
            parse_in_brackets("(", ";", |cursor| parse_plan(cursor, OnError::Fail)).parse(cursor)
        }
        _ => parse_single(parse_action),
    }
}

/// Tries to parse a test that starts with a sum. A failure is cached in `last_choice`, because the
/// later operands of that sum would fail too; a long choice is thus parsed only twice.
fn try_parse_sum_test(cursor: Cursor<'_>) -> Option<(Cursor<'_>, Spanned<AstStepKind>)> {
    if let Some((depth, start, end)) = cursor.context.last_choice.get()
        && depth == cursor.nesting.depth
        && (start..end).contains(&cursor.get_offset())
    {
        return None;
    }
    let record_choice = |error| {
        let end = ParseFailure::from_nom(error).cursor.get_offset();
        cursor.context.last_choice.set(Some((cursor.nesting.depth, cursor.get_offset(), end)));
    };
    with_span(parse_belief_test).parse(cursor).map_err(record_choice).ok()
}

/// The kind of a statement, as determined by lookahead.
enum StatementClass {
    BeliefTest,
    GoalTest,
    /// `a + ...`: a test if it parses as such, and otherwise the first branch of a choice.
    SumOrChoice,
    Other,
}

/// Inspects the token after the leading atoms, skipping their arguments without parsing them.
fn classify_statement(mut cursor: Cursor<'_>) -> StatementClass {
    let mut is_conjunction = false;
    loop {
        if is_identifier(cursor) || is_variable(cursor) {
            cursor = cursor.skip_token();
        } else if !cursor.has_text("(") {
            let is_query =
                starts_term(cursor) || cursor.is_keyword("NOT") || cursor.is_keyword("TRUE");
            return if is_query || is_conjunction {
                StatementClass::BeliefTest
            } else {
                StatementClass::Other
            };
        }
        cursor = cursor.skip_group().unwrap_or(cursor);
        if !cursor.is_keyword("AND") {
            break;
        }
        (cursor, is_conjunction) = (cursor.skip_token(), true);
    }
    match cursor.text {
        "!" | "!!" => StatementClass::GoalTest,
        _ if is_conjunction || cursor.has_text("?") || cursor.is_keyword("OR") => {
            StatementClass::BeliefTest
        }
        "+" => StatementClass::SumOrChoice,
        _ if is_operator(cursor) => StatementClass::BeliefTest,
        _ => StatementClass::Other,
    }
}

fn build_test(kind: TestKind, query: Spanned<AstQuery>) -> AstTest {
    vec![AstTestPart { module: None, kind, query: query.value, span: query.span }]
}

fn parse_belief_test(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    with_span(terminated(parse_query, expect_token("?")))
        .map(|query| AstStepKind::Test(build_test(TestKind::Belief, query)))
        .parse(cursor)
}

fn parse_goal_test(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let (suffix, goal) = if cursor.has_text("(") {
        parse_in_parens(parse_goal).parse(cursor)
    } else {
        parse_goal(cursor)
    }?;
    let kind = match suffix.text {
        "!" => TestKind::Goal,
        "!!" => TestKind::ExactGoal,
        _ => return suffix.reject_token(Expected::Token("!")),
    };
    let query = Spanned {
        value: convert_goal_to_query(goal),
        span: cursor.get_span().extend_to_span(suffix.get_span()),
    };
    Ok((suffix.skip_token(), AstStepKind::Test(build_test(kind, query))))
}

fn parse_condition(cursor: Cursor<'_>) -> ParseResult<'_, AstTest> {
    with_span(parse_query).map(|query| build_test(TestKind::Belief, query)).parse(cursor)
}

fn parse_action(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let next = cursor.skip_token();
    let branch = |word| preceded(expect_token(word), parse_at_next_depth(parse_statement));
    if cursor.is_keyword("IF") {
        (
            parse_condition,
            branch("THEN"),
            parse_optional_part("ELSE", parse_at_next_depth(parse_statement)),
        )
            .map(|(test, then, otherwise)| AstStepKind::If(test, then, otherwise))
            .parse(next)
    } else if cursor.is_keyword("WHILE") {
        (parse_condition, branch("DO"))
            .map(|(test, body)| AstStepKind::While(test, body))
            .parse(next)
    } else if cursor.is_keyword("SKIP") {
        opt((expect_token("("), expect_token(")"))).map(|_| AstStepKind::Skip).parse(next)
    } else if next.has_text("(") && (cursor.has_text("print") || is_variable(cursor)) {
        parse_named_action(cursor)
    } else if is_variable(cursor) {
        parse_plan_variable(cursor)
    } else if is_identifier(cursor) {
        parse_atom.map(AstStepKind::Call).parse(cursor)
    } else {
        cursor.reject_token(Expected::Step)
    }
}

fn find_goal_operation(cursor: Cursor<'_>) -> Option<GoalOperation> {
    GOAL_ACTIONS.iter().find(|(.., name)| cursor.is_keyword(name)).map(|(operation, ..)| *operation)
}

/// Whether the current token names a built-in action, which would shadow a capability.
pub(super) fn is_built_in(cursor: Cursor<'_>) -> bool {
    cursor.kind == TokenKind::Variable
        && (["Send", "Java", "SKIP"].iter().any(|name| cursor.is_keyword(name))
            || find_goal_operation(cursor).is_some())
}

/// Parses `print(...)` or `Name(arguments)`.
fn parse_named_action(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let next = cursor.skip_token();
    if let Some(operation) = find_goal_operation(cursor) {
        let goal = with_nesting(|nesting| nesting.in_arguments = true, parse_goal);
        let step = |goal| AstStepKind::Goal { module: None, operation, goal };
        return parse_in_brackets("(", "AND", goal).map(step).parse(next);
    } else if cursor.is_keyword("Java") {
        let arguments = with_nesting(|nesting| nesting.in_arguments = true, parse_external_action);
        return parse_in_parens(arguments).parse(next);
    } else if !cursor.has_text("print") && !cursor.is_keyword("Send") {
        return parse_update_call.map(AstStepKind::Update).parse(cursor);
    }
    let action = Symbol::new(if cursor.has_text("print") { "print" } else { "Send" });
    let (rest, call) = parse_compound(action, next)?;
    match (action.as_str(), call.arguments()) {
        ("print", [term]) => Ok((rest, AstStepKind::Print(term.clone()))),
        ("Send", [to, performative, content]) => {
            Ok((rest, build_default_send(to, performative, content)))
        }
        (_, arguments) => {
            let error = SyntaxError::WrongArity { action, found: arguments.len() };
            rest.fail_at_span(cursor.get_span_until(rest), error)
        }
    }
}

/// Parses the arguments of `Java`.
fn parse_external_action(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    (parse_any_name, expect_token(","), parse_method_call, expect_token(","), parse_term)
        .map(|(environment, (), action, (), result)| AstStepKind::External {
            environment,
            action,
            result,
            timeout: Term::Integer(0),
        })
        .parse(cursor)
}

fn parse_any_name(cursor: Cursor<'_>) -> ParseResult<'_, Symbol> {
    match cursor.kind {
        TokenKind::Name | TokenKind::Variable | TokenKind::Quoted => parse_symbol(cursor),
        _ => cursor.reject_token(Expected::Name),
    }
}

fn parse_method_call(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    let (rest, mut name) = parse_any_name(cursor)?;
    if cursor.kind == TokenKind::Variable {
        name = Symbol::new(&(cursor.text[..1].to_ascii_lowercase() + &cursor.text[1..]));
    }
    if rest.has_text("(") { parse_compound(name, rest) } else { Ok((rest, name.into())) }
}
