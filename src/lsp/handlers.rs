//! Converts the results of an `Analysis` to the protocol's types.

use std::cell::OnceCell;

use gen_lsp_types as protocol;
use gen_lsp_types::{CompletionItemKind, Location, MarkupKind, Position, Range, SymbolKind, Uri};
use serde_json::{Value, json};

use super::documents::{OpenDocument, OpenDocuments};
use super::positions::{PositionEncoding, PositionMap};
use crate::check::{Analysis, ItemKind, NameKind};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::ide::{CompletionKind, DocumentSymbol, Hover};

#[derive(Clone, Copy, Default)]
pub(super) struct ClientCapabilities {
    pub encoding: PositionEncoding,
    supports_markdown: bool,
    supports_nested_symbols: bool,
    pub supports_file_watching: bool,
}

impl ClientCapabilities {
    pub fn new(capabilities: &Value) -> ClientCapabilities {
        let iter_strings = |pointer| {
            let items = capabilities.pointer(pointer).and_then(Value::as_array);
            items.into_iter().flatten().filter_map(Value::as_str)
        };
        ClientCapabilities {
            encoding: iter_strings("/general/positionEncodings")
                .find_map(PositionEncoding::from_name)
                .unwrap_or_default(),
            supports_markdown: iter_strings("/textDocument/hover/contentFormat")
                .any(|format| format == "markdown"),
            supports_nested_symbols: capabilities["textDocument"]["documentSymbol"]["hierarchicalDocumentSymbolSupport"]
                == true,
            supports_file_watching: capabilities["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"]
                == true,
        }
    }
}

/// Handles the requests for one document.
pub(super) struct RequestHandler<'a> {
    documents: &'a OpenDocuments,
    document: &'a OpenDocument,
    analysis: &'a Analysis,
    entry: FileId,
    client: ClientCapabilities,
    /// The position map and URI of each file, indexed by `FileId` and computed on demand.
    files: Vec<OnceCell<(PositionMap<'a>, Option<Uri>)>>,
}

