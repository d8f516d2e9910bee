//! Binary arithmetic functions.

use dashu::base::{BitTest, DivRem, Gcd, Sign, UnsignedAbs};
use dashu::integer::IBig;
use dashu::rational::RBig;

use super::{
    ArithmeticError, UnaryOp, check_bit_count, compare_numbers, to_big_integer, to_float,
    to_float_term, to_integer_term,
};
use crate::term::{Symbol, Term};

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`: true division; the result is an integer if the remainder is zero.
    Divide,
    /// `//`: rounds towards zero.
    Quotient,
    /// `div`: rounds down.
    FloorDivide,
    /// `mod`: takes the divisor's sign.
    Modulo,
    /// `rem`: takes the dividend's sign.
    Remainder,
    /// `min`
    Minimum,
    /// `max`
    Maximum,
    /// `**`, `^` and `pow`
    Power,
    /// `/\`
    And,
    /// `\/`
    Or,
    /// `xor`
    Xor,
    /// `<<`
    ShiftLeft,
    /// `>>`
    ShiftRight,
    /// `gcd`
    GreatestCommonDivisor,
    /// `atan2` and `atan`
    ArcTangent,
    /// `log(Base, X)`
    Logarithm,
}

impl BinaryOp {
    pub fn from_name(name: Symbol) -> Option<BinaryOp> {
        Some(match name.as_str() {
            "+" => BinaryOp::Add,
            "-" => BinaryOp::Subtract,
            "*" => BinaryOp::Multiply,
            "/" => BinaryOp::Divide,
            "//" => BinaryOp::Quotient,
            "div" => BinaryOp::FloorDivide,
            "mod" => BinaryOp::Modulo,
            "rem" => BinaryOp::Remainder,
            "min" => BinaryOp::Minimum,
            "max" => BinaryOp::Maximum,
            "**" | "^" | "pow" => BinaryOp::Power,
            "/\\" => BinaryOp::And,
            "\\/" => BinaryOp::Or,
            "xor" => BinaryOp::Xor,
            "<<" => BinaryOp::ShiftLeft,
            ">>" => BinaryOp::ShiftRight,
            "gcd" => BinaryOp::GreatestCommonDivisor,
            "atan2" | "atan" => BinaryOp::ArcTangent,
            "log" => BinaryOp::Logarithm,
            _ => return None,
        })
    }

    /// Returns the function for `name` if it is `+`, `-`, `*` or `/`. In agent source, these are
    /// evaluated when their operands are numbers.
    pub fn from_foldable_name(name: Symbol) -> Option<BinaryOp> {
        let is_foldable =
            [Symbol::PLUS, Symbol::MINUS, Symbol::TIMES, Symbol::SLASH].contains(&name);
        is_foldable.then(|| BinaryOp::from_name(name)).flatten()
    }

    /// The fast path. Returns `None` on overflow, or if the operands need the general path.
    #[inline(always)]
    pub fn apply_to_i64(self, left: i64, right: i64) -> Option<i64> {
        match self {
            BinaryOp::Add => left.checked_add(right),
            BinaryOp::Subtract => left.checked_sub(right),
            BinaryOp::Multiply => left.checked_mul(right),
            BinaryOp::Modulo if right > 0 => Some(left.rem_euclid(right)),
            _ => self.apply_to_i64_slow_path(left, right),
        }
    }

    #[inline(never)]
    fn apply_to_i64_slow_path(self, left: i64, right: i64) -> Option<i64> {
        // Whether rounding the quotient down differs from rounding it towards zero.
        let rounds_down = |remainder: i64| remainder != 0 && (remainder < 0) != (right < 0);
        match self {
            BinaryOp::Divide => (left.checked_rem(right)? == 0).then(|| left / right),
            BinaryOp::Quotient => left.checked_div(right),
            BinaryOp::FloorDivide => {
                Some(left.checked_div(right)? - i64::from(rounds_down(left % right)))
            }
            BinaryOp::Modulo => {
                let remainder = left.checked_rem(right)?;
                Some(if rounds_down(remainder) { remainder + right } else { remainder })
            }
            BinaryOp::Remainder => left.checked_rem(right),
            BinaryOp::Minimum => Some(left.min(right)),
            BinaryOp::Maximum => Some(left.max(right)),
            BinaryOp::Power => left.checked_pow(right.try_into().ok()?),
            BinaryOp::And => Some(left & right),
            BinaryOp::Or => Some(left | right),
            BinaryOp::Xor => Some(left ^ right),
            BinaryOp::ShiftLeft if (0..63).contains(&right) => left.checked_mul(1 << right),
            BinaryOp::ShiftRight if right >= 0 => Some(left >> right.min(63)),
            _ => None,
        }
    }

