//! Multi-agent workloads.

use super::{Agent, MODULUS, Programs, format_list, update_checksum};
use crate::Language;

pub fn generate_pingpong(size: u64, _: Language) -> (Programs, u64) {
    let other_agents = vec![Agent { name: "echo".into(), program: "echo", fact: None }];
    (Programs { other_agents, ..Programs::default() }, (1..=size).fold(0, update_checksum))
}

/// Each agent adds its number to the checksum of every token that it forwards.
pub fn generate_ring(size: u64, language: Language) -> (Programs, u64) {
    const NODE_COUNT: u64 = 500;
    const TOKEN_COUNT: u64 = 50;
    // A Jason node finds its link from its own name.
    let format_link = |id| {
        (language == Language::TwoApl).then(|| format!("link({id},node{})", id % NODE_COUNT + 1))
    };
    let build_node =
        |id| Agent { name: format!("node{id}"), program: "node", fact: format_link(id) };
    let starts = (0..TOKEN_COUNT).map(|token| token * NODE_COUNT / TOKEN_COUNT);
    let programs = Programs {
        other_agents: (1..=NODE_COUNT).map(build_node).collect(),
        is_parallel: true,
        ..Programs::default()
    }
    .with_value("starts", format_list(starts.clone().map(|start| format!("node{}", start + 1))))
    .with_value("tokens", TOKEN_COUNT)
    .with_value("nodes", NODE_COUNT);
    let compute_checksum =
        |start| (0..size).map(|hop| (start + hop) % NODE_COUNT + 1).fold(0, update_checksum);
    (programs, starts.map(compute_checksum).sum::<u64>() % MODULUS)
}

/// The manager calls for bids, rejects all but the lowest, and waits for the winner's report.
/// A price depends on the firm's win count. Its last two digits are the firm's ID, to avoid ties.
pub fn generate_contract_net(size: u64, _: Language) -> (Programs, u64) {
    const FIRM_COUNT: usize = 20;
    let build_firm =
        |id| Agent { name: format!("firm{id}"), program: "firm", fact: Some(format!("id({id})")) };
    let other_agents: Vec<Agent> = (0..FIRM_COUNT).map(build_firm).collect();
    let (mut win_counts, mut checksum) = ([0; FIRM_COUNT], 0);
    for task in 0..size {
        let compute_price = |(id, win_count): (u64, u64)| {
            (task * (id + 3) + win_count * 17 + id * 29) % 101 * 100 + id
        };
        let lowest = (0..).zip(win_counts).map(compute_price).fold(u64::MAX, u64::min);
        win_counts[lowest as usize % 100] += 1;
        checksum = update_checksum(checksum, lowest);
    }
    let firms = format_list(other_agents.iter().map(|agent| &agent.name));
    (
        Programs { other_agents, ..Programs::default() }
            .with_value("firms", firms)
            .with_value("count", FIRM_COUNT),
        checksum,
    )
}

/// Only 1% of the agents ever receive a message.
pub fn generate_crowd(size: u64, _: Language) -> (Programs, u64) {
    const ROUND_COUNT: u64 = 200;
    let build_member = |id| Agent { name: format!("member{id}"), program: "member", fact: None };
    let other_agents: Vec<Agent> = (1..=size).map(build_member).collect();
    let polled = format_list(other_agents.iter().rev().step_by(100).map(|agent| &agent.name));
    let count = size.div_ceil(100);
    let reply_sum: u64 = (1..=ROUND_COUNT).map(|round| round * (round - 1) + 1).sum();
    let programs = Programs { other_agents, ..Programs::default() }.with_value("polled", polled);
    (
        programs.with_value("count", count).with_value("rounds", ROUND_COUNT),
        reply_sum * count % MODULUS,
    )
}
