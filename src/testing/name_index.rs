//! The names that a program uses, for finding the misspelled names of a test file.
//!
//! A name that the program never uses is not an error by itself, since a test may forbid something
//! that the program never does. It is an error if the program has a similar name or another
//! arity for the name.

use std::collections::{BTreeMap, BTreeSet};

use crate::agent::{Event, Trigger};
use crate::beliefs::BeliefBase;
use crate::diagnostic::{Diagnostic, Span, compute_edit_distance};
use crate::program::Program;
use crate::syntax::{self, AstQuery, AstStepKind};
use crate::term::{Functor, Term};

/// Larger terms of a run are not indexed, so that updating a long list stays O(1).
const MAX_OBSERVED_TERM_SIZE: u32 = 256;

/// The name and arity of a term. Unlike a `Functor`, it interns nothing.
type Signature<'a> = (&'a str, usize);

/// Where a program or a test file uses a term.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TermUsage {
    /// Anywhere in a belief or a goal.
    Query,
    Printed,
    Action,
    Receiver,
    SentPerformative,
    SentContent,
    // The remaining usages are test inputs, which may have arbitrary data or a wrong arity.
    Sender,
    ReceivedPerformative,
    ReceivedContent,
    Event,
    Environment,
    Agent,
    Predicate,
}

#[derive(Default)]
pub(super) struct NameIndex {
    arities: BTreeMap<String, BTreeSet<usize>>,
    terms: BTreeMap<TermUsage, Vec<Term>>,
    /// The names that the test declares as intended, which are never reported.
    pub(super) distinct_names: BTreeSet<String>,
}

impl NameIndex {
    pub(super) fn add_program(&mut self, program: &Program) {
        self.add_beliefs(program.get_beliefs());
        for (_, file) in program.get_files() {
            let tests = file.goal_rules.iter().flat_map(|rule| &rule.test).map(|part| &part.query);
            let queries = (file.updates.iter().map(|update| &update.precondition))
                .chain(file.pg_rules.iter().flat_map(|rule| rule.head.iter().chain([&rule.guard])))
                .chain(file.pc_rules.iter().map(|rule| &rule.guard))
                .chain(file.pr_rules.iter().map(|rule| &rule.guard))
                .chain(tests);
            let effects = file.updates.iter().flat_map(|update| &update.postcondition);
            let atoms = (queries.flat_map(AstQuery::collect_literals))
                .chain(effects.map(|effect| &effect.atom))
                .chain(file.goals.iter().flatten())
                .chain(file.goal_rules.iter().flat_map(|rule| &rule.goal))
                .chain(file.pc_rules.iter().map(|rule| &rule.head));
            atoms.for_each(|atom| self.add_names(&atom.value));
        }
        for step in iter_steps(program) {
            step.with_plans([]).visit_terms(&mut |term| self.add_names(term));
            match step {
                AstStepKind::Print(term) => self.add_use(TermUsage::Printed, term),
                AstStepKind::Send([receiver, performative, .., content]) => {
                    self.add_use(TermUsage::Receiver, receiver);
                    self.add_use(TermUsage::SentPerformative, performative);
                    self.add_use(TermUsage::SentContent, content);
                }
                AstStepKind::Call(call)
                    if let Some(("broadcast", [performative, content])) = call.parts() =>
                {
                    self.add_use(TermUsage::SentPerformative, performative);
                    self.add_use(TermUsage::SentContent, content);
                }
                AstStepKind::External { environment, action, .. } => {
                    self.add_use(TermUsage::Environment, &Term::from(*environment));
                    self.add_use(TermUsage::Action, action);
                }
                _ => {}
            }
        }
    }

    pub(super) fn add_beliefs(&mut self, beliefs: &BeliefBase) {
        for predicate in beliefs.iter_predicates() {
            self.add_use(TermUsage::Predicate, &build_general_term(predicate));
        }
        for entry in beliefs.iter_tables().flat_map(|(_, table)| table.iter()) {
            let (head, body) = entry.clause.get_head_and_body();
            self.add_names(head);
            self.add_names(body);
        }
    }

