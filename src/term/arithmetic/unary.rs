//! Unary arithmetic functions.

use dashu::base::Abs;
use dashu::integer::IBig;

use super::{
    ArithmeticError, compare_numbers, to_big_integer, to_float, to_float_term, to_integer_term,
};
use crate::term::{Symbol, Term};

/// A deterministic function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-`
    Negate,
    /// `+`
    Identity,
    /// `\`
    Complement,
    /// `abs`
    Absolute,
    /// `sign`
    Sign,
    /// `float`
    Float,
    /// `sqrt`
    SquareRoot,
    /// `exp`
    Exponential,
    /// `log`
    Logarithm,
    /// `sin`
    Sine,
    /// `cos`
    Cosine,
    /// `tan`
    Tangent,
    /// `asin`
    ArcSine,
    /// `acos`
    ArcCosine,
    /// `atan`
    ArcTangent,
    /// `floor`
    Floor,
    /// `ceiling` and `ceil`
    Ceiling,
    /// `truncate` and `float_integer_part`
    Truncate,
    /// `float_fractional_part`
    Fraction,
    /// `round`, `int` and `integer`: rounds half away from zero.
    Round,
}

impl UnaryOp {
    pub fn from_name(name: Symbol) -> Option<UnaryOp> {
        Some(match name.as_str() {
            "-" => UnaryOp::Negate,
            "+" => UnaryOp::Identity,
            "\\" => UnaryOp::Complement,
            "abs" => UnaryOp::Absolute,
            "sign" => UnaryOp::Sign,
            "float" => UnaryOp::Float,
            "sqrt" => UnaryOp::SquareRoot,
            "exp" => UnaryOp::Exponential,
            "log" => UnaryOp::Logarithm,
            "sin" => UnaryOp::Sine,
            "cos" => UnaryOp::Cosine,
            "tan" => UnaryOp::Tangent,
            "asin" => UnaryOp::ArcSine,
            "acos" => UnaryOp::ArcCosine,
            "atan" => UnaryOp::ArcTangent,
            "floor" => UnaryOp::Floor,
            "ceiling" | "ceil" => UnaryOp::Ceiling,
            "truncate" | "float_integer_part" => UnaryOp::Truncate,
            "float_fractional_part" => UnaryOp::Fraction,
            "round" | "int" | "integer" => UnaryOp::Round,
            _ => return None,
        })
    }

    /// Applies the function to `operand`, which must be a number.
    pub fn apply_to_term(self, operand: &Term) -> Result<Term, ArithmeticError> {
        let apply_to_float = |function: fn(f64) -> f64| to_float_term(function(to_float(operand)?));
        let round_operand = |function: fn(f64) -> f64| match operand {
            Term::Float(value) => Ok(convert_integral_float(function(*value))),
            _ => Ok(operand.clone()),
        };
        match (self, operand) {
            (UnaryOp::Identity, _) => Ok(operand.clone()),
            (UnaryOp::Negate, Term::Float(value)) => Ok(Term::Float(-value)),
            (UnaryOp::Negate, _) => Ok(Term::big(-to_big_integer(operand)?)),
            (UnaryOp::Absolute, Term::Float(value)) => Ok(Term::Float(value.abs())),
            (UnaryOp::Absolute, _) => Ok(Term::big(to_big_integer(operand)?.abs())),
            (UnaryOp::Complement, _) => to_integer_term(!to_big_integer(operand)?),
            (UnaryOp::Sign, _) => {
                Ok(Term::Integer(compare_numbers(operand, &Term::Integer(0)) as i64))
            }
            (UnaryOp::Float, _) => apply_to_float(|value| value),
            (UnaryOp::SquareRoot, _) => apply_to_float(f64::sqrt),
            (UnaryOp::Exponential, _) => apply_to_float(f64::exp),
            (UnaryOp::Logarithm, Term::Integer(0)) => {
                Err(ArithmeticError::from_evaluation_error("undefined"))
            }
            (UnaryOp::Logarithm, _) => apply_to_float(f64::ln),
            (UnaryOp::Sine, _) => apply_to_float(f64::sin),
            (UnaryOp::Cosine, _) => apply_to_float(f64::cos),
            (UnaryOp::Tangent, _) => apply_to_float(f64::tan),
            (UnaryOp::ArcSine, _) => apply_to_float(f64::asin),
            (UnaryOp::ArcCosine, _) => apply_to_float(f64::acos),
            (UnaryOp::ArcTangent, _) => apply_to_float(f64::atan),
            (UnaryOp::Fraction, _) => apply_to_float(f64::fract),
            (UnaryOp::Floor, _) => round_operand(f64::floor),
            (UnaryOp::Ceiling, _) => round_operand(f64::ceil),
            (UnaryOp::Truncate, _) => round_operand(f64::trunc),
            (UnaryOp::Round, _) => round_operand(f64::round),
        }
    }
}

/// Converts `value`, which has no fractional part, to an integer term.
fn convert_integral_float(value: f64) -> Term {
    match Term::float(value) {
        Term::Float(large) => IBig::try_from(large).map_or(Term::Float(large), Term::big),
        integer => integer,
    }
}
