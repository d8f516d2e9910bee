//! Explanations: why something holds, and why something does not happen.
//!
//! Invariant: explaining has no side effects, since every query runs on a copy of the module.

mod applicability;
mod explanation;
mod finding;
mod frame;
mod goal_rules;
mod messages;
mod pg_rules;
mod plans;
mod program_text;
mod proof;
mod provenance;
mod queries;
mod query_failure;
mod termination;
mod undefined_predicates;

use rustc_hash::{FxHashMap, FxHashSet};

pub use explanation::Explanation;
use explanation::HistorySubject;
use finding::RuleName;
pub use finding::{ChangeSource, Finding, RuleKind};
use frame::VariableFrame;
pub(crate) use frame::can_unify;
use program_text::RuleSyntax;
use queries::{build_belief_test, convert_prolog_goal};
pub use termination::TerminationReport;
pub(crate) use undefined_predicates::warn_of_undefined_predicates;

use super::view::{SourceLine, abbreviate_text, iter_modules};
use crate::agent::{Goal, Module, Plan, Probe, RuleVerdict};
use crate::beliefs::ClauseTable;
use crate::diagnostic::Span;
use crate::syntax::{
    self, AstTest, AstTestPart, GoalVerb, Printer, TestKind, UserQuery, Variables,
};
use crate::system::{AgentId, System};
use crate::term::{Atom, Functor, Symbol, Term};

/// The maximum number of items in one finding, and of sibling findings of one kind.
const MAX_LISTED: usize = 4;
/// The maximum number of rules that one explanation expands.
const MAX_EXPANDED_RULES: usize = 200;
const MAX_SUMMARY_MODULES: usize = 3;

/// Explains the unachieved goals, stuck plans and unhandled messages and events of the first few
/// modules that have any.
pub fn summarize_system(system: &System) -> Vec<Explanation> {
    let (explained, total_count) = explain_unfinished_modules(system);
    let explanations = explained.into_iter().map(|(_, explanation)| explanation).collect();
    truncate_summary(explanations, total_count, |more| more)
}

/// Keeps the first `MAX_SUMMARY_MODULES` of `items`, and appends the count of omitted modules.
pub(crate) fn truncate_summary<T>(
    mut items: Vec<T>,
    total_count: usize,
    convert: impl Fn(Explanation) -> T,
) -> Vec<T> {
    items.truncate(MAX_SUMMARY_MODULES);
    let count = total_count.saturating_sub(items.len());
    items.extend((count > 0).then(|| convert(Finding::MoreAgents { count }.into())));
    items
}

/// Explains the first few unfinished modules on this node, and returns their total count too.
pub(crate) fn explain_unfinished_modules(system: &System) -> (Vec<(AgentId, Explanation)>, usize) {
    // A child that has returned control keeps its goals and plans for a later `execute`.
    let is_unfinished = |agent: AgentId, module: &Module| {
        let is_active = module.state.is_root()
            || system.agent(agent).get_active_module().get_name() == module.get_name();
        !module.get_unhandled_triggers().is_empty()
            || is_active
                && (module.iter_goals().next().is_some()
                    || module.iter_plans().any(|plan| is_plan_blocked(system, module, plan)))
    };
    let modules = system
        .agents()
        .filter(|(id, _)| system.has_exact_state(*id))
        .flat_map(|(id, root)| iter_modules(root).map(move |module| (id, module)));
    let mut unfinished = modules.filter(|(agent, module)| is_unfinished(*agent, module));
    let explain = |(agent, module): (AgentId, &Module)| {
        let reasons = Explainer::new(system, agent, module).explain_unfinished_work(false);
        (agent, Finding::Module { name: module.get_name().to_string() }.with_reasons(reasons))
    };
    let explained: Vec<_> = unfinished.by_ref().take(MAX_SUMMARY_MODULES).map(explain).collect();
    let total_count = explained.len() + unfinished.count();
    (explained, total_count)
}

/// Explains the state of one module.
pub(super) struct Explainer<'a> {
    system: &'a System,
    agent: AgentId,
    module: &'a Module,
    probe: Probe<'a>,
    /// The calls whose clauses are being expanded, outermost first.
    call_stack: Vec<Term>,
    rule_budget: usize,
    explained_plans: FxHashSet<u64>,
    fact_spans: Option<FxHashMap<Term, Span>>,
}

