//! The initial system of a test, and its scheduled inputs.

use std::collections::BTreeMap;

use super::mock_environment::MockEnvironment;
use super::spanned_string::{SpannedString, TestSource};
use super::test_file::{TestDefinition, TomlString};
use crate::agent::{Envelope, Message};
use crate::beliefs::{InsertPosition, split_clause};
use crate::diagnostic::Diagnostic;
use crate::runtime::{Project, Setup};
use crate::system::{AgentId, EnvironmentId, System};
use crate::term::{Atom, Bindings, Term};

pub(super) enum TestInput {
    Message(Envelope),
    Event(EnvironmentId, AgentId, Term),
}

/// A test definition with its source file.
#[derive(Clone, Copy)]
pub(super) struct Fixture<'a> {
    pub(super) test: &'a TestDefinition,
    pub(super) source: TestSource<'a>,
}

impl<'a> Fixture<'a> {
    /// Starts a system in which the test's mock environments replace the real ones.
    pub(super) fn start_system(
        self,
        project: &Project,
        setup: &Setup,
    ) -> Result<System, Vec<Diagnostic>> {
        let (mut mocked, mut scripts) = (project.clone(), self.test.environment.clone());
        for event in &self.test.events {
            let name = event.environment.get_ref();
            if project.environments.iter().all(|declared| declared.name.value != *name) {
                scripts.entry(event.environment.clone()).or_default();
            }
        }
        let mut mocks = BTreeMap::new();
        for (name, script) in scripts {
            let name = name.into_inner();
            mocked.declare_environment(&name);
            let mock = MockEnvironment::new(&script, self.source).map_err(|error| vec![error])?;
            mocks.insert(name, mock);
        }
        let mut provide = |name: &str| Some(Box::new(mocks.remove(name)?) as _);
        let mut diagnostics = Vec::new();
        let Some(mut system) = mocked.start_with(setup, &mut provide, &mut diagnostics) else {
            diagnostics.retain(Diagnostic::is_error);
            return Err(diagnostics);
        };
        self.apply_initial_beliefs(&mut system).map_err(|error| vec![error])?;
        Ok(system)
    }

    fn apply_initial_beliefs(self, system: &mut System) -> Result<(), Diagnostic> {
        for text in &self.test.without.0 {
            let (agent, string) = self.resolve_subject(text, system)?;
            let mut bindings = Bindings::default();
            let fact = bindings.attach_term(&parse_agent_term(string, agent, system)?);
            let beliefs = system.get_initial_beliefs_mut(agent);
            let remove = || beliefs.remove_fact(fact.functor()?.into(), &fact, &mut bindings);
            if std::iter::from_fn(remove).count() == 0 {
                return Err(string.build_error("the agent starts with no such fact"));
            }
        }
        for text in &self.test.beliefs.0 {
            let (agent, string) = self.resolve_subject(text, system)?;
            let clause = parse_agent_term(string, agent, system)?;
            if split_clause(&clause).0.functor().is_none() {
                return Err(string.build_error("a belief must be a fact or a rule"));
            }
            let beliefs = system.get_initial_beliefs_mut(agent);
            let result = beliefs.add_clause(&clause, Some(string.span), InsertPosition::Back);
            result.map_err(|error| string.build_error(error))?;
        }
        Ok(())
    }

    /// Returns the messages and events with their delivery rounds, sorted by round.
    pub(super) fn list_inputs(
        self,
        system: &System,
        last_round: u64,
    ) -> Result<Vec<(u64, TestInput)>, Diagnostic> {
        let mut inputs = Vec::new();
        let check_round = |round: Option<std::num::NonZeroU64>, text| {
            let round = round.map_or(1, u64::from);
            if round <= last_round {
                return Ok(round);
            }
            let message = format!("this input is scheduled after the last round, {last_round}");
            Err(self.source.locate_string(text).build_error(message).with_help("increase `rounds`"))
        };
        for edit in &self.test.edits {
            check_round(Some(edit.round), &edit.edit)?;
        }
        for message in &self.test.messages {
            let string = self.source.locate_string(&message.content);
            let agent = self.resolve_agent(message.to.as_ref(), string, system)?;
            let parse_ground = |text| {
                let string = self.source.locate_string(text);
                let term = Some(parse_agent_term(string, agent, system)?).filter(Term::is_ground);
                term.ok_or_else(|| string.build_error("a message cannot have variables"))
            };
            let (performative, content) =
                (parse_ground(&message.performative)?, parse_ground(&message.content)?);
            let envelope = Envelope {
                receiver: Term::Atom(system.agent(agent).get_name().clone()),
                message: Message::new(Atom::new(message.from.get_ref()), performative, content),
                loss_span: None,
            };
            let round = check_round(message.round, &message.content)?;
            inputs.push((round, TestInput::Message(envelope)));
        }
        for event in &self.test.events {
            let string = self.source.locate_string(&event.event);
            let agent = self.resolve_agent(event.to.as_ref(), string, system)?;
            let name = event.environment.get_ref();
            let index = system.environments().position(|entry| entry.0.as_str() == name);
            let environment = index
                .map(EnvironmentId)
                .filter(|id| system.get_template(agent).environments.contains(id));
            let message = format!("the agent has no environment `{name}`");
            let environment = environment.ok_or_else(|| string.build_error(message))?;
            let input =
                TestInput::Event(environment, agent, parse_agent_term(string, agent, system)?);
            inputs.push((check_round(event.round, &event.event)?, input));
        }
        inputs.sort_by_key(|(round, _)| *round);
        Ok(inputs)
    }

    /// Returns the agent of a belief or condition, and `text` without the `NAME: ` prefix.
    pub(super) fn resolve_subject(
        self,
        text: &'a TomlString,
        system: &System,
    ) -> Result<(AgentId, SpannedString<'a>), Diagnostic> {
        match self.source.locate_string(text).split_agent_name(system)? {
            (Some(agent), string) => Ok((agent, string)),
            (None, string) => Ok((self.resolve_agent(None, string, system)?, string)),
        }
    }

    fn resolve_agent(
        self,
        name: Option<&TomlString>,
        context: SpannedString<'_>,
        system: &System,
    ) -> Result<AgentId, Diagnostic> {
        match name.or(self.test.agent.as_ref()) {
            Some(name) => self.source.locate_string(name).resolve_agent(system),
            None if system.agents().len() == 1 => Ok(AgentId(0)),
            None => Err(context
                .build_error("the system has several agents, but none is specified")
                .with_help(
                    "set `agent = \"NAME\"`; or begin a belief or condition with `NAME: `, \
                 and give a message or event `to`",
                )),
        }
    }
}

/// Parses `string` with the operators of the program of `agent`.
pub(super) fn parse_agent_term(
    string: SpannedString<'_>,
    agent: AgentId,
    system: &System,
) -> Result<Term, Diagnostic> {
    string.parse_term(&mut Vec::new(), system.agent(agent).get_program().get_operators())
}
