//! Explanations agree with the interpreter on generated programs, after each round of their runs.
//!
//! `EXPLANATION_SEEDS=5000..9000 cargo test --test suite agreement` tries other programs.

use std::collections::BTreeSet;

use duapl::agent::{Event, Trigger};
use duapl::cycle::Cycle;
use duapl::debug::{Debugger, Explanation, Pause};
use duapl::diagnostic::Span;
use duapl::internal::diagnostic::FileId;
use duapl::program::InMemory;
use duapl::runtime::{Project, Setup};
use duapl::system::Record;
use serde_json::Value;

use crate::{generator, three_apl};

const AGENT: &str = "main";
const ROUND_COUNT: u64 = 6;
/// The kinds of finding that start a proof.
const PROOF_KINDS: [&str; 8] =
    ["fact", "derived", "holds", "absent", "in-goal", "is-a-goal", "in-plans", "already-believed"];

#[test]
fn explanations_of_tests_agree_with_their_evaluation() {
    let expected = ["!G false", "!G true", "B( false", "B( true", "G( false", "G( true"];
    check_programs(&[&expected[..], &["P( false", "P( true"]].concat(), |run| {
        let mut tests = generator::generate_tests(run.seed * 100 + run.debugger.round(), 8);
        for goal in run.debugger.module(AGENT).unwrap().1.iter_goals().take(2) {
            let atoms = Vec::from_iter(goal.get_atoms().iter().map(ToString::to_string));
            let (first, all) = (&atoms[0], atoms.join(" and "));
            tests.extend([format!("!G({first})"), format!("!G({all})"), format!("G({first})")]);
        }
        tests.iter().for_each(|test| run.check_test(test));
    });
}

#[test]
fn explanations_of_pg_rules_agree_with_rule_selection() {
    let expected = ["applies", "guard-fails", "has-plan", "head-believed", "no-goal-matches"];
    check_programs(&expected, |run| run.check_rules("pg-rule", "do = 'pg-rules', limit = 1"));
}

#[test]
fn explanations_of_pr_rules_agree_with_rule_selection() {
    check_programs(&["applies", "guard-fails", "head-differs"], |run| {
        // This marks the stuck plans, which are the only ones that 2APL repairs.
        run.run_cycle_step("do = 'execute'");
        run.check_rules("pr-rule", "do = 'pr-rules', limit = 1");
    });
}

#[test]
fn explanations_of_goal_rules_agree_with_rule_selection() {
    let expected = ["applies", "guard-fails", "adopts-nothing", "suspended", "no-goal-matches"];
    check_programs(&expected, |run| run.check_rules("goal-rule", "do = 'goal-rules'"));
}

#[test]
fn explanations_of_calls_agree_with_their_execution() {
    let expected = ["applies", "guard-fails", "head-differs", "effect-fails"];
    // `:do` runs its plan to the end, and a generated PR-rule may repair it indefinitely.
    let start = |seed| ProgramRun::from_seed(seed, |source| remove_2apl_pr_rules(&source));
    check_runs(start, &expected, |run| {
        let value = (run.seed + run.debugger.round()) % 4;
        let calls = match run.is_3apl {
            true => ["Set(X)", "Set(#)", "Take(X)", "Take(#)"],
            false => ["Set(#)", "Move(X, #)", "first(#)", "second(#, Y)"],
        };
        calls.iter().for_each(|call| run.check_call(&call.replace('#', &value.to_string())));
    });
}

#[test]
fn explanations_of_plans_agree_with_their_execution() {
    let expected = ["running true", "stuck true", "stuck false", "waiting false"];
    check_programs(&expected, ProgramRun::check_plan_execution);
}

#[test]
fn explanations_of_stuck_plans_agree_with_their_repair() {
    check_programs(&["repairable true", "repairable false"], |run| {
        run.run_cycle_step("do = 'execute'");
        run.check_plan_repair();
    });
}

