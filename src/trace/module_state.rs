//! A module's state as text, and how each trace entry updates that state.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;

use super::Entry;
use super::entry::{TraceSpan, TraceTrigger};
use super::header::TracePredicate;
use super::replay::get_or_insert_default;
use crate::runtime::AgentState;

/// A module in a replay.
#[derive(Clone, Debug, Default)]
pub struct ModuleState {
    /// The index of the program's file. `None` until the end of a new module's first round.
    pub file: Option<u32>,
    /// The plans, keyed by plan number.
    pub plans: BTreeMap<u64, PlanState>,
    /// The messages and events that have been delivered but not taken.
    pub pending_triggers: VecDeque<TraceTrigger>,
    /// The goals that are suspended.
    pub suspended_goals: BTreeSet<String>,
    pub(super) beliefs: Arc<ReplayBeliefs>,
    goals: OrderedTexts,
}

/// A plan in a replay.
#[derive(Clone, Debug, Default)]
pub struct PlanState {
    /// The span of the rule or initial plan that created this plan. `None` for a cloned plan.
    pub origin: Option<TraceSpan>,
    /// The instantiated head of the PG-rule that created this plan.
    pub goal: Option<String>,
    /// The reason, if the last execution of the first step failed.
    pub failure: Option<String>,
    /// In reverse order.
    steps: Vec<Arc<str>>,
}

impl PlanState {
    /// Iterates over the remaining steps.
    pub fn iter_steps(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().rev().map(|step| &**step)
    }

    /// Returns the remaining steps as one line of source text.
    pub fn to_text(&self) -> String {
        self.iter_steps().collect::<Vec<_>>().join("; ")
    }
}

impl ModuleState {
    /// Iterates over the facts, grouped by predicate.
    pub fn iter_facts(&self) -> impl Iterator<Item = &str> {
        self.beliefs.0.values().flat_map(|clauses| clauses.facts.iter())
    }

    /// Iterates over the rules of the belief base.
    pub fn iter_rules(&self) -> impl Iterator<Item = &str> {
        self.beliefs.0.values().flat_map(|clauses| &clauses.rules).map(String::as_str)
    }

    /// Iterates over each predicate's name, clause count and clauses (facts before rules).
    pub fn iter_predicates(
        &self,
    ) -> impl Iterator<Item = (&str, usize, impl Iterator<Item = &str>)> {
        self.beliefs.0.iter().map(|(predicate, clauses)| {
            let ReplayClauses { facts, rules } = &**clauses;
            let texts = facts.iter().chain(rules.iter().map(String::as_str));
            (predicate.as_str(), facts.texts.len() + rules.len(), texts)
        })
    }

    /// Iterates over the goals, in order.
    pub fn iter_goals(&self) -> impl Iterator<Item = &str> {
        self.goals.iter()
    }

    /// Returns the state in the format of a state file, without prints.
    pub fn to_agent_state(&self) -> AgentState {
        AgentState {
            prints: Vec::new(),
            beliefs: self.iter_facts().map(String::from).collect(),
            goals: self.iter_goals().map(String::from).collect(),
            plans: self.plans.values().map(PlanState::to_text).collect(),
        }
    }

