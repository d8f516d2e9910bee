//! The bugs of Scryer 0.10.0 that the adapter works around. Where it is safe, a test first
//! reproduces the bug on a `RawMachine`. If that fails after an upgrade, remove the workaround.

use std::cell::RefCell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use scryer_prolog::{InputStreamConfig, LeafAnswer, MachineBuilder, StreamConfig};

use super::QueryFixture;
use crate::beliefs::scryer::machine::{MessageHandler, ScryerMachine};
use crate::beliefs::scryer::threads::with_machine;
use crate::beliefs::{EngineChoice, QueryAbort};

struct RawMachine(scryer_prolog::Machine);

impl RawMachine {
    fn new(clauses: &str) -> RawMachine {
        RawMachine::with_streams(StreamConfig::in_memory(), clauses)
    }

    fn with_streams(streams: StreamConfig, clauses: &str) -> RawMachine {
        let builder = MachineBuilder::new().with_streams(streams);
        let mut machine = builder.with_toplevel(":- module('$toplevel', []).\n").build();
        machine.consult_module_string("user", clauses);
        RawMachine(machine)
    }

    fn can_prove_goal(&mut self, goal: &str) -> bool {
        matches!(
            self.0.run_query(format!("\\+ \\+ ({goal}).")).next(),
            Some(Ok(LeafAnswer::True | LeafAnswer::LeafAnswer { .. }))
        )
    }

    fn raises_error(&mut self, goal: &str) -> bool {
        self.can_prove_goal(&format!("catch(({goal}, fail), error(_,_), true)"))
    }
}

/// Serialises the tests that inspect their machine and the test that drops all machines.
fn lock_machines() -> MutexGuard<'static, ()> {
    static MACHINES: Mutex<()> = Mutex::new(());
    MACHINES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn get_garbage_bytes() -> Option<usize> {
    with_machine(|cache| cache.as_ref().map(|cache| cache.garbage_bytes))
}

#[test]
fn uncaught_exception_does_not_affect_the_next_query() {
    let mut raw = RawMachine::new("c(1).");
    assert!(raw.0.run_query("X is foo + 1.").next().unwrap().is_err());
    assert!(raw.0.run_query("c(X).").next().unwrap().is_err());
    QueryFixture::new("c(1).")
        .check_cases("_ is foo + 1 ==> error: type_error(evaluable,foo/0)\n c(X) ==> 1");
}

#[test]
fn clause_named_like_a_builtin_loads() {
    let clauses = "c(1). atom_length(X,Y) :- c(X), c(Y).\n";
    assert!(!RawMachine::new(clauses).can_prove_goal("c(1)"));
    QueryFixture::new(clauses).check_cases("atom_length(X,Y) ==> 1,1");
}

/// A raw machine keeps only the last group of clauses, and prints a warning to standard output.
#[test]
fn discontiguous_clauses_are_all_kept() {
    QueryFixture::new("p(X) :- q(X). q(1). p(2).").check_cases("p(X) ==> 1 | 2");
}

#[test]
fn character_lists_and_partial_lists_decode() {
    let mut raw = RawMachine::new("");
    let answer = format!("{:?}", raw.0.run_query("X = [a,b].").next());
    assert!(answer.contains("String"), "{answer}");
    assert!(catch_unwind(AssertUnwindSafe(|| raw.0.run_query("X = [a,b|c].").next())).is_err());
    QueryFixture::new("").check_cases("X = [a,b], Y = [a,b|c] ==> [a,b],[a,b|c]");
}

#[test]
fn retract_and_asserta_preserve_other_clauses() {
    let mut raw = RawMachine::new(":- dynamic(q/2). :- dynamic(r/1).");
    let changes =
        "assertz(q(1,a)), assertz(q(1,b)), assertz(q(1,c)), assertz(q(1,d)), retract(q(1,b))";
    let additions = "assertz(r(f(1))), asserta(r(kk)), assertz(r(jj))";
    assert!(raw.can_prove_goal(changes) && raw.can_prove_goal(additions));
    assert!(!raw.can_prove_goal("findall(X, q(1,X), [_,_,_])"));
    assert!(!raw.can_prove_goal("r(kk)"));
    QueryFixture::new("")
        .check_cases(&format!("{changes}, q(1,X) ==> a | c | d\n {additions}, r(kk) ==> yes"));
}

