//! Handles the messages of a running query. `lang/prelude.pl` and `lang/library.pl` send them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashSet;

use super::database::{QueryDatabase, require_callable_term};
use super::decode::decode_term;
use super::encode::TermEncoder;
use super::error::{HostError, QueryStop, build_size_abort};
use super::grammar::GrammarExpander;
use super::library::LibraryLoader;
use super::machine::MessageHandler;
use super::program::{ScryerProgram, to_clause_term};
use super::tabling::AnswerTables;
use super::translate::ClauseTranslator;
use super::{MAX_LIST_LENGTH, ScryerRequest, output, text};
use crate::beliefs::index::InsertPosition;
use crate::beliefs::solution::{BatchEnd, QueryAbort, QueryEffects, QuerySolution, SolutionBatch};
use crate::beliefs::{BeliefBase, builtins, split_clause};
use crate::term::arithmetic::{self, MAX_INTEGER_BITS};
use crate::term::{Functor, RandomStream, Symbol, Term};

scoped_tls::scoped_thread_local!(
    /// Scryer's callback must be `'static`, so it borrows the belief base through this.
    pub(super) static BELIEFS: BeliefBase
);

/// The number of inferences that one message counts as, since it is far slower than an inference.
const MESSAGE_INFERENCES: u64 = 10;
/// The limit for each of a query's stack, heap and `findall/3` results, and for the sum of its
/// messages, replies and big integers. It is lower in unit tests, which exceed it on purpose.
pub(super) const MAX_QUERY_BYTES: usize = if cfg!(test) { 125_000_000 } else { 1_000_000_000 };
/// The maximum number of 8-byte cells on Scryer's heap, which has no garbage collector. Slightly
/// more would double the heap's allocation.
const MAX_HEAP_CELLS: usize = MAX_QUERY_BYTES / 8;
/// The estimated bytes of floats, which Scryer never frees, allocated between two heap reports.
const FLOAT_GARBAGE_BYTES: usize = 512;
/// The maximum output of one query.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The maximum number of tabled answers in one reply.
const MAX_REPLY_ANSWERS: usize = 256;

/// The host state, which has the same lifetime as the machine.
pub(super) struct ScryerHost {
    pub(super) encoder: TermEncoder,
    pub(super) loaded: LoadedCode,
    pub(super) query: Option<QueryState>,
}

/// The code that the machine has loaded besides the prelude and the programs.
#[derive(Default)]
pub(super) struct LoadedCode {
    pub(super) library: LibraryLoader,
    pub(super) scryer_libraries: FxHashSet<&'static str>,
    pub(super) has_patches: bool,
}

pub(super) struct QueryState {
    pub(super) program: ScryerProgram,
    pub(super) stop: Option<QueryStop>,
    /// An estimate of the memory that the query has allocated and Scryer never frees.
    pub(super) garbage_bytes: usize,
    transferred_bytes: usize,
    values: Term,
    range: Range<usize>,
    interrupt: Arc<AtomicBool>,
    max_inferences: u64,
    message_count: u64,
    database: QueryDatabase,
    tables: AnswerTables,
    random: RandomStream,
    random_at_last_solution: RandomStream,
    output: String,
    is_volatile: bool,
    solution_count: usize,
    solutions: Vec<QuerySolution>,
    uncaught_ball: Option<Term>,
}

enum ReplyStatus {
    Written,
    NotNeeded,
}

