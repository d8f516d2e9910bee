//! The output of a run is byte-identical for any thread count.

use crate::support::TempProject;

const MAS: &str = r#"<apaplmas>
  <environment name="blockworld" file="blockworld.jar"/>
  <agent name="early" file="thinker.2apl" count="25"/>
  <agent name="walker" file="walker.2apl" count="3"/>
  <agent name="late" file="thinker.2apl" count="25"/>
</apaplmas>"#;

/// Uses random numbers, recursion in Scryer over dynamic facts, `wait`, `print` and `send`.
const RECURSIVE_AGENT: &str = "
beliefs:
  link(0, 1).
  far(X, Z) :- link(X, Y), !, far(Y, Z).
  far(X, X).
plans: grow(1)
pcrules:
  grow(6) <- far(0, Z) | { print(reached(Z)); send(walker2, inform, Z) }
  grow(N) <- is(D, floor(random(3)) + 1) and far(0, Z) | { +link(Z, Z + D); wait D rounds; grow(N + 1) }
  message(From, inform, _, _, Z) <- true | { +echo(From, Z) }
";

const BLOCKWORLD_AGENT: &str = "
plans: { B(is(X, floor(random(9)))); @blockworld(enter(X, 1, red), R); @blockworld(south(), S) }
pcrules:
  message(From, inform, _, _, Z) <- true | { @blockworld(sensePosition(), P); print(P); send(From, inform, Z) }
";

#[test]
fn output_state_and_trace_are_the_same_on_any_number_of_threads() {
    let project = TempProject::with_files(&[
        ("main.mas", MAS),
        ("thinker.2apl", RECURSIVE_AGENT),
        ("walker.2apl", BLOCKWORLD_AGENT),
    ]);
    let run_on_threads = |threads: &str| {
        let result = project.run_duapl(&[
            "run",
            "main.mas",
            threads,
            "--state=state.json",
            "--trace=run.jsonl",
        ]);
        assert_eq!(result.status, 0, "{result:?}");
        [
            result.stdout,
            result.stderr,
            project.read_file("state.json"),
            project.read_file("run.jsonl"),
        ]
    };
    let expected = run_on_threads("--threads=1");
    assert_eq!(expected[0].matches("reached").count(), 50, "{}", expected[1]);
    assert!(expected == run_on_threads("--threads=2") && expected == run_on_threads("--threads=5"));
}

/// Every agent changes its state in each round. Those for which `fails/1` holds exceed the
/// inference limit after 20 steps.
const COUNTER: &str = "
goals: unreachable
plans: count(0)
pcrules:
  count(20) <- my_name(Me) and fails(Me) | { B(between(1, 100000, X) and X < 0) }
  count(N) <- is(R, floor(random(100))) | { [ +drew(N, R); print(N); send(a7, inform, N) ]; count(N + 1) }
  message(From, _, _, _, N) <- true | { +heard(From, N) }
";

#[test]
fn aborted_run_is_the_same_on_any_number_of_threads() {
    let mas = r#"<apaplmas><agent name="a" file="a.2apl" count="8"/></apaplmas>"#;
    for failing in ["fails(a2).", "fails(_)."] {
        let program = format!("beliefs: {failing}{COUNTER}");
        let project = TempProject::with_files(&[("main.mas", mas), ("a.2apl", &program)]);
        let run_on_threads = |threads: &str, outputs: &[&str]| {
            let arguments = ["run", "main.mas", "--max-inferences=50000", threads];
            let result = project.run_duapl(&[&arguments, outputs].concat());
            assert!(result.status == 2 && result.stderr.contains("unreachable"), "{result:?}");
            let files =
                outputs.iter().map(|option| project.read_file(option.split_once('=').unwrap().1));
            Vec::from_iter([result.stdout, result.stderr].into_iter().chain(files))
        };
        for outputs in [&[][..], &["--state=state.json"], &["--trace=run.jsonl"]] {
            let expected = run_on_threads("--threads=1", outputs);
            assert_eq!(run_on_threads("--threads=2", outputs), expected);
            assert_eq!(run_on_threads("--threads=5", outputs), expected);
        }
    }
}
