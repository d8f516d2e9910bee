//! Lexing and decoding of number literals and quoted text.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while1};
use nom::character::complete::{anychar, char, digit1, hex_digit1, oct_digit1, one_of, satisfy};
use nom::combinator::{consumed, map_opt, opt, recognize, value};
use nom::multi::many0_count;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::lexer::is_line_end;
use crate::term::Term;

pub(super) type LexResult<'a, T> = IResult<&'a str, T, ()>;

/// Lexes `digits` or `digits.digits`.
#[inline]
pub(super) fn lex_decimal(text: &str) -> LexResult<'_, &str> {
    recognize((digit1, opt((char('.'), digit1)))).parse(text)
}

/// Lexes a Prolog number, including the forms `1.5e3`, `0'a` and `0xff`.
#[inline]
pub(super) fn lex_prolog_number(text: &str) -> LexResult<'_, &str> {
    let exponent = (one_of("eE"), opt(one_of("+-")), digit1);
    let plain = recognize((lex_decimal, opt(exponent)));
    alt((recognize(lex_character_code), recognize(lex_radix_number), plain)).parse(text)
}

fn lex_character_code(text: &str) -> LexResult<'_, char> {
    let plain =
        satisfy(|character| !matches!(character, '\\' | '\n' | '\r' | char::REPLACEMENT_CHARACTER));
    preceded(tag("0'"), alt((value('\'', tag("''")), lex_escape, plain))).parse(text)
}

fn lex_radix_number(text: &str) -> LexResult<'_, (u32, &str)> {
    let radices = (value(16, char('x')), value(8, char('o')), value(2, char('b')));
    let (text, radix) = preceded(char('0'), alt(radices)).parse(text)?;
    take_while1(|digit: char| digit.is_digit(radix)).map(|digits| (radix, digits)).parse(text)
}

/// Returns the value of a number token, or `None` if it is too large.
#[inline]
pub(super) fn decode_number(text: &str, is_negative: bool) -> Option<Term> {
    let sign: i64 = if is_negative { -1 } else { 1 };
    if let Ok(integer) = text.parse::<i64>() {
        return Some(Term::Integer(sign * integer));
    }
    if let Ok((_, character)) = lex_character_code(text) {
        return Some(Term::Integer(sign * i64::from(u32::from(character))));
    }
    let (radix, digits) = lex_radix_number(text).map_or((10, text), |(_, parts)| parts);
    if digits.chars().all(|digit| digit.is_digit(radix)) {
        return Term::from_digits(
            &format!("{}{digits}", if is_negative { "-" } else { "" }),
            radix,
        );
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    Some(Term::float(sign as f64 * float))
}

#[derive(Clone)]
enum QuotedSegment<'a> {
    Text(&'a str),
    Character(char),
    UnknownEscape,
}

/// Lexes text in single or double quotes that is closed on the same line.
pub(super) fn lex_quoted_text(text: &str) -> LexResult<'_, usize> {
    let (text, quote) = one_of("'\"")(text)?;
    terminated(many0_count(|text| lex_segment(text, quote)), char(quote)).parse(text)
}

/// Returns the decoded text of a quoted `token`, or its first unknown escape sequence as `Err`.
pub(super) fn unquote_token(token: &str) -> Result<Cow<'_, str>, &str> {
    let quote = char::from(token.as_bytes()[0]);
    let mut rest = &token[1..token.len() - 1];
    if !rest.contains([quote, '\\']) {
        return Ok(Cow::Borrowed(rest));
    }
    let mut decoded = String::new();
    while let Ok((after, (raw, segment))) = consumed(|text| lex_segment(text, quote)).parse(rest) {
        match segment {
            QuotedSegment::Text(text) => decoded.push_str(text),
            QuotedSegment::Character(character) => decoded.push(character),
            QuotedSegment::UnknownEscape => return Err(raw),
        }
        rest = after;
    }
    Ok(Cow::Owned(decoded))
}

fn lex_segment(text: &str, quote: char) -> LexResult<'_, QuotedSegment<'_>> {
    alt((
        take_till1(|next| next == quote || next == '\\' || is_line_end(next))
            .map(QuotedSegment::Text),
        value(QuotedSegment::Character(quote), (char(quote), char(quote))),
        lex_escape.map(QuotedSegment::Character),
        value(QuotedSegment::UnknownEscape, (char('\\'), satisfy(|next| !is_line_end(next)))),
    ))
    .parse(text)
}

fn lex_escape(text: &str) -> LexResult<'_, char> {
    let decode_code =
        |radix| move |digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    let decode_letter = |letter| match letter {
        '\\' | '\'' | '"' | '`' => Some(letter),
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'f' => Some('\x0c'),
        'v' => Some('\x0b'),
        _ => None,
    };
    let hexadecimal = map_opt(delimited(char('x'), hex_digit1, char('\\')), decode_code(16));
    let octal = map_opt(terminated(oct_digit1, char('\\')), decode_code(8));
    preceded(char('\\'), alt((map_opt(anychar, decode_letter), hexadecimal, octal))).parse(text)
}
