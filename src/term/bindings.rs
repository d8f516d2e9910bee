//! Variable bindings, unification and backtracking.
//!
//! Invariant: no binding is cyclic, so every traversal of a term terminates.

use std::hint::cold_path;

use super::{Compound, Pattern, SubtermCache, Symbol, Term, ensure_stack_capacity, truncate_terms};

/// A stack of cells. `Term::Variable(n)` refers to cell `n`, and an unbound cell refers to itself.
#[derive(Clone, Default)]
pub(crate) struct Bindings {
    cells: Vec<Term>,
    trail: Vec<u32>,
    /// Set when a unification fails the occurs check.
    pub(crate) has_rejected_cycle: bool,
}

/// A checkpoint for [`Bindings::undo_to_mark`].
#[derive(Clone, Copy)]
pub(crate) struct TrailMark {
    cell_count: u32,
    trail_length: u32,
}

impl Bindings {
    #[inline(always)]
    pub(crate) fn clear_cells(&mut self) {
        truncate_terms(&mut self.cells, 0);
        self.trail.clear();
    }

    /// Returns the number of cells, which is also the index of the next cell.
    #[inline]
    pub(crate) fn get_top(&self) -> u32 {
        self.cells.len() as u32
    }

    /// Adds `count` unbound cells, and returns the index of the first.
    #[inline(always)]
    pub(crate) fn allocate_cells(&mut self, count: u32) -> u32 {
        let base = self.get_top();
        self.allocate_cells_up_to(base + count);
        base
    }

    #[inline(always)]
    fn allocate_cells_up_to(&mut self, top: u32) {
        while self.get_top() < top {
            self.cells.push(Term::Variable(self.get_top()));
        }
    }

    #[inline(always)]
    pub(crate) fn push_cell(&mut self, value: Term) {
        self.cells.push(value);
    }

    /// Returns the `count` cells starting at `base`, without dereferencing them.
    #[inline(always)]
    pub(crate) fn get_cells_mut(&mut self, base: u32, count: u32) -> &mut [Term] {
        &mut self.cells[base as usize..][..count as usize]
    }

    /// Sets a newly allocated `cell` to `value`, without a trail entry.
    #[inline]
    pub(crate) fn initialize_cell(&mut self, cell: u32, value: Term) {
        self.cells[cell as usize].set_value(value);
    }

    #[inline(always)]
    pub(crate) fn create_mark(&self) -> TrailMark {
        TrailMark { cell_count: self.get_top(), trail_length: self.trail.len() as u32 }
    }

    /// Undoes the bindings made since `mark`, and drops the cells added since.
    #[inline(always)]
    pub(crate) fn undo_to_mark(&mut self, mark: TrailMark) {
        while self.trail.len() > mark.trail_length as usize
            && let Some(cell) = self.trail.pop()
        {
            self.cells[cell as usize].set_value(Term::Variable(cell));
        }
        truncate_terms(&mut self.cells, mark.cell_count as usize);
    }

    /// Dereferences `cell` to a non-variable term or an unbound variable.
    #[inline(always)]
    pub(crate) fn get_value(&self, mut cell: u32) -> &Term {
        loop {
            match &self.cells[cell as usize] {
                Term::Variable(next) if *next != cell => cell = *next,
                value => return value,
            }
        }
    }

    /// Returns the value of `term` if it is a variable, and otherwise `term`.
    #[inline]
    pub(crate) fn dereference_term<'a>(&'a self, term: &'a Term) -> &'a Term {
        match term {
            Term::Variable(cell) => self.get_value(*cell),
            _ => term,
        }
    }

    /// Applies all bindings to `term`, and replaces each unbound cell with `map_unbound(cell)`.
    #[inline]
    pub(crate) fn export_term(
        &self,
        term: &Term,
        map_unbound: &mut impl FnMut(u32) -> Term,
    ) -> Term {
        term.rebuild_term_with(&|term| self.dereference_term(term), map_unbound)
    }

