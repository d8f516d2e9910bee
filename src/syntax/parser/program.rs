//! Parses a file into its sections and their items.

use nom::Parser;
use nom::combinator::opt;

use super::combinators::expect_token;
use super::cursor::{Cursor, ParseContext};
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use super::{extensions, item, prolog, recovery};
use crate::diagnostic::Span;
use crate::syntax::lexer::{LexerMode, TokenKind};
use crate::syntax::section::SectionKind;
use crate::syntax::{AstFile, Language};

pub(super) fn parse_agent_file<'a>(context: &'a ParseContext<'a>, language: Language) -> AstFile {
    let mut parser = FileParser::default();
    let mut cursor = context.create_cursor(LexerMode::Agent(language));
    if language == Language::ThreeApl {
        cursor = parser
            .parse_preamble(cursor)
            .map_or_else(recovery::skip_to_next_section, |(rest, ())| rest);
    }
    while cursor.kind != TokenKind::EndOfText && !context.has_too_many_errors() {
        cursor = match cursor.kind {
            TokenKind::Header(section) => {
                parser.parse_section(cursor, section).with_mode(cursor.mode)
            }
            _ => {
                let failure = ParseFailure::from_expected(cursor, Expected::Header);
                recovery::skip_to_next_section(nom::Err::Error(failure))
            }
        };
    }
    parser.file
}

pub(super) fn parse_prolog_file<'a>(context: &'a ParseContext<'a>) -> AstFile {
    let mut parser = FileParser::default();
    parser.parse_items(context.create_cursor(LexerMode::Prolog), SectionKind::Beliefs, None);
    parser.file
}

#[derive(Default)]
struct FileParser {
    file: AstFile,
    /// The section headers parsed so far; recorded only for 3APL.
    headers: Vec<(SectionKind, Span)>,
}

