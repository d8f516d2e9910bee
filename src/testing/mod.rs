//! The tests that users write for their agents, in files named `NAME.test.toml`.

mod coverage;
mod environments;
mod expectation;
mod fixture;
mod junit;
mod mock_environment;
mod name_index;
mod spanned_string;
mod test_file;
mod test_run;
mod vacuity;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use coverage::Coverage;
pub use junit::{JunitCase, write_junit};

use self::fixture::Fixture;
use self::spanned_string::TestSource;
use self::test_file::{Seeds, TestDefinition, TomlStrings};
use crate::cycle::Cycle;
use crate::diagnostic::{Diagnostic, FileId, SourceMap, Span};
use crate::program::Loader;
use crate::runtime::{Disk, EnvironmentOverrides, Project, Setup};
use crate::syntax::FileType;
use crate::system::{Observer, Record, System};

/// Matched case-insensitively.
pub const TEST_FILE_SUFFIX: &str = ".test.toml";

/// Returns the test files at or below `path`, sorted by name. Skips hidden files and directories.
pub fn find_test_files(path: &Path) -> Result<Vec<PathBuf>, walkdir::Error> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut files = Vec::new();
    for entry in
        walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        if name.ends_with(TEST_FILE_SUFFIX) && !entry.file_type().is_dir() {
            files.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
        }
    }
    Ok(files)
}

/// Errors that prevent a test from running, with the files that their spans refer to.
#[derive(Debug)]
pub struct SetupError {
    pub diagnostics: Vec<Diagnostic>,
    pub files: SourceMap,
}

/// A parsed test file.
pub struct TestSuite {
    path: PathBuf,
    text: String,
    tests: Vec<TestDefinition>,
    disk: Disk,
    /// The loaded programs by path, each with the test file's id in that project.
    projects: Vec<(PathBuf, Project, FileId)>,
}

/// One test of a suite under one cycle. It is run for each of its seeds.
#[derive(Clone, Debug)]
pub struct TestCase {
    pub name: String,
    /// `None` if each agent uses its own cycle.
    pub cycle: Option<String>,
    test_index: usize,
    /// The byte range of the cycle's name, if it comes from the test file.
    cycle_range: Option<std::ops::Range<usize>>,
}

pub struct TestResult {
    pub verdict: TestVerdict,
    /// One run per seed, up to the first failure.
    pub run_count: u64,
    pub duration: Duration,
}

pub enum TestVerdict {
    /// Every expectation was met under every seed.
    Passed,
    Failed(Box<TestFailure>),
    /// The test or its program has errors.
    SetupFailed(SetupError),
    Interrupted,
}

/// A run that violated an expectation or was aborted.
pub struct TestFailure {
    pub seed: u64,
    pub diagnostics: Vec<Diagnostic>,
    /// The last transitions of the run.
    pub transitions: Vec<Record>,
    /// The system at the end of the run.
    pub system: System,
}

/// The configuration and state that all test cases share.
pub struct TestSession<'a> {
    /// Each run overrides the seed and the cycle.
    pub setup: Setup,
    /// Parameters and edits that are applied after those of each test.
    pub overrides: EnvironmentOverrides,
    /// Overrides the seeds of each test.
    pub seed: Option<u64>,
    pub coverage: Option<Coverage>,
    /// Observes every run.
    pub observer: &'a mut dyn Observer,
}

