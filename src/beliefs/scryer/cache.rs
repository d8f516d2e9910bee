//! A Scryer machine with its loaded programs and relations, and the execution of a query on it.

use std::cell::RefCell;
use std::mem::replace;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::ScryerRequest;
use super::encode::TermEncoder;
use super::error::QueryStop;
use super::host::{BELIEFS, LoadedCode, MAX_QUERY_BYTES, QueryState, ScryerHost};
use super::library::{self, PATCHED_LIBRARIES, PATCHES};
use super::machine::ScryerMachine;
use super::program::{QueryEntry, ScryerProgram};
use super::relation_cache::RelationCache;
use crate::beliefs::BeliefBase;
use crate::beliefs::solution::{BatchEnd, QueryAbort, QueryEffects, SolutionBatch};
use crate::term::Term;

const PRELUDE: &str = include_str!("../../../lang/prelude.pl");

/// Scryer frees no memory, so a machine is replaced after about this many bytes of garbage.
const MAX_GARBAGE_BYTES: usize = 32 << 20;
/// The bytes that Scryer allocates per query, excluding those for the query text.
const QUERY_GARBAGE_BYTES: usize = 400;
/// The bytes that Scryer allocates per byte of query text.
const TERM_SIZE_FACTOR: usize = 8;
/// The bytes that Scryer allocates per byte of consulted text.
const CODE_SIZE_FACTOR: usize = 64;
/// The inferences without a poll after which a query is first stopped. They must take well under
/// the command's grace period of 5 seconds. It is lower in unit tests, which exceed it on purpose.
const WATCHDOG_INTERVAL: u64 = if cfg!(test) { 1 << 18 } else { 1 << 20 };
/// A higher inference limit is unreachable, and would be a big integer in Scryer.
const MAX_INFERENCES: u64 = 1 << 53;

pub(super) struct CachedMachine {
    machine: ScryerMachine,
    host: Rc<RefCell<ScryerHost>>,
    /// Keyed by [`BeliefBase::get_rules_id`].
    programs: FxHashMap<u64, ScryerProgram>,
    relations: RelationCache,
    last_id: u32,
    pub(super) garbage_bytes: usize,
    /// The estimated size of the largest program, which a new machine would have to load again.
    max_program_bytes: usize,
}

/// Solves `request` on the machine in `slot`, starting or replacing the machine if necessary.
///
/// Polling at every call would slow every query, so code polls only where a loop is likely, and
/// Scryer's inference counter stops a query that runs for [`WATCHDOG_INTERVAL`] without a poll.
/// That query cannot be resumed. Unless it is interrupted, it restarts on a temporary machine where
/// every rule polls. Scryer's library loops cannot poll, so each restart also doubles the interval.
pub(super) fn solve_request(
    slot: &mut Option<CachedMachine>,
    beliefs: &BeliefBase,
    request: &ScryerRequest<'_>,
) -> SolutionBatch {
    let mut solve = || {
        let mut restart_count = 0;
        loop {
            let reusable = slot.take().filter(|cache| !cache.needs_replacement());
            let mut cache = reusable.map_or_else(CachedMachine::start_machine, Ok)?;
            if let Some(batch) = cache.run_request(beliefs, request, restart_count)? {
                // After an abort the machine may be corrupt and is often very large.
                let is_reusable = restart_count == 0 && !matches!(batch.end, BatchEnd::Aborted(_));
                *slot = is_reusable.then_some(cache);
                return Ok(batch);
            }
            restart_count += 1;
        }
    };
    solve().unwrap_or_else(|abort| SolutionBatch {
        solutions: Vec::new(),
        end: BatchEnd::Aborted(abort),
        trailing_effects: QueryEffects::default(),
        dependencies: Arc::default(),
        is_volatile: true,
    })
}

impl CachedMachine {
    fn start_machine() -> Result<CachedMachine, QueryAbort> {
        let (encoder, loaded) = (TermEncoder::with_atom_counter(), LoadedCode::default());
        let host = Rc::new(RefCell::new(ScryerHost { encoder, loaded, query: None }));
        let mut machine = ScryerMachine::from_handler(host.clone())?;
        machine.consult_text(&format!("{PRELUDE}max_bytes({MAX_QUERY_BYTES}).\n"))?;
        let (programs, relations) = Default::default();
        Ok(CachedMachine {
            machine,
            host,
            programs,
            relations,
            last_id: 0,
            garbage_bytes: 0,
            max_program_bytes: 0,
        })
    }

    fn needs_replacement(&self) -> bool {
        // The more data a new machine would have to reload, the more garbage is tolerated.
        let extra_bytes =
            4 * self.max_program_bytes + (8 * self.relations.live_bytes).min(3 * MAX_GARBAGE_BYTES);
        self.garbage_bytes + self.relations.garbage_bytes > MAX_GARBAGE_BYTES + extra_bytes
    }

