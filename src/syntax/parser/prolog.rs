//! The operator-precedence parser for Prolog terms and clauses.

use nom::Parser;
use smallvec::SmallVec;

use super::combinators::{
    TermWithDepth, parse_application, parse_at_next_depth, parse_in_brackets, parse_in_parens,
    parse_list, parse_number, parse_symbol,
};
use super::cursor::Cursor;
use super::division::resolve_double_slash;
use super::error::{Expected, ParseResult, SyntaxError};
use super::scope::VariableSort;
use crate::syntax::lexer::{LexerMode, TokenKind};
use crate::syntax::{AstClause, AstFile};
use crate::term::{ARGUMENT_PRIORITY, MAX_PRIORITY, Operator, Specifier, Symbol, Term};

const CONJUNCTION: Operator =
    Operator { name: Symbol::COMMA, priority: 1000, specifier: Specifier::Xfy };
const DISJUNCTION: Operator =
    Operator { name: Symbol::SEMICOLON, priority: 1100, specifier: Specifier::Xfy };
const NEGATION: Operator = Operator { name: Symbol::NOT, priority: 900, specifier: Specifier::Fy };

/// The operators that may appear at the top level of a term.
#[derive(Clone, Copy)]
struct TermBounds {
    max_priority: u16,
    /// Whether `,` and `|` are operators, rather than argument terminators.
    allows_commas: bool,
}

/// Parses a term of any priority, up to the first token that cannot continue it.
pub(super) fn parse_full_term(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    parse_term(cursor, TermBounds { max_priority: MAX_PRIORITY, allows_commas: true })
}

/// As in most Prolog systems, only the comma operator needs parentheses in an argument.
fn parse_argument(cursor: Cursor<'_>) -> ParseResult<'_, TermWithDepth> {
    parse_term(cursor, TermBounds { max_priority: MAX_PRIORITY, allows_commas: false })
}

/// Parses a clause and its full stop, and adds the clause to `file`.
pub(super) fn parse_clause<'a>(cursor: Cursor<'a>, file: &mut AstFile) -> ParseResult<'a, ()> {
    let (end, clause) = parse_full_term(cursor)?;
    if end.kind != TokenKind::FullStop {
        return end.reject_token(Expected::ClauseEnd);
    }
    add_clause(cursor, end, clause.term, file)?;
    Ok((end.skip_token(), ()))
}

/// Adds a 3APL clause to `file`. The terminator, which may be a comma, is not consumed.
pub(super) fn parse_three_apl_clause<'a>(
    cursor: Cursor<'a>,
    file: &mut AstFile,
) -> ParseResult<'a, ()> {
    if cursor.has_text(":-") {
        let (end, directive) = parse_full_term(cursor)?;
        return add_clause(cursor, end, directive.term, file);
    }
    let (mut end, mut clause) =
        parse_term(cursor, TermBounds { max_priority: ARGUMENT_PRIORITY, allows_commas: false })?;
    if end.has_text(":-") || end.has_text("-->") {
        let (rest, body) =
            parse_full_term(end.skip_token().with_mode(LexerMode::PrologWithKeywords))?;
        (end, clause) =
            (rest.with_mode(LexerMode::Prolog), clause.apply_binary(Symbol::new(end.text), body));
    }
    add_clause(cursor, end, clause.term, file)
}

fn add_clause<'a>(
    start: Cursor<'a>,
    end: Cursor<'a>,
    term: Term,
    file: &mut AstFile,
) -> ParseResult<'a, ()> {
    let span = start.get_span_until(end);
    let head = match term.parts() {
        Some((":-", [goal])) => {
            if let Err(error) = end.context.operators.borrow_mut().apply_directive(goal) {
                return end.fail_at_span(span, error.into());
            }
            let variables = end.take_variables();
            file.directives.push(AstClause { term: goal.clone(), variables, span });
            return Ok((end, ()));
        }
        Some(("-->", [head, _])) => head.as_compound(Symbol::COMMA).map_or(head, |[head, _]| head),
        Some((":-", [head, _])) => head,
        _ => &term,
    };
    match head.parts() {
        Some((",", [_, _])) => return end.fail_at_span(span, SyntaxError::JoinedHeads),
        None | Some((".", [_, _]) | ("[]", [])) => {
            return end.fail_at_span(start.get_span(), SyntaxError::HeadNotCallable);
        }
        Some(_) => {}
    }
    file.clauses.push(AstClause { term, variables: end.take_variables(), span });
    Ok((end, ()))
}

