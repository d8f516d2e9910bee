//! The user's changes. Each is applied between rounds, so a partly executed round is finished
//! first. A change replaces all later rounds and changes until it is undone.

use super::explain::Explainer;
use super::{DebugError, Debugger, ExecutionState, Explanation, Pause, forward_records};
use crate::agent::{Envelope, Event, Message};
use crate::cycle::Cycle;
use crate::diagnostic::SourceMap;
use crate::runtime::attach_abort_reason;
use crate::syntax::parse_plan;
use crate::system::{Observer, Record};
use crate::term::{Symbol, Term};

/// The default sender of a message, and the default source of an event.
const USER: &str = "user";
/// Once a change has this many records, further `Event::Acted` events are not recorded.
const MAX_RECORDED_ACTIONS: usize = 100_000;

/// The result of [`Debugger::do_plan`].
#[derive(Clone, Debug)]
pub enum UserPlanResult {
    /// The plan ran to its end.
    Finished,
    /// The plan waits or exceeded the step limit, and stays in the plan base under this number.
    Pending(u64),
    /// The plan got stuck and was discarded. The effects of its executed steps remain.
    Stuck(Box<Explanation>),
}

impl Debugger {
    /// Executes the plan `text` in `module` immediately, with the module's rules.
    pub fn do_plan(
        &mut self,
        module: &str,
        text: &str,
        observer: &mut dyn Observer,
    ) -> Result<UserPlanResult, DebugError> {
        let file = self.register_input(text);
        let plan = parse_plan(self.module(module)?.1.get_program().get_language(), file, text)?;
        let mut result =
            self.apply_change(format!("{module}: do {text}"), observer, |debugger, records| {
                let agent = debugger.module(module)?.0;
                let number = debugger.system.run_plan((agent, module), &plan, records)?;
                let Some(number) = number else { return Ok(UserPlanResult::Finished) };
                debugger.system.wake_agent(agent);
                let target = debugger.module(module)?.1;
                let explanation = match target.get_plan(number) {
                    None => return Ok(UserPlanResult::Finished),
                    Some(plan) if plan.get_failure().is_none() => {
                        return Ok(UserPlanResult::Pending(number));
                    }
                    Some(_) => {
                        Explainer::new(&debugger.system, agent, target).explain_plan_number(number)
                    }
                };
                debugger.system.discard_plan((agent, module), number);
                Ok(explanation.map_or(UserPlanResult::Finished, |explanation| {
                    UserPlanResult::Stuck(Box::new(explanation))
                }))
            })?;
        if let UserPlanResult::Stuck(explanation) = &mut result {
            self.add_history(std::slice::from_mut(explanation));
        }
        Ok(result)
    }

    /// Sends `module` the message `text`: `performative, content`, optionally preceded by a sender.
    /// With a sender, a language and an ontology may precede the content.
    pub fn send(
        &mut self,
        module: &str,
        text: &str,
        observer: &mut dyn Observer,
    ) -> Result<Message, DebugError> {
        let user = Symbol::new(USER).into();
        let message = match &self.read_ground_terms(module, text)?[..] {
            [performative, content] => Message::new(user, performative.clone(), content.clone()),
            [Term::Atom(sender), performative, content] => {
                Message::new(sender.clone(), performative.clone(), content.clone())
            }
            parts => Message(
                <&[Term; 5]>::try_from(parts).map_err(|_| DebugError::InvalidMessage)?.clone(),
            ),
        };
        self.apply_change(format!("{module}: send {text}"), observer, |debugger, _| {
            let receiver = Term::atom(module);
            let envelope = Envelope { receiver, message: message.clone(), loss_span: None };
            debugger.system.post_message(envelope);
            Ok(message)
        })
    }

    /// Queues `event` or `event, environment` for `module`. The default is its first environment.
    pub fn raise(
        &mut self,
        module: &str,
        text: &str,
        observer: &mut dyn Observer,
    ) -> Result<[Term; 2], DebugError> {
        let environment = self.system.get_template(self.module(module)?.0).environments.first();
        let environment = environment.and_then(|id| self.system.environments().nth(id.0));
        let source = environment.map_or(Symbol::new(USER), |(name, _)| name);
        let event = match &self.read_ground_terms(module, text)?[..] {
            [event] => [event.clone(), source.into()],
            [event, source] => [event.clone(), source.clone()],
            _ => return Err(DebugError::InvalidEvent),
        };
        self.apply_change(format!("{module}: event {text}"), observer, |debugger, _| {
            let agent = debugger.module(module)?.0;
            debugger.system.queue_event((agent, module), event.clone());
            debugger.system.wake_agent(agent);
            Ok(event)
        })
    }

