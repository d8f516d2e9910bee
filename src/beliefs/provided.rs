//! The predicates that duapl provides unless a module defines them: `my_name/1`, `agent/1` and
//! `unknown/1`.
//!
//! They are ordinary clauses, added when a program first references them. So both engines can
//! solve them, and their watchers are woken as for any other fact.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::base::PredicateTable;
use super::builtins::find_asserted_head;
use super::query::BeliefRule;
use super::table::{ClauseTable, StoredClause};
use super::{BeliefBase, InsertPosition, PredicateId, split_clause};
use crate::diagnostic::FileId;
use crate::term::{Atom, Functor, Operators, Symbol, Term};

static UNKNOWN_RULE: LazyLock<Term> = LazyLock::new(|| {
    parse_clause(r"unknown(B) :- (nonvar(B), B = ~P -> true ; P = B), \+ call(P), \+ ~P")
});
/// Specialised by substituting a goal for `P`, so that it needs no meta-call and runs natively.
static UNKNOWN_RULE_TEMPLATE: LazyLock<Term> =
    LazyLock::new(|| parse_clause(r"unknown(B) :- nonvar(B), (B = P ; B = ~P), !, \+ P, \+ ~P"));

fn parse_clause(text: &str) -> Term {
    let parsed = crate::syntax::parse_term(FileId(0), text, Operators::get_standard_table());
    parsed.map_or(Term::TRUE, |clause| clause.term)
}

/// Whether duapl provides `functor` to a module that does not define it.
pub fn is_provided(functor: Functor) -> bool {
    functor.arity == 1 && matches!(functor.name.as_str(), "my_name" | "agent" | "unknown")
}

/// The facts `agent(Name)`, which all modules share.
pub(crate) struct AgentFacts {
    table: Arc<ClauseTable>,
    /// Keyed by a predicate table's address: the original, and a copy that includes `table`.
    copies: FxHashMap<usize, [Arc<PredicateTable>; 2]>,
}

impl AgentFacts {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a Atom>) -> AgentFacts {
        AgentFacts {
            table: Arc::new(build_fact_table(Symbol::new("agent"), names)),
            copies: FxHashMap::default(),
        }
    }
}

fn build_fact_table<'a>(predicate: Symbol, names: impl Iterator<Item = &'a Atom>) -> ClauseTable {
    let mut table = ClauseTable::default();
    for name in names {
        table.insert_clause(
            StoredClause::Fact(Term::compound(predicate, [Term::Atom(name.clone())])),
            InsertPosition::Back,
        );
    }
    table
}

impl BeliefBase {
    /// Whether the clauses of `functor` are provided by duapl rather than defined by the module.
    pub fn is_provided(&self, functor: Functor) -> bool {
        self.resolve_predicate(functor.into())
            .is_some_and(|predicate| self.predicate_table.provided.contains(&predicate))
    }

    fn find_provided_predicate(&self, name: &str) -> Option<PredicateId> {
        let mut provided = self.predicate_table.provided.iter().copied();
        provided.find(|predicate| {
            self.predicate_table.predicates[predicate.0 as usize].name.as_str() == name
        })
    }

    /// Marks `predicate` as provided, on its first reference.
    pub(super) fn provide_predicate(&mut self, predicate: PredicateId) {
        Arc::make_mut(&mut self.predicate_table).provided.push(predicate);
        if self.find_provided_predicate("unknown") == Some(predicate) {
            self.provide_rule(predicate, &UNKNOWN_RULE);
        }
    }

    fn provide_rule(&mut self, predicate: PredicateId, rule: &Term) {
        let (head, body) = split_clause(rule);
        let tables = self.get_table(predicate).into_iter();
        if tables.flat_map(ClauseTable::iter_general_clauses).all(|(_, rule)| rule.body != *body) {
            let rule = BeliefRule::new(head.clone(), body.clone(), None, self);
            let rule = StoredClause::General(Arc::new(rule));
            self.record_clause_change(predicate, &rule);
            self.get_table_mut(predicate).insert_clause(rule, InsertPosition::Front);
        }
    }

    /// Turns a provided `predicate` into an empty user predicate.
    pub(super) fn convert_to_user_predicate(&mut self, predicate: PredicateId) {
        Arc::make_mut(&mut self.predicate_table).provided.retain(|provided| *provided != predicate);
        self.replace_table(predicate, ClauseTable::default());
        self.record_rule_change();
    }

    fn replace_table(&mut self, predicate: PredicateId, table: ClauseTable) {
        let index = predicate.0 as usize;
        self.changed_tables.resize_with(self.changed_tables.len().max(index + 1), || None);
        self.changed_tables[index] = Some(Box::new(table));
        self.version += 1;
        self.wake_all_watchers();
    }

    /// Registers each provided predicate that `goal` references, including under a meta-call.
    pub(crate) fn register_calls(&mut self, goal: &Term) {
        let mut pending = vec![goal];
        while let Some(term) = pending.pop() {
            self.register_call(term);
            self.expects_any_fact |= matches!(find_asserted_head(term), Some(Term::Variable(_)));
            pending.extend(term.arguments());
        }
    }

    fn register_call(&mut self, term: &Term) {
        let Some(functor) = term.functor().filter(|functor| is_provided(*functor)) else { return };
        self.register_predicate(functor);
        let subject = &term.arguments()[0];
        let subject = subject.as_compound(Symbol::TILDE).map_or(subject, |[inner]| inner);
        if functor.name.as_str() == "unknown"
            && let Some(predicate) = self.find_provided_predicate("unknown")
            && let Some(Functor { name, arity }) = subject.functor()
        {
            let general = Term::compound(name, (1..=arity as u32).map(Term::Variable));
            let mut get_value =
                |variable| if variable == 0 { Term::Variable(0) } else { general.clone() };
            self.provide_rule(predicate, &UNKNOWN_RULE_TEMPLATE.substitute(&mut get_value));
        }
    }

    /// Sets the `my_name/1` fact.
    pub(crate) fn set_name(&mut self, name: &Atom) {
        let Some(predicate) = self.find_provided_predicate("my_name") else { return };
        let symbol = Symbol::new("my_name");
        if !self.has_fact(&Term::compound(symbol, [Term::Atom(name.clone())])) {
            self.replace_table(predicate, build_fact_table(symbol, [name].into_iter()));
        }
    }

    /// Whether the module uses the provided `agent/1`.
    pub(crate) fn needs_agent_facts(&self) -> bool {
        self.find_provided_predicate("agent").is_some()
    }

    /// Whether the module needs `agent/1` facts and has never received them.
    pub(crate) fn is_missing_agent_facts(&self) -> bool {
        self.find_provided_predicate("agent")
            .is_some_and(|predicate| self.get_table(predicate).is_none())
    }

    /// Replaces the `agent/1` facts.
    pub(crate) fn set_agent_facts(&mut self, facts: &mut AgentFacts) {
        let Some(predicate) = self.find_provided_predicate("agent") else { return };
        let index = predicate.0 as usize;
        let entry = facts.copies.entry(Arc::as_ptr(&self.predicate_table).addr());
        let [_, copy] = entry.or_insert_with(|| {
            let mut copy = PredicateTable::clone(&self.predicate_table);
            copy.initial_tables.resize(copy.initial_tables.len().max(index + 1), None);
            copy.initial_tables[index] = Some(facts.table.clone());
            [self.predicate_table.clone(), Arc::new(copy)]
        });
        self.predicate_table = copy.clone();
        if let Some(changed) = self.changed_tables.get_mut(index) {
            *changed = None;
        }
        self.version += 1;
        self.wake_all_watchers();
    }
}
