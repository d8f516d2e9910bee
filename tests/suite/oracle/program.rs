//! Programs represented as terms, so that a substitution applies directly to a plan.

use duapl::diagnostic::SourceMap;
use duapl::internal::syntax::{self, AstQuery, AstStepKind, AstTestPart, Language};
use duapl::internal::term::Operators;
use duapl::term::{Symbol, Term};

use super::terms::{build_term, map_arguments};

/// Each rule is `rule(Head, Guard, Body)`, and a plan is a list of steps.
pub struct Program {
    pub clauses: Vec<Term>,
    pub goals: Vec<Vec<Term>>,
    pub plans: Vec<Term>,
    pub updates: Vec<Term>,
    pub pg_rules: Vec<Term>,
    pub pc_rules: Vec<Term>,
    pub pr_rules: Vec<Term>,
}

impl Program {
    pub fn parse_source(text: &str) -> Program {
        let file = SourceMap::default().add(std::path::PathBuf::from("oracle"), text.to_string());
        let parsed = syntax::parse_program(Language::TwoApl, file, text, &mut Operators::default());
        let tree = parsed.tree;
        let build_rule = |head: Term, guard: &AstQuery, body: Term| {
            map_arguments(&build_term("rule", [head, convert_query(guard), body]), mark_arithmetic)
        };
        let effect = |effect: &syntax::AstEffect| {
            build_term(
                if effect.is_addition { "add" } else { "remove" },
                [effect.atom.value.clone()],
            )
        };
        let update = |update: &syntax::AstBeliefUpdate| {
            let effects = Term::list(update.postcondition.iter().map(effect));
            build_rule(update.head.value.clone(), &update.precondition, effects)
        };
        let convert_goal_head =
            |head: &Option<AstQuery>| head.as_ref().map_or(Term::TRUE, convert_query);
        Program {
            clauses: tree.clauses.iter().map(|clause| clause.term.clone()).collect(),
            goals: tree.goals.iter().map(list_atoms).collect(),
            plans: tree
                .plans
                .iter()
                .map(|initial| mark_arithmetic(&convert_plan(&initial.body)))
                .collect(),
            updates: tree.updates.iter().map(update).collect(),
            pg_rules: (tree.pg_rules.iter())
                .map(|pg_rule| {
                    build_rule(
                        convert_goal_head(&pg_rule.head),
                        &pg_rule.guard,
                        convert_plan(&pg_rule.body),
                    )
                })
                .collect(),
            pc_rules: (tree.pc_rules.iter())
                .map(|pc_rule| {
                    build_rule(
                        pc_rule.head.value.clone(),
                        &pc_rule.guard,
                        convert_plan(&pc_rule.body),
                    )
                })
                .collect(),
            pr_rules: (tree.pr_rules.iter())
                .map(|pr_rule| {
                    build_rule(
                        convert_plan(&pr_rule.head),
                        &pr_rule.guard,
                        convert_plan(&pr_rule.body),
                    )
                })
                .collect(),
        }
    }
}

/// Wraps the arithmetic in `source` in `$written`, since the value of a variable is never folded.
fn mark_arithmetic(source: &Term) -> Term {
    let source = map_arguments(source, mark_arithmetic);
    match source.parts() {
        Some(("+" | "-", [_, _])) => build_term("$written", [source]),
        _ => source,
    }
}

pub fn convert_plan(steps: &[syntax::AstStep]) -> Term {
    Term::list(steps.iter().map(|step| convert_step(&step.value)))
}

fn convert_step(step: &AstStepKind) -> Term {
    match step {
        AstStepKind::Skip => build_term("skip", []),
        AstStepKind::Print(argument) => build_term("print", [argument.clone()]),
        AstStepKind::Add(argument) => build_term("add", [argument.clone()]),
        AstStepKind::Remove(argument) => build_term("remove", [argument.clone()]),
        AstStepKind::Update(argument) => build_term("update", [argument.clone()]),
        AstStepKind::Call(argument) => build_term("call", [argument.clone()]),
        AstStepKind::Test(parts) => build_term("test", [convert_test(parts)]),
        AstStepKind::Goal { operation, goal, .. } => build_term(
            "goal",
            [Term::atom(&format!("{operation:?}")), Term::list(list_atoms(goal))],
        ),
        AstStepKind::Send(parts) => build_term("send", parts.clone()),
        AstStepKind::If(parts, then_branch, else_branch) => build_term(
            "if",
            [
                convert_test(parts),
                convert_plan(then_branch),
                convert_plan(else_branch.as_deref().unwrap_or_default()),
            ],
        ),
        AstStepKind::While(parts, body) => {
            build_term("while", [convert_test(parts), convert_plan(body)])
        }
        AstStepKind::Atomic(body) => build_term("atomic", [convert_plan(body)]),
        AstStepKind::Variable(variable) => build_term("steps", [Term::Variable(*variable)]),
        other => panic!("the generator does not produce {other:?}"),
    }
}

fn list_atoms(goal: &syntax::AstGoal) -> Vec<Term> {
    goal.iter().map(|atom| atom.value.clone()).collect()
}

fn convert_test(parts: &[AstTestPart]) -> Term {
    Term::list(
        parts
            .iter()
            .map(|part| build_term(&format!("{:?}", part.kind), [convert_query(&part.query)])),
    )
}

fn convert_query(query: &AstQuery) -> Term {
    let join =
        |name, parts: &[AstQuery]| Term::join(Symbol::new(name), parts.iter().map(convert_query));
    match query {
        AstQuery::Literal(literal) => literal.value.clone(),
        AstQuery::Not(inner) => build_term("not", [convert_query(inner)]),
        AstQuery::And(parts) => join(",", parts).unwrap(),
        AstQuery::Or(parts) => join(";", parts).unwrap(),
    }
}
