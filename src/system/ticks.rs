//! Environment edits, and the environment tick at the end of a round.

use super::{
    ActionError, Activity, EnvironmentId, Fault, LogicalTime, ResultFormat, RoundSynchronizer,
    Stage, System, Tick,
};
use crate::agent::{AbortReason, Halt};
use crate::diagnostic::Span;
use crate::term::Term;

/// An edit that is applied at the end of `round`. The run does not become idle before that round.
#[derive(Clone, Debug, PartialEq)]
pub struct ScriptedEdit {
    /// The round number, starting at 1.
    pub round: u64,
    pub environment: EnvironmentId,
    pub edit: Term,
    pub span: Span,
}

impl System {
    /// Returns the ID of the environment called `name`.
    pub fn find_environment(&self, name: &str) -> Option<EnvironmentId> {
        self.environments().position(|entry| entry.0.as_str() == name).map(EnvironmentId)
    }

    /// Sets the format of the action results of `environment`.
    pub fn set_result_format(&mut self, environment: EnvironmentId, format: ResultFormat) {
        self.external.environments[environment.0].result_format = format;
    }

    /// Sets the scripted edits. Edits of the same round keep their order.
    pub fn set_script(&mut self, mut script: Vec<ScriptedEdit>) {
        script.sort_by_key(|edit| edit.round);
        self.external.script = script.into();
    }

    /// Applies `edit` between two rounds. Its events are delivered in the next round.
    pub fn edit_environment(
        &mut self,
        environment: EnvironmentId,
        edit: &Term,
    ) -> Result<(), ActionError> {
        self.external
            .call_environment(environment, |environment, events| environment.edit(edit, events))
    }

    /// Returns an error if an environment failed while its state or drawing was requested.
    pub fn check_environments(&self) -> Result<(), Box<Halt>> {
        let faults = self.external.environments.iter().map(|entry| entry.environment.fault());
        let first = faults.enumerate().find_map(|(id, fault)| Some((EnvironmentId(id), fault?)));
        first.map_or(Ok(()), |(id, fault)| Err(self.convert_fault(id, fault)))
    }

    /// Whether a round can have an effect even if no agent runs in it.
    #[inline]
    pub(super) fn has_ticks_or_edits(&self) -> bool {
        !self.external.ticking.is_empty() || self.has_edit_from(self.state.round)
    }

    fn has_edit_from(&self, round: u64) -> bool {
        self.external.script.last().is_some_and(|last| last.round >= round)
    }

    /// One process runs all edits and ticks, since each tick depends on the preceding ones. Returns
    /// whether the run continues; `is_busy` is true if the agents have pending work.
    #[inline(never)]
    pub(super) fn run_tick_stage<S: RoundSynchronizer + ?Sized>(
        &mut self,
        is_busy: bool,
        synchronizer: &mut S,
    ) -> Result<bool, S::Error> {
        let is_owner = synchronizer.acquire_environments(self);
        let result = if is_owner { self.run_edits_and_ticks(is_busy) } else { Ok(false) };
        let result =
            result.map_err(|halt| LogicalTime::new(Stage::Ticks, None).into_round_abort(halt));
        synchronizer.finish_stage(self, Stage::Ticks, result)
    }

    fn run_edits_and_ticks(&mut self, mut is_busy: bool) -> Result<bool, Box<Halt>> {
        let (round, script) = (self.state.round, self.external.script.clone());
        is_busy |= self.has_edit_from(round);
        let due = script[script.partition_point(|edit| edit.round < round)..].iter();
        for ScriptedEdit { environment, edit, span, .. } in
            due.take_while(|edit| edit.round == round)
        {
            self.edit_environment(*environment, edit).map_err(|error| match error {
                ActionError::Refused(reason) => {
                    Box::new(Halt { reason: AbortReason::EditRejected(reason), span: Some(*span) })
                }
                ActionError::Fault(fault) => self.convert_fault(*environment, fault),
            })?;
        }
        for index in 0..self.external.ticking.len() {
            let (id, tick) = (self.external.ticking[index], Tick { round, is_idle: !is_busy });
            let activity = self
                .external
                .call_environment(id, |environment, events| environment.tick(tick, events));
            is_busy |= activity.map_err(|fault| self.convert_fault(id, fault))? == Activity::Busy;
            is_busy |= !self.external.pending_events.is_empty();
        }
        Ok(is_busy)
    }

    pub(crate) fn convert_fault(&self, environment: EnvironmentId, fault: Fault) -> Box<Halt> {
        let reason = self.external.environments[environment.0].convert_fault(fault);
        Box::new(Halt { reason, span: None })
    }
}