impl MessageHandler for ScryerHost {
    fn handle_message(&mut self, message: &str) -> Result<Option<&str>, QueryAbort> {
        let Some(query) = &mut self.query else { return Ok(None) };
        if query.interrupt.load(Ordering::Relaxed) {
            return Err(QueryAbort::Interrupted);
        }
        if message.is_empty() {
            return Ok(None);
        }
        if let Some(address) =
            message.strip_prefix('_').and_then(|digits| digits.parse::<usize>().ok())
        {
            query.garbage_bytes += FLOAT_GARBAGE_BYTES;
            return if address > MAX_HEAP_CELLS {
                Err(build_size_abort("memory"))
            } else {
                Ok(None)
            };
        }
        query.transferred_bytes += message.len();
        if query.transferred_bytes > MAX_QUERY_BYTES {
            return Err(build_size_abort("memory"));
        }
        query.message_count += 1;
        if query.message_count
            > 1 + query.max_inferences / MESSAGE_INFERENCES + query.solution_count as u64
        {
            return Err(QueryAbort::InferenceLimit(query.max_inferences));
        }
        let decode_error =
            || QueryAbort::EngineFailure(format!("cannot parse its message `{message:.200}`"));
        let message = decode_term(message).ok_or_else(decode_error)?;
        let encoder = self.encoder.clear_text().write_syntax("ok(");
        match BELIEFS
            .with(|beliefs| query.dispatch_message(&message, beliefs, &self.loaded, encoder))
        {
            Ok(ReplyStatus::NotNeeded) => return Ok(None),
            Ok(ReplyStatus::Written) => encoder.write_syntax(")"),
            Err(HostError::Raise(ball)) => {
                encoder.clear_text().write_syntax("raise(").write_term(&ball).write_syntax(")")
            }
            Err(HostError::Stop(stop)) => {
                query.stop = Some(stop);
                encoder.clear_text().write_syntax("stop")
            }
        };
        let reply = encoder.finish_term()?;
        query.garbage_bytes += reply.len();
        query.transferred_bytes += reply.len();
        Ok(Some(reply))
    }
}

impl QueryState {
    pub(super) fn new(program: ScryerProgram, request: &ScryerRequest<'_>) -> QueryState {
        QueryState {
            program,
            stop: None,
            garbage_bytes: 0,
            transferred_bytes: 0,
            values: request.values.clone(),
            range: request.range.clone(),
            interrupt: Arc::clone(request.interrupt),
            max_inferences: request.max_inferences,
            message_count: 0,
            database: QueryDatabase::default(),
            tables: AnswerTables::default(),
            random: request.random,
            random_at_last_solution: request.random,
            output: String::new(),
            is_volatile: false,
            solution_count: 0,
            solutions: Vec::new(),
            uncaught_ball: None,
        }
    }

    /// Returns the result of the finished query, which `abort` may have ended.
    pub(super) fn take_batch(
        &mut self,
        abort: Option<QueryAbort>,
        dependencies: Arc<[Functor]>,
    ) -> SolutionBatch {
        let end = match (abort, self.uncaught_ball.take()) {
            (Some(abort), _) => BatchEnd::Aborted(abort),
            (None, Some(ball)) => BatchEnd::Error(ball),
            (None, None) if self.solution_count == self.range.end => BatchEnd::Full,
            (None, None) => BatchEnd::Exhausted,
        };
        let (solutions, trailing_effects) =
            (std::mem::take(&mut self.solutions), self.take_effects());
        SolutionBatch {
            solutions,
            end,
            trailing_effects,
            dependencies,
            is_volatile: self.is_volatile,
        }
    }

    fn take_effects(&mut self) -> QueryEffects {
        let before = std::mem::replace(&mut self.random_at_last_solution, self.random);
        let random = (before != self.random).then_some(self.random);
        self.is_volatile |= random.is_some() || !self.output.is_empty();
        let updates = std::mem::take(&mut self.database.updates);
        QueryEffects { updates, output: std::mem::take(&mut self.output), random }
    }

