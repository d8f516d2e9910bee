//! The cost of solving queries in Scryer: startup, per-query overhead and term conversion.

use std::path::Path;
use std::process::ExitCode;

use scryer_prolog::{MachineBuilder, StreamConfig};

use crate::{Benchmark, Job, Language, workloads};

/// The first argument that selects [`run_as_scryer`].
pub const AS_SCRYER: &str = "--as-scryer";

/// The number of `link/2` facts of each agent.
const LINK_COUNT: u64 = 20;

type JobBuilder = fn(u64, Language) -> Option<Job>;

const BENCHMARKS: [(&str, &str, u64, JobBuilder); 5] = [
    ("start", "levels of the one recursive query of a run", 1, |size, language| {
        build_job("start", language, &[("steps", size.to_string())], size)
    }),
    ("change", "changes, each before a query that follows 20 facts", 200_000, |size, language| {
        build_change_job(1, size, language)
    }),
    ("change-crowd", "the same, shared among 1,000 agents", 200_000, |size, language| {
        build_change_job(size.min(1000), size, language)
    }),
    ("atoms", "new atoms, each passed to a recursive query", 200_000, |size, language| {
        build_job("atoms", language, &[("steps", size.to_string())], size)
    }),
    ("bare-solver", "queens of `workloads/solver`, in Scryer without duapl", 11, build_scryer_job),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark =
        |(name, summary, default_size, make_job): (_, _, _, JobBuilder)| Benchmark {
            name: format!("prolog/{name}"),
            summary,
            default_size,
            build_job: Box::new(make_job),
        };
    BENCHMARKS.into_iter().map(build_benchmark).collect()
}

fn build_change_job(agent_count: u64, size: u64, language: Language) -> Option<Job> {
    let links = (0..LINK_COUNT).map(|node| format!("link({node}, {}). ", node + 1)).collect();
    let step_count = size / agent_count;
    let values =
        [("links", links), ("agents", agent_count.to_string()), ("steps", step_count.to_string())];
    build_job("change", language, &values, agent_count * step_count * LINK_COUNT)
}

/// Builds a job from `benches/programs/prolog/{name}`, with `values` for the `$` placeholders.
fn build_job(
    name: &str,
    language: Language,
    values: &[(&str, String)],
    checksum: u64,
) -> Option<Job> {
    let directory =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs/prolog").join(name);
    let entries: &[&str] = match language {
        Language::TwoApl => &["main.mas", "main.2apl"],
        Language::AgentSpeak => &["main.mas2j"],
        _ => &[],
    };
    let entry = entries.iter().find(|entry| directory.join(entry).exists())?;
    let substitute =
        |text: String, (name, value): &(&str, String)| text.replace(&format!("${name}"), value);
    let files = directory.read_dir().expect("the program directory exists").flatten().map(|file| {
        let text = std::fs::read_to_string(file.path()).expect("a program file is UTF-8");
        (file.file_name().to_string_lossy().into_owned(), values.iter().fold(text, substitute))
    });
    let arguments = vec!["run".into(), entry.to_string()];
    Some(Job { files: files.collect(), arguments, expected: format!("done({checksum})") })
}

fn build_scryer_job(size: u64, language: Language) -> Option<Job> {
    let solver = workloads::list_benchmarks()
        .into_iter()
        .find(|benchmark| benchmark.name == "workloads/solver")?;
    let job =
        (solver.build_job)(size, Language::Prolog).filter(|_| language == Language::TwoApl)?;
    Some(Job { arguments: vec![AS_SCRYER.into()], ..job })
}

/// Runs `main/0` of `main.pl` on a Scryer machine that is configured like duapl's.
pub fn run_as_scryer() -> ExitCode {
    let text = std::fs::read_to_string("main.pl").expect("the job has `main.pl`");
    let builder = MachineBuilder::new().with_streams(StreamConfig::stdio());
    let mut machine = builder.with_toplevel(":- module('$toplevel', []).\n").build();
    machine.load_module_string("main", text.replace(":- initialization(main, main).", ""));
    let result = machine.run_query("main, flush_output.").next();
    ExitCode::from(u8::from(!matches!(result, Some(Ok(_)))))
}
