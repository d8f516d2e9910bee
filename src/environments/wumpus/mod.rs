//! The Wumpus world: a cave with pits, wumpuses and gold.

mod file;
mod path;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{BuiltInEnvironment, require_condition};
use crate::system::{
    ActionError, Actor, AgentId, Colour, Drawing, Environment, Events, Fault, Look, Thing,
};
use crate::term::{Atom, Symbol, Term};

pub(super) const ACTIONS: &[(&str, usize)] = &[
    ("getWorldSize", 0),
    ("move", 1),
    ("perceive", 0),
    ("gripper", 1),
    ("surrender_beliefs", 1),
    ("addNote", 2),
    ("pathTo", 2),
];

const MAX_AGENTS: usize = 4;

type CaveCell = (u32, u32);

/// A grid with cell `(0,0)` at the bottom left.
#[derive(Clone)]
pub struct Wumpus {
    size: (u32, u32),
    features: BTreeSet<(CaveFeature, CaveCell)>,
    /// Indexed by the order in which agents are registered.
    start_cells: [CaveCell; MAX_AGENTS],
    agents: IndexMap<AgentId, CaveAgent>,
}

#[derive(Clone)]
struct CaveAgent {
    name: Atom,
    cell: CaveCell,
    is_dead: bool,
    has_gold: bool,
    /// The latest `addNote` text for each topic.
    notes: IndexMap<Atom, Atom>,
}

/// The variants are in drawing order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CaveFeature {
    Chest,
    Pit,
    Wumpus,
    Gold,
}

impl CaveFeature {
    const ALL: [CaveFeature; 4] =
        [CaveFeature::Chest, CaveFeature::Pit, CaveFeature::Wumpus, CaveFeature::Gold];

    fn get_name(self) -> &'static str {
        ["chest", "pit", "wumpus", "gold"][self as usize]
    }

    fn from_name(name: &str) -> Option<CaveFeature> {
        CaveFeature::ALL.into_iter().find(|feature| feature.get_name() == name)
    }

    fn get_appearance(self) -> Look {
        let styles =
            [('=', Colour::Orange), ('o', Colour::Gray), ('&', Colour::Red), ('$', Colour::Yellow)];
        Look::new(self.get_name(), styles[self as usize].0, styles[self as usize].1)
    }
}

impl Wumpus {
    pub const AGENT_LIMIT: usize = MAX_AGENTS;

    /// Creates the 4 by 4 cave from Russell and Norvig's textbook.
    pub fn create_textbook_cave() -> Wumpus {
        let pits = [(2, 0), (2, 2), (3, 3)].map(|cell| (CaveFeature::Pit, cell));
        let others = [
            (CaveFeature::Chest, (0, 0)),
            (CaveFeature::Wumpus, (0, 2)),
            (CaveFeature::Gold, (1, 2)),
        ];
        Wumpus { features: pits.into_iter().chain(others).collect(), ..Wumpus::with_size(4, 4) }
    }

    fn with_size(width: u32, height: u32) -> Wumpus {
        let (features, start_cells, agents) = Default::default();
        Wumpus { size: (width, height), features, start_cells, agents }
    }

    fn has_feature(&self, feature: CaveFeature, cell: CaveCell) -> bool {
        self.features.contains(&(feature, cell))
    }

    fn check_bounds(&self, x: i64, y: i64) -> Option<CaveCell> {
        let (x, y) = (u32::try_from(x).ok()?, u32::try_from(y).ok()?);
        (x < self.size.0 && y < self.size.1).then_some((x, y))
    }

    fn find_adjacent_cell(&self, (x, y): CaveCell, (dx, dy): (i64, i64)) -> Option<CaveCell> {
        self.check_bounds(i64::from(x) + dx, i64::from(y) + dy)
    }

    fn compute_percepts(&self, agent: &CaveAgent) -> Term {
        let is_adjacent = |feature| {
            let mut cells = path::DIRECTIONS
                .iter()
                .filter_map(|direction| self.find_adjacent_cell(agent.cell, direction.1));
            cells.any(|cell| self.has_feature(feature, cell))
        };
        let has_gold = self.has_feature(CaveFeature::Gold, agent.cell);
        let percepts = match agent.is_dead {
            true => [false, false, false, true],
            false => {
                [is_adjacent(CaveFeature::Pit), has_gold, is_adjacent(CaveFeature::Wumpus), false]
            }
        };
        Term::list(percepts.map(|holds| Term::atom(if holds { "yes" } else { "no" })))
    }

    fn move_agent(&mut self, agent_index: usize, direction: &Term) -> Result<(), ActionError> {
        require_condition(!self.agents[agent_index].is_dead, "the agent is dead")?;
        let step = path::DIRECTIONS.iter().find(|entry| direction.parts() == Some((entry.0, &[])));
        let create_error =
            || ActionError::refused("the directions are `up`, `down`, `left` and `right`");
        let cell = self
            .find_adjacent_cell(self.agents[agent_index].cell, step.ok_or_else(create_error)?.1);
        let cell =
            cell.ok_or_else(|| ActionError::refused("the target cell is outside the cave"))?;
        self.agents[agent_index].is_dead =
            self.has_feature(CaveFeature::Pit, cell) || self.has_feature(CaveFeature::Wumpus, cell);
        self.agents[agent_index].cell = cell;
        Ok(())
    }

