//! The mental state of a module.

use std::collections::VecDeque;
use std::sync::Arc;

use super::goal_base::GoalBase;
use super::ids::{GoalId, PlanId, RuleId};
use super::plan_base::PlanBase;
use crate::agent::agenda::Agenda;
use crate::agent::introspection::hooks::ModuleHooks;
use crate::agent::transition::child_modules::ChildExecution;
use crate::agent::transition::suspension::GoalTracker;
use crate::agent::transition::wait::WaitQueue;
use crate::agent::{
    Goal, Halt, Message, ModuleHost, Plan, QueuedEvent, ThreadContext, TransitionSystem,
};
use crate::beliefs::BeliefBase;
use crate::program::Program;
use crate::term::{Atom, RandomStream, Symbol, Term};

/// A program with its own beliefs, goals and plans. An agent is a tree of modules.
/// A module is plain data, so a clone is a snapshot.
#[derive(Clone)]
pub struct Module {
    pub(crate) program: Arc<Program>,
    pub(crate) state: MentalState,
}

/// The configuration on which the transition rules are defined. `caches` and `hooks` are not
/// part of it.
#[derive(Clone)]
pub(crate) struct MentalState {
    pub(crate) name: Atom,
    pub(crate) beliefs: BeliefBase,
    pub(crate) goals: GoalBase,
    pub(crate) plans: PlanBase,
    pub(crate) inbox: VecDeque<Message>,
    pub(crate) events: VecDeque<QueuedEvent>,
    /// For each round-robin step of the cycle, the subject of its latest transition.
    pub(crate) latest_subjects: Vec<Option<TransitionSubject>>,
    /// Present if the program has goal rules or PG-rules with a priority.
    pub(crate) goal_tracker: Option<Box<GoalTracker>>,
    /// The initial goals that a child module believed at creation. They remain until the child
    /// first has control, because its parent may still update its beliefs.
    pub(crate) retained_goals: Box<[GoalId]>,
    /// The children, by short name, oldest first.
    pub(crate) children: Vec<(Symbol, Module)>,
    /// Set while a child has control.
    pub(crate) execution: Option<Box<ChildExecution>>,
    /// The number of ancestors.
    pub(crate) depth: u32,
    pub(crate) caches: ModuleCaches,
    pub(crate) hooks: ModuleHooks,
}

/// State that avoids repeated work or numbers plans. It never determines which transitions apply.
#[derive(Clone, Default)]
pub(crate) struct ModuleCaches {
    pub(crate) agenda: Agenda,
    /// Present if a plan of the program can wait or be suspended.
    pub(crate) wait_queue: Option<Box<WaitQueue>>,
    /// The version of the beliefs when the goals were last checked for achievement.
    pub(crate) checked_version: Option<u64>,
    pub(crate) latest_plan_id: PlanId,
}

/// The rule or plan to which a step of the cycle applied a transition.
#[derive(Clone, Copy)]
pub(crate) enum TransitionSubject {
    Rule(RuleId),
    Plan(PlanId),
}

impl Module {
    /// Creates a module without goals or plans; see [`TransitionSystem::initialize_module`].
    pub(crate) fn new(
        name: Atom,
        program: Arc<Program>,
        mut beliefs: BeliefBase,
        seed: u64,
    ) -> Module {
        beliefs.random = RandomStream::new(seed, name.as_str());
        let (goals, plans, inbox, events, latest_subjects, retained_goals, children, caches) =
            Default::default();
        let mut state = MentalState {
            name,
            beliefs,
            goals,
            plans,
            inbox,
            events,
            latest_subjects,
            goal_tracker: program.extensions.should_track_goals().then(Box::default),
            retained_goals,
            children,
            execution: None,
            depth: 0,
            caches,
            hooks: ModuleHooks::default(),
        };
        state.create_wait_queue_if_needed(&program);
        Module { program, state }
    }

