//! Compiles the extensions of 2APL.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Compiler, compile_patterns, get_functor};
use crate::diagnostic::{Diagnostic, FileId, Span};
use crate::program::{
    Action, CompiledGoalRule, CompiledSearch, GroupKind, Priority, SearchOperator,
};
use crate::syntax::{self, AstStepKind, BuiltInProcedure, GoalVerb, Spanned};
use crate::term::{Functor, Symbol, Term};

impl Compiler<'_> {
    fn allocate_slot(&mut self) -> u32 {
        self.slot_count += 1;
        self.slot_count - 1
    }

    pub(super) fn compile_priority(
        &mut self,
        priority: Option<&Spanned<Term>>,
    ) -> Option<Priority> {
        let Spanned { value, span } = priority?;
        if value.is_number() {
            return Some(Priority::Constant(value.clone()));
        }
        let slot = self.allocate_slot();
        let goal = Term::compound(Symbol::new("is"), [Term::Variable(slot), value.clone()]);
        Some(Priority::Computed(Box::new(self.compile_prolog_goal(&goal, *span)), slot))
    }

    pub(super) fn compile_wait_step(
        &mut self,
        test: Option<&syntax::AstTest>,
        is_timed: bool,
    ) -> Action {
        self.program.extensions.has_waits = true;
        Action::Wait { test: test.map(|test| self.compile_test(test)), is_timed }
    }

    pub(super) fn compile_maintain_step(&mut self, test: &syntax::AstTest) -> Action {
        let test = self.compile_test(test);
        let invariants = &mut self.program.extensions.invariants;
        invariants.push(test);
        Action::Group(GroupKind::Maintain { invariant: invariants.len() as u32 - 1 })
    }

    pub(super) fn compile_retry_step(&mut self, procedure: usize) -> Action {
        Action::Group(GroupKind::Retry { procedure: procedure as u32, slot: self.allocate_slot() })
    }

    pub(super) fn compile_search_step(
        &mut self,
        goal: &syntax::AstTestPart,
        using: &[Spanned<Symbol>],
        binds_result: bool,
    ) -> Action {
        let (span, goal, using) = (goal.span, self.compile_query(&goal.query), using.to_vec());
        let searches = &mut self.program.extensions.searches;
        searches.push(CompiledSearch { goal, binds_result, operators: Vec::new(), using, span });
        Action::Search(searches.len() - 1)
    }

    /// Compiles and links the constructs that depend on the complete set of rules.
    pub(super) fn link_extensions(
        &mut self,
        files: &[(FileId, syntax::AstFile)],
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let iter_files = || files.iter().map(|(_, file)| file);
        let mut goal_rules: Vec<_> =
            (0..).zip(iter_files().flat_map(|file| &file.goal_rules)).collect();
        goal_rules.sort_by_key(|(_, rule)| rule.verb);
        goal_rules.into_iter().for_each(|(index, rule)| self.compile_goal_rule(index, rule));
        self.link_steps(iter_files().flat_map(|file| &file.updates).collect(), 0, diagnostics);

        let program = &mut *self.program;
        let changes = iter_files()
            .flat_map(|file| &file.pc_rules)
            .filter_map(|rule| rule.get_belief_change());
        let extensions = &mut program.extensions;
        extensions.handled_changes =
            changes.map(|(is_addition, fact)| (is_addition, get_functor(fact))).collect();
        extensions.has_pg_priorities = program.pg_rules.iter().any(|rule| rule.priority.is_some());
        extensions.has_pc_priorities =
            program.pc_rules.values().flatten().any(|rule| rule.priority.is_some());
        extensions.has_pr_priorities = program.pr_rules.iter().any(|rule| rule.priority.is_some());
    }

    /// Adds operators to the searches from index `first_search` on, and resolves built-in calls.
    pub(super) fn link_steps(
        &mut self,
        updates: Vec<&syntax::AstBeliefUpdate>,
        first_search: usize,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        for search in first_search..self.program.extensions.searches.len() {
            self.link_search(search, &updates, diagnostics);
        }
        let program = &mut *self.program;
        // In 3APL a call without a rule is an abstract plan.
        if !program.get_dialect().revises_any_plan {
            for step in &mut program.steps {
                if let Action::Call(procedure) = step.action
                    && program.pc_rules[procedure].is_empty()
                    && let Some(built_in) =
                        step.signature.get_functor().and_then(BuiltInProcedure::from_functor)
                {
                    step.action = Action::BuiltIn(built_in);
                }
            }
        }
        program.needs_shared_resources =
            program.steps.iter().any(|step| step.action.needs_shared_resources());
    }

    fn compile_goal_rule(&mut self, index: u32, rule: &syntax::AstGoalRule) {
        self.begin_item(&rule.variables);
        let atoms: Vec<Term> = rule.goal.iter().map(|atom| atom.value.clone()).collect();
        let (queries, test) =
            (self.compile_goal_queries(&rule.goal), self.compile_test(&rule.test));
        let extensions = &mut self.program.extensions;
        if rule.verb != GoalVerb::Adopt {
            let rules = extensions.goal_rules_by_atom.entry(get_functor(&atoms[0])).or_default();
            rules.push(extensions.goal_rules.len() as u32);
        }
        let (atoms, verb, slot_count, span) =
            (compile_patterns(&atoms), rule.verb, self.slot_count, rule.span);
        let compiled = CompiledGoalRule { index, verb, atoms, queries, test, slot_count, span };
        extensions.goal_rules.push(compiled);
    }

    fn link_search(
        &mut self,
        search_index: usize,
        updates: &[&syntax::AstBeliefUpdate],
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let CompiledSearch { using, span, .. } =
            self.program.extensions.searches[search_index].clone();
        let get_name = |update: &syntax::AstBeliefUpdate| get_functor(&update.head.value).name;
        for name in &using {
            if !updates.iter().any(|update| get_name(update) == name.value) {
                let message = format!("there is no belief update `{}`", name.value);
                diagnostics.push(
                    Diagnostic::new_error("unknown-update", message).with_label(name.span, ""),
                );
            }
        }
        let mut counts: FxHashMap<Functor, usize> = FxHashMap::default();
        for source in updates {
            let functor = get_functor(&source.head.value);
            if !using.is_empty() && !using.iter().any(|name| name.value == functor.name) {
                continue;
            }
            diagnostics.extend(find_unbound_parameter(source, span));
            let count = counts.entry(functor).or_default();
            let update = self.program.updates[&functor][*count].clone();
            *count += 1;
            let arguments = (0..functor.arity as u32).map(Term::Variable);
            let value = AstStepKind::Update(Term::compound(functor.name, arguments));
            self.names = Arc::from(vec![Symbol::new("_"); functor.arity]);
            let call = self.compile_block(&[Spanned { value, span }]);
            let variables = source.variables.clone();
            let operator = SearchOperator { name: functor.name, update, call, variables };
            self.program.extensions.searches[search_index].operators.push(operator);
        }
    }
}

/// Returns an error if the precondition of `update` does not bind a variable of its head.
fn find_unbound_parameter(
    update: &syntax::AstBeliefUpdate,
    search_span: Span,
) -> Option<Diagnostic> {
    let head = update.head.span;
    // The precondition is written before the head.
    let is_unbound = |variable: &&syntax::AstVariable| {
        head.to_range().contains(&(variable.occurrences[0].start as usize))
    };
    let variable = update.variables.iter().find(is_unbound)?;
    let name = get_functor(&update.head.value).name;
    let message = format!("the precondition of `{name}` does not bind `{}`", variable.name);
    let error = Diagnostic::new_error("unbound-action", message)
        .with_label(variable.occurrences[0], "")
        .with_label(search_span, "this search must enumerate its values");
    Some(error.with_help("bind it in the precondition, or name the other actions after `using`"))
}
