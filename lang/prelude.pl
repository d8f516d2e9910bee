% The runtime support that is always loaded into Scryer Prolog. `library.pl` is loaded on demand.
%
% A program never calls anything here by name: the translation in `src/beliefs/scryer` renames its
% predicates, and turns a built-in `name` of the allow-list into `dialect_name` where the dialect
% differs from Scryer's. A program's one-character atoms are encoded with the suffix `\x1\`, so
% an unsuffixed one is always internal.

:- use_module(library(iso_ext)).
:- use_module(library(lists)).

:- dynamic(is_linked/2).
:- dynamic(call_link/2).

% The host protocol. The host parses each term written to `user_output`, and replies on `user_input`.

% Scryer's writer misreports some shared subterms as cycles, except in a copy, which has no
% reference chains.
send_message(Original) :-
    '$copy_term_without_attr_vars'(Original, Message),
    (   acyclic_term(Message) -> check_size(Message)
    ;   throw(error(representation_error(acyclic_term), _))
    ),
    '$write_term'(user_output, Message, true, false, true, [], 0, false).

% The text of a term with shared subterms can be exponentially long, unless it has few heap cells.
check_size(Term) :-
    '$lh_length'(Before), '$copy_to_lh'(Before, Term), '$lh_length'(After), '$truncate_lh_to'(Before),
    After - Before < 44, !.
check_size(Term) :- \+ count_compounds(Term, 10000000, _), !, call_host(too_large(term_size), _).
check_size(_).

:- non_counted_backtracking count_compounds/3.

count_compounds(Term, Budget, Left) :-
    compound(Term), !,
    Budget > 0, Remaining is Budget - 1,
    (   Term = [Head|Tail] -> count_compounds(Head, Remaining, Middle), count_compounds(Tail, Middle, Left)
    ;   Term =.. [_|Arguments], functor(Term, _, Arity), ArgumentBudget is Remaining + Arity,
        count_compounds(Arguments, ArgumentBudget, Left)
    ).
count_compounds(_, Left, Left).

call_host(Request, Value) :- send_message(Request), receive_reply(Value).

% Reading a term directly from `user_input` would lose the lexer's lookahead characters.
receive_reply(Value) :-
    '$get_n_chars'(user_input, 4294967295, Text),
    '$read_from_chars'(Text, Reply),
    handle_reply(Reply, Value).

handle_reply(ok(Value), Value).
handle_reply(raise(Ball), _) :- throw(Ball).
handle_reply(stop, _) :- throw(stop_query).
handle_reply(whole(Reply, Parts, Parts), Value) :- report_heap_size, handle_reply(Reply, Value).

% Once per 1000 inferences, `poll_host` lets the host interrupt the query and check memory use. The
% address of the condition's choice point is the stack size. The host appends `max_bytes/1` to this file.
%
% Scryer's inference limit doubles as a watchdog: it is never more than `Interval` after the last poll.
:- non_counted_backtracking poll_host/0.

poll_host :- '$inference_count'(Count), '$fetch_global_var'(next_poll, NextPoll), Count < NextPoll, !.
poll_host :-
    '$inference_count'(Count), NextPoll is Count + 1000, '$store_global_var'(next_poll, NextPoll),
    '$fetch_global_var'(watchdog, watchdog(Block, End, Interval)), !,
    Limit is max(0, min(End - Count, Interval)),
    '$remove_inference_counter'(Block, _), '$install_inference_counter'(Block, Limit, _),
    max_bytes(Max),
    ( '$get_b_value'(Stack), Stack < Max -> report_heap_size ; call_host(too_deep, _) ).
poll_host. % No query is running: a library is being loaded.

% Scryer writes a fresh variable as its address, which equals the heap size.
report_heap_size :- '$write_term'(user_output, _, true, false, true, [], 0, false).

% Enumerates the host's results for `Request`, fetching the next batch only on backtracking.
stream_items(Request, Cursor, Item) :-
    call_host(next(Request, Cursor), [First|Rest]),
    enumerate_batch(Rest, First, Request, Item).

enumerate_batch([], Item, _, Item).
enumerate_batch([Next|Rest], First, Request, Item) :- ( Item = First ; enumerate_batch(Rest, Next, Request, Item) ).
enumerate_batch(more(Cursor), First, Request, Item) :- ( Item = First ; stream_items(Request, Cursor, Item) ).

% The entry point of a query. It always fails and never throws. Nothing backtracks over
% `prepare_bindings/2`, so cached relations stay on the heap for later queries.

serve_query :-
    receive_reply(query(Steps, Goal, Limit, Watchdog)),
    prepare_bindings(Steps, Bindings),
    !,
    \+ run_query([watchdog-Watchdog|Bindings], Goal, Limit, Watchdog),
    fail.

run_query(Bindings, Goal, Limit, watchdog(_, End, Interval)) :-
    store_bindings(Bindings),
    '$inference_count'(Start), End is Start + Limit, FirstLimit is min(Limit, Interval),
    catch(call_with_inference_limit(Goal, FirstLimit, Result), Ball, Result = ball(Ball)),
    !,
    report_result(Result, End),
    fail.

store_bindings([]).
store_bindings([Key-Value|Bindings]) :- '$store_backtrackable_global_var'(Key, Value), store_bindings(Bindings).

find_answer(Goal, Variables, Block) :- '$get_current_block'(Block), call(Goal), !, send_message(answer(Variables)).

solve_batch(Goal, Variables, Block) :- '$get_current_block'(Block), call(Goal), call_host(offer(Variables), enough), !.

report_result(inference_limit_exceeded, End) :- '$inference_count'(Count), send_message(limit_reached(Count, End)).
report_result(ball(Ball), _) :- Ball \== stop_query, catch(report_exception(Ball), Error, report_result(ball(Error), _)).

report_exception(Ball) :-
    (   get_catchable_term(Ball, Term) -> send_message(uncaught(Term))
    ;   Ball = error(representation_error(Limit), _) -> call_host(too_large(Limit), _)
    ;   call_host(too_large(memory), _)
    ).

% Fails for a ball that a program cannot catch: `stop_query`, which the host sends, or an error for
% a resource that Scryer has exhausted. The ball for a heap overflow has no fixed form.
get_catchable_term(thrown(Term), Term).
get_catchable_term(error(Formal, Context), error(Formal, Context)) :-
    Formal \= resource_error(_), Formal \== representation_error(max_arity).

% A cache entry holds one agent's version of a small relation twice: as a list of FirstArgument-Fact
% pairs for patching, and packed in rows of eight pairs, which are three times as fast to search.

:- non_counted_backtracking pack_rows/2.
:- non_counted_backtracking patch_pairs/4.
:- non_counted_backtracking delete_at_offset/5.
:- non_counted_backtracking add_fact_keys/2.
:- non_counted_backtracking append_pairs/3.
:- non_counted_backtracking search_rows/3.

prepare_bindings([], []).
prepare_bindings([Step|Steps], [Binding|Bindings]) :- prepare_binding(Step, Binding), prepare_bindings(Steps, Bindings).

prepare_binding(bind(Key, Value), Key-Value).
prepare_binding(use(Key, CacheKey), Key-Rows) :- '$fetch_global_var'(CacheKey, _-Rows).
prepare_binding(put(Key, CacheKey, Facts), Key-Rows) :- add_fact_keys(Facts, Pairs), store_relation(CacheKey, Pairs, Rows).
prepare_binding(patch(Key, CacheKey, Offsets, Facts), Key-Rows) :-
    '$fetch_global_var'(CacheKey, Old-_),
    add_fact_keys(Facts, Added),
    patch_pairs(Offsets, Old, Added, Pairs),
    store_relation(CacheKey, Pairs, Rows).

store_relation(CacheKey, Pairs, Rows) :-
    pack_rows(Pairs, Rows), '$store_backtrackable_global_var'(CacheKey, Pairs-Rows).

add_fact_keys([], []).
add_fact_keys([Fact|Facts], [First-Fact|Pairs]) :-
    ( compound(Fact) -> arg(1, Fact, First) ; First = [] ),
    add_fact_keys(Facts, Pairs).

% Each offset is the number of facts to keep before the next one to delete.
patch_pairs([], Old, Added, Pairs) :- ( Added == [] -> Pairs = Old ; append_pairs(Old, Added, Pairs) ).
patch_pairs([Offset|Offsets], Old, Added, Pairs) :-
    delete_at_offset(Offset, Old, Rest, Pairs, Tail), patch_pairs(Offsets, Rest, Added, Tail).

delete_at_offset(0, [_|Rest], Rest, Tail, Tail) :- !.
delete_at_offset(Offset, [Pair|Old], Rest, [Pair|Pairs], Tail) :-
    NextOffset is Offset - 1, delete_at_offset(NextOffset, Old, Rest, Pairs, Tail).

append_pairs([], Tail, Tail).
append_pairs([Item|Items], Tail, [Item|Rest]) :- append_pairs(Items, Tail, Rest).

pack_rows([A-B,C-D,E-F,G-H,I-J,K-L,M-N,O-P|Pairs], row(A,B,C,D,E,F,G,H,I,J,K,L,M,N,O,P,Rows)) :-
    !, pack_rows(Pairs, Rows).
pack_rows(Pairs, Rows) :- pack_remainder(Pairs, Rows).

pack_remainder([], []).
pack_remainder([First-Fact|Pairs], one(First, Fact, Rows)) :- pack_remainder(Pairs, Rows).

search_rows(row(K,F,_,_,_,_,_,_,_,_,_,_,_,_,_,_,_), K, F).
search_rows(row(_,_,K,F,_,_,_,_,_,_,_,_,_,_,_,_,_), K, F).
search_rows(row(_,_,_,_,K,F,_,_,_,_,_,_,_,_,_,_,_), K, F).
search_rows(row(_,_,_,_,_,_,K,F,_,_,_,_,_,_,_,_,_), K, F).
search_rows(row(_,_,_,_,_,_,_,_,K,F,_,_,_,_,_,_,_), K, F).
search_rows(row(_,_,_,_,_,_,_,_,_,_,K,F,_,_,_,_,_), K, F).
search_rows(row(_,_,_,_,_,_,_,_,_,_,_,_,K,F,_,_,_), K, F).
search_rows(row(_,_,_,_,_,_,_,_,_,_,_,_,_,_,K,F,_), K, F).
search_rows(row(_,_,_,_,_,_,_,_,_,_,_,_,_,_,_,_,Rows), K, F) :- search_rows(Rows, K, F).
search_rows(one(K,F,_), K, F).
search_rows(one(_,_,Rows), K, F) :- search_rows(Rows, K, F).

% Calls a predicate that is not compiled: from its cached relation, or else from the host's index.
:- non_counted_backtracking lookup_fact/3.

lookup_fact(Key, First, Goal) :- '$fetch_global_var'(Key, Rows), Rows \== stale, !, search_rows(Rows, First, Goal).
lookup_fact(_, _, Goal) :- resolve_from_host(Goal).

resolve_from_host(Goal) :-
    '$get_cp'(Cut),
    stream_items(clauses(Goal), 0, Clause),
    resolve_clause(Clause, Goal, Cut).

resolve_clause((Head :- Body), Goal, Cut) :- !, Head = Goal, poll_host, solve_goal(Body, Cut).
resolve_clause(Goal, Goal, _).

% Calls a goal that is known only at run time. The host loads `solve_goal/2` for a query that may do so.

call_goal(Goal) :- '$get_cp'(Cut), solve_goal(Goal, Cut).

% Arithmetic other than on small integers. The host has the full evaluator and the random generator.

evaluate_expression(Number, Value) :- number(Number), !, Value = Number.
evaluate_expression(Unbound, _) :- var(Unbound), !, throw(error(instantiation_error, _)).
evaluate_expression(A + B, Value) :- !, evaluate_operands(A, B, X, Y), Z is X + Y, normalise_number(Z, Value).
evaluate_expression(A - B, Value) :- !, evaluate_operands(A, B, X, Y), Z is X - Y, normalise_number(Z, Value).
evaluate_expression(A * B, Value) :- !, evaluate_operands(A, B, X, Y), Z is X * Y, normalise_number(Z, Value).
evaluate_expression(A / B, Value) :- !, evaluate_operands(A, B, X, Y),
    (   Y =\= 0, abs(X) < 9007199254740992, abs(Y) < 9007199254740992 -> Z is X / Y, normalise_number(Z, Value)
    ;   call_host(evaluate(X / Y), Value)
    ).
evaluate_expression(Expression, Value) :- call_host(evaluate(Expression), Value).

evaluate_operands(A, B, X, Y) :- number(A), number(B), !, X = A, Y = B.
evaluate_operands(A, B, X, Y) :- poll_host, evaluate_expression(A, X), evaluate_expression(B, Y).

% An integral float becomes an integer. `floor` also converts a big integer with a small value to a
% fixnum, which clause indexing requires.
normalise_number(Z, Value) :- float(Z), !,
    ( abs(Z) =< 9007199254740992, Integer is floor(Z), Integer =:= Z -> Value = Integer ; Value = Z ).
normalise_number(Z, Value) :-
    Value is floor(Z),
    Size is abs(Z),
    ( Size >> 2048 =:= 0 -> true ; report_integer_size(Size, 1048576) ).

% Scryer never frees a big integer, so the host tracks their total size.
report_integer_size(Size, Bits) :-
    ( Size >> Bits =:= 0 -> Half is Bits >> 1, report_integer_size(Size, Half) ; call_host(large(Bits), _) ).
