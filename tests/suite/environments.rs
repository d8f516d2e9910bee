//! Tests of the built-in environments, through the command line.

use serde_json::{Value, json};

use crate::support::{CommandOutput, TempProject, build_command};

const BLOCKWORLD: &str = r#"<environment name="bw" file="blockworld.jar"/>"#;

/// Creates a system with one agent `a`, whose program is the first of `files`.
fn create_project(environment: &str, files: &[(&str, &str)]) -> TempProject {
    let mas = format!(
        "<apaplmas>\n{environment}\n<agent name=\"a\" file=\"{}\"/>\n</apaplmas>",
        files[0].0
    );
    TempProject::with_files(&[&[("main.mas", mas.as_str())], files].concat())
}

fn run_system(project: &TempProject, options: &[&str]) -> CommandOutput {
    project.run_duapl(&[&["run", "main.mas"], options].concat())
}

fn run_to_final_state(project: &TempProject, options: &[&str]) -> Value {
    let output = run_system(project, &[&["--quiet", "--state", "-"], options].concat());
    assert_eq!(output.status, 0, "{}", output.stderr);
    serde_json::from_str(&output.stdout).unwrap()
}

#[track_caller]
fn assert_command_rejected(output: CommandOutput, fragments: &[&str]) {
    assert_eq!(output.status, 2, "{output:?}");
    fragments
        .iter()
        .for_each(|fragment| assert!(output.stderr.contains(fragment), "{}", output.stderr));
}

#[test]
fn scripted_edits_raise_events_and_extend_the_run() {
    let program =
        "plans: @bw(enter(0,0,red));  pcrules: event(E, Env) <- true | print(got(E, Env))";
    let script = "\u{feff}at(30, bw, remove(1,1)).\r\nat(20, bw, add(stone,1,1)). at(20, bw, add(bomb,9,9)).\n\
                  % in range\nat(40, bw, add(trap,1,1)).";
    let project = create_project(BLOCKWORLD, &[("a.2apl", program), ("edits.pl", script)]);
    let state = run_to_final_state(&project, &["--edits", "edits.pl"]);
    assert_eq!(
        state["agents"]["a"]["prints"],
        json!(["got(wallAt(1, 1), bw)", "got(trapAt(1, 1), bw)"])
    );
    assert_eq!(state["environments"]["bw"]["bombs"], json!([[9, 9]]));
    assert_eq!((&state["stop"], &state["cycles"]), (&json!("idle"), &json!(43)));
}

#[test]
fn invalid_edit_is_reported_at_its_line() {
    let run_with_edits = |script| {
        run_system(
            &create_project(BLOCKWORLD, &[("a.2apl", ""), ("e.pl", script)]),
            &["--edits", "e.pl"],
        )
    };
    assert_command_rejected(
        run_with_edits("\nat(0, bw, remove(1,1))."),
        &["e.pl:2:1", "a round from 1"],
    );
    assert_command_rejected(
        run_with_edits("at(1, yard, remove(1,1))."),
        &["no environment `yard`", "declares `bw`"],
    );
    assert_command_rejected(
        run_with_edits("at(1,bw,add(bomb,1,1)).\nat(2,bw,add(trap,1,1))."),
        &["e.pl:2:1", "there is a bomb"],
    );
}

#[test]
fn action_timeout_counts_refused_attempts() {
    let collect_prints = |timeout: i32| {
        let program = format!(
            "plans: @bw(enter(0,0,red), _, {timeout}); print(entered);
             prrules: @bw(enter(X, Y, C), R, T); Rest <- true | print(gave_up)"
        );
        let project = create_project(
            BLOCKWORLD,
            &[("a.2apl", &program), ("e.pl", "at(5, bw, remove(0,0)).")],
        );
        run_to_final_state(&project, &["--param", "bw.stones=[[0,0]]", "--edits", "e.pl"])["agents"]
            ["a"]["prints"]
            .take()
    };
    assert_eq!([0, 4].map(collect_prints), [json!(["gave_up"]), json!(["gave_up"])]);
    assert_eq!([5, -1].map(collect_prints), [json!(["entered"]), json!(["entered"])]);
}

