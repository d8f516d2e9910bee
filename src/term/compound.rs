//! Compound terms: a single shared allocation that caches its hash, size and groundness.

use std::convert::Infallible;
use std::mem::{forget, replace};

use triomphe::{Arc, ThinArc};

use super::order::compare_compounds;
use super::{MAX_TERM_SIZE, Symbol, Term, ensure_stack_capacity};

/// A name applied to one or more arguments. Cloning shares the allocation.
#[derive(Clone)]
pub struct Compound(ThinArc<CompoundHeader, Term>);

struct CompoundHeader {
    name: Symbol,
    /// The lowest bit is set if the term is ground.
    hash: u32,
    size: u32,
}

/// Terms up to this size are dropped and compared by ordinary recursion.
const MAX_SHALLOW_SIZE: u32 = 200;

impl Compound {
    /// Moves `arguments` into a new compound, leaving placeholders.
    #[inline]
    pub(super) fn from_buffer(name: Symbol, arguments: &mut [Term]) -> Compound {
        let take = |argument: &mut Term| Ok::<_, Infallible>(replace(argument, Term::NIL));
        let Ok(compound) = Compound::try_from_items(name, arguments.iter_mut(), take);
        compound
    }

    /// Writes `to_term(item)` for each of `items` directly into the new allocation.
    #[inline(always)]
    pub(super) fn try_from_items<T, E>(
        name: Symbol,
        items: impl ExactSizeIterator<Item = T>,
        mut to_term: impl FnMut(T) -> Result<Term, E>,
    ) -> Result<Compound, E> {
        let placeholders = (0..items.len()).map(|_| Term::Integer(0));
        let mut compound =
            ThinArc::from_header_and_iter(CompoundHeader { name, hash: 0, size: 0 }, placeholders);
        compound.with_arc_mut(|shared| {
            let Some(unique) = Arc::get_mut(shared) else { return Ok(()) };
            let (mut hash, mut size, mut is_ground) = (u64::from(name.get_text_hash()), 1u64, true);
            for (slot, item) in unique.slice_mut().iter_mut().zip(items) {
                let argument = to_term(item)?;
                let argument_hash = match &argument {
                    Term::Integer(value) => *value as u64,
                    Term::Compound(inner) => {
                        size += u64::from(inner.get_size()) - 1;
                        is_ground &= inner.is_ground();
                        inner.get_hash().into()
                    }
                    other => {
                        is_ground &= other.is_ground();
                        other.get_structural_hash().into()
                    }
                };
                size += 1;
                hash = (hash.rotate_left(29) ^ argument_hash).wrapping_mul(0xd6e8_feb8_6659_fd93);
                forget(replace(slot, argument));
            }
            let hash = (hash >> 32) as u32 & !1 | u32::from(is_ground);
            *unique.header_mut() =
                CompoundHeader { name, hash, size: size.try_into().unwrap_or(u32::MAX) };
            Ok(())
        })?;
        Ok(Compound(compound))
    }

    /// Returns the name.
    #[inline]
    pub fn get_name(&self) -> Symbol {
        self.0.header.header.name
    }

    /// Returns the arguments.
    #[inline]
    pub fn get_arguments(&self) -> &[Term] {
        &self.0.slice
    }

    #[inline]
    pub(super) fn is_ground(&self) -> bool {
        self.0.header.header.hash & 1 == 1
    }

    #[inline]
    pub(super) fn get_hash(&self) -> u32 {
        self.0.header.header.hash
    }

    #[inline]
    pub(super) fn get_size(&self) -> u32 {
        self.0.header.header.size
    }

    #[inline]
    pub(super) fn is_same_allocation(&self, other: &Compound) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }

    /// Returns an address that identifies the allocation until it is freed.
    #[inline]
    pub(super) fn get_address(&self) -> usize {
        self.0.as_ptr().addr()
    }

    /// If this is the only reference, moves the arguments above `MAX_SHALLOW_SIZE` to `pending`.
    fn release_arguments(&mut self, pending: &mut Vec<Term>) {
        self.0.with_arc_mut(|shared| {
            let arguments = Arc::get_mut(shared).into_iter().flat_map(|unique| unique.slice_mut());
            for argument in arguments.filter(|argument| argument.size() > MAX_SHALLOW_SIZE) {
                pending.push(replace(argument, Term::NIL));
            }
        });
    }

    #[cold]
    fn drop_subterms_iteratively(&mut self) {
        let mut pending = Vec::new();
        self.release_arguments(&mut pending);
        while let Some(mut term) = pending.pop() {
            if let Term::Compound(compound) = &mut term {
                compound.release_arguments(&mut pending);
            }
        }
    }
}

impl Drop for Compound {
    #[inline]
    fn drop(&mut self) {
        if self.get_size() > MAX_SHALLOW_SIZE {
            self.drop_subterms_iteratively();
        }
    }
}

impl PartialEq for Compound {
    #[inline]
    fn eq(&self, other: &Compound) -> bool {
        self.get_hash() == other.get_hash() && self.has_same_structure(other)
    }
}

impl Compound {
    fn has_same_structure(&self, other: &Compound) -> bool {
        let (mut left, mut right) = (self, other);
        loop {
            if left.is_same_allocation(right) {
                return true;
            }
            let (left_terms, right_terms) = (left.get_arguments(), right.get_arguments());
            if left.get_hash() != right.get_hash() || left.get_name() != right.get_name() {
                return false;
            }
            match (left_terms, right_terms) {
                _ if left.get_size() > MAX_TERM_SIZE => {
                    return compare_compounds(left, right).is_eq();
                }
                (
                    [left_init @ .., Term::Compound(last)],
                    [right_init @ .., Term::Compound(other_last)],
                ) => {
                    if !ensure_stack_capacity(|| left_init == right_init) {
                        return false;
                    }
                    (left, right) = (last, other_last);
                }
                _ if left.get_size() <= MAX_SHALLOW_SIZE => return left_terms == right_terms,
                _ => return ensure_stack_capacity(|| left_terms == right_terms),
            }
        }
    }
}
