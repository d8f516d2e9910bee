//! Lossless JSON encoding of terms: the `Serialize` and `Deserialize` of [`Term`].
//!
//! Invariant: for a term of any depth, the JSON stays within the nesting limit of common parsers,
//! and each bare number fits a double. `docs/protocol.md` specifies the encoding.

use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

use super::{Symbol, Term};

/// Compounds nested deeper than this are written in the flat postfix form.
const MAX_JSON_DEPTH: u32 = 32;

/// The largest integer that every JSON parser reads exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        NestedTerm(self, 0).serialize(serializer)
    }
}

/// A term and its nesting depth.
struct NestedTerm<'a>(&'a Term, u32);

/// An iterator over terms, and their nesting depth.
struct NestedTerms<I>(I, u32);

impl<'a, I: Iterator<Item = &'a Term> + Clone> Serialize for NestedTerms<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone().map(|term| NestedTerm(term, self.1)))
    }
}

fn serialize_object<S: Serializer>(
    serializer: S,
    write_entries: impl FnOnce(&mut S::SerializeMap) -> Result<(), S::Error>,
) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    write_entries(&mut map)?;
    map.end()
}

impl Serialize for NestedTerm<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (term, depth) = (self.0, self.1 + 1);
        match term {
            Term::Atom(_) if *term == Term::NIL => [(); 0][..].serialize(serializer),
            Term::Atom(atom) => serializer.serialize_str(atom.as_str()),
            Term::Integer(value) if value.unsigned_abs() <= MAX_SAFE_INTEGER => {
                serializer.serialize_i64(*value)
            }
            Term::Integer(_) | Term::Big(_) => serialize_object(serializer, |map| {
                map.serialize_entry("integer", &term.to_string())
            }),
            Term::Float(value) => serializer.serialize_f64(*value),
            Term::Variable(index) => {
                serialize_object(serializer, |map| map.serialize_entry("variable", index))
            }
            Term::Compound(_) if depth > MAX_JSON_DEPTH => serialize_object(serializer, |map| {
                map.serialize_entry("postfix", &encode_postfix(term))
            }),
            Term::Compound(_) if term.as_compound::<2>(Symbol::CONS).is_some() => {
                let (items, mut end) = (NestedTerms(term.elements(), depth), term.elements());
                end.by_ref().for_each(drop);
                if *end.get_tail() == Term::NIL {
                    return items.serialize(serializer);
                }
                serialize_object(serializer, |map| {
                    map.serialize_entry("items", &items)?;
                    map.serialize_entry("tail", &NestedTerm(end.get_tail(), depth))
                })
            }
            Term::Compound(compound) => serialize_object(serializer, |map| {
                map.serialize_entry("name", compound.get_name().as_str())?;
                map.serialize_entry("args", &NestedTerms(compound.get_arguments().iter(), depth))
            }),
        }
    }
}

/// An element of the postfix form.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum PostfixItem {
    /// Applies `name` to the last `arity` terms.
    Apply {
        name: String,
        arity: usize,
    },
    Leaf(Term),
}

fn encode_postfix(term: &Term) -> Vec<PostfixItem> {
    let (mut items, mut pending) = (Vec::new(), vec![term]);
    while let Some(term) = pending.pop() {
        pending.extend(term.arguments());
        items.push(match term {
            Term::Compound(compound) => PostfixItem::Apply {
                name: compound.get_name().to_string(),
                arity: compound.get_arguments().len(),
            },
            leaf => PostfixItem::Leaf(leaf.clone()),
        });
    }
    items.reverse();
    items
}

fn decode_postfix(items: Vec<PostfixItem>) -> Option<Term> {
    let mut stack = Vec::new();
    for item in items {
        let term = match item {
            PostfixItem::Leaf(term) => term,
            PostfixItem::Apply { name, arity } => {
                Term::compound(Symbol::new(&name), stack.drain(stack.len().checked_sub(arity)?..))
            }
        };
        stack.push(term);
    }
    stack.pop().filter(|_| stack.is_empty())
}

/// Parses JSON from another program. Unlike `serde_json::from_slice`, it does not round a bare
/// integer beyond 64 bits to a float.
pub(crate) fn parse_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let (mut rewritten, mut copied_length, mut index) = (Vec::new(), 0, 0);
    let mut is_in_string = false;
    while let Some(byte) = json.get(index) {
        let start = index;
        index += 1;
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => index += 1,
            b'-' | b'0'..=b'9' if !is_in_string => {
                index += json[index..]
                    .iter()
                    .take_while(|next| b"0123456789+-.eE".contains(next))
                    .count();
                let number = &json[start..index];
                let digits = number.strip_prefix(b"-").unwrap_or(number);
                // JSON allows no leading zero, and 18 digits always fit in an `i64`.
                if digits.len() > 18 && digits[0] != b'0' && digits.iter().all(u8::is_ascii_digit) {
                    let parts = [&json[copied_length..start], br#"{"integer":""#, number, br#""}"#];
                    rewritten.extend(parts.concat());
                    copied_length = index;
                }
            }
            _ => {}
        }
    }
    if rewritten.is_empty() {
        return serde_json::from_slice(json);
    }
    rewritten.extend(&json[copied_length..]);
    serde_json::from_slice(&rewritten)
}

impl<'de> Deserialize<'de> for Term {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Term, D::Error> {
        deserializer.deserialize_any(JsonTermVisitor)
    }
}

