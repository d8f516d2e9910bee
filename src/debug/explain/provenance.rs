//! Adds to explanations the round and the step in which each fact or goal was added or removed.

use super::pg_rules::may_contain;
use super::program_text::find_enclosing_rule;
use super::{ChangeSource, Explanation, Finding, HistorySubject, can_unify};
use crate::agent::{Event, Module};
use crate::debug::Debugger;
use crate::debug::view::{abbreviate_text, format_goal, format_term, iter_modules};
use crate::syntax::AstStepKind;
use crate::system::Record;
use crate::term::{Atom, Functor, Symbol, Term};

/// The number of rounds in the first search window. Each later window is four times as long.
const INITIAL_WINDOW_ROUNDS: u64 = 1024;

/// The event that added or removed a fact or goal.
struct Provenance {
    record: Record,
    /// The preceding transition of the same agent in the same round.
    cause: Option<Event>,
    is_user_change: bool,
}

impl Debugger {
    /// Adds the provenance of each `subject` in `explanations` as its first reason.
    pub(in crate::debug) fn add_history(&mut self, explanations: &mut [Explanation]) {
        let mut subjects = Vec::new();
        visit_subjects(explanations, &mut |explanation| {
            subjects.extend(explanation.subject.clone())
        });
        let (origins, is_complete) = self.find_origins(&subjects);
        let mut origins = origins.into_iter();
        visit_subjects(explanations, &mut |explanation| {
            let origin = origins.next().flatten();
            let is_complete = is_complete && origin.is_none();
            let description = origin.and_then(|origin| self.describe_origin(&origin));
            let initial = |span| {
                is_complete.then(|| Explanation { span, ..Finding::InitiallyPresent.into() })
            };
            let description = description.or_else(|| match explanation.subject.take()?.1 {
                HistorySubject::Fact(_, span) => initial(span),
                HistorySubject::Goal(_) => initial(None),
                HistorySubject::MissingFact(_) | HistorySubject::MissingGoal(_) => None,
            });
            explanation.because.splice(0..0, description);
        });
    }

    /// Searches backwards for the latest event of each of `subjects`. Also returns whether the
    /// search completed without an interrupt.
    fn find_origins(
        &mut self,
        subjects: &[(Atom, HistorySubject)],
    ) -> (Vec<Option<Provenance>>, bool) {
        let mut origins: Vec<Option<Provenance>> = subjects.iter().map(|_| None).collect();
        let (mut next_end, mut window) = (Some(self.round() + 1), INITIAL_WINDOW_ROUNDS);
        while let Some(end) = next_end {
            let unresolved: Vec<usize> =
                (0..origins.len()).filter(|index| origins[*index].is_none()).collect();
            if unresolved.is_empty() {
                break;
            }
            let (start, mut last_transition) = (end.saturating_sub(window), None::<Record>);
            let is_complete = self.history(start..=end, &mut |record, is_user_change| {
                if is_transition(&record.event) {
                    last_transition = Some(record.clone());
                }
                let is_affected = |index: &&usize| {
                    subjects[**index].0 == record.module
                        && subjects[**index].1.matches_event(&record.event)
                };
                for index in unresolved.iter().filter(is_affected) {
                    let cause = last_transition
                        .as_ref()
                        .filter(|other| (other.round, other.agent) == (record.round, record.agent));
                    origins[*index] = Some(Provenance {
                        record: record.clone(),
                        cause: cause.map(|other| other.event.clone()),
                        is_user_change,
                    });
                }
            });
            if !is_complete {
                unresolved.into_iter().for_each(|index| origins[index] = None);
                return (origins, false);
            }
            (next_end, window) = (start.checked_sub(1), window.saturating_mul(4));
        }
        (origins, true)
    }

