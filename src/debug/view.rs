//! Formats a module's state for the REPL and the inspector.

use std::path::Path;

use super::explain::can_unify;
use crate::agent::{Event, Goal, Module, Plan};
use crate::beliefs::{IndexKey, StoredClause};
use crate::diagnostic::{FileId, SourceFile, SourceMap, Span, truncate_text};
use crate::syntax::{AstStepKind, Printer};
use crate::term::{Symbol, Term, TermWriter, WriteStyle};

/// The source map path of text that the user entered.
pub(super) const INPUT_PATH: &str = "<input>";
/// The maximum number of characters of a term or step inside a sentence.
const MAX_TEXT_LENGTH: usize = 120;
/// The highest operator priority that needs no parentheses between commas.
const ARGUMENT_PRIORITY: u16 = 999;

/// A line of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The 1-based line number.
    pub number: usize,
    /// The byte range of the line.
    pub span: Span,
}

impl SourceLine {
    /// Returns line `number` of `file`, if it exists.
    pub fn new(files: &SourceMap, file: FileId, number: usize) -> Option<SourceLine> {
        let source = files.file(file);
        let start = *source.get_line_starts().get(number.checked_sub(1)?)?;
        let end = source.get_line_starts().get(number).copied().unwrap_or(source.text.len() as u32);
        Some(SourceLine { number, span: Span { file, start, end } })
    }

    /// Returns the line on which `span` starts, or `None` if `span` is in user input.
    pub fn from_span(files: &SourceMap, span: Span) -> Option<SourceLine> {
        let location = (!is_user_input(files.file(span.file))).then(|| files.locate(span))?;
        SourceLine::new(files, span.file, location.line)
    }

    pub(super) fn contains_start(&self, span: Span) -> bool {
        span.file == self.span.file && self.span.to_range().contains(&(span.start as usize))
    }

    pub(super) fn overlaps_span(&self, span: Span) -> bool {
        span.file == self.span.file && span.start < self.span.end && self.span.start < span.end
    }
}

pub fn is_user_input(file: &SourceFile) -> bool {
    file.path == Path::new(INPUT_PATH)
}

/// Returns `path:line`, or `None` if `span` is in user input.
pub fn format_location(files: &SourceMap, span: Span) -> Option<String> {
    SourceLine::from_span(files, span)
        .map(|line| format!("{}:{}", files.file(span.file).path.display(), line.number))
}

/// Returns the span of the step or rule that `event` reports.
pub fn get_event_span(event: &Event) -> Option<Span> {
    match event {
        Event::Acted { step, .. }
        | Event::Failed { step, .. }
        | Event::Waiting { step, .. }
        | Event::TryFailed { step, .. } => Some(step.get_span()),
        Event::PlanCreated { span, .. }
        | Event::PlanRevised { span, .. }
        | Event::GoalRuleApplied { span, .. }
        | Event::Called { span, .. } => Some(*span),
        _ => None,
    }
}

/// Iterates over `root` and its descendants, in pre-order.
pub fn iter_modules(root: &Module) -> impl Iterator<Item = &Module> {
    let mut pending: smallvec::SmallVec<&Module, 4> = smallvec::SmallVec::from([root]);
    std::iter::from_fn(move || {
        let (module, old_length) = (pending.pop()?, pending.len());
        pending.extend(module.iter_children());
        pending[old_length..].reverse();
        Some(module)
    })
}

/// Iterates over the clauses of `module`. `pattern` selects by name if it is an atom, by functor
/// if it is `name/arity`, and otherwise by unification with the head.
pub fn iter_clauses<'m>(
    module: &'m Module,
    pattern: Option<&'m Term>,
) -> impl Iterator<Item = Term> + 'm {
    let (name, arity, head) = match pattern {
        None | Some(Term::Variable(_)) => (None, None, None),
        Some(Term::Atom(name)) => (Some(name.to_symbol()), None, None),
        Some(term) => match term.as_compound(Symbol::SLASH) {
            Some([Term::Atom(name), Term::Integer(arity)]) => {
                (Some(name.to_symbol()), Some(*arity as usize), None)
            }
            _ => {
                let name = term.functor().map(|functor| functor.name);
                (name, Some(term.arguments().len()), Some(term))
            }
        },
    };
    let tables = module.get_beliefs().iter_tables().filter(move |(functor, _)| {
        !module.get_beliefs().is_provided(*functor)
            && name.is_none_or(|name| name == functor.name)
            && arity.is_none_or(|arity| arity == functor.arity)
    });
    let key = head.map_or(IndexKey::ANY, |head| IndexKey::from_arguments(head.arguments()));
    let clauses = tables
        .flat_map(move |(_, table)| table.iter_candidates(key))
        .map(|(_, entry)| &entry.clause);
    clauses
        .filter(move |clause| head.is_none_or(|head| can_unify(head, clause.get_head())))
        .map(convert_clause)
}

