//! `duapl test`.

use std::path::Path;

use crate::support::{CommandOutput, TempProject, run_duapl};

const WAITER_PROGRAM: &str = "beliefs: open. stock(tea). stock(milk).
plans: print(ready)
pcrules:
  message(Guest, request, _, _, Drink) <- stock(Drink) |
    { @bar(pour(Drink), Cup); +served(Cup); send(Guest, inform, Cup) }
  event(closing, bar) <- true | shut()
  event(spilt(Drink), bar) <- true | -stock(Drink)
  shut() <- true | -open
prrules:
  @bar(pour(Drink), Cup); Rest <- true | { +retried; @bar(pour(Drink), Cup); Rest }
";

const ORDER: &str =
    "messages = [{ round = 3, from = 'ann', performative = 'request', content = 'tea' }]";

fn create_project(program: &str, test: &str) -> TempProject {
    let file = format!("format = 1\n[[test]]\nname = \"it's fine\"\n{test}");
    TempProject::with_files(&[("a.2apl", program), ("a.test.toml", &file)])
}

fn run_test(program: &str, test: &str) -> CommandOutput {
    create_project(program, test).run_duapl(&["test"])
}

#[track_caller]
fn assert_test_passes(program: &str, test: &str) {
    let output = run_test(program, test);
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
}

#[track_caller]
fn assert_test_result(status: i32, program: &str, test: &str, expected: &str) {
    let output = run_test(program, test);
    assert!(
        output.status == status && output.stdout.contains(expected),
        "{}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn conditions_have_no_side_effects_on_the_run() {
    let program = "beliefs: calm. lucky :- _ is rand, assertz(spoilt).
        plans: { skip; B(X is rand); print(X); if B(spoilt) then print(spoilt) }";
    let expected = create_project(program, "").run_duapl(&["run", "a.2apl"]).stdout;
    assert_test_passes(
        program,
        &format!("always = ['lucky', '_ is rand']\noutput = ['{}']", expected.trim()),
    );
}

#[test]
fn every_example_has_a_passing_test_file() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output = run_duapl(root, &["test", "examples"]);
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    for entry in root.join("examples").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            assert!(
                !duapl::internal::testing::find_test_files(&path).unwrap().is_empty(),
                "{path:?} has no test"
            );
        } else if path.extension().is_some_and(|extension| {
            extension == "2apl" || extension == "3apl" || extension == "mas"
        }) {
            assert!(path.with_extension("test.toml").exists(), "{path:?} has no test");
        }
    }
}

#[test]
fn finally_checks_the_final_state() {
    assert_test_passes(
        "goals: g plans: { +a; -a; +b }",
        "finally = ['b', 'not a', '\\+ a', 'B(b) & G(g)']",
    );
    assert_test_result(1, "plans: { +a; -a }", "finally = 'a'", "false after round 3");
}

#[test]
fn finally_requires_termination_or_round_limit() {
    let endless = "plans: { +a; while B(true) do skip }";
    assert_test_result(1, endless, "finally = 'a'", "still busy after 10000 rounds");
    assert_test_passes(endless, "rounds = 5\nfinally = 'a'");
    assert_test_passes(endless, "within.1 = 'a'");
}

#[test]
fn always_and_never_detect_transient_state_within_a_round() {
    let program = "plans: { skip; +lit(hall) }, { skip; -lit(hall) }";
    assert_test_result(1, program, "never = 'lit(Room)'", "true in round 2, Room = hall");
    assert_test_result(1, program, "always = 'not lit(_)'", "false in round 2");
    assert_test_result(1, "plans: +a", "always = 'a'", "false at the start");
    assert_test_passes("beliefs: a. plans: [ -a; +a ]", "always = 'a'");
}

#[test]
fn within_fails_after_its_deadline_round() {
    assert_test_passes("plans: { skip; +a; -a }", "within.2 = 'a'");
    assert_test_result(1, "plans: { skip; +a }", "within.1 = 'a'", "should hold by round 1");
    assert_test_result(1, "plans: B(a)", "within.50 = 'a'", "should hold by round 50");
}

#[test]
fn output_must_match_printed_lines_exactly() {
    let program = "plans: { print(a); print('b c') }";
    assert_test_passes(
        program,
        "output = ['a', 'b c']\nfinally = 'printed b c'\nnever = 'printed b'",
    );
    assert_test_result(1, program, "output = ['a']", "expected no more lines");
    assert_test_result(1, program, "output = ['a', 'b']", "round 2 printed \"b c\"");
    assert_test_result(1, program, "output = ['a', 'b c', 'd']", "not printed");
}

