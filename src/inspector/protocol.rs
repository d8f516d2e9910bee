//! The JSON protocol between the page and the server. `page/types.d.ts` is generated from it.

use serde::{Deserialize, Serialize};

use crate::debug::Explanation;
use crate::debug::view::SourceLine;
use crate::diagnostic::{FileId, SourceMap, Span};
use crate::system::Drawing;

/// The maximum number of characters of a term, plan or sentence that is sent to the page.
pub(super) const MAX_ITEM_LENGTH: usize = 1000;
/// The default and the maximum of `ViewState::row_limit`.
const ROW_LIMIT_RANGE: std::ops::RangeInclusive<usize> = 50..=3200;

#[derive(Deserialize)]
pub(super) struct PageRequest {
    pub(super) command: PageCommand,
    #[serde(default)]
    pub(super) view: ViewState,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "do", rename_all = "kebab-case")]
pub(super) enum PageCommand {
    Refresh,
    Step,
    NextTransition,
    /// Runs at full speed for one time slice.
    Run,
    GoTo {
        round: u64,
    },
    Source {
        file: u32,
    },
    Earlier {
        before: EventCursor,
    },
    #[serde(untagged)]
    Live(LiveCommand),
}

/// A command that only a live run supports.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "do", rename_all = "kebab-case")]
pub(super) enum LiveCommand {
    /// Executes `text` as REPL input.
    Execute { text: String },
    /// Sets or clears a breakpoint.
    Break { file: u32, line: usize },
    /// Adds an entity of this `kind` to a cell, or clears the cell if `kind` is `None`.
    #[serde(rename_all = "camelCase")]
    Edit {
        environment: String,
        kind: Option<String>,
        x: u32,
        y: u32,
        /// Whether the user has confirmed that the changes of later rounds are discarded.
        #[serde(default)]
        discards_later_changes: bool,
    },
}

/// The page's selection and filters.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ViewState {
    pub(super) module: String,
    pub(super) agent_filter: TextFilter,
    pub(super) belief_filter: TextFilter,
    row_limit: usize,
    /// Selects the arrows of the sequence diagram instead of the rows of the log.
    pub(super) shows_messages: bool,
    pub(super) log_filter: TextFilter,
    pub(super) topic: Option<EventTopic>,
    pub(super) only_this_module: bool,
    /// The first visible column and row of a large grid.
    pub(super) grid_origin: [u32; 2],
}

impl ViewState {
    /// Returns the row limit for one predicate, or for the goals, plans or messages.
    pub(super) fn get_row_limit(&self) -> usize {
        self.row_limit.clamp(*ROW_LIMIT_RANGE.start(), *ROW_LIMIT_RANGE.end())
    }
}

/// Words that a text must all contain.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct TextFilter(Vec<String>);

impl TextFilter {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches_text(&self, text: &str) -> bool {
        self.0.iter().all(|word| text.contains(word))
    }
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct ViewModel {
    pub(super) title: String,
    /// Increases when the files are reloaded.
    pub(super) load_count: u32,
    /// The number and path of each file.
    pub(super) files: Vec<(u32, String)>,
    pub(super) is_live: bool,
    pub(super) position: RunPosition,
    /// Whether the command advanced the run without reaching a pause.
    pub(super) can_continue: bool,
    pub(super) modules: Vec<ModuleSummary>,
    pub(super) omitted_module_count: usize,
    pub(super) selected: Option<ModuleSummary>,
    pub(super) items: Vec<ModuleItem>,
    pub(super) environments: Vec<EnvironmentView>,
    pub(super) rows: RowPage,
    pub(super) breakpoints: Vec<SourceRange>,
    pub(super) output: CommandOutput,
    pub(super) source: Option<SourceText>,
    pub(super) earlier: Option<RowPage>,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct RunPosition {
    /// The number of completed rounds.
    pub(super) round: u64,
    pub(super) is_inside_round: bool,
    pub(super) furthest_round: u64,
    /// Why the run has ended, if it has.
    pub(super) end: Option<String>,
    /// The user's changes, each with the round after which it was made.
    pub(super) changes: Vec<(u64, String)>,
}

impl RunPosition {
    /// Returns the round whose changes are marked.
    pub(super) fn get_current_round(&self) -> u64 {
        self.round + u64::from(self.is_inside_round)
    }
}

/// A module in the list of agents.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct ModuleSummary {
    pub(super) name: String,
    /// The number of its ancestors.
    pub(super) depth: usize,
    pub(super) file: Option<u32>,
    pub(super) belief_count: usize,
    pub(super) goal_count: usize,
    pub(super) plan_count: usize,
    pub(super) stuck_count: usize,
    pub(super) is_active: bool,
    pub(super) has_control: bool,
}

/// A belief, goal, plan, message or event, or a step executed in the current round.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub(super) struct ModuleItem {
    pub(super) section: ItemSection,
    pub(super) text: String,
    /// A belief's predicate, or a plan's number and goal instance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) change: Option<ItemChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) location: Option<SourceRange>,
    /// The argument for `:why` or `:whynot`, which also identifies the item in events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<String>,
    /// If set, this item is a placeholder for that many omitted items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) omitted_count: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum ItemSection {
    #[default]
    Beliefs,
    Goals,
    Plans,
    Messages,
    Steps,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum ItemChange {
    Added,
    Removed,
    Advanced,
}

/// A range of source text as 1-based `[line, column]` pairs. `end` is exclusive.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct SourceRange {
    file: u32,
    name: String,
    start: [usize; 2],
    end: [usize; 2],
}

