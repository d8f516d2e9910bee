//! The lints: one module for each family of warnings, and the utilities that they share.

mod external_actions;
mod incidental_goals;
mod misspelled_facts;
mod pattern_index;
mod spelling;
mod term_matching;
mod undefined_names;
mod unhandled_events;
mod unhandled_messages;
mod unreachable_rules;
mod variables;
mod warning;
mod warning_candidates;

use std::collections::BTreeSet;

use warning::LintWarning;
use warning_candidates::WarningCandidates;

use super::workspace::Workspace;
use crate::diagnostic::{Diagnostic, FileId};

/// The codes of all lint warnings. `LOADING_CODES` has those of the loading warnings.
pub const CODES: &[&str] = LintWarning::CODES;

/// Runs every lint on `workspace`, and returns the warnings in `reported_files`.
pub(super) fn run_lints(
    workspace: &Workspace,
    reported_files: &BTreeSet<FileId>,
) -> Vec<Diagnostic> {
    let mut candidates = WarningCandidates::default();
    for system in &workspace.systems {
        for module in &system.modules {
            undefined_names::check_undefined_names(workspace, module, &mut candidates);
            misspelled_facts::check_added_facts(workspace, module, &mut candidates);
            unhandled_events::check_raised_events(workspace, module, &mut candidates);
        }
        unhandled_messages::check_sent_messages(workspace, system, &mut candidates);
        external_actions::check_external_actions(workspace, system, &mut candidates);
        for (span, reason) in &system.module_loads {
            let warning = reason.clone().map(|reason| LintWarning::MissingModule { reason });
            candidates.record_result((*span).into(), None, warning);
        }
    }
    let mut warnings: Vec<Diagnostic> =
        candidates.iter_diagnostics(&workspace.files, reported_files).collect();
    let outputs = variables::OutputParameters::from_workspace(workspace);
    let impure = unreachable_rules::ImpurePredicates::from_workspace(workspace);
    for file in reported_files {
        let (document, text) = (&workspace.documents[file], &workspace.files.file(*file).text);
        variables::check_variables(document, text, &outputs, &mut warnings);
        unreachable_rules::check_unreachable_rules(workspace, document, &impure, &mut warnings);
    }
    warnings
}
