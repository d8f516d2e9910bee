//! Rendered diagnostics. Each snapshot contains a source text followed by all its diagnostics.

use super::*;

macro_rules! define_snapshot_tests {
    ($($name:ident: $path:literal, $text:expr;)*) => {$(
        #[test]
        fn $name() {
            let text: &str = &$text;
            let source = if text.len() > 2000 { "(long)".into() } else { text.replace('\0', "␀") };
            let snapshot = format!("{source}\n\n{}", render_diagnostics($path, text));
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(stringify!($name), snapshot);
            });
        }
    )*};
}

define_snapshot_tests! {
    reports_step_errors: "a.2apl", "plans:
  print(a)
  print(b);
  print(\"oops);
  print(c;
  print(d));
  print(a, b);
  send(a, inform, prolog, c);
  if B(a) then { } else { Move; }
  if not B(a) then b;
  if B(a) and B(b) then { c; d } else { e }
  X = 1;
  B(X<-1);
  B(p(X), q(X));
  G(not rich);
  [ print(e); }
  print('C:\\path');
  skip";
    reports_rule_errors: "a.2apl", "pgrules:
  g <- true { skip; }
  not g <- true | skip;
  g <- | skip;
  g <- B(a) | skip;
  g <- a, b | skip;
  g <- true | a; b;
  g <- true | { a, b }
  g :- true | skip;
  g <- X != 1 | skip;
prrules:
  A; a; A <- true | skip;
  a <- true | { b; REST }
  ok; REST <- true | REST;";
    reports_unclosed_braces: "a.2apl", "pcrules:
  a <- true | {
    if B(x) then { b; }
    c;
  d <- true | { e
  f <- true | { g }
  h <- true | { i;
goals: j";
    reports_update_and_goal_errors: "a.2apl", "beliefupdates:
  { true } move() { b }
  { a }
    Go(X
  { c }
  { true } Fine() { a }
goals:
  at(X),
  dry and not cold,
  a
  b, c; d";
    reports_section_errors: "a.2apl", "print(a);
beliefs:
  a.
goal:
  b.
plans:
  skip;
PG-rule:
  a <- true | b
pcrules: a <- true | b
Goals
  c
plans: skip;
actions:
  d
BELIEFBASE { a.";
    reports_clause_errors: "a.2apl", "beliefs:
  p(1)
  p(2).
  q(X) :- p(X), , r(X).
  half(X, Y) :- Y is X // 2.
  lost(1).
  r(X) :- X <= 1.
  r(X) :- X=-1.
  r(X) :- p(X) and q(X).
  r(X) :- 1 < X < 3.
  r(X) :- X #> 1.
  Likes(a, b).
  X :- a.
  a, b.
  s(1.
  :- op(1300, xfx, a).
  big(1.0e999).
  last(1)
plans: skip /* never closed";
    reports_non_ascii_characters: "a.2apl", "plans:
  print(“hello”);
  print(a);\u{a0}skip;
  print(café);
  print(–1)";
    rejects_normative_dialect: "a.2apl", "goals:\n  at(1) :: 200 >> 1,\n  at(2) :: 300 >> 2\npgrules:\n  a <- true | { b } : 1";
    rejects_binary_file: "._a.2apl", "\0\u{5}Mac OS X\0\0";
    skips_byte_order_mark: "a.2apl", "\u{feff}plans: a b\r\n";
    truncates_long_line: "a.pl", format!("p(1).\nq([{}é é{}]).", "1, ".repeat(5000), ", 2".repeat(5000));
    reports_three_apl_errors: "a.3apl", "BELIEFBASE { a b. c :- d AND . e }
CAPABILITIES {
  {at(X)} Leave() {NOT at(Y), at(Y)},
  {} Send(X) {}
}
PLANBASE {
  IF ready() print(b);
  IF a THEN b; ELSE c;
  a AND b;
  Send(a, 1, inform, b);
  BEGIN a; do() END
}
PG-RULES {
  a <- TRUE | b
  c <- TRUE | BEGIN d; e,
  f <- TRUE | g
}
RULEBASE { }
BELIEFBASE { }";
    reports_malformed_xml: "a.mas", "\n<apaplmas>\n  <agent name=\"a\" file=\"a.2apl\">\n</apaplmas>";
    reports_xml_declaration_errors: "a.mas", r#"<apaplmas>
  <agent name="a"/>
  <agent name="w" file="w" count="12"/>
  <agent name="w11" file="w" cuont="2"/>
  <agent name="x" file="w" count="many"/>
  <agent name="y" file="w" count="10000000"/>
</apaplmas>"#;
    reports_text_mas_errors: "a.mas", "a a.2apl\nb : dir\\b.2apl\nc : c 0\nc : c @";
}

#[test]
fn diagnostic_json_includes_location_and_all_labels() {
    let (path, text) = ("a.2apl", "plans:\n  print('é';");
    let mut sources = SourceMap::default();
    sources.add(path, text);
    let label = |column: u32, text| {
        serde_json::json!({
            "file": path, "line": 2, "column": column, "end_line": 2, "end_column": column + 1,
            "text": text,
        })
    };
    let expected = serde_json::json!({
        "severity": "error", "code": "unclosed-bracket", "message": "expected `,` or `)`, found `;`",
        "file": path, "line": 2, "column": 12, "help": null,
        "labels": [label(12, ""), label(8, "this `(` is still open")],
    });
    assert_eq!(collect_diagnostics(path, text)[0].to_json(&sources), expected);
}

#[test]
fn common_mistakes_produce_one_error_with_a_hint() {
    let (full_stop, braces) = ("end the clause with `.`", "a body of several steps needs `{ }`");
    for (path, text, help) in [
        ("a.2apl", "beliefs: n(7)\nplans: print(a)", full_stop),
        ("a.2apl", "beliefs: n(7) plans: print(a)", full_stop),
        ("a.2apl", "beliefs: a :- b,\ngoals: c\nplans: skip", full_stop),
        ("a.2apl", "beliefs: n(7\nPG-rules:\n<- true | skip", "this `(` is still open"),
        ("a.2apl", "BELIEFBASE { n(7) }\nGOALBASE { a }", full_stop),
        ("a.2apl", "beliefs: h(X, Y) :- Y is X // 2.\nplans: skip", "an integer division or"),
        ("a.pl", "p(X) :- X > 0 // yes, a positive number.\n.", "this is a division"),
        ("a.2apl", "pgrules: <- n(X) | print(X); -n(X)", braces),
        ("a.2apl", "pcrules: a <- true | b;\n B(x); c\n d <- true | skip", braces),
        ("a.2apl", "prrules: a <- true | skip; B(x); print(y)", braces),
        ("a.2apl", "plans: if B(a) then b; c else d", "this `else` has no `if`"),
        ("a.3apl", "PROGRAM a PLANBASE { SKIP; -n(1, 2) }", "a capability changes beliefs"),
        ("a.3apl", "PROGRAM a PLANBASE { @world(go, R) }", "write `Java("),
        ("a.3apl", "PROGRAM a\nPC-RULES { a <- TRUE | SKIP }", "`PR-RULES:`"),
    ] {
        let output = render_diagnostics(path, text);
        assert!(collect_diagnostics(path, text).len() == 1 && output.contains(help), "{output}");
    }
}