#[test]
fn explanations_of_message_rules_agree_with_rule_selection() {
    check_programs(&["applies", "guard-fails", "head-differs"], |run| {
        for (index, content) in run.list_trigger_contents().iter().enumerate() {
            let (sender, performative) =
                (["main", "ada"][index % 2], ["inform", "inform", "request"][index % 3]);
            let parts = format!("{sender}, {performative}, prolog, test, {content}");
            let message = run.debugger.send(AGENT, &parts, &mut ()).unwrap();
            run.check_trigger(
                &format!("message({parts})"),
                &Trigger::Message(message),
                "do = 'messages'",
            );
        }
    });
}

#[test]
fn explanations_of_event_rules_agree_with_rule_selection() {
    check_programs(&["applies", "guard-fails", "head-differs"], |run| {
        for content in run.list_trigger_contents() {
            let parts = format!("{content}, self");
            let event = run.debugger.raise(AGENT, &parts, &mut ()).unwrap();
            run.check_trigger(&format!("event({parts})"), &Trigger::Event(event), "do = 'events'");
        }
    });
}

fn check_programs(expected_cases: &[&str], check: impl Fn(&mut ProgramRun)) {
    check_runs(|seed| ProgramRun::from_seed(seed, std::convert::identity), expected_cases, check);
}

/// Calls `check` after each round of each run. Together, the calls must cover the
/// `expected_cases`, so that the property cannot hold vacuously.
fn check_runs(
    start: fn(u64) -> ProgramRun,
    expected_cases: &[&str],
    check: impl Fn(&mut ProgramRun),
) {
    let custom_seeds = generator::read_seed_range("EXPLANATION_SEEDS");
    let mut covered_cases = BTreeSet::new();
    for seed in custom_seeds.clone().unwrap_or(0..90) {
        let mut run = start(seed);
        for round in 0..ROUND_COUNT {
            check(&mut run);
            while run.debugger.undo().is_ok() {}
            run.debugger.go_to(round);
            if !matches!(run.debugger.step(1, &mut ()), Pause::Arrived) || !run.is_running() {
                break;
            }
        }
        covered_cases.append(&mut run.covered_cases);
    }
    let is_covered = expected_cases.iter().all(|case| covered_cases.contains(*case));
    assert!(custom_seeds.is_some() || is_covered, "covered only {covered_cases:?}");
}

struct ProgramRun {
    seed: u64,
    is_3apl: bool,
    /// The program of [`AGENT`].
    source: String,
    debugger: Debugger,
    covered_cases: BTreeSet<String>,
}

impl ProgramRun {
    fn from_seed(seed: u64, edit_source: fn(String) -> String) -> ProgramRun {
        let (entry, mut files) = match seed % 3 {
            0 => (
                "main.3apl",
                vec![("main.3apl".into(), three_apl::generator::generate_program(seed))],
            ),
            1 => ("main.mas", generator::generate_files(seed / 3)),
            _ => ("main.mas", generator::generate_extended_files(seed / 3)),
        };
        let source = edit_source(files[0].1.clone());
        files[0].1.clone_from(&source);
        let project = Project::load(InMemory::from_iter(files), entry.as_ref());
        let system = project.start(&Setup::default(), &mut Vec::new()).unwrap();
        let debugger = Debugger::new(system, &mut ()).unwrap();
        let is_3apl = entry == "main.3apl";
        ProgramRun { seed, is_3apl, source, debugger, covered_cases: BTreeSet::new() }
    }

    fn is_running(&self) -> bool {
        let (system, agent) = (self.debugger.system(), self.debugger.module(AGENT).unwrap().0);
        !system.is_halted() && !system.is_stopped(agent)
    }

    /// Returns the context for a failed assertion.
    fn format_context(&self, explanations: &[Explanation]) -> String {
        let render = |explanation: &Explanation| explanation.render(self.debugger.files());
        let (seed, round, source) = (self.seed, self.debugger.round(), &self.source);
        let text: String = explanations.iter().map(render).collect();
        format!("seed {seed}, after round {round}\n{source}\n{text}")
    }

