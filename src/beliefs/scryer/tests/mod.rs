mod dialect;
mod generator;
mod libraries;
mod limits;
mod properties;
mod unsupported;
mod workarounds;

use std::sync::Arc;

use crate::beliefs::{
    BeliefBase, CompiledQuery, EngineChoice, InsertPosition, QueryAbort, QueryEngine, SideEffect,
    SolutionStream,
};
use crate::diagnostic::{SourceMap, Span};
use crate::program::{InMemory, Loader};
use crate::syntax::parse_term;
use crate::term::{Operators, Symbol, Term};

/// A belief base, with the operators and the engine needed to query it.
struct QueryFixture {
    beliefs: BeliefBase,
    operators: Operators,
    engine: QueryEngine,
}

/// A query with the names of its variables.
struct ParsedQuery(CompiledQuery, Vec<Symbol>);

impl QueryFixture {
    /// Creates a fixture that runs every query in Scryer.
    fn new(clauses: &str) -> QueryFixture {
        let text = format!("beliefs:\n{clauses}\n");
        let mut loader = Loader::new(InMemory::from_iter([("test.2apl", text)]));
        let program = loader.load_program("test.2apl".as_ref(), None).unwrap();
        assert!(!program.has_errors(), "{clauses}\n{:?}", loader.diagnostics);
        let engine = QueryEngine::new(EngineChoice::Scryer, 100_000_000, Arc::default());
        QueryFixture {
            beliefs: program.get_beliefs().clone(),
            operators: program.get_operators().clone(),
            engine,
        }
    }

    /// Returns the fixture of another agent of the same program.
    fn clone_with_engine(&self, choice: EngineChoice) -> QueryFixture {
        let engine = QueryEngine::new(choice, self.engine.max_inferences, Arc::default());
        QueryFixture { beliefs: self.beliefs.clone(), operators: self.operators.clone(), engine }
    }

    /// Runs [`QueryFixture::check_cases`] under each engine, on copies of the belief base.
    #[track_caller]
    fn check_both_engines(&self, cases: &str) {
        for choice in [EngineChoice::Auto, EngineChoice::Scryer] {
            self.clone_with_engine(choice).check_cases(cases);
        }
    }

    fn parse_term(&self, text: &str) -> (Term, Vec<Symbol>, Span) {
        let file = SourceMap::default().add("query", "");
        let clause = parse_term(file, text, &self.operators)
            .unwrap_or_else(|error| panic!("{text}: {error:?}"));
        (clause.term, clause.variables.iter().map(|variable| variable.name).collect(), clause.span)
    }

    fn compile_query(&self, goal: &str) -> ParsedQuery {
        let (goal, names, span) = self.parse_term(goal);
        ParsedQuery(CompiledQuery::new(&goal, span, &mut Into::into), names)
    }

    fn add_clause(&mut self, clause: &str) {
        let clause = self.parse_term(clause).0;
        self.beliefs.add_clause(&clause, None, InsertPosition::Back).unwrap();
    }

    fn remove_clause(&mut self, clause: &str) {
        let clause = self.parse_term(clause).0;
        self.beliefs.remove_clause(&clause);
    }

    fn format_facts(&self) -> String {
        self.beliefs.iter_facts().map(Term::to_string).collect::<Vec<_>>().join(" ")
    }

    /// Returns each solution as a list of the values of the variables not prefixed with `_`.
    fn collect_solutions(
        &mut self,
        ParsedQuery(query, names): &ParsedQuery,
        max_count: usize,
    ) -> Result<Vec<Term>, QueryAbort> {
        let engine = &mut self.engine;
        engine.bindings.clear_cells();
        engine.side_effects.clear();
        let base = engine.bindings.allocate_cells(names.len() as u32);
        let visible = (base..).zip(names).filter(|(_, name)| !name.as_str().starts_with('_'));
        let visible = Term::list(visible.map(|(cell, _)| Term::Variable(cell)).collect::<Vec<_>>());
        let (mark, mut found) = (engine.bindings.create_mark(), Vec::new());
        let mut stream = SolutionStream::new(query, base, &self.beliefs, engine);
        while found.len() < max_count
            && stream
                .bind_next_solution(query, base, &mut self.beliefs, None, engine)
                .map_err(|aborted| aborted.0)?
        {
            found.push(engine.bindings.detach_term(&visible));
            engine.bindings.undo_to_mark(mark);
        }
        Ok(found)
    }

    /// Formats the solutions as `1,a | 2,b` (`yes` without variables), then any uncaught error.
    fn format_answer(&mut self, query: &ParsedQuery) -> String {
        let solutions = match self.collect_solutions(query, 200) {
            Ok(solutions) => solutions,
            Err(abort) => return format!("aborted: {abort}"),
        };
        let format_values = |values: &Term| match values.to_string() {
            text if text == "[]" => "yes".to_owned(),
            text => text[1..text.len() - 1].to_owned(),
        };
        let errors = self.engine.side_effects.iter().filter_map(|effect| match effect {
            SideEffect::Threw(ball, _) => Some(match ball.parts() {
                Some(("error", [formal, _])) => format!("error: {formal}"),
                _ => format!("thrown: {ball}"),
            }),
            _ => None,
        });
        let parts: Vec<String> = solutions.iter().map(format_values).chain(errors).collect();
        if parts.is_empty() { "no".into() } else { parts.join(" | ") }
    }

    fn run_query(&mut self, goal: &str) -> String {
        self.format_answer(&self.compile_query(goal))
    }

    /// Each line of `cases` is `goal ==> answer`. A case sees the updates of earlier cases.
    #[track_caller]
    fn check_cases(&mut self, cases: &str) {
        let mut failures = String::new();
        for case in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (goal, expected) = case.split_once(" ==> ").unwrap();
            let actual = self.run_query(goal);
            if actual != expected {
                failures += &format!("{case}\n    but got {actual:.300}\n");
            }
        }
        assert!(failures.is_empty(), "\n{failures}");
    }
}
