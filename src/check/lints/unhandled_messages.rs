//! Reports messages whose receiver does not exist or has no matching rule.

use super::pattern_index::PatternIndex;
use super::spelling::{SearchBudget, find_similar_name};
use super::term_matching::may_match;
use super::warning::{LintWarning, SimilarName};
use super::warning_candidates::WarningCandidates;
use crate::check::symbol_index::{NameKind, NameLocation, NameRole, Occurrence};
use crate::check::workspace::{
    AnalyzedModule, AnalyzedSystem, Workspace, declares_agent, get_first_agent_name,
};
use crate::diagnostic::Span;
use crate::syntax::{AgentDeclaration, AstStepKind, BuiltInProcedure, Language};
use crate::term::{Symbol, Term};

/// A pattern for messages: the head of a PC-rule, or a 3APL query for `received/3`.
struct MessagePattern<'a> {
    sender: &'a Term,
    /// The performative, language, ontology and content. `None` matches any term.
    parts: [Option<&'a Term>; 4],
    location: NameLocation,
}

/// The message patterns of one module, indexed by performative and content.
struct ModuleHandlers<'a> {
    module: &'a AnalyzedModule,
    handlers: PatternIndex<MessagePattern<'a>>,
    /// Whether unparsed text may contain more patterns.
    is_partial: bool,
}

struct MessageChecker<'a> {
    agents: &'a [AgentDeclaration],
    modules: Vec<ModuleHandlers<'a>>,
    /// The arguments (name and file) of each `spawn` call.
    spawns: Vec<&'a [Term]>,
    /// Whether the program runs without a `.mas` file, as the single agent `main`.
    is_standalone: bool,
    budget: SearchBudget,
}

pub(super) fn check_sent_messages(
    workspace: &Workspace,
    system: &AnalyzedSystem,
    candidates: &mut WarningCandidates,
) {
    if system.mas.is_some() && workspace.documents[&system.entry].is_incomplete {
        return;
    }
    let spawns = system
        .modules
        .iter()
        .flat_map(|module| workspace.iter_calls(&module.files, BuiltInProcedure::Spawn));
    let checker = MessageChecker {
        agents: system.mas.as_ref().map_or(&[], |mas| &mas.agents),
        modules: system
            .modules
            .iter()
            .map(|module| ModuleHandlers::from_module(workspace, module))
            .collect(),
        spawns: spawns.map(|(arguments, _)| arguments).collect(),
        is_standalone: system.mas.is_none(),
        budget: SearchBudget::default(),
    };
    let mut check_send = |module, span: Span, receiver: &Term, parts: &[Term; 4]| {
        if checker.is_standalone && receiver.as_atom().is_none_or(|name| name.as_str() != "main") {
            return;
        }
        // In a single-agent system, a variable receiver is presumably an external client.
        let is_only_agent = matches!(checker.agents, [only] if only.count.is_none())
            && checker.spawns.is_empty()
            && system.modules.len() == 1;
        if is_only_agent && receiver.as_atom().is_none() {
            return;
        }
        let warning = checker.check_message(module, receiver, parts);
        // A standalone program may belong to a system that has no `.mas` file yet. Only a
        // similar handler shows that the program sends the message to itself.
        let has_similar_handler =
            matches!(warning, Some(LintWarning::UnhandledMessage { closest: Some(_), .. }));
        if !checker.is_standalone || has_similar_handler {
            candidates.record_result(span.into(), None, warning);
        }
    };
    for module in &system.modules {
        for (arguments, span) in workspace.iter_calls(&module.files, BuiltInProcedure::Broadcast) {
            let parts = [
                arguments[0].clone(),
                Symbol::PROLOG.into(),
                Symbol::APL_FUNCTION.into(),
                arguments[1].clone(),
            ];
            check_send(module, span, &Term::Variable(0), &parts);
        }
        for step in
            workspace.iter_documents(module).flat_map(|document| &document.symbols.external_steps)
        {
            if let AstStepKind::Send([receiver, parts @ ..]) = &step.value {
                check_send(module, step.span, receiver, parts);
            }
        }
    }
}

impl<'a> ModuleHandlers<'a> {
    fn from_module(workspace: &'a Workspace, module: &'a AnalyzedModule) -> ModuleHandlers<'a> {
        let to_handler = |occurrence: &'a Occurrence| match (
            module.language,
            occurrence.kind,
            occurrence.role,
            occurrence.term.parts()?,
        ) {
            (
                Language::TwoApl,
                NameKind::Procedure,
                NameRole::Defines,
                ("message", [sender, performative, language, ontology, content]),
            ) => Some(MessagePattern {
                sender,
                parts: [performative, language, ontology, content].map(Some),
                location: occurrence.location,
            }),
            (
                Language::ThreeApl,
                NameKind::Predicate,
                NameRole::Uses,
                ("received", [sender, performative, content]),
            ) => Some(MessagePattern {
                sender,
                parts: [Some(performative), None, None, Some(content)],
                location: occurrence.location,
            }),
            _ => None,
        };
        let mut handlers = PatternIndex::default();
        for handler in workspace.iter_occurrences(module).filter_map(to_handler) {
            handlers.insert_pattern(&build_index_key(handler.parts), handler);
        }
        let is_partial =
            ["message", "received"].iter().any(|name| workspace.may_define_unparsed(module, name));
        ModuleHandlers { module, handlers, is_partial }
    }
}

