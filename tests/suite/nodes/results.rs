//! A run over NATS has the same results as a run in one process.

use std::path::Path;

use super::processes::{start_nodes, wait_for_nodes};
use super::server::NatsServer;
use super::{ROOT, find_system_files};
use crate::support::{CommandOutput, TempProject, run_duapl};

/// Compares the status, prints, state and trace on 2 and 3 nodes with those of a single process.
fn compare_runs(server: &NatsServer, directory: &Path, options: &[&str]) -> CommandOutput {
    let output_directory = TempProject::with_files(&[]);
    let [state, trace] = ["state", "trace"].map(|name| output_directory.get_path().join(name));
    let files = ["--state", state.to_str().unwrap(), "--trace", trace.to_str().unwrap()];
    let options = [options, &files].concat();
    let take_outputs =
        || [&state, &trace].map(|path| (std::fs::read(path).ok(), std::fs::remove_file(path).ok()));
    let single_process = run_duapl(directory, &[&["run", "main.mas"], &options[..]].concat());
    let expected = take_outputs();
    for nodes in ["a,b", "a,b,c"] {
        let first = wait_for_nodes(start_nodes(directory, server, nodes, &options));
        let name = format!("{} on {nodes}: {}", directory.display(), first.stderr);
        assert!(
            (single_process.status, &single_process.stdout) == (first.status, &first.stdout),
            "{name}"
        );
        assert!(take_outputs() == expected, "{name}");
        assert_eq!(single_process.stderr.lines().last(), first.stderr.lines().last(), "{name}");
    }
    single_process
}

#[test]
#[ignore = "needs nats-server"]
fn nats_run_matches_single_process_on_conformance_cases() {
    let server = NatsServer::start_on_port(None, "");
    for (path, cycle) in find_system_files() {
        let mut options = vec!["--max-cycles", "200"];
        options.extend(cycle.iter().flat_map(|cycle| ["--cycle", cycle]));
        compare_runs(&server, path.parent().unwrap(), &options);
    }
}

/// Compares runs of the benchmark workload `name`, with one agent per entry of `facts`, followed
/// by `main`. `values` are the substitutions for the placeholders in the programs.
fn compare_workload(name: &str, agent_stem: &str, facts: &[String], values: &[(&str, &str)]) {
    let project = TempProject::with_files(&[]);
    let write_file =
        |name: &str, text: &str| std::fs::write(project.get_path().join(name), text).unwrap();
    for file in [format!("{agent_stem}.2apl"), "main.2apl".into()] {
        let path = Path::new(ROOT).join("benches/programs/workloads").join(name).join(&file);
        let text = std::fs::read_to_string(path).unwrap();
        write_file(&file, &values.iter().fold(text, |text, (key, value)| text.replace(key, value)));
    }
    let mut mas = String::from("<apaplmas>");
    for (number, fact) in (1..).zip(facts) {
        write_file(&format!("{number}.pl"), fact);
        mas += &format!(
            r#"<agent name="{agent_stem}{number}" file="{agent_stem}.2apl"><beliefs file="{number}.pl"/></agent>"#
        );
    }
    write_file("main.mas", &(mas + r#"<agent name="main" file="main.2apl"/></apaplmas>"#));
    let result = compare_runs(&NatsServer::start_on_port(None, ""), project.get_path(), &[]);
    assert!(result.stdout.starts_with("[main] done("), "{result:?}");
}

fn format_name_list(stem: &str, numbers: impl Iterator<Item = usize>) -> String {
    format!("[{}]", Vec::from_iter(numbers.map(|number| format!("{stem}{number}"))).join(","))
}

#[test]
#[ignore = "needs nats-server"]
fn nats_run_matches_single_process_on_ring_workload() {
    let links = Vec::from_iter((1..=500).map(|id| format!("link({id}, node{}).", id % 500 + 1)));
    let starts = format_name_list("node", (1..=500).step_by(10));
    compare_workload(
        "ring",
        "node",
        &links,
        &[("$starts", &starts), ("$tokens", "50"), ("$size", "60")],
    );
}

#[test]
#[ignore = "needs nats-server"]
fn nats_run_matches_single_process_on_contract_net_workload() {
    let ids = Vec::from_iter((0..20).map(|id| format!("id({id}).")));
    let firms = format_name_list("firm", 1..=20);
    compare_workload(
        "contractnet",
        "firm",
        &ids,
        &[("$firms", &firms), ("$count", "20"), ("$size", "10")],
    );
}

#[test]
#[ignore = "needs nats-server"]
fn nats_run_matches_single_process_on_crowd_workload() {
    let polled = format_name_list("member", (1..=1_000).step_by(100));
    let values = [("$polled", &*polled), ("$count", "10"), ("$rounds", "20")];
    compare_workload("crowd", "member", &vec![String::new(); 1_000], &values);
}

#[test]
#[ignore = "needs nats-server"]
fn message_of_5_mb_is_sent_in_chunks() {
    let text: String = (0..1_000_000).map(|number| format!("{:05}", number % 99_991)).collect();
    let project = TempProject::with_files(&[
        ("main.mas", "writer : writer.2apl\nreader : reader.2apl"),
        ("writer.2apl", &format!("plans: send(reader, inform, '{text}');")),
        ("reader.2apl", "pcrules: message(_, _, _, _, Text) <- true | { print(Text); }"),
    ]);
    for settings in ["", "max_payload: 2048"] {
        let server = NatsServer::start_on_port(None, settings);
        let result = wait_for_nodes(start_nodes(project.get_path(), &server, "a,b", &[]));
        assert!(result.stdout == format!("[reader] {text}\n"), "{}", result.stderr);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn python_environment_starts_only_on_its_node_and_matches_single_process() {
    let lift = Path::new(ROOT).join("examples/lift");
    let read_file = |name| std::fs::read_to_string(lift.join(name)).unwrap();
    let mas = read_file("lift.mas").replace("<environment ", r#"<environment node="b" "#);
    let script = format!(
        "import sys\nsys.path.insert(0, {:?})\nopen('starts', 'a').write('x')\nexec(open({:?}).read())",
        Path::new(ROOT).join("python"),
        lift.join("lift.py")
    );
    let project = TempProject::with_files(&[
        ("main.mas", &mas),
        ("controller.2apl", &read_file("controller.2apl")),
        ("lift.py", &script),
    ]);
    let result = compare_runs(
        &NatsServer::start_on_port(None, ""),
        project.get_path(),
        &["--allow-command"],
    );
    assert!(result.status == 0 && !result.stdout.is_empty(), "{result:?}");
    assert_eq!(project.read_file("starts"), "xxx");
}
