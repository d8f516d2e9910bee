//! Fuzzes the interpreter. Any program that loads must run, and must reach the same state in a
//! replay of its trace, without a recorder, and with the Scryer engine.

use std::path::Path;

use duapl::agent::AbortReason;
use duapl::internal::beliefs::{EngineChoice, QueryAbort};
use duapl::runtime::{Prints, State, Stop, drive};
use duapl::trace::{Reader, Recorder, Replay};

use super::bundle::Bundle;
use super::limiter::{LIMITS, RunLimiter};
use super::{FuzzTarget, check_diagnostics};
use crate::generator;

pub const TARGET: FuzzTarget = FuzzTarget {
    generate_seeds,
    check_input: |input| Bundle::from_bytes(input).iter().for_each(check_bundle),
};

fn generate_seeds(root: &Path) -> Vec<Vec<u8>> {
    let bundles = Bundle::collect_bundles(root, &[".2apl", ".3apl", ".mas"]);
    bundles.iter().map(Bundle::to_bytes).chain((0..30).map(generate_input)).collect()
}

/// Returns a generated system, encoded as a bundle.
pub fn generate_input(seed: u64) -> Vec<u8> {
    let mut files = if seed.is_multiple_of(2) {
        generator::generate_files(seed)
    } else {
        generator::generate_extended_files(seed)
    };
    files.rotate_right(1);
    Bundle(files).to_bytes()
}

pub fn check_bundle(bundle: &Bundle) {
    let Some((trace, state)) = record_trace(bundle) else { return };
    let (mut reader, mut replay) = (Reader::new(&trace[..]).unwrap(), Replay::default());
    while let Some(round) = reader.next_round().unwrap() {
        replay.apply(&round).unwrap();
    }
    assert_eq!(replay.state(), state);
    if is_complete(&state) {
        let unobserved = run_without_recorder(bundle, EngineChoice::Auto);
        assert!(!is_complete(&unobserved) || unobserved == state, "{unobserved:?}\n{state:?}");
    }
    // Scryer is slow, so it runs only a sample of the programs.
    if is_complete(&state) && trace.len().is_multiple_of(8) {
        let scryer_state = run_without_recorder(bundle, EngineChoice::Scryer);
        assert!(
            !is_complete(&scryer_state) || scryer_state == state,
            "{scryer_state:?}\n{state:?}"
        );
    }
}

/// Incomplete runs are not comparable: engines count inferences differently, and timeouts vary.
fn is_complete(state: &State) -> bool {
    !["limit", "interrupted"].contains(&state.stop.as_str())
}

fn run_without_recorder(bundle: &Bundle, engine: EngineChoice) -> State {
    let (mut limiter, mut prints) = (RunLimiter::new(), Prints::default());
    limiter.setup.settings.engine = engine;
    let mut system = bundle.load_project().start(&limiter.setup, &mut Vec::new()).unwrap();
    let stop = drive(&mut system, LIMITS, &mut prints, |_, _| None);
    State::new(&system, &stop, &prints)
}

/// Returns the trace and the final state, or `None` if `bundle` does not start.
pub fn record_trace(bundle: &Bundle) -> Option<(Vec<u8>, State)> {
    let project = Some(bundle.load_project())
        .filter(|project| !project.has_errors() && RunLimiter::accepts_project(project))?;
    let limiter = RunLimiter::new();
    let mut system = project.start(&limiter.setup, &mut Vec::new())?;
    let recorder = Recorder::new(Vec::new(), &system, project.entry);
    let mut observers = (recorder, (Prints::default(), limiter));
    let stop = drive(&mut system, LIMITS, &mut observers, |_, _| None);
    if let Stop::Aborted(halt) = &stop {
        assert!(!matches!(halt.reason, AbortReason::Query(QueryAbort::EngineFailure(_))), "{halt}");
        check_diagnostics(&[halt.diagnostic()], system.files());
    }
    let (recorder, (prints, _)) = observers;
    Some((recorder.finish(&stop).unwrap(), State::new(&system, &stop, &prints)))
}
