//! Parsers for 2APL plans and tests.

use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{separated_pair, terminated};

use super::combinators::{
    expect_token, parse_at_next_depth, parse_in_brackets, parse_in_parens, parse_optional_part,
    parse_separated_items, with_nesting, with_span,
};
use super::cursor::Cursor;
use super::error::{Expected, ParseResult, SyntaxError};
use super::extensions;
use super::plan::{OnError, build_default_send, parse_plan_variable, parse_sequence};
use super::query::{
    is_identifier, is_variable, parse_atom, parse_compound, parse_effects, parse_goal,
    parse_identifier, parse_query, parse_term, parse_update_call,
};
use super::scope::VariableSort;
use crate::syntax::keywords::{GOAL_ACTIONS, STEP_KEYWORDS, TEST_KEYWORDS};
use crate::syntax::lexer::TokenKind;
use crate::syntax::{AstPlan, AstStepKind, AstTest, AstTestPart, GoalOperation, TestKind};
use crate::term::{Symbol, Term};

pub(super) fn parse_plan(cursor: Cursor<'_>, on_error: OnError) -> ParseResult<'_, AstPlan> {
    parse_sequence(cursor, parse_step, on_error)
}

/// Parses one step, or the steps of a group in braces.
pub(super) fn parse_step(cursor: Cursor<'_>) -> ParseResult<'_, AstPlan> {
    if cursor.has_text("{") {
        return parse_block(cursor, "{");
    }
    with_span(parse_single_step).map(|step| vec![step]).parse(cursor)
}

/// Parses `{ plan }`.
pub(super) fn parse_braced_plan(cursor: Cursor<'_>) -> ParseResult<'_, AstPlan> {
    parse_block(cursor, "{")
}

fn parse_block<'a>(cursor: Cursor<'a>, opener: &'static str) -> ParseResult<'a, AstPlan> {
    parse_in_brackets(opener, ";", |cursor| parse_plan(cursor, OnError::Recover)).parse(cursor)
}

fn parse_single_step(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    if cursor.has_text("(") || starts_test(cursor) {
        return parse_test.map(AstStepKind::Test).parse(cursor);
    }
    if let Some(action) = skip_module_prefix(cursor) {
        return parse_module_action(parse_identifier(cursor)?.1, action);
    }
    let next = cursor.skip_token();
    if let Some(operation) = find_goal_operation(cursor) {
        return parse_goal_action(None, operation, next);
    }
    let parse_name_pair =
        || parse_in_parens(separated_pair(parse_identifier, expect_token(","), parse_identifier));
    match cursor.text {
        "[" => parse_block(cursor, "[").map(|(rest, plan)| (rest, AstStepKind::Atomic(plan))),
        "if" => parse_conditional(next),
        "while" => (parse_test, opt(expect_token("do")), parse_at_next_depth(parse_step))
            .map(|(test, _, body)| AstStepKind::While(test, body))
            .parse(next),
        "skip" => {
            opt((expect_token("("), expect_token(")"))).map(|_| AstStepKind::Skip).parse(next)
        }
        "print" | "send" => parse_print_or_send(cursor),
        "+" => parse_atom.map(AstStepKind::Add).parse(next),
        "-" => parse_atom.map(AstStepKind::Remove).parse(next),
        "@" => parse_external_action(next),
        "create" => {
            parse_name_pair().map(|(file, module)| AstStepKind::Create { file, module }).parse(next)
        }
        "clone" => parse_name_pair()
            .map(|(original, module)| AstStepKind::Clone { original, module })
            .parse(next),
        "release" => parse_in_parens(parse_identifier).map(AstStepKind::Release).parse(next),
        _ if extensions::starts_step(cursor) => extensions::parse_step(cursor),
        _ if is_variable(cursor) && next.has_text("(") => {
            parse_update_call.map(AstStepKind::Update).parse(cursor)
        }
        _ if is_variable(cursor) => parse_plan_variable(cursor),
        word if is_identifier(cursor) && !STEP_KEYWORDS.contains(&word) => {
            parse_atom.map(AstStepKind::Call).parse(cursor)
        }
        _ => cursor.reject_token(Expected::Step),
    }
}

fn parse_conditional(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let (rest, (test, _, then)) =
        (parse_test, opt(expect_token("then")), parse_at_next_depth(parse_step)).parse(cursor)?;
    let has_semicolon = rest.has_text(";") && rest.skip_token().has_text("else");
    let rest = if has_semicolon { rest.skip_token() } else { rest };
    let (rest, otherwise) =
        parse_optional_part("else", parse_at_next_depth(parse_step)).parse(rest)?;
    Ok((rest, AstStepKind::If(test, then, otherwise)))
}

fn parse_print_or_send(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let action = Symbol::new(cursor.text);
    let (rest, call) = parse_compound(action, cursor.skip_token())?;
    let step = match (cursor.text, call.arguments()) {
        ("print", [term]) => AstStepKind::Print(term.clone()),
        ("send", [to, performative, content]) => build_default_send(to, performative, content),
        ("send", terms @ [_, _, _, _, _]) => {
            AstStepKind::Send(std::array::from_fn(|index| terms[index].clone()))
        }
        (_, arguments) => {
            let error = SyntaxError::WrongArity { action, found: arguments.len() };
            return rest.fail_at_span(cursor.get_span_until(rest), error);
        }
    };
    Ok((rest, step))
}

/// Parses an external action after its `@`.
fn parse_external_action(cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let arguments = (parse_atom, parse_result_variable, parse_optional_part(",", parse_term));
    (parse_identifier, parse_in_brackets("(", ",", arguments))
        .map(|(environment, (action, result, timeout))| {
            let timeout = timeout.unwrap_or(Term::Integer(0));
            AstStepKind::External { environment, action, result, timeout }
        })
        .parse(cursor)
}

fn parse_result_variable(cursor: Cursor<'_>) -> ParseResult<'_, Term> {
    let next = cursor.skip_token();
    let is_explicit =
        cursor.has_text(",") && is_variable(next) && matches!(next.skip_token().text, "," | ")");
    let (rest, index) = if is_explicit {
        next.take_variable(VariableSort::Term)
    } else {
        cursor.add_anonymous_variable()
    };
    Ok((rest, Term::Variable(index)))
}

fn find_goal_operation(cursor: Cursor<'_>) -> Option<GoalOperation> {
    GOAL_ACTIONS.iter().find(|(_, name, _)| cursor.has_text(name)).map(|(operation, ..)| *operation)
}

fn parse_goal_action(
    module: Option<Symbol>,
    operation: GoalOperation,
    cursor: Cursor<'_>,
) -> ParseResult<'_, AstStepKind> {
    let step = |goal| AstStepKind::Goal { module, operation, goal };
    parse_in_brackets("(", "and", parse_goal).map(step).parse(cursor)
}

/// Returns the cursor after a `module.` prefix, if there is one. Any other dot ends a plan.
fn skip_module_prefix(cursor: Cursor<'_>) -> Option<Cursor<'_>> {
    if !is_identifier(cursor) || !cursor.skip_token().has_text(".") {
        return None;
    }
    let action = cursor.skip_token().skip_token();
    // These actions are also valid without a module, so they may start the next plan or rule.
    let may_take_module = find_goal_operation(action).is_some() || find_test_kind(action).is_some();
    let is_full_stop = cursor.is_keyword("skip") || action.starts_line();
    let takes_module =
        matches!(action.text, "execute" | "updateBB") || may_take_module && !is_full_stop;
    takes_module.then_some(action)
}

fn parse_module_action(module: Symbol, cursor: Cursor<'_>) -> ParseResult<'_, AstStepKind> {
    let next = cursor.skip_token();
    match find_goal_operation(cursor) {
        Some(operation) => parse_goal_action(Some(module), operation, next),
        None if cursor.has_text("execute") => {
            parse_in_parens(parse_test).map(|test| AstStepKind::Execute(module, test)).parse(next)
        }
        None => parse_in_brackets("(", ",", parse_effects)
            .map(|effects| AstStepKind::UpdateBeliefs(module, effects))
            .parse(next),
    }
}

fn find_test_kind(cursor: Cursor<'_>) -> Option<TestKind> {
    let (kind, _) = TEST_KEYWORDS.iter().find(|(_, name)| cursor.has_text(name))?;
    (cursor.kind == TokenKind::Punctuation || cursor.skip_token().has_text("(")).then_some(*kind)
}

/// Whether `cursor` starts a test part, such as `B(` or `module.G(`.
pub(super) fn starts_test(cursor: Cursor<'_>) -> bool {
    find_test_kind(skip_module_prefix(cursor).unwrap_or(cursor)).is_some()
}

pub(super) fn parse_test(cursor: Cursor<'_>) -> ParseResult<'_, AstTest> {
    parse_separated_items(&["&", "&&"], parse_test_operand)
        .map(|operands| operands.into_iter().flatten().collect())
        .parse(cursor)
}

fn parse_test_operand(cursor: Cursor<'_>) -> ParseResult<'_, AstTest> {
    if cursor.has_text("(") && encloses_test(cursor.skip_token()) {
        return parse_in_brackets("(", "&", parse_test).parse(cursor);
    }
    let (start, module) = match skip_module_prefix(cursor) {
        Some(_) => terminated(parse_identifier, expect_token(".")).map(Some).parse(cursor)?,
        None => (cursor, None),
    };
    let (rest, (kind, query)) = match find_test_kind(start) {
        Some(kind) => {
            let query = with_nesting(
                |nesting| nesting.in_goal_query = kind != TestKind::Belief,
                parse_query,
            );
            parse_in_parens(query).map(|query| (kind, query)).parse(start.skip_token())?
        }
        None if cursor.has_text("(") => {
            parse_in_parens(parse_query).map(|query| (TestKind::Belief, query)).parse(cursor)?
        }
        None => return cursor.reject_token(Expected::Test),
    };
    Ok((rest, vec![AstTestPart { module, kind, query, span: cursor.get_span_until(rest) }]))
}

/// Whether `inside`, the cursor after a `(`, starts a test rather than a bare query.
fn encloses_test(inside: Cursor<'_>) -> bool {
    starts_test(inside)
        || inside.skip_group().is_some_and(|next| matches!(next.text, "&" | "&&" | ")"))
}
