//! Detecting vacuous expectations, which cannot fail because the test file has a wrong name.

use super::expectation::{Condition, EffectPattern, Expectation, build_violation, is_unifiable};
use super::fixture::Fixture;
use super::name_index::{NameIndex, TermUsage, build_general_term, iter_steps};
use super::test_file::TomlString;
use crate::agent::Module;
use crate::beliefs::builtins;
use crate::diagnostic::{Diagnostic, Span, compute_edit_distance};
use crate::program::PLAN_PREDICATES;
use crate::syntax::{AstStepKind, Language, TestKind, UserQuery};
use crate::system::System;
use crate::term::{Functor, Operators, Symbol, Term};

/// Checks the inputs and `expectations` of a finished run. `observed` has the names in its events.
pub(super) fn check_names(
    fixture: Fixture<'_>,
    expectations: &[Expectation],
    observed: &NameIndex,
    system: &mut System,
) -> Vec<Diagnostic> {
    let (mut index, mut environments) = (NameIndex::default(), fixture.list_environments());
    index
        .distinct_names
        .extend(fixture.test.distinct_names.0.iter().map(|name| name.get_ref().clone()));
    for program in system.get_loader_mut().iter_programs() {
        index.add_program(program);
        // 3APL ignores the letter case of these names.
        environments
            .retain(|name| program.iter_external_actions(Symbol::new(name.get_ref())).count() == 0);
    }
    for (_, agent) in system.agents() {
        index.add_use(TermUsage::Agent, &Term::Atom(agent.get_name().clone()));
    }
    let mut errors = check_inputs(fixture, &environments, &index);
    index.merge_names(observed);
    let agents = expectations.iter().map(|expectation| expectation.agent);
    for agent in std::collections::BTreeSet::from_iter(agents) {
        index.add_beliefs(system.agent(agent).get_beliefs());
    }
    let check = |expectation| check_expectation(expectation, &index, system);
    errors.extend(expectations.iter().filter_map(check));
    errors
}

impl<'a> Fixture<'a> {
    fn list_environments(self) -> Vec<&'a TomlString> {
        let event_environments = self.test.events.iter().map(|event| &event.environment);
        self.test.environment.keys().chain(event_environments).collect()
    }
}

/// Returns an error for each misspelled input, since it cannot trigger the behaviour under test.
fn check_inputs(
    fixture: Fixture<'_>,
    environments: &[&TomlString],
    index: &NameIndex,
) -> Vec<Diagnostic> {
    let Fixture { test, source } = fixture;
    let mock_agents = test.environment.values().flatten().flat_map(|response| &response.agent);
    let names = (environments.iter().map(|name| (TermUsage::Environment, *name)))
        .chain(mock_agents.map(|name| (TermUsage::Agent, name)))
        .chain(test.messages.iter().map(|message| (TermUsage::Sender, &message.from)))
        .map(|(usage, name)| (usage, Term::atom(name.get_ref()), source.locate_string(name).span));
    let messages = || test.messages.iter();
    let terms = (messages().map(|message| (TermUsage::ReceivedContent, &message.content)))
        .chain(messages().map(|message| (TermUsage::ReceivedPerformative, &message.performative)))
        .chain(test.events.iter().map(|event| (TermUsage::Event, &event.event)))
        .chain(test.beliefs.0.iter().map(|belief| (TermUsage::Predicate, belief)))
        .filter_map(|(usage, text)| {
            let text = source.locate_string(text);
            let mut term =
                text.parse_term(&mut Vec::new(), Operators::get_standard_table()).ok()?;
            if let (TermUsage::Predicate, Some((":", [_agent, fact]))) = (usage, term.parts()) {
                term = fact.clone();
            }
            Some((usage, term, text.span))
        });
    let inputs = names.chain(terms);
    inputs.filter_map(|(usage, term, span)| index.check_pattern(usage, &term, span)).collect()
}

fn check_expectation(
    expectation: &Expectation,
    index: &NameIndex,
    system: &System,
) -> Option<Diagnostic> {
    let (agent, span) = (system.agent(expectation.agent), expectation.span);
    let check = |usage, pattern: &Term| index.check_pattern(usage, pattern, span);
    match &expectation.condition {
        Condition::Effect { has_occurred: true, .. } => None,
        Condition::Effect { pattern, .. } => match pattern {
            EffectPattern::Printed { line, term } => {
                let term = term.as_ref().filter(|_| !index.contains_signature((line, 0)));
                check(TermUsage::Printed, &Term::atom(line))
                    .or_else(|| check(TermUsage::Printed, term?))
            }
            EffectPattern::Sent([receiver, performative, content]) => {
                check(TermUsage::Receiver, receiver)
                    .or_else(|| check(TermUsage::SentPerformative, performative))
                    .or_else(|| check(TermUsage::SentContent, content))
            }
            EffectPattern::Performed(action) => check(TermUsage::Action, action)
                .or_else(|| check_action(action, agent, span, system)),
        },
        Condition::Query { query: UserQuery::Prolog(goal), .. } => {
            check_query(goal, index, span, |predicate| check_predicate(predicate, agent, span))
        }
        Condition::Query { query: UserQuery::Test(parts), .. } => parts.iter().find_map(|part| {
            let check_call = |predicate: Functor| match (part.module, part.kind) {
                (_, TestKind::Plan) => check_plan_predicate(predicate, span),
                (None, _) => check_predicate(predicate, agent, span),
                // The module may not have been created, so its predicates are not known.
                (Some(_), _) => check(TermUsage::Query, &build_general_term(predicate)),
            };
            (part.module.and_then(|module| check_module(module, agent, span))).or_else(|| {
                check_query(&part.query.to_term(&mut Term::clone), index, span, check_call)
            })
        }),
    }
}