#[test]
fn character_lists_compare_as_lists() {
    let clauses = "pair(X,Y,[X,Y]).\n";
    let mut raw = RawMachine::new(clauses);
    assert!(raw.can_prove_goal("pair(a,b,L), [a,c] @< L") || raw.raises_error("sort([c,a,1], _)"));
    QueryFixture::new(&format!("{clauses} p([c]) :- true, true.")).check_cases(
        "pair(a,b,_L), [a,c] @< _L ==> no
        sort([c,a,1], L) ==> [1,a,c]
        p(f(c,[])) ==> no
        atom_chars(ac, _L), pair(a,b,_M), compare(O, _L, _M) ==> >",
    );
}

#[test]
fn big_integers_match_indexed_clauses() {
    let clauses = "n(36028797018963968) :- true, true. n(2) :- true, true. n(3) :- true, true.\n";
    let mut raw = RawMachine::new(clauses);
    assert!(!raw.can_prove_goal("X is 2^55, n(X)"));
    assert!(!raw.can_prove_goal("X is 2^100 mod 7, n(X)"));
    assert!(raw.can_prove_goal("0 is -8 >> 64"));
    QueryFixture::new(clauses).check_cases(
        "_X is 2^55, n(_X) ==> yes
        _B is 2^100, _X is _B mod 7, n(_X) ==> yes
        _B is 2^100, _E = _B - _B + 2, _X is _E, n(_X) ==> yes
        X is -8 >> 64 ==> -1",
    );
}

#[test]
fn floats_and_integers_are_ordered_by_value() {
    assert!(RawMachine::new("").can_prove_goal("2.5 @< 1"));
    QueryFixture::new("").check_cases("2.5 @< 1 ==> no\n msort([2.5,1], L) ==> [1,2.5]");
}

#[test]
fn tabling_propagates_errors() {
    let clauses =
        ":- use_module(library(tabling)).\n:- table t/1.\nt(1).\nt(X) :- E = foo, X is E + 1.\n";
    let mut raw = RawMachine::new(clauses);
    assert!(raw.can_prove_goal("findall(X, t(X), _)"));
    assert!(raw.raises_error("abolish_all_tables, t(_)"));
    QueryFixture::new(clauses).check_cases("t(X) ==> error: type_error(evaluable,foo/0)");
}

#[test]
fn quoted_atoms_are_read_from_the_input_channel() {
    let (mut input, channel) = InputStreamConfig::channel();
    input.write_all(b"f('A').\n").unwrap();
    assert!(
        RawMachine::with_streams(StreamConfig::in_memory().with_user_input(channel), "")
            .raises_error("read(_)")
    );
    QueryFixture::new("").check_cases("upcase_atom(a, X) ==> 'A'");
}

#[test]
fn clause_exceeding_the_register_limit_runs() {
    let clauses = format!("wide(X,L) :- L = [{}].\n", vec!["f(X)"; 300].join(","));
    assert!(!RawMachine::new(&clauses).can_prove_goal("wide(_,_)"));
    QueryFixture::new(&clauses).check_cases("wide(1,[X|_]) ==> f(1)");
}

#[test]
fn variables_are_initialized_in_nested_branches() {
    let clauses = "any(_). one(1).
        p(A) :- ( ( fail -> true ; fail ), any(C) ; any(A), ( integer(A) -> true ; true ) ), one(C).\n";
    assert!(!RawMachine::new(clauses).can_prove_goal("p(_)"));
    QueryFixture::new(clauses).check_cases("p(_) ==> yes");
}

#[test]
fn type_test_of_a_fresh_variable_preserves_the_cut() {
    let clauses = "p :- true, ( var(_New) -> fail ; true ).\n";
    assert!(RawMachine::new(clauses).can_prove_goal("p"));
    QueryFixture::new(clauses).check_cases("p ==> no");
}

/// On a raw machine, the occurs check takes time and memory linear in the expanded tree.
#[test]
fn shared_subterms_are_not_expanded() {
    QueryFixture::new("tree(0,leaf) :- !. tree(N,[T|T]) :- M is N-1, tree(M,T).").check_cases(
        "\\+ \\+ ( tree(80,_T), unify_with_occurs_check(_T,_U), copy_term(_U,_V), _T == _V ) ==> yes
        unify_with_occurs_check(X, f(X)) ==> no",
    );
}

#[test]
fn shared_subterms_are_not_written_as_cycles() {
    let clauses = "tree(0,leaf) :- !. tree(N,[T|T]) :- M is N-1, tree(M,T).\n";
    let mut raw = RawMachine::new(&format!(":- use_module(library(charsio)).\n{clauses}"));
    let length = "[[leaf|leaf]|...]".len();
    let goal = format!("tree(2,T), write_term_to_chars(T, [], Text), lists:length(Text, {length})");
    assert!(raw.can_prove_goal(&goal));
    QueryFixture::new(clauses).check_cases("tree(2,T) ==> [[leaf|leaf],leaf|leaf]");
}