    fn dispatch_message(
        &mut self,
        message: &Term,
        beliefs: &BeliefBase,
        loaded: &LoadedCode,
        encoder: &mut TermEncoder,
    ) -> Result<ReplyStatus, HostError> {
        let (name, arguments) = message.parts().unwrap_or_default();
        match (name, arguments) {
            ("next", [request, cursor]) => {
                self.write_next_items(request, cursor, beliefs, encoder)?
            }
            ("evaluate", [expression]) => {
                _ = encoder
                    .write_term(&arithmetic::evaluate_expression(expression, &mut self.random)?)
            }
            ("text", [goal]) => self.run_text_builtin(goal, encoder)?,
            ("check_exists", [goal]) => {
                let functor = require_callable_term(goal)?;
                if !self.database.has_changed(functor) && builtins::is_missing(goal, beliefs) {
                    return Err(HostError::from_unknown_procedure(goal, functor));
                }
                encoder.write_syntax("[]");
            }
            ("link", [goal]) => self.link_goal(goal, beliefs, loaded, encoder)?,
            ("grammar", [body]) => _ = encoder.write_term(&expand_dynamic_grammar_body(body)?),
            ("assertz" | "asserta", [clause]) => {
                self.begin_change(split_clause(clause).0, encoder)?;
                let position =
                    if name == "asserta" { InsertPosition::Front } else { InsertPosition::Back };
                self.database.assert_clause(beliefs, clause, position)?;
            }
            ("erase", [head, Term::Integer(rank)]) => {
                self.begin_change(head, encoder)?;
                self.database.erase_clause(beliefs, head, *rank)?;
            }
            ("retractall", [head]) => {
                self.begin_change(head, encoder)?;
                self.database.erase_matching_clauses(beliefs, head)?;
            }
            ("call_table", [goal]) => {
                let (table, is_fresh) = self.tables.register_call(goal);
                encoder.write_value(table).write_syntax(if is_fresh { "-fresh" } else { "-known" });
            }
            ("end_pass", []) => {
                _ = encoder.write_syntax(if self.tables.end_pass() { "again" } else { "done" })
            }
            ("offer", [variables]) => {
                self.record_solution(variables);
                let is_full = self.solution_count == self.range.end;
                encoder.write_syntax(if is_full { "enough" } else { "more" });
            }
            ("large", [Term::Integer(bits)]) if (*bits as usize) < MAX_INTEGER_BITS => {
                // An operation leaks about eight copies of the integer, which is `bits` bytes.
                self.garbage_bytes += *bits as usize;
                self.transferred_bytes += *bits as usize;
                encoder.write_syntax("[]");
            }
            ("large", _) => return Err(build_size_abort("integer_size").into()),
            ("list_of", [Term::Integer(length)]) if *length as usize <= MAX_LIST_LENGTH => {
                _ = encoder.write_syntax("[]")
            }
            ("list_of", _) => return Err(build_size_abort("list_length").into()),
            ("too_large", [Term::Atom(resource)]) => {
                return Err(build_size_abort(resource.as_str()).into());
            }
            ("too_deep", []) => return Err(QueryAbort::DepthLimit.into()),
            _ => {
                self.handle_notification(name, arguments);
                return Ok(ReplyStatus::NotNeeded);
            }
        }
        Ok(ReplyStatus::Written)
    }

    /// Handles a message that needs no reply.
    fn handle_notification(&mut self, name: &str, arguments: &[Term]) {
        match (name, arguments) {
            ("answer", [variables]) => self.record_solution(variables),
            ("found", [Term::Integer(table), answer]) => {
                self.tables.add_answer(*table as usize, answer)
            }
            ("abandon", [Term::Integer(table)]) => self.tables.abandon_table(*table as usize),
            ("uncaught", [ball]) => self.uncaught_ball = Some(ball.clone()),
            ("limit_reached", [Term::Integer(count), Term::Integer(end)]) if count < end => {
                self.stop = Some(QueryStop::WatchdogExpired)
            }
            ("limit_reached", _) => {
                self.stop = Some(QueryStop::Abort(QueryAbort::InferenceLimit(self.max_inferences)))
            }
            _ => {
                let abort = QueryAbort::EngineFailure(format!("unknown host request `{name}`"));
                self.stop = Some(QueryStop::Abort(abort))
            }
        }
    }

    /// Records a solution. `variables` lists the values of the request's variables.
    fn record_solution(&mut self, variables: &Term) {
        let effects = self.take_effects();
        if self.range.contains(&self.solution_count) {
            let variables: Vec<&Term> = variables.elements().collect();
            let values =
                self.values.substitute(&mut |variable| variables[variable as usize].clone());
            self.solutions.push(QuerySolution { values, effects });
        }
        self.solution_count += 1;
    }

