//! The configuration of a simulation before it starts.

use std::path::Path;

use indexmap::IndexMap;

use super::{Error, ObserverSet, Report, Simulation};
use crate::program::InMemory;
use crate::runtime::{Disk, Limits, Prints, Project, Setup, Threads, drive};
use crate::system::{Environment, Observer};

/// A loaded program or system that has not started. [`Builder::start`] reports all errors, in the
/// source files and in the settings.
#[must_use]
pub struct Builder {
    project: Project,
    setup: Setup,
    environments: IndexMap<String, Box<dyn Environment>>,
    observers: Vec<Box<dyn Observer + Send>>,
    threads: Threads,
}

impl Builder {
    /// Loads the `.2apl`, `.3apl` or `.mas` file at `path`, and the files that it references.
    pub fn from_file(path: impl AsRef<Path>) -> Builder {
        Project::load(Disk::default(), path.as_ref()).into()
    }

    /// Loads a program from `text`. The extension of `name` selects the language.
    pub fn from_text(name: &str, text: &str) -> Builder {
        Builder::from_texts(name, [(name, text)])
    }

    /// Loads `entry` and the files that it references from `texts`, which are pairs of a file name
    /// and its content. The file system is not accessed.
    pub fn from_texts<'a>(
        entry: &str,
        texts: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Builder {
        Project::load(InMemory::from_iter(texts), Path::new(entry)).into()
    }

    /// Replaces the declared environment called `name`. If none is declared, adds `environment` for
    /// every agent.
    pub fn environment(mut self, name: &str, environment: impl Environment) -> Builder {
        self.project.declare_environment(name);
        self.environments.insert(name.to_owned(), Box::new(environment));
        self
    }

    /// Overrides a parameter of a declared environment, as `--param` does.
    pub fn parameter(mut self, environment: &str, key: &str, value: &str) -> Builder {
        self.project.set_parameter(&format!("{environment}.{key}={value}"));
        self
    }

    /// Sets the deliberation cycle of every agent. `name` is a preset or a `.toml` file.
    pub fn cycle(mut self, name: &str) -> Builder {
        self.setup.cycle = self.project.cycle(name, None);
        self
    }

    /// Sets the seed of the random number generators. The default is 0.
    pub fn seed(mut self, seed: u64) -> Builder {
        self.setup.settings.seed = seed;
        self
    }

    /// Sets the maximum number of inferences per query.
    pub fn max_inferences(mut self, limit: u64) -> Builder {
        self.setup.settings.max_inferences = limit;
        self
    }

    /// Runs the agents on these threads, instead of [`Threads::automatic`].
    pub fn threads(mut self, threads: Threads) -> Builder {
        self.threads = threads;
        self
    }

    /// Allows the `command` of an environment to be executed.
    pub fn allow_commands(mut self) -> Builder {
        self.setup.commands.allowed = true;
        self
    }

    /// Adds an observer of the events of the run.
    pub fn observer(mut self, observer: impl Observer + Send + 'static) -> Builder {
        self.observers.push(Box::new(observer));
        self
    }

    /// Creates the environments, and the initial goals and plans of the agents.
    pub fn start(mut self) -> Result<Simulation, Error> {
        let (mut diagnostics, mut provide) =
            (Vec::new(), |name: &str| self.environments.shift_remove(name));
        let Some(mut system) = self.project.start_with(&self.setup, &mut provide, &mut diagnostics)
        else {
            return Err(Error::Invalid(Report::new(diagnostics, self.project.files())));
        };
        system.set_workers(Box::new(self.threads));
        let (prints, host_observers) = (Prints::default(), self.observers);
        let mut observers = ObserverSet { prints, warnings: diagnostics, host_observers };
        let stop = drive(&mut system, Limits { max_rounds: Some(0) }, &mut observers, |_, _| None);
        let simulation = Simulation { system, observers };
        simulation.convert_stop(stop)?;
        Ok(simulation)
    }
}

/// Supports custom sources, or a [`Disk`] that is confined to one directory.
impl From<Project> for Builder {
    fn from(project: Project) -> Builder {
        let (setup, environments, observers) = Default::default();
        Builder { project, setup, environments, observers, threads: Threads::automatic() }
    }
}