impl<'a> RequestHandler<'a> {
    pub fn new(
        documents: &'a OpenDocuments,
        document_index: usize,
        client: ClientCapabilities,
    ) -> Option<RequestHandler<'a>> {
        let document = &documents.0[document_index];
        let analysis = document.analysis.as_ref()?;
        if document.is_tagged_as_perl && !analysis.is_loaded_by_neighbour() {
            return None;
        }
        let files = analysis.files().files().map(|_| OnceCell::new()).collect();
        let entry = analysis.entry()?;
        Some(RequestHandler { documents, document, analysis, entry, client, files })
    }

    pub fn collect_diagnostics(&self) -> Vec<protocol::Diagnostic> {
        let diagnostics = self.analysis.own_diagnostics().into_iter();
        diagnostics.map(|diagnostic| self.convert_diagnostic(diagnostic)).collect()
    }

    fn convert_diagnostic(&self, diagnostic: Diagnostic) -> protocol::Diagnostic {
        let mut message = diagnostic.message.clone();
        if let Some(label) = diagnostic.labels.first().filter(|label| !label.text.is_empty()) {
            message = format!("{message}: {}", label.text);
        }
        message.extend(diagnostic.help.iter().flat_map(|help| ["\nhelp: ", help]));
        let related = diagnostic.labels.iter().skip(1).filter_map(|label| {
            Some(protocol::DiagnosticRelatedInformation {
                location: self.get_location(label.span)?,
                message: label.text.clone(),
            })
        });
        let severity = if diagnostic.is_error() {
            protocol::DiagnosticSeverity::Error
        } else {
            protocol::DiagnosticSeverity::Warning
        };
        protocol::Diagnostic {
            range: diagnostic.get_span().map(|span| self.get_range(span)).unwrap_or_default(),
            severity: Some(severity),
            code: Some(protocol::Code::String(diagnostic.code.into())),
            code_description: None,
            source: Some("duapl".into()),
            message: protocol::Message::String(message),
            tags: None,
            related_information: Some(related.collect()),
            data: None,
        }
    }

    pub fn find_definitions(&self, position: Position) -> Vec<Location> {
        self.collect_locations(self.analysis.definitions(self.get_offset(position)))
    }

    pub fn find_references(&self, position: Position, with_definitions: bool) -> Vec<Location> {
        let offset = self.get_offset(position);
        self.collect_locations(self.analysis.references(offset, with_definitions))
    }

    pub fn build_hover(&self, position: Position) -> Option<protocol::Hover> {
        let Hover { span, noun, name, source } = self.analysis.hover(self.get_offset(position))?;
        let (kind, value) = if self.client.supports_markdown {
            // The fence is longer than any backtick run in the text, so the text cannot close it.
            let runs = [&name, &source].into_iter().flat_map(|text| text.split(|next| next != '`'));
            let fence = "`".repeat(3 + runs.map(str::len).max().unwrap_or(0));
            let code = if source.is_empty() {
                String::new()
            } else {
                format!("\n\n{fence}2apl\n{source}\n{fence}")
            };
            (MarkupKind::Markdown, format!("{0} {name} {0}: {noun}{code}", &fence[2..]))
        } else {
            (MarkupKind::PlainText, format!("{name}: {noun}\n\n{source}").trim_end().to_owned())
        };
        let contents = protocol::MarkupContent { kind, value }.into();
        Some(protocol::Hover { contents, range: Some(self.get_range(span)) })
    }

    pub fn list_completions(&self, position: Position) -> Option<Vec<protocol::CompletionItem>> {
        let (span, completions) =
            self.analysis.completions(self.get_offset(position), &self.document.list_siblings())?;
        let range = self.get_range(span);
        let items = completions.into_iter().map(|completion| protocol::CompletionItem {
            kind: Some(match completion.kind {
                CompletionKind::Name(NameKind::Predicate) => CompletionItemKind::Field,
                CompletionKind::Name(NameKind::Update) | CompletionKind::Action => {
                    CompletionItemKind::Method
                }
                CompletionKind::Name(NameKind::Procedure) => CompletionItemKind::Function,
                CompletionKind::Name(NameKind::Agent | NameKind::Environment) => {
                    CompletionItemKind::Module
                }
                CompletionKind::Variable => CompletionItemKind::Variable,
                CompletionKind::Keyword => CompletionItemKind::Keyword,
                CompletionKind::File => CompletionItemKind::File,
            }),
            detail: Some(completion.detail).filter(|detail| !detail.is_empty()),
            text_edit: Some(protocol::TextEdit { range, new_text: completion.text.clone() }.into()),
            label: completion.text,
            ..Default::default()
        });
        Some(items.collect())
    }

    /// Returns `DocumentSymbol` objects, or `SymbolInformation` if the client lacks support.
    pub fn list_symbols(&self) -> Vec<Value> {
        let convert_symbol = |DocumentSymbol { name, kind, span, selection_span }| {
            let (kind, detail) = match kind {
                ItemKind::Fact | ItemKind::Clause | ItemKind::Directive => {
                    (SymbolKind::Field, "belief")
                }
                ItemKind::Update => (SymbolKind::Method, "belief update"),
                ItemKind::Goal => (SymbolKind::Constant, "goal"),
                ItemKind::Plan => (SymbolKind::Constructor, "plan"),
                ItemKind::GoalRule => (SymbolKind::Function, "goal rule"),
                ItemKind::PgRule => (SymbolKind::Function, "PG-rule"),
                ItemKind::PcRule => (SymbolKind::Function, "PC-rule"),
                ItemKind::PrRule => (SymbolKind::Function, "PR-rule"),
                ItemKind::Agent => (SymbolKind::Class, "agent"),
                ItemKind::Environment => (SymbolKind::Module, "environment"),
            };
            match self.client.supports_nested_symbols {
                true => {
                    json!({"name": name, "kind": kind, "detail": detail, "range": self.get_range(span), "selectionRange": self.get_range(selection_span)})
                }
                false => {
                    json!({"name": name, "kind": kind, "containerName": detail, "location": self.get_location(span)})
                }
            }
        };
        self.analysis.headings().into_iter().map(convert_symbol).collect()
    }

    fn get_file(&self, file: FileId) -> &(PositionMap<'a>, Option<Uri>) {
        self.files[file.0 as usize].get_or_init(|| {
            let source = self.analysis.files().file(file);
            let positions = PositionMap::new(&source.text, self.client.encoding);
            (positions, self.documents.find_uri(&source.path))
        })
    }

    fn get_offset(&self, position: Position) -> u32 {
        self.get_file(self.entry).0.get_offset(position) as u32
    }

    fn get_range(&self, span: Span) -> Range {
        self.get_file(span.file).0.get_range(span.to_range())
    }

    fn get_location(&self, span: Span) -> Option<Location> {
        Some(Location { uri: self.get_file(span.file).1.clone()?, range: self.get_range(span) })
    }

    fn collect_locations(&self, spans: Vec<Span>) -> Vec<Location> {
        spans.into_iter().filter_map(|span| self.get_location(span)).collect()
    }
}
