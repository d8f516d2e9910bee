//! The response time of a running duapl process to interactive requests.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// A request that is timed repeatedly.
pub struct LatencyBenchmark {
    /// `group/name`.
    pub name: &'static str,
    /// Describes the request and the unit of the size.
    pub summary: &'static str,
    pub default_size: u64,
    /// Runs a session of the given size in an empty directory.
    pub run_session: fn(u64, &Path) -> io::Result<Session>,
}

/// A running duapl process, and the duration of each timed request.
pub struct Session {
    child: Child,
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    durations: Vec<Duration>,
}

impl Session {
    /// Writes `files` into `directory`, and starts duapl there with `arguments`.
    pub fn start_process(
        directory: &Path,
        files: &[(&str, &str)],
        arguments: &[&str],
    ) -> io::Result<Session> {
        files.iter().try_for_each(|(name, text)| std::fs::write(directory.join(name), text))?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_duapl"));
        command.current_dir(directory).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(std::fs::File::create(directory.join("stderr"))?);
        let mut child = command.spawn()?;
        let input = child.stdin.take().expect("stdin is piped");
        let output = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Session { child, input, output, durations: Vec::new() })
    }

    /// Writes the line `input`. Fails unless the next output line is `expected`.
    pub fn assert_reply(&mut self, input: &str, expected: &str) -> io::Result<()> {
        self.input.write_all(format!("{input}\n").as_bytes())?;
        match self.read_line()? {
            line if line == expected => Ok(()),
            line => {
                Err(io::Error::other(format!("`{input}` printed `{line}`, expected `{expected}`")))
            }
        }
    }

    pub fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        Ok(line.trim_end().into())
    }

    /// Runs `request` and records its duration.
    pub fn time_request(
        &mut self,
        request: impl FnOnce(&mut Session) -> io::Result<()>,
    ) -> io::Result<()> {
        let start_time = Instant::now();
        request(self)?;
        self.durations.push(start_time.elapsed());
        Ok(())
    }

    /// Returns `None` except on Linux.
    fn read_peak_megabytes(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Prints a table of results, and returns whether every response was correct.
pub fn run_benchmarks(
    benchmarks: &[&LatencyBenchmark],
    size: Option<u64>,
    output_directory: Option<&Path>,
) -> bool {
    println!(
        "{:<24}{:>9}{:>12}{:>12}{:>10}",
        "request", "size", "median ms", "slowest ms", "peak MB"
    );
    let mut is_success = true;
    for LatencyBenchmark { name, default_size, run_session, .. } in benchmarks {
        let size = size.unwrap_or(*default_size);
        print!("{name:<24}{size:>9}");
        let result = tempfile::tempdir().and_then(|temporary| {
            let directory = output_directory.unwrap_or(temporary.path()).join(name);
            std::fs::create_dir_all(&directory)?;
            let mut session = run_session(size, &directory)?;
            session.durations.sort();
            let get_milliseconds = |index: usize| session.durations[index].as_secs_f64() * 1000.0;
            let count = session.durations.len();
            Ok((
                get_milliseconds(count / 2),
                get_milliseconds(count - 1),
                session.read_peak_megabytes().unwrap_or(f64::NAN),
            ))
        });
        match &result {
            Ok((median, slowest, peak)) => println!("{median:>12.3}{slowest:>12.3}{peak:>10.1}"),
            Err(error) => println!("  failed: {error}"),
        }
        is_success &= result.is_ok();
    }
    is_success
}
