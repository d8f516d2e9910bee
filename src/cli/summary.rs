//! The closing summary of a run.

use crate::debug::{TerminationReport, summarize_system};
use crate::diagnostic::format_count;
use crate::runtime::Stop;
use crate::system::System;

use super::console::{print_diagnostics, print_message};

pub(super) fn show_stop(system: &System, stop: &Stop) {
    let rounds = format_count(system.round(), "round");
    match stop {
        Stop::Idle | Stop::Halted => {
            print_message(TerminationReport::from_system(system).format_summary(system.round()))
        }
        Stop::MaxRounds => print_message(format_args!("Stopped after {rounds} (--max-cycles).")),
        Stop::Interrupted => print_message(format_args!("Interrupted after {rounds}.")),
        Stop::Aborted(halt) => {
            print_diagnostics(&[halt.diagnostic()], system.files());
            print_message(format_args!("Aborted in round {}.", system.round()));
        }
    }
}

pub(super) fn show_stuck_agents(system: &System) {
    for explanation in summarize_system(system) {
        print_message(explanation.render(system.files()).trim_end());
    }
}
