//! The Prolog dialect that `docs/prolog.md` specifies.

use super::QueryFixture;
use crate::beliefs::builtins::{BuiltinKind, REGISTRY};
use crate::beliefs::scryer::encode::TermEncoder;
use crate::beliefs::scryer::library::LibraryLoader;
use crate::beliefs::{EngineChoice, SideEffect};

const GRAPH: &str = "
    edge(a,b). edge(b,c). edge(c,d).
    path(X,Y) :- edge(X,Y).
    path(X,Z) :- edge(X,Y), path(Y,Z).";

#[test]
fn recursion_and_control_constructs_return_expected_solutions() {
    QueryFixture::new(&format!(
        r"{GRAPH}
        first(X) :- path(a,X), !.
        either(X) :- ( X = 1, ! ; X = 2 ).
        either(3).
        local(X) :- ( member(X,[1,2]), ! -> true ; X = 0 ).
        local(3).
        negated(X) :- member(X,[1,2]), \+ ( member(Y,[1,2]), !, Y = X )."
    ))
    .check_cases(
        r"path(a,X) ==> b | c | d
        first(X) ==> b
        either(X) ==> 1
        local(X) ==> 1 | 3
        negated(X) ==> 2
        path(X,d), not(edge(X,d)) ==> a | b
        unknown(X) ==> no
        forall(path(a,_X), atom(_X)) ==> yes
        once(path(X,Y)) ==> a,b
        ignore(fail), ignore(X = 1) ==> 1
        X = f(Y,Z,Y) ==> f(_0,_1,_0),_0,_1
        catch(throw(a), X, true) ==> a
        catch(throw(a), b, true) ==> thrown: a
        catch(_ is foo + 1, error(E,_), true) ==> type_error(evaluable,foo/0)
        member(X,[1,2,a]), X > 1 ==> 2 | error: type_error(evaluable,a/0)
        _X = f(_X) ==> error: representation_error(acyclic_term)
        \+ \+ _X = f(_X), _X = 1 ==> yes",
    );
}

#[test]
fn computed_goals_return_expected_solutions() {
    QueryFixture::new(&format!(
        "{GRAPH} double(X,Y) :- Y is 2*X. run(G) :- G. p. twice(F,X,Z) :- call(F,X,Y), call(F,Y,Z)."
    ))
    .check_cases(
        r"run(path(b,X)) ==> c | d
            run(p) ==> yes
            run((member(X,[1,2,3]), X > 1, !)) ==> 2
            run((X = 1 ; X = 2)), run(!) ==> 1 | 2
            run((fail -> X = 1 ; X = 2)) ==> 2
            run(\+ edge(a,c)) ==> yes
            run(X is 7/2) ==> 3.5
            run(findall(_X, path(b,_X), L)) ==> [c,d]
            run(setof(_X, _Y^edge(_Y,_X), L)) ==> [b,c,d]
            run(dif(X,a)), member(X,[a,b]) ==> b
            run(_) ==> error: instantiation_error
            run(1) ==> error: type_error(callable,1)
            call(1, a) ==> error: type_error(callable,1)
            twice(double, 3, X) ==> 12
            _G =.. [edge,a,X], call(_G) ==> b
            maplist(double, [1,2], L) ==> [2,4]
            _F = double, maplist(_F, [1,2], L) ==> [2,4]
            foldl(plus, [1,2,3], 0, S) ==> 6
            include(<(1), [1,2,3], L), exclude(==(a), [a,b], M) ==> [2,3],[b]",
    );
}

#[test]
fn arithmetic_follows_the_dialect() {
    QueryFixture::new("").check_cases(
        r"X is 8/2, Y is 7/2, Z is 2.5*2 ==> 4,3.5,5
        X is 2**100 ==> 1267650600228229401496703205376
        X is -7 mod 2, Y is -7 rem 2, Z is -7 div 2 ==> 1,-1,-4
        _A = -7, _B = 2, X is _A div _B, Y is 7 div -_B, Z is _A div -_B ==> -4,-4,3
        _X = 0, _ is 1 div _X ==> error: evaluation_error(zero_divisor)
        _E = 1+2, X is _E*2 ==> 6
        _X = 0, _ is 1 mod _X ==> error: evaluation_error(zero_divisor)
        _ is 1/0 ==> error: evaluation_error(zero_divisor)
        _ is _ + 1 ==> error: instantiation_error
        _X < 1 ==> error: instantiation_error
        X is int(3.75), Y is sqrt(16), Z is abs(-0.5) ==> 4,4,0.5
        X is 1.0e300 * 10, Y is 0.1 + 0.2 ==> 1.0e301,0.30000000000000004
        3 is 1+2, 1 < 1.5, 2 =:= 4/2 ==> yes
        X is 1 - -1, Y = - 1, Z = -(-(1)) ==> 2,-(1),- -(1)
        '$fold'(+, 1, 2, X), '$fold'(-, a, 2, Y) ==> 3,a-2",
    );
}

