//! The wire format of terms: nodes in prefix order, so that encoding and decoding do not recurse.

use dashu::integer::IBig;
use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::term::{Symbol, Term, TermBuffer};

/// Bounds memory use: the receiver allocates a cell for each variable number up to the highest.
const MAX_VARIABLES: u32 = 1 << 26;

#[derive(Serialize, Deserialize)]
enum TermNode<'a> {
    /// An index into [`COMMON_ATOMS`].
    Common(u8),
    Atom(&'a str),
    Integer(i64),
    Float(f64),
    Big(Vec<u8>),
    Variable(u32),
    Cons,
    /// The name, and the number of terms that follow as arguments.
    Compound(&'a str, usize),
}

/// The atoms that occur in nearly every message, and are encoded by index.
const COMMON_ATOMS: [Symbol; 3] = [Symbol::NIL, Symbol::PROLOG, Symbol::APL_FUNCTION];

pub fn serialize<S: Serializer>(term: &Term, serializer: S) -> Result<S::Ok, S::Error> {
    let mut items = serializer.serialize_seq(Some(term.size() as usize))?;
    let mut pending: SmallVec<&Term, 16> = SmallVec::from([term]);
    while let Some(term) = pending.pop() {
        pending.extend(term.arguments().iter().rev());
        items.serialize_element(&match term {
            Term::Atom(atom) => {
                match COMMON_ATOMS.iter().position(|symbol| *atom == (*symbol).into()) {
                    Some(index) => TermNode::Common(index as u8),
                    None => TermNode::Atom(atom.as_str()),
                }
            }
            Term::Integer(value) => TermNode::Integer(*value),
            Term::Float(value) => TermNode::Float(*value),
            Term::Big(value) => TermNode::Big(value.to_le_bytes().into()),
            Term::Variable(number) => TermNode::Variable(*number),
            Term::Compound(_) if term.as_compound::<2>(Symbol::CONS).is_some() => TermNode::Cons,
            Term::Compound(compound) => {
                TermNode::Compound(compound.get_name().as_str(), compound.get_arguments().len())
            }
        })?;
    }
    items.end()
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Term, D::Error> {
    deserializer.deserialize_seq(TermVisitor)
}

struct TermVisitor;

impl<'de> Visitor<'de> for TermVisitor {
    type Value = Term;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a term")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Term, A::Error> {
        let create_error = || A::Error::custom("invalid term encoding");
        // The name, arity and first index in `operands` of each unfinished compound term.
        let mut unfinished: SmallVec<(Symbol, usize, usize), 8> = SmallVec::new();
        let mut operands = TermBuffer::new();
        while let Some(item) = items.next_element()? {
            match item {
                TermNode::Common(index) => operands
                    .push((*COMMON_ATOMS.get(index as usize).ok_or_else(create_error)?).into()),
                TermNode::Atom(text) => operands.push(Term::atom(text)),
                TermNode::Integer(value) => operands.push(Term::Integer(value)),
                TermNode::Float(value) if value.is_finite() => operands.push(Term::float(value)),
                TermNode::Big(bytes) => operands.push(Term::big(IBig::from_le_bytes(&bytes))),
                TermNode::Variable(number) if number < MAX_VARIABLES => {
                    operands.push(Term::Variable(number))
                }
                TermNode::Cons => unfinished.push((Symbol::CONS, 2, operands.len())),
                TermNode::Compound(name, arity) => {
                    unfinished.push((Symbol::new(name), arity, operands.len()))
                }
                TermNode::Float(_) | TermNode::Variable(_) => return Err(create_error()),
            }
            while let Some(&(name, arity, start)) = unfinished.last()
                && operands.len() - start == arity
            {
                let term = Term::from_buffer(name, &mut operands[start..]);
                operands.truncate(start);
                operands.push(term);
                unfinished.pop();
            }
        }
        operands
            .pop()
            .filter(|_| operands.is_empty() && unfinished.is_empty())
            .ok_or_else(create_error)
    }
}

pub mod message {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::agent::Message;
    use crate::term::Term;

    #[derive(Serialize)]
    struct BorrowedTerm<'a>(#[serde(serialize_with = "super::serialize")] &'a Term);

    #[derive(Deserialize)]
    struct OwnedTerm(#[serde(deserialize_with = "super::deserialize")] Term);

    pub fn serialize<S: Serializer>(message: &Message, serializer: S) -> Result<S::Ok, S::Error> {
        message.0.each_ref().map(BorrowedTerm).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Message, D::Error> {
        Ok(Message(<[OwnedTerm; 5]>::deserialize(deserializer)?.map(|term| term.0)))
    }
}
