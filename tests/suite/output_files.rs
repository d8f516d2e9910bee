//! No output option replaces an input or another output.

use crate::support::TempProject;

const TEST_FILE: &str = "format = 1\n[[test]]\nname = 'it'\nfinally = 'true'";
const WUMPUS_MAS: &str = r#"<apaplmas>
  <environment name="w" file="WumpusEnv.jar"><parameter key="world" value="cave.txt"/></environment>
  <agent name="a" file="a.2apl"/>
</apaplmas>"#;

#[track_caller]
fn assert_path_rejected(project: &TempProject, arguments: &[&str], path: &str) {
    let expected = project.read_file(path);
    let output = project.run_duapl(&[arguments, &[path]].concat());
    assert!(output.status == 2 && output.stderr.contains("would be lost"), "{path}: {output:?}");
    assert_eq!(project.read_file(path), expected);
}

#[test]
fn every_output_option_rejects_inputs_by_role_and_by_extension() {
    let project = TempProject::with_files(&[
        ("main.mas", WUMPUS_MAS),
        ("a.2apl", "plans: skip"),
        ("main.test.toml", TEST_FILE),
        ("cave.txt", "dimensions 4 4\n"),
        ("edits.txt", "% none\n"),
        ("unused.3APL", "x"),
        ("cycle.toml", "x"),
        ("world.py", "x"),
    ]);
    let mut paths = vec!["main.mas", "a.2apl", "main.test.toml", "cave.txt", "edits.txt"];
    paths.extend(["unused.3APL", "cycle.toml", "world.py", "hard_link"]);
    std::fs::hard_link(project.get_path().join("cave.txt"), project.get_path().join("hard_link"))
        .unwrap();
    #[cfg(unix)]
    for (target, link) in [("edits.txt", "link_to_input"), ("unused.3APL", "link_to_program")] {
        std::os::unix::fs::symlink(target, project.get_path().join(link)).unwrap();
        paths.push(link);
    }
    for [command, file, option] in [
        ["run", "main.mas", "--state"],
        ["run", "main.mas", "--trace"],
        ["compare", "main.mas", "--html"],
        ["inspect", "main.mas", "--html"],
        ["test", ".", "--junit"],
    ] {
        for path in &paths {
            assert_path_rejected(&project, &[command, file, "--edits=edits.txt", option], path);
        }
    }
}

#[test]
#[cfg(unix)]
fn files_near_an_environment_command_are_replaced_only_if_duapl_wrote_them() {
    let system = r#"<apaplmas>
      <environment name="w" command="python3 ../worlds/world"/><agent name="a" file="a.2apl"/>
    </apaplmas>"#;
    let project = TempProject::with_files(&[
        ("app/main.mas", system),
        ("app/main.test.toml", TEST_FILE),
        ("app/a.2apl", "plans: skip"),
        ("app/settings.json", "{}"),
        ("worlds/world", "from duapl import World\nWorld().run()"),
        ("worlds/data/map.json", "[]"),
    ]);
    for [command, file, option] in [
        ["run", "app/main.mas", "--state"],
        ["run", "app/main.mas", "--trace"],
        ["compare", "app/main.mas", "--html"],
        ["inspect", "app/main.mas", "--html"],
        ["test", "app", "--junit"],
    ] {
        let arguments = [command, file, "--allow-command", option];
        for path in ["app/settings.json", "worlds/world", "worlds/data/map.json"] {
            assert_path_rejected(&project, &arguments, path);
        }
        for _ in 0..2 {
            let output = project.run_duapl(&[&arguments[..], &["app/output"]].concat());
            assert_eq!(output.status, 0, "{output:?}");
        }
    }
}

#[test]
#[cfg(unix)]
fn two_outputs_cannot_name_one_file() {
    let project = TempProject::with_files(&[("a.2apl", "plans: skip"), ("sub/keep", "")]);
    std::os::unix::fs::symlink("out", project.get_path().join("dangling")).unwrap();
    std::os::unix::fs::symlink(".", project.get_path().join("here")).unwrap();
    for path in ["out", "./out", "sub/../out", "here/out", "dangling"] {
        let output = project.run_duapl(&["run", "a.2apl", "--state=out", "--trace", path]);
        assert!(output.status == 2 && output.stderr.contains("two output"), "{output:?}");
        assert!(!project.get_path().join("out").exists());
    }
}

#[test]
#[cfg(unix)]
fn man_pages_do_not_replace_a_program_through_a_link() {
    let project = TempProject::with_files(&[("a.2apl", "plans: skip")]);
    std::os::unix::fs::symlink("a.2apl", project.get_path().join("duapl-run.1")).unwrap();
    assert_eq!(project.run_duapl(&["man", "--output=."]).status, 2);
    assert_eq!(project.read_file("a.2apl"), "plans: skip");
}
