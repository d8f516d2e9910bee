//! `duapl inspect`: request authorization, view models, and the page in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{TempProject, build_command};

const MESSAGING_FILES: [(&str, &str); 3] = [
    ("main.mas", "a : a.2apl\nb : a.2apl\n"),
    (
        "a.2apl",
        "beliefs: n(0). goals: n(4)
         plans: { create(helper, h); h.execute(B(done)); release(h); wait 20 rounds; print(late) }
         pgrules: n(_) <- n(N) | { -n(N); +n(N + 1); send(b, tell, N) }
         pcrules: message(_, tell, _, _, N) <- true | +heard(N)",
    ),
    ("helper.2apl", "plans: { skip; +done }"),
];

struct ServerProcess {
    child: Child,
    host: String,
    key: String,
}

impl ServerProcess {
    fn new(project: &TempProject, file: &str) -> ServerProcess {
        let mut command = build_command(project.get_path(), &["inspect", file, "--no-open"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, key) = line.strip_prefix("http://").unwrap().split_once("/#").unwrap();
        ServerProcess { child, host: host.into(), key: key.into() }
    }

    /// Returns the status and the body of the response.
    fn send_request(&self, line: &str, headers: &[String], body: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let length = body.len();
        let request = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn build_headers(&self) -> [String; 3] {
        [
            format!("Host: {}", self.host),
            format!("Authorization: Bearer {}", self.key),
            "Content-Type: application/json".into(),
        ]
    }

    fn send_command(&self, command: Value, view: Value) -> Value {
        let body = json!({"command": command, "view": view}).to_string();
        let (status, model) = self.send_request("POST /command", &self.build_headers(), &body);
        assert_eq!(status, 200, "{model}");
        serde_json::from_str(&model).unwrap()
    }

    fn seek_round(&self, round: u64) -> Value {
        self.send_command(json!({"do": "go-to", "round": round}), json!({"module": "b"}))
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[test]
fn server_rejects_foreign_host_foreign_origin_and_missing_key() {
    let server =
        ServerProcess::new(&TempProject::with_files(&[("a.2apl", "beliefs: secret.")]), "a.2apl");
    let port = server.host.strip_prefix("127.0.0.1:").expect("the server must listen on 127.0.0.1");
    let [host, key, json] = server.build_headers();
    let get_status = |headers: &[&str]| {
        let headers: Vec<String> =
            headers.iter().chain([&&*json]).map(|header| header.to_string()).collect();
        let (status, body) =
            server.send_request("POST /command", &headers, r#"{"command":{"do":"refresh"}}"#);
        assert_eq!(body.contains("secret"), status == 200);
        status
    };
    assert_eq!(get_status(&[&host, &key]), 200);
    assert_eq!(get_status(&[&host, &key, &format!("Origin: http://{}", server.host)]), 200);
    assert_eq!(get_status(&["Host: localhost:9", &key, "Origin: http://localhost:9"]), 200);
    for other in ["a.example", "localhost.a.example", "localhost:1@a.example"] {
        assert_eq!(get_status(&[&format!("Host: {other}:{port}"), &key]), 403, "{other}");
    }
    for origin in ["http://a.example", "null", "http://127.0.0.1:9"] {
        assert_eq!(get_status(&[&host, &key, &format!("Origin: {origin}")]), 403, "{origin}");
    }
    assert_eq!(get_status(&[&key]), 403);
    assert_eq!(get_status(&[&host]), 403);
    assert_eq!(get_status(&[&host, "Authorization: Bearer 0"]), 403);
    assert_eq!(server.send_request("GET /", &["Host: a.example".into()], "").0, 403);
    assert_eq!(server.send_request("GET /", std::slice::from_ref(&host), "").0, 200);
    assert_eq!(server.send_request("GET /a.2apl", &[host], "").0, 404);
}

#[test]
fn invalid_commands_are_rejected_without_ending_the_session() {
    let server = ServerProcess::new(&TempProject::with_files(&MESSAGING_FILES), "main.mas");
    for body in ["", "{}", r#"{"command":{"do":"go-to","round":-1}}"#] {
        assert!(
            (400..500)
                .contains(&server.send_request("POST /command", &server.build_headers(), body).0)
        );
    }
    let view = json!({"module": "é..", "rowLimit": u64::MAX, "gridOrigin": [u32::MAX, 0]});
    for command in [
        json!({"do": "break", "file": 99, "line": 0}),
        json!({"do": "edit", "environment": "none", "kind": "", "x": 0, "y": 0}),
        json!({"do": "execute", "text": ":nonsense"}),
    ] {
        assert_eq!(server.send_command(command, view.clone())["output"][0]["kind"], "problem");
    }
    server.send_command(json!({"do": "earlier", "before": [u64::MAX, u64::MAX]}), view.clone());
    assert!(server.send_command(json!({"do": "source", "file": 99}), view)["source"].is_null());
    assert_eq!(server.seek_round(u64::MAX)["position"]["end"], "idle");
}

/// Returns the fields that depend neither on the kind of run nor on how the round was reached.
fn extract_comparable_fields(model: &Value) -> Value {
    let items = model["items"].as_array().unwrap().iter();
    let items = items.map(|item| json!([item["section"], item["text"], item["change"]]));
    let rows = model["rows"]["rows"].as_array().unwrap().iter().filter(|row| row["round"] != 0);
    json!([model["modules"], Vec::from_iter(items), Vec::from_iter(rows)])
}

#[test]
fn view_model_is_equal_for_step_and_seek_in_live_and_recorded_runs() {
    let project = TempProject::with_files(&MESSAGING_FILES);
    assert_eq!(project.run_duapl(&["run", "main.mas", "--trace", "run.jsonl"]).status, 0);
    let (live, recorded) =
        (ServerProcess::new(&project, "main.mas"), ServerProcess::new(&project, "run.jsonl"));
    let step =
        |server: &ServerProcess| server.send_command(json!({"do": "step"}), json!({"module": "b"}));
    let mut models = Vec::new();
    while models.last().is_none_or(|model: &Value| model["position"]["end"].is_null()) {
        models.push(step(&live));
        assert_eq!(
            extract_comparable_fields(&step(&recorded)),
            extract_comparable_fields(models.last().unwrap()),
            "{}",
            models.len()
        );
    }
    assert!(models.len() > 25 && models[2]["modules"].as_array().unwrap().len() == 4);
    for round in [3, 2, 24, 1, 9, 10, 15, models.len()] {
        for server in [&live, &recorded] {
            assert_eq!(
                extract_comparable_fields(&server.seek_round(round as u64)),
                extract_comparable_fields(&models[round - 1]),
                "{round}"
            );
        }
    }
}

#[test]
fn seek_with_many_agents_marks_changes_of_target_round() {
    let project = TempProject::with_files(&[
        ("main.mas", r#"<apaplmas><agent name="a" file="a.2apl" count="700"/></apaplmas>"#),
        ("a.2apl", "beliefs: n(0). plans: while B(n(N) and N < 6) do [ -n(N); +n(N + 1) ]"),
    ]);
    project.run_duapl(&["run", "main.mas", "--trace", "run.jsonl"]);
    for file in ["main.mas", "run.jsonl"] {
        let server = ServerProcess::new(&project, file);
        let list_added = |round| {
            let model = server.seek_round(round);
            let items = model["items"].as_array().unwrap().iter();
            Vec::from_iter(
                items.filter(|item| item["change"] == "added").map(|item| item["text"].clone()),
            )
        };
        for round in [12, 4, 10, 8, 6, 4, 2, 8] {
            assert_eq!(list_added(round), [format!("n({})", round / 2)], "{file}");
        }
        if file == "main.mas" {
            server.send_command(json!({"do": "execute", "text": ":do +mine"}), json!({}));
            assert!(list_added(99).is_empty() && list_added(3).is_empty());
            assert_eq!(list_added(8), ["n(4)", "mine"]);
        }
    }
}

#[test]
fn paging_backwards_returns_every_matching_log_row() {
    let project = TempProject::with_files(&[(
        "a.2apl",
        "beliefs: n(0). plans: while B(n(N)) do [ -n(N); +n(N + 1); print(N) ]",
    )]);
    project.run_duapl(&["run", "a.2apl", "--max-cycles", "5000", "--trace", "run.jsonl"]);
    for file in ["a.2apl", "run.jsonl"] {
        let (server, view) =
            (ServerProcess::new(&project, file), json!({"topic": "output", "logFilter": ["7"]}));
        let mut page =
            server.send_command(json!({"do": "go-to", "round": 5000}), view.clone())["rows"].take();
        let mut texts = Vec::new();
        loop {
            texts.splice(
                0..0,
                page["rows"].as_array().unwrap().iter().map(|row| row["text"].clone()),
            );
            let Some(before) = page["before"].as_array() else { break };
            page =
                server.send_command(json!({"do": "earlier", "before": before}), view.clone())["earlier"]
                    .take();
        }
        let expected =
            (0..2500).map(|n| format!("prints \"{n}\"")).filter(|text| text.contains('7'));
        assert_eq!(texts, Vec::from_iter(expected), "{file}");
    }
}

#[test]
fn html_export_is_equal_for_program_and_its_trace() {
    let project = TempProject::with_files(&MESSAGING_FILES);
    project.run_duapl(&["run", "main.mas", "--trace", "run.jsonl"]);
    for limit in ["3", "1000"] {
        for (file, page) in [("main.mas", "one.html"), ("run.jsonl", "other.html")] {
            let result =
                project.run_duapl(&["inspect", file, "--html", page, "--max-cycles", limit]);
            assert_eq!(result.status, 0, "{result:?}");
        }
        assert!(project.read_file("one.html") == project.read_file("other.html"));
        assert_eq!(project.read_file("one.html").contains(r#"prints \"late\""#), limit == "1000");
    }
}

#[test]
fn invalid_arguments_are_rejected_without_overwriting_files() {
    let project = TempProject::with_files(&[
        ("endless.2apl", "plans: while B(true) do [ +a; +b; +c; -a; -b; -c ]"),
        ("broken.2apl", "plans: {"),
        ("notes.txt", "hello"),
        ("old.html", "old"),
    ]);
    project.run_duapl(&["run", "endless.2apl", "--max-cycles", "3", "--trace", "run.jsonl"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for (arguments, expected) in [
        (&["broken.2apl"][..], "broken.2apl:1:"),
        (&["notes.txt"], "the file is not a trace"),
        (&["missing.jsonl"], "cannot read `missing.jsonl`"),
        (&["run.jsonl", "--seed", "1"], "keeps its own cycle and seed"),
        (&["run.jsonl", "--port", &port], "cannot serve on port"),
        (&["run.jsonl", "--html", "run.jsonl"], "would be lost"),
        (&["endless.2apl", "--html", "endless.2apl"], "would be lost"),
        (&["endless.2apl", "--html", "old.html"], "too large for one page"),
    ] {
        let result = project.run_duapl(&[&["inspect", "--no-open"], arguments].concat());
        assert!(result.status == 2 && result.stderr.contains(expected), "{result:?}");
    }
    assert_eq!(project.read_file("old.html"), "old");
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_ends_the_server_even_during_an_endless_command() {
    let project = TempProject::with_files(&[("a.2apl", "plans: while B(true) do skip")]);
    let mut server = ServerProcess::new(&project, "a.2apl");
    let body = r#"{"command":{"do":"execute","text":":run"}}"#;
    let (headers, length) = (server.build_headers().join("\r\n"), body.len());
    let mut stream = TcpStream::connect(&server.host).unwrap();
    write!(stream, "POST /command HTTP/1.0\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}")
        .unwrap();
    assert_eq!(server.send_request("GET /", &server.build_headers(), "").0, 200);
    Command::new("sh").args(["-c", &format!("kill -INT {}", server.child.id())]).status().unwrap();
    assert_eq!(server.child.wait().unwrap().code(), Some(130));
}

#[test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
fn browser_tests_pass() {
    let status = Command::new("node")
        .args(["--test", "tests/browser/inspector.test.mjs"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("DUAPL", env!("CARGO_BIN_EXE_duapl"))
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn edit_in_a_past_round_keeps_later_changes_unless_confirmed() {
    let files = [("m.mas", "a : a.2apl @blockworld"), ("a.2apl", "plans: wait 50 rounds")];
    let project = TempProject::with_files(&files);
    let server = ServerProcess::new(&project, "m.mas");
    let add_stone = |x: u32, is_confirmed: bool| {
        let edit = json!({"do": "edit", "environment": "blockworld", "kind": "stone", "x": x, "y": 0, "discardsLaterChanges": is_confirmed});
        server.send_command(edit, json!({}))["position"]["changes"].take()
    };
    server.seek_round(5);
    let changes = add_stone(0, false);
    assert_eq!(changes[0][0], 5);
    server.seek_round(2);
    assert_eq!(add_stone(1, false), changes);
    let changes = add_stone(1, true);
    assert_eq!((&changes[0][0], &changes[1]), (&json!(2), &Value::Null));
}

#[test]
fn events_of_one_round_are_bounded() {
    let program = "plans: [ print(first); count(40000) ]
        pcrules: count(0) <- true | print(last)  count(N) <- true | { skip; count(N - 1) }";
    let endless = "plans: [ while B(true) do skip ]";
    let project = TempProject::with_files(&[("a.2apl", program), ("endless.2apl", endless)]);
    let (server, view) = (ServerProcess::new(&project, "a.2apl"), json!({"topic": "output"}));
    let model = server.send_command(json!({"do": "step"}), view.clone());
    assert_eq!(model["rows"]["rows"][0]["text"], "prints \"last\"");
    let earlier =
        server.send_command(json!({"do": "earlier", "before": model["rows"]["before"]}), view);
    let rows = earlier["earlier"]["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 1, "{rows:?}");
    assert_eq!(rows[0]["text"], "Only the last 100000 events of this round are listed.");

    let result = project.run_duapl(&["inspect", "endless.2apl", "--html", "page.html"]);
    assert!(
        result.status == 2 && result.stderr.contains("by round 1 the run is too large"),
        "{result:?}"
    );
}
