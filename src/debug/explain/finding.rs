//! The statements of an explanation. All explanation text is defined here.

use serde::Serialize;

use crate::syntax::Language;

/// One statement of an explanation. Its fields hold terms and steps as source text, and
/// `Display` formats the sentence.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the `Display` text documents the variants")]
pub enum Finding {
    // Proofs.
    #[error("`{fact}` is a fact")]
    Fact { fact: String },
    #[error("`{literal}` follows from the rule for `{head}`")]
    Derived { literal: String, head: String },
    #[error("`{literal}` holds")]
    Holds { literal: String },
    #[error("`{literal}` has no solution, as the negation requires")]
    Absent { literal: String },
    #[error("`{literal}` is in the goal `{goal}`")]
    InGoal { literal: String, goal: String },
    #[error("`{literal}` holds for the first steps of the plans")]
    InPlans { literal: String },
    #[error("and {count} more")]
    More { count: usize },
    #[error("and so on")]
    #[serde(rename = "cut-short")]
    Truncated,

    // History.
    #[error("it is part of the initial state")]
    #[serde(rename = "from-the-start")]
    InitiallyPresent,
    #[error("`{subject}` was {verb} in round {round}{}", by.as_ref().map_or(String::new(), |by| format!(" by {by}")))]
    #[serde(rename = "happened")]
    Changed { subject: String, verb: &'static str, round: u64, by: Option<ChangeSource> },
    #[error("you {verb} `{subject}` {}", if *round == 0 { "before the first round".into() } else { format!("after round {round}") })]
    #[serde(rename = "user-did")]
    ChangedByUser { subject: String, verb: &'static str, round: u64 },
    #[error("that step is in {rule}")]
    InRule { rule: RuleName },

    // Queries that fail.
    #[error("`{literal}` is not believed")]
    NotBelieved { literal: String },
    #[error("`{literal}` is false")]
    False { literal: String },
    #[error("it draws a random number, so another evaluation may succeed")]
    #[serde(rename = "chance")]
    Nondeterministic,
    #[error("`{literal}` fails, because `{solution}` holds")]
    NegationFails { literal: String, solution: String },
    #[error("no alternative of `{query}` holds")]
    NoAlternative { query: String },
    #[error("it is reached with {bindings}{}", if *others { ", and fails for the other solutions too" } else { "" })]
    #[serde(rename = "given")]
    ReachedWith { bindings: String, others: bool },
    #[error("`{literal}` is an error: {error}")]
    Error { literal: String, error: String },
    #[error("`{literal}` was aborted: {reason}")]
    #[serde(rename = "given-up")]
    Aborted { literal: String, reason: String },
    #[error("nothing has bound {}", format_list(variables, "and"))]
    Unbound { variables: Vec<String> },
    #[error("nothing defines or adds `{predicate}`")]
    Undefined { predicate: String },
    #[error("nothing adds `{predicate}`")]
    NeverAdded { predicate: String },
    #[error("did you mean `{name}`?")]
    DidYouMean { name: String },
    #[error("its predicate has the facts {}", format_partial_list(facts, *more))]
    OtherFacts { facts: Vec<String>, more: usize },
    #[error("the rule for `{head}` does not prove it")]
    ClauseFails { head: String },
    #[error("the rule for `{head}` would prove it, but a cut in an earlier clause prevents that")]
    CutOff { head: String },
    #[error("the rule for `{head}` does not match it")]
    ClauseDiffers { head: String },
    #[error("`{action}` would add it{}", if *is_used { "" } else { ", but no plan has that action" })]
    AddedBy { action: String, is_used: bool },
    #[error("it is added when such a message or event arrives")]
    #[serde(rename = "added-by-mail")]
    AddedByTrigger,
    #[error("no goal has `{literal}`")]
    NotInGoals { literal: String },
    #[error("no goal is exactly `{literal}`")]
    NoExactGoal { literal: String },
    #[error("`{literal}` does not hold for the first steps of the plans")]
    NotInPlans { literal: String },
    #[error("the {} {}", if goals.len() == 1 { "only goal is" } else { "goals are" }, format_partial_list(goals, *more))]
    OtherGoals { goals: Vec<String>, more: usize },
    #[error("there is no module `{name}`")]
    NoModule { name: String },

    // Goals and PG-rules.
    #[error("`{query}` is believed already")]
    AlreadyBelieved { query: String },
    #[error("`{query}` is not a goal, so no PG-rule applies to it")]
    NotAGoal { query: String },
    #[error("`{action}` would adopt it")]
    AdoptedBy { action: String },
    #[error("`{goal}` is a goal")]
    IsAGoal { goal: String },
    #[error("the goal `{goal}` is not achieved")]
    OpenGoal { goal: String },
    #[error("no PG-rule has a head that matches it")]
    #[serde(rename = "no-rule-serves")]
    NoMatchingRule,
    #[error("no plan can achieve it")]
    Unachievable,
    #[error("{rule} does not match")]
    HeadDiffers { rule: RuleName },
    #[error("{rule} matches no goal")]
    NoGoalMatches { rule: RuleName },
    #[error("it needs `{literal}` too, which is not part of the goal `{goal}`")]
    HeadNeedsMore { literal: String, goal: String },
    #[error("it has `{expected}` where there is `{found}`{}", note.as_ref().map_or(String::new(), |note| format!(": {note}")))]
    Differs {
        #[serde(rename = "wanted")]
        expected: String,
        found: String,
        note: Option<MismatchKind>,
    },
    #[error("{rule} does not fire, since `{instance}` is believed")]
    HeadBelieved { rule: RuleName, instance: String },
    #[error("{rule} created plan {plan}, and does not fire again while that plan exists")]
    HasPlan { rule: RuleName, plan: u64 },
    #[error("{rule} does not apply, since its {} fails", rule.kind.get_condition_name())]
    GuardFails { rule: RuleName },
    #[error("{rule} does not apply, since its postcondition fails: {reason}")]
    EffectFails { rule: RuleName, reason: String },
    #[error("{rule} applies now")]
    Applies { rule: RuleName },
    #[error("{rule} runs only when it is called, and nothing stops it then")]
    WouldApply { rule: RuleName },
    #[error("the cycle `{cycle}` has no `{step}` step")]
    NoStep { cycle: String, step: &'static str },
    #[error(
        "the cycle `{cycle}` limits its `{step}` step to {limit} per round, so other candidates may be selected first"
    )]
    Limited { cycle: String, step: &'static str, limit: u64 },
    #[error("the module `{module}` has control, and this module is paused until control returns")]
    NoControl { module: String },

    #[error(
        "{rule} does not fire, since rules are selected by priority, and plan {plan} was selected"
    )]
    Outranked { rule: RuleName, plan: u64 },
    #[error("the applicable instance with the highest priority is selected")]
    Competes,
    #[error("{rule} is skipped, since its priority `{priority}` is not a number")]
    NoPriority { rule: RuleName, priority: String },

