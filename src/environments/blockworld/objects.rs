//! The stones, traps and bombs of a blockworld.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::tiles::{Cell, TileMap};
use crate::system::{Colour, Look, Thing};
use crate::term::{Symbol, Term};

/// The kinds of object that a blockworld cell can contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridObject {
    /// Blocks its cell.
    Stone,
    /// Destroys a bomb that is dropped on its cell.
    Trap,
    /// Can be carried by an agent.
    Bomb,
}

impl GridObject {
    pub(super) const ALL: [GridObject; 3] = [GridObject::Stone, GridObject::Trap, GridObject::Bomb];

    pub(super) fn get_name(self) -> &'static str {
        ["stone", "trap", "bomb"][self as usize]
    }

    /// Returns the key of this kind's parameter, and of its list in the state.
    pub(super) fn get_plural_name(self) -> &'static str {
        ["stones", "traps", "bombs"][self as usize]
    }

    /// Returns the name of the event that is raised when an object of this kind is added.
    pub(super) fn get_event_name(self) -> Symbol {
        static NAMES: LazyLock<[Symbol; 3]> =
            LazyLock::new(|| ["wallAt", "trapAt", "bombAt"].map(Symbol::new));
        NAMES[self as usize]
    }

    pub(super) fn get_appearance(self) -> Look {
        let styles = [('#', Colour::Gray), ('o', Colour::Teal), ('*', Colour::Red)];
        Look::new(self.get_name(), styles[self as usize].0, styles[self as usize].1)
    }

    pub(super) fn to_thing(self, (x, y): Cell) -> Thing {
        Thing { x, y, look: self.get_appearance(), label: None }
    }
}

/// The objects of one kind. Each has a serial number, assigned in insertion order.
#[derive(Clone, Default)]
pub(super) struct ObjectLayer {
    by_cell: TileMap<u64>,
    by_serial: BTreeMap<u64, Cell>,
    last_serial: u64,
    /// The result of `sense_all_objects`, cleared on every change.
    cached_percepts: Option<Term>,
}

/// The serial numbers of a layer at an earlier time, in ascending order.
#[derive(Default)]
pub(super) struct LayerSnapshot {
    serials: Vec<u64>,
    last_serial: u64,
}

impl ObjectLayer {
    pub(super) fn contains_cell(&self, cell: Cell) -> bool {
        self.by_cell.get_value(cell).is_some()
    }

    pub(super) fn add_object(&mut self, cell: Cell) {
        self.last_serial += 1;
        self.by_cell.insert_value(cell, self.last_serial);
        self.by_serial.insert(self.last_serial, cell);
        self.cached_percepts = None;
    }

    /// Returns whether `cell` contained an object.
    pub(super) fn remove_object(&mut self, cell: Cell) -> bool {
        let Some(serial) = self.by_cell.remove_value(cell) else { return false };
        self.by_serial.remove(&serial);
        self.cached_percepts = None;
        true
    }

    /// Iterates over the occupied cells in insertion order.
    pub(super) fn iter_cells(&self) -> impl Iterator<Item = Cell> {
        self.by_serial.values().copied()
    }

    pub(super) fn count_objects(&self) -> usize {
        self.by_serial.len()
    }

    /// Updates `reported`, and calls `on_change` for each edit to its list of cells, with the list
    /// index and either the added cell or `None` for a removal.
    pub(super) fn report_changes(
        &self,
        reported: &mut LayerSnapshot,
        mut on_change: impl FnMut(usize, Option<Cell>),
    ) {
        let added = self.by_serial.range(reported.last_serial + 1..);
        if reported.serials.len() + added.clone().count() != self.count_objects() {
            let (mut current, mut index) = (self.by_serial.keys().peekable(), 0);
            reported.serials.retain(|serial| {
                let is_present = current.next_if(|next| *next == serial).is_some();
                if is_present {
                    index += 1
                } else {
                    on_change(index, None)
                }
                is_present
            });
        }
        for (serial, cell) in added {
            on_change(reported.serials.len(), Some(*cell));
            reported.serials.push(*serial);
        }
        reported.last_serial = self.last_serial;
    }

    pub(super) fn sense_objects_within(&self, centre: Cell, range: u32) -> Term {
        Term::list(
            self.by_cell
                .find_values_within(centre, range)
                .iter()
                .map(|(_, cell)| encode_percept(cell)),
        )
    }

    pub(super) fn sense_all_objects(&mut self) -> Term {
        self.cached_percepts
            .get_or_insert_with(|| Term::list(self.by_serial.values().map(encode_percept)))
            .clone()
    }
}

fn encode_percept(cell: &Cell) -> Term {
    static DEFAULT: LazyLock<Symbol> = LazyLock::new(|| Symbol::new("default"));
    Term::list_with_tail([Term::symbol(*DEFAULT)], super::encode_cell(*cell))
}
