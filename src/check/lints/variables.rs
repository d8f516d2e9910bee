//! Reports unbound variables and singleton variables.
//!
//! Invariant: a variable counts as bound if any run could have bound it, so that a warning holds
//! in every run.

use rustc_hash::{FxHashMap, FxHashSet};

use super::spelling::{SearchBudget, find_similar_name};
use super::term_matching::collect_variables;
use super::warning::{LintWarning, SimilarName, UnbindCause, VariableUsage};
use crate::beliefs::{is_arithmetic_comparison, split_clause};
use crate::check::symbol_index::{NameKind, NameRole, join_spans};
use crate::check::workspace::{ParsedFile, Workspace};
use crate::diagnostic::{Diagnostic, Span};
use crate::syntax::{
    AstClause, AstQuery, AstRule, AstStep, AstStepKind, AstTestPart, AstVariable, BuiltInProcedure,
    GoalOperation, GoalVerb, Language, Variables,
};
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};

/// The arguments that a call in a 2APL plan can bind for its caller.
pub(super) struct OutputParameters {
    /// For each procedure, whether it can bind each of its arguments.
    procedures: FxHashMap<Functor, Vec<bool>>,
    /// The belief updates that occur in the head of a PR-rule, which can bind any argument.
    repaired: FxHashSet<Functor>,
}

impl OutputParameters {
    pub fn from_workspace(workspace: &Workspace) -> OutputParameters {
        let mut outputs: FxHashMap<Functor, Vec<bool>> = FxHashMap::default();
        for rule in workspace.documents.values().flat_map(|document| &document.tree.pc_rules) {
            let (Some(functor), Some(body)) = (rule.head.value.functor(), join_spans(&rule.body))
            else {
                continue;
            };
            let is_in_body = |variable: &u32| {
                rule.variables[*variable as usize]
                    .occurrences
                    .last()
                    .is_some_and(|last| last.start >= body.start)
            };
            let flags = outputs.entry(functor).or_insert_with(|| vec![false; functor.arity]);
            for (flag, parameter) in flags.iter_mut().zip(rule.head.value.arguments()) {
                *flag |= collect_variables(parameter).iter().any(is_in_body);
            }
        }
        let mut repaired = FxHashSet::default();
        for occurrence in
            workspace.documents.values().flat_map(|document| &document.symbols.occurrences)
        {
            match (occurrence.kind, occurrence.role) {
                (NameKind::Procedure, NameRole::Revises) => _ = outputs.remove(&occurrence.functor),
                (NameKind::Update, NameRole::Revises) => _ = repaired.insert(occurrence.functor),
                _ => {}
            }
        }
        OutputParameters { procedures: outputs, repaired }
    }
}

pub(super) fn check_variables(
    document: &ParsedFile,
    text: &str,
    outputs: &OutputParameters,
    warnings: &mut Vec<Diagnostic>,
) {
    let tree = &document.tree;
    let mut check_item = |variables: &Variables,
                          span: Span,
                          visit: &dyn Fn(&mut BindingAnalyzer<'_>)| {
        if variables.is_empty() || document.error_regions.has_error_in(span) {
            return;
        }
        let states = vec![VariableState::default(); variables.len()];
        let bound = vec![false; variables.len()];
        let budget = SearchBudget::default();
        let mut analyzer =
            BindingAnalyzer { document, text, outputs, variables, bound, states, budget, warnings };
        visit(&mut analyzer);
        analyzer.report_singletons();
    };
    for clause in &tree.clauses {
        check_item(&clause.variables, clause.span, &|analyzer| analyzer.visit_clause(clause));
    }
    for update in &tree.updates {
        check_item(&update.variables, update.span, &|analyzer| {
            analyzer.bind_variables(&update.head.value);
            analyzer.visit_query(&update.precondition);
            for effect in update.postcondition.iter().filter(|effect| effect.is_addition) {
                analyzer.require_bound_term(
                    &effect.atom.value,
                    effect.atom.span,
                    VariableUsage::Fact,
                );
            }
        });
    }
    for plan in &tree.plans {
        check_item(&plan.variables, plan.span, &|analyzer| analyzer.visit_plan(&plan.body));
    }
    for rule in &tree.goal_rules {
        check_item(&rule.variables, rule.span, &|analyzer| {
            rule.goal
                .iter()
                .filter(|_| rule.verb != GoalVerb::Adopt)
                .for_each(|atom| analyzer.bind_variables(&atom.value));
            analyzer.visit_test(&rule.test);
            rule.goal.iter().for_each(|atom| {
                analyzer.require_bound_term(&atom.value, atom.span, VariableUsage::Adoption)
            });
        });
    }
    for rule in &tree.pg_rules {
        check_item(&rule.variables, rule.span, &|analyzer| {
            analyzer.visit_rule(rule, rule.head.as_ref().map(AstQuery::get_span))
        });
    }
    for rule in &tree.pc_rules {
        check_item(&rule.variables, rule.span, &|analyzer| {
            if matches!(rule.head.value.parts(), Some(("message" | "event" | "+" | "-", _))) {
                analyzer.mark_placeholders_within(rule.head.span);
            }
            analyzer.visit_rule(rule, Some(rule.head.span));
        });
    }
    for rule in &tree.pr_rules {
        check_item(&rule.variables, rule.span, &|analyzer| {
            join_spans(&rule.head)
                .into_iter()
                .for_each(|head| analyzer.mark_placeholders_within(head));
            analyzer.visit_rule(rule, join_spans(&rule.head));
        });
    }
}

