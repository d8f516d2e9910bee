//! Exports a recorded run as one HTML file.
//!
//! The file contains the view model data of every round, so the page replays nothing. A list that
//! changes between rounds is stored as a [`DeltaList`].

use std::io::{self, BufRead, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::module_view::build_module_items;
use super::protocol::{EventRow, SourceText, TextFilter};
use super::run::{EventItem, InspectedRun};
use super::{event_rows, page, recorded};
use crate::debug::Playback;
use crate::diagnostic::{FileId, SourceMap};
use crate::runtime::{Limits, Stop, drive};
use crate::system::{Observer, Record, System};
use crate::trace::{Entry, Recorder, TraceError, TraceLine};

/// The maximum number of events in an archive. A round without events counts as one.
pub const MAX_ARCHIVE_EVENTS: usize = 200_000;
/// The maximum size of the module and environment states in an archive.
const MAX_ARCHIVE_BYTES: usize = 50 << 20;
/// The maximum number of items per predicate or section.
const MAX_ROWS: usize = 500;

/// Why a run cannot be exported.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the error messages document the variants")]
pub enum ArchiveError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("the trace ends before its first round")]
    Empty,
    #[error(
        "by round {0} the run is too large for one page; end it earlier with `--max-cycles`, or \
         open it without `--html`"
    )]
    TooLarge(u64),
    #[error(transparent)]
    Serialization(#[from] serde_json::Error),
}

/// Runs `system` and returns its trace. Stops once the run is too large for [`render_archive`].
pub fn record_run(
    system: &mut System,
    entry: Option<FileId>,
    limits: Limits,
) -> io::Result<(Vec<u8>, Stop)> {
    let interrupt = system.settings().interrupt.clone();
    let counter = EventCounter { event_count: 0, is_round_empty: true, interrupt };
    let mut observers = (Recorder::new(Vec::new(), system, entry), counter);
    let stop = drive(system, limits, &mut observers, |_, (_, counter)| {
        counter.event_count += usize::from(std::mem::replace(&mut counter.is_round_empty, true));
        (counter.event_count > MAX_ARCHIVE_EVENTS).then_some(Stop::MaxRounds)
    });
    let (recorder, counter) = observers;
    let trace = recorder.finish(&stop)?;
    Ok((trace, if counter.event_count > MAX_ARCHIVE_EVENTS { Stop::MaxRounds } else { stop }))
}

/// Interrupts a round in which the run becomes too large, since that round may never end.
struct EventCounter {
    event_count: usize,
    is_round_empty: bool,
    interrupt: Arc<AtomicBool>,
}

impl Observer for EventCounter {
    fn observe(&mut self, _: &Record, _: &SourceMap) {
        (self.event_count, self.is_round_empty) = (self.event_count + 1, false);
        if self.event_count > MAX_ARCHIVE_EVENTS {
            self.interrupt.store(true, Ordering::Relaxed);
        }
    }
}

/// Returns the HTML page for `trace`, up to `last_round`.
pub fn render_archive(trace: impl BufRead + Seek, last_round: u64) -> Result<String, ArchiveError> {
    let (mut event_count, mut rounds, mut is_truncated) = (0, vec![0], false);
    let playback = Playback::new(trace, |round| {
        is_truncated = round.number > last_round;
        if !is_truncated {
            event_count += round.lines.iter().filter(|line| line.entry.is_event()).count().max(1);
            rounds.push(round.number);
        }
        !is_truncated && event_count <= MAX_ARCHIVE_EVENTS
    });
    let mut playback = playback?.ok_or(ArchiveError::Empty)?;
    if is_truncated {
        playback.stop_after_round(last_round);
    }
    let files = playback.get_files();
    let mut archive = Archive {
        title: playback.get_title(),
        last_round: playback.get_last_round(),
        end: recorded::describe_stop_reason(playback.get_stop_reason()),
        files: files.files().map(|(file, _)| SourceText::new(files, file.0)).collect(),
        ..Archive::default()
    };
    let mut lines = Vec::new();
    playback.visit_history(0..=0, &mut |line| lines.push(line))?;
    if event_count + lines.iter().filter(|line| line.entry.is_event()).count() > MAX_ARCHIVE_EVENTS
    {
        return Err(ArchiveError::TooLarge(rounds.pop().unwrap_or_default()));
    }
    // Each recorded round is followed by one in which its change marks are cleared.
    let mut rounds: Vec<u64> =
        rounds.iter().flat_map(|round| [*round, round.saturating_add(1)]).collect();
    rounds.dedup();
    rounds.retain(|round| *round <= archive.last_round);
    for round in rounds {
        playback.seek_round(round.saturating_sub(1).max(playback.get_round()), &mut |_| {})?;
        playback.seek_round(round, &mut |line| lines.push(line))?;
        archive.add_round(&playback, std::mem::take(&mut lines))?;
        if archive.byte_count > MAX_ARCHIVE_BYTES {
            return Err(ArchiveError::TooLarge(round));
        }
    }
    Ok(page::render_standalone_page(&serde_json::to_string(&archive)?))
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Archive {
    title: String,
    last_round: u64,
    end: String,
    files: Vec<Option<SourceText>>,
    /// For each agent: each module's summary, followed by its items.
    #[serde(serialize_with = "serialize_values")]
    agents: IndexMap<String, DeltaList>,
    /// Each environment without its entities, followed by those entities.
    environments: DeltaList,
    log: Vec<EventRow>,
    messages: Vec<EventRow>,
    /// The agents that have change marks from the latest round.
    #[serde(skip)]
    marked_agents: IndexSet<String>,
    #[serde(skip)]
    byte_count: usize,
}

fn serialize_values<S: serde::Serializer>(
    map: &IndexMap<String, DeltaList>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map.values())
}

