//! A report as a self-contained HTML page without scripts.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use html_escape::encode_double_quoted_attribute as escape_html;

use super::CompareReport;
use super::chart::{Lane, LaneKind};
use super::run::TransitionKind;
use super::tables::TextTable;
use super::timeline::TimelineCell;

/// The number of rounds in the chart with labels, and in the chart with only markers.
const DETAIL_ROUND_COUNT: u64 = 10;
const OVERVIEW_ROUND_COUNT: u64 = 60;
/// The maximum number of items in a list, and of agents or goals in the metrics.
const MAX_ITEMS: usize = 100;

/// The maximum number of characters in a chart label, and in a word without line break hints.
const MAX_LABEL_LENGTH: usize = 48;
const MAX_WORD_LENGTH: usize = 13;

const LEGEND: [(TransitionKind, &str); 6] = [
    (TransitionKind::Plan, "plan created"),
    (TransitionKind::Action, "action"),
    (TransitionKind::Revision, "revised"),
    (TransitionKind::Failure, "stuck"),
    (TransitionKind::Taken, "message, event or goal rule"),
    (TransitionKind::Achieved, "goal achieved"),
];

impl CompareReport {
    pub fn write_html(&self, output: &mut impl Write) -> io::Result<()> {
        let (title, style) = (escape_html(&self.title), include_str!("report.css"));
        write!(
            output,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}: duapl compare</title>\n<style>\n{style}</style>\n<main>\n<h1>{title}</h1>\n"
        )?;
        let first = &self.runs[0].cycle;
        for comparison in self.get_worst_comparisons() {
            let (verdict, description) = (comparison.verdict, comparison.verdict.get_description());
            let (first, other) = (escape_html(first), escape_html(&comparison.cycle));
            write!(output, "<p class=\"verdict\"><b class=\"{verdict}\">{verdict}</b> ")?;
            writeln!(
                output,
                "<span>Under <b>{first}</b> and <b>{other}</b>: {description}.</span></p>"
            )?;
        }
        for note in self.list_notes() {
            writeln!(output, "<p class=\"note\">{}</p>", escape_html(&note))?;
        }
        self.write_chart(self.select_rounds(DETAIL_ROUND_COUNT), "detail", output)?;
        write!(output, "<p class=\"legend\">")?;
        for (kind, label) in LEGEND {
            let class = get_css_class(kind);
            write!(output, "<span><i class=\"transition {class}\"></i>{label}</span>")?;
        }
        writeln!(
            output,
            "<span><i class=\"waiting\"></i>waiting</span><span><i class=\"transition divergence\"></i>divergence</span></p>"
        )?;
        if self.get_last_round() > DETAIL_ROUND_COUNT {
            let rounds = self.select_rounds(OVERVIEW_ROUND_COUNT);
            let (start, end) = (rounds.start(), rounds.end());
            writeln!(output, "<h2>Rounds {start} to {end} of {}</h2>", self.get_last_round())?;
            self.write_chart(rounds, "overview", output)?;
        }
        self.write_cards(output)?;
        self.write_timeline(output)?;
        writeln!(output, "</main>\n</html>")
    }

    fn write_chart(
        &self,
        rounds: RangeInclusive<u64>,
        scale: &str,
        output: &mut impl Write,
    ) -> io::Result<()> {
        let count = rounds.clone().count();
        write!(
            output,
            "<div class=\"scroll\" tabindex=\"0\"><table class=\"chart {scale}\" style=\"--rounds:{count}\">"
        )?;
        write!(output, "<thead><tr><th>round</th>")?;
        for round in rounds.clone() {
            let has_label = scale == "detail" || count <= 25 || round % 5 == 0;
            let label = if has_label { round.to_string() } else { String::new() };
            write!(output, "<th><span>{label}</span></th>")?;
        }
        writeln!(output, "</tr></thead>")?;
        for (index, run) in self.runs.iter().enumerate() {
            let (lanes, omitted_count) = self.build_lanes(index, &rounds)?;
            let ending = if run.state.stop == "idle" { "idle in" } else { "stopped after" };
            let omission = match omitted_count {
                0 => String::new(),
                _ => format!("; {omitted_count} more lanes are not drawn"),
            };
            write!(output, "<tbody class=\"run{}\">", index % 4)?;
            write!(output, "<tr class=\"name\"><th colspan=\"{}\">", count + 1)?;
            let (cycle, last_round) = (escape_html(&run.cycle), run.state.cycles);
            writeln!(
                output,
                "<span>{cycle} <small>{ending} round {last_round}{omission}</small></span></th></tr>"
            )?;
            lanes
                .iter()
                .try_for_each(|lane| self.write_lane(lane, rounds.clone(), last_round, output))?;
            writeln!(output, "</tbody>")?;
        }
        writeln!(output, "</table></div>")
    }

    fn write_lane(
        &self,
        lane: &Lane,
        rounds: RangeInclusive<u64>,
        last_round: u64,
        output: &mut impl Write,
    ) -> io::Result<()> {
        let name = match lane.kind {
            LaneKind::Triggers => "triggers".into(),
            LaneKind::Plan(number) => format!("plan\u{a0}{number}"),
            LaneKind::Goals => "goals".into(),
        };
        let shows_owner = self.has_many_agents() || lane.owner.contains('.');
        let name = if shows_owner { format!("{}: {name}", lane.owner) } else { name };
        let (name, origin) = (escape_html(&name), escape_html(&lane.origin));
        write!(output, "<tr><th title=\"{name} {origin}\">{name} <small>{origin}</small></th>")?;
        let mut is_stuck = lane.starts_stuck;
        for round in rounds {
            let (created, ended) = lane.lifetime;
            let is_alive = created
                .is_some_and(|created| (created..=ended.unwrap_or(last_round)).contains(&round));
            let cell = lane.cells.get(&round);
            let classes = [
                (is_alive, "alive"),
                (created == Some(round), "first"),
                (ended == Some(round), "last"),
                (is_stuck && cell.is_none(), "stuck"),
                (round > last_round, "after-run"),
            ];
            let classes =
                Vec::from_iter(classes.into_iter().filter(|pair| pair.0).map(|pair| pair.1));
            write!(output, "<td class=\"{}\">", classes.join(" "))?;
            if let Some(cell) = cell {
                is_stuck = cell.ends_with_failure;
                write_cell(cell, output)?;
            }
            write!(output, "</td>")?;
        }
        writeln!(output, "</tr>")
    }

    fn write_cards(&self, output: &mut impl Write) -> io::Result<()> {
        writeln!(output, "<div class=\"cards\">")?;
        for comparison in self.get_worst_comparisons() {
            if let Some((heading, table)) = self.tabulate_divergence(comparison) {
                write_card(&heading, "effects", &[table], output)?;
            }
            if let Some((heading, table)) = self.tabulate_difference(comparison, MAX_ITEMS) {
                write_card(&heading, "headed state", &[table], output)?;
            }
        }
        let (mut tables, omission) = self.tabulate_metrics(MAX_ITEMS);
        tables.extend(omission.map(|row| vec![row]));
        write_card(self.get_metrics_heading(), "headed metrics", &tables, output)?;
        writeln!(output, "</div>")
    }

    fn write_timeline(&self, output: &mut impl Write) -> io::Result<()> {
        // Browsers skip the layout of a closed `<details>`, so a long run's page loads quickly.
        let is_small =
            self.get_last_round() <= OVERVIEW_ROUND_COUNT && self.runs[0].agents.len() <= 10;
        let open = if is_small { " open" } else { "" };
        write!(
            output,
            "<details{open}><summary>All transitions</summary><div class=\"scroll\" tabindex=\"0\">"
        )?;
        let shows_agents = self.has_many_agents();
        let agent_heading = if shows_agents { "<th>agent" } else { "" };
        write!(output, "<table class=\"timeline headed\"><tr><th>round{agent_heading}")?;
        self.runs.iter().try_for_each(|run| write!(output, "<th>{}", escape_html(&run.cycle)))?;
        for row in self.iter_rows(usize::MAX) {
            let row = row?;
            write!(output, "\n<tr><th>{}", row.round)?;
            if shows_agents {
                write!(output, "<th>{}", escape_html(row.agent.unwrap_or("all")))?;
            }
            for cell in &row.cells {
                write!(output, "<td>{}", if cell.is_idle { "<small>idle</small>" } else { "" })?;
                for (transition, is_divergence) in &cell.transitions {
                    let text = transition.prefix_module_name(&transition.description);
                    let class = if *is_divergence { " class=\"divergence\"" } else { "" };
                    write!(output, "<p{class}>{}</p>", escape_html(&text))?;
                }
            }
        }
        writeln!(output, "\n</table></div></details>")
    }
}

