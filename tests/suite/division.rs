//! `//` is integer division in `.pl` files and queries, and an error if ambiguous in an agent file.

use crate::support::TempProject;

const PROLOG_TEXT: &str = "// A comment.
half(N, M) :- ( N > 0 -> M is N // 2
              ; M = 0 ). // 2 branches
nested(X) :- X is (9 + 8) // max(1, 2) // -3, // X is negative
    half(1, _) // a comment after a goal
    .
continued(N, X) :- X is N /* the dividend */
    // 4
    // a comment on its own line
    .
indicator(greeting//1).
symbolic(1 // a, A // B // C, b//c, _ // _, [A, B, C]).
wrapped(X) :- X is 9 //
    2 // half of it
    .
";

#[test]
fn double_slash_divides_after_an_arithmetic_operand() {
    let project = TempProject::with_files(&[("f.pl", PROLOG_TEXT)]);
    for (query, expected) in [
        ("X is 7 // 2", "X = 3"),
        ("X is -7//2", "X = -3"),
        ("X is 1 + 7 // 2 * 2", "X = 7"),
        ("X is abs(-7) // 2.", "X = 3"),
        ("half(7, M)", "M = 3"),
        ("nested(X)", "X = -2"),
        ("continued(9, X)", "X = 2"),
        ("indicator(Name//Arity)", "Name = greeting, Arity = 1"),
        ("symbolic(A, '//'('//'(1, 2), 3), B, _, L)", "A = '//'(1,a), B = '//'(b,c), L = [1,2,3]"),
        ("wrapped(X)", "X = 4"),
        ("X is 9 // 2 mod 3", "X = 1"),
        ("half(7, M) and X is M // 2", "M = 3, X = 1"),
        ("B(X is 7 // 2) & B((X // 2) < 2 and (X + 1) // 2 =:= 2)", "X = 3"),
        ("half(7, M) AND X is M // 2", "M = 3, X = 1"),
        ("half(7, M) // a comment", "M = 3"),
    ] {
        for engine in ["auto", "scryer"] {
            let result = project.run_duapl(&["query", "f.pl", query, "--engine", engine]);
            assert_eq!(result.stdout.trim_end(), expected, "{query}: {result:?}");
        }
    }
}

#[test]
fn comment_that_cannot_be_a_divisor_never_becomes_data() {
    let query_list = |last: &str| {
        let text = format!("t(X, [1, // one\n {last}\n]).");
        TempProject::with_files(&[("f.pl", &text)]).run_duapl(&["query", "f.pl", "t(2, L)"])
    };
    for comment in [
        "two",
        "(default)",
        "'two'",
        "\"two\"",
        "[two]",
        "f(x)",
        "a-b",
        "two, deux",
        "-----",
        "// x",
        "2 items",
        "2nd",
        "X is small",
        "X must be large.",
        "The last",
        "it's",
        "é",
    ] {
        for operand in ["2", "X"] {
            let result = query_list(&format!("{operand} // {comment}"));
            assert_eq!(result.stdout, "L = [1,2]\n", "{comment}: {result:?}");
        }
    }
    assert_eq!(query_list("b//second").stdout, "L = [1,b]\n");
    for last in ["2 // Two", "2 // 1-based", "2 // 0 = off", "2 // TODO: x", "b//Second"] {
        let result = query_list(last);
        let is_located = result.stderr.contains("f.pl:2:");
        assert!(is_located && result.stderr.contains("ambiguous-comment"), "{last}: {result:?}");
    }
}

#[test]
fn double_slash_divides_in_includes_test_files_and_the_library() {
    let project = TempProject::with_files(&[
        ("f.pl", PROLOG_TEXT),
        ("a.2apl", "include: f.pl\nplans: B(half(7, M)); +result(M)"),
        ("a.test.toml", "format = 1\n[[test]]\nname = 'a'\nfinally = 'result(M), M =:= 7 // 2'"),
    ]);
    let result = project.run_duapl(&["test"]);
    assert!(result.status == 0 && result.stdout.contains("1 passed"), "{result:?}");

    let mut simulation =
        duapl::Builder::from_file(project.get_path().join("f.pl")).start().unwrap();
    assert_eq!(simulation.query("main", "3 is 7 // 2").unwrap().count(), 1);
}

#[test]
fn apparent_division_in_an_agent_file_is_an_error() {
    for (path, text) in [
        ("a.2apl", "beliefs: half(N, M) :- ( N > 0 -> M is N // 2\n ; M = 0 )."),
        ("a.2apl", "beliefs: share(N, D, M) :- M is N // D\n ."),
        ("a.2apl", "beliefs: share(N, M) :- M is abs(N) // (N + 1)\n ."),
        ("a.2apl", "beliefs: share(N, M) :- M is N\n // -2\n ."),
        ("a.2apl", "beliefs: share(N, M) :- M is N // max(N, 1)\n ."),
        ("a.2apl", "beliefupdates: { n(N) and M is N // D\n } Share(D) { n(M) }"),
        ("a.2apl", "pgrules: <- n(N) and N > 7 // 2\n | skip"),
        ("a.2apl", "pgrules: <- n(N) and N > 7 // 2 and not m(N)\n | skip"),
        ("a.2apl", "plans: print(7 // 2\n)"),
        ("a.3apl", "PROGRAM a PLANBASE { X is 7 // 2\n ? }"),
        ("a.3apl", "PROGRAM a BELIEFBASE { half(N, M) :- M is N // 2\n . }"),
    ] {
        let result = TempProject::with_files(&[(path, text)]).run_duapl(&["run", path]);
        let message = "could be an integer division or the start of a comment";
        assert!(result.status == 2 && result.stderr.contains(message), "{text}: {result:?}");
    }
}

#[test]
fn unambiguous_double_slash_in_an_agent_file_is_a_comment() {
    let text = "beliefs:
          big(N) :- N > 1 // Not a variable of this clause
            , N > 2 // (see above)
            , N > 3 // 3rd condition
            , N > 0 // N must be large
            , N > 0 // N is positive
            , N > 0 // 0 means none
            , small(N) // N is small
            . // 2 facts follow
          small(4). small(5).
        plans:
          B(small(X) and big(X)); log(X) // X is logged
        pcrules:
          log(X) <- true | print(X * 2 // twice the value
          )";
    let result = TempProject::with_files(&[("a.2apl", text)]).run_duapl(&["run", "a.2apl"]);
    assert_eq!(result.stdout, "8\n", "{result:?}");
}