/// Combines the performative and the content into one term.
fn build_index_key([performative, _, _, content]: [Option<&Term>; 4]) -> Term {
    let parts = [performative, content].map(|part| part.cloned().unwrap_or(Term::Variable(0)));
    Term::compound(Symbol::TUPLE, parts)
}

impl MessageChecker<'_> {
    fn check_message(
        &self,
        sender: &AnalyzedModule,
        receiver: &Term,
        parts: &[Term; 4],
    ) -> Option<LintWarning> {
        let name = receiver.as_atom().map(|name| name.as_str());
        // The name of a child module is prefixed with the name of its agent.
        let agent = name.map(|name| name.split('.').next().unwrap_or(name));
        let is_receiver = |declaration: &AgentDeclaration| {
            [name, agent].into_iter().flatten().any(|name| declares_agent(declaration, name))
        };
        let root = agent.map_or(Term::Variable(0), Term::atom);
        let spawns = || self.spawns.iter().filter(|spawn| may_match(&spawn[0], &root));
        // `ams` is the service directory. A file that is chosen at run time may contain any rule.
        if name == Some("ams") && self.agents.iter().all(|declaration| !is_receiver(declaration))
            || spawns().any(|spawn| spawn[1].as_atom().is_none())
        {
            return None;
        }
        let (may_be_spawned, is_main) =
            (spawns().next().is_some(), self.is_standalone && agent == Some("main"));
        let exists = may_be_spawned || is_main || self.agents.iter().any(is_receiver);
        if let Some(name) = name.filter(|_| !exists) {
            let declared = self.agents.iter().map(|agent| (&agent.name.value, agent));
            let similar = self
                .budget
                .consume_search()
                .and_then(|()| find_similar_name(name, declared.clone()))
                .or_else(|| {
                    declared.clone().find(|(stem, _)| name.starts_with(*stem)).map(|entry| entry.1)
                });
            let similar = similar.map(|agent| SimilarName {
                name: get_first_agent_name(agent),
                span: Some(agent.name.span),
            });
            return Some(LintWarning::UnknownReceiver { name: name.into(), similar });
        }
        let is_reachable = |ModuleHandlers { module, .. }: &&ModuleHandlers<'_>| {
            let is_child = !module.parents.is_empty();
            let is_declared =
                || is_main || module.agents.iter().any(|agent| is_receiver(&self.agents[*agent]));
            name.is_none()
                || may_be_spawned && (module.is_spawned || is_child)
                || (module.is_root || is_child) && is_declared()
        };
        let iter_reachable = || self.modules.iter().filter(is_reachable);
        let accepts_message = |handler: &MessagePattern<'_>| {
            handler
                .parts
                .iter()
                .zip(parts)
                .all(|(pattern, part)| pattern.is_none_or(|pattern| may_match(pattern, part)))
                && self.may_have_name(sender, handler.sender)
        };
        let key = build_index_key(parts.each_ref().map(Some));
        if iter_reachable()
            .any(|module| module.is_partial || module.handlers.has_match(&key, accepts_message))
        {
            return None;
        }
        let handlers = || {
            iter_reachable()
                .flat_map(|module| module.handlers.get_items())
                .filter_map(|handler| Some((handler.parts[3]?.functor()?.name, handler)))
        };
        let closest = self
            .budget
            .consume_search()
            .and_then(|()| find_closest_handler(parts[3].functor()?.name, handlers));
        Some(LintWarning::UnhandledMessage { receiver: name.map(String::from), closest })
    }

    fn may_have_name(&self, module: &AnalyzedModule, name: &Term) -> bool {
        let is_declared = |name: &str| {
            self.is_standalone && name == "main"
                || module.agents.iter().any(|agent| declares_agent(&self.agents[*agent], name))
        };
        module.is_dynamic || name.as_atom().is_none_or(|name| is_declared(name.as_str()))
    }
}

fn find_closest_handler<'a, Handlers>(
    content: Symbol,
    handlers: impl Fn() -> Handlers,
) -> Option<Span>
where
    Handlers: Iterator<Item = (Symbol, &'a MessagePattern<'a>)>,
{
    let same_name = handlers().find(|(name, _)| *name == content).map(|(_, handler)| handler);
    let similar = || {
        find_similar_name(
            content.as_str(),
            handlers().map(|(name, handler)| (name.as_str(), handler)),
        )
    };
    same_name.or_else(similar).map(|handler| handler.location.enclosing_span)
}
