//! The commands that run, rewind and set breakpoints.

use super::event_printer::format_source_line;
use super::{
    CommandResult, Repl, ReplOutput, format_count, format_module_prefix, parse_count,
    require_argument,
};
use crate::debug::view::{SourceLine, abbreviate_text, format_location};
use crate::debug::{
    Breakpoint, DebugError, Pause, TerminationReport, split_agent_prefix, summarize_system,
};
use crate::trace::describe_event;

/// `:step N` prints transitions if `N` is at most this, and otherwise only the agents' output.
const MAX_DETAILED_ROUNDS: u64 = 20;

impl Repl {
    pub(super) fn step_rounds(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (round_count, start_round) = (parse_count(argument, Some(1))?, self.debugger.round());
        let shows_transitions = round_count <= MAX_DETAILED_ROUNDS;
        let mut printer = self.create_printer(output);
        printer.event_budget = if shows_transitions { self.options.limit } else { 0 };
        let pause = self.debugger.step(round_count, &mut printer);
        let should_print_round = !shows_transitions && matches!(pause, Pause::Arrived);
        self.report_pause(pause, start_round, output);
        should_print_round.then(|| self.print_round(output));
        Ok(())
    }

    pub(super) fn step_transitions(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (mut pause, start_round) = (Pause::Arrived, self.debugger.round());
        let transition_count = parse_count(argument, Some(1))?;
        let mut printer = self.create_printer(output);
        (printer.event_budget, printer.shows_source) = (self.options.limit, true);
        for _ in 0..transition_count {
            pause = self.debugger.next_move(&mut printer);
            if !matches!(pause, Pause::Arrived) {
                break;
            }
        }
        self.report_pause(pause, start_round, output);
        Ok(())
    }

    pub(super) fn run_rounds_until_idle(
        &mut self,
        _: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let start_round = self.debugger.round();
        let pause = self.debugger.run(&mut self.create_printer(output));
        self.report_pause(pause, start_round, output);
        Ok(())
    }

