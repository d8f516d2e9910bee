//! Runs the programs of `tests/cases`, whose format is in `tests/cases/README.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

use crate::support::{TempProject, build_command};

/// Defines two tests for each directory of cases, one for each engine.
macro_rules! define_case_tests {
    ($($(#[$attribute:meta])* $name:ident: $directory:literal,)*) => {$(
        mod $name {
            #[test]
            $(#[$attribute])*
            fn cases_pass_on_auto_engine() {
                super::check_directory($directory, "auto");
            }

            #[test]
            $(#[$attribute])*
            fn cases_pass_on_scryer() {
                super::check_directory($directory, "scryer");
            }
        }
    )*};
}

define_case_tests! {
    blockworld: "blockworld",
    cycles: "cycles",
    environments: "environments",
    extensions: "extensions",
    prolog: "prolog",
    three_apl: "3apl",
    two_apl: "2apl",
}

/// Far longer than any case needs. Turns a hang into a failure that names the case.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expectation {
    about: String,
    source: String,
    max_cycles: Option<u64>,
    cycle: Option<String>,
    error: Option<ExpectedError>,
    #[serde(default)]
    agents: BTreeMap<String, BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
struct ExpectedError {
    line: Option<u32>,
}

fn check_directory(directory: &str, engine: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(directory);
    let mut cases: Vec<PathBuf> =
        fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    cases.retain(|case| case.is_dir());
    cases.sort();
    assert!(!cases.is_empty());
    let failures: Vec<String> = (cases.iter())
        .filter_map(|case| {
            let text = fs::read_to_string(case.join("expect.json")).unwrap();
            let expected: Expectation = serde_json::from_str(&text).unwrap();
            let problem = check_case(case, &expected, engine).err()?;
            let Expectation { about, source, .. } = expected;
            Some(format!("{}: {about} ({source})\n  {problem}", case.display()))
        })
        .collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}

fn check_case(case: &Path, expected: &Expectation, engine: &str) -> Result<(), String> {
    let output_directory = TempProject::with_files(&[]);
    let status = run_case(case, expected, engine, output_directory.get_path())?;
    let stderr = output_directory.read_file("stderr");
    match (&expected.error, status) {
        (None, Some(0)) => {
            let state: Value =
                serde_json::from_str(&output_directory.read_file("state.json")).unwrap();
            check_agents(&state["agents"], expected)
        }
        (Some(ExpectedError { line: Some(line) }), Some(2))
            if !has_location_on_line(&stderr, *line) =>
        {
            Err(format!("expected an error at line {line}, got: {stderr}"))
        }
        (Some(_), Some(2)) => Ok(()),
        _ => Err(format!("exit status {status:?}: {stderr}")),
    }
}

fn run_case(
    case: &Path,
    expected: &Expectation,
    engine: &str,
    output_directory: &Path,
) -> Result<Option<i32>, String> {
    let entries = ["main.mas", "main.2apl", "main.3apl"];
    let entry = entries
        .into_iter()
        .find(|name| case.join(name).exists())
        .ok_or("the case has no main.mas, main.2apl or main.3apl")?;
    let max_rounds = expected.max_cycles.unwrap_or(200).to_string();
    let mut child =
        build_command(case, &["run", entry, "--engine", engine, "--max-cycles", &max_rounds])
            .args(expected.cycle.iter().flat_map(|cycle| ["--cycle", cycle]))
            .arg("--state")
            .arg(output_directory.join("state.json"))
            .stdout(Stdio::null())
            .stderr(fs::File::create(output_directory.join("stderr")).unwrap())
            .spawn()
            .unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    let status = child.wait().unwrap();
    if start.elapsed() < TIMEOUT {
        Ok(status.code())
    } else {
        Err(format!("timed out after {TIMEOUT:?}"))
    }
}

/// Whether `stderr` contains a location `file.extension:line:column` with this `line`.
fn has_location_on_line(stderr: &str, line: u32) -> bool {
    stderr.split_whitespace().any(|word| match word.split(':').collect::<Vec<_>>()[..] {
        [file, row, column, ..] => {
            file.contains('.') && row.parse() == Ok(line) && column.parse::<u32>().is_ok()
        }
        _ => false,
    })
}

fn check_agents(agents: &Value, expected: &Expectation) -> Result<(), String> {
    if expected.agents.is_empty() {
        return Err("`agents` in expect.json is empty".into());
    }
    let sort_items = |list: &Value| {
        let mut items = list.as_array().unwrap().clone();
        items.sort_by_key(Value::to_string);
        Value::from(items)
    };
    for (name, keys) in &expected.agents {
        let agent = agents.get(name).ok_or(format!("the state has no agent `{name}`"))?;
        for (key, expected_value) in keys {
            let (expected_value, actual_value) = match key.as_str() {
                "beliefs" => (sort_items(expected_value), sort_items(&agent[key])),
                "plans" => (expected_value.clone(), agent[key].as_array().unwrap().len().into()),
                _ => (expected_value.clone(), agent[key].clone()),
            };
            if actual_value != expected_value {
                return Err(format!("{name}.{key}: expected {expected_value}, got {actual_value}"));
            }
        }
    }
    Ok(())
}
