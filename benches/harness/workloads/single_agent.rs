//! Single-agent workloads.

use std::ops::Range;

use indexmap::IndexMap;

use super::{MODULUS, Programs, format_list, read_template, update_checksum};
use crate::Language;

pub fn generate_startup(size: u64, _: Language) -> (Programs, u64) {
    (Programs::default(), size)
}

pub fn generate_counter(size: u64, _: Language) -> (Programs, u64) {
    (Programs::default(), (0..size).fold(0, update_checksum))
}

/// A PC-rule returns no value, so the 2APL program sums the leaves of the call tree in a belief.
pub fn generate_recursion(size: u64, _: Language) -> (Programs, u64) {
    (Programs::default(), (0..size).fold((0, 1), |(last, next), _| (next, last + next)).0)
}

/// `slot(Item, Slot)` is a permutation. Each step looks up one fact by its first argument and one
/// by its second, and swaps their slots.
pub fn generate_facts(size: u64, language: Language) -> (Programs, u64) {
    let mut slot_of = shuffle_range(0..size, 1);
    let table =
        format_clauses((0..).zip(&slot_of).map(|(item, slot)| format!("slot({item},{slot})")));
    let mut item_at = vec![0; slot_of.len()];
    (0..).zip(&slot_of).for_each(|(item, slot)| item_at[*slot as usize] = item);
    let (step_count, mut checksum) = ((size / 10).max(1), 0);
    for step in 0..step_count {
        let (item, target_slot) = ((checksum + step) % size, (checksum * 7 + step) % size);
        let (source_slot, other_item) = (slot_of[item as usize], item_at[target_slot as usize]);
        slot_of.swap(item as usize, other_item as usize);
        item_at.swap(source_slot as usize, target_slot as usize);
        checksum = update_checksum(update_checksum(checksum, source_slot), other_item);
    }
    let programs = match language {
        Language::TwoApl => Programs { table: Some(table), ..Programs::default() },
        _ => Programs::default().with_value("table", table),
    };
    (programs.with_value("steps", step_count), checksum)
}

/// A controller with two guarded rules for each of its modes.
pub fn generate_rules(size: u64, language: Language) -> (Programs, u64) {
    const MODE_COUNT: u64 = 100;
    const THRESHOLD: u64 = MODULUS / 2;
    // Returns the next mode, and the value that updates the level's checksum.
    let compute_transition = |mode: u64, is_low: bool| {
        if is_low {
            ((mode + 1) % MODE_COUNT, 2 * mode + 1)
        } else {
            ((mode * 7 + 3) % MODE_COUNT, 2 * mode + 2)
        }
    };
    let (rule, mut rules) =
        (read_template("rules", "rule", language).unwrap_or_default(), String::new());
    for mode in 0..MODE_COUNT {
        for comparison in ["<", ">="] {
            let (target, gain) = compute_transition(mode, comparison == "<");
            rules += &Programs::default()
                .with_value("mode", format!("m{mode}"))
                .with_value("test", format!("Level {comparison} {THRESHOLD}"))
                .with_value("target", format!("m{target}"))
                .with_value("gain", gain)
                .expand_template(&rule);
        }
    }
    let (_, level) = (0..size).fold((0, 0), |(mode, level), _| {
        let (mode, gain) = compute_transition(mode, level < THRESHOLD);
        (mode, update_checksum(level, gain))
    });
    (Programs::default().with_value("rules", rules), level)
}

pub fn generate_solver(size: u64, _: Language) -> (Programs, u64) {
    /// The bit masks are the free columns, and the columns attacked along each diagonal.
    fn count_solutions(size: u64, free: u64, left: u64, right: u64) -> u64 {
        let safe =
            (0..size).map(|column| 1 << column).filter(|bit| bit & free & !(left | right) != 0);
        let count_with =
            |bit: u64| count_solutions(size, free ^ bit, (left | bit) << 1, (right | bit) >> 1);
        if free == 0 { 1 } else { safe.map(count_with).sum() }
    }
    (
        Programs::default().with_value("columns", format_list(1..=size)),
        count_solutions(size, (1 << size) - 1, 0, 0),
    )
}

/// Every block moves to the table, which is 0, and then to its target. 2APL adopts all goals at
/// once. Jason has no goal base, and makes the same moves by recursing on subgoals.
pub fn generate_goals(size: u64, language: Language) -> (Programs, u64) {
    let build_towers = |blocks: Vec<u64>| -> IndexMap<u64, u64> {
        let pair_blocks =
            |tower: &[u64]| Vec::from_iter(tower.iter().copied().zip([&[0], tower].concat()));
        blocks.chunks(5).flat_map(pair_blocks).collect()
    };
    let (target, mut start) =
        (build_towers((1..=size).collect()), build_towers(shuffle_range(1..size + 1, 2)));
    for (_, below) in start.iter_mut().filter(|(block, below)| **below == target[*block]) {
        *below = 0;
    }
    let targets = shuffle_range(1..size + 1, 3).into_iter().map(|block| (block, target[&block]));
    let mut facts =
        Vec::from_iter(start.iter().map(|(block, below)| format!("on({block},{below})")));
    if language != Language::AgentSpeak {
        let covered = std::collections::BTreeSet::from_iter(start.values());
        let clear = start.keys().filter(|block| !covered.contains(block));
        facts.extend(clear.map(|block| format!("clear({block})")));
    } else {
        facts.extend(targets.clone().map(|(block, below)| format!("target({block},{below})")));
    }
    let settled = start.keys().filter(|block| start[*block] == target[*block]);
    facts.extend(settled.map(|block| format!("settled({block})")));
    let goals = targets.filter(|(block, below)| start[block] != *below);
    let goals = format_clauses(goals.map(|(block, below)| format!("on({block},{below})")));
    let moves = [(3, &start), (5, &target)].into_iter().flat_map(|(weight, arrangement)| {
        let stacked = arrangement.iter().filter(|(_, below)| **below > 0);
        stacked.map(move |(block, below)| weight * block + below)
    });
    let programs =
        Programs::default().with_value("facts", format_clauses(facts)).with_value("goals", goals);
    (programs.with_value("moves", moves.clone().count()), moves.sum::<u64>() % MODULUS)
}

/// Lifting fails if the gripper is closed, as it is after every job, or if `charge < weight`.
pub fn generate_repair(size: u64, _: Language) -> (Programs, u64) {
    const FULL_CHARGE: u64 = 10;
    let (mut charge, mut checksum) = (FULL_CHARGE, 0);
    for weight in (0..size).map(|job| job % 7 + 1) {
        if charge < weight {
            (charge, checksum) = (FULL_CHARGE, update_checksum(checksum, charge));
        }
        (charge, checksum) = (charge - weight, update_checksum(checksum, weight));
    }
    (Programs::default().with_value("charge", FULL_CHARGE), checksum)
}

fn format_clauses(facts: impl IntoIterator<Item = String>) -> String {
    facts.into_iter().map(|fact| fact + ".\n").collect()
}

/// A Fisher-Yates shuffle with a fixed generator, so that library updates cannot change it.
fn shuffle_range(items: Range<u64>, mut seed: u64) -> Vec<u64> {
    let mut items = Vec::from_iter(items);
    for last in (1..items.len()).rev() {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        items.swap(last, (seed >> 33) as usize % (last + 1));
    }
    items
}
