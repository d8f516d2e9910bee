use super::*;

fn apply_function(name: &str, operands: &[Term]) -> Result<Term, ArithmeticError> {
    let expression = Term::compound(Symbol::new(name), operands.iter().cloned());
    evaluate_expression(&expression, &mut RandomStream::new(0, "test"))
}

#[test]
fn exact_division_returns_an_integer() {
    assert_eq!(apply_function("/", &[8.into(), 2.into()]), Ok(4.into()));
    assert_eq!(apply_function("/", &[7.into(), 2.into()]), Ok(Term::Float(3.5)));
}
