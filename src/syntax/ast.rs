//! The syntax tree, which 2APL and 3APL share.
//!
//! In every term, `Term::Variable(n)` is entry `n` of the [`Variables`] of the enclosing item.
//! The parser flattens brace groups, and normalizes `-X` to `0 - X`, `<=` to `=<` and `f()` to `f`.

use crate::diagnostic::Span;
use crate::term::{Symbol, Term, ensure_stack_capacity};

/// The language of a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Language {
    /// 2APL.
    #[default]
    TwoApl,
    /// 3APL.
    ThreeApl,
}

/// A value with its source span.
#[derive(Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

// Nested steps recurse here with large stack frames, which could overflow a small stack.
impl<T: Clone> Clone for Spanned<T> {
    fn clone(&self) -> Spanned<T> {
        Spanned { value: ensure_stack_capacity(|| self.value.clone()), span: self.span }
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Spanned<T>) -> bool {
        self.span == other.span && ensure_stack_capacity(|| self.value == other.value)
    }
}

/// The items of one file, each kind in source order. A `.pl` file has only clauses and directives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AstFile {
    /// The names after `include:` or `LOAD`, as written.
    pub includes: Vec<Spanned<String>>,
    /// Facts, rules and grammar rules.
    pub clauses: Vec<AstClause>,
    /// The goal of each `:- directive`.
    pub directives: Vec<AstClause>,
    /// Belief updates, or capabilities.
    pub updates: Vec<AstBeliefUpdate>,
    /// Initial goals.
    pub goals: Vec<AstGoal>,
    /// Initial plans, including the items of `GOALBASE` in 3APL's older form.
    pub plans: Vec<InitialPlan>,
    pub goal_rules: Vec<AstGoalRule>,
    /// Planning goal rules.
    pub pg_rules: Vec<AstRule<Option<AstQuery>>>,
    /// Procedure call rules. The heads `+b` and `-b` are the terms `+(b)` and `-(b)`.
    pub pc_rules: Vec<AstRule<Spanned<Term>>>,
    /// Plan repair rules, or plan revision rules.
    pub pr_rules: Vec<AstRule<AstPlan>>,
    /// Whether the file contains `actionresult(...)`, and so expects wrapped action results.
    pub has_action_result: bool,
}

/// The variables of one item, in order of first occurrence. Each `_` has a separate entry.
pub type Variables = Vec<AstVariable>;

#[derive(Clone, Debug, PartialEq)]
pub struct AstVariable {
    pub name: Symbol,
    pub occurrences: Vec<Span>,
}

/// A clause of Prolog text.
#[derive(Clone, Debug, PartialEq)]
pub struct AstClause {
    /// The whole clause, with `:-` or `-->` at the top if it is a rule.
    pub term: Term,
    pub variables: Variables,
    pub span: Span,
}

/// `{ precondition } Name(arguments) { postcondition }`.
#[derive(Clone, Debug, PartialEq)]
pub struct AstBeliefUpdate {
    /// The precondition; the literal `true` if it is empty.
    pub precondition: AstQuery,
    /// `Name(arguments)` as a term, with the name still capitalized.
    pub head: Spanned<Term>,
    pub postcondition: Vec<AstEffect>,
    pub variables: Variables,
    pub span: Span,
}

/// `atom` or `not atom` in a postcondition.
#[derive(Clone, Debug, PartialEq)]
pub struct AstEffect {
    /// Whether `atom` is added rather than removed.
    pub is_addition: bool,
    pub atom: Spanned<Term>,
}

/// A non-empty conjunction of atoms.
pub type AstGoal = Vec<Spanned<Term>>;

/// A plan that a module starts with.
#[derive(Clone, Debug, PartialEq)]
pub struct InitialPlan {
    pub body: AstPlan,
    pub variables: Variables,
    pub span: Span,
}

