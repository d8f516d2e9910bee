//! Debugger and REPL operations on one module, between two rounds.

use std::sync::Arc;

use super::{AgentId, AgentTemplate, Observer, System};
use crate::agent::{
    Halt, Module, QueuedEvent, Solution, SolutionCursor, TransitionSystem, commands,
};
use crate::cycle::Cycle;
use crate::syntax::InitialPlan;
use crate::term::{Atom, RandomStream, Term};

impl System {
    /// Returns the module with the full name `name`, and the ID of its agent.
    pub fn find_module(&self, name: &str) -> Option<(AgentId, &Module)> {
        let name = Atom::new(name);
        let id = self.state.find_owner(&name)?;
        Some((id, self.agent(id).find_module(&name)?))
    }

    /// Applies `operation` to the module `name` of `agent`. Returns `None` if it is missing.
    fn with_module<T>(
        &mut self,
        (agent, name): (AgentId, &str),
        observer: &mut dyn Observer,
        operation: impl FnOnce(&mut TransitionSystem<'_>) -> T,
    ) -> Option<T> {
        self.context.emits_details = observer.wants_details();
        self.context.round = self.state.round;
        let result = self
            .with_agent(agent, observer, |root| commands::run_in_descendant(root, name, operation));
        self.state.messages.append(&mut self.context.outbox);
        self.state.extract_requests();
        result
    }

    /// Schedules `agent` for the next round.
    pub(crate) fn wake_agent(&mut self, agent: AgentId) {
        self.state.wake_agent(agent);
    }

    /// Returns the next solution of `cursor`. It uses `random` instead of the module's generator.
    pub(crate) fn query_module(
        &mut self,
        module: (AgentId, &str),
        cursor: &mut SolutionCursor,
        random: &mut RandomStream,
        observer: &mut dyn Observer,
    ) -> Result<Option<Solution>, Box<Halt>> {
        self.provide_builtin_facts(module, cursor.iter_goals(), observer)?;
        let solution = self.with_module(module, observer, |module| {
            std::mem::swap(&mut module.state.beliefs.random, random);
            let solution = cursor.fetch_solution(module);
            std::mem::swap(&mut module.state.beliefs.random, random);
            solution
        });
        solution.unwrap_or(Ok(None))
    }

    /// Adds `plan` to `module`, and runs it until it ends or is stuck. Returns the plan's number,
    /// or `None` if `module` does not exist.
    pub(crate) fn run_plan(
        &mut self,
        module: (AgentId, &str),
        plan: &InitialPlan,
        observer: &mut dyn Observer,
    ) -> Result<Option<u64>, Box<Halt>> {
        let Some(body) = self.find_module_mut(module).map(|target| target.compile_plan(plan))
        else {
            return Ok(None);
        };
        let tests = plan.body.iter().filter_map(|step| step.value.get_test()).flatten();
        let literals =
            tests.flat_map(|part| part.query.collect_literals()).map(|literal| &literal.value);
        self.provide_builtin_facts(module, literals, observer)?;
        self.with_module(module, observer, |module| commands::run_plan(module, &body)).transpose()
    }

    pub(crate) fn discard_plan(&mut self, module: (AgentId, &str), number: u64) {
        self.with_module(module, &mut (), |module| commands::discard_plan(module, number));
    }

    /// Queues `event`, a term and an environment name, for the next cycle of `module`.
    pub(crate) fn queue_event(&mut self, module: (AgentId, &str), event: [Term; 2]) {
        if let Some(module) = self.find_module_mut(module) {
            module.state.events.push_back(QueuedEvent(event));
        }
    }

    /// Sets the deliberation cycle of every agent, effective from the next round.
    pub fn set_cycle(&mut self, cycle: &Cycle) {
        let mut latest: Option<[Arc<AgentTemplate>; 2]> = None;
        for id in 0..self.state.agents.len() {
            let agent = &mut self.state.agents[id];
            let [old, new] = match latest.take() {
                Some(pair) if Arc::ptr_eq(&pair[0], &agent.template) => pair,
                _ => [agent.template.clone(), agent.template.with_cycle(cycle)],
            };
            agent.template = new.clone();
            agent.edit_root().reset_round_robin();
            latest = Some([old, new]);
            self.state.wake_agent(AgentId(id as u32));
        }
    }

    fn find_module_mut(&mut self, (agent, name): (AgentId, &str)) -> Option<&mut Module> {
        self.state.agents[agent.0 as usize].edit_root().find_module_mut(name)
    }
}
