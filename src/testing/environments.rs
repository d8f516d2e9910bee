//! A test's settings for real environments: parameters, edits and expected final states.

use serde_json::Value;

use super::fixture::Fixture;
use super::test_file::TomlString;
use crate::diagnostic::Diagnostic;
use crate::runtime::Project;
use crate::syntax::Spanned;
use crate::system::{ScriptedEdit, System};
use crate::term::Operators;

impl Fixture<'_> {
    /// Adds the test's parameters and edits to `project`, and any errors to its diagnostics.
    pub(super) fn configure_environments(self, project: &mut Project) {
        for (name, parameters) in &self.test.parameters {
            let Some(id) = project.resolve_environment(&self.to_spanned(name)) else { return };
            for (key, value) in parameters {
                let key = self.to_spanned(key);
                let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let value = Spanned { value, span: key.span };
                project.add_parameter(id, key, value);
            }
        }
        for edit in &self.test.edits {
            let name = self.to_spanned(&edit.environment);
            let Some(environment) = project.resolve_environment(&name) else { return };
            let (string, round) = (self.source.locate_string(&edit.edit), edit.round.get());
            match string.parse_term(&mut Vec::new(), Operators::get_standard_table()) {
                Ok(edit) => {
                    project.edits.push(ScriptedEdit { round, environment, edit, span: string.span })
                }
                Err(error) => project.loader.diagnostics.push(error),
            }
        }
        for name in self.test.world.keys() {
            project.resolve_environment(&self.to_spanned(name));
        }
    }

    /// Returns an error for each value in `test.world` that differs from the environment's state.
    pub(super) fn check_environment_states(self, system: &System) -> Vec<Diagnostic> {
        let mut violations = Vec::new();
        for (name, environment) in system.environments() {
            let Some(expected_values) = self.test.world.get(name.as_str()) else { continue };
            let state = environment.state();
            for (key, expected) in expected_values {
                let Some((path, actual)) = find_mismatch(key.get_ref(), expected, &state) else {
                    continue;
                };
                let message = match actual {
                    Some(actual) => format!("`{path}` of `{name}` is {:.500}", actual.to_string()),
                    None => format!("the state of `{name}` has no `{path}`"),
                };
                let label = format!("after round {}", system.round());
                let span = self.source.locate_string(key).span;
                violations
                    .push(Diagnostic::new_error("expectation", message).with_label(span, label));
            }
        }
        violations
    }

    fn to_spanned(self, text: &TomlString) -> Spanned<String> {
        Spanned { value: text.get_ref().clone(), span: self.source.locate_string(text).span }
    }
}

/// Returns the first path from `key` at which `state` differs from `expected`, with the actual
/// value there. A non-empty table in `expected` may omit keys.
fn find_mismatch<'a>(
    key: &str,
    expected: &Value,
    state: &'a Value,
) -> Option<(String, Option<&'a Value>)> {
    match (expected, state.get(key)) {
        (Value::Object(members), Some(actual @ Value::Object(_))) if !members.is_empty() => {
            let (path, actual) =
                members.iter().find_map(|(key, member)| find_mismatch(key, member, actual))?;
            Some((format!("{key}.{path}"), actual))
        }
        (_, actual) => (actual != Some(expected)).then(|| (key.to_owned(), actual)),
    }
}
