//! The actions of the blockworld.

use std::sync::LazyLock;

use super::tiles::Cell;
use super::{AgentBody, Blockworld, GridObject, encode_cell};
use crate::environments::{BuiltInEnvironment, require_condition};
use crate::system::{ActionError, AgentId, Colour, Events};
use crate::term::{Atom, Term};

pub(in crate::environments) const ACTIONS: &[(&str, usize)] = &[
    ("enter", 3),
    ("north", 0),
    ("south", 0),
    ("east", 0),
    ("west", 0),
    ("pickup", 0),
    ("drop", 0),
    ("sensePosition", 0),
    ("senseBombs", 0),
    ("senseStones", 0),
    ("senseTraps", 0),
    ("senseAllBombs", 0),
    ("senseAllStones", 0),
    ("senseAllTraps", 0),
    ("senseAgent", 0),
    ("senseAllAgent", 0),
    ("getSenseRange", 0),
    ("getWorldSize", 0),
    ("associateWith", 1),
    ("disassociateFrom", 1),
    ("getAllEntities", 0),
    ("getFreeEntities", 0),
    ("getAllPercepts", 0),
];

/// The actions that the Java platform handled itself, outside the environment.
pub(super) const ENTITY_ACTIONS: [&str; 5] =
    ["associateWith", "disassociateFrom", "getAllEntities", "getFreeEntities", "getAllPercepts"];

type BlockworldResult = Result<Term, ActionError>;

/// Returns `[true]`, the result of an action that changes the state.
fn get_success_result() -> BlockworldResult {
    static SUCCESS: LazyLock<Term> = LazyLock::new(|| Term::list([Term::TRUE]));
    Ok(SUCCESS.clone())
}

impl Blockworld {
    pub(super) fn perform_action(
        &mut self,
        agent: AgentId,
        action: &Term,
        events: &mut Events,
    ) -> BlockworldResult {
        match action.parts().unwrap_or_default() {
            ("enter", [x, y, colour]) => self.enter_grid(agent, x, y, colour),
            ("north", []) => self.move_agent(agent, 0, -1),
            ("south", []) => self.move_agent(agent, 0, 1),
            ("east", []) => self.move_agent(agent, 1, 0),
            ("west", []) => self.move_agent(agent, -1, 0),
            ("pickup", []) => self.pick_up_bomb(agent),
            ("drop", []) => self.drop_bomb(agent, events),
            ("sensePosition", []) => self.get_position(agent).map(encode_cell),
            ("senseBombs", []) => self.sense_objects(agent, GridObject::Bomb),
            ("senseStones", []) => self.sense_objects(agent, GridObject::Stone),
            ("senseTraps", []) => self.sense_objects(agent, GridObject::Trap),
            ("senseAllBombs", []) => Ok(self.layers[GridObject::Bomb as usize].sense_all_objects()),
            ("senseAllStones", []) => {
                Ok(self.layers[GridObject::Stone as usize].sense_all_objects())
            }
            ("senseAllTraps", []) => Ok(self.layers[GridObject::Trap as usize].sense_all_objects()),
            ("senseAgent", []) => {
                let centre = self.get_position(agent)?;
                let nearby = self.agents_by_cell.find_values_within(centre, self.sense_range);
                Ok(self.list_other_agents(agent, nearby.iter().map(|(other, _)| *other)))
            }
            ("senseAllAgent", []) => {
                Ok(self.list_other_agents(agent, (0..self.bodies.len() as u32).map(AgentId)))
            }
            ("getSenseRange", []) => Ok(Term::list([Term::Integer(self.sense_range.into())])),
            ("getWorldSize", []) => Ok(encode_cell(self.size)),
            ("associateWith", [entity]) => self.associate_entity(agent, entity),
            ("disassociateFrom", [entity]) => self.disassociate_entity(agent, entity),
            ("getAllEntities", []) => Ok(Term::list(self.iter_entities().map(Term::Atom))),
            ("getFreeEntities", []) => {
                let free =
                    self.iter_entities().filter(|entity| !self.by_entity.contains_key(entity));
                Ok(Term::list(free.map(Term::Atom)))
            }
            ("getAllPercepts", []) => Ok(Term::NIL),
            _ => Err(BuiltInEnvironment::Blockworld.create_unknown_action_error(action)),
        }
    }

    fn get_body_mut(&mut self, agent: AgentId) -> Result<&mut AgentBody, ActionError> {
        let body = self.bodies.get_mut(agent.0 as usize).and_then(Option::as_mut);
        body.ok_or_else(|| ActionError::refused("the agent is not registered"))
    }

