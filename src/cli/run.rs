//! `duapl run`.

use std::io::{self, Write};
use std::path::PathBuf;

use crate::runtime::{Limits, MAX_THREADS, Prints, Project, State, Stop, Threads, drive};
use crate::system::System;
use clap::{Args, value_parser};

use super::options::StartArgs;

use super::resource_limits::ResourceLimits;
use super::run_output::{RecordArgs, RunOutput};
use super::watch::WatchArgs;
use super::{CommandError, ExitStatus, summary};

#[derive(Args)]
pub(super) struct RunArgs {
    /// A `.2apl`, `.3apl` or `.mas` file
    pub(super) file: PathBuf,
    /// The deliberation cycle of every agent: a preset or a `.toml` file
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) cycle: Option<String>,
    /// Stop after this many rounds
    #[arg(long, value_name = "N")]
    max_cycles: Option<u64>,
    /// Write the final state as JSON to this file, or instead of the prints for `-`
    #[arg(long, value_name = "FILE")]
    pub(super) state: Option<PathBuf>,
    /// Do not show what the agents print
    #[arg(long, short)]
    quiet: bool,
    /// Run the agents on this many threads [default: chosen by measurement]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_THREADS as i64))]
    threads: Option<u16>,
    #[command(flatten)]
    watch_args: WatchArgs,
    #[command(flatten)]
    pub(super) record_args: RecordArgs,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    pub(super) start_args: StartArgs,
    #[cfg(feature = "nats")]
    #[command(flatten)]
    pub(super) node_args: super::nodes::NodeArgs,
}

impl RunArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let _watchdog = self.limits.enforce_limits(&self.start_args)?;
        #[cfg(feature = "nats")]
        if self.node_args.is_distributed() {
            return self.run_as_node();
        }
        let (project, mut system) =
            self.start_args.load_and_start_system(&self.file, self.cycle.as_deref())?;

        if self.state.is_none() {
            system.discard_final_state();
        }
        let watch = self.watch_args.start_view(&mut system)?;
        let output = self.prepare_run(&project, &mut system, true)?;
        let mut observers = (output, (self.state.is_some().then(Prints::default), watch));
        let limits = self.get_limits();
        let stop = drive(&mut system, limits, &mut observers, |system, (output, (_, watch))| {
            if watch.is_some() || output.progress.is_due() {
                output.flush_output();
                match watch {
                    Some(watch) => watch.finish_round(system),
                    None => output.show_progress(system.round()),
                }
            }
            output.has_failed().then_some(Stop::Interrupted)
        });
        let (output, (prints, mut watch)) = observers;
        watch.iter_mut().for_each(|watch| watch.draw_frame(&system));
        // Reading an environment's state can cause a fault, so check for faults afterwards.
        let mut state = prints.map(|prints| State::new(&system, &stop, &prints));
        let stop = match (system.check_environments(), stop) {
            (Err(halt), Stop::Idle | Stop::MaxRounds) => halt.into(),
            (_, stop) => stop,
        };
        state.iter_mut().for_each(|state| state.stop = stop.as_str().into());
        output.finish_output(&stop, state)?;
        summary::show_stop(&system, &stop);
        summary::show_stuck_agents(&system);
        Ok(ExitStatus::from(&stop))
    }

    pub(super) fn get_limits(&self) -> Limits {
        Limits { max_rounds: self.max_cycles }
    }

    /// Sets the threads of `system`, and opens the outputs. Only the coordinator of a run, which a
    /// single process is too, writes the log, the trace and the state.
    pub(super) fn prepare_run(
        &self,
        project: &Project,
        system: &mut System,
        is_coordinator: bool,
    ) -> Result<RunOutput, CommandError> {
        let threads = self.threads.map(|count| Threads::exactly(count.into()));
        system.set_workers(Box::new(threads.unwrap_or_else(Threads::automatic)));
        let record_args = if is_coordinator { &self.record_args } else { &RecordArgs::default() };
        let state_path = self.state.as_deref().filter(|_| is_coordinator);
        RunOutput::open_outputs((project, system), record_args, state_path, self.quiet)
    }
}

pub(super) fn write_state(state: &State, output: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *output, state)?;
    writeln!(output)
}
