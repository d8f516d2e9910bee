//! Running a [`Node`] to completion. The first node is the coordinator: it collects the prints,
//! log, trace and state of all nodes, and outputs them as a single process would.

mod final_report;
mod round_report;

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Gateway, Node, NodeFault, Placement};
use crate::agent::{AbortReason, Halt};
use crate::debug::TerminationReport;
use crate::diagnostic::{Diagnostic, SourceMap};
use crate::runtime::{Limits, Prints, RoundError, RoundExecutor, Runner, State, Stop};
use crate::system::{Activity, EnvironmentId, Record, RoundSynchronizer, Stage, System};
use crate::trace::TraceShard;

/// How often a run that waits for gateway input checks whether a node has been interrupted.
const INPUT_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The outputs that the coordinator collects in addition to prints and warnings.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OutputOptions {
    /// A line of text for each event.
    pub log: bool,
    pub trace: bool,
    /// The final state.
    pub state: bool,
}

/// Receives the output that the coordinator collects.
pub trait OutputSink {
    /// Receives the next print or warning.
    fn write_output(&mut self, record: &Record, files: &SourceMap);

    /// Receives the next lines of the log.
    fn write_log(&mut self, lines: &str);

    /// Receives the next serialised lines of the trace.
    fn write_trace(&mut self, round: u64, lines: &str);

    /// Called on every node after each round; returns whether to continue. `is_waiting` is true
    /// while the run waits for gateway input.
    fn finish_round(&mut self, round: u64, is_waiting: bool) -> bool;
}

/// The result of a run on one node.
#[derive(Debug)]
pub struct NodeResult {
    /// The same on every node, unless one is lost.
    pub stop: Stop,
    /// `None` after a [`NodeFault`], which `stop` then describes.
    pub termination: Option<TerminationReport>,
    /// On the coordinator, if it was requested and no node is lost.
    pub state: Option<State>,
    /// On the coordinator, the explanations of unfinished goals and plans.
    pub summary: Vec<String>,
}

struct NodeExecutor<'a> {
    node: &'a mut Node,
    limits: Limits,
    options: OutputOptions,
    gateway: Option<&'a mut dyn Gateway>,
    sink: &'a mut dyn OutputSink,
    trace_shard: Option<TraceShard>,
    prints: Prints,
    /// The latest round that was completed and output.
    completed_round: Option<u64>,
}

impl Node {
    /// Runs rounds in lockstep with the other nodes; see [`drive`](crate::runtime::drive). All
    /// nodes need the same `limits`. Only the coordinator's `options` and `gateway` apply.
    pub fn run_to_completion<'a>(
        &'a mut self,
        limits: Limits,
        options: OutputOptions,
        gateway: Option<&'a mut dyn Gateway>,
        sink: &'a mut dyn OutputSink,
    ) -> NodeResult {
        let (node, (trace_shard, prints, completed_round)) = (self, Default::default());
        let mut executor = NodeExecutor {
            node,
            limits,
            options,
            gateway,
            sink,
            trace_shard,
            prints,
            completed_round,
        };
        let stop = Runner::new(limits).run_from_start(&mut executor);
        stop.and_then(|stop| executor.finish_run(stop)).unwrap_or_else(|fault| {
            let text = match executor.completed_round {
                Some(round) => format!("{fault}; the last complete round was {round}"),
                None => format!("{fault}; no round had started"),
            };
            let diagnostic = Box::new(Diagnostic::new_error("node", &text));
            let halt =
                Box::new(Halt { reason: AbortReason::Formatted { text, diagnostic }, span: None });
            NodeResult {
                stop: Stop::Aborted(halt),
                termination: None,
                state: None,
                summary: vec![],
            }
        })
    }
}

impl NodeExecutor<'_> {
    /// Exchanges the coordinator's options and the indexes of the environments that tick.
    fn exchange_settings(&mut self) -> Result<(), NodeFault> {
        let peers = &mut *self.node.synchronizer.sequencer.peers.lock_peers();
        let external = &mut self.node.system.external;
        let mut ticking = Vec::from_iter(external.ticking.iter().map(|id| id.0));
        peers
            .iter_other_nodes()
            .for_each(|node| peers.send_report(node, &(self.options, &ticking)));
        for node in peers.iter_other_nodes() {
            let (options, mut remote_ticking): (_, Vec<usize>) = peers.receive_report(node)?;
            ticking.append(&mut remote_ticking);
            if node == Placement::COORDINATOR {
                self.options = options;
            }
        }
        let indexes = (0..external.environments.len()).filter(|index| ticking.contains(index));
        external.ticking = indexes.map(EnvironmentId).collect();
        Ok(())
    }

    fn poll_sink(&mut self, is_waiting: bool) {
        let system = &self.node.system;
        if !self.sink.finish_round(system.round(), is_waiting) {
            system.settings().interrupt.store(true, Ordering::Relaxed);
        }
    }

    fn receive_inputs(&mut self, timeout: Duration) {
        self.gateway.iter_mut().for_each(|gateway| self.node.receive_inputs(*gateway, timeout));
    }
}

impl RoundExecutor for NodeExecutor<'_> {
    type Break = NodeFault;

    fn get_system(&self) -> &System {
        &self.node.system
    }

    fn is_interrupted(&self) -> bool {
        self.node.synchronizer.is_interrupted
    }

    fn start_agents(&mut self) -> Result<(), RoundError<NodeFault>> {
        self.exchange_settings().map_err(RoundError::Break)?;
        let Node { system, synchronizer } = self.node;
        let is_coordinator = synchronizer.sequencer.placement.is_coordinator();
        self.trace_shard = self.options.trace.then(|| TraceShard::new(system, is_coordinator));
        system.context.emits_details = self.options.log || self.options.trace;
        if !self.options.state {
            system.discard_final_state();
        }
        system.start_new_agents(synchronizer)
    }

    fn execute_round(&mut self) -> Result<Activity, RoundError<NodeFault>> {
        self.receive_inputs(Duration::ZERO);
        self.node.system.execute_round(&mut self.node.synchronizer)
    }

    fn end_round(&mut self) -> Result<(), NodeFault> {
        self.collect_round_reports()?;
        self.gateway.iter_mut().for_each(|gateway| self.node.publish_outputs(*gateway));
        if self.node.system.abort_time.is_none() {
            self.completed_round = Some(self.node.system.round());
        }
        self.poll_sink(false);
        Ok(())
    }

    /// An idle run with external clients waits for their input.
    fn check_round(&mut self, activity: Activity) -> Result<Activity, NodeFault> {
        let Node { system, synchronizer } = &*self.node;
        if activity == Activity::Busy
            || system.is_halted()
            || synchronizer.external_clients.is_empty()
        {
            return Ok(activity);
        }
        while !self.is_interrupted() && Some(self.node.system.round()) != self.limits.max_rounds {
            self.poll_sink(true);
            self.receive_inputs(INPUT_POLL_INTERVAL);
            let Node { system, synchronizer } = self.node;
            let has_messages = synchronizer.collect_messages(system);
            match synchronizer.finish_stage(system, Stage::InputWait, Ok(has_messages)) {
                Ok(false) => {}
                Ok(true) | Err(RoundError::Halt(_)) => break,
                Err(RoundError::Break(fault)) => return Err(fault),
            }
        }
        Ok(Activity::Busy)
    }

    fn skip_idle_rounds(&mut self, last_round: u64) {
        if let Some(due_round) = self.node.synchronizer.next_active_round {
            self.node.system.skip_rounds_before(due_round, last_round);
        }
    }
}