    /// Adds the names that an agent receives or computes at run time.
    pub(super) fn add_event(&mut self, event: &Event) {
        let terms = match event {
            Event::BeliefAdded { clause: term, .. }
            | Event::BeliefRemoved(term)
            | Event::Answered { result: term, .. } => std::slice::from_ref(term),
            Event::GoalAdopted { goal, .. } => goal.get_atoms(),
            Event::Delivered(trigger) => match &**trigger {
                Trigger::Message(message) => &message.0[..],
                Trigger::Event(event) => &event[..],
            },
            _ => return,
        };
        let small = terms.iter().filter(|term| term.size() <= MAX_OBSERVED_TERM_SIZE);
        small.flat_map(iter_subterms).for_each(|term| self.add_signature(term));
    }

    pub(super) fn merge_names(&mut self, other: &NameIndex) {
        for (name, arities) in &other.arities {
            self.arities.entry(name.clone()).or_default().extend(arities);
        }
    }

    pub(super) fn add_use(&mut self, usage: TermUsage, term: &Term) {
        self.add_signature(term);
        self.terms.entry(usage).or_default().push(term.clone());
    }

    fn add_names(&mut self, term: &Term) {
        for term in iter_subterms(term) {
            self.add_signature(term);
            match term.parts() {
                Some(
                    ("message", [sender, performative, _, _, content])
                    | ("received", [sender, performative, content]),
                ) => {
                    self.add_use(TermUsage::Sender, sender);
                    self.add_use(TermUsage::ReceivedPerformative, performative);
                    self.add_use(TermUsage::ReceivedContent, content);
                }
                Some(("event", [event, environment])) => {
                    self.add_use(TermUsage::Event, event);
                    if environment.is_ground() {
                        self.add_use(TermUsage::Environment, environment);
                    }
                }
                _ => {}
            }
        }
    }

    fn add_signature(&mut self, term: &Term) {
        if let Some(signature @ (name, arity)) = get_signature(term)
            && !self.contains_signature(signature)
        {
            self.arities.entry(name.into()).or_default().insert(arity);
        }
    }

    pub(super) fn contains_signature(&self, (name, arity): Signature<'_>) -> bool {
        self.arities.get(name).is_some_and(|arities| arities.contains(&arity))
    }

    /// Returns an error at `span` for the first misspelled name in `pattern`. Each subterm is
    /// compared with the terms that the program has at the same position for `usage`. If one of
    /// those is a variable, the subterm is compared with all names of the program.
    pub(super) fn check_pattern(
        &self,
        usage: TermUsage,
        pattern: &Term,
        span: Span,
    ) -> Option<Diagnostic> {
        let is_input = usage >= TermUsage::Sender;
        let uses = Vec::from_iter(self.terms.get(&usage).into_iter().flatten());
        let mut pending = vec![(pattern, uses, usage == TermUsage::Query)];
        while let Some((term, uses, is_below_variable)) = pending.pop() {
            let Some(signature @ (name, arity)) = get_signature(term) else { continue };
            let has_variable =
                is_below_variable || uses.iter().any(|used| matches!(used, Term::Variable(_)));
            if has_variable && is_input {
                continue;
            }
            let (matching, others): (Vec<&Term>, Vec<&Term>) =
                uses.into_iter().partition(|used| get_signature(used) == Some(signature));
            let is_known = self.contains_signature(signature);
            let at_position = others.into_iter().filter_map(get_signature);
            let anywhere = (self.arities.iter().filter(|_| has_variable && !is_known))
                .flat_map(|(other, arities)| arities.iter().map(|arity| (other.as_str(), *arity)))
                .filter(|other| other.0 == name || other.1 == arity);
            let similar = at_position.chain(anywhere).filter(|(other, _)| match *other == name {
                true => !is_input && !(is_known && has_variable),
                false => !is_known && is_similar(signature, other),
            });
            if matching.is_empty()
                && name.contains(char::is_alphabetic)
                && !self.distinct_names.contains(name)
                && let Some(expected) =
                    similar.min_by_key(|other| (compute_edit_distance(name, other.0), *other))
            {
                return Some(describe_misspelling(signature, expected).with_label(span, ""));
            }
            for (index, argument) in term.arguments().iter().enumerate().rev() {
                let uses = matching.iter().map(|used| &used.arguments()[index]).collect();
                pending.push((argument, uses, has_variable));
            }
        }
        None
    }
}

