//! The commands that print the state.

use super::{CommandResult, Repl, ReplOutput, format_count, parse_count, require_argument};
use crate::agent::{Module, Trigger};
use crate::debug::DebugError;
use crate::debug::view::{self, PlanView};
use crate::diagnostic::truncate_text;

/// The maximum number of columns and rows of a grid that are printed.
const VIEWPORT_CELLS: (u32, u32) = (36, 36);

impl Repl {
    fn find_current_module(&self) -> Result<&Module, DebugError> {
        Ok(self.debugger.module(&self.module)?.1)
    }

    /// Prints `lines` up to `ReplOptions::limit`, or `empty_message` if there are none.
    pub(super) fn print_lines(
        &self,
        mut lines: impl Iterator<Item = String>,
        empty_message: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let limit = self.options.limit;
        let printed_count = lines.by_ref().take(limit).map(|line| output.print_line(&line)).count();
        match (printed_count, lines.next()) {
            (0, _) => output.print_line(empty_message),
            (_, Some(_)) => output.print_line(&format!(
                "... and more. The limit is {limit} lines; `:limit N` changes it."
            )),
            (_, None) => {}
        }
        Ok(())
    }

    pub(super) fn set_limit(&mut self, argument: &str, _: &mut dyn ReplOutput) -> CommandResult {
        self.options.limit =
            usize::try_from(parse_count(argument, None)?).unwrap_or(usize::MAX).max(1);
        Ok(())
    }

    /// Returns a one-line summary of `module`, marked with `*` if it is the current module.
    fn format_summary(&self, module: &Module) -> String {
        let marker = if module.get_name().as_str() == self.module { '*' } else { ' ' };
        let beliefs = module.get_beliefs();
        let tables = beliefs.iter_tables().filter(|(functor, _)| !beliefs.is_provided(*functor));
        let clause_count: usize = tables.map(|(_, table)| table.len()).sum();
        let counts = [
            (clause_count, "belief"),
            (module.iter_goals().count(), "goal"),
            (module.iter_plans().count(), "plan"),
        ];
        let stuck = match module.iter_plans().filter(|plan| plan.get_failure().is_some()).count() {
            0 => String::new(),
            count => format!(" ({count} stuck)"),
        };
        let counts = counts.map(|(count, noun)| format_count(count, noun)).join(", ");
        format!("{marker} {}: {counts}{stuck}", module.get_name().as_str())
    }

    pub(super) fn list_agents(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let system = self.debugger.system();
        let format_line = |(id, root)| {
            self.format_summary(root) + if system.is_stopped(id) { "; stopped" } else { "" }
        };
        self.print_lines(system.agents().map(format_line), "No agents.", output)
    }

    pub(super) fn select_module(&mut self, name: &str, _: &mut dyn ReplOutput) -> CommandResult {
        let child = format!("{}.{}", self.module, require_argument(name)?);
        let found = self.debugger.module(&child).or_else(|_| self.debugger.module(name))?;
        self.module = found.1.get_name().as_str().into();
        Ok(())
    }

    pub(super) fn list_modules(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let root = self.debugger.system().agent(self.debugger.module(&self.module)?.0);
        let format_line = |module: &Module| {
            let has_control = module.get_name() == root.get_active_module().get_name();
            self.format_summary(module) + if has_control { "; has control" } else { "" }
        };
        self.print_lines(view::iter_modules(root).map(format_line), "", output)
    }

    pub(super) fn list_beliefs(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, pattern) = self.resolve_module(argument);
        let pattern = (!pattern.is_empty()).then(|| self.debugger.read_term(&module, pattern));
        let (pattern, module) = (pattern.transpose()?, self.debugger.module(&module)?.1);
        let lines = view::iter_clauses(module, pattern.as_ref())
            .map(|clause| view::format_clause(module, &clause) + ".");
        let empty_message = if pattern.is_some() { "No such beliefs." } else { "No beliefs." };
        self.print_lines(lines, empty_message, output)
    }

    pub(super) fn list_goals(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let module = self.find_current_module()?;
        let format_line = |goal| {
            view::format_goal(module, goal)
                + module.find_suspending_rule(goal).map_or("", |_| ", suspended")
        };
        self.print_lines(module.iter_goals().map(format_line), "No goals.", output)
    }

    pub(super) fn list_plans(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let module = self.find_current_module()?;
        let format_line = |plan: PlanView| {
            let instance =
                plan.goal_instance.map_or(String::new(), |instance| format!(" for {instance}"));
            let status = plan.status.map_or(String::new(), |status| format!(", {status}"));
            let location =
                plan.next_span.and_then(|span| view::format_location(self.debugger.files(), span));
            let location = location.map_or(String::new(), |location| format!("  ({location})"));
            let text = truncate_text(plan.text, 1000);
            format!("plan {}{instance}{status}: {text}{location}", plan.number)
        };
        let plans = module.iter_plans().map(|plan| PlanView::new(module, plan));
        self.print_lines(plans.map(format_line), "No plans.", output)
    }

    pub(super) fn list_triggers(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let module = self.find_current_module()?;
        let format_trigger = |trigger: Trigger| view::format_term(module, &trigger.to_term(), &[]);
        let messages = module.iter_inbox().map(|message| Trigger::Message(message.clone()));
        let events = module.iter_events().map(|event| Trigger::Event(event.clone()));
        let unread =
            messages.chain(events).map(|trigger| format!("unread: {}", format_trigger(trigger)));
        let in_transit =
            self.debugger.system().get_pending_messages().iter().filter_map(|envelope| {
                let is_current = |name: Option<&_>| name == Some(module.get_name());
                let message = || format_trigger(Trigger::Message(envelope.message.clone()));
                (envelope.is_broadcast()
                    || is_current(envelope.receiver.as_atom())
                    || is_current(envelope.message.get_sender().as_atom()))
                .then(|| format!("in transit to {}: {}", envelope.receiver, message()))
            });
        let unhandled = module.get_unhandled_triggers().iter().map(|trigger| {
            let status = match &trigger.receiver {
                Some(receiver) => format!("undeliverable to {receiver}"),
                None => "unhandled".into(),
            };
            let suffix = match trigger.count {
                ..=1 => String::new(),
                count => format!(" and {} more like it", count - 1),
            };
            format!("{status}: {}{suffix}", format_trigger(trigger.first.clone()))
        });
        let lines = unread.chain(in_transit).chain(unhandled);
        self.print_lines(lines, "No messages or events.", output)
    }

    pub(super) fn show_environments(
        &mut self,
        name: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (mut blocks, has_colour) = (Vec::new(), output.has_colour());
        for (entry_name, environment) in self.debugger.system().environments() {
            if name.is_empty() || entry_name.as_str() == name {
                let grid = environment
                    .drawing()
                    .map(|drawing| drawing.render(VIEWPORT_CELLS.0, VIEWPORT_CELLS.1, has_colour));
                let format_state = || match environment.state() {
                    serde_json::Value::Null => "The state at this round is not available.".into(),
                    state => state.to_string(),
                };
                let text = grid.unwrap_or_else(format_state);
                blocks.push(format!("{}:\n{}", entry_name.as_str(), text.trim_end()));
            }
        }
        if blocks.is_empty() && !name.is_empty() {
            return Err(DebugError::UnknownEnvironment(name.into()).into());
        }
        self.print_lines(blocks.into_iter(), "No environments.", output)
    }
}
