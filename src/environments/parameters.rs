//! The parameters of an environment, with their source spans.

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::Spanned;
use crate::system::ResultFormat;

/// The declared keys and values. An environment removes the entries that it recognizes.
#[derive(Clone, Debug, Default)]
pub struct EnvironmentParameters {
    /// Maps each key to its span and its value.
    entries: IndexMap<String, (Span, Spanned<String>)>,
    known_keys: Vec<&'static str>,
}

/// A later duplicate key overrides an earlier one, and an empty key is ignored.
impl FromIterator<(Spanned<String>, Spanned<String>)> for EnvironmentParameters {
    fn from_iter<I: IntoIterator<Item = (Spanned<String>, Spanned<String>)>>(pairs: I) -> Self {
        let named = pairs.into_iter().filter(|(key, _)| !key.value.is_empty());
        let entries = named.map(|(key, value)| (key.value, (key.span, value))).collect();
        EnvironmentParameters { entries, known_keys: Vec::new() }
    }
}

impl EnvironmentParameters {
    /// Removes and returns the value of `key`, and adds `key` to `known_keys`.
    pub fn take_value(&mut self, key: &'static str) -> Option<Spanned<String>> {
        self.known_keys.push(key);
        self.entries.shift_remove(key).map(|(_, value)| value)
    }

    /// Removes the value of `key`, and parses it as an integer in `range`.
    pub fn take_number(
        &mut self,
        key: &'static str,
        range: std::ops::RangeInclusive<u32>,
    ) -> Result<Option<u32>, Diagnostic> {
        let Some(text) = self.take_value(key) else { return Ok(None) };
        if let Some(number) = text.value.trim().parse().ok().filter(|value| range.contains(value)) {
            return Ok(Some(number));
        }
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        Err(create_parameter_error(key, text.span, expected))
    }

    /// Removes and parses `results`, which every environment accepts.
    pub fn take_result_format(&mut self) -> Result<ResultFormat, Diagnostic> {
        let Some(text) = self.take_value("results") else { return Ok(ResultFormat::BySource) };
        match text.value.trim() {
            "plain" => Ok(ResultFormat::Plain),
            "wrapped" => Ok(ResultFormat::Wrapped),
            _ => Err(create_parameter_error("results", text.span, "`plain` or `wrapped`")),
        }
    }

    /// Iterates over the entries that have not been removed.
    pub fn iter_remaining_entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, (_, value))| (key.as_str(), value.value.as_str()))
    }

    /// Returns a diagnostic for each remaining key: an error if it is a misspelling of a known key.
    pub(super) fn report_unknown_keys(&self) -> impl Iterator<Item = Diagnostic> {
        self.entries.iter().map(|(key, (span, _))| {
            let message = format!("this environment has no parameter `{key}`");
            let known = self.known_keys.join("`, `");
            match super::find_similar_name(key, self.known_keys.iter().copied()) {
                Some(nearest) => Diagnostic::new_error("unknown-parameter", message)
                    .with_label(*span, "")
                    .with_help(format!("did you mean `{nearest}`?")),
                None => Diagnostic::new_warning("unknown-parameter", message)
                    .with_label(*span, "ignored")
                    .with_help(format!("the known parameters are `{known}`")),
            }
        })
    }
}

pub(super) fn create_parameter_error(
    key: &str,
    span: Span,
    expected: impl std::fmt::Display,
) -> Diagnostic {
    Diagnostic::new_error("invalid-parameter", format!("`{key}` must be {expected}"))
        .with_label(span, "")
}