#[test]
fn vacuous_or_throwing_condition_fails() {
    assert_test_result(1, WAITER_PROGRAM, "never = 'sevred(_)'", "did you mean `served/1`?");
    assert_test_result(1, WAITER_PROGRAM, "never = 'served(_, _)'", "no predicate `served/2`");
    assert_test_result(1, WAITER_PROGRAM, "never = 'X > 1'", "instantiation_error");
}

#[test]
fn initial_beliefs_apply_before_goal_achievement_check() {
    let program =
        "beliefs: p(1). p(2). q. goals: done pgrules: done <- true | { print(work); +done }";
    assert_test_passes(
        program,
        "beliefs = ['done :- q', 'r(1)']\nwithout = 'p(_)'\noutput = []\nalways = 'r(1) and not p(_)'",
    );
}

#[test]
fn event_arrives_in_its_round_after_idle_rounds() {
    let event = "events = [{ round = 40, environment = 'bar', event = 'closing' }]";
    assert_test_passes(WAITER_PROGRAM, &format!("{event}\nwithin.42 = 'not open'"));
    assert_test_result(
        1,
        WAITER_PROGRAM,
        &format!("{event}\nwithin.41 = 'not open'"),
        "by round 41",
    );
}

#[test]
fn mock_environment_returns_results_refuses_and_raises_events() {
    let script = "environment.bar = [
        { action = 'pour(_)', agent = 'other', result = 'wrong' },
        { action = 'pour(_)', refuse = 'the tap is stuck', times = 1 },
        { action = 'pour(D)', result = 'cup(D)', events = 'spilt(D)' }]";
    let finally = "finally = ['retried', 'served(cup(tea))', 'not stock(tea)', 'sent ann, inform, cup(_)', 'performed pour(tea)']";
    assert_test_passes(
        WAITER_PROGRAM,
        &format!(
            "{ORDER}\n{script}\n{finally}\nnever = ['performed pour(milk)', 'sent bob, _, _']"
        ),
    );
    assert_test_result(
        1,
        WAITER_PROGRAM,
        &format!("{ORDER}\nenvironment.bar = []\nfinally = 'open'"),
        "no response for `pour(tea)`",
    );
}

#[test]
fn test_file_terms_accept_empty_argument_lists() {
    let test = "environment.w = [{ action = 'north()' }]\nfinally = 'performed north()'";
    assert_test_passes("plans: @w(north(), _)", test);
}

#[test]
fn mock_replaces_declared_environment_only_for_attached_agents() {
    let test = "format = 1\nenvironment.world = [{ action = '_' }]
        [[test]]\nname = 't'\nagent = 'a'\nfinally = ['acted', 'b: not acted']\noutput = ['[a] hi']";
    let project = TempProject::with_files(&[
        ("s.mas", "a : p.2apl @world\nb : p.2apl"),
        ("p.2apl", "plans: { @world(go(), _); +acted; print(hi) }"),
        ("s.test.toml", test),
    ]);
    let output = project.run_duapl(&["test"]);
    assert_eq!(output.status, 0, "{}", output.stdout);
}

#[test]
fn failure_prints_command_that_reproduces_it() {
    let program = "plans: { B(X is int(random(5))); +drew(X) }";
    let test = "format = 1\n[[test]]\nname = \"-it's $fine\"\ncycles = ['c.toml']\nseeds = 100\nnever = 'drew(3)'
        [[test]]\nname = 'other'\nfinally = 'drew(_)'";
    let project = TempProject::with_files(&[
        ("my tests/a.2apl", program),
        ("my tests/a.test.toml", test),
        ("my tests/c.toml", "step = [{ do = 'execute' }]"),
    ]);
    let first = project.run_duapl(&["test", "--max-inferences", "999"]);
    let command = first.stdout.lines().find_map(|line| line.strip_prefix("  duapl ")).unwrap();
    assert!(command.ends_with("--max-inferences 999"), "{command}");
    let arguments = shlex::split(command).unwrap();
    let rerun = project.run_duapl(&Vec::from_iter(arguments.iter().map(String::as_str)));
    assert_eq!((first.status, rerun.status), (1, 1), "{rerun:?}");
    assert!(
        rerun.stdout.contains("believes drew(3)")
            && rerun.stdout.contains("0 passed; 1 failed; 1 filtered out"),
        "{}",
        rerun.stdout
    );
}

