//! The blockworld: agents carry bombs to traps on a grid with stones.

mod actions;
mod changes;
mod objects;
mod tiles;

use json_patch::Patch;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

pub(super) use actions::ACTIONS;
use changes::ReportedState;
pub use objects::GridObject;
use objects::ObjectLayer;
use tiles::{Cell, TileMap};

use super::parameters::create_parameter_error;
use super::{EnvironmentParameters, require_condition, truncate_number};
use crate::diagnostic::Diagnostic;
use crate::syntax::{self, AGENT_LIMIT};
use crate::system::{
    ActionError, Actor, AgentId, ChangeCache, Colour, Drawing, Environment, Events, Fault, Look,
    Thing,
};
use crate::term::{Atom, Operators, Term};

/// A grid with cell `(0,0)` at the top left. Memory usage is independent of the grid area.
#[derive(Clone)]
pub struct Blockworld {
    size: (u32, u32),
    sense_range: u32,
    /// The number of declared entities, which are named `robot0`, `robot1` and so on.
    entity_count: u32,
    /// Indexed by [`GridObject`].
    layers: [ObjectLayer; 3],
    /// Indexed by agent id, which is declaration order. `None` for an unregistered agent.
    bodies: Vec<Option<AgentBody>>,
    agents_by_cell: TileMap<AgentId>,
    by_entity: FxHashMap<Atom, AgentId>,
}

#[derive(Clone, PartialEq)]
struct AgentBody {
    agent: Atom,
    /// The name that other agents sense.
    entity: Atom,
    /// `None` until the agent enters the grid.
    cell: Option<Cell>,
    colour: Colour,
    has_bomb: bool,
}

impl AgentBody {
    fn to_json(&self, cell: Cell) -> Value {
        let (entity, colour) = (self.entity.as_str(), self.colour);
        json!({"position": cell, "entity": entity, "colour": colour, "bomb": self.has_bomb})
    }

    fn to_thing(&self, (x, y): Cell) -> Thing {
        let label = format!("{}{}", self.agent, if self.has_bomb { ", with a bomb" } else { "" });
        Thing { x, y, look: Look::of_agent(self.agent.as_str(), self.colour), label: Some(label) }
    }
}

const DEFAULT_SIDE: u32 = 16;
const DEFAULT_SENSE_RANGE: u32 = 5;

impl Blockworld {
    /// Creates an empty grid with the default sense range.
    pub fn new(width: u32, height: u32) -> Blockworld {
        let (layers, bodies, agents_by_cell, by_entity) = Default::default();
        let (size, sense_range) = ((width, height), DEFAULT_SENSE_RANGE);
        Blockworld { size, sense_range, entity_count: 0, layers, bodies, agents_by_cell, by_entity }
    }

    /// Puts `object` on the free cell `(x, y)`, without raising an event.
    pub fn insert_object(&mut self, object: GridObject, x: u32, y: u32) -> Result<(), ActionError> {
        let cell = self.check_bounds(x.into(), y.into())?;
        if let Some(present) = self.find_object(cell) {
            let name = present.get_name();
            return Err(ActionError::refused(format!("there is a {name} at ({x},{y})")));
        }
        if object == GridObject::Stone {
            self.require_passable_cell(cell)?;
        }
        self.layers[object as usize].add_object(cell);
        Ok(())
    }

    pub(super) fn from_parameters(
        parameters: &mut EnvironmentParameters,
    ) -> Result<Blockworld, Diagnostic> {
        let width = parameters.take_number("gridWidth", 1..=u32::MAX)?.unwrap_or(DEFAULT_SIDE);
        let height = parameters.take_number("gridHeight", 1..=u32::MAX)?.unwrap_or(DEFAULT_SIDE);
        let mut blockworld = Blockworld::new(width, height);
        let sense_range = parameters.take_number("senseRange", 0..=u32::MAX)?;
        blockworld.sense_range = sense_range.unwrap_or(DEFAULT_SENSE_RANGE);
        blockworld.entity_count = parameters
            .take_number("entities", 0..=AGENT_LIMIT)?
            .map_or(0, |last_index| last_index + 1);
        for object in GridObject::ALL {
            let key = object.get_plural_name();
            let Some(text) = parameters.take_value(key) else { continue };
            let expected = "a list of cells, such as `[[3,4],[5,6]]`";
            let create_syntax_error = || create_parameter_error(key, text.span, expected);
            let list =
                syntax::parse_term(text.span.file, &text.value, Operators::get_standard_table());
            let list = list.map_err(|_| create_syntax_error())?.term;
            for cell in list.as_list().ok_or_else(create_syntax_error)? {
                let Some(&[x @ Term::Integer(_), y @ Term::Integer(_)]) = cell.as_list().as_deref()
                else {
                    return Err(create_syntax_error());
                };
                blockworld
                    .parse_cell(x, y)
                    .and_then(|(x, y)| blockworld.insert_object(object, x, y))
                    .map_err(|reason| {
                        let message =
                            format!("cannot put a {} on `{cell}`: {reason}", object.get_name());
                        Diagnostic::new_error("invalid-parameter", message)
                            .with_label(text.span, "")
                    })?;
            }
        }
        Ok(blockworld)
    }

    /// Converts the numbers `x` and `y` to a cell inside the grid.
    fn parse_cell(&self, x: &Term, y: &Term) -> Result<Cell, ActionError> {
        let to_integer = |number: &Term| {
            let integer = truncate_number(number)
                .ok_or_else(|| ActionError::refused(format!("`{number}` is not a number")))?;
            let create_error = || ActionError::refused(format!("{number} is outside the grid"));
            integer.as_integer().ok_or_else(create_error)
        };
        self.check_bounds(to_integer(x)?, to_integer(y)?)
    }

