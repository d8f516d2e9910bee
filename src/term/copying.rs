//! Fast paths for cloning, comparing and dropping terms, the most frequent operations.
//!
//! Most terms are integers, variables and interned atoms, which own no allocation. Derived code
//! would use a jump table for these too; this code needs a single branch.

use std::mem::{forget, replace};

use super::Term;

impl Term {
    /// Whether the term owns a reference to a reference-counted allocation.
    #[inline(always)]
    fn is_counted(&self) -> bool {
        if matches!(self, Term::Variable(_) | Term::Integer(_) | Term::Float(_)) {
            return false;
        }
        !matches!(self, Term::Atom(atom) if !atom.is_counted())
    }

    #[inline(always)]
    fn add_reference(&self) {
        match self {
            Term::Compound(compound) => forget(compound.clone()),
            _ => self.add_reference_slow_path(),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_reference_slow_path(&self) {
        match self {
            Term::Big(value) => forget(value.clone()),
            Term::Atom(atom) => forget(atom.clone()),
            _ => {}
        }
    }

    /// Drops the term, calling no destructor unless it is reference-counted.
    #[inline(always)]
    pub(crate) fn drop_term_inline(self) {
        if self.is_counted() { self.release_reference() } else { forget(self) }
    }

    #[inline(never)]
    fn release_reference(self) {
        if let Term::Compound(compound) = self {
            drop(compound);
        }
    }

    /// Assigns `value`, dropping the old value with [`Term::drop_term_inline`].
    #[inline(always)]
    pub(crate) fn set_value(&mut self, value: Term) {
        replace(self, value).drop_term_inline();
    }
}

impl Clone for Term {
    #[inline(always)]
    #[expect(unsafe_code, reason = "a safe clone branches on each variant")]
    fn clone(&self) -> Term {
        if self.is_counted() {
            self.add_reference();
        }
        // SAFETY: a term owns at most one reference to one allocation, and is not
        // self-referential. The reference that the clone will own was added above.
        unsafe { std::ptr::read(self) }
    }
}

impl PartialEq for Term {
    #[inline(always)]
    fn eq(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Integer(left), Term::Integer(right)) => left == right,
            (Term::Atom(left), Term::Atom(right)) => left == right,
            (Term::Compound(left), Term::Compound(right)) => left == right,
            _ => is_equal_slow_path(self, other),
        }
    }
}

#[inline(never)]
fn is_equal_slow_path(left: &Term, right: &Term) -> bool {
    match (left, right) {
        (Term::Variable(left), Term::Variable(right)) => left == right,
        (Term::Float(left), Term::Float(right)) => left == right,
        (Term::Big(left), Term::Big(right)) => left == right,
        _ => false,
    }
}

/// Replaces each reference-counted element of `terms` with an integer, releasing its reference.
/// `T` is `Term` or `Option<Term>`.
#[inline(always)]
pub(crate) fn release_terms<T>(terms: &mut [T])
where
    for<'a> &'a mut T: Into<Option<&'a mut Term>>,
{
    for element in terms {
        if let Some(term) = element.into()
            && term.is_counted()
        {
            replace(term, Term::Integer(0)).release_reference();
        }
    }
}

/// Like `Vec::truncate`, but calls a destructor only for reference-counted terms.
#[inline(always)]
#[expect(unsafe_code, reason = "a safe truncation calls a destructor for each term")]
pub(crate) fn truncate_terms<T>(terms: &mut Vec<T>, length: usize)
where
    for<'a> &'a mut T: Into<Option<&'a mut Term>>,
{
    if let Some(rest) = terms.get_mut(length..) {
        release_terms(rest);
        // SAFETY: `length` is at most the current length.
        unsafe { terms.set_len(length) }
    }
}