/// Applies `check_call` to each predicate that `query` calls, apart from built-ins, and checks the
/// names in the arguments that are matched against the agent's data.
fn check_query(
    query: &Term,
    index: &NameIndex,
    span: Span,
    check_call: impl Fn(Functor) -> Option<Diagnostic>,
) -> Option<Diagnostic> {
    let mut pending = vec![(query, 0)];
    while let Some((goal, added_count)) = pending.pop() {
        let Some(Functor { name, arity }) = goal.functor() else { continue };
        let predicate = Functor { name, arity: arity + added_count as usize };
        if let ("^", [_, goal]) = (name.as_str(), goal.arguments()) {
            pending.push((goal, added_count));
            continue;
        }
        let is_builtin = builtins::is_core(predicate) || builtins::is_library(predicate);
        if !is_builtin && let Some(error) = check_call(predicate) {
            return Some(error);
        }
        let matches_data = !is_builtin
            || matches!(name.as_str(), "=" | "\\=" | "==" | "\\==" | "member" | "memberchk");
        for (argument_index, argument) in goal.arguments().iter().enumerate().rev() {
            if let Some(count) =
                builtins::count_added_arguments(predicate, argument_index).filter(|_| is_builtin)
            {
                pending.push((argument, count));
            } else if matches_data
                && let Some(error) = index.check_pattern(TermUsage::Query, argument, span)
            {
                return Some(error);
            }
        }
    }
    None
}

/// Reports a `predicate` that `agent` neither defines nor uses, since it is always false.
fn check_predicate(predicate: Functor, agent: &Module, span: Span) -> Option<Diagnostic> {
    let is_implicit = agent.get_program().get_language() == Language::ThreeApl
        && matches!(
            (predicate.name.as_str(), predicate.arity),
            ("sent" | "received", 3) | ("event", 2)
        );
    if is_implicit || agent.get_beliefs().resolve_predicate(predicate.into()).is_some() {
        return None;
    }
    let get_distance =
        |known: &Functor| compute_edit_distance(known.name.as_str(), predicate.name.as_str());
    let nearest = agent.get_beliefs().iter_predicates().min_by_key(get_distance);
    let help = nearest
        .filter(|known| get_distance(known) <= 2)
        .map(|known| format!("did you mean `{known}`?"));
    let message = format!("the program of {} has no predicate `{predicate}`", agent.get_name());
    Some(Diagnostic { help, ..build_violation(message, span) })
}

fn check_plan_predicate(predicate: Functor, span: Span) -> Option<Diagnostic> {
    let error = build_violation(format!("`P` describes no step as `{predicate}`"), span);
    let names =
        Vec::from_iter(PLAN_PREDICATES.iter().map(|(name, arity)| format!("{name}/{arity}")));
    let help = format!("the step predicates are {}", names.join(" "));
    (!names.contains(&predicate.to_string())).then(|| error.with_help(help))
}

fn check_module(name: Symbol, agent: &Module, span: Span) -> Option<Diagnostic> {
    let is_created = iter_steps(agent.get_program()).any(|step| {
        matches!(step, AstStepKind::Create { module, .. } | AstStepKind::Clone { module, .. } if *module == name)
    });
    let message = format!("the program of {} creates no module `{name}`", agent.get_name());
    (!is_created).then(|| build_violation(message, span))
}

/// `performed` cannot hold if `pattern` matches an action on an environment that does not exist,
/// or is a procedure call and matches no action.
fn check_action(pattern: &Term, agent: &Module, span: Span, system: &System) -> Option<Diagnostic> {
    let program = agent.get_program();
    let environment = iter_steps(program).find_map(|step| match step {
        AstStepKind::External { environment, action, .. } if is_unifiable(pattern, action) => {
            Some(*environment)
        }
        _ => None,
    });
    let Some(name) = environment else {
        let functor = pattern.functor()?;
        let message = format!("`{functor}` is a procedure, not an action on an environment");
        let is_call = |step: &AstStepKind| matches!(step, AstStepKind::Call(call) if call.functor() == Some(functor));
        let is_action = |step: &AstStepKind| matches!(step, AstStepKind::External { action, .. } if action.functor() == Some(functor));
        return (iter_steps(program).any(is_call) && !iter_steps(program).any(is_action))
            .then(|| build_violation(message, span));
    };
    let message = format!("this action needs the environment `{name}`, which does not exist");
    let help = format!("declare it in the `.mas` file, or mock it with `environment.{name}`");
    let exists = system
        .environments()
        .any(|(declared, _)| program.get_dialect().matches_environment(name, declared));
    (!exists).then(|| build_violation(message, span).with_help(help))
}
