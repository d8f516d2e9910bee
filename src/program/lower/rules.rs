//! Compiles belief updates, PG-rules, PC-rules and PR-rules.

use super::queries::{collect_required_atoms, lower_query};
use super::steps::collect_slots;
use super::{Compiler, compile_patterns, get_functor};
use crate::beliefs::builtins;
use crate::diagnostic::Span;
use crate::program::{
    CompiledBody, CompiledEffect, CompiledUpdate, PcRule, PgHead, PgRule, PlanTail, PrRule,
};
use crate::syntax::{self, AstStepKind, Spanned};
use crate::term::{Pattern, Term};

impl Compiler<'_> {
    pub(super) fn compile_update(&mut self, update: &syntax::AstBeliefUpdate) {
        self.begin_item(&update.variables);
        let compiled = CompiledUpdate {
            parameters: compile_patterns(update.head.value.arguments()),
            precondition: self.compile_query(&update.precondition),
            postcondition: (update.postcondition.iter())
                .map(|effect| self.compile_local_effect(effect.is_addition, &effect.atom.value))
                .collect(),
            slot_count: self.slot_count,
        };
        self.program.updates.entry(get_functor(&update.head.value)).or_default().push(compiled);
    }

    /// Compiles an effect on the module's own beliefs. An added predicate shadows the library's.
    pub(super) fn compile_local_effect(
        &mut self,
        is_addition: bool,
        atom: &Term,
    ) -> CompiledEffect {
        if is_addition {
            // A core predicate is rejected when the effect is applied.
            self.program.beliefs.declare_predicate(get_functor(atom)).ok();
        }
        CompiledEffect {
            predicate: self.intern_predicate(get_functor(atom)),
            ..compile_effect(is_addition, atom)
        }
    }

    /// Call this after compiling the head and guard, so that `slot_count` includes their slots.
    pub(super) fn compile_body(&mut self, plan: &[syntax::AstStep], span: Span) -> CompiledBody {
        CompiledBody { block: self.compile_block(plan), slot_count: self.slot_count, span }
    }

    pub(super) fn compile_pg_rule(&mut self, rule: &syntax::AstRule<Option<syntax::AstQuery>>) {
        self.begin_item(&rule.variables);
        let index = self.program.pg_rules.len() as u32;
        let head = rule.head.as_ref().map(|head| {
            let atoms = collect_required_atoms(head, &self.program.beliefs);
            match atoms.first() {
                Some((functor, _)) => self.program.pg_rules_by_atom.entry(*functor).or_default(),
                None => &mut self.program.pg_rules_for_any_goal,
            }
            .push(index);
            let goal = lower_query(head, &mut self.slot_count);
            let is_atom = matches!(&*atoms, [(functor, _)] if goal.functor() == Some(*functor));
            PgHead {
                query: self.compile_prolog_goal(&goal, head.get_span()),
                instance: Pattern::new(&goal),
                is_atom,
            }
        });
        let rule = PgRule {
            head,
            guard: self.compile_query(&rule.guard),
            priority: self.compile_priority(rule.priority.as_ref()),
            body: self.compile_body(&rule.body, rule.span),
        };
        self.program.pg_rules.push(rule);
    }

    pub(super) fn compile_pc_rule(&mut self, rule: &syntax::AstRule<Spanned<Term>>) {
        self.begin_item(&rule.variables);
        let compiled = PcRule {
            index: self.pc_rule_count,
            parameters: compile_patterns(rule.head.value.arguments()),
            guard: self.compile_query(&rule.guard),
            priority: self.compile_priority(rule.priority.as_ref()),
            body: self.compile_body(&rule.body, rule.span),
        };
        self.pc_rule_count += 1;
        self.program.pc_rules.entry(get_functor(&rule.head.value)).or_default().push(compiled);
    }

    pub(super) fn compile_pr_rule(&mut self, rule: &syntax::AstRule<syntax::AstPlan>) {
        self.begin_item(&rule.variables);
        let (mut head, mut body) = (&rule.head[..], &rule.body[..]);
        let mut tail = PlanTail::Unmatched;
        if let Some((variable, head_prefix)) = split_last_plan_variable(head) {
            let lacks_variable = |plan: &[syntax::AstStep]| {
                !plan.iter().any(|step| collect_slots(step).contains(&variable))
            };
            tail = match split_last_plan_variable(body) {
                Some((last, body_prefix)) if last == variable && lacks_variable(body_prefix) => {
                    (head, body) = (head_prefix, body_prefix);
                    PlanTail::Kept
                }
                _ if lacks_variable(body) => {
                    head = head_prefix;
                    PlanTail::Discarded
                }
                _ => PlanTail::Captured,
            };
        }
        let (head, guard) = (self.compile_block(head), self.compile_query(&rule.guard));
        let priority = self.compile_priority(rule.priority.as_ref());
        let rule = PrRule { head, tail, guard, priority, body: self.compile_body(body, rule.span) };
        self.program.pr_rules.push(rule);
    }
}

/// Compiles an effect on any module's beliefs, whose predicate is resolved at run time.
pub(super) fn compile_effect(is_addition: bool, atom: &Term) -> CompiledEffect {
    let functor = get_functor(atom);
    let parts = if is_addition { std::slice::from_ref(atom) } else { atom.arguments() };
    let (parts, is_core) = (compile_patterns(parts), builtins::is_core(functor));
    CompiledEffect { is_addition, predicate: functor.into(), parts, is_core }
}

/// Returns the plan variable that ends `plan`, and the steps before it.
fn split_last_plan_variable(plan: &[syntax::AstStep]) -> Option<(u32, &[syntax::AstStep])> {
    match plan.split_last()? {
        (Spanned { value: AstStepKind::Variable(variable), .. }, prefix) => {
            Some((*variable, prefix))
        }
        _ => None,
    }
}
