//! Mutations of words, terms and lines. Unlike byte mutations, they usually keep the syntax valid.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use duapl::internal::term::RandomStream;

const BOUNDARY_NUMBERS: [&str; 14] = [
    "0",
    "1",
    "-1",
    "256",
    "2147483648",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "99999999999999999999999",
    "1.0e308",
    "-0.0",
    "0.5",
];
const SPECIAL_STRINGS: [&str; 12] =
    ["é", "日本", "🙂", "\u{feff}", "\u{a0}", "“", "\r\n", "\t", "\u{301}", "İ", "\\", "\0"];

/// The words of the seeds.
static DICTIONARY: OnceLock<Vec<Vec<u8>>> = OnceLock::new();

/// Collects the words of `seeds`, which mutations may insert.
pub fn build_dictionary(seeds: &[Vec<u8>]) {
    let words =
        seeds.iter().flat_map(|seed| find_words(seed).into_iter().map(|word| seed[word].to_vec()));
    DICTIONARY.get_or_init(|| BTreeSet::from_iter(words).into_iter().collect());
}

/// Mutates `bytes[..size]` in place, and returns the new size, which is at most `max_size`.
pub fn mutate_input(
    target: &str,
    bytes: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
) -> usize {
    let mut sampler = Sampler(RandomStream::new(seed.into(), target));
    let mutated = match sampler.pick_index(64) {
        0 if target == "runs" => Some(crate::fuzzing::runs::generate_input(seed.into())),
        0..60 if target == "frames" => None,
        0..16 => None,
        _ => mutate_text(&bytes[..size], &mut sampler),
    };
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            bytes[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, max_size),
    }
}

fn mutate_text(text: &[u8], sampler: &mut Sampler) -> Option<Vec<u8>> {
    let words = find_words(text);
    let word = sampler.pick_item(&words)?;
    let (old, new): (_, &[u8]) = match sampler.pick_index(10) {
        0 => (word, &text[sampler.pick_item(&words)?]),
        1 => {
            let dictionary = DICTIONARY.get()?;
            (word, dictionary.get(sampler.pick_index(dictionary.len()))?)
        }
        2 | 3 => {
            let numbers = words.iter().filter(|word| text[word.start].is_ascii_digit());
            (
                sampler.pick_item(&Vec::from_iter(numbers.cloned()))?,
                sampler.pick_item(&BOUNDARY_NUMBERS)?.as_bytes(),
            )
        }
        4 => (word.end..word.end, sampler.pick_item(&SPECIAL_STRINGS)?.as_bytes()),
        5 | 6 => (find_term(text, word), &text[find_term(text, sampler.pick_item(&words)?)]),
        7 => (find_line(text, word.start), b""),
        _ => {
            let start = find_line(text, word.start).start;
            (start..start, &text[find_line(text, sampler.pick_index(text.len()))])
        }
    };
    Some([&text[..old.start], new, &text[old.end..]].concat())
}

fn find_words(text: &[u8]) -> Vec<Range<usize>> {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut words, mut start) = (Vec::new(), 0);
    for chunk in text.chunk_by(|left, right| is_word_byte(left) == is_word_byte(right)) {
        words.extend(is_word_byte(&chunk[0]).then_some(start..start + chunk.len()));
        start += chunk.len();
    }
    words
}

/// Returns the range of `word` and its parenthesized arguments.
fn find_term(text: &[u8], word: Range<usize>) -> Range<usize> {
    let mut depth = 0;
    let length = text[word.end..].iter().take_while(|byte| {
        let is_inside = depth > 0 || **byte == b'(';
        depth += i32::from(**byte == b'(') - i32::from(**byte == b')');
        is_inside
    });
    word.start..word.end + length.count()
}

fn find_line(text: &[u8], offset: usize) -> Range<usize> {
    let start = text[..offset].iter().rposition(|byte| *byte == b'\n').map_or(0, |index| index + 1);
    let length = text[offset..].iter().position(|byte| *byte == b'\n');
    start..length.map_or(text.len(), |length| offset + length + 1)
}

struct Sampler(RandomStream);

impl Sampler {
    fn pick_index(&mut self, bound: usize) -> usize {
        (self.0.draw_float() * bound as f64) as usize
    }

    fn pick_item<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.pick_index(items.len())).cloned()
    }
}
