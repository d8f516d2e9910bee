//! Prolog terms, with unification, arithmetic and formatting.
//!
//! Invariants: an integer up to 2^53 is never a float, and an integer that fits `i64` is never
//! [`Term::Big`], so equal numbers are equal terms. No function recurses on a list's tail.

pub(crate) mod arithmetic;
mod atom;
mod bindings;
mod compound;
mod copying;
mod json;
#[allow(missing_docs, reason = "public only through `internal`")]
pub(crate) mod operators;
mod order;
mod pattern;
pub(crate) mod random;
mod sharing;
mod symbol;
#[cfg(test)]
pub(crate) mod tests;
mod write;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use dashu::integer::IBig;
use smallvec::SmallVec;

pub use atom::Atom;
pub(crate) use bindings::{Bindings, TrailMark};
pub(crate) use compound::Compound;
pub(crate) use copying::{release_terms, truncate_terms};
pub(crate) use json::parse_json;
pub(crate) use operators::*;
pub(crate) use pattern::Pattern;
pub(crate) use random::RandomStream;
pub(crate) use random::mix_bits;
pub(crate) use symbol::Functor;
pub use symbol::Symbol;
pub(crate) use symbol::widen_hash;
pub(crate) use write::*;

use sharing::SubtermCache;

/// A Prolog term. It is immutable and cheap to clone; `Display` writes it as `writeq` does.
#[repr(u64)] // A word-sized tag avoids a store-forwarding stall when a new term is copied.
pub enum Term {
    /// A variable, as an index into the variables of the enclosing clause or bindings.
    Variable(u32),
    /// An integer that fits 64 bits.
    Integer(i64),
    /// A finite float that is not an integer up to 2^53. Construct it with [`Term::float`].
    Float(f64),
    /// An atom.
    Atom(Atom),
    /// An integer beyond 64 bits. Construct it with [`Term::big`].
    Big(Arc<IBig>),
    /// A compound term. A list is a chain of `'.'/2` that ends in `[]`.
    Compound(Compound),
}

/// A vector that stores up to six terms inline.
pub(crate) type TermBuffer = SmallVec<Term, 6>;

/// The maximum number of nodes in a term, counting each occurrence of a shared subterm.
pub(crate) const MAX_TERM_SIZE: u32 = 50_000_000;

/// 2^53, the magnitude up to which `f64` represents every integer exactly.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_992.0;

impl Term {
    /// The empty list.
    pub const NIL: Term = Term::symbol(Symbol::NIL);
    /// The atom `true`.
    pub const TRUE: Term = Term::symbol(Symbol::TRUE);

    /// Returns the atom for `symbol`.
    pub const fn symbol(symbol: Symbol) -> Term {
        Term::Atom(Atom::from_interned(symbol))
    }

    /// Returns the atom for `text`.
    pub fn atom(text: &str) -> Term {
        Term::Atom(Atom::new(text))
    }

    /// Returns the number for the finite `value`: an integer if it is integral and at most 2^53.
    pub fn float(value: f64) -> Term {
        if value.fract() == 0.0 && value.abs() <= MAX_EXACT_FLOAT {
            Term::Integer(value as i64)
        } else {
            Term::Float(value)
        }
    }

    /// Returns the integer `value`, as [`Term::Integer`] if it fits 64 bits.
    pub fn big(value: IBig) -> Term {
        i64::try_from(&value).map_or_else(|_| Term::Big(Arc::new(value)), Term::Integer)
    }

    /// Parses optionally signed `digits`. Returns `None` if invalid or above `MAX_INTEGER_BITS`.
    pub(crate) fn from_digits(digits: &str, radix: u32) -> Option<Term> {
        // Conversion takes superlinear time, so check the length first.
        let length = digits.trim_start_matches(['+', '-', '0']).len();
        let min_bit_count = length.saturating_sub(1).saturating_mul(radix.ilog2() as usize);
        let value = (min_bit_count <= arithmetic::MAX_INTEGER_BITS)
            .then(|| IBig::from_str_radix(digits, radix).ok())??;
        arithmetic::to_integer_term(value).ok()
    }

    /// Returns `name(arguments...)`, or the atom `name` if `arguments` is empty.
    pub fn compound(name: Symbol, arguments: impl IntoIterator<Item = Term>) -> Term {
        Term::from_buffer(name, &mut arguments.into_iter().collect::<TermBuffer>())
    }

    /// Like [`Term::compound`], but moves the terms out of `arguments`.
    #[inline]
    pub(crate) fn from_buffer(name: Symbol, arguments: &mut [Term]) -> Term {
        if arguments.is_empty() {
            return Term::symbol(name);
        }
        Term::Compound(Compound::from_buffer(name, arguments))
    }

    /// Returns the predicate indicator `name/arity`.
    pub(crate) fn from_indicator(name: Term, arity: usize) -> Term {
        Term::compound(Symbol::SLASH, [name, Term::Integer(arity as i64)])
    }

    /// Returns the list of `items`.
    pub fn list(items: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>) -> Term {
        Term::list_with_tail(items, Term::NIL)
    }

