//! Queries that a user or a host program runs against a module.

use std::fmt;
use std::sync::Arc;

use crate::agent::transition::test_evaluation::TestSearch;
use crate::agent::{Halt, TransitionSystem};
use crate::beliefs::CompiledQuery;
use crate::diagnostic::Span;
use crate::program::{CompiledTest, CompiledTestPart, Program, compile_user_query};
use crate::syntax::{TestKind, UserQuery, Variables};
use crate::term::{Bindings, Symbol, Term, TermWriter, TrailMark};

/// A compiled query and the state of the search for its solutions.
pub struct SolutionCursor {
    test: CompiledTest,
    search: TestSearch,
    /// Private cells, so that the run can use the query engine's cells between solutions.
    bindings: Bindings,
    start: TrailMark,
    /// The name and cell of each variable that is reported.
    variables: Vec<(Symbol, u32)>,
}

impl SolutionCursor {
    /// Compiles `query`, which was parsed with `variables` from the text at `span`.
    pub fn new(query: &UserQuery, variables: &Variables, span: Span) -> SolutionCursor {
        let (test, slot_count) = compile_user_query(query, variables, span);
        let mut bindings = Bindings::default();
        bindings.allocate_cells(slot_count);
        let named = variables.iter().map(|variable| variable.name).zip(0..);
        let variables = named.filter(|(name, _)| !name.as_str().starts_with('_')).collect();
        SolutionCursor {
            test,
            search: TestSearch::new_exhaustive(),
            start: bindings.create_mark(),
            bindings,
            variables,
        }
    }

    /// Returns the next solution in `module`, with its unbound variables numbered from 0.
    pub(crate) fn fetch_solution(
        &mut self,
        module: &mut TransitionSystem<'_>,
    ) -> Result<Option<Solution>, Box<Halt>> {
        std::mem::swap(&mut module.context.engine.bindings, &mut self.bindings);
        let is_found = module.solve_test(&self.test, &mut self.search);
        std::mem::swap(&mut module.context.engine.bindings, &mut self.bindings);
        module.run_post_step_checks()?;
        Ok(is_found?.then(|| {
            let cells = Term::compound(
                Symbol::TUPLE,
                self.variables.iter().map(|(_, cell)| Term::Variable(*cell)),
            );
            let values = self.bindings.detach_term(&cells);
            let names = self.variables.iter().map(|(name, _)| *name);
            Solution {
                values: names.zip(values.arguments().iter().cloned()).collect(),
                program: module.program.clone(),
            }
        }))
    }

    /// Resets the cursor to before the first solution.
    pub(crate) fn restart_search(&mut self) {
        self.bindings.undo_to_mark(self.start);
        self.search = TestSearch::new_exhaustive();
    }

    /// Iterates over the Prolog goal of each part of the query.
    pub(crate) fn iter_goals(&self) -> impl Iterator<Item = &Term> {
        self.test.iter().map(|part| &part.query.goal)
    }

    /// Iterates over the belief queries of the parts that have no module prefix.
    pub(crate) fn iter_belief_queries(&self) -> impl DoubleEndedIterator<Item = &CompiledQuery> {
        let is_local_belief =
            |part: &&CompiledTestPart| part.module.is_none() && part.kind == TestKind::Belief;
        self.test.iter().filter(is_local_belief).map(|part| &part.query)
    }

    /// Returns whether the query has no variable to report, so that its result is a boolean.
    pub fn is_closed(&self) -> bool {
        self.variables.is_empty()
    }
}

/// One solution of a query. `Display` formats it as `X = a, Y = [1,2]`, or `true`.
#[derive(Clone)]
pub struct Solution {
    /// Each variable whose name does not start with `_`, with its value.
    pub values: Vec<(Symbol, Term)>,
    /// Supplies the operator table for formatting.
    program: Arc<Program>,
}

impl Solution {
    /// Returns the value of the variable `name`.
    pub fn get(&self, name: &str) -> Option<&Term> {
        self.values.iter().find(|value| value.0.as_str() == name).map(|value| &value.1)
    }

    /// Iterates over the variables, each with its value formatted as by `writeq`.
    pub fn texts(&self) -> impl Iterator<Item = (Symbol, String)> {
        let writer =
            TermWriter { operators: self.program.get_operators(), ..TermWriter::default() };
        self.values.iter().map(move |(name, value)| {
            (*name, writer.format_with_priority(value, MAX_VALUE_PRIORITY))
        })
    }
}

/// The highest operator priority that needs no parentheses after `=`.
const MAX_VALUE_PRIORITY: u16 = 699;

impl fmt::Display for Solution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, text)) in self.texts().enumerate() {
            write!(formatter, "{}{} = {text}", if index == 0 { "" } else { ", " }, name.as_str())?;
        }
        formatter.write_str(if self.values.is_empty() { "true" } else { "" })
    }
}

impl fmt::Debug for Solution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
