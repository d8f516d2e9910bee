//! Implements [`InspectedRun`] for a trace.

use std::io::{BufRead, Seek};
use std::ops::RangeInclusive;

use serde::Deserialize;

use super::module_view::{build_item, build_plan_item};
use super::protocol::{
    CommandOutput, EnvironmentView, ModuleItem, OutputItem, RunPosition, SourceRange,
};
use super::run::{AdvanceMode, EventItem, InspectedRun, LazyItems, ModuleEntry, ModuleView};
use crate::debug::Playback;
use crate::diagnostic::{FileId, SourceMap};
use crate::system::Drawing;
use crate::trace::{ModuleState, Replay, ReplayAgent, TraceLine};

impl<R: BufRead + Seek> InspectedRun for Playback<R> {
    fn get_title(&self) -> String {
        let entry = self.get_header().entry.map(FileId);
        let file = self.get_files().files().find(|(id, _)| Some(*id) == entry);
        let name = file.and_then(|(_, file)| file.path.file_name());
        name.unwrap_or_default().to_string_lossy().into()
    }

    fn get_position(&self) -> RunPosition {
        let (round, furthest_round) = (self.get_round(), self.get_last_round());
        let end = (round >= furthest_round).then(|| describe_stop_reason(self.get_stop_reason()));
        RunPosition { round, furthest_round, end, ..RunPosition::default() }
    }

    fn get_files(&self) -> &SourceMap {
        Playback::get_files(self)
    }

    fn iter_modules(&self) -> Box<dyn Iterator<Item = ModuleEntry<'_>> + '_> {
        let agents = self.get_replay().agents.iter();
        Box::new(agents.flat_map(|(name, agent)| iter_module_entries(name, agent)))
    }

    fn has_agent(&self, name: &str) -> bool {
        self.get_replay().agents.contains_key(name)
    }

    fn build_environment_views(&self) -> Vec<EnvironmentView> {
        build_environment_views(self.get_replay())
    }

    fn visit_history(
        &mut self,
        rounds: RangeInclusive<u64>,
        visit: &mut dyn FnMut(EventItem),
    ) -> bool {
        let mut visit = |line| EventItem::from_line(line).into_iter().for_each(&mut *visit);
        Playback::visit_history(self, rounds, &mut visit).is_ok()
    }

    fn advance_and_visit_events(
        &mut self,
        mode: AdvanceMode,
        visit: &mut dyn FnMut(EventItem),
        output: &mut CommandOutput,
    ) -> bool {
        let last_round = match mode {
            AdvanceMode::ToRound(round) => round,
            _ => self.get_round().saturating_add(1),
        };
        let mut visit = |line| EventItem::from_line(line).into_iter().for_each(&mut *visit);
        (self.get_round()..last_round)
            .all(|round| seek_and_report_error(self, round + 1, &mut visit, output))
    }

    fn run_rounds(&mut self, round_count: u64, output: &mut CommandOutput) -> bool {
        seek_and_report_error(
            self,
            self.get_round().saturating_add(round_count),
            &mut |_| {},
            output,
        )
    }

    fn seek_round(&mut self, round: u64, output: &mut CommandOutput) {
        seek_and_report_error(self, round, &mut |_| {}, output);
    }
}

/// Seeks to `round`, and reports any error to `output`. Returns whether the run can continue.
fn seek_and_report_error(
    playback: &mut Playback<impl BufRead + Seek>,
    round: u64,
    visit: &mut dyn FnMut(TraceLine),
    output: &mut CommandOutput,
) -> bool {
    let result = playback.seek_round(round, visit);
    let text = result.as_ref().err().map(|error| format!("The trace has changed: {error}"));
    output.0.extend(text.map(|text| OutputItem::Problem { text }));
    result.is_ok() && playback.get_round() < playback.get_last_round()
}

/// Maps the `stop` value of a trace to the status that the page shows.
pub(super) fn describe_stop_reason(stop: Option<&str>) -> String {
    match stop {
        None => "truncated",
        Some("halt") => "halted",
        Some("limit") => "aborted",
        Some("max-cycles") => "stopped",
        Some(stop) => stop,
    }
    .into()
}

pub(super) fn iter_module_entries<'a>(
    agent: &'a str,
    state: &'a ReplayAgent,
) -> impl Iterator<Item = ModuleEntry<'a>> {
    let active_module = state.active_module.as_deref().unwrap_or(agent);
    state.modules.iter().map(move |(name, state)| ModuleEntry {
        name,
        agent,
        has_control: name == active_module,
        state,
    })
}

pub(super) fn build_environment_views(replay: &Replay) -> Vec<EnvironmentView> {
    let views = replay.environments.iter().map(|(name, view)| {
        let drawing = Drawing::deserialize(&view["drawing"]).ok();
        EnvironmentView::new(name, drawing, || view["state"].clone())
    });
    views.collect()
}

impl ModuleView for ModuleState {
    fn get_file(&self) -> Option<u32> {
        self.file
    }

    fn list_predicates(&self) -> Vec<(String, LazyItems<'_>)> {
        let predicates = self.iter_predicates().map(|(predicate, count, clauses)| {
            let items = clauses.map(|clause| build_item(clause.into()));
            (predicate.to_owned(), LazyItems::new(count, items))
        });
        predicates.collect()
    }

    fn list_goals(&self) -> LazyItems<'_> {
        let items = self.iter_goals().map(|goal| build_item(goal.into()));
        LazyItems::new(self.iter_goals().count(), items)
    }

    fn count_plans(&self) -> (usize, usize) {
        (self.plans.len(), self.plans.values().filter(|plan| plan.failure.is_some()).count())
    }

    fn list_plans<'a>(&'a self, files: &'a SourceMap) -> LazyItems<'a> {
        let items = self.plans.iter().map(|(number, plan)| ModuleItem {
            status: plan.failure.as_ref().map(|_| "stuck".into()),
            location: plan.origin.and_then(|span| SourceRange::new(files, span.into())),
            ..build_plan_item(*number, plan.goal.as_deref(), plan.to_text())
        });
        LazyItems::new(self.plans.len(), items)
    }

    fn list_triggers(&self) -> LazyItems<'_> {
        let to_item =
            |text| ModuleItem { status: Some("unread".into()), subject: None, ..build_item(text) };
        let texts = self.pending_triggers.iter().map(ToString::to_string);
        LazyItems::new(self.pending_triggers.len(), texts.map(to_item))
    }
}
