//! Several modules may share a file. A warning is reported only if it holds in all of them.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::warning::LintWarning;
use crate::check::symbol_index::NameLocation;
use crate::diagnostic::{Diagnostic, FileId, SourceMap};
use crate::term::Symbol;

#[derive(Default)]
pub(super) struct WarningCandidates(
    IndexMap<(NameLocation, Option<Symbol>), Option<Box<LintWarning>>, FxBuildHasher>,
);

impl WarningCandidates {
    /// Records one module's result for `name` at `location`. `None` suppresses the warning there.
    pub fn record_result(
        &mut self,
        location: NameLocation,
        name: Option<Symbol>,
        warning: Option<LintWarning>,
    ) {
        match warning {
            Some(warning) => {
                _ = self.0.entry((location, name)).or_insert_with(|| Some(Box::new(warning)))
            }
            None => _ = self.0.insert((location, name), None),
        }
    }

    /// Iterates over the unsuppressed warnings in `reported_files`.
    pub fn iter_diagnostics(
        &self,
        files: &SourceMap,
        reported_files: &BTreeSet<FileId>,
    ) -> impl Iterator<Item = Diagnostic> {
        self.0
            .iter()
            .filter(|((location, _), _)| reported_files.contains(&location.enclosing_span.file))
            .filter_map(|((location, name), warning)| {
                Some(warning.as_ref()?.to_diagnostic(
                    name.map_or(location.enclosing_span, |name| location.find_span(name, files)),
                ))
            })
    }
}
