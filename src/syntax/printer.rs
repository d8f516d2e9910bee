//! Formats syntax trees as source text.

use std::sync::LazyLock;

use super::keywords::{COMPARISONS, GOAL_ACTIONS, STEP_KEYWORDS, TEST_KEYWORDS};
use super::{
    AstEffect, AstGoal, AstQuery, AstStep, AstStepKind, AstTestPart, Language, Spanned, TestKind,
};
use crate::term::{
    MAX_PRIORITY, Operators, Specifier, Symbol, Term, TermWriter, WriteStyle, ensure_stack_capacity,
};

static OPERATORS: LazyLock<Operators> = LazyLock::new(|| {
    Operators::from_rows(&[
        (700, Specifier::Xfx, COMPARISONS),
        (500, Specifier::Yfx, "+ -"),
        (400, Specifier::Yfx, "* /"),
        (200, Specifier::Fy, "~"),
    ])
});

/// Formats syntax as one line of source text. Variable `n` is written as `names[n]`, or else `_`.
#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub language: Language,
    pub names: &'a [Symbol],
}

impl Printer<'_> {
    /// Joins the steps with `; `, as in `print(x); skip`. An empty (elided) plan is `...`.
    pub fn format_plan(&self, plan: &[AstStep]) -> String {
        if plan.is_empty() {
            return "...".to_owned();
        }
        let format_step = |step: &AstStep| match self.format_step(&step.value) {
            text if step.value.is_infix() && plan.len() > 1 => format!("({text})"),
            text => text,
        };
        ensure_stack_capacity(|| join_items(plan, "; ", format_step))
    }

    /// In 3APL, the result includes the suffix `?`, `!` or `!!`.
    pub fn format_test(&self, test: &[AstTestPart]) -> String {
        join_items(test, " & ", |part| {
            let query = self.format_query(&part.query);
            // A goal consists of atoms, even if an atom's name is a comparison operator.
            let format_atom = |atom: &&Spanned<Term>| self.format_atom(&atom.value);
            let goal = || join_items(&part.query.collect_literals(), " AND ", format_atom);
            match (self.language, part.kind) {
                (Language::TwoApl, kind) => {
                    let name =
                        TEST_KEYWORDS.iter().find(|test| test.0 == kind).map_or("", |test| test.1);
                    [&self.format_module_prefix(part.module), name, "(", &query, ")"].concat()
                }
                (Language::ThreeApl, TestKind::Goal) => goal() + "!",
                (Language::ThreeApl, TestKind::ExactGoal) => goal() + "!!",
                (Language::ThreeApl, _) => query + "?",
            }
        })
    }

    pub fn format_query(&self, query: &AstQuery) -> String {
        let format_operand = |part: &AstQuery| match (query, part) {
            (AstQuery::Or(_), AstQuery::And(_)) | (_, AstQuery::Literal(_) | AstQuery::Not(_)) => {
                self.format_query(part)
            }
            _ => format!("({})", self.format_query(part)),
        };
        ensure_stack_capacity(|| match query {
            AstQuery::Literal(literal) => self.format_literal(&literal.value),
            AstQuery::Not(inner) => self.format_keyword("not ") + &format_operand(inner),
            AstQuery::And(parts) => {
                join_items(parts, &self.format_keyword(" and "), format_operand)
            }
            AstQuery::Or(parts) => join_items(parts, &self.format_keyword(" or "), format_operand),
        })
    }

    pub fn format_term(&self, term: &Term) -> String {
        self.create_writer(self.language.get_reserved_words()).format_term(term)
    }

    fn create_writer(&self, reserved: &'static [&'static str]) -> TermWriter<'_> {
        TermWriter {
            operators: &OPERATORS,
            names: self.names,
            style: WriteStyle::Source { reserved },
        }
    }

    fn create_argument_writer(&self) -> TermWriter<'_> {
        let is_three_apl = self.language == Language::ThreeApl;
        self.create_writer(if is_three_apl { &[] } else { self.language.get_reserved_words() })
    }

    fn format_argument(&self, term: &Term) -> String {
        self.create_argument_writer().format_term(term)
    }

    /// Converts `word` to upper case for 3APL.
    fn format_keyword(&self, word: &str) -> String {
        if self.language == Language::ThreeApl { word.to_uppercase() } else { word.to_owned() }
    }

    fn format_literal(&self, term: &Term) -> String {
        match term.parts() {
            Some(("true", [])) => self.format_keyword("true"),
            Some((name, [_, _])) if COMPARISONS.split(' ').any(|operator| operator == name) => {
                self.format_term(term)
            }
            _ => self.format_atom(term),
        }
    }

    fn format_name(&self, name: Symbol) -> String {
        if name == Symbol::NIL { "'[]'".to_owned() } else { self.format_term(&name.into()) }
    }

    /// Formats `term` in functional notation, even if its name is an operator.
    fn format_atom(&self, term: &Term) -> String {
        match term.functor() {
            Some(functor) if functor.arity == 0 => self.format_name(functor.name),
            Some(_)
                if self.language == Language::TwoApl
                    && term.as_compound::<1>(Symbol::TILDE).is_some() =>
            {
                self.format_term(term)
            }
            Some(functor) => {
                self.format_compound(&self.format_name(functor.name), term.arguments())
            }
            None => self.format_term(term),
        }
    }

    fn format_compound(&self, name: &str, arguments: &[Term]) -> String {
        let (writer, mut text) = (self.create_argument_writer(), String::with_capacity(64));
        text.extend([name, "("]);
        for (index, argument) in arguments.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            writer.append_term(argument, MAX_PRIORITY, &mut text);
        }
        text + ")"
    }

    fn format_call(&self, term: &Term) -> String {
        let Some(functor) = term.functor() else {
            return self.format_term(term);
        };
        let name = self.format_name(functor.name);
        let is_keyword = match self.language {
            Language::TwoApl => {
                STEP_KEYWORDS.contains(&name.as_str())
                    || GOAL_ACTIONS.iter().any(|row| row.1 == name)
            }
            Language::ThreeApl => name == "print",
        };
        self.format_compound(&if is_keyword { format!("'{name}'") } else { name }, term.arguments())
    }

    fn format_module_prefix(&self, module: Option<Symbol>) -> String {
        module.map(|module| self.format_name(module) + ".").unwrap_or_default()
    }

    fn format_goal(&self, goal: &AstGoal) -> String {
        join_items(goal, &self.format_keyword(" and "), |atom| self.format_atom(&atom.value))
    }

    fn format_effect(&self, effect: &AstEffect) -> String {
        self.format_keyword(if effect.is_addition { "" } else { "not " })
            + &self.format_atom(&effect.atom.value)
    }

    fn format_block(&self, plan: &[AstStep]) -> String {
        ["{ ", &self.format_plan(plan), " }"].concat()
    }

    /// Returns ` keyword term`, or an empty string if `term` is `None`.
    fn format_suffix(&self, keyword: &str, term: Option<&Term>) -> String {
        term.map(|term| format!(" {keyword} {}", self.format_term(term))).unwrap_or_default()
    }

    /// Formats an `if` without `else`, or a `while`, with the `keywords` around its condition.
    fn format_guarded(
        &self,
        keywords: [&str; 2],
        test: &[AstTestPart],
        body: &[AstStep],
    ) -> String {
        let condition = match (self.language, test) {
            (Language::ThreeApl, [only]) => self.format_query(&only.query),
            _ => self.format_test(test),
        };
        let [before, after] = keywords.map(|word| self.format_keyword(word));
        before + &condition + &after + &self.format_block(body)
    }

    pub fn format_step(&self, step: &AstStepKind) -> String {
        let is_two_apl = self.language == Language::TwoApl;
        let join_blocks = |plans: &[Vec<AstStep>], separator| {
            join_items(plans, separator, |plan| self.format_block(plan))
        };
        match step {
            AstStepKind::Skip => self.format_keyword("skip"),
            AstStepKind::Print(term) => format!("print({})", self.format_argument(term)),
            AstStepKind::Add(atom) => ["+", &self.format_atom(atom)].concat(),
            AstStepKind::Remove(atom) => ["-", &self.format_atom(atom)].concat(),
            AstStepKind::Update(call) => match call.parts() {
                Some((name, arguments)) => self.format_compound(name, arguments),
                None => self.format_term(call),
            },
            AstStepKind::Call(call) => self.format_call(call),
            AstStepKind::Test(test) => self.format_test(test),
            AstStepKind::Goal { module, operation, goal } => {
                let names = GOAL_ACTIONS.iter().find(|row| row.0 == *operation);
                let name = names.map_or("", |row| if is_two_apl { row.1 } else { row.2 });
                format!("{}{name}({})", self.format_module_prefix(*module), self.format_goal(goal))
            }
            AstStepKind::Send(arguments @ [to, performative, language, ontology, content]) => {
                let name = if is_two_apl { "send" } else { "Send" };
                if *language == Symbol::PROLOG.into() && *ontology == Symbol::APL_FUNCTION.into() {
                    self.format_compound(name, &[to.clone(), performative.clone(), content.clone()])
                } else {
                    self.format_compound(name, arguments)
                }
            }
            AstStepKind::External { environment, action, result, timeout } => {
                let (environment, action) =
                    (self.format_name(*environment), self.format_atom(action));
                match (self.format_argument(result), self.format_argument(timeout)) {
                    (result, _) if !is_two_apl => {
                        format!("Java({environment}, {action}, {result})")
                    }
                    (result, timeout) if timeout != "0" => {
                        format!("@{environment}({action}, {result}, {timeout})")
                    }
                    (result, _) if result == "_" => format!("@{environment}({action})"),
                    (result, _) => format!("@{environment}({action}, {result})"),
                }
            }
            AstStepKind::Create { file, module } => {
                format!("create({}, {})", self.format_name(*file), self.format_name(*module))
            }
            AstStepKind::Clone { original, module } => {
                format!("clone({}, {})", self.format_name(*original), self.format_name(*module))
            }
            AstStepKind::Release(module) => format!("release({})", self.format_name(*module)),
            AstStepKind::Execute(module, test) => {
                format!("{}.execute({})", self.format_name(*module), self.format_test(test))
            }
            AstStepKind::UpdateBeliefs(module, effects) => {
                let effects = join_items(effects, ", ", |effect| self.format_effect(effect));
                format!("{}.updateBB({effects})", self.format_name(*module))
            }
            AstStepKind::If(test, then, otherwise) => {
                let otherwise = otherwise.as_deref().map(|plan| match plan {
                    [AstStep { value: AstStepKind::If(..), .. }] => self.format_plan(plan),
                    _ => self.format_block(plan),
                });
                let otherwise = otherwise.map(|text| self.format_keyword(" else ") + &text);
                self.format_guarded(["if ", " then "], test, then) + &otherwise.unwrap_or_default()
            }
            AstStepKind::While(test, body) => self.format_guarded(["while ", " do "], test, body),
            AstStepKind::Atomic(plan) => format!("[ {} ]", self.format_plan(plan)),
            AstStepKind::Choice(branches) => join_blocks(branches, " + "),
            AstStepKind::Parallel(branches) => join_blocks(branches, " || "),
            AstStepKind::WaitUntil(test, timeout) => {
                let timeout = self.format_suffix("within", timeout.as_ref());
                format!("wait until {}{timeout}", self.format_test(test))
            }
            AstStepKind::Pause(rounds @ (Term::Integer(0..) | Term::Variable(_))) => {
                format!("wait {} rounds", self.format_term(rounds))
            }
            AstStepKind::Pause(rounds) => format!("wait ({}) rounds", self.format_term(rounds)),
            AstStepKind::Maintain(test, body) => {
                format!("maintain {} {}", self.format_test(test), self.format_block(body))
            }
            AstStepKind::Fork(branches) if branches.is_empty() => {
                format!("parallel {}", self.format_block(&[]))
            }
            AstStepKind::Fork(branches) => format!("parallel {}", join_blocks(branches, " and ")),
            AstStepKind::Retry(call, rest) if rest.is_empty() => {
                format!("retry {}", self.format_call(call))
            }
            AstStepKind::Retry(call, rest) => {
                format!("retry {} {}", self.format_call(call), self.format_block(rest))
            }
            AstStepKind::Search { goal, using, result } => {
                let goal = join_items(goal, " and ", |part| self.format_query(&part.query));
                let names = join_items(using, ", ", |name| name.value.to_string());
                let using = if using.is_empty() { "" } else { " using " };
                let result = self.format_suffix("as", result.as_ref());
                format!("search for {goal}{using}{names}{result}")
            }
            AstStepKind::Variable(index) => self.format_term(&Term::Variable(*index)),
        }
    }
}

impl AstStepKind {
    /// Whether the step needs parentheses in a sequence.
    pub(crate) fn is_infix(&self) -> bool {
        matches!(self, AstStepKind::Choice(_) | AstStepKind::Parallel(_))
    }
}

fn join_items<T>(items: &[T], separator: &str, format_item: impl FnMut(&T) -> String) -> String {
    items.iter().map(format_item).reduce(|text, item| text + separator + &item).unwrap_or_default()
}