#[derive(Clone, Default)]
struct VariableState {
    /// The last occurrence that appears to bind the variable, and why that binding is discarded.
    lost_binding: Option<(Span, UnbindCause)>,
    is_reported: bool,
    /// Whether the variable fills a required argument, so that its name is only documentation.
    is_placeholder: bool,
}

/// Tracks the bound variables of one source item, from left to right.
struct BindingAnalyzer<'a> {
    document: &'a ParsedFile,
    text: &'a str,
    outputs: &'a OutputParameters,
    variables: &'a [AstVariable],
    bound: Vec<bool>,
    states: Vec<VariableState>,
    budget: SearchBudget,
    warnings: &'a mut Vec<Diagnostic>,
}

impl BindingAnalyzer<'_> {
    fn visit_clause(&mut self, clause: &AstClause) {
        let (head, body) = split_clause(&clause.term);
        self.bind_variables(head);
        let mut pending = vec![body];
        while let Some(goal) = pending.pop() {
            match goal.parts() {
                Some(("," | ";" | "->", goals @ [_, _]) | ("\\+" | "not", goals @ [_])) => {
                    pending.extend(goals.iter().rev())
                }
                _ => self.visit_literal(goal, clause.span),
            }
        }
    }

    fn visit_rule<Head>(&mut self, rule: &AstRule<Head>, head: Option<Span>) {
        head.into_iter().for_each(|head| self.bind_variables_within(head, 1));
        self.visit_query(&rule.guard);
        rule.priority.iter().for_each(|priority| {
            self.require_bound_term(&priority.value, priority.span, VariableUsage::Arithmetic)
        });
        self.visit_plan(&rule.body);
    }

    fn visit_literal(&mut self, literal: &Term, span: Span) {
        match literal.parts() {
            Some(("is", [_, expression])) => {
                self.require_bound_term(expression, span, VariableUsage::Arithmetic)
            }
            Some((name, [_, _])) if is_arithmetic_comparison(name) => {
                self.require_bound_term(literal, span, VariableUsage::Arithmetic)
            }
            _ => {}
        }
        self.bind_variables(literal);
    }

    fn visit_query(&mut self, query: &AstQuery) {
        match query {
            AstQuery::Literal(literal) => self.visit_literal(&literal.value, literal.span),
            AstQuery::And(queries) | AstQuery::Or(queries) => {
                queries.iter().for_each(|query| ensure_stack_capacity(|| self.visit_query(query)))
            }
            AstQuery::Not(negated) => {
                let local = self.collect_new_bindings(|analyzer| analyzer.visit_query(negated));
                self.discard_bindings(&local, || negated.get_span(), UnbindCause::Negation);
            }
        }
    }

    fn visit_test(&mut self, test: &[AstTestPart]) {
        test.iter().for_each(|part| self.visit_query(&part.query));
    }

    fn visit_plan(&mut self, plan: &[AstStep]) {
        plan.iter().for_each(|step| ensure_stack_capacity(|| self.visit_step(step)));
    }

    fn visit_step(&mut self, step: &AstStep) {
        let span = step.span;
        let is_two_apl = self.document.language == Language::TwoApl;
        match &step.value {
            AstStepKind::Print(term) => self.require_bound_term(term, span, VariableUsage::Print),
            AstStepKind::Add(atom) => self.require_bound_term(atom, span, VariableUsage::Fact),
            AstStepKind::Remove(_) => {}
            AstStepKind::Update(call)
                if is_two_apl
                    && call
                        .functor()
                        .is_some_and(|functor| !self.outputs.repaired.contains(&functor)) =>
            {
                self.pass_as_input(call, span, UnbindCause::Update)
            }
            AstStepKind::Call(call) | AstStepKind::Retry(call, _)
                if is_two_apl
                    && let Some(outputs) =
                        call.functor().and_then(|name| self.outputs.procedures.get(&name)) =>
            {
                for (argument, is_output) in call.arguments().iter().zip(outputs) {
                    if *is_output {
                        self.bind_variables(argument)
                    } else {
                        self.pass_as_input(argument, span, UnbindCause::Procedure)
                    }
                }
            }
            AstStepKind::Call(call)
                if is_two_apl
                    && call.functor().and_then(BuiltInProcedure::from_functor).is_some() =>
            {
                self.require_bound_term(call, span, VariableUsage::BuiltIn);
            }
            AstStepKind::Update(call) | AstStepKind::Call(call) => self.bind_variables(call),
            AstStepKind::Pause(rounds) => {
                self.require_bound_term(rounds, span, VariableUsage::Arithmetic)
            }
            AstStepKind::WaitUntil(test, rounds) => {
                self.visit_test(test);
                rounds.iter().for_each(|rounds| {
                    self.require_bound_term(rounds, span, VariableUsage::Arithmetic)
                });
            }
            AstStepKind::Maintain(test, plan) => {
                let local = self.collect_new_bindings(|analyzer| analyzer.visit_test(test));
                self.discard_bindings(&local, || get_test_span(test, span), UnbindCause::Invariant);
                self.visit_plan(plan);
            }
            AstStepKind::Search { goal, result, .. } => {
                self.visit_test(goal);
                result.iter().for_each(|result| self.bind_variables(result));
            }
            AstStepKind::Test(test) | AstStepKind::Execute(_, test) => self.visit_test(test),
            AstStepKind::Goal { operation, goal, .. } => {
                let is_adoption =
                    matches!(operation, GoalOperation::AdoptFirst | GoalOperation::AdoptLast);
                let usage =
                    if is_adoption { VariableUsage::Adoption } else { VariableUsage::Dropping };
                goal.iter().for_each(|atom| self.require_bound_term(&atom.value, span, usage));
            }
            AstStepKind::Send(parts) => parts
                .iter()
                .for_each(|part| self.require_bound_term(part, span, VariableUsage::Message)),
            AstStepKind::External { action, result, .. } => {
                self.require_bound_term(action, span, VariableUsage::Action);
                self.bind_variables(result);
                self.mark_placeholder(result);
            }
            AstStepKind::UpdateBeliefs(_, effects) => {
                effects.iter().for_each(|effect| {
                    self.require_bound_term(&effect.atom.value, span, VariableUsage::ChildBeliefs)
                });
            }
            AstStepKind::If(test, then, otherwise) => {
                let local = self.collect_new_bindings(|analyzer| analyzer.visit_test(test));
                self.visit_plan(then);
                self.discard_bindings(&local, || get_test_span(test, span), UnbindCause::Condition);
                self.visit_plan(otherwise.as_deref().unwrap_or_default());
            }
            AstStepKind::While(test, body) => {
                let local = self.collect_new_bindings(|analyzer| {
                    analyzer.visit_test(test);
                    analyzer.visit_plan(body);
                });
                self.discard_bindings(&local, || span, UnbindCause::Loop);
            }
            AstStepKind::Atomic(plan) => self.visit_plan(plan),
            // Branches may run in any order, so one may bind what another uses.
            other => {
                self.bind_variables_within(
                    span,
                    if other.get_nested_plans().is_empty() { 1 } else { 2 },
                );
                self.visit_test(other.get_test().unwrap_or_default());
                other.get_nested_plans().into_iter().for_each(|plan| self.visit_plan(plan));
            }
        }
    }

    fn bind_variables(&mut self, term: &Term) {
        term.for_each_variable(&mut |variable| self.bound[variable as usize] = true);
    }

    /// Binds the variables that occur at least `min_count` times in `span`.
    fn bind_variables_within(&mut self, span: Span, min_count: usize) {
        for (bound, variable) in self.bound.iter_mut().zip(self.variables) {
            *bound |= get_occurrences_within(variable, span).len() >= min_count;
        }
    }

    /// Runs `visit`, and returns the indexes of the variables that it newly binds.
    fn collect_new_bindings(&mut self, visit: impl FnOnce(&mut Self)) -> Vec<usize> {
        let before = self.bound.clone();
        ensure_stack_capacity(|| visit(self));
        (0..before.len()).filter(|variable| self.bound[*variable] && !before[*variable]).collect()
    }

    fn discard_bindings(
        &mut self,
        variables: &[usize],
        get_span: impl Fn() -> Span,
        cause: UnbindCause,
    ) {
        for variable in variables {
            self.bound[*variable] = false;
            let occurrence = get_occurrences_within(&self.variables[*variable], get_span()).first();
            self.states[*variable].lost_binding = occurrence.map(|occurrence| (*occurrence, cause));
        }
    }

    /// Records that `term` is passed to a callee that cannot bind its variables.
    fn pass_as_input(&mut self, term: &Term, span: Span, cause: UnbindCause) {
        let unbound = collect_variables(term).into_iter().map(|variable| variable as usize);
        let unbound: Vec<usize> = unbound.filter(|variable| !self.bound[*variable]).collect();
        self.discard_bindings(&unbound, || span, cause);
    }

    fn require_bound_term(&mut self, term: &Term, span: Span, usage: VariableUsage) {
        for index in collect_variables(term).into_iter().map(|variable| variable as usize) {
            let variable = &self.variables[index];
            let is_intentional = variable.name.as_str().starts_with('_')
                && matches!(
                    usage,
                    VariableUsage::Action | VariableUsage::Fact | VariableUsage::Print
                );
            if self.bound[index]
                || is_intentional
                || std::mem::replace(&mut self.states[index].is_reported, true)
            {
                continue;
            }
            let (lost_binding, similar) =
                (self.states[index].lost_binding, self.find_similar_variable(variable.name));
            let occurrence =
                get_occurrences_within(variable, span).first().copied().unwrap_or(span);
            self.warnings.push(
                LintWarning::UnboundVariable { name: variable.name, usage, lost_binding, similar }
                    .to_diagnostic(occurrence),
            );
        }
    }

    fn mark_placeholder(&mut self, term: &Term) {
        if let Term::Variable(variable) = term {
            self.states[*variable as usize].is_placeholder = true;
        }
    }

    fn mark_placeholders_within(&mut self, span: Span) {
        for (state, variable) in self.states.iter_mut().zip(self.variables) {
            state.is_placeholder |= !get_occurrences_within(variable, span).is_empty();
        }
    }

    fn find_similar_variable(&self, name: Symbol) -> Option<SimilarName> {
        self.budget.consume_search()?;
        let others = self.variables.iter().filter(|other| !other.name.as_str().starts_with('_'));
        let other =
            find_similar_name(name.as_str(), others.map(|other| (other.name.as_str(), other)))?;
        Some(SimilarName { name: other.name.to_string(), span: other.occurrences.first().copied() })
    }

    /// Whether `occurrence` is the `Rest` of `[First|Rest]`.
    fn is_list_tail(&self, occurrence: Span) -> bool {
        let (before, after) =
            (&self.text[..occurrence.start as usize], &self.text[occurrence.end as usize..]);
        before.trim_end().ends_with('|') && after.trim_start().starts_with(']')
    }

    fn report_singletons(&mut self) {
        // Two spellings of one variable produce a single warning that names both.
        let mut suggested: Vec<String> = Vec::new();
        for (variable, state) in self.variables.iter().zip(&self.states).rev() {
            let name = variable.name;
            let [occurrence] = variable.occurrences[..] else { continue };
            if name.as_str().starts_with('_') {
                continue;
            }
            let similar = self.find_similar_variable(name);
            let is_suggested = suggested.iter().any(|other| other == name.as_str());
            suggested.extend(similar.iter().map(|similar| similar.name.clone()));
            let is_placeholder =
                (state.is_placeholder || self.is_list_tail(occurrence)) && similar.is_none();
            if !(is_suggested || state.is_reported || is_placeholder) {
                self.warnings.push(
                    LintWarning::SingletonVariable { name, similar }.to_diagnostic(occurrence),
                );
            }
        }
    }
}

fn get_occurrences_within(variable: &AstVariable, span: Span) -> &[Span] {
    let count_before =
        |offset| variable.occurrences.partition_point(|occurrence| occurrence.start < offset);
    &variable.occurrences[count_before(span.start)..count_before(span.end)]
}

fn get_test_span(test: &[AstTestPart], step_span: Span) -> Span {
    test.last().map_or(step_span, |last| step_span.extend_to_span(last.span))
}
