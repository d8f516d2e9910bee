//! Runs one program under several deliberation cycles, and reports how the runs differ.
//!
//! Invariant: memory use depends on the size of the agents' states and of their differences, not
//! on the length of the runs, whose transitions and prints are spooled to a temporary file.

mod chart;
mod difference;
mod final_state;
mod html;
mod json;
mod latency;
mod metrics;
mod orders;
mod run;
mod seeds;
mod spool;
mod tables;
mod text;
mod timeline;

use std::io;

use serde::Serialize;

pub use difference::{Divergence, DivergentEffect, ExtraItem, StateDifference};
pub use final_state::{StateItem, StateItemKind};
pub use metrics::Metrics;
pub use orders::{MAX_PERMUTED_STEPS, OrdersReport};
pub use run::RecordedRun;
pub use seeds::{MetricSummary, SeedSweep};

use self::run::DetailLevel;
use crate::cycle::Cycle;
use crate::diagnostic::{Diagnostic, SourceMap};
use crate::runtime::{Limits, Project, Setup};
use crate::system::Record;

/// The configuration that all runs of a comparison share.
#[derive(Clone, Copy)]
pub struct Experiment<'a> {
    pub project: &'a Project,
    /// Each run overrides `setup.cycle`.
    pub setup: &'a Setup,
    pub limits: Limits,
    /// Called after each round with its number, to show progress.
    pub on_round: &'a dyn Fn(u64),
    /// Called with each warning and query error of every run.
    pub on_warning: &'a dyn Fn(&Record, &SourceMap),
}

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    /// A run could not start, or was aborted.
    #[error("the run under `{cycle}` with seed {seed} did not finish")]
    Run { cycle: String, seed: u64, diagnostics: Vec<Diagnostic>, files: SourceMap },
    #[error("interrupted")]
    Interrupted,
    #[error(
        "`--all-orders` takes a cycle of at most {MAX_PERMUTED_STEPS} steps, but the cycle has {0}"
    )]
    TooManySteps(usize),
    #[error("cannot store the runs in a temporary file: {0}")]
    Spool(#[from] io::Error),
}

/// How much a run differs from the first run, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ComparisonVerdict {
    /// The same effects in the same rounds.
    Identical,
    /// The same effects in the same order, in different rounds.
    Retimed,
    /// The same final state, with different effects or in a different order.
    Reordered,
    /// A different final state.
    Different,
}

/// The comparison of one run with the first run.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub cycle: String,
    /// The seed of both runs, if it differs from the seed of the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    pub verdict: ComparisonVerdict,
    /// The earliest position at which an agent's effects differ.
    pub divergence: Option<Divergence>,
    /// If `divergence` is `None`, the first effect that occurs in a different round.
    pub retiming: Option<Divergence>,
    pub diff: StateDifference,
}

/// The runs of one program, and how each differs from the first.
pub struct CompareReport {
    /// The path of the entry file.
    pub title: String,
    pub seed: u64,
    pub runs: Vec<RecordedRun>,
    /// One comparison for each run after the first.
    pub comparisons: Vec<Comparison>,
    /// The results for all seeds, with `--seeds`.
    pub sweep: Option<SeedSweep>,
}

impl Experiment<'_> {
    /// Runs the program under each of `cycles`.
    pub fn compare_cycles(self, cycles: &[Cycle]) -> Result<CompareReport, CompareError> {
        let mut runs = Vec::<RecordedRun>::new();
        for cycle in cycles {
            let mut run = RecordedRun::from_experiment(self, cycle, DetailLevel::Transitions)?;
            if runs.iter().any(|earlier| earlier.cycle == run.cycle) {
                run.cycle = format!("{} ({})", run.cycle, runs.len() + 1);
            }
            runs.push(run);
        }
        let comparisons = runs.iter().skip(1).map(|run| Comparison::new(&runs[0], run));
        let comparisons = comparisons.collect::<io::Result<_>>()?;
        let title = self.project.entry.map(|file| self.project.files().file(file).path.display());
        let title = title.map_or(String::new(), |path| path.to_string());
        Ok(CompareReport { title, seed: self.setup.settings.seed, runs, comparisons, sweep: None })
    }
}

impl Comparison {
    fn new(first: &RecordedRun, other: &RecordedRun) -> io::Result<Comparison> {
        let (diff, runs) = (StateDifference::new(first, other)?, [first, other]);
        let divergence =
            Divergence::find_earliest_divergence(runs, |first, other| first.text == other.text)?;
        let retiming = match divergence {
            Some(_) => None,
            None => Divergence::find_earliest_divergence(runs, |first, other| {
                first.round == other.round
            })?,
        };
        let verdict = match (&divergence, &retiming) {
            _ if !diff.is_empty() => ComparisonVerdict::Different,
            (Some(_), _) => ComparisonVerdict::Reordered,
            (None, Some(_)) => ComparisonVerdict::Retimed,
            (None, None) => ComparisonVerdict::Identical,
        };
        Ok(Comparison {
            cycle: other.cycle.clone(),
            seed: None,
            verdict,
            divergence,
            retiming,
            diff,
        })
    }

    /// The divergence that a report marks.
    fn get_divergence(&self) -> Option<&Divergence> {
        self.divergence.as_ref().or(self.retiming.as_ref())
    }
}

impl CompareReport {
    /// For each run after the first, the comparison with the highest verdict over all seeds.
    fn get_worst_comparisons(&self) -> &[Comparison] {
        self.sweep.as_ref().map_or(&self.comparisons, |sweep| &sweep.worst)
    }

    /// Returns the highest verdict of any comparison.
    pub fn get_verdict(&self) -> ComparisonVerdict {
        self.comparisons
            .iter()
            .map(|comparison| comparison.verdict)
            .max()
            .unwrap_or(ComparisonVerdict::Identical)
    }
}
