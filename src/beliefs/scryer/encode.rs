//! Encodes terms as text for Scryer.
//!
//! Scryer packs a list of one-character atoms into a string, and its strings compare, sort and
//! match incorrectly. So such an atom is encoded with [`SUFFIX`], which preserves its position in
//! the standard order. A name that already has that form gets one more suffix.

use std::fmt::{self, Write};

use super::atoms::AtomCounter;
use super::error::build_size_abort;
use crate::beliefs::solution::QueryAbort;
use crate::term::{MAX_TERM_SIZE, Symbol, Term, ensure_stack_capacity};

pub(super) const SUFFIX: char = '\x01';

/// Scryer's limit on the arity of a compound.
const MAX_ARITY: usize = 255;
/// Scryer's parser recurses, on lists too. A deeper subterm is sent as a separate part.
pub(super) const MAX_DEPTH: u32 = 2000;

/// Returns the number of suffixes in `name`, if it is one character followed only by suffixes.
pub(super) fn count_suffixes(name: &str) -> Option<usize> {
    let mut characters = name.chars();
    characters.next()?;
    let rest = characters.as_str();
    rest.chars().all(|character| character == SUFFIX).then_some(rest.len())
}

/// Builds the text of one message, or of a sequence of clauses.
#[derive(Default)]
pub(super) struct TermEncoder {
    text: String,
    parts: Vec<Term>,
    /// The resource whose limit the text has exceeded.
    exceeded_limit: Option<&'static str>,
    /// `None` when encoding rules, whose atoms every new machine loads again anyway.
    atom_counter: Option<AtomCounter>,
}

impl TermEncoder {
    pub(super) fn with_atom_counter() -> TermEncoder {
        TermEncoder { atom_counter: Some(AtomCounter::default()), ..TermEncoder::default() }
    }

    /// Clears the text and the per-query atom count.
    pub(super) fn begin_query(&mut self) -> &mut TermEncoder {
        self.atom_counter.iter_mut().for_each(AtomCounter::begin_query);
        self.clear_text()
    }

    /// Appends `syntax` without quoting.
    pub(super) fn write_syntax(&mut self, syntax: &str) -> &mut TermEncoder {
        self.text.push_str(syntax);
        self
    }

    pub(super) fn write_value(&mut self, syntax: impl fmt::Display) -> &mut TermEncoder {
        // Writing to a string cannot fail.
        write!(self.text, "{syntax}").ok();
        self
    }

    pub(super) fn write_term(&mut self, term: &Term) -> &mut TermEncoder {
        self.write_terms([term])
    }

