//! Helpers that run nodes as child processes of the test.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use super::server::NatsServer;
use crate::support::{CommandOutput, TempProject, build_command};

/// Far longer than any test needs, so it is exceeded only by a hang.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A child process that is killed on drop.
pub struct TestProcess {
    pub child: Child,
    output: TempProject,
}

/// Returns the command for node `name` of `main.mas` in `directory`.
pub fn build_node_command(
    directory: &Path,
    url: &str,
    (name, nodes): (&str, &str),
    options: &[&str],
) -> Command {
    let mut command = build_command(directory, &["run", "main.mas", "--nats", url]);
    command.args(["--node", name, "--nodes", nodes]).args(options);
    for (variable, _) in std::env::vars().filter(|(name, _)| name.starts_with("NATS_")) {
        command.env_remove(variable);
    }
    command
}

pub fn start_nodes(
    directory: &Path,
    server: &NatsServer,
    nodes: &str,
    options: &[&str],
) -> Vec<TestProcess> {
    let start_node = |name| {
        TestProcess::spawn_command(&mut build_node_command(
            directory,
            &server.get_url(),
            (name, nodes),
            options,
        ))
    };
    nodes.split(',').map(start_node).collect()
}

/// Returns the first node's result. Asserts that the others have the same status and no output.
pub fn wait_for_nodes(processes: Vec<TestProcess>) -> CommandOutput {
    let mut results = Vec::from_iter(processes.into_iter().map(TestProcess::wait_for_exit));
    let first = results.remove(0);
    for other in results {
        assert!(other.status == first.status && other.stdout.is_empty(), "{other:?}\n{first:?}");
    }
    first
}

pub fn wait_until(mut condition: impl FnMut() -> bool) -> bool {
    let start_time = Instant::now();
    while !condition() {
        if start_time.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(3));
    }
    true
}

/// `signal` is an option of `kill`.
pub fn send_signal(child: &Child, signal: &str) {
    let command = format!("kill {signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
}

impl TestProcess {
    pub fn spawn_command(command: &mut Command) -> TestProcess {
        let output = TempProject::with_files(&[]);
        let create_file = |name| File::create(output.get_path().join(name)).unwrap();
        TestProcess {
            child: command.stdout(create_file("out")).stderr(create_file("error")).spawn().unwrap(),
            output,
        }
    }

    /// Waits until the process has written `text` to standard output or standard error.
    pub fn wait_for_output(&self, text: &str) {
        let read_output = || self.output.read_file("out") + &self.output.read_file("error");
        assert!(wait_until(|| read_output().contains(text)), "no `{text}` in: {}", read_output());
    }

    pub fn wait_for_exit(mut self) -> CommandOutput {
        let has_exited = wait_until(|| self.child.try_wait().unwrap().is_some());
        let (stdout, stderr) = (self.output.read_file("out"), self.output.read_file("error"));
        assert!(has_exited, "the process did not exit within the timeout: {stderr}");
        CommandOutput { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout, stderr }
    }

    /// Asserts that the process exits with status 2, and that standard error has all `fragments`.
    #[track_caller]
    pub fn assert_failure_contains(self, fragments: &[&str]) -> CommandOutput {
        let result = self.wait_for_exit();
        let has_fragments = fragments.iter().all(|fragment| result.stderr.contains(fragment));
        assert!(result.status == 2 && has_fragments, "expected {fragments:?}: {result:?}");
        result
    }
}

impl Drop for TestProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Creates a ring of three agents that increment a counter up to `last_count`. The printed sum
/// reveals a lost or duplicated message.
pub fn create_ring_project(last_count: u64) -> TempProject {
    let program = format!(
        "beliefs: next(p1, p2). next(p2, p3). next(p3, p1).
         plans: {{ B(my_name(p1)); print(started); send(p2, inform, count(1, 0)); }}
         prrules: B(my_name(p1)); Rest <- true | {{ skip; }}
         pcrules:
           message(_, _, _, _, count({last_count}, Sum)) <- true | {{ print(done(Sum)); }}
           message(_, _, _, _, count(N, Sum)) <- my_name(Me) and next(Me, Next) | {{
             send(Next, inform, count(N + 1, Sum + N));
           }}"
    );
    TempProject::with_files(&[("main.mas", "p : p.2apl 3"), ("p.2apl", &program)])
}
