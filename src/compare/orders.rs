//! Every order of a cycle's steps, grouped by the final state that it leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use indexmap::IndexMap;
use serde::Serialize;

use super::run::{DetailLevel, RecordedRun};
use super::{CompareError, Experiment, StateDifference};
use crate::cycle::Cycle;

/// The maximum number of steps for `--all-orders`. Six steps have 720 permutations, one run each.
pub const MAX_PERMUTED_STEPS: usize = 6;

/// The distinct final states of all orders of a cycle.
#[derive(Serialize)]
pub struct OrdersReport {
    pub cycle: String,
    /// The names of the steps. Repeated names are numbered.
    pub steps: Vec<String>,
    /// One group per final state. The first contains the cycle's original order.
    pub outcomes: Vec<OrderGroup>,
}

/// The orders that lead to one final state.
#[derive(Serialize)]
pub struct OrderGroup {
    /// Each order is a list of indexes into the cycle's steps.
    pub orders: Vec<Vec<usize>>,
    /// The difference from the first group's final state.
    pub diff: StateDifference,
    #[serde(rename = "state", serialize_with = "super::json::serialize_state")]
    pub(super) run: RecordedRun,
}

impl Experiment<'_> {
    /// Runs the program under each permutation of the steps of `cycle`.
    pub fn compare_orders(self, cycle: &Cycle) -> Result<OrdersReport, CompareError> {
        if cycle.steps.len() > MAX_PERMUTED_STEPS {
            return Err(CompareError::TooManySteps(cycle.steps.len()));
        }
        let steps = list_step_names(cycle);
        let mut groups = IndexMap::<u64, OrderGroup>::new();
        for order in list_permutations(steps.len()) {
            let name = Vec::from_iter(order.iter().map(|step| steps[*step].as_str())).join(", ");
            let permuted = Cycle::new(&name, order.iter().map(|step| cycle.steps[*step].clone()));
            let run = RecordedRun::from_experiment(self, &permuted, DetailLevel::FinalState)?;
            let digest = hash_final_state(&run)?;
            if let Some(group) = groups.get_mut(&digest) {
                group.orders.push(order);
                continue;
            }
            let diff =
                StateDifference::new(groups.first().map_or(&run, |entry| &entry.1.run), &run)?;
            groups.insert(digest, OrderGroup { orders: vec![order], diff, run });
        }
        let outcomes = groups.into_values().collect();
        Ok(OrdersReport { cycle: cycle.name.clone(), steps, outcomes })
    }
}

impl OrdersReport {
    /// Returns a minimal set of step indexes whose relative order determines the final state.
    pub fn find_deciding_steps(&self) -> BTreeSet<usize> {
        let mut steps = BTreeSet::from_iter(0..self.steps.len());
        for step in 0..self.steps.len() {
            steps.remove(&step);
            let mut group_by_order = BTreeMap::new();
            let is_sufficient = self.outcomes.iter().enumerate().all(|(index, group)| {
                let mut orders = group.project_orders(&steps).into_iter();
                orders.all(|order| *group_by_order.entry(order).or_insert(index) == index)
            });
            if !is_sufficient {
                steps.insert(step);
            }
        }
        steps
    }
}

impl OrderGroup {
    /// Returns the distinct orders of this group, restricted to `steps`.
    pub fn project_orders(&self, steps: &BTreeSet<usize>) -> BTreeSet<Vec<usize>> {
        let project = |order: &Vec<usize>| {
            order.iter().copied().filter(|step| steps.contains(step)).collect()
        };
        self.orders.iter().map(project).collect()
    }
}

fn list_step_names(cycle: &Cycle) -> Vec<String> {
    let names = Vec::from_iter(cycle.steps.iter().map(|step| step.kind.get_name()));
    let count = |name, names: &[&str]| names.iter().filter(|other| **other == name).count();
    let numbered = names.iter().enumerate().map(|(index, name)| match count(*name, &names) {
        1 => name.to_string(),
        _ => format!("{name} #{}", count(*name, &names[..=index])),
    });
    numbered.collect()
}

/// Returns the permutations of `0..count` in lexicographic order, so the identity is first.
fn list_permutations(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |orders, _| {
        let extended = orders.iter().flat_map(|order| {
            let unused = (0..count).filter(|step| !order.contains(step));
            unused.map(|step| [order, &[step][..]].concat())
        });
        extended.collect()
    })
}

/// Sums the hashes of the items, so the result does not depend on their order.
fn hash_final_state(run: &RecordedRun) -> io::Result<u64> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let mut items = run.iter_all_items();
    items.try_fold(hasher.hash_one(&run.state.stop), |sum, item| {
        Ok(sum.wrapping_add(hasher.hash_one(item?)))
    })
}
