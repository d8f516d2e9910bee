//! Two single-threaded nodes and their `nats-server`, all on this machine. The time includes
//! starting the server and joining.

#[path = "../../tests/suite/nodes/server.rs"]
mod server;

use std::io;
use std::process::Command;

use crate::{Benchmark, Job, Language, applications, workloads};

/// The first argument that selects [`run_as_nodes`].
pub const AS_NODES: &str = "--as-nodes";

/// The number of messages in flight in `nodes/messages`.
const IN_FLIGHT_COUNT: u64 = 2_000;

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark = |name: &str, summary, default_size, make_job: fn(u64) -> Job| Benchmark {
        name: format!("nodes/{name}"),
        summary,
        default_size,
        build_job: Box::new(move |size, language| {
            (language == Language::TwoApl && cfg!(feature = "nats")).then(|| make_job(size))
        }),
    };
    vec![
        build_benchmark(
            "rounds",
            "rounds with a message each way between two nodes",
            20_000,
            build_rounds_job,
        ),
        build_benchmark(
            "messages",
            "messages between two nodes, in batches",
            4_000_000,
            build_messages_job,
        ),
        build_benchmark("actions", "actions on an environment on the other node", 10_000, |size| {
            distribute_job(applications::build_job("nodes/actions", size))
        }),
        build_benchmark("compute", "times 500 updates by each of 1,000 agents", 100, |size| {
            distribute_job(build_compute_job(size))
        }),
        build_benchmark("compute-alone", "the same in one process", 100, |size| {
            let mut job = build_compute_job(size);
            job.arguments.insert(1, "--threads=1".into());
            job
        }),
        build_benchmark(
            "ring",
            "`workloads/ring`, where a round has little work",
            5_000,
            build_ring_job,
        ),
    ]
}

fn distribute_job(mut job: Job) -> Job {
    job.arguments.splice(..1, [AS_NODES, "run", "--threads=1"].map(String::from));
    job
}

fn build_rounds_job(count: u64) -> Job {
    let mut job = applications::build_job("nodes/rounds", count);
    job.arguments.insert(1, format!("--max-cycles={count}"));
    distribute_job(Job { expected: format!("Stopped after {count} round"), ..job })
}

fn build_messages_job(count: u64) -> Job {
    let mut job = applications::build_job("nodes/messages", count.div_ceil(IN_FLIGHT_COUNT));
    let pairs =
        (1..=IN_FLIGHT_COUNT / 4).map(|number| format!("pair(left{number}, right{number}).\n"));
    job.files.push(("pairs.pl".into(), pairs.collect()));
    distribute_job(Job { expected: format!("done({IN_FLIGHT_COUNT})"), ..job })
}

fn build_compute_job(cycle_count: u64) -> Job {
    let sum = (0..500 * cycle_count).fold(1, |old, count| (old * 31 + count) % 1_000_003);
    Job {
        expected: format!("done({})", 1_000 * sum),
        ..applications::build_job("nodes/compute", cycle_count)
    }
}

fn build_ring_job(hop_count: u64) -> Job {
    let base = workloads::list_benchmarks()
        .into_iter()
        .find(|benchmark| benchmark.name == "workloads/ring");
    distribute_job(
        base.and_then(|benchmark| (benchmark.build_job)(hop_count, Language::TwoApl))
            .expect("`workloads/ring` exists"),
    )
}

/// Starts a server and two nodes with the remaining arguments. Returns whether both succeeded.
pub fn run_as_nodes() -> io::Result<bool> {
    let server = server::NatsServer::start_on_port(None, "");
    let start_node = |name| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_duapl"));
        command.args(std::env::args_os().skip(2));
        command.args(["--nats", &server.get_url(), "--nodes", "a,b", "--node", name]).spawn()
    };
    let [first, second] = ["a", "b"].map(start_node).map(|node| node?.wait());
    Ok(first?.success() && second?.success())
}
