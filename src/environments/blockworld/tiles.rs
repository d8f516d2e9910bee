//! A sparse spatial hash map for a grid of any size, with lookup by cell or by distance.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The coordinates `(x, y)`.
pub(super) type Cell = (u32, u32);

/// A tile is `1 << TILE_BITS` cells wide, so the default sense range overlaps at most four tiles.
const TILE_BITS: u32 = 4;

/// Stores at most one value per cell. Only non-empty tiles are allocated.
#[derive(Clone)]
pub(super) struct TileMap<T>(FxHashMap<Cell, SmallVec<(Cell, T), 2>>);

impl<T> Default for TileMap<T> {
    fn default() -> Self {
        TileMap(FxHashMap::default())
    }
}

fn get_tile((x, y): Cell) -> Cell {
    (x >> TILE_BITS, y >> TILE_BITS)
}

impl<T: Copy> TileMap<T> {
    pub(super) fn get_value(&self, cell: Cell) -> Option<T> {
        self.0.get(&get_tile(cell))?.iter().find(|entry| entry.0 == cell).map(|entry| entry.1)
    }

    /// `cell` must be empty.
    pub(super) fn insert_value(&mut self, cell: Cell, value: T) {
        self.0.entry(get_tile(cell)).or_default().push((cell, value));
    }

    pub(super) fn remove_value(&mut self, cell: Cell) -> Option<T> {
        let entries = self.0.get_mut(&get_tile(cell))?;
        let (_, value) = entries.swap_remove(entries.iter().position(|entry| entry.0 == cell)?);
        if entries.is_empty() {
            self.0.remove(&get_tile(cell));
        }
        Some(value)
    }

    /// Moves the value at `from` to `to`, which must be empty.
    pub(super) fn move_value(&mut self, from: Cell, to: Cell) {
        if get_tile(from) == get_tile(to) {
            let entries = self.0.get_mut(&get_tile(from)).into_iter().flatten();
            entries.filter(|entry| entry.0 == from).for_each(|entry| entry.0 = to);
        } else if let Some(value) = self.remove_value(from) {
            self.insert_value(to, value);
        }
    }
}

impl<T: Copy + Ord> TileMap<T> {
    /// Returns the values and cells at Euclidean distance `range` or less, sorted by value.
    pub(super) fn find_values_within(&self, (x, y): Cell, range: u32) -> SmallVec<(T, Cell), 8> {
        let square = |length: u32| u128::from(u64::from(length).pow(2));
        let mut found = SmallVec::new();
        let mut search_tile = |entries: &SmallVec<(Cell, T), 2>| {
            for (cell, value) in entries {
                if square(cell.0.abs_diff(x)) + square(cell.1.abs_diff(y)) <= square(range) {
                    found.push((*value, *cell));
                }
            }
        };
        let (left, top) = get_tile((x.saturating_sub(range), y.saturating_sub(range)));
        let (right, bottom) = get_tile((x.saturating_add(range), y.saturating_add(range)));
        if u64::from(right - left + 1) * u64::from(bottom - top + 1) > self.0.len() as u64 {
            self.0.values().for_each(search_tile);
        } else {
            for column in left..right + 1 {
                (top..bottom + 1)
                    .filter_map(|row| self.0.get(&(column, row)))
                    .for_each(&mut search_tile);
            }
        }
        found.sort_unstable();
        found
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::term::tests::create_seeded_config(256))]

        #[test]
        fn range_search_matches_a_linear_scan(
            cells in prop::collection::btree_set((0..90u32, 0..90u32), 0..200),
            centre in (0..90u32, 0..90u32),
            range in prop_oneof![0..40u32, Just(u32::MAX)],
        ) {
            let mut tiles = TileMap::default();
            for cell in &cells {
                tiles.insert_value((cell.0 + 100, cell.1), *cell);
                tiles.move_value((cell.0 + 100, cell.1), (cell.0 + 101, cell.1));
                tiles.move_value((cell.0 + 101, cell.1), *cell);
            }
            let distance = |(x, y): Cell| f64::from(x.abs_diff(centre.0).pow(2) + y.abs_diff(centre.1).pow(2)).sqrt();
            let near: BTreeSet<_> = cells.into_iter().filter(|cell| distance(*cell) <= range.into()).collect();
            let expected: Vec<_> = near.into_iter().map(|cell| (cell, cell)).collect();
            prop_assert_eq!(tiles.find_values_within(centre, range).to_vec(), expected);
        }
    }
}
