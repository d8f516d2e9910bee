//! Reports for a terminal.

use std::io::{self, Write};

use comfy_table::{ContentArrangement, presets};

use super::tables::{TextTable, transpose_columns};
use super::timeline::{TimelineCell, TimelineRow};
use super::{CompareReport, OrdersReport, StateItem, StateItemKind};
use crate::diagnostic::truncate_text;

/// The maximum number of transitions in a cell, items in a list, and agents or goals in metrics.
const MAX_ITEMS: usize = 10;
/// The number of characters after which a cell is truncated, since a term can have any size.
const MAX_CELL_LENGTH: usize = 300;
const DIVERGENCE_MARK: &str = "*";

impl CompareReport {
    /// Writes the report in lines of at most `width` columns.
    pub fn write_text(&self, width: u16, output: &mut impl Write) -> io::Result<()> {
        let mut writer = TableWriter { width, output };
        let first = &self.runs[0].cycle;
        let format_pair = |cycle| match self.comparisons.len() {
            1 => String::new(),
            _ => format!(" ({first} and {cycle})"),
        };
        let comparisons = self.get_worst_comparisons();
        for comparison in comparisons {
            let (verdict, pair) = (comparison.verdict, format_pair(&comparison.cycle));
            writer
                .write_line(format!("Verdict{pair}: {verdict} ({})", verdict.get_description()))?;
        }
        self.list_notes().into_iter().try_for_each(|note| writer.write_line(note))?;
        for (heading, table) in
            comparisons.iter().filter_map(|comparison| self.tabulate_divergence(comparison))
        {
            writer.write_section(heading, table)?;
        }
        writer.write_section("Timeline".into(), self.tabulate_timeline()?)?;
        for (heading, table) in comparisons
            .iter()
            .filter_map(|comparison| self.tabulate_difference(comparison, MAX_ITEMS))
        {
            writer.write_section(heading, table)?;
        }
        let (tables, omission) = self.tabulate_metrics(MAX_ITEMS);
        let mut table = tables.join(&vec![String::new()]);
        table.extend(omission);
        writer.write_section(self.get_metrics_heading().into(), table)
    }

    fn tabulate_timeline(&self) -> io::Result<TextTable> {
        let mut headings = vec!["round".to_owned()];
        headings.extend(self.has_many_agents().then(|| "agent".into()));
        headings.extend(self.runs.iter().flat_map(|run| [String::new(), run.cycle.clone()]));
        let mut table = vec![headings];
        for row in self.select_excerpt(MAX_ITEMS)? {
            table.extend(row.map_or(vec![vec!["...".into()]], |row| self.tabulate_row(&row)));
        }
        Ok(table)
    }

    fn tabulate_row(&self, row: &TimelineRow<'_>) -> TextTable {
        let mut columns = vec![vec![row.round.to_string()]];
        columns.extend(self.has_many_agents().then(|| vec![row.agent.unwrap_or("all").into()]));
        columns.extend(row.cells.iter().flat_map(build_cell_columns));
        transpose_columns(&columns)
    }
}

/// Returns two columns for `cell`: the divergence marks and the text lines.
fn build_cell_columns(cell: &TimelineCell) -> [Vec<String>; 2] {
    let (mut marks, mut lines) = (Vec::new(), Vec::new());
    for (transition, is_divergence) in &cell.transitions {
        marks.push(if *is_divergence { DIVERGENCE_MARK } else { "" }.into());
        lines.push(transition.prefix_module_name(&transition.description));
    }
    lines.extend((cell.omitted_count > 0).then(|| format!("and {} more", cell.omitted_count)));
    lines.extend(cell.is_idle.then(|| "idle".into()));
    [marks, lines]
}

