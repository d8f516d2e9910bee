//! `duapl compare`.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use crate::compare::{CompareError, ComparisonVerdict, Experiment};
use crate::cycle::Cycle;
use crate::runtime::{Limits, Project};
use crate::system::Observer;
use clap::Args;

use super::console::Console;
use super::options::{StartArgs, check_project};
use super::output_files::OutputFiles;
use super::progress::{self, ProgressLine};
use super::resource_limits::ResourceLimits;
use super::{CommandError, ExitStatus, console};

/// The report width when standard output is not a terminal.
const DEFAULT_WIDTH: u16 = 100;

#[derive(Args)]
pub(super) struct CompareArgs {
    /// A `.2apl`, `.3apl` or `.mas` file
    file: PathBuf,
    /// A preset or a `.toml` file. Pass two or more; each is compared with the first
    #[arg(long, value_name = "NAME|FILE", default_values = ["2apl", "3apl"])]
    cycle: Vec<String>,
    /// Stop each run after this many rounds
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_cycles: u64,
    /// Repeat the comparison with this many seeds, and report each metric's mean and spread
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU64>,
    /// Instead, run every order of the first cycle's steps, and list the distinct final states
    #[arg(long, conflicts_with_all = ["seeds", "html"])]
    all_orders: bool,
    /// Exit with status 1 if final states differ
    #[arg(long)]
    check: bool,
    /// Write the whole report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report to this file, as a page with a chart of the plans
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The report width in columns [default: the terminal width]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(20..))]
    width: Option<u16>,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    start_args: StartArgs,
}

impl CompareArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let _watchdog = self.limits.enforce_limits(&self.start_args)?;
        if self.cycle.len() < 2 && !self.all_orders {
            return Err(CommandError::Usage("a comparison needs a second `--cycle`".into()));
        }
        let (project, cycles) = self.load_project()?;
        let page = self.html.as_ref().map(|path| OutputFiles::new(&project).create_file(path));
        let page = self.html.as_ref().zip(page.transpose()?);
        let progress = ProgressLine::new();
        let on_round = &|round| {
            if progress.is_due() {
                progress.show_round(round);
            }
        };
        let console = RefCell::new(Console::new(false, true));
        let on_warning = &|record: &_, files: &_| console.borrow_mut().observe(record, files);
        let (setup, limits) =
            (&self.start_args.build_setup(), Limits { max_rounds: Some(self.max_cycles) });
        let experiment = Experiment { project: &project, setup, limits, on_round, on_warning };
        let get_terminal_width =
            || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
        let width = self.width.or_else(get_terminal_width).unwrap_or(DEFAULT_WIDTH);
        let mut output = BufWriter::new(console::BrokenPipeFilter(io::stdout().lock()));
        let (has_difference, write_result) = if self.all_orders {
            let orders = finish_experiment(experiment.compare_orders(&cycles[0]))?;
            let write_result = match self.json {
                true => orders.write_json(&mut output),
                false => orders.write_text(width, &mut output),
            };
            (orders.outcomes.len() > 1, write_result)
        } else {
            let report = finish_experiment(match self.seeds {
                Some(count) => experiment.compare_seeds(&cycles, count.get()),
                None => experiment.compare_cycles(&cycles),
            })?;
            if let Some((path, mut page)) = page {
                let write_result = report.write_html(&mut page).and_then(|()| page.commit_file());
                write_result.map_err(CommandError::wrap_write_error(path))?;
            }
            let write_result = match self.json {
                true => report.write_json(&mut output),
                false => report.write_text(width, &mut output),
            };
            (report.get_verdict() == ComparisonVerdict::Different, write_result)
        };
        write_result.and_then(|()| output.flush())?;
        Ok(if self.check && has_difference { ExitStatus::Negative } else { ExitStatus::Success })
    }

    fn load_project(&self) -> Result<(Project, Vec<Cycle>), CommandError> {
        let mut project = self.start_args.load_args.load_project(&self.file)?;
        let cycles = Vec::from_iter(self.cycle.iter().filter_map(|name| project.cycle(name, None)));
        check_project(&project)?;
        Ok((project, cycles))
    }
}

/// Clears the progress line, and converts the error in `result`, printing its diagnostics.
fn finish_experiment<T>(result: Result<T, CompareError>) -> Result<T, CommandError> {
    progress::hide_line();
    result.map_err(|error| match &error {
        CompareError::Interrupted => CommandError::Interrupted,
        CompareError::Run { diagnostics, files, .. } => {
            console::print_diagnostics(diagnostics, files);
            console::print_message(format_args!("No comparison: {error}."));
            CommandError::Reported
        }
        _ => CommandError::Usage(error.to_string()),
    })
}