fn write_cell(cell: &TimelineCell, output: &mut impl Write) -> io::Result<()> {
    write!(output, "<div>")?;
    for (transition, is_divergence) in &cell.transitions {
        let (class, modifier) =
            (get_css_class(transition.kind), if *is_divergence { " divergence" } else { "" });
        let is_creation = transition.kind == TransitionKind::Plan;
        let text = if is_creation { String::new() } else { format_label(&transition.label) };
        let title = escape_html(&transition.description);
        write!(
            output,
            "<span class=\"transition {class}{modifier}\" title=\"{title}\">{text}</span>"
        )?;
    }
    if cell.omitted_count > 0 {
        write!(output, "<small>+{}</small>", cell.omitted_count)?;
    }
    write!(output, "</div>")
}

/// Returns `label` as HTML for a chart: truncated, without nested plans, and with line break
/// hints after `(`, `,` and `_` in long words.
fn format_label(label: &str) -> String {
    let block_starts = [" do { ...", " then { ...", " DO { ...", " THEN { ..."];
    let end = block_starts.iter().find_map(|start| label.find(start)).unwrap_or(label.len());
    let mut text = String::from_iter(label[..end].chars().take(MAX_LABEL_LENGTH));
    if text.len() < end {
        text.push('…');
    }
    let format_word = |word: &str| {
        if word.chars().count() <= MAX_WORD_LENGTH {
            return escape_html(word).into_owned();
        }
        Vec::from_iter(word.split_inclusive(['(', ',', '_']).map(escape_html)).join("<wbr>")
    };
    Vec::from_iter(text.split(' ').map(format_word)).join(" ")
}

fn write_card(
    heading: &str,
    class: &str,
    tables: &[TextTable],
    output: &mut impl Write,
) -> io::Result<()> {
    writeln!(output, "<section><h2>{}</h2>", escape_html(heading))?;
    for table in tables {
        write!(output, "<table class=\"{class}\">")?;
        for (index, row) in table.iter().enumerate() {
            let element = if index == 0 && class.contains("headed") { "th" } else { "td" };
            write!(output, "\n<tr>")?;
            row.iter().try_for_each(|cell| write!(output, "<{element}>{}", escape_html(cell)))?;
        }
        writeln!(output, "\n</table>")?;
    }
    writeln!(output, "</section>")
}

fn get_css_class(kind: TransitionKind) -> &'static str {
    match kind {
        TransitionKind::Plan => "created",
        TransitionKind::Action => "action",
        TransitionKind::Failure => "failure",
        TransitionKind::Revision => "revision",
        TransitionKind::Finished | TransitionKind::Removed | TransitionKind::Wait => "removed",
        TransitionKind::Achieved => "achieved",
        TransitionKind::Taken | TransitionKind::Goal => "taken",
    }
}
