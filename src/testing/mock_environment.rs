//! An environment with scripted responses.

use super::spanned_string::TestSource;
use super::test_file;
use crate::diagnostic::Diagnostic;
use crate::system::{ActionError, Actor, Environment, Events, Fault};
use crate::term::{Bindings, Operators, Symbol, Term};

#[derive(Clone)]
pub(super) struct MockEnvironment(Vec<MockResponse>);

#[derive(Clone)]
struct MockResponse {
    /// The action, the list of its results (none or one) and the list of its events, as one term
    /// so that they share their variables.
    terms: Term,
    agent: Option<String>,
    /// `None` if the number of uses is unlimited.
    remaining_uses: Option<u64>,
    rejection: Option<String>,
}

impl MockEnvironment {
    pub(super) fn new(
        script: &[test_file::ScriptedResponse],
        source: TestSource<'_>,
    ) -> Result<MockEnvironment, Diagnostic> {
        let responses = script.iter().map(|response| MockResponse::new(response, source));
        responses.collect::<Result<_, _>>().map(MockEnvironment)
    }
}

impl MockResponse {
    fn new(
        response: &test_file::ScriptedResponse,
        source: TestSource<'_>,
    ) -> Result<MockResponse, Diagnostic> {
        if let Some(rejection) = &response.refuse
            && (response.result.is_some() || !response.events.0.is_empty())
        {
            return Err(source
                .locate_string(rejection)
                .build_error("`refuse` cannot be combined with `result` or `events`"));
        }
        let mut names = Vec::new();
        let mut parse = |text| {
            source.locate_string(text).parse_term(&mut names, Operators::get_standard_table())
        };
        let action = parse(&response.action)?;
        let result = response.result.as_ref().map(&mut parse).transpose()?;
        let events = response.events.0.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        Ok(MockResponse {
            terms: Term::compound(Symbol::TUPLE, [action, Term::list(result), Term::list(events)]),
            agent: response.agent.as_ref().map(|name| name.get_ref().clone()),
            remaining_uses: response.times.map(u64::from),
            rejection: response.refuse.as_ref().map(|reason| reason.get_ref().clone()),
        })
    }
}

impl Environment for MockEnvironment {
    fn perform(
        &mut self,
        agent: Actor<'_>,
        action: &Term,
        events: &mut Events,
    ) -> Result<Option<Term>, ActionError> {
        let (mut bindings, requested) = (Bindings::default(), action.renumbered());
        for response in self.0.iter_mut().filter(|response| response.remaining_uses != Some(0)) {
            bindings.clear_cells();
            let (terms, requested) =
                (bindings.attach_term(&response.terms), bindings.attach_term(&requested));
            let [pattern, result, raised] = terms.arguments() else { continue };
            let is_for_agent =
                response.agent.as_ref().is_none_or(|name| name == agent.name.as_str());
            if !is_for_agent || !bindings.unify_terms(pattern, &requested) {
                continue;
            }
            response.remaining_uses = response.remaining_uses.map(|count| count - 1);
            if let Some(reason) = &response.rejection {
                return Err(ActionError::Refused(reason.clone()));
            }
            raised.elements().for_each(|event| events.raise(agent.id, bindings.detach_term(event)));
            return Ok(result.elements().next().map(|result| bindings.detach_term(result)));
        }
        Err(Fault(format!("the mock has no response for `{requested}`")).into())
    }

    fn snapshot(&self) -> Option<Box<dyn Environment>> {
        Some(Box::new(self.clone()))
    }
}
