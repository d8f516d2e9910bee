//! The predicates by which `P(...)` describes the first step of a plan.

use super::{Action, GroupKind};

/// Defines the list of predicates and the mapping from actions from one table.
macro_rules! define_plan_predicates {
    ($($name:literal / $arity:literal: $pattern:pat,)*) => {
        /// The name and arity of each predicate.
        pub(crate) const PLAN_PREDICATES: &[(&str, usize)] = &[$(($name, $arity)),*];

        impl Action {
            pub(crate) fn get_predicate_name(&self) -> &'static str {
                match self {
                    $($pattern => $name,)*
                }
            }
        }
    };
}

define_plan_predicates! {
    "abstractaction"/0: Action::Call(_) | Action::BuiltIn(_),
    "atomicplan"/0: Action::Group(GroupKind::Atomic),
    "beliefupdateaction"/0: Action::Change(_) | Action::Update(_),
    "choiceplan"/0: Action::Group(GroupKind::Choice),
    "clonemoduleaction"/0: Action::Clone { .. },
    "createaction"/0: Action::Create { .. },
    "executemoduleaction"/0: Action::Execute(..),
    "externalaction"/4: Action::External(_),
    "goalaction"/0: Action::Goal { .. },
    "ifplan"/0: Action::If(_),
    "maintainplan"/0: Action::Group(GroupKind::Maintain { .. }),
    "parallelplan"/0: Action::Group(GroupKind::Fork | GroupKind::Parallel),
    "printaction"/0: Action::Print,
    "releaseaction"/0: Action::Release(_),
    "retryplan"/0: Action::Group(GroupKind::Retry { .. }),
    "searchaction"/0: Action::Search(_),
    "sendaction"/5: Action::Send,
    "skipaction"/0: Action::Skip | Action::PlanVariable(_),
    "testaction"/0: Action::Test(_),
    "updatebeliefbaseaction"/0: Action::UpdateBeliefs(..),
    "waitaction"/0: Action::Wait { .. },
    "whileplan"/0: Action::While(_),
}
