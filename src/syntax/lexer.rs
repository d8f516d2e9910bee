//! The lexer. It runs on demand, because a file switches between Prolog and an agent language.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{char, digit1};
use nom::combinator::recognize;
use nom::{IResult, Offset, Parser};

use super::Language;
use super::literal::{self, LexResult};
use super::section::{SectionKind, parse_header};
use crate::diagnostic::is_white_space;
use crate::term::{is_symbol_character, is_word_character};

/// The lexical rules to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LexerMode {
    Agent(Language),
    Prolog,
    /// Prolog in which `AND`, `OR`, `NOT` and `TRUE` may be written.
    PrologWithKeywords,
    /// A list of includes, or the text form of a `.mas` file. A name may be a path.
    FileNames,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Name,
    Variable,
    Quoted,
    Number,
    /// In Prolog text, an atom such as `=..`, `!` or `;`.
    Symbol,
    Punctuation,
    /// In Prolog text, the `.` that ends a clause.
    FullStop,
    /// A section keyword with its `:` or `{`.
    Header(SectionKind),
    EndOfText,
    UnclosedQuote,
    UnclosedComment,
    InvalidCharacter,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    /// A slice of the source, quotes included.
    pub text: &'a str,
}

/// Sorted longest first. Those from `::` on are invalid in both languages, and lexed for hints.
#[rustfmt::skip]
const LONG_PUNCTUATION: &[&str] = &[
    "=:=", r"=\=", r"\==", "<-", "&&", "<=", "=<", ">=", r"\=", "==", "||", "!!",
    "::", ">>", "->", ":-", r"\+", "!=", "<>", "=>",
];

/// Returns the first token at or after `offset`.
#[inline]
pub(super) fn lex_token(source: &str, offset: usize, mode: LexerMode) -> Token<'_> {
    let text = skip_trivia(&source[offset..]);
    let Some(first) = text.chars().next() else {
        return Token { kind: TokenKind::EndOfText, text };
    };
    let take_length = |kind, length: usize| Token { kind, text: &text[..length] };
    let take_until_rest = |kind, rest: &str| take_length(kind, text.len() - rest.len());
    let result = match (first, mode) {
        ('(' | ')' | '[' | ']' | '{' | '}' | ',', _) => {
            return take_length(TokenKind::Punctuation, 1);
        }
        ('/', _) if text.starts_with("/*") => {
            return take_length(TokenKind::UnclosedComment, text.len());
        }
        ('\'' | '"', _) => match literal::lex_quoted_text(text) {
            Ok((rest, _)) => return take_until_rest(TokenKind::Quoted, rest),
            Err(_) => {
                return take_length(TokenKind::UnclosedQuote, take_unclosed_quote(text).len());
            }
        },
        (_, LexerMode::FileNames) if is_path_character(first) => {
            take_until_comment(text, is_path_character).map(|(rest, _)| (rest, TokenKind::Name))
        }
        ('a'..='z' | 'A'..='Z' | '_', _) => {
            if let LexerMode::Agent(language) = mode
                && let Some((section, rest)) = parse_header(language, text)
            {
                return take_until_rest(TokenKind::Header(section), rest);
            }
            let kind =
                if first.is_ascii_lowercase() { TokenKind::Name } else { TokenKind::Variable };
            take_while(is_word_character).map(|_| kind).parse(text)
        }
        (_, LexerMode::Prolog | LexerMode::PrologWithKeywords) => lex_prolog_token(text, first),
        _ => lex_agent_token(text, &source[..source.offset(text)], mode),
    };
    result.map_or_else(
        |_| take_length(TokenKind::InvalidCharacter, first.len_utf8()),
        |(rest, kind)| take_until_rest(kind, rest),
    )
}

