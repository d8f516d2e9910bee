//! The XML form of `.mas` files. Names of elements and attributes ignore letter case.

use std::ops::Range;

use roxmltree::{Attribute, Document, Node, ParsingOptions};

use super::cursor::ParseContext;
use super::mas::parse_count;
use crate::diagnostic::{Diagnostic, Markup, Span, compute_edit_distance};
use crate::syntax::{AgentDeclaration, EnvironmentDeclaration, MasFile, Spanned};

/// `roxmltree` takes quadratic time in the number of attributes of an element.
const MAX_ATTRIBUTES: usize = 1000;

struct ElementSchema {
    name: &'static str,
    attributes: &'static [&'static str],
    children: &'static [ElementSchema],
}

const ROOT: ElementSchema =
    ElementSchema { name: "apaplmas", attributes: &[], children: &[ENVIRONMENT, AGENT] };
const ENVIRONMENT: ElementSchema = ElementSchema {
    name: "environment",
    attributes: &["name", "file", "command", "node"],
    children: &[PARAMETER],
};
const AGENT: ElementSchema = ElementSchema {
    name: "agent",
    attributes: &["name", "file", "count", "cycle", "node"],
    children: &[BELIEFS],
};
const PARAMETER: ElementSchema =
    ElementSchema { name: "parameter", attributes: &["key", "value"], children: &[] };
const BELIEFS: ElementSchema =
    ElementSchema { name: "beliefs", attributes: &["file", "shadow"], children: &[] };

impl ElementSchema {
    fn matches_node(&self, node: Node<'_, '_>) -> bool {
        node.is_element() && node.tag_name().name().eq_ignore_ascii_case(self.name)
    }

    fn find_children<'a, 'input>(
        &self,
        parent: Node<'a, 'input>,
    ) -> impl Iterator<Item = Node<'a, 'input>> {
        parent.children().filter(|child| self.matches_node(*child))
    }
}

/// Adds the declarations to `mas`, and returns whether every agent could be read.
pub(super) fn read_xml(context: &ParseContext<'_>, mas: &mut MasFile) -> bool {
    let result = Markup::Xml.normalize_text(context.file, context.source).and_then(|source| {
        let text = source.trim_ascii_start();
        XmlReader { context, text, start: source.len() - text.len() }.read_document(mas)
    });
    result.map_err(|error| context.report_diagnostic(error)).unwrap_or(false)
}

struct XmlReader<'a> {
    context: &'a ParseContext<'a>,
    /// The source from its first `<`, which is at the offset `start`.
    text: &'a str,
    start: usize,
}

