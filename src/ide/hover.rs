//! Hover text, which quotes the definitions of a name.

use super::navigation::CursorTarget;
use crate::check::Analysis;
use crate::check::symbol_index::{NameKind, NameRole, Occurrence, describe_kind, is_built_in};
use crate::diagnostic::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Hover {
    /// The span of the name under the cursor.
    pub span: Span,
    /// The kind of the name, such as "belief update".
    pub noun: String,
    /// The name, with its arity if it has one.
    pub name: String,
    /// The source text of the definitions, with preceding comments and without rule bodies.
    pub source: String,
}

const MAX_DEFINITIONS: usize = 8;
const MAX_DEFINITION_BYTES: usize = 1000;

impl Analysis {
    /// Describes the name at the byte `offset` of the entry file.
    pub fn hover(&self, offset: u32) -> Option<Hover> {
        let CursorTarget::Name(occurrence) = self.find_target(offset)? else { return None };
        let language = self.get_document()?.language;
        let mut definitions = self.find_definitions(occurrence);
        definitions.dedup_by_key(|definition| {
            (definition.location.enclosing_span.file, definition.item_index)
        });
        let noun = match definitions.first().map(|first| first.role) {
            Some(NameRole::Adds) => "predicate, added by".into(),
            Some(NameRole::PgRuleHead) => "goal, served by".into(),
            Some(NameRole::NamesGoal) => "goal".into(),
            Some(_) => describe_kind(occurrence.kind, language).into(),
            None if occurrence.kind == NameKind::Predicate
                && is_built_in(occurrence.functor, language) =>
            {
                "built-in predicate".into()
            }
            None => return None,
        };
        let listed = definitions.iter().take(MAX_DEFINITIONS);
        let mut lines = Vec::from_iter(listed.map(|definition| self.quote_definition(definition)));
        if definitions.len() > MAX_DEFINITIONS {
            lines.push(format!("% and {} more", definitions.len() - MAX_DEFINITIONS));
        }
        let name = match occurrence.kind {
            NameKind::Agent | NameKind::Environment => occurrence.functor.name.to_string(),
            _ => occurrence.functor.to_string(),
        };
        let span = occurrence.find_span(self.files());
        Some(Hover { span, noun, name, source: lines.join("\n") })
    }

    /// Returns the text of the item of `occurrence`, with the line comments directly above it.
    fn quote_definition(&self, occurrence: &Occurrence) -> String {
        let span = self.workspace.get_item(occurrence).summary;
        let text = &self.files().file(span.file).text;
        let line_start = text[..span.start as usize].rfind('\n').map_or(0, |end| end + 1);
        if matches!(occurrence.kind, NameKind::Agent | NameKind::Environment) {
            let line = text[line_start..].lines().next().unwrap_or_default();
            return line.trim().chars().take(MAX_DEFINITION_BYTES).collect();
        }
        let indentation = &text[line_start..span.start as usize];
        let starts_line = indentation.trim().is_empty();
        let preceding_lines = text[..line_start].lines().rev().map(str::trim);
        let mut lines: Vec<&str> = preceding_lines
            .take_while(|line| starts_line && (line.starts_with('%') || line.starts_with("//")))
            .collect();
        lines.reverse();
        let item = self.files().text(span);
        let shown = &item[..item.floor_char_boundary(MAX_DEFINITION_BYTES)];
        lines.extend(shown.lines().map(|line| line.strip_prefix(indentation).unwrap_or(line)));
        lines.join("\n") + if shown.len() < item.len() { " ..." } else { "" }
    }
}