#[test]
fn scryer_panic_becomes_an_error() {
    struct NullHandler;
    impl MessageHandler for NullHandler {
        fn handle_message(&mut self, _: &str) -> Result<Option<&str>, QueryAbort> {
            Ok(None)
        }
    }
    let start_machine = || ScryerMachine::from_handler(Rc::new(RefCell::new(NullHandler))).unwrap();
    assert!(matches!(start_machine().run_goal("not ( Prolog"), Err(QueryAbort::EngineFailure(_))));
    assert!(matches!(start_machine().run_goal("X = [a,b|c]."), Err(QueryAbort::EngineFailure(_))));
    assert!(matches!(
        start_machine().consult_text("not ( Prolog.\n"),
        Err(QueryAbort::EngineFailure(_))
    ));
}

#[test]
fn machine_over_the_garbage_limit_is_replaced() {
    let _guard = lock_machines();
    let mut fixture = QueryFixture::new("n(0). last(X) :- n(X).");
    fixture.check_cases("last(X) ==> 0");
    let excessive_bytes = usize::MAX / 2;
    with_machine(|cache| cache.as_mut().unwrap().garbage_bytes = excessive_bytes);
    fixture.add_clause("n(1)");
    fixture.check_cases("last(X) ==> 0 | 1");
    assert!(get_garbage_bytes().unwrap() < excessive_bytes);
}

#[test]
fn atom_table_reset_drops_machines_of_idle_threads() {
    let _guard = lock_machines();
    let mut fixture = QueryFixture::new("");
    fixture.check_cases("true, X = 1 ==> 1");
    let worker = std::thread::spawn(|| {
        QueryFixture::new("").check_cases(
            "between(1,11000,_N), atom_concat(a_long_name_,_N,_), fail ==> no
            atom_concat(a_long_name_,1,X) ==> a_long_name_1",
        )
    });
    worker.join().unwrap();
    assert_eq!(get_garbage_bytes(), None);
    fixture.check_cases("X = 2 ==> 2");
}

#[test]
fn machine_starts_lazily() {
    let _guard = lock_machines();
    std::thread::spawn(|| {
        let mut fixture = QueryFixture::new("n(1). up(X) :- n(X). up(X) :- up(Y), X is Y + 1.")
            .clone_with_engine(EngineChoice::Auto);
        fixture.check_cases("n(X) ==> 1");
        assert_eq!(get_garbage_bytes(), None);
        fixture.check_cases("up(X), X > 2, ! ==> 3");
        assert!(get_garbage_bytes().is_some());
    })
    .join()
    .unwrap();
}

#[test]
fn agents_share_compiled_rules_and_send_only_deltas() {
    let _guard = lock_machines();
    let facts: String = (0..40).map(|n| format!("edge({n},{}). ", n + 1)).collect();
    let mut first =
        QueryFixture::new(&format!("{facts} far(X,X). far(X,Z) :- edge(X,Y), far(Y,Z)."));
    let mut second = first.clone_with_engine(EngineChoice::Scryer);
    let query = first.compile_query("far(0,41)");
    let measure_garbage = |fixture: &mut QueryFixture, expected: usize| {
        let before = get_garbage_bytes().unwrap_or(0);
        assert_eq!(fixture.collect_solutions(&query, 1).unwrap().len(), expected);
        get_garbage_bytes().unwrap() - before
    };
    // Initial facts are compiled unless they have changed.
    first.add_clause("edge(-1,0)");
    measure_garbage(&mut first, 0);
    measure_garbage(&mut second, 0);
    let unchanged = measure_garbage(&mut second, 0);
    second.add_clause("edge(40,41)");
    let copied = measure_garbage(&mut second, 1);
    second.add_clause("other(fact)");
    second.remove_clause("edge(40,41)");
    let patched = measure_garbage(&mut second, 0);
    assert!(unchanged < 1200 && patched < unchanged + 200 && copied > patched + 3000);
}

#[test]
fn machines_on_different_threads_are_isolated() {
    let first = QueryFixture::new(
        "names(0,[]) :- !. names(N,[A|As]) :- me(M), atom_concat(M,N,A), K is N-1, names(K,As).",
    );
    std::thread::scope(|scope| {
        for thread in 0..3 {
            let mut fixture = first.clone_with_engine(EngineChoice::Auto);
            scope.spawn(move || {
                fixture.add_clause(&format!("me(thread_{thread}_)"));
                fixture
                    .check_cases(&format!("names(300,_L), sort(_L,[X|_]) ==> thread_{thread}_1"));
            });
        }
    });
}
