//! Translation of arithmetic goals.
//!
//! The dialect and Scryer agree on small integers. So consecutive arithmetic goals become
//! `( IntegerGuards -> ScryerArithmetic ; PreludeArithmetic )`, with one guard for all of them.

use super::translate::ClauseTranslator;
use crate::beliefs::is_arithmetic_comparison;
use crate::term::{Term, ensure_stack_capacity};

/// Results of at least this magnitude take the slow path, which enforces the integer size limit.
const SMALL_INTEGER_LIMIT: i64 = 1 << 54;

/// Returns the name and operands of `goal`, if it is `is/2` or an arithmetic comparison.
fn split_operation(goal: &Term) -> Option<(&str, &Term, &Term)> {
    match goal.parts()? {
        (name, [left, right]) if name == "is" || is_arithmetic_comparison(name) => {
            Some((name, left, right))
        }
        _ => None,
    }
}

/// Whether Scryer computes the dialect's value when all variables are integers and no divisor is 0.
fn is_integral(expression: &Term) -> bool {
    match expression.parts() {
        None => !matches!(expression, Term::Float(_)),
        Some(
            ("+" | "-" | "*" | "min" | "max" | "mod" | "rem" | "//" | "div", operands @ [_, _])
            | ("-" | "abs", operands @ [_]),
        ) => ensure_stack_capacity(|| operands.iter().all(is_integral)),
        Some(_) => false,
    }
}

/// Whether `expression` is a variable plus or minus a constant, which needs no size check.
fn is_increment(expression: &Term) -> bool {
    matches!(expression.parts(), Some(("+" | "-", [Term::Variable(_), Term::Integer(_)])))
}

fn has_fast_path(goal: &Term) -> bool {
    split_operation(goal).is_some_and(|(name, left, right)| {
        is_integral(right) && (name == "is" || is_integral(left))
    })
}

impl ClauseTranslator<'_> {
    /// Translates the leading arithmetic goals of `goals`, and returns their count.
    pub(super) fn translate_arithmetic(&mut self, goals: &[&Term]) -> usize {
        let count = goals.iter().take_while(|goal| has_fast_path(goal)).count();
        if count == 0 {
            let Some(goal) = goals.first().and_then(|goal| split_operation(goal)) else { return 0 };
            self.emit_slow_path(goal);
            return 1;
        }
        let operations = || goals[..count].iter().filter_map(|goal| split_operation(goal));
        for (name, left, right) in operations() {
            for operand in [right].into_iter().chain((name != "is").then_some(left)) {
                self.initialize_variables(&self.scope.find_uninitialized_variables(operand));
            }
            self.scope.mark_variables_initialized(left);
        }
        // The `nonvar` test of the list tail is one of the guards, which saves a choice point.
        let tail = self.take_untested_tail();
        self.encoder.write_syntax("(");
        if let Some(tail) = &tail {
            self.encoder.write_syntax("nonvar(").write_term(tail).write_syntax(")");
        }
        self.emit_fast_path(operations());
        self.encoder.write_syntax(if tail.is_some() { " ; poll_host," } else { " ; " });
        for (index, operation) in operations().enumerate() {
            self.encoder.write_syntax(if index == 0 { "" } else { "," });
            self.emit_slow_path(operation);
        }
        self.encoder.write_syntax(")");
        count
    }

    /// Emits `Guards -> Tests`. The guards also compute every result, without effects or errors.
    fn emit_fast_path<'t>(
        &mut self,
        operations: impl Iterator<Item = (&'t str, &'t Term, &'t Term)>,
    ) {
        // Maps each variable that is known to be an integer to the variable that holds its value.
        let mut integers = Vec::new();
        let mut tests = Vec::new();
        for (name, left, right) in operations {
            if name != "is" {
                let left = self.guard_expression(left, &mut integers);
                tests.push((name, [left, self.guard_expression(right, &mut integers)]));
                continue;
            }
            let (value, result) =
                (self.guard_expression(right, &mut integers), self.grammar.allocate_variable());
            self.encoder
                .write_comma()
                .write_syntax("is(")
                .write_term(&result)
                .write_syntax(",floor(")
                .write_term(&value)
                .write_syntax("))");
            if !is_increment(right) {
                self.encoder
                    .write_syntax(",abs(")
                    .write_term(&result)
                    .write_value(format_args!(")<{SMALL_INTEGER_LIMIT}"));
            }
            if let Term::Variable(variable) = left {
                integers.push((*variable, result.clone()));
            }
            tests.push(("=", [left.clone(), result]));
        }
        if self.encoder.get_text().ends_with('(') {
            self.encoder.write_syntax("true");
        }
        for (index, (name, operands)) in tests.iter().enumerate() {
            self.encoder
                .write_syntax(if index == 0 { " -> " } else { "," })
                .write_name(name)
                .write_arguments(operands);
        }
    }

    /// Emits the type and divisor guards for `expression`. Returns it with `integers` substituted.
    fn guard_expression(&mut self, expression: &Term, integers: &mut Vec<(u32, Term)>) -> Term {
        let expression = expression.substitute(&mut |variable| {
            if let Some((_, value)) = integers.iter().find(|known| known.0 == variable) {
                return value.clone();
            }
            self.encoder
                .write_comma()
                .write_syntax("integer(")
                .write_term(&Term::Variable(variable))
                .write_syntax(")");
            integers.push((variable, Term::Variable(variable)));
            Term::Variable(variable)
        });
        self.guard_divisors(&expression);
        expression
    }

    fn guard_divisors(&mut self, expression: &Term) {
        expression
            .arguments()
            .iter()
            .for_each(|operand| ensure_stack_capacity(|| self.guard_divisors(operand)));
        if let Some(("mod" | "rem" | "//" | "div", [_, divisor])) = expression.parts()
            && divisor.as_integer().is_none_or(|divisor| divisor == 0)
        {
            self.encoder
                .write_comma()
                .write_syntax("=\\=(")
                .write_term(divisor)
                .write_syntax(",0)");
        }
    }

    fn emit_slow_path(&mut self, (name, left, right): (&str, &Term, &Term)) {
        let mut emit_evaluation = |expression: &Term| {
            if expression.is_number() {
                return expression.clone();
            }
            let value = self.grammar.allocate_variable();
            self.encoder
                .write_syntax("evaluate_expression(")
                .write_terms([expression, &value])
                .write_syntax("),");
            value
        };
        let (name, left) =
            if name == "is" { ("=", left.clone()) } else { (name, emit_evaluation(left)) };
        let right = emit_evaluation(right);
        self.encoder.write_name(name).write_arguments(&[left, right]);
    }
}
