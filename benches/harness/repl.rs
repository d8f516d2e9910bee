//! The latency of `:back` and of queries in `duapl repl`, over a pipe.

use std::fmt::Write;
use std::io;
use std::path::Path;

use crate::latency::{LatencyBenchmark, Session};

pub const LATENCIES: &[LatencyBenchmark] = &[
    LatencyBenchmark {
        name: "repl/back",
        summary: "one round back, 100 times, after a run of this many rounds",
        default_size: 1_000_000,
        run_session: measure_back_command,
    },
    LatencyBenchmark {
        name: "repl/query",
        summary: "a query on this many facts by any one argument, after the first",
        default_size: 1_000_000,
        run_session: measure_queries,
    },
];

/// Two of these agents exchange an increasing number forever, and believe the last 1,000 values.
pub const PING_PONG_AGENT: &str = "
    plans: send(pong, tell, 0)
    pcrules:
      message(From, tell, _, _, N) <- Old is N - 1000 and Next is N + 1 | {
        +saw(N); -saw(Old); send(From, tell, Next)
      }";
pub const PING_PONG_MAS: &str = "ping : player.2apl\npong : player.2apl\n";

fn measure_back_command(round_count: u64, directory: &Path) -> io::Result<Session> {
    let round_count = round_count.max(2);
    let files = [("player.2apl", PING_PONG_AGENT), ("main.mas", PING_PONG_MAS)];
    let mut session = Session::start_process(directory, &files, &["repl", "main.mas"])?;
    session
        .assert_reply(&format!(":goto {round_count}"), &format!("After round {round_count}."))?;
    for round in (1..round_count).rev().take(100) {
        session.time_request(|session| {
            session.assert_reply(":back", &format!("After round {round}."))
        })?;
    }
    Ok(session)
}

fn measure_queries(count: u64, directory: &Path) -> io::Result<Session> {
    let mut facts = String::new();
    (0..count).for_each(|n| _ = writeln!(facts, "parcel({n}, owner{n}, at({}, {n})).", n % 97));
    let mut session =
        Session::start_process(directory, &[("facts.pl", &facts)], &["repl", "facts.pl"])?;
    for index in 0..300 {
        let n = index * 7919 % count;
        let (query, expected) = match index % 3 {
            0 => (format!("parcel({n}, Owner, _)"), format!("Owner = owner{n}")),
            1 => (format!("parcel(N, owner{n}, _)"), format!("N = {n}")),
            _ => (format!("parcel(N, _, at({}, {n}))", n % 97), format!("N = {n}")),
        };
        let send_query = |session: &mut Session| session.assert_reply(&query, &expected);
        // The first query on each argument builds that argument's index, so it is not timed.
        if index < 3 { send_query(&mut session) } else { session.time_request(send_query) }?;
    }
    Ok(session)
}