fn lex_prolog_token(text: &str, first: char) -> LexResult<'_, TokenKind> {
    match first {
        '0'..='9' => literal::lex_prolog_number.map(|_| TokenKind::Number).parse(text),
        '|' => Ok((&text[1..], TokenKind::Punctuation)),
        '!' | ';' => Ok((&text[1..], TokenKind::Symbol)),
        _ => {
            let (rest, symbol) = take_until_comment(text, is_symbol_character)?;
            let ends_clause =
                |next: char| is_white_space(next) || matches!(next, '%' | '/' | '}' | 'a'..='z');
            Ok(match symbol {
                "." if rest.chars().next().is_none_or(ends_clause) => (rest, TokenKind::FullStop),
                "." => (rest, TokenKind::Punctuation),
                _ => (rest, TokenKind::Symbol),
            })
        }
    }
}

fn lex_agent_token<'a>(text: &'a str, before: &str, mode: LexerMode) -> LexResult<'a, TokenKind> {
    let follows_operand = before.ends_with(|last| is_word_character(last) || ")]".contains(last));
    let fraction = recognize((char('.'), digit1));
    if let Ok((rest, number)) = alt((literal::lex_decimal, fraction)).parse(text)
        && !(follows_operand && number.starts_with('.'))
    {
        return Ok((rest, TokenKind::Number));
    }
    if let (Some(rest), LexerMode::Agent(Language::TwoApl)) = (text.strip_prefix('~'), mode) {
        return Ok((rest, TokenKind::Punctuation));
    }
    let exact_goal = (mode == LexerMode::Agent(Language::TwoApl)).then_some(&"!G");
    match LONG_PUNCTUATION.iter().chain(exact_goal).find_map(|long| text.strip_prefix(long)) {
        Some(rest) => Ok((rest, TokenKind::Punctuation)),
        None => nom::character::complete::one_of("&!?@;.|+-*/<>=:")
            .map(|_| TokenKind::Punctuation)
            .parse(text),
    }
}

fn is_path_character(character: char) -> bool {
    is_word_character(character) || matches!(character, '.' | '/' | '-')
}

/// Takes one or more characters that satisfy `is_accepted`, stopping at the start of a comment.
fn take_until_comment(text: &str, is_accepted: fn(char) -> bool) -> LexResult<'_, &str> {
    let is_end = |(offset, character): &(usize, char)| {
        !is_accepted(*character) || *character == '/' && text[offset + 1..].starts_with(['/', '*'])
    };
    let length = text.char_indices().find(is_end).map_or(text.len(), |(offset, _)| offset);
    take_while1(is_accepted)(&text[..length]).map(|(_, run)| (&text[length..], run))
}

/// Returns the rest of the line without trailing punctuation, so enclosing brackets still close.
fn take_unclosed_quote(text: &str) -> &str {
    let line = text.split(is_line_end).next().unwrap_or(text);
    line.trim_end_matches([' ', '\t', ')', ']', '{', '}', ';', ',', '.'])
}

pub(super) fn is_line_end(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

/// Returns `text` without leading white space and comments.
#[inline(always)]
pub(super) fn skip_trivia(text: &str) -> &str {
    let text = text.trim_ascii_start();
    match text.as_bytes().first() {
        Some(b'%' | b'/' | 0x0b | 0x80..) => skip_trivia_until(text, |_| false),
        _ => text,
    }
}

/// Like [`skip_trivia`], but stops at a comment for which `is_end` returns true.
#[inline(never)]
pub(super) fn skip_trivia_until(mut text: &str, is_end: impl Fn(&str) -> bool) -> &str {
    loop {
        text = text.trim_ascii_start();
        text = match text.as_bytes().first() {
            Some(b'%' | b'/')
                if !is_end(text)
                    && let Ok((rest, _)) = lex_comment(text) =>
            {
                rest
            }
            Some(0x0b | 0x80..) if let Some(rest) = text.strip_prefix(is_white_space) => rest,
            _ => return text,
        };
    }
}

fn lex_comment(text: &str) -> IResult<&str, &str, ()> {
    let line = recognize((alt((tag("%"), tag("//"))), take_till(is_line_end)));
    let block = recognize((tag("/*"), take_until("*/"), tag("*/")));
    alt((line, block)).parse(text)
}