#[test]
fn failure_report_matches_snapshot() {
    let script = "environment.bar = [{ action = 'pour(_)', result = 'nothing' }]";
    insta::assert_snapshot!(
        run_test(WAITER_PROGRAM, &format!("{ORDER}\n{script}\nfinally = 'served(cup(tea))'"))
            .stdout
    );
}

#[test]
fn coverage_lists_the_rules_that_fired_in_no_test() {
    let tests = format!(
        "{ORDER}\nenvironment.bar = [{{ action = '_', result = 'c' }}]\nfinally = 'served(c)'
        [[test]]\nname = 'closes'\nevents = [{{ environment = 'bar', event = 'closing' }}]\nfinally = 'not open'"
    );
    let stdout = create_project(WAITER_PROGRAM, &tests).run_duapl(&["test", "--coverage"]).stdout;
    let listed = Vec::from_iter(
        stdout.lines().filter_map(|line| line.split_once(" never fired")).map(|parts| parts.0),
    );
    assert_eq!(listed, ["  a.2apl:7:3: this PC-rule", "  a.2apl:10:3: this PR-rule"], "{stdout}");
    assert!(stdout.contains("3 of 5 rules fired"), "{stdout}");
}

#[test]
fn junit_is_well_formed_and_counts_failures_and_errors() {
    let tests = "finally = 'a'\n[[test]]\nname = \"<&\\\"\\u0001\\uFFFF>\"\nnever = 'a'\n[[test]]\nname = 'c'\nprogram = 'gone.2apl'\nfinally = 'a'";
    let project = create_project("plans: +a", tests);
    assert_eq!(project.run_duapl(&["test", "--junit", "r.xml"]).status, 2);
    let text = project.read_file("r.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let totals = ["tests", "failures", "errors"]
        .map(|name| document.root_element().attribute(name).unwrap());
    assert_eq!(totals, ["3", "1", "1"]);
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(failure.parent().unwrap().attribute("name"), Some("<&\">"));
    assert!(
        failure.text().unwrap().starts_with("error[expectation]: this condition should never hold")
    );
}

#[test]
fn junit_class_name_has_directories_as_package_and_file_stem_as_class() {
    let test = "format = 1\nprogram = 'p.2apl'\n[[test]]\nname = 't'\nfinally = 'a'";
    let project = TempProject::with_files(&[
        ("x/v1.2/front.door.test.toml", test),
        ("x/v1.2/p.2apl", "plans: +a"),
    ]);
    assert_eq!(project.run_duapl(&["test", "--junit", "r.xml"]).status, 0);
    assert!(project.read_file("r.xml").contains(r#"classname="x.v1_2.front_door""#));
}

#[test]
fn missing_or_unloadable_tests_exit_with_status_2() {
    let empty = TempProject::with_files(&[("a.2apl", "plans: +a"), (".hidden/a.test.toml", "")]);
    for arguments in [&["test"][..], &["test", "a.2apl"], &["test", "missing"]] {
        assert_eq!(empty.run_duapl(arguments).status, 2);
    }
    assert_eq!(
        create_project("plans: +a", "finally = 'a'").run_duapl(&["test", "--name", "other"]).status,
        2
    );
    assert_eq!(
        TempProject::with_files(&[("a.test.toml", "format = 1")]).run_duapl(&["test"]).status,
        2
    );
    assert_test_result(2, "plans: +a;; +", "never = 'a'", "a.2apl:1:");
}

#[test]
fn test_file_errors_have_line_and_column() {
    for (test, location, expected) in [
        ("finaly = 'open'", "4:1", "unknown field `finaly`"),
        ("finally = 3", "4:11", "a string, or a list of strings"),
        ("", "3:8", "has no expectations"),
        ("finally = ['open', 'stock(tea) adn open']", "4:32", "expected"),
        ("finally = 'bob: open'", "4:12", "no agent `bob`"),
        ("finally = 'sent ann, tea'", "4:17", "a receiver, a performative and a content"),
        ("within.soon = 'open'", "4:8", "not a number of rounds"),
        ("finally = 'open'\nseeds = []", "5:9", "at least one seed"),
        ("finally = 'open'\ncycles = '4apl'", "5:10", "no cycle `4apl`"),
        ("finally = 'open'\nwithout = 'stock(gin)'", "5:12", "no such fact"),
        ("finally = 'open'\nbeliefs = 'X'", "5:12", "a fact or a rule"),
        ("finally = 'open'\nprogram = 'b.2apl'", "5:11", "cannot read"),
        ("finally = 'open'\n[[test]]\nname = \"it's fine\"", "6:8", "an earlier test"),
        (&format!("finally = 'open'\nrounds = 2\n{ORDER}"), "6:77", "after the last round"),
    ] {
        let output = run_test(WAITER_PROGRAM, test);
        let is_reported = output.stdout.contains(&format!("a.test.toml:{location}\n"))
            && output.stdout.contains(expected);
        assert!(output.status == 2 && is_reported, "{test}\n{}", output.stdout);
    }
}

#[test]
fn newer_format_is_reported_before_unknown_keys() {
    let output = TempProject::with_files(&[("a.test.toml", "novel = true\nformat = 2")])
        .run_duapl(&["test"]);
    assert!(output.status == 2 && output.stdout.contains("of format 1"), "{output:?}");
}

#[test]
fn byte_order_mark_and_crlf_do_not_change_the_result() {
    let file = "format = 1\n[[test]]\nname = 't'\nnever = 'a'\n";
    let saved = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let run = |file| {
        TempProject::with_files(&[("a.2apl", "plans: +a"), ("a.test.toml", file)])
            .run_duapl(&["test"])
    };
    assert_eq!(run(file).stdout, run(&saved).stdout);
}

const NAME_CHECK_PROGRAM: &str =
    "beliefs: secret(plans). at(kitchen). open. room(room1). room(wing_a). room(deckA).
plans: {
  B(secret(S)); send(boss, inform, leak(S)); broadcast(alert, smoke(hall));
  @house(open(door), _); @house(lock(door), _);
  print(hello(world)); print('flat battery'); print('Error'); print(unbound(_));
  create(helper, kid); kid.execute(B(finished)); leave()
}
pcrules:
  leave() <- true | +count(0)
  message(boss, request, _, _, fetch(X)) <- true | +fetched(X)
  event(alarm(Room), house) <- true | +alarmed(Room)";

const HOUSE_MOCK: &str = "environment.house = [{ action = '_' }]";

fn run_name_check_test(test: &str) -> CommandOutput {
    let test = format!("format = 1\n[[test]]\nname = 't'\n{test}");
    let helper = "plans: { send(boss, report, progress(1)); +finished }";
    TempProject::with_files(&[
        ("a.2apl", NAME_CHECK_PROGRAM),
        ("helper.2apl", helper),
        ("a.test.toml", &test),
    ])
    .run_duapl(&["test"])
}

#[test]
fn expectation_with_misspelled_name_or_wrong_arity_fails() {
    for (condition, expected) in [
        ("sent boss, inform, leek(_)", "program uses `leak/1`"),
        ("sent boss, inform, leak(_, _)", "program uses `leak/1`"),
        ("sent boss, inform, leak", "program uses `leak/1`"),
        ("sent boss, inform, leak(plnas)", "program uses `plans`"),
        ("sent bos, inform, _", "program uses `boss`"),
        ("sent boss, infrom, _", "program uses `inform`"),
        ("sent _, alert, smoek(_)", "program uses `smoke/1`"),
        ("sent boss, report, progres(_)", "program uses `progress/1`"),
        ("performed opn(door)", "program uses `open/1`"),
        ("performed open", "program uses `open/1`"),
        ("performed open(dor)", "program uses `door`"),
        ("printed helo(_)", "program uses `hello/1`"),
        ("printed hello", "program uses `hello/1`"),
        ("printed flat batery", "program uses `'flat battery'`"),
        ("printed error", "program uses `'Error'`"),
        ("at(kitchn)", "program uses `kitchen`"),
        ("findall(X, secert(X), [_|_])", "secret/1"),
        ("call(secert, _)", "no predicate `secert/1`"),
        ("maplist(secret(plans), [a])", "no predicate `secret/2`"),
        ("at(X), X == kitchn", "program uses `kitchen`"),
        ("performed leave", "is a procedure"),
        ("kid.B(finishd)", "program uses `finished`"),
        ("kd.B(finished)", "creates no module `kd`"),
        ("P(sendaction(_, _, _))", "no step as `sendaction/3`"),
    ] {
        let result = run_name_check_test(&format!("{HOUSE_MOCK}\nnever = '{condition}'"));
        assert!(
            result.status == 1 && result.stdout.contains(expected),
            "{condition}\n{}",
            result.stdout
        );
    }
}

#[test]
fn expectation_that_the_program_never_meets_passes() {
    let conditions = "'sent press, inform, _', 'sent boss, refuse, _', 'sent _, _, gossip(_)',
        'performed unlock(_)', 'performed open(window)', 'performed burn', 'printed goodbye(_)',
        'printed hello(moon)', 'printed Warning', 'printed unbound(a)', 'printed flat',
        'at(attic)', 'room(room2)', 'room(wing_b)', 'room(deckB)', 'kid.B(broken)', 'P(whileplan)',
        'fetched(X) and X > max(1, 2)', 'maplist(fetched, [tea])', 'setof(X, Y^(fetched(X), at(Y)), _)',
        'aggregate_all(count, fetched(_), 1)'";
    let result = run_name_check_test(&format!("{HOUSE_MOCK}\nnever = [{conditions}]"));
    assert_eq!(result.status, 0, "{}", result.stdout);
}

#[test]
fn short_words_that_differ_in_one_letter_are_distinct_names() {
    let program = "beliefs: stock(car). at(home). plans: { print(done); print('all done') }";
    let conditions = "'printed none', 'printed gone', 'printed one', 'printed all gone',
        'stock(bar)', 'stock(cat)', 'at(rome)'";
    assert_test_passes(program, &format!("never = [{conditions}]"));
    for condition in ["printed odne", "printed dnoe", "stock(cra)", "at(hom)"] {
        assert_test_result(1, program, &format!("never = '{condition}'"), "the program uses");
    }
}

#[test]
fn distinct_names_exempts_only_the_listed_names() {
    let test = format!("{HOUSE_MOCK}\nnever = ['performed look(door)', 'performed open']");
    let result = run_name_check_test(&format!("{test}\ndistinct_names = 'open'"));
    assert!(result.stdout.contains("add \"look\" to `distinct_names`"), "{result:?}");
    assert_eq!(
        run_name_check_test(&format!("{test}\ndistinct_names = ['look', 'open']")).status,
        0
    );

    let file = "format = 1\ndistinct_names = 'leek'\n[[test]]\nname = 't'\nnever = 'printed leek'";
    let project =
        TempProject::with_files(&[("a.2apl", "plans: print(leak)"), ("a.test.toml", file)]);
    assert_eq!(project.run_duapl(&["test"]).status, 0);
}

#[test]
fn printed_matches_variables_as_sent_does() {
    for condition in
        ["printed hello(_)", "printed hello(Who)", "printed hello( world )", "printed _"]
    {
        let result = run_name_check_test(&format!("{HOUSE_MOCK}\nnever = '{condition}'"));
        assert!(
            result.status == 1 && result.stdout.contains("should never hold"),
            "{}",
            result.stdout
        );
        assert_eq!(
            run_name_check_test(&format!("{HOUSE_MOCK}\nfinally = '{condition}'")).status,
            0
        );
    }
}

#[test]
fn misspelled_test_input_fails() {
    let message = |from, performative, content| {
        format!(
            "messages = [{{ from = '{from}', performative = '{performative}', content = '{content}' }}]"
        )
    };
    let event = |environment, event| {
        format!("events = [{{ environment = '{environment}', event = '{event}' }}]")
    };
    for (input, expected) in [
        (message("bos", "request", "fetch(tea)"), "program uses `boss`"),
        (message("boss", "reqest", "fetch(tea)"), "program uses `request`"),
        (message("boss", "request", "fecth(tea)"), "program uses `fetch/1`"),
        (event("hous", "alarm(hall)"), "program uses `house`"),
        (event("house", "alarn(hall)") + "\n" + HOUSE_MOCK, "program uses `alarm/1`"),
        ("environment.huose = [{ action = '_' }]".into(), "program uses `house`"),
        (
            "environment.house = [{ action = '_', agent = 'mian' }, { action = '_' }]".into(),
            "program uses `main`",
        ),
        ("beliefs = 'secrt(map)'".into(), "program uses `secret/1`"),
    ] {
        let result = run_name_check_test(&format!("{input}\nnever = ['fetched(_)', 'alarmed(_)']"));
        assert!(
            result.status == 1 && result.stdout.contains(expected),
            "{input}\n{}",
            result.stdout
        );
    }
    // A test may send a malformed message on purpose.
    let malformed = message("stranger", "request", "fetch(tea, now)");
    assert_eq!(run_name_check_test(&format!("{malformed}\nnever = 'fetched(_)'")).status, 0);
}

#[test]
fn performed_fails_if_the_environment_of_the_action_is_missing() {
    let result = run_name_check_test("never = 'performed open(door)'");
    assert!(
        result.status == 1 && result.stdout.contains("the environment `house`"),
        "{}",
        result.stdout
    );
}