/// The union of the keys of all terms that are encoded as JSON objects.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TermObject {
    name: Option<String>,
    args: Option<Vec<Term>>,
    items: Option<Vec<Term>>,
    tail: Option<Term>,
    variable: Option<u32>,
    integer: Option<String>,
    postfix: Option<Vec<PostfixItem>>,
}

impl TermObject {
    fn into_term(self) -> Option<Term> {
        let TermObject { name, args, items, tail, variable, integer, postfix } = self;
        match ((name, args), (items, tail), variable, integer, postfix) {
            ((Some(name), Some(args)), (None, None), None, None, None) => {
                Some(Term::compound(Symbol::new(&name), args))
            }
            ((None, None), (Some(items), Some(tail)), None, None, None) => {
                Some(Term::list_with_tail(items, tail))
            }
            ((None, None), (None, None), Some(index), None, None) => Some(Term::Variable(index)),
            ((None, None), (None, None), None, Some(digits), None) => {
                Term::from_digits(&digits, 10)
            }
            ((None, None), (None, None), None, None, Some(items)) => decode_postfix(items),
            _ => None,
        }
    }
}

struct JsonTermVisitor;

impl<'de> Visitor<'de> for JsonTermVisitor {
    type Value = Term;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a term")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Term, E> {
        Ok(if value { Term::TRUE } else { Term::atom("false") })
    }

    fn visit_i64<E>(self, value: i64) -> Result<Term, E> {
        Ok(Term::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Term, E> {
        Ok(Term::big(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Term, E> {
        value
            .is_finite()
            .then(|| Term::float(value))
            .ok_or_else(|| E::custom("a float must be finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Term, E> {
        Ok(Term::atom(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Term, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Term::list)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Term, A::Error> {
        let object = TermObject::deserialize(de::value::MapAccessDeserializer::new(entries))?;
        object.into_term().ok_or_else(|| {
            de::Error::custom("the keys or values of this object do not encode a term")
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn convert_through_json(term: &Term) -> Term {
        serde_json::from_str(&serde_json::to_string(term).unwrap()).unwrap()
    }

    fn generate_term() -> impl Strategy<Value = Term> {
        let leaf = prop_oneof![
            ".{0,4}".prop_map(|text| Term::atom(&text)),
            Just(Term::NIL),
            any::<i64>().prop_map(Term::Integer),
            any::<i128>().prop_map(|value| Term::big(value.into())),
            prop::num::f64::NORMAL.prop_map(Term::float),
            any::<u32>().prop_map(Term::Variable),
        ];
        leaf.prop_recursive(4, 30, 4, |inner| {
            let elements = prop::collection::vec(inner.clone(), 0..4);
            prop_oneof![
                ("[a.]", elements.clone())
                    .prop_map(|(name, args)| Term::compound(Symbol::new(&name), args)),
                elements.clone().prop_map(Term::list),
                (elements, inner).prop_map(|(items, tail)| Term::list_with_tail(items, tail)),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::term::tests::create_seeded_config(256))]

        #[test]
        fn terms_round_trip_through_json(term in generate_term(), depth in 0..40) {
            let term = (0..depth).fold(term, |term, _| Term::compound(Symbol::MINUS, [term]));
            prop_assert_eq!(convert_through_json(&term), term);
        }
    }

    #[test]
    fn common_terms_serialize_as_plain_json() {
        let items = [Term::atom("a b"), 1.into(), Term::Float(0.5), Term::NIL, (1 << 53).into()];
        let term = Term::compound(Symbol::new("f"), [Term::list(items), Term::Variable(0)]);
        let expected = r#"{"name":"f","args":[["a b",1,0.5,[],{"integer":"9007199254740992"}],{"variable":0}]}"#;
        assert_eq!(serde_json::to_string(&term).unwrap(), expected);
    }

    #[test]
    fn bare_integers_of_any_size_are_exact() {
        let huge = "9".repeat(400);
        let json = format!(
            r#"["\" 123456789012345678901",18446744073709551617,-9223372036854775809,{huge},1e30,7]"#
        );
        let items = format!("18446744073709551617,-9223372036854775809,{huge},1.0e30,7");
        let term: Term = parse_json(json.as_bytes()).unwrap();
        assert_eq!(term.to_string(), format!(r#"['" 123456789012345678901',{items}]"#));
        assert!(parse_json::<Term>("9".repeat(400_000).as_bytes()).is_err());
    }

    #[test]
    fn long_and_deep_terms_round_trip() {
        let deep = (0..20_000)
            .fold(Term::NIL, |term, index| Term::compound(Symbol::PLUS, [term, index.into()]));
        let term = Term::list_with_tail((0..100_000).map(Term::Integer), deep);
        assert!(convert_through_json(&term) == term);
    }

    #[test]
    fn invalid_term_json_is_rejected() {
        for text in [
            &format!(r#"{{"integer":"{}"}}"#, "9".repeat(400_000)),
            "null",
            "{}",
            r#"{"name":"f"}"#,
            r#"{"floor":3}"#,
            r#"{"integer":"1.5"}"#,
            r#"{"variable":0,"integer":"1"}"#,
            r#"{"postfix":[1,{"name":"f","arity":2}]}"#,
            r#"{"postfix":[1,2]}"#,
        ] {
            assert!(serde_json::from_str::<Term>(text).is_err(), "{text}");
        }
    }
}
