//! Go to definition, find references, and document symbols.

use std::collections::BTreeSet;

use crate::check::Analysis;
use crate::check::symbol_index::{ItemKind, NameKind, NameRole, Occurrence, SourceItem};
use crate::check::workspace::{AnalyzedModule, declares_agent};
use crate::diagnostic::Span;
use crate::syntax::AstVariable;

/// An entry in the outline of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct DocumentSymbol {
    /// A head, a goal, or the name and arity of a predicate.
    pub name: String,
    pub kind: ItemKind,
    /// The span of the item, or of consecutive clauses of one predicate.
    pub span: Span,
    /// The part of `span` that an editor selects, such as the name.
    pub selection_span: Span,
}

pub(super) enum CursorTarget<'a> {
    File(Span),
    Variable(&'a AstVariable),
    Name(&'a Occurrence),
}

const MAX_SUMMARY_CHARS: usize = 80;

impl Analysis {
    /// Returns the definitions of the name, variable or file at the byte `offset`. For a predicate
    /// without clauses these are the steps that add it, and for a goal the PG-rule heads.
    pub fn definitions(&self, offset: u32) -> Vec<Span> {
        match self.find_target(offset) {
            Some(CursorTarget::File(start)) => vec![start],
            Some(CursorTarget::Variable(variable)) => variable.occurrences[..1].to_vec(),
            Some(CursorTarget::Name(occurrence)) => {
                self.collect_spans(self.find_definitions(occurrence))
            }
            None => Vec::new(),
        }
    }

    /// Returns the span of every occurrence of the name or variable at the byte `offset`.
    pub fn references(&self, offset: u32, with_definitions: bool) -> Vec<Span> {
        match self.find_target(offset) {
            Some(CursorTarget::Variable(variable)) => {
                variable.occurrences[usize::from(!with_definitions)..].to_vec()
            }
            Some(CursorTarget::Name(occurrence)) => {
                let mut occurrences = self.find_occurrences(occurrence);
                occurrences.retain(|other| with_definitions || other.role != NameRole::Defines);
                self.collect_spans(occurrences)
            }
            _ => Vec::new(),
        }
    }

    /// Returns the top-level items of the entry file, in source order.
    pub fn headings(&self) -> Vec<DocumentSymbol> {
        let Some(index) = self.get_document().map(|document| &document.symbols) else {
            return Vec::new();
        };
        let mut symbols: Vec<DocumentSymbol> = Vec::new();
        let mut previous = None;
        for (item_index, item) in
            index.items.iter().enumerate().filter(|(_, item)| item.kind != ItemKind::Directive)
        {
            let SourceItem { kind, span, title, summary, .. } = *item;
            let head_index =
                index.occurrences.partition_point(|other| other.item_index < item_index);
            let head = index.occurrences.get(head_index).filter(|head| {
                head.item_index == item_index && matches!(kind, ItemKind::Fact | ItemKind::Clause)
            });
            let functor = head.map(|head| head.functor);
            match symbols.last_mut() {
                Some(symbol) if functor.is_some() && functor == previous => {
                    symbol.span = symbol.span.extend_to_span(span)
                }
                _ => {
                    let selection_span =
                        head.map_or(title.unwrap_or(summary), |head| head.find_span(self.files()));
                    let name = functor.map_or_else(
                        || self.summarize_span(selection_span),
                        |functor| functor.to_string(),
                    );
                    symbols.push(DocumentSymbol { name, kind, span, selection_span });
                }
            }
            previous = functor;
        }
        // A plan with a syntax error at its first token has an empty span.
        symbols.retain(|symbol| !symbol.name.is_empty());
        symbols.sort_by_key(|symbol| symbol.span);
        symbols
    }

    pub(super) fn summarize_span(&self, span: Span) -> String {
        let words = self.files().text(span).split_whitespace();
        let characters = words.flat_map(|word| [" ", word]).flat_map(str::chars).skip(1);
        let line: String = characters.take(MAX_SUMMARY_CHARS + 1).collect();
        match line.char_indices().nth(MAX_SUMMARY_CHARS) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }

    /// An `offset` at the end of a name counts as inside that name.
    pub(super) fn find_target(&self, offset: u32) -> Option<CursorTarget<'_>> {
        let document = self.get_document()?;
        let contains_offset = |span: &Span| (span.start..=span.end).contains(&offset);
        if let Some((_, file)) = document.links.iter().find(|(span, _)| contains_offset(span)) {
            return Some(CursorTarget::File(Span::new(*file, 0..0)));
        }
        let items = document.symbols.items.iter().filter(|item| contains_offset(&item.span));
        let variable = items
            .flat_map(|item| &item.variables)
            .find(|variable| variable.occurrences.iter().any(contains_offset));
        let is_around = |other: &&Occurrence| contains_offset(&other.location.enclosing_span);
        let occurrences = document.symbols.occurrences.iter().filter(is_around);
        let spans = occurrences.map(|occurrence| (occurrence, occurrence.find_span(self.files())));
        let occurrence = spans
            .filter(|(_, span)| contains_offset(span))
            .min_by_key(|(_, span)| span.to_range().len());
        variable
            .map(CursorTarget::Variable)
            .or(occurrence.map(|(occurrence, _)| CursorTarget::Name(occurrence)))
    }

    pub(super) fn find_definitions<'a>(
        &'a self,
        occurrence: &'a Occurrence,
    ) -> Vec<&'a Occurrence> {
        let is_goal = matches!(occurrence.role, NameRole::NamesGoal | NameRole::TestsGoal);
        let preferred: &[NameRole] = match occurrence.kind {
            NameKind::Predicate if is_goal => {
                &[NameRole::PgRuleHead, NameRole::Defines, NameRole::Adds]
            }
            NameKind::Predicate => &[NameRole::Defines, NameRole::Adds, NameRole::NamesGoal],
            NameKind::Procedure => &[NameRole::Defines, NameRole::Revises],
            _ => &[NameRole::Defines],
        };
        let mut found = self.find_occurrences(occurrence);
        let role = preferred.iter().find(|role| found.iter().any(|other| other.role == **role));
        found.retain(|other| Some(&other.role) == role);
        found
    }

    /// Finds the same name in every module that contains `occurrence` or shares a definition of it.
    pub(super) fn find_occurrences<'a>(
        &'a self,
        occurrence: &'a Occurrence,
    ) -> Vec<&'a Occurrence> {
        let workspace = &self.workspace;
        if matches!(occurrence.kind, NameKind::Agent | NameKind::Environment) {
            return self.find_system_occurrences(occurrence);
        }
        let find_in_module = |module: &'a AnalyzedModule| -> Vec<&Occurrence> {
            let name = (occurrence.kind, occurrence.functor);
            let occurrences = workspace.iter_occurrences(module);
            occurrences.filter(|other| (other.kind, other.functor) == name).collect()
        };
        let by_module: Vec<Vec<&Occurrence>> =
            workspace.iter_modules().map(find_in_module).collect();
        let has_occurrence = |occurrences: &&Vec<&Occurrence>| {
            occurrences.iter().any(|other| other.location == occurrence.location)
        };
        let definitions =
            by_module.iter().filter(has_occurrence).flatten().filter(|other| other.provides_name());
        let files: BTreeSet<_> =
            definitions.map(|definition| definition.location.enclosing_span.file).collect();
        let shares_definition = |occurrences: &Vec<&Occurrence>| {
            occurrences.iter().any(|other| {
                other.provides_name() && files.contains(&other.location.enclosing_span.file)
            })
        };
        let is_related =
            |found: &&Vec<&Occurrence>| has_occurrence(found) || shares_definition(found);
        sort_and_dedup_occurrences(by_module.iter().filter(is_related).flatten().copied().collect())
    }

    /// Finds the occurrences of an agent or environment name, which is global to its system.
    fn find_system_occurrences<'a>(&'a self, occurrence: &'a Occurrence) -> Vec<&'a Occurrence> {
        let agents = || {
            self.workspace.systems.iter().flat_map(|system| &system.mas).flat_map(|mas| &mas.agents)
        };
        let normalize_name = |occurrence: &Occurrence| {
            let name = occurrence.functor.name.as_str();
            match occurrence.kind {
                NameKind::Agent => agents()
                    .find(|agent| declares_agent(agent, name))
                    .map_or(name, |agent| &agent.name.value)
                    .to_owned(),
                _ => name.to_ascii_lowercase(),
            }
        };
        let expected = normalize_name(occurrence);
        let documents = self.workspace.documents.iter().filter(|(file, _)| {
            self.workspace.systems.iter().any(|system| system.contains_file(**file))
        });
        let occurrences = documents.flat_map(|(_, document)| &document.symbols.occurrences);
        let same_kind = occurrences.filter(|other| other.kind == occurrence.kind);
        sort_and_dedup_occurrences(
            same_kind.filter(|other| normalize_name(other) == expected).collect(),
        )
    }

    fn collect_spans(&self, occurrences: Vec<&Occurrence>) -> Vec<Span> {
        occurrences.into_iter().map(|occurrence| occurrence.find_span(self.files())).collect()
    }
}

fn sort_and_dedup_occurrences(mut occurrences: Vec<&Occurrence>) -> Vec<&Occurrence> {
    occurrences.sort_by_key(|occurrence| {
        (occurrence.location.enclosing_span, occurrence.location.ordinal)
    });
    occurrences.dedup_by_key(|occurrence| occurrence.location);
    occurrences
}
