//! `duapl test`.

use std::fmt::Write as _;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostic::{Diagnostic, SourceMap, format_count};
use crate::runtime::AtomicFile;
use crate::system::{Observer, Record};
use crate::testing::{self, Coverage, JunitCase, TestCase, TestSession, TestSuite, TestVerdict};
use crate::trace;
use clap::Args;
use clap::builder::styling::AnsiColor;

use super::console::BrokenPipeFilter;
use super::options::StartArgs;
use super::output_files::OutputFiles;
use super::resource_limits::ResourceLimits;
use super::test_progress::{SharedProgress, TestProgress};
use super::{CommandError, ExitStatus};

#[derive(Args)]
pub(super) struct TestArgs {
    /// Files named `NAME.test.toml`, or directories to search for them
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the test with this name
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// Use this cycle instead of the tests' own: a preset or a `.toml` file
    #[arg(long, value_name = "NAME|FILE")]
    cycle: Option<String>,
    /// Show every transition of every run
    #[arg(long)]
    log: bool,
    /// List the rules that never fired
    #[arg(long)]
    coverage: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Continue from the results on standard input
    #[arg(long, hide = true)]
    resume: bool,
    #[command(flatten)]
    limits: ResourceLimits,
    #[command(flatten)]
    start_args: StartArgs,
}

