//! The embedding API for host programs. The crate documentation is its tutorial.

mod builder;
mod error;
mod query;

use std::any::Any;
use std::str::FromStr;

pub use builder::Builder;
pub use error::{Error, Report};
pub use query::QueryCursor;

use crate::agent::{Envelope, Halt, Message, Solution};
use crate::diagnostic::{Diagnostic, SourceMap};
use crate::runtime::{LocalExecutor, Prints, Runner, Stop};
use crate::syntax::parse_term;
use crate::system::{
    ActionError, Activity, AgentId, Environment, EnvironmentId, Observer, Record, System,
};
use crate::term::{Atom, Operators, Term};

/// A running multi-agent system, created by [`Builder::start`].
pub struct Simulation {
    system: System,
    observers: ObserverSet,
}

impl Simulation {
    /// Runs one round, in which each awake agent executes one deliberation cycle.
    pub fn step(&mut self) -> Result<Activity, Error> {
        self.run(1)
    }

    /// Runs until the system is idle, for at most `rounds` further rounds.
    pub fn run(&mut self, rounds: u64) -> Result<Activity, Error> {
        let runner = Runner::with_last_round(self.round().saturating_add(rounds));
        let (system, observer) = (&mut self.system, &mut self.observers);
        let after_round = |_: &mut System, _: &mut ObserverSet| None;
        let (Ok(stop) | Err(stop)) =
            runner.resume_run(&mut LocalExecutor { system, observer, after_round });
        self.convert_stop(stop)
    }

    /// Returns the number of rounds that have started.
    pub fn round(&self) -> u64 {
        self.system.round()
    }

    /// Returns a lazy iterator over the solutions of `query` in `agent`. It is a belief query such
    /// as `p(X) and not q(X)`, a Prolog goal, or a test with `B(...)` and `G(...)`.
    pub fn query(
        &mut self,
        agent: &str,
        query: &str,
    ) -> Result<impl Iterator<Item = Result<Solution, Error>> + use<'_>, Error> {
        let mut cursor = self.open_query(agent, query)?;
        Ok(std::iter::from_fn(move || self.fetch_solution(&mut cursor).transpose()))
    }

    /// Whether `query` has a solution in `agent`.
    pub fn holds(&mut self, agent: &str, query: &str) -> Result<bool, Error> {
        Ok(self.query(agent, query)?.next().transpose()?.is_some())
    }

    /// Sends a message, which is delivered in the next round. `from` need not be an agent.
    pub fn send(
        &mut self,
        from: &str,
        to: &str,
        performative: &str,
        content: Term,
    ) -> Result<(), Error> {
        self.find_agent(to)?;
        if !content.is_ground() {
            return Err(Error::NotGround(content.to_string()));
        }
        let message = Message::new(Atom::new(from), Term::atom(performative), content);
        self.system.post_message(Envelope { receiver: Term::atom(to), message, loss_span: None });
        Ok(())
    }

    /// Raises `event(Event, Environment)` in the next round. `agent` must have access to
    /// `environment`.
    pub fn raise(&mut self, environment: &str, agent: &str, event: Term) -> Result<(), Error> {
        let (id, agent) = (self.find_environment(environment)?, self.find_agent(agent)?);
        if !self.system.get_template(agent).environments.contains(&id) {
            return Err(Error::UnknownEnvironment(environment.into()));
        }
        self.system.raise_event(id, agent, event);
        Ok(())
    }

    /// Applies `edit`, such as `add(bomb, 3, 4)`, to `environment`.
    pub fn edit(&mut self, environment: &str, edit: &Term) -> Result<(), Error> {
        let id = self.find_environment(environment)?;
        self.system.edit_environment(id, edit).map_err(|error| match error {
            ActionError::Refused(reason) => Error::Refused(reason),
            ActionError::Fault(fault) => self.convert_halt(&self.system.convert_fault(id, fault)),
        })
    }

    /// Returns the environment called `name`, if its type is `T`.
    pub fn environment<T: Environment>(&self, name: &str) -> Option<&T> {
        let (_, environment) = self.system.environments().find(|entry| entry.0.as_str() == name)?;
        (environment as &dyn Any).downcast_ref()
    }

    /// Removes and returns the lines that `agent` has printed since the previous call.
    pub fn take_prints(&mut self, agent: &str) -> Result<Vec<String>, Error> {
        let agent = self.find_agent(agent)?;
        Ok(self.observers.prints.take(agent))
    }

    /// Returns the warnings of loading and of the run so far, deduplicated by code and span.
    pub fn warnings(&self) -> Report {
        Report::new(self.observers.warnings.clone(), self.system.files())
    }

    /// Returns the system, for reading goals, plans, messages and drawings.
    pub fn system(&self) -> &System {
        &self.system
    }

    fn find_agent(&self, name: &str) -> Result<AgentId, Error> {
        self.system.find_agent(name).ok_or_else(|| Error::UnknownAgent(name.into()))
    }

    fn find_environment(&self, name: &str) -> Result<EnvironmentId, Error> {
        self.system.find_environment(name).ok_or_else(|| Error::UnknownEnvironment(name.into()))
    }

    fn convert_stop(&self, stop: Stop) -> Result<Activity, Error> {
        match stop {
            Stop::Idle | Stop::Halted => Ok(Activity::Idle),
            Stop::MaxRounds => Ok(Activity::Busy),
            Stop::Interrupted => Err(self.convert_halt(&Halt::from_interrupt())),
            Stop::Aborted(halt) => Err(self.convert_halt(&halt)),
        }
    }

    fn convert_halt(&self, halt: &Halt) -> Error {
        Error::Aborted(Report::new(vec![halt.diagnostic()], self.system.files()))
    }
}

/// Parses a term in Prolog syntax.
impl FromStr for Term {
    type Err = Error;

    fn from_str(text: &str) -> Result<Term, Error> {
        let mut files = SourceMap::default();
        let parsed = parse_term(files.add("<term>", text), text, Operators::get_standard_table());
        parsed
            .map(|parsed| parsed.term)
            .map_err(|diagnostics| Error::Invalid(Report { diagnostics, files }))
    }
}

struct ObserverSet {
    prints: Prints,
    warnings: Vec<Diagnostic>,
    host_observers: Vec<Box<dyn Observer + Send>>,
}

impl Observer for ObserverSet {
    fn wants_details(&self) -> bool {
        self.host_observers.iter().any(|observer| observer.wants_details())
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        self.prints.observe(record, files);
        if let Some(warning) = record.event.warning() {
            let is_same = |known: &Diagnostic| {
                (known.code, known.get_span()) == (warning.code, warning.get_span())
            };
            if !self.warnings.iter().any(is_same) {
                self.warnings.push(warning);
            }
        }
        self.host_observers.iter_mut().for_each(|observer| observer.observe(record, files));
    }

    fn end_round(&mut self, system: &System) {
        self.host_observers.iter_mut().for_each(|observer| observer.end_round(system));
    }
}