    fn describe_origin(
        &self,
        Provenance { record, cause, is_user_change }: &Provenance,
    ) -> Option<Explanation> {
        let module = self.module(record.module.as_str()).ok()?.1;
        let (verb, subject) = match &record.event {
            Event::BeliefAdded { clause: fact, .. } => ("added", format_term(module, fact, &[])),
            Event::BeliefRemoved(fact) => ("removed", format_term(module, fact, &[])),
            Event::GoalAdopted { goal, .. } => ("adopted", format_goal(module, goal)),
            Event::GoalDropped(goal) => ("dropped", format_goal(module, goal)),
            Event::GoalAchieved(goal) => ("achieved", format_goal(module, goal)),
            _ => return None,
        };
        let (round, subject) = (record.round, abbreviate_text(subject));
        if *is_user_change {
            return Some(Finding::ChangedByUser { subject, verb, round }.into());
        }
        let describe_change =
            |source| Finding::Changed { subject: subject.clone(), verb, round, by: source };
        Some(match (cause, &record.event) {
            (Some(Event::Acted { plan, step }), event)
                if can_cause_event(step.get_syntax(), event, module) =>
            {
                let mut modules = iter_modules(self.system().agent(record.agent));
                let rule = modules
                    .find_map(|module| find_enclosing_rule(module.get_program(), step.get_span()));
                let source =
                    ChangeSource::Step { step: abbreviate_text(step.to_string()), plan: *plan };
                describe_change(Some(source))
                    .with_span(step.get_span())
                    .with_reasons(rule.map(|(rule, span)| Finding::InRule { rule }.with_span(span)))
            }
            (
                Some(Event::GoalRuleApplied { span, .. }),
                Event::GoalAdopted { .. } | Event::GoalDropped(_),
            ) => describe_change(Some(ChangeSource::GoalRule)).with_span(*span),
            (Some(Event::Taken { .. }), Event::BeliefAdded { .. })
                if module.get_program().get_dialect().stores_triggers_as_beliefs =>
            {
                describe_change(Some(ChangeSource::Trigger)).into()
            }
            (_, Event::BeliefAdded { .. } | Event::BeliefRemoved(_)) => {
                describe_change(Some(ChangeSource::Query)).into()
            }
            _ => describe_change(None).into(),
        })
    }
}

fn is_transition(event: &Event) -> bool {
    matches!(
        event,
        Event::Acted { .. }
            | Event::Failed { .. }
            | Event::Taken { .. }
            | Event::PlanCreated { .. }
            | Event::PlanRevised { .. }
            | Event::GoalRuleApplied { .. }
    )
}

/// Returns whether `step` can have caused `event`, rather than a guard evaluated after `step`.
fn can_cause_event(step: &AstStepKind, event: &Event, module: &Module) -> bool {
    let (Event::BeliefAdded { clause: fact, .. } | Event::BeliefRemoved(fact)) = event else {
        return matches!(step, AstStepKind::Goal { .. }) || matches!(event, Event::GoalAchieved(_));
    };
    // Adding `b` removes `~b`, and the reverse.
    let is_negation = |functor: Functor| functor.name == Symbol::TILDE;
    let affects_fact = |target: Functor| {
        fact.functor()
            .is_some_and(|functor| functor == target || is_negation(functor) || is_negation(target))
    };
    let affects_atom = |atom: &Term| atom.functor().is_some_and(affects_fact);
    match step {
        AstStepKind::Add(atom) | AstStepKind::Remove(atom) => affects_atom(atom),
        AstStepKind::UpdateBeliefs(_, effects) => {
            effects.iter().any(|effect| affects_atom(&effect.atom.value))
        }
        AstStepKind::Update(call) => {
            let updates =
                call.functor().and_then(|functor| module.get_program().updates.get(&functor));
            let mut effects =
                updates.into_iter().flatten().flat_map(|update| &update.postcondition);
            effects.any(|effect| affects_fact(effect.predicate.functor))
        }
        AstStepKind::Send(_) => fact.functor().is_some_and(|functor| functor.name == Symbol::SENT),
        step => step.get_test().is_some(),
    }
}

impl HistorySubject {
    fn matches_event(&self, event: &Event) -> bool {
        match (self, event) {
            (HistorySubject::Fact(fact, _), Event::BeliefAdded { clause: added, .. }) => {
                fact == added
            }
            (HistorySubject::MissingFact(pattern), Event::BeliefRemoved(fact)) => {
                pattern.functor() == fact.functor() && can_unify(pattern, fact)
            }
            (HistorySubject::Goal(goal), Event::GoalAdopted { goal: adopted, .. }) => {
                goal.has_exact_atoms(adopted.get_atoms())
            }
            (
                HistorySubject::MissingGoal(atoms),
                Event::GoalDropped(goal) | Event::GoalAchieved(goal),
            ) => may_contain(goal, atoms),
            _ => false,
        }
    }
}

/// Visits the explanations that have a `subject`, in post-order.
fn visit_subjects(explanations: &mut [Explanation], visit: &mut dyn FnMut(&mut Explanation)) {
    for explanation in explanations {
        visit_subjects(&mut explanation.because, visit);
        if explanation.subject.is_some() {
            visit(explanation);
        }
    }
}