impl TestArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus, CommandError> {
        let disk = self.start_args.load_args.open_disk()?;
        let (mut progress, mut suites) = (TestProgress::default(), Vec::new());
        progress.coverage = self.coverage.then(Coverage::default);
        for path in self.discover_files()? {
            match TestSuite::load_file(&disk, &path) {
                Ok(suite) => suites.push(suite),
                Err(error) => progress.results.push(JunitCase {
                    problem: Some(render_diagnostics(&error.diagnostics, &error.files)),
                    is_error: true,
                    ..create_result(&path, "(the file)".into())
                }),
            }
        }
        let list_cases = |(index, suite): (usize, &TestSuite)| {
            suite.list_cases(self.cycle.as_deref()).into_iter().map(move |case| (index, case))
        };
        let (mut cases, filtered_cases): (Vec<_>, Vec<_>) =
            (suites.iter().enumerate().flat_map(list_cases))
                .partition(|(_, case)| self.name.as_ref().is_none_or(|name| *name == case.name));
        let test_count = progress.results.len() + cases.len();
        if let (0, Some(name)) = (test_count, &self.name) {
            return Err(CommandError::Usage(format!("there is no test called `{name}`")));
        }
        let open_junit_file = |path| self.open_junit_file(path, &mut suites);
        let junit = self.junit.as_deref().map(open_junit_file).transpose()?;
        let mut output = BrokenPipeFilter(anstream::stdout());
        if self.resume {
            let to_resume_error =
                |error| CommandError::Usage(format!("cannot resume the tests: {error}"));
            progress = TestProgress::read_from_stdin().map_err(to_resume_error)?;
            let remaining_count = test_count.saturating_sub(progress.results.len());
            cases.drain(..cases.len().saturating_sub(remaining_count));
            if let Some(result) = progress.results.last() {
                show_result(result, 0, &mut output)?;
            }
        } else {
            writeln!(output, "running {}", format_count(test_count, "test"))?;
            progress.results.iter().try_for_each(|result| show_result(result, 0, &mut output))?;
        }
        let TestProgress { results, coverage, is_interrupted } =
            self.run_cases(&mut suites, &cases, progress, &mut output)?;
        if let Some((path, mut file)) = self.junit.as_ref().zip(junit) {
            let write_result =
                testing::write_junit(&results, &mut file).and_then(|()| file.commit_file());
            write_result.map_err(CommandError::wrap_write_error(path))?;
        }
        if is_interrupted {
            return Ok(ExitStatus::Interrupted);
        }
        Ok(show_summary(&results, filtered_cases.len(), coverage.as_ref(), &mut output)?)
    }

    fn open_junit_file(
        &self,
        path: &Path,
        suites: &mut [TestSuite],
    ) -> Result<AtomicFile, CommandError> {
        let (mut outputs, overrides) =
            (OutputFiles::default(), self.start_args.load_args.get_overrides());
        overrides.edits.iter().for_each(|edits| outputs.add_input(edits));
        for suite in suites {
            for case in suite.list_cases(self.cycle.as_deref()) {
                outputs.add_project(&suite.load_case(&case, &overrides).0);
            }
        }
        outputs.create_file(path)
    }

    /// Runs `cases`, each of which is paired with the index of its suite in `suites`.
    fn run_cases(
        &self,
        suites: &mut [TestSuite],
        cases: &[(usize, TestCase)],
        progress: TestProgress,
        output: &mut impl Write,
    ) -> Result<TestProgress, CommandError> {
        let mut session = TestSession {
            setup: self.start_args.build_setup(),
            overrides: self.start_args.load_args.get_overrides(),
            seed: self.start_args.seed,
            coverage: progress.coverage.clone(),
            observer: &mut self.log.then_some(StdoutLog),
        };
        let progress = SharedProgress::new(progress);
        let policy = progress.create_restart_policy();
        let watchdog = self.limits.start_watchdog(&session.setup.settings, policy)?;
        for (suite_index, case) in cases {
            if progress.lock_progress().is_interrupted {
                break;
            }
            let suite = &mut suites[*suite_index];
            let cycle = case.cycle.as_ref().map_or(String::new(), |cycle| format!(" [{cycle}]"));
            let index = progress.lock_progress().results.len();
            let placeholder = create_result(suite.get_path(), case.name.clone() + &cycle);
            progress.lock_progress().results.push(placeholder);
            watchdog.restart_limits();
            let outcome = suite.run_case(case, &mut session);
            watchdog.suspend_limits();
            let mut progress = progress.lock_progress();
            progress.coverage.clone_from(&session.coverage);
            progress.is_interrupted = matches!(outcome.verdict, TestVerdict::Interrupted);
            let result = &mut progress.results[index];
            result.time = outcome.duration;
            result.is_error =
                matches!(outcome.verdict, TestVerdict::SetupFailed(_) | TestVerdict::Interrupted);
            result.problem = match &outcome.verdict {
                TestVerdict::Passed => None,
                TestVerdict::Failed(failure) => Some(self.describe_failure(suite, case, failure)),
                TestVerdict::SetupFailed(error) => {
                    Some(render_diagnostics(&error.diagnostics, &error.files))
                }
                TestVerdict::Interrupted => Some(("interrupted".into(), String::new())),
            };
            show_result(result, outcome.run_count, output)?;
        }
        Ok(std::mem::take(&mut progress.lock_progress()))
    }

    fn discover_files(&self) -> Result<Vec<PathBuf>, CommandError> {
        let mut files = indexmap::IndexSet::new();
        for path in &self.paths {
            let found = testing::find_test_files(path)
                .map_err(|error| CommandError::Usage(error.to_string()))?;
            if found.is_empty() {
                let (path, suffix) = (path.display(), testing::TEST_FILE_SUFFIX);
                let message =
                    format!("there are no tests in `{path}`: test file names end in `{suffix}`");
                return Err(CommandError::Usage(message));
            }
            files.extend(found);
        }
        Ok(files.into_iter().collect())
    }

    fn describe_failure(
        &self,
        suite: &TestSuite,
        case: &TestCase,
        failure: &testing::TestFailure,
    ) -> (String, String) {
        let files = failure.system.files();
        let (message, mut report) = render_diagnostics(&failure.diagnostics, files);
        if !failure.transitions.is_empty() {
            report += "The last transitions:\n";
            for record in &failure.transitions {
                _ = writeln!(report, "  {}", format_log_line(record));
            }
            report += "\n";
        }
        let format_path = |path: &Path| path.display().to_string();
        let mut words = vec!["duapl".into(), "test".into(), format_path(suite.get_path())];
        words.extend(["--name".into(), case.name.clone()]);
        if let Some(cycle) = suite.get_cycle_argument(case) {
            words.extend(["--cycle".into(), format_path(&cycle)]);
        }
        words.extend(["--seed".into(), failure.seed.to_string(), "--log".into()]);
        words.extend(collect_start_arguments());
        let command = shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str));
        (message, report + &format!("To repeat this run:\n  {}\n\n", command.unwrap_or_default()))
    }
}

