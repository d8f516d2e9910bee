//! Seeded property tests: printing and parsing round-trip, and no input causes a panic.

use proptest::array::{uniform3, uniform5};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::programs::{TEXT_MAS, THREE_APL, TWO_APL, XML};
use super::*;

const NAMES: &[&str] = &[
    "a", "b1", "A b", "it's\n\\", "é", "", "[]", "{}", ".", ",", "|", ";", "!", "-", "+", "*", "/",
    "^", "**", "=", "<", "is", "mod", ":-", "->", "\\+", "\\", "not", "table", "//", "/*", "and",
    "end", "if", "print", "adopta", "goals", "true", "\r\0", "~", "wait", "retry",
];

fn generate_name() -> impl Strategy<Value = Symbol> {
    select(NAMES).prop_map(Symbol::new)
}

/// Generates terms whose only variable has index 0.
fn generate_term() -> BoxedStrategy<Term> {
    let leaf = prop_oneof![
        4 => generate_name().prop_map(Term::from),
        2 => (-2..3_i64).prop_map(Term::Integer),
        1 => any::<i128>().prop_map(|value| Term::big(value.into())),
        1 => proptest::num::f64::NORMAL.prop_map(Term::float),
        1 => Just(Term::Variable(0)),
    ];
    let compound = |inner: BoxedStrategy<Term>| {
        prop_oneof![
            5 => (generate_name(), vec(inner.clone(), 1..3))
                .prop_map(|(name, parts)| Term::compound(name, parts)),
            1 => vec(inner, 0..3).prop_map(Term::list),
        ]
    };
    leaf.prop_recursive(4, 24, 2, compound).boxed()
}

fn with_default_span<T>(value: T) -> Spanned<T> {
    Spanned { value, span: Span::default() }
}

fn generate_atom() -> BoxedStrategy<Term> {
    (generate_name(), vec(generate_term(), 0..3))
        .prop_map(|(name, parts)| Term::compound(name, parts))
        .boxed()
}

fn generate_goal() -> impl Strategy<Value = AstGoal> {
    vec(generate_atom().prop_map(with_default_span), 1..3)
}

fn generate_query() -> impl Strategy<Value = AstQuery> {
    let literal = generate_atom().prop_map(|atom| AstQuery::Literal(with_default_span(atom)));
    literal.prop_recursive(3, 6, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|query| AstQuery::Not(Box::new(query))),
            vec(inner.clone(), 2..4).prop_map(AstQuery::And),
            vec(inner, 2..4).prop_map(AstQuery::Or),
        ]
    })
}

fn build_test_part(module: Option<Symbol>, kind: TestKind, query: AstQuery) -> AstTestPart {
    AstTestPart { module, kind, query, span: Span::default() }
}

fn generate_module(language: Language) -> impl Strategy<Value = Option<Symbol>> {
    any::<bool>().prop_flat_map(move |has_module| {
        generate_name()
            .prop_map(move |name| (has_module && language == Language::TwoApl).then_some(name))
    })
}

/// Returns strategies for any test, and for a test that is valid as a condition.
fn generate_tests(language: Language) -> (BoxedStrategy<AstTest>, BoxedStrategy<AstTest>) {
    let belief = (generate_module(language), generate_query())
        .prop_map(|(module, query)| build_test_part(module, TestKind::Belief, query));
    let belief = belief.boxed();
    let kinds = select(&[TestKind::Goal, TestKind::ExactGoal][..]);
    let goal =
        (generate_module(language), kinds, generate_goal()).prop_map(|(module, kind, goal)| {
            build_test_part(module, kind, parser::query::convert_goal_to_query(goal))
        });
    let either = prop_oneof![belief.clone(), goal];
    match language {
        Language::TwoApl => (vec(either.clone(), 1..3).boxed(), vec(either, 1..3).boxed()),
        Language::ThreeApl => (vec(either, 1).boxed(), vec(belief, 1).boxed()),
    }
}

fn generate_action(language: Language) -> BoxedStrategy<AstStepKind> {
    let operations =
        select(&[GoalOperation::AdoptLast, GoalOperation::Drop, GoalOperation::DropSubgoals][..]);
    let shared = prop_oneof![
        Just(AstStepKind::Skip),
        generate_term().prop_map(AstStepKind::Print),
        generate_atom().prop_map(AstStepKind::Call),
        vec(generate_term(), 0..3)
            .prop_map(|parts| AstStepKind::Update(Term::compound(Symbol::new("Go"), parts))),
        generate_tests(language).0.prop_map(AstStepKind::Test),
        (generate_module(language), operations, generate_goal())
            .prop_map(|(module, operation, goal)| AstStepKind::Goal { module, operation, goal }),
        uniform3(generate_term()).prop_map(|[to, performative, content]| {
            parser::plan::build_default_send(&to, &performative, &content)
        }),
        (generate_name(), generate_atom(), 0..i64::from(language == Language::TwoApl) + 1)
            .prop_map(|(environment, action, timeout)| {
                AstStepKind::External {
                    environment,
                    action,
                    result: Term::Variable(0),
                    timeout: timeout.into(),
                }
            }),
    ];
    if language == Language::ThreeApl {
        return shared.boxed();
    }
    let effect = (any::<bool>(), generate_atom())
        .prop_map(|(is_addition, atom)| AstEffect { is_addition, atom: with_default_span(atom) });
    prop_oneof![
        8 => shared,
        1 => generate_atom().prop_map(AstStepKind::Add),
        1 => generate_atom().prop_map(AstStepKind::Remove),
        1 => uniform5(generate_term()).prop_map(AstStepKind::Send),
        1 => (generate_name(), generate_name())
            .prop_map(|(file, module)| AstStepKind::Create { file, module }),
        1 => (generate_name(), generate_name())
            .prop_map(|(original, module)| AstStepKind::Clone { original, module }),
        1 => generate_term().prop_map(AstStepKind::Pause),
        1 => generate_atom().prop_map(|call| AstStepKind::Retry(call, Vec::new())),
        1 => (generate_tests(language).0, proptest::option::of(generate_term()))
            .prop_map(|(test, timeout)| AstStepKind::WaitUntil(test, timeout)),
        1 => (generate_query(), 0..3_usize, proptest::option::of(generate_term()))
            .prop_map(|(query, count, result)| {
                let using = vec![with_default_span(Symbol::new("Go")); count];
                let goal = vec![build_test_part(None, TestKind::Belief, query)];
                AstStepKind::Search { goal, using, result }
            }),
        1 => generate_name().prop_map(AstStepKind::Release),
        1 => (generate_name(), generate_tests(language).0)
            .prop_map(|(module, test)| AstStepKind::Execute(module, test)),
        1 => (generate_name(), vec(effect, 1..3))
            .prop_map(|(module, effects)| AstStepKind::UpdateBeliefs(module, effects)),
    ]
    .boxed()
}

