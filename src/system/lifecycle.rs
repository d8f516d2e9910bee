//! Starting agents, and their requests to the system: `spawn`, `stop`, `halt` and the agent list.

use std::sync::Arc;

use super::{
    Actor, AgentId, AgentStatus, AgentTemplate, EnvironmentId, LogicalTime, Observer,
    RoundSynchronizer, Stage, StageResult, System, SystemState,
};
use crate::agent::{AbortReason, Event, Halt, PendingEnvelope, SystemRequest};
use crate::beliefs::AgentFacts;
use crate::cycle::Cycle;
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::AGENT_LIMIT;
use crate::term::{Atom, Symbol, Term};

impl SystemState {
    /// Moves the lifecycle requests from `messages` to `requests`.
    #[inline(always)]
    pub(crate) fn extract_requests(&mut self) {
        if self.messages.iter().any(PendingEnvelope::is_request) {
            std::hint::cold_path();
            for request in self.messages.extract_if(.., |envelope| envelope.is_request()) {
                self.is_halted |= matches!(request.to_request(), Some(SystemRequest::Halt));
                self.requests.push(request);
            }
        }
    }

    #[inline(always)]
    pub(super) fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }
}

impl System {
    /// Whether an agent has ended the run with `halt`. Later rounds have no effect.
    pub fn is_halted(&self) -> bool {
        self.state.is_halted
    }

    /// Whether an agent has been stopped. Its beliefs can still be read.
    pub fn is_stopped(&self, id: AgentId) -> bool {
        self.state.agents[id.0 as usize].is_stopped()
    }

    /// Registers the new agents with their environments, and creates their initial goals and plans.
    /// [`System::step`] calls this automatically.
    #[inline(always)]
    pub fn start(&mut self, observer: &mut dyn Observer) -> Result<(), Box<Halt>> {
        self.context.emits_details = observer.wants_details();
        if self.state.started_count == self.state.agents.len() {
            return Ok(());
        }
        self.start_new_agents(observer)
    }

    #[cold]
    pub(crate) fn start_new_agents<S: RoundSynchronizer + ?Sized>(
        &mut self,
        synchronizer: &mut S,
    ) -> Result<(), S::Error> {
        let mut ids = self.state.started_count as u32..self.state.agents.len() as u32;
        let result = ids.try_for_each(|id| {
            self.start_agent(AgentId(id), Stage::Startup, &[], synchronizer.get_observer())
        });
        self.finish_lifecycle_stage(result, synchronizer)
    }

    /// Starts agent `id`, and registers it with its environments that are not in `registered`.
    fn start_agent(
        &mut self,
        id: AgentId,
        stage: Stage,
        registered: &[EnvironmentId],
        observer: &mut dyn Observer,
    ) -> StageResult {
        self.state.started_count = self.state.started_count.max(id.0 as usize + 1);
        if self.is_remote(id) {
            self.state.agents[id.0 as usize].status = AgentStatus::Remote;
            self.flush_events(id, observer);
            return Ok(());
        }
        let abort = |halt| LogicalTime::new(stage, id).into_round_abort(halt);
        // Starting an agent cannot be rolled back, so it must not run speculatively.
        if self.needs_rollback() || !self.get_template(id).environments.is_empty() {
            self.external.wait_for_turn(stage, id).map_err(abort)?;
        }
        let agent = &self.state.agents[id.0 as usize];
        for &environment in agent.template.environments.iter().filter(|id| !registered.contains(id))
        {
            let actor = Actor { id, name: &agent.name };
            let result = self.external.call_environment(environment, |environment, events| {
                environment.register(actor, events)
            });
            result.map_err(|fault| abort(self.convert_fault(environment, fault)))?;
        }
        self.with_agent(id, observer, |root| root.initialize_module()).map_err(abort)?;
        if self.agent(id).get_beliefs().needs_agent_facts() {
            self.state.agent_list_readers.insert(id);
        }
        if !self.agent(id).is_quiescent() || self.context.hooks.never_sleeps {
            self.state.wake_agent(id);
        }
        Ok(())
    }