/// `head <- guard priority expression | body`. An empty or `true` PG-rule head is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct AstRule<Head> {
    pub head: Head,
    pub guard: AstQuery,
    pub priority: Option<Spanned<Term>>,
    pub body: AstPlan,
    /// Term variables and plan variables.
    pub variables: Variables,
    pub span: Span,
}

impl AstRule<Spanned<Term>> {
    /// For a head `+b` or `-b`, returns whether the sign is `+`, and `b`.
    pub fn get_belief_change(&self) -> Option<(bool, &Term)> {
        match self.head.value.parts()? {
            (sign @ ("+" | "-"), [fact]) => Some((sign == "+", fact)),
            _ => None,
        }
    }
}

/// `verb goal <- test`.
#[derive(Clone, Debug, PartialEq)]
pub struct AstGoalRule {
    pub verb: GoalVerb,
    /// The goal to adopt, or the atoms that a goal must have for the rule to match it.
    pub goal: AstGoal,
    /// The condition under which the rule applies.
    pub test: AstTest,
    pub variables: Variables,
    pub span: Span,
}

/// The action that a goal rule applies to its goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GoalVerb {
    /// Drops the goal, with its plans.
    Drop,
    /// Adopts the goal.
    Adopt,
    /// Suspends the goal and its plans.
    Suspend,
}

impl GoalVerb {
    /// All verbs, in the order in which a cycle applies them.
    pub const ALL: [GoalVerb; 3] = [GoalVerb::Drop, GoalVerb::Adopt, GoalVerb::Suspend];

    pub fn get_keyword(self) -> &'static str {
        match self {
            GoalVerb::Drop => "drop",
            GoalVerb::Adopt => "adopt",
            GoalVerb::Suspend => "suspend",
        }
    }
}

/// A query on beliefs or goals.
#[derive(Clone, Debug, PartialEq)]
pub enum AstQuery {
    /// An atom, or a comparison as the term `operator(left, right)`.
    Literal(Spanned<Term>),
    /// `not query`.
    Not(Box<AstQuery>),
    /// Two or more queries joined by `and`.
    And(Vec<AstQuery>),
    /// Two or more queries joined by `or`.
    Or(Vec<AstQuery>),
}

/// One or more parts joined by `&`. In 3APL `q?`, `g!`, `g!!` and a condition are one part each.
pub type AstTest = Vec<AstTestPart>;

/// One conjunct of a test, such as `module.B(query)`.
#[derive(Clone, Debug, PartialEq)]
pub struct AstTestPart {
    /// The child module to query; `None` for the current module.
    pub module: Option<Symbol>,
    pub kind: TestKind,
    pub query: AstQuery,
    pub span: Span,
}

/// Whether a test part queries beliefs, goals or plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestKind {
    /// `B(...)`, or 3APL's `q?`.
    Belief,
    /// `G(...)`, or 3APL's `g!`.
    Goal,
    /// `!G(...)`, or 3APL's `g!!`.
    ExactGoal,
    /// `P(...)`.
    Plan,
}

/// A sequence of one or more steps.
pub type AstPlan = Vec<AstStep>;

pub type AstStep = Spanned<AstStepKind>;