    /// Returns `term` with all bindings applied.
    #[inline(always)]
    pub(crate) fn resolve_term(&self, term: &Term) -> Term {
        if term.is_ground() { term.clone() } else { self.resolve_non_ground_term(term) }
    }

    #[inline(never)]
    fn resolve_non_ground_term(&self, term: &Term) -> Term {
        self.export_term(term, &mut Term::Variable)
    }

    /// Returns `term` with all bindings applied, and its unbound variables renumbered from 0.
    pub(crate) fn detach_term(&self, term: &Term) -> Term {
        let mut variables = indexmap::IndexSet::with_hasher(rustc_hash::FxBuildHasher);
        self.export_term(term, &mut |cell| Term::Variable(variables.insert_full(cell).0 as u32))
    }

    /// The inverse of [`Bindings::detach_term`]: allocates a new cell for each variable of `term`.
    pub(crate) fn attach_term(&mut self, term: &Term) -> Term {
        if term.is_ground() {
            return term.clone();
        }
        let base = self.allocate_cells(term.variable_count());
        term.substitute(&mut |variable| Term::Variable(base + variable))
    }

    /// Instantiates `pattern` in the frame at `base`. Arithmetic that fails stays unevaluated.
    #[inline(always)]
    pub(crate) fn build_term(&self, pattern: &Pattern, base: u32) -> Term {
        match pattern {
            Pattern::Slot(slot) => self.get_value(base + slot).clone(),
            _ => self.build_structure(pattern, base),
        }
    }

    #[inline(never)]
    fn build_structure(&self, pattern: &Pattern, base: u32) -> Term {
        pattern.build_term_lenient(&mut |slot| self.get_value(base + slot).clone())
    }

    #[inline(always)]
    fn assign_cell(&mut self, unbound: u32, value: Term) {
        // The old value is a variable, which needs no destructor.
        std::mem::forget(std::mem::replace(&mut self.cells[unbound as usize], value));
        self.trail.push(unbound);
    }

    /// Binds the unbound `cell` to `value`.
    #[inline(always)]
    fn bind_cell(&mut self, cell: u32, value: &Term) -> bool {
        if value.is_ground() {
            self.assign_cell(cell, value.clone());
            return true;
        }
        cold_path();
        self.bind_non_ground_term(cell, value)
    }

    #[inline(never)]
    fn bind_non_ground_term(&mut self, cell: u32, value: &Term) -> bool {
        match self.dereference_term(value) {
            // Bind the newer cell to the older, since a caller's cell outlives a rule's.
            &Term::Variable(other) => {
                if other != cell {
                    self.assign_cell(cell.max(other), Term::Variable(cell.min(other)));
                }
            }
            value if self.occurs_in_term(cell, value) => {
                self.has_rejected_cycle = true;
                return false;
            }
            value => self.assign_cell(cell, value.clone()),
        }
        true
    }

    fn occurs_in_term(&self, cell: u32, term: &Term) -> bool {
        let mut pending: smallvec::SmallVec<&Term, 16> = smallvec::SmallVec::from([term]);
        let mut visited = SubtermCache::new();
        while let Some(term) = pending.pop() {
            match self.dereference_term(term) {
                Term::Variable(other) if *other == cell => return true,
                Term::Compound(compound)
                    if !compound.is_ground() && visited.record_visit(compound.get_address()) =>
                {
                    pending.extend(compound.get_arguments());
                }
                _ => {}
            }
        }
        false
    }

    /// Unifies `left` and `right`. On failure, partial bindings may remain.
    #[inline]
    pub(crate) fn unify_terms(&mut self, left: &Term, right: &Term) -> bool {
        match (left, right) {
            (Term::Variable(cell), other) | (other, Term::Variable(cell)) => {
                self.unify_cell(*cell, other)
            }
            _ if left.is_ground() && right.is_ground() => left == right,
            (Term::Compound(left), Term::Compound(right)) => {
                self.unify_compounds(left.clone(), right.clone(), &mut SubtermCache::new())
            }
            _ => false,
        }
    }

