//! Formats terms as text.
//!
//! Invariant: no function here recurses, so a term of any depth can be written.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use super::{Operator, Operators, Symbol, Term};

/// The priority of a whole clause.
pub(crate) const MAX_PRIORITY: u16 = 1200;
/// The priority of an argument or a list element.
pub(crate) const ARGUMENT_PRIORITY: u16 = 999;

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&TermWriter::default().format_term(self))
    }
}

impl Term {
    /// Returns the text that the `print` action writes for the term.
    pub fn printed(&self) -> String {
        match self {
            Term::Atom(atom) => atom.as_str().to_owned(),
            _ => {
                TermWriter { style: WriteStyle::Printed, ..TermWriter::default() }.format_term(self)
            }
        }
    }
}

/// A term formatter. `Display` uses the default configuration.
#[derive(Clone, Copy)]
pub struct TermWriter<'a> {
    /// The names that are written as operators.
    pub operators: &'a Operators,
    /// The variable names by index. `style` determines how other variables are written.
    pub names: &'a [Symbol],
    pub style: WriteStyle,
}

/// How atoms, numbers and unnamed variables are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteStyle {
    /// Like `writeq`: Prolog can parse the output. Variables are `_0`, `_1` and so on.
    Quoted,
    /// Like `write`: `Quoted` without quotes.
    Unquoted,
    /// The format of the `print` action.
    Printed,
    /// The source syntax of the agent languages.
    Source {
        /// The words that need quotes, in any letter case.
        reserved: &'static [&'static str],
    },
}

impl WriteStyle {
    fn is_prolog(self) -> bool {
        matches!(self, WriteStyle::Quoted | WriteStyle::Unquoted)
    }
}

impl Default for TermWriter<'_> {
    fn default() -> Self {
        TermWriter {
            operators: Operators::get_standard_table(),
            names: &[],
            style: WriteStyle::Quoted,
        }
    }
}