impl XmlReader<'_> {
    fn read_document(&self, mas: &mut MasFile) -> Result<bool, Diagnostic> {
        if let Some(tag) = self.text.split('<').find(|tag| has_too_many_attributes(tag)) {
            let message = format!("this element has more than {MAX_ATTRIBUTES} attributes");
            return Err(
                Diagnostic::new_error("xml", message).with_label(self.locate_slice(&tag[..0]), "")
            );
        }
        // A DTD is allowed only without entities, whose expansion could exhaust memory.
        let options =
            ParsingOptions { allow_dtd: !self.text.contains("<!ENTITY"), ..Default::default() };
        let document = Document::parse_with_options(self.text, options)
            .map_err(|error| self.describe_syntax_error(&error))?;
        let root = document.root_element();
        if !ROOT.matches_node(root) {
            let message = "the root element of a `.mas` file must be `<apaplmas>`";
            let error = Diagnostic::new_error("xml", message).with_label(self.locate_tag(root), "");
            return Err(error.with_help("write `<apaplmas> ... </apaplmas>`"));
        }
        let is_complete = self.check_element(root, &ROOT);
        mas.environments
            .extend(ENVIRONMENT.find_children(root).filter_map(|node| self.read_environment(node)));
        mas.agents.extend(AGENT.find_children(root).filter_map(|node| self.read_agent(node)));
        Ok(is_complete && mas.agents.len() == AGENT.find_children(root).count())
    }

    fn describe_syntax_error(&self, error: &roxmltree::Error) -> Diagnostic {
        use roxmltree::Error::{NoRootNode, UnclosedRootNode, UnexpectedEndOfStream};
        let position = error.pos();
        let line = self.text.split_inclusive('\n').nth(position.row as usize - 1);
        let character = line.and_then(|line| {
            let (offset, character) = line.char_indices().nth(position.col as usize - 1)?;
            Some(&line[offset..offset + character.len_utf8()])
        });
        let is_truncated = matches!(error, NoRootNode | UnclosedRootNode | UnexpectedEndOfStream);
        let end = self.text.trim_end().len();
        let slice = character.filter(|_| !is_truncated).unwrap_or(&self.text[end..end]);
        let cause = error.to_string().replace(&format!(" at {position}"), "");
        let error = Diagnostic::new_error("xml", format!("this is not well-formed XML: {cause}"))
            .with_label(self.locate_slice(slice), "")
            .with_help(
                "close every element, put values in straight quotes, and write `&` as `&amp;`",
            );
        Markup::Xml.label_confusable(error, self.context.source)
    }

    /// Reports everything in `node` that `schema` lacks: as an error if it is probably meant to
    /// configure the system, otherwise as a warning. Returns whether no element was rejected.
    fn check_element(&self, node: Node<'_, '_>, schema: &ElementSchema) -> bool {
        for attribute in node.attributes().filter(|attribute| attribute.namespace().is_none()) {
            self.check_attribute(node, attribute, schema);
        }
        let mut is_complete = true;
        for child in node.children() {
            if let Some(known) = schema.children.iter().find(|known| known.matches_node(child)) {
                is_complete &= self.check_element(child, known);
            } else if child.is_element() {
                let diagnostic = self.describe_unknown_element(child, schema);
                is_complete &= !diagnostic.is_error();
                self.context.report_diagnostic(diagnostic);
            } else if child.is_text() && child.text().is_some_and(|text| !text.trim().is_empty()) {
                let message = format!("`<{}>` cannot contain text", schema.name);
                let diagnostic = match schema.children {
                    [] => Diagnostic::new_error("xml", message),
                    _ => Diagnostic::new_warning("xml", message + ", so this is ignored"),
                };
                let span = self.locate_slice(self.text[child.range()].trim());
                let help = "put a value in an attribute, and a comment between `<!--` and `-->`";
                self.context.report_diagnostic(diagnostic.with_label(span, "").with_help(help));
            }
        }
        is_complete
    }

    fn check_attribute(
        &self,
        node: Node<'_, '_>,
        attribute: Attribute<'_, '_>,
        schema: &ElementSchema,
    ) {
        let (element, name, known) = (schema.name, attribute.name(), schema.attributes);
        let absent = known.iter().copied().filter(|name| find_attribute(node, name).is_none());
        let format_message = || format!("`<{element}>` has no attribute `{name}`");
        let diagnostic = match known.iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(known) if find_attribute(node, known) == Some(attribute) => return,
            Some(known) => {
                Diagnostic::new_error("xml", format!("`<{element}>` has `{known}` twice"))
            }
            None if let Some(expected) = find_similar_name(name, absent) => {
                Diagnostic::new_error("unknown-attribute", format_message())
                    .with_help(format!("did you mean `{expected}`?"))
            }
            None => Diagnostic {
                help: (!known.is_empty()).then(|| format!("expected `{}`", known.join("`, `"))),
                ..Diagnostic::new_warning(
                    "unknown-attribute",
                    format_message() + ", so it is ignored",
                )
            },
        };
        self.context
            .report_diagnostic(diagnostic.with_label(self.locate_range(attribute.range()), ""));
    }

    fn describe_unknown_element(&self, node: Node<'_, '_>, parent: &ElementSchema) -> Diagnostic {
        let name = node.tag_name().name();
        let message = format!("`<{}>` cannot contain `<{name}>`", parent.name);
        let nesting =
            [(AGENT, ROOT), (ENVIRONMENT, ROOT), (BELIEFS, AGENT), (PARAMETER, ENVIRONMENT)];
        let misplaced = node.descendants().find_map(|descendant| {
            nesting.iter().find(|(child, _)| child.matches_node(descendant))
        });
        let help = match misplaced {
            Some((child, parent)) => {
                Some(format!("`<{}>` belongs directly in `<{}>`", child.name, parent.name))
            }
            None => find_similar_name(name, nesting.iter().map(|(child, _)| child.name))
                .map(|expected| format!("did you mean `<{expected}>`?")),
        };
        let diagnostic = match help {
            Some(help) => Diagnostic::new_error("unknown-element", message).with_help(help),
            None => Diagnostic::new_warning("unknown-element", message + ", so it is ignored"),
        };
        diagnostic.with_label(self.locate_tag(node), "")
    }

    fn read_environment(&self, node: Node<'_, '_>) -> Option<EnvironmentDeclaration> {
        let parameters = PARAMETER.find_children(node).filter_map(|parameter| {
            // The Java platform's template has a parameter whose key and value are both empty.
            let value = self.read_attribute(parameter, "value");
            let is_empty = value.as_ref().is_none_or(|value| value.value.is_empty());
            let key = self.read_attribute(parameter, "key").filter(|_| is_empty);
            let key = key.or_else(|| self.require_attribute(parameter, "key"))?;
            let empty = Spanned { value: String::new(), span: key.span };
            Some((key, value.unwrap_or(empty)))
        });
        Some(EnvironmentDeclaration {
            name: self.require_attribute(node, "name")?,
            file: self.read_attribute(node, "file"),
            command: self.read_attribute(node, "command"),
            node: self.read_attribute(node, "node"),
            parameters: parameters.collect(),
        })
    }

    fn read_agent(&self, node: Node<'_, '_>) -> Option<AgentDeclaration> {
        let belief_files = BELIEFS
            .find_children(node)
            .filter_map(|element| self.require_attribute(element, "file"));
        let digits = self.read_attribute(node, "count");
        Some(AgentDeclaration {
            name: self.require_attribute(node, "name")?,
            file: self.require_attribute(node, "file")?,
            count: digits.and_then(|digits| parse_count(self.context, &digits.value, digits.span)),
            belief_files: belief_files.collect(),
            environments: None,
            cycle: self.read_attribute(node, "cycle"),
            node: self.read_attribute(node, "node"),
        })
    }

    fn read_attribute(&self, node: Node<'_, '_>, name: &str) -> Option<Spanned<String>> {
        let attribute = find_attribute(node, name)?;
        let range = attribute.range_value();
        // `range_value` is only approximate after a very long name or run of white space.
        let range = if self.text.get(range.clone()).is_some() { range } else { attribute.range() };
        Some(Spanned { value: attribute.value().to_owned(), span: self.locate_range(range) })
    }

    fn require_attribute(&self, node: Node<'_, '_>, name: &str) -> Option<Spanned<String>> {
        let value = self.read_attribute(node, name).filter(|text| !text.value.is_empty());
        if value.is_none() {
            let message = format!("`<{}>` needs a `{name}`", node.tag_name().name());
            let error = Diagnostic::new_error("missing-attribute", message)
                .with_label(self.locate_tag(node), "");
            self.context.report_diagnostic(error.with_help(format!("add `{name}=\"...\"`")));
        }
        value
    }

    fn locate_range(&self, range: Range<usize>) -> Span {
        Span::new(self.context.file, self.start + range.start..self.start + range.end)
    }

    fn locate_slice(&self, slice: &str) -> Span {
        self.locate_range(self.text.substr_range(slice).unwrap_or_default().into())
    }

    /// Returns the span of `<name`.
    fn locate_tag(&self, node: Node<'_, '_>) -> Span {
        let start = node.range().start;
        let length = self.text[start..].find([' ', '\t', '\r', '\n', '/', '>']).unwrap_or(1);
        self.locate_range(start..start + length)
    }
}

fn find_attribute<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Attribute<'a, 'input>> {
    node.attributes().find(|attribute| {
        attribute.name().eq_ignore_ascii_case(name) && attribute.namespace().is_none()
    })
}

/// Returns the candidate that `name` misspells, abbreviates (`param`) or extends (`filename`).
fn find_similar_name<'a>(
    name: &str,
    mut candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates.find(|candidate| {
        compute_edit_distance(&name, candidate) <= (candidate.len() + 1) / 3
            || name.len() >= 3 && candidate.starts_with(&name)
            || name.starts_with(candidate.trim_end_matches('s'))
    })
}

/// Whether the text between two `<` starts with a tag that has too many quoted values.
fn has_too_many_attributes(tag: &str) -> bool {
    let values = std::iter::successors(Some(tag), |rest| {
        let (delimiter, value) = rest[rest.find(['"', '\'', '>'])?..].split_at(1);
        value.split_once(delimiter).filter(|_| delimiter != ">").map(|(_, rest)| rest)
    });
    tag.len() > MAX_ATTRIBUTES
        && !tag.starts_with(['!', '?'])
        && values.skip(1).count() > MAX_ATTRIBUTES
}
