//! Scryer's copies of small relations.
//!
//! Each is a list that stays on the heap between queries, because Scryer's `assertz` and `retract`
//! are slow and return wrong answers, and `bb_put` takes half a megabyte for each key. Agents that
//! share a table share its cache entry.

use rustc_hash::FxHashMap;

use super::encode::TermEncoder;
use crate::beliefs::table::ClauseTable;

/// Up to this many facts, scanning a list is faster than calling the host's index.
const MAX_FACTS: usize = 48;
/// A table with more term nodes is too costly to send for a query that may need only one fact.
const MAX_NODES: u32 = 2000;
/// The heap overhead of each fact in a cached relation.
const BYTES_PER_FACT: usize = 48;

#[derive(Default)]
pub(super) struct RelationCache {
    by_table_id: FxHashMap<u64, CachedRelation>,
    /// The estimated size of the current lists, including those of stopped agents.
    pub(super) live_bytes: usize,
    /// The estimated size of all lists ever stored.
    pub(super) garbage_bytes: usize,
}

struct CachedRelation {
    id: usize,
    version: i64,
    /// The sequence numbers of the facts in the list.
    sequences: Vec<i64>,
}

impl RelationCache {
    /// Writes the step that binds `predicate_id` to the cached list of `table`, if it is cacheable.
    pub(super) fn write_binding(
        &mut self,
        predicate_id: u32,
        table: Option<&ClauseTable>,
        encoder: &mut TermEncoder,
    ) {
        let Some(table) = table.filter(|table| table.len() > 0) else {
            encoder.write_comma().write_value(format_args!("bind(p{predicate_id},[])"));
            return;
        };
        let stamp = table.get_stamp();
        let id = self.by_table_id.len();
        if let Some(relation) = self.by_table_id.get(&stamp.table_id)
            && relation.version == stamp.version
        {
            encoder
                .write_comma()
                .write_value(format_args!("use(p{predicate_id},s{:x})", relation.id));
            return;
        }
        if !is_cacheable(table) {
            return;
        }
        let create_relation = || CachedRelation { id, version: 0, sequences: Vec::new() };
        let relation = self.by_table_id.entry(stamp.table_id).or_insert_with(create_relation);
        let id = relation.id;
        let mut entries = table.iter().peekable();
        let (mut offsets, mut offset, mut kept_count) = (Vec::new(), 0, 0);
        for sequence in &relation.sequences {
            match entries.next_if(|entry| entry.sequence == *sequence) {
                Some(_) => (offset, kept_count) = (offset + 1, kept_count + 1),
                None => offsets.push(std::mem::take(&mut offset)),
            }
        }
        if kept_count == 0 {
            encoder.write_comma().write_value(format_args!("put(p{predicate_id},s{id:x},["));
        } else {
            encoder.write_comma().write_value(format_args!("patch(p{predicate_id},s{id:x},["));
            offsets
                .into_iter()
                .for_each(|offset: usize| _ = encoder.write_comma().write_value(offset));
            encoder.write_syntax("],[");
        }
        encoder.write_terms(entries.map(|entry| entry.clause.get_head())).write_syntax("])");
        relation.version = stamp.version;
        self.garbage_bytes += BYTES_PER_FACT * table.len();
        self.live_bytes = self.live_bytes + BYTES_PER_FACT * table.len()
            - BYTES_PER_FACT * relation.sequences.len();
        relation.sequences.clear();
        relation.sequences.extend(table.iter().map(|entry| entry.sequence));
    }
}

fn is_cacheable(table: &ClauseTable) -> bool {
    let sizes = table.iter().map(|entry| entry.clause.get_head().size());
    table.len() <= MAX_FACTS
        && table.iter_general_clauses().next().is_none()
        && sizes.fold(0, u32::saturating_add) <= MAX_NODES
}