impl FileParser {
    /// Parses `PROGRAM name` and the `LOAD` lines.
    fn parse_preamble<'a>(&mut self, cursor: Cursor<'a>) -> ParseResult<'a, ()> {
        let (mut cursor, _) = (expect_token("PROGRAM"), item::parse_file_name).parse(cursor)?;
        while cursor.is_keyword("LOAD") {
            let (rest, name) = item::parse_file_name(cursor.skip_token())?;
            self.file.includes.push(name);
            cursor = rest;
        }
        Ok((cursor, ()))
    }

    fn parse_section<'a>(&mut self, header: Cursor<'a>, mut section: SectionKind) -> Cursor<'a> {
        if header.is_three_apl() {
            self.check_unique_section(header, section);
            if section == SectionKind::Goals && self.has_rulebase(header) {
                section = SectionKind::Plans;
            }
        }
        let mode = match section {
            SectionKind::Includes => LexerMode::FileNames,
            SectionKind::Beliefs => LexerMode::Prolog,
            _ => header.mode,
        };
        let last_character = &header.text[header.text.len() - 1..];
        let opener = (last_character == "{").then(|| header.context.locate_slice(last_character));
        self.parse_items(header.skip_token().with_mode(mode), section, opener)
    }

    fn check_unique_section(&mut self, header: Cursor<'_>, section: SectionKind) {
        let is_newer_form =
            |kind| matches!(kind, SectionKind::Plans | SectionKind::PgRules | SectionKind::PrRules);
        let mixes_forms = |left, right| left == SectionKind::Rulebase && is_newer_form(right);
        let error = self.headers.iter().find_map(|&(earlier, first)| {
            let repeated = (earlier == section).then_some(SyntaxError::RepeatedSection { first });
            let is_mixed = mixes_forms(earlier, section) || mixes_forms(section, earlier);
            repeated.or(is_mixed.then_some(SyntaxError::MixedForms { first }))
        });
        match error {
            Some(error) => header.context.report_diagnostic(error.to_diagnostic(header.get_span())),
            None => self.headers.push((section, header.get_span())),
        }
    }

    fn has_rulebase(&self, header: Cursor<'_>) -> bool {
        let later = std::iter::successors(Some(header), |cursor| Some(cursor.skip_token()));
        self.headers.iter().any(|(section, _)| *section == SectionKind::Rulebase)
            || later
                .take_while(|cursor| cursor.kind != TokenKind::EndOfText)
                .any(|cursor| cursor.kind == TokenKind::Header(SectionKind::Rulebase))
    }

    /// Parses items until the end of the section, which is a `}` if `opener` is given.
    fn parse_items<'a>(
        &mut self,
        start: Cursor<'a>,
        section: SectionKind,
        opener: Option<Span>,
    ) -> Cursor<'a> {
        let mut cursor = start;
        while !cursor.context.has_too_many_errors() {
            cursor = cursor.relex_header().start_item();
            if opener.is_some() && cursor.has_text("}") {
                return cursor.skip_token();
            }
            if cursor.ends_section() {
                if let Some(opener) = opener {
                    let expected = Expected::Closer { opener, separator: "", closer: "}" };
                    ParseFailure::from_expected(cursor, expected).report_diagnostic();
                }
                break;
            }
            cursor = match self.parse_item(cursor, section).map_err(ParseFailure::from_nom) {
                // Recovery inside a plan can end the item at its first token.
                Ok((rest, ())) if rest.get_offset() == cursor.get_offset() => rest.skip_token(),
                Ok((rest, ())) => rest,
                Err(failure) => match recovery::skip_to_next_item(cursor, section, failure) {
                    // After skipping to the end of the section, a missing `}` cannot be detected.
                    end if end.ends_section() => return end,
                    next => next,
                },
            };
        }
        cursor
    }

    /// Parses one item and its terminator.
    fn parse_item<'a>(&mut self, cursor: Cursor<'a>, section: SectionKind) -> ParseResult<'a, ()> {
        let file = &mut self.file;
        let is_three_apl = cursor.context.language == Some(Language::ThreeApl);
        let rest = match section {
            SectionKind::Beliefs => {
                recovery::reject_header_as_clause(cursor)?;
                if !is_three_apl {
                    return prolog::parse_clause(cursor, file);
                }
                prolog::parse_three_apl_clause(cursor, file)?.0
            }
            SectionKind::Includes => push_item(item::parse_file_name(cursor)?, &mut file.includes),
            SectionKind::Updates => {
                push_item(item::parse_belief_update(cursor)?, &mut file.updates)
            }
            SectionKind::Goals => push_item(item::parse_initial_goal(cursor)?, &mut file.goals),
            SectionKind::Plans => push_item(item::parse_initial_plan(cursor)?, &mut file.plans),
            SectionKind::Rulebase if cursor.has_text("<-") => {
                push_item(item::parse_pg_rule(cursor)?, &mut file.pg_rules)
            }
            SectionKind::GoalRules => {
                push_item(extensions::parse_goal_rule(cursor)?, &mut file.goal_rules)
            }
            SectionKind::PgRules => push_item(item::parse_pg_rule(cursor)?, &mut file.pg_rules),
            SectionKind::PcRules => push_item(item::parse_pc_rule(cursor)?, &mut file.pc_rules),
            SectionKind::PrRules | SectionKind::Rulebase => {
                push_item(item::parse_pr_rule(cursor)?, &mut file.pr_rules)
            }
        };
        let needs_separator = matches!(section, SectionKind::Goals | SectionKind::Plans)
            || is_three_apl && section != SectionKind::Updates;
        if matches!(rest.text, "," | ".") {
            Ok((rest.skip_token(), ()))
        } else if !needs_separator {
            opt(expect_token(";")).map(|_| ()).parse(rest)
        } else if rest.has_text("}") || rest.relex_header().ends_section() {
            Ok((rest, ()))
        } else {
            rest.reject_token(Expected::Separator(section))
        }
    }
}

fn push_item<'a, T>((rest, item): (Cursor<'a>, T), items: &mut Vec<T>) -> Cursor<'a> {
    items.push(item);
    rest
}
