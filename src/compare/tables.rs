//! The text and tables that the terminal report and the HTML report share.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::difference::list_agents;
use super::metrics::format_number;
use super::{
    CompareReport, Comparison, ComparisonVerdict, Divergence, DivergentEffect, ExtraItem,
    MetricSummary, SeedSweep, StateDifference, StateItem, StateItemKind,
};
use crate::diagnostic::quote_text;

/// Rows of cells. If the table has column headings, they are the first row.
pub(super) type TextTable = Vec<Vec<String>>;

impl fmt::Display for ComparisonVerdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl ComparisonVerdict {
    pub(super) fn get_description(self) -> &'static str {
        match self {
            ComparisonVerdict::Identical => "the same effects in the same rounds",
            ComparisonVerdict::Retimed => "the same effects in the same order, in other rounds",
            ComparisonVerdict::Reordered => "the same final state, reached in another way",
            ComparisonVerdict::Different => "the runs end in different states",
        }
    }
}

impl StateItem {
    pub(super) fn format_line(&self, shows_agent: bool) -> String {
        let (kind, text) = (fmt::from_fn(|formatter| self.kind.serialize(formatter)), &self.text);
        let text =
            if self.kind == StateItemKind::Print { &quote_text(text).to_string() } else { text };
        match self.module.as_ref().or(self.agent.as_ref().filter(|_| shows_agent)) {
            Some(owner) => format!("{owner}: {kind} {text}"),
            None => format!("{kind} {text}"),
        }
    }
}

impl StateDifference {
    /// Returns one column per run, with at most `max_items` items.
    pub(super) fn to_table(
        &self,
        names: [&str; 2],
        shows_agents: bool,
        max_items: usize,
    ) -> TextTable {
        let build_column = |side: usize, items: &[ExtraItem]| {
            let mut cells = vec![format!("only {}", names[side])];
            cells.extend(self.stop.iter().map(|stop| format!("stop: {}", stop[side])));
            for ExtraItem { item, count } in items.iter().take(max_items) {
                let line = item.format_line(shows_agents);
                cells.push(if *count == 1 { line } else { format!("{line} ({count} times)") });
            }
            let omitted_count = items.len().saturating_sub(max_items);
            cells.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
            cells
        };
        transpose_columns(&[build_column(0, &self.only_first), build_column(1, &self.only_other)])
    }
}

