//! Implements [`InspectedRun`] for a REPL session.

use std::ops::RangeInclusive;

use super::module_view::{build_item, build_plan_item};
use super::protocol::{
    CommandOutput, EnvironmentView, LiveCommand, ModuleItem, OutputItem, RunPosition, SourceRange,
};
use super::run::{AdvanceMode, EventItem, InspectedRun, LazyItems, ModuleEntry, ModuleView};
use crate::agent::{Event, Module, Trigger};
use crate::debug::view::{self, PlanView, SourceLine};
use crate::debug::{Breakpoint, DebugError, Explanation, Pause};
use crate::diagnostic::{Diagnostic, FileId, SourceMap, truncate_text};
use crate::repl::{Repl, ReplOutput};
use crate::system::{Observer, Record};
use crate::term::Term;
use crate::trace::{convert, describe_event, entry};

/// The maximum number of items per command. The REPL's own limit does not cover printed output.
const MAX_OUTPUT_ITEMS: usize = 2000;

impl InspectedRun for Repl {
    fn get_title(&self) -> String {
        let name = self.get_path().and_then(|path| path.file_name());
        name.unwrap_or_default().to_string_lossy().into()
    }

    fn get_load_count(&self) -> u32 {
        self.get_load_count()
    }

    fn get_position(&self) -> RunPosition {
        let debugger = self.get_debugger();
        let end = match debugger.system().is_halted() {
            _ if debugger.is_aborted() => Some("aborted"),
            true => Some("halted"),
            false => debugger.is_idle().then_some("idle"),
        };
        RunPosition {
            round: debugger.round(),
            is_inside_round: debugger.is_inside_round(),
            furthest_round: debugger.furthest_round().max(debugger.round()),
            end: end.map(String::from),
            changes: debugger.changes().map(|(round, text)| (round, text.into())).collect(),
        }
    }

    fn get_files(&self) -> &SourceMap {
        self.get_debugger().files()
    }

    fn iter_modules(&self) -> Box<dyn Iterator<Item = ModuleEntry<'_>> + '_> {
        Box::new(self.get_debugger().system().agents().flat_map(|(_, root)| {
            view::iter_modules(root).map(move |module| ModuleEntry {
                name: module.get_name().as_str(),
                agent: root.get_name().as_str(),
                has_control: std::ptr::eq(module, root.get_active_module()),
                state: module,
            })
        }))
    }

    fn has_agent(&self, name: &str) -> bool {
        self.get_debugger().system().find_agent(name).is_some()
    }

    fn build_environment_views(&self) -> Vec<EnvironmentView> {
        let environments = self.get_debugger().system().environments();
        let views = environments.map(|(name, environment)| {
            EnvironmentView::new(name.as_str(), environment.drawing(), || environment.state())
        });
        views.collect()
    }

    fn visit_history(
        &mut self,
        rounds: RangeInclusive<u64>,
        visit: &mut dyn FnMut(EventItem),
    ) -> bool {
        self.get_debugger_mut()
            .history(rounds, &mut |record, _| visit(EventItem::Live(record.clone())))
    }

    fn advance_and_visit_events(
        &mut self,
        mode: AdvanceMode,
        visit: &mut dyn FnMut(EventItem),
        output: &mut CommandOutput,
    ) -> bool {
        let (debugger, observer) = (self.get_debugger_mut(), &mut EventItemVisitor(visit));
        let (start_round, pause) = match mode {
            AdvanceMode::Transition => (Some(debugger.round()), debugger.next_move(observer)),
            AdvanceMode::Round => (Some(debugger.round()), debugger.step(1, observer)),
            AdvanceMode::ToRound(round) => (None, debugger.run_to(round, observer)),
        };
        report_pause(self, pause, start_round, output)
    }

    fn run_rounds(&mut self, round_count: u64, output: &mut CommandOutput) -> bool {
        let start_round = Some(self.get_debugger().round());
        let pause = self.get_debugger_mut().step(round_count, &mut ());
        report_pause(self, pause, start_round, output)
    }

    fn seek_round(&mut self, round: u64, output: &mut CommandOutput) {
        let pause = self.get_debugger_mut().go_to(round);
        report_pause(self, pause, None, output);
    }

    fn get_selected_module(&self) -> Option<&str> {
        Some(self.get_current_module())
    }

    fn select_module(&mut self, module: &str) {
        // Clears an interrupt that arrived after the previous command had ended.
        self.get_debugger().take_interrupt();
        self.set_module(module);
    }

    fn execute_live_command(&mut self, command: LiveCommand, output: &mut CommandOutput) {
        let result = match command {
            LiveCommand::Execute { text } => return self.execute_input(&text, output),
            LiveCommand::Break { file, line } => {
                let source = self.get_files().files().find(|entry| entry.0 == FileId(file));
                match source.and_then(|(file, _)| SourceLine::new(self.get_files(), file, line)) {
                    Some(line) => self.toggle_breakpoint(line),
                    None => Err(DebugError::NoCodeOnLine(line)),
                }
            }
            LiveCommand::Edit { environment, kind, x, y, discards_later_changes } => {
                let round = self.get_debugger().round();
                let has_later_changes =
                    self.get_debugger().changes().any(|change| change.0 > round);
                if has_later_changes && !discards_later_changes {
                    let text = format!("An edit after round {round} would discard later changes.");
                    return output.push_item(OutputItem::Problem { text });
                }
                let name = if kind.is_some() { "add" } else { "remove" };
                let cell = [x, y].map(|value| Term::Integer(value.into()));
                let arguments = kind.as_deref().map(Term::atom).into_iter().chain(cell);
                let edit =
                    Term::compound(crate::term::Symbol::new(name), arguments.collect::<Vec<_>>());
                self.get_debugger_mut().edit(&environment, &edit, &mut ())
            }
        };
        if let Err(error) = result {
            output.print_diagnostics(&error.into_diagnostics(), self.get_files());
        }
    }

