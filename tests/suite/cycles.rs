//! Cycle files, presets, and the warnings about missing steps.

use duapl::cycle::Cycle;
use duapl::diagnostic::SourceMap;
use duapl::internal::diagnostic::FileId;

use crate::support::TempProject;

const TWO_PLAN_PROGRAM: &str =
    r#"PROGRAM "pair" PLANBASE { print(a1); print(a2), print(b1); print(b2) }"#;
const NEWEST_FIRST_CYCLE: &str = "[[step]]\ndo = \"execute\"\nlimit = 1\nselect = \"last\"\n";

#[test]
fn cycle_round_trips_through_toml() {
    let every_option = r#"
        name = 'say "hi"'
        step = [
            { do = "pg-rules", limit = 0x10, select = "last", per-rule = "all" },
            { do = "execute", limit = "all", actions = 1_000 },
            { do = "pr-rules", select = "round-robin", by = "rule", plans = "stuck" },
        ]"#;
    let custom = Cycle::parse(FileId(0), every_option, "stem").unwrap();
    assert_eq!((custom.name.as_str(), custom.steps[0].limit), ("say \"hi\"", 16));
    for cycle in Cycle::presets().iter().chain([&custom]) {
        let reparsed = Cycle::parse(FileId(0), &cycle.to_toml(), "").unwrap();
        assert_eq!(format!("{reparsed:?}"), format!("{cycle:?}"));
    }
}

#[test]
fn cycle_file_accepts_bom_and_crlf_and_defaults_name_to_stem() {
    let text = format!("\u{feff}{}", NEWEST_FIRST_CYCLE.replace('\n', "\r\n"));
    assert_eq!(Cycle::parse(FileId(0), &text, "newest").unwrap().name, "newest");
}

#[test]
fn cycle_file_errors_have_spans() {
    let texts = [
        "step = [{ do = execute }]",
        "",
        "format = 2\nphases = 3",
        "name = 3\nsteps = []\n[step]\ndo = \"execute\"",
        "step = [\"execute\", { limit = 1 }, { do = \"Execute\" }, { do = 1 }]",
        "[[step]]\ndo = \"execute\"\nlimit = -1\nactions = 1.5\nby = \"rule\"\nselect = \"random\"",
        "step = [{ do = \"goal-rules\", limit = 1 },\n{ do = \"events\", select = \"round-robin\" }]",
    ];
    let mut rendered = String::new();
    for text in texts {
        let mut files = SourceMap::default();
        for error in Cycle::parse(files.add("own.toml", text), text, "own").unwrap_err() {
            rendered += &(error.render(&files, false) + "\n\n");
        }
    }
    insta::assert_snapshot!(rendered);
}

#[test]
fn unknown_preset_error_lists_presets() {
    let output = TempProject::with_files(&[("a.3apl", TWO_PLAN_PROGRAM)])
        .run_duapl(&["run", "a.3apl", "--cycle", "fast"]);
    assert_eq!((output.status, output.stdout.as_str()), (2, ""));
    assert!(
        output.stderr.contains("`2apl`, `3apl`, `one-at-a-time`, `events-first`"),
        "{output:?}"
    );
}

#[test]
fn cycle_path_is_relative_to_mas_file_and_overridden_by_option() {
    let mas = r#"<apaplmas><agent name="p" file="a.3apl" cycle="newest.toml"/></apaplmas>"#;
    let project = TempProject::with_files(&[
        ("s/a.3apl", TWO_PLAN_PROGRAM),
        ("s/newest.toml", NEWEST_FIRST_CYCLE),
        ("s/m.mas", mas),
    ]);
    assert_eq!(project.run_duapl(&["run", "s/m.mas"]).stdout, "[p] b1\n[p] b2\n[p] a1\n[p] a2\n");
    let overridden = project.run_duapl(&["run", "s/m.mas", "--cycle", "2apl"]);
    assert_eq!(overridden.stdout, "[p] a1\n[p] b1\n[p] a2\n[p] b2\n");
}

#[test]
fn missing_step_warns_only_if_program_needs_it() {
    let list_missing_steps = |program: &str| {
        let project =
            TempProject::with_files(&[("a.2apl", program), ("newest.toml", NEWEST_FIRST_CYCLE)]);
        let output = project.run_duapl(&["run", "a.2apl", "--cycle", "newest.toml"]);
        assert_eq!(output.status, 0, "{output:?}");
        let steps = output.stderr.split("[missing-step]: the cycle `newest` has no `").skip(1);
        steps.map(|rest| rest.split('`').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(list_missing_steps("plans: skip;"), [""; 0]);
    assert_eq!(list_missing_steps("goals: g pgrules: g <- true | { skip; }"), ["pg-rules"]);
    let sender = "plans: send(main, inform, a); send(main, inform, b);";
    assert_eq!(list_missing_steps(sender), ["messages"]);
    let rule = "pcrules: message(_, _, _, _, _) <- true | { skip; }";
    assert_eq!(list_missing_steps(&format!("{sender} {rule}")), ["messages"]);
}
