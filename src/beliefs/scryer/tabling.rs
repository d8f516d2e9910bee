//! The answer tables of one query. `call_tabled_goal/2` in `lang/library.pl` fills them.
//!
//! Mutually dependent calls are found as in Tarjan's algorithm, and are re-evaluated until none
//! has a new answer. Scryer's own library takes quadratic time, discards errors and cannot clear
//! its tables.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::term::Term;

#[derive(Default)]
pub(super) struct AnswerTables {
    by_call: FxHashMap<Term, usize>,
    tables: Vec<AnswerTable>,
    /// The stack of incomplete tables, oldest first.
    started: Vec<usize>,
    /// The passes in progress, outermost first.
    passes: Vec<TablePass>,
    answer_count: usize,
}

#[derive(Default)]
struct AnswerTable {
    answers: IndexSet<Term, FxBuildHasher>,
    state: TableState,
}

#[derive(Clone, Copy, Default)]
enum TableState {
    #[default]
    Fresh,
    /// The field is the table's index in `started`.
    Started(usize),
    Complete,
}

struct TablePass {
    stack_index: usize,
    /// The lowest index in `started` of a table that the pass has read.
    low_link: Option<usize>,
    initial_answer_count: usize,
}

impl AnswerTables {
    /// Returns the table for `goal`, and whether the caller must now evaluate its clauses.
    pub(super) fn register_call(&mut self, goal: &Term) -> (usize, bool) {
        let table = *self.by_call.entry(goal.clone()).or_insert_with(|| {
            self.tables.push(AnswerTable::default());
            self.tables.len() - 1
        });
        match self.tables[table].state {
            TableState::Complete => {}
            TableState::Started(stack_index) => self.record_dependency(stack_index),
            TableState::Fresh => {
                self.begin_pass(self.started.len());
                self.tables[table].state = TableState::Started(self.started.len());
                self.started.push(table);
                return (table, true);
            }
        }
        (table, false)
    }

    pub(super) fn add_answer(&mut self, table: usize, answer: &Term) {
        self.answer_count += usize::from(self.tables[table].answers.insert(answer.clone()));
    }

    pub(super) fn iter_answers(
        &self,
        table: usize,
        start_index: usize,
    ) -> impl Iterator<Item = &Term> {
        self.tables[table].answers.as_slice()[start_index..].iter()
    }

    pub(super) fn is_complete(&self, table: usize) -> bool {
        matches!(self.tables[table].state, TableState::Complete)
    }

    /// Ends the innermost pass, and returns whether it must be repeated.
    pub(super) fn end_pass(&mut self) -> bool {
        let Some(pass) = self.passes.pop() else { return false };
        if let Some(low_link) = pass.low_link.filter(|index| *index < pass.stack_index) {
            self.record_dependency(low_link);
        } else if pass.low_link.is_some() && self.answer_count > pass.initial_answer_count {
            self.pop_tables(pass.stack_index + 1, TableState::Fresh);
            self.begin_pass(pass.stack_index);
            return true;
        } else {
            self.pop_tables(pass.stack_index, TableState::Complete);
        }
        false
    }

    /// Discards the pass for `table`, after an exception.
    pub(super) fn abandon_table(&mut self, table: usize) {
        if let TableState::Started(stack_index) = self.tables[table].state {
            self.passes.retain(|pass| pass.stack_index < stack_index);
            self.pop_tables(stack_index, TableState::Fresh);
        }
    }

    /// Makes later calls use fresh tables after a database update, unless a pass is in progress.
    pub(super) fn invalidate_tables(&mut self) {
        if self.passes.is_empty() {
            self.by_call.clear();
        }
    }

    fn begin_pass(&mut self, stack_index: usize) {
        let initial_answer_count = self.answer_count;
        self.passes.push(TablePass { stack_index, low_link: None, initial_answer_count });
    }

    fn record_dependency(&mut self, stack_index: usize) {
        if let Some(pass) = self.passes.last_mut() {
            pass.low_link = pass.low_link.into_iter().chain([stack_index]).min();
        }
    }

    fn pop_tables(&mut self, stack_index: usize, state: TableState) {
        for table in self.started.drain(stack_index..) {
            self.tables[table].state = state;
        }
    }
}