#[test]
fn both_engines_generate_the_same_random_numbers() {
    let mut scryer = QueryFixture::new("");
    let mut native = scryer.clone_with_engine(EngineChoice::Auto);
    for goal in ["X is rand, Y is int(random(100))", "between(1,5,_), X is rand"] {
        assert_eq!(scryer.run_query(goal), native.run_query(goal));
        assert_eq!(scryer.beliefs.random, native.beliefs.random);
    }
    assert_ne!(scryer.run_query("X is rand"), scryer.run_query("X is rand"));
}

#[test]
fn all_solutions_builtins_group_and_aggregate() {
    QueryFixture::new("age(ann,7). age(bob,5). age(cy,7). age(di,5.5).").check_cases(
        r"bagof(_N, age(_N,A), L) ==> 5,[bob] | 5.5,[di] | 7,[ann,cy]
        setof(_A, _N^age(_N,_A), L) ==> [5,5.5,7]
        setof(_A-_N, age(_N,_A), [First|_]) ==> 5-bob
        bagof(_N, age(_N,9), L) ==> no
        bagof(_X, member(_X-Y, [1-_A,2-_B,3-_A]), L) ==> _0,[1,3] | _0,[2]
        aggregate_all(count, age(_,_), N), aggregate_all(max(_A), age(_,_A), M) ==> 4,7
        aggregate_all(sum(_A), age(_,_A), S) ==> 24.5",
    );
}

#[test]
fn list_builtins_use_the_standard_order() {
    QueryFixture::new("by_second(O, _-A, _-B) :- compare(O, A, B).").check_cases(
        r"sort([c,2.5,f(x),1,a,3,c], L) ==> [1,2.5,3,a,c,f(x)]
        msort([b,a,b], L), sort(0, @>=, [1,3,2,3], M) ==> [a,b,b],[3,3,2,1]
        keysort([2-a,1.5-b,1-c,2-b,1-a], L) ==> [1-c,1-a,1.5-b,2-a,2-b]
        predsort(by_second, [a-2,b-1,c-2], L) ==> [b-1,a-2]
        compare(O, f(1), f(1.5)), 1 @< 1.5 ==> <
        sort(_, _) ==> error: instantiation_error
        length(L, 2), length([a], N) ==> [_0,_1],1
        append(X, Y, [a]) ==> [],[a] | [a],[]
        nth0(1, [a,b], X), nth1(I, [a,b], b), last([a,b], Y) ==> b,2,b
        delete([a,b,a], a, L), flatten([a,[b,[]],c], M) ==> [b],[a,b,c]
        numlist(1, 3, L), sumlist(L, S), max_list(L, M) ==> [1,2,3],6,3
        union([a,b], [b,c], U), intersection([a,b], [b,c], I), subset(I, U) ==> [a,b,c],[b]
        nextto(X, Y, [1,2,3]) ==> 1,2 | 2,3
        list_to_set([b,a,b], L), reverse(L, R) ==> [b,a],[a,b]
        between(1, inf, X), X > 2, ! ==> 3
        functor(f(x), N, A), functor(T, g, 1), functor(U, h, 0), f(x) =.. L ==> f,1,g(_0),h,[f,x]
        X =.. [+,1,2], Y is X, Z =.. [a], [a] =.. L ==> 1+2,3,a,['.',a,[]]
        arg(N, f(a,b), X) ==> 1,a | 2,b",
    );
}

