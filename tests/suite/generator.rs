//! Seeded 2APL programs, for property tests.
//!
//! There are few distinct names, so that rules, goals and facts often match. A program may not
//! terminate, but each round is short: every loop iteration, recursive call and message decrements
//! the `fuel/1` counter. No program needs Scryer, an environment or a random number.

mod extensions;

use duapl::internal::term::RandomStream;

/// Returns a program for a single agent named `main`.
pub fn generate_program(seed: u64) -> String {
    ProgramGenerator::new(seed, "main", &["main"]).generate_program()
}

/// Returns the names and programs of one to three agents that exchange messages.
pub fn generate_agents(seed: u64) -> Vec<(&'static str, String)> {
    generate_agent_programs(seed, false)
}

fn generate_agent_programs(seed: u64, is_extended: bool) -> Vec<(&'static str, String)> {
    let names = &["main", "ada", "bob"][..=(seed % 3) as usize];
    let program = |name| {
        ProgramGenerator { is_extended, ..ProgramGenerator::new(seed, name, names) }
            .generate_program()
    };
    names.iter().map(|name| (*name, program(name))).collect()
}

/// Returns the paths and texts of the files for [`generate_agents`]. The entry is `main.mas`.
pub fn generate_files(seed: u64) -> Vec<(String, String)> {
    to_files(generate_agents(seed))
}

/// Like [`generate_files`], for programs that use the extensions of 2APL.
pub fn generate_extended_files(seed: u64) -> Vec<(String, String)> {
    to_files(generate_agent_programs(seed, true))
}

/// Returns `count` tests on the beliefs, goals and plans of generated programs.
pub fn generate_tests(seed: u64, count: usize) -> Vec<String> {
    let mut generator = ProgramGenerator::new(seed, "tests", &["main"]);
    let generate = |_| {
        generator.bound.clear();
        generator.generate_test()
    };
    (0..count).map(generate).collect()
}

/// Parses the environment variable `variable`, such as `SEEDS=5000..90000`, if it is set.
pub fn read_seed_range(variable: &str) -> Option<std::ops::Range<u64>> {
    let text = std::env::var(variable).ok()?;
    let (start, end) = text.split_once("..").expect("the seeds must have the form `START..END`");
    Some(start.parse().unwrap()..end.parse().unwrap())
}

fn to_files(agents: Vec<(&str, String)>) -> Vec<(String, String)> {
    let mas = agents.iter().map(|(name, _)| format!("{name} : {name}.2apl\n")).collect();
    let programs = agents.into_iter().map(|(name, text)| (format!("{name}.2apl"), text));
    programs.chain([("main.mas".into(), mas)]).collect()
}

type Signature = (&'static str, usize);

const FACTS: [Signature; 5] = [("p", 1), ("q", 1), ("r", 2), ("a", 0), ("b", 0)];
const DERIVED: [Signature; 2] = [("d", 1), ("e", 0)];
const UPDATES: [Signature; 3] = [("Set", 1), ("Move", 2), ("Flip", 0)];
/// A procedure can call only later procedures without decrementing `fuel/1`.
const PROCEDURES: [Signature; 3] = [("first", 1), ("second", 2), ("third", 0)];
const VARIABLES: [&str; 5] = ["X", "Y", "Z", "V", "W"];

struct ProgramGenerator {
    random: RandomStream,
    agents: &'static [&'static str],
    /// The variables that are likely to be bound at this point of the current item.
    bound: Vec<&'static str>,
    /// The plan variables of the rule's head that its body has not used yet.
    plan_variables: Vec<String>,
    /// The number of leading `PROCEDURES` whose calls must first decrement `fuel/1`.
    procedure_rank: usize,
    is_extended: bool,
}

