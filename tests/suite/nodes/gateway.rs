//! The gateway for external clients.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::ROOT;
use super::processes::{TestProcess, start_nodes, wait_for_nodes};
use super::server::NatsServer;
use crate::support::TempProject;

/// A minimal client of the NATS text protocol.
pub struct NatsClient(BufReader<TcpStream>);

impl NatsClient {
    pub fn connect_and_subscribe(server: &NatsServer, subject: &str) -> NatsClient {
        let stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = NatsClient(BufReader::new(stream));
        client.write_text(&format!("CONNECT {{\"verbose\":false}}\r\nSUB {subject} 1\r\nPING\r\n"));
        while client.read_line() != "PONG\r\n" {}
        client
    }

    fn write_text(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.0.read_line(&mut line).unwrap() > 0);
        line
    }

    /// `subjects` is the subject, optionally followed by a reply subject.
    pub fn publish_message(&mut self, subjects: &str, payload: &str) {
        self.write_text(&format!("PUB {subjects} {}\r\n{payload}\r\n", payload.len()));
    }

    pub fn receive_message(&mut self) -> Value {
        while !self.read_line().starts_with("MSG") {}
        self.read_line().parse().unwrap()
    }
}

fn start_shop_example(server: &NatsServer, nodes: &str) -> (TempProject, Vec<TestProcess>) {
    let read_file =
        |name| std::fs::read_to_string(Path::new(ROOT).join("examples/gateway").join(name));
    let agent_tag = format!(r#"<agent node="{}" "#, nodes.rsplit(',').next().unwrap());
    let mas = read_file("shop.mas").unwrap().replace("<agent ", &agent_tag);
    let project = TempProject::with_files(&[
        ("main.mas", &mas),
        ("shop.2apl", &read_file("shop.2apl").unwrap()),
    ]);
    let options = ["--run-id", "shop", "--gateway", "customer", "--trace", "trace"];
    let nodes = start_nodes(project.get_path(), server, nodes, &options);
    nodes[0].wait_for_output("The gateway listens on duapl.shop.in.");
    (project, nodes)
}

#[test]
#[ignore = "needs nats-server"]
fn gateway_example_prints_documented_output() {
    let server = NatsServer::start_on_port(None, "");
    let (_project, nodes) = start_shop_example(&server, "a");
    let mut customer = Command::new("python3");
    customer.arg(Path::new(ROOT).join("examples/gateway/customer.py")).arg(server.port.to_string());
    let printed = TestProcess::spawn_command(&mut customer).wait_for_exit().stdout;
    let manual = std::fs::read_to_string(Path::new(ROOT).join("docs/nodes.md")).unwrap();
    assert!(printed.lines().count() == 2 && manual.contains(&printed), "{printed}");
    assert!(wait_for_nodes(nodes).stderr.contains("Halted after"));
}

#[test]
#[ignore = "needs nats-server"]
fn gateway_input_is_validated_acknowledged_and_traced() {
    // These are the permissions that the manual lists.
    let subjects = r#"["duapl.shop.>", "_INBOX.>"]"#;
    let permissions = format!("permissions: {{ publish: {subjects}, subscribe: {subjects} }}");
    let users = format!("authorization {{ users: [{{ user: u, password: p, {permissions} }}] }}");
    let server = NatsServer::start_on_port(None, &format!("{users}\nno_auth_user: u"));
    let (project, nodes) = start_shop_example(&server, "a,b");
    let mut subscriber = NatsClient::connect_and_subscribe(&server, "duapl.shop.out.customer");
    let mut client = NatsClient::connect_and_subscribe(&server, "_INBOX.1");
    let build_message = |from, to, content: Value| json!({"from": from, "to": to, "performative": "request", "content": content});
    for (input, cause) in [
        ("[[[".repeat(9_999), "not a valid message"),
        (json!({"from": "customer", "to": "shop"}).to_string(), "content"),
        (build_message("shop", "shop", json!("close")).to_string(), "does not list"),
        (build_message("customer", "shed", json!("close")).to_string(), "no agent `shed`"),
        (build_message("customer", "shop", json!({"variable": 0})).to_string(), "variable"),
    ] {
        client.publish_message("duapl.shop.in _INBOX.1", &input);
        let reply = client.receive_message();
        assert!(reply["error"].as_str().unwrap().contains(cause), "{reply}");
    }
    client.publish_message("duapl.shop.in", "malformed");
    nodes[0].wait_for_output("the gateway rejected a message");
    let injection = "tea), halt, x(\"'";
    let orders = [("tea", 2), (injection, 1)].map(|(item, count)| {
        build_message("customer", "shop", json!({"name": "buy", "args": [item, count]}))
    });
    let expected_arguments = [json!(["tea", 2]), json!([injection])];
    for ((order, arguments), sequence) in orders.iter().zip(expected_arguments).zip(1..) {
        client.publish_message("duapl.shop.in _INBOX.1", &order.to_string());
        assert_eq!(client.receive_message(), json!({"accepted": true}));
        let response = subscriber.receive_message();
        assert_eq!((&response["from"], &response["sequence"]), (&json!("shop"), &json!(sequence)));
        assert_eq!(response["content"]["args"], arguments);
    }
    client.publish_message(
        "duapl.shop.in",
        &build_message("customer", "shop", json!("close")).to_string(),
    );
    assert_eq!(wait_for_nodes(nodes).status, 0);
    let lines = Vec::from_iter(
        project.read_file("trace").lines().map(|line| line.parse::<Value>().unwrap()),
    );
    let inputs = Vec::from_iter(
        lines.iter().filter(|entry| entry["event"] == "input").map(|entry| &entry["data"]),
    );
    assert_eq!((inputs.len(), inputs[0], inputs[1]), (3, &orders[0], &orders[1]));
    assert!(project.run_duapl(&["replay", "trace"]).stdout.contains("stock(tea,3)"));
}
