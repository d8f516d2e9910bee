//! The documents that are open in the editor. Their text overrides the files on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gen_lsp_types::{Diagnostic, TextDocumentContentChangeEvent as Change, TextDocumentItem, Uri};
use url::Url;

use super::positions::{PositionEncoding, PositionMap};
use crate::check::{self, Analysis};
use crate::program::{LoadedSource, ReadError, SourceProvider};
use crate::runtime::Disk;
use crate::syntax::FileType;

pub(super) struct OpenDocument {
    pub uri: Uri,
    pub version: i32,
    pub path: PathBuf,
    text: Arc<str>,
    /// Editors tag every `.pl` file as Perl. It is treated as Prolog if an agent program loads it.
    pub is_tagged_as_perl: bool,
    /// `None` after any change that may affect the analysis.
    pub analysis: Option<Analysis>,
    /// The diagnostics last sent to the client for this version.
    pub published: Option<Vec<Diagnostic>>,
}

impl OpenDocument {
    pub fn new(item: TextDocumentItem) -> OpenDocument {
        let url = Url::parse(&item.uri.0).ok().filter(|url| url.scheme() == "file");
        let file_path = url.and_then(|url| url.to_file_path().ok());
        // An unsaved buffer has a name but no directory.
        let mut path = file_path.unwrap_or_else(|| item.uri.0.replace(['/', '\\'], " ").into());
        if !FileType::matches_any_type(FileType::LOADABLE, &path) {
            let language = item.language_id.to_string();
            let mut extensions =
                FileType::LOADABLE.iter().map(|file_type| file_type.get_extension());
            let default = FileType::PROGRAMS[0].get_extension();
            let extension = extensions.find(|extension| language.ends_with(extension));
            path.add_extension(extension.unwrap_or(default));
        }
        OpenDocument {
            is_tagged_as_perl: item.language_id.to_string() == "perl",
            uri: item.uri,
            version: item.version,
            path,
            text: item.text.into(),
            analysis: None,
            published: None,
        }
    }

    pub fn apply_change(&mut self, change: Change, encoding: PositionEncoding) {
        self.published = None;
        self.text = match change {
            Change::TextDocumentContentChangeWholeDocument(whole) => whole.text.into(),
            Change::TextDocumentContentChangePartial(part) => {
                let lines = PositionMap::new(&self.text, encoding);
                let (start, end) =
                    (lines.get_offset(part.range.start), lines.get_offset(part.range.end));
                [&self.text[..start], &part.text, &self.text[end.max(start)..]].concat().into()
            }
        };
    }

    /// Returns the entries of the document's directory.
    pub fn list_siblings(&self) -> Vec<PathBuf> {
        let entries = self.path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    }
}

/// Ordered by last edit, the most recent at the end.
#[derive(Default)]
pub(super) struct OpenDocuments(pub Vec<OpenDocument>);

impl OpenDocuments {
    pub fn find_index(&self, uri: &Uri) -> Option<usize> {
        self.0.iter().position(|document| document.uri == *uri)
    }

    pub fn remove_document(&mut self, uri: &Uri) -> Option<OpenDocument> {
        Some(self.0.remove(self.find_index(uri)?))
    }

    pub fn invalidate_analyses(&mut self) {
        self.0.iter_mut().for_each(|document| document.analysis = None);
    }

    pub fn analyze_document(&self, document: &OpenDocument) -> Analysis {
        let overlay = Overlay(
            self.0.iter().map(|open| (canonicalize_path(&open.path), open.text.clone())).collect(),
        );
        let path = &document.path;
        let neighbours = if path.is_absolute() { check::find_neighbours(path) } else { Vec::new() };
        Analysis::new(overlay, path, &neighbours)
    }

    /// Returns the URI of `path`. For an open document, this is the exact URI that the client sent.
    pub fn find_uri(&self, path: &Path) -> Option<Uri> {
        let canonical_path = canonicalize_path(path);
        match self.0.iter().find(|document| canonicalize_path(&document.path) == canonical_path) {
            Some(document) => Some(document.uri.clone()),
            // Parsing the URL again removes `..` segments.
            None => Some(Uri(Url::parse(Url::from_file_path(path).ok()?.as_str()).ok()?.into())),
        }
    }
}

fn canonicalize_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Reads open documents from memory, by canonical path, and all other files from disk.
struct Overlay(BTreeMap<PathBuf, Arc<str>>);

impl SourceProvider for Overlay {
    fn read_source(&self, path: &Path) -> Result<LoadedSource, ReadError> {
        let identity = canonicalize_path(path);
        if let Some(text) = self.0.get(&identity) {
            return Ok(LoadedSource { path: path.into(), identity, text: text.to_string() });
        }
        let source = Disk::default().read_source(path)?;
        let text = self.0.get(&source.identity).map_or(source.text, |open| open.to_string());
        Ok(LoadedSource { text, ..source })
    }
}
