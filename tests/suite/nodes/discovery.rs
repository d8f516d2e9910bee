//! Peer discovery, fingerprint checks and authentication.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::processes::{
    TestProcess, build_node_command, create_ring_project, send_signal, start_nodes, wait_for_nodes,
};
use super::server::NatsServer;
use crate::support::TempProject;

const EXPECTED_OUTPUT: &str = "[p1] started\n[p2] done(45)\n";

fn start_node(
    project: &TempProject,
    server: &NatsServer,
    name: &str,
    options: &[&str],
) -> TestProcess {
    TestProcess::spawn_command(&mut build_node_command(
        project.get_path(),
        &server.get_url(),
        (name, "a,b"),
        options,
    ))
}

#[test]
#[ignore = "needs nats-server"]
fn late_node_is_awaited_and_duplicate_name_is_rejected() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(10));
    let first = start_node(&project, &server, "a", &["--node-timeout", "1"]);
    first.wait_for_output("Waiting for `b`");
    start_node(&project, &server, "a", &[])
        .assert_failure_contains(&["already has a node `a`", "--run-id"]);
    assert_eq!(
        wait_for_nodes(vec![first, start_node(&project, &server, "b", &[])]).stdout,
        EXPECTED_OUTPUT
    );
}

#[test]
#[ignore = "needs nats-server"]
fn node_joining_after_start_is_rejected_and_run_continues() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(0));
    let nodes = start_nodes(project.get_path(), &server, "a,b", &[]);
    nodes[0].wait_for_output("started");
    start_node(&project, &server, "b", &[]).assert_failure_contains(&["has already started"]);
    // SIGINT on any node stops all nodes after the same round.
    send_signal(&nodes[1].child, "-INT");
    let result = wait_for_nodes(nodes);
    assert!(result.status == 130 && result.stderr.contains("Interrupted after"), "{result:?}");
}

#[test]
#[ignore = "needs nats-server"]
fn join_timeout_error_names_missing_node() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(10));
    start_node(&project, &server, "a", &["--join-timeout", "0.3"])
        .assert_failure_contains(&["`b` did not join"]);
}

#[test]
#[ignore = "needs nats-server"]
fn fingerprint_mismatch_error_names_differing_key() {
    let (project, other) = (create_ring_project(10), create_ring_project(11));
    let program = project.read_file("p.2apl").replace('\n', "\r\n");
    let windows = TempProject::with_files(&[
        ("main.mas", &project.read_file("main.mas")),
        ("p.2apl", &program),
    ]);
    let cases: [(&TempProject, &[&str], &[&str], &str); 6] = [
        (&other, &[], &[], "program, at `p.2apl`"),
        (&windows, &[], &[], "files' line endings"),
        (&project, &[], &["--seed", "1"], "seed"),
        (&other, &["--run-id", "r"], &[], "program"),
        (&project, &["--run-id", "r"], &["--seed", "1"], "seed"),
        (&project, &[], &["--max-cycles", "5"], "`--max-cycles`"),
    ];
    let started = cases.map(|(second, common, extra, key)| {
        let server = NatsServer::start_on_port(None, "");
        let first = start_node(&project, &server, "a", common);
        ([first, start_node(second, &server, "b", &[common, extra].concat())], key, server)
    });
    for (nodes, key, _server) in started {
        for node in nodes {
            assert_eq!(
                node.assert_failure_contains(&[&format!("differ in their {key}")]).stdout,
                ""
            );
        }
    }
}

#[test]
#[ignore = "needs nats-server"]
fn version_mismatch_is_reported_and_malformed_handshake_is_ignored() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(10));
    let mut client = super::gateway::NatsClient::connect_and_subscribe(&server, "duapl.r.join");
    let node = start_node(&project, &server, "a", &["--run-id", "r"]);
    let mut handshake = client.receive_message();
    client.publish_message("duapl.r.join", "{not a handshake");
    handshake["node"] = "b".into();
    handshake["instance"] = 1.into();
    handshake["terms"]["version"] = "99.0".into();
    client.publish_message("duapl.r.join", &handshake.to_string());
    node.assert_failure_contains(&["differ in their version", "99.0 on node `b`"]);
}

