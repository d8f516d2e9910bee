//! The built-in procedures of 2APL. A user procedure with the same name and arity shadows them.

use crate::term::Functor;

/// A built-in procedure, which is parsed as an ordinary call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltInProcedure {
    /// `raise(Event)`.
    Raise,
    /// `broadcast(Performative, Content)`.
    Broadcast,
    /// `spawn(Name, File)`.
    Spawn,
    /// `stop(Name)`.
    Stop,
    /// `halt`.
    Halt,
}

impl BuiltInProcedure {
    pub fn from_functor(functor: Functor) -> Option<BuiltInProcedure> {
        Some(match (functor.name.as_str(), functor.arity) {
            ("raise", 1) => BuiltInProcedure::Raise,
            ("broadcast", 2) => BuiltInProcedure::Broadcast,
            ("spawn", 2) => BuiltInProcedure::Spawn,
            ("stop", 1) => BuiltInProcedure::Stop,
            ("halt", 0) => BuiltInProcedure::Halt,
            _ => return None,
        })
    }
}
