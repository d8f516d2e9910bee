//! Compiles plans to blocks of steps.

use std::collections::BTreeSet;

use super::rules::compile_effect;
use super::{Compiler, compile_patterns, get_functor};
use crate::program::{Action, Block, CompiledStep, GroupKind, StepSignature, StepSource};
use crate::syntax::{self, AstStepKind};
use crate::term::{Symbol, Term, ensure_stack_capacity};

impl Compiler<'_> {
    /// Compiles `plan`. Nested sequences are emitted first, so that its own steps are contiguous.
    pub(super) fn compile_block(&mut self, plan: &[syntax::AstStep]) -> Block {
        let steps =
            plan.iter().map(|step| ensure_stack_capacity(|| self.compile_step(step))).collect();
        self.program.step_syntax.extend(plan.iter().map(|step| step.value.with_plans([])));
        self.program.push_block(steps)
    }

    fn compile_step(&mut self, step: &syntax::AstStep) -> CompiledStep {
        let plans = step.value.get_nested_plans();
        let blocks = plans.into_iter().map(|plan| self.compile_block(plan)).collect();
        let (name, arguments) = split_signature(&step.value);
        let source = StepSource {
            span: step.span,
            names: self.names.clone(),
            slots: collect_slots(step).into_iter().collect(),
        };
        let action = self.compile_action(&step.value);
        CompiledStep {
            signature: StepSignature::new(&action, name, arguments.len()),
            action,
            arguments: compile_patterns(&arguments),
            blocks,
            shared_slots: Box::default(),
            source: Box::new(source),
        }
    }

    fn compile_action(&mut self, step: &AstStepKind) -> Action {
        match step {
            AstStepKind::Skip => Action::Skip,
            AstStepKind::Print(_) => Action::Print,
            AstStepKind::Add(atom) => {
                Action::Change([self.compile_local_effect(true, atom)].into())
            }
            AstStepKind::Remove(atom) => {
                Action::Change([self.compile_local_effect(false, atom)].into())
            }
            AstStepKind::Update(call) => {
                Action::Update(intern_rule_list(&mut self.program.updates, call))
            }
            AstStepKind::Call(call) => {
                Action::Call(intern_rule_list(&mut self.program.pc_rules, call))
            }
            AstStepKind::Test(test) => Action::Test(self.compile_test(test)),
            AstStepKind::Goal { module, operation, goal } => Action::Goal {
                module: *module,
                operation: *operation,
                queries: self.compile_goal_queries(goal),
            },
            AstStepKind::Send(_) => Action::Send,
            AstStepKind::External { environment, .. } => Action::External(*environment),
            AstStepKind::Create { file, module } => Action::Create { file: *file, module: *module },
            AstStepKind::Clone { original, module } => {
                Action::Clone { original: *original, module: *module }
            }
            AstStepKind::Release(module) => Action::Release(*module),
            AstStepKind::Execute(module, test) => Action::Execute(*module, self.compile_test(test)),
            AstStepKind::UpdateBeliefs(module, effects) => {
                let effects = effects
                    .iter()
                    .map(|effect| compile_effect(effect.is_addition, &effect.atom.value));
                Action::UpdateBeliefs(*module, effects.collect())
            }
            AstStepKind::If(test, ..) => Action::If(self.compile_test(test)),
            AstStepKind::While(test, _) => Action::While(self.compile_test(test)),
            AstStepKind::Atomic(_) => Action::Group(GroupKind::Atomic),
            AstStepKind::Choice(_) => Action::Group(GroupKind::Choice),
            AstStepKind::Parallel(_) => Action::Group(GroupKind::Parallel),
            AstStepKind::Variable(slot) => Action::PlanVariable(*slot),
            AstStepKind::WaitUntil(test, timeout) => {
                self.compile_wait_step(Some(test), timeout.is_some())
            }
            AstStepKind::Pause(_) => self.compile_wait_step(None, true),
            AstStepKind::Maintain(test, _) => self.compile_maintain_step(test),
            AstStepKind::Fork(_) => Action::Group(GroupKind::Fork),
            AstStepKind::Retry(call, _) => {
                let procedure = intern_rule_list(&mut self.program.pc_rules, call);
                self.compile_retry_step(procedure)
            }
            AstStepKind::Search { goal, using, result } => {
                self.compile_search_step(&goal[0], using, result.is_some())
            }
        }
    }
}

