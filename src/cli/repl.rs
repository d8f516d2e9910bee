//! `duapl repl`: connects a REPL session to a terminal or a pipe.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::agent::Event;
use crate::diagnostic::{Diagnostic, SourceMap};
use crate::repl::{
    CompletionIndex, Repl, ReplOptions, ReplOutput, SolutionRequest, is_input_complete,
};
use crate::runtime::{LineDecoder, Setup};
use crate::system::{Observer, Record};
use clap::Args;
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::error::ReadlineError;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor};

use super::console::{self, Console};
use super::options::StartArgs;
use super::resource_limits::{ResourceLimits, UnresponsivePolicy, Watchdog};
use super::{CommandError, ExitStatus, signals};

#[derive(Args)]
pub(super) struct ReplArgs {
    /// A `.2apl`, `.3apl`, `.mas` or `.pl` file
    file: Option<PathBuf>,
    /// The deliberation cycle of every agent: a preset or a `.toml` file
    #[arg(long, value_name = "NAME|FILE")]
    cycle: Option<String>,
    /// The maximum number of solutions or listing lines that are shown at once
    #[arg(long, default_value = "1000", value_name = "N")]
    limit: std::num::NonZeroUsize,
    /// When reading from a pipe, echo each prompt and input, as a transcript
    #[arg(long)]
    echo: bool,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    start_args: StartArgs,
}

impl ReplArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let setup = self.start_args.build_setup();
        let options = build_options(&self.start_args, setup, self.cycle, self.limit.get())?;
        signals::restore_termination();
        let watchdog =
            self.limits.start_watchdog(&options.setup.settings, UnresponsivePolicy::Wait)?;
        let is_interactive = io::stdin().is_terminal();
        let mut terminal =
            Terminal::new(&options, &watchdog, is_interactive && io::stdout().is_terminal());
        let mut repl = Repl::new(options, &mut terminal).ok_or(CommandError::Reported)?;
        if self.file.is_some_and(|file| !repl.load_program(&file, &mut terminal)) {
            if !is_interactive {
                return Err(CommandError::Reported);
            }
            console::print_message("Fix the file, then `:reload`.");
        }
        match is_interactive {
            true => run_interactive_session(&mut repl, &mut terminal)?,
            false => run_script(&mut repl, &mut terminal, self.echo)?,
        }
        Ok(ExitStatus::Success)
    }
}

pub(super) fn build_options(
    start_args: &StartArgs,
    setup: Setup,
    cycle: Option<String>,
    limit: usize,
) -> Result<ReplOptions, CommandError> {
    let (disk, overrides) =
        (start_args.load_args.open_disk()?, start_args.load_args.get_overrides());
    Ok(ReplOptions { disk, overrides, setup, cycle, limit })
}

/// Creates a session and loads `file`, printing errors and warnings.
pub(super) fn load_session(
    options: ReplOptions,
    file: &Path,
    watchdog: &Watchdog,
) -> Result<Repl, CommandError> {
    let mut terminal = Terminal::new(&options, watchdog, false);
    let mut repl = Repl::new(options, &mut terminal).ok_or(CommandError::Reported)?;
    repl.load_program(file, &mut terminal).then_some(repl).ok_or(CommandError::Reported)
}

fn run_script(
    repl: &mut Repl,
    terminal: &mut Terminal,
    should_echo: bool,
) -> Result<(), CommandError> {
    let (mut stdin, mut buffer) = (io::stdin().lock(), Vec::new());
    let decoder = LineDecoder::new(&mut stdin).map_err(convert_stdin_error)?;
    while !repl.has_quit() {
        let mut input: Vec<String> = Vec::new();
        while let line = decoder.read_line(&mut stdin, &mut buffer).map_err(convert_stdin_error)?
            && !line.is_empty()
        {
            input.push(line.trim_end().into());
            if is_input_complete(&input.join("\n")) {
                break;
            }
        }
        if input.is_empty() {
            break;
        }
        let input = input.join("\n");
        if should_echo && !input.is_empty() {
            terminal.print_line(&(repl.format_prompt() + &input));
        }
        terminal.watchdog.restart_limits();
        repl.execute_input(&input, terminal);
        terminal.finish_output()?;
    }
    Ok(())
}