impl Archive {
    fn add_round(
        &mut self,
        playback: &Playback<impl BufRead + Seek>,
        lines: Vec<TraceLine>,
    ) -> serde_json::Result<()> {
        let (replay, files) = (playback.get_replay(), playback.get_files());
        for name in replay.agents.keys().skip(self.agents.len()) {
            self.agents.insert(name.clone(), DeltaList::default());
        }
        if lines.iter().any(|line| matches!(line.entry, Entry::Environment { .. })) {
            let mut rows = Vec::new();
            for mut environment in recorded::build_environment_views(replay) {
                let things =
                    environment.drawing.as_mut().map(|drawing| std::mem::take(&mut drawing.things));
                rows.push(to_raw_value(&environment)?);
                for thing in things.unwrap_or_default() {
                    rows.push(to_raw_value(&thing)?);
                }
            }
            self.byte_count += self.environments.add_version(replay.round, rows);
        }
        let changed_agents = lines.iter().filter_map(|line| line.agent.clone()).collect();
        let mut stale_agents = std::mem::replace(&mut self.marked_agents, changed_agents);
        stale_agents.extend(self.marked_agents.iter().cloned());
        let events: Vec<_> = lines.into_iter().filter_map(EventItem::from_line).collect();
        let mut events_by_module = FxHashMap::<&str, Vec<&EventItem>>::default();
        for event in &events {
            events_by_module.entry(event.get_module()).or_default().push(event);
            self.log.extend(event_rows::build_log_row(event, None, files));
            self.messages
                .extend(event_rows::build_arrow_row(event, |name| playback.has_agent(name)));
        }
        let active: FxHashSet<&str> = events_by_module.keys().copied().collect();
        for (name, agent) in
            stale_agents.iter().filter_map(|name| replay.agents.get_key_value(name))
        {
            let mut rows = Vec::new();
            for module in recorded::iter_module_entries(name, agent) {
                rows.push(to_raw_value(&module.build_summary(&active))?);
                let events = events_by_module.get(module.name).into_iter().flatten().copied();
                let filter = TextFilter::default();
                for item in build_module_items(module.state, events, files, &filter, MAX_ROWS) {
                    rows.push(to_raw_value(&item)?);
                }
            }
            self.byte_count +=
                self.agents.entry(name.clone()).or_default().add_version(replay.round, rows);
        }
        Ok(())
    }
}

/// A delta-encoded list: for each round in which it changes, the segments of the new version.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct DeltaList {
    versions: Vec<(u64, Vec<DeltaSegment>)>,
    /// The index of each row in the latest version.
    #[serde(skip)]
    row_indexes: FxHashMap<Box<str>, usize>,
    #[serde(skip)]
    length: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DeltaSegment {
    /// The rows `start..end` of the previous version.
    Kept(usize, usize),
    New(Box<RawValue>),
}

impl DeltaList {
    /// Returns the approximate number of bytes added.
    fn add_version(&mut self, round: u64, rows: Vec<Box<RawValue>>) -> usize {
        let row_indexes = rows.iter().map(|row| row.get().into()).zip(0..).collect();
        let old_indexes = std::mem::replace(&mut self.row_indexes, row_indexes);
        let old_length = std::mem::replace(&mut self.length, rows.len());
        let (mut segments, mut byte_count) = (Vec::new(), 0);
        for row in rows {
            match (old_indexes.get(row.get()), segments.last_mut()) {
                (Some(index), Some(DeltaSegment::Kept(_, end))) if index == end => *end += 1,
                (Some(index), _) => segments.push(DeltaSegment::Kept(*index, index + 1)),
                (None, _) => {
                    byte_count += row.get().len();
                    segments.push(DeltaSegment::New(row));
                }
            }
        }
        if matches!(segments[..], [DeltaSegment::Kept(0, end)] if end == old_length) {
            return 0;
        }
        byte_count += 10 * segments.len();
        self.versions.push((round, segments));
        byte_count
    }
}
