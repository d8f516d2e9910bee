//! `duapl repl` beyond its transcripts: malformed input, modified files, and a pseudo-terminal.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{TempProject, build_command};
use crate::transcripts::run_with_input;

const FACTS: &str = "beliefs: p(1). p(2). q(2).";

fn run_session(input: &[u8]) -> String {
    run_with_input(
        TempProject::with_files(&[("a.2apl", FACTS)]).get_path(),
        &["repl", "a.2apl"],
        input,
    )
}

#[test]
fn input_may_span_lines() {
    assert_eq!(run_session(b"p(X) and\n  not q(\nX)\nq(\nY)"), "X = 1\nY = 2\n");
}

#[test]
fn full_stop_ends_input_inside_brackets() {
    let output = run_session(b"p(X.\nq(Y).\n");
    assert!(output.starts_with("error") && output.ends_with("Y = 2\n"), "{output}");
}

#[test]
fn script_with_bom_and_crlf_is_accepted() {
    assert_eq!(
        run_session(b"\xef\xbb\xbf% a note\r\nq(X).\r\n\r\n:goals\r\n"),
        "X = 2\nNo goals.\n"
    );
}

#[test]
fn invalid_utf8_fails_only_its_query() {
    assert!(run_session(b"p(\xff\xfe).\n:\n:\xc3\xa9\nq(X)\n").ends_with("X = 2\n"));
}

#[test]
fn undo_restores_the_changes_that_a_change_in_the_past_replaced() {
    let directory = TempProject::with_files(&[("a.2apl", "plans: while B(true) do skip")]);
    let input =
        ":do +a\n:step 30\n:do +b\n:goto 0\n:do +c\n:do +d\n:undo\n:changes\n:goto 31\n:beliefs";
    let expected = "Done.\nAfter round 30.\nDone.\nAt the start.\nDone.\n\
        Your later changes have been removed. `:undo` restores them.\nDone.\n\
        Undone: main: do +c\nUndone: main: do +d\nAt the start.\n\
        after round 0: main: do +a\nafter round 30: main: do +b\nAfter round 31.\na.\nb.\n";
    assert_eq!(
        run_with_input(directory.get_path(), &["repl", "a.2apl"], input.as_bytes()),
        expected
    );
}

#[test]
fn load_error_exits_with_status_2() {
    let result = TempProject::with_files(&[("a.2apl", "plans: {")]).run_duapl(&["repl", "a.2apl"]);
    assert!(result.status == 2 && result.stderr.contains("a.2apl:1:"), "{result:?}");
}

#[test]
fn reload_reads_the_file_again_and_keeps_breakpoints() {
    let project = TempProject::with_files(&[("a.2apl", "plans: +old")]);
    let mut repl = build_command(project.get_path(), &["repl", "a.2apl"]);
    let mut child = repl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    writeln!(input, ":break +new").unwrap();
    assert_eq!(lines.next().unwrap(), "Breakpoint 1: +new");
    std::fs::write(project.get_path().join("a.2apl"), "plans: +new").unwrap();
    writeln!(input, ":reload\n:run\n:quit").unwrap();
    assert!(lines.collect::<String>().contains("Breakpoint 1, in round 1: believes new"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn closed_stdout_ends_infinite_run() {
    let project = TempProject::with_files(&[("a.2apl", "plans: while B(true) do print(tick)")]);
    let mut repl = build_command(project.get_path(), &["repl", "a.2apl"]);
    let mut child = repl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), ":run").unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "tick"
    );
    assert!(child.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
mod terminal {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::process::{Child, Command};
    use std::sync::mpsc::{Receiver, channel};
    use std::time::Duration;

    use crate::support::TempProject;

    struct Terminal {
        child: Child,
        master: File,
        receiver: Receiver<Vec<u8>>,
        unread: String,
    }

    impl Terminal {
        fn spawn_repl(project: &TempProject) -> Terminal {
            let size = nix::pty::Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
            let pty = nix::pty::openpty(&size, None).unwrap();
            let clone_slave = || pty.slave.try_clone().unwrap();
            // Ctrl-C raises SIGINT only if the pseudo-terminal is the controlling terminal.
            let child = Command::new("setsid")
                .args(["--ctty", env!("CARGO_BIN_EXE_duapl"), "repl", "a.2apl"])
                .current_dir(project.get_path())
                .envs([("TERM", "xterm".as_ref()), ("HOME", project.get_path().as_os_str())])
                .stdin(clone_slave())
                .stdout(clone_slave())
                .stderr(clone_slave())
                .spawn()
                .unwrap();
            let master = File::from(pty.master);
            let (mut output, (sender, receiver)) = (master.try_clone().unwrap(), channel());
            std::thread::spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(count @ 1..) = output.read(&mut bytes) {
                    sender.send(bytes[..count].to_vec()).ok();
                }
            });
            Terminal { child, master, receiver, unread: String::new() }
        }

        /// Writes `keys`, and waits for each of `expected` in order.
        fn send_keys_and_expect(&mut self, keys: &str, expected: &[&str]) {
            self.master.write_all(keys.as_bytes()).unwrap();
            for text in expected {
                while !self.unread.contains(text) {
                    let bytes = self.receiver.recv_timeout(Duration::from_secs(30));
                    let bytes =
                        bytes.unwrap_or_else(|_| panic!("no {text:?} in {:?}", self.unread));
                    self.unread += &String::from_utf8_lossy(&bytes);
                }
                self.unread = self.unread.split_once(text).unwrap().1.to_owned();
            }
        }

        /// Waits until the terminal has left canonical mode.
        fn await_raw_mode(&self) {
            use nix::sys::termios::{LocalFlags, tcgetattr};
            while tcgetattr(&self.master).unwrap().local_flags.contains(LocalFlags::ICANON) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    impl Drop for Terminal {
        fn drop(&mut self) {
            self.child.kill().ok();
        }
    }

    #[test]
    fn terminal_supports_completion_history_next_solution_and_ctrl_c() {
        let program = "beliefs: colour(red). plans: { print(started); while B(true) do skip }";
        let project = TempProject::with_files(&[("a.2apl", program)]);
        let mut terminal = Terminal::spawn_repl(&project);
        terminal.send_keys_and_expect("", &["main@0> "]);
        terminal.send_keys_and_expect(":bel\t col\tX)\r", &["colour(red).", "main@0> "]);
        terminal.send_keys_and_expect("\x1b[A\r", &["colour(red).", "main@0> "]);
        terminal.send_keys_and_expect("between(1,\r1000000000, N)\r", &["N = 1", "next"]);
        terminal.await_raw_mode();
        terminal.send_keys_and_expect(";", &["N = 2", "next"]);
        terminal.await_raw_mode();
        terminal.send_keys_and_expect("\x03", &["main@0> "]);
        terminal.send_keys_and_expect(":run\r", &["started"]);
        terminal.send_keys_and_expect("\x03", &["Interrupted after", "> "]);
        terminal.send_keys_and_expect("half a line\x03", &["half a line", "\n", "> "]);
        terminal.send_keys_and_expect(":goto 0\r", &["At the start.", "main@0> "]);
        terminal.send_keys_and_expect("\x04", &[]);
        assert!(terminal.child.wait().unwrap().success());
        assert!(project.read_file(".duapl_history").contains(":beliefs colour(X)"));
    }
}
