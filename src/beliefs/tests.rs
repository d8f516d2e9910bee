//! Compares the belief base with a list model under generated updates.

use proptest::prelude::*;

use super::{BeliefBase, CompiledQuery, EngineChoice, InsertPosition, QueryEngine, SolutionStream};
use crate::diagnostic::Span;
use crate::term::tests::{apply_reference_unifier, create_seeded_config};
use crate::term::{Functor, Symbol, Term};

#[derive(Clone, Debug)]
enum Operation {
    Add(Term, bool),
    Remove(Term),
    Query(Term),
    /// Shares the tables and keeps a clone, as a new agent of the same program does.
    Share,
}

/// Generates `p/3` atoms. An argument is a variable with probability `variable_weight / 30`.
fn generate_atom(variable_weight: u32) -> impl Strategy<Value = Term> {
    let wrap_term = |value| Term::compound(Symbol::new("f"), [value]);
    let argument = prop_oneof![
        variable_weight => (0..2u32).prop_map(Term::Variable),
        30 - variable_weight => (0..3i64).prop_map(Term::Integer),
    ];
    let argument = (argument, prop::bool::weighted(0.1))
        .prop_map(move |(value, is_wrapped)| if is_wrapped { wrap_term(value) } else { value });
    prop::collection::vec(argument, 3)
        .prop_map(|arguments| Term::compound(Symbol::new("p"), arguments).renumbered())
}

fn generate_operation() -> impl Strategy<Value = Operation> {
    prop_oneof![
        20 => (generate_atom(1), prop::bool::weighted(0.2)).prop_map(|(fact, is_front)| Operation::Add(fact, is_front)),
        10 => generate_atom(10).prop_map(Operation::Remove),
        10 => generate_atom(15).prop_map(Operation::Query),
        1 => Just(Operation::Share),
    ]
}

/// Returns `pattern` after unification with a renamed copy of `fact`.
fn instantiate_pattern(pattern: &Term, fact: &Term) -> Option<Term> {
    apply_reference_unifier(
        pattern,
        &fact.substitute(&mut |variable| Term::Variable(variable + 10)),
        pattern,
    )
}

fn collect_solutions(goal: &Term, beliefs: &mut BeliefBase, engine: &mut QueryEngine) -> Vec<Term> {
    let query = CompiledQuery::new(goal, Span::default(), &mut Into::into);
    let mut stream = SolutionStream::new(&query, 0, beliefs, engine);
    let (mark, mut instances) = (engine.bindings.create_mark(), Vec::new());
    while stream.bind_next_solution(&query, 0, beliefs, None, engine).unwrap() {
        instances.push(engine.bindings.detach_term(goal));
        engine.bindings.undo_to_mark(mark);
    }
    instances
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn belief_base_matches_a_list_model(operations in prop::collection::vec(generate_operation(), 0..200)) {
        let (mut beliefs, mut model) = (BeliefBase::default(), Vec::<Term>::new());
        let mut engine = QueryEngine::new(EngineChoice::Auto, 1_000_000, Default::default());
        engine.bindings.allocate_cells(2);
        let (predicate, mut snapshots) = (Functor::new("p", 3).into(), Vec::new());
        for operation in operations {
            match operation {
                Operation::Add(fact, is_front) => {
                    let (is_new, position) = (!model.contains(&fact), if is_front { InsertPosition::Front } else { InsertPosition::Back });
                    if is_new {
                        model.insert(if is_front { 0 } else { model.len() }, fact.clone());
                    }
                    prop_assert_eq!(beliefs.add_fact(predicate, fact, position), Ok(is_new));
                }
                Operation::Remove(pattern) => {
                    let found = model.iter().position(|fact| instantiate_pattern(&pattern, fact).is_some());
                    let removed = beliefs.remove_fact(predicate, &pattern, &mut engine.bindings);
                    let removed = removed.map(|clause| clause.get_head().clone());
                    prop_assert_eq!(removed, found.map(|index| model.remove(index)));
                }
                Operation::Query(goal) => {
                    let expected = Vec::from_iter(model.iter().filter_map(|fact| instantiate_pattern(&goal, fact)));
                    prop_assert_eq!(collect_solutions(&goal, &mut beliefs, &mut engine), expected);
                }
                Operation::Share => {
                    beliefs.share_tables();
                    snapshots.push((beliefs.clone(), model.clone()));
                }
            }
        }
        snapshots.push((beliefs, model));
        for (beliefs, model) in snapshots {
            prop_assert_eq!(Vec::from_iter(beliefs.iter_facts().cloned()), model);
        }
    }
}
