//! Compares the interpreter with an oracle that has no compiled plans, fact index or sleeping.
//!
//! `ORACLE_SEEDS=5000..90000 cargo test --test suite oracle` tests another range of seeds.

mod agent;
mod program;
mod prolog;
mod repair;
mod terms;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use duapl::agent::{Event, Module, Settings};
use duapl::diagnostic::SourceMap;
use duapl::internal::beliefs::EngineChoice;
use duapl::internal::program::Loader;
use duapl::internal::system::AgentTemplate;
use duapl::program::InMemory;
use duapl::system::{Activity, Observer, Record, System};
use duapl::term::{Atom, Term};

use self::agent::Agent;
use self::program::Program;
use crate::generator;

const MAX_ROUNDS: u64 = 30;

#[test]
fn interpreter_matches_oracle_on_generated_programs() {
    let custom_seeds = generator::read_seed_range("ORACLE_SEEDS");
    let covered = compare_seeds(custom_seeds.clone().unwrap_or(0..150), EngineChoice::Auto);
    let expected = "achieved, add, atomic failure, atomic repair, call, goal, if, message, \
                    pg-rule, pr-rule, print, remove, send, skip, test, update, while";
    assert!(
        custom_seeds.is_some() || covered.iter().eq(expected.split(", ")),
        "covered only {covered:?}"
    );
}

#[test]
fn scryer_engine_matches_oracle_on_generated_programs() {
    compare_seeds(1000..1006, EngineChoice::Scryer);
}

fn compare_seeds(seeds: Range<u64>, engine: EngineChoice) -> BTreeSet<String> {
    seeds.flat_map(|seed| compare_runs(seed, engine)).collect()
}

/// Runs the interpreter and the oracle in lockstep, and returns the kinds of transition covered.
fn compare_runs(seed: u64, engine: EngineChoice) -> BTreeSet<String> {
    let sources = generator::generate_agents(seed);
    let mut system = load_system(&sources, engine);
    let mut prints =
        PrintCollector { by_agent: vec![Vec::new(); sources.len()], wants_details: seed % 2 == 1 };
    let programs: Vec<Program> =
        sources.iter().map(|(_, text)| Program::parse_source(text)).collect();
    let mut agents: Vec<Agent> = sources
        .iter()
        .zip(&programs)
        .map(|((name, _), program)| Agent::new(name, program))
        .collect();
    terms::IS_UNSPECIFIED.set(false);
    let mut previous_states = Vec::new();
    for round in 1..=MAX_ROUNDS {
        let expected_activity = run_round(&mut agents);
        if terms::IS_UNSPECIFIED.get() {
            break;
        }
        let activity = system.step(&mut prints).unwrap();
        let states: Vec<AgentSnapshot> = agents.iter().map(AgentSnapshot::from_oracle).collect();
        for (index, (_, module)) in system.agents().enumerate() {
            let (actual, expected) =
                (AgentSnapshot::from_module(module, &prints.by_agent[index]), &states[index]);
            assert!(
                actual == *expected,
                "seed {seed}, round {round}\n{}\nbefore: {:#?}\nexpected: {expected:#?}\nactual: {actual:#?}",
                sources[index].1,
                previous_states.get(index),
            );
        }
        assert_eq!(activity, expected_activity, "seed {seed}, round {round}");
        if activity == Activity::Idle {
            break;
        }
        previous_states = states;
    }
    agents.into_iter().flat_map(|agent| agent.transition_kinds).collect()
}

fn load_system(sources: &[(&str, String)], engine: EngineChoice) -> System {
    let mut loader = Loader::new(InMemory::from_iter(sources.iter().cloned()));
    let mut load_template = |(name, text): &(&str, String)| {
        let program = loader.load_program(Path::new(name), None).unwrap();
        assert!(!program.has_errors(), "{text}\n{:#?}", loader.diagnostics);
        (Atom::new(name), Arc::new(AgentTemplate::new(program)))
    };
    let templates: Vec<_> = sources.iter().map(&mut load_template).collect();
    let mut system = System::new(loader, None, Settings { engine, ..Settings::default() });
    for (name, template) in templates {
        system.add_agent(name, &template).unwrap();
    }
    system
}

fn run_round(agents: &mut [Agent]) -> Activity {
    let messages: Vec<_> =
        agents.iter_mut().flat_map(|agent| std::mem::take(&mut agent.outbox)).collect();
    for agent in agents.iter_mut() {
        let received = messages.iter().filter(|(receiver, _)| *receiver == Term::atom(agent.name));
        agent.inbox.extend(received.map(|(_, message)| message.clone()));
        agent.run_cycle();
    }
    if agents.iter().any(|agent| agent.has_changed) { Activity::Busy } else { Activity::Idle }
}

/// Half of the runs request detail events, because observation must not affect the results.
struct PrintCollector {
    by_agent: Vec<Vec<String>>,
    wants_details: bool,
}

impl Observer for PrintCollector {
    fn wants_details(&self) -> bool {
        self.wants_details
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        if let Event::Printed(text) = &record.event {
            self.by_agent[record.agent.0 as usize].push(text.clone());
        }
    }
}

/// The compared state of an agent. Plans must be equal up to variable renaming.
#[derive(Debug, PartialEq)]
struct AgentSnapshot {
    prints: Term,
    beliefs: Term,
    goals: Term,
    plans: Vec<Term>,
}

impl AgentSnapshot {
    fn from_module(module: &Module, prints: &[String]) -> AgentSnapshot {
        let goals = module.iter_goals().map(|goal| goal.get_atoms().to_vec());
        let plans =
            module.iter_plans().map(|plan| program::convert_plan(&module.to_plan_syntax(plan).0));
        AgentSnapshot::new(prints, module.get_beliefs().iter_facts(), goals.collect(), plans)
    }

    fn from_oracle(agent: &Agent) -> AgentSnapshot {
        let facts =
            agent.clauses.iter().filter(|clause| prolog::split_clause(clause).1 == Term::TRUE);
        let plans =
            agent.plans.iter().map(|plan| terms::fold_arithmetic(&Term::list(plan.steps.clone())));
        AgentSnapshot::new(&agent.prints, facts, agent.goals.clone(), plans)
    }

    fn new<'a>(
        prints: &[String],
        facts: impl Iterator<Item = &'a Term>,
        goals: Vec<Vec<Term>>,
        plans: impl Iterator<Item = Term>,
    ) -> AgentSnapshot {
        let mut facts: Vec<Term> = facts.cloned().collect();
        facts.sort_by_key(|fact| fact.parts().unwrap().0.to_string());
        AgentSnapshot {
            prints: Term::list(prints.iter().map(|text| Term::atom(text))),
            beliefs: Term::list(facts),
            goals: Term::list(goals.into_iter().map(Term::list)),
            plans: plans.map(|plan| plan.renumbered()).collect(),
        }
    }
}
