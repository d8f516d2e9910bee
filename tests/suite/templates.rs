//! `duapl new`.

use crate::support::{TempProject, run_duapl};

/// Creates a project from `template`, then runs the suggested commands and `duapl check`.
fn check_template(template: &str) {
    let project = TempProject::with_files(&[]);
    let created = project.run_duapl(&["new", "my project", "--template", template]);
    let suggestions: Vec<_> =
        created.stderr.lines().filter_map(|line| line.strip_prefix("  duapl ")).collect();
    assert_eq!((created.status, suggestions.len()), (0, 2), "{created:?}");
    let check = format!("check --deny-warnings {}", suggestions[0].split(' ').nth(1).unwrap());
    for command in suggestions.into_iter().chain([check.as_str()]) {
        let output =
            run_duapl(&project.get_path().join("my project"), &Vec::from_iter(command.split(' ')));
        assert_eq!(output.status, 0, "{command}\n{}{}", output.stdout, output.stderr);
    }
}

#[test]
fn templates_run_and_pass_their_tests() {
    ["agent", "blockworld", "3apl"].into_iter().for_each(check_template);
}

#[test]
#[ignore = "needs Python"]
fn python_template_runs_and_passes_its_tests() {
    check_template("python");
}

#[test]
fn new_rejects_non_empty_directory() {
    let project = TempProject::with_files(&[("work/main.2apl", "mine")]);
    let output = project.run_duapl(&["new", "work"]);
    assert!(output.status == 2 && output.stderr.contains("not empty"), "{output:?}");
    assert_eq!(project.read_file("work/main.2apl"), "mine");
}
