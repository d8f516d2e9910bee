//! The predicates and queries that a machine has compiled for one set of rules.
//!
//! A predicate with rules, or a table of initial facts, is *compiled*: consulted once for all the
//! agents that share it. Any other predicate is *uncompiled*, and its clauses are looked up at run
//! time. A compiled predicate becomes uncompiled when its clauses change or differ between agents.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::encode::{MAX_DEPTH, TermEncoder};
use super::translate::{ClauseTranslator, CodeDependencies};
use crate::beliefs::solution::QueryAbort;
use crate::beliefs::table::{ClauseTable, StoredClause, TableStamp};
use crate::beliefs::{BeliefBase, CompiledQuery};
use crate::term::{Functor, Symbol, Term};

/// A table this small is often mutable state, whose first update would force a recompilation.
pub(super) const MAX_UNCOMPILED_FACTS: usize = 16;
/// With more ground facts than this, the host's indexes are faster.
const MAX_COMPILED_FACTS: usize = 1000;
/// Scryer's compiler has 255 registers, of which the translation needs a few.
const MAX_REGISTERS: u32 = 220;

#[derive(Default)]
pub(super) struct ScryerProgram {
    /// Distinguishes this program's links for computed goals from those of other programs. It is
    /// assigned when the first query is compiled.
    pub(super) id: Option<u32>,
    /// The last ID in a name `p{id}`. It is copied from and to the machine around each query.
    pub(super) last_id: u32,
    predicates: IndexMap<Functor, ScryerPredicate, FxBuildHasher>,
    /// The number of leading `predicates` that have been translated.
    translated_count: usize,
    /// Scryer cannot consult text while a query runs, so new predicates then stay uncompiled.
    pub(super) is_running: bool,
    /// Whether every body and branch begins with a poll, instead of only those of likely loops.
    pub(super) polls_every_body: bool,
    mutable_predicates: FxHashSet<Functor>,
    entries: FxHashMap<u64, Rc<QueryEntry>>,
    pub(super) consulted_bytes: usize,
}

struct ScryerPredicate {
    id: u32,
    /// The stamp of the table that was compiled, or `None` for an uncompiled predicate.
    compiled_stamp: Option<TableStamp>,
    dependencies: CodeDependencies,
}

/// A query that has been consulted.
pub(super) struct QueryEntry {
    /// The ID of the query's predicate, or `None` if the query is too large to compile.
    pub(super) id: Option<u32>,
    /// The predicates that the query can call by name, transitively.
    pub(super) reachable: Arc<[Functor]>,
    /// The uncompiled predicates of `reachable`, with their IDs.
    pub(super) uncompiled: Vec<(Functor, u32)>,
    pub(super) has_dynamic_calls: bool,
}

/// The code that must be loaded before a query can run.
#[derive(Default)]
pub(super) struct PendingCode {
    pub(super) libraries: IndexSet<&'static str>,
    pub(super) text: String,
}

impl ScryerProgram {
    pub(super) fn allocate_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// Returns the ID of `functor`, if it is registered.
    pub(super) fn find_id(&self, functor: Functor) -> Option<u32> {
        self.predicates.get(&functor).map(|predicate| predicate.id)
    }

    /// Returns the ID of `functor`, if it is compiled.
    pub(super) fn find_compiled_id(&self, functor: Functor) -> Option<u32> {
        let predicate = self.predicates.get(&functor)?;
        predicate.compiled_stamp.map(|_| predicate.id)
    }

    /// Returns the ID by which translated code calls `functor`, and whether it is compiled.
    pub(super) fn register_predicate(
        &mut self,
        functor: Functor,
        beliefs: &BeliefBase,
    ) -> (u32, bool) {
        if let Some(predicate) = self.predicates.get(&functor) {
            return (predicate.id, predicate.compiled_stamp.is_some());
        }
        let may_compile = !self.is_running && !self.mutable_predicates.contains(&functor);
        let compiled = beliefs.find_table(functor).filter(|table| {
            let is_likely_static =
                table.len() > MAX_UNCOMPILED_FACTS && !beliefs.has_changed(functor);
            may_compile && (has_rules(table) || is_likely_static) && is_compilable(table)
        });
        let (id, compiled_stamp) = (self.allocate_id(), compiled.map(ClauseTable::get_stamp));
        let dependencies = CodeDependencies::default();
        self.predicates.insert(functor, ScryerPredicate { id, compiled_stamp, dependencies });
        (id, compiled_stamp.is_some())
    }

    /// Makes `functors` uncompiled. This resets the program, whose code calls them directly.
    pub(super) fn mark_predicates_mutable(&mut self, functors: impl IntoIterator<Item = Functor>) {
        let mut mutable_predicates = std::mem::take(&mut self.mutable_predicates);
        mutable_predicates.extend(functors);
        *self =
            ScryerProgram { mutable_predicates, last_id: self.last_id, ..ScryerProgram::default() };
    }

    /// Returns the entry for `query`, and any code that must be loaded for it.
    pub(super) fn prepare_query(
        &mut self,
        query: &CompiledQuery,
        beliefs: &BeliefBase,
    ) -> Result<(Rc<QueryEntry>, Option<PendingCode>), QueryAbort> {
        let cached = self.entries.get(&query.id).cloned();
        let is_outdated = |functor: &&Functor| {
            let compiled =
                self.predicates.get(*functor).and_then(|predicate| predicate.compiled_stamp);
            compiled.is_some()
                && compiled != beliefs.find_table(**functor).map(ClauseTable::get_stamp)
        };
        let outdated: Vec<Functor> = match &cached {
            Some(entry) if !entry.has_dynamic_calls => {
                entry.reachable.iter().filter(is_outdated).copied().collect()
            }
            _ => self.predicates.keys().filter(is_outdated).copied().collect(),
        };
        match cached {
            Some(entry) if outdated.is_empty() => return Ok((entry, None)),
            _ if outdated.is_empty() => {}
            _ => self.mark_predicates_mutable(outdated),
        }
        self.compile_query(query, beliefs).map(|(entry, code)| (entry, Some(code)))
    }