fn generate_plan(language: Language) -> impl Strategy<Value = AstPlan> {
    let step = generate_action(language).prop_recursive(3, 10, 3, move |inner| {
        let plan = vec(inner.prop_map(with_default_span), 1..3).boxed();
        let branches = || vec(plan.clone(), 2..4);
        let language_specific = match language {
            Language::TwoApl => prop_oneof![
                plan.clone().prop_map(AstStepKind::Atomic),
                branches().prop_map(AstStepKind::Fork),
                (generate_tests(language).0, plan.clone())
                    .prop_map(|(test, body)| AstStepKind::Maintain(test, body)),
            ]
            .boxed(),
            Language::ThreeApl => prop_oneof![
                branches().prop_map(AstStepKind::Choice),
                branches().prop_map(AstStepKind::Parallel)
            ]
            .boxed(),
        };
        let condition = generate_tests(language).1;
        prop_oneof![
            language_specific,
            (condition.clone(), plan.clone())
                .prop_map(|(test, body)| AstStepKind::While(test, body)),
            (condition, plan.clone(), proptest::option::of(plan))
                .prop_map(|(test, then, otherwise)| AstStepKind::If(test, then, otherwise)),
        ]
    });
    vec(step.prop_map(with_default_span), 1..4)
}

/// Returns the `Debug` text of `plan` without span offsets.
fn format_without_spans(plan: &AstPlan) -> String {
    let text = format!("{plan:?}");
    text.split("Span {")
        .map(|part| {
            part.split_once("end: ").map_or(part, |(_, rest)| {
                rest.trim_start_matches(|digit: char| digit.is_ascii_digit())
            })
        })
        .collect()
}

fn assert_round_trip(language: Language, plan: &AstPlan) {
    let text = Printer { language, names: &[Symbol::new("X")] }.format_plan(plan);
    let parsed = parse_plan(language, FILE, &text).expect(&text);
    assert_eq!(format_without_spans(&parsed.body), format_without_spans(plan), "{text}");
}

const SAMPLES: &[(&str, &str)] = &[
    ("a.2apl", TWO_APL),
    ("a.3apl", THREE_APL),
    ("a.mas", XML),
    ("a.mas", TEXT_MAS),
    ("a.pl", ":- op(200, xf, kg).\np([a|T], 0'a, 'b\\n', -1.5e3) :- \\+ q(T), {2 kg} ; !.\n"),
];

const FRAGMENTS: &[&str] = &[
    "",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "\\",
    ",",
    ";",
    ".",
    "|",
    "<-",
    ":",
    ":-",
    "/*",
    "//",
    "\n",
    "\r",
    "é",
    "\u{feff}",
    "\0",
    "X",
    "not ",
    "else ",
    "END ",
    "goals:",
    "GOALBASE{",
    "<",
    ">",
    "0'",
    "@",
    "!",
    "?",
    "-",
    "9e999",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(2008),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn written_terms_round_trip(terms in vec(generate_term(), 10)) {
        for term in terms {
            prop_assert_eq!(read_term(&term.to_string()), term);
        }
    }

    #[test]
    fn printed_two_apl_plans_round_trip(plan in generate_plan(Language::TwoApl)) {
        assert_round_trip(Language::TwoApl, &plan);
    }

    #[test]
    fn printed_three_apl_plans_round_trip(plan in generate_plan(Language::ThreeApl)) {
        assert_round_trip(Language::ThreeApl, &plan);
    }

    #[test]
    fn mutated_text_produces_spans_within_bounds(
        edits in vec((any::<Index>(), 0..6_usize, select(FRAGMENTS)), 1..6),
        max_length in 1..2000_usize,
    ) {
        for (path, sample) in SAMPLES {
            let mut text = sample.to_string();
            for (index, removed_length, fragment) in &edits {
                let start = text.floor_char_boundary(index.index(text.len()));
                let end = text.floor_char_boundary(start + removed_length);
                text.replace_range(start..end, fragment);
            }
            text.truncate(text.floor_char_boundary(max_length));
            let diagnostics = collect_diagnostics(path, &text);
            for label in diagnostics.iter().flat_map(|diagnostic| &diagnostic.labels) {
                prop_assert!(text.get(label.span.to_range()).is_some());
            }
            let output = render_diagnostics(path, &text);
            prop_assert!(output.is_empty() || output.contains(path));
        }
    }
}
