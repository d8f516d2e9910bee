//! Builds the rows of the log and the sequence diagram, searching backwards from the current round.

use std::time::{Duration, Instant};

use super::event_cache::{EventCache, MAX_EVENTS};
use super::protocol::{
    EventCursor, EventRow, EventTopic, MAX_ITEM_LENGTH, RowPage, SourceRange, ViewState,
};
use super::run::{EventItem, InspectedRun};
use crate::diagnostic::{SourceMap, truncate_text};
use crate::trace::Entry;
use crate::trace::entry::TraceTrigger;

/// The row limits per page. The diagram's limit is lower, since each arrow may add two lifelines.
const MAX_LOG_ROWS: usize = 100;
const MAX_ARROWS: usize = 60;
/// The maximum number of events that are formatted for one view model.
const MAX_FORMATTED_EVENTS: usize = 20_000;
/// After this time, a search for earlier rows returns its partial result and a cursor.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(700);

pub(super) fn find_latest_rows(
    run: &dyn InspectedRun,
    cache: &EventCache,
    view: &ViewState,
) -> RowPage {
    let mut rows = Vec::new();
    let before =
        search_rows(run, cache, cache.get_events().len(), view, MAX_FORMATTED_EVENTS, &mut rows);
    rows.reverse();
    RowPage { rows, before }
}

/// Returns the page of rows that precedes `cursor`.
pub(super) fn find_earlier_rows(
    run: &mut dyn InspectedRun,
    cursor: EventCursor,
    view: &ViewState,
) -> RowPage {
    let (start_time, mut window) = (Instant::now(), EventCache::compute_window(run));
    let (mut rows, mut before) = (Vec::new(), Some(cursor));
    while let Some((round, index)) = before.filter(|_| rows.len() < get_row_limit(view)) {
        let cache = EventCache::fetch_rounds(run, round.saturating_sub(window)..=round);
        if cache.get_first_round().is_none() {
            break;
        }
        let event_count = cache.get_events().len();
        let end = index.map_or(event_count, |index| {
            cache.find_round_start(round).saturating_add(index).min(event_count)
        });
        before = search_rows(run, &cache, end, view, usize::MAX, &mut rows);
        if start_time.elapsed() > SEARCH_TIMEOUT {
            break;
        }
        // Doubles the number of rounds that fitted in the cache.
        window = (round - cache.get_first_round().unwrap_or(0).min(round)).max(1).saturating_mul(2);
    }
    rows.reverse();
    RowPage { rows, before }
}

fn get_row_limit(view: &ViewState) -> usize {
    if view.shows_messages { MAX_ARROWS } else { MAX_LOG_ROWS }
}

/// Appends to `rows`, latest first, the events before index `end`. Returns the cursor to resume at.
fn search_rows(
    run: &dyn InspectedRun,
    cache: &EventCache,
    end: usize,
    view: &ViewState,
    mut event_budget: usize,
    rows: &mut Vec<EventRow>,
) -> Option<EventCursor> {
    let is_selected = |module: &str| !view.only_this_module || module == view.module;
    for (index, event) in cache.get_events().range(..end).enumerate().rev() {
        if !if view.shows_messages { event.may_be_arrow() } else { is_selected(event.get_module()) }
        {
            continue;
        }
        if rows.len() >= get_row_limit(view) || event_budget == 0 {
            let round = event.get_round();
            return Some((round, Some(index + 1 - cache.find_round_start(round))));
        }
        event_budget -= 1;
        let row = if view.shows_messages {
            build_arrow_row(event, |name| run.has_agent(name)).filter(|row| {
                is_selected(&row.module) || row.to.as_deref().is_some_and(is_selected)
            })
        } else {
            build_log_row(event, view.topic, run.get_files())
        };
        rows.extend(
            row.filter(|row| view.log_filter.matches_text(&format!("{} {}", row.module, row.text))),
        );
    }
    rows.extend(cache.get_truncated_round().filter(|_| !view.shows_messages).map(|round| {
        EventRow {
            round,
            module: String::new(),
            to: None,
            text: format!("Only the last {MAX_EVENTS} events of this round are listed."),
            topic: EventTopic::Problems,
            is_transition: false,
            location: None,
        }
    }));
    cache.get_first_round()?.checked_sub(1).map(|round| (round, None))
}

/// Returns `None` if `selected_topic` is set and `event` has another topic.
pub(super) fn build_log_row(
    event: &EventItem,
    selected_topic: Option<EventTopic>,
    files: &SourceMap,
) -> Option<EventRow> {
    let entry = event.to_entry();
    let topic = Some(classify_entry(&entry))
        .filter(|topic| selected_topic.is_none_or(|selected| selected == *topic))?;
    Some(EventRow {
        round: event.get_round(),
        module: event.get_module().into(),
        to: None,
        text: truncate_text(entry.to_string(), MAX_ITEM_LENGTH),
        topic,
        is_transition: entry.is_transition(),
        location: entry.get_span().and_then(|span| SourceRange::new(files, span)),
    })
}

fn classify_entry(entry: &Entry) -> EventTopic {
    use Entry::*;
    match entry {
        Printed { .. } | Wrote { .. } => EventTopic::Output,
        QueryError { .. } | Warned { .. } | Failed { .. } | TryFailed { .. } | Lost { .. } => {
            EventTopic::Problems
        }
        Taken { wanted: false, .. } | Refused { .. } => EventTopic::Problems,
        Acted { .. } | Called { .. } | Waiting { .. } | PlanFound { .. } => EventTopic::Actions,
        Answered { .. } => EventTopic::Actions,
        PlanCreated { .. } | PlanRevised { .. } | PlanEnded { .. } => EventTopic::Plans,
        BeliefAdded { .. } | BeliefRemoved(_) | ReliedOn { .. } => EventTopic::Beliefs,
        GoalAdopted { .. } | GoalDropped { .. } | GoalAchieved { .. } => EventTopic::Goals,
        GoalRuleApplied { .. } | GoalSuspended { .. } | GoalResumed { .. } => EventTopic::Goals,
        Delivered(TraceTrigger::Event { .. })
        | Taken { trigger: TraceTrigger::Event { .. }, .. } => EventTopic::Events,
        Sent { .. } | Broadcast { .. } | Delivered(_) | Taken { .. } => EventTopic::Messages,
        _ => EventTopic::Modules,
    }
}

/// An agent's message is drawn when it is sent; an event or external message when it is delivered.
pub(super) fn build_arrow_row(
    event: &EventItem,
    is_agent: impl Fn(&str) -> bool,
) -> Option<EventRow> {
    let (entry, module) = (event.to_entry(), event.get_module());
    let is_external =
        |sender: &str| !is_agent(sender) && !sender.split('.').next().is_some_and(&is_agent);
    let (from, to, text) = match &*entry {
        Entry::Sent { receiver, message } => (module, receiver.as_str(), message.to_string()),
        Entry::Lost { receiver, message } => (module, &**receiver, format!("lost: {message}")),
        Entry::Broadcast { message } => (module, "(all)", message.to_string()),
        Entry::Delivered(TraceTrigger::Event { term, environment }) => {
            (&**environment, module, term.clone())
        }
        Entry::Delivered(TraceTrigger::Message { message }) if is_external(&message.sender) => {
            (&*message.sender, module, message.to_string())
        }
        _ => return None,
    };
    Some(EventRow {
        round: event.get_round(),
        module: from.into(),
        to: Some(to.into()),
        text: truncate_text(text, MAX_ITEM_LENGTH),
        topic: classify_entry(&entry),
        is_transition: false,
        location: None,
    })
}
