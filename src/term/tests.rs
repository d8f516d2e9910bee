//! Compares unification with the textbook algorithm on generated terms.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Bindings, Pattern, Symbol, Term};

const VARIABLE_COUNT: u32 = 4;

/// Returns a configuration with a fixed seed, so that every run tests the same cases.
pub(crate) fn create_seeded_config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn generate_term() -> impl Strategy<Value = Term> {
    let constants = vec![Term::NIL, Term::atom("a"), Term::Integer(1), Term::float(1.5)];
    let leaf = prop_oneof![
        3 => (0..VARIABLE_COUNT).prop_map(Term::Variable),
        1 => prop::sample::select(constants),
    ];
    leaf.prop_recursive(3, 12, 2, |part| {
        prop_oneof![
            prop::collection::vec(part.clone(), 1..3)
                .prop_map(|arguments| Term::compound(Symbol::new("f"), arguments)),
            (prop::collection::vec(part.clone(), 1..3), part)
                .prop_map(|(items, tail)| Term::list_with_tail(items, tail)),
        ]
    })
}

/// Applies the most general unifier of `left` and `right`, computed by substitution, to `template`.
pub(crate) fn apply_reference_unifier(left: &Term, right: &Term, template: &Term) -> Option<Term> {
    let (mut equations, mut template) = (vec![[left.clone(), right.clone()]], template.clone());
    while let Some(equation) = equations.pop() {
        match equation {
            [left, right] if left == right => {}
            [Term::Variable(variable), value] | [value, Term::Variable(variable)] => {
                let mut occurs = false;
                value.for_each_variable(&mut |other| occurs |= other == variable);
                (!occurs).then_some(())?;
                let mut replace =
                    |index| if index == variable { value.clone() } else { Term::Variable(index) };
                for term in equations.iter_mut().flatten().chain([&mut template]) {
                    *term = term.substitute(&mut replace);
                }
            }
            [left, right] => {
                (left.functor()? == right.functor()?).then_some(())?;
                let pairs = left.arguments().iter().zip(right.arguments());
                equations.extend(pairs.map(|(left, right)| [left.clone(), right.clone()]));
            }
        }
    }
    Some(template.renumbered())
}

/// Asserts that `unify` finds the most general unifier, and that undoing it unbinds every variable.
fn assert_unification(left: &Term, right: &Term, unify: impl FnOnce(&mut Bindings) -> bool) {
    let (mut bindings, variables) =
        (Bindings::default(), Term::list((0..VARIABLE_COUNT).map(Term::Variable)));
    bindings.allocate_cells(VARIABLE_COUNT);
    let mark = bindings.create_mark();
    let actual = unify(&mut bindings).then(|| bindings.detach_term(&variables));
    assert_eq!(actual, apply_reference_unifier(left, right, &variables));
    bindings.undo_to_mark(mark);
    assert_eq!(bindings.resolve_term(&variables), variables);
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn unification_matches_the_reference(left in generate_term(), right in generate_term()) {
        assert_unification(&left, &right, |bindings| bindings.unify_terms(&left, &right));
    }

    #[test]
    fn pattern_matching_agrees_with_unification(left in generate_term(), right in generate_term()) {
        let pattern = Pattern::new(&left);
        assert_unification(&left, &right, |bindings| {
            !pattern.excludes_term(&right) && bindings.match_pattern(&pattern, 0, &right)
        });
    }
}
