//! Recording one run from its event stream.

use std::io;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::final_state::{StateItem, list_agent_items, list_system_items};
use super::metrics::{Metrics, MetricsCollector};
use super::spool::{Spool, SpooledList};
use super::{CompareError, Experiment};
use crate::agent::{Event, PlanCause, PlanEndReason, Trigger};
use crate::cycle::{Cycle, Select};
use crate::diagnostic::{SourceMap, Span};
use crate::runtime::{Prints, State, Stop, drive};
use crate::syntax::AstStepKind;
use crate::system::{AgentId, Observer, Record};
use crate::term::Atom;
use crate::trace::describe_event;

pub struct RecordedRun {
    /// The name of the cycle.
    pub cycle: String,
    /// The final state without the prints, which stay in the spool.
    pub(super) state: State,
    pub(super) agents: IndexMap<String, AgentRecord>,
    /// The items of the final state that belong to no agent.
    pub(super) system_items: Vec<StateItem>,
    /// For each `AgentId`, the index in `agents`. A stopped agent's name may be reused.
    agent_indexes: Vec<usize>,
    files: SourceMap,
    spool: Spool,
    transitions: SpooledList<TransitionRecord>,
}

#[derive(Default)]
pub(super) struct AgentRecord {
    pub(super) metrics: Metrics,
    /// The items of the agent's final state that `RecordedRun::state` omits.
    pub(super) items: Vec<StateItem>,
    effects: SpooledList<EffectRecord>,
    effect_count: u64,
    prints: SpooledList<String>,
}

/// How much of a run is recorded.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum DetailLevel {
    #[default]
    FinalState,
    Transitions,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct EffectRecord {
    pub(super) round: u64,
    pub(super) text: String,
    pub(super) span: Span,
}

/// One line of a timeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TransitionRecord {
    pub(super) round: u64,
    pub(super) agent_index: usize,
    /// The full name of the module, or `None` for the agent's root module.
    pub(super) module: Option<String>,
    pub(super) kind: TransitionKind,
    pub(super) plan: Option<u64>,
    /// The position among the agent's effects, from 1, if this transition is an effect.
    pub(super) effect_position: Option<u64>,
    pub(super) span: Option<Span>,
    pub(super) description: String,
    /// The text in a chart: the step, the goal or the rule.
    pub(super) label: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TransitionKind {
    /// A plan is created.
    Plan,
    Action,
    Failure,
    Revision,
    /// A plan has no steps left.
    Finished,
    /// A plan is removed because its goal is achieved or dropped.
    Removed,
    Achieved,
    /// A message or event is taken.
    Taken,
    /// A goal rule adopts, drops, suspends or resumes a goal.
    Goal,
    /// A plan begins to wait.
    Wait,
}

impl RecordedRun {
    pub(super) fn from_experiment(
        experiment: Experiment<'_>,
        cycle: &Cycle,
        detail: DetailLevel,
    ) -> Result<RecordedRun, CompareError> {
        let mut setup = experiment.setup.clone();
        setup.cycle = Some(cycle.clone());
        let build_error = |diagnostics, files: &SourceMap| {
            let (cycle, seed, files) = (cycle.name.clone(), setup.settings.seed, files.clone());
            CompareError::Run { cycle, seed, diagnostics, files }
        };
        let mut diagnostics = Vec::new();
        let Some(mut system) = experiment.project.start(&setup, &mut diagnostics) else {
            diagnostics.retain(|diagnostic| diagnostic.is_error());
            return Err(build_error(diagnostics, experiment.project.files()));
        };
        for warning in diagnostics {
            let (module, event) = (Atom::new(""), Event::Warned(Box::new(warning)));
            let record = Record { round: 0, agent: AgentId(0), module, event };
            (experiment.on_warning)(&record, system.files());
        }
        let takes_newest = ["messages", "events"].map(|name| {
            let mut steps = cycle.steps.iter();
            steps.any(|step| step.kind.get_name() == name && step.select == Select::Last)
        });
        let recorder = RunRecorder { detail, takes_newest, ..RunRecorder::default() };
        let (declared_count, mut observers) =
            (system.agents().len(), (WarningObserver(experiment.on_warning), recorder));
        let stop =
            drive(&mut system, experiment.limits, &mut observers, |system, (_, recorder)| {
                (experiment.on_round)(system.round());
                recorder.error.is_some().then_some(Stop::Interrupted)
            });
        let RunRecorder { mut spool, transitions, agents: mut recorded, error, .. } = observers.1;
        match (error, &stop) {
            (Some(error), _) => return Err(error.into()),
            (None, Stop::Interrupted) => return Err(CompareError::Interrupted),
            (None, Stop::Aborted(halt)) => {
                return Err(build_error(vec![halt.diagnostic()], system.files()));
            }
            _ => {}
        }
        recorded.resize_with(system.agents().len(), Default::default);
        let (mut agents, mut agent_indexes) = (IndexMap::<_, AgentRecord>::new(), Vec::new());
        for ((id, root), (record, collector)) in system.agents().zip(recorded) {
            let entry = agents.entry(root.get_name().to_string());
            agent_indexes.push(entry.index());
            let is_spawned = entry.index() >= declared_count;
            let agent = entry.or_default();
            spool.append_list(&mut agent.effects, record.effects)?;
            spool.append_list(&mut agent.prints, record.prints)?;
            agent.metrics = collector.into_metrics(system.round());
            agent.items = list_agent_items(&system, id, is_spawned);
        }
        let state = State::new(&system, &stop, &Prints::default());
        let system_items = list_system_items(&system, &state.environments);
        let (cycle, files) = (cycle.name.clone(), system.files().clone());
        Ok(RecordedRun {
            cycle,
            state,
            agents,
            system_items,
            agent_indexes,
            files,
            spool,
            transitions,
        })
    }