fn run_interactive_session(repl: &mut Repl, terminal: &mut Terminal) -> Result<(), CommandError> {
    let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.build()).map_err(convert_stdin_error)?;
    let history = std::env::home_dir().map(|home| home.join(".duapl_history"));
    // If the history file is inaccessible, history lasts only for this session.
    history.iter().for_each(|path| _ = editor.load_history(path));
    console::print_message("Type a query, or `:help` for the commands. Ctrl-D exits.");
    while !repl.has_quit() {
        terminal.finish_output()?;
        editor.set_helper(Some(LineHelper(repl.build_completion_index())));
        match editor.readline(&repl.format_prompt()) {
            Ok(input) => {
                history.iter().for_each(|path| _ = editor.append_history(path));
                terminal.watchdog.restart_limits();
                repl.execute_input(&input, terminal);
            }
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                console::print_message("The input is not valid UTF-8.");
            }
            Err(error) => return Err(convert_stdin_error(error)),
        }
    }
    Ok(terminal.finish_output()?)
}

fn convert_stdin_error(error: impl std::error::Error) -> CommandError {
    CommandError::Usage(format!("cannot read standard input: {error}"))
}

struct Terminal {
    console: Console,
    /// Whether to prompt the user before each further solution.
    is_interactive: bool,
    /// Whether a query has written part of a line.
    is_mid_line: bool,
    interrupt: Arc<AtomicBool>,
    watchdog: Watchdog,
}

impl Terminal {
    fn new(options: &ReplOptions, watchdog: &Watchdog, is_interactive: bool) -> Terminal {
        let interrupt = options.setup.settings.interrupt.clone();
        let (console, watchdog) = (Console::new(false, false), watchdog.clone());
        Terminal { console, is_interactive, is_mid_line: false, interrupt, watchdog }
    }

    fn write_text(&mut self, text: std::fmt::Arguments<'_>) {
        let prefix = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
        self.console.write_text(format_args!("{prefix}{text}"));
        // Standard output has failed, so interrupt a run that might never terminate.
        if self.console.error.is_some() {
            self.interrupt.store(true, Ordering::Relaxed);
        }
    }

    fn finish_output(&mut self) -> io::Result<()> {
        self.write_text(format_args!(""));
        self.console.finish_output()
    }
}

impl Observer for Terminal {
    fn observe(&mut self, record: &Record, files: &SourceMap) {
        if let Event::Wrote(text) = &record.event {
            self.is_mid_line = !text.ends_with('\n');
            return self.console.write_text(format_args!("{text}"));
        }
        self.console.observe(record, files);
    }
}

impl ReplOutput for Terminal {
    fn print_line(&mut self, text: &str) {
        self.write_text(format_args!("{text}\n"));
    }

    fn print_diagnostics(&mut self, diagnostics: &[Diagnostic], files: &SourceMap) {
        self.console.flush_output();
        for diagnostic in diagnostics {
            console::print_message(diagnostic.render(files, true));
        }
    }

    fn print_solution(&mut self, text: &str) -> SolutionRequest {
        if !self.is_interactive {
            self.print_line(text);
            return SolutionRequest::All;
        }
        let (terminal, hint) = (::console::Term::stdout(), "  (; next, a all, Enter done)");
        self.write_text(format_args!("{text}{}", ::console::style(hint).dim()));
        self.console.output.flush().ok();
        let (request, suffix) = match terminal.read_key_raw() {
            Ok(::console::Key::Char(';' | ' ' | 'n') | ::console::Key::Tab) => {
                (SolutionRequest::Next, " ;")
            }
            Ok(::console::Key::Char('a')) => (SolutionRequest::All, ""),
            _ => (SolutionRequest::None, ""),
        };
        self.watchdog.restart_limits();
        terminal.clear_chars(hint.len()).ok();
        self.print_line(suffix);
        request
    }

    fn has_colour(&self) -> bool {
        anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }
}

struct LineHelper(CompletionIndex);

impl Completer for LineHelper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let complete_file = || {
            let (start, files) = FilenameCompleter::new().complete_path(line, cursor)?;
            Ok((start, files.into_iter().map(|file| file.replacement).collect()))
        };
        self.0.complete_input(&line[..cursor]).map_or_else(complete_file, Ok)
    }
}

impl Validator for LineHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(match is_input_complete(context.input()) {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

impl rustyline::hint::Hinter for LineHelper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for LineHelper {}

impl rustyline::Helper for LineHelper {}
