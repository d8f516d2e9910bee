//! Recording a run.
//!
//! Events are written immediately. State that events do not contain (new files and modules, the
//! remaining steps of a plan, the state of an environment) is written at the end of the round, if
//! an event indicates that it may have changed.

mod shard;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use shard::{TraceChunk, TraceShard};

use super::convert::format_predicate;
use super::header::{TraceHeader, TracePredicate, TraceRole};
use super::line_writer::TraceWriter;
use super::{Entry, patch};
use crate::agent::{Event, Module, PlanDiff, PlanDiffer, StepTextCache};
use crate::diagnostic::{FileId, SourceMap};
use crate::program::Program;
use crate::runtime::Stop;
use crate::system::{self, AgentId, ChangeCache, Environment, Observer, Record, System};
use crate::term::{Atom, Symbol};

/// An observer that writes a trace. It must observe the run from its start.
///
/// ```
/// use duapl::program::InMemory;
/// use duapl::runtime::{Limits, Project, Setup, drive};
/// use duapl::trace::{Reader, Recorder, Replay};
///
/// let sources = InMemory::from_iter([("a.2apl", "plans: +awake; print(hello);")]);
/// let project = Project::load(sources, "a.2apl".as_ref());
/// let mut system = project.start(&Setup::default(), &mut Vec::new()).unwrap();
/// let mut recorder = Recorder::new(Vec::new(), &system, project.entry);
/// let stop = drive(&mut system, Limits::default(), &mut recorder, |_, _| None);
/// let bytes = recorder.finish(&stop)?;
///
/// let (mut reader, mut replay) = (Reader::new(&bytes[..])?, Replay::default());
/// while let Some(round) = reader.next_round()?.filter(|round| round.number <= 1) {
///     replay.apply(&round)?;
/// }
/// let main = &replay.state().agents["main"];
/// assert_eq!(main.beliefs, ["awake"]);
/// assert_eq!(main.plans, ["print(hello)"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Recorder<W> {
    output: TraceWriter<W>,
    step_texts: StepTextCache,
    agents: Vec<RecordedAgent>,
    /// The state to write at the end of the round, in order of the events that changed it.
    pending: Vec<(AgentId, Atom, PendingUpdate)>,
    written_file_count: usize,
    written_agent_count: usize,
    /// The agents that were spawned in the current round under an id that is already written.
    respawned: BTreeSet<AgentId>,
    /// The index of each role, keyed by its address. The `Arc` prevents reuse of that address.
    roles: FxHashMap<usize, (usize, Arc<system::AgentTemplate>)>,
    /// For each environment, the last written view and the state for `Environment::changes`.
    environments: Vec<(Value, ChangeCache)>,
    environment_call_count: Option<u64>,
}

#[derive(Default)]
struct RecordedAgent {
    name: Option<Atom>,
    /// The modules whose `Entry::Module` has been written.
    modules: FxHashMap<Atom, RecordedModule>,
}

struct RecordedModule {
    program: Arc<Program>,
    plan_differs: BTreeMap<u64, PlanDiffer>,
    /// The number of predicates that have been written.
    predicate_count: usize,
}

enum PendingUpdate {
    Module,
    Plan(u64),
    Predicates,
}

impl<W: Write> Recorder<W> {
    /// Starts the trace of `system`, which was loaded from the file `entry`.
    pub fn new(writer: W, system: &System, entry: Option<FileId>) -> Recorder<W> {
        let mut output = TraceWriter::new(writer);
        output.write_json_line(&TraceHeader::new(system, entry));
        Recorder {
            output,
            step_texts: StepTextCache::default(),
            agents: Vec::new(),
            pending: Vec::new(),
            written_file_count: 0,
            written_agent_count: 0,
            respawned: BTreeSet::new(),
            roles: FxHashMap::default(),
            environments: Vec::new(),
            environment_call_count: None,
        }
    }

    /// Records external input `data` from `source`, which is needed to reproduce the run.
    pub fn input(&mut self, source: &str, data: Value) {
        self.output.write_entry(None, &Entry::Input { source: source.into(), data });
    }

    /// Writes lines of `round` that the nodes of a distributed run have recorded.
    pub fn write_lines(&mut self, round: u64, lines: &str) {
        self.output.round = round;
        self.output.write_lines(lines);
    }

    /// Whether writing has failed. [`Recorder::finish`] returns the error.
    pub fn has_failed(&self) -> bool {
        self.output.error.is_some()
    }

