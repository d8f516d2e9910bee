//! The keywords and operators that the parser and the printer share.

use super::{GoalOperation, Language, TestKind};

/// The goal actions, with their names in 2APL and in 3APL.
pub(super) const GOAL_ACTIONS: [(GoalOperation, &str, &str); 5] = [
    (GoalOperation::AdoptLast, "adoptz", "AdoptGoal"),
    (GoalOperation::AdoptFirst, "adopta", "AdoptGoal"),
    (GoalOperation::Drop, "dropgoal", "DropGoal"),
    (GoalOperation::DropSubgoals, "dropsubgoals", "DropSubGoals"),
    (GoalOperation::DropSupergoals, "dropsupergoals", "DropSuperGoals"),
];

/// The comparison operators, separated by spaces.
pub(super) const COMPARISONS: &str = r"< > = =< >= \= == \== =:= =\= is";

impl Language {
    /// Returns the words that cannot be used as unquoted names.
    pub(super) fn get_reserved_words(self) -> &'static [&'static str] {
        match self {
            Language::TwoApl => &["and", "or", "not"],
            Language::ThreeApl => &[
                "AND", "OR", "NOT", "TRUE", "IF", "THEN", "ELSE", "WHILE", "DO", "BEGIN", "END",
                "SKIP",
            ],
        }
    }
}

/// The keywords that are not parsed as a procedure call at the start of a step.
pub(super) const STEP_KEYWORDS: &[&str] =
    &["if", "then", "else", "while", "do", "skip", "print", "send", "create", "clone", "release"];

pub(super) const TEST_KEYWORDS: [(TestKind, &str); 4] = [
    (TestKind::Belief, "B"),
    (TestKind::Goal, "G"),
    (TestKind::ExactGoal, "!G"),
    (TestKind::Plan, "P"),
];
