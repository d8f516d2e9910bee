//! Times whole processes: `cargo bench -- [NAME]...`. `cargo bench -- --help` lists the options.
//!
//! Each group of benchmarks is a module. It has a function in [`GROUPS`], or a list in
//! [`LATENCIES`] if it times the responses of a running process.

mod applications;
mod chart;
mod editing;
mod endurance;
mod environments;
mod extensions;
mod inspector;
mod latency;
mod measure;
mod nodes;
mod prolog;
mod repl;
mod report;
mod scale;
mod variations;
mod workloads;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};

use report::Report;

const GROUPS: &[fn() -> Vec<Benchmark>] = &[
    workloads::list_benchmarks,
    applications::list_benchmarks,
    scale::list_benchmarks,
    prolog::list_benchmarks,
    editing::list_benchmarks,
    extensions::list_benchmarks,
    environments::list_benchmarks,
    variations::list_benchmarks,
    nodes::list_benchmarks,
    endurance::list_benchmarks,
];

const LATENCIES: &[&[latency::LatencyBenchmark]] = &[repl::LATENCIES, inspector::LATENCIES];

struct Benchmark {
    /// `group/name`.
    name: String,
    /// Describes the work and the unit of the size.
    summary: &'static str,
    default_size: u64,
    /// Builds the job for a size. Returns `None` if the benchmark has no version in the language.
    build_job: Box<dyn Fn(u64, Language) -> Option<Job>>,
}

/// One run of a command in a separate directory.
struct Job {
    /// The path and text of each file in that directory.
    files: Vec<(String, String)>,
    /// The arguments for duapl. The last is the main file, which is a peer's only argument.
    arguments: Vec<String>,
    /// Text that the output of a correct run contains.
    expected: String,
}

/// The language in which a benchmark's programs are written.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Language {
    /// 2APL
    #[value(name = "2apl")]
    TwoApl,
    /// 3APL
    #[value(name = "3apl")]
    ThreeApl,
    /// Jason's AgentSpeak
    #[value(name = "asl")]
    AgentSpeak,
    /// Prolog
    #[value(name = "pl")]
    Prolog,
}

/// Times duapl, or a peer, from process start to exit, and checks what it prints.
#[derive(Parser)]
struct Options {
    /// Run only the benchmarks whose name contains one of these
    names: Vec<String>,
    /// List the benchmarks instead of running them
    #[arg(long)]
    list: bool,
    /// Use this size instead of each benchmark's default
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    size: Option<u64>,
    /// Report the fastest of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time this command line instead of duapl; the main file's name is appended to it
    #[arg(long, value_name = "COMMAND")]
    peer: Option<String>,
    /// The language that the peer reads
    #[arg(long, default_value = "2apl", requires = "peer")]
    language: Language,
    /// What the report calls the peer [default: the first word of its command line]
    #[arg(long, requires = "peer")]
    name: Option<String>,
    /// Add the results to `results.json` in DIR, and write `table.md` and `chart.svg` there
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Write the programs into DIR and keep them
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// `cargo bench` passes this. Under `cargo test` each benchmark runs once, at size 4
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == measure::AS_PARENT) {
        return measure::run_as_parent();
    }
    if std::env::args_os().nth(1).is_some_and(|argument| argument == environments::AS_BARE_CLIENT) {
        return environments::run_as_bare_client()
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if std::env::args_os().nth(1).is_some_and(|argument| argument == prolog::AS_SCRYER) {
        return prolog::run_as_scryer();
    }
    if std::env::args_os().nth(1).is_some_and(|argument| argument == nodes::AS_NODES) {
        return ExitCode::from(u8::from(!nodes::run_as_nodes().expect("duapl starts")));
    }
    let mut options = Options::parse();
    if !options.bench {
        (options.size, options.runs) = (options.size.or(Some(4)), 1);
    }
    let mut benchmarks: Vec<Benchmark> = GROUPS.iter().flat_map(|group| group()).collect();
    let is_selected = |name: &str| {
        options.names.is_empty() || options.names.iter().any(|part| name.contains(part))
    };
    benchmarks.retain(|benchmark| is_selected(&benchmark.name));
    let latencies = LATENCIES.iter().copied().flatten().filter(|_| options.peer.is_none());
    let latencies = Vec::from_iter(latencies.filter(|benchmark| is_selected(benchmark.name)));
    if benchmarks.is_empty() && latencies.is_empty() {
        eprintln!("no benchmark name contains any of {:?}; see --list", options.names);
        return ExitCode::FAILURE;
    }
    if options.list {
        let rows = benchmarks
            .iter()
            .map(|benchmark| (&*benchmark.name, benchmark.default_size, benchmark.summary));
        for (name, size, summary) in rows.chain(
            latencies
                .iter()
                .map(|benchmark| (benchmark.name, benchmark.default_size, benchmark.summary)),
        ) {
            println!("{name:<24}{size:>9}  {summary}");
        }
        return ExitCode::SUCCESS;
    }
    let mut status = ExitCode::SUCCESS;
    if !benchmarks.is_empty() {
        status = run_benchmarks(&benchmarks, &options).unwrap_or_else(|error| {
            eprintln!("cannot read or write the report: {error}");
            ExitCode::FAILURE
        });
    }
    if !latencies.is_empty()
        && !latency::run_benchmarks(&latencies, options.size, options.keep.as_deref())
    {
        status = ExitCode::FAILURE;
    }
    status
}

