//! Actions on a built-in environment and on a Python environment, with a bare pipe as baseline.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use indexmap::IndexSet;

use crate::{Benchmark, Job, Language, applications};

/// The first argument that selects [`run_as_bare_client`].
pub const AS_BARE_CLIENT: &str = "--as-bare-client";

const AGENT_COUNT: u64 = 1_000;
const OBJECT_COUNT: usize = 10_000;
const GRID_SIZE: u64 = 1_000;
const ACTIONS_PER_ITERATION: u64 = 8;

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark = |name: &str, summary, default_size, make_job: fn(u64) -> Job| Benchmark {
        name: format!("worlds/{name}"),
        summary,
        default_size,
        build_job: Box::new(move |size, language| {
            (language == Language::TwoApl).then(|| make_job(size))
        }),
    };
    vec![
        build_benchmark(
            "blockworld",
            "actions of 1,000 agents among 10,000 objects",
            4_000_000,
            build_blockworld_job,
        ),
        build_benchmark("python", "actions on a Python environment", 200_000, build_python_job),
        build_benchmark(
            "pipe",
            "JSON lines to Python and back, without duapl",
            200_000,
            build_pipe_job,
        ),
    ]
}

fn build_blockworld_job(action_count: u64) -> Job {
    let iteration_count = action_count.div_ceil(AGENT_COUNT * ACTIONS_PER_ITERATION);
    let (mut cells, mut state) = (IndexSet::new(), 1u64);
    while cells.len() < OBJECT_COUNT {
        state = state * 48_271 % 2_147_483_647;
        cells.insert([state % GRID_SIZE, state / GRID_SIZE % GRID_SIZE]);
    }
    let mut job = applications::build_job("blockworld", action_count);
    for (_, text) in &mut job.files {
        *text = text.replace("$strides", &iteration_count.to_string());
        for (offset, placeholder) in ["$stones", "$bombs", "$traps"].into_iter().enumerate() {
            let positions = Vec::from_iter(cells.iter().skip(offset).step_by(3));
            *text = text.replace(placeholder, &format!("{positions:?}"));
        }
    }
    Job {
        expected: format!("done({})", iteration_count * AGENT_COUNT * ACTIONS_PER_ITERATION),
        ..job
    }
}

fn build_python_job(action_count: u64) -> Job {
    let arguments = ["run", "--allow-command", "main.mas"].map(String::from).into();
    Job {
        arguments,
        expected: format!("done({action_count})"),
        ..applications::build_job("python", action_count)
    }
}

fn build_pipe_job(line_count: u64) -> Job {
    Job {
        arguments: vec![AS_BARE_CLIENT.into(), line_count.to_string()],
        ..build_python_job(line_count)
    }
}

/// Sends lines to `bare.py`, and waits for the reply to each. The last argument is their count.
pub fn run_as_bare_client() -> io::Result<()> {
    let line_count =
        std::env::args().next_back().and_then(|argument| argument.parse().ok()).unwrap_or(0u64);
    let mut command = Command::new("python3");
    let mut child = command.arg("bare.py").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take().map(BufReader::new));
    let (mut input, mut output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut reply, mut reply_count) = (String::new(), 0);
    for id in 0..line_count {
        input.write_all(format!("{{\"id\":{id}}}\n").as_bytes())?;
        reply.clear();
        reply_count += u64::from(output.read_line(&mut reply)? > 0);
    }
    drop(input);
    child.wait()?;
    println!("done({reply_count})");
    Ok(())
}
