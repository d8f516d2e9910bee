//! Distributed runs. The tests that need `nats-server` are ignored by default.

#[cfg(all(feature = "nats", unix))]
mod discovery;
#[cfg(all(feature = "nats", unix))]
mod faults;
#[cfg(all(feature = "nats", unix))]
mod gateway;
mod in_memory;
#[cfg(all(feature = "nats", unix))]
mod processes;
#[cfg(all(feature = "nats", unix))]
mod results;
#[cfg(all(feature = "nats", unix))]
mod server;

use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Returns each `main.mas` file under `tests`, with the cycle name from its `expect.json`.
fn find_system_files() -> Vec<(PathBuf, Option<String>)> {
    let files = walkdir::WalkDir::new(Path::new(ROOT).join("tests")).sort_by_file_name();
    let files = files.into_iter().map(|entry| entry.unwrap().into_path());
    let with_cycle = |path: PathBuf| {
        let expected = std::fs::read_to_string(path.with_file_name("expect.json")).ok();
        let expected: serde_json::Value =
            expected.and_then(|text| text.parse().ok()).unwrap_or_default();
        (path, expected["cycle"].as_str().map(String::from))
    };
    let systems = Vec::from_iter(files.filter(|path| path.ends_with("main.mas")).map(with_cycle));
    assert!(systems.len() > 40);
    systems
}
