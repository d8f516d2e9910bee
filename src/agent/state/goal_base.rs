//! The goal base: an ordered list of sets of ground atoms, indexed by those atoms.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use smallvec::SmallVec;

use super::ids::GoalId;
use crate::beliefs::CompiledQuery;
use crate::program::GoalQueries;
use crate::term::{Functor, Term, combine_hashes};

/// A set of ground atoms, in source order. `Display` joins them with `and`.
#[derive(Clone)]
pub struct Goal {
    atoms: SmallVec<Term, 1>,
    queries: GoalQueries,
}

impl Goal {
    pub(crate) fn new(atoms: impl IntoIterator<Item = Term>, queries: GoalQueries) -> Goal {
        let mut atoms: SmallVec<Term, 1> = atoms.into_iter().collect();
        if atoms.len() > 1 {
            let mut seen = rustc_hash::FxHashSet::default();
            atoms.retain(|atom| seen.insert(atom.clone()));
        }
        Goal { atoms, queries }
    }

    /// Returns the atoms, in source order.
    pub fn get_atoms(&self) -> &[Term] {
        &self.atoms
    }

    /// Iterates over the atoms, each with the belief query whose slots are the atom's arguments.
    pub(crate) fn iter_queries(&self) -> impl Iterator<Item = (&Term, &CompiledQuery)> {
        self.atoms.iter().filter_map(|atom| {
            Some((atom, self.queries.iter().find(|query| query.goal.functor() == atom.functor())?))
        })
    }

    /// Returns whether the goal contains all of `atoms`.
    fn contains_all_atoms(&self, atoms: &[Term]) -> bool {
        atoms.iter().all(|atom| self.atoms.contains(atom))
    }

    /// Returns whether the goal contains all of `atoms` and no other atom.
    pub fn has_exact_atoms(&self, atoms: &[Term]) -> bool {
        self.contains_all_atoms(atoms) && self.atoms.iter().all(|atom| atoms.contains(atom))
    }

    /// Returns a hash of the atoms that is independent of their order.
    fn compute_set_key(&self) -> GoalKey {
        GoalKey(self.atoms.iter().map(|atom| GoalKey::from_atom(atom).0).fold(0, u32::wrapping_add))
    }

    pub(crate) fn iter_keys(&self) -> impl Iterator<Item = GoalKey> {
        let predicates = self.atoms.iter().filter_map(Term::functor).map(GoalKey::from_predicate);
        // The set key of a single atom is the key of that atom.
        let set_key = (self.atoms.len() != 1).then(|| self.compute_set_key());
        self.atoms.iter().map(GoalKey::from_atom).chain(predicates).chain(set_key)
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, atom) in self.atoms.iter().enumerate() {
            write!(formatter, "{}{atom}", if index == 0 { "" } else { " and " })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Goal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// A hash by which goals are indexed. Collisions are possible.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GoalKey(pub(crate) u32);

impl GoalKey {
    /// The signal that is sent when any goal is added or removed.
    pub(crate) const ANY: GoalKey = GoalKey(0);

    /// Returns the key of the goals that contain the ground `atom`.
    pub(crate) fn from_atom(atom: &Term) -> GoalKey {
        GoalKey(atom.get_structural_hash())
    }

    /// Returns the key of the goals that contain an atom of the predicate `functor`.
    pub(crate) fn from_predicate(functor: Functor) -> GoalKey {
        GoalKey(combine_hashes(functor.name.get_text_hash(), functor.arity as u32))
    }
}

#[derive(Clone, Default)]
pub(crate) struct GoalBase {
    goals: BTreeMap<GoalId, Goal>,
    index: BTreeSet<(GoalKey, GoalId)>,
    /// The absolute value of the newest ID. Goals inserted at the front have negative IDs.
    latest_id: Option<GoalId>,
}

impl GoalBase {
    pub(crate) fn len(&self) -> usize {
        self.goals.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (GoalId, &Goal)> {
        self.goals.iter().map(|(id, goal)| (*id, goal))
    }

    pub(crate) fn get_goal(&self, id: GoalId) -> Option<&Goal> {
        self.goals.get(&id)
    }

    /// Iterates in order over the goals that are indexed under `key` and have an ID `>= min_id`.
    pub(super) fn iter_goals_with_key(
        &self,
        key: GoalKey,
        min_id: GoalId,
    ) -> impl Iterator<Item = (GoalId, &Goal)> {
        let ids = self.index.range((key, min_id)..).take_while(move |entry| entry.0 == key);
        ids.filter_map(|(_, id)| Some((*id, self.goals.get(id)?)))
    }

    #[inline]
    fn iter_with_atom(&self, atom: &Term) -> impl Iterator<Item = (GoalId, &Goal)> + use<'_> {
        self.iter_goals_with_key(GoalKey::from_atom(atom), GoalId::MIN)
    }

    /// Returns the first goal with an ID `>= min_id` that is indexed under `key`, if that is set.
    pub(crate) fn find_next_goal(
        &self,
        key: Option<GoalKey>,
        min_id: GoalId,
    ) -> Option<(GoalId, &Goal)> {
        match key {
            Some(key) => self.iter_goals_with_key(key, min_id).next(),
            None => self.goals.range(min_id..).next().map(|(id, goal)| (*id, goal)),
        }
    }

    /// Returns the goals that contain all of `atoms`, which must not be empty.
    pub(crate) fn find_supergoals<'a>(&'a self, atoms: &'a [Term]) -> impl Iterator<Item = GoalId> {
        let candidates = atoms.iter().take(1).flat_map(|atom| self.iter_with_atom(atom));
        candidates.filter(|(_, goal)| goal.contains_all_atoms(atoms)).map(|(id, _)| id)
    }

    /// Returns the goals whose atoms are all in `goal`.
    pub(crate) fn find_subgoals(&self, goal: &Goal) -> BTreeSet<GoalId> {
        let candidates = goal.atoms.iter().flat_map(|atom| self.iter_with_atom(atom));
        candidates
            .filter(|(_, other)| goal.contains_all_atoms(&other.atoms))
            .map(|(id, _)| id)
            .collect()
    }

    /// Returns the goal with the same set of atoms as `goal`.
    pub(crate) fn find_equal_goal(&self, goal: &Goal) -> Option<GoalId> {
        let mut candidates = self.iter_goals_with_key(goal.compute_set_key(), GoalId::MIN);
        candidates.find(|(_, other)| other.has_exact_atoms(&goal.atoms)).map(|(id, _)| id)
    }

    /// Inserts `goal`, which must not equal an existing goal, at the front or the back.
    pub(crate) fn insert_goal(&mut self, goal: Goal, at_front: bool) -> GoalId {
        let latest_id = self.latest_id.map_or(GoalId::ONE, GoalId::get_successor);
        self.latest_id = Some(latest_id);
        let id = if at_front { GoalId(-latest_id.0) } else { latest_id };
        self.index.extend(goal.iter_keys().map(|key| (key, id)));
        self.goals.insert(id, goal);
        id
    }

    pub(crate) fn remove_goal(&mut self, id: GoalId) -> Option<Goal> {
        let goal = self.goals.remove(&id)?;
        for key in goal.iter_keys() {
            self.index.remove(&(key, id));
        }
        Some(goal)
    }
}
