//! The output built-ins: `write/1`, `format/2` and related predicates.

use super::error::HostError;
use super::text::{check_text_size, get_atomic_text, get_character};
use crate::term::{Term, TermWriter, WriteStyle};

/// Returns the text that the output built-in `name` writes for `arguments`.
pub(super) fn render_output(name: &str, arguments: &[Term]) -> Result<String, HostError> {
    match (name, arguments) {
        ("write", [term]) => Ok(format_unquoted_term(term)),
        ("writeln", [term]) => Ok(format_unquoted_term(term) + "\n"),
        ("put_char", [character]) => get_character(character).map(String::from),
        ("format", [template]) => expand_template(&get_atomic_text(template)?, &[]),
        ("format", [template, values]) => expand_template(
            &get_atomic_text(template)?,
            &values.as_list().unwrap_or_else(|| vec![values]),
        ),
        (_, [term]) => Ok(term.to_string()),
        _ => Ok("\n".into()),
    }
}

fn format_unquoted_term(term: &Term) -> String {
    TermWriter { style: WriteStyle::Unquoted, ..TermWriter::default() }.format_term(term)
}

fn expand_template(mut template: &str, values: &[&Term]) -> Result<String, HostError> {
    let format_error = |reason: &str| HostError::from_iso_error("format", [Term::atom(reason)]);
    let mut values = values.iter().copied();
    let mut output = String::new();
    while let Some((before, directive)) = template.split_once('~') {
        output.push_str(before);
        let mut rest = directive.trim_start_matches(|digit: char| digit.is_ascii_digit()).chars();
        let count: Option<u16> = directive[..directive.len() - rest.as_str().len()].parse().ok();
        let mut next_value = || values.next().ok_or_else(|| format_error("not enough arguments"));
        output += &match rest.next() {
            Some('w' | 'a' | 'd' | 's') => format_unquoted_term(next_value()?),
            Some('q' | 'p') => next_value()?.to_string(),
            Some('f') => format_fixed_point(next_value()?, count.unwrap_or(6).min(400).into())?,
            Some('n') => "\n".repeat(count.unwrap_or(1).into()),
            Some('~') => "~".into(),
            _ => return Err(format_error("unknown directive")),
        };
        check_text_size(output.len())?;
        template = rest.as_str();
    }
    match values.next() {
        Some(_) => Err(format_error("too many arguments")),
        None => Ok(output + template),
    }
}

fn format_fixed_point(number: &Term, digit_count: usize) -> Result<String, HostError> {
    match number {
        Term::Float(value) => Ok(format!("{value:.digit_count$}")),
        _ if !number.is_number() => Err(HostError::from_type_mismatch("number", number)),
        _ if digit_count == 0 => Ok(number.to_string()),
        _ => Ok(format!("{number}.{}", "0".repeat(digit_count))),
    }
}
