//! Copying a plan's variables into the query engine's bindings and back.
//!
//! Queries run on copies. The scope rules of each language are implemented by selecting which
//! bindings are copied back to the plan. Ground values need no mapping.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::agent::state::stack::{Slot, Stack};
use crate::agent::{ThreadContext, TransitionSystem};
use crate::program::Block;
use crate::term::{Bindings, Symbol, Term, truncate_terms};

#[derive(Default)]
pub(crate) struct VariableMap {
    /// Maps each imported cell of the plan to its copy in the engine.
    copies: IndexMap<u32, u32, FxBuildHasher>,
    /// Maps each unbound cell of the engine to its cell in the plan.
    originals: FxHashMap<u32, u32>,
}

impl VariableMap {
    #[inline(always)]
    pub(crate) fn clear_entries_if_used(&mut self) {
        if self.copies.len() | self.originals.len() != 0 {
            self.clear_entries();
        }
    }

    #[inline(never)]
    fn clear_entries(&mut self) {
        self.copies.clear();
        self.originals.clear();
    }
}

impl ThreadContext {
    /// Replaces `term`, a term of the plan, with its copy in the engine.
    #[inline(always)]
    pub(crate) fn import_term(&mut self, term: &mut Term, cells: &Bindings) {
        if !term.is_ground() {
            *term = self.import_open_term(term, cells);
        }
    }

    #[inline(never)]
    fn import_open_term(&mut self, term: &Term, cells: &Bindings) -> Term {
        let bindings = &mut self.engine.bindings;
        cells.export_term(term, &mut |cell| {
            let copy = self.variable_map.copies.entry(cell);
            Term::Variable(*copy.or_insert_with(|| bindings.allocate_cells(1)))
        })
    }

    /// Resets the bindings, and copies `slots` to the engine's cells from 0.
    #[inline(always)]
    pub(super) fn import_frame(&mut self, slots: &[Slot], cells: &Bindings) {
        self.reset_bindings();
        let mut is_linked = false;
        for (cell, slot) in (0..).zip(slots) {
            if let Some(value) = slot
                && value.is_ground()
            {
                self.engine.bindings.push_cell(value.clone());
            } else {
                is_linked |= slot.is_some();
                self.engine.bindings.push_cell(Term::Variable(cell));
            }
        }
        if is_linked {
            self.link_frame(slots, cells);
        }
    }

    #[inline(never)]
    fn link_frame(&mut self, slots: &[Slot], cells: &Bindings) {
        for (cell, slot) in (0..).zip(slots) {
            if let Some(value) = slot
                && !value.is_ground()
            {
                let value = self.import_open_term(value, cells);
                self.engine.bindings.initialize_cell(cell, value);
            }
        }
    }

    /// Maps each copy that is still unbound back to its original cell. Without this call, an
    /// exported term has only new variables.
    #[inline(always)]
    pub(super) fn map_unbound_variables(&mut self) {
        if !self.variable_map.copies.is_empty() {
            self.insert_unbound_copies();
        }
    }

    #[inline(never)]
    fn insert_unbound_copies(&mut self) {
        for (original, copy) in &self.variable_map.copies {
            if let Term::Variable(unbound) = self.engine.bindings.get_value(*copy) {
                self.variable_map.originals.entry(*unbound).or_insert(*original);
            }
        }
    }

    /// Calls [`Self::map_unbound_variables`], and binds the plan's cells to their copies' values.
    #[inline]
    pub(super) fn bind_variables(&mut self, cells: &mut Bindings) {
        self.map_unbound_variables();
        for index in 0..self.variable_map.copies.len() {
            if let Some((&original, &copy)) = self.variable_map.copies.get_index(index) {
                let value = self.export_cell(copy, cells);
                cells.initialize_cell(original, value);
            }
        }
    }

    /// Returns the value of the engine's `cell`, as a term of the plan.
    fn export_cell(&mut self, cell: u32, cells: &mut Bindings) -> Term {
        self.engine.bindings.export_term(&Term::Variable(cell), &mut |unbound| {
            let original = self.variable_map.originals.entry(unbound);
            Term::Variable(*original.or_insert_with(|| cells.allocate_cells(1)))
        })
    }