    /// Writes the next batch of items as a list, whose tail is `more(Cursor)` if more may follow.
    fn write_next_items(
        &mut self,
        request: &Term,
        cursor: &Term,
        beliefs: &BeliefBase,
        encoder: &mut TermEncoder,
    ) -> Result<(), HostError> {
        let (items, cursor): (Vec<Term>, _) = match request.parts().unwrap_or_default() {
            ("clauses", [goal]) => {
                let (clauses, cursor) = self.database.fetch_clauses(beliefs, goal, cursor)?;
                (clauses.iter().map(|(_, clause)| to_clause_term(clause)).collect(), cursor)
            }
            ("entries", [head]) => {
                require_modifiable_head(head)?;
                let (clauses, cursor) = self.database.fetch_clauses(beliefs, head, cursor)?;
                let entries = clauses.iter().map(|(rank, clause)| {
                    let (head, body) = clause.get_head_and_body();
                    let arguments = [(*rank).into(), head.clone(), body.clone()];
                    Term::compound(Symbol::new("entry"), arguments)
                });
                (entries.collect(), cursor)
            }
            (_, [Term::Integer(table)]) => {
                let (table, first) = (*table as usize, cursor.as_integer().unwrap_or(0));
                let answers =
                    self.tables.iter_answers(table, first as usize).take(MAX_REPLY_ANSWERS);
                let answers: Vec<Term> = answers.cloned().collect();
                let has_more =
                    answers.len() == MAX_REPLY_ANSWERS || !self.tables.is_complete(table);
                let cursor = has_more.then(|| Term::Integer(first + answers.len() as i64));
                (answers, cursor)
            }
            _ => (Vec::new(), None),
        };
        let cursor = cursor.filter(|_| !items.is_empty());
        let mut variable_count = 0;
        let items = items.into_iter().map(|item| {
            let first = variable_count;
            variable_count += item.variable_count();
            item.substitute(&mut |variable| Term::Variable(first + variable))
        });
        let tail = cursor.map_or(Term::NIL, |cursor| Term::compound(Symbol::new("more"), [cursor]));
        encoder.write_term(&Term::list_with_tail(items.collect::<Vec<_>>(), tail));
        Ok(())
    }

    /// Runs an atom or output built-in, and writes the list of its solutions.
    fn run_text_builtin(
        &mut self,
        goal: &Term,
        encoder: &mut TermEncoder,
    ) -> Result<(), HostError> {
        let name = require_callable_term(goal)?.name;
        let Some(solutions) = text::solve_text_builtin(name.as_str(), goal.arguments()) else {
            self.output += &output::render_output(name.as_str(), goal.arguments())?;
            encoder.write_syntax("[_]");
            return if self.output.len() > MAX_OUTPUT_BYTES {
                Err(build_size_abort("output").into())
            } else {
                Ok(())
            };
        };
        encoder.write_term(&Term::list(
            solutions?.into_iter().map(|arguments| Term::compound(name, arguments)),
        ));
        Ok(())
    }

    fn link_goal(
        &mut self,
        goal: &Term,
        beliefs: &BeliefBase,
        loaded: &LoadedCode,
        encoder: &mut TermEncoder,
    ) -> Result<(), HostError> {
        require_callable_term(goal)?;
        self.program.is_running = true;
        let libraries = ClauseTranslator::new(beliefs, &mut self.program, encoder)
            .translate_link(goal)
            .libraries;
        self.program.is_running = false;
        // Scryer keeps two clauses for each link.
        self.garbage_bytes += 8192;
        let is_ready = loaded.library.has_required_clauses(encoder.get_text())
            && libraries.iter().all(|library| loaded.scryer_libraries.contains(library));
        if is_ready { Ok(()) } else { Err(HostError::Stop(QueryStop::NeedsLibrary(libraries))) }
    }

    /// Writes the list of the cached relations that an update of `head`'s predicate invalidates.
    fn begin_change(&mut self, head: &Term, encoder: &mut TermEncoder) -> Result<(), HostError> {
        let functor = require_modifiable_head(head)?;
        if self.program.find_compiled_id(functor).is_some() {
            return Err(HostError::Stop(QueryStop::CompiledPredicateChanged(functor)));
        }
        self.is_volatile = true;
        self.tables.invalidate_tables();
        match self.program.find_id(functor) {
            Some(id) => encoder.write_value(format_args!("[p{id}]")),
            None => encoder.write_syntax("[]"),
        };
        Ok(())
    }
}

fn require_modifiable_head(head: &Term) -> Result<Functor, HostError> {
    let functor = require_callable_term(head)?;
    if !builtins::is_core(functor) {
        return Ok(functor);
    }
    let indicator = Term::from_indicator(functor.name.into(), functor.arity);
    let details = [Term::atom("modify"), Term::atom("static_procedure"), indicator];
    Err(HostError::from_iso_error("permission_error", details))
}

/// Returns `parsing(Body, List, Rest, Goal)` for a grammar `body` that is known only at run time.
fn expand_dynamic_grammar_body(body: &Term) -> Result<Term, HostError> {
    require_callable_term(body)?;
    let mut grammar = GrammarExpander { variable_count: body.variable_count() };
    let (list, rest) = (grammar.allocate_variable(), grammar.allocate_variable());
    let goal = grammar
        .expand_body(body, &list, &rest)
        .map_err(|part| HostError::from_type_mismatch("callable", &part))?;
    Ok(Term::compound(Symbol::new("parsing"), [body.clone(), list, rest, goal]))
}