/// Returns a fact, or `Head :- Body`.
pub(crate) fn convert_clause(clause: &StoredClause) -> Term {
    match clause {
        StoredClause::General(rule) if rule.body != Term::TRUE => {
            Term::compound(Symbol::NECK, [rule.head.clone(), rule.body.clone()])
        }
        _ => clause.get_head().clone(),
    }
}

/// Formats `clause` as Prolog text without a full stop. Variables are named `A`, `B` and so on.
pub fn format_clause(module: &Module, clause: &Term) -> String {
    let to_name =
        |number: u32| match char::from_u32('A' as u32 + number).filter(char::is_ascii_uppercase) {
            Some(letter) => Symbol::new(&letter.to_string()),
            None => Symbol::new(&format!("V{number}")),
        };
    let names: Vec<Symbol> = (0..clause.variable_count()).map(to_name).collect();
    let writer = create_writer(module, &names);
    let Some([head, body]) = clause.as_compound(Symbol::NECK) else {
        return writer.format_term(clause);
    };
    let (mut goals, mut rest) = (Vec::new(), body);
    while let Some([goal, others]) = rest.as_compound(Symbol::COMMA) {
        goals.push(writer.format_with_priority(goal, ARGUMENT_PRIORITY));
        rest = others;
    }
    goals.push(writer.format_with_priority(rest, ARGUMENT_PRIORITY));
    format!("{} :- {}", writer.format_term(head), goals.join(", "))
}

fn create_writer<'a>(module: &'a Module, names: &'a [Symbol]) -> TermWriter<'a> {
    let style = WriteStyle::Source { reserved: &[] };
    TermWriter { operators: module.get_program().get_operators(), names, style }
}

/// Formats a term, or the call of a belief update, truncated for use in a sentence.
pub fn format_term(module: &Module, term: &Term, names: &[Symbol]) -> String {
    let program = module.get_program();
    abbreviate_text(match term.functor().filter(|functor| program.updates.contains_key(functor)) {
        Some(_) => Printer { language: program.get_language(), names }
            .format_step(&AstStepKind::Update(term.clone())),
        None => create_writer(module, names).format_term(term),
    })
}

pub fn format_goal(module: &Module, goal: &Goal) -> String {
    let writer = create_writer(module, &[]);
    Vec::from_iter(goal.get_atoms().iter().map(|atom| writer.format_term(atom))).join(" and ")
}

pub fn abbreviate_text(text: String) -> String {
    truncate_text(text, MAX_TEXT_LENGTH)
}

/// The display form of a plan.
#[derive(Clone, Debug)]
pub struct PlanView {
    pub number: u64,
    /// The remaining steps.
    pub text: String,
    pub next_span: Option<Span>,
    /// The instance of the head of the PG-rule that created the plan.
    pub goal_instance: Option<String>,
    /// `suspended`, `stuck` or `waiting`; `None` if the plan can run.
    pub status: Option<&'static str>,
}

impl PlanView {
    pub fn new(module: &Module, plan: &Plan) -> PlanView {
        PlanView {
            number: plan.number(),
            text: module.format_plan(plan),
            next_span: module.get_next_step(plan).map(|step| step.get_span()),
            goal_instance: plan.get_goal_instance().map(|head| format_term(module, head, &[])),
            status: match plan.get_failure() {
                _ if module.is_suspended(plan) => Some("suspended"),
                Some(_) => Some("stuck"),
                None => module.is_plan_waiting(plan).then_some("waiting"),
            },
        }
    }
}
