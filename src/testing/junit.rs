//! Test results as JUnit XML, which CI services read.

use std::io::{self, Write};
use std::path::{Component, Path};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::{Deserialize, Serialize};

/// The result of one test case.
#[derive(Serialize, Deserialize)]
pub struct JunitCase {
    /// The path of the test file.
    pub file: String,
    pub name: String,
    pub time: Duration,
    /// The first error message and the full report, unless the case passed.
    pub problem: Option<(String, String)>,
    /// Whether `problem` is a setup error rather than an unmet expectation.
    pub is_error: bool,
}

/// Writes one `<testsuite>` for each group of consecutive `cases` from the same file.
pub fn write_junit(cases: &[JunitCase], output: &mut impl Write) -> io::Result<()> {
    let sum_times = |cases: &[JunitCase]| cases.iter().map(|case| case.time).sum();
    let mut report = Report::new("duapl");
    for cases in cases.chunk_by(|case, next| case.file == next.file) {
        let mut suite = TestSuite::new(&cases[0].file);
        suite.set_time(sum_times(cases)).add_test_cases(cases.iter().map(convert_case));
        report.add_test_suite(suite);
    }
    let xml = report.set_time(sum_times(cases)).to_string().map_err(io::Error::other)?;
    // `quick_junit` removes control characters, but not these two, which XML also forbids.
    output.write_all(xml.replace(['\u{fffe}', '\u{ffff}'], "").as_bytes())
}

fn convert_case(case: &JunitCase) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some((message, report)) = &case.problem {
        let kind = if case.is_error { NonSuccessKind::Error } else { NonSuccessKind::Failure };
        status = TestCaseStatus::non_success(kind);
        status.set_message(message).set_description(report);
    }
    let mut converted = TestCase::new(&case.name, status);
    converted.set_classname(format_class_name(Path::new(&case.file))).set_time(case.time);
    converted
}

/// `tests/v1.2/door.test.toml` is `tests.v1_2.door`: Jenkins splits a class name at its last dot
/// into a package and a class.
fn format_class_name(file: &Path) -> String {
    let path = file.with_extension("").with_extension("");
    let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
    Vec::from_iter(names.map(|name| name.as_os_str().to_string_lossy().replace('.', "_"))).join(".")
}