    fn to_json(&self, explanations: &[Explanation]) -> Vec<Value> {
        explanations.iter().map(|explanation| explanation.to_json(self.debugger.files())).collect()
    }

    fn check_test(&mut self, test: &str) {
        let mut cursor = self.debugger.ask(AGENT, test).unwrap();
        let holds = self.debugger.next_answer(&mut cursor, &mut ()).unwrap().is_some();
        for explanations in [self.debugger.why(AGENT, test), self.debugger.why_not(AGENT, test)] {
            let explanations = explanations.unwrap();
            let is_proof =
                |finding: &Value| PROOF_KINDS.iter().any(|kind| finding["kind"] == *kind);
            let is_proved = self.to_json(&explanations).iter().all(is_proof);
            assert_eq!(is_proved, holds, "`{test}`, {}", self.format_context(&explanations));
        }
        let prefix = &test[..2];
        self.covered_cases.insert(format!("{prefix} {holds}"));
    }

    /// Runs a round with a cycle of one step, and returns the events of [`AGENT`].
    fn run_cycle_step(&mut self, step: &str) -> Vec<Event> {
        // A cycle file needs an `execute` step.
        let text = format!("step = [{{ {step} }}, {{ do = 'execute' }}]");
        let steps = Cycle::parse(FileId(0), &text, "single").unwrap().steps;
        let cycle = Cycle::new("single", steps.iter().take(1).cloned());
        let mut records = Vec::<Record>::new();
        self.debugger.set_cycle(&cycle, &mut ()).unwrap();
        self.debugger.step(1, &mut records);
        records.retain(|record| record.module.as_str() == AGENT);
        records.into_iter().map(|record| record.event).collect()
    }

    /// Applies rules of `rule_kind` one at a time, and asserts that `:whynot` reported each as
    /// applicable. If no rule is applied, `:whynot` must have reported none as applicable.
    fn check_rules(&mut self, rule_kind: &str, cycle_step: &str) {
        let has_priorities = self.source.contains("priority");
        for _ in 0..4 {
            if !self.is_running() {
                return;
            }
            let (applicable, explanations) = self.find_applicable_rules(rule_kind);
            let context = self.format_context(&explanations);
            let get_line = |run: &Self, span: Span| run.debugger.files().locate(span).line;
            let events = self.run_cycle_step(cycle_step);
            let applied = events.into_iter().find_map(|event| match event {
                Event::PlanRevised { plan, span, .. } => Some((Some(plan), get_line(self, span))),
                Event::PlanCreated { span, .. } | Event::GoalRuleApplied { span, .. } => {
                    Some((None, get_line(self, span)))
                }
                _ => None,
            });
            let Some(applied) = applied else {
                return assert_eq!(applicable.first(), None, "no rule applied, {context}");
            };
            assert!(applicable.contains(&applied), "{applied:?} applied, {context}");
            if !has_priorities && rule_kind != "goal-rule" {
                assert_eq!(applicable.first(), Some(&applied), "{context}");
            }
        }
    }

    /// Returns the plan, if any, and the line of each rule of `rule_kind` that `:whynot LINE`
    /// reports as applicable, together with those explanations.
    fn find_applicable_rules(
        &mut self,
        rule_kind: &str,
    ) -> (BTreeSet<(Option<u64>, usize)>, Vec<Explanation>) {
        let (mut applicable, mut all_explanations) = (BTreeSet::new(), Vec::new());
        for line in find_rule_lines(&self.source, rule_kind) {
            let explanations = self.debugger.why_not(AGENT, &line.to_string()).unwrap();
            for finding in self.to_json(&explanations) {
                // A PR-rule is explained below each plan.
                let plan = finding["plan"].as_u64().filter(|_| rule_kind == "pr-rule");
                let verdict = if plan.is_some() { &finding["because"][0] } else { &finding };
                let kind = verdict["kind"].as_str().unwrap_or_default();
                applicable.extend((kind == "applies").then_some((plan, line)));
                self.covered_cases.insert(kind.into());
            }
            all_explanations.extend(explanations);
        }
        (applicable, all_explanations)
    }

