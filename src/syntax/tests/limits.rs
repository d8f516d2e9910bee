//! Large inputs. Test threads have 2 MB of stack, so each test also checks for stack overflow.

use super::*;

/// Each case is `[path, prefix, level opener, innermost text, level closer, suffix]`.
const NESTING_CASES: &[[&str; 6]] = &[
    ["a.pl", "p(", "f(", "a", ")", ")."],
    ["a.pl", "p(", "[", "a", "]", ")."],
    ["a.pl", "p(", "(", "a", ")", ")."],
    ["a.pl", "p :- ", "\\+ ", "a", "", "."],
    ["a.pl", "p(", "1+", "1", "", ")."],
    ["a.2apl", "plans: print(", "1*", "1", "", ")"],
    ["a.2apl", "plans: print(", "-", "X", "", ")"],
    ["a.2apl", "plans: ", "(", "a", ")", ""],
    ["a.2apl", "plans: B(", "(", "1", ")", " > 0)"],
    ["a.2apl", "plans: B(", "not ", "a", "", ")"],
    ["a.2apl", "plans: ", "{", "a", "}", ""],
    ["a.2apl", "plans: ", "[", "a", "]", ""],
    ["a.2apl", "plans: ", "if B(a) { b } else ", "c", "", ""],
    ["a.3apl", "PROGRAM p PLANBASE: ", "(", "a", " + b)", ""],
    ["a.3apl", "PROGRAM p PLANBASE: ", "(", "a", ")", "?"],
    ["a.3apl", "PROGRAM p PLANBASE: ", "WHILE a DO ", "b", "", ""],
];

fn build_nested_text([_, start, open, middle, close, end]: [&str; 6], depth: usize) -> String {
    format!("{start}{}{middle}{}{end}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn nesting_below_the_limit_parses_and_prints() {
    for &case in NESTING_CASES {
        let file = parse_valid_source(case[0], &build_nested_text(case, NESTING_LIMIT - 3));
        assert_eq!(file.clone(), file);
        let language = if case[0] == "a.3apl" { Language::ThreeApl } else { Language::TwoApl };
        for plan in &file.plans {
            assert_ne!(format_plan(language, &plan.body, &plan.variables), "");
        }
    }
}

#[test]
fn nesting_above_the_limit_reports_one_error() {
    for &case in NESTING_CASES {
        assert_eq!(
            collect_codes(case[0], &build_nested_text(case, 20 * NESTING_LIMIT)),
            ["nesting-limit"],
            "{case:?}"
        );
    }
}

#[test]
fn parenthesized_operator_chains_accumulate_depth() {
    let text = format!("p({}1{}).", "(".repeat(50), format!("{})", "+1".repeat(50)).repeat(50));
    assert_eq!(collect_codes("a.pl", &text), ["nesting-limit"]);
}

#[test]
fn long_sequences_do_not_count_as_nesting() {
    for [path, start, repeated, end] in [
        ["a.pl", "p([", "a, ", "a])."],
        ["a.pl", "p :- ", "a -> b, c ; ", "d."],
        ["a.2apl", "plans: print([", "X, ", "a])"],
        ["a.2apl", "plans: B(", "a and (b) or ", "c)"],
        ["a.2apl", "plans: ", "a; ", "b"],
        ["a.3apl", "PROGRAM p PLANBASE: ", "a; b || ", "c"],
        ["a.3apl", "PROGRAM p PLANBASE: ", "a + ", "c"],
    ] {
        for clause in
            parse_valid_source(path, &format!("{start}{}{end}", repeated.repeat(20_000))).clauses
        {
            assert_eq!(read_term(&clause.term.to_string()), clause.term);
        }
    }
}

#[test]
fn sum_test_parses_after_and_inside_a_choice() {
    let file =
        parse_valid_source("a.3apl", "PROGRAM p PLANBASE: a + b + (c + d > 1?); e + f + g > 2?");
    let text = format_plan(Language::ThreeApl, &file.plans[0].body, &file.plans[0].variables);
    assert_eq!(text.replace(' ', ""), "{a()}+{b()}+{c+d>1?;e+f+g>2?}");
}

#[test]
fn writer_handles_deeply_nested_terms() {
    let add = |sum, _| Term::compound(Symbol::PLUS, [sum, Term::Integer(1)]);
    assert_eq!((0..100_000).fold(Term::Integer(1), add).to_string().len(), 200_001);
}

#[test]
fn parser_advances_past_a_closing_brace_at_plan_start() {
    for text in ["plans: }", "plans: skip, } print(a)", "plans: } } goals: a"] {
        assert!(
            (1..=2).contains(&collect_codes("a.2apl", text).len()),
            "{}",
            render_diagnostics("a.2apl", text)
        );
    }
    assert_eq!(collect_codes("a.3apl", "PROGRAM p PLANBASE: }").len(), 1);
}

#[test]
fn error_count_is_limited() {
    let codes = collect_codes("a.pl", &"p(.\n".repeat(1000));
    assert_eq!((codes.len(), codes[ERROR_LIMIT]), (ERROR_LIMIT + 1, "too-many-errors"));
}

#[test]
fn exceeding_the_warning_limit_is_not_an_error() {
    let agents = (0..100).map(|number| format!("<agent name='a{number}' file='a' colour='red'/>"));
    let text = format!("<apaplmas>{}</apaplmas>", String::from_iter(agents));
    assert_eq!(collect_codes("a.mas", &text), ["unknown-attribute"; ERROR_LIMIT]);
}

#[test]
fn xml_attribute_count_is_limited() {
    let attributes = String::from_iter((0..2000).map(|number| format!(" a{number}='\">'")));
    let agent = "<agent name='a' file='a'/>";
    assert_eq!(
        collect_codes("a.mas", &format!("<apaplmas{attributes}>{agent}</apaplmas>")),
        ["xml"]
    );
    let in_text = format!("<apaplmas>{attributes}<!--{attributes}-->{agent}</apaplmas>");
    let diagnostics = collect_diagnostics("a.mas", &in_text);
    assert!(!diagnostics.iter().any(Diagnostic::is_error), "{diagnostics:?}");
}

#[test]
fn integer_literals_have_the_arithmetic_size_limit() {
    let largest = "f".repeat(crate::term::arithmetic::MAX_INTEGER_BITS / 4);
    parse_valid_source("a.pl", &format!("p(0x00{largest}, -0x{largest})."));
    assert_eq!(collect_codes("a.pl", &format!("p(0x1{largest}).")), ["number-too-large"]);
    assert_eq!(
        collect_codes("a.2apl", &format!("goals: p({})", "9".repeat(500_000))),
        ["number-too-large"]
    );
}
