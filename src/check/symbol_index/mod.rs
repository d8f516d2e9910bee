//! The definitions and uses in one file, as flat lists, for the lints and the editor features.

mod occurrence;
mod prolog;

pub use occurrence::NameKind;
pub(crate) use occurrence::{NameLocation, NameRole, Occurrence, describe_kind};
use prolog::PrologUsage;
pub(crate) use prolog::is_built_in;

use crate::beliefs::builtins::for_each_flag;
use crate::beliefs::{expand_grammar_rule, split_clause};
use crate::diagnostic::Span;
use crate::syntax::{
    AstClause, AstEffect, AstFile, AstGoal, AstQuery, AstRule, AstStep, AstStepKind, AstTestPart,
    BuiltInProcedure, GoalOperation, GoalVerb, MasFile, Spanned, TestKind, Variables,
};
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};

/// The kind of a top-level item of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Fact,
    /// A Prolog rule.
    Clause,
    Directive,
    /// A 2APL belief update or a 3APL capability.
    Update,
    /// An initial goal.
    Goal,
    /// An initial plan.
    Plan,
    GoalRule,
    PgRule,
    PcRule,
    PrRule,
    /// An agent of a `.mas` file.
    Agent,
    /// An environment of a `.mas` file.
    Environment,
}

pub(crate) struct SourceItem {
    pub kind: ItemKind,
    pub span: Span,
    /// The head or name that identifies the item, if it has one.
    pub title: Option<Span>,
    /// For a rule, the span from its start to the end of its guard. Otherwise equal to `span`.
    pub summary: Span,
    pub variables: Variables,
}

#[derive(Default)]
pub(crate) struct SymbolIndex {
    pub items: Vec<SourceItem>,
    pub occurrences: Vec<Occurrence>,
    /// The initial and adopted goals, each with the name of the target child module, if any.
    pub goals: Vec<(Option<Symbol>, AstGoal)>,
    /// The steps with effects outside the module: messages, external actions, module creation,
    /// and calls that may resolve to a built-in procedure.
    pub external_steps: Vec<AstStep>,
    /// The procedures that are called with `retry`.
    pub retried: Vec<Functor>,
    /// The names of built-ins that the file tests as beliefs. See [`for_each_flag`].
    pub flags: Vec<Functor>,
    /// The libraries imported with `use_module`.
    pub libraries: Vec<Symbol>,
    /// Whether the file asserts a clause that is known only at run time.
    pub has_dynamic_assert: bool,
    /// Whether the file calls a goal that is known only at run time.
    pub has_dynamic_call: bool,
}

impl SymbolIndex {
    pub fn from_file(file: &AstFile) -> SymbolIndex {
        let mut index = SymbolIndex::default();
        file.directives.iter().for_each(|directive| index.index_directive(directive));
        file.clauses.iter().for_each(|clause| index.index_clause(clause));
        for update in &file.updates {
            index.begin_item(
                ItemKind::Update,
                update.span,
                Some(update.head.span),
                &update.variables,
            );
            index.add_name(
                NameKind::Update,
                NameRole::Defines,
                &update.head.value,
                update.head.span,
            );
            index.index_query(&update.precondition, None);
            index.index_effects(&update.postcondition, None);
        }
        for goal in &file.goals {
            let span = join_spans(goal).unwrap_or_default();
            index.begin_item(ItemKind::Goal, span, Some(span), &Vec::new());
            index.index_goal(goal, None, true);
        }
        for plan in &file.plans {
            index.begin_item(ItemKind::Plan, plan.span, None, &plan.variables);
            index.index_plan(&plan.body, NameRole::Uses);
        }
        for rule in &file.goal_rules {
            let title = join_spans(&rule.goal).map(|goal| rule.span.extend_to_span(goal));
            index.begin_item(ItemKind::GoalRule, rule.span, title, &rule.variables);
            index.index_goal(&rule.goal, None, rule.verb == GoalVerb::Adopt);
            index.index_test(&rule.test, None);
        }
        for rule in &file.pg_rules {
            index.index_rule(ItemKind::PgRule, rule, rule.head.as_ref().map(AstQuery::get_span));
            rule.head
                .iter()
                .for_each(|head| index.index_goal_query(head, NameRole::PgRuleHead, None));
        }
        for rule in &file.pc_rules {
            index.index_rule(ItemKind::PcRule, rule, Some(rule.head.span));
            let Spanned { value: head, span } = &rule.head;
            match rule.get_belief_change() {
                Some((_, fact)) => index.add_predicate(NameRole::Uses, fact, *span, None),
                None => index.add_name(NameKind::Procedure, NameRole::Defines, head, *span),
            }
        }
        for rule in &file.pr_rules {
            index.index_rule(ItemKind::PrRule, rule, join_spans(&rule.head));
            index.index_plan(&rule.head, NameRole::Revises);
        }
        index
    }

