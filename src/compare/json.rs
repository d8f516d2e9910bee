//! Reports as JSON, streamed from the spool.

use std::io::{self, Write};

use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::run::{RecordedRun, TransitionKind};
use super::{CompareReport, Comparison, Metrics, OrdersReport, SeedSweep};
use crate::runtime::AgentState;

/// The version of both JSON reports.
const FORMAT_VERSION: u32 = 1;

impl CompareReport {
    /// Writes the whole report as one JSON object.
    pub fn write_json(&self, output: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct JsonReport<'a> {
            seed: u64,
            runs: Vec<JsonRun<'a>>,
            comparisons: &'a [Comparison],
            #[serde(skip_serializing_if = "Option::is_none")]
            seeds: &'a Option<SeedSweep>,
        }
        let runs = Vec::from_iter(self.runs.iter().map(|run| {
            let metrics = run.agents.iter().map(|(name, record)| (name, &record.metrics)).collect();
            JsonRun { cycle: &run.cycle, state: run, timeline: run, metrics }
        }));
        let (seed, comparisons) = (self.seed, self.get_worst_comparisons());
        write_versioned_report(&JsonReport { seed, runs, comparisons, seeds: &self.sweep }, output)
    }
}

impl OrdersReport {
    /// Writes the final states and their orders as one JSON object.
    pub fn write_json(&self, output: &mut impl Write) -> io::Result<()> {
        write_versioned_report(self, output)
    }
}

fn write_versioned_report(report: &impl Serialize, output: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        report: T,
    }
    serde_json::to_writer(&mut *output, &Versioned { format: FORMAT_VERSION, report })?;
    writeln!(output)
}

#[derive(Serialize)]
struct JsonRun<'a> {
    cycle: &'a str,
    #[serde(serialize_with = "serialize_state")]
    state: &'a RecordedRun,
    #[serde(serialize_with = "serialize_timeline")]
    timeline: &'a RecordedRun,
    metrics: indexmap::IndexMap<&'a String, &'a Metrics>,
}

/// Serializes the state of `run` in the format of a state file, with the prints from the spool.
pub(super) fn serialize_state<S: Serializer>(
    run: &RecordedRun,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct JsonAgent<'a> {
        #[serde(serialize_with = "serialize_prints")]
        prints: (&'a RecordedRun, &'a str),
        beliefs: &'a [String],
        goals: &'a [String],
        plans: &'a [String],
    }
    let agents = run.state.agents.iter().map(|(name, state)| {
        let AgentState { prints: _, beliefs, goals, plans } = state;
        (name, JsonAgent { prints: (run, name), beliefs, goals, plans })
    });
    let mut map = serializer.serialize_map(None)?;
    map.serialize_entry("format", &run.state.format)?;
    map.serialize_entry("stop", &run.state.stop)?;
    map.serialize_entry("cycles", &run.state.cycles)?;
    map.serialize_entry("agents", &agents.collect::<indexmap::IndexMap<_, _>>())?;
    map.serialize_entry("environments", &run.state.environments)?;
    map.end()
}

fn serialize_prints<S: Serializer>(
    (run, agent): &(&RecordedRun, &str),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for line in run.iter_prints(agent) {
        list.serialize_element(&line.map_err(Error::custom)?)?;
    }
    list.end()
}

fn serialize_timeline<S: Serializer>(run: &RecordedRun, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct JsonTransition<'a> {
        round: u64,
        agent: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        module: Option<String>,
        kind: TransitionKind,
        plan: Option<u64>,
        text: String,
        effect: Option<u64>,
        #[serde(rename = "place")]
        location: Option<String>,
    }
    let mut list = serializer.serialize_seq(None)?;
    for transition in run.iter_transitions() {
        let transition = transition.map_err(Error::custom)?;
        list.serialize_element(&JsonTransition {
            round: transition.round,
            agent: run.get_agent_name(&transition),
            module: transition.module,
            kind: transition.kind,
            plan: transition.plan,
            text: transition.description,
            effect: transition.effect_position,
            location: transition.span.map(|span| run.format_location(span)),
        })?;
    }
    list.end()
}
