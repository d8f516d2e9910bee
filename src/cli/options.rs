//! The options of every command that runs a program.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use crate::agent::{AbortReason, Settings};
use crate::beliefs::EngineChoice;
use crate::diagnostic::Diagnostic;
use crate::runtime::{CommandSettings, Disk, EnvironmentOverrides, Project, Setup};
use crate::system::System;
use clap::{Args, ValueEnum};

use super::signals::INTERRUPT;
use super::{CommandError, console};

/// Set when a resource limit is exceeded.
static ABORT_REASON: LazyLock<Arc<Mutex<Option<AbortReason>>>> = LazyLock::new(Arc::default);

/// Options for loading a project.
#[derive(Args, Clone)]
pub(super) struct LoadArgs {
    /// Read no file outside this directory
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Override a parameter of an environment
    #[arg(long, value_name = "ENV.KEY=VALUE")]
    param: Vec<String>,
    /// Edit the environments during the run, by facts such as `at(10, blockworld, add(bomb,3,4)).`
    #[arg(long, value_name = "FILE")]
    edits: Option<PathBuf>,
}

impl LoadArgs {
    pub(super) fn open_disk(&self) -> Result<Disk, CommandError> {
        let Some(root) = &self.root else { return Ok(Disk::default()) };
        Disk::with_root(root).map_err(|error| {
            CommandError::Usage(format!("cannot open `{}`: {error}", root.display()))
        })
    }

    pub(super) fn get_overrides(&self) -> EnvironmentOverrides {
        EnvironmentOverrides { parameters: self.param.clone(), edits: self.edits.clone() }
    }

    pub(super) fn load_project(&self, file: &Path) -> Result<Project, CommandError> {
        self.load_with(|disk| Project::load(disk, file))
    }

    /// Calls `load` with the directory of `--root`, then applies `--param` and `--edits`.
    pub(super) fn load_with(
        &self,
        load: impl FnOnce(Disk) -> Project,
    ) -> Result<Project, CommandError> {
        let mut project = load(self.open_disk()?);
        project.apply(&self.get_overrides());
        Ok(project)
    }
}

/// Options for starting a system.
#[derive(Args, Clone)]
pub(super) struct StartArgs {
    /// The seed of all random choices: a number, or `random` [default: 0]
    #[arg(long, value_name = "N", value_parser = parse_seed)]
    pub(super) seed: Option<u64>,
    /// The maximum number of inferences in one query
    #[arg(long, default_value_t = Settings::default().max_inferences, value_name = "N")]
    max_inferences: u64,
    /// The engine for belief queries
    #[arg(long, default_value = "auto")]
    engine: EngineArg,
    /// Allow running the `command` of an environment
    #[arg(long)]
    allow_command: bool,
    /// The timeout for each reply from an environment's `command`
    #[arg(long, default_value = "10", value_name = "SECONDS", value_parser = parse_seconds)]
    command_timeout: Duration,
    #[command(flatten)]
    pub(super) load_args: LoadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineArg {
    /// The native solver where possible, and Scryer Prolog otherwise
    Auto,
    /// Scryer Prolog for every query
    Scryer,
}

pub(super) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds greater than 0")
}

fn parse_seed(text: &str) -> Result<u64, String> {
    if text != "random" {
        return text.parse().map_err(|_| "expected a non-negative integer or `random`".to_owned());
    }
    let seed = RandomState::new().hash_one(()) % 1_000_000_000;
    console::print_message(format_args!("seed: {seed}"));
    Ok(seed)
}

impl StartArgs {
    /// Converts the options to a `Setup`, and installs the signal handler for its interrupt flag.
    pub(super) fn build_setup(&self) -> Setup {
        let engine = match self.engine {
            EngineArg::Auto => EngineChoice::Auto,
            EngineArg::Scryer => EngineChoice::Scryer,
        };
        let (seed, max_inferences, interrupt) =
            (self.seed.unwrap_or(0), self.max_inferences, INTERRUPT.clone());
        let show_line =
            |name: &str, line: &str| console::print_message(format_args!("[{name}] {line}"));
        let commands = CommandSettings {
            allowed: self.allow_command,
            timeout: self.command_timeout,
            show_line,
        };
        let abort_reason = ABORT_REASON.clone();
        let settings = Settings { seed, max_inferences, engine, interrupt, abort_reason };
        Setup { settings, commands, ..Setup::default() }
    }

    /// Loads `file` and starts it with `cycle`, printing errors and warnings.
    pub(super) fn load_and_start_system(
        &self,
        file: &Path,
        cycle: Option<&str>,
    ) -> Result<(Project, System), CommandError> {
        let mut project = self.load_args.load_project(file)?;
        let setup = self.resolve_setup(&mut project, cycle)?;
        let system = start_system(&project, |diagnostics| project.start(&setup, diagnostics))?;
        Ok((project, system))
    }

    /// Loads `cycle` into the setup for `project`. Fails if `project` then has errors.
    pub(super) fn resolve_setup(
        &self,
        project: &mut Project,
        cycle: Option<&str>,
    ) -> Result<Setup, CommandError> {
        let cycle = cycle.and_then(|name| project.cycle(name, None));
        check_project(project)?;
        Ok(Setup { cycle, ..self.build_setup() })
    }
}

/// If `project` has errors, prints its diagnostics and fails.
pub(super) fn check_project(project: &Project) -> Result<(), CommandError> {
    if project.has_errors() {
        return Err(CommandError::report_diagnostics(project.diagnostics(), project.files()));
    }
    Ok(())
}

/// Calls `start`, and prints the errors and warnings that it reports for `project`.
pub(super) fn start_system(
    project: &Project,
    start: impl FnOnce(&mut Vec<Diagnostic>) -> Option<System>,
) -> Result<System, CommandError> {
    let mut diagnostics = Vec::new();
    let system = start(&mut diagnostics);
    console::print_diagnostics(&diagnostics, project.files());
    system.ok_or(CommandError::Reported)
}
