//! Lowers the syntax trees of 2APL and 3APL to a [`Program`].

mod extensions;
pub(super) mod queries;
mod rules;
mod steps;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{CompiledBody, GoalQueries, Program, consult};
use crate::beliefs::{CompiledQuery, PredicateRef};
use crate::diagnostic::{Diagnostic, FileId};
use crate::syntax::{self, Language, Spanned};
use crate::term::{Functor, Operators, Pattern, Symbol, Term};

/// Adds items to a program.
struct Compiler<'a> {
    program: &'a mut Program,
    /// The variable names of the current item.
    names: Arc<[Symbol]>,
    /// The current item's frame size so far: its variables, then the temporaries of its queries.
    slot_count: u32,
    pc_rule_count: u32,
    goal_queries: FxHashMap<Vec<Functor>, GoalQueries>,
}

impl Program {
    /// Compiles `plan` without adding it to the initial plans.
    pub(crate) fn add_plan(&mut self, plan: &syntax::InitialPlan) -> CompiledBody {
        let (files, search_count) =
            (std::mem::take(&mut self.files), self.extensions.searches.len());
        let mut compiler = Compiler::new(self);
        compiler.begin_item(&plan.variables);
        let body = compiler.compile_body(&plan.body, plan.span);
        // The diagnostics are discarded: an invalid search is rejected when it executes.
        let updates = files.iter().flat_map(|(_, file)| &file.updates).collect();
        compiler.link_steps(updates, search_count, &mut Vec::new());
        self.files = files;
        body
    }

    pub(super) fn compile_files(
        language: Language,
        operators: Operators,
        mut files: Vec<(FileId, syntax::AstFile)>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Program {
        let mut program = Program { language, operators, ..Program::default() };
        for (name, arity) in [(Symbol::MESSAGE, 5), (Symbol::EVENT, 2)] {
            program.pc_rules.insert(Functor { name, arity }, Vec::new());
        }
        let split_index = usize::from(program.get_dialect().includes_come_first).min(files.len());
        let (root, included) = files.split_at_mut(split_index);
        for (_, file) in included.iter_mut().chain(root) {
            consult::consult_file(file, &mut program.beliefs, diagnostics);
        }
        let mut compiler = Compiler::new(&mut program);
        for (_, file) in &files {
            compiler.compile_file(file, diagnostics);
        }
        compiler.link_extensions(&files, diagnostics);
        program.beliefs.share_tables();
        program.expects_wrapped_results = files.iter().any(|(_, file)| file.has_action_result);
        program.files = files;
        program
    }
}

impl Compiler<'_> {
    fn new(program: &mut Program) -> Compiler<'_> {
        Compiler {
            program,
            names: Arc::default(),
            slot_count: 0,
            pc_rule_count: 0,
            goal_queries: FxHashMap::default(),
        }
    }

    fn compile_file(&mut self, file: &syntax::AstFile, diagnostics: &mut Vec<Diagnostic>) {
        file.updates.iter().for_each(|update| self.compile_update(update));
        diagnostics
            .extend(file.goals.iter().filter_map(|goal| self.compile_initial_goal(goal).err()));
        for plan in &file.plans {
            self.begin_item(&plan.variables);
            let body = self.compile_body(&plan.body, plan.span);
            self.program.plans.push(body);
        }
        file.pg_rules.iter().for_each(|rule| self.compile_pg_rule(rule));
        file.pc_rules.iter().for_each(|rule| self.compile_pc_rule(rule));
        file.pr_rules.iter().for_each(|rule| self.compile_pr_rule(rule));
    }

    /// Resets `names` and `slot_count` for a rule or plan with these `variables`.
    fn begin_item(&mut self, variables: &syntax::Variables) {
        self.names = variables.iter().map(|variable| variable.name).collect();
        self.slot_count = variables.len() as u32;
    }

    fn intern_predicate(&mut self, functor: Functor) -> PredicateRef {
        self.program.beliefs.register_predicate(functor)
    }

    fn compile_initial_goal(&mut self, goal: &syntax::AstGoal) -> Result<(), Diagnostic> {
        let fold_atom = |atom: &Spanned<Term>| {
            Pattern::with_folding(&atom.value).build_term(&mut Term::Variable).map_err(|error| {
                Diagnostic::new_error(
                    "arithmetic-error",
                    "the arithmetic in this goal cannot be evaluated",
                )
                .with_label(atom.span, error.to_string())
            })
        };
        let atoms = goal.iter().map(fold_atom).collect::<Result<_, _>>()?;
        let queries = self.compile_goal_queries(goal);
        self.program.goals.push((atoms, queries));
        Ok(())
    }

    fn compile_goal_queries(&mut self, goal: &syntax::AstGoal) -> GoalQueries {
        let mut functors: Vec<Functor> = goal.iter().map(|atom| get_functor(&atom.value)).collect();
        functors.sort();
        functors.dedup();
        let beliefs = &mut self.program.beliefs;
        let queries = self.goal_queries.entry(functors).or_insert_with_key(|functors| {
            let build_query = |functor: &Functor| {
                beliefs.declare_dynamic_predicate(*functor);
                let span = goal[0].span;
                let goal =
                    Term::compound(functor.name, (0..functor.arity as u32).map(Term::Variable));
                CompiledQuery::new(&goal, span, &mut |functor| beliefs.register_predicate(functor))
            };
            functors.iter().map(build_query).collect()
        });
        queries.clone()
    }
}

/// Returns the functor of `atom`. The grammar guarantees that it has one.
fn get_functor(atom: &Term) -> Functor {
    atom.functor().expect("the parser accepts only callable atoms")
}

fn compile_patterns(terms: &[Term]) -> Box<[Pattern]> {
    terms.iter().map(Pattern::with_folding).collect()
}
