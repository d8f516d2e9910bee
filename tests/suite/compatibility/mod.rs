//! Files and Rust programs written for release 0.1.0 still work.

mod api;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{ROOT, TempProject, run_duapl};

/// The name of each stored trace and state, with the arguments of `duapl run` that wrote them.
const STORED_RUNS: [(&str, &[&str]); 6] = [
    ("workshop", &["workshop.mas"]),
    ("courier", &["courier.3apl", "--seed", "7"]),
    ("custom-cycle", &["rover.2apl", "--cycle", "cycle.toml"]),
    ("max-cycles", &["rover.2apl", "--max-cycles", "3"]),
    ("limit", &["endless.2apl", "--max-inferences", "1000"]),
    ("halt", &["halting.2apl"]),
];

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(ROOT).join("tests/fixtures/release-0.1.0").join(name)
}

fn read_stored_json(name: &str) -> Value {
    let text = fs::read_to_string(get_fixture_path(&format!("output/{name}.json"))).unwrap();
    serde_json::from_str(&text).unwrap()
}

fn run_and_parse_json(directory: &str, arguments: &[&str]) -> Value {
    let output = run_duapl(&get_fixture_path(directory), arguments);
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{arguments:?}: {output:?}"))
}

/// Asserts that `actual` has every key of `expected` with the same value. It may have more keys.
fn assert_json_extends(actual: &Value, expected: &Value, path: &str) {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            for (key, expected) in expected {
                let actual = actual.get(key).unwrap_or_else(|| panic!("{path}.{key} is missing"));
                assert_json_extends(actual, expected, &format!("{path}.{key}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_json_extends(actual, expected, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[test]
fn stored_traces_replay_to_their_stored_states() {
    for (name, _) in STORED_RUNS {
        let state = run_and_parse_json("output", &["replay", &format!("{name}.jsonl")]);
        assert_json_extends(&state, &read_stored_json(name), name);
    }
}

#[test]
fn stored_traces_open_as_logs_and_inspector_pages() {
    for (name, _) in STORED_RUNS {
        let trace_path = get_fixture_path(&format!("output/{name}.jsonl"));
        let (trace_path, project) = (trace_path.to_str().unwrap(), TempProject::with_files(&[]));
        let log = project.run_duapl(&["replay", trace_path, "--log"]);
        assert!(log.status == 0 && log.stdout.contains("plan 1"), "{log:?}");
        let export = project.run_duapl(&["inspect", trace_path, "--html", "run.html"]);
        assert!(
            export.status == 0 && project.read_file("run.html").contains("plan 1"),
            "{export:?}"
        );
    }
}

#[test]
fn stored_programs_and_cycle_files_produce_their_stored_states() {
    for (name, arguments) in STORED_RUNS {
        let state = run_and_parse_json("programs", &[&["run", "--state", "-"], arguments].concat());
        assert_json_extends(&state, &read_stored_json(name), name);
    }
}

#[test]
fn stored_test_file_passes() {
    let output = run_duapl(&get_fixture_path("programs"), &["test", "all-keys.test.toml"]);
    assert!(output.status == 0 && output.stdout.contains("5 passed; 0 failed"), "{output:?}");
}

#[test]
fn compare_json_keeps_its_keys_and_values() {
    for (name, arguments) in [
        ("compare-seeds", &["--seeds", "2"][..]),
        ("compare-orders", &["--all-orders", "--cycle", "3apl"]),
    ] {
        let arguments = [&["compare", "courier.3apl", "--json"], arguments].concat();
        assert_json_extends(
            &run_and_parse_json("programs", &arguments),
            &read_stored_json(name),
            name,
        );
    }
}
