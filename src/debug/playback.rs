//! Seeks through a trace in both directions. It is read on demand, so memory use is bounded.

use std::io::{BufRead, Seek};
use std::ops::RangeInclusive;
use std::time::Instant;

use super::checkpoints::Checkpoints;
use crate::diagnostic::SourceMap;
use crate::runtime::Stop;
use crate::trace::{
    Bookmark, ChecksumReader, Entry, Reader, Replay, Round, TraceError, TraceHeader, TraceLine,
};

/// Lower than in `timeline.rs`: clones of a `Replay` share their beliefs at first, so the time to
/// save one underestimates its size.
const MAX_SNAPSHOTS: usize = 64;

/// A recorded run, positioned at the end of a round.
pub struct Playback<R> {
    reader: Reader<ChecksumReader<R>>,
    replay: Replay,
    start: Bookmark,
    checkpoints: Checkpoints<(Replay, Bookmark)>,
    last_round: u64,
    stop_reason: Option<String>,
}

impl<R: BufRead + Seek> Playback<R> {
    /// Validates the whole trace, and seeks to before round 1. Returns `None` if the trace ends
    /// before that. The trace is truncated at the first round that `should_continue` rejects.
    pub fn new(
        input: R,
        mut should_continue: impl FnMut(&Round) -> bool,
    ) -> Result<Option<Playback<R>>, TraceError> {
        let mut reader = Reader::new(ChecksumReader::new(input))?;
        let (start, mut replay) = (reader.bookmark(), Replay::default());
        let Some(first) = reader.next_round()? else { return Ok(None) };
        replay.apply(&first)?;
        let save_state = || (replay.clone(), reader.bookmark());
        let checkpoints = Checkpoints::new(MAX_SNAPSHOTS, first.number, save_state);
        let mut playback =
            Playback { reader, replay, start, checkpoints, last_round: 0, stop_reason: None };
        while playback.apply_next_round(&mut should_continue)?.is_some() {}
        (playback.last_round, playback.stop_reason) =
            (playback.get_round(), playback.replay.stop.clone());
        playback.seek_round(first.number, &mut |_| {})?;
        Ok(Some(playback))
    }

    /// Ends the run after `round`, as `--max-cycles` would have. Since idle rounds need not be
    /// recorded, `round` may be later than the last round that was read.
    pub fn stop_after_round(&mut self, round: u64) {
        (self.last_round, self.stop_reason) = (round, Some(Stop::MaxRounds.as_str().into()));
    }

    /// Returns the first line of the trace.
    pub fn get_header(&self) -> &TraceHeader {
        self.reader.header()
    }

    /// Returns the source files of the run.
    pub fn get_files(&self) -> &SourceMap {
        self.reader.files()
    }

    /// Returns the current state, without the agents' printed output.
    pub fn get_replay(&self) -> &Replay {
        &self.replay
    }

    /// Returns the number of completed rounds.
    pub fn get_round(&self) -> u64 {
        self.replay.round
    }

    /// Returns the number of the last round.
    pub fn get_last_round(&self) -> u64 {
        self.last_round
    }

    /// Returns why the run stopped, or `None` if the trace is truncated.
    pub fn get_stop_reason(&self) -> Option<&str> {
        self.stop_reason.as_deref()
    }

    /// Seeks to the end of `round`, at most the last. Calls `visit` for the lines that are applied,
    /// which include all intervening lines only when `round` is the next round.
    pub fn seek_round(
        &mut self,
        round: u64,
        visit: &mut dyn FnMut(TraceLine),
    ) -> Result<(), TraceError> {
        let round = round.min(self.last_round);
        let (saved_round, (replay, bookmark)) = self.checkpoints.find_latest_checkpoint(round);
        if round < self.replay.round || saved_round > self.replay.round.saturating_add(1) {
            self.reader.return_to(*bookmark)?;
            self.replay.clone_from(replay);
            self.checkpoints.reset_timer();
        }
        while self.replay.round < round {
            match self.apply_next_round(&mut |next| next.number <= round)? {
                Some(applied_round) => applied_round.lines.into_iter().for_each(&mut *visit),
                // Idle rounds need not be recorded.
                None => self.replay.round = round,
            }
        }
        Ok(())
    }

    /// Visits the lines of `rounds`, up to the current round.
    pub fn visit_history(
        &mut self,
        rounds: RangeInclusive<u64>,
        visit: &mut dyn FnMut(TraceLine),
    ) -> Result<(), TraceError> {
        let (current, last) = (self.reader.bookmark(), self.get_round().min(*rounds.end()));
        let previous = rounds
            .start()
            .checked_sub(1)
            .map(|round| self.checkpoints.find_latest_checkpoint(round).1.1);
        self.reader.return_to(previous.unwrap_or(self.start))?;
        let mut read_rounds = || {
            while let Some(Round { number, lines }) = self.reader.next_round()? {
                if (*rounds.start()..=last).contains(&number) {
                    lines.into_iter().for_each(&mut *visit);
                }
                if number >= last {
                    break;
                }
            }
            Ok(())
        };
        let result = read_rounds();
        self.reader.return_to(current)?;
        result
    }

    /// Returns `None`, and consumes nothing, at the end of the trace or if `should_apply` is false.
    fn apply_next_round(
        &mut self,
        should_apply: &mut dyn FnMut(&Round) -> bool,
    ) -> Result<Option<Round>, TraceError> {
        let (start_time, bookmark) = (Instant::now(), self.reader.bookmark());
        let round = match self.reader.next_round() {
            Ok(Some(round)) if should_apply(&round) => round,
            other => {
                self.reader.return_to(bookmark)?;
                return other.map(|_| None);
            }
        };
        self.replay.apply(&round)?;
        // Printed output would make each checkpoint grow with the length of the run.
        for line in round.lines.iter().filter(|line| matches!(line.entry, Entry::Printed { .. })) {
            if let Some(agent) =
                line.agent.as_ref().and_then(|name| self.replay.agents.get_mut(name))
            {
                agent.prints.clear();
            }
        }
        let save_state = || (self.replay.clone(), self.reader.bookmark());
        self.checkpoints.record_round(round.number, start_time.elapsed(), save_state);
        Ok(Some(round))
    }
}
