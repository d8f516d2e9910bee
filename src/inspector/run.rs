//! The interface that live and recorded runs share.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::protocol::{
    CommandOutput, EnvironmentView, LiveCommand, ModuleItem, ModuleSummary, OutputItem,
    RunPosition, SourceRange,
};
use crate::agent::Event;
use crate::diagnostic::SourceMap;
use crate::system::Record;
use crate::trace::{Entry, TraceLine};

pub(super) trait InspectedRun {
    /// Returns the name of the entry file.
    fn get_title(&self) -> String;

    /// Returns how many times the files have been loaded.
    fn get_load_count(&self) -> u32 {
        0
    }

    fn get_position(&self) -> RunPosition;

    fn get_files(&self) -> &SourceMap;

    /// Iterates over each agent's root module, followed by its descendants.
    fn iter_modules(&self) -> Box<dyn Iterator<Item = ModuleEntry<'_>> + '_>;

    fn has_agent(&self, name: &str) -> bool;

    fn build_environment_views(&self) -> Vec<EnvironmentView>;

    /// Visits the events of `rounds` up to the current position. Returns whether it visited all.
    fn visit_history(
        &mut self,
        rounds: RangeInclusive<u64>,
        visit: &mut dyn FnMut(EventItem),
    ) -> bool;

    /// Advances the run and visits its events. Returns whether the run can continue.
    fn advance_and_visit_events(
        &mut self,
        mode: AdvanceMode,
        visit: &mut dyn FnMut(EventItem),
        output: &mut CommandOutput,
    ) -> bool;

    /// Runs `round_count` rounds without an observer. Returns whether the run can continue.
    fn run_rounds(&mut self, round_count: u64, output: &mut CommandOutput) -> bool;

    fn seek_round(&mut self, round: u64, output: &mut CommandOutput);

    /// Returns the module that commands apply to, or `None` for a recorded run.
    fn get_selected_module(&self) -> Option<&str> {
        None
    }

    /// Called before each command, with the module that the page has selected.
    fn select_module(&mut self, _module: &str) {}

    fn execute_live_command(&mut self, _: LiveCommand, output: &mut CommandOutput) {
        let text = "A recorded run is read-only.".into();
        output.0.push(OutputItem::Problem { text });
    }

    fn list_breakpoints(&self) -> Vec<SourceRange> {
        Vec::new()
    }
}

#[derive(Clone, Copy)]
pub(super) enum AdvanceMode {
    Transition,
    Round,
    /// To the end of this round, ignoring breakpoints.
    ToRound(u64),
}

/// A module, with the name of its agent.
pub(super) struct ModuleEntry<'a> {
    pub(super) name: &'a str,
    pub(super) agent: &'a str,
    pub(super) has_control: bool,
    pub(super) state: &'a dyn ModuleView,
}

impl ModuleEntry<'_> {
    /// `active` contains the modules that have an event in the current round.
    pub(super) fn build_summary(&self, active: &FxHashSet<&str>) -> ModuleSummary {
        let (plan_count, stuck_count) = self.state.count_plans();
        ModuleSummary {
            name: self.name.into(),
            depth: self.name.strip_prefix(self.agent).unwrap_or_default().matches('.').count(),
            file: self.state.get_file(),
            belief_count: self.state.list_predicates().iter().map(|(_, items)| items.count).sum(),
            goal_count: self.state.list_goals().count,
            plan_count,
            stuck_count,
            is_active: active.contains(self.name),
            has_control: self.has_control,
        }
    }
}

/// Read access to the state of a live or recorded module.
pub(super) trait ModuleView {
    fn get_file(&self) -> Option<u32>;

    /// Returns the clauses of each predicate.
    fn list_predicates(&self) -> Vec<(String, LazyItems<'_>)>;

    fn list_goals(&self) -> LazyItems<'_>;

    /// Returns the number of plans, and the number of stuck plans.
    fn count_plans(&self) -> (usize, usize);

    fn list_plans<'a>(&'a self, files: &'a SourceMap) -> LazyItems<'a>;

    fn list_triggers(&self) -> LazyItems<'_>;
}

/// Items that are formatted only when they are consumed.
pub(super) struct LazyItems<'a> {
    pub(super) count: usize,
    pub(super) items: Box<dyn Iterator<Item = ModuleItem> + 'a>,
}

impl<'a> LazyItems<'a> {
    pub(super) fn new(count: usize, items: impl Iterator<Item = ModuleItem> + 'a) -> LazyItems<'a> {
        LazyItems { count, items: Box::new(items) }
    }
}

/// An event. A live event is formatted only if it is displayed.
pub(super) enum EventItem {
    Live(Record),
    Recorded(Box<TraceLine>),
}

impl EventItem {
    /// Returns `None` if `line` is not an event.
    pub(super) fn from_line(line: TraceLine) -> Option<EventItem> {
        line.entry.is_event().then(|| EventItem::Recorded(Box::new(line)))
    }

    pub(super) fn get_round(&self) -> u64 {
        match self {
            EventItem::Live(record) => record.round,
            EventItem::Recorded(line) => line.round,
        }
    }

    pub(super) fn get_module(&self) -> &str {
        match self {
            EventItem::Live(record) => record.module.as_str(),
            EventItem::Recorded(line) => line.get_module().unwrap_or_default(),
        }
    }

    pub(super) fn to_entry(&self) -> Cow<'_, Entry> {
        match self {
            EventItem::Live(record) => Cow::Owned(Entry::from(&record.event)),
            EventItem::Recorded(line) => Cow::Borrowed(&line.entry),
        }
    }

    /// A cheap filter, which avoids formatting most events for the sequence diagram.
    pub(super) fn may_be_arrow(&self) -> bool {
        use Event::{Broadcast, Delivered, Lost, Sent};
        match self {
            EventItem::Live(record) => {
                matches!(record.event, Sent(_) | Broadcast(_) | Lost(_) | Delivered(_))
            }
            EventItem::Recorded(_) => true,
        }
    }
}
