//! Token-level queries, for tools that need locations which the syntax tree does not store.

use std::ops::Range;

use nom::Offset;

use super::Language;
use super::lexer::{LexerMode, Token, TokenKind, lex_token};
use super::section::SectionKind;

/// Iterates over the tokens of `text` with their start offsets, skipping comments.
fn iter_tokens(text: &str, language: Language) -> impl Iterator<Item = (usize, Token<'_>)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let token = lex_token(text, offset, LexerMode::Agent(language));
        let start = text.offset(token.text);
        offset = start + token.text.len();
        (token.kind != TokenKind::EndOfText).then_some((start, token))
    })
}

/// Returns the byte ranges of `name` in `text`, quoted or unquoted, outside comments.
pub fn find_name_ranges<'a>(
    name: &'a str,
    text: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let matches_name = move |token: &Token<'_>| match token.kind {
        TokenKind::Quoted => &token.text[1..token.text.len() - 1] == name,
        _ => token.text == name,
    };
    iter_tokens(text, Language::TwoApl)
        .filter(move |(_, token)| matches_name(token))
        .map(|(start, token)| start..start + token.text.len())
}

/// Iterates over the named variables in possibly invalid `text`, excluding names followed by `(`.
pub fn iter_variable_names(text: &str) -> impl Iterator<Item = &str> {
    let is_applied = |end: usize| text[end..].trim_start().starts_with('(');
    iter_tokens(text, Language::TwoApl)
        .filter(move |(start, token)| {
            token.kind == TokenKind::Variable
                && token.text != "_"
                && !is_applied(start + token.text.len())
        })
        .map(|(_, token)| token.text)
}

/// The syntactic context of a position, which determines the applicable completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompletionContext {
    /// In a comment or in quotes.
    FreeText,
    /// Before the first section, where a header is expected.
    TopLevel,
    /// In a list of included files.
    Includes,
    /// In a section of beliefs, belief updates or goals.
    Predicates,
    /// In a section of plans or rules.
    Plans,
}

/// Returns the context at the end of `prefix`, the start of a possibly invalid program.
pub fn find_completion_context(language: Language, prefix: &str) -> CompletionContext {
    // The appended word is lexed as a token only outside comments and quotes.
    let text = format!("{prefix} x");
    let (mut context, mut last_start) = (CompletionContext::TopLevel, 0);
    for (start, token) in iter_tokens(&text, language) {
        last_start = start;
        context = match token.kind {
            TokenKind::Header(SectionKind::Includes) => CompletionContext::Includes,
            TokenKind::Header(SectionKind::Beliefs | SectionKind::Updates) => {
                CompletionContext::Predicates
            }
            TokenKind::Header(SectionKind::Goals) if language == Language::TwoApl => {
                CompletionContext::Predicates
            }
            TokenKind::Header(_) => CompletionContext::Plans,
            _ => context,
        };
    }
    if last_start > prefix.len() { context } else { CompletionContext::FreeText }
}

/// Returns the primary header keyword of each section of `language`.
pub fn list_header_keywords(language: Language) -> Vec<&'static str> {
    let headers = language.get_headers();
    let is_first = |(word, section): &&(&str, SectionKind)| {
        headers.iter().find(|header| header.1 == *section).is_some_and(|first| first.0 == *word)
    };
    headers.iter().filter(is_first).map(|(word, _)| *word).collect()
}