    fn compile_query(
        &mut self,
        query: &CompiledQuery,
        beliefs: &BeliefBase,
    ) -> Result<(Rc<QueryEntry>, PendingCode), QueryAbort> {
        if self.id.is_none() {
            self.id = Some(self.allocate_id());
        }
        let (mut encoder, mut code) = (TermEncoder::default(), PendingCode::default());
        let id = can_compile_clause(&Term::NIL, &query.goal).then(|| self.allocate_id());
        let dependencies = match id {
            Some(id) => {
                let parameters: Vec<Term> =
                    (0..query.slots.len() as u32).map(Term::Variable).collect();
                ClauseTranslator::new(beliefs, self, &mut encoder)
                    .translate_predicate(id, &[(&parameters, &query.goal)])?
            }
            None => CodeDependencies { has_dynamic_calls: true, ..CodeDependencies::default() },
        };
        code.libraries.extend(&dependencies.libraries);
        self.translate_registered_predicates(beliefs, &mut encoder, &mut code)?;
        let entry = Rc::new(self.build_entry(id, dependencies));
        if entry.has_dynamic_calls {
            for (functor, _) in beliefs.iter_tables().filter(|(_, table)| has_rules(table)) {
                self.register_predicate(functor, beliefs);
            }
            self.translate_registered_predicates(beliefs, &mut encoder, &mut code)?;
        }
        self.entries.insert(query.id, Rc::clone(&entry));
        code.text = encoder.into_text();
        self.consulted_bytes += code.text.len();
        Ok((entry, code))
    }

    fn translate_registered_predicates(
        &mut self,
        beliefs: &BeliefBase,
        encoder: &mut TermEncoder,
        code: &mut PendingCode,
    ) -> Result<(), QueryAbort> {
        while let Some((&functor, predicate)) = self.predicates.get_index(self.translated_count) {
            let (id, is_compiled) = (predicate.id, predicate.compiled_stamp.is_some());
            let dependencies = match beliefs.find_table(functor) {
                Some(table) if is_compiled => {
                    let clauses: Vec<_> =
                        (table.iter().map(|entry| entry.clause.get_head_and_body()))
                            .map(|(head, body)| (head.arguments(), body))
                            .collect();
                    ClauseTranslator::new(beliefs, self, encoder)
                        .translate_predicate(id, &clauses)?
                }
                // Uncompiled rules run as computed goals.
                Some(table) => {
                    let has_dynamic_calls =
                        table.iter_general_clauses().any(|(_, rule)| rule.body != Term::TRUE);
                    CodeDependencies { has_dynamic_calls, ..CodeDependencies::default() }
                }
                None => CodeDependencies::default(),
            };
            code.libraries.extend(&dependencies.libraries);
            self.predicates[self.translated_count].dependencies = dependencies;
            self.translated_count += 1;
        }
        Ok(())
    }

    fn build_entry(&self, id: Option<u32>, dependencies: CodeDependencies) -> QueryEntry {
        let (mut reachable, mut has_dynamic_calls): (IndexSet<Functor>, _) =
            (dependencies.predicates, dependencies.has_dynamic_calls);
        let mut uncompiled = Vec::new();
        let mut visited_count = 0;
        while let Some(&functor) = reachable.get_index(visited_count) {
            let predicate = &self.predicates[&functor];
            reachable.extend(&predicate.dependencies.predicates);
            has_dynamic_calls |= predicate.dependencies.has_dynamic_calls;
            uncompiled
                .extend(predicate.compiled_stamp.is_none().then_some((functor, predicate.id)));
            visited_count += 1;
        }
        QueryEntry { id, reachable: reachable.into_iter().collect(), uncompiled, has_dynamic_calls }
    }
}

fn has_rules(table: &ClauseTable) -> bool {
    table.iter_general_clauses().next().is_some()
}

fn is_compilable(table: &ClauseTable) -> bool {
    let mut clauses = table.iter().map(|entry| entry.clause.get_head_and_body());
    table.len() - table.iter_general_clauses().count() <= MAX_COMPILED_FACTS
        && clauses.all(|(head, body)| can_compile_clause(head, body))
}

/// Whether a clause is small enough to compile. A larger one is run as a computed goal.
fn can_compile_clause(head: &Term, body: &Term) -> bool {
    if head.size().saturating_add(body.size()) >= MAX_DEPTH {
        return false;
    }
    let (mut max_goal_size, mut pending) = (0, vec![body]);
    while let Some(goal) = pending.pop() {
        match goal.parts() {
            Some(("," | ";" | "->" | "\\+", parts)) => pending.extend(parts),
            _ => max_goal_size = max_goal_size.max(goal.size()),
        }
    }
    head.size() + max_goal_size + head.variable_count().max(body.variable_count()) <= MAX_REGISTERS
}

/// Converts `clause` to a fact or `Head :- Body`.
pub(super) fn to_clause_term(clause: &StoredClause) -> Term {
    match clause.get_head_and_body() {
        (head, body) if *body == Term::TRUE => head.clone(),
        (head, body) => Term::compound(Symbol::NECK, [head.clone(), body.clone()]),
    }
}
