//! The command table, which drives dispatch, help and completion.

use super::{CommandResult, Repl, ReplError, ReplOutput};
use crate::diagnostic::compute_edit_distance;

pub(super) struct ReplCommand {
    pub(super) name: &'static str,
    argument: &'static str,
    help: &'static str,
    handler: CommandHandler,
}

type CommandHandler = fn(&mut Repl, &str, &mut dyn ReplOutput) -> CommandResult;

const fn define_command(
    name: &'static str,
    argument: &'static str,
    help: &'static str,
    handler: CommandHandler,
) -> ReplCommand {
    ReplCommand { name, argument, help, handler }
}

#[rustfmt::skip]
const GROUPS: [(&str, &[ReplCommand]); 5] = [
    ("Inspect", &[
        define_command("agents", "", "List the agents", Repl::list_agents),
        define_command("agent", "NAME", "Select this agent, or a module such as ada.planner", Repl::select_module),
        define_command("modules", "", "List the agent's modules", Repl::list_modules),
        define_command("beliefs", "[PATTERN]", "List beliefs: all, or those like on(a, X), on/2 or on", Repl::list_beliefs),
        define_command("goals", "", "List the goals", Repl::list_goals),
        define_command("plans", "", "List the plans", Repl::list_plans),
        define_command("mail", "", "List the unread, unhandled and lost messages and events", Repl::list_triggers),
        define_command("world", "[NAME]", "Show the environments", Repl::show_environments),
    ]),
    ("Run", &[
        define_command("step", "[N]", "Run one round, or N", Repl::step_rounds),
        define_command("next", "[N]", "Execute one transition, or N, and show its source line", Repl::step_transitions),
        define_command("run", "", "Run until every agent is idle; Ctrl-C stops", Repl::run_rounds_until_idle),
        define_command("until", "TEST", "Run until a query or test holds", Repl::run_until_test),
        define_command("break", "[WHAT]", "Stop at LINE, FILE:LINE, +FACT, -FACT, FACT or failure", Repl::set_breakpoint),
        define_command("delete", "[N]", "Remove a breakpoint, or all", Repl::delete_breakpoints),
        define_command("back", "[N]", "Go back one round, or N", Repl::rewind_rounds),
        define_command("goto", "ROUND", "Go to the end of a round, past or future", Repl::seek_round),
    ]),
    ("Explain", &[
        define_command("why", "QUERY", "Show its proof, and where each fact came from", Repl::execute_why_command),
        define_command("whynot", "[WHAT]", "Explain what blocks a GOAL, the rule on a LINE, plan N, or the agent", Repl::execute_whynot_command),
    ]),
    ("Change", &[
        define_command("do", "PLAN", "Run these actions now", Repl::execute_plan),
        define_command("send", "[SENDER,] PERFORMATIVE, CONTENT", "Send this agent a message", Repl::send_message),
        define_command("event", "EVENT [, ENVIRONMENT]", "Send this agent an event", Repl::raise_event),
        define_command("edit", "[NAME] EDIT", "Change an environment, as with add(bomb, 3, 4) or remove(3, 4)", Repl::edit_environment),
        define_command("cycle", "[NAME|FILE]", "Show the deliberation cycle, or use another from now on", Repl::select_cycle),
        define_command("changes", "", "List your changes", Repl::list_changes),
        define_command("undo", "", "Go back to before your latest changes", Repl::undo_changes),
    ]),
    ("Session", &[
        define_command("load", "FILE", "Restart with this file", Repl::load_file),
        define_command("reload", "", "Reread the file, and restart", Repl::reload_file),
        define_command("limit", "N", "Show at most N solutions or lines at once", Repl::set_limit),
        define_command("help", "", "Show this list", Repl::print_help),
        define_command("quit", "", "Exit; so does Ctrl-D", Repl::quit_session),
    ]),
];

pub(super) fn iter_commands() -> impl Iterator<Item = &'static ReplCommand> {
    GROUPS.iter().flat_map(|(_, commands)| *commands)
}

impl ReplCommand {
    fn format_usage(&self) -> String {
        format!(":{} {}", self.name, self.argument).trim_end().to_owned()
    }
}

/// Returns the command called `name`, or the only command with that prefix.
fn find_command(name: &str) -> Result<&'static ReplCommand, ReplError> {
    let candidates: Vec<&ReplCommand> =
        iter_commands().filter(|command| command.name.starts_with(name)).collect();
    match (iter_commands().find(|command| command.name == name), &candidates[..]) {
        (Some(command), _) | (_, &[command]) => Ok(command),
        (_, [_, _, ..]) if !name.is_empty() => {
            let names: Vec<String> =
                candidates.iter().map(|command| format!("`:{}`", command.name)).collect();
            Err(ReplError::Message(format!("`:{name}` could be {}", names.join(" or "))))
        }
        _ => {
            let distance = |command: &&ReplCommand| compute_edit_distance(name, command.name);
            let similar =
                iter_commands().min_by_key(distance).filter(|command| distance(command) <= 2);
            let hint = similar.map_or("`:help` lists them".into(), |command| {
                format!("did you mean `:{}`?", command.name)
            });
            Err(ReplError::Message(format!("there is no command `:{name}`; {hint}")))
        }
    }
}

impl Repl {
    pub(super) fn execute_command(
        &mut self,
        input: &str,
        output: &mut dyn ReplOutput,
    ) -> CommandResult {
        let (name, argument) = input.split_once(char::is_whitespace).unwrap_or((input, ""));
        let (command, argument) = (find_command(name)?, argument.trim());
        let result = match command.argument.is_empty() && !argument.is_empty() {
            true => Err(ReplError::Usage),
            false => (command.handler)(self, argument, output),
        };
        result.map_err(|error| match error {
            ReplError::Usage => {
                ReplError::Message(format!("write this as `{}`", command.format_usage()))
            }
            error => error,
        })
    }

    /// Rejects a command name without its colon, unless the program has a predicate of that name.
    pub(super) fn reject_bare_command(&self, input: &str) -> CommandResult {
        let word = input.split_whitespace().next().unwrap_or_default();
        let name = if word == "exit" { "quit" } else { word };
        if iter_commands().all(|command| command.name != name) {
            return Ok(());
        }
        let beliefs = self.debugger.module(&self.module)?.1.get_beliefs();
        match beliefs.iter_predicates().any(|functor| functor.name.as_str() == word) {
            true => Ok(()),
            false => Err(ReplError::Message(format!("commands start with a colon: `:{name}`"))),
        }
    }

    fn print_help(&mut self, _: &str, output: &mut dyn ReplOutput) -> CommandResult {
        output.print_line(
            "Type a query, such as `on(X, Y) and not clear(X)` or `G(tidy)`, or a command.",
        );
        for (group, commands) in GROUPS {
            output.print_line(group);
            for command in commands {
                let usage = command.format_usage();
                let padding = if usage.len() > 20 { format!("\n{:22}", "") } else { String::new() };
                output.print_line(&format!("  {usage:20}{padding} {}", command.help));
            }
        }
        Ok(())
    }
}
