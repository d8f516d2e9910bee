//! Generates the constructs of the 2APL extensions.

use super::{FACTS, PROCEDURES, ProgramGenerator};

impl ProgramGenerator {
    /// Returns extra sections, with goal rules and handlers for events and belief changes.
    pub(super) fn generate_extension_sections(&mut self) -> String {
        let goal_rules = self.generate_section(0, 5, Self::generate_goal_rule);
        let handlers = self.generate_section(0, 3, |this| {
            let fact = this.generate_atom(&FACTS, Self::generate_parameter);
            let head = match this.pick_item(&["+", "-", ""]) {
                "" => format!("event({fact}, self)"),
                sign => format!("{sign}{fact}"),
            };
            // A belief change can trigger another, so the handler decrements `fuel/1` first.
            let (guard, priority) = (this.generate_guard(), this.generate_priority());
            format!("{head} <- {guard}{priority} | {{ Burn(); {} }}", this.generate_plan(1))
        });
        // The two updates for searches can reach only a few states.
        format!(
            "belief-updates:\n  {{ member(X, [0, 1]) and p(X) }} Link(X) {{ not p(X), r(X, 2) }}\n  \
             {{ r(X, 2) and member(X, [0, 1]) }} Cut(X) {{ not r(X, 2), q(X), ~b, a }}\n\
             goalrules:\n{goal_rules}pc-rules:\n{handlers}"
        )
    }

    fn generate_goal_rule(&mut self) -> String {
        match self.pick_item(&["adopt", "adopt", "drop", "suspend", "suspend"]) {
            "adopt" => {
                let test = self.generate_test();
                self.bound.retain(|variable| test.contains(variable));
                format!("adopt {} <- {test};", self.generate_goal(Self::generate_bound_term))
            }
            verb => format!("{verb} {} <- {};", self.generate_fact_query(), self.generate_test()),
        }
    }

    /// Returns a `priority` clause to follow a guard, or an empty string.
    pub(super) fn generate_priority(&mut self) -> String {
        if !self.is_extended || !self.is_one_in(4) {
            return String::new();
        }
        format!(
            " priority {}",
            if self.is_one_in(2) {
                self.generate_bound_term()
            } else {
                self.pick_index(3).to_string()
            }
        )
    }

    pub(super) fn generate_extension_step(&mut self, depth: usize) -> String {
        match self.pick_index(if depth == 0 { 16 } else { 22 }) {
            0 | 1 => format!("wait until {}", self.generate_test()),
            2 | 3 => format!("wait until {} within {}", self.generate_test(), self.pick_index(12)),
            4 | 5 => format!("wait {} rounds", self.pick_index(12)),
            6..9 => {
                let index = self.pick_index(PROCEDURES.len());
                let call = self.generate_call(&PROCEDURES[index..=index], Self::generate_argument);
                format!("Burn(); retry {call}")
            }
            9 => format!("Burn(); raise({})", self.generate_atom(&FACTS, Self::generate_argument)),
            10 => format!(
                "Burn(); broadcast(inform, {})",
                self.generate_atom(&FACTS, Self::generate_argument)
            ),
            11 => format!("+~{}", self.generate_atom(&FACTS, Self::generate_argument)),
            12 => format!("search for {} using Link, Cut", self.generate_fact_query()),
            13 => format!(
                "wait until B(unknown({}))",
                self.generate_atom(&FACTS, Self::generate_bound_term)
            ),
            14 => format!("wait until B({}agent(cy)) within 9", self.pick_item(&["", "not "])),
            15 if self.is_one_in(20) => "halt".into(),
            15 => self.pick_item(&["spawn(cy, 'main.2apl')", "stop(cy)", "stop(ada)"]).into(),
            16..19 => {
                format!("maintain {} {{ {} }}", self.generate_test(), self.generate_plan(depth - 1))
            }
            _ => {
                let generate_branch =
                    |this: &mut Self| format!("{{ {} }}", this.generate_plan(depth - 1));
                format!("parallel {}", self.generate_list(2, 3, " and ", generate_branch))
            }
        }
    }
}
