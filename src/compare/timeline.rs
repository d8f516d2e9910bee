//! The runs side by side: a row for each round and agent, a cell for each run.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use super::CompareReport;
use super::difference::list_agents;
use super::run::{TransitionKind, TransitionRecord};

const EXCERPT_ROW_COUNT: usize = 20;

pub(super) struct TimelineRow<'a> {
    pub(super) round: u64,
    /// `None` in the last round of an idle run, if no agent made a transition in that round.
    pub(super) agent: Option<&'a str>,
    pub(super) cells: Vec<TimelineCell>,
}

/// The transitions of one round, in a row of the timeline or a lane of a chart.
#[derive(Clone, Default)]
pub(super) struct TimelineCell {
    /// Each transition, and whether it is at a divergence.
    pub(super) transitions: Vec<(TransitionRecord, bool)>,
    pub(super) omitted_count: usize,
    /// Whether the run has this round and this agent, and the agent made no transition.
    pub(super) is_idle: bool,
    pub(super) ends_with_failure: bool,
}

impl TimelineCell {
    /// Beyond `max_transitions`, only a transition at a divergence is kept.
    pub(super) fn add_transition(
        &mut self,
        transition: TransitionRecord,
        is_divergence: bool,
        max_transitions: usize,
    ) {
        self.ends_with_failure = transition.kind == TransitionKind::Failure;
        if is_divergence || self.transitions.len() < max_transitions {
            self.transitions.push((transition, is_divergence));
        } else {
            self.omitted_count += 1;
        }
    }

    pub(super) fn has_divergence(&self) -> bool {
        self.transitions.iter().any(|(_, is_divergence)| *is_divergence)
    }
}

impl CompareReport {
    /// All rows in order, with at most `max_transitions` per cell. Cells are joined by agent name,
    /// since a spawned agent may have a different `AgentId` in each run.
    pub(super) fn iter_rows(
        &self,
        max_transitions: usize,
    ) -> impl Iterator<Item = io::Result<TimelineRow<'_>>> {
        let agents = list_agents(&self.runs);
        let is_listed = |next: &io::Result<TransitionRecord>| {
            next.as_ref().map_or(true, TransitionRecord::is_listed)
        };
        let mut sources = Vec::from_iter(
            self.runs.iter().map(|run| run.iter_transitions().filter(is_listed).peekable()),
        );
        let idle_runs = self.runs.iter().filter(|run| run.state.stop == "idle");
        let mut idle_rounds = Vec::from_iter(idle_runs.map(|run| run.state.cycles));
        let mut read_round = move || {
            // An error sorts first, so that it is returned below.
            let next_rounds = sources.iter_mut().filter_map(|transitions| {
                Some(transitions.peek()?.as_ref().map_or(0, |next| next.round))
            });
            let Some(round) = next_rounds.chain(idle_rounds.iter().copied()).min() else {
                return Ok(Vec::new());
            };
            idle_rounds.retain(|idle| *idle > round);
            let empty_cells = || vec![TimelineCell::default(); self.runs.len()];
            let mut rows = BTreeMap::new();
            for (index, transitions) in sources.iter_mut().enumerate() {
                while let Some(next) = transitions
                    .next_if(|next| next.as_ref().map_or(true, |next| next.round == round))
                {
                    let next = next?;
                    let agent = agents.get_index_of(self.runs[index].get_agent_name(&next));
                    let is_divergence = self.is_divergence(index, &next);
                    let cells = rows.entry(agent).or_insert_with(empty_cells);
                    cells[index].add_transition(next, is_divergence, max_transitions);
                }
            }
            if rows.is_empty() {
                rows.insert(None, empty_cells());
            }
            let rows = rows.into_iter().map(|(agent, mut cells)| {
                let agent = agent.map(|index| agents[index]);
                for (cell, run) in cells.iter_mut().zip(&self.runs) {
                    cell.is_idle = cell.transitions.is_empty()
                        && (1..=run.state.cycles).contains(&round)
                        && agent.is_none_or(|name| run.agents.contains_key(name));
                }
                TimelineRow { round, agent, cells }
            });
            Ok(rows.collect())
        };
        let mut pending = Vec::new().into_iter();
        std::iter::from_fn(move || {
            if pending.len() == 0 {
                match read_round() {
                    Ok(rows) => pending = rows.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            pending.next().map(Ok)
        })
    }

    /// Whether `runs[run_index]` diverges from another run at its transition `candidate`.
    pub(super) fn is_divergence(&self, run_index: usize, candidate: &TransitionRecord) -> bool {
        let comparisons = match run_index.checked_sub(1) {
            None => &self.comparisons[..],
            Some(index) => &self.comparisons[index..=index],
        };
        comparisons.iter().filter_map(|comparison| comparison.get_divergence()).any(|divergence| {
            candidate.effect_position == Some(divergence.position)
                && self.runs[run_index].get_agent_name(candidate) == divergence.agent
        })
    }

    /// The rounds of the effects at which runs diverge.
    pub(super) fn iter_divergence_rounds(&self) -> impl Iterator<Item = u64> {
        let divergences =
            self.comparisons.iter().filter_map(|comparison| comparison.get_divergence());
        divergences.flat_map(|divergence| divergence.iter_rounds())
    }

    /// Returns the rows nearest to the divergences, or else the first rows. `None` marks a gap.
    pub(super) fn select_excerpt(
        &self,
        max_transitions: usize,
    ) -> io::Result<Vec<Option<TimelineRow<'_>>>> {
        let last_round = self.iter_divergence_rounds().max();
        let mut anchors = Vec::from_iter(last_round.is_none().then_some(0));
        let (mut nearby, mut recent, mut row_count) = (Vec::new(), VecDeque::new(), 0);
        for (index, row) in self.iter_rows(max_transitions).enumerate() {
            let row = row?;
            row_count += 1;
            if row.cells.iter().any(TimelineCell::has_divergence) {
                anchors.push(index);
                nearby.extend(recent.drain(..));
            }
            if anchors.last().is_some_and(|anchor| index < anchor + EXCERPT_ROW_COUNT) {
                nearby.push((index, row));
            } else if last_round.is_none_or(|last| row.round > last) {
                break;
            } else {
                recent.push_back((index, row));
                recent.pop_front_if(|(oldest, _)| *oldest + EXCERPT_ROW_COUNT <= index);
            }
        }
        nearby.sort_by_key(|(index, _)| anchors.iter().map(|anchor| anchor.abs_diff(*index)).min());
        nearby.truncate(EXCERPT_ROW_COUNT);
        nearby.sort_by_key(|(index, _)| *index);
        let (mut excerpt, mut next_index) = (Vec::new(), 0);
        for (index, row) in nearby {
            excerpt.extend((index != next_index).then_some(None));
            excerpt.push(Some(row));
            next_index = index + 1;
        }
        excerpt.extend((next_index != row_count).then_some(None));
        Ok(excerpt)
    }

    /// Whether rows and items need the name of their agent.
    pub(super) fn has_many_agents(&self) -> bool {
        self.runs.iter().any(|run| run.agents.len() > 1)
    }
}
