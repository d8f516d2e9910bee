//! Results stored in a directory, so that runs of several systems share one table and one chart.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::chart;
use crate::measure::Measurement;

/// The system with which the others are compared.
pub const BASELINE: &str = "duapl";

/// A row for each benchmark and size, in the order in which they were first run.
pub struct Report {
    directory: PathBuf,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub benchmark: String,
    pub size: u64,
    /// Keyed by system name.
    pub costs: IndexMap<String, Measurement>,
}

impl Report {
    /// Loads the results stored in `directory`, if any.
    pub fn open_directory(directory: &Path) -> io::Result<Report> {
        fs::create_dir_all(directory)?;
        let rows = match fs::read(directory.join("results.json")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        Ok(Report { directory: directory.into(), rows })
    }

    /// Adds or replaces the result of `system`, and rewrites all files.
    pub fn record_result(
        &mut self,
        benchmark: &str,
        size: u64,
        system: &str,
        cost: Measurement,
    ) -> io::Result<()> {
        match self.rows.iter_mut().find(|row| row.benchmark == benchmark && row.size == size) {
            Some(row) => _ = row.costs.insert(system.into(), cost),
            None => {
                let costs = IndexMap::from([(system.into(), cost)]);
                self.rows.push(Row { benchmark: benchmark.into(), size, costs });
            }
        }
        let results = serde_json::to_string_pretty(&self.rows)? + "\n";
        fs::write(self.directory.join("results.json"), results)?;
        fs::write(self.directory.join("table.md"), self.format_table())?;
        fs::write(self.directory.join("chart.svg"), chart::render_chart(self))
    }

    /// Returns every system that has a result, with [`BASELINE`] first.
    pub fn list_systems(&self) -> Vec<&str> {
        let names = self.rows.iter().flat_map(|row| row.costs.keys()).map(String::as_str);
        let mut systems = Vec::from_iter(IndexSet::<&str>::from_iter(names));
        systems.sort_by_key(|system| *system != BASELINE);
        systems
    }

    /// Returns a Markdown table. A peer's value is followed by its ratio to the baseline's.
    fn format_table(&self) -> String {
        let systems = self.list_systems();
        let mut table = String::from("| Benchmark | Size |");
        table.extend(systems.iter().map(|system| format!(" {system}, s | {system}, MB |")));
        table += &format!("\n|---|--:|{}\n", "--:|--:|".repeat(systems.len()));
        for row in &self.rows {
            table += &format!("| {} | {} |", row.benchmark, row.size);
            for system in &systems {
                let baseline = row.costs.get(BASELINE).filter(|_| *system != BASELINE);
                for get_metric in METRICS {
                    let cell = row.costs.get(*system).map(get_metric).map(|value| match baseline {
                        Some(baseline) => {
                            format!(
                                "{} ({}×)",
                                format_rounded_number(value),
                                format_rounded_number(value / get_metric(baseline))
                            )
                        }
                        None => format_rounded_number(value),
                    });
                    table += &format!(" {} |", cell.unwrap_or_default());
                }
            }
            table.push('\n');
        }
        table
    }
}

/// Wall time and peak memory.
pub const METRICS: [fn(&Measurement) -> f64; 2] = [|cost| cost.wall, |cost| cost.peak_megabytes];

/// Rounds `value` to two significant digits or an integer. Further digits would be noise.
pub fn format_rounded_number(value: f64) -> String {
    let precision = (1.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.precision$}")
}
