//! Twelve workloads, each as equivalent programs in 2APL, AgentSpeak and sometimes Prolog.
//!
//! A correct run prints `done(CHECKSUM)`. The expected checksum is computed here, and does not
//! depend on how agents or plans are scheduled. The 2APL programs use only features of the Java
//! platform, so that it can be a peer.

mod multi_agent;
mod single_agent;

use std::fmt::Display;
use std::path::Path;

use crate::{Benchmark, Job, Language};

/// Returns the programs for a size, and their checksum.
type Workload = fn(u64, Language) -> (Programs, u64);

const WORKLOADS: [(&str, &str, u64, Workload); 12] = [
    ("startup", "load one agent and print this number", 1, single_agent::generate_startup),
    ("counter", "belief updates in a loop", 1_500_000, single_agent::generate_counter),
    (
        "recursion",
        "this Fibonacci number, by procedure calls",
        30,
        single_agent::generate_recursion,
    ),
    ("pingpong", "round trips between two agents", 1_250_000, multi_agent::generate_pingpong),
    ("ring", "hops of each of 50 tokens round 500 agents", 20_000, multi_agent::generate_ring),
    (
        "facts",
        "facts, looked up by either argument and swapped",
        10_000,
        single_agent::generate_facts,
    ),
    (
        "rules",
        "firings among 200 rules of which one applies",
        150_000,
        single_agent::generate_rules,
    ),
    ("solver", "queens, placed in every way in the belief base", 11, single_agent::generate_solver),
    ("goals", "blocks, with a goal for each", 2_000, single_agent::generate_goals),
    ("repair", "jobs that fail and are repaired", 300_000, single_agent::generate_repair),
    (
        "contractnet",
        "tasks that a manager puts out to 20 firms",
        10_000,
        multi_agent::generate_contract_net,
    ),
    ("crowd", "agents, of which 1% are polled 200 times", 10_000, multi_agent::generate_crowd),
];

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark =
        |(name, summary, default_size, generate): (&'static str, _, _, Workload)| {
            let build_job = move |size, language| {
                read_template(name, "main", language)?;
                let (programs, checksum) = generate(size, language);
                programs.with_value("size", size).into_job(name, language, checksum)
            };
            Benchmark {
                name: format!("workloads/{name}"),
                summary,
                default_size,
                build_job: Box::new(build_job),
            }
        };
    WORKLOADS.into_iter().map(build_benchmark).collect()
}

const MODULUS: u64 = 1_000_003;

/// Adds `value` to an order-sensitive `checksum`, as `mix/3` does in the programs.
fn update_checksum(checksum: u64, value: u64) -> u64 {
    (checksum * 31 + value) % MODULUS
}

/// The agents of a workload, and the values for the `$name` placeholders in their programs.
#[derive(Default)]
struct Programs {
    /// The agents that are declared before `main`.
    other_agents: Vec<Agent>,
    /// Facts that `main` loads from a separate file.
    table: Option<String>,
    values: Vec<(&'static str, String)>,
    /// Whether Jason is faster with two threads than with one.
    is_parallel: bool,
}

struct Agent {
    name: String,
    program: &'static str,
    /// An initial fact of this agent only.
    fact: Option<String>,
}

impl Programs {
    fn with_value(mut self, name: &'static str, value: impl Display) -> Programs {
        self.values.push((name, value.to_string()));
        self
    }

    fn expand_template(&self, template: &str) -> String {
        let replace =
            |text: String, (name, value): &(&str, String)| text.replace(&format!("${name}"), value);
        self.values.iter().fold(template.into(), replace)
    }

    fn into_job(self, workload: &str, language: Language, checksum: u64) -> Option<Job> {
        let mut files = Vec::new();
        for stem in ["main"].into_iter().chain(self.other_agents.first().map(|agent| agent.program))
        {
            let text = self.expand_template(&read_template(workload, stem, language)?);
            files.push((format!("{stem}.{}", get_extension(language)), text));
        }
        let entry = match language {
            Language::TwoApl => self.declare_2apl_agents(&mut files),
            Language::ThreeApl => "main.3apl",
            Language::AgentSpeak => self.declare_agent_speak_agents(&mut files),
            Language::Prolog => "main.pl",
        };
        let arguments = vec!["run".into(), entry.into()];
        Some(Job { files, arguments, expected: format!("done({checksum})") })
    }

    fn declare_2apl_agents(&self, files: &mut Vec<(String, String)>) -> &'static str {
        let mut mas = String::from("<apaplmas>\n");
        let mut declare_agent =
            |name: &str, program: &str, facts: Option<String>, is_shadow: bool| {
                mas += &format!("  <agent name=\"{name}\" file=\"{program}.2apl\">");
                if let Some(facts) = facts {
                    mas += &format!("<beliefs file=\"{name}.pl\" shadow=\"{is_shadow}\"/>");
                    files.push((format!("{name}.pl"), facts));
                }
                mas += "</agent>\n";
            };
        for Agent { name, program, fact } in &self.other_agents {
            declare_agent(name, program, fact.as_ref().map(|fact| format!("{fact}.\n")), false);
        }
        // The Java platform loads a large table from a shadow file.
        declare_agent("main", "main", self.table.clone(), true);
        files.push(("main.mas".into(), mas + "</apaplmas>\n"));
        "main.mas"
    }

    fn declare_agent_speak_agents(&self, files: &mut Vec<(String, String)>) -> &'static str {
        let declare_agent = |Agent { name, program, fact }: &Agent| {
            let beliefs = fact.as_ref().map(|fact| format!(" [beliefs=\"{fact}\"]"));
            format!("    {name} {program}.asl{};\n", beliefs.unwrap_or_default())
        };
        // Jason parses the program of numbered copies only once.
        let others = match &self.other_agents[..] {
            [Agent { program, fact: None, .. }, _, ..] => {
                format!("    {program} {program}.asl #{};\n", self.other_agents.len())
            }
            others => others.iter().map(declare_agent).collect(),
        };
        let thread_count = 1 + u8::from(self.is_parallel);
        let scheduler = format!("infrastructure: Local(pool,{thread_count},1000)");
        let text =
            format!("MAS bench {{\n  {scheduler}\n  agents:\n{others}    main main.asl;\n}}\n");
        files.push(("main.mas2j".into(), text));
        "main.mas2j"
    }
}

fn read_template(workload: &str, stem: &str, language: Language) -> Option<String> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/programs/workloads");
    std::fs::read_to_string(
        directory.join(workload).join(stem).with_extension(get_extension(language)),
    )
    .ok()
}

fn get_extension(language: Language) -> &'static str {
    match language {
        Language::TwoApl => "2apl",
        Language::ThreeApl => "3apl",
        Language::AgentSpeak => "asl",
        Language::Prolog => "pl",
    }
}

/// Formats `items` as a Prolog list.
fn format_list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(","))
}