fn describe_misspelling(found: Signature<'_>, expected: Signature<'_>) -> Diagnostic {
    let (has_arguments, name) = (found.1 + expected.1 > 0, serde_json::Value::from(found.0));
    let [found, expected] = [found, expected].map(|(name, arity)| match Term::atom(name) {
        name if has_arguments => format!("{name}/{arity}"),
        name => name.to_string(),
    });
    Diagnostic::new_error("expectation", format!("the program never uses `{found}` here"))
        .with_help(format!("the program uses `{expected}`; if `{found}` is intended, add {name} to `distinct_names`"))
}

/// Whether `name` is more likely a typo for `other` than a distinct name. Members of a series
/// (`room1`, `room_a`, `roomA`) and opposites (`lock`, `unlock`) are distinct names.
fn is_similar((name, arity): Signature<'_>, other: &str) -> bool {
    let is_series = !name.matches(char::is_numeric).eq(other.matches(char::is_numeric))
        || name.strip_suffix(char::is_uppercase).is_some_and(|stem| {
            !stem.ends_with(char::is_uppercase)
                && other.strip_suffix(char::is_uppercase) == Some(stem)
        });
    let (name, other) = (name.to_lowercase(), other.to_lowercase());
    let distance = compute_edit_distance(&name, &other);
    if is_series || distance > 2 {
        return false;
    }
    let (left, right) =
        (list_unshared_letters(&name, &other), list_unshared_letters(&other, &name));
    match (distance, left.len().max(right.len())) {
        (0, _) | (1, 0 | 6..) => true,
        (1, 1 | 2) => false,
        (1, _) => !are_distinct_short_words(&left, &right, arity),
        (_, length) => length >= 6 && name.chars().next() == other.chars().next(),
    }
}

/// Returns the letters of the words of `text` that `other` lacks.
fn list_unshared_letters(text: &str, other: &str) -> Vec<char> {
    let is_separator = |character: char| !character.is_alphanumeric();
    let is_unshared = |word: &&str| other.split(is_separator).all(|shared| shared != *word);
    text.split(is_separator).filter(is_unshared).flat_map(str::chars).collect()
}

/// Whether one edit probably gives another word: a different initial (`done`, `none`), or a
/// substitution in a constant of three letters (`car`, `cat`). A transposition is always a typo.
fn are_distinct_short_words(left: &[char], right: &[char], arity: usize) -> bool {
    let is_same_length = left.len() == right.len();
    let is_transposed =
        is_same_length && left.iter().zip(right).filter(|(a, b)| a != b).count() > 1;
    !is_transposed
        && (left.first() != right.first() || arity == 0 && is_same_length && left.len() == 3)
}

/// The term with `functor` and a distinct variable for each argument.
pub(super) fn build_general_term(functor: Functor) -> Term {
    Term::compound(functor.name, (0..functor.arity as u32).map(Term::Variable))
}

fn get_signature(term: &Term) -> Option<Signature<'_>> {
    term.parts().map(|(name, arguments)| (name, arguments.len()))
}

fn iter_subterms(term: &Term) -> impl Iterator<Item = &Term> {
    let mut pending = vec![term];
    std::iter::from_fn(move || pending.pop().inspect(|term| pending.extend(term.arguments())))
}

/// Every step of the plans and rule bodies of `program`, nested steps included.
pub(super) fn iter_steps(program: &Program) -> impl Iterator<Item = &AstStepKind> {
    let bodies = program.get_files().iter().flat_map(|(_, file)| {
        (file.plans.iter().map(|plan| &plan.body))
            .chain(file.pg_rules.iter().map(|rule| &rule.body))
            .chain(file.pc_rules.iter().map(|rule| &rule.body))
            .chain(file.pr_rules.iter().map(|rule| &rule.body))
    });
    let mut pending: Vec<&syntax::AstStep> = bodies.flatten().collect();
    std::iter::from_fn(move || {
        let step = &pending.pop()?.value;
        pending.extend(step.get_nested_plans().into_iter().flatten());
        Some(step)
    })
}