#[test]
fn atom_builtins_convert_and_split_text() {
    QueryFixture::new("").check_cases(
        r"atom_chars(X, [o,k]), atom_chars(é, L), atom_length(k, N) ==> ok,[é],1
        atom_codes(X, [0,1]), atom_length(X, N), atom_codes(X, L), fail ==> no
        atom_codes(_X, [97,1]), _X \== a, atom_codes(_X, L) ==> [97,1]
        atom_concat(X, Y, ab) ==> '',ab | a,b | ab,''
        atom_concat(w, 1, X), atom_concat(a, Y, abc) ==> w1,bc
        sub_atom(banana, B, _, A, an) ==> 1,3 | 3,1
        sub_atom(abc, _, 2, _, S) ==> ab | bc
        number_codes(X, [52,50]), atom_number('-1.5', Y), char_code(C, 97) ==> 42,-1.5,a
        atom_number(abc, _) ==> no
        number_chars(_, [x]) ==> error: syntax_error(illegal_number)
        atomic_list_concat([a,1], X), atomic_list_concat(L, ',', 'a,b') ==> a1,[a,b]
        atom_length(_, _) ==> error: instantiation_error
        X = ['it''s', 'a\\b', '\n', '', [], '{}', 'A', ',', '|', '(', 'a b'] ==> ['it\'s','a\\b','\n','',[],{},'A',',','|','(','a b']
        X = f(is, mod, ':-', '\\+', dynamic, [is|rem], '{}'(x), - (1), 1 - 2) ==> f(is,mod,:-,\+,dynamic,[is|rem],{x},-(1),1-2)"
            .replace("(é", "('é'")
            .replace("[é]", "['é']")
            .as_str(),
    );
}

#[test]
fn output_builtins_record_a_side_effect() {
    let mut fixture = QueryFixture::new("");
    fixture.run_query("write(f('A b', x)), nl, writeq('A'), format(' ~w ~2f~n', [y, 1])");
    assert_eq!(fixture.engine.side_effects, [SideEffect::Wrote("f(A b,x)\n'A' y 1.00\n".into())]);
}

#[test]
fn assert_and_retract_update_the_belief_base() {
    let mut fixture = QueryFixture::new("n(1). n(2). count(0).");
    fixture.check_cases(
        r"n(X), _Y is X + 10, assertz(n(_Y)) ==> 1 | 2
        n(X) ==> 1 | 2 | 11 | 12
        asserta(n(0)), assertz(n(1)), findall(_X, n(_X), L) ==> [0,1,2,11,12]
        retract(n(X)), X > 1, ! ==> 2
        assertz(n(5)), fail ==> no
        assertz(n(6)), throw(up) ==> thrown: up
        n(X), retractall(n(_)) ==> 11 | 12 | 5 | 6
        between(1,1000,_), retract(count(_N)), _M is _N + 1, assert(count(_M)), fail ==> no
        assertz((big(_X) :- count(_X), _X > 9, !)), big(X) ==> 1000
        clause(big(X), B) ==> _0,(count(_0),_0>9,!)
        retract((big(_) :- _)), \+ big(_) ==> yes
        assertz(any(_)), any(1), any(2) ==> yes
        assertz(_) ==> error: instantiation_error
        assertz(true) ==> error: permission_error(modify,static_procedure,true/0)",
    );
    assert_eq!(fixture.format_facts(), "count(1000) any(_0)");
}

#[test]
fn batched_enumeration_keeps_the_logical_update_view() {
    let facts: String = (1..=100).map(|n| format!("n({n}). ")).collect();
    QueryFixture::new(&facts).check_cases(
        r"forall(between(101,200,_X), assertz(n(_X))), findall(_X, (n(_X), retractall(n(_)), assertz(n(0))), _L), numlist(1,200,_L) ==> yes
        n(X) ==> 0",
    );
}

#[test]
fn compiled_rules_can_be_modified() {
    let mut fixture = QueryFixture::new(
        "fib(0,0) :- !. fib(1,1) :- !.
         fib(N,F) :- A is N-1, B is N-2, fib(A,G), fib(B,H), F is G+H, asserta((fib(N,F) :- !)).
         free(table). free(X) :- block(X). block(a).",
    );
    fixture.check_cases(
        "fib(80,F) ==> 23416728348467685\n fib(81,F) ==> 37889062373143906\n free(X) ==> table | a",
    );
    let mut other = fixture.clone_with_engine(EngineChoice::Scryer);
    fixture.add_clause("free(hand)");
    fixture.check_cases("free(X) ==> table | a | hand");
    other.check_cases("free(X) ==> table | a");
}

