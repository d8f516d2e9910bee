//! Tests of `duapl check`, `duapl completions` and `duapl man`.

use std::path::Path;

use serde_json::Value;

use crate::support::{TempProject, run_duapl};

fn collect_codes(project: &TempProject, arguments: &[&str]) -> Vec<String> {
    let output = project.run_duapl(&[&["check", "--json"], arguments].concat());
    let diagnostics: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    diagnostics.iter().map(|diagnostic| diagnostic["code"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_the_mistake_examples_have_diagnostics() {
    let output = run_duapl(
        Path::new(env!("CARGO_MANIFEST_DIR")),
        &["check", "--json", "examples", "templates"],
    );
    let diagnostics: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    let describe = |diagnostic: &Value| {
        let path = Path::new(diagnostic["file"].as_str().unwrap());
        format!(
            "{}: {}",
            path.strip_prefix("examples/mistakes").unwrap_or(path).display(),
            diagnostic["code"].as_str().unwrap()
        )
    };
    let expected = [
        "misspelt-predicate.2apl: undefined-predicate",
        "unserved-goal.2apl: unserved-goal",
        "wrong-arity.2apl: unhandled-message",
    ];
    assert_eq!(diagnostics.iter().map(describe).collect::<Vec<_>>(), expected);
}

#[test]
fn warnings_fail_only_when_denied_and_not_allowed() {
    let project = TempProject::with_files(&[("a.2apl", "plans: Go();")]);
    let plain = project.run_duapl(&["check", "a.2apl"]);
    assert_eq!((plain.status, plain.stdout.as_str()), (0, ""));
    assert!(plain.stderr.contains("a.2apl:1:8") && plain.stderr.ends_with("0 errors, 1 warning\n"));
    assert_eq!(project.run_duapl(&["check", "--deny-warnings", "a.2apl"]).status, 1);
    assert_eq!(
        project
            .run_duapl(&["check", "--deny-warnings", "--allow", "undefined-update", "a.2apl"])
            .status,
        0
    );
    assert_eq!(project.run_duapl(&["check", "--allow", "undefined", "a.2apl"]).status, 2);
}

#[test]
fn directory_check_reports_a_shared_warning_once() {
    let project = TempProject::with_files(&[
        ("team/a.2apl", "include: lib/shared;"),
        ("team/b.2apl", "include: lib/shared;"),
        ("team/lib/shared.2apl", "plans: Go();"),
        ("team/._a.2apl", "\0"),
        ("empty/notes.txt", ""),
    ]);
    assert_eq!(collect_codes(&project, &["team"]), ["undefined-update"]);
    assert_eq!(project.run_duapl(&["check", "empty"]).status, 2);
}

#[test]
fn file_is_checked_with_its_includer_unless_outside_the_root() {
    let project = TempProject::with_files(&[
        ("a.2apl", "include: lib/shared; beliefupdates: {} Go() {}"),
        ("lib/shared.2apl", "plans: Go();"),
        ("lib/unrelated.2apl", "this is not shared"),
    ]);
    assert_eq!(collect_codes(&project, &["lib/shared.2apl"]), [""; 0]);
    assert_eq!(run_duapl(&project.get_path().join("lib"), &["check", "shared.2apl"]).stderr, "");
    assert_eq!(
        collect_codes(&project, &["--root", "lib", "lib/shared.2apl"]),
        ["undefined-update"]
    );
}

#[test]
fn completions_and_man_pages_list_the_options() {
    let project = TempProject::with_files(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            project.run_duapl(&["completions", shell]).stdout.contains("deny-warnings"),
            "{shell}"
        );
    }
    assert!(project.run_duapl(&["man"]).stdout.contains(r"duapl\-check(1)"));
    assert_eq!(project.run_duapl(&["man", "--output", "man1"]).status, 0);
    assert!(project.read_file("man1/duapl-check.1").contains(r"\-\-deny\-warnings"));
}

#[test]
fn file_is_checked_with_its_transitive_includer() {
    for included in ["a-1.2apl", "é.2apl"] {
        let project = TempProject::with_files(&[
            (included, "plans: B(ready); Go();"),
            ("b.2apl", &format!("include: \"{included}\"")),
            ("c.2apl", "include: b.2apl beliefs: ready."),
            ("d.2apl", "plans: B(ready);"),
        ]);
        assert_eq!(collect_codes(&project, &[included]), ["undefined-update"]);
        assert_eq!(collect_codes(&project, &["."]), ["undefined-update", "undefined-predicate"]);
    }
}

#[test]
fn included_file_is_checked_with_an_includer_in_another_directory() {
    let project = TempProject::with_files(&[
        ("main.2apl", "include: 'lib/moves/walk.2apl'; beliefupdates: {} Go() {}"),
        ("lib/moves/walk.2apl", "plans: Go();"),
        ("team/ada.2apl", "include: '../common/rest.2apl'; beliefupdates: {} Sit() {}"),
        ("common/rest.2apl", "plans: Sit(); Missing();"),
    ]);
    assert_eq!(collect_codes(&project, &["lib/moves/walk.2apl"]), [""; 0]);
    assert_eq!(
        run_duapl(&project.get_path().join("lib/moves"), &["check", "walk.2apl"]).stderr,
        ""
    );
    assert_eq!(collect_codes(&project, &["."]), ["undefined-update"]);
}