    /// Applies the function to `left` and `right`, which must be numbers.
    pub fn apply_to_terms(self, left: &Term, right: &Term) -> Result<Term, ArithmeticError> {
        if let (Term::Integer(left), Term::Integer(right)) = (left, right)
            && let Some(value) = self.apply_to_i64(*left, *right)
        {
            return Ok(Term::Integer(value));
        }
        let has_float = matches!(left, Term::Float(_)) || matches!(right, Term::Float(_));
        let apply_to_floats = |function: fn(f64, f64) -> f64| {
            to_float_term(function(to_float(left)?, to_float(right)?))
        };
        let apply_to_integers = |function: fn(IBig, IBig) -> IBig| {
            to_integer_term(function(to_big_integer(left)?, to_big_integer(right)?))
        };
        let apply_division = |function: fn(IBig, IBig) -> IBig| match right {
            Term::Integer(0) if !has_float => Err(create_zero_divisor_error()),
            _ => apply_to_integers(function),
        };
        match self {
            BinaryOp::Add if has_float => apply_to_floats(|left, right| left + right),
            BinaryOp::Add => apply_to_integers(|left, right| left + right),
            BinaryOp::Subtract if has_float => apply_to_floats(|left, right| left - right),
            BinaryOp::Subtract => apply_to_integers(|left, right| left - right),
            BinaryOp::Multiply if has_float => apply_to_floats(|left, right| left * right),
            BinaryOp::Multiply => multiply_integers(to_big_integer(left)?, to_big_integer(right)?),
            BinaryOp::Divide if *right == Term::Integer(0) => Err(create_zero_divisor_error()),
            BinaryOp::Divide if has_float => apply_to_floats(|left, right| left / right),
            BinaryOp::Divide => divide_integers(to_big_integer(left)?, to_big_integer(right)?),
            BinaryOp::Quotient => apply_division(|left, right| left / right),
            BinaryOp::FloorDivide => {
                apply_division(|left, right| compute_floor_division(left, right).0)
            }
            BinaryOp::Modulo => apply_division(|left, right| compute_floor_division(left, right).1),
            BinaryOp::Remainder => apply_division(|left, right| left % right),
            BinaryOp::Minimum => {
                Ok(if compare_numbers(left, right).is_le() { left } else { right }.clone())
            }
            BinaryOp::Maximum => {
                Ok(if compare_numbers(left, right).is_ge() { left } else { right }.clone())
            }
            BinaryOp::Power if *left == Term::Integer(0) && *right < *left => {
                Err(create_zero_divisor_error())
            }
            BinaryOp::Power if has_float || *right < Term::Integer(0) => apply_to_floats(f64::powf),
            BinaryOp::Power => raise_to_power(to_big_integer(left)?, to_big_integer(right)?),
            BinaryOp::And => apply_to_integers(|left, right| left & right),
            BinaryOp::Or => apply_to_integers(|left, right| left | right),
            BinaryOp::Xor => apply_to_integers(|left, right| left ^ right),
            BinaryOp::ShiftLeft => {
                shift_integer_left(to_big_integer(left)?, to_big_integer(right)?)
            }
            BinaryOp::ShiftRight => {
                shift_integer_left(to_big_integer(left)?, -to_big_integer(right)?)
            }
            BinaryOp::GreatestCommonDivisor => apply_to_integers(|left, right| {
                if left.is_zero() && right.is_zero() { left } else { left.gcd(right).into() }
            }),
            BinaryOp::ArcTangent => apply_to_floats(f64::atan2),
            BinaryOp::Logarithm => {
                let base = UnaryOp::Logarithm.apply_to_term(left)?;
                BinaryOp::Divide.apply_to_terms(&UnaryOp::Logarithm.apply_to_term(right)?, &base)
            }
        }
    }
}

fn create_zero_divisor_error() -> ArithmeticError {
    ArithmeticError::from_evaluation_error("zero_divisor")
}

fn multiply_integers(left: IBig, right: IBig) -> Result<Term, ArithmeticError> {
    check_bit_count((left.bit_len() + right.bit_len()).saturating_sub(1))?;
    to_integer_term(left * right)
}

fn divide_integers(left: IBig, right: IBig) -> Result<Term, ArithmeticError> {
    let (quotient, remainder) = (&left).div_rem(&right);
    if remainder.is_zero() {
        return Ok(Term::big(quotient));
    }
    if left.bit_len().max(right.bit_len()) <= f64::MANTISSA_DIGITS as usize {
        return to_float_term(left.to_f64().value() / right.to_f64().value());
    }
    to_float_term(RBig::from_parts_signed(left, right).to_f64().value())
}

fn compute_floor_division(left: IBig, right: IBig) -> (IBig, IBig) {
    let (quotient, remainder) = left.div_rem(&right);
    if remainder.is_zero() || remainder.sign() == right.sign() {
        return (quotient, remainder);
    }
    (quotient - 1, remainder + right)
}

fn raise_to_power(base: IBig, exponent: IBig) -> Result<Term, ArithmeticError> {
    let base_bit_count = (&base).unsigned_abs().bit_len();
    if base_bit_count <= 1 {
        // For 0, 1 and -1 only the parity of a positive exponent matters.
        return Ok(Term::big(base.pow(if exponent.bit(0) { 1 } else { 2 })));
    }
    let exponent = usize::try_from(exponent).unwrap_or(usize::MAX);
    check_bit_count((base_bit_count - 1).saturating_mul(exponent))?;
    to_integer_term(base.pow(exponent))
}

fn shift_integer_left(value: IBig, distance: IBig) -> Result<Term, ArithmeticError> {
    let bit_count = usize::try_from((&distance).unsigned_abs()).unwrap_or(usize::MAX);
    if distance.sign() == Sign::Negative || value.is_zero() {
        let divisor = IBig::ONE << bit_count.min(value.bit_len() + 1);
        return Ok(Term::big(compute_floor_division(value, divisor).0));
    }
    check_bit_count(bit_count)?;
    to_integer_term(value << bit_count)
}
