//! Per-agent metrics of a run.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::latency::{LatencyTracker, ReactionLatency};
use crate::agent::{Event, Goal, PlanCause};
use crate::system::Record;
use crate::term::{Atom, Term};

/// The maximum number of goal adoptions listed per agent. Later adoptions are only counted.
const MAX_LISTED_GOALS: usize = 1000;

/// The metrics of one agent in one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    /// The length of the run.
    pub rounds: u64,
    /// The number of actions that succeeded.
    pub actions: u64,
    /// The number of actions that failed or blocked. Retries of the same action count once.
    pub failures: u64,
    /// The number of PG-rule applications.
    pub pg_rules: u64,
    /// The number of PR-rule applications.
    pub pr_rules: u64,
    /// Includes the initial goals.
    pub goals_adopted: u64,
    pub goals_achieved: u64,
    /// In order of adoption.
    pub goals: Vec<GoalRecord>,
    pub latency: ReactionLatency,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GoalRecord {
    pub goal: String,
    #[serde(flatten)]
    pub outcome: GoalStatus,
}

/// The final status of a goal, with the round in which it was achieved or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", content = "round", rename_all = "lowercase")]
pub enum GoalStatus {
    Open,
    Achieved(u64),
    Dropped(u64),
}

#[derive(Default)]
pub(super) struct MetricsCollector {
    metrics: Metrics,
    /// For each listed goal that a module still has, its index in `metrics.goals`.
    open_goals: FxHashMap<(Atom, Vec<Term>), usize>,
    latency: LatencyTracker,
}

impl MetricsCollector {
    pub(super) fn observe_record(&mut self, record: &Record, takes_newest: [bool; 2]) {
        self.latency.observe_record(record, takes_newest);
        let metrics = &mut self.metrics;
        match &record.event {
            Event::Acted { .. } => metrics.actions += 1,
            Event::Failed { .. } => metrics.failures += 1,
            Event::PlanCreated { cause: PlanCause::PgRule(..), .. } => metrics.pg_rules += 1,
            Event::PlanRevised { .. } => metrics.pr_rules += 1,
            Event::GoalAdopted { goal, .. } => {
                metrics.goals_adopted += 1;
                if metrics.goals.len() < MAX_LISTED_GOALS {
                    self.open_goals.insert(build_goal_key(record, goal), metrics.goals.len());
                    let (goal, outcome) = (goal.to_string(), GoalStatus::Open);
                    metrics.goals.push(GoalRecord { goal, outcome });
                }
            }
            Event::GoalAchieved(goal) => {
                metrics.goals_achieved += 1;
                self.close_goal(record, goal, GoalStatus::Achieved(record.round));
            }
            Event::GoalDropped(goal) => {
                self.close_goal(record, goal, GoalStatus::Dropped(record.round))
            }
            _ => {}
        }
    }

    fn close_goal(&mut self, record: &Record, goal: &Goal, outcome: GoalStatus) {
        if let Some(index) = self.open_goals.remove(&build_goal_key(record, goal)) {
            self.metrics.goals[index].outcome = outcome;
        }
    }

    pub(super) fn into_metrics(self, rounds: u64) -> Metrics {
        Metrics { rounds, latency: self.latency.get_latency(), ..self.metrics }
    }
}

fn build_goal_key(record: &Record, goal: &Goal) -> (Atom, Vec<Term>) {
    (record.module.clone(), goal.get_atoms().to_vec())
}

/// One metric: `text` is for tables, and `value` is for statistics over seeds.
pub(super) struct MetricValue {
    pub(super) text: String,
    pub(super) value: Option<f64>,
}

impl MetricValue {
    fn new(value: Option<f64>) -> MetricValue {
        MetricValue { text: value.map_or("-".into(), format_number), value }
    }

    /// Shows the first three `statuses` of a goal. The value is the first round of achievement.
    fn from_goal_statuses(statuses: &[GoalStatus]) -> MetricValue {
        let mut texts = Vec::from_iter(statuses.iter().take(3).map(|status| match status {
            GoalStatus::Open => "open".into(),
            GoalStatus::Achieved(round) => format!("round {round}"),
            GoalStatus::Dropped(_) => "dropped".into(),
        }));
        texts.extend((statuses.len() > texts.len()).then(|| "...".into()));
        let value = statuses.iter().find_map(|status| match status {
            GoalStatus::Achieved(round) => Some(*round as f64),
            _ => None,
        });
        MetricValue { text: texts.join(", "), value }
    }
}

impl Metrics {
    /// Returns the metrics by name, with those of goals and latency only if the agent had any.
    pub(super) fn list_values(&self) -> IndexMap<String, MetricValue> {
        let from_count = |count: u64| MetricValue::new(Some(count as f64));
        let mut values = IndexMap::new();
        let mut add = |name: &str, value| _ = values.insert(name.into(), value);
        add("rounds", from_count(self.rounds));
        add("actions", from_count(self.actions));
        add("failures", from_count(self.failures));
        add("PG-rules", from_count(self.pg_rules));
        add("PR-rules", from_count(self.pr_rules));
        let ReactionLatency { reactions, unanswered, mean, maximum } = self.latency;
        if reactions + unanswered > 0 {
            add("latency, mean", MetricValue::new(mean));
            add("latency, maximum", MetricValue::new(maximum.map(|rounds| rounds as f64)));
            add("no reaction", from_count(unanswered));
        }
        if self.goals_adopted > 0 {
            add("goals achieved", from_count(self.goals_achieved));
        }
        let mut goals = IndexMap::<&str, Vec<GoalStatus>>::new();
        for record in &self.goals {
            goals.entry(&record.goal).or_default().push(record.outcome);
        }
        for (goal, statuses) in goals {
            add(&format!("goal {goal}"), MetricValue::from_goal_statuses(&statuses));
        }
        values
    }
}

/// Formats `value` with at most two decimals.
pub(super) fn format_number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}
