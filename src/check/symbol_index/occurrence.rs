//! Occurrences of names in a program.

use crate::diagnostic::{SourceMap, Span};
use crate::syntax::{self, Language};
use crate::term::{Functor, Symbol, Term};

/// The namespace of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NameKind {
    /// A predicate, of beliefs or of goals.
    Predicate,
    /// A 2APL belief update or a 3APL capability.
    Update,
    /// A 2APL procedure or a 3APL abstract plan.
    Procedure,
    /// An agent of a `.mas` file.
    Agent,
    /// An environment of a `.mas` file.
    Environment,
}

/// How an occurrence uses its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameRole {
    /// A fact, the head of a rule or update, or a declaration.
    Defines,
    /// A query of a predicate, a call of an update or procedure, or a reference to an agent or
    /// environment.
    Uses,
    Adds,
    Removes,
    /// In the head of a PR-rule.
    Revises,
    /// In the head of a PG-rule.
    PgRuleHead,
    /// In a goal test.
    TestsGoal,
    /// In a goal that is adopted or dropped.
    NamesGoal,
}

/// The location of a name. Terms have no spans, so the exact span is computed on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NameLocation {
    pub enclosing_span: Span,
    /// The number of earlier occurrences of the same name in `enclosing_span`.
    pub ordinal: u32,
}

impl From<Span> for NameLocation {
    fn from(enclosing_span: Span) -> NameLocation {
        NameLocation { enclosing_span, ordinal: 0 }
    }
}

impl NameLocation {
    /// Returns the span of `name`, or `enclosing_span` if `name` is not found in the source text.
    pub fn find_span(self, name: Symbol, files: &SourceMap) -> Span {
        let start = self.enclosing_span.start as usize;
        let found = syntax::find_name_ranges(name.as_str(), files.text(self.enclosing_span))
            .nth(self.ordinal as usize);
        found.map_or(self.enclosing_span, |name| {
            Span::new(self.enclosing_span.file, start + name.start..start + name.end)
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Occurrence {
    pub kind: NameKind,
    pub role: NameRole,
    pub functor: Functor,
    pub term: Term,
    pub location: NameLocation,
    /// The index of the enclosing item in `SymbolIndex::items`.
    pub item_index: usize,
    /// The child module that the name belongs to, or `None` for the current module.
    pub module: Option<Symbol>,
    /// The enclosing built-in meta-predicate, if a program may redefine that predicate.
    pub caller: Option<Functor>,
}

impl Occurrence {
    pub fn find_span(&self, files: &SourceMap) -> Span {
        self.location.find_span(self.functor.name, files)
    }

    /// Whether this occurrence counts as a definition for the uses of the same name.
    pub fn provides_name(&self) -> bool {
        match self.role {
            NameRole::Defines | NameRole::Adds => true,
            // In 2APL too, a PR-rule can implement a procedure: the call fails and is repaired.
            NameRole::Revises => self.kind == NameKind::Procedure,
            _ => false,
        }
    }
}

pub(crate) fn describe_kind(kind: NameKind, language: Language) -> &'static str {
    match (kind, language) {
        (NameKind::Predicate, _) => "predicate",
        (NameKind::Update, Language::TwoApl) => "belief update",
        (NameKind::Update, Language::ThreeApl) => "capability",
        (NameKind::Procedure, Language::TwoApl) => "procedure",
        (NameKind::Procedure, Language::ThreeApl) => "abstract plan",
        (NameKind::Agent, _) => "agent",
        (NameKind::Environment, _) => "environment",
    }
}
