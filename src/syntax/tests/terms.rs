//! Parsing and writing of Prolog terms.

use super::*;

#[test]
fn display_matches_writeq() {
    for text in [
        "f(a,'B c',[1,2|_0],'it\\'s\\n',{a,b},[],{},'')",
        "a:-b,c;d->e",
        "1-(2-3)-4",
        "(1+2)*3^4^5",
        "1- -1",
        "-(1)",
        "-(1^2)",
        "-1^2",
        "- -a",
        "-(a+b)",
        "- (a,b)",
        "- (a+b)^2",
        "_0 is 7 mod (2+1)",
        "not a",
        "a=(\\+b)",
        "f((a,b),(a:-b),+,',','|')",
        "(+)+(-)",
        "'//'(1,'.')",
        "f(0.1,1.0e21,1.5e-7,123456789012345678901234567890,-9223372036854775808)",
    ] {
        assert_eq!(read_term(text).to_string(), text);
    }
}

#[test]
fn equivalent_notations_parse_to_equal_terms() {
    for (text, canonical) in [
        ("f()", "f"),
        ("f (x)", "f(x)"),
        ("\"abc\"", "abc"),
        ("'it''s \\x41\\'", "'it\\'s A'"),
        ("[2.0, 1.5e3, 0'a, 0xff, 0b11]", "[2,1500,97,255,3]"),
        ("a /* b */ + // c\n % d\n e.", "a+e"),
        ("f(a :- b, c ; d)", "f((a:-b),(c;d))"),
        ("(a | b)", "a;b"),
        ("x = \\+ a, b", "x=(\\+a),b"),
        ("on(table, table-1), table = x", "on(table,(table)-1),(table)=x"),
        ("not (a, b)", "not((a,b))"),
        ("- 1", "-(1)"),
    ] {
        assert_eq!(read_term(text), read_term(canonical), "{text}");
    }
}

#[test]
fn print_action_uses_its_own_format() {
    for (text, expected) in [
        ("'good morning'", "good morning"),
        ("bag([p(1,2),q], k)", "bag([p(1, 2),q], k)"),
        ("f('Anna', 'a b', 'it''s', [], '', [a|T], X)", "f(Anna, 'a b', 'it's', [], '', [a|_], _)"),
        ("f(a-1, (1+2)*3, 7 mod 2, 0.1, 1.0e-7)", "f(a-1, (1+2)*3, 7 mod 2, 0.1, 0.0000001)"),
    ] {
        assert_eq!(read_term(text).printed(), expected);
    }
}

#[test]
fn directives_change_operators_for_later_clauses() {
    let text = ":- op(700, xfx, [likes, hates]), op(200, xf, squared).
        :- use_module(library(clpz)).
        a likes b squared. p(X) :- X in 1..3, X #> 1. s --> [a], {b}, s.";
    let file = parse_valid_source("a.pl", text);
    let clauses: Vec<String> = file.clauses.iter().map(|clause| clause.term.to_string()).collect();
    assert_eq!(clauses, ["likes(a,squared(b))", "p(_0):-in(_0,..(1,3)),#>(_0,1)", "s-->[a],{b},s"]);
    assert_eq!(file.directives.len(), 2);
    assert_eq!(collect_codes("a.pl", ":- op(0, yfx, mod). p(1 mod 2)."), ["syntax"]);
    assert_eq!(collect_codes("a.pl", "a likes b."), ["syntax"]);
}

#[test]
fn variables_are_indexed_by_first_occurrence_with_spans() {
    let clause = parse_term(FILE, "f(Y, _, X, Y, _)", Operators::get_standard_table()).unwrap();
    assert_eq!(clause.term.to_string(), "f(_0,_1,_2,_0,_3)");
    let ranges = clause.variables[0].occurrences.iter().map(|span| span.to_range());
    assert_eq!(ranges.collect::<Vec<_>>(), [2..3, 11..12]);
}

#[test]
fn user_query_accepts_prolog_and_agent_syntax() {
    let reprint_query = |text| match parse_user_query(FILE, text, Operators::get_standard_table()) {
        Ok((UserQuery::Prolog(goal), _)) => goal.to_string(),
        Ok((UserQuery::Test(test), _)) => {
            Printer { language: Language::TwoApl, names: &[] }.format_test(&test)
        }
        Err(errors) => errors[0].message.clone(),
    };
    assert_eq!(reprint_query("p(X) and not q(X)."), "B(p(_) and not q(_))");
    assert_eq!(reprint_query("p(X) AND NOT q(X)"), "B(p(_) and not q(_))");
    assert_eq!(reprint_query("B(p) & G(q)"), "B(p) & G(q)");
    assert_eq!(reprint_query("p(X), \\+ q(X)."), "p(_0),\\+q(_0)");
    assert_eq!(reprint_query("p(X) and X mod 2 =:= 0"), "p(_0),_0 mod 2=:=0");
    assert_eq!(reprint_query("p(X), q(X"), "expected `,` or `)`, found the end of the text");
    assert_eq!(reprint_query(""), "expected a query, found the end of the text");
}