    fn get_position(&mut self, agent: AgentId) -> Result<Cell, ActionError> {
        self.get_body_mut(agent)?
            .cell
            .ok_or_else(|| ActionError::refused("the agent has not entered"))
    }

    fn enter_grid(
        &mut self,
        agent: AgentId,
        x: &Term,
        y: &Term,
        colour: &Term,
    ) -> BlockworldResult {
        let has_entered = self.get_body_mut(agent)?.cell.is_some();
        require_condition(!has_entered, "the agent has entered already")?;
        let cell = self.parse_cell(x, y)?;
        let colour =
            colour.as_atom().ok_or_else(|| ActionError::refused("the colour must be an atom"))?;
        self.require_passable_cell(cell)?;
        self.agents_by_cell.insert_value(cell, agent);
        let body = self.get_body_mut(agent)?;
        (body.cell, body.colour) =
            (Some(cell), Colour::named(colour.as_str()).unwrap_or(Colour::Red));
        get_success_result()
    }

    fn move_agent(&mut self, agent: AgentId, dx: i64, dy: i64) -> BlockworldResult {
        let from = self.get_position(agent)?;
        let to = self.check_bounds(i64::from(from.0) + dx, i64::from(from.1) + dy)?;
        self.require_passable_cell(to)?;
        self.agents_by_cell.move_value(from, to);
        self.get_body_mut(agent)?.cell = Some(to);
        get_success_result()
    }

    fn pick_up_bomb(&mut self, agent: AgentId) -> BlockworldResult {
        let cell = self.get_position(agent)?;
        require_condition(!self.get_body_mut(agent)?.has_bomb, "the agent carries a bomb already")?;
        let is_removed = self.layers[GridObject::Bomb as usize].remove_object(cell);
        require_condition(is_removed, "there is no bomb here")?;
        self.get_body_mut(agent)?.has_bomb = true;
        get_success_result()
    }

    fn drop_bomb(&mut self, agent: AgentId, events: &mut Events) -> BlockworldResult {
        let cell = self.get_position(agent)?;
        require_condition(self.get_body_mut(agent)?.has_bomb, "the agent carries no bomb")?;
        if !self.layers[GridObject::Trap as usize].contains_cell(cell) {
            self.add_object_and_notify(GridObject::Bomb, cell, events)?;
        }
        self.get_body_mut(agent)?.has_bomb = false;
        get_success_result()
    }

    fn sense_objects(&mut self, agent: AgentId, object: GridObject) -> BlockworldResult {
        let centre = self.get_position(agent)?;
        Ok(self.layers[object as usize].sense_objects_within(centre, self.sense_range))
    }

    /// Returns `[[Name,X,Y], ...]` for the `agents` that have entered the grid, except `viewer`.
    fn list_other_agents(
        &self,
        viewer: AgentId,
        agents: impl DoubleEndedIterator<Item = AgentId>,
    ) -> Term {
        Term::list(agents.filter(|other| *other != viewer).filter_map(|other| {
            let body = self.bodies[other.0 as usize].as_ref()?;
            Some(Term::list_with_tail([Term::Atom(body.entity.clone())], encode_cell(body.cell?)))
        }))
    }

    fn iter_entities(&self) -> impl DoubleEndedIterator<Item = Atom> {
        (0..self.entity_count).map(|index| Atom::new(&format!("robot{index}")))
    }

    fn associate_entity(&mut self, agent: AgentId, entity: &Term) -> BlockworldResult {
        let entity =
            entity.as_atom().ok_or_else(|| ActionError::refused("the entity must be an atom"))?;
        let is_free = self.by_entity.get(entity).is_none_or(|owner| *owner == agent);
        require_condition(is_free, "another agent's body has that name")?;
        self.rename_entity(agent, entity.clone())
    }

    fn disassociate_entity(&mut self, agent: AgentId, entity: &Term) -> BlockworldResult {
        let body = self.get_body_mut(agent)?;
        let has_name = entity.as_atom() == Some(&body.entity);
        require_condition(has_name, "the agent's body has another name")?;
        let own_name = body.agent.clone();
        self.rename_entity(agent, own_name)
    }

    fn rename_entity(&mut self, agent: AgentId, name: Atom) -> BlockworldResult {
        let old_name = std::mem::replace(&mut self.get_body_mut(agent)?.entity, name.clone());
        if self.by_entity.get(&old_name) == Some(&agent) {
            self.by_entity.remove(&old_name);
        }
        self.by_entity.entry(name).or_insert(agent);
        Ok(Term::atom("success"))
    }
}
