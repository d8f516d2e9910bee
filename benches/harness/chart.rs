//! A report as an SVG chart: a panel for time and one for memory, with a dot for each system.
//!
//! The scales are logarithmic, so equal distances are equal ratios, and bars would mislead.

use html_escape::encode_text;

use crate::report::{METRICS, Report, Row, format_rounded_number};

const TITLES: [&str; 2] = ["Wall time, seconds", "Peak memory, MB"];
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

const LABELS_WIDTH: f64 = 230.0;
const PANEL_WIDTH: f64 = 300.0;
const PANEL_GAP: f64 = 50.0;
const TOP: f64 = 80.0;
const LINE_HEIGHT: f64 = 12.0;

pub fn render_chart(report: &Report) -> String {
    let chart = Chart { rows: &report.rows, systems: report.list_systems() };
    let (width, height) =
        (LABELS_WIDTH + 2.0 * (PANEL_WIDTH + PANEL_GAP), chart.get_bottom_y() + 10.0);
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="sans-serif" font-size="12" fill="#222">"##
        ),
        "<title>Wall time and peak memory of each benchmark; further left is better</title>".into(),
        format!(r##"<rect width="{width}" height="{height}" fill="#fff"/>"##),
    ];
    chart.draw_legend(&mut lines);
    chart.draw_labels(&mut lines, width);
    (0..TITLES.len()).for_each(|panel| chart.draw_panel(&mut lines, panel));
    lines.join("\n") + "\n</svg>\n"
}

struct Chart<'a> {
    rows: &'a [Row],
    systems: Vec<&'a str>,
}

impl Chart<'_> {
    /// A row has one line per system, so that dots never overlap.
    fn get_row_height(&self) -> f64 {
        (self.systems.len() + 1) as f64 * LINE_HEIGHT
    }

    fn get_row_top(&self, row_index: usize) -> f64 {
        TOP + row_index as f64 * self.get_row_height()
    }

    fn get_bottom_y(&self) -> f64 {
        self.get_row_top(self.rows.len())
    }

    fn draw_legend(&self, lines: &mut Vec<String>) {
        let mut x = LABELS_WIDTH;
        for (index, system) in self.systems.iter().enumerate() {
            lines.push(format_dot(x, 20.0, index) + &format_text(x + 9.0, 20.0, "", system));
            x += 36.0 + 7.0 * system.chars().count() as f64;
        }
    }

    fn draw_labels(&self, lines: &mut Vec<String>, width: f64) {
        for (index, row) in self.rows.iter().enumerate() {
            let (y, height) = (self.get_row_top(index), self.get_row_height());
            if index % 2 == 0 {
                lines.push(format!(
                    r##"<rect y="{y}" width="{width}" height="{height}" fill="#f4f4f4"/>"##
                ));
            }
            let label = format!("{} ({})", row.benchmark, row.size);
            lines.push(format_text(8.0, y + height / 2.0, "", &label));
        }
    }

    fn draw_panel(&self, lines: &mut Vec<String>, panel_index: usize) {
        let (left, get_metric) =
            (LABELS_WIDTH + panel_index as f64 * (PANEL_WIDTH + PANEL_GAP), METRICS[panel_index]);
        let costs = self.rows.iter().flat_map(|row| row.costs.values());
        let exponents = Vec::from_iter(costs.map(|cost| get_metric(cost).log10().floor() as i32));
        let min_exponent = exponents.iter().min().map_or(0, |exponent| *exponent);
        let max_exponent = exponents.iter().max().map_or(1, |exponent| exponent + 1);
        let to_x = |value: f64| {
            left + PANEL_WIDTH * (value.log10() - f64::from(min_exponent))
                / f64::from(max_exponent - min_exponent)
        };
        lines.push(format_text(left, TOP - 32.0, r#" font-weight="bold""#, TITLES[panel_index]));
        for value in (min_exponent..=max_exponent).map(|exponent| 10_f64.powi(exponent)) {
            let (x, bottom) = (to_x(value), self.get_bottom_y());
            lines.push(format!(r##"<path d="M{x:.1} {TOP}V{bottom}" stroke="#ccc"/>"##));
            lines.push(format_text(x, TOP - 10.0, r#" text-anchor="middle""#, &value.to_string()));
        }
        for (row_index, row) in self.rows.iter().enumerate() {
            for (system_index, system) in self.systems.iter().enumerate() {
                let Some(value) = row.costs.get(*system).map(get_metric) else { continue };
                let (x, y) = (
                    to_x(value),
                    self.get_row_top(row_index) + (system_index + 1) as f64 * LINE_HEIGHT,
                );
                lines.push(
                    format_dot(x, y, system_index)
                        + &format_text(
                            x + 8.0,
                            y,
                            r#" font-size="10""#,
                            &format_rounded_number(value),
                        ),
                );
            }
        }
    }
}

fn format_dot(x: f64, y: f64, system_index: usize) -> String {
    format!(
        r#"<circle cx="{x:.1}" cy="{y}" r="4.5" fill="{}"/>"#,
        COLOURS[system_index % COLOURS.len()]
    )
}

/// Returns a `<text>` element that is centred vertically on `y`.
fn format_text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}" dy=".35em"{attributes}>{}</text>"#, encode_text(content))
}