    /// Serves the requests of the previous round, before any delivery.
    #[cold]
    pub(super) fn serve_requests<S: RoundSynchronizer + ?Sized>(
        &mut self,
        synchronizer: &mut S,
    ) -> Result<(), S::Error> {
        let mut result = Ok(());
        for (index, envelope) in std::mem::take(&mut self.state.requests).iter().enumerate() {
            let stage = Stage::Request(index);
            synchronizer.enter_stage(self, stage);
            result = self.serve_request(envelope, stage, synchronizer.get_observer());
            // If starting a spawned agent aborts, no node may serve the later requests.
            if self.needs_rollback()
                && matches!(envelope.to_request(), Some(SystemRequest::Spawn(..)))
            {
                let is_busy = std::mem::replace(&mut result, Ok(())).map(|()| false);
                synchronizer.finish_stage(self, stage, is_busy)?;
            } else if result.is_err() {
                break;
            }
        }
        let SystemState { scheduled, agents, .. } = &mut self.state;
        scheduled.retain(|id| !agents[id.0 as usize].is_stopped());
        if !self.needs_rollback()
            && let Some(new_ids) = self.state.drop_expired_agents()
        {
            synchronizer.renumber_agents(self, &new_ids);
        }
        self.finish_lifecycle_stage(result, synchronizer)
    }

    fn finish_lifecycle_stage<S: RoundSynchronizer + ?Sized>(
        &mut self,
        result: StageResult,
        synchronizer: &mut S,
    ) -> Result<(), S::Error> {
        synchronizer.enter_stage(self, Stage::AgentList);
        let result = result.and_then(|()| self.publish_agent_list(synchronizer.get_observer()));
        synchronizer.finish_stage(self, Stage::AgentList, result.map(|()| false)).map(drop)
    }

    fn serve_request(
        &mut self,
        envelope: &PendingEnvelope,
        stage: Stage,
        observer: &mut dyn Observer,
    ) -> StageResult {
        let Some(sender) = envelope.message.get_sender().as_atom().cloned() else { return Ok(()) };
        let (Some(requester), span) = (self.state.find_owner(&sender), envelope.loss_span) else {
            return Ok(());
        };
        let rejection = match envelope.to_request() {
            Some(SystemRequest::Spawn(name, file)) => match self.find_running_agent(&name) {
                Some(_) => Some(format!("there is an agent `{name}` already, so none is spawned")),
                None => {
                    let Some(template) = self.resolve_template(file, requester) else {
                        return Ok(());
                    };
                    return self.spawn_agent(name, template, sender, span, stage, observer);
                }
            },
            Some(SystemRequest::Stop(name)) => match self.find_running_agent(&name) {
                Some(id) => {
                    self.stop_agent(id, sender.clone(), observer);
                    None
                }
                None => Some(format!("there is no agent `{name}` to stop")),
            },
            _ => {
                self.state.agent_list_readers.insert(requester);
                None
            }
        };
        if let Some((message, span)) = rejection.zip(span) {
            let warning = Diagnostic::new_warning("agent-name", message).with_label(span, "");
            self.context.events.push((sender, Event::Warned(Box::new(warning))));
            self.flush_events(requester, observer);
        }
        Ok(())
    }

    fn find_running_agent(&self, name: &Atom) -> Option<AgentId> {
        self.state.by_name.get(name).copied().filter(|id| !self.is_stopped(*id))
    }

    /// Reuses the ID of a stopped agent called `name`, or else allocates the next ID.
    fn spawn_agent(
        &mut self,
        name: Atom,
        template: Arc<AgentTemplate>,
        parent_name: Atom,
        span: Option<Span>,
        stage: Stage,
        observer: &mut dyn Observer,
    ) -> StageResult {
        if self.state.agents.len() >= AGENT_LIMIT as usize {
            let halt = Box::new(Halt { reason: AbortReason::AgentCount(AGENT_LIMIT), span });
            return Err(LogicalTime::new(stage, None).into_round_abort(halt));
        }
        if self.context.emits_details {
            self.context.events.push((name.clone(), Event::Spawned { by: parent_name }));
        }
        let is_reusable =
            |id: &AgentId| self.state.agents[id.0 as usize].status == AgentStatus::Stopped;
        let Some(id) = self.state.by_name.get(&name).copied().filter(is_reusable) else {
            self.state.by_name.remove(&name);
            let Ok(id) = self.add_agent(name, &template) else { return Ok(()) };
            return self.start_agent(id, stage, &[], observer);
        };
        let agent = &mut self.state.agents[id.0 as usize];
        let registered = agent.template.environments.clone();
        let watchpoints = agent.edit_root().state.hooks.watchpoints.take();
        agent.root = template.create_root(name, self.settings.seed);
        agent.root.state.hooks.watchpoints = watchpoints;
        (agent.template, agent.status) = (template, AgentStatus::Sleeping);
        self.state.scheduled.retain(|scheduled| *scheduled != id);
        self.start_agent(id, stage, &registered, observer)
    }

