//! Lists a module's goals, plans, messages and beliefs, and marks the current round's changes.

use indexmap::IndexMap;

use super::protocol::{
    ItemChange, ItemSection, MAX_ITEM_LENGTH, ModuleItem, SourceRange, TextFilter,
};
use super::run::{EventItem, LazyItems, ModuleView};
use crate::diagnostic::{SourceMap, truncate_text};
use crate::trace::Entry;
use crate::trace::entry::TraceEnding;

/// Only this many of the latest events of one module and round are marked.
const MAX_MARKED_EVENTS: usize = 2000;
/// The row limit for all beliefs, as a multiple of the limit for one predicate.
const BELIEF_ROW_FACTOR: usize = 10;

/// Builds an item whose `subject` is `text`, unless `text` has to be truncated.
pub(super) fn build_item(text: String) -> ModuleItem {
    let subject = (text.len() <= MAX_ITEM_LENGTH).then(|| text.clone());
    ModuleItem { text: truncate_text(text, MAX_ITEM_LENGTH), subject, ..ModuleItem::default() }
}

pub(super) fn build_plan_item(
    number: u64,
    goal_instance: Option<&str>,
    text: String,
) -> ModuleItem {
    let subject = format!("plan {number}");
    let label = goal_instance
        .map_or(subject.clone(), |goal_instance| format!("{subject} for {goal_instance}"));
    ModuleItem {
        label: Some(truncate_text(label, MAX_ITEM_LENGTH)),
        subject: Some(subject),
        ..build_item(text)
    }
}

fn build_omission_item(count: usize) -> Option<ModuleItem> {
    (count > 0).then(|| ModuleItem { omitted_count: Some(count), ..ModuleItem::default() })
}

