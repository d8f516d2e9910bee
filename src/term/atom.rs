//! Atoms, represented as a one-word tagged pointer.
//!
//! An enum of two pointers would take two words and hold the discriminant of `Term` in a niche,
//! which every `match` on a term would have to decode.
#![expect(unsafe_code, reason = "a tagged pointer")]

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::Arc;

use super::symbol::{Symbol, SymbolEntry, hash_text};

/// A Prolog atom. An atom created at run time is reference-counted, so that it can be freed.
// Invariant: the pointer is a `&'static SymbolEntry`, or an owned `Arc<CountedText>` from
// `into_raw` with its lowest bit set. Alignment leaves that bit unused in both.
pub struct Atom(NonNull<u8>);

struct CountedText {
    text: Box<str>,
    hash: u32,
}

// SAFETY: both `&'static SymbolEntry` and `Arc<CountedText>` are `Send` and `Sync`.
unsafe impl Send for Atom {}
unsafe impl Sync for Atom {}

enum AtomStorage<'a> {
    Interned(Symbol),
    Counted(&'a CountedText),
}

impl Atom {
    /// Creates an atom for `text` without adding it to the symbol table.
    pub fn new(text: &str) -> Atom {
        let hash = hash_text(text);
        Symbol::find_interned_symbol(text, hash).map(Atom::from_interned).unwrap_or_else(|| {
            let pointer = Arc::into_raw(Arc::new(CountedText { text: text.into(), hash }));
            // SAFETY: an address with its lowest bit set is not null.
            Atom(unsafe { NonNull::new_unchecked(pointer.cast_mut().cast::<u8>().wrapping_add(1)) })
        })
    }

    #[inline(always)]
    pub(crate) const fn from_interned(symbol: Symbol) -> Atom {
        Atom(NonNull::from_ref(symbol.0).cast())
    }

    #[inline(always)]
    pub(super) fn is_counted(&self) -> bool {
        self.0.addr().get() & 1 == 1
    }

    /// Returns the pointer from `Arc::into_raw`. Valid only if `is_counted` is true.
    #[inline(always)]
    fn get_counted_pointer(&self) -> *const CountedText {
        self.0.as_ptr().wrapping_sub(1).cast()
    }

    #[inline(always)]
    fn get_storage(&self) -> AtomStorage<'_> {
        // SAFETY: by the type's invariant. `self` owns a reference that keeps the text alive.
        unsafe {
            if self.is_counted() {
                AtomStorage::Counted(&*self.get_counted_pointer())
            } else {
                AtomStorage::Interned(Symbol(self.0.cast::<SymbolEntry>().as_ref()))
            }
        }
    }

    /// Returns the text of the atom.
    #[inline]
    pub fn as_str(&self) -> &str {
        match self.get_storage() {
            AtomStorage::Interned(symbol) => symbol.as_str(),
            AtomStorage::Counted(counted) => &counted.text,
        }
    }

    /// Returns the symbol with the same text, interning the text if necessary.
    #[inline]
    pub fn to_symbol(&self) -> Symbol {
        match self.get_storage() {
            AtomStorage::Interned(symbol) => symbol,
            AtomStorage::Counted(counted) => Symbol::new(&counted.text),
        }
    }

    #[inline]
    pub(crate) fn get_text_hash(&self) -> u32 {
        match self.get_storage() {
            AtomStorage::Interned(symbol) => symbol.get_text_hash(),
            AtomStorage::Counted(counted) => counted.hash,
        }
    }

    #[inline(never)]
    fn release_reference(&mut self) {
        // SAFETY: only `drop` calls this, once, for a counted atom, which owns one reference.
        unsafe { Arc::decrement_strong_count(self.get_counted_pointer()) }
    }
}

impl Clone for Atom {
    #[inline(always)]
    fn clone(&self) -> Atom {
        if self.is_counted() {
            // SAFETY: `self` owns a reference, so the `Arc` is alive. The clone owns the new one.
            unsafe { Arc::increment_strong_count(self.get_counted_pointer()) }
        }
        Atom(self.0)
    }
}

impl Drop for Atom {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_counted() {
            self.release_reference();
        }
    }
}

impl From<Symbol> for Atom {
    #[inline]
    fn from(symbol: Symbol) -> Atom {
        Atom::from_interned(symbol)
    }
}

impl PartialEq for Atom {
    #[inline(always)]
    fn eq(&self, other: &Atom) -> bool {
        self.0 == other.0
            || ((self.is_counted() | other.is_counted()) && has_same_text(self, other))
    }
}

#[inline(never)]
fn has_same_text(left: &Atom, right: &Atom) -> bool {
    left.get_text_hash() == right.get_text_hash() && left.as_str() == right.as_str()
}

impl Eq for Atom {}

impl Hash for Atom {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.get_text_hash());
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl fmt::Debug for Atom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cloned_counted_atom_outlives_original_and_equals_interned_atom() {
        let original = Atom::new("made during a run");
        let copy = original.clone();
        drop(original);
        let interned = Atom::from(Symbol::new("made during a run"));
        assert!(copy.is_counted() && !interned.is_counted());
        assert_eq!((&copy, copy.get_text_hash()), (&interned, interned.get_text_hash()));
        assert_ne!(copy, Atom::new("another made during a run"));
    }
}
