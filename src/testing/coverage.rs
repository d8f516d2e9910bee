//! Rule coverage over all runs of all tests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::system::System;

/// The rules of every program that was run, keyed by canonical path and byte offset.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    rules: BTreeMap<(PathBuf, u32), CoveredRule>,
    /// Tests in different directories may refer to one file by different paths.
    canonical_paths: FxHashMap<PathBuf, PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CoveredRule {
    /// `goal rule`, `PG-rule`, `PC-rule` or `PR-rule`.
    pub kind: String,
    /// `path:line:column`.
    pub location: String,
    pub first_line: String,
    pub has_fired: bool,
}

impl Coverage {
    pub fn iter_rules(&self) -> impl Iterator<Item = &CoveredRule> {
        self.rules.values()
    }

    /// Adds the rules of a finished run, and marks those whose spans are in `fired_rules`.
    pub(super) fn add_run(&mut self, system: &mut System, fired_rules: &FxHashSet<Span>) {
        let loader = system.get_loader_mut();
        for (file, tree) in loader.iter_programs().flat_map(|program| program.get_files()) {
            let path = &loader.files.file(*file).path;
            let canonical = self.canonical_paths.entry(path.clone());
            let canonical =
                canonical.or_insert_with(|| path.canonicalize().unwrap_or(path.clone()));
            let rules = (tree.pg_rules.iter().map(|rule| ("PG-rule", rule.span)))
                .chain(tree.goal_rules.iter().map(|rule| ("goal rule", rule.span)))
                .chain(tree.pc_rules.iter().map(|rule| ("PC-rule", rule.span)))
                .chain(tree.pr_rules.iter().map(|rule| ("PR-rule", rule.span)));
            for (kind, span) in rules {
                let rule = self.rules.entry((canonical.clone(), span.start)).or_insert_with(|| {
                    let location = loader.files.locate(span).to_string();
                    let first_line =
                        loader.files.text(span).lines().next().unwrap_or_default().trim().into();
                    CoveredRule { kind: kind.into(), location, first_line, has_fired: false }
                });
                rule.has_fired |= fired_rules.contains(&span);
            }
        }
    }
}