impl SourceRange {
    /// Returns `None` if `span` is in user input.
    pub(super) fn new(files: &SourceMap, span: Span) -> Option<SourceRange> {
        SourceLine::from_span(files, span)?;
        let (start, end) = (files.locate(span), files.locate(Span { start: span.end, ..span }));
        Some(SourceRange {
            file: span.file.0,
            name: start.path.file_name().unwrap_or_default().to_string_lossy().into(),
            start: [start.line, start.column],
            end: [end.line, end.column],
        })
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct EnvironmentView {
    pub(super) name: String,
    pub(super) drawing: Option<Drawing>,
    /// The state as text, if there is no `drawing`.
    pub(super) state: Option<String>,
}

impl EnvironmentView {
    pub(super) fn new(
        name: &str,
        drawing: Option<Drawing>,
        get_state: impl FnOnce() -> serde_json::Value,
    ) -> EnvironmentView {
        let state = drawing.is_none().then(|| match get_state() {
            serde_json::Value::Null => "The state at this round is not available.".into(),
            state => crate::diagnostic::truncate_text(format!("{state:#}"), 20 * MAX_ITEM_LENGTH),
        });
        EnvironmentView { name: name.into(), drawing, state }
    }
}

/// A round, and the index of an event in it or `None` for its end.
pub(super) type EventCursor = (u64, Option<usize>);

/// The latest rows that match the filters, oldest first.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct RowPage {
    pub(super) rows: Vec<EventRow>,
    /// The events before this cursor have not been searched.
    pub(super) before: Option<EventCursor>,
}

/// A line of the log, or an arrow of the sequence diagram.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub(super) struct EventRow {
    pub(super) round: u64,
    /// The module of the event, or the source of the arrow.
    pub(super) module: String,
    /// The target of the arrow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) to: Option<String>,
    pub(super) text: String,
    pub(super) topic: EventTopic,
    pub(super) is_transition: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) location: Option<SourceRange>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum EventTopic {
    Output,
    Problems,
    Actions,
    Plans,
    Beliefs,
    Goals,
    Messages,
    Events,
    Modules,
}

/// The REPL's output for one command.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct CommandOutput(pub(super) Vec<OutputItem>);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum OutputItem {
    Line { text: String },
    Problem { text: String },
    Finding { text: String, location: Option<SourceRange>, because: Vec<OutputItem> },
}

impl OutputItem {
    pub(super) fn new(explanation: &Explanation, files: &SourceMap) -> OutputItem {
        let reasons = explanation.because.iter();
        OutputItem::Finding {
            text: explanation.finding.to_string(),
            location: explanation.span.and_then(|span| SourceRange::new(files, span)),
            because: reasons.map(|reason| OutputItem::new(reason, files)).collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct SourceText {
    path: String,
    text: String,
}

impl SourceText {
    pub(super) fn new(files: &SourceMap, file: u32) -> Option<SourceText> {
        let source = files.files().find(|entry| entry.0 == FileId(file))?.1;
        let text = source.text[source.get_line_starts()[0] as usize..].into();
        Some(SourceText { path: source.path.display().to_string(), text })
    }
}

/// `DUAPL_UPDATE=1` rewrites the file.
#[test]
fn typescript_declarations_are_up_to_date() {
    use ts_rs::TS;

    use crate::system::{self, Colour, Thing};

    let config = ts_rs::Config::new().with_large_int("number");
    let mut expected = String::from(
        "// Generated from `protocol.rs` by `DUAPL_UPDATE=1 cargo test --lib typescript`.\n",
    );
    macro_rules! declare_types {
        ($($type:ty),*) => { $(expected += &format!("export {}\n", <$type>::decl(&config));)* };
    }
    declare_types!(PageCommand, LiveCommand, ViewState, TextFilter, ViewModel, RunPosition);
    declare_types!(
        ModuleSummary,
        ModuleItem,
        ItemSection,
        ItemChange,
        SourceRange,
        EnvironmentView
    );
    declare_types!(RowPage, EventRow, EventTopic, CommandOutput, OutputItem, SourceText);
    declare_types!(Drawing, Thing, system::Look, Colour);
    // Strips the doc comments, so that each declaration is one line.
    while let Some((start, end)) = expected.find("\n/**").zip(expected.find("*/\n")) {
        expected.replace_range(start..end + "*/\n".len(), "");
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/inspector/page/types.d.ts");
    if std::env::var_os("DUAPL_UPDATE").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    let actual = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(actual == expected, "`{path}` is stale: run this test with DUAPL_UPDATE=1");
}
