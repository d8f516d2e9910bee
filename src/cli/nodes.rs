//! `duapl run --nats`: runs this process as one node of a distributed run.

use std::time::Duration;

use clap::Args;

use super::console::{print_diagnostics, print_message};
use super::options::{parse_seconds, start_system};
use super::run::RunArgs;

use super::{CommandError, ExitStatus, progress, summary};
use crate::agent::Halt;
use crate::diagnostic::{Diagnostic, SourceMap};
use crate::distributed::nats::{JoinError, NODE_LIMIT, NodeConfig, is_valid_name};
use crate::distributed::{Gateway, Node, OutputOptions};
use crate::runtime::{AgentGroup, Limits, Project, Setup, Stop};
use crate::term::Atom;

#[derive(Args)]
#[command(next_help_heading = "Several processes")]
pub(super) struct NodeArgs {
    /// Run as one node of several, through the NATS server at this URL
    #[arg(long, value_name = "URL", requires_all = ["node", "nodes"], conflicts_with = "watch")]
    nats: Option<String>,
    /// The name of this node
    #[arg(long, value_name = "NAME", requires = "nats", value_parser = parse_name)]
    node: Option<String>,
    /// The names of all nodes. The first writes the output, the state and the trace
    #[arg(long, value_name = "A,B,...", requires = "nats", value_delimiter = ',', value_parser = parse_name)]
    nodes: Vec<String>,
    /// Distinguishes this run from others on the server [default: from the program and the seed]
    #[arg(long, value_name = "NAME", requires = "nats", value_parser = parse_name)]
    run_id: Option<String>,
    /// Let external clients exchange messages with the agents, under these names
    #[arg(long, value_name = "A,B,...", requires = "nats", value_delimiter = ',', value_parser = parse_name)]
    gateway: Vec<String>,
    /// The timeout for the other nodes to start [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "nats", value_parser = parse_seconds)]
    join_timeout: Option<Duration>,
    /// The timeout for an unresponsive node or server [default: 10]
    #[arg(long, value_name = "SECONDS", requires = "nats", value_parser = parse_node_timeout)]
    node_timeout: Option<Duration>,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    is_valid_name(name)
        .then(|| name.into())
        .ok_or("expected 1 to 64 characters from `A-Z`, `a-z`, `0-9`, `-` and `_`")
}

fn parse_node_timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = parse_seconds(text).ok().filter(|duration| duration.as_secs() > 0);
    seconds.ok_or("expected a number of seconds, at least 1")
}

impl NodeArgs {
    pub(super) fn is_distributed(&self) -> bool {
        self.nats.is_some()
    }

    /// Validates `--nodes`, and returns the index of `--node` in that list.
    fn find_node_index(&self) -> Result<usize, CommandError> {
        let (nodes, node) = (&self.nodes, self.node.as_deref().unwrap_or_default());
        let message = if nodes.len() > NODE_LIMIT {
            format!("a run has at most {NODE_LIMIT} nodes")
        } else if let Some(duplicate) =
            (1..nodes.len()).find(|index| nodes[..*index].contains(&nodes[*index]))
        {
            format!("`--nodes` lists `{}` twice", nodes[duplicate])
        } else if let Some(node_index) = nodes.iter().position(|name| name == node) {
            return Ok(node_index);
        } else {
            format!("`--node` is `{node}`, which `--nodes` does not list")
        };
        Err(CommandError::Usage(message))
    }

    fn check_gateway_names(&self, project: &Project) -> Result<(), CommandError> {
        let agents = project.casts.iter().flat_map(AgentGroup::iter_names);
        let is_listed = |name: &Atom| self.gateway.iter().any(|client| client == name.as_str());
        let Some(name) = agents.chain([Atom::new("ams")]).find(is_listed) else { return Ok(()) };
        let message = format!("`--gateway` lists `{name}`, which is a name in the system");
        Err(CommandError::Usage(message))
    }

    fn build_node_config(
        &self,
        node_index: usize,
        run_options: (&Project, &Setup, Limits),
    ) -> NodeConfig {
        let url = self.nats.as_deref().unwrap_or_default();
        let mut config =
            NodeConfig::new(url, (&self.nodes, node_index), &self.gateway, run_options);
        config.run_id.clone_from(&self.run_id);
        config.join_timeout = self.join_timeout.unwrap_or(config.join_timeout);
        config.timeout = self.node_timeout.unwrap_or(config.timeout);
        config.show_status = |line| print_message(line);
        config.warn = |text| {
            progress::hide_line();
            print_diagnostics(&[Diagnostic::new_warning("nats", text)], &SourceMap::default())
        };
        config
    }
}

impl RunArgs {
    pub(super) fn run_as_node(&self) -> Result<ExitStatus, CommandError> {
        let (node_args, limits) = (&self.node_args, self.get_limits());
        let node_index = node_args.find_node_index()?;
        let load_part = |disk| Project::load_part(disk, &self.file, &node_args.nodes, node_index);
        let mut project = self.start_args.load_args.load_with(load_part)?;
        let setup = self.start_args.resolve_setup(&mut project, self.cycle.as_deref())?;
        let report_error = |error| CommandError::report_diagnostics(&[error], project.files());
        let placement = project.place(&node_args.nodes, node_index).map_err(report_error)?;
        node_args.check_gateway_names(&project)?;

        let config = node_args.build_node_config(node_index, (&project, &setup, limits));
        // Joins before starting, so that the other nodes detect a startup failure immediately.
        let joined = config.join_run(setup.settings.interrupt.clone());
        let (session, link, mut gateway) = joined.map_err(|error| match error {
            JoinError::Interrupted => match setup.settings.replace_abort_reason(None) {
                Some(reason) => report_error(Halt { reason, span: None }.diagnostic()),
                None => CommandError::Interrupted,
            },
            _ => report_error(Diagnostic::new_error("node", error).with_lines_as_help()),
        })?;
        let mut system = start_system(&project, |diagnostics| {
            project.start_part(&setup, &placement, diagnostics)
        })?;

        let is_coordinator = placement.is_coordinator();
        let (log, trace) = (self.record_args.log, self.record_args.trace.is_some());
        let options = OutputOptions { log, trace, state: self.state.is_some() };
        let mut output = self.prepare_run(&project, &mut system, is_coordinator)?;
        if !is_coordinator && (log || trace || options.state) {
            let coordinator = &node_args.nodes[0];
            print_message(format_args!(
                "`--state`, `--trace` and `--log` take effect only on node `{coordinator}`."
            ));
        }
        if gateway.is_some() {
            print_message(format_args!("The gateway listens on {}.", config.format_subject("in")));
        }
        let mut node = Node::new(system, placement, Box::new(link));
        node.set_external_clients(&node_args.gateway);
        let gateway = gateway.as_mut().map(|gateway| gateway as &mut dyn Gateway);
        let result = node.run_to_completion(limits, options, gateway, &mut output);
        match result.termination {
            Some(_) => session.close_after_acknowledgement(),
            None => drop(session),
        }
        output.finish_output(&result.stop, result.state)?;
        match (&result.stop, result.termination) {
            (Stop::Idle, Some(report)) => {
                print_message(report.format_summary(node.get_system().round()))
            }
            (Stop::Aborted(halt), None) => print_diagnostics(&[halt.diagnostic()], project.files()),
            (stop, _) => summary::show_stop(node.get_system(), stop),
        }
        result.summary.iter().for_each(|explanation| print_message(explanation.trim_end()));
        Ok(ExitStatus::from(&result.stop))
    }
}
