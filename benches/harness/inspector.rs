//! The latency of a step in `duapl inspect`, from the request to the end of the response.

use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::latency::{LatencyBenchmark, Session};
use crate::repl::{PING_PONG_AGENT, PING_PONG_MAS};

pub const LATENCIES: &[LatencyBenchmark] = &[
    LatencyBenchmark {
        name: "inspector/agents",
        summary: "a step forwards or back, with this many active agents",
        default_size: 10_000,
        run_session: measure_many_agents,
    },
    LatencyBenchmark {
        name: "inspector/beliefs",
        summary: "a step forwards or back, with this many facts in a predicate that changes",
        default_size: 100_000,
        run_session: measure_many_beliefs,
    },
    LatencyBenchmark {
        name: "inspector/rounds",
        summary: "a step forwards or back, after this many rounds",
        default_size: 1_000_000,
        run_session: measure_many_rounds,
    },
];

fn measure_many_agents(count: u64, directory: &Path) -> io::Result<Session> {
    let mas = format!(r#"<apaplmas><agent name="a" file="a.2apl" count="{count}"/></apaplmas>"#);
    let program = "beliefs: n(0). plans: while B(n(N)) do { +n(N + 1); -n(N) }";
    measure_steps(directory, &[("main.mas", &mas), ("a.2apl", program)], 20)
}

fn measure_many_beliefs(count: u64, directory: &Path) -> io::Result<Session> {
    let mut program = format!("plans: while B(at(N, P)) do [ -at(N, P); +at(N + {count}, P) ]");
    program += "\nbeliefs:\n";
    (0..count).for_each(|n| _ = writeln!(program, "at({n}, place{}).", n % 100));
    measure_steps(directory, &[("main.2apl", &program)], 20)
}

fn measure_many_rounds(count: u64, directory: &Path) -> io::Result<Session> {
    measure_steps(
        directory,
        &[("main.mas", PING_PONG_MAS), ("player.2apl", PING_PONG_AGENT)],
        count,
    )
}

/// Opens `files[0]` at `start_round`, then times 30 steps forwards and 40 backwards.
fn measure_steps(
    directory: &Path,
    files: &[(&str, &str)],
    start_round: u64,
) -> io::Result<Session> {
    let mut session =
        Session::start_process(directory, files, &["inspect", files[0].0, "--no-open"])?;
    let address = session.read_line()?;
    let go_to = |round| json!({"do": "go-to", "round": round});
    send_request(&address, go_to(start_round), start_round)?;
    for round in start_round + 1..=start_round + 30 {
        session.time_request(|_| send_request(&address, json!({"do": "step"}), round))?;
    }
    for round in (0..start_round + 30).rev().take(40) {
        session.time_request(|_| send_request(&address, go_to(round), round))?;
    }
    Ok(session)
}

/// Sends `command`. Fails unless the response shows `round` and, after round 0, a log row.
fn send_request(address: &str, command: Value, round: u64) -> io::Result<()> {
    let parts = address.strip_prefix("http://").and_then(|rest| rest.split_once("/#"));
    let (host, token) =
        parts.ok_or_else(|| io::Error::other(format!("expected a URL, got `{address}`")))?;
    let (body, mut reply) = (json!({"command": command}).to_string(), String::new());
    let mut stream = TcpStream::connect(host)?;
    let head = format!(
        "POST /command HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all((head + &body).as_bytes())?;
    stream.read_to_string(&mut reply)?;
    let frame: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap_or_default().1)?;
    if frame["position"]["round"] != round || round > 0 && frame["rows"]["rows"][0].is_null() {
        return Err(io::Error::other(format!("expected round {round}, got {reply:.500}")));
    }
    Ok(())
}
