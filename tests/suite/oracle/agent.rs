//! The transition rules of 2APL as the paper defines them: a step rewrites the plan by
//! substitution, and every rule and goal is evaluated in every cycle.

use std::collections::BTreeSet;

use duapl::term::Term;

use super::program::Program;
use super::prolog::{
    Solutions, extend_solutions, get_first_solution, list_conjuncts, solve_goal, split_clause,
};
use super::repair::{flatten_atomic_block, match_plan, normalize_plan};
use super::terms::{Substitution, build_term, fold_arithmetic, list_elements, rename_variables};

pub struct Agent<'a> {
    pub name: &'a str,
    program: &'a Program,
    pub clauses: Vec<Term>,
    pub goals: Vec<Vec<Term>>,
    pub plans: Vec<Plan>,
    pub prints: Vec<String>,
    pub inbox: Vec<Term>,
    /// Each message with its receiver.
    pub outbox: Vec<(Term, Term)>,
    /// Whether the current round has changed the agent's state.
    pub has_changed: bool,
    /// The kinds of transition that have been applied.
    pub transition_kinds: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Plan {
    pub steps: Vec<Term>,
    /// The index of the PG-rule that created the plan, and the instance of its head.
    origin: Option<(usize, Term)>,
    has_failed: bool,
}