impl<'a> Explainer<'a> {
    pub(super) fn new(system: &'a System, agent: AgentId, module: &'a Module) -> Explainer<'a> {
        let probe = Probe::new(module, system.settings());
        let (call_stack, explained_plans, fact_spans) = Default::default();
        Explainer {
            system,
            agent,
            module,
            probe,
            call_stack,
            rule_budget: MAX_EXPANDED_RULES,
            explained_plans,
            fact_spans,
        }
    }

    /// Returns the proof of `query`, or else the goal that it names, or else why it fails.
    pub(super) fn explain_query(
        &mut self,
        query: &UserQuery,
        variables: &Variables,
        span: Span,
    ) -> Vec<Explanation> {
        let (test, frame) = convert_to_test(query, variables, span);
        // A conjunction of atoms without `B` may also name a goal.
        let goal_test = match &test[..] {
            [part @ AstTestPart { module: None, kind: TestKind::Belief, query, span }]
                if *span == query.get_span()
                    && self.extract_goal_atoms(query, &frame).is_some() =>
            {
                Some(vec![AstTestPart { kind: TestKind::Goal, ..part.clone() }])
            }
            _ => None,
        };
        for test in std::iter::once(&test).chain(&goal_test) {
            if let Some(solution) = self.solve_test(test, &frame, 1).unwrap_or_default().pop() {
                return self.prove_test(test, &solution);
            }
        }
        self.explain_test_failure(&test, &frame).into_iter().collect()
    }

    /// Explains why `query` has no solution and, if it is a goal, why it is not being achieved.
    pub(super) fn explain_unmet_query(
        &mut self,
        query: &UserQuery,
        variables: &Variables,
        span: Span,
    ) -> Vec<Explanation> {
        let (test, frame) = convert_to_test(query, variables, span);
        match &test[..] {
            [AstTestPart { module: None, kind: TestKind::Belief, query, .. }] => {
                self.explain_unmet_belief(query, &frame)
            }
            _ => match self.explain_test_failure(&test, &frame) {
                Some(failure) => vec![failure],
                None => self.explain_query(query, variables, span),
            },
        }
    }

    /// Explains a call of a belief update or procedure. Returns `None` for any other step, and if a
    /// predicate or goal has the same functor.
    pub(super) fn explain_call_step(
        &mut self,
        step: &syntax::AstStepKind,
        variables: &Variables,
    ) -> Option<Vec<Explanation>> {
        let updates = &self.module.get_program().updates;
        let (kind, call) = match step {
            // In a 3APL plan, the tests `B(...)`, `G(...)` and `P(...)` parse as capabilities.
            syntax::AstStepKind::Update(call)
                if matches!(call.parts(), Some(("B" | "G" | "P", [_, ..])))
                    && !updates.contains_key(&call.functor()?) =>
            {
                return None;
            }
            syntax::AstStepKind::Update(call) => (RuleKind::BeliefUpdate, call),
            syntax::AstStepKind::Call(call) if self.is_only_procedure(call.functor()?) => {
                (RuleKind::PcRule, call)
            }
            _ => return None,
        };
        let frame = VariableFrame::from_variables(variables);
        Some(self.explain_call(kind, &frame.instantiate_term(call), &frame.names))
    }

    fn is_only_procedure(&self, functor: Functor) -> bool {
        let has_functor = |term: &Term| term.functor() == Some(functor);
        self.collect_rules(RuleKind::PcRule)
            .into_iter()
            .filter_map(RuleSyntax::get_callable_head)
            .any(has_functor)
            && self.is_undefined(functor)
            && !self.module.iter_goals().any(|goal| goal.get_atoms().iter().any(has_functor))
    }

    /// Explains each rule that overlaps `line`.
    pub(super) fn explain_line(&mut self, line: &SourceLine) -> Vec<Explanation> {
        let rules = RuleSyntax::iter_rules(self.module.get_program())
            .filter(|rule| line.overlaps_span(rule.get_span()));
        let mut explanations: Vec<_> = rules.flat_map(|rule| self.explain_rule(rule)).collect();
        let goal_rules = self.iter_goal_rules().filter(|rule| line.overlaps_span(rule.span));
        explanations.extend(goal_rules.flat_map(|rule| self.explain_goal_rule(rule)));
        explanations
    }

    pub(super) fn explain_plan_number(&mut self, number: u64) -> Option<Explanation> {
        Some(self.explain_plan(self.module.get_plan(number)?))
    }

    /// Explains the module's unfinished work, or why it has none.
    pub(super) fn explain_module(&mut self) -> Vec<Explanation> {
        let name = self.module.get_name().to_string();
        if self.system.is_stopped(self.agent) {
            return vec![Finding::Stopped { name }.into()];
        }
        let mut explanations = self.explain_unfinished_work(true);
        explanations.extend(self.explain_unread_triggers());
        if explanations.is_empty() {
            let mut rules = self.collect_rules(RuleKind::PgRule);
            rules.retain(|rule| matches!(rule, RuleSyntax::Pg(_, rule) if rule.head.is_none()));
            let mut reasons: Vec<_> =
                rules.into_iter().flat_map(|rule| self.explain_pg_rule(rule)).collect();
            let adoptions = self.iter_goal_rules().filter(|rule| rule.verb == GoalVerb::Adopt);
            reasons.extend(adoptions.flat_map(|rule| self.explain_goal_rule(rule)));
            explanations
                .push(Finding::NothingToDo { name }.with_reasons(limit_explanations(reasons)));
        }
        explanations
    }

    fn explain_unfinished_work(&mut self, includes_running_plans: bool) -> Vec<Explanation> {
        let module = self.module;
        let mut explanations = self.explain_items(module.iter_goals(), Self::explain_goal);
        let plans =
            module.iter_plans().filter(|plan| !self.explained_plans.contains(&plan.number()));
        let plans: Vec<_> = plans
            .filter(|plan| includes_running_plans || is_plan_blocked(self.system, module, plan))
            .collect();
        explanations.extend(self.explain_items(plans, Self::explain_plan));
        let triggers = module.get_unhandled_triggers();
        explanations.extend(self.explain_items(triggers, Self::explain_unhandled_trigger));
        explanations
    }

    fn explain_rule(&mut self, rule: RuleSyntax<'_>) -> Vec<Explanation> {
        if let Some(head) = rule.get_callable_head() {
            return self.explain_callable_rule(rule, head);
        }
        if rule.get_kind() == RuleKind::PgRule {
            return self.explain_pg_rule(rule);
        }
        let revises_any = self.module.get_program().get_dialect().revises_any_plan;
        let module = self.module;
        let is_eligible = |plan: &&Plan| {
            revises_any || plan.get_failure().is_some() && !module.is_suspended(plan)
        };
        let mut plans = Vec::from_iter(module.iter_plans().filter(is_eligible));
        if let RuleSyntax::Pr(index, _) = rule
            && plans.len() > MAX_LISTED
        {
            let rule = &module.get_program().pr_rules[index];
            plans.sort_by_cached_key(|plan| {
                self.probe.check_pr_rule(rule, plan).verdict != RuleVerdict::Applies
            });
        }
        let explanations = self.explain_items(plans, |explainer, plan| {
            let reason = explainer.explain_pr_rule(rule, plan).map(|(explanation, _)| explanation);
            Explanation { because: Vec::from_iter(reason), ..explainer.explain_plan(plan) }
        });
        if !explanations.is_empty() {
            return explanations;
        }
        vec![self.describe_rule(rule, |rule| Finding::NothingToRepair { rule })]
    }

    /// Explains the first `MAX_LISTED` of `items`, and appends the count of the rest.
    fn explain_items<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut explain: impl FnMut(&mut Self, T) -> Explanation,
    ) -> Vec<Explanation> {
        let mut items = items.into_iter();
        let mut explanations: Vec<_> =
            items.by_ref().take(MAX_LISTED).map(|item| explain(self, item)).collect();
        explanations.extend(describe_omitted(items.count()));
        explanations
    }

    /// Runs `action` on the child module `name`, or on this module if `name` is `None`. Returns
    /// `None` if there is no such child.
    fn run_in_module<T>(
        &mut self,
        name: Option<Symbol>,
        action: impl FnOnce(&mut Explainer<'a>) -> T,
    ) -> Option<T> {
        let Some(name) = name else { return Some(action(self)) };
        let full_name = format!("{}.{name}", self.module.get_name());
        let child =
            self.module.iter_children().find(|child| child.get_name().as_str() == full_name)?;
        Some(action(&mut Explainer::new(self.system, self.agent, child)))
    }

    /// Decrements `rule_budget`, and returns whether another rule may be expanded.
    fn consume_rule_budget(&mut self) -> bool {
        self.rule_budget = self.rule_budget.saturating_sub(1);
        self.rule_budget > 0
    }

    /// Reports that the cycle has no step named `step`, or limits its transitions.
    fn describe_step_limit(&self, step: &'static str) -> Option<Explanation> {
        let cycle = &self.system.get_template(self.agent).cycle;
        let mut steps = cycle.steps.iter().filter(|other| {
            !matches!(other.kind, crate::cycle::StepKind::Custom(_))
                && other.kind.get_name() == step
        });
        match steps.try_fold(0_u64, |total, step| total.checked_add(step.get_limit()?))? {
            0 => Some(Finding::NoStep { cycle: cycle.name.clone(), step }.into()),
            limit => Some(Finding::Limited { cycle: cycle.name.clone(), step, limit }.into()),
        }
    }

    /// Returns the finding that `build_finding` makes from the name of `rule`, at the rule's span.
    fn describe_rule(
        &self,
        rule: RuleSyntax<'_>,
        build_finding: impl FnOnce(RuleName) -> Finding,
    ) -> Explanation {
        build_finding(self.build_rule_name(rule)).with_span(rule.get_span())
    }

    fn describe_missing_control(&self) -> Option<Explanation> {
        let module = self.system.agent(self.agent).get_active_module().get_name();
        (module != self.module.get_name())
            .then(|| Finding::NoControl { module: module.to_string() }.into())
    }

    fn get_table(&self, functor: Functor) -> Option<&'a ClauseTable> {
        let beliefs = self.module.get_beliefs();
        beliefs.get_table(beliefs.resolve_predicate(functor.into())?)
    }

    fn may_have_changed(&self, functor: Functor) -> bool {
        self.module.get_beliefs().has_changed(functor)
    }

    fn qualify_subject(&self, subject: HistorySubject) -> (Atom, HistorySubject) {
        (self.module.get_name().clone(), subject)
    }

    fn create_printer<'n>(&self, names: &'n [Symbol]) -> Printer<'n> {
        Printer { language: self.module.get_program().get_language(), names }
    }

    fn format_fact(&self, fact: &Term) -> String {
        abbreviate_text(super::view::format_clause(self.module, fact))
    }

    fn format_goal(&self, goal: &Goal) -> String {
        abbreviate_text(super::view::format_goal(self.module, goal))
    }
}

