//! The route planner `pathTo`, which reads only the agent's map, never the environment's state.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::term::Term;

type MapCell = (i64, i64);

/// In order of preference.
pub(super) const DIRECTIONS: [(&str, MapCell); 4] =
    [("up", (0, 1)), ("down", (0, -1)), ("right", (1, 0)), ("left", (-1, 0))];

fn iter_neighbours((x, y): MapCell) -> impl Iterator<Item = (&'static str, MapCell)> {
    let step = move |(name, (dx, dy))| Some((name, (x.checked_add(dx)?, y.checked_add(dy)?)));
    DIRECTIONS.into_iter().filter_map(step)
}

/// Returns the directions of a shortest path from the last `position` to a term named `kind`.
pub(super) fn find_path(map: &[&Term], kind: &str) -> Term {
    let (mut start, mut walkable) = (None, FxHashSet::default());
    let (mut distances, mut frontier) = (FxHashMap::default(), VecDeque::new());
    for entry in map {
        let Some((name, &[Term::Integer(x), Term::Integer(y)])) = entry.parts() else { continue };
        if name == kind {
            distances.insert((x, y), 0);
            frontier.push_back(((x, y), 0));
        }
        match name {
            "position" => start = Some((x, y)),
            "safe" | "visited" => _ = walkable.insert((x, y)),
            _ => {}
        }
    }
    let Some(mut current) = start else { return Term::NIL };
    walkable.insert(current);
    while let Some((cell, distance)) = frontier.pop_front() {
        for (_, next) in iter_neighbours(cell) {
            if walkable.contains(&next) && !distances.contains_key(&next) {
                distances.insert(next, distance + 1);
                frontier.push_back((next, distance + 1));
            }
        }
    }
    let mut directions = Vec::new();
    for remaining in (0..distances.get(&current).copied().unwrap_or(0usize)).rev() {
        if let Some((direction, next)) =
            iter_neighbours(current).find(|entry| distances.get(&entry.1) == Some(&remaining))
        {
            directions.push(Term::atom(direction));
            current = next;
        }
    }
    Term::list(directions)
}
