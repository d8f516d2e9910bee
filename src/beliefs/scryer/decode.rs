//! Parses the output of Scryer's `write_canonical`, because Scryer's own answer conversion panics
//! on partial lists and is slow on long lists.
//!
//! Invariant: the parser does not recurse, so term depth cannot overflow the stack.

use std::borrow::Cow;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::encode::{SUFFIX, count_suffixes};
use crate::term::{Symbol, Term, TermBuffer};

/// Parses `text`, numbering its variables from 0 in order of first occurrence.
pub(super) fn decode_term(text: &str) -> Option<Term> {
    let mut reader = CanonicalReader { rest: text };
    let mut variables: IndexSet<&str, FxBuildHasher> = IndexSet::default();
    // Each unclosed `(`: the compound's name, if any, and its first argument's index in `terms`.
    let mut open: SmallVec<(Option<Symbol>, usize), 8> = SmallVec::new();
    let mut terms = TermBuffer::new();
    while let Some(first) = reader.rest.chars().next() {
        match first {
            ',' | ' ' => reader.rest = &reader.rest[1..],
            '(' if reader.consume_prefix("(") => open.push((None, terms.len())),
            ')' if reader.consume_prefix(")") => {
                if let (Some(name), start) = open.pop()? {
                    let compound = Term::from_buffer(name, &mut terms[start..]);
                    terms.truncate(start);
                    terms.push(compound);
                }
            }
            '_' => terms.push(Term::Variable(variables.insert_full(reader.read_token()).0 as u32)),
            _ if reader.consume_prefix("'.'(") => open.push((Some(Symbol::CONS), terms.len())),
            _ if starts_with_number(reader.rest) => terms.push(parse_number(reader.read_token())?),
            _ => {
                let name = if reader.consume_prefix("'") {
                    reader.read_quoted_name()?
                } else {
                    reader.read_token().into()
                };
                let suffix_count = count_suffixes(&name).unwrap_or(0);
                let strip_suffix = |min_count| match suffix_count >= min_count {
                    true => &name[..name.len() - SUFFIX.len_utf8()],
                    false => &name[..],
                };
                if reader.consume_prefix("(") {
                    open.push((Some(Symbol::new(strip_suffix(2))), terms.len()));
                } else {
                    terms.push(if name == "[]" { Term::NIL } else { Term::atom(strip_suffix(1)) });
                }
            }
        }
    }
    terms.pop().filter(|_| terms.is_empty() && open.is_empty())
}

fn starts_with_number(text: &str) -> bool {
    text.strip_prefix('-').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit())
}

/// Parses a decimal integer or float.
pub(super) fn parse_number(text: &str) -> Option<Term> {
    if !starts_with_number(text) || !text.ends_with(|last: char| last.is_ascii_digit()) {
        return None;
    }
    if let Ok(small) = text.parse() {
        return Some(Term::Integer(small));
    }
    if text.bytes().skip(1).all(|byte| byte.is_ascii_digit()) {
        return Term::from_digits(text, 10);
    }
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Term::float)
}

struct CanonicalReader<'a> {
    rest: &'a str,
}

impl<'a> CanonicalReader<'a> {
    fn consume_prefix(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn read_token(&mut self) -> &'a str {
        let end = self.rest.bytes().position(|byte| matches!(byte, b'(' | b')' | b',' | b' '));
        let token;
        (token, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        token
    }

    /// Reads up to and including the closing quote.
    fn read_quoted_name(&mut self) -> Option<Cow<'a, str>> {
        let mut name = String::new();
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.find(['\'', '\\'])?);
            self.rest = &rest[1..];
            if rest.starts_with('\'') {
                return Some(if name.is_empty() { plain.into() } else { (name + plain).into() });
            }
            name.push_str(plain);
            name.push(self.read_escape()?);
        }
    }

    fn read_escape(&mut self) -> Option<char> {
        let (letter, rest) = self.rest.split_at_checked(1)?;
        self.rest = rest;
        Some(match letter {
            "x" => {
                let digits;
                (digits, self.rest) = rest.split_once('\\')?;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            "a" => '\x07',
            "b" => '\x08',
            "f" => '\x0c',
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "v" => '\x0b',
            _ => letter.chars().next()?,
        })
    }
}
