//! Large systems, large belief bases, long plans and queues, and threads.

use crate::{Benchmark, Job, Language, applications};

/// The name, the directory in `benches/programs`, an option, the summary and the default size.
const BENCHMARKS: &[(&str, &str, Option<&str>, &str, u64)] = &[
    ("scale/agents-loaded", "idle", Some("--max-cycles=0"), "idle agents, only loaded", 1_000_000),
    ("scale/agents", "idle", None, "agents, of which 1% are busy for 200 rounds", 1_000_000),
    ("scale/deep", "deep", None, "calls, each inside the last", 1_000_000),
    ("scale/long-plan", "long-plan", None, "steps of one plan that each need repair", 1_000_000),
    ("scale/mailbox", "mailbox", None, "messages that arrive at once", 1_000_000),
    ("scale/stuck", "stuck", None, "plans that are stuck, and freed one by one", 2_000),
    ("threads/compute-1", "compute", Some("--threads=1"), "agents that count primes", 1_000),
    ("threads/compute-2", "compute", Some("--threads=2"), "the same on two threads", 1_000),
    ("threads/compute-default", "compute", None, "the same without --threads", 1_000),
    ("threads/scryer-1", "collatz", Some("--threads=1"), "agents that use Scryer", 1_000),
    ("threads/scryer-2", "collatz", Some("--threads=2"), "the same on two threads", 1_000),
    ("threads/scryer-default", "collatz", None, "the same without --threads", 1_000),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let benchmarks = BENCHMARKS.iter().map(|&(name, directory, option, summary, default_size)| {
        let job = move |size, language| {
            (language == Language::TwoApl).then(|| build_job(directory, option, size))
        };
        Benchmark { name: name.into(), summary, default_size, build_job: Box::new(job) }
    });
    let facts = Benchmark {
        name: "scale/facts-loaded".into(),
        summary: "facts of two numbers, only loaded",
        default_size: 1_000_000,
        build_job: Box::new(|size, language| {
            (language == Language::TwoApl).then(|| build_facts_job(size))
        }),
    };
    benchmarks.chain([facts]).collect()
}

fn build_job(directory: &str, option: Option<&str>, size: u64) -> Job {
    let mut job = applications::build_job(directory, size);
    let active = Vec::from_iter((1..=size).step_by(100).map(|number| format!("member{number}")));
    for (_, text) in &mut job.files {
        *text = text.replace("$active", &format!("[{}]", active.join(",")));
    }
    if !job.files.iter().any(|(name, _)| name == "main.mas") {
        job.arguments[1] = "main.2apl".into();
    }
    job.arguments.splice(1..1, option.map(String::from));
    if option == Some("--max-cycles=0") {
        job.expected = "Stopped after 0 rounds".into();
    }
    job
}

fn build_facts_job(size: u64) -> Job {
    let facts =
        String::from_iter((0..size).map(|index| format!("slot({index},{}).\n", index * 7 % size)));
    let program = format!("beliefs:\n{facts}plans: print(done({size}))");
    let arguments = vec!["run".into(), "main.2apl".into()];
    Job { files: vec![("main.2apl".into(), program)], arguments, expected: "done(".into() }
}