    pub(super) fn iter_transitions(&self) -> impl Iterator<Item = io::Result<TransitionRecord>> {
        self.spool.iter(&self.transitions)
    }

    pub(super) fn iter_effects(
        &self,
        agent: &str,
    ) -> impl Iterator<Item = io::Result<EffectRecord>> {
        self.agents.get(agent).into_iter().flat_map(|record| self.spool.iter(&record.effects))
    }

    pub(super) fn iter_prints(&self, agent: &str) -> impl Iterator<Item = io::Result<String>> {
        self.agents.get(agent).into_iter().flat_map(|record| self.spool.iter(&record.prints))
    }

    pub(super) fn get_agent_name(&self, transition: &TransitionRecord) -> &str {
        self.agents
            .get_index(self.agent_indexes[transition.agent_index])
            .map_or("", |(name, _)| name)
    }

    /// Returns `span` as `path:line:column`.
    pub(super) fn format_location(&self, span: Span) -> String {
        self.files.locate(span).to_string()
    }
}

struct WarningObserver<'a>(&'a dyn Fn(&Record, &SourceMap));

impl Observer for WarningObserver<'_> {
    fn observe(&mut self, record: &Record, files: &SourceMap) {
        if let Event::Warned(_) | Event::QueryError { .. } = record.event {
            self.0(record, files);
        }
    }
}

#[derive(Default)]
struct RunRecorder {
    detail: DetailLevel,
    takes_newest: [bool; 2],
    spool: Spool,
    transitions: SpooledList<TransitionRecord>,
    /// Indexed by `AgentId`.
    agents: Vec<(AgentRecord, MetricsCollector)>,
    error: Option<io::Error>,
    /// The span of the goal rule, if the previous event was the application of one.
    goal_rule: Option<Span>,
}

impl Observer for RunRecorder {
    fn wants_details(&self) -> bool {
        self.detail == DetailLevel::Transitions
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        if let Err(error) = self.record_event(record) {
            self.error.get_or_insert(error);
        }
    }
}

impl RunRecorder {
    fn record_event(&mut self, record: &Record) -> io::Result<()> {
        let agent_index = record.agent.0 as usize;
        self.agents.resize_with(self.agents.len().max(agent_index + 1), Default::default);
        let (agent, collector) = &mut self.agents[agent_index];
        collector.observe_record(record, self.takes_newest);
        if let Event::Printed(line) = &record.event {
            return self.spool.push_item(&mut agent.prints, line);
        }
        let goal_rule = self.goal_rule.take();
        if let Event::GoalRuleApplied { span, .. } = record.event {
            self.goal_rule = Some(span);
        }
        let Some(mut transition) = TransitionRecord::from_record(record, goal_rule) else {
            return Ok(());
        };
        let is_effect = match &record.event {
            Event::Acted { step, .. } => {
                is_effect(step.get_syntax()) || step.get_built_in().is_some()
            }
            event => matches!(event, Event::GoalAdopted { .. } | Event::GoalDropped(_)),
        };
        if let Some(span) = transition.span.filter(|_| is_effect) {
            agent.effect_count += 1;
            transition.effect_position = Some(agent.effect_count);
            let text = transition.prefix_module_name(&transition.label);
            let effect = EffectRecord { round: transition.round, text, span };
            self.spool.push_item(&mut agent.effects, &effect)?;
        }
        self.spool.push_item(&mut self.transitions, &transition)
    }
}

