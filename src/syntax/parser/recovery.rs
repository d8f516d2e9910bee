//! Error recovery: parsing resumes at the next step, item or section.
//!
//! Invariant: each `skip_` function reports the failure once, and skips using only the lexer.

use super::cursor::Cursor;
use super::error::{Expected, ParseFailure, ParseResult, SyntaxError};
use crate::diagnostic::compute_edit_distance;
use crate::syntax::Language;
use crate::syntax::lexer::{LexerMode, TokenKind, is_line_end};
use crate::syntax::section::{HeaderCandidate, SectionKind};

/// Reports `error`, and returns a cursor at the next header or the end of the text.
pub(super) fn skip_to_next_section(error: nom::Err<ParseFailure<'_>>) -> Cursor<'_> {
    let failure = ParseFailure::from_nom(error);
    let failure = find_misspelled_header(failure.cursor).unwrap_or(failure);
    failure.report_diagnostic();
    failure.cursor.iter_section().last().unwrap_or(failure.cursor)
}

/// Reports the `failure` of the item at `start`, and returns a cursor at the next item.
pub(super) fn skip_to_next_item<'a>(
    start: Cursor<'a>,
    section: SectionKind,
    failure: ParseFailure<'a>,
) -> Cursor<'a> {
    if section == SectionKind::Beliefs
        && let Some(header) = find_consumed_header(start, &failure)
    {
        let expected = match failure.error {
            SyntaxError::Unexpected(closer @ Expected::Closer { .. }) => closer,
            _ => Expected::FullStop,
        };
        ParseFailure::from_expected(header, expected).report_diagnostic();
        return header;
    }
    let failure = failure.prefer_header_error(start);
    if matches!(failure.error, SyntaxError::UnknownSection { .. }) {
        return skip_to_next_section(nom::Err::Error(failure));
    }
    let is_rule =
        matches!(section, SectionKind::PgRules | SectionKind::PcRules | SectionKind::PrRules);
    if is_rule && continues_unbraced_body(start, section, &failure) {
        start.context.report_diagnostic(SyntaxError::UnbracedBody.to_diagnostic(start.get_span()));
    } else {
        failure.report_diagnostic();
    }
    let error_offset = failure.cursor.get_offset();
    // A `<-` at the start of a line may belong to the failed rule.
    let starts_new_rule = |line: Cursor<'_>| {
        starts_rule(line)
            && (!line.has_text("<-")
                || section == SectionKind::PgRules && line.get_offset() > error_offset)
    };
    let mut bracket_depth = 0_usize;
    let (mut line, mut brace) = (start, start);
    for cursor in start.iter_section() {
        let is_past_error = cursor.get_offset() >= error_offset;
        let is_later = |candidate: Cursor<'_>| candidate.get_offset() > start.get_offset();
        line = if cursor.starts_line() { cursor } else { line };
        brace = if cursor.has_text("{") { cursor } else { brace };
        let ends_item = is_past_error && bracket_depth == 0 && is_separator(cursor);
        match section {
            _ if cursor.ends_section() => return cursor,
            SectionKind::Includes if is_past_error => return cursor.skip_token(),
            SectionKind::Beliefs if is_past_error && cursor.kind == TokenKind::FullStop => {
                return cursor.skip_token();
            }
            SectionKind::Goals | SectionKind::Plans if ends_item => return cursor.skip_token(),
            SectionKind::Updates
                if is_past_error && is_later(brace) && ends_precondition(cursor) =>
            {
                return brace;
            }
            SectionKind::GoalRules
            | SectionKind::PgRules
            | SectionKind::PcRules
            | SectionKind::PrRules
            | SectionKind::Rulebase
                if is_past_error
                    && is_later(line)
                    && is_rule_arrow(cursor)
                    && starts_new_rule(line) =>
            {
                return line;
            }
            _ => {}
        }
        match cursor.text {
            "(" | "[" | "{" => bracket_depth += 1,
            ")" | "]" | "}" => bracket_depth = bracket_depth.saturating_sub(1),
            _ => {}
        }
    }
    unreachable!("`iter_section` yields the end of the section last")
}

