//! Checks that sleeping, rule indexes and round skipping produce the same events as evaluating
//! every agent, rule and plan in every round.
//!
//! `SLEEPING_SEEDS=5000..90000 cargo test --test suite sleeping` tests another range of seeds.

use std::collections::BTreeSet;

use duapl::cycle::Cycle;
use duapl::diagnostic::SourceMap;
use duapl::internal::trace::Entry;
use duapl::program::InMemory;
use duapl::runtime::{Limits, Prints, Project, Setup, State, Threads, drive};
use duapl::system::{Observer, Record, System};
use serde_json::{Value, json};

use crate::generator;

const MAX_ROUNDS: u64 = 30;
const CYCLES: [&str; 4] = ["2apl", "3apl", "events-first", "one-at-a-time"];

#[test]
fn sleeping_matches_exhaustive_evaluation_on_generated_programs() {
    let custom_seeds = generator::read_seed_range("SLEEPING_SEEDS");
    let mut covered = BTreeSet::new();
    for seed in custom_seeds.clone().unwrap_or(0..150) {
        let files = if seed % 5 == 0 {
            generator::generate_files(seed)
        } else {
            generator::generate_extended_files(seed)
        };
        let expected = record_trace(&files, seed, true, System::disable_sleeping);
        assert_traces_equal(&files, seed, &expected, &record_trace(&files, seed, true, |_| {}));
        let threads = Threads::exactly(2 + seed as usize % 2);
        let threaded =
            record_trace(&files, seed, true, |system| system.set_workers(Box::new(threads)));
        assert_traces_equal(&files, seed, &expected, &threaded);
        // Without detail events, other code paths run, and only the final state is comparable.
        let unobserved = record_trace(&files, seed, false, |_| {});
        assert_eq!(unobserved.last(), expected.last(), "seed {seed}");
        covered
            .extend(expected.iter().filter_map(|line| line[2]["event"].as_str().map(String::from)));
    }
    let required = "broadcast goal-resumed goal-rule-applied goal-suspended plan-found plan-revised \
                  spawned stopped try-failed waiting";
    assert!(
        custom_seeds.is_some() || required.split(' ').all(|kind| covered.contains(kind)),
        "only {covered:?}"
    );
}

/// Returns each event with its round and module, followed by the final state.
fn record_trace(
    files: &[(String, String)],
    seed: u64,
    wants_details: bool,
    prepare: impl FnOnce(&mut System),
) -> Vec<Value> {
    let project = Project::load(InMemory::from_iter(files.iter().cloned()), "main.mas".as_ref());
    let cycle = Cycle::preset(CYCLES[seed as usize % CYCLES.len()]);
    let mut diagnostics = Vec::new();
    let system = project.start(&Setup { cycle, ..Setup::default() }, &mut diagnostics);
    let mut system = system.unwrap_or_else(|| panic!("{}\n{diagnostics:#?}", format_files(files)));
    prepare(&mut system);
    let mut observers = (
        EventCollector { lines: Vec::new(), errors: BTreeSet::new(), wants_details },
        Prints::default(),
    );
    let stop =
        drive(&mut system, Limits { max_rounds: Some(MAX_ROUNDS) }, &mut observers, |_, _| None);
    let (EventCollector { mut lines, .. }, prints) = observers;
    lines.push(json!(State::new(&system, &stop, &prints)));
    lines
}

fn assert_traces_equal(
    files: &[(String, String)],
    seed: u64,
    expected: &[Value],
    actual: &[Value],
) {
    if let Some(index) =
        expected.iter().zip(actual).position(|(expected, actual)| expected != actual)
    {
        let preceding =
            Vec::from_iter(expected[index.saturating_sub(15)..index].iter().map(Value::to_string));
        let (files, preceding) = (format_files(files), preceding.join("\n"));
        panic!(
            "seed {seed}\n{files}\n{preceding}\nexpected: {}\nactual: {}",
            expected[index], actual[index]
        );
    }
}

fn format_files(files: &[(String, String)]) -> String {
    files.iter().map(|(path, text)| format!("% {path}\n{text}")).collect()
}

struct EventCollector {
    lines: Vec<Value>,
    errors: BTreeSet<String>,
    wants_details: bool,
}

impl Observer for EventCollector {
    fn wants_details(&self) -> bool {
        self.wants_details
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        let (module, entry) = (record.module.as_str(), Entry::from(&record.event));
        // A query throws on every evaluation, but only the first error is reported to the user.
        if !matches!(entry, Entry::QueryError { .. })
            || self.errors.insert(format!("{module} {entry:?}"))
        {
            self.lines.push(json!([record.round, module, entry]));
        }
    }
}