/// Converts `columns` to rows. Short columns are padded with empty cells.
pub(super) fn transpose_columns(columns: &[Vec<String>]) -> TextTable {
    let get_row = |index| {
        columns.iter().map(|column| column.get(index).cloned().unwrap_or_default()).collect()
    };
    (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(get_row).collect()
}

impl Comparison {
    /// Appends the seed to `heading` if it differs from the seed of the report.
    fn format_heading(&self, heading: &str) -> String {
        self.seed.map_or(heading.into(), |seed| format!("{heading} (seed {seed})"))
    }
}

impl CompareReport {
    /// Returns notes that qualify the verdicts: counts per seed, and runs that hit the round limit.
    pub(super) fn list_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(SeedSweep { first, count, verdicts, .. }) = &self.sweep {
            for (counts, Comparison { cycle, .. }) in verdicts.iter().zip(&self.comparisons) {
                let counts =
                    counts.iter().rev().map(|(verdict, count)| format!("{count} {verdict}"));
                let counts = Vec::from_iter(counts).join(", ");
                notes.push(format!(
                    "Verdicts for {cycle} over {count} seeds from {first}: {counts}."
                ));
            }
            notes.push(format!("The runs shown have seed {}.", self.seed));
        }
        let truncated =
            Vec::from_iter(self.runs.iter().filter(|run| run.state.stop == "max-cycles"));
        if let Some(run) = truncated.first() {
            let names = Vec::from_iter(truncated.iter().map(|run| run.cycle.as_str())).join(", ");
            let round_count = run.state.cycles;
            notes.push(format!("Still busy when stopped after {round_count} rounds: {names}."));
        }
        notes
    }

    /// A heading, and a row for each side of the divergence of `comparison`.
    pub(super) fn tabulate_divergence(
        &self,
        comparison: &Comparison,
    ) -> Option<(String, TextTable)> {
        let Divergence { agent, position, first, other } = comparison.get_divergence()?;
        let kind = if comparison.divergence.is_some() { "divergence" } else { "change of timing" };
        let heading = format!("First {kind}: agent {agent}, effect {position}");
        let sides = [(&self.runs[0].cycle, first), (&comparison.cycle, other)];
        let rows = sides.map(|(cycle, effect)| match effect.clone() {
            Some(DivergentEffect { effect, round, location }) => {
                vec![cycle.clone(), format!("round {round}"), effect, location]
            }
            None => vec![cycle.clone(), String::new(), "nothing".into(), String::new()],
        });
        Some((comparison.format_heading(&heading), rows.into()))
    }

    /// A heading, and at most `max_items` items of each side, if the final states differ.
    pub(super) fn tabulate_difference(
        &self,
        comparison: &Comparison,
        max_items: usize,
    ) -> Option<(String, TextTable)> {
        let names = [self.runs[0].cycle.as_str(), &comparison.cycle];
        let shows_agents = self.has_many_agents() || comparison.seed.is_some();
        let table = comparison.diff.to_table(names, shows_agents, max_items);
        (!comparison.diff.is_empty()).then(|| (comparison.format_heading("Final state"), table))
    }

    /// Returns a table for each of at most `max_items` agents, and a row that counts the rest.
    /// If agents or goals must be omitted, those whose metrics differ between runs come first.
    pub(super) fn tabulate_metrics(
        &self,
        max_items: usize,
    ) -> (Vec<TextTable>, Option<Vec<String>>) {
        let mut agents = Vec::from_iter(list_agents(&self.runs));
        let omitted_count = agents.len().saturating_sub(max_items);
        if omitted_count > 0 {
            agents.sort_by_cached_key(|agent| {
                let mut run_metrics = self.runs.iter().map(|run| {
                    let metrics = run.agents.get(*agent).map(|record| record.metrics.clone());
                    metrics.map(|metrics| super::Metrics { rounds: 0, ..metrics })
                });
                let first = run_metrics.next();
                run_metrics.all(|metrics| Some(metrics) == first)
            });
        }
        agents.truncate(max_items);
        let tables = agents.iter().map(|agent| self.tabulate_agent_metrics(agent, max_items));
        let omission =
            (omitted_count > 0).then(|| vec![format!("and {omitted_count} more agents")]);
        (tables.collect(), omission)
    }

    fn tabulate_agent_metrics(&self, agent: &str, max_goals: usize) -> TextTable {
        let build_column = |index| self.build_metric_column(index, agent);
        let columns = Vec::from_iter((0..self.runs.len()).map(build_column));
        let names = IndexSet::<&String>::from_iter(columns.iter().flat_map(IndexMap::keys));
        let build_row = |name: &String| {
            let cells = columns.iter().map(|column| column.get(name).map_or("-", String::as_str));
            Vec::from_iter([name.as_str()].into_iter().chain(cells).map(String::from))
        };
        let (mut goals, others): (TextTable, TextTable) =
            names.into_iter().map(build_row).partition(|row| row[0].starts_with("goal "));
        if goals.len() > max_goals {
            goals.sort_by_key(|row| row[2..].iter().all(|cell| *cell == row[1]));
            goals.truncate(max_goals);
            goals.push(vec!["...".into()]);
        }
        let headings = [agent].into_iter().chain(self.runs.iter().map(|run| run.cycle.as_str()));
        [headings.map(String::from).collect()].into_iter().chain(others).chain(goals).collect()
    }

    fn build_metric_column(&self, run_index: usize, agent: &str) -> IndexMap<String, String> {
        if let Some(sweep) = &self.sweep {
            let summaries = sweep.metrics[run_index].get(agent).into_iter().flatten();
            return summaries
                .map(|(name, summary)| (name.clone(), summary.format_summary(sweep.count)))
                .collect();
        }
        let values =
            self.runs[run_index].agents.get(agent).map(|record| record.metrics.list_values());
        values.into_iter().flatten().map(|(name, value)| (name, value.text)).collect()
    }

    pub(super) fn get_metrics_heading(&self) -> &'static str {
        match self.sweep {
            Some(_) => "Metrics: mean ± standard deviation (least to greatest)",
            None => "Metrics",
        }
    }
}

impl MetricSummary {
    fn format_summary(&self, seed_count: u64) -> String {
        let [mean, deviation, minimum, maximum] =
            [self.mean, self.deviation, self.minimum, self.maximum].map(format_number);
        let values = match self.count {
            0 => return "-".into(),
            _ if self.minimum == self.maximum => mean,
            _ => format!("{mean} ± {deviation} ({minimum} to {maximum})"),
        };
        if self.count < seed_count {
            format!("{values} in {} of {seed_count}", self.count)
        } else {
            values
        }
    }
}