/// Keeps left operands on the `pending` stack, so that a long clause body needs no recursion.
fn parse_term(mut cursor: Cursor<'_>, mut bounds: TermBounds) -> ParseResult<'_, TermWithDepth> {
    let mut pending: SmallVec<(TermWithDepth, Operator, u16), 2> = SmallVec::new();
    loop {
        let (mut left, mut priority);
        (cursor, (left, priority)) = parse_operand(cursor, bounds)?;
        (cursor, ()) = resolve_double_slash(cursor, &left.term)?;
        loop {
            let is_applicable = |operator: &Operator| {
                operator.priority <= bounds.max_priority && priority <= operator.get_left_priority()
            };
            if let Some(operator) = find_infix_operator(cursor, bounds).filter(is_applicable) {
                pending.push((left, operator, bounds.max_priority));
                bounds.max_priority = operator.get_right_priority();
                cursor = cursor.skip_token();
                break;
            } else if let Some(operator) = find_postfix_operator(cursor).filter(is_applicable) {
                (cursor, left) =
                    left.apply_unary(operator.name).check_depth(cursor.skip_token())?;
                priority = operator.priority;
            } else if let Some((first, operator, outer_priority)) = pending.pop() {
                (cursor, left) = first.apply_binary(operator.name, left).check_depth(cursor)?;
                (priority, bounds.max_priority) = (operator.priority, outer_priority);
            } else {
                return Ok((cursor, left));
            }
        }
    }
}

/// Returns the name under which to look up the current token as an operator.
#[inline]
fn get_operator_name(cursor: Cursor<'_>) -> Option<&str> {
    match cursor.kind {
        TokenKind::Name | TokenKind::Symbol => Some(cursor.text),
        TokenKind::Quoted => {
            Some(&cursor.text[1..cursor.text.len() - 1]).filter(|name| *name != ",")
        }
        _ => None,
    }
}

#[inline]
fn find_infix_operator(cursor: Cursor<'_>, bounds: TermBounds) -> Option<Operator> {
    let has_keywords = cursor.mode == LexerMode::PrologWithKeywords;
    match cursor.text {
        "," => bounds.allows_commas.then_some(CONJUNCTION),
        "|" if bounds.allows_commas => {
            cursor.context.operators.borrow().get_infix_operator("|").or(Some(DISJUNCTION))
        }
        "//" => {
            Some(Operator { name: Symbol::new("//"), priority: 400, specifier: Specifier::Yfx })
        }
        _ if has_keywords && cursor.is_keyword("AND") => Some(CONJUNCTION),
        _ if has_keywords && cursor.is_keyword("OR") => Some(DISJUNCTION),
        _ => get_operator_name(cursor)
            .and_then(|name| cursor.context.operators.borrow().get_infix_operator(name)),
    }
}

#[inline]
fn find_postfix_operator(cursor: Cursor<'_>) -> Option<Operator> {
    get_operator_name(cursor)
        .and_then(|name| cursor.context.operators.borrow().get_postfix_operator(name))
}

/// Parses a term without a top-level infix operator, and returns it with its priority.
fn parse_operand(cursor: Cursor<'_>, bounds: TermBounds) -> ParseResult<'_, (TermWithDepth, u16)> {
    let has_keywords = cursor.mode == LexerMode::PrologWithKeywords;
    let (rest, term) = match (cursor.kind, cursor.text) {
        _ if has_keywords && cursor.is_keyword("NOT") && is_negation(cursor) => {
            return parse_prefix_operand(NEGATION, cursor.skip_token(), bounds);
        }
        _ if has_keywords && cursor.is_keyword("TRUE") && !cursor.nesting.in_arguments => {
            (cursor.skip_token(), Term::TRUE.into())
        }
        (TokenKind::Number, _) => parse_number(cursor, false)?,
        (TokenKind::Variable, _) => {
            let (rest, variable) = cursor.take_variable(VariableSort::Term);
            (rest, Term::Variable(variable).into())
        }
        (TokenKind::Name | TokenKind::Symbol | TokenKind::Quoted, _) => {
            return parse_named_operand(cursor, bounds);
        }
        (TokenKind::Punctuation, "." | "|")
            if matches!(cursor.skip_token().text, ")" | "," | "]" | "|") =>
        {
            (cursor.skip_token(), Term::symbol(Symbol::new(cursor.text)).into())
        }
        (_, "(") => parse_in_parens(parse_full_term).parse(cursor)?,
        (_, "[") => parse_list(cursor, parse_argument)?,
        (_, "{") if cursor.skip_token().has_text("}") => {
            (cursor.skip_token().skip_token(), Term::symbol(Symbol::new("{}")).into())
        }
        (_, "{") => {
            let (rest, inner) = parse_in_brackets("{", "", parse_full_term).parse(cursor)?;
            inner.apply_unary(Symbol::new("{}")).check_depth(rest)?
        }
        _ => return cursor.reject_token(Expected::Term),
    };
    Ok((rest, (term, 0)))
}

/// In arguments, `not` is an atom, and `NOT` is a variable unless an operand follows it.
fn is_negation(cursor: Cursor<'_>) -> bool {
    let next = cursor.skip_token();
    let has_operand = matches!(next.kind, TokenKind::Name | TokenKind::Variable)
        && !next.has_text("is")
        || next.has_text("(");
    !cursor.nesting.in_arguments || cursor.kind == TokenKind::Variable && has_operand
}

/// Parses an operand that starts with an atom.
#[inline]
fn parse_named_operand(
    cursor: Cursor<'_>,
    bounds: TermBounds,
) -> ParseResult<'_, (TermWithDepth, u16)> {
    let (next, name) = parse_symbol(cursor)?;
    let operators = || cursor.context.operators.borrow();
    let (rest, term) = if next.has_text("(")
        && (next.get_trivia().is_empty() || !operators().contains_name(cursor.text))
    {
        parse_application(name, next, parse_argument)?
    } else if cursor.has_text("-") && next.kind == TokenKind::Number && next.get_trivia().is_empty()
    {
        parse_number(next, true)?
    } else if starts_term(next)
        && let Some(operator) = { operators().get_prefix_operator(cursor.text) }
        && !is_left_operand(operator, next, bounds)
    {
        return parse_prefix_operand(operator, next, bounds);
    } else {
        (next, Term::symbol(name).into())
    };
    Ok((rest, (term, 0)))
}

#[inline]
fn starts_term(cursor: Cursor<'_>) -> bool {
    match cursor.kind {
        TokenKind::Punctuation => matches!(cursor.text, "(" | "[" | "{"),
        TokenKind::FullStop | TokenKind::EndOfText => false,
        _ => true,
    }
}

/// Whether the prefix `operator` is used as an atom, as in `table = X` or `on(table-1)`.
fn is_left_operand(operator: Operator, next: Cursor<'_>, bounds: TermBounds) -> bool {
    if next.kind == TokenKind::Quoted || find_infix_operator(next, bounds).is_none() {
        return false;
    }
    let max_priority = if bounds.allows_commas {
        bounds.max_priority
    } else {
        bounds.max_priority.min(ARGUMENT_PRIORITY)
    };
    let can_start_term = next.context.operators.borrow().get_prefix_operator(next.text).is_some()
        || next.get_suffix()[next.text.len()..].starts_with('(');
    operator.priority > max_priority || !can_start_term
}

/// As in most Prolog systems, accepts `X = \+ a` although the priority of `\+` is too high.
fn parse_prefix_operand(
    operator: Operator,
    cursor: Cursor<'_>,
    bounds: TermBounds,
) -> ParseResult<'_, (TermWithDepth, u16)> {
    let inner = TermBounds {
        max_priority: operator.get_right_priority().min(bounds.max_priority),
        ..bounds
    };
    let (rest, operand) = parse_at_next_depth(|cursor| parse_term(cursor, inner)).parse(cursor)?;
    let (rest, term) = operand.apply_unary(operator.name).check_depth(rest)?;
    Ok((rest, (term, operator.priority.min(bounds.max_priority))))
}
