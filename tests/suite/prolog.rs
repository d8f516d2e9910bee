//! Belief queries in whole runs, under both engines.

use crate::support::TempProject;

const ENGINES: [&str; 2] = ["--engine=auto", "--engine=scryer"];

#[test]
fn a_belief_named_like_a_builtin_is_false_until_it_is_added() {
    let test = "if B(not name(bob, _)) then print(absent) else print(present)";
    let parent = "plans: create(child, c); c.execute(B(done)); c.updateBB(name(bob, robert));
        if c.B(name(bob, N)) then print(N)";
    let project = TempProject::with_files(&[
        ("parent.2apl", parent),
        ("child.2apl", &format!("plans: {test}; +done")),
        ("declared.2apl", &format!("beliefs: :- dynamic name/2.\nplans: {test}")),
    ]);
    for engine in ENGINES {
        for (file, expected) in [("parent.2apl", "absent\nrobert\n"), ("declared.2apl", "absent\n")]
        {
            let output = project.run_duapl(&["run", file, engine]);
            assert_eq!(output.stdout, expected);
            assert!(!output.stderr.contains("existence_error"), "{output:?}");
        }
    }
}

#[test]
fn a_tested_flag_named_like_a_builtin_is_false() {
    let flags = "beliefs: active :- \\+ abort.
        goals: done
        pgrules: done <- not halt and active | {
            if B(seen or told or debug or trace or maybe) then print(set) else print(unset); +done
        }";
    let call = "beliefs: stop :- halt.\nplans: B(stop)";
    let project = TempProject::with_files(&[("flags.2apl", flags), ("call.2apl", call)]);
    for engine in ENGINES {
        let output = project.run_duapl(&["run", "flags.2apl", engine]);
        assert_eq!(output.stdout, "unset\n");
        assert!(!output.stderr.contains("existence_error"), "{output:?}");
        let output = project.run_duapl(&["run", "call.2apl", engine]);
        assert!(output.stderr.contains("existence_error(procedure,halt/0)"), "{output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn memory_exhaustion_in_a_query_aborts_the_run() {
    let program = "beliefs:
        grow(Lists) :- length(List, 1000000), grow([List|Lists]).
        large :- catch(grow([]), _, fail).
        plans: if B(large) then print(yes) else print(no)";
    // Scryer cannot recover from a failure to grow its trail or its stack.
    let recursion = "beliefs:
        build(0, []) :- !.
        build(N, [N|T]) :- M is N-1, build(M, T).
        large :- build(20000000, _).
        plans: if B(large) then print(yes) else print(no)";
    let project = TempProject::with_files(&[("main.2apl", program), ("list.2apl", recursion)]);
    for (file, engine, expected) in [
        ("main.2apl", ENGINES[0], "resource_error(memory)"),
        ("main.2apl", ENGINES[1], "resource_error(memory)"),
        ("list.2apl", ENGINES[0], "memory"),
    ] {
        let script = r#"ulimit -v 700000; exec "$0" run "$@""#;
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", script, env!("CARGO_BIN_EXE_duapl"), file, engine])
            .current_dir(project.get_path());
        let output = shell.output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected), "{output:?}");
    }
}

#[test]
#[cfg(unix)]
fn large_json_integer_from_an_environment_is_exact() {
    let script = r#"for reply in '1,"protocol":1' 2 '3,"result":18446744073709551617'; do
        read -r request; echo "{\"id\":$reply}"
    done"#;
    let mas = r#"<apaplmas><environment name="w" command="sh environment.sh"/>
        <agent name="a" file="a.2apl"/></apaplmas>"#;
    let project = TempProject::with_files(&[
        ("main.mas", mas),
        ("a.2apl", "plans: @w(count(), N); print(N)"),
        ("environment.sh", script),
    ]);
    let output = project.run_duapl(&["run", "main.mas", "--allow-command"]);
    assert!(output.stdout.ends_with("18446744073709551617\n"), "{output:?}");
}
