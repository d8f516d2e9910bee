//! Queries and rules, compiled for the native solver.

use std::cmp::Ordering;

use indexmap::IndexSet;

use super::builtins::{self, Builtin};
use super::solver::CompiledExpression;
use super::{BeliefBase, PredicateRef};
use crate::diagnostic::Span;
use crate::term::arithmetic::BinaryOp;
use crate::term::{Functor, Pattern, Symbol, Term, ensure_stack_capacity};

/// A Prolog goal whose variables are slots of a frame.
#[derive(Clone, Debug)]
pub(crate) struct CompiledQuery {
    /// Shared by clones, and otherwise unique in the process.
    pub(crate) id: u64,
    /// The goal, in which variable `n` is `slots[n]`.
    pub(crate) goal: Term,
    pub(crate) slots: Box<[u32]>,
    pub(crate) span: Span,
    pub(super) body: Conjunction,
}

impl CompiledQuery {
    /// Compiles `goal`, calling `resolve_predicate` for each predicate that it calls.
    pub(crate) fn new(
        goal: &Term,
        span: Span,
        resolve_predicate: &mut dyn FnMut(Functor) -> PredicateRef,
    ) -> CompiledQuery {
        let mut slots = IndexSet::new();
        let renumbered =
            goal.substitute(&mut |slot| Term::Variable(slots.insert_full(slot).0 as u32));
        let (id, body) =
            (super::allocate_unique_id(), QueryCompiler(resolve_predicate).compile_body(goal));
        CompiledQuery { id, goal: renumbered, slots: slots.into_iter().collect(), span, body }
    }

    /// Whether the goal is just `true`.
    #[inline]
    pub(crate) fn is_trivial(&self) -> bool {
        self.body.is_empty()
    }
}

/// A rule or a non-ground fact. Its variables are numbered from 0 in order of first occurrence.
#[derive(Debug)]
pub(crate) struct BeliefRule {
    pub(crate) head: Term,
    pub(crate) body: Term,
    pub(crate) variable_count: u32,
    /// `None` for an asserted or provided rule.
    pub(crate) span: Option<Span>,
    pub(super) parameters: Box<[Pattern]>,
    /// The number of leading parameters that are distinct variables, and so need no unification.
    pub(super) plain_parameter_count: usize,
    pub(super) goals: Conjunction,
    /// Whether the body only unifies and evaluates, so it is deterministic and cannot recurse.
    pub(super) is_flat: bool,
}

impl BeliefRule {
    pub(super) fn new(
        head: Term,
        body: Term,
        span: Option<Span>,
        beliefs: &mut BeliefBase,
    ) -> BeliefRule {
        let goals =
            QueryCompiler(&mut |functor| beliefs.register_predicate(functor)).compile_body(&body);
        let is_flat = |goal: &CompiledGoal| {
            matches!(
                goal,
                CompiledGoal::Is(..) | CompiledGoal::Compare(..) | CompiledGoal::Unify(..)
            )
        };
        BeliefRule {
            is_flat: goals.iter().all(is_flat),
            variable_count: head.variable_count().max(body.variable_count()),
            parameters: head.arguments().iter().map(Pattern::new).collect(),
            plain_parameter_count: (0..)
                .zip(head.arguments())
                .take_while(|(slot, parameter)| **parameter == Term::Variable(*slot))
                .count(),
            goals,
            head,
            body,
            span,
        }
    }
}

pub(super) type Conjunction = Box<[CompiledGoal]>;

#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum CompiledGoal {
    Call(PredicateCall),
    Unify(Pattern, Pattern),
    Is(Pattern, CompiledExpression),
    /// An arithmetic comparison.
    Compare(OrderingSet, CompiledExpression, CompiledExpression),
    /// A comparison in the standard order.
    Order(OrderingSet, Pattern, Pattern),
    Fold {
        name: Symbol,
        operator: BinaryOp,
        operands: [Pattern; 2],
        result: Pattern,
    },
    Not(Conjunction),
    Or(Box<[Conjunction]>),
    IfThenElse(Conjunction, Conjunction, Conjunction),
    Findall {
        template: Pattern,
        goal: Conjunction,
        result: Pattern,
    },
    Cut,
    Fail,
    /// A goal that the native solver cannot run, which defers the query to Scryer.
    Defer,
}

#[derive(Clone, Debug)]
pub(super) struct PredicateCall {
    pub(super) predicate: PredicateRef,
    pub(super) arguments: Box<[Pattern]>,
    /// The built-in to call, unless a user predicate shadows it.
    pub(super) builtin: Option<&'static Builtin>,
}

/// The orderings for which a comparison succeeds: less, equal and greater.
#[derive(Clone, Copy, Debug)]
pub(super) struct OrderingSet([bool; 3]);

impl OrderingSet {
    /// `names` has the operators for `<`, `<=`, `==`, `!=`, `>=` and `>`, in that order.
    fn from_operator(name: &str, names: [&str; 6]) -> Option<OrderingSet> {
        let bits = [0b001, 0b011, 0b010, 0b101, 0b110, 0b100];
        let bits = bits[names.iter().position(|known| *known == name)?];
        Some(OrderingSet([1, 2, 4].map(|bit| bits & bit != 0)))
    }

