//! Lookups in a program's syntax: its rules, and the code that defines, adds or calls a functor.

use rustc_hash::FxHashMap;

use super::finding::{Finding, RuleKind, RuleName};
use super::frame::{VariableFrame, can_unify, is_similar_name, mask_arithmetic};
use super::{Explainer, Explanation, limit_explanations};
use crate::diagnostic::{Span, compute_edit_distance};
use crate::program::{CompiledStep, Program, StepIndex};
use crate::syntax::{self, AstFile, AstQuery, AstStepKind, FileType, Printer, Variables};
use crate::term::{Functor, Term};

/// The maximum size of a file that `find_fact_span` parses again.
const MAX_REPARSE_BYTES: usize = 1 << 20;

/// The syntax tree of a belief update, PG-rule, PC-rule or PR-rule.
#[derive(Clone, Copy)]
pub(super) enum RuleSyntax<'p> {
    Update(&'p syntax::AstBeliefUpdate),
    /// With its index in `Program::pg_rules`.
    Pg(usize, &'p syntax::AstRule<Option<AstQuery>>),
    Pc(&'p syntax::AstRule<syntax::Spanned<Term>>),
    /// With its index in `Program::pr_rules`.
    Pr(usize, &'p syntax::AstRule<syntax::AstPlan>),
}

impl<'p> RuleSyntax<'p> {
    /// Iterates over the rules of `program`, those of each kind in selection order.
    pub(super) fn iter_rules(program: &'p Program) -> impl Iterator<Item = RuleSyntax<'p>> {
        let iter_files = || program.get_files().iter().map(|(_, file)| file);
        let updates = iter_files().flat_map(|file| &file.updates).map(RuleSyntax::Update);
        let pg = iter_files().flat_map(|file| &file.pg_rules).enumerate();
        let pc = iter_files().flat_map(|file| &file.pc_rules).map(RuleSyntax::Pc);
        let pr = iter_files().flat_map(|file| &file.pr_rules).enumerate();
        (updates.chain(pg.map(|(index, rule)| RuleSyntax::Pg(index, rule))))
            .chain(pc)
            .chain(pr.map(|(index, rule)| RuleSyntax::Pr(index, rule)))
    }

    fn get_parts(self) -> (RuleKind, &'p AstQuery, &'p Variables, Span) {
        match self {
            RuleSyntax::Update(update) => {
                (RuleKind::BeliefUpdate, &update.precondition, &update.variables, update.span)
            }
            RuleSyntax::Pg(_, rule) => (RuleKind::PgRule, &rule.guard, &rule.variables, rule.span),
            RuleSyntax::Pc(rule) => (RuleKind::PcRule, &rule.guard, &rule.variables, rule.span),
            RuleSyntax::Pr(_, rule) => (RuleKind::PrRule, &rule.guard, &rule.variables, rule.span),
        }
    }

    pub(super) fn get_kind(self) -> RuleKind {
        self.get_parts().0
    }

    pub(super) fn get_guard(self) -> &'p AstQuery {
        self.get_parts().1
    }

    pub(super) fn create_frame(self) -> VariableFrame {
        VariableFrame::from_variables(self.get_parts().2)
    }

    pub(super) fn get_span(self) -> Span {
        self.get_parts().3
    }

    pub(super) fn get_priority(self) -> Option<&'p syntax::Spanned<Term>> {
        match self {
            RuleSyntax::Update(_) => None,
            RuleSyntax::Pg(_, rule) => rule.priority.as_ref(),
            RuleSyntax::Pc(rule) => rule.priority.as_ref(),
            RuleSyntax::Pr(_, rule) => rule.priority.as_ref(),
        }
    }

    pub(super) fn has_priority(self) -> bool {
        self.get_priority().is_some()
    }

    /// Returns the head of a belief update or PC-rule.
    pub(super) fn get_callable_head(self) -> Option<&'p Term> {
        match self {
            RuleSyntax::Update(update) => Some(&update.head.value),
            RuleSyntax::Pc(rule) => Some(&rule.head.value),
            _ => None,
        }
    }

    pub(super) fn build_name(self, program: &Program) -> RuleName {
        let printer =
            Printer { language: program.get_language(), names: &self.create_frame().names };
        let head = match self {
            RuleSyntax::Update(update) => {
                Some(printer.format_step(&AstStepKind::Update(update.head.value.clone())))
            }
            RuleSyntax::Pg(_, rule) => rule.head.as_ref().map(|head| printer.format_query(head)),
            RuleSyntax::Pc(rule) => Some(match rule.get_belief_change() {
                Some((is_addition, fact)) => {
                    format!("{}{}", if is_addition { '+' } else { '-' }, printer.format_term(fact))
                }
                None => printer.format_term(&rule.head.value),
            }),
            RuleSyntax::Pr(_, rule) => Some(printer.format_plan(&rule.head)),
        };
        RuleName {
            kind: self.get_kind().to_language_variant(program.get_language()),
            head: head.map(crate::debug::view::abbreviate_text),
        }
    }
}

/// Returns the name and span of the rule that contains the start of `target`.
pub(crate) fn find_enclosing_rule(program: &Program, target: Span) -> Option<(RuleName, Span)> {
    let contains =
        |span: Span| span.file == target.file && span.to_range().contains(&(target.start as usize));
    let rule = RuleSyntax::iter_rules(program).find(|rule| contains(rule.get_span()))?;
    Some((rule.build_name(program), rule.get_span()))
}

/// A belief update, action or `assert` that can add a fact.
struct FactProducer {
    atom: Term,
    span: Span,
    /// The text of the action, and whether any plan uses it. `None` for an `assert`.
    action: Option<(String, bool)>,
}

impl<'a> Explainer<'a> {
    pub(super) fn collect_rules(&self, kind: RuleKind) -> Vec<RuleSyntax<'a>> {
        RuleSyntax::iter_rules(self.module.get_program())
            .filter(|rule| rule.get_kind() == kind)
            .collect()
    }

    pub(super) fn build_rule_name(&self, rule: RuleSyntax<'_>) -> RuleName {
        rule.build_name(self.module.get_program())
    }

    /// Iterates over the executable steps, which excludes the heads of PR-rules.
    pub(super) fn iter_steps(
        &self,
    ) -> impl Iterator<Item = (&'a CompiledStep, &'a AstStepKind)> + use<'a> {
        let program: &Program = self.module.get_program();
        let is_head =
            |index| program.pr_rules.iter().any(|rule| rule.head.to_range().contains(&index));
        let indexes =
            (0..program.steps.len() as u32).map(StepIndex).filter(move |index| !is_head(*index));
        indexes.map(|index| (program.get_step(index), program.get_step_syntax(index)))
    }

    pub(super) fn format_step(&self, step: &CompiledStep, syntax: &AstStepKind) -> String {
        self.create_printer(&step.source.names).format_step(syntax)
    }

    /// Returns whether any step may call the belief update or PC-rule with this `head`.
    pub(super) fn is_called(&self, head: &Term) -> bool {
        self.iter_steps().any(|(_, syntax)| match syntax {
            AstStepKind::Update(call) | AstStepKind::Call(call) | AstStepKind::Retry(call, _) => {
                can_unify(&mask_arithmetic(call), &mask_arithmetic(head))
            }
            AstStepKind::Search { using, .. } => head.functor().is_some_and(|functor| {
                self.module.get_program().updates.contains_key(&functor)
                    && (using.is_empty() || using.iter().any(|name| name.value == functor.name))
            }),
            _ => false,
        })
    }

    fn find_producers(&self, is_selected: impl Fn(Functor) -> bool) -> Vec<FactProducer> {
        let is_selected = |atom: &Term| atom.functor().is_some_and(&is_selected);
        let (mut producers, mut queries) = (Vec::new(), Vec::new());
        for rule in RuleSyntax::iter_rules(self.module.get_program()) {
            queries.push((rule.get_guard().to_term(&mut Term::clone), rule.get_guard().get_span()));
            let RuleSyntax::Update(update) = rule else { continue };
            for effect in update.postcondition.iter().filter(|effect| effect.is_addition) {
                let syntax::Spanned { value: atom, span } = &effect.atom;
                if is_selected(atom) {
                    let head = self.build_rule_name(rule).head;
                    let action = head.map(|head| (head, self.is_called(&update.head.value)));
                    producers.push(FactProducer { atom: atom.clone(), span: *span, action });
                }
            }
        }
        for (step, syntax) in self.iter_steps() {
            let span = step.source.span;
            if let AstStepKind::Add(atom) = syntax
                && is_selected(atom)
            {
                let action = Some((self.format_step(step, syntax), true));
                producers.push(FactProducer { atom: atom.clone(), span, action });
            }
            let parts = syntax.get_test().into_iter().flatten();
            queries.extend(parts.map(|part| (part.query.to_term(&mut Term::clone), span)));
        }
        let tables = self.module.get_beliefs().iter_tables();
        let clauses = tables.flat_map(|(_, table)| table.iter_general_clauses());
        queries.extend(clauses.filter_map(|(_, rule)| Some((rule.body.clone(), rule.span?))));
        while let Some((term, span)) = queries.pop() {
            match crate::beliefs::builtins::find_asserted_head(&term).cloned() {
                Some(atom) => {
                    if is_selected(&atom) {
                        producers.push(FactProducer { atom, span, action: None });
                    }
                }
                _ => queries.extend(term.arguments().iter().map(|inner| (inner.clone(), span))),
            }
        }
        producers
    }

    fn is_trigger_predicate(&self, functor: Functor) -> bool {
        self.module.get_program().get_dialect().stores_triggers_as_beliefs
            && matches!(
                (functor.name.as_str(), functor.arity),
                ("received" | "sent", 3) | ("event", 2)
            )
    }

    fn may_be_added(&self, functor: Functor) -> bool {
        // A parent module can add any fact to a child.
        !self.module.state.is_root()
            || self.is_trigger_predicate(functor)
            || !self.find_producers(|added| added == functor).is_empty()
    }

    /// Returns whether `functor` has never had a clause, and nothing in the program adds one.
    pub(super) fn is_undefined(&self, functor: Functor) -> bool {
        self.get_table(functor).is_none() && !self.may_be_added(functor)
    }

    /// Reports that `functor` has only facts and that nothing adds more, and suggests a spelling.
    pub(super) fn explain_never_added_predicate(&self, functor: Functor) -> Option<Explanation> {
        let mut clauses = self.get_table(functor)?.iter_general_clauses();
        let has_rules = clauses.any(|(_, rule)| rule.body != Term::TRUE);
        if has_rules || self.module.get_beliefs().is_provided(functor) || self.may_be_added(functor)
        {
            return None;
        }
        let explanation = Explanation::from(Finding::NeverAdded { predicate: functor.to_string() });
        Some(explanation.with_reasons(suggest_functor(functor, self.iter_added_functors())))
    }

    fn iter_added_functors(&self) -> impl Iterator<Item = (Functor, Option<Span>)> + use<> {
        let producers = self.find_producers(|_| true).into_iter();
        producers.filter_map(|producer| Some((producer.atom.functor()?, Some(producer.span))))
    }

    /// Lists the actions that can add `fact`, or reports that none does.
    pub(super) fn explain_producers(&self, fact: &Term, functor: Functor) -> Vec<Explanation> {
        if self.is_undefined(functor) {
            return vec![self.explain_undefined_predicate(functor)];
        }
        // Most such predicates are static by design, so only a likely misspelling is reported.
        if let Some(misspelling) =
            self.explain_never_added_predicate(functor).filter(|never| !never.because.is_empty())
        {
            return vec![misspelling];
        }
        let producers = self.find_producers(|added| added == functor).into_iter();
        let explanations = producers
            .filter(|producer| can_unify(&mask_arithmetic(&producer.atom), fact))
            .map(|producer| {
                let (action, is_used) = producer.action.unwrap_or(("assert".into(), true));
                Finding::AddedBy { action, is_used }.with_span(producer.span)
            });
        let trigger = self.is_trigger_predicate(functor).then(|| Finding::AddedByTrigger.into());
        limit_explanations(explanations.chain(trigger).collect())
    }

    pub(super) fn explain_undefined_predicate(&self, functor: Functor) -> Explanation {
        let clauses = self.iter_files().flat_map(|file| &file.clauses);
        let defined = clauses.filter_map(|clause| {
            Some((crate::beliefs::split_clause(&clause.term).0.functor()?, Some(clause.span)))
        });
        let believed = self.module.get_beliefs().iter_tables().map(|(functor, _)| (functor, None));
        let suggestion =
            suggest_functor(functor, defined.chain(self.iter_added_functors()).chain(believed));
        Finding::Undefined { predicate: functor.to_string() }.with_reasons(suggestion)
    }

    pub(super) fn iter_files(&self) -> impl Iterator<Item = &'a AstFile> + use<'a> {
        self.module.get_program().get_files().iter().map(|(_, file)| file)
    }

    /// Parses the files again, since a `Program` keeps only the first ground fact of a predicate.
    pub(super) fn find_fact_span(&mut self, fact: &Term) -> Option<Span> {
        let (program, files) = (self.module.get_program(), self.system.files());
        let language = program.get_language();
        let collect_spans = || {
            let (mut spans, mut operators) =
                (FxHashMap::default(), program.get_operators().clone());
            for (id, file) in program.get_files().iter().map(|(id, _)| (*id, files.file(*id))) {
                let parsed = match FileType::Prolog.matches_path(&file.path) {
                    _ if file.text.len() > MAX_REPARSE_BYTES => continue,
                    true => syntax::parse_prolog(id, &file.text, &mut operators),
                    false => syntax::parse_program(language, id, &file.text, &mut operators),
                };
                for clause in parsed.tree.clauses {
                    spans.entry(clause.term).or_insert(clause.span);
                }
            }
            spans
        };
        self.fact_spans.get_or_insert_with(collect_spans).get(fact).copied()
    }
}

/// Suggests the one of `candidates` that `functor` most likely misspells.
pub(super) fn suggest_functor(
    functor: Functor,
    candidates: impl Iterator<Item = (Functor, Option<Span>)>,
) -> Option<Explanation> {
    let name = functor.name.as_str();
    let similar = candidates
        .filter(|(other, _)| *other != functor && is_similar_name(name, other.name.as_str()));
    let (other, span) = similar.min_by_key(|(other, _)| {
        compute_edit_distance(name, other.name.as_str()) + other.arity.abs_diff(functor.arity)
    })?;
    Some(Explanation { span, ..Finding::DidYouMean { name: other.to_string() }.into() })
}
