//! The first divergence of two runs, and the difference between their final states.

use std::io;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::final_state::StateItem;
use super::run::{EffectRecord, RecordedRun};

/// One position at which an agent's effects differ between two runs.
#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    pub agent: String,
    /// The position among the agent's effects, from 1.
    pub position: u64,
    /// The effect of the first run at `position`, if it has one.
    pub first: Option<DivergentEffect>,
    /// The effect of the other run at `position`, if it has one.
    pub other: Option<DivergentEffect>,
}

/// An action that changed beliefs or goals, sent, acted on an environment or printed.
#[derive(Clone, Debug, Serialize)]
pub struct DivergentEffect {
    /// The instantiated action.
    pub effect: String,
    pub round: u64,
    /// `path:line:column`.
    #[serde(rename = "place")]
    pub location: String,
}

impl Divergence {
    /// Returns the earliest position of any agent at which only one run has an effect, or
    /// `is_equal` returns false for the two effects.
    pub(super) fn find_earliest_divergence(
        runs: [&RecordedRun; 2],
        is_equal: fn(&EffectRecord, &EffectRecord) -> bool,
    ) -> io::Result<Option<Divergence>> {
        let mut divergences = Vec::new();
        for agent in list_agents(runs) {
            let [mut first, mut other] = runs.map(|run| run.iter_effects(agent));
            for position in 1.. {
                let records = [first.next().transpose()?, other.next().transpose()?];
                match &records {
                    [None, None] => break,
                    [Some(first), Some(other)] if is_equal(first, other) => continue,
                    _ => {}
                }
                let [first, other] = [0, 1].map(|side| {
                    let EffectRecord { round, text, span } = records[side].clone()?;
                    let location = runs[side].format_location(span);
                    Some(DivergentEffect { effect: text, round, location })
                });
                divergences.push(Divergence { agent: agent.into(), position, first, other });
                break;
            }
        }
        Ok(divergences.into_iter().min_by_key(|divergence| divergence.iter_rounds().min()))
    }

    /// The round of each side's effect.
    pub(super) fn iter_rounds(&self) -> impl Iterator<Item = u64> {
        self.first.iter().chain(&self.other).map(|effect| effect.round)
    }
}

/// The names of the agents of any of `runs`, in declaration order.
pub(super) fn list_agents<'a>(
    runs: impl IntoIterator<Item = &'a RecordedRun>,
) -> IndexSet<&'a str> {
    runs.into_iter().flat_map(|run| run.agents.keys()).map(String::as_str).collect()
}

/// The difference between two final states.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StateDifference {
    /// The stop reasons of the first run and the other, if they differ.
    pub stop: Option<[String; 2]>,
    pub only_first: Vec<ExtraItem>,
    pub only_other: Vec<ExtraItem>,
    /// The names of the environments whose states differ.
    pub environments: Vec<String>,
}

/// An item that one final state has more often than the other.
#[derive(Clone, Debug, Serialize)]
pub struct ExtraItem {
    #[serde(flatten)]
    pub item: StateItem,
    /// The difference in the number of occurrences.
    pub count: u64,
}

impl StateDifference {
    pub(super) fn new(first: &RecordedRun, other: &RecordedRun) -> io::Result<StateDifference> {
        let stop = [first, other].map(|run| run.state.stop.clone());
        let environments = (first.state.environments.iter())
            .filter(|(name, state)| other.state.environments.get(*name) != Some(state))
            .map(|(name, _)| name.clone());
        let mut difference = StateDifference {
            stop: (stop[0] != stop[1]).then_some(stop),
            environments: environments.collect(),
            ..StateDifference::default()
        };
        for agent in list_agents([first, other]).into_iter().map(Some).chain([None]) {
            difference.add_extra_items([first, other].map(|run| run.iter_items(agent)))?;
        }
        Ok(difference)
    }

    /// Adds the items that one list has more often than the other, in order of appearance. The
    /// lists are read in lockstep, so that common items cancel out instead of filling memory.
    fn add_extra_items(
        &mut self,
        [mut first, mut other]: [impl Iterator<Item = io::Result<StateItem>>; 2],
    ) -> io::Result<()> {
        let mut balances = FxHashMap::<StateItem, (u64, i64)>::default();
        for index in 0.. {
            let items = [first.next().transpose()?, other.next().transpose()?];
            match &items {
                [None, None] => break,
                [first, other] if first == other => continue,
                _ => {}
            }
            for (item, change) in items.into_iter().zip([1, -1]) {
                let Some(item) = item else { continue };
                let (index, balance) = balances.remove(&item).unwrap_or((index, 0));
                if balance + change != 0 {
                    balances.insert(item, (index, balance + change));
                }
            }
        }
        let mut balances = Vec::from_iter(balances);
        balances.sort_unstable_by_key(|(_, (index, _))| *index);
        for (item, (_, balance)) in balances {
            let side = if balance > 0 { &mut self.only_first } else { &mut self.only_other };
            side.push(ExtraItem { item, count: balance.unsigned_abs() });
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.stop.is_none() && self.only_first.is_empty() && self.only_other.is_empty()
    }
}