    fn check_bounds(&self, x: i64, y: i64) -> Result<Cell, ActionError> {
        let (width, height) = self.size;
        match (u32::try_from(x), u32::try_from(y)) {
            (Ok(x), Ok(y)) if x < width && y < height => Ok((x, y)),
            _ => Err(ActionError::refused(format!(
                "({x},{y}) is outside the {width} by {height} grid"
            ))),
        }
    }

    fn find_object(&self, cell: Cell) -> Option<GridObject> {
        GridObject::ALL.into_iter().find(|object| self.layers[*object as usize].contains_cell(cell))
    }

    fn require_passable_cell(&self, cell @ (x, y): Cell) -> Result<(), ActionError> {
        if self.layers[GridObject::Stone as usize].contains_cell(cell) {
            return Err(ActionError::refused(format!("there is a stone at ({x},{y})")));
        }
        match self.agents_by_cell.get_value(cell).and_then(|id| self.bodies[id.0 as usize].as_ref())
        {
            Some(body) => Err(ActionError::refused(format!("{} stands at ({x},{y})", body.agent))),
            None => Ok(()),
        }
    }

    /// Puts `object` on a free cell, and raises an event for each agent within `sense_range`.
    fn add_object_and_notify(
        &mut self,
        object: GridObject,
        (x, y): Cell,
        events: &mut Events,
    ) -> Result<(), ActionError> {
        self.insert_object(object, x, y)?;
        let coordinates = [x, y].map(|coordinate| Term::Integer(coordinate.into()));
        let event = Term::compound(object.get_event_name(), coordinates);
        for (agent, _) in self.agents_by_cell.find_values_within((x, y), self.sense_range) {
            events.raise(agent, event.clone());
        }
        Ok(())
    }

    /// Iterates over the bodies on the grid, in declaration order.
    fn iter_entered_bodies(&self) -> impl DoubleEndedIterator<Item = (&AgentBody, Cell)> {
        self.bodies.iter().flatten().filter_map(|body| Some((body, body.cell?)))
    }
}

impl Environment for Blockworld {
    fn register(&mut self, agent: Actor<'_>, _: &mut Events) -> Result<(), Fault> {
        let (index, name) = (agent.id.0 as usize, agent.name.clone());
        self.by_entity.entry(name.clone()).or_insert(agent.id);
        self.bodies.resize(self.bodies.len().max(index + 1), None);
        let (cell, colour) = (None, Colour::Red);
        self.bodies[index] =
            Some(AgentBody { agent: name.clone(), entity: name, cell, colour, has_bomb: false });
        Ok(())
    }

    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        self.perform_action(agent.id, action, events).map(Some)
    }

    fn edit(&mut self, edit: &Term, events: &mut Events) -> Result<(), ActionError> {
        match edit.parts() {
            Some(("add", [kind, x, y])) => {
                let is_named = |object: &GridObject| kind.parts() == Some((object.get_name(), &[]));
                let object = GridObject::ALL.into_iter().find(is_named);
                let create_error =
                    || ActionError::refused("the kinds are `stone`, `trap` and `bomb`");
                let object = object.ok_or_else(create_error)?;
                self.add_object_and_notify(object, self.parse_cell(x, y)?, events)
            }
            Some(("remove", [x, y])) => {
                let cell = self.parse_cell(x, y)?;
                let is_removed = self.layers.iter_mut().any(|layer| layer.remove_object(cell));
                require_condition(is_removed, "the cell contains no object")
            }
            _ => Err(ActionError::refused("the edits are `add(Kind, X, Y)` and `remove(X, Y)`")),
        }
    }

    fn state(&self) -> Value {
        let describe_body =
            |(body, cell): (&AgentBody, Cell)| (body.agent.to_string(), body.to_json(cell));
        let agents: Value = self.iter_entered_bodies().map(describe_body).collect();
        let mut state = json!({"width": self.size.0, "height": self.size.1, "agents": agents});
        for object in GridObject::ALL {
            let cells = self.layers[object as usize].iter_cells();
            state[object.get_plural_name()] = cells.map(|cell| json!(cell)).collect();
        }
        state
    }

    fn drawing(&self) -> Option<Drawing> {
        let objects = GridObject::ALL.into_iter().flat_map(|object| {
            let cells = self.layers[object as usize].iter_cells();
            cells.map(move |cell| object.to_thing(cell))
        });
        let agents = self.iter_entered_bodies().map(|(body, cell)| body.to_thing(cell));
        Some(Drawing {
            width: self.size.0,
            height: self.size.1,
            things: objects.chain(agents).collect(),
            addable: GridObject::ALL.map(GridObject::get_appearance).into(),
            ..Drawing::default()
        })
    }

    fn changes(&self, cache: &mut ChangeCache) -> Option<Patch> {
        let is_first = cache.is_none();
        let reported =
            cache.get_or_insert_with(|| Box::new(ReportedState::default())).downcast_mut()?;
        self.compute_patch(reported).filter(|_| !is_first)
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        Some(Box::new(self.clone()))
    }

    fn is_never_wrapped(&self, action: &Term) -> bool {
        action.parts().is_some_and(|(name, _)| actions::ENTITY_ACTIONS.contains(&name))
    }
}

/// Encodes a cell as `[X,Y]`.
fn encode_cell((x, y): Cell) -> Term {
    Term::list([Term::Integer(x.into()), Term::Integer(y.into())])
}