    /// Returns the finding of `:whynot plan N` for each plan, and the context for an assertion.
    fn explain_plans(&mut self) -> (Vec<Value>, String) {
        let plans = self.debugger.module(AGENT).unwrap().1.iter_plans();
        let questions = Vec::from_iter(plans.map(|plan| format!("plan {}", plan.number())));
        let explain = |question: &String| self.debugger.why_not(AGENT, question).unwrap();
        let explanations = Vec::from_iter(questions.iter().flat_map(explain));
        (self.to_json(&explanations), self.format_context(&explanations))
    }

    /// Compares each plan's explanation with an `execute` step. The comparison ends at the first
    /// action, which may change the beliefs that the later plans were explained with.
    fn check_plan_execution(&mut self) {
        let (findings, context) = self.explain_plans();
        let events = self.run_cycle_step("do = 'execute'");
        let acting_plan = events.iter().find_map(|event| match event {
            Event::Acted { plan, .. } => Some(*plan),
            _ => None,
        });
        for finding in &findings {
            let (number, kind) = (finding["plan"].as_u64(), finding["kind"].as_str().unwrap());
            let has_event = events.iter().any(|event| match event {
                Event::Acted { plan, .. }
                | Event::Failed { plan, .. }
                | Event::TryFailed { plan, .. }
                | Event::Waiting { plan, .. }
                | Event::PlanEnded { plan, .. } => Some(*plan) == number,
                _ => false,
            });
            if let Some(can_proceed) = predict_progress(finding) {
                let agrees = if can_proceed { has_event } else { acting_plan != number };
                assert!(agrees, "plan {number:?}, {context}\n{events:?}");
                self.covered_cases.insert(format!("{kind} {can_proceed}"));
            }
            if acting_plan == number {
                break;
            }
        }
    }

    /// The interpreter must repair the first stuck plan whose explanation has an applicable PR-rule.
    fn check_plan_repair(&mut self) {
        if !self.is_running() {
            return;
        }
        let (findings, context) = self.explain_plans();
        let events = self.run_cycle_step("do = 'pr-rules', limit = 1");
        let repaired_plan = events.iter().find_map(|event| match event {
            Event::PlanRevised { plan, .. } => Some(*plan),
            _ => None,
        });
        for finding in &findings {
            let is_repaired = finding["plan"].as_u64() == repaired_plan;
            if finding["kind"] == "stuck" {
                let is_repairable = iter_reasons(finding)
                    .any(|reason| reason["kind"] == "applies" && is_pr_rule(reason));
                assert_eq!(is_repairable, is_repaired, "plan {}, {context}", finding["plan"]);
                self.covered_cases.insert(format!("repairable {is_repairable}"));
            }
            if is_repaired {
                break;
            }
        }
    }

    /// Returns ground facts for messages and events. 3APL has no PC-rules, so it gets none.
    fn list_trigger_contents(&self) -> Vec<String> {
        let value = ((self.seed + self.debugger.round()) % 4).to_string();
        let contents = if self.is_3apl { &[][..] } else { &["p(#)", "q(#)", "r(#, 1)", "a", "b"] };
        contents.iter().map(|content| content.replace('#', &value)).collect()
    }

