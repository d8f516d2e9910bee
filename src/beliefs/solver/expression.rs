//! Arithmetic expressions in queries, compiled so that evaluating them builds no term.

use crate::term::arithmetic::{self, ArithmeticError, BinaryOp, UnaryOp};
use crate::term::{Bindings, Pattern, RandomStream, Term};

#[derive(Clone, Debug)]
#[repr(u8)]
pub(crate) enum CompiledExpression {
    Integer(i64),
    Slot(u32),
    Unary(UnaryOp, Box<CompiledExpression>),
    Binary(BinaryOp, Box<[CompiledExpression; 2]>),
    /// Any other term, which is built and then evaluated.
    Other(Pattern),
}

/// The size up to which recursion on an expression is safe on any stack.
const MAX_NODES: u32 = 200;

impl CompiledExpression {
    pub(crate) fn new(term: &Term) -> CompiledExpression {
        let name = term.functor().filter(|_| term.size() <= MAX_NODES).map(|functor| functor.name);
        match (term, term.arguments()) {
            (Term::Integer(value), _) => CompiledExpression::Integer(*value),
            (Term::Variable(slot), _) => CompiledExpression::Slot(*slot),
            (_, [operand]) if let Some(function) = name.and_then(UnaryOp::from_name) => {
                CompiledExpression::Unary(function, Box::new(CompiledExpression::new(operand)))
            }
            (_, [left, right]) if let Some(function) = name.and_then(BinaryOp::from_name) => {
                CompiledExpression::Binary(
                    function,
                    Box::new([left, right].map(CompiledExpression::new)),
                )
            }
            _ => CompiledExpression::Other(Pattern::new(term)),
        }
    }

    /// Returns the value, if it needs only binary operators on small integers.
    #[inline(always)]
    pub(super) fn evaluate_small_integer(&self, bindings: &Bindings, base: u32) -> Option<i64> {
        if let CompiledExpression::Slot(slot) = self {
            return bindings.get_value(base + slot).as_integer();
        }
        match self {
            CompiledExpression::Integer(value) => Some(*value),
            CompiledExpression::Binary(function, operands) => {
                Self::evaluate_small_binary(*function, operands, bindings, base)
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn evaluate_small_binary(
        function: BinaryOp,
        operands: &[CompiledExpression; 2],
        bindings: &Bindings,
        base: u32,
    ) -> Option<i64> {
        function.apply_to_i64(
            operands[0].evaluate_small_integer(bindings, base)?,
            operands[1].evaluate_small_integer(bindings, base)?,
        )
    }

    pub(super) fn evaluate_number(
        &self,
        bindings: &Bindings,
        base: u32,
        random: &mut RandomStream,
    ) -> Result<Term, ArithmeticError> {
        let term = match self {
            CompiledExpression::Integer(value) => return Ok(Term::Integer(*value)),
            CompiledExpression::Unary(function, operand) => {
                return function.apply_to_term(&operand.evaluate_number(bindings, base, random)?);
            }
            CompiledExpression::Binary(function, operands) => {
                let left = operands[0].evaluate_number(bindings, base, random)?;
                return function
                    .apply_to_terms(&left, &operands[1].evaluate_number(bindings, base, random)?);
            }
            CompiledExpression::Slot(slot) => Term::Variable(base + slot),
            CompiledExpression::Other(pattern) => bindings.build_term(pattern, base),
        };
        arithmetic::evaluate_expression(&bindings.resolve_term(&term), random)
    }
}
