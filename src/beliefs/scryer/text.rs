//! The built-ins that construct or decompose atoms. The host implements them because one-character
//! atoms have a suffix in Scryer, and because each new atom must be counted and limited.

use super::MAX_LIST_LENGTH;
use super::decode::parse_number;
use super::error::{HostError, build_size_abort};
use crate::term::Term;

/// The maximum total size of the atoms that one call creates.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// The arguments of each solution, in order. Scryer then unifies them with those of the call.
type TextResult = Result<Vec<Vec<Term>>, HostError>;

/// Solves the built-in `name`. Returns `None` if it is not an atom built-in.
pub(super) fn solve_text_builtin(name: &str, arguments: &[Term]) -> Option<TextResult> {
    let with_result = |value: Result<Term, HostError>| {
        let inputs = arguments[..arguments.len() - 1].iter().cloned();
        Ok(vec![inputs.chain([value?]).collect()])
    };
    Some(match (name, arguments) {
        ("atom_length", [_, length]) if !is_unbound(length) && length.as_integer().is_none() => {
            Err(HostError::from_type_mismatch("integer", length))
        }
        ("atom_length", [atom, _]) => {
            with_result(get_atomic_text(atom).map(|text| to_integer_term(text.chars().count())))
        }
        ("upcase_atom", [atom, _]) => {
            with_result(get_atomic_text(atom).and_then(|text| create_atom(&text.to_uppercase())))
        }
        ("downcase_atom", [atom, _]) => {
            with_result(get_atomic_text(atom).and_then(|text| create_atom(&text.to_lowercase())))
        }
        ("atom_chars", [atom, list]) => {
            solve_character_list(atom, list, to_character_atom, create_atom)
        }
        ("atom_codes", [atom, list]) => {
            solve_character_list(atom, list, to_character_code, create_atom)
        }
        ("number_chars", [value, list]) => {
            solve_character_list(value, list, to_character_atom, parse_number_text)
        }
        ("number_codes", [value, list]) => {
            solve_character_list(value, list, to_character_code, parse_number_text)
        }
        ("char_code", [atom, value]) => {
            let character = get_character(if is_unbound(atom) { value } else { atom });
            character.map(|character| {
                vec![vec![to_character_atom(character), to_character_code(character)]]
            })
        }
        ("atom_number", [Term::Variable(_), value]) if value.is_number() => {
            Ok(vec![vec![Term::atom(&value.to_string()), value.clone()]])
        }
        ("atom_number", [atom, _]) => {
            get_atomic_text(atom).and_then(|text| match parse_number_text(&text) {
                Err(HostError::Raise(_)) => Ok(Vec::new()),
                value => Ok(vec![vec![atom.clone(), value?]]),
            })
        }
        ("atom_concat", [front, back, whole]) => solve_atom_concat(front, back, whole),
        ("sub_atom", [atom, before, length, after, part]) => {
            solve_sub_atom(atom, [before, length, after], part)
        }
        ("atomic_list_concat", [list, _]) => with_result(join_atoms(list, "")),
        ("atomic_list_concat", [list, separator, _]) if list.is_ground() => with_result(
            get_atomic_text(separator).and_then(|separator| join_atoms(list, &separator)),
        ),
        ("atomic_list_concat", [_, separator, whole]) => split_atom(separator, whole),
        _ => return None,
    })
}

fn is_unbound(term: &Term) -> bool {
    matches!(term, Term::Variable(_))
}

fn to_integer_term(value: usize) -> Term {
    Term::Integer(value as i64)
}

fn to_character_atom(character: char) -> Term {
    Term::atom(character.encode_utf8(&mut [0; 4]))
}

fn to_character_code(character: char) -> Term {
    to_integer_term(character as usize)
}

/// Returns the text of an atom or a number.
pub(super) fn get_atomic_text(term: &Term) -> Result<String, HostError> {
    match term {
        Term::Atom(atom) => Ok(atom.as_str().to_owned()),
        _ if term.is_number() => Ok(term.to_string()),
        _ => Err(HostError::from_type_mismatch("atom", term)),
    }
}

/// Converts a one-character atom or a character code to a `char`.
pub(super) fn get_character(term: &Term) -> Result<char, HostError> {
    let character = match term {
        Term::Atom(atom) => atom.as_str().parse().ok(),
        Term::Integer(code) => u32::try_from(*code).ok().and_then(char::from_u32),
        _ => None,
    };
    character.ok_or_else(|| HostError::from_type_mismatch("character", term))
}

fn get_list_elements(list: &Term) -> Result<Vec<&Term>, HostError> {
    list.as_list().ok_or_else(|| {
        let mut elements = list.elements();
        elements.by_ref().count();
        HostError::from_type_mismatch(
            "list",
            if is_unbound(elements.get_tail()) { elements.get_tail() } else { list },
        )
    })
}

pub(super) fn check_text_size(byte_count: usize) -> Result<(), HostError> {
    if byte_count > MAX_TEXT_BYTES { Err(build_size_abort("text_size").into()) } else { Ok(()) }
}

fn create_atom(text: &str) -> Result<Term, HostError> {
    check_text_size(text.len()).map(|()| Term::atom(text))
}

