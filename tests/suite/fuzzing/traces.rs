//! Fuzzes trace input to `replay`, the log, playback seeking and the inspector's page.

use std::io::{self, Cursor};
use std::path::Path;

use duapl::internal::debug::Playback;
use duapl::internal::trace::EventLog;
use duapl::trace::{Reader, Replay, TraceError};

use super::bundle::Bundle;
use super::{FuzzTarget, runs};

pub const TARGET: FuzzTarget = FuzzTarget {
    generate_seeds,
    check_input: |input| {
        if replay_trace(input).is_ok() {
            seek_through_trace(input).expect("a trace that replays must be seekable");
            duapl::internal::inspector::render_archive(Cursor::new(input), u64::MAX).ok();
        }
    },
};

fn generate_seeds(root: &Path) -> Vec<Vec<u8>> {
    let bundles = Bundle::collect_bundles(root, &[".2apl", ".3apl", ".mas"]);
    let stride = if cfg!(test) { 100 } else { 1 };
    let traces =
        bundles.iter().step_by(stride).filter_map(|bundle| Some(runs::record_trace(bundle)?.0));
    let fixture = std::fs::read(root.join("tests/fixtures/format-1.jsonl")).unwrap();
    traces.filter(|trace| trace.len() < 8_000).chain([fixture]).collect()
}

fn replay_trace(input: &[u8]) -> Result<(), TraceError> {
    let (mut reader, mut replay) = (Reader::new(input)?, Replay::default());
    let mut log = EventLog::new(io::sink());
    while let Some(round) = reader.next_round()? {
        replay.apply(&round)?;
        for line in &round.lines {
            log.write_entry(
                line.round,
                line.get_module().unwrap_or_default(),
                &line.entry,
                reader.files(),
            );
        }
    }
    serde_json::to_writer(io::sink(), &replay.state()).unwrap();
    Ok(())
}

fn seek_through_trace(input: &[u8]) -> Result<(), TraceError> {
    let Some(mut playback) = Playback::new(Cursor::new(input), |_| true)? else { return Ok(()) };
    let last = playback.get_last_round();
    for round in [last, last / 2, 0] {
        playback.seek_round(round, &mut drop)?;
        playback.visit_history(round / 2..=round, &mut drop)?;
    }
    Ok(())
}
