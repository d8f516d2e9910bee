//! Realistic programs, which combine the features that the workloads measure separately.
//!
//! They use random numbers, so they have no checksum: a run only has to print `done`.

use std::fs;
use std::path::Path;

use crate::{Benchmark, Job, Language};

const APPLICATIONS: [(&str, &str, u64); 4] = [
    ("logistics", "parcels that a 3APL truck delivers", 2_000),
    ("market", "traders, who each place 100 orders in a double auction", 200),
    ("team", "engineers, who each do 50 jobs in modules", 500),
    ("traffic", "cars, which each make 5 trips and wait at crossings", 500),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark = |(name, summary, default_size): (&'static str, _, _)| Benchmark {
        name: format!("applications/{name}"),
        summary,
        default_size,
        build_job: Box::new(move |size, language| {
            (language == Language::TwoApl).then(|| build_job(name, size))
        }),
    };
    APPLICATIONS.into_iter().map(build_benchmark).collect()
}

/// Builds a job that runs the programs in `benches/programs/{name}`.
pub fn build_job(name: &str, size: u64) -> Job {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs").join(name);
    let files =
        fs::read_dir(directory).expect("the program directory exists").flatten().map(|file| {
            let text = fs::read_to_string(file.path()).expect("a program file is UTF-8");
            (
                file.file_name().to_string_lossy().into_owned(),
                text.replace("$size", &size.to_string()),
            )
        });
    let arguments = vec!["run".into(), "main.mas".into()];
    Job { files: files.collect(), arguments, expected: "done(".into() }
}