    /// Returns `[items...|tail]`.
    pub fn list_with_tail(
        items: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>,
        tail: Term,
    ) -> Term {
        items
            .into_iter()
            .rfold(tail, |tail, head| Term::from_buffer(Symbol::CONS, &mut [head, tail]))
    }

    /// Joins `items` right-associatively with the binary `operator`. Returns `None` if empty.
    pub fn join(
        operator: Symbol,
        items: impl IntoIterator<Item = Term, IntoIter: DoubleEndedIterator>,
    ) -> Option<Term> {
        items
            .into_iter()
            .rev()
            .reduce(|right, left| Term::from_buffer(operator, &mut [left, right]))
    }

    /// Returns the name and arity of an atom or compound.
    #[inline]
    pub fn functor(&self) -> Option<Functor> {
        match self {
            Term::Atom(atom) => Some(Functor { name: atom.to_symbol(), arity: 0 }),
            Term::Compound(compound) => {
                Some(Functor { name: compound.get_name(), arity: compound.get_arguments().len() })
            }
            _ => None,
        }
    }

    /// Returns the arguments of a compound, or an empty slice for any other term.
    #[inline]
    pub fn arguments(&self) -> &[Term] {
        match self {
            Term::Compound(compound) => compound.get_arguments(),
            _ => &[],
        }
    }

    /// Returns the name and arguments of an atom or compound, for use in a `match`.
    pub fn parts(&self) -> Option<(&str, &[Term])> {
        match self {
            Term::Atom(atom) => Some((atom.as_str(), &[])),
            Term::Compound(compound) => {
                Some((compound.get_name().as_str(), compound.get_arguments()))
            }
            _ => None,
        }
    }

    /// Returns the arguments if the term is a compound with the functor `name/ARITY`.
    #[inline]
    pub fn as_compound<const ARITY: usize>(&self, name: Symbol) -> Option<&[Term; ARITY]> {
        match self {
            Term::Compound(compound) if compound.get_name() == name => {
                compound.get_arguments().try_into().ok()
            }
            _ => None,
        }
    }

    /// Returns the atom if the term is an atom.
    #[inline]
    pub fn as_atom(&self) -> Option<&Atom> {
        match self {
            Term::Atom(atom) => Some(atom),
            _ => None,
        }
    }

    /// Returns the value if the term is an integer that fits 64 bits.
    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Term::Integer(value) => Some(*value),
            _ => None,
        }
    }

    /// Returns the elements if the term is a proper list.
    pub fn as_list(&self) -> Option<Vec<&Term>> {
        let mut elements = self.elements();
        let items = elements.by_ref().collect();
        (*elements.get_tail() == Term::NIL).then_some(items)
    }

    /// Iterates over the elements of a proper or improper list.
    pub fn elements(&self) -> Elements<'_> {
        Elements(self)
    }

    /// Iterates over the operands of nested `,/2` terms in order. Any other term yields itself.
    pub(crate) fn iter_conjuncts(&self) -> impl Iterator<Item = &Term> {
        let mut pending: SmallVec<&Term, 4> = SmallVec::from([self]);
        std::iter::from_fn(move || {
            let mut term = pending.pop()?;
            while let Some([first, second]) = term.as_compound(Symbol::COMMA) {
                pending.push(second);
                term = first;
            }
            Some(term)
        })
    }

    /// Whether the term is a number.
    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(self, Term::Integer(_) | Term::Float(_) | Term::Big(_))
    }

    /// Whether the term has no variables. Takes constant time.
    #[inline(always)]
    pub fn is_ground(&self) -> bool {
        if let Term::Compound(compound) = self {
            return compound.is_ground();
        }
        !matches!(self, Term::Variable(_))
    }

    /// Returns the node count of the term as a tree, saturating at `u32::MAX`. Takes constant time.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        match self {
            Term::Compound(compound) => compound.get_size(),
            _ => 1,
        }
    }

    /// Returns a hash that is stable across runs. Takes constant time, except for big integers.
    #[inline(always)]
    pub(crate) fn get_structural_hash(&self) -> u32 {
        match self {
            Term::Integer(value) => fold_hash(*value as u64),
            Term::Atom(atom) => atom.get_text_hash(),
            Term::Compound(compound) => compound.get_hash(),
            _ => self.compute_hash_slow_path(),
        }
    }

    #[inline(never)]
    fn compute_hash_slow_path(&self) -> u32 {
        match self {
            Term::Variable(variable) => *variable,
            Term::Float(value) => fold_hash(value.to_bits() ^ value.to_bits() >> 32),
            Term::Big(value) => fold_hash(rustc_hash::FxBuildHasher.hash_one(&**value)),
            _ => 0,
        }
    }

    /// Calls `visit` for each variable occurrence, from left to right. In a very large term,
    /// repeated occurrences of a shared subterm are skipped.
    pub fn for_each_variable(&self, visit: &mut impl FnMut(u32)) {
        let mut pending: SmallVec<&Term, 16> = SmallVec::from([self]);
        let mut visited = SubtermCache::new();
        while let Some(term) = pending.pop() {
            match term {
                Term::Variable(variable) => visit(*variable),
                _ if term.is_ground() => {}
                Term::Compound(compound)
                    if self.size() > MAX_TERM_SIZE
                        && !visited.record_visit(compound.get_address()) => {}
                _ => pending.extend(term.arguments().iter().rev()),
            }
        }
    }

    /// Returns the highest variable index in the term plus one, or 0 for a ground term.
    pub fn variable_count(&self) -> u32 {
        let mut count = 0;
        self.for_each_variable(&mut |variable| count = count.max(variable + 1));
        count
    }

    /// Returns the term with its variables renumbered from 0, in order of first occurrence.
    #[must_use]
    pub fn renumbered(&self) -> Term {
        let mut variables = indexmap::IndexSet::with_hasher(rustc_hash::FxBuildHasher);
        self.substitute(&mut |variable| Term::Variable(variables.insert_full(variable).0 as u32))
    }

    /// Compares compounds by address, and other terms by value.
    pub(crate) fn is_identical(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Compound(left), Term::Compound(right)) => left.is_same_allocation(right),
            _ => self == other,
        }
    }

    /// Returns the term with each variable replaced by `replace(index)`.
    #[inline]
    pub fn substitute(&self, replace: &mut impl FnMut(u32) -> Term) -> Term {
        self.rebuild_term_with(&|term| term, replace)
    }

    /// Copies the non-ground subterms, applying `dereference` to each and `replace` to variables.
    #[inline]
    pub(crate) fn rebuild_term_with<'a>(
        &'a self,
        dereference: &impl Fn(&'a Term) -> &'a Term,
        replace: &mut impl FnMut(u32) -> Term,
    ) -> Term {
        match dereference(self) {
            Term::Variable(variable) => replace(*variable),
            Term::Compound(compound) if !compound.is_ground() => ensure_stack_capacity(|| {
                rebuild_compound(compound, dereference, replace, &mut SubtermCache::new())
            }),
            ground => ground.clone(),
        }
    }
}