    pub(super) fn from_arithmetic_operator(name: &str) -> Option<OrderingSet> {
        OrderingSet::from_operator(name, ["<", "=<", "=:=", "=\\=", ">=", ">"])
    }

    #[inline]
    pub(super) fn contains_ordering(self, order: Ordering) -> bool {
        self.0[(order as i8 + 1) as usize]
    }
}

/// Deeper goals are deferred to Scryer, since dropping a compiled goal recurses on its depth.
const MAX_NESTING: usize = 256;

struct QueryCompiler<'a>(&'a mut dyn FnMut(Functor) -> PredicateRef);

impl QueryCompiler<'_> {
    fn compile_body(&mut self, goal: &Term) -> Conjunction {
        self.compile_conjunction(goal, 0)
    }

    fn compile_conjunction(&mut self, goal: &Term, depth: usize) -> Conjunction {
        let compile_conjunct = |goal| match depth {
            ..=MAX_NESTING => ensure_stack_capacity(|| self.compile_goal(goal, depth + 1)),
            _ => CompiledGoal::Defer,
        };
        goal.iter_conjuncts().filter(|goal| **goal != Term::TRUE).map(compile_conjunct).collect()
    }

    fn compile_goal(&mut self, goal: &Term, depth: usize) -> CompiledGoal {
        let Some((name, arguments)) = goal.parts() else { return CompiledGoal::Defer };
        let build_failure = || Conjunction::from([CompiledGoal::Fail]);
        let build_unification =
            |left, right| CompiledGoal::Unify(Pattern::new(left), Pattern::new(right));
        match (name, arguments) {
            ("!", []) => CompiledGoal::Cut,
            ("fail" | "false", []) => CompiledGoal::Fail,
            ("\\+" | "not", [goal]) => CompiledGoal::Not(self.compile_conjunction(goal, depth)),
            (";", [_, _]) => self.compile_disjunction(goal, depth),
            ("->", [condition, then]) => CompiledGoal::IfThenElse(
                self.compile_conjunction(condition, depth),
                self.compile_conjunction(then, depth),
                build_failure(),
            ),
            ("once", [goal]) => CompiledGoal::IfThenElse(
                self.compile_conjunction(goal, depth),
                Conjunction::default(),
                build_failure(),
            ),
            ("forall", [condition, action]) => {
                let condition = self.compile_conjunction(condition, depth).into_iter();
                CompiledGoal::Not(
                    condition
                        .chain([CompiledGoal::Not(self.compile_conjunction(action, depth))])
                        .collect(),
                )
            }
            ("findall", [template, goal, result]) => CompiledGoal::Findall {
                template: Pattern::new(template),
                goal: self.compile_conjunction(goal, depth),
                result: Pattern::new(result),
            },
            ("=", [left, right]) => build_unification(left, right),
            ("\\=", [left, right]) => CompiledGoal::Not([build_unification(left, right)].into()),
            ("is", [result, value]) => {
                CompiledGoal::Is(Pattern::new(result), CompiledExpression::new(value))
            }
            (_, [left, right])
                if let Some(accepted) = OrderingSet::from_arithmetic_operator(name) =>
            {
                CompiledGoal::Compare(
                    accepted,
                    CompiledExpression::new(left),
                    CompiledExpression::new(right),
                )
            }
            (_, [left, right])
                if let Some(accepted) =
                    OrderingSet::from_operator(name, ["@<", "@=<", "==", "\\==", "@>=", "@>"]) =>
            {
                CompiledGoal::Order(accepted, Pattern::new(left), Pattern::new(right))
            }
            ("$fold", [Term::Atom(name), left, right, result])
                if let Some(operator) = BinaryOp::from_foldable_name(name.to_symbol()) =>
            {
                let operands = [Pattern::new(left), Pattern::new(right)];
                CompiledGoal::Fold {
                    name: name.to_symbol(),
                    operator,
                    operands,
                    result: Pattern::new(result),
                }
            }
            _ => self.compile_call(Functor::new(name, arguments.len()), arguments),
        }
    }

    fn compile_disjunction(&mut self, mut goal: &Term, depth: usize) -> CompiledGoal {
        let mut branches = Vec::new();
        while let Some([first, rest]) = goal.as_compound(Symbol::SEMICOLON) {
            if let Some([condition, then]) = first.as_compound(Symbol::ARROW) {
                let [condition, then, rest] =
                    [condition, then, rest].map(|goal| self.compile_conjunction(goal, depth));
                let choice = CompiledGoal::IfThenElse(condition, then, rest);
                if branches.is_empty() {
                    return choice;
                }
                branches.push([choice].into());
                return CompiledGoal::Or(branches.into());
            }
            branches.push(self.compile_conjunction(first, depth));
            goal = rest;
        }
        branches.push(self.compile_conjunction(goal, depth));
        CompiledGoal::Or(branches.into())
    }

    fn compile_call(&mut self, functor: Functor, arguments: &[Term]) -> CompiledGoal {
        let builtin = builtins::find_builtin(functor);
        let arguments = arguments.iter().map(Pattern::new).collect();
        CompiledGoal::Call(PredicateCall { predicate: self.0(functor), arguments, builtin })
    }
}

/// Whether `name/2` evaluates both its arguments.
pub(crate) fn is_arithmetic_comparison(name: &str) -> bool {
    OrderingSet::from_arithmetic_operator(name).is_some()
}
