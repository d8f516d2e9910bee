% Hooks that rewrite Scryer's `clpz`, `clpb` and `ugraphs` while they load, so that they obey
% duapl's limits and standard order. Scryer expands each result again, so a result must not match a hook.

% The goal to prepend to a clause's body. Every long computation calls `do_queue` or `make_node`.
prefix_goal(do_queue(_, _), clpz, user:poll_host).
prefix_goal(make_node(_, _, _, _), clpb, user:poll_host).
% For `automaton/8`, this clause expects `arg/3` to enumerate indexes, which Scryer's does not.
prefix_goal(template_var_path(Term, _, [Index|_]), clpz, user:enumerate_index(Term, Index)).

enumerate_index(Term, Index) :- compound(Term), dialect_arg(Index, Term, _).

patch_goal(Result is Expression, clpz, user:evaluate_bounded_expression(Expression, Result)) :-
    ( var(Expression) -> true ; may_overflow(Expression) ).
patch_goal(X < Y, clpz, Goal) :- patch_power(<, X, Y, Goal).
patch_goal(X > Y, clpz, Goal) :- patch_power(>, X, Y, Goal).
patch_goal(X =< Y, clpz, Goal) :- patch_power(=<, X, Y, Goal).
patch_goal(X =:= Y, clpz, Goal) :- ( patch_power(=:=, X, Y, Goal) -> true ; patch_power(=:=, Y, X, Goal) ).
patch_goal(compare(Order, X, Y), ugraphs, user:compare_terms(Order, X, Y)).
patch_goal(sort(List, Set), ugraphs, user:dialect_sort(List, Set)).
patch_goal(keysort(Pairs, Sorted), ugraphs, user:dialect_keysort(Pairs, Sorted)).
patch_goal(ord_add_element(Xs, X, Set), ugraphs, user:dialect_ord_add_element(Xs, X, Set)).
patch_goal(ord_subtract(Xs, Ys, Set), ugraphs, user:dialect_ord_subtract(Xs, Ys, Set)).
patch_goal(ord_union(Xs, Ys, Set), ugraphs, user:dialect_ord_union(Xs, Ys, Set)).
patch_goal(ord_union(Xs, Ys, Set, New), ugraphs, user:dialect_ord_union(Xs, Ys, Set, New)).

patch_power(Name, Power, Other, (user:evaluate_expression(Power, Value), Comparison)) :-
    nonvar(Power), Power = _^_,
    Comparison =.. [Name, Value, Other].

may_overflow(_ * _).
may_overflow(_ ^ _).
may_overflow(_ << _).
may_overflow(_ >> _).

% `evaluate_expression/2` enforces the integer limit, and Scryer's `is/2` does not.
evaluate_bounded_expression(Expression, Result) :-
    ( may_overflow(Expression) -> evaluate_expression(Expression, Value), Result = Value ; Result is Expression ).

% The hooks come last, because they apply to the rest of this file too.

term_expansion((Head :- Body), (Head :- Prefix, Body)) :-
    prefix_goal(Head, Library, Prefix),
    prolog_load_context(module, Library),
    \+ subsumes_term((user:_, _), Body).

goal_expansion(Goal, Patched) :-
    patch_goal(Goal, Library, Patched),
    prolog_load_context(module, Library).
