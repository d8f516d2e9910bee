//! Fuzzes the replies of an environment process, one per line. `#` is replaced by the request ID.

use duapl::runtime::{Disk, Prints, Project, State, drive};
use duapl::term::Term;
use duapl::trace::Recorder;
use serde::Deserialize;
use serde_json::Value;

use super::FuzzTarget;
use super::limiter::{LIMITS, RunLimiter};

pub const TARGET: FuzzTarget = FuzzTarget { generate_seeds: |_| generate_seeds(), check_input };

/// The environment closes its output after the replies, and reads its input until duapl closes it.
const MAS: &str = "<apaplmas>
  <environment name='w' command='cat replies; exec cat >/dev/null'/>
  <agent name='ada' file='ada.2apl'/>
</apaplmas>";
const PROGRAM: &str = "
  plans: @w(look(_), R); use(R); @w(move, [A, B]); use(A + B);
  pcrules: event(E, w) <- true | use(E);
           use(T) <- true | [print(T); @w(echo(T)); +saw(T); B(saw(X) and N is X); send(ada, i, N)];
  prrules: Plan <- true | skip;";

fn generate_seeds() -> Vec<Vec<u8>> {
    let terms = [
        r#"[1, -2.5e3, "a b", true, [], {"integer": "9007199254740993"}]"#,
        r#"{"name": "+", "args": [3, {"name": "max", "args": [4, 0.5]}]}"#,
        r#"{"items": ["a", {"variable": 7}], "tail": {"variable": 0}}"#,
        r#"{"postfix": ["a", 1, {"name": "f", "arity": 2}, [], {"name": ".", "arity": 2}]}"#,
    ];
    let view = r#""state": {"on": [1, 2]}, "drawing": {"width": 6, "height": 4, "y_upwards": true,
        "things": [{"x": 0, "y": 2, "kind": "car", "symbol": "H", "colour": "blue", "label": "up"}],
        "addable": [{"kind": "person", "symbol": "i"}], "notes": ["3 done"]}"#;
    let build_replies = |term: &str, has_ticks: bool| {
        let replies = [
            format!(r#""protocol": 1, "ticks": {has_ticks}"#),
            format!(r#""events": [{{"agent": "ada", "event": {term}}}]"#),
            view.replace('\n', ""),
            format!(r#""result": {term}, "busy": true"#),
            format!(r#""result": {term}, "events": [{{"event": {term}}}], "state": {{"on": [2]}}"#),
            format!(r#""result": {term}, "waiting": false"#),
            format!(r#""result": [1, {term}]"#),
            r#""refused": "no""#.into(),
            r#""error": "broken""#.into(),
        ];
        String::from_iter(replies.map(|fields| format!("{{\"id\": #, {fields}}}\n"))).into_bytes()
    };
    terms.iter().flat_map(|term| [build_replies(term, false), build_replies(term, true)]).collect()
}

fn check_input(input: &[u8]) {
    let (mut replies, mut is_json) = (Vec::new(), true);
    for (line, id) in input.split_inclusive(|byte| *byte == b'\n').zip(1..) {
        let parts = Vec::from_iter(line.splitn(2, |byte| *byte == b'#'));
        let line = parts.join(u32::to_string(&id).as_bytes());
        match serde_json::from_slice::<Value>(&line) {
            Ok(reply) => Term::deserialize(&reply["result"]).iter().for_each(assert_round_trip),
            Err(_) => is_json = false,
        }
        replies.extend(line);
    }
    // Spawning is slow and all invalid JSON takes one code path, so only a sample of it is run.
    if is_json || input.len().is_multiple_of(32) {
        run_with_replies(&replies);
    }
}

fn assert_round_trip(term: &Term) {
    assert_eq!(serde_json::from_str::<Term>(&serde_json::to_string(term).unwrap()).unwrap(), *term);
}

fn run_with_replies(replies: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    let files = [("w.mas", MAS.as_bytes()), ("ada.2apl", PROGRAM.as_bytes()), ("replies", replies)];
    files
        .iter()
        .for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let project = Project::load(Disk::default(), &directory.path().join("w.mas"));
    assert!(!project.has_errors(), "{:?}", project.diagnostics());
    let (mut limiter, mut diagnostics) = (RunLimiter::new(), Vec::new());
    limiter.setup.commands.allowed = true;
    let Some(mut system) = project.start(&limiter.setup, &mut diagnostics) else {
        return super::check_diagnostics(&diagnostics, project.files());
    };
    let mut observers = (Recorder::new(std::io::sink(), &system, project.entry), limiter);
    let stop = drive(&mut system, LIMITS, &mut observers, |system, _| {
        let drawings = system.environments().filter_map(|(_, environment)| environment.drawing());
        drawings.for_each(|drawing| _ = drawing.render(40, 20, true));
        None
    });
    State::new(&system, &stop, &Prints::default());
}