fn intern_rule_list<Rule>(rules: &mut crate::program::RuleTable<Rule>, call: &Term) -> usize {
    let entry = rules.entry(get_functor(call));
    let index = entry.index();
    entry.or_default();
    index
}

/// Returns the name and the arguments that distinguish `step` from other steps of its kind.
fn split_signature(step: &AstStepKind) -> (Option<Symbol>, Vec<Term>) {
    let encode_module = |module: Option<Symbol>| Term::list(module.map(Term::from));
    let encode_test = |test: &[syntax::AstTestPart]| -> Vec<Term> {
        let parts = test.iter().map(|part| {
            [
                encode_module(part.module),
                Term::Integer(part.kind as i64),
                part.query.to_term(&mut Term::clone),
            ]
        });
        parts.flatten().collect()
    };
    match step {
        AstStepKind::Update(call) | AstStepKind::Call(call) | AstStepKind::Retry(call, _) => {
            (Some(get_functor(call).name), call.arguments().to_vec())
        }
        AstStepKind::Print(term) | AstStepKind::Pause(term) => (None, vec![term.clone()]),
        AstStepKind::Add(atom) => (Some(Symbol::PLUS), vec![atom.clone()]),
        AstStepKind::Remove(atom) => (Some(Symbol::MINUS), vec![atom.clone()]),
        AstStepKind::Test(test) | AstStepKind::If(test, ..) | AstStepKind::While(test, _) => {
            (None, encode_test(test))
        }
        AstStepKind::Execute(module, test) => (Some(*module), encode_test(test)),
        AstStepKind::Goal { module, operation, goal } => {
            let target = Term::list([encode_module(*module), Term::Integer(*operation as i64)]);
            (None, [target].into_iter().chain(goal.iter().map(|atom| atom.value.clone())).collect())
        }
        AstStepKind::Send(terms) => (None, terms.to_vec()),
        AstStepKind::Maintain(test, _) => (None, encode_test(test)),
        AstStepKind::WaitUntil(test, term)
        | AstStepKind::Search { goal: test, result: term, .. } => {
            (None, encode_test(test).into_iter().chain(term.clone()).collect())
        }
        AstStepKind::External { environment, action, result, timeout } => {
            (Some(*environment), vec![action.clone(), result.clone(), timeout.clone()])
        }
        AstStepKind::Create { file: source, module }
        | AstStepKind::Clone { original: source, module } => {
            (Some(*module), vec![Term::from(*source)])
        }
        AstStepKind::Release(module) => (Some(*module), Vec::new()),
        AstStepKind::UpdateBeliefs(module, effects) => {
            let terms = effects.iter().map(|effect| {
                [Term::Integer(effect.is_addition.into()), effect.atom.value.clone()]
            });
            (Some(*module), terms.flatten().collect())
        }
        AstStepKind::Skip
        | AstStepKind::Fork(_)
        | AstStepKind::Variable(_)
        | AstStepKind::Atomic(_)
        | AstStepKind::Choice(_)
        | AstStepKind::Parallel(_) => (None, Vec::new()),
    }
}

/// Returns the variables that occur in `step`, nested plans included.
pub(super) fn collect_slots(step: &syntax::AstStep) -> BTreeSet<u32> {
    let (mut slots, mut pending) = (BTreeSet::new(), vec![&step.value]);
    while let Some(step) = pending.pop() {
        if let AstStepKind::Variable(slot) = step {
            slots.insert(*slot);
        }
        for term in split_signature(step).1 {
            term.for_each_variable(&mut |slot| slots.extend([slot]));
        }
        pending.extend(step.get_nested_plans().into_iter().flatten().map(|inner| &inner.value));
    }
    slots
}