#[derive(Clone, Debug, PartialEq)]
pub enum AstStepKind {
    /// `skip`, or an empty block in 3APL.
    Skip,
    /// `print(term)`.
    Print(Term),
    /// `+atom`.
    Add(Term),
    /// `-atom`.
    Remove(Term),
    /// `Name(arguments)`: a belief update, or a capability.
    Update(Term),
    /// A procedure call or an abstract plan. In 2APL, possibly a [`super::BuiltInProcedure`].
    Call(Term),
    /// A test action.
    Test(AstTest),
    /// A goal action, such as `module.adopta(goal)`.
    Goal {
        /// The child module whose goals change, if any.
        module: Option<Symbol>,
        operation: GoalOperation,
        goal: AstGoal,
    },
    /// `send(to, performative, language, ontology, content)`, with defaults for omitted arguments.
    Send([Term; 5]),
    /// `@environment(action, result, timeout)`, or 3APL's `Java(environment, action, result)`.
    External {
        environment: Symbol,
        /// The action. In 3APL, its first letter is converted to lower case.
        action: Term,
        /// The result; a fresh `_` if omitted.
        result: Term,
        /// The timeout; 0 if omitted.
        timeout: Term,
    },
    /// `create(file, module)`.
    Create {
        /// The file, as written.
        file: Symbol,
        /// The name of the new child module.
        module: Symbol,
    },
    /// `clone(original, module)`.
    Clone {
        /// The child module to copy.
        original: Symbol,
        /// The name of the new child module.
        module: Symbol,
    },
    /// `release(module)`.
    Release(Symbol),
    /// `module.execute(test)`.
    Execute(Symbol, AstTest),
    /// `module.updateBB(effects)`.
    UpdateBeliefs(Symbol, Vec<AstEffect>),
    /// `if test then plan else plan`.
    If(AstTest, AstPlan, Option<AstPlan>),
    /// `while test do plan`.
    While(AstTest, AstPlan),
    /// `[ plan ]`.
    Atomic(AstPlan),
    /// `plan + plan ...`, with two or more branches.
    Choice(Vec<AstPlan>),
    /// `plan || plan ...`, with two or more branches.
    Parallel(Vec<AstPlan>),
    /// `wait until test within rounds`.
    WaitUntil(AstTest, Option<Term>),
    /// `wait N rounds`.
    Pause(Term),
    /// `maintain test { plan }`.
    Maintain(AstTest, AstPlan),
    /// `parallel { plan } and { plan } ...`.
    Fork(Vec<AstPlan>),
    /// `retry call`. The plan holds the remaining steps of the current attempt; empty in source.
    Retry(Term, AstPlan),
    /// `search for query using Name, Name as Result`.
    Search {
        /// The query, as a test of one belief part.
        goal: AstTest,
        /// The belief updates that the search may use; empty means all.
        using: Vec<Spanned<Symbol>>,
        /// If present, the actions found are unified with this term instead of being executed.
        result: Option<Term>,
    },
    /// A plan variable.
    Variable(u32),
}

/// The goal actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoalOperation {
    /// `adopta`.
    AdoptFirst,
    /// `adoptz`, or 3APL's `AdoptGoal`.
    AdoptLast,
    /// `dropgoal`.
    Drop,
    /// `dropsubgoals`.
    DropSubgoals,
    /// `dropsupergoals`.
    DropSupergoals,
}

/// A `.mas` file, in XML or text form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MasFile {
    /// In the text form, each distinct name after `@`, with the file `name.jar`.
    pub environments: Vec<EnvironmentDeclaration>,
    /// The agents, in declaration order.
    pub agents: Vec<AgentDeclaration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EnvironmentDeclaration {
    /// The name that agents use.
    pub name: Spanned<String>,
    /// The jar file name, as written.
    pub file: Option<Spanned<String>>,
    /// The command that runs the environment in a child process.
    pub command: Option<Spanned<String>>,
    /// The node that hosts the environment.
    pub node: Option<Spanned<String>>,
    /// Keys and values, in source order.
    pub parameters: Vec<(Spanned<String>, Spanned<String>)>,
}

/// Declares one agent, or `count` agents that share a program.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentDeclaration {
    /// The agent's name, or the prefix of the numbered names.
    pub name: Spanned<String>,
    /// The program's path, as written.
    pub file: Spanned<String>,
    /// The number of agents, numbered from 1; `None` for a single agent without a number.
    pub count: Option<u32>,
    /// Additional Prolog files.
    pub belief_files: Vec<Spanned<String>>,
    /// The names of the accessible environments; `None` means all.
    pub environments: Option<Vec<String>>,
    /// The name or path of the agent's deliberation cycle.
    pub cycle: Option<Spanned<String>>,
    /// The node that hosts the agent.
    pub node: Option<Spanned<String>>,
}
