//! A minimal environment, which the Java platform shipped as a template.

use dashu::integer::IBig;

use super::{BuiltInEnvironment, truncate_number};
use crate::system::{ActionError, Actor, Environment, Events, Fault};
use crate::term::{Symbol, Term};

/// Sends each agent a `name` event, and squares numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct BasicEnvironment;

/// Limits the operand size, because repeated squaring would exhaust memory.
const MAX_BITS: usize = 1 << 20;

impl Environment for BasicEnvironment {
    fn register(&mut self, agent: Actor<'_>, events: &mut Events) -> Result<(), Fault> {
        let name = Term::Atom(agent.name.clone());
        events.raise(agent.id, Term::compound(Symbol::new("name"), [name]));
        Ok(())
    }

    fn perform(
        &mut self,
        _: Actor<'_>,
        action: &Term,
        _: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let Some(("square", [number])) = action.parts() else {
            return Err(BuiltInEnvironment::Basic.create_unknown_action_error(action));
        };
        let integer = match truncate_number(number) {
            Some(Term::Integer(value)) => IBig::from(value),
            Some(Term::Big(value)) => IBig::clone(&value),
            _ => return Err(ActionError::refused(format!("`{number}` is not a number"))),
        };
        super::require_condition(
            dashu::base::BitTest::bit_len(&integer) <= MAX_BITS,
            "the number is too large",
        )?;
        Ok(Some(Term::big(&integer * &integer)))
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        Some(Box::new(BasicEnvironment))
    }
}