/// After `halt`, a waiting plan counts as interrupted rather than blocked.
fn is_plan_blocked(system: &System, module: &Module, plan: &Plan) -> bool {
    plan.get_failure().is_some() || !system.is_halted() && module.is_plan_waiting(plan)
}

fn convert_to_test(
    query: &UserQuery,
    variables: &Variables,
    span: Span,
) -> (AstTest, VariableFrame) {
    let frame = VariableFrame::from_variables(variables);
    match query {
        UserQuery::Test(test) => (test.clone(), frame),
        UserQuery::Prolog(goal) => (
            build_belief_test(&convert_prolog_goal(goal, span)).into(),
            VariableFrame { folds_arithmetic: false, user_goal: Some(goal.clone()), ..frame },
        ),
    }
}

/// Truncates `explanations` and appends the omitted count. Rules that apply are kept first.
fn limit_explanations(mut explanations: Vec<Explanation>) -> Vec<Explanation> {
    if explanations.len() > MAX_LISTED + 1 {
        explanations.sort_by_key(|item| !matches!(item.finding, Finding::Applies { .. }));
        let count = explanations.drain(MAX_LISTED..).count();
        explanations.push(Finding::More { count }.into());
    }
    explanations
}

fn describe_omitted(count: usize) -> Option<Explanation> {
    (count > 0).then(|| Finding::More { count }.into())
}