#[test]
fn results_are_wrapped_by_the_source_or_by_a_parameter() {
    let collect_prints = |included: &str, options: &[&str]| {
        let program =
            "include: b;  plans: @bw(getSenseRange(), R); @bw(getAllPercepts(), P); print([R, P]);";
        let project = create_project(BLOCKWORLD, &[("a.2apl", program), ("b.2apl", included)]);
        run_system(&project, options).stdout
    };
    let (plain, wrapped) = ("[a] [[5],[]]\n", "[a] [[actionresult([5])],[]]\n");
    assert_eq!(collect_prints("// actionresult(X)\nbeliefs: p('actionresult(x)').", &[]), plain);
    assert_eq!(collect_prints("beliefs: p(1). p(actionresult(1)).", &[]), wrapped);
    assert_eq!(
        collect_prints("beliefs: p(actionresult(1)).", &["--param", "bw.results=plain"]),
        plain
    );
    assert_eq!(collect_prints("", &["--param", "bw.results=wrapped"]), wrapped);
}

#[test]
fn java_calls_an_environment_in_3apl() {
    let program = r#"PROGRAM "a" PLANBASE {
        Java("BW", Enter(2, 3, red), _); Java("BW", sensePosition(), [X, Y]); print(at(X, Y));
        Java("BW", east(), [false]); print(never) }"#;
    let state = run_to_final_state(
        &create_project(BLOCKWORLD, &[("a.3apl", program)]),
        &["--max-cycles", "100"],
    );
    assert_eq!(state["agents"]["a"]["prints"], json!(["at(2, 3)"]));
}

#[test]
fn invalid_parameter_is_reported_at_its_source() {
    let declared = "<environment name=\"bw\" file=\"blockworld.jar\">\n<parameter key=\"gridWidth\" value=\"wide\"/></environment>";
    let project = create_project(declared, &[("a.2apl", "")]);
    assert_command_rejected(run_system(&project, &[]), &["main.mas:3:", "`gridWidth` must be"]);
    assert_command_rejected(project.run_duapl(&["check", "main.mas"]), &["main.mas:3:"]);
    assert_command_rejected(
        run_system(&project, &["--param", "bw.gridWidth=-1"]),
        &["--param:1:14"],
    );
    assert_command_rejected(run_system(&project, &["--param", "gridWidth=3"]), &["ENV.KEY=VALUE"]);
    assert_eq!(
        run_to_final_state(&project, &["--param", "bw.gridWidth=3"])["environments"]["bw"]["width"],
        3
    );
    let misspelled = run_system(&project, &["--param", "bw.gridWidth=3", "--param", "bw.bomb=[]"]);
    assert_command_rejected(misspelled, &["did you mean `bombs`?"]);
    let unknown = run_system(&project, &["--param", "bw.gridWidth=3", "--param", "bw.title=x"]);
    assert!(unknown.status == 0 && unknown.stderr.contains("no parameter `title`"), "{unknown:?}");
}

#[test]
fn unknown_jar_warns_in_check_and_fails_in_run() {
    let jar = r#"<environment name="e" file="env.jar"/>"#;
    let project = create_project(jar, &[("a.2apl", "plans: @e(say(hi));")]);
    assert_command_rejected(
        run_system(&project, &[]),
        &["no built-in environment for `env.jar`", "command="],
    );
    let checked = project.run_duapl(&["check", "main.mas"]);
    assert!(
        checked.status == 0 && checked.stderr.contains("warning[unknown-environment]"),
        "{checked:?}"
    );
    let program = "pcrules: event(name(N), e) <- true | { @e(square(12), S); print([N, S]); }";
    assert_eq!(
        run_system(&create_project(jar, &[("a.2apl", program)]), &[]).stdout,
        "[a] [a,144]\n"
    );
}