/// Pending output, kept on an explicit stack.
enum WriteTask<'a> {
    /// A term, parenthesized if its priority exceeds the given maximum.
    Term(&'a Term, u16),
    /// Like `Term`, but an atom that is an operator is parenthesized too.
    Operand(&'a Term, u16),
    Infix(Symbol),
    Atom(&'a str),
    Text(&'static str),
    /// The tail of a list after an element.
    Tail(&'a Term),
}

type TaskStack<'a> = SmallVec<WriteTask<'a>, 16>;

/// A term whose functor is an operator.
struct OperatorTerm<'a> {
    left: Option<&'a Term>,
    operator: Operator,
    right: Option<&'a Term>,
}

impl TermWriter<'_> {
    pub fn format_term(&self, term: &Term) -> String {
        self.format_with_priority(term, MAX_PRIORITY)
    }

    /// Formats `term`, in parentheses if its priority exceeds `priority`.
    pub fn format_with_priority(&self, term: &Term, priority: u16) -> String {
        let mut text = String::with_capacity(32);
        self.append_term(term, priority, &mut text);
        text
    }

    /// Appends `term` to `text`, in parentheses if its priority exceeds `priority`.
    pub(crate) fn append_term(&self, term: &Term, priority: u16, text: &mut String) {
        let mut tasks: TaskStack = SmallVec::from([WriteTask::Term(term, priority)]);
        while let Some(task) = tasks.pop() {
            match task {
                WriteTask::Operand(Term::Atom(atom), _) if self.is_bare_operator(atom.as_str()) => {
                    tasks.extend([
                        WriteTask::Text(")"),
                        WriteTask::Atom(atom.as_str()),
                        WriteTask::Text("("),
                    ]);
                }
                WriteTask::Term(term, priority) | WriteTask::Operand(term, priority) => {
                    self.write_node(term, priority, text, &mut tasks);
                }
                WriteTask::Infix(name) => self.write_infix_operator(name.as_str(), text),
                WriteTask::Atom(name) => self.write_atom(name, text),
                WriteTask::Text(punctuation) => text.push_str(punctuation),
                WriteTask::Tail(tail) => match tail.as_compound(Symbol::CONS) {
                    Some([head, tail]) => {
                        text.push_str(if self.is_source() { ", " } else { "," });
                        tasks.extend([
                            WriteTask::Tail(tail),
                            WriteTask::Term(head, ARGUMENT_PRIORITY),
                        ]);
                    }
                    None if *tail == Term::NIL => {}
                    None => tasks
                        .extend([WriteTask::Term(tail, ARGUMENT_PRIORITY), WriteTask::Text("|")]),
                },
            }
        }
    }

    fn write_node<'t>(
        &self,
        term: &'t Term,
        priority: u16,
        text: &mut String,
        tasks: &mut TaskStack<'t>,
    ) {
        match term {
            Term::Atom(atom) => self.write_atom(atom.as_str(), text),
            Term::Variable(index) => match self.names.get(*index as usize) {
                Some(name) => write_token(name.as_str(), text),
                None if self.style.is_prolog() => write_token(&format!("_{index}"), text),
                None => write_token("_", text),
            },
            Term::Integer(value) => {
                separate_tokens(if *value < 0 { '-' } else { '0' }, text);
                text.push_str(value.format_into(&mut core::fmt::NumBuffer::new()));
            }
            Term::Big(value) => write_token(&value.to_string(), text),
            Term::Float(value) => write_token(&self.format_float(*value), text),
            Term::Compound(compound) => {
                match (compound.get_name().as_str(), compound.get_arguments()) {
                    (".", [head, tail]) => {
                        text.push('[');
                        let head = WriteTask::Term(head, ARGUMENT_PRIORITY);
                        tasks.extend([WriteTask::Text("]"), WriteTask::Tail(tail), head]);
                    }
                    ("{}", [inner]) if !self.is_source() => {
                        text.push('{');
                        tasks.extend([WriteTask::Text("}"), WriteTask::Term(inner, MAX_PRIORITY)]);
                    }
                    (name, arguments) => match self.find_operation(term) {
                        Some(operation) => self.write_operation(&operation, priority, text, tasks),
                        None => self.write_compound(name, arguments, text, tasks),
                    },
                }
            }
        }
    }

    fn write_compound<'t>(
        &self,
        name: &str,
        terms: &'t [Term],
        text: &mut String,
        tasks: &mut TaskStack<'t>,
    ) {
        if matches!(name, "[]" | "{}") {
            self.write_quoted_name(name, text);
        } else {
            self.write_atom(name, text);
        }
        text.push('(');
        let comma = if self.style.is_prolog() { "," } else { ", " };
        for (reverse_index, argument) in terms.iter().rev().enumerate() {
            let after = if reverse_index == 0 { ")" } else { comma };
            tasks.extend([WriteTask::Text(after), WriteTask::Term(argument, ARGUMENT_PRIORITY)]);
        }
    }

    fn find_operation<'t>(&self, term: &'t Term) -> Option<OperatorTerm<'t>> {
        let (left, operator, right) = match term.parts()? {
            (name, [left, right]) => {
                (Some(left), self.operators.get_infix_operator(name)?, Some(right))
            }
            (name, [only]) => match self.operators.get_prefix_operator(name) {
                Some(operator) => (None, operator, Some(only)),
                None => (Some(only), self.operators.get_postfix_operator(name)?, None),
            },
            _ => return None,
        };
        Some(OperatorTerm { left, operator, right })
    }

    fn write_operation<'t>(
        &self,
        &OperatorTerm { left, operator, right }: &OperatorTerm<'t>,
        priority: u16,
        text: &mut String,
        tasks: &mut TaskStack<'t>,
    ) {
        if operator.priority > priority {
            text.push('(');
            tasks.push(WriteTask::Text(")"));
        }
        let name = operator.name.as_str();
        if let Some(left) = left {
            match right {
                Some(right) => tasks.extend([
                    WriteTask::Operand(right, operator.get_right_priority()),
                    WriteTask::Infix(operator.name),
                ]),
                None => tasks.push(WriteTask::Atom(name)),
            }
            tasks.push(WriteTask::Operand(left, operator.get_left_priority()));
        } else if let Some(operand) = right {
            self.write_name(name, is_plain_atom(name), text);
            let (first, is_parenthesized) =
                self.find_leftmost_subterm(operand, operator.get_right_priority());
            // `-1` would parse as a number, and the `(` in `-(a,b)` or `-(a)^b` as arguments.
            if !is_parenthesized && matches!(name, "-" | "+") && is_non_negative_number(first) {
                text.push('(');
                tasks.extend([WriteTask::Text(")"), WriteTask::Term(operand, MAX_PRIORITY)]);
                return;
            }
            let is_argument = std::ptr::eq(first, operand)
                && self.get_priority(operand) <= ARGUMENT_PRIORITY
                && name.starts_with(is_symbol_character);
            if is_parenthesized && !is_argument {
                text.push(' ');
            }
            tasks.push(WriteTask::Operand(operand, operator.get_right_priority()));
        }
    }

    /// Returns the subterm that starts the text of `term`, and whether it is parenthesized.
    fn find_leftmost_subterm<'t>(&self, mut term: &'t Term, mut priority: u16) -> (&'t Term, bool) {
        loop {
            match self.find_operation(term) {
                Some(operation) if operation.operator.priority > priority => return (term, true),
                Some(OperatorTerm { left: Some(left), operator, .. }) => {
                    (term, priority) = (left, operator.get_left_priority());
                }
                _ => {
                    let name = term.as_atom().map(|atom| atom.as_str());
                    return (term, name.is_some_and(|name| self.is_bare_operator(name)));
                }
            }
        }
    }

    fn get_priority(&self, term: &Term) -> u16 {
        self.find_operation(term).map_or(0, |operation| operation.operator.priority)
    }

    fn is_bare_operator(&self, name: &str) -> bool {
        !self.is_source() && name != "," && self.operators.contains_name(name)
    }

    fn is_source(&self) -> bool {
        matches!(self.style, WriteStyle::Source { .. })
    }

    fn write_infix_operator(&self, name: &str, text: &mut String) {
        if matches!(name, "," | "|" | ";") {
            text.push_str(name);
        } else if self.is_source() || !name.chars().all(is_symbol_character) {
            text.push(' ');
            self.write_name(name, is_plain_atom(name), text);
            text.push(' ');
        } else {
            write_token(name, text);
        }
    }

    fn write_atom(&self, name: &str, text: &mut String) {
        let is_bare = match self.style {
            WriteStyle::Quoted => is_plain_atom(name),
            WriteStyle::Unquoted => true,
            WriteStyle::Printed => !name.is_empty() && name.chars().all(is_word_character),
            WriteStyle::Source { reserved } => {
                is_name(name) && !reserved.iter().any(|word| word.eq_ignore_ascii_case(name))
            }
        };
        self.write_name(name, is_bare || name == "[]", text);
    }

    fn write_name(&self, name: &str, is_bare: bool, text: &mut String) {
        if is_bare { write_token(name, text) } else { self.write_quoted_name(name, text) }
    }

    fn write_quoted_name(&self, name: &str, text: &mut String) {
        separate_tokens('\'', text);
        text.push('\'');
        for character in name.chars() {
            match character {
                _ if self.style == WriteStyle::Printed => text.push(character),
                '\\' | '\'' => text.extend(['\\', character]),
                '\n' => text.push_str("\\n"),
                '\t' => text.push_str("\\t"),
                '\r' => text.push_str("\\r"),
                _ if character.is_control()
                    || character == char::REPLACEMENT_CHARACTER
                    || character.is_whitespace() && character != ' ' =>
                {
                    let _infallible = write!(text, "\\x{:x}\\", u32::from(character));
                }
                _ => text.push(character),
            }
        }
        text.push('\'');
    }

    fn format_float(&self, value: f64) -> String {
        let mut digits =
            if self.style.is_prolog() { format!("{value:?}") } else { value.to_string() };
        if !digits.contains('.') {
            digits.insert_str(digits.find('e').unwrap_or(digits.len()), ".0");
        }
        digits
    }
}

