//! One comparison under many seeds.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::{CompareError, CompareReport, Comparison, ComparisonVerdict, Experiment};
use crate::cycle::Cycle;

/// The results of a comparison under consecutive seeds.
#[derive(Debug, Default, Serialize)]
pub struct SeedSweep {
    /// The first seed.
    pub first: u64,
    /// The number of seeds.
    pub count: u64,
    /// For each run after the first, the number of seeds with each verdict.
    pub verdicts: Vec<BTreeMap<ComparisonVerdict, u64>>,
    /// Indexed by run, agent and metric. A goal's value is the round of its first achievement.
    pub metrics: Vec<IndexMap<String, IndexMap<String, MetricSummary>>>,
    /// For each run after the first, a comparison with the highest verdict.
    #[serde(skip)]
    pub(super) worst: Vec<Comparison>,
}

/// Statistics of one metric, over the seeds for which it has a value.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct MetricSummary {
    pub count: u64,
    pub mean: f64,
    /// The sample standard deviation.
    pub deviation: f64,
    pub minimum: f64,
    pub maximum: f64,
    /// The sum of squared deviations from the mean.
    #[serde(skip)]
    sum_of_squares: f64,
}

impl MetricSummary {
    /// Uses Welford's algorithm, which avoids the precision loss of large sums.
    fn add_sample(&mut self, value: f64) {
        self.count += 1;
        let delta = value - self.mean;
        self.mean += delta / self.count as f64;
        self.sum_of_squares += delta * (value - self.mean);
        self.deviation = (self.sum_of_squares / (self.count - 1).max(1) as f64).sqrt();
        self.minimum = if self.count == 1 { value } else { self.minimum.min(value) };
        self.maximum = self.maximum.max(value);
    }
}

impl Experiment<'_> {
    /// Compares `cycles` under `count` consecutive seeds, starting at the seed of `setup`. The
    /// report has the runs of the first seed with the highest verdict.
    pub fn compare_seeds(
        self,
        cycles: &[Cycle],
        count: u64,
    ) -> Result<CompareReport, CompareError> {
        let mut selected = self.compare_cycles(cycles)?;
        let mut sweep = SeedSweep { first: selected.seed, ..SeedSweep::default() };
        sweep.add_report(&selected);
        let mut setup = self.setup.clone();
        for _ in 1..count {
            setup.settings.seed = setup.settings.seed.wrapping_add(1);
            let report = Experiment { setup: &setup, ..self }.compare_cycles(cycles)?;
            sweep.add_report(&report);
            if report.get_verdict() > selected.get_verdict() {
                selected = report;
            }
        }
        for (worst, comparison) in sweep.worst.iter_mut().zip(&selected.comparisons) {
            if worst.verdict == comparison.verdict {
                worst.clone_from(comparison);
            }
        }
        Ok(CompareReport { sweep: Some(sweep), ..selected })
    }
}

impl SeedSweep {
    fn add_report(&mut self, report: &CompareReport) {
        self.count += 1;
        self.verdicts.resize_with(report.comparisons.len(), Default::default);
        self.metrics.resize_with(report.runs.len(), Default::default);
        for (index, comparison) in report.comparisons.iter().enumerate() {
            *self.verdicts[index].entry(comparison.verdict).or_default() += 1;
            let with_seed = || Comparison { seed: Some(report.seed), ..comparison.clone() };
            match self.worst.get_mut(index) {
                Some(worst) if worst.verdict >= comparison.verdict => {}
                Some(worst) => *worst = with_seed(),
                None => self.worst.push(with_seed()),
            }
        }
        for (agents, run) in self.metrics.iter_mut().zip(&report.runs) {
            for (agent, record) in &run.agents {
                let summaries = agents.entry(agent.clone()).or_default();
                for (name, metric) in record.metrics.list_values() {
                    let summary = summaries.entry(name).or_default();
                    metric.value.into_iter().for_each(|value| summary.add_sample(value));
                }
            }
        }
    }
}
