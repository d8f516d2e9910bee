//! The user's queries, and the entry points of `:why` and `:whynot`.

use super::explain::{Explainer, warn_of_undefined_predicates};
use super::view::{SourceLine, iter_clauses, iter_modules};
use super::{DebugError, Debugger, Explanation, Pause, forward_records};
use crate::agent::{Event, Halt, Solution, SolutionCursor};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::Action;
use crate::syntax::{
    BuiltInProcedure, UserQuery, Variables, parse_plan, parse_term, parse_user_query,
};
use crate::system::{Observer, Record, System};
use crate::term::{Symbol, Term};

/// Splits `agent: query` into the name of the agent or module and the query. The space after the
/// colon is optional if that agent exists.
pub(crate) fn split_agent_prefix<'t>(text: &'t str, system: &System) -> Option<(&'t str, &'t str)> {
    let (name, rest) = text.trim_start().split_once(':')?;
    let is_identifier = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
    let exists = system.find_module(name).is_some();
    let is_prefix = match rest.chars().next() {
        Some(next) if next.is_whitespace() => exists || is_identifier,
        // `:-` and `:=` are operators.
        next => exists && !matches!(next, Some('-' | '=')),
    };
    is_prefix.then(|| (name, rest.trim_start()))
}

/// A query whose solutions are fetched one at a time, while the debugger is paused.
pub struct DebugQueryCursor {
    module: String,
    solutions: SolutionCursor,
    span: Span,
    has_changed_beliefs: bool,
}

impl DebugQueryCursor {
    /// Resets the cursor to before the first solution, so that the query can be evaluated again.
    pub fn reset_position(&mut self) {
        self.solutions.restart_search();
        self.has_changed_beliefs = false;
    }

    /// Returns whether the query has no variable to report, so that its result is true or false.
    pub fn is_closed(&self) -> bool {
        self.solutions.is_closed()
    }
}

impl Debugger {
    /// Parses a belief query on `module`, in agent or Prolog syntax, or a test with `B` and `G`.
    pub fn ask(&mut self, module: &str, text: &str) -> Result<DebugQueryCursor, DebugError> {
        let (query, variables, span) = self.parse_query(module, text)?;
        let solutions = SolutionCursor::new(&query, &variables, span);
        Ok(DebugQueryCursor { module: module.into(), solutions, span, has_changed_beliefs: false })
    }

    /// Runs until `test` holds in `module` at the end of a round, and returns [`Pause::Arrived`].
    /// The run may spawn or create `module` later.
    pub fn run_until(
        &mut self,
        module: &str,
        test: &str,
        observer: &mut dyn Observer,
    ) -> Result<Pause, DebugError> {
        let mut cursor = match self.ask(module, test) {
            Err(DebugError::UnknownModule(_)) if self.may_add_modules() => None,
            cursor => Some(cursor?),
        };
        loop {
            let pause = self.step(1, observer);
            if matches!(pause, Pause::Arrived | Pause::Idle) && self.module(module).is_ok() {
                let cursor = match &mut cursor {
                    Some(cursor) => cursor,
                    None => cursor.insert(self.ask(module, test)?),
                };
                cursor.reset_position();
                match self.next_answer(cursor, observer) {
                    Ok(None) => {}
                    Err(DebugError::Halted(halt)) if halt.is_interruption() => {
                        return Ok(Pause::Interrupted);
                    }
                    solution => return solution.map(|_| Pause::Arrived),
                }
            }
            match pause {
                Pause::Arrived => {}
                Pause::Idle if cursor.is_none() => {
                    return Err(DebugError::UnknownModule(module.into()));
                }
                pause => return Ok(pause),
            }
        }
    }

    fn may_add_modules(&self) -> bool {
        let modules = self.system.agents().flat_map(|(_, root)| iter_modules(root));
        modules.flat_map(|module| &module.get_program().steps).any(|step| {
            use Action::{Clone, Create};
            matches!(
                step.action,
                Action::BuiltIn(BuiltInProcedure::Spawn) | Create { .. } | Clone { .. }
            )
        })
    }

    /// Returns a warning for each predicate that the query calls and that nothing defines,
    /// declares or adds.
    pub(crate) fn warn_of_undefined_predicates(
        &self,
        cursor: &DebugQueryCursor,
    ) -> Vec<Diagnostic> {
        warn_of_undefined_predicates(&self.system, &cursor.module, &cursor.solutions)
    }

    /// Returns the next solution. What the query asserts or retracts is recorded as a user change.
    pub fn next_answer(
        &mut self,
        cursor: &mut DebugQueryCursor,
        observer: &mut dyn Observer,
    ) -> Result<Option<Solution>, DebugError> {
        let (agent, mut records) = (self.module(&cursor.module)?.0, Vec::<Record>::new());
        let module = (agent, cursor.module.as_str());
        let solution =
            self.system.query_module(module, &mut cursor.solutions, &mut self.random, &mut records);
        // A short query never polls the interrupt flag, but a loop of such queries must stop on it.
        let span = solution.as_ref().err().map_or(Some(cursor.span), |halt| halt.span);
        let interruption =
            self.take_interrupt_halt(Box::new(Halt { span, ..*Halt::from_interrupt() }));
        let solution = interruption.map_or(solution, Err);
        let is_change = |record: &Record| {
            matches!(record.event, Event::BeliefAdded { .. } | Event::BeliefRemoved(_))
        };
        let has_changes = records.iter().any(is_change);
        if has_changes && self.is_inside_round() {
            self.repeat_round();
            return Err(DebugError::InsideRound);
        }
        forward_records(&records, self.files(), observer);
        if has_changes {
            self.system.wake_agent(agent);
            let is_first = !std::mem::replace(&mut cursor.has_changed_beliefs, true);
            let description = format!("{}: {}", cursor.module, self.files().text(cursor.span));
            self.commit_change(is_first.then_some(description), records);
        }
        Ok(solution?)
    }