/// Finds a section header that was consumed as part of the unterminated clause at `start`.
fn find_consumed_header<'a>(start: Cursor<'a>, failure: &ParseFailure<'a>) -> Option<Cursor<'a>> {
    let consumed = start
        .iter_section()
        .take_while(|cursor| cursor.get_offset() <= failure.cursor.get_offset());
    let header = consumed.skip(1).last()?.relex_header();
    matches!(header.kind, TokenKind::Header(_)).then_some(header)
}

/// Whether the failed rule at `start` is really another step of a preceding body without braces.
fn continues_unbraced_body(
    start: Cursor<'_>,
    section: SectionKind,
    failure: &ParseFailure<'_>,
) -> bool {
    let body = start.get_prefix().strip_suffix(';').map(str::trim_end);
    // The head of a PR-rule is a plan, so it may have several steps.
    let ends_head = |cursor: &Cursor<'_>| {
        cursor.ends_section() || cursor.has_text(";") && section != SectionKind::PrRules
    };
    let mut head = start.iter_section().take_while(|cursor| !ends_head(cursor));
    start.mode == LexerMode::Agent(Language::TwoApl)
        && matches!(failure.error, SyntaxError::Unexpected(_))
        && body.is_some_and(|body| !body.ends_with('}'))
        && !head.any(|cursor| matches!(cursor.text, "<-" | "|" | ":-" | "->"))
}

fn is_separator(cursor: Cursor<'_>) -> bool {
    cursor.has_text(",") || cursor.has_text(".") && !cursor.skip_token().get_trivia().is_empty()
}

fn ends_precondition(cursor: Cursor<'_>) -> bool {
    let name = cursor.skip_token();
    cursor.has_text("}")
        && matches!(name.kind, TokenKind::Name | TokenKind::Variable)
        && name.skip_token().has_text("(")
}

/// Excludes `X<-1`, which is probably a comparison with a negative number.
fn is_rule_arrow(cursor: Cursor<'_>) -> bool {
    cursor.has_text("<-")
        && !cursor.get_suffix()[2..].starts_with(|next: char| next.is_ascii_digit())
}

/// Whether the current token starts a line that contains a rule head.
pub(super) fn starts_rule(cursor: Cursor<'_>) -> bool {
    let line = cursor.skip_token().iter_section().take_while(|next| !next.starts_line());
    cursor.starts_line()
        && std::iter::once(cursor)
            .chain(line)
            .take_while(|next| !next.has_text("|"))
            .any(is_rule_arrow)
}

/// Reports `failure`, skips the step at `start`, and returns whether another step may follow.
pub(super) fn skip_failed_step<'a>(
    start: Cursor<'a>,
    failure: ParseFailure<'a>,
) -> ParseResult<'a, bool> {
    let failure = failure.prefer_header_error(start);
    if matches!(
        failure.error,
        SyntaxError::Reported | SyntaxError::TooDeep | SyntaxError::UnknownSection { .. }
    ) {
        return Err(nom::Err::Error(failure));
    }
    failure.report_diagnostic();
    let mut cursor = start;
    // `paren_depth` is reset at each `;` or brace, because a `)` may be missing.
    let (mut block_depth, mut paren_depth) = (0_usize, 0_usize);
    while !cursor.ends_section() && !is_rule_arrow(cursor) && !cursor.context.has_too_many_errors()
    {
        let is_past_error = cursor.get_offset() >= failure.cursor.get_offset();
        let is_keyword =
            |word| cursor.is_three_apl() && paren_depth == 0 && cursor.is_keyword(word);
        let opens_block =
            cursor.has_text("{") || cursor.has_text("[") && paren_depth == 0 || is_keyword("BEGIN");
        let closes_block =
            cursor.has_text("}") || cursor.has_text("]") && paren_depth == 0 || is_keyword("END");
        let next = cursor.is_three_apl().then(|| cursor.skip_group()).flatten();
        if is_past_error
            && block_depth == 0
            && (closes_block || paren_depth == 0 && is_separator(cursor))
        {
            return Ok((cursor, false));
        }
        block_depth =
            (block_depth + usize::from(opens_block)).saturating_sub(usize::from(closes_block));
        paren_depth = match cursor.text {
            "(" if next.is_none() => paren_depth + 1,
            ")" => paren_depth.saturating_sub(1),
            ";" | "{" | "}" => 0,
            _ => paren_depth,
        };
        let next = next.unwrap_or_else(|| cursor.skip_token());
        let ends_step = cursor.has_text(";") || cursor.has_text("}") && next.starts_line();
        if is_past_error
            && block_depth == 0
            && ends_step
            && !next.is_keyword("else")
            && !next.has_text(";")
        {
            return Ok((next, true));
        }
        cursor = next;
    }
    cursor.fail_at_token(SyntaxError::Reported)
}