    /// A spawned agent inherits the environments of `parent`. It also inherits the cycle, unless
    /// their languages differ and the parent uses the default cycle of its language.
    fn resolve_template(&mut self, file: Symbol, parent: AgentId) -> Option<Arc<AgentTemplate>> {
        let (program, parent) =
            (self.external.load_program(file, &mut drop)?, self.get_template(parent).clone());
        let templates = &mut self.state.spawned_templates;
        let is_match = |[owner, template]: &&[Arc<AgentTemplate>; 2]| {
            Arc::ptr_eq(owner, &parent) && Arc::ptr_eq(&template.program, &program)
        };
        if let Some([_, template]) = templates.iter().find(is_match) {
            return Some(template.clone());
        }
        let mut template = AgentTemplate::new(program);
        template.environments.clone_from(&parent.environments);
        if parent.cycle.name != Cycle::of_language(parent.program.get_language()).name
            || parent.program.get_language() == template.program.get_language()
        {
            template.cycle = parent.cycle.clone();
        }
        // Without deduplication, each generation of spawned agents would add a template.
        let equivalent = templates.iter().map(|[_, known]| known).find(|known| {
            Arc::ptr_eq(&known.program, &template.program)
                && known.environments == template.environments
                && known.cycle.to_toml() == template.cycle.to_toml()
        });
        let template = equivalent.cloned().unwrap_or_else(|| Arc::new(template));
        templates.push([parent, template.clone()]);
        Some(template)
    }

    fn stop_agent(&mut self, id: AgentId, requester_name: Atom, observer: &mut dyn Observer) {
        self.with_agent(id, observer, |root| root.stop_agent(requester_name));
        self.state.agent_list_readers.remove(&id);
        let agent = &mut self.state.agents[id.0 as usize];
        self.state.directory.unregister_agent(&Term::Atom(agent.name.clone()));
        agent.status = AgentStatus::Stopped;
        self.state.record_stop(id);
    }

    /// Updates the facts of `agent/1` in the agents that can query them.
    fn publish_agent_list(&mut self, observer: &mut dyn Observer) -> StageResult {
        if self.state.agent_list_readers.is_empty() {
            return Ok(());
        }
        let running = self.state.agents.iter().filter(|agent| !agent.is_stopped());
        let mut agent_list = AgentFacts::new(running.map(|agent| &agent.name));
        for id in self.state.agent_list_readers.clone() {
            let abort = |halt| LogicalTime::new(Stage::AgentList, id).into_round_abort(halt);
            if self.is_remote(id) {
                continue;
            } else if self.needs_rollback() {
                self.external.wait_for_turn(Stage::AgentList, id).map_err(abort)?;
            }
            let result =
                self.with_agent(id, observer, |root| root.update_agent_list(&mut agent_list));
            result.map_err(abort)?;
            self.state.wake_agent(id);
        }
        Ok(())
    }

    /// Defines `my_name/1`, `agent/1` and `unknown/1` for the `goals` of a user's query, which may
    /// call them even if the program does not.
    pub(crate) fn provide_builtin_facts<'a>(
        &mut self,
        (id, module): (AgentId, &str),
        goals: impl Iterator<Item = &'a Term>,
        observer: &mut dyn Observer,
    ) -> Result<(), Box<Halt>> {
        let Some(module) = self.state.agents[id.0 as usize].edit_root().find_module_mut(module)
        else {
            return Ok(());
        };
        let (name, beliefs) = (&module.state.name, &mut module.state.beliefs);
        goals.for_each(|goal| beliefs.register_calls(goal));
        beliefs.set_name(name);
        if beliefs.is_missing_agent_facts() {
            self.state.agent_list_readers.insert(id);
            self.publish_agent_list(observer).map_err(|abort| abort.halt)?;
        }
        Ok(())
    }
}