    fn list_breakpoints(&self) -> Vec<SourceRange> {
        let to_range = |(_, breakpoint): &(u32, Breakpoint)| match breakpoint {
            Breakpoint::Line(line) => SourceRange::new(self.get_files(), line.span),
            _ => None,
        };
        self.get_debugger().breakpoints().iter().filter_map(to_range).collect()
    }
}

struct EventItemVisitor<'a>(&'a mut dyn FnMut(EventItem));

impl Observer for EventItemVisitor<'_> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        self.0(EventItem::Live(record.clone()));
    }
}

/// Reports `pause` and the changes since `start_round`, which is `None` after a seek. Returns
/// whether the run can continue.
fn report_pause(
    repl: &mut Repl,
    pause: Pause,
    start_round: Option<u64>,
    output: &mut CommandOutput,
) -> bool {
    let has_arrived = matches!(pause, Pause::Arrived);
    repl.report_pause(pause, start_round.unwrap_or(repl.get_debugger().round()), output);
    has_arrived
}

impl ModuleView for Module {
    fn get_file(&self) -> Option<u32> {
        self.get_program().get_files().first().map(|(file, _)| file.0)
    }

    fn list_predicates(&self) -> Vec<(String, LazyItems<'_>)> {
        let predicates = self.get_beliefs().iter_tables().map(|(functor, table)| {
            let items = table.iter().map(|entry| {
                let (clause, head) = (view::convert_clause(&entry.clause), entry.clause.get_head());
                match entry.clause.as_fact() {
                    Some(fact) if fact.is_ground() => build_item(convert::format_term(fact)),
                    _ => ModuleItem {
                        subject: build_item(view::format_clause(self, head)).subject,
                        ..build_item(view::format_clause(self, &clause))
                    },
                }
            });
            (convert::format_predicate(functor), LazyItems::new(table.len(), items))
        });
        predicates.collect()
    }

    fn list_goals(&self) -> LazyItems<'_> {
        let items = self.iter_goals().map(|goal| ModuleItem {
            status: self.find_suspending_rule(goal).map(|_| "suspended".into()),
            ..build_item(goal.to_string())
        });
        LazyItems::new(self.iter_goals().count(), items)
    }

    fn count_plans(&self) -> (usize, usize) {
        let stuck_plans = self.iter_plans().filter(|plan| plan.get_failure().is_some());
        (self.iter_plans().count(), stuck_plans.count())
    }

    fn list_plans<'a>(&'a self, files: &'a SourceMap) -> LazyItems<'a> {
        let items =
            self.iter_plans().map(|plan| PlanView::new(self, plan)).map(|plan| ModuleItem {
                status: plan.status.map(String::from),
                location: plan.next_span.and_then(|span| SourceRange::new(files, span)),
                ..build_plan_item(plan.number, plan.goal_instance.as_deref(), plan.text)
            });
        LazyItems::new(self.iter_plans().count(), items)
    }

    fn list_triggers(&self) -> LazyItems<'_> {
        let to_item = |trigger: &Trigger, status: String, subject: Option<String>| ModuleItem {
            status: Some(status),
            subject,
            ..build_item(entry::TraceTrigger::from(trigger).to_string())
        };
        let messages = self.iter_inbox().cloned().map(Trigger::Message);
        let unread = messages.chain(self.iter_events().cloned().map(Trigger::Event));
        let unhandled = self.get_unhandled_triggers().iter().map(move |trigger| {
            let status = if trigger.receiver.is_some() { "lost" } else { "unhandled" };
            let suffix =
                if trigger.count > 1 { format!(" ×{}", trigger.count) } else { String::new() };
            to_item(&trigger.first, format!("{status}{suffix}"), Some(String::new()))
        });
        let count = self.iter_inbox().count()
            + self.iter_events().count()
            + self.get_unhandled_triggers().len();
        let unread = unread.map(move |trigger| to_item(&trigger, "unread".into(), None));
        LazyItems::new(count, unhandled.chain(unread))
    }
}

impl CommandOutput {
    fn push_item(&mut self, item: OutputItem) {
        match self.0.len() {
            ..MAX_OUTPUT_ITEMS => self.0.push(item),
            MAX_OUTPUT_ITEMS => self.0.push(OutputItem::Line { text: "... and more.".into() }),
            _ => {}
        }
    }
}

impl Observer for CommandOutput {
    fn observe(&mut self, record: &Record, files: &SourceMap) {
        match &record.event {
            Event::Wrote(text) => self.print_line(text),
            Event::Warned(warning) => self.print_diagnostics(std::slice::from_ref(warning), files),
            event => self.push_item(OutputItem::Problem { text: describe_event(event) }),
        }
    }
}

impl ReplOutput for CommandOutput {
    fn print_line(&mut self, text: &str) {
        self.push_item(OutputItem::Line { text: truncate_text(text.into(), 20_000) });
    }

    fn print_diagnostics(&mut self, diagnostics: &[Diagnostic], files: &SourceMap) {
        for diagnostic in diagnostics {
            self.push_item(OutputItem::Problem { text: diagnostic.render(files, false) });
        }
    }

    fn print_explanation(&mut self, explanation: &Explanation, files: &SourceMap) {
        self.push_item(OutputItem::new(explanation, files));
    }
}
