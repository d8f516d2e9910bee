//! Program terms, compiled for repeated matching and instantiation.

use super::arithmetic::{self, ArithmeticError, BinaryOp};
use super::{Compound, Symbol, Term, TermBuffer, ensure_stack_capacity};

/// A term whose variables are slots of a frame.
#[derive(Clone, Debug)]
#[repr(u8)] // An explicit tag is faster to decode than a niche in `Term`.
pub(crate) enum Pattern {
    Constant(Term),
    Slot(u32),
    Compound(Symbol, Box<[Pattern]>),
    /// A `+ - * /` from agent source, evaluated on instantiation if its operands are numbers.
    Fold(Symbol, BinaryOp, Box<[Pattern; 2]>),
    /// The elements and the tail of a list, stored flat to avoid recursion on long lists.
    List(Box<[Pattern]>, Box<Pattern>),
    /// A large run-time term, which may be too deep to compile recursively.
    Large(Term),
}

/// The size from which [`Pattern::new`] stores a non-ground term uncompiled.
const MIN_LARGE_SIZE: u32 = 200;

impl Pattern {
    /// Compiles `term` without folding arithmetic.
    pub(crate) fn new(term: &Term) -> Pattern {
        match term {
            _ if term.is_ground() => Pattern::Constant(term.clone()),
            _ if term.size() >= MIN_LARGE_SIZE => Pattern::Large(term.clone()),
            _ => Pattern::compile_term(term, Pattern::new),
        }
    }

    /// Compiles a term from agent source, in which arithmetic is folded.
    pub(crate) fn with_folding(term: &Term) -> Pattern {
        if let Term::Compound(compound) = term
            && let [left, right] = compound.get_arguments()
            && let Some(operator) = BinaryOp::from_foldable_name(compound.get_name())
        {
            let operands = Box::new([Pattern::with_folding(left), Pattern::with_folding(right)]);
            return Pattern::Fold(compound.get_name(), operator, operands).fold_constants();
        }
        ensure_stack_capacity(|| Pattern::compile_term(term, Pattern::with_folding))
            .fold_constants()
    }

    fn compile_term(term: &Term, compile_part: fn(&Term) -> Pattern) -> Pattern {
        match term {
            Term::Variable(slot) => Pattern::Slot(*slot),
            _ if term.as_compound::<2>(Symbol::CONS).is_some() => {
                let mut elements = term.elements();
                let items = elements.by_ref().map(compile_part).collect();
                Pattern::List(items, Box::new(compile_part(elements.get_tail())))
            }
            Term::Compound(compound) => {
                let arguments = compound.get_arguments().iter().map(compile_part).collect();
                Pattern::Compound(compound.get_name(), arguments)
            }
            _ => Pattern::Constant(term.clone()),
        }
    }

    /// Converts a pattern without slots to a constant. An evaluation error is deferred to its use.
    fn fold_constants(self) -> Pattern {
        let parts: &[Pattern] = match &self {
            Pattern::Compound(_, arguments) => arguments,
            Pattern::Fold(_, _, operands) => &**operands,
            Pattern::List(items, tail) if matches!(**tail, Pattern::Constant(_)) => items,
            _ => return self,
        };
        if !parts.iter().all(|part| matches!(part, Pattern::Constant(_))) {
            return self;
        }
        self.build_term(&mut Term::Variable).map_or(self, Pattern::Constant)
    }

    /// Whether `term` cannot match, by a cheap check that avoids allocating a frame for most rules.
    #[inline(always)]
    pub(crate) fn excludes_term(&self, term: &Term) -> bool {
        let differs = |(pattern, term): (&Pattern, &Term)| matches!(pattern, Pattern::Constant(constant) if term.is_ground() && constant != term);
        match (self, term) {
            (Pattern::Compound(name, patterns), Term::Compound(compound)) => {
                *name != compound.get_name()
                    || patterns.first().zip(compound.get_arguments().first()).is_some_and(differs)
            }
            _ => differs((self, term)),
        }
    }

