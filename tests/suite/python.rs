//! Environments that use the Python module.

use serde_json::{Value, json};

use crate::support::{CommandOutput, TempProject, run_duapl};

fn run_with_environment(class_body: &str, program: &str) -> CommandOutput {
    let mas = r#"<apaplmas><environment name="w" command="python3 w.py"/><agent name="a" file="a.2apl"/></apaplmas>"#;
    let script = format!(
        "from typing import *\nfrom duapl import *\nclass W(World):\n{class_body}\nW().run()"
    );
    let project =
        TempProject::with_files(&[("m.mas", mas), ("w.py", &script), ("a.2apl", program)]);
    project.run_duapl(&["run", "m.mas", "--allow-command", "--max-cycles", "50"])
}

#[test]
#[ignore = "needs Python"]
fn terms_round_trip_through_python() {
    let class_body =
        "  @action\n  def echo(self, agent, value):\n    print('chatter')\n    return value";
    let deep = format!("{}[a,[b],[]]{}", "s(".repeat(200), ")".repeat(200));
    let program = format!(
        "beliefs: t(['é \"x\"', [], 0.1, -9007199254740993, 1.0e300, f([a|b]), 1-2, {}, {deep}]).
         plans: B(t(T)); @w(echo(T), R); B(T == R); @w(echo(p(X, Y, X)), S); B(S = p(1, 2, Z)); print(Z);",
        "9".repeat(5000)
    );
    let result = run_with_environment(class_body, &program);
    assert_eq!(result.stdout, "[a] 1\n", "{}", result.stderr);
    assert!(result.stderr.contains("[w] chatter"));
}

#[test]
#[ignore = "needs Python"]
fn arguments_that_violate_signature_are_rejected() {
    let class_body = "  @action\n  def go(self, agent: str, way: Literal['up'], far: list[float] | None = None): pass";
    let program = "plans: @w(go(up)); @w(go(up, [1, 0.5])); print(fine), @w(go()), @w(go(down)), @w(go(up, [x])), @w(fly())";
    let result = run_with_environment(class_body, program);
    assert_eq!((result.status, result.stdout.as_str()), (0, "[a] fine\n"), "{}", result.stderr);
    for reason in
        ["the form is `go(way, far)`", "`way` of `go` must be", "`far` of `go`", "no action `fly`"]
    {
        assert!(result.stderr.contains(reason), "{}", result.stderr);
    }
}

#[test]
#[ignore = "needs Python"]
fn exception_aborts_run_with_traceback() {
    let result = run_with_environment("  @action\n  def go(self, agent): 1 / 0", "plans: @w(go())");
    let error = result.stderr.split_once("error[environment]").unwrap().1;
    assert!(result.status == 2 && error.contains("ZeroDivisionError"), "{error}");
}

#[test]
#[ignore = "needs Python"]
fn polling_for_input_does_not_exhaust_round_limit() {
    let class_body = "  polls = 0\n  def poll(self):\n    self.polls += 1\n    if self.polls == 60: self.raise_event('input')\n    return self.polls < 60";
    assert_eq!(
        run_with_environment(class_body, "pcrules: event(E, w) <- true | print(E)").stdout,
        "[a] input\n"
    );
}

#[test]
#[ignore = "needs Python"]
fn lift_example_delivers_all_passengers() {
    for seed in ["0", "1", "2"] {
        let arguments = [
            "run",
            "examples/lift/lift.mas",
            "--allow-command",
            "-q",
            "--state",
            "-",
            "--seed",
            seed,
        ];
        let result = run_duapl(env!("CARGO_MANIFEST_DIR").as_ref(), &arguments);
        let state: Value = serde_json::from_str(&result.stdout).expect(&result.stderr);
        assert_eq!(
            state["environments"]["lift"],
            json!({"delivered": 8, "riding": 0, "waiting": 0})
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn bool_annotation_converts_argument_to_bool() {
    let class_body =
        "  @action\n  def f(self, agent, a: bool, b: list[bool], c: str): return repr((a, b, c))";
    let result = run_with_environment(
        class_body,
        "plans: @w(f(false, [true], true), R); print(R); @w(f(no, [], x))",
    );
    assert!(result.stdout.contains("(False, [True], "), "{}", result.stdout);
    assert!(result.stderr.contains("`a` of `f` must be bool"), "{}", result.stderr);
}

#[test]
#[ignore = "needs Python"]
fn missing_agent_parameter_and_missing_run_call_are_reported() {
    let result = run_with_environment("  @action\n  def go(self): pass", "");
    assert!(result.stderr.contains("`go` lacks its first parameter"), "{}", result.stderr);
    let result = run_with_environment("  def run(self): pass", "");
    assert!(result.stderr.contains("`Garden().run()`"), "{}", result.stderr);
}

#[test]
#[ignore = "needs Python"]
fn events_from_start_and_from_other_threads_are_delivered() {
    let class_body = "  def start(self): self.raise_event('started', 'a')
  @action
  def go(self, agent):
    thread = __import__('threading').Thread(target=self.raise_event, args=['threaded'])
    thread.start(); thread.join()
    self.raise_event('refused')
    raise Refused('no')";
    let result = run_with_environment(
        class_body,
        "plans: @w(go()) pcrules: event(E, w) <- true | print(E) prrules: @w(go()) <- true | skip",
    );
    assert_eq!(result.stdout, "[a] started\n[a] threaded\n", "{}", result.stderr);
}

#[test]
#[ignore = "needs Python"]
fn unsupported_python_version_is_reported_before_any_syntax_error() {
    let script = "import ast, sys
for path in ['python/duapl/__init__.py', 'templates/python/garden.py', 'examples/lift/lift.py']:
    ast.parse(open(path).read(), feature_version=(3, 6))
sys.version_info = (3, 9, 6)
sys.path.insert(0, 'python')
import duapl";
    let mut python = std::process::Command::new("python3");
    let output = python.args(["-Bc", script]).current_dir(crate::support::ROOT).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.starts_with("the module `duapl` needs Python 3.10 or later"), "{message}");
    assert!(message.ends_with("is Python 3.9\n"), "{message}");
}
