//! Diagnostics for one long file, from the command and from the language server.

use serde_json::{Value, json};

use crate::measure::STANDARD_INPUT;
use crate::{Benchmark, Job, Language};

/// Part of the diagnostic for the only error in the output of [`generate_program`].
const EXPECTED_DIAGNOSTIC: &str = "did you mean `Restock`?";

pub fn list_benchmarks() -> Vec<Benchmark> {
    let build_benchmark = |name: &str, summary, build_job: fn(String) -> Job| Benchmark {
        name: format!("editing/{name}"),
        summary,
        default_size: 5_000,
        build_job: Box::new(move |line_count, language| {
            (language == Language::TwoApl).then(|| build_job(generate_program(line_count)))
        }),
    };
    vec![
        build_benchmark("check", "lines that `duapl check` reads", build_check_job),
        build_benchmark(
            "open",
            "lines that an editor opens, and gets diagnostics for",
            build_open_job,
        ),
        build_benchmark(
            "complete",
            "the same while half-written, and one completion",
            build_completion_job,
        ),
    ]
}

fn build_check_job(program: String) -> Job {
    Job {
        files: vec![("main.2apl".into(), program)],
        arguments: vec!["check".into(), "main.2apl".into()],
        expected: EXPECTED_DIAGNOSTIC.into(),
    }
}

fn build_open_job(program: String) -> Job {
    build_lsp_job(&program, None, EXPECTED_DIAGNOSTIC)
}

fn build_completion_job(mut program: String) -> Job {
    let incomplete_line = "  top_up(Shelf) <- true | { Res";
    let position = json!({"line": program.lines().count(), "character": incomplete_line.len()});
    program.push_str(incomplete_line);
    let parameters = json!({"textDocument": {"uri": URI}, "position": position});
    let request = json!({"id": 2, "method": "textDocument/completion", "params": parameters});
    build_lsp_job(&program, Some(request), r#""label":"Restock""#)
}

const URI: &str = "untitled:main.2apl";

/// Builds a language server session that opens `text`, sends `request` and exits.
fn build_lsp_job(text: &str, request: Option<Value>, expected: &str) -> Job {
    let document = json!({"uri": URI, "languageId": "2apl", "version": 1, "text": text});
    let startup = [
        json!({"id": 1, "method": "initialize", "params": {"capabilities": {}}}),
        json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
    ];
    let shutdown = [json!({"id": 3, "method": "shutdown"}), json!({"method": "exit"})];
    let framed = startup.into_iter().chain(request).chain(shutdown).map(|mut message| {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        format!("Content-Length: {}\r\n\r\n{body}", body.len())
    });
    Job {
        files: vec![(STANDARD_INPUT.into(), framed.collect())],
        arguments: vec!["lsp".into()],
        expected: expected.into(),
    }
}

/// Every kind of program item. `#` is replaced by the copy's index, to make the names unique.
const SECTION_TEMPLATE: &str = "\
beliefs:
  stock#(apples, 3). stock#(pears, 0). supplier#(pears, orchard).
  short#(Item) :- stock#(Item, Count), Count < 2, supplier#(Item, _).
beliefupdates:
  { stock#(Item, Old) } Receive#(Item, New) { not stock#(Item, Old), stock#(Item, Old + New) }
goals:
  stock#(pears, 10).
pgrules:
  stock#(Item, Wanted) <- short#(Item) and supplier#(Item, From) | {
    send(From, request, order#(Item, Wanted));
    while B(stock#(Item, Count) and Count < Wanted) do { fetch#(Item, Wanted - Count); }
  }
prrules:
  Receive#(Item, New); Rest <- not stock#(Item, _) | { +stock#(Item, New); Rest }
pcrules:
  message(From, inform, _, _, delivery#(Item, Count)) <- supplier#(Item, From) | {
    if B(Count > 0) then { Receive#(Item, Count); } else { print(empty(Item)); }
  }
  fetch#(Item, Count) <- Count > 0 | { @yard(take(Item), Got); Receive#(Item, Got); }
  fetch#(_, _) <- true | skip
";

/// Generates at least `line_count` lines, without blank lines or comments.
fn generate_program(line_count: u64) -> String {
    let copy_count = line_count.div_ceil(SECTION_TEMPLATE.lines().count() as u64);
    let sections = (0..copy_count).map(|index| SECTION_TEMPLATE.replace('#', &index.to_string()));
    let header = "beliefupdates: { true } Restock() { full } plans: Restok();\n".to_owned();
    [header].into_iter().chain(sections).collect()
}
