//! Diagnostics for unexpected tokens, with hints for common mistakes.

use super::cursor::Cursor;
use super::error::{Expected, SyntaxError};
use super::query::is_reserved;
use crate::diagnostic::{Diagnostic, Span, describe_confusable};
use crate::syntax::Language;
use crate::syntax::lexer::{LexerMode, TokenKind, is_line_end, lex_token};
use crate::syntax::section::SectionKind;
use crate::syntax::tokens::list_header_keywords;
use crate::term::is_word_character;

pub(super) const DIVISION_HELP: &str =
    "for a division, write `'//'(A, B)`, or `div(A, B)` to round down; for a comment, write `%`";

pub(super) fn diagnose_unexpected_token(cursor: Cursor<'_>, expected: Expected) -> Diagnostic {
    let locate_prefix = |length| cursor.context.locate_slice(&cursor.text[..length]);
    match cursor.kind {
        TokenKind::UnclosedComment => {
            return SyntaxError::UnclosedComment.to_diagnostic(locate_prefix(2));
        }
        _ if cursor.text.contains(char::REPLACEMENT_CHARACTER) => {
            return Diagnostic::from_invalid_encoding(cursor.get_span());
        }
        TokenKind::UnclosedQuote => {
            return SyntaxError::UnclosedQuote.to_diagnostic(locate_prefix(1));
        }
        TokenKind::InvalidCharacter => return diagnose_invalid_character(cursor),
        _ if is_normative_syntax(cursor) => {
            return SyntaxError::NormativeDialect.to_diagnostic(cursor.get_span());
        }
        _ => {}
    }
    let after_previous = cursor.context.locate_slice(&cursor.get_trivia()[..0]);
    let span = if cursor.kind == TokenKind::EndOfText { after_previous } else { cursor.get_span() };
    let code = match expected {
        Expected::Closer { .. } if indicates_unclosed_bracket(cursor) => "unclosed-bracket",
        Expected::Semicolon => "missing-semicolon",
        _ => "syntax",
    };
    let message = format!("expected {expected}, found {}", describe_token(cursor));
    let diagnostic = Diagnostic::new_error(code, message).with_label(span, "");
    if let Some((marker, help)) = find_comment_meant_as_operator(cursor) {
        return diagnostic.with_label(marker, "this starts a comment").with_help(help);
    }
    if let Some(marker) = find_division_meant_as_comment(cursor) {
        return diagnostic
            .with_label(marker, "this is a division")
            .with_help("start a comment with `%`");
    }
    let is_on_later_line = cursor.starts_line() && cursor.kind != TokenKind::EndOfText;
    let diagnostic = match expected {
        Expected::Closer { opener, .. } if code != "syntax" || cursor.starts_line() => {
            let bracket = cursor.context.get_text(opener);
            diagnostic.with_label(opener, format!("this `{bracket}` is still open"))
        }
        Expected::Semicolon if is_on_later_line => {
            diagnostic.with_label(after_previous, "add `;` here")
        }
        Expected::FullStop => {
            diagnostic.with_label(after_previous, "the clause is unterminated here")
        }
        Expected::ClauseEnd if is_on_later_line => {
            diagnostic.with_label(after_previous, "a `.` or `,` may be missing here")
        }
        Expected::Separator(_) if is_on_later_line => {
            diagnostic.with_label(after_previous, "a `,` may be missing here")
        }
        _ => diagnostic,
    };
    Diagnostic { help: find_hint(cursor, expected), ..diagnostic }
}

fn describe_token(cursor: Cursor<'_>) -> String {
    match (cursor.kind, cursor.text.char_indices().nth(40)) {
        (TokenKind::EndOfText, _) => "the end of the text".to_owned(),
        (TokenKind::Header(_), _) => "the next section".to_owned(),
        (_, Some((end, _))) => format!("`{}...`", &cursor.text[..end]),
        _ if is_reserved(cursor) => format!("the reserved word `{}`", cursor.text),
        _ => format!("`{}`", cursor.text),
    }
}