    /// Whether `term` unifies with a renamed copy of `detached`. All bindings are undone.
    pub(crate) fn can_unify(&mut self, term: &Term, detached: &Term) -> bool {
        let mark = self.create_mark();
        let other = self.attach_term(detached);
        let unifies = self.unify_terms(term, &other);
        self.undo_to_mark(mark);
        unifies
    }

    /// Like [`Bindings::can_unify`], for the `arguments` of a term with the functor of `detached`.
    #[inline(never)]
    pub(crate) fn can_unify_arguments(&mut self, arguments: &[Term], detached: &Term) -> bool {
        let mark = self.create_mark();
        let other = self.attach_term(detached);
        let unifies = arguments
            .iter()
            .zip(other.arguments())
            .all(|(left, right)| self.unify_terms(left, right));
        self.undo_to_mark(mark);
        unifies
    }

    #[inline(always)]
    pub(crate) fn unify_cell(&mut self, cell: u32, term: &Term) -> bool {
        match self.get_value(cell) {
            &Term::Variable(unbound) => self.bind_cell(unbound, term),
            value if value.is_ground() && term.is_ground() => value == term,
            _ => {
                cold_path();
                self.unify_non_ground_term(cell, term)
            }
        }
    }

    #[inline(never)]
    fn unify_non_ground_term(&mut self, cell: u32, right: &Term) -> bool {
        let left = self.get_value(cell).clone();
        match self.dereference_term(right) {
            &Term::Variable(unbound) => self.bind_cell(unbound, &left),
            right => {
                let right = right.clone();
                self.unify_terms(&left, &right)
            }
        }
    }

