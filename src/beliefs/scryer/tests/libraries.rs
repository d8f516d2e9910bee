//! The documented libraries.

use super::QueryFixture;
use crate::beliefs::builtins::{Availability, BuiltinKind, REGISTRY};

const IMPORTS: &str = "
    :- use_module(library(clpz)), use_module(library(clpb)), use_module(library(reif)).
    :- use_module(library(dcgs)), use_module(library(random)), use_module(library(terms)).
    :- use_module(library(queues)), use_module(library(ugraphs)).";

/// At least one call of each predicate of each library.
const CASES: &str = include_str!("libraries.txt");

#[test]
fn library_predicates_return_the_expected_answers() {
    QueryFixture::new(IMPORTS).check_both_engines(CASES);
}

#[test]
fn library_predicates_return_the_same_answers_as_computed_goals() {
    let cases = CASES.lines().filter_map(|case| case.split_once(" ==> "));
    let cases = cases.map(|(goal, answer)| format!("run(({goal})) ==> {answer}\n"));
    QueryFixture::new(&format!("{IMPORTS} run(G) :- G.")).check_cases(&cases.collect::<String>());
}

#[test]
fn cases_cover_every_library_predicate() {
    let fixture = QueryFixture::new(IMPORTS);
    let cases = CASES.lines().filter_map(|case| case.split_once(" ==> "));
    let goals: Vec<_> = cases.map(|(goal, _)| fixture.parse_term(goal).0).collect();
    let calls = goals.iter().flat_map(|goal| goal.iter_conjuncts().filter_map(|call| call.parts()));
    let called: Vec<_> = calls.map(|(name, arguments)| (name, arguments.len())).collect();
    let exported = REGISTRY.iter().filter(|((name, _), builtin)| match builtin.definition {
        Some((Availability::Imported(_), _) | (_, BuiltinKind::Library(_))) => true,
        Some(_) => name.split('_').any(|word| matches!(word, "assoc" | "ord" | "ordset")),
        None => false,
    });
    let uncalled: Vec<_> =
        exported.map(|(key, _)| key).filter(|key| !called.contains(key)).collect();
    assert!(uncalled.is_empty(), "{uncalled:?}");
}

#[test]
fn ordered_sets_use_the_standard_order() {
    QueryFixture::new("").check_cases(
        "sort([3,1,2.5], S), ord_memberchk(2.5, S), is_ordset(S) ==> [1,2.5,3]
        list_to_ord_set([3,0.5,1,2.5,1], S) ==> [0.5,1,2.5,3]
        ord_union([1,3], [2.5,3], S, New) ==> [1,2.5,3],[2.5]
        ord_intersection([1,2.5,a], [2.5,a,b], S, Rest) ==> [2.5,a],[b]
        ord_union([[b],[a,c]], U), ord_intersection([[a,b],[b,c]], I) ==> [a,b,c],[b]
        ord_symdiff([a,b], [b,c], S), ord_del_element(S, a, D) ==> [a,c],[c]
        ord_selectchk(b, [a,b], R), ord_selectchk(b, S, R) ==> [a],[a,b]
        ord_subset([b], [a,b]), ord_disjoint([a], [b]), ord_intersect([a], [a]) ==> yes
        ord_memberchk(b, [a,c]) ; ord_subset([c], [a,b]) ; is_ordset([b,a]) ==> no
        ord_union(_, [], _) ==> error: instantiation_error",
    );
}

#[test]
fn assoc_trees_remain_usable_after_assert() {
    QueryFixture::new(
        "put(N, Old, New) :- Key is (N * 37 mod 101) / 2, put_assoc(Key, Old, N, New).
        drop(N, Old, New) :- Key is N / 2, del_assoc(Key, Old, _, New).
        height(t, 0).
        height(t(_,_,H,L,R), H) :- height(L,A), height(R,B), abs(A-B) < 2, H =:= max(A,B) + 1.",
    )
    .check_cases(
        "list_to_assoc([b-2,a-1], _T), assertz(small(_T)) ==> yes
        small(_T), put_assoc(c, _T, 3, _U), assoc_to_list(_U, L) ==> [a-1,b-2,c-3]
        small(_T), map_assoc(succ, _T, _U), gen_assoc(K, _U, V) ==> a,2 | b,3
        small(_T), get_assoc(a, _T, Old, _U, x), assoc_to_values(_U, L) ==> 1,[x,2]
        numlist(1,100,_N), empty_assoc(_E), foldl(put, _N, _E, _T), assertz(big(_T)) ==> yes
        big(_T), is_assoc(_T), height(_T, _), min_assoc(_T, A, _), max_assoc(_T, Z, _) ==> 0.5,50
        big(_T), numlist(4,90,_N), foldl(drop, _N, _T, _U), height(_U, _), assertz(less(_U)) ==> yes
        less(_T), del_min_assoc(_T, A, _, _U), del_min_assoc(_U, B, _, _) ==> 0.5,1
        big(_T), get_assoc(0, _T, _) ==> no
        list_to_assoc([a-1,a-2], _) ==> error: domain_error(unique_key_pairs,[a-1,a-2])
        get_assoc(a, none, _) ==> error: type_error(assoc,none)",
    );
}