/// Whether the current token suggests a missing closing bracket rather than another error.
fn indicates_unclosed_bracket(cursor: Cursor<'_>) -> bool {
    cursor.ends_section()
        || cursor.kind == TokenKind::FullStop
        || matches!(cursor.text, ")" | "]" | "}" | ";" | "<-" | "{")
        || ["then", "do", "end"].iter().any(|word| cursor.is_keyword(word))
}

fn is_normative_syntax(cursor: Cursor<'_>) -> bool {
    let has_norm_keyword = || {
        let line = cursor.get_prefix().rsplit(is_line_end).next().unwrap_or_default();
        ["prohibition", "obligation", "sanction"].iter().any(|word| line.contains(word))
    };
    cursor.mode == LexerMode::Agent(Language::TwoApl)
        && match cursor.text {
            "::" | ">>" => true,
            ":" => cursor.get_prefix().ends_with(['}', ')']) && !cursor.skip_token().starts_line(),
            "->" => has_norm_keyword(),
            _ => false,
        }
}

fn diagnose_invalid_character(cursor: Cursor<'_>) -> Diagnostic {
    let character = cursor.text.chars().next().unwrap_or_default();
    let (description, help) = match character {
        _ if let Some(confusable) = describe_confusable(character) => confusable,
        '`' => ("a backquote", "use a straight quote, ' or \""),
        '←' => ("an arrow", "write `<-`"),
        '≤' | '≥' | '≠' => ("a mathematical symbol", r"write `=<`, `>=` or `\=`"),
        '#' => ("the character", "a comment starts with `//` or `%`"),
        '\\' if cursor.mode == LexerMode::FileNames => ("a backslash", "write paths with `/`"),
        _ if character.is_control() => ("a control character", "delete it"),
        _ if character.is_alphabetic() => {
            ("the letter", "a name with non-ASCII letters needs quotes, as in 'café'")
        }
        _ => ("the character", "it is valid only in quotes and comments"),
    };
    let character_text = match description.starts_with("the") {
        true => format!("`{character}`"),
        false => format!("(U+{:04X})", u32::from(character)),
    };
    let message = format!("{description} {character_text} is not valid here");
    Diagnostic::new_error("stray-character", message)
        .with_label(cursor.get_span(), "")
        .with_help(help)
}

/// Finds a preceding comment that resembles the rest of an expression, as in `X // 2.`
fn find_comment_meant_as_operator(cursor: Cursor<'_>) -> Option<(Span, &'static str)> {
    let comment = cursor.get_trivia().trim_start_matches([' ', '\t']).split(is_line_end).next()?;
    let (marker, help) = [("//", DIVISION_HELP), ("%", "`%` is never the remainder; use `mod`")]
        .into_iter()
        .find(|(marker, _)| comment.starts_with(marker))?;
    let operand = lex_token(comment, marker.len(), LexerMode::Prolog);
    let after = comment.split_once(operand.text)?.1.trim_start();
    let is_continued = after.starts_with([',', '.', ')', ';', '+', '-', '*', '=', '<', '>', '|']);
    let is_operand =
        matches!(operand.kind, TokenKind::Number | TokenKind::Variable) && is_continued;
    let follows_operand =
        cursor.get_prefix().ends_with(|last| is_word_character(last) || last == ')');
    (follows_operand && (is_operand || operand.text == "("))
        .then(|| (cursor.context.locate_slice(&comment[..marker.len()]), help))
}

/// Finds a `//` earlier on this line that was parsed as a division, as in `X > 0 // some words`.
fn find_division_meant_as_comment(cursor: Cursor<'_>) -> Option<Span> {
    let line = cursor.context.source[..cursor.get_offset()].rsplit(is_line_end).next()?;
    let marker = line.matches("//").last()?;
    let is_code = !line.contains(['\'', '"', '%']) && !cursor.get_trivia().contains("//");
    let is_word = matches!(cursor.kind, TokenKind::Name | TokenKind::Variable)
        && cursor.mode != LexerMode::FileNames;
    (is_code && is_word && !cursor.context.is_agent_text())
        .then(|| cursor.context.locate_slice(marker))
}

pub(super) fn format_header_list(language: Language) -> String {
    format!("the sections are `{}:`", list_header_keywords(language).join(":`, `"))
}