    // Goal rules.
    #[error("{rule} keeps it suspended")]
    Suspended { rule: RuleName },
    #[error("its test no longer holds, so the goal will be resumed")]
    WillResume,
    #[error("this is a deadlock: {}", match &goals[..] {
        [goal] => format!("`{goal}` suspends itself"),
        _ => format!("{} suspend one another", format_list(goals, "and")),
    })]
    #[serde(rename = "circle")]
    SuspensionCycle { goals: Vec<String> },
    #[error("the test of {rule} holds, but it adopts nothing")]
    AdoptsNothing { rule: RuleName },
    #[error("{rule} applies to that goal")]
    WouldDrop { rule: RuleName },

    // Plans.
    #[error("plan {plan} is stuck at `{step}`")]
    Stuck { plan: u64, step: String },
    #[error("plan {plan} waits at `{step}`, which the environment has refused {}", format_frequency(*refusals))]
    Refused { plan: u64, step: String, refusals: u64 },
    #[error("plan {plan} waits at `{step}`{}", until.map_or(String::new(), |round| format!(", which ends by round {round}")))]
    Waiting { plan: u64, step: String, until: Option<u64> },
    #[error("plan {plan} is paused at `{step}`, since its goal is suspended")]
    PlanSuspended { plan: u64, step: String },
    #[error("plan {plan} has {count} parallel branches left")]
    Branches { plan: u64, count: usize },
    #[error("plan {plan} continues with `{step}`")]
    Running { plan: u64, step: String },
    #[error("an attempt failed at `{step}`")]
    #[serde(rename = "try-failed")]
    AttemptFailed { step: String },
    #[error("{reason}")]
    Failure { reason: String },
    #[error("the test had no solution when it was last tried, but it has one now")]
    WillRetry,
    #[error("there is no {rule} `{name}`")]
    NoSuchRule { rule: RuleKind, name: String },
    #[error("the agent's environments are {}", format_list(names, "and"))]
    Environments { names: Vec<String> },
    #[error("there is no PR-rule to repair it")]
    NoRepairRules,
    #[error(
        "{rule} does not match, since `{variable}` needs at least one more step, and none is left"
    )]
    NothingLeft { rule: RuleName, variable: String },
    #[error("{rule} does not match, since the plan ends before `{expected}`")]
    PlanTooShort {
        rule: RuleName,
        #[serde(rename = "wanted")]
        expected: String,
    },
    #[error("no PR-rule matches this action")]
    NoRepairMatches,
    #[error("{rule} has no failed plan to repair")]
    NothingToRepair { rule: RuleName },
    #[error("{rule} runs only when it is called, and no plan calls it")]
    NeverCalled { rule: RuleName },
    #[error("this was evaluated with the head's variables unbound; a call may bind them")]
    HeadUnbound,
    #[error("{rule} waits for a message or event, and none of that kind has been left unhandled")]
    #[serde(rename = "awaits-mail")]
    AwaitsTrigger { rule: RuleName },
    #[error("{rule} runs when such a fact is actually {}", if *adds { "added" } else { "removed" })]
    AwaitsChange { rule: RuleName, adds: bool },

    // Messages and events.
    #[error("no rule handled `{item}`{}", format_similar_count(*count))]
    #[serde(rename = "untaken")]
    Unhandled { item: String, count: u64 },
    #[error("`{item}`{} was lost, since there is no agent `{receiver}`", format_similar_count(*count))]
    Lost { item: String, count: u64, receiver: String },
    #[error("`{item}`{} has not been read", format_similar_count(*count))]
    Unread { item: String, count: u64 },
    #[error("no PC-rule has a head `{predicate}`")]
    #[serde(rename = "no-mail-rules")]
    NoTriggerRule { predicate: String },
    #[error("{rule} would handle it now, but its guard failed at the time")]
    #[serde(rename = "too-late")]
    GuardFailedEarlier { rule: RuleName },

    // Modules.
    #[error("{name}:")]
    Module { name: String },
    #[error("{name} has no goals, plans, messages or events, so it is idle")]
    NothingToDo { name: String },
    #[error("{name} has been stopped")]
    Stopped { name: String },
    #[error("and {count} more with goals, plans or messages left")]
    MoreAgents { count: usize },
}

