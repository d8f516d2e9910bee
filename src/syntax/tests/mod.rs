//! Tests of the parsers, the printer and the term writer.

mod errors;
mod limits;
mod programs;
mod properties;
mod terms;

use super::parser::Parsed;
use super::*;
use crate::diagnostic::{Diagnostic, FileId, SourceMap, Span};
use crate::term::{Operators, Symbol, Term};

const FILE: FileId = FileId(0);

/// Parses `text` as a program or as Prolog, depending on the extension of `path`.
fn parse_source(path: &str, text: &str) -> Parsed<AstFile> {
    let operators = &mut Operators::default();
    match path.rsplit('.').next() {
        Some("2apl") => parse_program(Language::TwoApl, FILE, text, operators),
        Some("3apl") => parse_program(Language::ThreeApl, FILE, text, operators),
        _ => parse_prolog(FILE, text, operators),
    }
}

fn collect_diagnostics(path: &str, text: &str) -> Vec<Diagnostic> {
    if path.ends_with(".mas") {
        parse_mas(FILE, text).diagnostics
    } else {
        parse_source(path, text).diagnostics
    }
}

fn collect_codes(path: &str, text: &str) -> Vec<&'static str> {
    collect_diagnostics(path, text).iter().map(|diagnostic| diagnostic.code).collect()
}

fn render_diagnostics(path: &str, text: &str) -> String {
    let mut sources = SourceMap::default();
    sources.add(path, text);
    let diagnostics = collect_diagnostics(path, text);
    diagnostics.iter().map(|diagnostic| diagnostic.render(&sources, false) + "\n\n").collect()
}

#[track_caller]
fn parse_valid_source(path: &str, text: &str) -> AstFile {
    assert_eq!(render_diagnostics(path, text), "");
    parse_source(path, text).tree
}

fn format_plan(language: Language, plan: &[AstStep], variables: &Variables) -> String {
    let names: Vec<Symbol> = variables.iter().map(|variable| variable.name).collect();
    Printer { language, names: &names }.format_plan(plan)
}

#[track_caller]
fn read_term(text: &str) -> Term {
    parse_term(FILE, text, Operators::get_standard_table()).expect(text).term
}