    /// Returns the proof of the query `text` with the provenance of each fact, or of a goal.
    pub fn why(&mut self, module: &str, text: &str) -> Result<Vec<Explanation>, DebugError> {
        let (query, variables, span) = match self.find_stored_fact(module, text) {
            Some((fact, span)) => (UserQuery::Prolog(fact), Variables::default(), span),
            None => self.prepare_query(module, text)?,
        };
        self.run_explainer(module, |explainer| explainer.explain_query(&query, &variables, span))
    }

    /// Returns `text` as a ground fact, if it is stored in that form. As a query, `sum(1+2)` would
    /// be folded to `sum(3)`.
    fn find_stored_fact(&mut self, module: &str, text: &str) -> Option<(Term, Span)> {
        let file = self.register_input(text);
        let module = self.module(module).ok()?.1;
        let fact = parse_term(file, text, module.get_program().get_operators()).ok()?.term;
        let is_stored = fact.is_ground()
            && iter_clauses(module, Some(&fact))
                .any(|clause| clause == fact && clause.as_compound::<2>(Symbol::NECK).is_none());
        is_stored.then_some((fact, Span::new(file, 0..text.len())))
    }

    /// Explains why something does not happen. `text` is a goal, a call or any query; `LINE` or
    /// `FILE:LINE` of a rule; `plan N`; or empty, for all unfinished work of `module`.
    pub fn why_not(&mut self, module: &str, text: &str) -> Result<Vec<Explanation>, DebugError> {
        if text.is_empty() {
            return self.run_explainer(module, |explainer| explainer.explain_module());
        }
        if let Some(number) =
            text.strip_prefix("plan ").and_then(|digits| digits.trim().parse().ok())
        {
            return self.why_not_plan(module, number);
        }
        if let Some(line) = self.read_line(module, text)? {
            return self.why_not_line(module, &line);
        }
        let file = self.register_input(text);
        if let Ok(call) =
            parse_plan(self.module(module)?.1.get_program().get_language(), file, text)
            && let [step] = &call.body[..]
        {
            let explanations = self.run_explainer(module, |explainer| {
                explainer.explain_call_step(&step.value, &call.variables).unwrap_or_default()
            })?;
            if !explanations.is_empty() {
                return Ok(explanations);
            }
        }
        let (query, variables, span) = self.prepare_query(module, text)?;
        self.run_explainer(module, |explainer| {
            explainer.explain_unmet_query(&query, &variables, span)
        })
    }

    /// Explains the next step of plan `number`, or why the plan is blocked.
    pub fn why_not_plan(
        &mut self,
        module: &str,
        number: u64,
    ) -> Result<Vec<Explanation>, DebugError> {
        let explanations = self.run_explainer(module, |explainer| {
            Vec::from_iter(explainer.explain_plan_number(number))
        })?;
        (!explanations.is_empty()).then_some(explanations).ok_or(DebugError::UnknownPlan(number))
    }

    /// Explains whether each rule on `line` applies.
    pub fn why_not_line(
        &mut self,
        module: &str,
        line: &SourceLine,
    ) -> Result<Vec<Explanation>, DebugError> {
        let explanations = self.run_explainer(module, |explainer| explainer.explain_line(line))?;
        (!explanations.is_empty())
            .then_some(explanations)
            .ok_or(DebugError::NoRuleOnLine(line.number))
    }

    fn run_explainer(
        &mut self,
        module: &str,
        explain: impl FnOnce(&mut Explainer<'_>) -> Vec<Explanation>,
    ) -> Result<Vec<Explanation>, DebugError> {
        let (agent, module) = self.module(module)?;
        let mut explanations = explain(&mut Explainer::new(&self.system, agent, module));
        self.add_history(&mut explanations);
        self.take_interrupt();
        Ok(explanations)
    }

    /// Parses `text`, and defines `my_name/1`, `agent/1` and `unknown/1` if the query calls them.
    fn prepare_query(
        &mut self,
        module: &str,
        text: &str,
    ) -> Result<(UserQuery, Variables, Span), DebugError> {
        let (query, variables, span) = self.parse_query(module, text)?;
        let (agent, solutions) =
            (self.module(module)?.0, SolutionCursor::new(&query, &variables, span));
        self.system.provide_builtin_facts((agent, module), solutions.iter_goals(), &mut ())?;
        Ok((query, variables, span))
    }

    fn parse_query(
        &mut self,
        module: &str,
        text: &str,
    ) -> Result<(UserQuery, Variables, Span), DebugError> {
        let file = self.register_input(text);
        let (query, variables) =
            parse_user_query(file, text, self.module(module)?.1.get_program().get_operators())?;
        Ok((query, variables, Span::new(file, 0..text.len())))
    }
}
