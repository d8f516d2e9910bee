//! The final state of a run as a multiset of items, for comparison.

use std::io;

use serde::Serialize;
use serde_json::Value;

use super::run::RecordedRun;
use crate::agent::Module;
use crate::system::{AgentId, System};
use crate::trace::TracePredicate;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct StateItem {
    /// `None` for an item of the system, such as an unread message.
    pub agent: Option<String>,
    /// The full name of the module, or `None` for the agent's root module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    pub kind: StateItemKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StateItemKind {
    Agent,
    Module,
    Belief,
    Rule,
    Goal,
    Suspended,
    Plan,
    Event,
    Print,
    Message,
    Registration,
    Environment,
}

impl StateItem {
    fn new(agent: Option<&str>, kind: StateItemKind, text: impl ToString) -> StateItem {
        StateItem { agent: agent.map(String::from), module: None, kind, text: text.to_string() }
    }
}

impl RecordedRun {
    /// The items of `agent`, or of the system if `agent` is `None`.
    pub(super) fn iter_items<'a>(
        &'a self,
        agent: Option<&'a str>,
    ) -> impl Iterator<Item = io::Result<StateItem>> + 'a {
        let root = agent.and_then(|name| self.state.agents.get(name)).into_iter();
        let root = root.flat_map(|state| {
            let lists = [&state.beliefs, &state.goals, &state.plans];
            [StateItemKind::Belief, StateItemKind::Goal, StateItemKind::Plan].into_iter().zip(lists)
        });
        let root = root.flat_map(move |(kind, texts)| {
            texts.iter().map(move |text| StateItem::new(agent, kind, text))
        });
        let others = match agent {
            Some(name) => self.agents.get(name).map(|record| &record.items),
            None => Some(&self.system_items),
        };
        let prints = agent.into_iter().flat_map(|name| self.iter_prints(name));
        (root.chain(others.into_iter().flatten().cloned()).map(Ok))
            .chain(prints.map(move |line| Ok(StateItem::new(agent, StateItemKind::Print, line?))))
    }

    /// The items of every agent, then those of the system.
    pub(super) fn iter_all_items(&self) -> impl Iterator<Item = io::Result<StateItem>> {
        let agents = self.agents.keys().map(|name| Some(name.as_str()));
        agents.chain([None]).flat_map(|agent| self.iter_items(agent))
    }
}

/// Returns the items of the agent `id` that a state file omits.
pub(super) fn list_agent_items(system: &System, id: AgentId, is_spawned: bool) -> Vec<StateItem> {
    let (root, mut items) = (system.agent(id), Vec::new());
    for module in list_modules(root) {
        let is_child = module.get_name() != root.get_name();
        let mut add_item = |kind, text: String| {
            let module = is_child.then(|| module.get_name().to_string());
            let agent = Some(root.get_name().to_string());
            items.push(StateItem { agent, module, kind, text });
        };
        let has_control = root.get_active_module().get_name() == module.get_name();
        for (is_true, kind, text) in [
            (!is_child && is_spawned, StateItemKind::Agent, "spawned"),
            (!is_child && system.is_stopped(id), StateItemKind::Agent, "stopped"),
            (is_child, StateItemKind::Module, "created"),
            (is_child && has_control, StateItemKind::Module, "in control"),
        ] {
            if is_true {
                add_item(kind, text.into());
            }
        }
        if is_child {
            let (facts, plans) = (module.get_beliefs().iter_facts(), module.iter_plans());
            facts.for_each(|fact| add_item(StateItemKind::Belief, fact.to_string()));
            module.iter_goals().for_each(|goal| add_item(StateItemKind::Goal, goal.to_string()));
            plans.for_each(|plan| add_item(StateItemKind::Plan, module.format_plan(plan)));
        }
        let rules = TracePredicate::list_predicates(module.get_beliefs())
            .into_iter()
            .flat_map(|predicate| predicate.rules);
        rules.for_each(|rule| add_item(StateItemKind::Rule, rule));
        for goal in module.iter_goals().filter(|goal| module.find_suspending_rule(goal).is_some()) {
            add_item(StateItemKind::Suspended, goal.to_string());
        }
        let undelivered = system.iter_pending_events(id).filter(|_| !is_child);
        for [event, source] in module.iter_events().cloned().chain(undelivered) {
            add_item(StateItemKind::Event, format!("{event} from {source}"));
        }
    }
    items
}

/// Returns the unread messages, the registrations and the values in each environment's state.
pub(super) fn list_system_items<'a>(
    system: &System,
    environments: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Vec<StateItem> {
    let modules = system.agents().flat_map(|(_, root)| list_modules(root));
    let delivered = modules.flat_map(|module| {
        module.iter_inbox().map(|message| (module.get_name().to_string(), message))
    });
    let in_transit = system.get_pending_messages().iter().map(|envelope| {
        let name = envelope.receiver.as_atom().map(ToString::to_string);
        (name.unwrap_or_else(|| envelope.receiver.to_string()), &envelope.message)
    });
    let mut items = Vec::from_iter(delivered.chain(in_transit).map(|(receiver, message)| {
        let (performative, content) = (message.get_performative(), message.get_content());
        let text = format!("{performative} {content} from {} to {receiver}", message.get_sender());
        StateItem::new(None, StateItemKind::Message, text)
    }));
    items.extend(system.iter_registrations().map(|(name, description)| {
        StateItem::new(None, StateItemKind::Registration, format!("{name} as {description}"))
    }));
    for (name, state) in environments {
        add_environment_values(name, state, &mut items);
    }
    items
}

/// Adds an item for each leaf of `value`. Anything but a non-empty object is a leaf.
fn add_environment_values(path: &str, value: &Value, items: &mut Vec<StateItem>) {
    if let Some(members) = value.as_object().filter(|members| !members.is_empty()) {
        for (key, member) in members {
            add_environment_values(&format!("{path}.{key}"), member, items);
        }
    } else {
        let mut value = value.clone();
        value.sort_all_objects();
        items.push(StateItem::new(None, StateItemKind::Environment, format!("{path} = {value}")));
    }
}

/// `root` and its descendants, parents first.
fn list_modules(root: &Module) -> Vec<&Module> {
    [root].into_iter().chain(root.iter_children().flat_map(list_modules)).collect()
}
