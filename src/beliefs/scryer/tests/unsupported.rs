//! Built-ins that are unsupported or not imported, and beliefs that have their names.

use super::QueryFixture;
use crate::beliefs::EngineChoice;

#[test]
fn an_unavailable_builtin_raises_an_existence_error_that_names_it() {
    let fixture = QueryFixture::new("run(G) :- G. solve(1). roll(X) :- random_between(1,6,X).");
    for (goal, indicator) in [
        ("random_between(1,6,_)", "random_between/3"),
        ("roll(_)", "random_between/3"),
        ("run(string_concat(a,b,_))", "string_concat/3"),
        ("call(random_member, _, [a])", "random_member/2"),
        ("maplist(atom_string, [a], _)", "atom_string/2"),
        ("exclude([_X]>>(_X>1), [1,2], _)", "(>>)/3"),
        ("open(f,read,_)", "open/3"),
        ("time(solve(_))", "time/1"),
        ("name(abc,_)", "name/2"),
        (r"\+ halt", "halt/0"),
        ("lists:append([a],[b],_)", "lists:append/3"),
        ("call(lists:append([a]), [b], _)", "lists:append/3"),
        ("mine:solve(_)", "mine:solve/1"),
        ("random(_)", "random/1"),
        ("all_different([1,2])", "all_different/1"),
    ] {
        fixture.check_both_engines(&format!(
            "{goal} ==> error: existence_error(procedure,{indicator})"
        ));
    }
    fixture.check_both_engines("catch(print(a), error(existence_error(_,X),_), true) ==> print/1");
}

#[test]
fn an_absent_belief_fails() {
    let goals = [
        "open(door)",
        "on(a,b)",
        "time(3)",
        "time(_)",
        "time(noon)",
        "at(x)",
        "close(door)",
        "open(door,wide,now)",
        "name(_,_)",
        "name(agent,bob)",
        "see(gold)",
        "in(box,room)",
        "limit(speed,_)",
        "label(_)",
        "reachable(a,b,_)",
        "read(book)",
        "bob:busy",
    ];
    for goal in goals {
        QueryFixture::new("run(G) :- G.")
            .check_both_engines(&format!("{goal} ==> no\n run({goal}) ==> no"));
    }
}

#[test]
fn a_predicate_that_the_program_defines_declares_or_adds_does_not_raise() {
    for program in [
        "name(alice,x).",
        ":- dynamic name/2.",
        "learn :- assertz(name(alice,x)).",
        "learn(Fact) :- assertz(Fact).",
        "\nplans: +name(alice,x)",
        "\ngoals: name(alice,x)",
        "\nbeliefupdates: { true } Learn(X) { name(X,x) }",
    ] {
        QueryFixture::new(program).check_both_engines("name(bob,_) ==> no");
    }
    QueryFixture::new("learn(Fact) :- assertz(Fact).")
        .check_both_engines("open(f,read,_) ==> error: existence_error(procedure,open/3)");
    QueryFixture::new("").check_both_engines("_F =.. [gensym,a,b], assertz(_F), gensym(a,X) ==> b");
}

#[test]
fn a_predicate_that_has_had_a_fact_does_not_raise() {
    for choice in [EngineChoice::Auto, EngineChoice::Scryer] {
        let mut fixture = QueryFixture::new("known(X) :- name(bob,X).").clone_with_engine(choice);
        fixture.check_cases("known(_) ==> error: existence_error(procedure,name/2)");
        fixture.add_clause("name(bob,robert)");
        fixture.check_cases("known(X) ==> robert");
        fixture.remove_clause("name(bob,robert)");
        fixture.check_cases("known(_) ==> no");
    }
}
