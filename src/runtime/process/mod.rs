//! Environments in a child process, which exchange JSON Lines on standard input and output.

mod connection;
mod group;
mod protocol;

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use connection::{Connection, ProtocolError};
pub use protocol::PROTOCOL_VERSION;
use protocol::{ProcessReply, ProcessRequest};

use crate::agent::Settings;
use crate::environments::EnvironmentParameters;
use crate::system::{
    ActionError, Activity, Actor, AgentId, Drawing, Environment, Events, Fault, Tick, sanitize_line,
};
use crate::term::Term;

/// The interval between tick requests while an environment waits for input.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_WAIT_PER_ROUND: Duration = Duration::from_millis(250);

/// Whether and how the `command` of an environment is executed.
#[derive(Clone, Debug)]
pub struct CommandSettings {
    /// Defaults to `false`, since a command runs with all privileges of the user.
    pub allowed: bool,
    /// The maximum time to wait for a reply.
    pub timeout: Duration,
    /// Receives the name of the environment and each line that it writes to standard error.
    pub show_line: fn(&str, &str),
}

impl Default for CommandSettings {
    fn default() -> CommandSettings {
        CommandSettings { allowed: false, timeout: Duration::from_secs(10), show_line: |_, _| {} }
    }
}

pub(super) struct ProcessEnvironment {
    connection: RefCell<Connection>,
    /// Once set, the child has been killed, and every request returns this fault.
    fault: OnceCell<Fault>,
    /// The reply to `state`. Every other request invalidates it.
    cached_state: OnceCell<ProcessReply>,
    needs_ticks: bool,
    agents: FxHashMap<String, AgentId>,
    interrupt: Arc<AtomicBool>,
}

impl ProcessEnvironment {
    /// Starts `command` in `directory`, and checks the protocol version.
    pub(super) fn start_command(
        name: &str,
        command: &str,
        directory: &Path,
        parameters: &EnvironmentParameters,
        commands: &CommandSettings,
        settings: &Settings,
    ) -> Result<ProcessEnvironment, Fault> {
        let interrupt = settings.interrupt.clone();
        let connection =
            Connection::spawn_child(name, command, directory, commands, interrupt.clone());
        let connection = RefCell::new(connection.map_err(|error| Fault(error.to_string()))?);
        let (fault, cached_state, needs_ticks, agents) = Default::default();
        let mut process =
            ProcessEnvironment { connection, fault, cached_state, needs_ticks, agents, interrupt };
        let parameters = parameters
            .iter_remaining_entries()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let (protocol, name, seed) = (PROTOCOL_VERSION, name.into(), settings.seed);
        let reply = process.send_mandatory_request(
            &ProcessRequest::Start { protocol, name, parameters, seed },
            &mut Events::default(),
        )?;
        if reply.protocol != Some(PROTOCOL_VERSION) {
            let version = reply.protocol.map_or("none".into(), |version| version.to_string());
            return Err(process.abort_child(&ProtocolError::VersionMismatch(version)));
        }
        process.needs_ticks = reply.ticks;
        Ok(process)
    }

    fn abort_child(&self, error: &ProtocolError) -> Fault {
        self.fault.get_or_init(|| self.connection.borrow_mut().abort_child(error)).clone()
    }

    fn send_request(&self, request: &ProcessRequest) -> Result<ProcessReply, Fault> {
        if let Some(fault) = self.fault.get() {
            return Err(fault.clone());
        }
        let reply = self.connection.borrow_mut().send_request(request);
        reply.map_err(|error| self.abort_child(&error))
    }

    /// Sends `request`, and raises the events of the reply unless it is a refusal.
    fn send_refusable_request(
        &mut self,
        request: &ProcessRequest,
        events: &mut Events,
    ) -> Result<ProcessReply, ActionError> {
        self.cached_state.take();
        let reply = self.send_request(request)?;
        if let Some(reason) = &reply.refused {
            return Err(ActionError::Refused(sanitize_line(reason)));
        }
        for raised in &reply.events {
            let event = raised.event.clone();
            match raised.agent.as_ref().map(|name| self.agents.get(name).ok_or(name)) {
                None => events.raise_for_all(event),
                Some(Ok(agent)) => events.raise(*agent, event),
                Some(Err(name)) => {
                    return Err(self
                        .abort_child(&ProtocolError::UnregisteredAgent(name.clone()))
                        .into());
                }
            }
        }
        Ok(reply)
    }

    /// Sends a request for which a refusal is a protocol error.
    fn send_mandatory_request(
        &mut self,
        request: &ProcessRequest,
        events: &mut Events,
    ) -> Result<ProcessReply, Fault> {
        self.send_refusable_request(request, events).map_err(|error| match error {
            ActionError::Refused(reason) => {
                self.abort_child(&ProtocolError::UnexpectedRefusal(reason))
            }
            ActionError::Fault(fault) => fault,
        })
    }

    /// Returns an empty reply after a fault, which [`Environment::fault`] then returns.
    fn fetch_state(&self) -> &ProcessReply {
        self.cached_state
            .get_or_init(|| self.send_request(&ProcessRequest::State).unwrap_or_default())
    }
}

impl Environment for ProcessEnvironment {
    fn register(&mut self, agent: Actor<'_>, events: &mut Events) -> Result<(), Fault> {
        self.agents.insert(agent.name.to_string(), agent.id);
        self.send_mandatory_request(
            &ProcessRequest::Register { agent: agent.name.as_str() },
            events,
        )
        .map(drop)
    }

    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let request =
            ProcessRequest::Action { agent: agent.name.as_str(), action: action.renumbered() };
        Ok(self.send_refusable_request(&request, events)?.result.as_ref().map(Term::renumbered))
    }

    fn wants_ticks(&self) -> bool {
        self.needs_ticks
    }

    fn tick(&mut self, tick: Tick, events: &mut Events) -> Result<Activity, Fault> {
        let (request, start_time) =
            (ProcessRequest::Tick { round: tick.round, idle: tick.is_idle }, Instant::now());
        loop {
            let reply = self.send_mandatory_request(&request, events)?;
            let is_idle = tick.is_idle && !reply.busy && reply.events.is_empty();
            let should_stop_waiting = || {
                start_time.elapsed() >= MAX_WAIT_PER_ROUND || self.interrupt.load(Ordering::Relaxed)
            };
            if !(reply.waiting && is_idle) || should_stop_waiting() {
                return Ok(if reply.busy || reply.waiting {
                    Activity::Busy
                } else {
                    Activity::Idle
                });
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn edit(&mut self, edit: &Term, events: &mut Events) -> Result<(), ActionError> {
        self.send_refusable_request(&ProcessRequest::Edit { edit: edit.renumbered() }, events)
            .map(drop)
    }

    fn state(&self) -> serde_json::Value {
        self.fetch_state().state.clone()
    }

    fn drawing(&self) -> Option<Drawing> {
        self.fetch_state().drawing.as_deref().cloned()
    }

    fn fault(&self) -> Option<Fault> {
        self.fault.get().cloned()
    }
}
