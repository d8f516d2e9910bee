//! Translates rules, queries and computed goals from duapl's Prolog dialect to Scryer's.

use indexmap::IndexSet;

use super::encode::TermEncoder;
use super::grammar::{GrammarExpander, append_arguments};
use super::program::{MAX_UNCOMPILED_FACTS, ScryerProgram};
use super::scope::VariableScope;
use crate::beliefs::BeliefBase;
use crate::beliefs::builtins::{self, BuiltinKind as Kind};
use crate::beliefs::solution::QueryAbort;
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};

#[derive(Default)]
pub(super) struct CodeDependencies {
    /// The user predicates that the code calls by name.
    pub(super) predicates: IndexSet<Functor>,
    /// The Scryer libraries that the code calls.
    pub(super) libraries: IndexSet<&'static str>,
    /// Whether the code can also call predicates that are known only at run time.
    pub(super) has_dynamic_calls: bool,
}

pub(super) struct ClauseTranslator<'a> {
    beliefs: &'a BeliefBase,
    program: &'a mut ScryerProgram,
    pub(super) encoder: &'a mut TermEncoder,
    pub(super) dependencies: CodeDependencies,
    /// Allocates the fresh variables of the current clause.
    pub(super) grammar: GrammarExpander,
    pub(super) scope: VariableScope,
    /// The ID of the predicate that is being translated, or `None` in a `call_link/2` clause.
    caller_id: Option<u32>,
    /// The number of calls to user predicates in the clause so far.
    call_count: usize,
    polling: PollPolicy,
    /// The goal arguments to translate as auxiliary predicates: ID, parameters and body.
    lifted_goals: Vec<(u32, Vec<Term>, Term)>,
}

/// When a recursive call polls the host for interrupts and memory limits.
enum PollPolicy {
    Always,
    /// The clause recurses on this list tail, so it terminates unless the tail is unbound or
    /// cyclic. The watchdog handles a cyclic one.
    IfUnbound(Term),
    /// The test for `IfUnbound` has already been emitted.
    Emitted,
}

/// More variables than this are passed to a lifted goal as one list.
const MAX_PARAMETERS: usize = 64;
/// Scryer's clause index fails to match integers from about this magnitude.
const INDEXED_INTEGER_LIMIT: u64 = 1 << 54;