impl ProgramGenerator {
    fn new(seed: u64, name: &str, agents: &'static [&'static str]) -> ProgramGenerator {
        let random = RandomStream::new(seed, name);
        ProgramGenerator {
            random,
            agents,
            bound: Vec::new(),
            plan_variables: Vec::new(),
            procedure_rank: 0,
            is_extended: false,
        }
    }

    fn generate_program(&mut self) -> String {
        let facts = self
            .generate_section(2, 24, |this| this.generate_atom(&FACTS, Self::generate_value) + ".");
        let rules = self.generate_section(1, 3, Self::generate_belief_rule);
        let updates = self.generate_section(3, 7, Self::generate_belief_update);
        let goals =
            self.generate_section(0, 5, |this| this.generate_goal(Self::generate_value) + ".");
        let plans = self.generate_section(1, 3, |this| this.generate_plan(2) + ".");
        let pg_rules = self.generate_section(0, 5, Self::generate_pg_rule);
        let procedures = self.generate_section(3, 8, Self::generate_procedure);
        let handlers = self.generate_section(0, 3, Self::generate_message_rule);
        let pr_rules = self.generate_section(0, 6, Self::generate_pr_rule);
        let extensions =
            if self.is_extended { self.generate_extension_sections() } else { String::new() };
        format!(
            "beliefs:\n  fuel(25).\n{facts}{rules}\
             belief-updates:\n  {{ fuel(N) and N > 0 }} Burn() {{ not fuel(N), fuel(N - 1) }}\n\
             {updates}goals:\n{goals}plans:\n{plans}pg-rules:\n{pg_rules}\
             pc-rules:\n{procedures}{handlers}pr-rules:\n{pr_rules}{extensions}"
        )
    }

    fn generate_section(
        &mut self,
        min_count: usize,
        max_count: usize,
        generate_item: fn(&mut Self) -> String,
    ) -> String {
        let generate_line = |this: &mut Self| {
            (this.bound, this.plan_variables, this.procedure_rank) = Default::default();
            format!("  {}\n", generate_item(this))
        };
        self.generate_list(min_count, max_count, "", generate_line)
    }

    fn generate_belief_rule(&mut self) -> String {
        let first = self.generate_atom(&FACTS, Self::generate_parameter);
        let second = match self.pick_index(4) {
            0 => self.generate_atom(&FACTS, Self::generate_parameter),
            1 => format!("not({})", self.generate_atom(&FACTS, Self::generate_bound_term)),
            2 => format!("({} ; {})", self.generate_fact_query(), self.generate_fact_query()),
            _ => self.generate_comparison(),
        };
        format!("{} :- {first}, {second}.", self.generate_atom(&DERIVED, Self::generate_bound_term))
    }

    fn generate_belief_update(&mut self) -> String {
        let (head, precondition) =
            (self.generate_call(&UPDATES, Self::generate_parameter), self.generate_guard());
        let effects = self.generate_list(1, 3, ", ", |this| {
            format!(
                "{}{}",
                this.pick_item(&["", "not "]),
                this.generate_atom(&FACTS, Self::generate_argument)
            )
        });
        format!("{{ {precondition} }} {head} {{ {effects} }}")
    }

    fn generate_pg_rule(&mut self) -> String {
        let head = if self.is_one_in(5) { "true".into() } else { self.generate_goal_query() };
        self.generate_rule(head)
    }

    fn generate_procedure(&mut self) -> String {
        self.procedure_rank = 1 + self.pick_index(PROCEDURES.len());
        let head = self.generate_call(
            &PROCEDURES[self.procedure_rank - 1..self.procedure_rank],
            Self::generate_parameter,
        );
        self.generate_rule(head)
    }

    fn generate_message_rule(&mut self) -> String {
        let (sender, performative) =
            (self.pick_item(&["_", "_", "main"]), self.pick_item(&["_", "inform"]));
        let content = if self.is_one_in(2) {
            self.generate_variable()
        } else {
            self.generate_atom(&FACTS, Self::generate_parameter)
        };
        self.generate_rule(format!("message({sender}, {performative}, _, _, {content})"))
    }

    fn generate_pr_rule(&mut self) -> String {
        let head = match self.pick_index(8) {
            0 => self.generate_plan_variable(),
            1 | 2 => self.generate_failing_pattern(),
            3 | 4 => {
                format!("{}; {}", self.generate_failing_pattern(), self.generate_plan_variable())
            }
            5 => format!("[{}]", self.generate_pattern_sequence(0)),
            _ => self.generate_pattern_sequence(1),
        };
        let (guard, start) =
            (self.generate_guard() + &self.generate_priority(), self.generate_plan(1));
        let rest = self.plan_variables.pop().filter(|_| !self.is_one_in(4));
        format!("{head} <- {guard} | {{ {start}; {} }}", rest.unwrap_or_default())
    }

    fn generate_rule(&mut self, head: String) -> String {
        format!(
            "{head} <- {} | {{ {} }}",
            self.generate_guard() + &self.generate_priority(),
            self.generate_plan(2)
        )
    }

    /// Returns a pattern for a step that can fail.
    fn generate_failing_pattern(&mut self) -> String {
        match self.pick_index(8) {
            0..3 => self.generate_call(&UPDATES, Self::generate_parameter),
            3..6 => self.generate_call(&PROCEDURES, Self::generate_parameter),
            6 => format!("B(p({}))", self.generate_variable()),
            _ => format!("adopta({})", self.generate_atom(&FACTS, Self::generate_parameter)),
        }
    }

    fn generate_pattern_sequence(&mut self, depth: usize) -> String {
        let first = if self.is_one_in(3) {
            self.generate_failing_pattern()
        } else {
            self.generate_plan_variable()
        };
        let rest =
            self.generate_list(0, 2, "", |this| format!("; {}", this.generate_pattern(depth)));
        first + &rest
    }

    fn generate_pattern(&mut self, depth: usize) -> String {
        match self.pick_index(if depth == 0 { 6 } else { 10 }) {
            0..3 => self.generate_plan_variable(),
            3 | 4 => format!("print({})", self.generate_variable()),
            5 => self.generate_failing_pattern(),
            6 => format!("[{}]", self.generate_pattern_sequence(depth - 1)),
            7 => format!(
                "if B(p({})) then {{ {} }}",
                self.generate_variable(),
                self.generate_plan_variable()
            ),
            8 => format!(
                "while B(p({})) do {{ {} }}",
                self.generate_variable(),
                self.generate_plan_variable()
            ),
            _ => format!("+{}", self.generate_atom(&FACTS, Self::generate_parameter)),
        }
    }

    fn generate_plan_variable(&mut self) -> String {
        let name = format!("Rest{}", self.plan_variables.len());
        self.plan_variables.push(name.clone());
        name
    }

    fn generate_plan(&mut self, depth: usize) -> String {
        self.generate_list(1, 4, "; ", |this| this.generate_step(depth))
    }

    fn generate_step(&mut self, depth: usize) -> String {
        if !self.plan_variables.is_empty() && self.is_one_in(4) {
            let index = self.pick_index(self.plan_variables.len());
            return self.plan_variables.remove(index);
        }
        if self.is_extended && self.is_one_in(4) {
            return self.generate_extension_step(depth);
        }
        match self.pick_index(if depth == 0 { 20 } else { 27 }) {
            0 => "skip".into(),
            1..5 => format!(
                "print({})",
                self.generate_call(&[("say", 1), ("say", 2)], Self::generate_argument)
            ),
            5..7 => format!("+{}", self.generate_atom(&FACTS, Self::generate_argument)),
            7..9 => format!("-{}", self.generate_atom(&FACTS, Self::generate_argument)),
            9..11 => self.generate_call(&UPDATES, Self::generate_argument),
            11..13 => self.generate_test(),
            13..16 => self.generate_procedure_call(),
            16..18 => self.generate_goal_action(),
            18..20 => self.generate_send(),
            20..23 => {
                let (test, then) = self.generate_guarded_plan(depth);
                let otherwise = self.generate_list(0, 1, "", |this| {
                    format!(" else {{ {} }}", this.generate_plan(depth - 1))
                });
                format!("if {test} then {{ {then} }}{otherwise}")
            }
            23 => {
                let (test, body) = self.generate_guarded_plan(depth);
                format!("while {test} do {{ Burn(); {body} }}")
            }
            _ => format!("[{}]", self.generate_plan(depth - 1)),
        }
    }

    /// Returns a condition, and a plan that may use its bindings.
    fn generate_guarded_plan(&mut self, depth: usize) -> (String, String) {
        let outer = self.bound.clone();
        let parts = (self.generate_test(), self.generate_plan(depth - 1));
        if !self.is_one_in(3) {
            self.bound = outer;
        }
        parts
    }

    fn generate_procedure_call(&mut self) -> String {
        let index = self.pick_index(PROCEDURES.len());
        let argument = |this: &mut Self| {
            if this.is_one_in(3) { this.generate_variable() } else { this.generate_argument() }
        };
        let call = self.generate_call(&PROCEDURES[index..=index], argument);
        if index < self.procedure_rank { format!("Burn(); {call}") } else { call }
    }

    fn generate_goal_action(&mut self) -> String {
        let operations =
            ["adopta", "adopta", "adoptz", "adoptz", "dropgoal", "dropsubgoals", "dropsupergoals"];
        format!("{}({})", self.pick_item(&operations), self.generate_goal(Self::generate_argument))
    }

    fn generate_send(&mut self) -> String {
        let receiver = if self.is_one_in(10) { "nobody" } else { self.pick_item(self.agents) };
        let performative = self.pick_item(&["inform", "inform", "request"]);
        format!(
            "Burn(); send({receiver}, {performative}, {})",
            self.generate_atom(&FACTS, Self::generate_argument)
        )
    }

    fn generate_test(&mut self) -> String {
        let max_count = if self.is_one_in(3) { 2 } else { 1 };
        self.generate_list(1, max_count, " & ", |this| match this.pick_index(16) {
            0..4 => format!("B(p({}))", this.generate_variable()),
            4..6 => format!("G({})", this.generate_goal_query()),
            6 => format!("!G({})", this.generate_goal_query()),
            7 => format!("P({})", this.pick_item(&["printaction", "ifplan", "atomicplan"])),
            _ => format!("B({})", this.generate_query()),
        })
    }

    fn generate_guard(&mut self) -> String {
        if self.is_one_in(2) { "true".into() } else { self.generate_query() }
    }

    fn generate_query(&mut self) -> String {
        let max_count = if self.is_one_in(4) { 2 } else { 1 };
        self.generate_list(1, max_count, " or ", |this| {
            this.generate_list(1, 2, " and ", Self::generate_literal)
        })
    }

    fn generate_literal(&mut self) -> String {
        match self.pick_index(12) {
            0 | 1 => format!("not {}", self.generate_atom(&FACTS, Self::generate_argument)),
            2 => self.generate_atom(&DERIVED, Self::generate_parameter),
            3 => format!("not {}", self.generate_atom(&DERIVED, Self::generate_argument)),
            4 => self.generate_comparison(),
            5 => self.generate_atom(&FACTS, Self::generate_argument),
            _ => self.generate_fact_query(),
        }
    }

    fn generate_fact_query(&mut self) -> String {
        self.generate_atom(&FACTS, Self::generate_parameter)
    }

    fn generate_comparison(&mut self) -> String {
        let operator = self.pick_item(&["<", ">", ">=", "=", "\\=", "=="]);
        format!("{} {operator} {}", self.generate_bound_term(), self.generate_value())
    }

    fn generate_goal(&mut self, argument: fn(&mut Self) -> String) -> String {
        let max_count = if self.is_one_in(2) { 3 } else { 1 };
        self.generate_list(1, max_count, " and ", |this| {
            let predicates: &[Signature] = if this.is_one_in(8) { &DERIVED } else { &FACTS };
            this.generate_atom(predicates, argument)
        })
    }

    fn generate_goal_query(&mut self) -> String {
        match self.pick_index(8) {
            0 => format!("{} or {}", self.generate_fact_query(), self.generate_fact_query()),
            1 | 2 => self.generate_goal(Self::generate_parameter),
            _ => self.generate_fact_query(),
        }
    }

    fn generate_atom(
        &mut self,
        choices: &[Signature],
        argument: fn(&mut Self) -> String,
    ) -> String {
        self.generate_call(choices, argument).replace("()", "")
    }

    fn generate_call(
        &mut self,
        choices: &[Signature],
        argument: fn(&mut Self) -> String,
    ) -> String {
        let (name, arity) = self.pick_item(choices);
        format!("{name}({})", self.generate_list(arity, arity, ", ", argument))
    }

    /// Returns a term for a matching position, which may bind variables.
    fn generate_parameter(&mut self) -> String {
        match self.pick_index(20) {
            0..3 => self.generate_value(),
            3 | 4 => "_".into(),
            5 => format!("f({})", self.generate_variable()),
            _ => self.generate_variable(),
        }
    }

    /// Returns a term for an input position, whose variables are usually bound.
    fn generate_argument(&mut self) -> String {
        match self.pick_index(30) {
            0..3 => format!("{} + 1", self.generate_bound_term()),
            3 => format!("f({})", self.generate_bound_term()),
            4 => self.pick_item(&VARIABLES).into(),
            _ => self.generate_bound_term(),
        }
    }

    fn generate_variable(&mut self) -> String {
        let variable = self.pick_item(&VARIABLES);
        self.bound.push(variable);
        variable.into()
    }

    fn generate_bound_term(&mut self) -> String {
        if self.bound.is_empty() || self.is_one_in(4) {
            return self.generate_value();
        }
        self.pick_item(&self.bound.clone()).into()
    }

    fn generate_value(&mut self) -> String {
        if self.is_one_in(12) {
            return self.pick_item(&["k", "f(0)", "[1,2]"]).into();
        }
        self.pick_index(4).to_string()
    }

    fn generate_list(
        &mut self,
        min_count: usize,
        max_count: usize,
        separator: &str,
        mut generate_item: impl FnMut(&mut Self) -> String,
    ) -> String {
        let count = min_count + self.pick_index(max_count - min_count + 1);
        (0..count).map(|_| generate_item(self)).collect::<Vec<_>>().join(separator)
    }

    fn pick_item<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.pick_index(choices.len())]
    }

    fn is_one_in(&mut self, count: usize) -> bool {
        self.pick_index(count) == 0
    }

    fn pick_index(&mut self, bound: usize) -> usize {
        (self.random.draw_float() * bound as f64) as usize
    }
}

#[test]
fn generated_programs_load() {
    let mut files = generate_files(2);
    files.push(("alone.2apl".into(), generate_program(7)));
    let files: Vec<(&str, &str)> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
    let output = crate::support::TempProject::with_files(&files).run_duapl(&[
        "check",
        "main.mas",
        "alone.2apl",
    ]);
    assert_eq!(output.status, 0, "{output:?}");
}
