//! The chart of a run: one lane per plan, over a range of rounds.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use super::CompareReport;
use super::difference::list_agents;
use super::run::TransitionKind;
use super::timeline::TimelineCell;

/// The maximum number of lanes per run.
const MAX_LANES: usize = 12;
/// The maximum number of transitions per cell, apart from a transition at a divergence.
const MAX_CELL_TRANSITIONS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LaneKind {
    /// The messages and events that are taken from the queues.
    Triggers,
    Plan(u64),
    /// The goals that are achieved.
    Goals,
}

pub(super) struct Lane {
    /// The name of the agent or module.
    pub(super) owner: String,
    pub(super) kind: LaneKind,
    /// The cause of the plan's creation.
    pub(super) origin: String,
    /// The rounds in which the plan was created and ended.
    pub(super) lifetime: (Option<u64>, Option<u64>),
    pub(super) starts_stuck: bool,
    pub(super) cells: BTreeMap<u64, TimelineCell>,
}

impl CompareReport {
    /// Returns a range of at most `max_count` rounds around the earliest divergence.
    pub(super) fn select_rounds(&self, max_count: u64) -> RangeInclusive<u64> {
        let divergence_round = self.iter_divergence_rounds().min().unwrap_or(1);
        let first = divergence_round
            .saturating_sub(max_count / 3)
            .min((self.get_last_round() + 1).saturating_sub(max_count))
            .max(1);
        first..=self.get_last_round().min(first + max_count - 1)
    }

    pub(super) fn get_last_round(&self) -> u64 {
        self.runs.iter().map(|run| run.state.cycles).max().unwrap_or(0)
    }

    /// Returns the lanes of `runs[run_index]` in `rounds`, and the number of omitted lanes.
    pub(super) fn build_lanes(
        &self,
        run_index: usize,
        rounds: &RangeInclusive<u64>,
    ) -> io::Result<(Vec<Lane>, usize)> {
        let (run, mut lanes) = (&self.runs[run_index], BTreeMap::new());
        let agents = list_agents(&self.runs);
        for transition in run.iter_transitions() {
            let transition = transition?;
            if transition.round > *rounds.end() {
                break;
            }
            let kind = match (transition.plan, transition.kind) {
                (Some(plan), _) => LaneKind::Plan(plan),
                (None, TransitionKind::Taken) => LaneKind::Triggers,
                (None, _) => LaneKind::Goals,
            };
            let agent = run.get_agent_name(&transition);
            let key = (agents.get_index_of(agent), transition.module.clone(), kind);
            let ends_plan =
                matches!(transition.kind, TransitionKind::Finished | TransitionKind::Removed);
            let is_early = transition.round < *rounds.start();
            if is_early && (ends_plan || transition.plan.is_none()) {
                lanes.remove(&key);
                continue;
            }
            let creates_plan = transition.kind == TransitionKind::Plan;
            let lane = lanes.entry(key).or_insert_with(|| Lane {
                owner: transition.module.as_deref().unwrap_or(agent).into(),
                kind,
                origin: if creates_plan { transition.label.clone() } else { String::new() },
                lifetime: (transition.plan.map(|_| transition.round), None),
                starts_stuck: false,
                cells: BTreeMap::new(),
            });
            lane.lifetime.1 = ends_plan.then_some(transition.round);
            if is_early {
                lane.starts_stuck = transition.kind == TransitionKind::Failure;
            } else if transition.kind != TransitionKind::Finished {
                let is_divergence = self.is_divergence(run_index, &transition);
                let cell = lane.cells.entry(transition.round).or_default();
                cell.add_transition(transition, is_divergence, MAX_CELL_TRANSITIONS);
            }
        }
        Ok(self.truncate_lanes(lanes.into_values().collect()))
    }

    /// Keeps [`MAX_LANES`] lanes, preferring lanes with a divergence, then diverging agents.
    fn truncate_lanes(&self, lanes: Vec<Lane>) -> (Vec<Lane>, usize) {
        let omitted_count = lanes.len().saturating_sub(MAX_LANES);
        let mut lanes = Vec::from_iter(lanes.into_iter().enumerate());
        lanes.sort_by_cached_key(|(_, lane)| {
            let has_divergence = lane.cells.values().any(TimelineCell::has_divergence);
            let mut divergences =
                self.comparisons.iter().filter_map(|comparison| comparison.get_divergence());
            (!has_divergence, !divergences.any(|divergence| divergence.agent == lane.owner))
        });
        lanes.truncate(MAX_LANES);
        lanes.sort_by_key(|(index, _)| *index);
        (lanes.into_iter().map(|(_, lane)| lane).collect(), omitted_count)
    }
}
