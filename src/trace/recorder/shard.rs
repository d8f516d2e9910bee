//! One node's part of a trace. Sorted by section, the chunks of all nodes form the whole trace.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Recorder;
use crate::system::{AgentId, LogicalTime, Observer, Record, System};
use crate::trace::Entry;

/// Consecutive lines of a round.
#[derive(Serialize, Deserialize)]
pub(crate) struct TraceChunk {
    pub(crate) section: TraceSection,
    pub(crate) text: String,
}

/// The parts of a round, in the order in which a [`Recorder`] writes them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum TraceSection {
    Inputs,
    Event(LogicalTime),
    Files,
    Agent(AgentId),
    Change(LogicalTime),
    Environment(usize),
    RoundEnd,
}

pub(crate) struct TraceShard {
    recorder: Recorder<Vec<u8>>,
    /// The coordinator writes the lines that belong to no agent or environment.
    is_coordinator: bool,
    chunks: Vec<TraceChunk>,
}

impl TraceShard {
    pub(crate) fn new(system: &System, is_coordinator: bool) -> TraceShard {
        let recorder = Recorder::new(Vec::new(), system, None);
        let mut shard = TraceShard { recorder, is_coordinator, chunks: Vec::new() };
        // The recorder that merges the chunks writes the header.
        shard.end_chunk(TraceSection::Inputs, false);
        shard
    }

    /// Returns the lines of the round that has ended. `inputs` came from the gateway.
    pub(crate) fn record_round(
        &mut self,
        system: &System,
        inputs: impl Iterator<Item = Value>,
        is_local_environment: impl Fn(usize) -> bool,
        records: &[(LogicalTime, Record)],
    ) -> Vec<TraceChunk> {
        self.recorder.output.round = system.round();
        inputs.for_each(|data| self.recorder.input("gateway", data));
        self.end_chunk(TraceSection::Inputs, self.is_coordinator);
        let mut change_times = Vec::new();
        for (time, record) in records {
            self.recorder.observe(record, system.files());
            change_times.resize(self.recorder.pending.len(), *time);
            self.end_chunk(TraceSection::Event(*time), !system.is_remote(record.agent));
        }
        self.recorder.write_files(system.files());
        self.end_chunk(TraceSection::Files, self.is_coordinator);
        for id in self.recorder.take_new_agents(system) {
            self.recorder.write_agent(id, system);
            self.end_chunk(TraceSection::Agent(id), !system.is_remote(id));
        }
        let changes = std::mem::take(&mut self.recorder.pending);
        for ((agent, module, change), time) in changes.into_iter().zip(change_times) {
            self.recorder.write_update(agent, &module, change, system);
            self.end_chunk(TraceSection::Change(time), true);
        }
        if self.recorder.has_new_calls(system) {
            let environments = system.environments().enumerate();
            for (index, environment) in environments.filter(|entry| is_local_environment(entry.0)) {
                self.recorder.write_environment(index, environment);
                self.end_chunk(TraceSection::Environment(index), true);
            }
        }
        self.recorder.output.write_entry(None, &Entry::RoundEnded);
        self.end_chunk(TraceSection::RoundEnd, self.is_coordinator);
        std::mem::take(&mut self.chunks)
    }

    /// Stores the lines since the previous call as a chunk if `is_local`, or else discards them.
    fn end_chunk(&mut self, section: TraceSection, is_local: bool) {
        self.recorder.flush();
        let bytes = std::mem::take(&mut self.recorder.output.writer);
        if is_local && !bytes.is_empty() {
            let text = String::from_utf8(bytes).unwrap_or_default();
            self.chunks.push(TraceChunk { section, text });
        }
    }
}
