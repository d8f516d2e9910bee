//! Decides whether `//` after an operand starts a comment or is an integer division.
//!
//! The lexer skips every `//` as a comment, so the term parsers call this after each operand.

use super::cursor::Cursor;
use super::error::{ParseResult, SyntaxError};
use super::scope::VariableSort;
use crate::syntax::lexer::{LexerMode, Token, TokenKind, is_line_end, lex_token};
use crate::term::arithmetic::{BinaryOp, UnaryOp};
use crate::term::{Symbol, Term, is_word_character};

/// The tokens that end an expression in Prolog or an agent language, in lower case.
const EXPRESSION_TERMINATORS: &[&str] =
    &[",", ";", "|", "->", "*->", ":-", "-->", "&", "&&", "and", "or", "then", "else", "do", "end"];

/// The expression with which the text after a `//` starts.
enum Divisor<'a> {
    /// Consecutive words, which no expression has.
    Prose,
    /// It starts with something other than a number, a variable or an arithmetic function.
    NotArithmetic,
    /// It starts as arithmetic, but has other operands, as in `1-based`.
    PartlyArithmetic,
    /// It is arithmetic, and starts with the named variable if there is one.
    Arithmetic { variable: Option<&'a str> },
}

/// Returns `cursor`, which follows the operand `left`, or a cursor at a `//` that divides `left`.
/// In an agent file `//` is never a division, so an apparent division is an error.
#[inline(always)]
pub(super) fn resolve_double_slash<'a>(cursor: Cursor<'a>, left: &Term) -> ParseResult<'a, ()> {
    if cursor.may_follow_comment() { resolve_comment(cursor, left) } else { Ok((cursor, ())) }
}

#[cold]
#[inline(never)]
fn resolve_comment<'a>(cursor: Cursor<'a>, left: &Term) -> ParseResult<'a, ()> {
    let Some(operator) = cursor.find_double_slash() else { return Ok((cursor, ())) };
    let (line, is_agent_text) = (get_line_after(operator), cursor.context.is_agent_text());
    // A non-terminal indicator, as in `greeting//1`.
    let is_indicator = !is_agent_text
        && left.as_atom().is_some()
        && operator.get_trivia().is_empty()
        && line.starts_with(is_word_character);
    if !is_indicator && !is_arithmetic(left) {
        return Ok((cursor, ()));
    }
    let is_on_prolog_line = !is_agent_text && !operator.starts_line();
    let is_known =
        |name| operator.borrow_scope().find_first_occurrence(name, VariableSort::Term).is_some();
    let is_ambiguous = match classify_divisor(operator) {
        Divisor::Prose => return Ok((cursor, ())),
        _ if is_on_prolog_line && is_required_text(line) => false,
        Divisor::NotArithmetic => return Ok((cursor, ())),
        Divisor::PartlyArithmetic => true,
        Divisor::Arithmetic { variable } => match variable.map(Symbol::new) {
            Some(name) if !is_known(name) && !is_on_prolog_line => {
                cursor.context.possible_divisors.borrow_mut().push((name, operator.get_span()));
                return Ok((cursor, ()));
            }
            name => is_agent_text || name.is_some_and(|name| !is_known(name)),
        },
    };
    match is_ambiguous {
        true => operator.fail_at_token(SyntaxError::AmbiguousComment),
        false => Ok((operator, ())),
    }
}

/// Whether the text after the `//` at `operator` starts as an arithmetic expression.
pub(super) fn has_divisor(operator: Cursor<'_>) -> bool {
    !matches!(classify_divisor(operator), Divisor::Prose | Divisor::NotArithmetic)
}

fn classify_divisor(operator: Cursor<'_>) -> Divisor<'_> {
    use TokenKind::{FullStop, Name, Number, Quoted, Variable};
    let mut depth = 0;
    let tokens = Vec::from_iter(iter_tokens(get_line_after(operator)).take_while(|token| {
        depth += get_depth_change(token);
        let is_terminator =
            EXPRESSION_TERMINATORS.iter().any(|text| token.text.eq_ignore_ascii_case(text));
        depth > 0 || depth == 0 && !is_terminator && token.kind != FullStop
    }));
    let operators = operator.context.operators.borrow();
    let is_operand = |token: &Token<'_>| {
        matches!(token.kind, Name | Variable | Number | Quoted)
            && !operators.contains_name(token.text)
    };
    // `X is large` would parse, but cannot be evaluated.
    let is_prose = tokens.array_windows().any(|[first, second]| {
        (is_operand(first) || first.text == ")") && is_operand(second)
            || first.text == "is" && second.kind == Name
    });
    let is_arithmetic_at = |index: usize| {
        let is_call = tokens.get(index + 1).is_some_and(|next| next.text == "(");
        match tokens[index] {
            Token { kind: Name, text } if is_call => is_evaluable(text, 1) || is_evaluable(text, 2),
            Token { kind: Name, text } => is_evaluable(text, 0),
            Token { kind, .. } => matches!(kind, Number | Variable) && !is_call,
        }
    };
    match tokens.iter().position(|token| !matches!(token.text, "(" | "-" | "+" | "\\")) {
        _ if is_prose => Divisor::Prose,
        Some(first) if is_arithmetic_at(first) => {
            if (first..tokens.len()).any(|at| is_operand(&tokens[at]) && !is_arithmetic_at(at)) {
                return Divisor::PartlyArithmetic;
            }
            let Token { kind, text } = tokens[first];
            Divisor::Arithmetic { variable: (kind == Variable && text != "_").then_some(text) }
        }
        _ => Divisor::NotArithmetic,
    }
}

/// Whether the clause cannot parse both with and without `line`, the text after a `//`: it is
/// empty, has unbalanced brackets, or ends in a separator or a full stop.
fn is_required_text(line: &str) -> bool {
    // A further `//` on the line may be a comment or a division.
    let is_required = |text: &str| {
        iter_tokens(text).map(|token| get_depth_change(&token)).sum::<isize>() != 0
            || iter_tokens(text)
                .last()
                .is_some_and(|last| matches!(last.text, "." | "," | ";" | "->" | ":-" | "-->"))
    };
    line.trim().is_empty() || is_required(line) || is_required(&line.replace("//", " / "))
}

fn get_line_after(operator: Cursor<'_>) -> &str {
    operator.get_suffix()[2..].split(is_line_end).next().unwrap_or_default()
}

fn iter_tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let token = lex_token(text, 0, LexerMode::Prolog);
        text = &text[text.substr_range(token.text)?.end..];
        (token.kind != TokenKind::EndOfText).then_some(token)
    })
}

fn get_depth_change(token: &Token<'_>) -> isize {
    match token.text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

fn is_arithmetic(term: &Term) -> bool {
    term.parts().is_none_or(|(name, arguments)| is_evaluable(name, arguments.len()))
}

fn is_evaluable(name: &str, arity: usize) -> bool {
    match arity {
        0 => matches!(name, "pi" | "e" | "rand"),
        1 => name == "random" || UnaryOp::from_name(Symbol::new(name)).is_some(),
        2 => BinaryOp::from_name(Symbol::new(name)).is_some(),
        _ => false,
    }
}