    /// Instantiates the pattern, calling `get_slot` for the value of each slot.
    #[inline(always)]
    pub(crate) fn build_term(
        &self,
        get_slot: &mut impl FnMut(u32) -> Term,
    ) -> Result<Term, ArithmeticError> {
        match self {
            Pattern::Constant(term) => Ok(term.clone()),
            Pattern::Slot(slot) => Ok(get_slot(*slot)),
            _ => self.build_compound(get_slot),
        }
    }

    /// Like [`Pattern::build_term`], but leaves arithmetic unevaluated if its evaluation fails.
    #[inline(always)]
    pub(crate) fn build_term_lenient(&self, get_slot: &mut impl FnMut(u32) -> Term) -> Term {
        self.build_term(get_slot).unwrap_or_else(|_| self.build_unevaluated(get_slot))
    }

    #[cold]
    fn build_unevaluated(&self, get_slot: &mut impl FnMut(u32) -> Term) -> Term {
        let mut build_part =
            |pattern: &Pattern| ensure_stack_capacity(|| pattern.build_term_lenient(get_slot));
        match self {
            Pattern::Compound(name, parts) => Term::compound(*name, parts.iter().map(build_part)),
            Pattern::Fold(name, _, parts) => Term::compound(*name, parts.iter().map(build_part)),
            Pattern::List(items, tail) => {
                let items: TermBuffer = items.iter().map(&mut build_part).collect();
                Term::list_with_tail(items, build_part(tail))
            }
            Pattern::Constant(_) | Pattern::Slot(_) | Pattern::Large(_) => {
                unreachable!("only a pattern that contains `Fold` can fail to build")
            }
        }
    }

    #[inline(always)]
    fn build_compound(
        &self,
        get_slot: &mut impl FnMut(u32) -> Term,
    ) -> Result<Term, ArithmeticError> {
        match self {
            Pattern::Compound(name, patterns) => {
                Pattern::build_arguments(*name, patterns, get_slot)
            }
            Pattern::Fold(name, operator, operands) => {
                // Fast path for the common case, such as `N + 1`.
                if let [Pattern::Slot(slot), Pattern::Constant(step)] = &**operands {
                    return arithmetic::fold_operation(
                        *name,
                        *operator,
                        get_slot(*slot),
                        step.clone(),
                    );
                }
                Pattern::build_folded_compound(*name, *operator, operands, get_slot)
            }
            _ => self.build_list_or_large_term(get_slot),
        }
    }

    #[inline(never)]
    fn build_arguments(
        name: Symbol,
        patterns: &[Pattern],
        get_slot: &mut impl FnMut(u32) -> Term,
    ) -> Result<Term, ArithmeticError> {
        Compound::try_from_items(name, patterns.iter(), |pattern| pattern.build_term(get_slot))
            .map(Term::Compound)
    }

    #[inline(never)]
    fn build_folded_compound(
        name: Symbol,
        operator: BinaryOp,
        [left, right]: &[Pattern; 2],
        get_slot: &mut impl FnMut(u32) -> Term,
    ) -> Result<Term, ArithmeticError> {
        arithmetic::fold_operation(
            name,
            operator,
            left.build_term(get_slot)?,
            right.build_term(get_slot)?,
        )
    }

    #[inline(never)]
    fn build_list_or_large_term(
        &self,
        get_slot: &mut impl FnMut(u32) -> Term,
    ) -> Result<Term, ArithmeticError> {
        match self {
            Pattern::List(patterns, tail) => {
                let items: Result<TermBuffer, _> =
                    patterns.iter().map(|item| item.build_term(get_slot)).collect();
                Ok(Term::list_with_tail(items?, tail.build_term(get_slot)?))
            }
            Pattern::Large(term) => Ok(term.substitute(get_slot)),
            _ => self.build_term(get_slot),
        }
    }
}
