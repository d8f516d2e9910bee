//! The header and the roles of a trace, which describe the initial configuration.

use serde::{Deserialize, Serialize};

use super::convert::{format_predicate, format_term};
use crate::beliefs::{BeliefBase, EngineChoice, StoredClause};
use crate::diagnostic::FileId;
use crate::system::{self, System};
use crate::term::{Symbol, Term};

/// The version of the format that this duapl writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The value of the `trace` key in every header.
pub(super) const SIGNATURE: &str = "duapl";

/// The first line of a trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceHeader {
    trace: String,
    /// The version of the format.
    pub format: u32,
    /// The version of duapl that wrote the trace.
    pub version: String,
    /// The index of the entry file.
    pub entry: Option<u32>,
    /// The random seed of the run.
    pub seed: u64,
    /// The maximum number of inferences per query.
    pub max_inferences: u64,
    /// `auto` or `scryer`.
    pub engine: String,
}

impl TraceHeader {
    pub(super) fn new(system: &System, entry: Option<FileId>) -> TraceHeader {
        let settings = system.settings();
        let engine = match settings.engine {
            EngineChoice::Auto => "auto",
            EngineChoice::Scryer => "scryer",
        };
        TraceHeader {
            trace: SIGNATURE.into(),
            format: FORMAT_VERSION,
            version: env!("CARGO_PKG_VERSION").into(),
            entry: entry.map(|file| file.0),
            seed: settings.seed,
            max_inferences: settings.max_inferences,
            engine: engine.into(),
        }
    }
}

/// The configuration that the agents of one declaration share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceRole {
    /// The cycle, as the text of a cycle file.
    pub cycle: String,
    /// The names of the environments.
    pub environments: Vec<String>,
    /// The initial beliefs.
    pub beliefs: Vec<TracePredicate>,
}

impl TraceRole {
    pub(super) fn new(template: &system::AgentTemplate, system: &System) -> TraceRole {
        let get_name =
            |id: &system::EnvironmentId| Some(system.environments().nth(id.0)?.0.to_string());
        TraceRole {
            cycle: template.cycle.to_toml(),
            environments: template.environments.iter().filter_map(get_name).collect(),
            beliefs: TracePredicate::list_predicates(&template.beliefs),
        }
    }
}

/// The clauses of one predicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TracePredicate {
    /// The predicate indicator, such as `on/2`.
    pub predicate: String,
    /// The facts, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<String>,
    /// The rules, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
}

impl TracePredicate {
    /// Includes predicates without clauses, since predicate order determines the order of facts.
    pub(crate) fn list_predicates(beliefs: &BeliefBase) -> Vec<TracePredicate> {
        let describe = |functor| {
            let (mut facts, mut rules) = (Vec::new(), Vec::new());
            let table =
                beliefs.resolve_predicate(From::from(functor)).and_then(|id| beliefs.get_table(id));
            let table = table.filter(|_| !beliefs.is_provided(functor));
            for entry in table.into_iter().flat_map(|table| table.iter()) {
                match &entry.clause {
                    StoredClause::General(rule) if rule.body != Term::TRUE => {
                        let parts = [rule.head.clone(), rule.body.clone()];
                        rules.push(format_term(&Term::compound(Symbol::NECK, parts)));
                    }
                    fact => facts.push(format_term(fact.get_head())),
                }
            }
            TracePredicate { predicate: format_predicate(functor), facts, rules }
        };
        beliefs.iter_predicates().map(describe).collect()
    }
}