impl OrdersReport {
    /// Writes each final state with its orders, in lines of at most `width` columns.
    pub fn write_text(&self, width: u16, output: &mut impl Write) -> io::Result<()> {
        let mut writer = TableWriter { width, output };
        let order_count: usize = self.outcomes.iter().map(|group| group.orders.len()).sum();
        let states = match self.outcomes.len() {
            1 => "the same final state".into(),
            count => format!("{count} final states"),
        };
        let subject = format!("The {order_count} orders of the steps of {}", self.cycle);
        writer.write_line(format!("{subject} lead to {states}."))?;
        let deciding = self.find_deciding_steps();
        let join_names = |steps: &mut dyn Iterator<Item = usize>| {
            Vec::from_iter(steps.map(|step| self.steps[step].as_str())).join(", ")
        };
        if (1..self.steps.len()).contains(&deciding.len()) {
            let others =
                join_names(&mut (0..self.steps.len()).filter(|step| !deciding.contains(step)));
            writer.write_line(format!("The position of these steps has no effect: {others}."))?;
        }
        for (number, group) in (1..).zip(&self.outcomes) {
            let suffix = if number == 1 { ", the cycle's own among them" } else { "" };
            let orders =
                group.project_orders(&deciding).into_iter().filter(|order| !order.is_empty());
            let orders = orders.map(|order| vec![join_names(&mut order.into_iter())]);
            let heading = format!("Final state {number}: {} orders{suffix}", group.orders.len());
            writer.write_section(heading, orders.collect())?;
            let shows_agents = self.outcomes.iter().any(|group| group.run.agents.len() > 1);
            let name = format!("state {number}");
            let table = match number {
                1 => tabulate_final_state(&group.run, shows_agents)?,
                _ => group.diff.to_table(["state 1", &name], shows_agents, MAX_ITEMS),
            };
            writeln!(writer.output)?;
            writer.write_table(table, 2)?;
        }
        Ok(())
    }
}

/// Returns the stop reason and the first items of the final state of `run`.
fn tabulate_final_state(run: &super::RecordedRun, shows_agents: bool) -> io::Result<TextTable> {
    let mut table = vec![vec![format!("stop: {}", run.state.stop)]];
    // Rules are omitted, since most come unchanged from the program's source.
    let is_listed = |item: &io::Result<StateItem>| {
        !matches!(item, Ok(StateItem { kind: StateItemKind::Rule, .. }))
    };
    for item in run.iter_all_items().filter(is_listed) {
        if table.len() > MAX_ITEMS {
            table.push(vec!["...".into()]);
            break;
        }
        table.push(vec![item?.format_line(shows_agents)]);
    }
    Ok(table)
}

struct TableWriter<'a, W> {
    width: u16,
    output: &'a mut W,
}

impl<W: Write> TableWriter<'_, W> {
    fn write_line(&mut self, text: String) -> io::Result<()> {
        self.write_table(vec![vec![text]], 0)
    }

    fn write_section(&mut self, heading: String, table: TextTable) -> io::Result<()> {
        writeln!(self.output)?;
        self.write_line(heading)?;
        self.write_table(table, 2)
    }

    fn write_table(&mut self, rows: TextTable, indent: u16) -> io::Result<()> {
        let has_only_marks = |column: usize| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .all(|cell| cell.is_empty() || cell == DIVERGENCE_MARK)
        };
        let is_next_to_marks =
            |column: usize| column > 1 && (has_only_marks(column - 1) || has_only_marks(column));
        let gaps = (0..rows.first().map_or(0, Vec::len))
            .map(|index| if is_next_to_marks(index) { 1 } else { indent });
        let gaps = Vec::from_iter(gaps);
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(self.width).add_rows(rows.into_iter().map(|row| {
            Vec::from_iter(row.into_iter().map(|cell| truncate_text(cell, MAX_CELL_LENGTH)))
        }));
        for (column, gap) in table.column_iter_mut().zip(gaps) {
            column.set_padding((gap, 0));
        }
        table.lines().try_for_each(|line| writeln!(self.output, "{}", line.trim_end()))
    }
}