    /// Appends `a,b,c`.
    pub(super) fn write_terms<'a>(
        &mut self,
        terms: impl IntoIterator<Item = &'a Term>,
    ) -> &mut TermEncoder {
        self.write_separated_terms(terms, 0);
        self
    }

    /// Appends `(a,b,c)`, or nothing if `arguments` is empty.
    pub(super) fn write_arguments(&mut self, arguments: &[Term]) -> &mut TermEncoder {
        self.check_arity(arguments);
        if arguments.is_empty() {
            self
        } else {
            self.write_syntax("(").write_terms(arguments).write_syntax(")")
        }
    }

    /// Appends a comma, unless the text ends with an opening bracket.
    pub(super) fn write_comma(&mut self) -> &mut TermEncoder {
        if self.text.ends_with(['[', '(']) { self } else { self.write_syntax(",") }
    }

    /// Appends the name of a compound.
    pub(super) fn write_name(&mut self, name: &str) -> &mut TermEncoder {
        self.write_quoted_name(name, count_suffixes(name).is_some_and(|count| count > 0));
        self
    }

    pub(super) fn clear_text(&mut self) -> &mut TermEncoder {
        self.text.clear();
        self.parts.clear();
        self.exceeded_limit = None;
        self
    }

    /// Appends a full stop, and returns all text since [`TermEncoder::clear_text`].
    pub(super) fn finish_term(&mut self) -> Result<&str, QueryAbort> {
        if !self.parts.is_empty() {
            self.append_parts();
        }
        self.text.push_str(".\n");
        self.exceeded_limit.map_or(Ok(&self.text), |resource| Err(build_size_abort(resource)))
    }

    pub(super) fn get_text(&self) -> &str {
        &self.text
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    /// Wraps the text as `whole(Text, Parts, Variables)`.
    fn append_parts(&mut self) {
        self.text.insert_str(0, "whole(");
        self.write_syntax(",[");
        let mut part_count = 0;
        while let Some(part) = self.parts.get(part_count).cloned() {
            self.write_comma().write_term(&part);
            part_count += 1;
        }
        self.write_syntax("],[");
        for part in 0..part_count {
            self.write_comma().write_value(format_args!("P{part}"));
        }
        self.write_syntax("])").parts.clear();
    }

    fn write_separated_terms<'a>(&mut self, terms: impl IntoIterator<Item = &'a Term>, depth: u32) {
        for (index, term) in terms.into_iter().enumerate() {
            self.write_syntax(if index == 0 { "" } else { "," }).write_nested_term(term, depth);
        }
    }

    fn write_nested_term(&mut self, term: &Term, mut depth: u32) {
        match term {
            _ if term.size() > MAX_TERM_SIZE => self.exceeded_limit = Some("term_size"),
            Term::Atom(_) if *term == Term::NIL => self.text.push_str("[]"),
            Term::Atom(atom) => {
                self.count_atom(atom.as_str(), atom.get_text_hash());
                self.write_quoted_name(atom.as_str(), count_suffixes(atom.as_str()).is_some());
            }
            // In hexadecimal, a million names are short enough to stay out of the atom table.
            Term::Variable(number) => _ = self.write_value(format_args!("_{number:x}")),
            Term::Integer(value) => _ = self.write_value(value),
            Term::Big(value) => _ = self.write_value(value),
            Term::Float(value) => _ = self.write_value(format_args!("{value:.17e}")),
            Term::Compound(_) if depth >= MAX_DEPTH => {
                let part = self.parts.len();
                self.write_value(format_args!("P{part}"));
                self.parts.push(term.clone());
            }
            Term::Compound(_) if term.as_compound::<2>(Symbol::CONS).is_some() => {
                let mut elements = term.elements();
                self.write_syntax("[");
                while depth < MAX_DEPTH
                    && let Some(element) = elements.next()
                {
                    depth += 1;
                    ensure_stack_capacity(|| self.write_comma().write_nested_term(element, depth));
                }
                if *elements.get_tail() != Term::NIL {
                    self.write_syntax("|").write_nested_term(elements.get_tail(), depth);
                }
                self.write_syntax("]");
            }
            Term::Compound(compound) => {
                self.check_arity(compound.get_arguments());
                self.count_atom(compound.get_name().as_str(), compound.get_name().get_text_hash());
                self.write_name(compound.get_name().as_str()).write_syntax("(");
                ensure_stack_capacity(|| {
                    self.write_separated_terms(compound.get_arguments(), depth + 1)
                });
                self.write_syntax(")");
            }
        }
    }

    fn count_atom(&mut self, text: &str, hash: u32) {
        if self.atom_counter.as_mut().is_some_and(|counter| !counter.count_atom(text, hash)) {
            self.exceeded_limit = Some("atoms");
        }
    }

    fn check_arity(&mut self, arguments: &[Term]) {
        if arguments.len() > MAX_ARITY {
            self.exceeded_limit = Some("max_arity");
        }
    }

    fn write_quoted_name(&mut self, name: &str, has_suffix: bool) {
        let is_word = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_word && !has_suffix {
            return self.text.push_str(name);
        }
        self.text.push('\'');
        for character in name.chars() {
            match character {
                ' '..='~' if !matches!(character, '\'' | '\\') => self.text.push(character),
                _ => _ = self.write_value(format_args!("\\x{:x}\\", u32::from(character))),
            }
        }
        self.text.push_str(if has_suffix { "\\1\\'" } else { "'" });
    }
}