    /// A query has no effect until its batch is applied, so it is safe to restart. Returns `None`
    /// if the watchdog expires; `restart_count` is how often it has expired for `request`.
    fn run_request(
        &mut self,
        beliefs: &BeliefBase,
        request: &ScryerRequest<'_>,
        restart_count: u32,
    ) -> Result<Option<SolutionBatch>, QueryAbort> {
        let mut program = self.programs.remove(&beliefs.get_rules_id()).unwrap_or_default();
        program.last_id = self.last_id;
        loop {
            program.polls_every_body = restart_count > 0;
            let entry = self.prepare_query(&mut program, beliefs, request)?;
            self.send_goal(&program, &entry, beliefs, request, WATCHDOG_INTERVAL << restart_count)?;
            self.host.borrow_mut().query = Some(QueryState::new(program, request));
            let mut abort = BELIEFS.set(beliefs, || self.machine.run_goal("serve_query.")).err();
            let query = self.host.borrow_mut().query.take();
            let mut query = query
                .ok_or_else(|| QueryAbort::EngineFailure("the host has no query state".into()))?;
            self.garbage_bytes += query.garbage_bytes;
            program = std::mem::take(&mut query.program);
            match query.stop.take().filter(|_| abort.is_none()) {
                Some(QueryStop::CompiledPredicateChanged(functor)) => {
                    program.mark_predicates_mutable([functor])
                }
                // Loads the whole library, since each missing predicate would cause a restart.
                Some(QueryStop::NeedsLibrary(libraries)) => {
                    self.load_code(libraries, library::SOURCE, "")?
                }
                Some(QueryStop::WatchdogExpired) => return Ok(None),
                stop => {
                    if let Some(QueryStop::Abort(stop)) = stop {
                        abort = Some(stop);
                    }
                    self.last_id = program.last_id;
                    self.programs.insert(beliefs.get_rules_id(), program);
                    let all_predicates =
                        entry.has_dynamic_calls.then(|| beliefs.iter_predicates().collect());
                    let dependencies =
                        all_predicates.unwrap_or_else(|| Arc::clone(&entry.reachable));
                    return Ok(Some(query.take_batch(abort, dependencies)));
                }
            }
        }
    }

    fn prepare_query(
        &mut self,
        program: &mut ScryerProgram,
        beliefs: &BeliefBase,
        request: &ScryerRequest<'_>,
    ) -> Result<Rc<QueryEntry>, QueryAbort> {
        let (entry, code) = program.prepare_query(request.query, beliefs)?;
        if let Some(code) = code {
            let interpreter = if entry.has_dynamic_calls { "solve_goal " } else { "" };
            self.load_code(code.libraries, &[interpreter, &code.text].concat(), &code.text)?;
            self.garbage_bytes += CODE_SIZE_FACTOR * code.text.len() + 16 * QUERY_GARBAGE_BYTES;
            self.max_program_bytes =
                self.max_program_bytes.max(CODE_SIZE_FACTOR * program.consulted_bytes);
        }
        Ok(entry)
    }

    /// Loads Scryer's `libraries`, the part of `lang/library.pl` that `caller` uses, and `code`.
    fn load_code(
        &mut self,
        libraries: IndexSet<&'static str>,
        caller: &str,
        code: &str,
    ) -> Result<(), QueryAbort> {
        let loaded = &mut self.host.borrow_mut().loaded;
        for name in libraries.into_iter().filter(|name| loaded.scryer_libraries.insert(name)) {
            if PATCHED_LIBRARIES.contains(&name) && !replace(&mut loaded.has_patches, true) {
                self.machine
                    .consult_text(&(loaded.library.take_required_clauses(PATCHES) + PATCHES))?;
            }
            // A separate module keeps the library's names and operators out of `user`.
            let mut text =
                format!(":- module(uses_{name}, []).\n:- use_module(library({name})).\n");
            if name == "clpz" {
                // Its goal expansion ignores the integer limit, and breaks `clpz:in(X, Domain)`.
                text += ":- initialization(assertz(clpz:goal_expansion(false))).\n";
            }
            self.machine.consult_text(&text)?;
        }
        self.machine.consult_text(&(loaded.library.take_required_clauses(caller) + code))
    }

    /// Sends the input of `serve_query/0`: the goal, and the deltas of its cached relations.
    fn send_goal(
        &mut self,
        program: &ScryerProgram,
        entry: &QueryEntry,
        beliefs: &BeliefBase,
        request: &ScryerRequest<'_>,
        watchdog_interval: u64,
    ) -> Result<(), QueryAbort> {
        let mut host = self.host.borrow_mut();
        let encoder = host.encoder.begin_query().write_syntax("ok(query([");
        if let Some(id) = program.id.filter(|_| entry.has_dynamic_calls) {
            encoder.write_value(format_args!("bind(rules,{id})"));
        }
        for &(functor, id) in &entry.uncompiled {
            self.relations.write_binding(id, beliefs.find_table(functor), encoder);
        }
        encoder.write_syntax(if request.range.end == 1 {
            "],find_answer("
        } else {
            "],solve_batch("
        });
        let values = request.values.arguments();
        match entry.id {
            Some(id) => encoder.write_value(format_args!("p{id}")).write_arguments(values),
            None => {
                let goal = request.query.goal.substitute(&mut |slot| values[slot as usize].clone());
                encoder.write_syntax("call_goal(").write_term(&goal).write_syntax(")")
            }
        };
        let variables = Term::list((0..request.values.variable_count()).map(Term::Variable));
        let limit = request.max_inferences.min(MAX_INFERENCES);
        encoder.write_syntax(",").write_term(&variables);
        encoder.write_value(format_args!(",B),{limit},watchdog(B,_,{watchdog_interval})))"));
        let text = encoder.finish_term()?;
        self.garbage_bytes += QUERY_GARBAGE_BYTES + TERM_SIZE_FACTOR * text.len();
        self.machine.send_input(text);
        Ok(())
    }
}