    /// Skips the pairs in `visited`, which have already been unified.
    fn unify_compounds(
        &mut self,
        mut left: Compound,
        mut right: Compound,
        visited: &mut SubtermCache<[usize; 2]>,
    ) -> bool {
        'tails: loop {
            let (left_arguments, right_arguments) = (left.get_arguments(), right.get_arguments());
            if left.get_name() != right.get_name() || left_arguments.len() != right_arguments.len()
            {
                return false;
            }
            for (index, (left_term, right_term)) in
                left_arguments.iter().zip(right_arguments).enumerate()
            {
                let unifies =
                    match (self.dereference_term(left_term), self.dereference_term(right_term)) {
                        (Term::Compound(left_inner), Term::Compound(right_inner))
                            if !(left_inner.is_ground() && right_inner.is_ground()) =>
                        {
                            let (left_inner, right_inner) =
                                (left_inner.clone(), right_inner.clone());
                            if index + 1 == left_arguments.len() {
                                (left, right) = (left_inner, right_inner);
                                continue 'tails;
                            }
                            !visited
                                .record_visit([left_inner.get_address(), right_inner.get_address()])
                                || ensure_stack_capacity(|| {
                                    self.unify_compounds(left_inner, right_inner, visited)
                                })
                        }
                        _ => self.unify_terms(left_term, right_term),
                    };
                if !unifies {
                    return false;
                }
            }
            return true;
        }
    }

    /// Unifies `term` with `pattern`, whose slots are the cells starting at `base`.
    #[inline]
    pub(crate) fn match_pattern(&mut self, pattern: &Pattern, base: u32, term: &Term) -> bool {
        self.match_patterns(std::slice::from_ref(pattern), base, std::slice::from_ref(term))
    }

    /// [`Bindings::match_pattern`], specialized for an integer.
    #[inline(always)]
    pub(crate) fn match_integer(&mut self, pattern: &Pattern, base: u32, value: i64) -> bool {
        if let Pattern::Slot(slot) = pattern
            && let &Term::Variable(unbound) = self.get_value(base + slot)
        {
            self.assign_cell(unbound, Term::Integer(value));
            return true;
        }
        self.match_pattern(pattern, base, &Term::Integer(value))
    }

    /// Applies [`Bindings::match_pattern`] pairwise to `patterns` and `terms`.
    #[inline(never)]
    pub(crate) fn match_patterns(
        &mut self,
        patterns: &[Pattern],
        base: u32,
        terms: &[Term],
    ) -> bool {
        self.match_patterns_inline(patterns, base, terms)
    }

    /// The inlined form of [`Bindings::match_patterns`], for hot paths.
    #[inline(always)]
    pub(crate) fn match_patterns_inline(
        &mut self,
        patterns: &[Pattern],
        base: u32,
        terms: &[Term],
    ) -> bool {
        for (pattern, term) in patterns.iter().zip(terms) {
            let is_match = match pattern {
                Pattern::Slot(slot) => self.unify_cell(base + slot, term),
                Pattern::Constant(constant) if term.is_ground() => constant == term,
                _ => {
                    cold_path();
                    self.match_structure(pattern, base, term)
                }
            };
            if !is_match {
                return false;
            }
        }
        true
    }

    /// Allocates a frame of `slot_count` cells, and unifies the head `patterns` with `terms`.
    #[inline(always)]
    pub(crate) fn match_head(
        &mut self,
        patterns: &[Pattern],
        slot_count: u32,
        terms: &[Term],
    ) -> bool {
        let (base, top) = (self.get_top(), self.get_top() + slot_count);
        let is_match = self.match_in_new_frame(patterns, base, top, terms);
        if is_match {
            self.allocate_cells_up_to(top);
        }
        is_match
    }

    /// Allocates a cell at its slot's first occurrence, which needs no trail entry or occurs check.
    fn match_in_new_frame(
        &mut self,
        patterns: &[Pattern],
        base: u32,
        top: u32,
        terms: &[Term],
    ) -> bool {
        for (pattern, term) in patterns.iter().zip(terms) {
            let is_match = match (pattern, term) {
                (Pattern::Slot(slot), _) if base + slot >= self.get_top() => {
                    self.allocate_cells_up_to(base + slot);
                    self.cells.push(term.clone());
                    continue;
                }
                (Pattern::Constant(constant), _) if term.is_ground() => constant == term,
                (Pattern::Compound(name, patterns), Term::Compound(compound)) => {
                    *name == compound.get_name()
                        && patterns.len() == compound.get_arguments().len()
                        && self.match_in_new_frame(patterns, base, top, compound.get_arguments())
                }
                _ => self.match_with_allocated_cells(pattern, base, top, term),
            };
            if !is_match {
                return false;
            }
        }
        true
    }

    #[inline(never)]
    fn match_with_allocated_cells(
        &mut self,
        pattern: &Pattern,
        base: u32,
        top: u32,
        term: &Term,
    ) -> bool {
        if let Pattern::Slot(slot) = pattern {
            return self.unify_cell(base + slot, term);
        }
        self.allocate_cells_up_to(top);
        self.match_pattern(pattern, base, term)
    }

    #[inline(never)]
    fn match_structure(&mut self, pattern: &Pattern, base: u32, term: &Term) -> bool {
        match (pattern, term) {
            (Pattern::Compound(name, patterns), Term::Compound(compound)) => {
                let arguments = compound.get_arguments();
                *name == compound.get_name()
                    && patterns.len() == arguments.len()
                    && self.match_patterns(patterns, base, arguments)
            }
            (Pattern::List(patterns, tail), _) if term.is_ground() => {
                let mut rest = term;
                for pattern in patterns {
                    match rest.as_compound(Symbol::CONS) {
                        Some([head, next]) if self.match_pattern(pattern, base, head) => {
                            rest = next
                        }
                        _ => return false,
                    }
                }
                self.match_pattern(tail, base, rest)
            }
            (Pattern::Compound(..), _) if term.is_ground() => false,
            // A head whose arithmetic raises an error matches nothing.
            _ => (pattern.build_term(&mut |slot| self.get_value(base + slot).clone()))
                .is_ok_and(|built| self.unify_terms(&built, term)),
        }
    }
}