/// Maps the subject of each changed item in one list to its change and, if removed, its status.
#[derive(Default)]
struct ChangeMarks(IndexMap<String, (ItemChange, Option<&'static str>)>);

impl ChangeMarks {
    /// An addition and a removal in the same round cancel out, unless the removal has a `status`.
    fn record_change(&mut self, subject: &str, change: ItemChange, status: Option<&'static str>) {
        match (self.0.get(subject).map(|entry| entry.0), change) {
            (Some(ItemChange::Added), ItemChange::Advanced) => {}
            (Some(ItemChange::Removed), ItemChange::Added) => _ = self.0.swap_remove(subject),
            (Some(ItemChange::Added), ItemChange::Removed) if status.is_none() => {
                self.0.swap_remove(subject);
            }
            _ => _ = self.0.insert(subject.into(), (change, status)),
        }
    }

    /// Returns up to `row_limit` changed or removed items that would otherwise be omitted, followed
    /// by the first `row_limit` items that match `filter`.
    fn mark_items(
        mut self,
        source: LazyItems<'_>,
        filter: &TextFilter,
        row_limit: usize,
    ) -> Vec<ModuleItem> {
        let mut rest = source.items.filter(|item| filter.matches_text(&item.text));
        let mut items: Vec<ModuleItem> = rest.by_ref().take(row_limit).collect();
        let mut omitted_count =
            if filter.is_empty() { source.count - items.len() } else { rest.count() };
        for item in &mut items {
            let change = item.subject.as_ref().and_then(|subject| self.0.swap_remove(subject));
            item.change = change.map(|entry| entry.0);
        }
        let mut result = Vec::new();
        let unlisted = self.0.into_iter().filter(|(subject, _)| filter.matches_text(subject));
        for (subject, (change, status)) in unlisted.take(row_limit) {
            if change == ItemChange::Removed || omitted_count > 0 {
                omitted_count -= usize::from(change != ItemChange::Removed);
                let status = status.map(String::from);
                result.push(ModuleItem { change: Some(change), status, ..build_item(subject) });
            }
        }
        result.extend(items);
        result.extend(build_omission_item(omitted_count));
        result
    }
}

/// `events` are those of `module` in the current round. `row_limit` applies to each list.
pub(super) fn build_module_items<'a>(
    module: &dyn ModuleView,
    events: impl DoubleEndedIterator<Item = &'a EventItem>,
    files: &SourceMap,
    belief_filter: &TextFilter,
    row_limit: usize,
) -> Vec<ModuleItem> {
    let (mut goals, mut plans) = (ChangeMarks::default(), ChangeMarks::default());
    let (mut beliefs, mut steps) = (IndexMap::<String, ChangeMarks>::new(), Vec::new());
    let events: Vec<_> = events.rev().take(MAX_MARKED_EVENTS).collect();
    for entry in events.into_iter().rev().map(EventItem::to_entry) {
        let mut mark_plan =
            |plan, change, status| plans.record_change(&format!("plan {plan}"), change, status);
        match &*entry {
            Entry::BeliefAdded { clause, .. } | Entry::BeliefRemoved(clause) => {
                let is_added = matches!(*entry, Entry::BeliefAdded { .. });
                let change = if is_added { ItemChange::Added } else { ItemChange::Removed };
                let changes = beliefs.entry(clause.predicate.clone()).or_default();
                changes.record_change(&clause.belief, change, None);
            }
            Entry::GoalAdopted { goal, .. } => goals.record_change(goal, ItemChange::Added, None),
            Entry::GoalDropped { goal } => {
                goals.record_change(goal, ItemChange::Removed, Some("dropped"))
            }
            Entry::GoalAchieved { goal } => {
                goals.record_change(goal, ItemChange::Removed, Some("achieved"))
            }
            Entry::PlanCreated { plan, .. } => mark_plan(plan, ItemChange::Added, None),
            Entry::PlanRevised { plan, .. } => mark_plan(plan, ItemChange::Advanced, None),
            Entry::Acted { plan, step, at: span } => {
                mark_plan(plan, ItemChange::Advanced, None);
                let location = SourceRange::new(files, (*span).into());
                steps.push(ModuleItem { location, subject: None, ..build_item(step.to_string()) });
            }
            Entry::PlanEnded { plan, ending } => {
                let status = match ending {
                    TraceEnding::Finished => "finished",
                    TraceEnding::Achieved => "goal achieved",
                    TraceEnding::Abandoned => "goal dropped",
                };
                mark_plan(plan, ItemChange::Removed, Some(status));
            }
            _ => {}
        }
    }
    steps.drain(..steps.len().saturating_sub(row_limit));
    let no_filter = TextFilter::default();
    let triggers = ChangeMarks::default().mark_items(module.list_triggers(), &no_filter, row_limit);
    let sections = [
        (ItemSection::Goals, goals.mark_items(module.list_goals(), &no_filter, row_limit)),
        (ItemSection::Plans, plans.mark_items(module.list_plans(files), &no_filter, row_limit)),
        (ItemSection::Messages, triggers),
        (ItemSection::Beliefs, build_belief_items(module, beliefs, belief_filter, row_limit)),
        (ItemSection::Steps, steps),
    ];
    let items = sections.into_iter().flat_map(|(section, items)| {
        items.into_iter().map(move |item| ModuleItem { section, ..item })
    });
    items.collect()
}

fn build_belief_items(
    module: &dyn ModuleView,
    mut changes: IndexMap<String, ChangeMarks>,
    filter: &TextFilter,
    row_limit: usize,
) -> Vec<ModuleItem> {
    let (mut items, mut omitted_count) = (Vec::new(), 0);
    for (predicate, source) in module.list_predicates() {
        let changes = changes.swap_remove(&predicate);
        if items.len() >= row_limit * BELIEF_ROW_FACTOR && changes.is_none() {
            let matching = source.items.filter(|item| filter.matches_text(&item.text));
            omitted_count += if filter.is_empty() { source.count } else { matching.count() };
            continue;
        }
        let marked = changes.unwrap_or_default().mark_items(source, filter, row_limit);
        items.extend(
            marked.into_iter().map(|item| ModuleItem { label: Some(predicate.clone()), ..item }),
        );
    }
    items.extend(build_omission_item(omitted_count));
    items
}
