//! Program sections and their headers.

use nom::Parser;
use nom::bytes::complete::take_while1;
use nom::character::complete::char;
use nom::combinator::{opt, recognize};

use super::Language;
use super::lexer::skip_trivia;
use crate::term::is_word_character;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SectionKind {
    Includes,
    Beliefs,
    Updates,
    Goals,
    Plans,
    GoalRules,
    PgRules,
    PcRules,
    PrRules,
    /// The rules of 3APL's older form.
    Rulebase,
}

impl Language {
    /// Returns the header keywords, which are case-insensitive and whose hyphen is optional.
    pub(super) fn get_headers(self) -> &'static [(&'static str, SectionKind)] {
        match self {
            Language::TwoApl => &[
                ("include", SectionKind::Includes),
                ("beliefs", SectionKind::Beliefs),
                ("belief-updates", SectionKind::Updates),
                ("goals", SectionKind::Goals),
                ("plans", SectionKind::Plans),
                ("pg-rules", SectionKind::PgRules),
                ("pc-rules", SectionKind::PcRules),
                ("pr-rules", SectionKind::PrRules),
                ("goal-rules", SectionKind::GoalRules),
                ("beliefbase", SectionKind::Beliefs),
                ("capabilities", SectionKind::Updates),
                ("goalbase", SectionKind::Goals),
                ("planbase", SectionKind::Plans),
            ],
            Language::ThreeApl => &[
                ("CAPABILITIES", SectionKind::Updates),
                ("BELIEFBASE", SectionKind::Beliefs),
                ("GOALBASE", SectionKind::Goals),
                ("PLANBASE", SectionKind::Plans),
                ("PG-RULES", SectionKind::PgRules),
                ("PR-RULES", SectionKind::PrRules),
                ("RULEBASE", SectionKind::Rulebase),
            ],
        }
    }

    /// Returns the section whose header keyword is `word`.
    pub(super) fn find_section(self, word: &str) -> Option<SectionKind> {
        let matches_word = |header: &str| match header.split_once('-') {
            Some((first, second)) if !word.contains('-') => {
                word.split_at_checked(first.len()).is_some_and(|(prefix, suffix)| {
                    prefix.eq_ignore_ascii_case(first) && suffix.eq_ignore_ascii_case(second)
                })
            }
            _ => word.eq_ignore_ascii_case(header),
        };
        self.get_headers()
            .iter()
            .find(|(header, _)| matches_word(header))
            .map(|(_, section)| *section)
    }
}

/// A possible section header: a word with an optional hyphen.
pub(super) struct HeaderCandidate<'a> {
    pub word: &'a str,
    /// The text immediately after `word`.
    pub after: &'a str,
}

impl<'a> HeaderCandidate<'a> {
    #[inline]
    pub fn parse_prefix(text: &'a str) -> Option<HeaderCandidate<'a>> {
        let word = || take_while1::<_, _, ()>(is_word_character);
        let (after, word) = recognize((word(), opt((char('-'), word())))).parse(text).ok()?;
        Some(HeaderCandidate { word, after })
    }

    /// Returns the text after the `:` or `{` that follows `word`, if there is one.
    #[inline]
    pub fn get_content(&self) -> Option<&'a str> {
        let opener = skip_trivia(self.after);
        opener.strip_prefix([':', '{']).filter(|_| !opener.starts_with(":-"))
    }
}

/// If `text` starts with a header, returns its section and the text after the header.
#[inline]
pub(super) fn parse_header(language: Language, text: &str) -> Option<(SectionKind, &str)> {
    let candidate = HeaderCandidate::parse_prefix(text)?;
    let content = candidate.get_content()?;
    Some((language.find_section(candidate.word)?, content))
}
