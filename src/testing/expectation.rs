//! Parsing and checking the expectations of a test.

use super::fixture::{Fixture, parse_agent_term};
use super::name_index::iter_steps;
use super::test_file::TomlString;
use crate::agent::{Event, Message, Watchpoint};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::{AstStepKind, BuiltInProcedure, UserQuery, Variables};
use crate::system::{AgentId, Record, System};
use crate::term::{Bindings, Symbol, Term};

/// When a condition has to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    Finally,
    Always,
    Never,
    Within(u64),
}

impl Timing {
    pub(super) fn get_deadline(self) -> Option<u64> {
        if let Timing::Within(round) = self { Some(round) } else { None }
    }
}

pub(super) struct Expectation {
    pub(super) timing: Timing,
    pub(super) agent: AgentId,
    pub(super) span: Span,
    pub(super) condition: Condition,
}

pub(super) enum Condition {
    /// `watchpoint_index` is `None` until `add_watchpoint` is called.
    Query {
        query: UserQuery,
        variables: Variables,
        watchpoint_index: Option<usize>,
    },
    Effect {
        pattern: EffectPattern,
        has_occurred: bool,
    },
}

pub(super) enum EffectPattern {
    /// Matches a print of exactly `line`, or of an instance of `term`, which is `line` parsed.
    Printed {
        line: String,
        term: Option<Term>,
    },
    /// The receiver, the performative and the content.
    Sent([Term; 3]),
    Performed(Term),
}

impl<'a> Fixture<'a> {
    /// Returns the timing and the text of each expectation.
    pub(super) fn list_conditions(self) -> Result<Vec<(Timing, &'a TomlString)>, Diagnostic> {
        let test = self.test;
        let mut timed = vec![
            (Timing::Always, &test.always),
            (Timing::Never, &test.never),
            (Timing::Finally, &test.finally),
        ];
        for (key, texts) in &test.within {
            let help = "write `within.10 = \"...\"` for 10 rounds";
            let message = "the `within` key is not a number of rounds";
            let build_error =
                |_| self.source.locate_string(key).build_error(message).with_help(help);
            timed.push((Timing::Within(key.get_ref().parse().map_err(build_error)?), texts));
        }
        let conditions = timed
            .into_iter()
            .flat_map(|(timing, texts)| texts.0.iter().map(move |text| (timing, text)));
        Ok(conditions.collect())
    }

    /// Whether `text` refers to an agent that does not exist yet, but that `spawn` may create.
    pub(super) fn should_defer_condition(self, text: &'a TomlString, system: &System) -> bool {
        let is_spawn = |step: &AstStepKind| matches!(step, AstStepKind::Call(call) if call.functor().and_then(BuiltInProcedure::from_functor) == Some(BuiltInProcedure::Spawn));
        let is_named = self.test.agent.is_some()
            || self.source.locate_string(text).split_agent_name(system).is_err();
        is_named
            && self.resolve_subject(text, system).is_err()
            && system.agents().any(|(_, agent)| iter_steps(agent.get_program()).any(is_spawn))
    }

    pub(super) fn parse_expectation(
        self,
        timing: Timing,
        text: &'a TomlString,
        system: &System,
    ) -> Result<Expectation, Diagnostic> {
        let (agent, string) = self.resolve_subject(text, system)?;
        let operators = system.agent(agent).get_program().get_operators();
        let expect_effect = |pattern| Condition::Effect { pattern, has_occurred: false };
        let condition = if let Some(line) = string.strip_prefix("printed ") {
            // A capitalised word is text here, not a variable that matches every line.
            let term = (line.parse_term(&mut Vec::new(), operators).ok())
                .filter(|term| !matches!(term, Term::Variable(_)) || line.text == "_");
            expect_effect(EffectPattern::Printed { line: line.text.into(), term })
        } else if let Some(action) = string.strip_prefix("performed ") {
            expect_effect(EffectPattern::Performed(parse_agent_term(action, agent, system)?))
        } else if let Some(message) = string.strip_prefix("sent ") {
            let term = parse_agent_term(message, agent, system)?;
            let parts = Vec::from_iter(term.iter_conjuncts().cloned());
            let error =
                |_| message.build_error("expected a receiver, a performative and a content");
            expect_effect(EffectPattern::Sent(parts.try_into().map_err(error)?))
        } else {
            let (query, variables) = string.parse_query(operators)?;
            Condition::Query { query, variables, watchpoint_index: None }
        };
        Ok(Expectation { timing, agent, span: string.span, condition })
    }
}

impl Expectation {
    /// Makes the agent evaluate the query after each of its subsequent actions.
    pub(super) fn add_watchpoint(&mut self, system: &mut System) {
        if let Condition::Query { query, variables, watchpoint_index } = &mut self.condition {
            let awaits_solution = self.timing != Timing::Always;
            let watchpoint = Watchpoint::new(query, variables, self.span, awaits_solution);
            *watchpoint_index = Some(system.add_watchpoint(self.agent, watchpoint));
        }
    }

