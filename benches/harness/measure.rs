//! The time and memory of one process.
//!
//! Linux includes the parent's peak memory in the child's. So each run has a new, small parent
//! process: this executable, started with [`AS_PARENT`].

use std::io;
use std::process::{Command, ExitCode};
use std::time::Instant;

use wait4::{ResUse, Wait4};

/// The first argument that selects [`run_as_parent`].
pub const AS_PARENT: &str = "--as-parent";

/// If a job has a file with this name, the command reads it as standard input.
pub const STANDARD_INPUT: &str = "standard-input";

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Measurement {
    /// Seconds from start to exit.
    pub wall: f64,
    /// CPU seconds, summed over all cores.
    pub cpu: f64,
    pub peak_megabytes: f64,
}

/// Runs `command`, which must succeed and print `expected`.
pub fn measure_command(command: &Command, expected: &str) -> io::Result<Measurement> {
    let mut parent = Command::new(std::env::current_exe()?);
    parent.arg(AS_PARENT).arg(command.get_program()).args(command.get_args());
    let directory = command.get_current_dir().unwrap_or(".".as_ref());
    if let Ok(input) = std::fs::File::open(directory.join(STANDARD_INPUT)) {
        parent.stdin(input);
    }
    let output = parent.current_dir(directory).output()?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    // Jason prints to standard error.
    if !output.status.success() || !(stdout.contains(expected) || stderr.contains(expected)) {
        return Err(io::Error::other(format!(
            "expected {expected}, got:\n{stdout:.500}{stderr:.1500}"
        )));
    }
    Ok(serde_json::from_str(stdout.lines().last().unwrap_or_default())?)
}

/// Runs the command line after [`AS_PARENT`], then prints its [`Measurement`] as a JSON line.
pub fn run_as_parent() -> ExitCode {
    let mut arguments = std::env::args_os().skip(2);
    let mut command = Command::new(arguments.next().expect("a command follows `--as-parent`"));
    let start = Instant::now();
    let result = command.args(arguments).spawn().and_then(Wait4::wait4);
    let ResUse { status, rusage } = result.expect("the command starts");
    let wall = start.elapsed().as_secs_f64();
    let cpu = (rusage.utime + rusage.stime).as_secs_f64();
    let peak_megabytes = rusage.maxrss as f64 / f64::from(1 << 20);
    println!("\n{}", serde_json::json!(Measurement { wall, cpu, peak_megabytes }));
    ExitCode::from(u8::from(!status.success()))
}