/// What added or removed a fact or goal.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the `Display` text documents the variants")]
pub enum ChangeSource {
    #[error("`{step}` in plan {plan}")]
    Step { step: String, plan: u64 },
    #[error("a goal rule")]
    GoalRule,
    #[error("a query")]
    Query,
    #[error("a message or event")]
    #[serde(rename = "mail")]
    Trigger,
}

/// Why two similar terms do not unify.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the `Display` text documents the variants")]
pub enum MismatchKind {
    #[error("{expected} argument{}, not {found}", if *expected == 1 { "" } else { "s" })]
    Arity {
        #[serde(rename = "wanted")]
        expected: usize,
        found: usize,
    },
    #[error("the names are spelt differently")]
    Spelling,
}

/// Identifies a rule in a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("the {kind} {}", match (head, kind) {
    (None, _) => "without a head".into(),
    (Some(head), RuleKind::BeliefUpdate | RuleKind::Capability | RuleKind::GoalRule) => format!("`{head}`"),
    (Some(head), _) => format!("for `{head}`"),
})]
pub struct RuleName {
    /// The kind of the rule.
    pub kind: RuleKind,
    /// The source text of the rule's head.
    pub head: Option<String>,
}

/// The kinds of rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the variant names are self-explanatory")]
pub enum RuleKind {
    #[error("belief update")]
    BeliefUpdate,
    /// The 3APL term for a belief update.
    #[error("capability")]
    Capability,
    #[error("PG-rule")]
    PgRule,
    #[error("PC-rule")]
    PcRule,
    #[error("PR-rule")]
    PrRule,
    #[error("goal rule")]
    GoalRule,
}

impl RuleKind {
    fn get_condition_name(self) -> &'static str {
        match self {
            RuleKind::BeliefUpdate | RuleKind::Capability => "precondition",
            RuleKind::GoalRule => "test",
            _ => "guard",
        }
    }

    /// Maps `BeliefUpdate` to `Capability` for 3APL.
    pub(super) fn to_language_variant(self, language: Language) -> RuleKind {
        match (self, language) {
            (RuleKind::BeliefUpdate, Language::ThreeApl) => RuleKind::Capability,
            _ => self,
        }
    }
}

fn format_list(items: &[String], conjunction: &str) -> String {
    let items: Vec<String> = items.iter().map(|item| format!("`{item}`")).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {conjunction} {last}", others.join(", ")),
        _ => items.concat(),
    }
}

fn format_partial_list(items: &[String], omitted_count: usize) -> String {
    if omitted_count == 0 {
        format_list(items, "and")
    } else {
        format!("`{}` and {omitted_count} more", items.join("`, `"))
    }
}

fn format_frequency(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

fn format_similar_count(count: u64) -> String {
    if count > 1 { format!(" (and {} more like it)", count - 1) } else { String::new() }
}