    /// Moves the values of the engine's `count` cells from `base` to the end of `slots`. Those
    /// cells must not be read afterwards.
    #[inline(always)]
    pub(super) fn export_frame(
        &mut self,
        base: u32,
        count: u32,
        slots: &mut Vec<Slot>,
        cells: &mut Bindings,
    ) {
        let values = self.engine.bindings.get_cells_mut(base, count);
        let is_independent = |(index, value): (u32, &Term)| match value {
            Term::Variable(cell) => *cell == index,
            _ => value.is_ground(),
        };
        if !(self.variable_map.originals.is_empty() && (base..).zip(&*values).all(is_independent)) {
            return self.export_linked_frame(base, count, slots, cells);
        }
        slots.extend(values.iter_mut().map(|value| match value {
            Term::Variable(_) => None,
            _ => Some(std::mem::replace(value, Term::Integer(0))),
        }));
    }

    #[inline(never)]
    fn export_linked_frame(
        &mut self,
        base: u32,
        count: u32,
        slots: &mut Vec<Slot>,
        cells: &mut Bindings,
    ) {
        let (start, values) = (slots.len(), self.engine.bindings.get_cells_mut(base, count));
        slots.extend(values.iter().map(|value| value.is_ground().then(|| value.clone())));
        self.export_links(base, &mut slots[start..], cells);
    }

    /// Fills in the `slots` whose cells are neither ground nor local to the frame.
    #[inline(never)]
    fn export_links(&mut self, base: u32, slots: &mut [Slot], cells: &mut Bindings) {
        for (cell, slot) in (base..).zip(&mut *slots).filter(|(_, slot)| slot.is_none()) {
            if !matches!(self.engine.bindings.get_value(cell), Term::Variable(unbound) if *unbound == cell)
            {
                *slot = Some(self.export_cell(cell, cells));
            }
        }
        // Only after all exports is it known which unbound cells are referenced elsewhere.
        for (cell, slot) in (base..).zip(slots) {
            if let Some(original) = self.variable_map.originals.get(&cell) {
                *slot = Some(Term::Variable(*original));
            }
        }
    }

    /// Applies the bindings made since [`Self::import_frame`] to the whole plan.
    #[inline]
    pub(super) fn bind_frame(&mut self, stack: &mut Stack, cells: &mut Bindings) {
        self.bind_variables(cells);
        let count = stack.get_slots_mut().len();
        let base = stack.slots.len() - count;
        truncate_terms(&mut stack.slots, base);
        self.export_frame(0, count as u32, &mut stack.slots, cells);
    }
}

impl TransitionSystem<'_> {
    /// Pushes `block` onto `stack`, with the engine's `count` cells from `base` as its slots.
    #[inline(always)]
    pub(crate) fn push_bound_block(
        &mut self,
        stack: &mut Stack,
        cells: &mut Bindings,
        block: Block,
        base: u32,
        count: u32,
    ) {
        stack.push_block(
            block,
            self.program,
            cells,
            #[inline(always)]
            |slots, cells| {
                self.context.export_frame(base, count, slots, cells);
            },
        );
    }
}

impl Bindings {
    /// Returns the values of the `count` cells from `base`, as a detached tuple.
    pub(in crate::agent) fn detach_frame(&self, base: u32, count: u32) -> Term {
        self.detach_term(&build_frame_tuple(base, count))
    }

    /// Unifies the cells from `base` with `values`, a detached tuple.
    pub(in crate::agent) fn unify_frame(&mut self, base: u32, values: &Term) {
        let values = self.attach_term(values);
        self.unify_terms(&build_frame_tuple(base, values.arguments().len() as u32), &values);
    }
}

/// Returns a tuple of the engine's `count` cells from `base`.
pub(super) fn build_frame_tuple(base: u32, count: u32) -> Term {
    Term::compound(Symbol::TUPLE, (base..base + count).map(Term::Variable))
}
