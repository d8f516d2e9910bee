//! The client and server sides of a call to an environment on another node.

use super::peers::SharedPeers;
use super::protocol::{CallResult, EnvironmentCall, FrameBody, WireEvent};
use crate::system::{ActionError, Activity, Actor, Environment, Events, Fault, Tick};
use crate::term::{Atom, Term};

/// A proxy for an environment on another node. The caller must first complete `wait_for_turn`.
pub(super) struct RemoteEnvironment {
    peers: SharedPeers,
    node: usize,
    index: usize,
    /// The remote environment's `is_never_wrapped` for the latest action that returned a result.
    is_never_wrapped: bool,
}

impl RemoteEnvironment {
    pub(super) fn new(peers: SharedPeers, node: usize, index: usize) -> RemoteEnvironment {
        RemoteEnvironment { peers, node, index, is_never_wrapped: false }
    }

    fn send_call(
        &mut self,
        call: EnvironmentCall,
        events: &mut Events,
    ) -> Result<CallResult, ActionError> {
        let to_fault = |fault: super::NodeFault| Fault(fault.to_string());
        let mut peers = self.peers.lock_peers();
        peers.send_frame(self.node, FrameBody::Call(self.index, call));
        let (result, raised) = loop {
            match peers.read_frame_from(self.node).map_err(to_fault)? {
                FrameBody::Response(result, raised) => break (result, raised),
                other => peers.record_progress(self.node, other).map_err(to_fault)?,
            }
        };
        events.0.extend(raised.into_iter().map(|WireEvent(agent, event)| (agent, event)));
        match result {
            CallResult::Rejected(reason) => Err(ActionError::Refused(reason)),
            CallResult::Fault(fault) => Err(Fault(fault).into()),
            result => Ok(result),
        }
    }
}

impl Environment for RemoteEnvironment {
    fn register(&mut self, agent: Actor<'_>, events: &mut Events) -> Result<(), Fault> {
        let call = EnvironmentCall::Register(agent.id, agent.name.to_string());
        self.send_call(call, events).map(drop).map_err(|error| Fault(error.to_string()))
    }

    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let call = EnvironmentCall::Perform(agent.id, agent.name.to_string(), action.clone());
        let CallResult::Returned { result, is_never_wrapped } = self.send_call(call, events)?
        else {
            return Ok(None);
        };
        self.is_never_wrapped = is_never_wrapped;
        Ok(Some(result))
    }

    fn tick(&mut self, tick: Tick, events: &mut Events) -> Result<Activity, Fault> {
        let call = EnvironmentCall::Tick { round: tick.round, is_idle: tick.is_idle };
        let result = self.send_call(call, events).map_err(|error| Fault(error.to_string()))?;
        Ok(if result == CallResult::Busy { Activity::Busy } else { Activity::Idle })
    }

    fn edit(&mut self, edit: &Term, events: &mut Events) -> Result<(), ActionError> {
        self.send_call(EnvironmentCall::Edit(edit.clone()), events).map(drop)
    }

    fn is_never_wrapped(&self, _: &Term) -> bool {
        self.is_never_wrapped
    }
}

/// Executes a proxy's `call`. Raised events are returned in the response, because only the calling
/// node knows their logical time.
pub(super) fn execute_call(environment: &mut dyn Environment, call: EnvironmentCall) -> FrameBody {
    let events = &mut Events::default();
    let result = match call {
        EnvironmentCall::Register(id, name) => {
            let result = environment.register(Actor { id, name: &Atom::new(&name) }, events);
            result.map(|()| CallResult::Done).map_err(ActionError::from)
        }
        EnvironmentCall::Perform(id, name, action) => {
            let result =
                environment.perform(Actor { id, name: &Atom::new(&name) }, &action, events);
            let is_never_wrapped = environment.is_never_wrapped(&action);
            let to_returned = |result| CallResult::Returned { result, is_never_wrapped };
            result.map(|result| result.map_or(CallResult::Done, to_returned))
        }
        EnvironmentCall::Tick { round, is_idle } => {
            match environment.tick(Tick { round, is_idle }, events) {
                Ok(Activity::Busy) => Ok(CallResult::Busy),
                Ok(Activity::Idle) => Ok(CallResult::Done),
                Err(fault) => Err(fault.into()),
            }
        }
        EnvironmentCall::Edit(edit) => environment.edit(&edit, events).map(|()| CallResult::Done),
    };
    let result = result.unwrap_or_else(|error| match error {
        ActionError::Refused(reason) => CallResult::Rejected(reason),
        ActionError::Fault(fault) => CallResult::Fault(fault.0),
    });
    let raised = events.0.iter().map(|(agent, event)| WireEvent(*agent, event.renumbered()));
    FrameBody::Response(result, raised.collect())
}