fn create_result(path: &Path, name: String) -> JunitCase {
    let file = path.display().to_string();
    JunitCase { file, name, time: Duration::ZERO, problem: None, is_error: false }
}

/// Returns this process's `StartArgs` and `ResourceLimits` arguments, except `--seed`.
fn collect_start_arguments() -> Vec<String> {
    let options = ResourceLimits::augment_args(StartArgs::augment_args(clap::Command::new("")));
    let mut arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(word) = arguments.next() {
        let name = word.strip_prefix("--").and_then(|option| option.split('=').next());
        let is_match = |option: &&clap::Arg| {
            name.is_some_and(|name| name != "seed") && option.get_long() == name
        };
        if let Some(option) = options.get_arguments().find(is_match) {
            let has_separate_value = option.get_action().takes_values() && !word.contains('=');
            kept.push(word);
            kept.extend(arguments.by_ref().take(has_separate_value.into()));
        }
    }
    kept
}

/// Returns the first message, and the coloured rendering of all `diagnostics`.
fn render_diagnostics(diagnostics: &[Diagnostic], files: &SourceMap) -> (String, String) {
    let message = diagnostics.first().map_or(String::new(), |first| first.message.clone());
    (message, diagnostics.iter().map(|error| error.render(files, true) + "\n\n").collect())
}

fn format_status(word: &str, is_success: bool) -> String {
    let style = if is_success { AnsiColor::Green } else { AnsiColor::Red }.on_default();
    format!("{style}{word}{style:#}")
}

fn show_result(result: &JunitCase, run_count: u64, output: &mut impl Write) -> std::io::Result<()> {
    let word = match result.problem {
        None if run_count > 1 => format_status("ok", true) + &format!(" ({run_count} seeds)"),
        None => format_status("ok", true),
        Some(_) => format_status(if result.is_error { "ERROR" } else { "FAILED" }, false),
    };
    writeln!(output, "test {}: {} ... {word}", result.file, result.name)
}

fn show_summary(
    results: &[JunitCase],
    filtered_count: usize,
    coverage: Option<&Coverage>,
    output: &mut impl Write,
) -> std::io::Result<ExitStatus> {
    writeln!(output)?;
    let problems = Vec::from_iter(
        results.iter().filter_map(|result| Some((result, &result.problem.as_ref()?.1))),
    );
    // All tests of a program that fails to load have the same report, which is printed once.
    for group in problems.chunk_by(|previous, next| previous.1 == next.1) {
        group.iter().try_for_each(|(result, _)| {
            writeln!(output, "---- {}: {} ----", result.file, result.name)
        })?;
        write!(output, "{}", group[0].1)?;
    }
    if let Some(coverage) = coverage {
        let rule_count = coverage.iter_rules().count();
        let fired_count = coverage.iter_rules().filter(|rule| rule.has_fired).count();
        writeln!(output, "coverage: {fired_count} of {rule_count} rules fired")?;
        for rule in coverage.iter_rules().filter(|rule| !rule.has_fired) {
            let (location, kind) = (&rule.location, &rule.kind);
            writeln!(output, "  {location}: this {kind} never fired: {}", rule.first_line)?;
        }
        writeln!(output)?;
    }
    let (failed, passed) = (problems.len(), results.len() - problems.len());
    let word = format_status(if failed == 0 { "ok" } else { "FAILED" }, failed == 0);
    writeln!(
        output,
        "test result: {word}. {passed} passed; {failed} failed; {filtered_count} filtered out"
    )?;
    let get_status =
        |result: &JunitCase| if result.is_error { ExitStatus::Error } else { ExitStatus::Negative };
    Ok(problems.iter().map(|(result, _)| get_status(result)).max().unwrap_or(ExitStatus::Success))
}

fn format_log_line(record: &Record) -> String {
    let description = trace::describe_event(&record.event);
    format!("round {}, {}: {description}", record.round, record.module.as_str())
}

struct StdoutLog;

impl Observer for StdoutLog {
    fn observe(&mut self, record: &Record, _: &SourceMap) {
        // A write error is reported when the next result is written.
        writeln!(std::io::stdout(), "{}", format_log_line(record)).ok();
    }
}
