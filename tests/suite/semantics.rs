//! Edge cases of 2APL that the conformance cases omit.

use crate::support::TempProject;

/// Runs `program` for at most 300 rounds, and returns its printed lines, joined by spaces.
#[track_caller]
fn run_and_collect_prints(program: &str) -> String {
    let project = TempProject::with_files(&[("main.2apl", program)]);
    let output = project.run_duapl(&["run", "main.2apl", "--max-cycles", "300"]);
    assert_eq!(output.status, 0, "{}", output.stderr);
    Vec::from_iter(output.stdout.lines()).join(" ")
}

#[test]
fn repeated_repairs_do_not_nest_captured_plans() {
    let program = "
        beliefs: n(0).
        plans: wait; if B(true) then print(a) else print(b); print(c)
        prrules:
          wait; if B(true) then Yes else No; Rest <- n(N) and N < 60 |
            { [ -n(N); +n(N + 1) ]; wait; if B(true) then Yes else No; [ Rest ] }
          wait <- true | skip";
    assert_eq!(run_and_collect_prints(program), "a c");
}

#[test]
fn repair_of_atomic_block_flattens_nested_blocks() {
    let program = "
        plans: [ wait; [ print(a1); print(a2) ] ], { skip; skip; print(b1); print(b2) }
        prrules: wait <- true | skip";
    assert_eq!(run_and_collect_prints(program), "a1 b1 a2 b2");
}

#[test]
fn plan_test_in_atomic_block_matches_atomicplan() {
    let program = "plans: [ if P(atomicplan) then print(a); if P(ifplan) then print(b) ]";
    assert_eq!(run_and_collect_prints(program), "a");
}

#[test]
fn period_before_whitespace_is_not_module_prefix() {
    let program = "
        plans:
          start.
          B(true); print(a); skip. adopta(g); print(b)
        pcrules: start <- true | print(started)";
    assert_eq!(run_and_collect_prints(program), "started a b");
}

#[test]
fn step_with_arithmetic_error_can_be_repaired() {
    let program = "
        plans: B(N = 0); share(1 + 1, [6 / N]); print(1 / N); print(last)
        prrules:
          share(People, [Cost]) <- true | print(People - Cost)
          print(_); Rest <- true | { print(unknown); Rest }";
    assert_eq!(run_and_collect_prints(program), "2-6/0 unknown last");
}
