//! Parsing of valid programs and `.mas` files.

use super::*;

pub(super) const TWO_APL: &str = r#"include: lib/common.2apl; "my facts.pl"
Beliefs: plans(3). far(X) :- at(X), X > 2. // a rule
BeliefUpdates:
  { at(X), not far(X) } Move(Y) { not at(X), at(Y) }
  { } Rest() { }
Goals: at(3) and rested, at(1+1).
Plans: print("hello"); go(), [ +a; -b ]
PG-rules:
  at(X) <- at(Y) and (X+1) <= Y | { if B(a) & G(b) then Move(X) else { skip } @world(look(), R) }
  <- true | while (n(N)) do send(ada, inform, n(N));
pcrules { go <- true | { create(helper, m); m.execute(B(done)); m.adopta(g) } }
PR-RULES: Move(X); REST <- true | { skip; REST }
"#;

pub(super) const THREE_APL: &str = r#"PROGRAM "kettle" LOAD "facts.pl"
CAPABILITIES { {NOT hot()} Boil() {hot()}, {hot()} Pour(Cup) {full(Cup), NOT(hot)} }
BELIEFBASE { cup(blue), cup(red). free(C) :- cup(C) AND NOT full(C) OR TRUE. }
GOALBASE: full(blue) AND full(red)
PLANBASE { cup(X)?; a + b || Java("World", Look(), L), full(X)! }
PG-RULES { full(C) <- cup(C) | IF hot THEN Pour(C) ELSE { Send(ams, inform, C) } }
PR-RULES { Pour(C); Rest <- NOT hot() | BEGIN Boil(); Pour(C) END; Rest }
"#;

pub(super) const XML: &str = r#"
<?xml version="1.0" encoding="ISO-8859-1"?>
<apaplmas> <!-- a yard -->
  <environment name="yard" file="yard.jar"> <parameter key="width" value="8"/> <parameter key=""/> </environment>
  <agent name="w" file="digger.2apl" count="3" cycle="3apl"> <beliefs file="map.pl" shadow="true"/> </agent>
</apaplmas>"#;

pub(super) const TEXT_MAS: &str =
    "/* two */ plans : boss 1\nw : ../w.2apl 3 @yard, pond\n7 : x @yard";

#[track_caller]
fn assert_printed_plans(language: Language, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let plan = parse_plan(language, FILE, text).expect(text);
        assert_eq!(format_plan(language, &plan.body, &plan.variables), *expected);
    }
}

fn count_items(file: &AstFile) -> [usize; 8] {
    let AstFile { includes, clauses, updates, goals, plans, pg_rules, pc_rules, pr_rules, .. } =
        file;
    [
        includes.len(),
        clauses.len(),
        updates.len(),
        goals.len(),
        plans.len(),
        pg_rules.len(),
        pc_rules.len(),
        pr_rules.len(),
    ]
}

#[test]
fn all_sections_parse_with_any_line_ending_or_bom() {
    for (path, text, expected) in [
        ("a.2apl", TWO_APL, [2, 2, 2, 2, 2, 2, 1, 1]),
        ("a.3apl", THREE_APL, [1, 3, 2, 1, 2, 1, 0, 1]),
    ] {
        let windows_text = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
        for variant in [text, &windows_text, &text.replace('\n', "\r")] {
            assert_eq!(count_items(&parse_valid_source(path, variant)), expected);
        }
    }
}

#[test]
fn two_apl_plans_print_in_canonical_form() {
    assert_printed_plans(
        Language::TwoApl,
        &[
            ("{ a; { b() } } c;", "a(); b(); c()"),
            ("if (X <= -1) a; else b", "if B(X =< -1) then { a() } else { b() }"),
            ("if B(a) if B(b) c else d", "if B(a) then { if B(b) then { c() } else { d() } }"),
            ("((a) && (m.G(b) & !G(c)))", "B(a) & m.G(b) & !G(c)"),
            ("B(((X+1))*2 > .5 or not (a or B = G))", "B((X + 1) * 2 > 0.5 or not (a or B = G))"),
            ("B(is(X, -Y))", "B(X is 0 - Y)"),
            ("@e(a); @e(a, R); @e(a, 5)", "@e(a); @e(a, R); @e(a, _, 5)"),
            ("send(a, b, prolog, aplFunction, \"c d\")", "send(a, b, 'c d')"),
            ("m.updateBB(not a and b); 'print'(if)", "m.updateBB(not a, b); 'print'(if)"),
        ],
    );
}