    pub fn from_mas(mas: &MasFile) -> SymbolIndex {
        let mut index = SymbolIndex::default();
        let mut declare = |item, kind, name: &Spanned<String>| {
            index.begin_item(item, name.span, Some(name.span), &Vec::new());
            index.add_name(kind, NameRole::Defines, &Term::atom(&name.value), name.span);
        };
        for environment in &mas.environments {
            declare(ItemKind::Environment, NameKind::Environment, &environment.name);
        }
        mas.agents.iter().for_each(|agent| declare(ItemKind::Agent, NameKind::Agent, &agent.name));
        index
    }

    fn begin_item(
        &mut self,
        kind: ItemKind,
        span: Span,
        title: Option<Span>,
        variables: &Variables,
    ) {
        self.items.push(SourceItem {
            kind,
            span,
            title,
            summary: span,
            variables: variables.clone(),
        });
    }

    pub(crate) fn add_occurrence(
        &mut self,
        kind: NameKind,
        role: NameRole,
        term: &Term,
        location: impl Into<NameLocation>,
        module: Option<Symbol>,
    ) {
        if let Some(functor) = term.functor() {
            let (term, location, item_index) =
                (term.clone(), location.into(), self.items.len() - 1);
            self.occurrences.push(Occurrence {
                kind,
                role,
                functor,
                term,
                location,
                item_index,
                module,
                caller: None,
            });
        }
    }

    /// Adds an occurrence of a non-predicate name, which never refers to a child module.
    fn add_name(&mut self, kind: NameKind, role: NameRole, term: &Term, span: Span) {
        self.add_occurrence(kind, role, term, span, None);
    }

    fn add_predicate(&mut self, role: NameRole, atom: &Term, span: Span, module: Option<Symbol>) {
        self.add_occurrence(NameKind::Predicate, role, strip_strong_negation(atom), span, module);
    }

    fn index_rule<Head>(&mut self, kind: ItemKind, rule: &AstRule<Head>, title: Option<Span>) {
        let (span, variables) = (rule.span, rule.variables.clone());
        self.items.push(SourceItem {
            kind,
            span,
            title,
            summary: span.extend_to_span(rule.guard.get_span()),
            variables,
        });
        self.index_query(&rule.guard, None);
        self.index_plan(&rule.body, NameRole::Uses);
    }

    /// Indexes `plan`. `role` is `Uses` for a rule body, and `Revises` for the head of a PR-rule.
    fn index_plan(&mut self, plan: &[AstStep], role: NameRole) {
        for step in plan {
            match &step.value {
                AstStepKind::Update(call) => self.add_name(NameKind::Update, role, call, step.span),
                AstStepKind::Call(call) | AstStepKind::Retry(call, _) => {
                    self.add_name(NameKind::Procedure, role, call, step.span);
                    self.retried.extend(
                        call.functor().filter(|_| matches!(step.value, AstStepKind::Retry(..))),
                    );
                    if role == NameRole::Uses
                        && call.functor().and_then(BuiltInProcedure::from_functor).is_some()
                    {
                        self.external_steps.push(step.clone());
                    }
                }
                _ if role == NameRole::Revises => {}
                _ => self.index_step(step),
            }
            for inner in step.value.get_nested_plans() {
                ensure_stack_capacity(|| self.index_plan(inner, role));
            }
        }
    }

    fn index_step(&mut self, step: &AstStep) {
        match &step.value {
            AstStepKind::Add(atom) => self.add_predicate(NameRole::Adds, atom, step.span, None),
            AstStepKind::Remove(atom) => {
                self.add_predicate(NameRole::Removes, atom, step.span, None)
            }
            AstStepKind::Search { goal, .. } => self.index_test(goal, None),
            AstStepKind::UpdateBeliefs(module, effects) => {
                self.index_effects(effects, Some(*module))
            }
            AstStepKind::Execute(module, test) => self.index_test(test, Some(*module)),
            AstStepKind::Goal { module, operation, goal } => {
                let is_adoption =
                    matches!(operation, GoalOperation::AdoptFirst | GoalOperation::AdoptLast);
                self.index_goal(goal, *module, is_adoption);
            }
            AstStepKind::Send([receiver, ..]) => {
                self.add_name(NameKind::Agent, NameRole::Uses, receiver, step.span);
                self.external_steps.push(step.clone());
            }
            AstStepKind::External { environment, .. } => {
                self.add_name(
                    NameKind::Environment,
                    NameRole::Uses,
                    &(*environment).into(),
                    step.span,
                );
                self.external_steps.push(step.clone());
            }
            AstStepKind::Create { .. } | AstStepKind::Clone { .. } => {
                self.external_steps.push(step.clone())
            }
            other => self.index_test(other.get_test().unwrap_or_default(), None),
        }
    }