/// Whether `step` changes beliefs or goals, sends, prints or acts on an environment.
fn is_effect(step: &AstStepKind) -> bool {
    use AstStepKind::{Add, External, Goal, Print, Remove, Send, Update, UpdateBeliefs};
    matches!(step, Add(_) | Remove(_) | Update(_) | UpdateBeliefs(..) | Goal { .. })
        || matches!(step, Send(_) | External { .. } | Print(_))
}

impl TransitionRecord {
    fn from_record(record: &Record, goal_rule: Option<Span>) -> Option<TransitionRecord> {
        let (kind, plan, span, label) = match &record.event {
            Event::PlanCreated { plan, cause, span } => {
                let origin = match cause {
                    PlanCause::Initial => "initial".into(),
                    PlanCause::PgRule(_, Some(goal)) => format!("for {goal}"),
                    PlanCause::PgRule(rule, None) => format!("PG-rule {}", rule + 1),
                    PlanCause::PcRule(rule) => format!("PC-rule {}", rule + 1),
                };
                (TransitionKind::Plan, Some(*plan), Some(*span), origin)
            }
            Event::Acted { plan, step } => {
                (TransitionKind::Action, Some(*plan), Some(step.get_span()), step.to_string())
            }
            Event::Waiting { plan, step, .. } => {
                (TransitionKind::Wait, Some(*plan), Some(step.get_span()), step.to_string())
            }
            Event::GoalAdopted { goal, .. } if goal_rule.is_some() => {
                (TransitionKind::Goal, None, goal_rule, format!("adopt {goal}"))
            }
            Event::GoalDropped(goal) if goal_rule.is_some() => {
                (TransitionKind::Goal, None, goal_rule, format!("drop {goal}"))
            }
            Event::GoalSuspended(goal) => {
                (TransitionKind::Goal, None, goal_rule, format!("suspend {goal}"))
            }
            Event::GoalResumed(goal) => {
                (TransitionKind::Goal, None, None, format!("resume {goal}"))
            }
            Event::Failed { plan, step, .. } | Event::TryFailed { plan, step, .. } => {
                (TransitionKind::Failure, Some(*plan), Some(step.get_span()), step.to_string())
            }
            Event::PlanRevised { plan, rule, span } => {
                let label = format!("PR-rule {}", rule + 1);
                (TransitionKind::Revision, Some(*plan), Some(*span), label)
            }
            Event::PlanEnded { plan, ending: PlanEndReason::Finished } => {
                (TransitionKind::Finished, Some(*plan), None, String::new())
            }
            Event::PlanEnded { plan, .. } => {
                (TransitionKind::Removed, Some(*plan), None, "removed".into())
            }
            Event::GoalAchieved(goal) => (TransitionKind::Achieved, None, None, goal.to_string()),
            Event::Taken { trigger, .. } => {
                let content = match &**trigger {
                    Trigger::Message(message) => message.get_content(),
                    Trigger::Event([event, _]) => event,
                };
                (TransitionKind::Taken, None, None, content.to_string())
            }
            _ => return None,
        };
        Some(TransitionRecord {
            round: record.round,
            agent_index: record.agent.0 as usize,
            module: record.module.as_str().contains('.').then(|| record.module.as_str().into()),
            kind,
            plan,
            effect_position: None,
            span,
            description: describe_event(&record.event),
            label,
        })
    }

    /// Whether the timeline lists this transition. Charts use all transitions.
    pub(super) fn is_listed(&self) -> bool {
        self.kind != TransitionKind::Finished
            && (self.kind != TransitionKind::Plan || self.label != "initial")
    }

    /// Prefixes `text` with the module name, except in the root module.
    pub(super) fn prefix_module_name(&self, text: &str) -> String {
        self.module.as_ref().map_or(text.into(), |module| format!("{module}: {text}"))
    }
}