    #[inline]
    pub(crate) fn as_transition_system<'a>(
        &'a mut self,
        context: &'a mut ThreadContext,
        host: &'a mut dyn ModuleHost,
    ) -> TransitionSystem<'a> {
        TransitionSystem { program: &self.program, state: &mut self.state, context, host }
    }

    /// Returns the full name, such as `ada.planner`.
    pub fn get_name(&self) -> &Atom {
        &self.state.name
    }

    /// Returns the module's program.
    pub fn get_program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Returns the belief base.
    pub fn get_beliefs(&self) -> &BeliefBase {
        &self.state.beliefs
    }

    /// Iterates over the goals, in goal base order.
    pub fn iter_goals(&self) -> impl Iterator<Item = &Goal> {
        self.state.goals.iter().map(|(_, goal)| goal)
    }

    /// Iterates over the plans, oldest first.
    pub fn iter_plans(&self) -> impl Iterator<Item = &Plan> {
        self.state.plans.iter()
    }

    /// Returns the plan whose [`Plan::number`] is `number`.
    pub fn get_plan(&self, number: u64) -> Option<&Plan> {
        self.state.plans.get_plan(self.state.plans.find_index(PlanId(number))?)
    }

    /// Iterates over the queued messages, oldest first.
    pub fn iter_inbox(&self) -> impl Iterator<Item = &Message> {
        self.state.inbox.iter()
    }

    /// Iterates over the queued events, oldest first, each with the name of its source.
    pub fn iter_events(&self) -> impl Iterator<Item = &[Term; 2]> {
        self.state.events.iter().map(|event| &event.0)
    }

    /// Iterates over the child modules, oldest first.
    pub fn iter_children(&self) -> impl Iterator<Item = &Module> {
        self.state.children.iter().map(|(_, child)| child)
    }

    /// Returns the module that has control: this module or a descendant.
    #[inline]
    pub fn get_active_module(&self) -> &Module {
        let mut module = self;
        while let Some(execution) = &module.state.execution
            && let Some(child) = module.state.get_child(execution.child)
        {
            module = child;
        }
        module
    }

    /// Returns the module with the full name `name`: this module or a descendant.
    pub fn find_module(&self, name: &Atom) -> Option<&Module> {
        if self.get_name() == name {
            return Some(self);
        }
        self.iter_children().find_map(|child| child.find_module(name))
    }

    pub(crate) fn find_module_mut(&mut self, name: &str) -> Option<&mut Module> {
        if self.get_name().as_str() == name {
            return Some(self);
        }
        self.state.children.iter_mut().find_map(|(_, child)| child.find_module_mut(name))
    }

    /// Returns whether no transition can apply until a message or event arrives.
    #[inline(always)]
    pub(crate) fn is_quiescent(&self) -> bool {
        let state = &self.state;
        state.plans.is_empty()
            && state.inbox.is_empty()
            && state.events.is_empty()
            && state.caches.agenda.is_empty(&state.beliefs)
            && state.caches.agenda.goal_rules.is_empty()
    }
}

impl MentalState {
    /// Returns whether a goal rule or a `wait` may be asleep on the goal base.
    #[inline]
    pub(crate) fn has_goal_watchers(&self) -> bool {
        self.goal_tracker.is_some() || self.caches.wait_queue.is_some()
    }

    pub(crate) fn is_root(&self) -> bool {
        self.depth == 0
    }

    pub(crate) fn get_child(&self, name: Symbol) -> Option<&Module> {
        self.children.iter().find(|child| child.0 == name).map(|child| &child.1)
    }
}

impl TransitionSystem<'_> {
    /// Adds the initial goals and plans. A root module then removes the goals that it believes.
    pub(crate) fn initialize_module(&mut self) -> Result<(), Box<Halt>> {
        let program = self.program;
        self.initialize_identity();
        self.schedule_headless_rules();
        for (atoms, queries) in &program.goals {
            self.add_goal(Goal::new(atoms.iter().cloned(), queries.clone()), false);
        }
        for body in &program.plans {
            self.add_initial_plan(body);
        }
        self.context.reset_bindings();
        if !self.state.is_root() {
            self.retain_believed_goals()?;
        }
        self.run_post_step_checks()
    }
}