    /// Edits an environment, as with `add(bomb, 3, 4)`. Its events arrive in the next round.
    pub fn edit(
        &mut self,
        name: &str,
        edit: &Term,
        observer: &mut dyn Observer,
    ) -> Result<(), DebugError> {
        let id = self
            .system
            .find_environment(name)
            .ok_or_else(|| DebugError::UnknownEnvironment(name.into()))?;
        self.apply_change(format!("{name}: edit {edit}"), observer, |debugger, _| {
            debugger
                .system
                .edit_environment(id, edit)
                .map_err(|error| DebugError::Environment(error.to_string()))
        })
    }

    /// Sets the deliberation cycle of every agent, from the next round on.
    pub fn set_cycle(
        &mut self,
        cycle: &Cycle,
        observer: &mut dyn Observer,
    ) -> Result<(), DebugError> {
        self.apply_change(format!("cycle {}", cycle.name), observer, |debugger, _| {
            debugger.system.set_cycle(cycle);
            Ok(())
        })
    }

    /// Returns the description of each change, with the round after which it was made. A change
    /// later than the current round is reapplied when its round is reached.
    pub fn changes(&self) -> impl Iterator<Item = (u64, &str)> {
        let changes = self.timeline.get_changes().iter();
        changes.flat_map(|(round, set)| set.descriptions.iter().map(|text| (*round, text.as_str())))
    }

    /// Rewinds to the latest round that has changes, and removes them. Returns their descriptions.
    pub fn undo(&mut self) -> Result<Vec<String>, DebugError> {
        let (round, descriptions) =
            self.timeline.undo_changes(self.round).ok_or(DebugError::NothingToUndo)?;
        self.rewind_to_round(round);
        Ok(descriptions)
    }

    /// Returns whether the latest changes replaced later ones, which [`Debugger::undo`] restores.
    pub(crate) fn has_replaced_changes(&self) -> bool {
        self.timeline.has_replaced_changes()
    }

    fn read_ground_terms(&mut self, module: &str, text: &str) -> Result<Vec<Term>, DebugError> {
        let (mut rest, mut terms) = (self.read_term(module, text)?, Vec::new());
        if !rest.is_ground() {
            return Err(DebugError::NotGround);
        }
        while let Some([first, others]) = rest.as_compound(Symbol::COMMA).cloned() {
            terms.push(first);
            rest = others;
        }
        terms.push(rest);
        Ok(terms)
    }

    /// Calls `apply` atomically: on an error, the state is rewound.
    pub(super) fn apply_change<T>(
        &mut self,
        description: String,
        observer: &mut dyn Observer,
        apply: impl FnOnce(&mut Debugger, &mut ChangeRecorder) -> Result<T, DebugError>,
    ) -> Result<T, DebugError> {
        if self.is_inside_round()
            && let Pause::Aborted(_) = self.run_to(self.round + 1, observer)
        {
            self.rewind_to_round(self.round);
        }
        let mut recorder = ChangeRecorder(Vec::new());
        let result = apply(self, &mut recorder).map_err(|error| match error {
            DebugError::Halted(halt) => attach_abort_reason(&self.system, halt).into(),
            error => error,
        });
        let result = result.inspect_err(|_| self.rewind_to_round(self.round))?;
        forward_records(&recorder.0, self.files(), observer);
        self.commit_change(Some(description), recorder.0);
        Ok(result)
    }

    pub(super) fn commit_change(&mut self, description: Option<String>, records: Vec<Record>) {
        self.timeline.record_change(&mut self.system, description, records);
        self.state = ExecutionState::BetweenRounds { is_idle: self.system.is_halted() };
    }
}

/// Records the events of a change by the user.
pub(super) struct ChangeRecorder(Vec<Record>);

impl Observer for ChangeRecorder {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        if self.0.len() < MAX_RECORDED_ACTIONS || !matches!(record.event, Event::Acted { .. }) {
            self.0.push(record.clone());
        }
    }
}