#[test]
#[ignore = "needs nats-server"]
fn concurrent_runs_on_one_server_are_isolated() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(301));
    let option_sets: [&[&str]; 4] = [&[], &["--seed", "1"], &["--run-id", "x"], &["--run-id", "y"]];
    for nodes in option_sets.map(|options| start_nodes(project.get_path(), &server, "a,b", options))
    {
        assert_eq!(wait_for_nodes(nodes).stdout, "[p1] started\n[p2] done(45150)\n");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn credentials_are_used_and_never_shown() {
    let server =
        NatsServer::start_on_port(None, r#"authorization { user: ada, password: "s3cr@t" }"#);
    let (project, url) = (create_ring_project(10), |secret| {
        server.get_url().replace("//", &format!("//ada:{secret}@"))
    });
    let options = ["--log", "--trace", "trace"];
    let first = TestProcess::spawn_command(&mut build_node_command(
        project.get_path(),
        &url("s3cr%40t"),
        ("a", "a,b"),
        &options,
    ));
    let mut second = build_node_command(project.get_path(), &server.get_url(), ("b", "a,b"), &[]);
    let second =
        TestProcess::spawn_command(second.env("NATS_USER", "ada").env("NATS_PASSWORD", "s3cr@t"));
    let result = wait_for_nodes(vec![first, second]);
    assert_eq!(result.stdout, EXPECTED_OUTPUT);
    let mut with_user = build_node_command(
        project.get_path(),
        &server.get_url().replace("//", "//ada@"),
        ("a", "a"),
        &[],
    );
    assert_eq!(
        TestProcess::spawn_command(with_user.env("NATS_PASSWORD", "s3cr@t")).wait_for_exit().stdout,
        EXPECTED_OUTPUT
    );
    let mut all_output = result.stderr + &project.read_file("trace");
    let invalid_url = url("s3cr").replace("nats:", "odd:");
    for (url, cause) in [(url("s3cr"), "authorization"), (invalid_url, "not the URL")] {
        let node = TestProcess::spawn_command(&mut build_node_command(
            project.get_path(),
            &url,
            ("a", "a"),
            &[],
        ));
        all_output += &node.assert_failure_contains(&[cause]).stderr;
    }
    assert!(!all_output.contains("s3cr"), "{all_output}");
}

#[test]
fn ambiguous_url_and_incomplete_certificate_are_rejected_before_connecting() {
    let (listener, project) = (TcpListener::bind("127.0.0.1:0").unwrap(), create_ring_project(10));
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let create_node = |url: &str| build_node_command(project.get_path(), url, ("a", "a"), &[]);
    // The user is `127.0.0.1`, and the password starts with the port, so every interpretation of
    // the URL addresses the listener.
    for separator in ["#x", "?x", "/x", "/", ",x", "#", ",nats://x"] {
        let process = TestProcess::spawn_command(&mut create_node(&format!(
            "nats://{address}{separator}@{address}"
        )));
        let stderr = process.assert_failure_contains(&["not the URL", "percent-encode"]).stderr;
        assert!(!stderr.contains(&address.port().to_string()), "{stderr}");
    }
    for variable in ["NATS_CERT", "NATS_KEY"] {
        let mut command = create_node(&format!("nats://ada:secret@{address}"));
        TestProcess::spawn_command(command.env(variable, "client.pem"))
            .assert_failure_contains(&["needs both"]);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "needs nats-server"]
fn max_payload_below_the_handshake_size_is_reported() {
    let (server, project) =
        (NatsServer::start_on_port(None, "max_payload: 256"), create_ring_project(10));
    for process in start_nodes(project.get_path(), &server, "a,b", &[]) {
        process.assert_failure_contains(&["has a `max_payload` of 256"]);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn max_payload_is_reported_by_a_node_whose_first_handshake_fits() {
    let (server, project) =
        (NatsServer::start_on_port(None, "max_payload: 1024"), create_ring_project(10));
    let nodes = Vec::from_iter((0..40).map(|index| format!("n{index}"))).join(",");
    let url = server.get_url();
    let options = ["--join-timeout", "5"];
    let mut command = build_node_command(project.get_path(), &url, ("n0", &nodes), &options);
    TestProcess::spawn_command(&mut command)
        .assert_failure_contains(&["has a `max_payload` of 1024"]);
}

#[test]
#[ignore = "needs nats-server"]
fn later_node_reports_that_its_output_options_have_no_effect() {
    let (server, project) = (NatsServer::start_on_port(None, ""), create_ring_project(10));
    let nodes = start_nodes(project.get_path(), &server, "a,b", &["--state", "state.json"]);
    let outputs = Vec::from_iter(nodes.into_iter().map(TestProcess::wait_for_exit));
    let has_notice = |index: usize| outputs[index].stderr.contains("take effect only on node `a`");
    assert!(!has_notice(0) && has_notice(1), "{outputs:?}");
}

#[test]
fn invalid_arguments_are_rejected_before_connecting() {
    let project = create_ring_project(10);
    for (names, options, cause) in [
        (("c", "a,b"), &[][..], "does not list"),
        (("a", "a,a"), &[], "twice"),
        (("a", "a,b.*"), &[], "expected 1 to 64 characters"),
        (("a", "a"), &["--gateway", "p2"], "a name in the system"),
        (("a", "a"), &[], "not the URL"),
    ] {
        TestProcess::spawn_command(&mut build_node_command(
            project.get_path(),
            "odd://",
            names,
            options,
        ))
        .assert_failure_contains(&[cause]);
    }
}
