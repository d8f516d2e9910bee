//! Reports raised events that match no rule of their module.

use rustc_hash::FxHashMap;

use super::pattern_index::PatternIndex;
use super::term_matching::may_match;
use super::warning::LintWarning;
use super::warning_candidates::WarningCandidates;
use crate::check::symbol_index::{NameKind, NameRole};
use crate::check::workspace::{AnalyzedModule, Workspace};
use crate::syntax::{BuiltInProcedure, Language};
use crate::term::Term;

pub(super) fn check_raised_events(
    workspace: &Workspace,
    module: &AnalyzedModule,
    candidates: &mut WarningCandidates,
) {
    let mut raised = workspace.iter_calls(&module.files, BuiltInProcedure::Raise).peekable();
    if module.language != Language::TwoApl || raised.peek().is_none() {
        return;
    }
    let get_name = |event: &Term| event.functor().map(|functor| functor.name);
    let (mut heads, mut first_by_name) = (PatternIndex::default(), FxHashMap::default());
    for head in workspace.iter_occurrences(module) {
        if let (NameKind::Procedure, NameRole::Defines, Some(("event", [event, source]))) =
            (head.kind, head.role, head.term.parts())
        {
            heads.insert_pattern(event, (event, source));
            first_by_name.entry(get_name(event)).or_insert(head.location.enclosing_span);
        }
    }
    let (self_atom, is_partial) =
        (Term::atom("self"), workspace.may_define_unparsed(module, "event"));
    for (arguments, span) in raised {
        let event = &arguments[0];
        let is_handled = heads
            .has_match(event, |head| may_match(head.0, event) && may_match(head.1, &self_atom));
        let closest = first_by_name.get(&get_name(event)).copied();
        let warning =
            (!is_handled && !is_partial).then_some(LintWarning::UnhandledEvent { closest });
        candidates.record_result(span.into(), None, warning);
    }
}