    pub(super) fn observe_record(&mut self, record: &Record) {
        if let Condition::Effect { pattern, has_occurred: has_occurred @ false } =
            &mut self.condition
        {
            *has_occurred = record.agent == self.agent && pattern.matches_event(&record.event);
        }
    }

    /// Whether the condition has ever been true; for `always`, whether it has ever been false.
    pub(super) fn is_decided(&self, system: &System) -> bool {
        match &self.condition {
            Condition::Effect { has_occurred, .. } => {
                *has_occurred != (self.timing == Timing::Always)
            }
            Condition::Query { .. } => self.get_solution(system).is_some(),
        }
    }

    fn get_solution<'a>(&self, system: &'a System) -> Option<&'a [Term]> {
        let Condition::Query { watchpoint_index, .. } = &self.condition else { return None };
        system.agent(self.agent).get_watchpoints()[(*watchpoint_index)?].get_hit_values()
    }

    /// Returns an error if the expectation is violated. `has_ended` is true after the run.
    pub(super) fn find_violation(&self, system: &System, has_ended: bool) -> Option<Diagnostic> {
        let round = system.round();
        let format_round =
            || if round == 0 { "at the start".into() } else { format!("in round {round}") };
        let (message, label) = match (self.timing, self.is_decided(system)) {
            (Timing::Always, true) => {
                ("this condition should always hold".into(), format!("false {}", format_round()))
            }
            (Timing::Never, true) => (
                "this condition should never hold".into(),
                format!("true {}{}", format_round(), self.format_bindings(system)),
            ),
            (Timing::Finally, false) if has_ended => (
                "this condition should hold in the final state".into(),
                format!("false after round {round}"),
            ),
            (Timing::Within(deadline), false) if has_ended || round >= deadline => (
                format!("this condition should hold by round {deadline}"),
                format!("false up to round {round}"),
            ),
            _ => return None,
        };
        Some(Diagnostic::new_error("expectation", message).with_label(self.span, label))
    }

    fn format_bindings(&self, system: &System) -> String {
        let (Condition::Query { variables, .. }, Some(values)) =
            (&self.condition, self.get_solution(system))
        else {
            return String::new();
        };
        let named = variables.iter().zip(values).filter(|(variable, value)| {
            !variable.name.as_str().starts_with('_') && !matches!(value, Term::Variable(_))
        });
        named.map(|(variable, value)| format!(", {} = {value}", variable.name.as_str())).collect()
    }
}

impl EffectPattern {
    fn matches_event(&self, event: &Event) -> bool {
        let matches_message = |pattern: &[Term; 3], receiver: &Term, message: &Message| {
            let actual =
                [receiver, message.get_performative(), message.get_content()].map(Term::clone);
            let [pattern, actual] =
                [pattern.clone(), actual].map(|parts| Term::compound(Symbol::TUPLE, parts));
            is_unifiable(&pattern, &actual)
        };
        match (self, event) {
            (Self::Printed { line, .. }, Event::Printed(actual)) => line == actual,
            (Self::Printed { term: Some(pattern), .. }, Event::Acted { step, .. })
                if let AstStepKind::Print(_) = step.get_syntax()
                    && let AstStepKind::Print(actual) = step.instantiate_syntax().0 =>
            {
                // An unbound variable is printed as `_`, so it must not unify with other terms.
                is_unifiable(pattern, &actual.substitute(&mut |_| Term::atom("_")))
            }
            (Self::Performed(pattern), Event::Acted { step, .. })
                if let AstStepKind::External { .. } = step.get_syntax()
                    && let AstStepKind::External { action, .. } = step.instantiate_syntax().0 =>
            {
                is_unifiable(pattern, &action)
            }
            (Self::Sent(pattern), Event::Sent(envelope)) => {
                matches_message(pattern, &envelope.receiver, &envelope.message)
            }
            (Self::Sent(pattern @ [receiver, ..]), Event::Broadcast(message)) => {
                let receiver = if receiver.is_ground() { receiver } else { &Term::atom("all") };
                matches_message(pattern, receiver, message)
            }
            _ => false,
        }
    }
}

pub(super) fn build_violation(message: impl ToString, span: Span) -> Diagnostic {
    Diagnostic::new_error("expectation", message).with_label(span, "")
}

/// Whether two terms that share no variables unify.
pub(super) fn is_unifiable(pattern: &Term, actual: &Term) -> bool {
    let mut bindings = Bindings::default();
    let pattern = bindings.attach_term(pattern);
    bindings.can_unify(&pattern, actual)
}