fn run_benchmarks(benchmarks: &[Benchmark], options: &Options) -> std::io::Result<ExitCode> {
    let mut report = options.report.as_deref().map(Report::open_directory).transpose()?;
    let program = options.peer.as_deref().and_then(|peer| peer.split_whitespace().next());
    let system = options.name.as_deref().or(program).unwrap_or(report::BASELINE);
    println!("{:<24}{:>9}{:>10}{:>10}{:>10}", "benchmark", "size", "wall s", "CPU s", "peak MB");
    let mut status = ExitCode::SUCCESS;
    for benchmark in benchmarks {
        let size = options.size.unwrap_or(benchmark.default_size);
        let Some(job) = (benchmark.build_job)(size, options.language) else { continue };
        print!("{:<24}{size:>9}", benchmark.name);
        match measure_fastest_run(&benchmark.name, job, options) {
            Ok(cost) => {
                println!("{:>10.3}{:>10.3}{:>10.1}", cost.wall, cost.cpu, cost.peak_megabytes);
                if let Some(report) = &mut report {
                    report.record_result(&benchmark.name, size, system, cost)?;
                }
            }
            Err(error) => {
                println!("  failed: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn measure_fastest_run(
    name: &str,
    job: Job,
    options: &Options,
) -> std::io::Result<measure::Measurement> {
    let temporary = tempfile::tempdir()?;
    let directory = options.keep.as_deref().unwrap_or(temporary.path()).join(name);
    std::fs::create_dir_all(&directory)?;
    for (path, text) in job.files {
        std::fs::write(directory.join(path), text)?;
    }
    let runs_harness = job.arguments.first().is_some_and(|first| {
        [environments::AS_BARE_CLIENT, prolog::AS_SCRYER, nodes::AS_NODES].contains(&&**first)
    });
    let mut command = match runs_harness {
        true => Command::new(std::env::current_exe()?),
        false => Command::new(env!("CARGO_BIN_EXE_duapl")),
    };
    command.args(&job.arguments);
    if let Some(peer) = &options.peer {
        command = Command::new("sh");
        command.args(["-c", &format!("exec {peer} \"$1\""), "sh"]).args(job.arguments.last());
    }
    command.current_dir(&directory);
    let mut fastest = measure::measure_command(&command, &job.expected)?;
    for _ in 1..options.runs {
        let cost = measure::measure_command(&command, &job.expected)?;
        if cost.wall < fastest.wall {
            fastest = cost;
        }
    }
    Ok(fastest)
}
