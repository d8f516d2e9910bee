//! Queries by a host program.

use super::{Error, ObserverSet, Report, Simulation};
use crate::agent::{Event, Solution, SolutionCursor};
use crate::diagnostic::{Diagnostic, SourceMap, Span};
use crate::syntax::parse_user_query;
use crate::system::{Observer, Record};

/// An open query. Unlike the iterator of [`Simulation::query`], it does not borrow the simulation.
pub struct QueryCursor {
    agent_name: String,
    /// `None` after the last solution or an error.
    solutions: Option<SolutionCursor>,
    /// The round in which the query was opened.
    round: u64,
    /// The simulation's files and the query text. A copy, so that queries do not accumulate.
    files: SourceMap,
}

impl Simulation {
    /// Parses a query as [`Simulation::query`] does, for [`Simulation::fetch_solution`].
    pub fn open_query(&self, agent: &str, query: &str) -> Result<QueryCursor, Error> {
        let operators = self.system.agent(self.find_agent(agent)?).get_program().get_operators();
        let mut files = self.system.files().clone();
        let file = files.add("<query>", query);
        let (parsed, variables) = parse_user_query(file, query, operators)
            .map_err(|diagnostics| Error::Invalid(Report::new(diagnostics, &files)))?;
        let solutions =
            Some(SolutionCursor::new(&parsed, &variables, Span::new(file, 0..query.len())));
        Ok(QueryCursor { agent_name: agent.into(), solutions, round: self.round(), files })
    }

    /// Returns the next solution of a cursor that this simulation opened. Running a round
    /// invalidates the cursor, which then returns [`Error::StaleCursor`].
    pub fn fetch_solution(&mut self, cursor: &mut QueryCursor) -> Result<Option<Solution>, Error> {
        let Some(mut solutions) = cursor.solutions.take() else { return Ok(None) };
        if cursor.round != self.round() {
            return Err(Error::StaleCursor { opened: cursor.round, current: self.round() });
        }
        let (agent, files) = (self.find_agent(&cursor.agent_name)?, &cursor.files);
        let mut observer = QueryObserver { observers: &mut self.observers, files, error: None };
        let solution = (self.system.fetch_solution(agent, &mut solutions, &mut observer))
            .map_err(|halt| Error::Aborted(Report::new(vec![halt.diagnostic()], files)))?;
        if let Some(error) = observer.error {
            return Err(Error::Invalid(Report::new(vec![error], files)));
        }
        cursor.solutions = solution.is_some().then_some(solutions);
        Ok(solution)
    }
}

/// Captures the error that a host's query throws, and forwards all other events.
struct QueryObserver<'a> {
    observers: &'a mut ObserverSet,
    files: &'a SourceMap,
    error: Option<Diagnostic>,
}

impl Observer for QueryObserver<'_> {
    fn wants_details(&self) -> bool {
        self.observers.wants_details()
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        match record.event {
            Event::QueryError { .. } => self.error = record.event.warning(),
            _ => self.observers.observe(record, self.files),
        }
    }
}
