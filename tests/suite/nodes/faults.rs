//! Failures of nodes and servers.

use super::processes::{
    TestProcess, build_node_command, create_ring_project, send_signal, start_nodes, wait_for_nodes,
    wait_until,
};
use super::server::NatsServer;
use crate::support::TempProject;

const SHORT_TIMEOUT: [&str; 2] = ["--node-timeout", "2"];

#[test]
#[ignore = "needs nats-server"]
fn killed_node_aborts_peers_and_trace_ends_at_last_complete_round() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(0));
    let options = [&SHORT_TIMEOUT[..], &["--trace", "trace", "--state", "state"]].concat();
    let mut nodes = start_nodes(project.get_path(), &server, "a,b,c", &options);
    nodes[0].wait_for_output("started");
    nodes.remove(1).child.kill().unwrap();
    let parts = ["node `b` is lost", "the last complete round was "];
    let results =
        Vec::from_iter(nodes.into_iter().map(|node| node.assert_failure_contains(&parts)));
    let round = results[0].stderr.split_whitespace().last().unwrap();
    let replayed: serde_json::Value =
        project.run_duapl(&["replay", "trace"]).stdout.parse().unwrap();
    assert_eq!(replayed["cycles"].to_string(), round);
    assert!(!project.get_path().join("state").exists());
}

#[test]
#[ignore = "needs nats-server"]
fn killed_server_aborts_all_nodes() {
    for names in ["a,b", "a"] {
        let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(0));
        let nodes = start_nodes(project.get_path(), &server, names, &SHORT_TIMEOUT);
        nodes[0].wait_for_output("started");
        let expected = format!("the NATS server at 127.0.0.1:{} is lost", server.port);
        drop(server);
        nodes.into_iter().for_each(|node| {
            _ = node.assert_failure_contains(&[&expected, "the last complete round was"])
        });
    }
}

#[test]
#[ignore = "needs nats-server"]
fn server_restart_loses_no_message() {
    let (mut server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(0));
    let options = ["--node-timeout", "30", "--trace", "trace"];
    let nodes = start_nodes(project.get_path(), &server, "a,b,c", &options);
    let get_trace_size =
        || project.get_path().join("trace").metadata().map_or(0, |metadata| metadata.len());
    // The second restart lowers the payload limit below the size of the frames in flight.
    for settings in ["", "max_payload: 96"] {
        let before = get_trace_size();
        assert!(wait_until(|| get_trace_size() > before + 150_000));
        // The stopped server never forwards the packets that it receives, so some are lost.
        send_signal(&server.child, "-STOP");
        std::thread::sleep(std::time::Duration::from_millis(300));
        let port = server.port;
        drop(server);
        server = NatsServer::start_on_port(Some(port), settings);
    }
    let before = get_trace_size();
    assert!(wait_until(|| get_trace_size() > before + 150_000));
    send_signal(&nodes[0].child, "-INT");
    let result = wait_for_nodes(nodes);
    assert_eq!(result.status, 130, "{result:?}");
    let rounds = result.stderr.split_whitespace().rev().nth(1).unwrap();
    project.run_duapl(&["run", "main.mas", "--max-cycles", rounds, "--trace", "alone"]);
    // The last round may be incomplete, and the last line records the stop reason.
    let separator = format!(r#"{{"round":{rounds},"#);
    let [distributed, single_process] = ["trace", "alone"].map(|name| project.read_file(name));
    assert!(distributed.split(&separator).next() == single_process.split(&separator).next());
}

#[test]
#[ignore = "needs nats-server"]
fn restart_with_a_max_payload_below_the_packet_header_ends_the_run() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(0));
    let nodes = start_nodes(project.get_path(), &server, "a", &["--node-timeout", "30"]);
    nodes[0].wait_for_output("started");
    let port = server.port;
    drop(server);
    let _server = NatsServer::start_on_port(Some(port), "max_payload: 4");
    nodes
        .into_iter()
        .for_each(|node| _ = node.assert_failure_contains(&["has a `max_payload` of 4"]));
}

#[test]
#[ignore = "needs nats-server"]
fn node_in_long_query_sends_heartbeats_and_detects_lost_peer() {
    let project = TempProject::with_files(&[
        ("main.mas", "a : quick.2apl\nb : slow.2apl"),
        ("quick.2apl", "plans: { B(write(started)); skip; skip; }"),
        ("slow.2apl", "beliefs: loop :- loop. plans: { skip; skip; B(loop); }"),
    ]);
    let server = NatsServer::start_on_port(None, "");
    let options = [&SHORT_TIMEOUT[..], &["--max-inferences", "1000000000000"]].concat();
    let mut nodes = start_nodes(project.get_path(), &server, "a,b", &options);
    nodes[0].wait_for_output("started");
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert!(nodes[0].child.try_wait().unwrap().is_none());
    drop(nodes.remove(0));
    nodes.remove(0).assert_failure_contains(&["node `a` is lost", "the last complete round was 2"]);
}

#[test]
#[ignore = "needs nats-server"]
fn startup_failure_is_reported_to_peers_before_timeout() {
    let mas = r#"<apaplmas><environment name="w" command="true" node="b"/>
                 <agent name="p" file="p.2apl"/></apaplmas>"#;
    let project = TempProject::with_files(&[("main.mas", mas), ("p.2apl", "plans: skip;")]);
    let server = NatsServer::start_on_port(None, "");
    let mut nodes = start_nodes(project.get_path(), &server, "a,b", &["--node-timeout", "600"]);
    nodes.remove(1).assert_failure_contains(&["--allow-command"]);
    nodes.remove(0).assert_failure_contains(&["node `b` has left the run"]);
}

#[test]
#[ignore = "needs nats-server"]
fn mismatch_in_program_loaded_at_runtime_aborts_run() {
    let projects = ["plans: print(1);", "plans: print(2);"].map(|late| {
        let main = "plans: spawn(late, 'late.2apl');";
        TempProject::with_files(&[
            ("main.mas", "p : p.2apl"),
            ("p.2apl", main),
            ("late.2apl", late),
        ])
    });
    let server = NatsServer::start_on_port(None, "");
    let [first, second] = [("a", &projects[0]), ("b", &projects[1])].map(|(name, project)| {
        TestProcess::spawn_command(&mut build_node_command(
            project.get_path(),
            &server.get_url(),
            (name, "a,b"),
            &[],
        ))
    });
    second.assert_failure_contains(&["the program `late.2apl` differs"]);
    first.assert_failure_contains(&["node `b` has left the run"]);
}
