//! `duapl inspect`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::debug::Playback;
use crate::inspector::{self, ArchiveError, Inspector, InspectorServer};
use crate::runtime::{AtomicFile, Limits, Project, Stop};
use clap::Args;

use super::options::StartArgs;
use super::output_files::OutputFiles;
use super::progress::ProgressLine;
use super::resource_limits::{ResourceLimits, UnresponsivePolicy};
use super::{CommandError, ExitStatus, console, repl, summary};

/// The maximum number of solutions or listing lines in one response.
const MAX_RESULTS: usize = 200;

#[derive(Args)]
pub(super) struct InspectArgs {
    /// A `.2apl`, `.3apl` or `.mas` file, or a trace that `duapl run --trace` wrote
    #[arg(value_name = "FILE|TRACE")]
    file: PathBuf,
    /// Listen on this port of 127.0.0.1 [default: any free port]
    #[arg(long, value_name = "N", conflicts_with = "html")]
    port: Option<u16>,
    /// Print the address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Write the whole run as a standalone HTML page, instead of serving it
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// With `--html`, end the run after this round
    #[arg(long, value_name = "N", requires = "html")]
    max_cycles: Option<u64>,
    /// The deliberation cycle of every agent: a preset or a `.toml` file
    #[arg(long, value_name = "NAME|FILE")]
    cycle: Option<String>,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    start_args: StartArgs,
}

impl InspectArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let is_program = Project::is_entry(&self.file);
        if !is_program && (self.cycle.is_some() || self.start_args.seed.is_some()) {
            return Err(CommandError::Usage("`--cycle` and `--seed` do not apply to a trace, which keeps its own cycle and seed".into()));
        }
        match (&self.html, is_program) {
            (None, _) => self.serve_inspector(is_program),
            (Some(path), true) => self.run_and_write_page(path),
            (Some(path), false) => {
                let (trace, mut outputs) = (self.open_trace()?, OutputFiles::default());
                outputs.add_input(&self.file);
                self.write_page(trace, outputs.create_file(path)?, path)
            }
        }
    }

    fn serve_inspector(&self, is_program: bool) -> Result<ExitStatus, CommandError> {
        let port = self.port.unwrap_or(0);
        let to_serve_error =
            |error| CommandError::Usage(format!("cannot serve on port {port}: {error}"));
        let server = InspectorServer::bind_port(port).map_err(to_serve_error)?;
        // Ctrl-C stops the server. The page's Pause button interrupts only the current command.
        let (mut setup, interrupt) = (self.start_args.build_setup(), Arc::<AtomicBool>::default());
        let quit_flag = std::mem::replace(&mut setup.settings.interrupt, interrupt.clone());
        let watchdog = self.limits.start_watchdog(&setup.settings, UnresponsivePolicy::Wait)?;
        let mut inspector = if is_program {
            let options =
                repl::build_options(&self.start_args, setup, self.cycle.clone(), MAX_RESULTS)?;
            Inspector::from_repl(repl::load_session(options, &self.file, &watchdog)?)
        } else {
            Inspector::from_playback(self.read_trace(&quit_flag)?)
        };
        let address = server.get_url().map_err(to_serve_error)?;
        writeln!(io::stdout(), "{address}")?;
        console::print_message(
            "The inspector is running at that address. Press Ctrl-C to stop it.",
        );
        if !self.no_open && open::that_detached(&address).is_err() {
            console::print_message("Cannot start a browser. Open the address manually.");
        }
        server
            .serve_requests(&mut inspector, interrupt, &quit_flag, || watchdog.restart_limits())
            .map_err(to_serve_error)?;
        Ok(ExitStatus::Interrupted)
    }

    fn open_trace(&self) -> Result<BufReader<File>, CommandError> {
        let to_read_error = |error: io::Error| CommandError::Trace(self.file.clone(), error.into());
        let mut file = File::open(&self.file).map_err(to_read_error)?;
        if file.rewind().is_err() {
            return Err(CommandError::Usage(
                "the trace must be a seekable file, not a pipe".into(),
            ));
        }
        Ok(BufReader::with_capacity(1 << 16, file))
    }

    fn read_trace(
        &self,
        quit_flag: &AtomicBool,
    ) -> Result<Playback<BufReader<File>>, CommandError> {
        let progress = ProgressLine::new();
        let playback = Playback::new(self.open_trace()?, |round| {
            if progress.is_due() {
                progress.show_round(round.number);
            }
            !quit_flag.load(Ordering::Relaxed)
        });
        if quit_flag.load(Ordering::Relaxed) {
            return Err(CommandError::Interrupted);
        }
        let playback = playback.map_err(|error| self.convert_archive_error(error.into()))?;
        playback.ok_or_else(|| self.convert_archive_error(ArchiveError::Empty))
    }

    fn run_and_write_page(&self, path: &Path) -> Result<ExitStatus, CommandError> {
        let _watchdog = self.limits.enforce_limits(&self.start_args)?;
        let (project, mut system) =
            self.start_args.load_and_start_system(&self.file, self.cycle.as_deref())?;
        let output = OutputFiles::new(&project).create_file(path)?;
        let limits = Limits { max_rounds: self.max_cycles };
        let (trace, stop) = inspector::record_run(&mut system, project.entry, limits)?;
        if stop == Stop::Interrupted {
            return Err(CommandError::Interrupted);
        }
        self.write_page(Cursor::new(trace), output, path)?;
        summary::show_stop(&system, &stop);
        Ok(ExitStatus::from(&stop))
    }

    fn write_page(
        &self,
        trace: impl BufRead + Seek,
        mut output: AtomicFile,
        path: &Path,
    ) -> Result<ExitStatus, CommandError> {
        let page = inspector::render_archive(trace, self.max_cycles.unwrap_or(u64::MAX));
        let page = page.map_err(|error| self.convert_archive_error(error))?;
        let write_result = output.write_all(page.as_bytes()).and_then(|()| output.commit_file());
        write_result.map_err(CommandError::wrap_write_error(path))?;
        Ok(ExitStatus::Success)
    }

    fn convert_archive_error(&self, error: ArchiveError) -> CommandError {
        match error {
            ArchiveError::Trace(error) => CommandError::Trace(self.file.clone(), error),
            error => CommandError::Usage(format!("`{}`: {error}", self.file.display())),
        }
    }
}