    pub(super) fn apply_entry(&mut self, entry: &Entry) -> Result<(), &'static str> {
        match entry {
            Entry::Module { file, beliefs, goals } => {
                (self.file, self.goals) = (Some(*file), OrderedTexts::new(goals));
                if let Some(beliefs) = beliefs {
                    self.beliefs = Arc::new(ReplayBeliefs::new(beliefs));
                }
            }
            Entry::PlanCreated { plan, goal, at, .. } => {
                let created =
                    PlanState { origin: Some(*at), goal: goal.clone(), ..Default::default() };
                self.plans.insert(*plan, created);
            }
            Entry::PlanSteps { plan, front, keep } => {
                let steps = &mut self.plans.entry(*plan).or_default().steps;
                if *keep > steps.len() {
                    return Err("`keep` exceeds the number of steps in the plan");
                }
                steps.truncate(*keep);
                steps.extend(front.iter().rev().cloned());
            }
            Entry::Failed { plan, reason, .. } => self.set_failure(*plan, Some(reason)),
            Entry::GoalSuspended { goal } => _ = self.suspended_goals.insert(goal.clone()),
            Entry::GoalResumed { goal } => _ = self.suspended_goals.remove(goal),
            Entry::Acted { plan, .. }
            | Entry::PlanRevised { plan, .. }
            | Entry::Waiting { plan, .. } => self.set_failure(*plan, None),
            Entry::PlanEnded { plan, .. } => _ = self.plans.remove(plan),
            Entry::Delivered(trigger) => self.pending_triggers.push_back(trigger.clone()),
            Entry::Taken { trigger, .. }
                if self.pending_triggers.back() == Some(trigger)
                    && self.pending_triggers.front() != Some(trigger) =>
            {
                self.pending_triggers.pop_back();
            }
            Entry::Taken { trigger, .. } => {
                let index = self.pending_triggers.iter().position(|other| other == trigger);
                index.and_then(|index| self.pending_triggers.remove(index));
            }
            // The `Entry::Module` that ends a new module's first round includes these changes.
            _ if self.file.is_none() => {}
            _ => self.apply_to_beliefs_or_goals(entry)?,
        }
        Ok(())
    }

    fn set_failure(&mut self, plan: u64, failure: Option<&String>) {
        self.plans.entry(plan).and_modify(|plan| plan.failure = failure.cloned());
    }

    fn apply_to_beliefs_or_goals(&mut self, entry: &Entry) -> Result<(), &'static str> {
        match entry {
            Entry::BeliefAdded { clause, first } => {
                let clauses = self.get_clauses_mut(&clause.predicate);
                match (clause.rule, first) {
                    (false, _) => clauses.facts.insert_text(&clause.belief, *first),
                    (true, true) => clauses.rules.push_front(clause.belief.clone()),
                    (true, false) => clauses.rules.push_back(clause.belief.clone()),
                }
            }
            Entry::BeliefRemoved(clause) if clause.rule => {
                let rules = &mut self.get_clauses_mut(&clause.predicate).rules;
                let index = rules.iter().position(|rule| *rule == clause.belief);
                rules.remove(index.ok_or("the removed rule is not in the belief base")?);
            }
            Entry::BeliefRemoved(clause) => {
                let facts = &mut self.get_clauses_mut(&clause.predicate).facts;
                facts
                    .remove_text(&clause.belief)
                    .ok_or("the removed fact is not in the belief base")?;
            }
            Entry::Predicates { predicates } => {
                let table = &mut Arc::make_mut(&mut self.beliefs).0;
                for name in predicates {
                    let clauses = table.shift_remove(name).unwrap_or_default();
                    table.insert(name.clone(), clauses);
                }
            }
            Entry::GoalAdopted { goal, first } => self.goals.insert_text(goal, *first),
            Entry::GoalDropped { goal } | Entry::GoalAchieved { goal } => {
                self.suspended_goals.remove(goal);
                self.goals.remove_text(goal).ok_or("the removed goal is not in the goal base")?;
            }
            _ => {}
        }
        Ok(())
    }

    fn get_clauses_mut(&mut self, predicate: &str) -> &mut ReplayClauses {
        Arc::make_mut(get_or_insert_default(&mut Arc::make_mut(&mut self.beliefs).0, predicate))
    }
}

/// Copy-on-write: the agents of one role share each predicate until they change it.
#[derive(Clone, Debug, Default)]
pub(super) struct ReplayBeliefs(IndexMap<String, Arc<ReplayClauses>>);

#[derive(Clone, Debug, Default)]
struct ReplayClauses {
    facts: OrderedTexts,
    rules: VecDeque<String>,
}

impl ReplayBeliefs {
    pub(super) fn new(predicates: &[TracePredicate]) -> ReplayBeliefs {
        let convert = |TracePredicate { predicate, facts, rules }: &TracePredicate| {
            let clauses =
                ReplayClauses { facts: OrderedTexts::new(facts), rules: rules.clone().into() };
            (predicate.clone(), Arc::new(clauses))
        };
        ReplayBeliefs(predicates.iter().map(convert).collect())
    }
}

/// An ordered set of strings, with insertion at either end and removal by value.
#[derive(Clone, Debug, Default)]
struct OrderedTexts {
    texts: BTreeMap<i64, Arc<str>>,
    sort_keys: HashMap<Arc<str>, i64>,
    insertion_count: i64,
}

impl OrderedTexts {
    fn new(texts: &[String]) -> OrderedTexts {
        let mut sequence = OrderedTexts::default();
        texts.iter().for_each(|text| sequence.insert_text(text, false));
        sequence
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        self.texts.values().map(|text| &**text)
    }

    fn insert_text(&mut self, text: &str, at_front: bool) {
        self.insertion_count += 1;
        let text = Arc::<str>::from(text);
        let key = if at_front { -self.insertion_count } else { self.insertion_count };
        self.sort_keys.insert(text.clone(), key);
        self.texts.insert(key, text);
    }

    fn remove_text(&mut self, text: &str) -> Option<Arc<str>> {
        self.texts.remove(&self.sort_keys.remove(text)?)
    }
}