impl<'a> Agent<'a> {
    pub fn new(name: &'a str, program: &'a Program) -> Agent<'a> {
        let (clauses, goals, plans, prints, inbox, outbox, has_changed, transition_kinds) =
            Default::default();
        let mut agent = Agent {
            name,
            program,
            clauses,
            goals,
            plans,
            prints,
            inbox,
            outbox,
            has_changed,
            transition_kinds,
        };
        for clause in &program.clauses {
            if split_clause(clause).1 != Term::TRUE || !agent.clauses.contains(clause) {
                agent.clauses.push(clause.clone());
            }
        }
        program.goals.iter().for_each(|goal| agent.adopt_goal(goal, false));
        program.plans.iter().for_each(|plan| agent.add_plan(&rename_variables(plan), None));
        agent.remove_achieved_goals();
        agent
    }

    pub fn run_cycle(&mut self) {
        self.has_changed = false;
        (0..self.program.pg_rules.len()).for_each(|rule| self.apply_pg_rule(rule));
        (0..self.plans.len()).for_each(|index| self.execute_plan(index));
        self.plans.retain(|plan| !plan.steps.is_empty());
        (0..self.plans.len()).for_each(|index| self.repair_plan(index));
        for message in std::mem::take(&mut self.inbox) {
            self.has_changed = true;
            if let Some(body) = self.select_rule(&self.program.pc_rules, &message) {
                self.record_transition("message");
                self.add_plan(&body, None);
            }
        }
    }

    fn record_transition(&mut self, transition: &str) {
        self.has_changed = true;
        self.transition_kinds.insert(transition.into());
    }

    fn add_plan(&mut self, steps: &Term, origin: Option<(usize, Term)>) {
        self.plans.push(Plan { steps: normalize_plan(steps), origin, has_failed: false });
    }

    fn prove_query(&self, query: &Term, bindings: &Substitution) -> Option<Substitution> {
        get_first_solution(solve_goal(query, bindings, &self.clauses))
    }

    fn is_believed(&self, query: &Term) -> bool {
        self.prove_query(query, &Substitution::default()).is_some()
    }

    fn apply_pg_rule(&mut self, rule_index: usize) {
        let rule = rename_variables(&self.program.pg_rules[rule_index]);
        let [head, guard, body] = rule.arguments() else { unreachable!() };
        let try_instance = |solution: Substitution| {
            let instance = solution.apply_to_term(head).renumbered();
            let has_same_origin = |plan: &Plan| {
                plan.origin.as_ref().is_some_and(|(rule, other)| {
                    *rule == rule_index
                        && is_same_set(&list_conjuncts(other), &list_conjuncts(&instance))
                })
            };
            let is_believed = *head != Term::TRUE && self.is_believed(&rename_variables(&instance));
            if is_believed || self.plans.iter().any(has_same_origin) {
                return None;
            }
            Some((self.prove_query(guard, &solution)?.apply_to_term(body), instance))
        };
        let solutions = self.solve_goal_base_query(head, &Substitution::default());
        if let Some((body, instance)) =
            solutions.into_iter().map_while(Result::ok).find_map(try_instance)
        {
            self.record_transition("pg-rule");
            self.add_plan(&body, Some((rule_index, instance)));
        }
    }

    /// Clears the plan at `index` if its goal instance is believed, and returns whether it is.
    fn end_plan_if_achieved(&mut self, index: usize) -> bool {
        let instance = self.plans[index].origin.as_ref().map(|origin| &origin.1);
        let is_achieved = instance
            .is_some_and(|goal| *goal != Term::TRUE && self.is_believed(&rename_variables(goal)));
        if is_achieved {
            self.record_transition("achieved");
            self.plans[index].steps.clear();
        }
        is_achieved
    }

    fn execute_plan(&mut self, index: usize) {
        if self.end_plan_if_achieved(index) {
            return;
        }
        let mut rest = self.plans[index].steps.clone();
        let mut front = vec![rest.remove(0)];
        let is_atomic = matches!(front[0].parts(), Some(("atomic", _)));
        loop {
            if is_atomic {
                front = flatten_atomic_block(&Term::list(front));
            }
            let Some((expansion, bindings)) = self.execute_step(&front[0]) else {
                self.plans[index].has_failed = true;
                if is_atomic {
                    self.transition_kinds.insert("atomic failure".into());
                    front = vec![build_term("atomic", [Term::list(front)])];
                }
                break;
            };
            self.record_transition(front[0].parts().unwrap().0);
            self.remove_achieved_goals();
            front.splice(..1, normalize_plan(&expansion));
            front.iter_mut().chain(&mut rest).for_each(|step| *step = bindings.apply_to_term(step));
            if is_atomic && self.end_plan_if_achieved(index) {
                return;
            }
            if !is_atomic || front.is_empty() {
                break;
            }
        }
        self.plans[index].steps = [front, rest].concat();
    }

    /// Returns the steps that replace `step` and the bindings for the plan, or `None` on failure.
    fn execute_step(&mut self, step: &Term) -> Option<(Term, Substitution)> {
        let replace_with = |steps: Term| Some((steps, Substitution::default()));
        match step.parts().unwrap() {
            ("test", [test])
                if list_elements(test).iter().any(|part| part.parts().unwrap().0 == "Plan") =>
            {
                None
            }
            ("test", [test]) => Some((Term::NIL, self.solve_test(test)?)),
            ("call", [call]) => {
                replace_with(self.select_rule(&self.program.pc_rules, &fold_arithmetic(call))?)
            }
            ("if", [test, then_branch, else_branch]) => replace_with(match self.solve_test(test) {
                Some(solution) => solution.apply_to_part(then_branch, test),
                None => else_branch.clone(),
            }),
            ("while", [test, body]) => {
                replace_with(self.solve_test(test).map_or(Term::NIL, |solution| {
                    let iteration = list_elements(&rename_variables(&solution.apply_to_term(body)));
                    Term::list(iteration.into_iter().chain([step.clone()]))
                }))
            }
            _ => self.execute_action(&fold_arithmetic(step)).and_then(|()| replace_with(Term::NIL)),
        }
    }

    fn execute_action(&mut self, action: &Term) -> Option<()> {
        match action.parts().unwrap() {
            ("skip", []) => {}
            ("print", [value]) => self.prints.push(value.printed()),
            ("add", [fact]) if self.clauses.contains(&fact.renumbered()) => {}
            ("add", [fact]) => self.clauses.push(fact.renumbered()),
            ("remove", [pattern]) => {
                let unifies = |clause: &Term| {
                    Substitution::default().unify_terms(pattern, &rename_variables(clause))
                };
                if let Some(index) =
                    self.clauses.iter().position(|clause| unifies(clause).is_some())
                {
                    self.clauses.remove(index);
                }
            }
            ("update", [call]) => {
                let effects = fold_arithmetic(&self.select_rule(&self.program.updates, call)?);
                effects.elements().try_for_each(|effect| self.execute_action(effect))?;
            }
            ("goal", [operation, goal]) => self.execute_goal_action(operation, goal)?,
            ("send", [receiver, performative, language, ontology, content]) => {
                action.is_ground().then_some(())?;
                let parts = [&Term::atom(self.name), performative, language, ontology, content];
                self.outbox.push((receiver.clone(), build_term("message", parts.map(Term::clone))));
            }
            other => unreachable!("{other:?}"),
        }
        Some(())
    }

    /// Returns the body of the first rule whose head unifies with `call` and whose guard holds.
    fn select_rule(&self, rules: &[Term], call: &Term) -> Option<Term> {
        rules.iter().map(rename_variables).find_map(|rule| {
            let [head, guard, body] = rule.arguments() else { unreachable!() };
            let solution =
                self.prove_query(guard, &Substitution::default().unify_terms(head, call)?)?;
            Some(solution.apply_to_part(body, call))
        })
    }

    fn execute_goal_action(&mut self, operation: &Term, goal: &Term) -> Option<()> {
        let (operation, atoms) = (operation.parts().unwrap().0, list_elements(goal));
        match operation {
            "Drop" | "DropSubgoals" | "DropSupergoals" if !goal.is_ground() => {}
            "Drop" => self.goals.retain(|other| !is_same_set(other, &atoms)),
            "DropSubgoals" => self.goals.retain(|other| !is_subset(other, &atoms)),
            "DropSupergoals" => self.goals.retain(|other| !is_subset(&atoms, other)),
            _ if !goal.is_ground() || self.is_achieved(&atoms) => return None,
            _ => self.adopt_goal(&atoms, operation == "AdoptFirst"),
        }
        Some(())
    }

    fn adopt_goal(&mut self, atoms: &[Term], at_front: bool) {
        let goal: Vec<Term> =
            indexmap::IndexSet::<Term>::from_iter(atoms.to_vec()).into_iter().collect();
        if !self.goals.iter().any(|other| is_same_set(other, &goal)) {
            self.goals.insert(if at_front { 0 } else { self.goals.len() }, goal);
        }
    }

    fn is_achieved(&self, goal: &[Term]) -> bool {
        goal.iter().all(|atom| self.is_believed(atom))
    }

    fn remove_achieved_goals(&mut self) {
        self.goals = self.goals.iter().filter(|goal| !self.is_achieved(goal)).cloned().collect();
    }

    fn solve_test(&self, test: &Term) -> Option<Substitution> {
        let start = vec![Ok(Substitution::default())];
        get_first_solution(test.elements().fold(start, |solutions, part| {
            extend_solutions(solutions, |bindings| self.solve_test_part(part, bindings))
        }))
    }

    fn solve_test_part(&self, part: &Term, bindings: &Substitution) -> Solutions {
        match part.parts().unwrap() {
            ("Belief", [query]) => solve_goal(query, bindings, &self.clauses),
            ("Goal", [query]) => self.solve_goal_base_query(query, bindings),
            ("ExactGoal", [query]) => {
                let solve_exact = |goal: &Vec<Term>| {
                    extend_solutions(solve_goal(query, bindings, goal), |solution| {
                        let is_exact =
                            is_same_set(&list_conjuncts(&solution.apply_to_term(query)), goal);
                        Vec::from_iter(is_exact.then(|| Ok(solution.clone())))
                    })
                };
                self.goals.iter().flat_map(solve_exact).collect()
            }
            ("Plan", [query]) => {
                let describe = |step: &Term| match step.parts().unwrap().0 {
                    kind @ ("if" | "atomic") => Term::atom(&format!("{kind}plan")),
                    kind => Term::atom(&format!("{kind}action")),
                };
                let first_steps = self.plans.iter().filter_map(|plan| plan.steps.first());
                solve_goal(query, bindings, &Vec::from_iter(first_steps.map(describe)))
            }
            other => unreachable!("{other:?}"),
        }
    }

    fn solve_goal_base_query(&self, query: &Term, bindings: &Substitution) -> Solutions {
        if *query == Term::TRUE {
            return vec![Ok(bindings.clone())];
        }
        self.goals.iter().flat_map(|goal| solve_goal(query, bindings, goal)).collect()
    }

    fn repair_plan(&mut self, index: usize) {
        if !std::mem::take(&mut self.plans[index].has_failed) {
            return;
        }
        let mut views = vec![("pr-rule", self.plans[index].steps.clone())];
        if let [block, rest @ ..] = &views[0].1[..]
            && let Some(("atomic", [body])) = block.parts()
        {
            views.push(("atomic repair", [&list_elements(body)[..], rest].concat()));
        }
        for rule in self.program.pr_rules.iter().map(rename_variables) {
            let [head, guard, body] = rule.arguments() else { unreachable!() };
            for (transition, steps) in &views {
                let matches =
                    match_plan(&normalize_plan(head), steps, &Substitution::default(), false);
                if let Some((matched, rest)) = matches.first()
                    && let Some(solution) = self.prove_query(guard, matched)
                {
                    let body = solution.apply_to_part(body, &Term::list(steps.clone()));
                    self.plans[index].steps = [&normalize_plan(&body)[..], rest].concat();
                    return self.record_transition(transition);
                }
            }
        }
    }
}

fn is_subset(part: &[Term], whole: &[Term]) -> bool {
    part.iter().all(|atom| whole.contains(atom))
}

fn is_same_set(left: &[Term], right: &[Term]) -> bool {
    is_subset(left, right) && is_subset(right, left)
}