    fn use_gripper(&mut self, agent_index: usize, operation: &Term) -> Result<(), ActionError> {
        let agent = &mut self.agents[agent_index];
        require_condition(!agent.is_dead, "the agent is dead")?;
        let gold = (CaveFeature::Gold, agent.cell);
        match operation.parts() {
            Some(("grab", [])) => {
                require_condition(!agent.has_gold, "the agent holds gold already")?;
                require_condition(self.features.remove(&gold), "there is no gold here")?;
            }
            Some(("drop", [])) => {
                require_condition(agent.has_gold, "the agent holds no gold")?;
                require_condition(self.features.insert(gold), "there is gold here already")?;
            }
            _ => return Err(ActionError::refused("the gripper can `grab` and `drop`")),
        }
        agent.has_gold = !agent.has_gold;
        Ok(())
    }
}

impl Environment for Wumpus {
    fn register(&mut self, agent: Actor<'_>, _: &mut Events) -> Result<(), Fault> {
        let create_error = || Fault(format!("the cave supports at most {MAX_AGENTS} agents"));
        let cell = *self.start_cells.get(self.agents.len()).ok_or_else(create_error)?;
        let (name, notes) = (agent.name.clone(), IndexMap::new());
        self.agents
            .insert(agent.id, CaveAgent { name, cell, is_dead: false, has_gold: false, notes });
        Ok(())
    }

    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        _: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let agent_index = self.agents.get_index_of(&agent.id);
        let agent_index =
            agent_index.ok_or_else(|| ActionError::refused("the agent is not registered"))?;
        match action.parts().unwrap_or_default() {
            ("getWorldSize", []) => {
                let sides = [self.size.0, self.size.1].map(|side| Term::Integer(side.into()));
                return Ok(Some(Term::compound(Symbol::new("size"), sides)));
            }
            ("perceive", []) => return Ok(Some(self.compute_percepts(&self.agents[agent_index]))),
            ("pathTo", [map, kind]) => {
                let (map, kind) = map.as_list().zip(kind.as_atom()).ok_or_else(|| {
                    ActionError::refused("the map must be a list, and the kind an atom")
                })?;
                return Ok(Some(path::find_path(&map, kind.as_str())));
            }
            ("move", [direction]) => self.move_agent(agent_index, direction)?,
            ("gripper", [operation]) => self.use_gripper(agent_index, operation)?,
            ("surrender_beliefs", [map]) => {
                require_condition(map.as_list().is_some(), "the map must be a list")?
            }
            ("addNote", [Term::Atom(topic), Term::Atom(text)]) => {
                self.agents[agent_index].notes.insert(topic.clone(), text.clone());
            }
            ("addNote", [_, _]) => {
                return Err(ActionError::refused("topic and text must be atoms"));
            }
            _ => return Err(BuiltInEnvironment::Wumpus.create_unknown_action_error(action)),
        }
        Ok(Some(Term::atom("yes")))
    }

    fn edit(&mut self, edit: &Term, _: &mut Events) -> Result<(), ActionError> {
        let check_cell = |x, y| {
            self.check_bounds(x, y)
                .ok_or_else(|| ActionError::refused(format!("({x},{y}) is outside the cave")))
        };
        match edit.parts().unwrap_or_default() {
            ("add", &[Term::Atom(ref kind), Term::Integer(x), Term::Integer(y)]) => {
                let create_error =
                    || ActionError::refused("the kinds are `chest`, `pit`, `wumpus` and `gold`");
                let feature = CaveFeature::from_name(kind.as_str()).ok_or_else(create_error)?;
                let is_new = self.features.insert((feature, check_cell(x, y)?));
                require_condition(is_new, "the cell already contains that feature")
            }
            ("remove", &[Term::Integer(x), Term::Integer(y)]) => {
                let cell = check_cell(x, y)?;
                let removed =
                    CaveFeature::ALL.map(|feature| self.features.remove(&(feature, cell)));
                require_condition(removed.contains(&true), "the cell is empty")
            }
            _ => Err(ActionError::refused("the edits are `add(Kind, X, Y)` and `remove(X, Y)`")),
        }
    }

    fn state(&self) -> Value {
        let list_cells = |kind: CaveFeature| -> Vec<CaveCell> {
            self.features.iter().filter(|entry| entry.0 == kind).map(|entry| entry.1).collect()
        };
        let agents =
            self.agents.values().map(|CaveAgent { name, cell, is_dead, has_gold, .. }| {
                (name.to_string(), json!({"position": cell, "dead": is_dead, "gold": has_gold}))
            });
        json!({
            "width": self.size.0,
            "height": self.size.1,
            "agents": agents.collect::<Value>(),
            "chests": list_cells(CaveFeature::Chest),
            "pits": list_cells(CaveFeature::Pit),
            "wumpuses": list_cells(CaveFeature::Wumpus),
            "gold": list_cells(CaveFeature::Gold),
        })
    }

    fn drawing(&self) -> Option<Drawing> {
        let features = self.features.iter().map(|&(feature, (x, y))| {
            let look = feature.get_appearance();
            Thing { x, y, look, label: None }
        });
        let colours = [Colour::Blue, Colour::Green, Colour::Purple, Colour::Teal];
        let agents = self.agents.values().zip(colours).map(|(agent, colour)| {
            let CaveAgent { name, cell: (x, y), is_dead, has_gold, .. } = agent;
            let dead = if *is_dead { ", dead" } else { "" };
            let label = Some(format!("{name}{dead}{}", if *has_gold { ", with gold" } else { "" }));
            Thing { x: *x, y: *y, look: Look::of_agent(name.as_str(), colour), label }
        });
        let notes = self.agents.values().flat_map(|CaveAgent { name, notes, .. }| {
            notes.iter().map(move |(topic, text)| format!("{name} on {topic}: {text}"))
        });
        Some(Drawing {
            width: self.size.0,
            height: self.size.1,
            y_upwards: true,
            things: features.chain(agents).collect(),
            addable: CaveFeature::ALL.map(CaveFeature::get_appearance).into(),
            notes: notes.collect(),
        })
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        Some(Box::new(self.clone()))
    }
}
