//! The report that each node sends to the coordinator after a round.

use serde::{Deserialize, Serialize};

use super::NodeExecutor;
use crate::agent::Event;
use crate::distributed::gateway::encode_message;
use crate::distributed::protocol::WireDiagnostic;
use crate::distributed::{Node, NodeFault, Placement};
use crate::system::{AgentId, LogicalTime, Observer, Record};
use crate::term::Atom;
use crate::trace::{EventLog, TraceChunk};

#[derive(Default, Serialize, Deserialize)]
struct RoundReport {
    /// Each event with its logical time, agent and module name.
    output: Vec<(LogicalTime, AgentId, String, OutputEvent)>,
    log: Vec<(LogicalTime, String)>,
    trace: Vec<TraceChunk>,
}

#[derive(Serialize, Deserialize)]
enum OutputEvent {
    Printed(String),
    Wrote(String),
    Warned(WireDiagnostic),
}

impl NodeExecutor<'_> {
    /// Sends this node's report or, on the coordinator, outputs the reports of all nodes.
    pub(super) fn collect_round_reports(&mut self) -> Result<(), NodeFault> {
        let Node { system, synchronizer } = self.node;
        let inputs = std::mem::take(&mut synchronizer.delivered_inputs);
        let records = std::mem::take(&mut synchronizer.records);
        let (placement, has_report) = (&synchronizer.sequencer.placement, &synchronizer.has_report);
        if !(has_report[placement.local_index]
            || placement.is_coordinator() && has_report.contains(&true))
        {
            return Ok(());
        }
        let mut report = RoundReport::default();
        if let Some(shard) = &mut self.trace_shard {
            let is_local =
                |environment: usize| placement.environments[environment] == placement.local_index;
            let inputs = inputs.iter().map(encode_message);
            report.trace = shard.record_round(system, inputs, is_local, &records);
        }
        for (time, record) in records {
            if matches!(record.event, Event::Spawned { .. }) && !placement.is_local(record.agent) {
                continue;
            }
            if self.options.log {
                let mut line = Vec::new();
                EventLog::new(&mut line).observe(&record, system.files());
                report.log.push((time, String::from_utf8(line).unwrap_or_default()));
            }
            let event = match record.event {
                Event::Printed(line) => Some(OutputEvent::Printed(line)),
                Event::Wrote(text) => Some(OutputEvent::Wrote(text)),
                event => event.warning().map(|warning| OutputEvent::Warned(warning.into())),
            };
            report
                .output
                .extend(event.map(|event| (time, record.agent, record.module.to_string(), event)));
        }
        let mut peers = synchronizer.sequencer.peers.lock_peers();
        if !placement.is_coordinator() {
            peers.send_report(Placement::COORDINATOR, &report);
            return Ok(());
        }
        for node in peers.iter_other_nodes().filter(|node| has_report[*node]) {
            let RoundReport { output, log, trace } = peers.receive_report(node)?;
            report.output.extend(output);
            report.log.extend(log);
            report.trace.extend(trace);
        }
        drop(peers);
        self.write_report(report);
        Ok(())
    }

    fn write_report(&mut self, RoundReport { mut output, mut log, mut trace }: RoundReport) {
        let system = &self.node.system;
        log.sort_by_key(|(time, _)| *time);
        log.iter().for_each(|(_, line)| self.sink.write_log(line));
        trace.sort_by_key(|chunk| chunk.section);
        trace.iter().for_each(|chunk| self.sink.write_trace(system.round(), &chunk.text));
        output.sort_by_key(|(time, ..)| *time);
        for (_, agent, module, event) in output {
            let event = match event {
                OutputEvent::Printed(line) => Event::Printed(line),
                OutputEvent::Wrote(text) => Event::Wrote(text),
                OutputEvent::Warned(warning) => {
                    Event::Warned(Box::new(warning.into_diagnostic(system.files())))
                }
            };
            let record = Record { round: system.round(), agent, module: Atom::new(&module), event };
            self.sink.write_output(&record, system.files());
            if self.options.state && (agent.0 as usize) < system.agents().len() {
                self.prints.observe(&record, system.files());
            }
        }
    }
}
