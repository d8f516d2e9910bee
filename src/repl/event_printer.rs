//! Prints the events of a run.

use super::{ReplOutput, format_module_prefix};
use crate::agent::Event;
use crate::debug::view::{SourceLine, abbreviate_text, format_location, get_event_span};
use crate::diagnostic::{SourceMap, Span};
use crate::system::{AgentId, Observer, Record};
use crate::trace::describe_event;

/// Prints the agents' output, and their transitions until `event_budget` is used up.
pub(super) struct EventPrinter<'a> {
    output: &'a mut dyn ReplOutput,
    shows_agent_names: bool,
    /// The number of events that may still be printed.
    pub(super) event_budget: usize,
    pub(super) shows_source: bool,
    /// The round and agent of the last printed event.
    last_printed: Option<(u64, AgentId)>,
}

impl<'a> EventPrinter<'a> {
    /// Prints only the agents' output and warnings, until `event_budget` is raised.
    pub(super) fn new(output: &'a mut dyn ReplOutput, shows_agent_names: bool) -> EventPrinter<'a> {
        let (event_budget, shows_source, last_printed) = Default::default();
        EventPrinter { output, shows_agent_names, event_budget, shows_source, last_printed }
    }

    fn print_event(&mut self, record: &Record, files: &SourceMap) {
        let previous = self.last_printed.replace((record.round, record.agent));
        if previous.is_none_or(|(round, _)| round != record.round) {
            self.output.print_line(&format!("round {}", record.round));
        }
        let span = get_event_span(&record.event);
        let is_transition = span.is_some()
            || previous != self.last_printed
            || matches!(record.event, Event::Delivered(_) | Event::Taken { .. } | Event::Lost(_));
        let indent = if is_transition { "  " } else { "    " };
        let shows_name = self.shows_agent_names || record.module.as_str() != "main";
        let name = format_module_prefix(record, shows_name);
        let location =
            span.filter(|_| !self.shows_source).and_then(|span| format_location(files, span));
        let location = location.map_or(String::new(), |location| format!("  ({location})"));
        let description = abbreviate_text(describe_event(&record.event));
        self.output.print_line(&format!("{indent}{name}{description}{location}"));
        if let Some(source) =
            span.filter(|_| self.shows_source).and_then(|span| format_source_line(files, span))
        {
            self.output.print_line(&source);
        }
        self.event_budget -= 1;
        if self.event_budget == 0 {
            self.output.print_line(
                "... and more transitions, which are not shown. `:limit N` shows more.",
            );
        }
    }
}

impl Observer for EventPrinter<'_> {
    fn wants_details(&self) -> bool {
        self.event_budget > 0
    }

    fn observe(&mut self, record: &Record, files: &SourceMap) {
        match &record.event {
            Event::Wrote(_) | Event::QueryError { .. } | Event::Warned(_) => {
                self.output.observe(record, files)
            }
            Event::ReliedOn(_) => {}
            _ if self.event_budget > 0 => self.print_event(record, files),
            Event::Printed(line) => self
                .output
                .print_line(&(format_module_prefix(record, self.shows_agent_names) + line)),
            _ => {}
        }
    }
}

/// Returns the line on which `span` starts, with carets under the span.
pub(super) fn format_source_line(files: &SourceMap, span: Span) -> Option<String> {
    let (line, location) = (SourceLine::from_span(files, span)?, format_location(files, span)?);
    let get_text = |start, end| files.text(Span { start, end, ..span }).replace('\t', " ");
    let leading = get_text(line.span.start, span.start);
    let leading = leading.trim_start_matches(' ');
    let leading = if leading.len() > 80 { "... " } else { leading };
    let marked =
        abbreviate_text(get_text(span.start, span.end.min(line.span.end)).trim_end().into());
    let text = abbreviate_text(get_text(span.start, line.span.end).trim_end().into());
    let width = unicode_width::UnicodeWidthStr::width;
    let (padding, carets) = (" ".repeat(width(leading)), "^".repeat(width(&marked)));
    let margin = " ".repeat(width(&location));
    Some(format!("    {location} | {leading}{text}\n    {margin} | {padding}{carets}"))
}
