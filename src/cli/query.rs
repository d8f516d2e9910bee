//! `duapl query`.

use std::io::Write;
use std::path::PathBuf;

use crate::agent::{Solution, SolutionCursor};
use crate::debug::{split_agent_prefix, warn_of_undefined_predicates};
use crate::diagnostic::Span;
use crate::runtime::{Limits, Stop, attach_abort_reason, drive};
use crate::syntax::parse_user_query;
use crate::system::{AgentId, System};
use clap::Args;

use super::console::{self, Console};
use super::options::StartArgs;
use super::resource_limits::ResourceLimits;
use super::{CommandError, ExitStatus, summary};

#[derive(Args)]
pub(super) struct QueryArgs {
    /// A `.2apl`, `.3apl`, `.mas` or `.pl` file
    file: PathBuf,
    /// Such as `p(X) and not q(X)`, Prolog's `p(X), \+ q(X)`, or a test with `B(...)` and `G(...)`
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// The agent to query, if there are several and the query does not start with `NAME: `
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Run the query after this many rounds
    #[arg(long, value_name = "N")]
    cycles: Option<u64>,
    /// Run the query once every agent is idle
    #[arg(long, conflicts_with = "cycles")]
    run: bool,
    /// The deliberation cycle of those rounds: a preset or a `.toml` file
    #[arg(long, value_name = "NAME|FILE")]
    cycle: Option<String>,
    /// Stop after this many solutions
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Write the solutions as a JSON array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    start_args: StartArgs,
}

impl QueryArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let _watchdog = self.limits.enforce_limits(&self.start_args)?;
        let (_, mut system) =
            self.start_args.load_and_start_system(&self.file, self.cycle.as_deref())?;
        // A query may be pasted with Prolog's prompt.
        let text = self.query.trim_start().trim_start_matches("?-");
        let runs_first = self.run || self.cycles.is_some();
        // Errors are reported before the run, unless the run may spawn the agent.
        let prepared = match self.prepare_query(&mut system, text) {
            Err(CommandError::Usage(_))
                if runs_first && self.split_query(&system, text).0.is_some() =>
            {
                None
            }
            prepared => Some(prepared?),
        };
        let max_rounds = if self.run { None } else { self.cycles.or(Some(0)) };
        let mut stop =
            drive(&mut system, Limits { max_rounds }, &mut Console::new(false, true), |_, _| None);
        if ExitStatus::from(&stop) == ExitStatus::Success {
            let (agent, mut cursor) =
                prepared.map_or_else(|| self.prepare_query(&mut system, text), Ok)?;
            match self.print_solutions(&mut system, agent, &mut cursor)? {
                Ok(status) => return Ok(status),
                Err(aborted) => stop = aborted,
            }
        }
        summary::show_stop(&system, &stop);
        Ok(ExitStatus::from(&stop))
    }

    /// Returns the name of the agent to query, if there is one, and `text` without that prefix.
    fn split_query<'t>(&'t self, system: &System, text: &'t str) -> (Option<&'t str>, &'t str) {
        split_agent_prefix(text, system)
            .map_or((self.agent.as_deref(), text), |(name, query)| (Some(name), query))
    }

    fn prepare_query(
        &self,
        system: &mut System,
        text: &str,
    ) -> Result<(AgentId, SolutionCursor), CommandError> {
        let (name, text) = self.split_query(system, text);
        let agent = choose_agent(system, name)?;
        let file = system.get_loader_mut().files.add("<query>", text);
        let operators = system.agent(agent).get_program().get_operators();
        let (query, variables) = parse_user_query(file, text, operators)
            .map_err(|errors| CommandError::report_diagnostics(&errors, system.files()))?;
        Ok((agent, SolutionCursor::new(&query, &variables, Span::new(file, 0..text.len()))))
    }

    fn print_solutions(
        &self,
        system: &mut System,
        agent: AgentId,
        cursor: &mut SolutionCursor,
    ) -> Result<Result<ExitStatus, Stop>, CommandError> {
        let mut console = Console::new(false, false);
        let (mut solution_count, mut aborted) = (0, None);
        while Some(solution_count) != self.limit {
            match system.fetch_solution(agent, cursor, &mut console) {
                Ok(Some(solution)) => {
                    self.write_solution(&solution, solution_count == 0, &mut console.output)?
                }
                Ok(None) => break,
                Err(halt) => {
                    aborted = Some(Stop::from(attach_abort_reason(system, halt)));
                    break;
                }
            }
            solution_count += 1;
            // A query without visible variables has only identical solutions.
            if cursor.is_closed() {
                break;
            }
        }
        match (self.json, solution_count) {
            (true, 0) => writeln!(console.output, "[]")?,
            (true, _) => writeln!(console.output, "\n]")?,
            (false, 0) if aborted.is_none() => writeln!(console.output, "false")?,
            (false, _) => {}
        }
        console.finish_output()?;
        match aborted {
            Some(stop) => Ok(Err(stop)),
            None if solution_count > 0 => Ok(Ok(ExitStatus::Success)),
            None => {
                let module = system.agent(agent).get_name().as_str();
                let warnings = warn_of_undefined_predicates(system, module, cursor);
                console::print_diagnostics(&warnings, system.files());
                Ok(Ok(ExitStatus::Negative))
            }
        }
    }

    fn write_solution(
        &self,
        solution: &Solution,
        is_first: bool,
        output: &mut impl Write,
    ) -> std::io::Result<()> {
        if !self.json {
            return writeln!(output, "{solution}");
        }
        let object: serde_json::Value =
            solution.texts().map(|(name, text)| (name.as_str(), text)).collect();
        write!(output, "{}\n  {object}", if is_first { "[" } else { "," })
    }
}

/// Returns the agent called `name`, or the only agent if `name` is `None`.
fn choose_agent(system: &System, name: Option<&str>) -> Result<AgentId, CommandError> {
    let agent_count = system.agents().len();
    let chosen =
        name.map_or((agent_count == 1).then_some(AgentId(0)), |name| system.find_agent(name));
    chosen.ok_or_else(|| {
        let names: Vec<&str> =
            system.agents().take(10).map(|(_, root)| root.get_name().as_str()).collect();
        let names = names.join(", ") + if agent_count > 10 { ", ..." } else { "" };
        let message = name.map_or("no agent was specified;".to_owned(), |name| {
            format!("there is no agent `{name}`;")
        });
        CommandError::Usage(format!("{message} `--agent` takes one of: {names}"))
    })
}
