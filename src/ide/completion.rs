//! Code completion.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::check::Analysis;
use crate::check::symbol_index::{NameKind, NameRole};
use crate::check::workspace::{
    AnalyzedModule, AnalyzedSystem, ParsedFile, find_built_in_actions, find_environment,
    get_first_agent_name,
};
use crate::diagnostic::{FileId, Span};
use crate::syntax::{self, CompletionContext, FileType, Language};
use crate::term::{Symbol, is_word_character};

#[derive(Clone, Debug, PartialEq)]
pub struct CompletionCandidate {
    pub text: String,
    pub kind: CompletionKind,
    /// A signature to display, such as a rule head with its parameters.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CompletionKind {
    /// A name that the program or its system defines.
    Name(NameKind),
    /// An action of a built-in environment.
    Action,
    /// A variable of the enclosing item.
    Variable,
    Keyword,
    File,
}

const TWO_APL_KEYWORDS: &str = "skip print send adopta adoptz dropgoal dropsubgoals dropsupergoals create \
    clone release execute updateBB if then else while do and or not true \
    wait until within rounds maintain parallel retry search priority raise broadcast spawn stop halt";
const THREE_APL_KEYWORDS: &str = "SKIP print Send Java AdoptGoal DropGoal DropSubGoals DropSuperGoals IF \
    THEN ELSE WHILE DO BEGIN END AND OR NOT TRUE";
const MAS_KEYWORDS: &str =
    "apaplmas agent environment parameter beliefs name file key value count cycle node command";

/// Maps the kind, text and arity of each candidate to its `detail`, without duplicates.
#[derive(Default)]
struct CandidateSet(BTreeMap<(CompletionKind, String, usize), String>);

impl CandidateSet {
    fn add_words(&mut self, kind: CompletionKind, words: impl IntoIterator<Item = impl ToString>) {
        self.0.extend(words.into_iter().map(|word| ((kind, word.to_string(), 0), String::new())));
    }
}

impl Analysis {
    /// Returns the span of the partial word before the byte `offset`, and the candidates to replace
    /// it. `siblings` are the files in the directory of the entry file.
    pub fn completions(
        &self,
        offset: u32,
        siblings: &[PathBuf],
    ) -> Option<(Span, Vec<CompletionCandidate>)> {
        let (file, document) = (self.entry()?, self.get_document()?);
        let source = self.files().file(file);
        let prefix = source.text.get(..offset as usize)?;
        let mut before = prefix.trim_end_matches(is_word_character);
        let mut candidates = CandidateSet::default();
        let mut add_files = |file_types: &[FileType]| {
            let is_candidate = |path: &&PathBuf| {
                FileType::matches_any_type(file_types, path)
                    && path.file_name() != source.path.file_name()
            };
            let names = siblings.iter().filter(is_candidate).filter_map(|path| path.file_name());
            candidates.add_words(CompletionKind::File, names.filter_map(|name| name.to_str()));
            prefix.trim_end_matches(|last| is_word_character(last) || matches!(last, '.' | '-'))
        };
        if FileType::Mas.matches_path(&source.path) {
            let is_xml = source.text.trim_start().starts_with('<');
            let attribute = prefix
                .rsplit_once(['"', '\''])
                .map(|(before, _)| before.trim_end().trim_end_matches('=').trim_end());
            if !is_xml || attribute.is_some_and(|name| name.ends_with("file")) {
                before = add_files(&[FileType::PROGRAMS, &[FileType::Prolog]].concat());
            } else {
                candidates.add_words(CompletionKind::Keyword, MAS_KEYWORDS.split_whitespace());
            }
        } else {
            let context = find_context(&source.path, document.language, before);
            if context == CompletionContext::Includes {
                before = add_files(document.language.get_include_types());
            }
            self.add_program_candidates(file, document, context, before, &mut candidates);
        }
        let completions = candidates
            .0
            .into_iter()
            .map(|((kind, text, _), detail)| CompletionCandidate { text, kind, detail });
        Some((Span::new(file, before.len()..prefix.len()), completions.collect()))
    }