#[test]
fn wumpus_cave_is_loaded_from_a_file() {
    let program = "plans: @env(move(right)); @env(gripper(grab)); @env(perceive(), P); print(P);";
    let files = [
        ("a.2apl", program),
        ("cave.txt", "dimensions 3 1\ngold 1 0\npit 2 0"),
        ("bad.txt", "dimensions 3 1\npit 3 0"),
    ];
    let project = create_project(r#"<environment name="env" file="WumpusEnv.jar"/>"#, &files);
    let state = run_to_final_state(&project, &["--param", "env.world=cave.txt"]);
    assert_eq!(state["agents"]["a"]["prints"], json!(["[yes,no,no,no]"]));
    assert_eq!(
        state["environments"]["env"]["agents"]["a"],
        json!({"position": [1, 0], "dead": false, "gold": true})
    );
    assert_command_rejected(
        run_system(&project, &["--param", "env.world=bad.txt"]),
        &["bad.txt:2:1", "outside the 3 by 1 grid"],
    );
    assert_command_rejected(
        run_system(&project, &["--param", "env.world=none.txt"]),
        &["no such file"],
    );
    let wrong_format = run_system(&project, &["--param", "env.world=a.2apl"]);
    assert!(!wrong_format.stderr.contains("gripper"), "{wrong_format:?}");
    assert_command_rejected(wrong_format, &["--param:1:11", "starts with `dimensions W H`"]);
    let five_agents =
        TempProject::with_files(&[("main.mas", "a : a.2apl 5 @WumpusEnv"), ("a.2apl", "")]);
    assert_command_rejected(run_system(&five_agents, &[]), &["main.mas:1:1", "at most 4 agents"]);
}

#[test]
fn watch_draws_each_change() {
    let project =
        create_project(BLOCKWORLD, &[("a.2apl", "plans: @bw(enter(0,0,red)); skip; @bw(east());")]);
    let output = run_system(
        &project,
        &["--watch", "--param", "bw.gridWidth=2", "--param", "bw.gridHeight=1"],
    );
    let frames = "bw, round 1\n  0 1\n0 A .\nA (0,0) a\nbw, round 3\n  0 1\n0 . A\nA (1,0) a\n";
    assert!(output.stderr.starts_with(frames), "{}", output.stderr);
    assert_command_rejected(
        run_system(&project, &["--watch", "--speed", "0"]),
        &["at least 0.001"],
    );
    assert_command_rejected(
        project.run_duapl(&["run", "a.2apl", "--watch"]),
        &["provides a drawing"],
    );
}

const FETCH_BOMB_PROGRAM: &str = "plans: @bw(enter(0,0,red));
    pcrules: event(bombAt(1, 0), bw) <- true | { @bw(east()); @bw(pickup()); +fetched; }";

#[test]
fn every_command_accepts_parameters_and_edits() {
    let test = "format = 1\n[[test]]\nname = 't'\nfinally = 'fetched'\nworld.bw.width = 3";
    let project = create_project(
        BLOCKWORLD,
        &[
            ("a.2apl", FETCH_BOMB_PROGRAM),
            ("e.pl", "at(3, bw, add(bomb,1,0))."),
            ("main.test.toml", test),
            ("typed", ":reload\n:run\n:world\n:goto 3\n:world\n"),
        ],
    );
    let run_command = |arguments: &str| {
        let options = " --edits e.pl --param bw.gridWidth=3 --param bw.gridHeight=1";
        let words = arguments.to_owned() + options;
        let input = std::fs::File::open(project.get_path().join("typed")).unwrap();
        let mut command = build_command(project.get_path(), &Vec::from_iter(words.split(' ')));
        let output = command.stdin(input).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(run_command("query main.mas --run fetched"), "true\n");
    assert!(run_command("test").contains("1 passed"));
    let (compared, shown) = (run_command("compare main.mas --json"), run_command("repl main.mas"));
    assert!(compared.contains("fetched"), "{compared}");
    let grids = Vec::from_iter(shown.lines().filter(|line| line.starts_with("0 ")));
    assert_eq!(grids, ["0 . A .", "0 A * ."], "{shown}");
}

#[test]
fn test_file_configures_an_environment_and_asserts_its_state() {
    let run_test = |test: &str| {
        let test = format!(
            "format = 1\nparameters.bw = {{ gridWidth = 2, traps = [[0, 5]] }}\n[[test]]\nname = 't'\n{test}"
        );
        let environments = format!(r#"<environment name="other" file="other.jar"/>{BLOCKWORLD}"#);
        let test = test + "\nenvironment.other = []";
        let output = create_project(
            &environments,
            &[("a.2apl", FETCH_BOMB_PROGRAM), ("main.test.toml", &test)],
        )
        .run_duapl(&["test"]);
        (output.status, output.stdout)
    };
    let edit = "edits = [{ round = 9, environment = 'bw', edit = 'add(bomb, 1, 0)' }]";
    let assert_result = |status, test: &str, expected: &str| {
        let (actual, stdout) = run_test(test);
        assert!(actual == status && stdout.contains(expected), "{stdout}");
    };
    let assertion = "world.bw = { width = 4, traps = [[0, 5]], bombs = [], agents.a.bomb = true }";
    assert_result(0, &format!("{edit}\nparameters.bw.gridWidth = '4'\n{assertion}"), "1 passed");
    assert_result(1, "world.bw.agents.a.position = [1, 0]", "`agents.a.position` of `bw` is [0,0]");
    assert_result(1, "world.bw.agents = {}", "`agents` of `bw` is {");
    assert_result(1, "world.bw.bomb = []", "the state of `bw` has no `bomb`");
    assert_result(2, "world.yard.bombs = []", "there is no environment `yard`");
    assert_result(2, "parameters.bw.senseRange = -1\nfinally = 'true'", "main.test.toml:5:15");
    assert_result(2, &format!("{edit}\nrounds = 5\nfinally = 'true'"), "after the last round");
}
