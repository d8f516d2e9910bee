//! `.mas` files: the text form, and the checks that it shares with the XML form.

use nom::Parser;
use rustc_hash::FxHashMap;

use super::combinators::{expect_token, parse_optional_part, parse_separated_items};
use super::cursor::{Cursor, ParseContext};
use super::error::{Expected, ParseFailure, ParseResult};
use super::item::parse_file_name;
use super::mas_xml;
use crate::diagnostic::{Diagnostic, Span, is_white_space};
use crate::syntax::lexer::{LexerMode, TokenKind};
use crate::syntax::{AGENT_LIMIT, AgentDeclaration, EnvironmentDeclaration, MasFile, Spanned};
use crate::term::is_word_character;

#[derive(Debug, thiserror::Error)]
enum MasError {
    #[error("`count` must be an integer from 1 to {AGENT_LIMIT}")]
    InvalidCount,
    #[error("a system can have at most {AGENT_LIMIT} agents")]
    TooManyAgents,
    #[error("two {kind}s are named `{name}`")]
    RepeatedName { kind: &'static str, name: String, first: Span },
    #[error("this file declares no agents")]
    NoAgents,
}

impl MasError {
    fn to_diagnostic(&self, span: Span) -> Diagnostic {
        let error = |code| Diagnostic::new_error(code, self).with_label(span, "");
        let warning = |code| Diagnostic::new_warning(code, self).with_label(span, "");
        let example = r#"an agent is declared as `<agent name="ada" file="ada.2apl"/>`"#;
        match self {
            MasError::InvalidCount | MasError::TooManyAgents => error("agent-count"),
            MasError::RepeatedName { first, .. } => error("repeated-name")
                .with_label(*first, "the first is here")
                .with_help("rename one of them"),
            MasError::NoAgents => warning("no-agents").with_help(example),
        }
    }
}

/// Parses the XML form if the source starts with `<`, and otherwise the text form.
pub(super) fn parse_mas_file<'a>(context: &'a ParseContext<'a>) -> MasFile {
    let text = context.source.trim_start_matches(is_white_space);
    let mut mas = MasFile::default();
    let is_complete = match text.starts_with('<') {
        true => mas_xml::read_xml(context, &mut mas),
        false => read_text_form(context.create_cursor(LexerMode::FileNames), &mut mas),
    };
    if is_complete && mas.agents.is_empty() {
        context
            .report_diagnostic(MasError::NoAgents.to_diagnostic(context.locate_slice(&text[..0])));
    }
    check_names(context, &mas);
    mas
}

pub(super) fn parse_count(context: &ParseContext<'_>, digits: &str, span: Span) -> Option<u32> {
    let count = digits.trim().parse().ok().filter(|count| (1..=AGENT_LIMIT).contains(count));
    if count.is_none() {
        context.report_diagnostic(MasError::InvalidCount.to_diagnostic(span));
    }
    count
}

fn check_names(context: &ParseContext<'_>, mas: &MasFile) {
    let mut declared_spans = FxHashMap::default();
    let mut check_duplicate = |kind, name: String, span| {
        let first = declared_spans.insert((kind, name.clone()), span);
        first.inspect(|&first| {
            context
                .report_diagnostic(MasError::RepeatedName { kind, name, first }.to_diagnostic(span))
        })
    };
    for Spanned { value, span } in mas.environments.iter().map(|declaration| &declaration.name) {
        check_duplicate("environment", value.clone(), *span);
    }
    // Numbered names are expanded only if two declarations share a stem, and so could collide.
    let get_stem =
        |name: &str| name.trim_end_matches(|last: char| last.is_ascii_digit()).to_owned();
    let mut stem_counts: FxHashMap<String, usize> = FxHashMap::default();
    for agent in &mas.agents {
        *stem_counts.entry(get_stem(&agent.name.value)).or_default() += 1;
    }
    let mut agent_count = 0;
    for AgentDeclaration { name: Spanned { value: name, span }, count, .. } in &mas.agents {
        agent_count += count.unwrap_or(1);
        if agent_count > AGENT_LIMIT {
            return context.report_diagnostic(MasError::TooManyAgents.to_diagnostic(*span));
        }
        match count {
            _ if stem_counts[&get_stem(name)] == 1 => None,
            None => check_duplicate("agent", name.clone(), *span),
            Some(count) => (1..=*count)
                .find_map(|number| check_duplicate("agent", format!("{name}{number}"), *span)),
        };
    }
}

/// Adds the declarations to `mas`, and returns whether all of them could be parsed.
fn read_text_form(mut cursor: Cursor<'_>, mas: &mut MasFile) -> bool {
    let mut is_complete = true;
    let mut environments = indexmap::IndexMap::new();
    while cursor.kind != TokenKind::EndOfText && !cursor.context.has_too_many_errors() {
        match parse_text_agent(cursor) {
            Ok((rest, (agent, names))) => {
                for name in names {
                    environments.entry(name.value.clone()).or_insert(name);
                }
                mas.agents.push(agent);
                cursor = rest;
            }
            Err(error) => {
                ParseFailure::from_nom(error).report_diagnostic();
                is_complete = false;
                let starts_agent =
                    |next: &Cursor<'_>| next.starts_line() && next.skip_token().has_text(":");
                match cursor.skip_token().iter_section().find(starts_agent) {
                    Some(next) => cursor = next,
                    None => break,
                }
            }
        }
    }
    mas.environments.extend(environments.into_values().map(|name| EnvironmentDeclaration {
        file: Some(Spanned { value: format!("{}.jar", name.value), span: name.span }),
        name,
        command: None,
        node: None,
        parameters: Vec::new(),
    }));
    is_complete
}

/// Parses `name : file count @environment, ...`.
fn parse_text_agent(
    cursor: Cursor<'_>,
) -> ParseResult<'_, (AgentDeclaration, Vec<Spanned<String>>)> {
    let (mut rest, (name, (), file)) =
        (parse_name, expect_token(":"), parse_file_name).parse(cursor)?;
    let mut agent_count = None;
    let is_number =
        rest.kind == TokenKind::Name && rest.text.bytes().all(|byte| byte.is_ascii_digit());
    if is_number && !rest.skip_token().has_text(":") {
        agent_count =
            parse_count(rest.context, rest.text, rest.get_span()).filter(|count| *count > 1);
        rest = rest.skip_token();
    }
    let (rest, names) =
        parse_optional_part("@", parse_separated_items(&[","], parse_name)).parse(rest)?;
    let names = names.unwrap_or_default();
    let agent = AgentDeclaration {
        name,
        file,
        count: agent_count,
        belief_files: Vec::new(),
        environments: Some(names.iter().map(|name| name.value.clone()).collect()),
        cycle: None,
        node: None,
    };
    Ok((rest, (agent, names)))
}

fn parse_name(cursor: Cursor<'_>) -> ParseResult<'_, Spanned<String>> {
    if cursor.kind != TokenKind::Name || !cursor.text.chars().all(is_word_character) {
        return cursor.reject_token(Expected::Name);
    }
    parse_file_name(cursor)
}