#[inline]
fn fold_hash(bits: u64) -> u32 {
    (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

fn rebuild_compound<'a>(
    mut compound: &'a Compound,
    dereference: &impl Fn(&'a Term) -> &'a Term,
    replace: &mut impl FnMut(u32) -> Term,
    copies: &mut SubtermCache<usize, Term>,
) -> Term {
    // Iterate over last arguments instead of recursing, then build the chain from its end.
    let mut chain: SmallVec<(Symbol, usize), 4> = SmallVec::new();
    let mut arguments = TermBuffer::new();
    let mut built = loop {
        chain.push((compound.get_name(), arguments.len()));
        let Some((last, others)) = compound.get_arguments().split_last() else {
            break Term::NIL;
        };
        arguments.extend(others.iter().map(|argument| match dereference(argument) {
            Term::Variable(variable) => replace(*variable),
            Term::Compound(inner) if !inner.is_ground() => {
                copies.get_result(&inner.get_address()).cloned().unwrap_or_else(|| {
                    let copy = ensure_stack_capacity(|| {
                        rebuild_compound(inner, dereference, replace, copies)
                    });
                    copies.insert_result_with(inner.get_address(), || copy.clone());
                    copy
                })
            }
            ground => ground.clone(),
        }));
        match dereference(last) {
            Term::Compound(next) if !next.is_ground() => compound = next,
            leaf => break leaf.rebuild_term_with(dereference, replace),
        }
    };
    for (name, start) in chain.into_iter().rev() {
        arguments.push(built);
        built = Term::from_buffer(name, &mut arguments[start..]);
        arguments.truncate(start);
    }
    built
}

/// An iterator over the elements of a list; see [`Term::elements`].
#[derive(Clone)]
pub struct Elements<'a>(&'a Term);

impl<'a> Elements<'a> {
    /// Returns the unvisited tail, which is `[]` after the last element of a proper list.
    pub fn get_tail(&self) -> &'a Term {
        self.0
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = &'a Term;

    fn next(&mut self) -> Option<&'a Term> {
        let [head, tail] = self.0.as_compound(Symbol::CONS)?;
        self.0 = tail;
        Some(head)
    }
}

// Floats are finite, so equality is reflexive.
impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.get_structural_hash());
    }
}

impl From<i64> for Term {
    fn from(value: i64) -> Term {
        Term::Integer(value)
    }
}

impl From<Symbol> for Term {
    fn from(symbol: Symbol) -> Term {
        Term::symbol(symbol)
    }
}

impl std::fmt::Debug for Term {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

/// Mixes `value` into `hash`.
#[inline]
pub(crate) fn combine_hashes(hash: u32, value: u32) -> u32 {
    let product = (u64::from(hash) << 32 | u64::from(value)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((product ^ product >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Calls `recurse`, first growing the stack if it is nearly full. For input-dependent recursion.
#[inline]
pub(crate) fn ensure_stack_capacity<T>(recurse: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 * 1024, 4 * 1024 * 1024, recurse)
}