    pub(super) fn run_until_test(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, test) = self.resolve_module(argument);
        let (start_round, mut printer) = (self.debugger.round(), self.create_printer(output));
        let pause = self.debugger.run_until(&module, require_argument(test)?, &mut printer)?;
        match pause {
            Pause::Arrived => output
                .print_line(&format!("`{argument}` holds after round {}.", self.debugger.round())),
            Pause::Idle => {
                // A child module may have been released by now.
                let message = format!("`{argument}` does not hold.");
                match self.debugger.ask(&module, test) {
                    Ok(cursor) => self.print_query_failure(&message, &cursor, output),
                    Err(_) => output.print_line(&message),
                }
            }
            _ => {}
        }
        self.report_pause(pause, start_round, output);
        Ok(())
    }

    pub(super) fn rewind_rounds(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let pause = self.debugger.back(parse_count(argument, Some(1))?);
        self.report_seek(pause, output)
    }

    pub(super) fn seek_round(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let pause = self.debugger.go_to(parse_count(argument, None)?);
        self.report_seek(pause, output)
    }

    fn report_seek(&mut self, pause: Pause, output: &mut dyn ReplOutput) -> CommandResult {
        matches!(pause, Pause::Arrived).then(|| self.print_round(output));
        // A seek does not report the changes that it reapplies.
        self.report_pause(pause, self.debugger.round(), output);
        Ok(())
    }

    pub(super) fn print_round(&self, output: &mut dyn ReplOutput) {
        output.print_line(&match self.debugger.round() {
            0 => "At the start.".into(),
            round => format!("After round {round}."),
        });
    }

    /// Prints why the debugger paused, and the user changes reapplied since `start_round`.
    pub(crate) fn report_pause(
        &mut self,
        pause: Pause,
        start_round: u64,
        output: &mut dyn ReplOutput,
    ) {
        let round = self.debugger.round();
        for (change_round, change) in
            self.debugger.changes().filter(|change| start_round < change.0 && change.0 <= round)
        {
            output.print_line(&format!(
                "Your change after round {change_round} is in effect again: {change}"
            ));
        }
        match pause {
            Pause::Arrived => {}
            Pause::Idle => {
                let termination = TerminationReport::from_system(self.debugger.system());
                output.print_line(&termination.format_summary(round));
                if start_round < round && termination != TerminationReport::Halted {
                    self.print_explanations(&summarize_system(self.debugger.system()), output);
                }
            }
            Pause::Breakpoint { number, record, span } => {
                let name = format_module_prefix(&record, self.project.is_mas);
                let description = abbreviate_text(describe_event(&record.event));
                let heading = format!("Breakpoint {number}, in round {}", record.round);
                output.print_line(&format!("{heading}: {name}{description}"));
                let source = span.and_then(|span| format_source_line(self.debugger.files(), span));
                source.into_iter().for_each(|source| output.print_line(&source));
                self.module = record.module.to_string();
            }
            Pause::Interrupted => {
                output.print_line(&format!("Interrupted after {}.", format_count(round, "round")))
            }
            Pause::Aborted(halt) => {
                output.print_diagnostics(&[halt.diagnostic()], self.debugger.files());
                let round = round + 1;
                output.print_line(&format!("Aborted in round {round}. `:back` goes to its start."));
            }
        }
    }

    pub(super) fn set_breakpoint(
        &mut self,
        text: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        if !text.is_empty() {
            let number = self.add_breakpoint(text)?;
            output.print_line(&format!("Breakpoint {number}: {text}"));
            return Ok(());
        }
        let lines =
            self.breakpoints.iter().map(|(number, text)| format!("Breakpoint {number}: {text}"));
        self.print_lines(lines, "No breakpoints.", output)
    }

    pub(super) fn add_breakpoint(&mut self, text: &str) -> Result<u32, DebugError> {
        let breakpoint = match split_agent_prefix(text, self.debugger.system()) {
            Some((module, text)) => {
                self.debugger.module(module)?;
                let breakpoint = self.debugger.read_breakpoint(module, text)?;
                Breakpoint::InModule(module.into(), Box::new(breakpoint))
            }
            None => self.debugger.read_breakpoint(&self.module, text)?,
        };
        let number = self.debugger.add_breakpoint(breakpoint);
        self.breakpoints.push((number, text.into()));
        Ok(number)
    }

    /// Removes the breakpoints on `line`, or sets one if it has none.
    pub(crate) fn toggle_breakpoint(&mut self, line: SourceLine) -> Result<(), DebugError> {
        let numbers = self.debugger.breakpoints().iter().filter_map(|(number, breakpoint)| {
            matches!(breakpoint, Breakpoint::Line(other) if *other == line).then_some(*number)
        });
        let numbers: Vec<u32> = numbers.collect();
        if numbers.is_empty() {
            let number = self.debugger.add_breakpoint(self.debugger.line_breakpoint(line)?);
            let location = format_location(self.debugger.files(), line.span);
            self.breakpoints.extend(location.map(|location| (number, location)));
        }
        self.remove_breakpoints(&numbers)
    }

    fn remove_breakpoints(&mut self, numbers: &[u32]) -> Result<(), DebugError> {
        self.breakpoints.retain(|(number, _)| !numbers.contains(number));
        numbers.iter().try_for_each(|number| self.debugger.remove_breakpoint(*number))
    }

    pub(super) fn delete_breakpoints(
        &mut self,
        argument: &str,
        _: &mut dyn ReplOutput,
    ) -> CommandResult {
        let numbers: Vec<u32> = match argument {
            "" => self.breakpoints.iter().map(|(number, _)| *number).collect(),
            _ => vec![argument.parse().map_err(|_| super::ReplError::Usage)?],
        };
        Ok(self.remove_breakpoints(&numbers)?)
    }
}