impl<'a> ClauseTranslator<'a> {
    pub(super) fn new(
        beliefs: &'a BeliefBase,
        program: &'a mut ScryerProgram,
        encoder: &'a mut TermEncoder,
    ) -> ClauseTranslator<'a> {
        ClauseTranslator {
            beliefs,
            program,
            encoder,
            dependencies: CodeDependencies::default(),
            grammar: GrammarExpander { variable_count: 0 },
            scope: VariableScope::default(),
            caller_id: None,
            call_count: 0,
            polling: PollPolicy::Always,
            lifted_goals: Vec::new(),
        }
    }

    /// Translates `clauses`, each a head's arguments and a body, as the predicate `p{id}`.
    pub(super) fn translate_predicate(
        mut self,
        id: u32,
        clauses: &[(&[Term], &Term)],
    ) -> Result<CodeDependencies, QueryAbort> {
        let terms = clauses.iter().flat_map(|(head, body)| head.iter().chain([*body]));
        let variable_count = terms.map(Term::variable_count).max().unwrap_or(0);
        self.grammar.variable_count = variable_count;
        self.caller_id = Some(id);
        // Backtracking over a table of facts must count, or a join could evade the watchdog.
        if clauses.len() <= MAX_UNCOMPILED_FACTS
            || clauses.iter().any(|(_, body)| **body != Term::TRUE)
        {
            self.declare_uncounted_predicate(
                id,
                clauses.first().map_or(0, |(parameters, _)| parameters.len()),
            );
        }
        for (index, (parameters, body)) in clauses.iter().enumerate() {
            let tail =
                self.find_recursion_tail(parameters, body).filter(|_| index + 1 == clauses.len());
            self.polling = tail.map_or(PollPolicy::Always, PollPolicy::IfUnbound);
            self.translate_clause(id, parameters, body)?;
        }
        self.polling = PollPolicy::Always;
        while let Some((id, parameters, body)) = self.lifted_goals.pop() {
            self.declare_uncounted_predicate(id, parameters.len());
            self.translate_clause(id, &parameters, &body)?;
        }
        Ok(self.dependencies)
    }

    /// Writes `Goal :- Translation` for a goal whose arguments are all variables.
    pub(super) fn translate_link(mut self, goal: &Term) -> CodeDependencies {
        self.grammar.variable_count = goal.variable_count();
        self.scope = VariableScope::new(goal.arguments(), goal);
        self.encoder.write_syntax("':-'(").write_term(goal).write_syntax(",(");
        self.translate_goal(goal);
        self.encoder.write_syntax("))");
        self.dependencies
    }

    /// Scryer counts inferences in big integers, which would take a quarter of the run time. This
    /// directive restricts counting to the calls of [`ClauseTranslator::emit_counted_call`].
    fn declare_uncounted_predicate(&mut self, id: u32, arity: usize) {
        self.encoder.write_value(format_args!(":- non_counted_backtracking(p{id}/{arity}).\n"));
    }

    /// Writes a call that counts as an inference. In a `call_link/2` clause, every call counts.
    fn emit_counted_call(&mut self, call: impl FnOnce(&mut Self)) {
        self.encoder.write_syntax(if self.program.is_running {
            "("
        } else {
            "'$call_with_inference_counting'("
        });
        call(self);
        self.encoder.write_syntax(")");
    }

    /// Returns the tail of a list parameter, if `body` only runs simple tests and recurses on it.
    fn find_recursion_tail(&self, parameters: &[Term], body: &Term) -> Option<Term> {
        let goals: Vec<&Term> = body.iter_conjuncts().collect();
        let (last, others) = goals.split_last()?;
        let is_loop = self.program.find_compiled_id(last.functor()?) == Some(self.caller_id?)
            && others.iter().all(|goal| is_simple_test(goal));
        let mut pairs = parameters.iter().zip(last.arguments()).filter(|_| is_loop);
        pairs.find_map(|(parameter, argument)| {
            let [_, tail] = parameter.as_compound(Symbol::CONS)?;
            (tail == argument).then(|| tail.clone())
        })
    }

    /// Returns the list tail that is not yet tested. The caller must poll if it is unbound.
    pub(super) fn take_untested_tail(&mut self) -> Option<Term> {
        let PollPolicy::IfUnbound(tail) = &self.polling else { return None };
        let tail = tail.clone();
        self.polling = PollPolicy::Emitted;
        Some(tail)
    }

    fn translate_clause(
        &mut self,
        id: u32,
        parameters: &[Term],
        body: &Term,
    ) -> Result<(), QueryAbort> {
        let (mut parameters, mut body) = (parameters.to_vec(), body.clone());
        for parameter in parameters.iter_mut().filter(|parameter| is_unindexable(parameter)) {
            let literal = std::mem::replace(parameter, self.grammar.allocate_variable());
            let test = Term::compound(Symbol::new("="), [parameter.clone(), literal]);
            body = Term::compound(Symbol::COMMA, [test, body]);
        }
        self.encoder.write_value(format_args!("p{id}")).write_arguments(&parameters);
        if body != Term::TRUE {
            (self.scope, self.call_count) = (VariableScope::new(&parameters, &body), 0);
            self.encoder.write_syntax(":- ");
            self.translate_body(&body);
        }
        self.encoder.finish_term().map(drop)
    }

    fn translate_body(&mut self, body: &Term) {
        let conjuncts: Vec<&Term> = body.iter_conjuncts().collect();
        let (mut goals, initialized) = (&conjuncts[..], self.scope.initialized.clone());
        self.encoder.write_syntax(if self.program.polls_every_body { "poll_host," } else { "" });
        while let Some(goal) = goals.first() {
            let arithmetic_count = self.translate_arithmetic(goals);
            if arithmetic_count == 0 {
                self.initialize_goal_variables(goal);
                ensure_stack_capacity(|| self.translate_goal(goal));
            }
            let translated;
            (translated, goals) = goals.split_at(arithmetic_count.max(1));
            translated.iter().for_each(|goal| self.scope.mark_variables_initialized(goal));
            self.encoder.write_syntax(if goals.is_empty() { "" } else { "," });
        }
        self.scope.initialized = initialized;
    }

    /// Emits a goal that initialises the variables that `goal` might leave uninitialised.
    fn initialize_goal_variables(&mut self, goal: &Term) {
        let variables = match goal.parts() {
            Some((";" | "->" | "\\+" | "not" | "once" | "forall" | "call" | "phrase", _)) => {
                self.scope.find_escaping_variables(goal)
            }
            Some((
                "var" | "nonvar" | "atom" | "number" | "integer" | "float" | "atomic" | "compound",
                [tested],
            )) => self.scope.find_uninitialized_variables(tested),
            _ => return,
        };
        self.initialize_variables(&variables);
    }

    pub(super) fn initialize_variables(&mut self, variables: &[Term]) {
        if !variables.is_empty() {
            variables.iter().for_each(|variable| self.scope.mark_variables_initialized(variable));
            self.encoder
                .write_syntax("initialize_variables(v(")
                .write_terms(variables)
                .write_syntax(")),");
        }
    }

    fn translate_goal(&mut self, goal: &Term) {
        let Some(functor) = goal.functor() else { return self.translate_computed_goal(goal, &[]) };
        let Some((builtin, kind)) = builtins::find_visible_builtin(functor, self.beliefs) else {
            if builtins::may_be_missing(functor, self.beliefs) {
                self.encoder
                    .write_syntax("call_host(check_exists(")
                    .write_term(goal)
                    .write_syntax("),_),");
            }
            return self.translate_user_call(functor, goal);
        };
        let name = functor.name.as_str();
        if let Kind::Library(library) | Kind::Wrapper(library) = kind {
            self.dependencies.libraries.insert(library);
        }
        match kind {
            Kind::Inline => return self.translate_inline_goal(name, goal),
            Kind::Text => {
                self.encoder.write_syntax("call_text_builtin(").write_term(goal).write_syntax(")");
                return;
            }
            Kind::Scryer | Kind::Lists => self.encoder.write_name(name),
            Kind::Dialect | Kind::Wrapper(_) => self.encoder.write_name(&format!("dialect_{name}")),
            Kind::Library(library) => {
                self.encoder.write_syntax(library).write_syntax(": ").write_name(name)
            }
        };
        // These built-ins access clauses of predicates that are known only at run time.
        self.dependencies.has_dynamic_calls |=
            matches!(name, "assert" | "asserta" | "assertz" | "clause" | "retract");
        let qualifier = if matches!(kind, Kind::Library(_)) { "user:" } else { "" };
        for (index, argument) in goal.arguments().iter().enumerate() {
            self.encoder.write_syntax(if index == 0 { "(" } else { "," });
            match builtin.count_added_arguments(index) {
                Some(extra_count) => {
                    self.encoder.write_syntax(qualifier);
                    self.translate_closure(argument, extra_count as usize);
                }
                None => _ = self.encoder.write_term(argument),
            }
        }
        self.encoder.write_syntax(if functor.arity == 0 { "" } else { ")" });
        self.encoder.write_syntax(if kind == Kind::Lists { ",poll_host" } else { "" });
    }

    fn translate_user_call(&mut self, functor: Functor, goal: &Term) {
        self.dependencies.predicates.insert(functor);
        let (id, is_compiled) = self.program.register_predicate(functor, self.beliefs);
        let is_tabled = self.beliefs.get_predicate_table().tabled.contains(&functor);
        self.call_count += 1;
        // Every call cycle has a call to a lower or equal ID. A long join polls every fourth call.
        let may_loop = (is_compiled && self.caller_id.is_none_or(|caller| id <= caller))
            || self.call_count.is_multiple_of(4);
        if let Some(tail) = self.take_untested_tail() {
            self.encoder
                .write_syntax("(nonvar(")
                .write_term(&tail)
                .write_syntax(") -> true ; poll_host),");
        } else if may_loop && matches!(self.polling, PollPolicy::Always) {
            self.encoder.write_syntax("poll_host,");
        }
        let call = |this: &mut Self| {
            if is_compiled {
                this.encoder.write_value(format_args!("p{id}")).write_arguments(goal.arguments());
            } else {
                let first = goal.arguments().first().cloned().unwrap_or(Term::NIL);
                this.encoder
                    .write_value(format_args!("lookup_fact(p{id},"))
                    .write_terms([&first, goal])
                    .write_syntax(")");
            }
        };
        if is_tabled {
            self.encoder.write_syntax("call_tabled_goal(").write_term(goal).write_syntax(",");
            call(self);
            self.encoder.write_syntax(")");
        } else {
            self.emit_counted_call(call);
        }
    }

    fn translate_inline_goal(&mut self, name: &str, goal: &Term) {
        match (name, goal.arguments()) {
            ("!", []) => _ = self.encoder.write_syntax("!"),
            (",", _) => self.translate_body(goal),
            (";", [left, right]) => {
                self.encoder.write_syntax("(");
                if let Some([condition, then]) = left.as_compound(Symbol::ARROW) {
                    self.translate_if_then(condition, then);
                    self.encoder.write_syntax(" ; ");
                } else {
                    self.translate_body(left);
                    self.encoder.write_syntax(" ; ");
                    self.emit_counted_call(|this| _ = this.encoder.write_syntax("count_inference"));
                    self.encoder.write_syntax(",");
                }
                self.translate_body(right);
                self.encoder.write_syntax(")");
            }
            ("->", [condition, then]) => self.translate_if_then_else(condition, then, "fail"),
            ("once", [goal]) => self.translate_if_then_else(goal, &Term::TRUE, "fail"),
            ("\\+" | "not", [goal]) => {
                self.translate_if_then_else(goal, &Term::atom("fail"), "true")
            }
            ("forall", [condition, action]) => {
                let call = |goal: &Term| Term::compound(Symbol::new("call"), [goal.clone()]);
                let failure = Term::compound(Symbol::NOT, [action.clone()]);
                let counterexample = Term::compound(Symbol::COMMA, [call(condition), failure]);
                self.translate_if_then_else(&counterexample, &Term::atom("fail"), "true");
            }
            ("call", [closure, extra @ ..]) => {
                match append_arguments(closure, extra.iter().cloned()) {
                    Some(goal) => self.translate_opaque_goal(&goal),
                    None => self.translate_computed_goal(closure, extra),
                }
            }
            ("bagof" | "setof", [template, goal, result]) => {
                self.translate_bagof(name, template, goal, result)
            }
            ("phrase", [body, list]) => self.translate_phrase(body, list, &Term::NIL),
            ("phrase", [body, list, rest]) => self.translate_phrase(body, list, rest),
            _ if self.translate_arithmetic(&[goal]) == 1 => {}
            _ => _ = self.encoder.write_syntax("fail"),
        }
    }

    fn translate_if_then_else(&mut self, condition: &Term, then: &Term, otherwise: &str) {
        self.encoder.write_syntax("(");
        self.translate_if_then(condition, then);
        self.encoder.write_syntax(" ; ").write_syntax(otherwise).write_syntax(")");
    }

    fn translate_if_then(&mut self, condition: &Term, then: &Term) {
        self.translate_opaque_goal(condition);
        self.encoder.write_syntax(" -> ");
        let initialized = self.scope.initialized.clone();
        self.scope.mark_variables_initialized(condition);
        self.translate_body(then);
        self.scope.initialized = initialized;
    }

    /// Translates `goal` so that its cuts are local to it.
    fn translate_opaque_goal(&mut self, goal: &Term) {
        if has_cut(goal) { self.translate_closure(goal, 0) } else { self.translate_body(goal) }
    }

    /// Writes a term that runs `closure` when it is called with `extra_count` more arguments.
    fn translate_closure(&mut self, closure: &Term, extra_count: usize) {
        let extra: Vec<Term> = (0..extra_count).map(|_| self.grammar.allocate_variable()).collect();
        let Some(goal) = append_arguments(closure, extra.iter().cloned()) else {
            return self.translate_computed_goal(closure, &[]);
        };
        let mut variables = IndexSet::new();
        closure.for_each_variable(&mut |variable| _ = variables.insert(variable));
        let mut parameters: Vec<Term> = variables.into_iter().map(Term::Variable).collect();
        if parameters.len() > MAX_PARAMETERS {
            parameters = vec![Term::list(parameters)];
        }
        let id = self.program.allocate_id();
        self.encoder.write_value(format_args!("p{id}")).write_arguments(&parameters);
        parameters.extend(extra);
        self.lifted_goals.push((id, parameters, goal));
    }

    /// Writes a call of a goal that is known only at run time.
    fn translate_computed_goal(&mut self, closure: &Term, extra: &[Term]) {
        self.dependencies.has_dynamic_calls = true;
        self.encoder
            .write_syntax("call_goal(")
            .write_terms([closure].into_iter().chain(extra))
            .write_syntax(")");
    }

    fn translate_bagof(&mut self, kind: &str, template: &Term, mut goal: &Term, result: &Term) {
        let mut bound = Vec::new();
        while let Some(("^", [variables, inner])) = goal.parts() {
            bound.push(variables.clone());
            goal = inner;
        }
        self.encoder
            .write_syntax("collect_bag(")
            .write_syntax(kind)
            .write_syntax(",")
            .write_terms([template, &Term::list(bound)])
            .write_syntax(",");
        self.translate_closure(goal, 0);
        self.encoder.write_syntax(",").write_term(result).write_syntax(")");
    }

    fn translate_phrase(&mut self, body: &Term, list: &Term, rest: &Term) {
        if body.functor().is_some()
            && let Ok(goal) = self.grammar.expand_body(body, list, rest)
        {
            return self.translate_opaque_goal(&goal);
        }
        self.dependencies.has_dynamic_calls = true;
        self.encoder
            .write_syntax("parse_phrase(")
            .write_terms([body, list, rest])
            .write_syntax(")");
    }
}

fn has_cut(goal: &Term) -> bool {
    match goal.parts() {
        Some(("!", [])) => true,
        Some(("," | ";" | "->", [first, second])) => {
            ensure_stack_capacity(|| has_cut(first) || has_cut(second))
        }
        _ => false,
    }
}

fn is_simple_test(goal: &Term) -> bool {
    match goal.parts() {
        Some(("=" | "\\=" | "==" | "\\==" | "is", [_, _]) | ("!", [])) => true,
        Some((name, [_, _])) => crate::beliefs::is_arithmetic_comparison(name),
        _ => false,
    }
}

fn is_unindexable(parameter: &Term) -> bool {
    match parameter {
        Term::Integer(value) => value.unsigned_abs() >= INDEXED_INTEGER_LIMIT,
        _ => parameter.is_number(),
    }
}