    /// Flushes the buffered lines to the writer.
    pub fn flush(&mut self) {
        self.output.flush_buffer();
    }

    /// Ends the trace with the reason `stop`, and returns the writer.
    pub fn finish(mut self, stop: &Stop) -> io::Result<W> {
        let reason = if let Stop::Aborted(halt) = stop { Some(halt.to_string()) } else { None };
        self.output.write_entry(None, &Entry::RunEnded { stop: stop.as_str().into(), reason });
        self.output.into_writer()
    }

    /// Adds to `pending` the state that the event of `record` may have changed implicitly.
    fn queue_updates(&mut self, record: &Record, plan: Option<u64>) {
        let (id, modules) = (record.agent, &mut self.agents[record.agent.0 as usize].modules);
        let mut queue = |module: &Atom, update| self.pending.push((id, module.clone(), update));
        match &record.event {
            Event::Spawned { .. } => {
                modules.clear();
                if (id.0 as usize) < self.written_agent_count {
                    self.respawned.insert(id);
                }
            }
            Event::ModuleCreated(child) => queue(child, PendingUpdate::Module),
            Event::ModuleReleased(child) => {
                modules.retain(|name, _| !super::is_in_subtree(name.as_str(), child.as_str()));
            }
            // When control returns to a parent, one of its plans has finished an `execute` step.
            Event::ControlPassed(to) => {
                for (plan, differ) in
                    modules.get_mut(to).into_iter().flat_map(|recorded| &mut recorded.plan_differs)
                {
                    differ.record_action();
                    queue(to, PendingUpdate::Plan(*plan));
                }
            }
            Event::BeliefAdded { .. } => queue(&record.module, PendingUpdate::Predicates),
            event => {
                let Some(plan) = plan else { return };
                let Some(recorded) = modules.get_mut(&record.module) else { return };
                if let Event::PlanEnded { .. } = event {
                    recorded.plan_differs.remove(&plan);
                    return;
                }
                let differ = recorded.plan_differs.entry(plan).or_default();
                if !differ.is_stale() {
                    queue(&record.module, PendingUpdate::Plan(plan));
                }
                match event {
                    Event::PlanRevised { rule, .. } => {
                        differ.record_revision(&recorded.program, *rule)
                    }
                    _ => differ.record_action(),
                }
            }
        }
    }

    fn write_files(&mut self, files: &SourceMap) {
        for index in std::mem::replace(&mut self.written_file_count, files.count())..files.count() {
            let file = files.file(FileId(index as u32));
            let (path, text) = (file.path.display().to_string(), file.text.clone());
            self.output.write_entry(None, &Entry::Source { file: index as u32, path, text });
        }
    }

    /// Returns the agents that need an `Entry::Agent`, in order, and marks them as written.
    fn take_new_agents(&mut self, system: &System) -> impl Iterator<Item = AgentId> + use<W> {
        let count = system.agents().len();
        self.agents.resize_with(count, RecordedAgent::default);
        let added = std::mem::replace(&mut self.written_agent_count, count) as u32..count as u32;
        std::mem::take(&mut self.respawned).into_iter().chain(added.map(AgentId))
    }

    fn write_agent(&mut self, id: AgentId, system: &System) {
        let (role, root, count) = (system.get_template(id), system.agent(id), self.roles.len());
        let (role_index, _) = self.roles.entry(Arc::as_ptr(role).addr()).or_insert_with(|| {
            let details = Box::new(TraceRole::new(role, system));
            self.output.write_entry(None, &Entry::Role { role: count, details });
            (count, role.clone())
        });
        let subject = Some((root.get_name(), root.get_name()));
        self.output.write_entry(subject, &Entry::Agent { role: *role_index });
        self.agents[id.0 as usize].name = Some(root.get_name().clone());
        let (beliefs, initial) = (root.get_beliefs(), &role.beliefs);
        let has_initial_beliefs = beliefs.get_version() == initial.get_version()
            && beliefs.iter_predicates().eq(initial.iter_predicates());
        self.write_module(id, root.get_name(), root, has_initial_beliefs);
    }

