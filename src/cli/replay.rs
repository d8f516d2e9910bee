//! `duapl replay`.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;

use crate::trace::{self, EventLog, Reader, TraceError};
use clap::Args;

use super::{CommandError, ExitStatus, console, run};

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// A file that `duapl run --trace` wrote
    trace: PathBuf,
    /// Stop at the end of this round; 0 is the start
    #[arg(long, value_name = "N")]
    round: Option<u64>,
    /// Describe the steps instead of writing the state
    #[arg(long)]
    log: bool,
}

impl ReplayArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let to_read_error = |error: TraceError| CommandError::Trace(self.trace.clone(), error);
        let file = File::open(&self.trace).map_err(|error| to_read_error(error.into()))?;
        let mut reader =
            Reader::new(BufReader::with_capacity(1 << 16, file)).map_err(to_read_error)?;
        let mut output = BufWriter::new(io::stdout().lock());
        let (mut replay, mut log) = (None::<trace::Replay>, EventLog::new(&mut output));
        let (last_round, mut first_unknown_line) = (self.round.unwrap_or(u64::MAX), None);
        while !log.has_failed() && replay.as_ref().is_none_or(|replay| replay.round < last_round) {
            let Some(round) = reader.next_round().map_err(to_read_error)? else {
                self.report_end(replay.as_ref().map(|replay| replay.round), reader.has_ended())?;
                replay.iter_mut().for_each(trace::Replay::mark_end_of_trace);
                break;
            };
            let replay = replay.get_or_insert_default();
            // The trace may omit rounds without events.
            if round.number > last_round {
                replay.round = last_round;
                break;
            }
            replay.apply(&round).map_err(to_read_error)?;
            let is_unknown = |line: &&trace::TraceLine| matches!(line.entry, trace::Entry::Unknown);
            first_unknown_line =
                first_unknown_line.or(round.lines.iter().find(is_unknown).map(|line| line.number));
            for line in round.lines.iter().filter(|_| self.log) {
                let module = line.get_module().unwrap_or_default();
                log.write_entry(line.round, module, &line.entry, reader.files());
            }
        }
        log.finish_log()?;
        if let Some(line) = first_unknown_line {
            console::print_message(format_args!(
                "Skipped trace lines of an unknown kind, first line {line}."
            ));
        }
        if let Some(replay) = replay.filter(|_| !self.log) {
            run::write_state(&replay.state(), &mut output)?;
        }
        output.flush()?;
        Ok(ExitStatus::Success)
    }

    /// Reports that the trace has no rounds after `last_round`.
    fn report_end(&self, last_round: Option<u64>, has_ended: bool) -> Result<(), CommandError> {
        let path = self.trace.display();
        let ending = if has_ended { "ends" } else { "is cut off" };
        let Some(round) = last_round else {
            let message = format!("`{path}` is cut off before its first complete round");
            return Err(CommandError::Usage(message));
        };
        let message = format!("`{path}` {ending} after round {round}");
        if self.round.is_some() {
            return Err(CommandError::Usage(message));
        }
        if !has_ended {
            console::print_message(message + ".");
        }
        Ok(())
    }
}
