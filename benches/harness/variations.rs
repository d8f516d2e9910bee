//! Variants of some workloads: in 3APL, with `--trace`, and under `duapl compare`.

use crate::{Benchmark, Job, Language, workloads};

pub fn list_benchmarks() -> Vec<Benchmark> {
    let in_3apl = ["counter", "recursion", "goals"]
        .map(|name| derive_benchmark("3apl", name, Language::ThreeApl, |_| {}));
    let traced = [
        ("counter", "belief updates in a loop, 4 events each", 250_000),
        ("recursion", "this Fibonacci number: 1.2 million events at 26", 26),
        ("pingpong", "round trips between two agents, 12 events each", 100_000),
    ]
    .map(|(name, summary, default_size)| {
        let add_trace_option = |job: &mut Job| job.arguments.insert(1, "--trace=run.jsonl".into());
        Benchmark {
            summary,
            default_size,
            ..derive_benchmark("trace", name, Language::TwoApl, add_trace_option)
        }
    });
    let compared = derive_benchmark("compare", "counter", Language::TwoApl, |job| {
        job.arguments.splice(..1, ["compare".into(), "--max-cycles=1000000000".into()]);
        job.expected = "Verdict: identical".into();
    });
    let compared = Benchmark { default_size: 250_000, ..compared };
    in_3apl.into_iter().chain(traced).chain([compared]).collect()
}

/// Returns the workload `name` in `language`, with `modify_job` applied. Peers skip it.
fn derive_benchmark(
    group: &str,
    name: &str,
    language: Language,
    modify_job: fn(&mut Job),
) -> Benchmark {
    let mut benchmarks = workloads::list_benchmarks().into_iter();
    let base = benchmarks
        .find(|benchmark| benchmark.name == format!("workloads/{name}"))
        .expect("the workload exists");
    let job = move |size, requested| {
        let mut job = (base.build_job)(size, language).filter(|_| requested == Language::TwoApl)?;
        modify_job(&mut job);
        Some(job)
    };
    let (summary, default_size) = (base.summary, base.default_size);
    Benchmark { name: format!("{group}/{name}"), summary, default_size, build_job: Box::new(job) }
}