/// Rejects `goal: a.`, which would otherwise parse as a fact of the predicate `:/2`.
#[inline]
pub(super) fn reject_header_as_clause(cursor: Cursor<'_>) -> ParseResult<'_, ()> {
    let is_candidate = cursor.get_suffix()[cursor.text.len()..].starts_with([':', '-', ' ']);
    match is_candidate.then(|| find_misspelled_header(cursor)).flatten() {
        Some(failure @ ParseFailure { error: SyntaxError::UnknownSection { nearest, .. }, .. })
            if nearest.is_some() || cursor.kind == TokenKind::Variable =>
        {
            Err(nom::Err::Error(failure))
        }
        _ => Ok((cursor, ())),
    }
}

impl<'a> ParseFailure<'a> {
    fn prefer_header_error(self, start: Cursor<'a>) -> ParseFailure<'a> {
        find_misspelled_header(start)
            .or_else(|| find_misspelled_header(self.cursor))
            .unwrap_or(self)
    }
}

/// Returns an `UnknownSection` failure if `cursor` starts a line that resembles a header.
fn find_misspelled_header(cursor: Cursor<'_>) -> Option<ParseFailure<'_>> {
    let starts_line = cursor.starts_line() || cursor.get_prefix().is_empty();
    let is_word = matches!(cursor.kind, TokenKind::Name | TokenKind::Variable);
    let candidate =
        HeaderCandidate::parse_prefix(cursor.get_suffix()).filter(|_| starts_line && is_word)?;
    let after = candidate.after.trim_start_matches([' ', '\t']);
    let has_colon = after
        .strip_prefix(':')
        .is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
    let ends_line = after.chars().next().is_none_or(is_line_end);
    if !has_colon && !ends_line && !after.starts_with('{') || candidate.word.len() > 30 {
        return None;
    }
    let language = cursor.context.language.unwrap_or_default();
    let word = candidate.word.to_ascii_lowercase();
    let get_distance = |header: &str| compute_edit_distance(&word, &header.to_ascii_lowercase());
    let headers = language.get_headers().iter().map(|(header, _)| (get_distance(header), *header));
    let mut nearest =
        headers.min().filter(|(distance, _)| *distance <= 2).map(|(_, header)| header);
    // For `PC-RULES` in 3APL, suggest its equivalent `PR-RULES`, not the equally close `PG-RULES`.
    if language == Language::ThreeApl
        && Language::TwoApl.find_section(&word) == Some(SectionKind::PcRules)
    {
        nearest = Some("PR-RULES");
    }
    let is_header_attempt = has_colon
        || if ends_line { language.find_section(&word).is_some() } else { nearest.is_some() };
    let error = SyntaxError::UnknownSection { nearest, language: cursor.context.language };
    is_header_attempt.then(|| ParseFailure {
        cursor,
        span: cursor.context.locate_slice(candidate.word),
        error,
    })
}