    /// Writes the complete state of a new `module`.
    fn write_module(
        &mut self,
        id: AgentId,
        agent: &Atom,
        module: &Module,
        has_initial_beliefs: bool,
    ) {
        let (program, subject) = (module.get_program().clone(), Some((agent, module.get_name())));
        let entry = Entry::Module {
            file: program.get_files().first().map_or(0, |(file, _)| file.0),
            beliefs: (!has_initial_beliefs)
                .then(|| TracePredicate::list_predicates(module.get_beliefs())),
            goals: module.iter_goals().map(ToString::to_string).collect(),
        };
        self.output.write_entry(subject, &entry);
        let mut plan_differs: BTreeMap<u64, PlanDiffer> = BTreeMap::new();
        for plan in module.iter_plans() {
            let differ = plan_differs.entry(plan.number()).or_default();
            let change = differ.compute_diff(module, plan, &mut self.step_texts);
            if let Some(PlanDiff { front, kept_count: keep }) = change {
                self.output
                    .write_entry(subject, &Entry::PlanSteps { plan: plan.number(), front, keep });
            }
        }
        let predicate_count = module.get_beliefs().iter_predicates().count();
        let recorded = RecordedModule { program, plan_differs, predicate_count };
        self.agents[id.0 as usize].modules.insert(module.get_name().clone(), recorded);
    }

    /// Does nothing if the module or plan has been removed since `update` was queued.
    fn write_update(
        &mut self,
        id: AgentId,
        name: &Atom,
        update: PendingUpdate,
        system: &System,
    ) -> Option<()> {
        let root = system.agent(id);
        let (module, recorded) =
            (root.find_module(name)?, self.agents[id.0 as usize].modules.get_mut(name));
        let entry = match update {
            PendingUpdate::Module => {
                return recorded
                    .is_none()
                    .then(|| self.write_module(id, root.get_name(), module, false));
            }
            PendingUpdate::Plan(plan) => {
                let differ = recorded?.plan_differs.get_mut(&plan)?;
                let PlanDiff { front, kept_count: keep } =
                    differ.compute_diff(module, module.get_plan(plan)?, &mut self.step_texts)?;
                Entry::PlanSteps { plan, front, keep }
            }
            PendingUpdate::Predicates => {
                let written_count = &mut recorded?.predicate_count;
                let added = module.get_beliefs().iter_predicates().skip(*written_count);
                let predicates: Vec<_> = added.map(format_predicate).collect();
                *written_count += predicates.len();
                (!predicates.is_empty()).then_some(Entry::Predicates { predicates })?
            }
        };
        self.output.write_entry(Some((root.get_name(), name)), &entry);
        Some(())
    }

    fn write_environment(&mut self, index: usize, (name, environment): (Symbol, &dyn Environment)) {
        if self.environments.len() <= index {
            self.environments.resize_with(index + 1, Default::default);
        }
        let (written, state) = &mut self.environments[index];
        let reported =
            environment.changes(state).filter(|patch| patch::apply_patch(written, patch).is_ok());
        let patch = reported.unwrap_or_else(|| {
            let mut view = Value::from_iter([("state", environment.state())]);
            if let Some(drawing) = environment.drawing() {
                view["drawing"] = serde_json::json!(drawing);
            }
            patch::compute_patch(&std::mem::replace(written, view), written)
        });
        if !patch.is_empty() {
            self.output.write_entry(None, &Entry::Environment { name: name.to_string(), patch });
        }
    }

    /// Whether any environment may have changed since the previous call.
    fn has_new_calls(&mut self, system: &System) -> bool {
        self.environment_call_count.replace(system.get_environment_call_count())
            != self.environment_call_count
    }
}

impl<W: Write> Observer for Recorder<W> {
    fn wants_details(&self) -> bool {
        true
    }

    fn observe(&mut self, record: &Record, _: &SourceMap) {
        let index = record.agent.0 as usize;
        if self.agents.len() <= index {
            self.agents.resize_with(index + 1, RecordedAgent::default);
        }
        // An agent's first event is always in its root module, which has the agent's name.
        let agent = self.agents[index].name.get_or_insert_with(|| record.module.clone());
        let entry = Entry::new(&record.event, |step| self.step_texts.format_short_step(step));
        self.output.round = record.round;
        self.output.write_entry(Some((agent, &record.module)), &entry);
        self.queue_updates(record, entry.get_plan_number());
    }

    fn end_round(&mut self, system: &System) {
        self.output.round = system.round();
        self.write_files(system.files());
        for id in self.take_new_agents(system) {
            self.write_agent(id, system);
        }
        let mut pending = std::mem::take(&mut self.pending);
        for (agent, module, update) in pending.drain(..) {
            self.write_update(agent, &module, update, system);
        }
        self.pending = pending;
        if self.has_new_calls(system) {
            for (index, environment) in system.environments().enumerate() {
                self.write_environment(index, environment);
            }
        }
        self.output.write_entry(None, &Entry::RoundEnded);
    }
}