fn write_token(token: &str, text: &mut String) {
    if let Some(first) = token.chars().next() {
        separate_tokens(first, text);
    }
    text.push_str(token);
}

/// Appends a space if a token that starts with `next` would merge with the end of `text`.
fn separate_tokens(next: char, text: &mut String) {
    let would_merge = text.chars().next_back().is_some_and(|last| {
        let is_wordlike = |character| is_word_character(character) || character == '\'';
        is_wordlike(last) && is_wordlike(next)
            || is_symbol_character(last) && is_symbol_character(next)
    });
    if would_merge {
        text.push(' ');
    }
}

fn is_non_negative_number(term: &Term) -> bool {
    term.is_number() && *term >= Term::Integer(0)
}

/// Whether Prolog parses the unquoted `text` as a single atom.
fn is_plain_atom(text: &str) -> bool {
    let is_symbol = !matches!(text, "" | ".")
        && text.chars().all(is_symbol_character)
        && !text.contains("//")
        && !text.contains("/*");
    is_name(text) || is_symbol || matches!(text, "[]" | "{}" | "!" | ";")
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(is_word_character)
}

/// Whether `character` can continue a name or a variable.
#[inline]
pub(crate) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether `character` can occur in a symbolic atom such as `=..`.
#[inline]
pub(crate) fn is_symbol_character(character: char) -> bool {
    matches!(
        character,
        '#' | '$' | '&' | '*' | '+' | '-' | '.' | '/' | ':' | '<'..='@' | '\\' | '^' | '~'
    )
}