#[test]
fn three_apl_plans_print_in_canonical_form() {
    assert_printed_plans(
        Language::ThreeApl,
        &[
            ("a; b + c || d", "{ a(); b() } + { { c() } || { d() } }"),
            ("a + X > 1?", "a + X > 1?"),
            ("a(Y) + b(X)?", "{ a(Y) } + { b(X)? }"),
            ("(a AND b)!; c!!; (a or b)?; (d?)", "a AND b!; c!!; a OR b?; d?"),
            ("begin end; {}; skip", "SKIP; SKIP; SKIP"),
            ("While true Do print([end, Do])", "WHILE TRUE DO { print([end, Do]) }"),
            ("JAVA(World, MoveTo(1), L); send(x)", "Java('World', moveTo(1), L); send(x)"),
        ],
    );
}

#[test]
fn goalbase_parses_as_plans_when_rulebase_is_present() {
    let file = parse_valid_source(
        "a.3apl",
        "PROGRAM old GOALBASE { a; b } RULEBASE { a <- TRUE | b, <- c | d }",
    );
    assert_eq!(count_items(&file), [0, 0, 0, 0, 1, 1, 0, 1]);
}

#[test]
fn error_recovery_keeps_valid_items_and_steps() {
    let text = "pcrules:\n a <- true | { b; print(; c }\n d <- \n e <- true | f\ngoals: g";
    let Parsed { tree, diagnostics } = parse_source("a.2apl", text);
    let bodies =
        tree.pc_rules.iter().map(|rule| format_plan(Language::TwoApl, &rule.body, &rule.variables));
    assert_eq!(bodies.collect::<Vec<_>>(), ["b(); c()", "f()"]);
    assert_eq!((tree.goals.len(), diagnostics.len()), (1, 2));
}

#[test]
fn xml_mas_file_parses_into_declarations() {
    let text = format!("\u{feff}{}", XML.replace('\n', "\r\n"));
    let Parsed { tree, diagnostics } = parse_mas(FILE, &text);
    assert_eq!(diagnostics, []);
    let (agent, yard) = (&tree.agents[0], &tree.environments[0]);
    assert_eq!((agent.count, &text[agent.file.span.to_range()]), (Some(3), "digger.2apl"));
    assert_eq!(agent.belief_files[0].value, "map.pl");
    let parameters = yard.parameters.iter().map(|(key, value)| (&*key.value, &*value.value));
    assert_eq!(parameters.collect::<Vec<_>>(), [("width", "8"), ("", "")]);
}

#[test]
fn text_mas_file_parses_into_declarations() {
    let Parsed { tree, diagnostics } = parse_mas(FILE, TEXT_MAS);
    assert_eq!(diagnostics, []);
    let agents =
        tree.agents.iter().map(|agent| (&*agent.name.value, &*agent.file.value, agent.count));
    let expected = [("plans", "boss", None), ("w", "../w.2apl", Some(3)), ("7", "x", None)];
    assert_eq!(agents.collect::<Vec<_>>(), expected);
    assert_eq!(tree.agents[1].environments, Some(vec!["yard".into(), "pond".into()]));
    let jars = tree.environments.iter().flat_map(|environment| &environment.file);
    assert_eq!(jars.map(|jar| &*jar.value).collect::<Vec<_>>(), ["yard.jar", "pond.jar"]);
}

#[test]
fn extension_keywords_are_contextual() {
    let canonical = [
        "wait until B(a) & G(b) within 2 + N; wait 3 rounds; wait N rounds; wait (1 + N) rounds",
        "maintain B(~rain) { +~wet(X); -bel(ann, ~p) }; parallel { a() } and { retry b(1) }",
        "search for at(d) and not wet using Go, Lift as Plan; search for a",
    ];
    assert_printed_plans(Language::TwoApl, &canonical.map(|text| (text, text)));
    let calls = "wait(3); retry(); maintain(a); parallel(); search()";
    assert_printed_plans(
        Language::TwoApl,
        &[("wait(3); retry; maintain(a); parallel; search", calls)],
    );
    let file = parse_valid_source(
        "a.2apl",
        "pcrules: a <- priority | retry\n b <- true | wait\n until <- true | a",
    );
    assert_eq!(file.pc_rules.len(), 3);
}

#[test]
fn goal_rules_priorities_and_belief_change_heads_parse() {
    let text = "goalrules: adopt a(X) <- B(p(X)); drop a(_) and b <- (q) suspend b <- G(c)
                pcrules: -door(S) <- p(N) priority -N | skip";
    let file = parse_valid_source("a.2apl", text);
    let verbs: Vec<_> = file.goal_rules.iter().map(|rule| rule.verb).collect();
    assert_eq!(verbs, [GoalVerb::Adopt, GoalVerb::Drop, GoalVerb::Suspend]);
    assert_eq!(file.pc_rules[0].get_belief_change(), Some((false, &read_term("door(S)"))));
    assert!(file.pc_rules[0].priority.is_some());
    assert_eq!(collect_codes("a.2apl", "goalrules: adopt a(X) <- B(p)"), ["goal-not-ground"]);
}