    fn index_test(&mut self, test: &[AstTestPart], target: Option<Symbol>) {
        for part in test {
            let module = match (target, part.module) {
                // Tests on a child of a child module are not indexed.
                (Some(_), Some(_)) => continue,
                (target, named) => target.or(named),
            };
            match part.kind {
                TestKind::Belief => self.index_query(&part.query, module),
                TestKind::Goal | TestKind::ExactGoal => {
                    self.index_goal_query(&part.query, NameRole::TestsGoal, module)
                }
                TestKind::Plan => {}
            }
        }
    }

    fn index_effects(&mut self, effects: &[AstEffect], module: Option<Symbol>) {
        for AstEffect { is_addition: adds, atom } in effects {
            let role = if *adds { NameRole::Adds } else { NameRole::Removes };
            self.add_predicate(role, &atom.value, atom.span, module);
        }
    }

    fn index_goal(&mut self, goal: &AstGoal, module: Option<Symbol>, is_adopted: bool) {
        goal.iter().for_each(|atom| {
            self.add_predicate(NameRole::NamesGoal, &atom.value, atom.span, module)
        });
        if is_adopted {
            self.goals.push((module, goal.clone()));
        }
    }

    fn index_goal_query(&mut self, query: &AstQuery, role: NameRole, module: Option<Symbol>) {
        for literal in query.collect_literals() {
            self.add_predicate(role, &literal.value, literal.span, module);
        }
    }

    fn index_query(&mut self, query: &AstQuery, module: Option<Symbol>) {
        for literal in query.collect_literals() {
            for_each_flag(&literal.value, true, &mut |flag| self.flags.push(flag));
            self.index_prolog(&literal.value, PrologUsage::Goal(0), literal.span, module);
        }
    }

    fn index_clause(&mut self, clause: &AstClause) {
        let is_grammar_rule = matches!(clause.term.parts(), Some(("-->", [_, _])));
        let expanded = is_grammar_rule.then(|| expand_grammar_rule(&clause.term).ok()).flatten();
        let term = expanded.as_ref().unwrap_or(&clause.term);
        let kind =
            if *split_clause(term).1 == Term::TRUE { ItemKind::Fact } else { ItemKind::Clause };
        self.begin_item(kind, clause.span, None, &clause.variables);
        for_each_flag(split_clause(term).1, false, &mut |flag| self.flags.push(flag));
        match kind {
            ItemKind::Fact => {
                self.add_predicate(NameRole::Defines, split_clause(term).0, clause.span, None)
            }
            _ => self.index_prolog(term, PrologUsage::Clause(NameRole::Defines), clause.span, None),
        }
    }

    /// `:- dynamic p/1` counts as a definition of `p/1`, even if no fact is ever added.
    fn index_directive(&mut self, directive: &AstClause) {
        self.begin_item(ItemKind::Directive, directive.span, None, &directive.variables);
        let mut pending = vec![(&directive.term, false)];
        while let Some((term, is_dynamic)) = pending.pop() {
            match term.parts() {
                Some(("/", [Term::Atom(name), Term::Integer(arity @ 0..=255)])) if is_dynamic => {
                    let atom =
                        Term::compound(name.to_symbol(), (0..*arity as u32).map(Term::Variable));
                    self.add_predicate(NameRole::Defines, &atom, directive.span, None);
                }
                Some(("library", [Term::Atom(name)])) => self.libraries.push(name.to_symbol()),
                Some((name, parts)) => {
                    pending.extend(parts.iter().map(|part| (part, is_dynamic || name == "dynamic")))
                }
                None => {}
            }
        }
    }
}

/// Returns the span from the first to the last of `parts`.
pub(crate) fn join_spans<T>(parts: &[Spanned<T>]) -> Option<Span> {
    Some(parts.first()?.span.extend_to_span(parts.last()?.span))
}

/// Returns `b` for `~b`, and any other `atom` unchanged.
pub(crate) fn strip_strong_negation(atom: &Term) -> &Term {
    atom.as_compound(Symbol::TILDE).map_or(atom, |[negated]| negated)
}

/// Returns the arguments of `step` if it calls `procedure`.
pub(crate) fn match_built_in_call(step: &AstStep, procedure: BuiltInProcedure) -> Option<&[Term]> {
    match &step.value {
        AstStepKind::Call(call)
            if call.functor().and_then(BuiltInProcedure::from_functor) == Some(procedure) =>
        {
            Some(call.arguments())
        }
        _ => None,
    }
}