fn parse_number_text(text: &str) -> Result<Term, HostError> {
    let text = text.trim_start();
    let text = text.strip_prefix('+').unwrap_or(text);
    parse_number(text).ok_or_else(|| match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => {
            build_size_abort("integer_size").into()
        }
        _ => HostError::from_iso_error("syntax_error", [Term::atom("illegal_number")]),
    })
}

/// Relates an atom or a number to the list of its characters or codes.
fn solve_character_list(
    atomic: &Term,
    list: &Term,
    to_element: fn(char) -> Term,
    parse_text: fn(&str) -> Result<Term, HostError>,
) -> TextResult {
    if is_unbound(atomic) {
        let text: Result<String, _> =
            get_list_elements(list)?.into_iter().map(get_character).collect();
        return Ok(vec![vec![parse_text(&text?)?, list.clone()]]);
    }
    let text = get_atomic_text(atomic)?;
    if text.chars().count() > MAX_LIST_LENGTH {
        return Err(build_size_abort("list_length").into());
    }
    Ok(vec![vec![atomic.clone(), Term::list(text.chars().map(to_element))]])
}

/// Returns the byte offset of each character boundary of `text`, including both ends.
fn list_character_boundaries(text: &str) -> Vec<usize> {
    text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect()
}

fn solve_atom_concat(front: &Term, back: &Term, whole: &Term) -> TextResult {
    if !is_unbound(front) && !is_unbound(back) {
        return Ok(vec![vec![
            front.clone(),
            back.clone(),
            create_atom(&(get_atomic_text(front)? + &get_atomic_text(back)?))?,
        ]]);
    }
    let whole_text = get_atomic_text(whole)?;
    let build_solution = |front, back| vec![front, back, whole.clone()];
    if !is_unbound(front) {
        let rest = whole_text.strip_prefix(&get_atomic_text(front)?);
        return Ok(rest
            .map(|rest| build_solution(front.clone(), Term::atom(rest)))
            .into_iter()
            .collect());
    }
    if !is_unbound(back) {
        let rest = whole_text.strip_suffix(&get_atomic_text(back)?);
        return Ok(rest
            .map(|rest| build_solution(Term::atom(rest), back.clone()))
            .into_iter()
            .collect());
    }
    check_text_size(whole_text.len().saturating_mul(whole_text.len()))?;
    let halves = list_character_boundaries(&whole_text)
        .into_iter()
        .map(|offset| whole_text.split_at(offset));
    Ok(halves.map(|(front, back)| build_solution(Term::atom(front), Term::atom(back))).collect())
}

fn solve_sub_atom(atom: &Term, counts: [&Term; 3], part: &Term) -> TextResult {
    if let Some(invalid) =
        counts.iter().find(|count| !is_unbound(count) && count.as_integer().is_none())
    {
        return Err(HostError::from_type_mismatch("integer", invalid));
    }
    let whole_text = get_atomic_text(atom)?;
    let expected = if is_unbound(part) { None } else { Some(get_atomic_text(part)?) };
    let offsets = list_character_boundaries(&whole_text);
    let total_length = offsets.len() as i64 - 1;
    let [before, length, after] = counts.map(Term::as_integer);
    let length = length.or(expected.as_ref().map(|expected| expected.chars().count() as i64));
    let get_range =
        |fixed: Option<i64>, max: i64| fixed.map_or(0..=max, |fixed| fixed.max(0)..=fixed.min(max));
    let (mut solutions, mut byte_count) = (Vec::new(), 0);
    for before in get_range(before, total_length) {
        let rest = total_length - before;
        for length in get_range(length.or(after.map(|after| rest.saturating_sub(after))), rest) {
            let found = &whole_text[offsets[before as usize]..offsets[(before + length) as usize]];
            if after.is_some_and(|after| after != rest - length)
                || expected.as_ref().is_some_and(|expected| expected != found)
            {
                continue;
            }
            byte_count += whole_text.len() + found.len();
            check_text_size(byte_count)?;
            let found = if expected.is_some() { part.clone() } else { Term::atom(found) };
            solutions.push(vec![
                atom.clone(),
                before.into(),
                length.into(),
                (rest - length).into(),
                found,
            ]);
        }
    }
    Ok(solutions)
}

fn join_atoms(list: &Term, separator: &str) -> Result<Term, HostError> {
    let texts: Vec<String> =
        get_list_elements(list)?.into_iter().map(get_atomic_text).collect::<Result<_, _>>()?;
    check_text_size(texts.len().saturating_mul(separator.len()))?;
    create_atom(&texts.join(separator))
}

fn split_atom(separator: &Term, whole: &Term) -> TextResult {
    let (separator_text, whole_text) = (get_atomic_text(separator)?, get_atomic_text(whole)?);
    if separator_text.is_empty() {
        return Err(HostError::from_iso_error("instantiation_error", []));
    }
    let parts: Vec<Term> = whole_text.split(&separator_text).map(Term::atom).collect();
    Ok(vec![vec![Term::list(parts), separator.clone(), whole.clone()]])
}
