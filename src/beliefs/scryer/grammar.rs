//! Expands grammar rules (DCGs) to plain clauses.

use crate::term::{Bindings, Symbol, Term, ensure_stack_capacity};

/// Returns the clause for a `rule` of the form `Head --> Body`, with variables numbered from 0 in
/// order of first occurrence. The error is the invalid subterm.
pub(crate) fn expand_grammar_rule(rule: &Term) -> Result<Term, Term> {
    let [head, body] = rule.arguments() else { return Err(rule.clone()) };
    let mut grammar = GrammarExpander { variable_count: rule.variable_count() };
    let (before, after) = (grammar.allocate_variable(), grammar.allocate_variable());
    let (head, body) = match head.as_compound(Symbol::COMMA) {
        Some([head, pushback]) => {
            let rest = grammar.allocate_variable();
            let body = grammar.expand_body(body, &before, &rest)?;
            (head, build_conjunction(body, expand_terminals(pushback, &after, &rest)?))
        }
        None => (head, grammar.expand_body(body, &before, &after)?),
    };
    if head.as_list().is_some() {
        return Err(head.clone());
    }
    let head = append_arguments(head, [before, after]).ok_or_else(|| head.clone())?;
    let mut bindings = Bindings::default();
    bindings.allocate_cells(grammar.variable_count);
    Ok(bindings.detach_term(&Term::compound(Symbol::NECK, [head, body])))
}

/// Appends `extra` to the arguments of `closure`. Returns `None` if `closure` is not callable.
pub(super) fn append_arguments(
    closure: &Term,
    extra: impl IntoIterator<Item = Term>,
) -> Option<Term> {
    Some(Term::compound(closure.functor()?.name, closure.arguments().iter().cloned().chain(extra)))
}

pub(super) struct GrammarExpander {
    /// Also the number of the next fresh variable.
    pub(super) variable_count: u32,
}

impl GrammarExpander {
    pub(super) fn allocate_variable(&mut self) -> Term {
        self.variable_count += 1;
        Term::Variable(self.variable_count - 1)
    }

    /// Returns the goal that succeeds if `body` matches the difference list `before`-`after`.
    pub(super) fn expand_body(
        &mut self,
        body: &Term,
        before: &Term,
        after: &Term,
    ) -> Result<Term, Term> {
        let list_arguments = || [before.clone(), after.clone()];
        let without_consuming =
            |goal| build_conjunction(goal, Term::compound(Symbol::new("="), list_arguments()));
        ensure_stack_capacity(|| match body.parts() {
            None if body.is_number() => Err(body.clone()),
            None => Ok(Term::compound(
                Symbol::new("phrase"),
                [body.clone()].into_iter().chain(list_arguments()),
            )),
            Some((name @ ("," | "->"), [first, second])) => {
                let middle = self.allocate_variable();
                let parts = [
                    self.expand_body(first, before, &middle)?,
                    self.expand_body(second, &middle, after)?,
                ];
                Ok(Term::compound(Symbol::new(name), parts))
            }
            Some((";" | "|", [left, right])) => {
                let parts = [
                    self.expand_body(left, before, after)?,
                    self.expand_body(right, before, after)?,
                ];
                Ok(Term::compound(Symbol::SEMICOLON, parts))
            }
            Some(("\\+", [negated])) => {
                let ignored_rest = self.allocate_variable();
                let goal = self.expand_body(negated, before, &ignored_rest)?;
                Ok(without_consuming(Term::compound(Symbol::NOT, [goal])))
            }
            Some(("{}", [goal])) => Ok(without_consuming(goal.clone())),
            Some(("!", [])) => Ok(without_consuming(body.clone())),
            Some(("[]", []) | (".", [_, _])) => expand_terminals(body, before, after),
            Some(_) => append_arguments(body, list_arguments()).ok_or_else(|| body.clone()),
        })
    }
}

fn expand_terminals(list: &Term, before: &Term, after: &Term) -> Result<Term, Term> {
    let items = list.as_list().ok_or_else(|| list.clone())?;
    let list = Term::list_with_tail(items.into_iter().cloned(), after.clone());
    Ok(Term::compound(Symbol::new("="), [before.clone(), list]))
}

fn build_conjunction(first: Term, second: Term) -> Term {
    Term::compound(Symbol::COMMA, [first, second])
}
