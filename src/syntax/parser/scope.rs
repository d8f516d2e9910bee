//! The variable table of the item that is being parsed.

use rustc_hash::FxHashMap;

use crate::diagnostic::Span;
use crate::syntax::{AstVariable, Variables};
use crate::term::Symbol;

/// The namespace of a variable. A term variable and a plan variable may share a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum VariableSort {
    Term,
    Plan,
}

#[derive(Default)]
pub(super) struct ItemScope {
    variables: Variables,
    indexes: FxHashMap<(Symbol, VariableSort), u32>,
    /// The variable index and sort of each occurrence in source order, for backtracking.
    occurrences: Vec<(u32, VariableSort)>,
}

impl ItemScope {
    /// Removes all but the first `count` occurrences.
    #[inline]
    pub fn truncate_occurrences(&mut self, count: u32) {
        while self.occurrences.len() > count as usize
            && let Some((index, sort)) = self.occurrences.pop()
        {
            let variable = &mut self.variables[index as usize];
            variable.occurrences.pop();
            if variable.occurrences.is_empty() {
                self.indexes.remove(&(variable.name, sort));
                self.variables.pop();
            }
        }
    }

    pub fn find_first_occurrence(&self, name: Symbol, sort: VariableSort) -> Option<Span> {
        let index = *self.indexes.get(&(name, sort))?;
        self.variables[index as usize].occurrences.first().copied()
    }

    /// Records an occurrence at `span`, and returns the variable's index.
    pub fn record_occurrence(&mut self, name: Symbol, sort: VariableSort, span: Span) -> u32 {
        let next_index = self.variables.len() as u32;
        let index = match name.as_str() {
            "_" => next_index,
            _ => *self.indexes.entry((name, sort)).or_insert(next_index),
        };
        match self.variables.get_mut(index as usize) {
            Some(variable) => variable.occurrences.push(span),
            None => self.variables.push(AstVariable { name, occurrences: vec![span] }),
        }
        self.occurrences.push((index, sort));
        index
    }

    /// Returns the variables, and resets the scope.
    #[inline]
    pub fn take_variables(&mut self) -> Variables {
        if self.variables.is_empty() {
            return Vec::new();
        }
        std::mem::take(self).variables
    }
}
