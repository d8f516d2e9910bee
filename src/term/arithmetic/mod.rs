//! Evaluation of arithmetic in the dialect of agent programs.

mod binary;
#[cfg(test)]
mod tests;
mod unary;

use std::cmp::Ordering;

use dashu::base::BitTest;
use dashu::integer::IBig;

pub use binary::BinaryOp;
pub use unary::UnaryOp;

use super::{MAX_TERM_SIZE, RandomStream, Symbol, Term, ensure_stack_capacity};

/// The maximum bit length of an integer: about 315,000 decimal digits.
pub const MAX_INTEGER_BITS: usize = 1 << 20;

/// An evaluation error. Holds the first argument of ISO's `error/2`, such as
/// `evaluation_error(zero_divisor)`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ArithmeticError(pub Box<Term>);

impl ArithmeticError {
    #[cold]
    fn new(name: &str, detail: &str, invalid_term: Option<Term>) -> ArithmeticError {
        let arguments = [Term::atom(detail)].into_iter().chain(invalid_term);
        ArithmeticError(Box::new(Term::compound(Symbol::new(name), arguments)))
    }

    /// Returns `resource_error(resource)`.
    pub(crate) fn from_resource_limit(resource: &str) -> ArithmeticError {
        ArithmeticError::new("resource_error", resource, None)
    }

    fn from_evaluation_error(cause: &str) -> ArithmeticError {
        ArithmeticError::new("evaluation_error", cause, None)
    }

    fn from_type_mismatch(expected: &str, invalid_term: Term) -> ArithmeticError {
        ArithmeticError::new("type_error", expected, Some(invalid_term))
    }

    fn from_unknown_function(name: Term, arity: usize) -> ArithmeticError {
        ArithmeticError::from_type_mismatch("evaluable", Term::from_indicator(name, arity))
    }
}

/// Evaluates `left name right` if both operands are numbers, and otherwise returns that term.
#[inline(always)]
pub fn fold_operation(
    name: Symbol,
    operator: BinaryOp,
    left: Term,
    right: Term,
) -> Result<Term, ArithmeticError> {
    if let (Term::Integer(left_value), Term::Integer(right_value)) = (&left, &right)
        && let Some(value) = operator.apply_to_i64(*left_value, *right_value)
    {
        std::mem::forget((left, right));
        return Ok(Term::Integer(value));
    }
    fold_operation_slow_path(name, operator, left, right)
}

#[cold]
#[inline(never)]
fn fold_operation_slow_path(
    name: Symbol,
    operator: BinaryOp,
    left: Term,
    right: Term,
) -> Result<Term, ArithmeticError> {
    if left.is_number() && right.is_number() {
        return operator.apply_to_terms(&left, &right);
    }
    Ok(Term::from_buffer(name, &mut [left, right]))
}

/// Evaluates `expression` as `is/2` does, with operands evaluated from left to right.
pub fn evaluate_expression(
    expression: &Term,
    random: &mut RandomStream,
) -> Result<Term, ArithmeticError> {
    match expression {
        Term::Integer(_) | Term::Float(_) | Term::Big(_) => Ok(expression.clone()),
        Term::Variable(_) => Err(ArithmeticError(Box::new(Term::atom("instantiation_error")))),
        Term::Atom(atom) => match atom.as_str() {
            "pi" => Ok(Term::Float(std::f64::consts::PI)),
            "e" => Ok(Term::Float(std::f64::consts::E)),
            "rand" => Ok(Term::float(random.draw_float())),
            _ => Err(ArithmeticError::from_unknown_function(expression.clone(), 0)),
        },
        Term::Compound(_) if expression.size() > MAX_TERM_SIZE => {
            Err(ArithmeticError::from_resource_limit("term_size"))
        }
        Term::Compound(compound) => ensure_stack_capacity(|| {
            let name = compound.get_name();
            match compound.get_arguments() {
                [left, right] if let Some(operator) = BinaryOp::from_name(name) => operator
                    .apply_to_terms(
                        &evaluate_expression(left, random)?,
                        &evaluate_expression(right, random)?,
                    ),
                [operand] if let Some(function) = UnaryOp::from_name(name) => {
                    function.apply_to_term(&evaluate_expression(operand, random)?)
                }
                [bound] if name.as_str() == "random" => {
                    let bound = evaluate_expression(bound, random)?;
                    BinaryOp::Multiply.apply_to_terms(&bound, &Term::Float(random.draw_float()))
                }
                arguments => {
                    Err(ArithmeticError::from_unknown_function(name.into(), arguments.len()))
                }
            }
        }),
    }
}

/// Compares two numbers by value, exactly.
#[inline]
pub fn compare_numbers(left: &Term, right: &Term) -> Ordering {
    match (left, right) {
        (Term::Integer(left), Term::Integer(right)) => left.cmp(right),
        _ => compare_mixed_numbers(left, right),
    }
}

fn compare_mixed_numbers(left: &Term, right: &Term) -> Ordering {
    match (left, right) {
        (Term::Float(left), Term::Float(right)) => left.total_cmp(right),
        (Term::Float(_), _) => compare_mixed_numbers(right, left).reverse(),
        (Term::Integer(left), Term::Float(right)) if left.unsigned_abs() <= 1 << 53 => {
            (*left as f64).total_cmp(right)
        }
        // The integer exceeds 2^53, so truncating the float cannot change the order.
        (_, Term::Float(right)) => {
            to_big_integer(left).ok().cmp(&IBig::try_from(right.trunc()).ok())
        }
        _ => to_big_integer(left).ok().cmp(&to_big_integer(right).ok()),
    }
}

fn to_big_integer(number: &Term) -> Result<IBig, ArithmeticError> {
    match number {
        Term::Integer(value) => Ok(IBig::from(*value)),
        Term::Big(value) => Ok(IBig::clone(value)),
        _ => Err(ArithmeticError::from_type_mismatch("integer", number.clone())),
    }
}

fn to_float(number: &Term) -> Result<f64, ArithmeticError> {
    match number {
        Term::Integer(value) => Ok(*value as f64),
        Term::Float(value) => Ok(*value),
        Term::Big(value) => check_finite_float(value.to_f64().value()),
        _ => Err(ArithmeticError::from_type_mismatch("number", number.clone())),
    }
}

fn check_finite_float(value: f64) -> Result<f64, ArithmeticError> {
    match value {
        _ if value.is_finite() => Ok(value),
        _ if value.is_nan() => Err(ArithmeticError::from_evaluation_error("undefined")),
        _ => Err(ArithmeticError::from_evaluation_error("float_overflow")),
    }
}

fn to_float_term(value: f64) -> Result<Term, ArithmeticError> {
    check_finite_float(value).map(Term::float)
}

pub(super) fn to_integer_term(value: IBig) -> Result<Term, ArithmeticError> {
    check_bit_count(value.bit_len())?;
    Ok(Term::big(value))
}

fn check_bit_count(bit_count: usize) -> Result<(), ArithmeticError> {
    if bit_count > MAX_INTEGER_BITS {
        return Err(ArithmeticError::from_resource_limit("integer_size"));
    }
    Ok(())
}
