//! Tests of `duapl lsp`, through the language server protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{TempProject, build_command};

struct MockEditor {
    project: TempProject,
    server: Child,
    output: BufReader<ChildStdout>,
    version: i32,
}

impl MockEditor {
    fn start_server(files: &[(&str, &str)]) -> MockEditor {
        MockEditor::start_with_arguments(files, &["lsp"])
    }

    fn start_with_arguments(files: &[(&str, &str)], arguments: &[&str]) -> MockEditor {
        let project = TempProject::with_files(files);
        let mut server = build_command(project.get_path(), arguments);
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        MockEditor { project, server, output, version: 0 }
    }

    fn start_session(files: &[(&str, &str)], capabilities: Value) -> MockEditor {
        let mut editor = MockEditor::start_server(files);
        editor.send_request("initialize", json!({"capabilities": capabilities}));
        editor.send_notification("initialized", json!({}));
        editor
    }

    fn get_uri(&self, name: &str) -> String {
        url::Url::from_file_path(self.project.get_path().join(name)).unwrap().into()
    }

    fn write_raw_input(&mut self, text: &str) {
        self.server.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send_message(&mut self, body: &str) {
        self.write_raw_input(&format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    }

    fn send_notification(&mut self, method: &str, parameters: Value) {
        self.send_message(
            &json!({"jsonrpc": "2.0", "method": method, "params": parameters}).to_string(),
        );
    }

    fn read_matching_message(&mut self, is_expected: impl Fn(&Value) -> bool) -> Value {
        loop {
            let header: Vec<String> =
                self.output.by_ref().lines().take(2).map(Result::unwrap).collect();
            let mut body =
                vec![0; header[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
            self.output.read_exact(&mut body).unwrap();
            let message = serde_json::from_slice(&body).unwrap();
            if is_expected(&message) {
                return message;
            }
        }
    }

    fn send_request(&mut self, method: &str, parameters: Value) -> Value {
        self.send_message(
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).to_string(),
        );
        self.read_matching_message(|message| message["id"] == 1)
    }

    fn read_diagnostics(&mut self, uri: &str) -> Vec<Value> {
        self.read_matching_message(|message| message["params"]["uri"] == uri)["params"]["diagnostics"]
            .as_array()
            .unwrap()
            .clone()
    }

    fn open_buffer(&mut self, uri: &str, language: &str, text: &str) -> Vec<Value> {
        let document = json!({"uri": uri, "languageId": language, "version": 0, "text": text});
        self.send_notification("textDocument/didOpen", json!({"textDocument": document}));
        self.read_diagnostics(uri)
    }

    fn open_file(&mut self, name: &str) -> Vec<Value> {
        self.open_buffer(&self.get_uri(name), "2apl", &self.project.read_file(name))
    }

    fn change_file(&mut self, name: &str, change: Value) {
        self.version += 1;
        let document = json!({"uri": self.get_uri(name), "version": self.version});
        self.send_notification(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [change]}),
        );
    }

    /// Sends a request at the first occurrence of `word` in the file `name`, with UTF-16 columns.
    fn request_at_word(&mut self, method: &str, name: &str, word: &str) -> Value {
        let text = self.project.read_file(name);
        self.request_after_prefix(method, name, &text[..text.find(word).unwrap()])
    }

    fn request_after_prefix(&mut self, method: &str, name: &str, prefix: &str) -> Value {
        let character = prefix.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({"line": prefix.matches('\n').count(), "character": character});
        let parameters = json!({"textDocument": {"uri": self.get_uri(name)}, "position": position, "context": {"includeDeclaration": true}});
        self.send_request(&format!("textDocument/{method}"), parameters)["result"].take()
    }

    /// Returns the locations in the response, formatted as `file line:start-end`.
    fn request_locations(&mut self, method: &str, name: &str, word: &str) -> Vec<String> {
        let locations = self.request_at_word(method, name, word);
        let format_location = |location: &Value| {
            format!(
                "{} {}",
                location["uri"].as_str().unwrap().strip_prefix(&(self.get_uri("") + "/")).unwrap(),
                format_range(location)
            )
        };
        locations.as_array().unwrap().iter().map(format_location).collect()
    }

    fn request_completions(&mut self, name: &str, text: &str) -> Vec<String> {
        self.change_file(name, json!({"text": text}));
        collect_strings(&self.request_after_prefix("completion", name, text), "label")
    }

    fn wait_for_exit(mut self) -> i32 {
        // Keeps standard input open, so that the server cannot exit on end of input.
        let _input = self.server.stdin.take();
        self.server.wait().unwrap().code().unwrap()
    }
}

impl Drop for MockEditor {
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

fn format_range(item: &Value) -> String {
    let (start, end) = (&item["range"]["start"], &item["range"]["end"]);
    format!("{}:{}-{}", start["line"], start["character"], end["character"])
}

fn collect_strings(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

const TEAM_FILES: &[(&str, &str)] = &[
    ("team.mas", "ada : ada.2apl @blockworld\nbob : bob.2apl 2"),
    (
        "ada.2apl",
        "include: 'lib é/shared.2apl';\nbeliefs: at(0). at(1).\ngoals: done.\n\
         plans: print('é😀'); Move(1); walk(2); send(bob1, inform, hi);\n\
         pgrules: done <- at(Here) | print(Here)",
    ),
    ("bob.2apl", "pcrules: message(_, _, _, _, _) <- true | skip"),
    (
        "lib é/shared.2apl",
        "\u{feff}beliefupdates: {} Rest() {}\r\n  % One ``` step.\r\n  { at(X) } Move(Y) { not at(X), at(Y) }\r\n\
         pcrules: walk(N) <- N > 0 | { Move(N); }",
    ),
];

#[test]
fn columns_use_the_negotiated_encoding() {
    for (offered, columns) in [
        (json!(null), "1:14-16"),
        (json!(["utf-8"]), "1:17-19"),
        (json!(["other", "utf-32"]), "1:13-15"),
    ] {
        let files = [("a.2apl", "plans:\rprint('é😀'); Go();")];
        let mut editor =
            MockEditor::start_session(&files, json!({"general": {"positionEncodings": offered}}));
        let diagnostics = editor.open_file("a.2apl");
        assert_eq!(
            (format_range(&diagnostics[0]), &diagnostics[0]["code"], &diagnostics[0]["severity"]),
            (columns.into(), &json!("undefined-update"), &json!(2))
        );
        editor.change_file(
            "a.2apl",
            json!({"range": diagnostics[0]["range"], "text": "print(x); Stop"}),
        );
        assert!(
            editor.read_diagnostics(&editor.get_uri("a.2apl"))[0]["message"]
                .as_str()
                .unwrap()
                .contains("`Stop`")
        );
    }
}

#[test]
fn definitions_and_references_cross_files() {
    let mut editor = MockEditor::start_session(TEAM_FILES, json!({}));
    assert_eq!(editor.open_file("ada.2apl"), [Value::Null; 0]);
    let shared = |range| format!("lib%20%C3%A9/shared.2apl {range}");
    assert_eq!(editor.request_locations("definition", "ada.2apl", "Move"), [shared("2:12-16")]);
    assert_eq!(editor.request_locations("definition", "ada.2apl", "shared"), [shared("0:0-0")]);
    assert_eq!(
        editor.request_locations("definition", "ada.2apl", "at(Here"),
        ["ada.2apl 1:9-11", "ada.2apl 1:16-18"]
    );
    assert_eq!(editor.request_locations("definition", "ada.2apl", "done."), ["ada.2apl 4:9-13"]);
    assert_eq!(editor.request_locations("definition", "ada.2apl", "bob1"), ["team.mas 1:0-3"]);
    assert_eq!(
        editor.request_locations("references", "ada.2apl", "Here"),
        ["ada.2apl 4:20-24", "ada.2apl 4:34-38"]
    );
    assert_eq!(editor.request_locations("definition", "ada.2apl", "é😀"), [""; 0]);

    editor.open_file("lib é/shared.2apl");
    let references = editor.request_locations("references", "lib é/shared.2apl", "Move(Y");
    assert_eq!(references, [shared("2:12-16"), shared("3:30-34"), "ada.2apl 3:21-25".into()]);
    editor.open_file("team.mas");
    assert_eq!(editor.request_locations("definition", "team.mas", "bob.2apl"), ["bob.2apl 0:0-0"]);
}

#[test]
fn hover_shows_the_conditions_of_a_belief_update() {
    let mut editor = MockEditor::start_session(
        TEAM_FILES,
        json!({"textDocument": {"hover": {"contentFormat": ["markdown"]}}}),
    );
    editor.open_file("ada.2apl");
    let hover = editor.request_at_word("hover", "ada.2apl", "Move");
    let source = "% One ``` step.\n{ at(X) } Move(Y) { not at(X), at(Y) }";
    assert_eq!(
        hover["contents"]["value"],
        format!("```` Move/1 ````: belief update\n\n``````2apl\n{source}\n``````")
    );
    assert_eq!(format_range(&hover), "3:21-25");
    assert_eq!(
        editor.request_at_word("hover", "ada.2apl", "walk")["contents"]["value"],
        "` walk/1 `: procedure\n\n```2apl\nwalk(N) <- N > 0\n```"
    );
}

#[test]
fn completion_uses_the_context_in_incomplete_text() {
    let mut editor = MockEditor::start_session(TEAM_FILES, json!({}));
    editor.open_file("ada.2apl");
    let start = "include: 'lib é/shared.2apl';\npcrules: go(Where) <- true | { print('😀'); ";
    let labels = editor.request_completions("ada.2apl", &format!("{start}Mo"));
    for word in ["Move", "walk", "at", "Where", "adopta"] {
        assert!(labels.contains(&word.to_owned()), "{word} in {labels:?}");
    }
    assert_eq!(editor.request_completions("ada.2apl", &format!("{start}@")), ["blockworld"]);
    assert!(
        editor
            .request_completions("ada.2apl", &format!("{start}@blockworld(no"))
            .contains(&"north".to_owned())
    );
    assert_eq!(editor.request_completions("ada.2apl", &format!("{start}% Mo")), [""; 0]);
    assert_eq!(editor.request_completions("ada.2apl", "include: b"), ["bob.2apl"]);
    assert!(editor.request_completions("ada.2apl", "pg").contains(&"pgrules:".to_owned()));
}

#[test]
fn symbols_list_the_items_in_order() {
    let nested =
        json!({"textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}}});
    for (capabilities, key) in [(nested, "selectionRange"), (json!({}), "location")] {
        let mut editor = MockEditor::start_session(TEAM_FILES, capabilities);
        editor.open_file("ada.2apl");
        let symbols = editor.request_at_word("documentSymbol", "ada.2apl", "");
        assert_eq!(
            collect_strings(&symbols, "name"),
            ["at/1", "done", "print('é😀'); Move(1); walk(2); send(bob1, inform, hi);", "done"]
        );
        assert!(symbols[0][key].is_object());
        editor.change_file("ada.2apl", json!({"text": "goals: g. plans: )"}));
        assert_eq!(
            collect_strings(&editor.request_at_word("documentSymbol", "ada.2apl", ""), "name"),
            ["g"]
        );
    }
}

#[test]
fn unsaved_changes_update_dependent_documents() {
    let mut editor = MockEditor::start_session(
        &[("a.2apl", "include: b;\nplans: Go();"), ("b.2apl", "beliefupdates: {} Go() {}")],
        json!({}),
    );
    let (a, b) = (editor.get_uri("a.2apl"), editor.get_uri("b.2apl"));
    editor.open_file("a.2apl");
    editor.open_file("b.2apl");
    editor.change_file("b.2apl", json!({"text": ""}));
    assert_eq!(editor.read_diagnostics(&a)[0]["code"], "undefined-update");
    editor.change_file("b.2apl", json!({"text": "beliefupdates: {} Go( {"}));
    let diagnostics = editor.read_diagnostics(&a);
    assert_eq!(
        (diagnostics.len(), format_range(&diagnostics[0]), &diagnostics[0]["severity"]),
        (1, "0:9-10".into(), &json!(1))
    );
    assert_eq!(diagnostics[0]["relatedInformation"][0]["location"]["uri"], b);
    editor.send_notification("textDocument/didClose", json!({"textDocument": {"uri": b}}));
    assert_eq!((editor.read_diagnostics(&b).len(), editor.read_diagnostics(&a).len()), (0, 0));
}

#[test]
fn watched_file_changes_update_diagnostics() {
    let capabilities =
        json!({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": true}}});
    let mut editor = MockEditor::start_session(&[("a.2apl", "include: b;")], capabilities);
    let request =
        editor.read_matching_message(|message| message["method"] == "client/registerCapability");
    let method = request["params"]["registrations"][0]["method"].as_str().unwrap();
    editor
        .send_message(&json!({"jsonrpc": "2.0", "id": request["id"], "result": null}).to_string());
    assert_eq!(editor.open_file("a.2apl")[0]["code"], "unreadable-file");
    std::fs::write(editor.project.get_path().join("b.2apl"), "beliefs: b.").unwrap();
    editor.send_notification(
        method,
        json!({"changes": [{"uri": editor.get_uri("b.2apl"), "type": 1}]}),
    );
    assert_eq!(editor.read_diagnostics(&editor.get_uri("a.2apl")), [Value::Null; 0]);
}

#[test]
fn documents_need_not_be_on_disk() {
    let mut editor = MockEditor::start_session(&[], json!({}));
    assert_eq!(
        editor.open_buffer("untitled:Untitled-1", "3apl", "PROGRAM a PLANBASE { go() }")[0]["code"],
        "undefined-procedure"
    );
    let uri = editor.get_uri("new file.mas").replace("new", "%6eew");
    assert_eq!(editor.open_buffer(&uri, "", "ada : nowhere")[0]["code"], "unreadable-file");
}

#[test]
fn requests_succeed_on_every_prefix_of_a_document() {
    let mut editor = MockEditor::start_session(TEAM_FILES, json!({}));
    let (name, text) = TEAM_FILES[1];
    editor.open_file(name);
    for (end, _) in text.char_indices() {
        editor.change_file(name, json!({"text": &text[..end]}));
        for method in ["completion", "hover", "references", "documentSymbol"] {
            let response = editor.request_after_prefix(method, name, &text[..end]);
            assert!(response.is_array() || method == "hover", "{method} after {}", &text[..end]);
            let mut items = response.as_array().into_iter().flatten();
            assert!(items.all(|item| item["name"] != ""), "a blank name after {}", &text[..end]);
        }
    }
}

#[test]
fn server_enforces_the_protocol_lifecycle() {
    let mut editor = MockEditor::start_server(&[]);
    assert_eq!(editor.send_request("shutdown", json!(null))["error"]["code"], -32002);
    assert_eq!(
        editor.send_request("initialize", json!({"capabilities": {}}))["result"]["capabilities"]["positionEncoding"],
        "utf-16"
    );
    assert_eq!(editor.send_request("initialize", json!({}))["error"]["code"], -32600);
    assert_eq!(editor.send_request("shutdown", json!(null)).get("result"), Some(&Value::Null));
    assert_eq!(editor.send_request("textDocument/hover", json!({}))["error"]["code"], -32600);
    editor.send_notification("exit", json!(null));
    assert_eq!(editor.wait_for_exit(), 0);

    let mut editor = MockEditor::start_session(&[], json!({}));
    editor.send_notification("exit", json!(null));
    assert_eq!(editor.wait_for_exit(), 1);
}

#[test]
fn invalid_messages_are_rejected_without_ending_the_session() {
    let mut editor = MockEditor::start_session(&[("a.2apl", "plans: skip;")], json!({}));
    for (body, code) in [
        ("{\"id\": ", -32700),
        ("[]", -32600),
        ("{\"id\": 7}", -32600),
        ("{\"id\": [], \"method\": \"a\"}", -32600),
    ] {
        editor.send_message(body);
        assert_eq!(editor.read_matching_message(|_| true)["error"]["code"], code, "{body}");
    }
    editor.send_notification("textDocument/didOpen", json!({"textDocument": 3}));
    editor.send_notification("$/cancelRequest", json!({"id": 9}));
    assert_eq!(editor.send_request("$/other", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.send_request("textDocument/hover", json!({}))["error"]["code"], -32602);
    assert_eq!(editor.request_at_word("hover", "a.2apl", "skip"), Value::Null);
    editor.open_file("a.2apl");
    assert_eq!(
        editor.request_after_prefix("definition", "a.2apl", "\n\n\npast the end"),
        json!([])
    );
    editor.write_raw_input("Content-Length: many\r\n\r\n");
    assert_eq!(editor.wait_for_exit(), 2);
}

#[test]
fn out_of_range_positions_are_clamped_to_the_line() {
    let mut editor =
        MockEditor::start_session(&[("a.2apl", "plans: print('😀')\r\n; Go()")], json!({}));
    editor.open_file("a.2apl");
    let end = json!({"line": 0, "character": i32::MAX});
    editor.change_file("a.2apl", json!({"range": {"start": end, "end": end}, "text": "; Stop()"}));
    let diagnostics = editor.read_diagnostics(&editor.get_uri("a.2apl"));
    assert_eq!(Vec::from_iter(diagnostics.iter().map(format_range)), ["0:20-24", "1:2-4"]);
}

#[test]
fn prolog_buffer_is_served_unless_it_is_perl_that_no_program_loads() {
    let files = [("a.2apl", "include: 'kb.pl';\nplans: B(p);"), ("kb.pl", "p."), ("tool.pl", "")];
    let mut editor = MockEditor::start_session(&files, json!({}));
    assert_eq!(editor.open_file("a.2apl").len(), 0);
    assert_eq!(
        editor.open_buffer(&editor.get_uri("kb.pl"), "perl", "q(X).")[0]["code"],
        "singleton-variable"
    );
    assert_eq!(
        editor.read_diagnostics(&editor.get_uri("a.2apl"))[0]["code"],
        "undefined-predicate"
    );
    assert_eq!(editor.open_buffer(&editor.get_uri("tool.pl"), "perl", "my $x = 1;").len(), 0);
    assert_eq!(
        editor.open_buffer(&editor.get_uri("tool.pl"), "prolog", "my $x = 1;")[0]["severity"],
        1
    );
}

#[test]
fn server_exits_with_the_client_process() {
    for is_argument in [true, false] {
        let mut client = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let argument = format!("--clientProcessId={}", client.id());
        let (arguments, process_id) = match is_argument {
            true => (vec!["lsp", "--stdio", &argument], None),
            false => (vec!["lsp"], Some(client.id())),
        };
        let mut editor = MockEditor::start_with_arguments(&[], &arguments);
        let response = editor.send_request("initialize", json!({"processId": process_id}));
        assert_eq!(response["result"]["serverInfo"]["name"], "duapl");
        client.wait().unwrap();
        assert_eq!(editor.wait_for_exit(), 1);
    }
}

#[test]
#[cfg(unix)]
fn server_connects_to_the_socket_of_the_client() {
    fn assert_session<Stream: Read + Write>(arguments: &[&str], accept: impl Fn() -> Stream) {
        let editor = MockEditor::start_with_arguments(&[], arguments);
        let (mut stream, mut responses) = (accept(), String::new());
        for method in ["initialize", "shutdown", "exit"] {
            let body = json!({"jsonrpc": "2.0", "id": 1, "method": method}).to_string();
            write!(stream, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
        stream.read_to_string(&mut responses).unwrap();
        assert!(responses.contains("serverInfo"), "{responses}");
        assert_eq!(editor.wait_for_exit(), 0);
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    assert_session(&["lsp", "--socket", &port], || listener.accept().unwrap().0);
    assert_session(&["lsp", "--socket", "--port", &port], || listener.accept().unwrap().0);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("lsp.sock");
    let listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
    assert_session(&["lsp", "--pipe", path.to_str().unwrap()], || listener.accept().unwrap().0);
}
