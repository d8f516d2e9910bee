//! Detects the end of multi-line input, and completes partial input.

use std::collections::BTreeSet;

use super::{Repl, commands};
use crate::debug::view::iter_modules;

/// The maximum number of module names that are offered as completions.
const MAX_MODULE_NAMES: usize = 10_000;

/// Returns the unquoted characters of `line`, and `line` without its comment.
fn scan_line(line: &str) -> (Vec<char>, &str) {
    let (mut unquoted, mut quote, mut is_escaped) = (Vec::new(), None, false);
    for (offset, character) in line.char_indices() {
        match (quote, character) {
            (Some(_), _) if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = Some(open).filter(|open| *open != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '%') => return (unquoted, &line[..offset]),
            (None, _) => unquoted.push(character),
        }
    }
    (unquoted, line)
}

/// Returns whether `input` is ready to execute. A final full stop or an empty line always ends it.
/// Otherwise it continues while a bracket is open, or after a comma or another connective.
pub fn is_input_complete(input: &str) -> bool {
    let last = scan_line(input.rsplit('\n').next().unwrap_or_default()).1.trim();
    let characters = input.lines().flat_map(|line| scan_line(line).0);
    let depth: i64 = characters
        .map(|symbol| i64::from("([{".contains(symbol)) - i64::from(")]}".contains(symbol)))
        .sum();
    let last_word = last.rsplit([' ', ')']).next().unwrap_or_default().to_lowercase();
    // A plan may end in a semicolon.
    let is_continued = [",", "&", ":-", "->"].iter().any(|operator| last.ends_with(operator))
        || ["and", "or", "not"].contains(&last_word.as_str())
        || last.ends_with(';') && !input.trim_start().starts_with(':');
    last.ends_with('.') || input.ends_with('\n') || depth <= 0 && !is_continued
}

/// Removes comments, a leading `?-` and a final full stop from `input`.
pub(super) fn strip_input(input: &str) -> String {
    let lines: Vec<&str> = input.lines().map(|line| scan_line(line).1).collect();
    let text = lines.join("\n");
    let text = text.trim().trim_start_matches("?-").trim_start();
    text.strip_suffix('.').unwrap_or(text).trim_end().to_owned()
}

/// A snapshot of the names that a session can complete.
#[derive(Clone, Debug, Default)]
pub struct CompletionIndex {
    modules: BTreeSet<String>,
    /// Predicates, belief updates and procedures, with `(` if they have arguments.
    names: BTreeSet<String>,
}

impl Repl {
    pub fn build_completion_index(&self) -> CompletionIndex {
        let modules = self.debugger.system().agents().flat_map(|(_, root)| iter_modules(root));
        let modules =
            modules.take(MAX_MODULE_NAMES).map(|module| module.get_name().to_string()).collect();
        let functors = self.debugger.module(&self.module).into_iter().flat_map(|(_, module)| {
            let program = module.get_program();
            let callable = program.updates.keys().chain(program.pc_rules.keys());
            module.get_beliefs().iter_predicates().chain(callable.copied())
        });
        let names = functors.map(|functor| {
            format!("{}{}", functor.name.as_str(), if functor.arity > 0 { "(" } else { "" })
        });
        CompletionIndex { modules, names: names.collect() }
    }
}

impl CompletionIndex {
    /// Returns the offset of the last word of `input`, and its completions. Returns `None` if the
    /// word is a file name.
    pub fn complete_input(&self, input: &str) -> Option<(usize, Vec<String>)> {
        let command = input.trim_start().strip_prefix(':').map(|rest| rest.split_once(' '));
        let is_in_word =
            |character: char| character.is_alphanumeric() || character == '_' || character == '.';
        let start = input.trim_end_matches(is_in_word).len();
        let words: Vec<&str> = match command {
            Some(None) => commands::iter_commands().map(|command| command.name).collect(),
            Some(Some(("load" | "cycle", _))) => return None,
            Some(Some(("agent", _))) => self.modules.iter().map(String::as_str).collect(),
            Some(Some(("send" | "do", _))) => {
                self.names.iter().chain(&self.modules).map(String::as_str).collect()
            }
            _ => self.names.iter().map(String::as_str).collect(),
        };
        let matching = words.into_iter().filter(|word| word.starts_with(&input[start..]));
        Some((start, matching.map(String::from).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_with_open_bracket_or_trailing_operator_is_incomplete() {
        for input in ["p(X,", "p(X) and", "p(X), % more\nq([", "p ;", ":do { skip;", "p(')'"] {
            assert!(!is_input_complete(input), "{input}");
        }
        for input in ["", "p(X)", "p(X.", "p(X,\n", ":do skip;", "band", "p('(')", "p % (", "p)"] {
            assert!(is_input_complete(input), "{input}");
        }
    }

    #[test]
    fn strip_input_removes_comments_and_full_stop() {
        assert_eq!(strip_input("?- p('%'), % why\r\n q. % done"), "p('%'), \n q");
    }

    #[test]
    fn completion_depends_on_the_command() {
        let to_set = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let index = CompletionIndex {
            modules: to_set(&["ada", "ada.map"]),
            names: to_set(&["at(", "busy"]),
        };
        assert_eq!(index.complete_input(":why"), Some((1, vec!["why".into(), "whynot".into()])));
        assert_eq!(index.complete_input(":agent ada."), Some((7, vec!["ada.map".into()])));
        assert_eq!(index.complete_input("é and a"), Some((7, vec!["at(".into()])));
        assert_eq!(index.complete_input(":load ex"), None);
    }
}
