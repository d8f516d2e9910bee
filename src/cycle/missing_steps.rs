//! Warnings about steps that are missing from a cycle.

use super::{Cycle, StepKind};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::Program;

impl Cycle {
    /// Returns a warning for each kind of rule in `program` that this cycle never applies.
    pub fn warnings(&self, program: &Program) -> Vec<Diagnostic> {
        let unused =
            find_first_rules(program).into_iter().filter(|(step, _)| self.is_step_missing(step));
        let warning = |(step, rule): (&str, Option<Span>)| {
            let effect = "rules of this kind are never applied";
            Some(self.create_warning(step, effect).with_label(rule?, ""))
        };
        unused.filter_map(warning).collect()
    }

    /// Returns a warning if the cycle has no `step` (`events` or `messages`) to read that queue,
    /// unless [`Cycle::warnings`] already reports the missing step.
    #[cold]
    pub(crate) fn check_unread_queue(&self, step: &str, program: &Program) -> Option<Diagnostic> {
        let has_rules =
            find_first_rules(program).iter().any(|entry| entry.0 == step && entry.1.is_some());
        let start = Span::new(program.get_files().first()?.0, 0..0);
        let effect = format!("the {step} for this agent are never read");
        (self.is_step_missing(step) && !has_rules)
            .then(|| self.create_warning(step, &effect).with_label(start, ""))
    }

    /// Returns whether the cycle has both an `events` and a `messages` step.
    #[inline]
    pub(crate) fn has_queue_steps(&self) -> bool {
        self.steps.has_queue_steps
    }

    /// Returns false if there is a custom step, which may replace any built-in step.
    fn is_step_missing(&self, step: &str) -> bool {
        !self.has_step(step)
            && !self.steps.iter().any(|other| matches!(other.kind, StepKind::Custom(_)))
    }

    fn create_warning(&self, step: &str, effect: &str) -> Diagnostic {
        let message = format!("the cycle `{}` has no `{step}` step, so {effect}", self.name);
        let help = format!("add a step with `do = \"{step}\"` to the cycle");
        Diagnostic::new_warning("missing-step", message).with_help(help)
    }
}

/// Returns the name of each step, with the span of the first rule that needs the step.
fn find_first_rules(program: &Program) -> [(&'static str, Option<Span>); 5] {
    let pc_rule = |rules: usize| program.pc_rules[rules].first().map(|rule| rule.body.span);
    let mut pc_rules = program.get_files().iter().flat_map(|(_, file)| &file.pc_rules);
    let for_change =
        || pc_rules.find(|rule| rule.get_belief_change().is_some()).map(|rule| rule.span);
    [
        ("goal-rules", program.extensions.goal_rules.first().map(|rule| rule.span)),
        ("pg-rules", program.pg_rules.first().map(|rule| rule.body.span)),
        ("pr-rules", program.pr_rules.first().map(|rule| rule.body.span)),
        ("events", pc_rule(Program::EVENT_RULES).or_else(for_change)),
        ("messages", pc_rule(Program::MESSAGE_RULES)),
    ]
}
