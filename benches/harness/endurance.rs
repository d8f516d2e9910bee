//! A long run, whose peak memory must not depend on its length.

use crate::{Benchmark, Job, Language};

const MAIN: &str = include_str!("../programs/endurance/main.2apl");
const ECHO: &str = include_str!("../programs/endurance/echo.2apl");
/// In each direction, a message takes one round to be delivered and one to be handled.
const ROUNDS_PER_PASS: u64 = 4;

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_job = |round_count: u64, language| {
        let pass_count = round_count.div_ceil(ROUNDS_PER_PASS).to_string();
        let files =
            [("main.2apl", MAIN.replace("$passes", &pass_count)), ("echo.2apl", ECHO.into())];
        (language == Language::TwoApl).then(|| Job {
            files: files.map(|(name, text)| (name.into(), text)).into(),
            arguments: vec!["run".into(), "main.2apl".into()],
            expected: format!("done({pass_count})"),
        })
    };
    vec![Benchmark {
        name: "endurance/mixed".into(),
        summary: "rounds of messages, with new atoms, recursive queries, modules and agents",
        default_size: 100_000_000,
        build_job: Box::new(build_job),
    }]
}
