//! Invariants that must hold for any input. The `fuzz` package runs these targets under libFuzzer.
//! Here each target runs on a sample of its seeds, as a smoke test.

mod bundle;
pub mod frames;
mod limiter;
pub mod programs;
#[cfg(unix)]
pub mod protocol;
pub mod runs;
pub mod systems;
pub mod traces;

use std::path::Path;

use duapl::diagnostic::{Diagnostic, SourceMap};

/// The seeds and the check for one input format.
pub struct FuzzTarget {
    /// Generates valid inputs from the repository at the given root directory.
    pub generate_seeds: fn(&Path) -> Vec<Vec<u8>>,
    /// Panics if duapl mishandles the input.
    pub check_input: fn(&[u8]),
}

/// Asserts that each label lies within its file, and renders a sample as text and JSON.
fn check_diagnostics(diagnostics: &[Diagnostic], files: &SourceMap) {
    for diagnostic in diagnostics {
        for label in &diagnostic.labels {
            let marked = files.file(label.span.file).text.get(label.span.to_range());
            assert!(marked.is_some(), "a label span is outside its file: {diagnostic:?}");
        }
    }
    for diagnostic in diagnostics.iter().take(5) {
        diagnostic.render(files, false);
        diagnostic.to_json(files);
    }
}

#[test]
fn targets_accept_complete_and_truncated_seeds() {
    let targets = [frames::TARGET, programs::TARGET, runs::TARGET, systems::TARGET, traces::TARGET];
    #[cfg(unix)]
    let targets = targets.into_iter().chain([protocol::TARGET]);
    for target in targets {
        let seeds = (target.generate_seeds)(env!("CARGO_MANIFEST_DIR").as_ref());
        assert!(!seeds.is_empty());
        for seed in seeds.iter().step_by(seeds.len().div_ceil(3)) {
            (target.check_input)(seed);
            (target.check_input)(&seed[..seed.len() * 2 / 3]);
        }
    }
}