fn find_hint(cursor: Cursor<'_>, expected: Expected) -> Option<String> {
    let help = match (cursor.mode, expected) {
        (LexerMode::Agent(language), Expected::Header) => {
            return Some(format_header_list(language));
        }
        (_, Expected::FullStop) => Some("end the clause with `.`"),
        (LexerMode::Agent(language), _) => find_agent_hint(cursor, expected, language),
        (LexerMode::FileNames, _) => Some("a name with spaces or special characters needs quotes"),
        _ => find_prolog_hint(cursor, expected),
    };
    help.or_else(|| find_general_hint(cursor, expected)).map(str::to_owned)
}

/// Returns the word characters at the end of the previous token.
fn get_previous_word(cursor: Cursor<'_>) -> &str {
    let before = cursor.get_prefix();
    &before[before.trim_end_matches(is_word_character).len()..]
}

/// Whether the statement before this token starts with `+` or `-`.
fn follows_sign(cursor: Cursor<'_>) -> bool {
    let statement = cursor.get_prefix().rsplit([';', '{', '|', ':']).next().unwrap_or_default();
    statement.trim_start().starts_with(['+', '-'])
}

fn find_general_hint(cursor: Cursor<'_>, expected: Expected) -> Option<&'static str> {
    let follows_variable =
        get_previous_word(cursor).starts_with(|first: char| first.is_uppercase());
    Some(match (cursor.text, expected) {
        ("(", _) if follows_variable => {
            "a name that starts with a capital is a variable, and cannot have arguments"
        }
        ("!=" | "<>" | "!", _)
            if cursor.get_suffix().starts_with(['<']) || cursor.get_suffix().starts_with("!=") =>
        {
            r"`not equal` is written `\=`, or `=\=` for numbers"
        }
        ("=>", _) => "`at least` is written `>=`",
        (")" | "]" | "," | ".", Expected::Term) if cursor.get_prefix().ends_with(',') => {
            "remove the `,` before this, or put a term after it"
        }
        (")" | "]", Expected::StepEnd | Expected::ClauseEnd | Expected::Separator(_)) => {
            "this bracket has no matching opening bracket"
        }
        (_, Expected::Closer { separator: ",", .. })
            if matches!(cursor.kind, TokenKind::Name | TokenKind::Variable)
                && !cursor.starts_line() =>
        {
            "a `,` may be missing; text with spaces needs quotes"
        }
        _ => return None,
    })
}

fn find_prolog_hint(cursor: Cursor<'_>, expected: Expected) -> Option<&'static str> {
    let is_operator = cursor.context.operators.borrow().get_infix_operator(cursor.text).is_some();
    Some(match cursor.text {
        "<=" => "in Prolog text, `at most` is written `=<`",
        "<-" => "a belief rule is written `head :- body.`; rules with `<-` need their own section",
        "." if cursor.kind != TokenKind::FullStop => "a clause ends at a `.` with a space after it",
        "!" | "=>" | "<>" => return None,
        _ if cursor.is_keyword("and") || cursor.has_text("&") || cursor.has_text("&&") => {
            "in Prolog text, `and` is written `,`"
        }
        _ if cursor.is_keyword("or") => "in Prolog text, `or` is written `;`",
        "in" | "ins" if !is_operator => "for constraints, add `:- use_module(library(clpz)).`",
        text if text.starts_with('#') && !is_operator => {
            "for constraints, add `:- use_module(library(clpz)).`; a comment starts with `%`"
        }
        _ if expected == Expected::Term => return None,
        _ if cursor.kind == TokenKind::Symbol && !is_operator => {
            "this is not an operator; adjacent symbols form one token, so write `X = -1`, not `X=-1`"
        }
        _ if is_operator => "these operators cannot be chained; add parentheses",
        _ if expected == Expected::ClauseEnd
            && (cursor.kind == TokenKind::EndOfText || cursor.has_text("}")) =>
        {
            "end the clause with `.`"
        }
        _ => return None,
    })
}

fn find_agent_hint(
    cursor: Cursor<'_>,
    expected: Expected,
    language: Language,
) -> Option<&'static str> {
    let is_two_apl = language == Language::TwoApl;
    let is_before_number = cursor.has_text("<-") && cursor.skip_token().kind == TokenKind::Number;
    Some(match (cursor.text, expected) {
        _ if is_before_number => "`<-` is the arrow of a rule; to compare, write `X < -1`",
        (":-" | "->", Expected::Token("<-")) => "a rule is written `head <- guard | body`",
        (r"\+" | "!", Expected::Query) => "outside Prolog text, negation is written `not`",
        ("mod" | "div" | "rem", _) => {
            "outside Prolog text this is not an operator; write it as in `Y is mod(X, 2)`"
        }
        ("|", Expected::Query) => "a rule needs a guard; write `true` if it always applies",
        (
            "," | "&" | "&&",
            Expected::Token("|") | Expected::Closer { separator: "" | "and", .. },
        ) => "join the parts with `and`",
        ("||", _) if is_two_apl => "write `or` within a query, and one `|` after a guard",
        (";" | "}", Expected::Token("<-")) if is_two_apl => {
            "a rule is written `head <- guard | body`, and a body of several steps needs `{ }`"
        }
        (_, Expected::Token("<-" | "|")) => "a rule is written `head <- guard | body`",
        (_, Expected::Token("PROGRAM")) => "a 3APL program starts with `PROGRAM \"name\"`",
        (_, Expected::Token("THEN")) => "write `IF query THEN statement`",
        (_, Expected::Token("DO")) => "write `WHILE query DO statement`",
        (_, Expected::Token("?")) => "a query used as a statement ends in `?`",
        ("(", Expected::Comparison) if matches!(get_previous_word(cursor), "B" | "G") => {
            "this is a query already, so it needs no `B(...)`; a query cannot contain a goal test"
        }
        ("and" | "or", Expected::Step | Expected::StepEnd) if is_two_apl => {
            "join tests with `&`, or put the whole query in one `B(...)`"
        }
        ("not" | "!", Expected::Test) => "put the negation inside the test, as in `B(not p)`",
        (_, Expected::Test) => "a condition is written `B(query)` or `G(goal)`",
        ("}" | "]", Expected::Step) if is_two_apl => "to do nothing, write `skip`",
        (_, Expected::Step | Expected::Semicolon) if cursor.is_keyword("else") => match language {
            Language::TwoApl => "this `else` has no `if`; a branch of several steps needs `{ }`",
            Language::ThreeApl => {
                "no `;` comes before `ELSE`, and a branch of several statements needs `{ }`"
            }
        },
        ("@", Expected::Step) if !is_two_apl => {
            "in 3APL, write `Java(Environment, action, Result)`"
        }
        (";" | "}" | ",", Expected::Comparison) if !is_two_apl && follows_sign(cursor) => {
            "3APL has no `+belief` or `-belief`; a capability changes beliefs"
        }
        ("then" | "do", Expected::Step) => "to use this word as a name, put it in quotes",
        ("<-", Expected::Closer { separator: ";", .. }) => "close it before the next rule starts",
        ("<-", Expected::Separator(SectionKind::Goals | SectionKind::Plans)) => {
            "a rule needs a section of rules, such as `pg-rules:`"
        }
        ("<-", Expected::Separator(_)) => "rules are separated by `,`, and statements by `;`",
        ("," | ".", Expected::Closer { separator: ";", .. }) | (_, Expected::Semicolon) => {
            "steps are separated by `;`"
        }
        (";", Expected::Separator(SectionKind::Goals)) => "goals are separated by `,`",
        ("<" | ">" | "=" | "==" | "is", Expected::StepEnd) => {
            "a comparison belongs in a test, as in `B(X > 1)`"
        }
        (_, Expected::Update | Expected::UpdateName | Expected::Token("{")) => {
            "write `{ precondition } Name(Arguments) { postcondition }`"
        }
        (_, Expected::Term | Expected::Atom | Expected::Name) if is_reserved(cursor) => {
            "to use this word as a name, put it in quotes"
        }
        (_, Expected::Atom | Expected::Name) if cursor.kind == TokenKind::Variable => {
            "a name that starts with a capital is a variable; use lower case, or quotes"
        }
        _ => return None,
    })
}