    /// `trigger`, which is pending, must get a plan from a PC-rule that `:whynot CALL` says applies,
    /// or be discarded if there is no such rule.
    fn check_trigger(&mut self, call: &str, trigger: &Trigger, cycle_step: &str) {
        let explanations = self.debugger.why_not(AGENT, call).unwrap();
        let (findings, context) = (self.to_json(&explanations), self.format_context(&explanations));
        let applicable = findings.iter().filter(|finding| finding["kind"] == "applies");
        let lines = Vec::from_iter(applicable.filter_map(|rule| rule["place"]["line"].as_u64()));
        let events = self.run_cycle_step(cycle_step);
        let is_taken = |event: &Event| matches!(event, Event::Taken { trigger: taken, .. } if **taken == *trigger);
        let taken_index = events.iter().rposition(is_taken).expect(&context);
        let applied_line = match events.get(taken_index + 1) {
            Some(Event::PlanCreated { span, .. }) => {
                Some(self.debugger.files().locate(*span).line as u64)
            }
            _ => None,
        };
        match applied_line {
            Some(line) if self.source.contains("priority") => {
                assert!(lines.contains(&line), "`{call}`, line {line}, {context}")
            }
            _ => assert_eq!(lines.first(), applied_line.as_ref(), "`{call}`, {context}"),
        }
        let kinds = findings.iter().filter_map(|finding| finding["kind"].as_str());
        self.covered_cases.extend(kinds.map(String::from));
    }

    fn check_call(&mut self, call: &str) {
        let explanations = self.debugger.why_not(AGENT, call).unwrap();
        let findings = self.to_json(&explanations);
        let applies = findings.iter().any(|finding| finding["kind"] == "applies");
        let (context, mut records) = (self.format_context(&explanations), Vec::<Record>::new());
        self.debugger.do_plan(AGENT, call, &mut records).unwrap();
        self.debugger.undo().unwrap();
        let succeeded = records.iter().find_map(|record| match record.event {
            Event::Acted { .. } => Some(true),
            Event::Failed { .. } => Some(false),
            _ => None,
        });
        assert_eq!(Some(applies), succeeded, "`{call}`, {context}");
        let kinds = findings.iter().filter_map(|finding| finding["kind"].as_str());
        self.covered_cases.extend(kinds.map(String::from));
    }
}

/// Returns whether the plan of `finding` proceeds when it is executed next. Returns `None` if the
/// explanation does not say: for parallel branches, timeouts and past failures.
fn predict_progress(finding: &Value) -> Option<bool> {
    let mut causes = iter_reasons(finding)
        .filter(|reason| !is_pr_rule(reason))
        .filter_map(|reason| reason["kind"].as_str());
    match finding["kind"].as_str()? {
        "running" => Some(true),
        "plan-suspended" => Some(false),
        "waiting" if finding["until"].is_null() => Some(causes.all(|kind| kind == "limited")),
        "stuck" if finding["because"][0]["kind"] != "failure" => {
            Some(causes.any(|kind| matches!(kind, "applies" | "will-retry")))
        }
        _ => None,
    }
}

fn iter_reasons(finding: &Value) -> impl Iterator<Item = &Value> {
    finding["because"].as_array().into_iter().flatten()
}

fn is_pr_rule(finding: &Value) -> bool {
    finding["text"].as_str().is_some_and(|text| text.contains("PR-rule"))
}

fn remove_2apl_pr_rules(source: &str) -> String {
    let is_2apl = source.contains("pr-rules:");
    let removed = if is_2apl { find_rule_lines(source, "pr-rule") } else { Vec::new() };
    let kept = (1..).zip(source.lines()).filter(|(number, _)| !removed.contains(number));
    kept.flat_map(|(_, line)| [line, "\n"]).collect()
}

/// Returns the line numbers of the rules of `rule_kind`. The generators write one rule per line.
fn find_rule_lines(source: &str, rule_kind: &str) -> Vec<usize> {
    let (mut section, mut lines) = (String::new(), Vec::new());
    for (number, line) in (1..).zip(source.lines()) {
        let first_word = line.split_whitespace().next().unwrap_or_default().to_lowercase();
        if first_word.ends_with(':') || first_word.ends_with("-rules") {
            section = first_word.replace('-', "");
        }
        if section.starts_with(&rule_kind.replace('-', "")) && line.contains("<-") {
            lines.push(number);
        }
    }
    lines
}
