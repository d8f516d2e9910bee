//! The command-line interface. This is the only module that prints or exits.

mod check;
mod compare;
mod console;
mod failure;
#[cfg(feature = "inspector")]
mod inspect;
#[cfg(feature = "lsp")]
mod lsp;
mod manual;
mod new;
#[cfg(feature = "nats")]
mod nodes;
mod options;
mod output_files;
mod progress;
mod query;

mod repl;
mod replay;
mod resource_limits;
mod run;
mod run_output;
mod signals;
mod summary;
mod test;
mod test_progress;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::{CommandError, ExitStatus};

/// Runs, queries and compares programs in the agent languages 2APL and 3APL.
#[derive(Parser)]
#[command(name = "duapl", version, max_term_width = 100)]
struct CliArgs {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run a program or a system until every agent is idle
    Run(run::RunArgs),
    /// Find errors and likely mistakes without running anything
    Check(check::CheckArgs),
    /// Query an agent's beliefs or goals
    Query(query::QueryArgs),
    /// Query, step through and explain a program at a prompt
    Repl(repl::ReplArgs),
    /// Inspect a program or a recorded run in a browser
    #[cfg(feature = "inspector")]
    Inspect(inspect::InspectArgs),
    /// Create a directory with a starter project
    New(new::NewArgs),
    /// Run a program under several deliberation cycles, and show how the runs differ
    Compare(compare::CompareArgs),
    /// Run the agent tests in `.test.toml` files
    Test(test::TestArgs),
    /// Rebuild the state of a recorded run, at any round
    Replay(replay::ReplayArgs),
    /// Run the language server, by default on standard input and output
    #[cfg(feature = "lsp")]
    Lsp(lsp::LspArgs),
    /// Write a shell completion script for `duapl`
    Completions(manual::CompletionsArgs),
    /// Write the man page
    Man(manual::ManArgs),
}

/// Runs the command given by the process arguments and returns its exit code.
pub fn main() -> ExitCode {
    let result = match CliArgs::parse().command {
        CliCommand::Run(command) => command.run_command(),
        CliCommand::Check(command) => command.run_command(),
        CliCommand::Query(command) => command.run_command(),
        CliCommand::Repl(command) => command.run_command(),
        #[cfg(feature = "inspector")]
        CliCommand::Inspect(command) => command.run_command(),
        CliCommand::New(command) => command.run_command(),
        CliCommand::Compare(command) => command.run_command(),
        CliCommand::Test(command) => command.run_command(),
        CliCommand::Replay(command) => command.run_command(),
        #[cfg(feature = "lsp")]
        CliCommand::Lsp(command) => command.run_command(),
        CliCommand::Completions(command) => command.run_command(),
        CliCommand::Man(command) => command.run_command(),
    };
    ExitCode::from(result.unwrap_or_else(CommandError::report_error) as u8)
}