    fn add_program_candidates(
        &self,
        file: FileId,
        document: &ParsedFile,
        context: CompletionContext,
        before: &str,
        candidates: &mut CandidateSet,
    ) {
        let systems = self.workspace.systems.iter();
        let modules =
            systems.flat_map(|system| system.modules.iter().map(move |module| (system, module)));
        let modules: Vec<_> = modules.filter(|(_, module)| module.files.contains(&file)).collect();
        match context {
            CompletionContext::FreeText => return,
            CompletionContext::Plans
                if add_system_candidates(&modules, before.trim_end(), candidates) =>
            {
                return;
            }
            CompletionContext::Plans | CompletionContext::Predicates => {
                for (_, module) in &modules {
                    self.add_name_candidates(module, context, candidates);
                }
                let variables = iter_preceding_variables(document, before);
                candidates.add_words(CompletionKind::Variable, variables);
            }
            CompletionContext::TopLevel | CompletionContext::Includes => {}
        }
        let is_two_apl = document.language == Language::TwoApl;
        if context == CompletionContext::Plans {
            let keywords = if is_two_apl { TWO_APL_KEYWORDS } else { THREE_APL_KEYWORDS };
            candidates.add_words(CompletionKind::Keyword, keywords.split_whitespace());
        }
        if before.rsplit('\n').next().is_some_and(|line| line.trim().is_empty()) {
            let format_header =
                |word: &str| if is_two_apl { word.replace('-', "") + ":" } else { word.to_owned() };
            let headers = syntax::list_header_keywords(document.language).into_iter();
            candidates.add_words(CompletionKind::Keyword, headers.map(format_header));
        }
    }

    fn add_name_candidates(
        &self,
        module: &AnalyzedModule,
        context: CompletionContext,
        candidates: &mut CandidateSet,
    ) {
        for occurrence in self.workspace.iter_occurrences(module) {
            let name = occurrence.functor.name.as_str();
            let is_known = occurrence.provides_name()
                || matches!(occurrence.role, NameRole::PgRuleHead | NameRole::NamesGoal);
            let is_allowed =
                occurrence.kind == NameKind::Predicate || context == CompletionContext::Plans;
            if is_known && is_allowed && name.chars().all(is_word_character) {
                let kind = CompletionKind::Name(occurrence.kind);
                let key = (kind, name.to_owned(), occurrence.functor.arity);
                candidates.0.entry(key).or_insert_with(|| match occurrence.kind {
                    NameKind::Predicate => occurrence.functor.to_string(),
                    NameKind::Update => {
                        self.summarize_span(self.workspace.get_item(occurrence).span)
                    }
                    _ => self.summarize_span(occurrence.location.enclosing_span),
                });
            }
        }
    }
}

fn find_context(path: &Path, language: Language, before: &str) -> CompletionContext {
    match syntax::find_completion_context(language, before) {
        CompletionContext::TopLevel if FileType::Prolog.matches_path(path) => {
            CompletionContext::Predicates
        }
        context => context,
    }
}

/// Adds environments, actions or agents after `@`, `@environment(` or `send(`. Returns whether all
/// other candidates are excluded.
fn add_system_candidates(
    modules: &[(&AnalyzedSystem, &AnalyzedModule)],
    before: &str,
    candidates: &mut CandidateSet,
) -> bool {
    let call = before.strip_suffix('(').map(str::trim_end).unwrap_or_default();
    let (before_name, name) = call.split_at(call.trim_end_matches(is_word_character).len());
    for (mas, module) in
        modules.iter().filter_map(|(system, module)| Some((system.mas.as_ref()?, module)))
    {
        if before.ends_with('@') || name == "Java" {
            let names = mas.environments.iter().map(|environment| &environment.name.value);
            candidates.add_words(CompletionKind::Name(NameKind::Environment), names);
        } else if before_name.ends_with('@') {
            let actions = find_environment(mas, module, Symbol::new(name))
                .and_then(|environment| find_built_in_actions(environment, std::iter::empty()));
            for (action, arity) in actions.unwrap_or_default() {
                let key = (CompletionKind::Action, action.to_string(), *arity);
                candidates.0.insert(key, format!("{action}/{arity}"));
            }
        } else if name.eq_ignore_ascii_case("send") {
            let names = mas.agents.iter().map(get_first_agent_name);
            candidates.add_words(CompletionKind::Name(NameKind::Agent), names);
        }
    }
    before.ends_with('@') || before_name.ends_with('@')
}

/// Scans the text of the current item for variables, because the item may not have parsed.
fn iter_preceding_variables<'a>(
    document: &ParsedFile,
    before: &'a str,
) -> impl Iterator<Item = &'a str> {
    let ends = document.symbols.items.iter().map(|item| item.span.end as usize);
    let start = ends.filter(|end| *end < before.trim_end().len()).max().unwrap_or(0);
    syntax::iter_variable_names(before.get(start..).unwrap_or_default())
}