#[test]
fn compiled_facts_can_be_modified_per_agent() {
    let padding: String = (0..20).map(|n| format!("edge({n},x). ")).collect();
    let mut fixture = QueryFixture::new(&format!("{GRAPH} {padding}"));
    let mut other = fixture.clone_with_engine(EngineChoice::Scryer);
    fixture.check_cases("path(b,X) ==> c | d");
    fixture.remove_clause("edge(c,d)");
    fixture.check_cases("path(b,X) ==> c\n path(X,d) ==> no");
    other.check_cases("path(X,d) ==> c | a | b");
}

#[test]
fn library_predicates_load_on_demand() {
    let names = REGISTRY.iter().filter(|(_, builtin)| {
        matches!(builtin.definition, Some((_, BuiltinKind::Dialect | BuiltinKind::Wrapper(_))))
    });
    for ((name, arity), _) in names {
        let head =
            TermEncoder::default().write_name(&format!("dialect_{name}")).get_text().to_owned();
        let text = LibraryLoader::default().take_required_clauses(&head);
        assert!(text.lines().any(|line| line.starts_with(&head)), "{name}/{arity}");
    }
    let mut library = LibraryLoader::default();
    assert!(library.take_required_clauses("p1:- dialect_msort(_0,_1).").contains("merge_sort("));
    assert!(
        library.has_required_clauses("dialect_msort(X,Y)")
            && !library.has_required_clauses("call_tabled_goal(X,Y)")
    );
    assert_eq!(library.take_required_clauses("p2:- dialect_msort(_0,_1)."), "");
}

#[test]
fn user_predicates_shadow_library_predicates() {
    QueryFixture::new("append(x,y,z). length(short,1). run(G) :- G.").check_cases(
        "append(X,_,_) ==> x
        run(length(X,_)) ==> short
        union([a],[b],L) ==> [a,b]
        label(_) ==> no",
    );
}

#[test]
fn grammar_rules_parse_and_generate_lists() {
    QueryFixture::new(
        r"digits([D|Ds]) --> digit(D), !, digits(Ds).
        digits([]) --> [].
        digit(D) --> [D], { integer(D) }.
        peek(X), [X] --> [X].
        sign(S) --> ( [-] -> { S = -1 } ; \+ [+], { S = 1 } ).
        twice(G) --> G, G.",
    )
    .check_cases(
        r"phrase(digits(L), [1,2,x], R) ==> [1,2],[x]
        phrase((sign(S), digits(L)), [-,4]) ==> -1,[4]
        phrase(peek(X), [a], R) ==> a,[a]
        phrase(twice([a,b]), L) ==> [a,b,a,b]
        phrase(_, []) ==> error: instantiation_error",
    );
}

#[test]
fn tabled_predicates_reach_a_fixpoint() {
    let mut fixture = QueryFixture::new(
        r":- table reach/2, even/1, odd/1, fib/2, stuck/1, bad/1.
        edge(a,b). edge(b,c). edge(c,a). edge(c,d).
        reach(X,Z) :- reach(X,Y), edge(Y,Z).
        reach(X,Y) :- edge(X,Y).
        even(0). even(N) :- odd(M), M < 5, N is M + 1.
        odd(N) :- even(M), N is M + 1.
        fib(0,0). fib(1,1).
        fib(N,F) :- N > 1, A is N-1, B is N-2, fib(A,G), fib(B,H), F is G+H.
        stuck(X) :- edge(_,X), \+ reach(X,X).
        bad(X) :- bad(Y), X is Y + foo.
        bad(1).",
    );
    fixture.check_cases(
        "setof(_Y, reach(a,_Y), L) ==> [a,b,c,d]
        setof(_N, odd(_N), L) ==> [1,3,5]
        fib(80,F) ==> 23416728348467685
        stuck(X) ==> d
        bad(_) ==> error: type_error(evaluable,foo/0)
        catch(bad(_), _, true), reach(c,d) ==> yes
        \\+ reach(d,_), assertz(edge(d,e)), reach(d,X) ==> e",
    );
    fixture.remove_clause("edge(b,c)");
    fixture.check_cases("reach(a,X) ==> b");
}