impl TestSuite {
    /// Reads the test file at `path`. Each program is loaded when its first test runs.
    pub fn load_file(disk: &Disk, path: &Path) -> Result<TestSuite, SetupError> {
        let mut loader = Loader::new(disk.clone());
        let parsed = loader.read_file(path, None).and_then(|file| {
            let text = &loader.files.file(file).text;
            let tests =
                test_file::parse_tests(file, text).map_err(|error| loader.diagnostics.push(error));
            Some((text.clone(), tests.ok()?))
        });
        let Some((text, tests)) = parsed else {
            return Err(SetupError { diagnostics: loader.diagnostics, files: loader.files });
        };
        Ok(TestSuite { path: path.into(), text, tests, disk: disk.clone(), projects: Vec::new() })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Returns a case for each test and each of its cycles. `cycle` overrides those cycles.
    pub fn list_cases(&self, cycle: Option<&str>) -> Vec<TestCase> {
        let mut cases = Vec::new();
        for (test_index, test) in self.tests.iter().enumerate() {
            let name = test.name.get_ref();
            let build_case = |cycle, cycle_range| TestCase {
                name: name.clone(),
                cycle,
                test_index,
                cycle_range,
            };
            match (cycle, &test.cycles) {
                (None, Some(TomlStrings(cycles))) if !cycles.is_empty() => {
                    for cycle in cycles {
                        cases.push(build_case(Some(cycle.get_ref().clone()), Some(cycle.span())));
                    }
                }
                _ => cases.push(build_case(cycle.map(String::from), None)),
            }
        }
        cases
    }

    /// Returns the `--cycle` argument that selects the cycle of `case`.
    pub fn get_cycle_argument(&self, case: &TestCase) -> Option<PathBuf> {
        let cycle = Path::new(case.cycle.as_ref()?);
        let is_relative_file = case.cycle_range.is_some() && cycle.extension().is_some();
        Some(if is_relative_file { self.path.with_file_name("").join(cycle) } else { cycle.into() })
    }

    /// Loads every file that `case` needs. Also returns its cycle, and the id of the test file.
    pub fn load_case(
        &mut self,
        case: &TestCase,
        overrides: &EnvironmentOverrides,
    ) -> (Project, Option<Cycle>, FileId) {
        let (mut project, file) = self.load_project(case.test_index);
        let span = case.cycle_range.clone().map(|bytes| Span::new(file, bytes));
        let cycle = case.cycle.as_ref().and_then(|name| project.cycle(name, span));
        let (test, source) = (&self.tests[case.test_index], TestSource { file, text: &self.text });
        if !project.has_errors() {
            Fixture { test, source }.configure_environments(&mut project);
        }
        project.apply(overrides);
        (project, cycle, file)
    }

    /// Runs `case` under each seed, and stops at the first seed that does not pass.
    pub fn run_case(&mut self, case: &TestCase, session: &mut TestSession<'_>) -> TestResult {
        let start_time = Instant::now();
        let (project, cycle, file) = self.load_case(case, &session.overrides);
        let (test, source) = (&self.tests[case.test_index], TestSource { file, text: &self.text });
        let seeds = match (session.seed, &test.seeds) {
            (None, Some(seeds)) => seeds.get_ref().clone(),
            (seed, _) => Seeds::List(vec![seed.unwrap_or(0)]),
        };
        let mut setup = session.setup.clone();
        setup.cycle = cycle;
        let (mut verdict, mut run_count) = (TestVerdict::Passed, 0);
        for seed in seeds.iter() {
            (setup.settings.seed, run_count) = (seed, run_count + 1);
            verdict = test_run::run_test(test, source, &project, &setup, session);
            if !matches!(verdict, TestVerdict::Passed) {
                break;
            }
        }
        TestResult { verdict, run_count, duration: start_time.elapsed() }
    }

    fn load_project(&mut self, test_index: usize) -> (Project, FileId) {
        let program = self.tests[test_index].program.as_ref();
        let path = match program {
            Some(name) => self.path.with_file_name("").join(name.get_ref()),
            None => self.find_default_program(),
        };
        if let Some((_, project, file)) = self.projects.iter().find(|cached| cached.0 == path) {
            return (project.clone(), *file);
        }
        let mut project = Project::load(self.disk.clone(), &path);
        let file = project.loader.files.add(&self.path, &self.text);
        for error in project.loader.diagnostics.iter_mut().filter(|error| error.labels.is_empty()) {
            let bytes = program.unwrap_or(&self.tests[test_index].name).span();
            *error = error.clone().with_label(Span::new(file, bytes), "");
            if program.is_none() {
                error.help.get_or_insert("name the file to test with `program = \"...\"`".into());
            }
        }
        self.projects.push((path, project.clone(), file));
        (project, file)
    }

    /// Returns the path of the program that has the same stem as the test file.
    fn find_default_program(&self) -> PathBuf {
        let stem = self.path.with_extension("");
        let build_path = |file_type: &FileType| stem.with_extension(file_type.get_extension());
        let mut candidates =
            FileType::LOADABLE.iter().filter(|file_type| file_type.has_agents()).map(build_path);
        let existing = candidates.find_map(|path| Disk::find_path(&path));
        existing.unwrap_or_else(|| build_path(&FileType::PROGRAMS[0]))
    }
}
