//! The commands that change the state, or the program.

use std::path::Path;

use super::{CommandResult, Repl, ReplError, ReplOutput, format_count, require_argument};
use crate::agent::Trigger;
use crate::debug::UserPlanResult;
use crate::debug::view::format_term;
use crate::program::Loader;
use crate::runtime::Project;

impl Repl {
    pub(super) fn execute_plan(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, plan) = self.resolve_module(argument);
        let mut printer = self.create_printer(output);
        match self.debugger.do_plan(&module, require_argument(plan)?, &mut printer)? {
            UserPlanResult::Finished => output.print_line("Done."),
            UserPlanResult::Pending(number) => {
                output.print_line(&format!("It continues as plan {number}."))
            }
            UserPlanResult::Stuck(explanation) => {
                self.print_explanations(&[*explanation], output);
                output.print_line("The rest of the plan is dropped.");
            }
        }
        Ok(())
    }

    pub(super) fn send_message(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, text) = self.resolve_module(argument);
        let mut printer = self.create_printer(output);
        let message = self.debugger.send(&module, require_argument(text)?, &mut printer)?;
        self.print_arrival(&Trigger::Message(message), output)
    }

    pub(super) fn raise_event(
        &mut self,
        argument: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (module, text) = self.resolve_module(argument);
        let mut printer = self.create_printer(output);
        let event = self.debugger.raise(&module, require_argument(text)?, &mut printer)?;
        self.print_arrival(&Trigger::Event(event), output)
    }

    fn print_arrival(&self, trigger: &Trigger, output: &mut dyn ReplOutput) -> CommandResult {
        let text = format_term(self.debugger.module(&self.module)?.1, &trigger.to_term(), &[]);
        output.print_line(&format!("{text} arrives in round {}.", self.debugger.round() + 1));
        Ok(())
    }

    pub(super) fn edit_environment(
        &mut self,
        text: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let names: Vec<&str> =
            self.debugger.system().environments().map(|entry| entry.0.as_str()).collect();
        let (name, edit) = match (require_argument(text)?.split_once(' '), &names[..]) {
            (Some((name, edit)), _) if names.contains(&name) => (name, edit),
            (_, [only]) => (*only, text),
            (_, []) => return Err(ReplError::Message("there are no environments".into())),
            _ => {
                let message = format!("name the environment first: {}", names.join(" or "));
                return Err(ReplError::Message(message));
            }
        };
        let edit = self.debugger.read_term(&self.module, edit)?;
        self.debugger.edit(name, &edit, &mut self.create_printer(output))?;
        output.print_line("Done.");
        Ok(())
    }

    pub(super) fn select_cycle(
        &mut self,
        name: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        if !name.is_empty() {
            // A `Loader` caches each file, and the user may have edited the cycle file since.
            let loader = Loader::new(self.options.disk.clone());
            let mut project = Project { loader, ..self.project.clone() };
            let cycle = project.cycle(name, None);
            output.print_diagnostics(project.diagnostics(), project.files());
            let mut printer = self.create_printer(output);
            self.debugger.set_cycle(&cycle.ok_or(ReplError::AlreadyReported)?, &mut printer)?;
        }
        let cycle =
            &self.debugger.system().get_template(self.debugger.module(&self.module)?.0).cycle;
        output.print_line(&format!("The cycle is {}.", cycle.name));
        Ok(())
    }

    pub(super) fn list_changes(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let lines =
            self.debugger.changes().map(|(round, change)| format!("after round {round}: {change}"));
        self.print_lines(lines, "No changes.", output)
    }

    pub(super) fn undo_changes(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        for change in self.debugger.undo()? {
            output.print_line(&format!("Undone: {change}"));
        }
        self.print_round(output);
        Ok(())
    }

    pub(super) fn load_file(&mut self, path: &str, output: &mut dyn ReplOutput) -> CommandResult {
        self.load_program_and_report(
            Path::new(require_argument(path)?.trim_matches(['\'', '"'])),
            output,
        )
    }

    pub(super) fn reload_file(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        let path = self.path.clone().ok_or_else(|| {
            ReplError::Message("no file has been loaded; use `:load FILE`".into())
        })?;
        self.load_program_and_report(&path, output)
    }

    fn load_program_and_report(
        &mut self,
        path: &Path,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        if self.load_program(path, output) {
            let agents = format_count(self.debugger.system().agents().len(), "agent");
            output.print_line(&format!("Loaded {}, with {agents}.", path.display()));
        } else {
            output.print_line("Nothing has changed. Fix the file, then `:reload`.");
        }
        Ok(())
    }
}
