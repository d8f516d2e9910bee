//! The extensions of 2APL that have a documented cost: `wait until` and `search for`.

use crate::{Benchmark, Job, Language};

/// The number of rounds to run per waiting plan.
const ROUNDS_PER_PLAN: u64 = 30;

/// Returns the program for a size, and the number that the program prints.
type ProgramGenerator = fn(u64) -> (String, u64);

/// Without a per-round cost for a waiting plan, `waiting` = `waiting-plans` + `waiting-rounds`.
const BENCHMARKS: [(&str, &str, u64, ProgramGenerator); 4] = [
    ("waiting", "plans that wait through 30 times as many rounds", 100_000, |size| {
        generate_waiting_program(size, size * ROUNDS_PER_PLAN)
    }),
    ("waiting-plans", "the same plans, without the rounds", 100_000, |size| {
        generate_waiting_program(size, 0)
    }),
    ("waiting-rounds", "the same rounds, with one such plan", 100_000, |size| {
        generate_waiting_program(1, size * ROUNDS_PER_PLAN)
    }),
    ("search", "blocks, of which `search for` swaps the bottom two", 7, generate_search_program),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark =
        |(name, summary, default_size, generate): (&str, _, _, ProgramGenerator)| {
            let build_job = move |size, language| {
                let (text, result) = (language == Language::TwoApl).then(|| generate(size))?;
                let arguments = vec!["run".into(), "main.2apl".into()];
                let files = vec![("main.2apl".into(), text)];
                Some(Job { files, arguments, expected: format!("done({result})") })
            };
            Benchmark {
                name: format!("extensions/{name}"),
                summary,
                default_size,
                build_job: Box::new(build_job),
            }
        };
    BENCHMARKS.into_iter().map(build_benchmark).collect()
}

/// Each plan waits for a fact of `count/2`, which the main loop keeps updating.
fn generate_waiting_program(plan_count: u64, round_count: u64) -> (String, u64) {
    let pass_count = round_count / 2;
    let text = format!(
        "beliefs: count(started, 0). count(passes, 0).
         beliefupdates: {{ count(What, N) }} Add(What) {{ not count(What, N), count(What, N + 1) }}
         plans: {{
           [ while B(count(started, N) and N < {plan_count}) do {{ raise(wait_for(N)); Add(started) }} ];
           while B(count(passes, N) and N < {pass_count}) do Add(passes);
           B(count(started, Plans) and count(passes, Passes)); print(done(Plans + Passes)); halt
         }}
         pcrules: event(wait_for(N), self) <- true | {{ wait until B(count(N, _)); print(early) }}"
    );
    (text, plan_count + pass_count)
}

/// The goal state is at the maximum distance from the start, so nearly all states are visited.
fn generate_search_program(size: u64) -> (String, u64) {
    let block_count = size.max(2);
    let format_tower = |order: &[u64], separator: &str| {
        let pairs = order.windows(2).map(|pair| format!("on(b{}, b{})", pair[0], pair[1]));
        Vec::from_iter(pairs).join(separator)
    };
    let mut order = Vec::from_iter(1..=block_count);
    let start = format_tower(&order, ". ");
    order.swap(block_count as usize - 2, block_count as usize - 1);
    let text = format!(
        "beliefs: {start}. ontable(b{block_count}). clear(b1).
         beliefupdates:
           {{ clear(X) and on(X, Y) }} Unstack(X) {{ not on(X, Y), ontable(X), clear(Y) }}
           {{ clear(X) and ontable(X) and clear(Z) and X \\= Z }}
             Stack(X, Z) {{ not ontable(X), not clear(Z), on(X, Z) }}
           {{ clear(X) and on(X, Y) and clear(Z) and X \\= Z }}
             Move(X, Z) {{ not on(X, Y), not clear(Z), on(X, Z), clear(Y) }}
         plans: {{ search for {} as Plan; B(length(Plan, Moves)); print(done(Moves)) }}",
        format_tower(&order, " and ")
    );
    (text, 2 * block_count - 2)
}
