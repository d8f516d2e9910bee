% The built-ins of the dialect that Scryer Prolog lacks, or defines differently. Goal arguments
% are already translated. A predicate is loaded when code first references its name, so this
% file has no directives, and indents every line of a clause but the first.

% Control.

% Forces Scryer's compiler to initialise the variables in the argument. See `scope.rs`.
initialize_variables(_).

% Counts one inference, where a disjunction could otherwise loop without reaching the limit.
count_inference.

% The host translates the name of each computed goal once, as a clause of call_link/2.
solve_goal(Goal, _) :- var(Goal), !, throw(error(instantiation_error, _)).
solve_goal((First, Second), Cut) :- !, solve_goal(First, Cut), solve_goal(Second, Cut).
solve_goal((Either ; Or), Cut) :- !,
    (   nonvar(Either), Either = (If -> Then) -> ( call_goal(If) -> solve_goal(Then, Cut) ; solve_goal(Or, Cut) )
    ;   ( solve_goal(Either, Cut) ; solve_goal(Or, Cut) )
    ).
solve_goal((If -> Then), Cut) :- !, ( call_goal(If) -> solve_goal(Then, Cut) ).
solve_goal('!\x1\', Cut) :- !, '$set_cp'(Cut).
solve_goal(Goal, _) :-
    '$fetch_global_var'(rules, Rules),
    ( is_linked(Goal, Rules) -> true ; add_link(Goal, Rules) ),
    call_link(Goal, Rules).

add_link(Goal, Rules) :-
    functor(Goal, Name, Arity),
    functor(Skeleton, Name, Arity),
    call_host(link(Skeleton), (Head :- Body)),
    assertz((call_link(Head, Rules) :- !, Body)),
    assertz(is_linked(Head, Rules)).

call_goal(Closure, A) :- call_with_arguments(Closure, [A]).
call_goal(Closure, A, B) :- call_with_arguments(Closure, [A,B]).
call_goal(Closure, A, B, C) :- call_with_arguments(Closure, [A,B,C]).
call_goal(Closure, A, B, C, D) :- call_with_arguments(Closure, [A,B,C,D]).
call_goal(Closure, A, B, C, D, E) :- call_with_arguments(Closure, [A,B,C,D,E]).
call_goal(Closure, A, B, C, D, E, F) :- call_with_arguments(Closure, [A,B,C,D,E,F]).
call_goal(Closure, A, B, C, D, E, F, G) :- call_with_arguments(Closure, [A,B,C,D,E,F,G]).

call_with_arguments(Closure, Extra) :-
    (   atom(Closure) -> strip_suffix(Closure, Name), Arguments = Extra
    ;   compound(Closure) -> Closure =.. [Name|Partial], append(Partial, Extra, Arguments)
    ;   throw_type_error(callable, Closure)
    ),
    Goal =.. [Name|Arguments],
    call_goal(Goal).

throw_type_error(Type, Term) :-
    ( var(Term) -> throw(error(instantiation_error, _)) ; throw(error(type_error(Type, Term), _)) ).

require_integer(Term) :- ( integer(Term) -> true ; throw_type_error(integer, Term) ).

require_list(Term) :-
    '$skip_max_list'(_, _, Term, Tail),
    ( Tail == [] -> true ; var(Tail) -> throw_type_error(list, Tail) ; throw_type_error(list, Term) ).

dialect_catch(Goal, Catcher, Recovery) :- catch(Goal, Ball, handle_exception(Ball, Catcher, Recovery)).

handle_exception(Ball, Catcher, Recovery) :-
    report_heap_size,
    ( get_catchable_term(Ball, Term), Term = Catcher -> call(Recovery) ; throw(Ball) ).

dialect_throw(Term) :- ( var(Term) -> throw_type_error(callable, Term) ; throw(thrown(Term)) ).

enumerate_members([], Item, Item).
enumerate_members([_|_], Item, Item).
enumerate_members([Next|Rest], _, Item) :- enumerate_members(Rest, Next, Item).

dialect_ignore(Goal) :- ( call(Goal) -> true ; true ).

'dialect_^'(_, Goal) :- call(Goal).

dialect_repeat :- repeat, poll_host.

parse_phrase(Body, List, Rest) :- call_host(grammar(Body), parsing(Body, List, Rest, Goal)), call_goal(Goal).

% All solutions. They are collected on Scryer's lifted heap, whose size `max_bytes/1` limits.

dialect_findall(Template, Goal, List) :- dialect_findall(Template, Goal, List, []).

dialect_findall(Template, Goal, List, Tail) :-
    '$lh_length'(Start),
    catch(collect_solutions(Template, Goal, Start, Found, End), Ball, discard_solutions(Start, Ball)),
    End = Tail, List = Found.

collect_solutions(Template, Goal, Start, _, _) :-
    call(Goal),
    '$copy_to_lh'(Start, Template),
    '$lh_length'(Cells), max_bytes(Max), Cells * 8 > Max,
    call_host(too_large(memory), _).
collect_solutions(_, _, Start, Found, End) :-
    '$lh_length'(Cells),
    '$truncate_if_no_lh_growth_diff'(Start, End),
    '$get_lh_from_offset_diff'(Start, Found, End),
    ( Cells - Start > 1000 -> report_heap_size ; true ).

discard_solutions(Start, Ball) :- '$truncate_lh_to'(Start), throw(Ball).

% Implements `bagof/3` and `setof/3`. `Bound` holds the variables that `^` quantifies.
collect_bag(Kind, Template, Bound, Goal, Result) :-
    nonvar(Goal), Goal = call_goal(Inner), nonvar(Inner), Inner = Variable^Rest, !,
    collect_bag(Kind, Template, Variable-Bound, call_goal(Rest), Result).
collect_bag(Kind, Template, Bound, Goal, Result) :-
    term_variables(Template-Bound, Local),
    term_variables(Local-Goal, All),
    append(Local, Free, All),
    (   Free == [] -> dialect_findall(Template, Goal, Found), Found \== []
    ;   dialect_findall(Free-Template, Goal, Pairs),
        share_variables(Pairs, _),
        dialect_keysort(Pairs, Sorted),
        group_pairs(Sorted, [Group|Groups]),
        enumerate_members(Groups, Group, Free-Found)
    ),
    ( Kind == setof -> dialect_sort(Found, Result) ; Result = Found ).

% Unifies the variables of all witnesses by position, so that variants become identical.
share_variables([], _).
share_variables([Witness-_|Pairs], Shared) :-
    term_variables(Witness, Variables),
    append(Variables, _, Shared),
    share_variables(Pairs, Shared).

group_pairs([], []).
group_pairs([Key-Value|Pairs], [Key-[Value|Values]|Groups]) :-
    take_key_values(Pairs, Key, Values, Rest),
    group_pairs(Rest, Groups).

take_key_values([Other-Value|Pairs], Key, [Value|Values], Rest) :-
    Other == Key, !, take_key_values(Pairs, Key, Values, Rest).
take_key_values(Rest, _, [], Rest).

dialect_aggregate_all(Kind, _, _) :- var(Kind), !, throw_type_error(callable, Kind).
dialect_aggregate_all(count, Goal, Count) :- !, dialect_findall([], Goal, All), length(All, Count).
dialect_aggregate_all(sum(X), Goal, Sum) :- !, dialect_findall(X, Goal, All), dialect_sum_list(All, Sum).
dialect_aggregate_all(max(X), Goal, Max) :- !, dialect_findall(X, Goal, All), dialect_max_list(All, Max).
dialect_aggregate_all(min(X), Goal, Min) :- !, dialect_findall(X, Goal, All), dialect_min_list(All, Min).
dialect_aggregate_all(bag(X), Goal, All) :- !, dialect_findall(X, Goal, All).
dialect_aggregate_all(set(X), Goal, Set) :- !, dialect_findall(X, Goal, All), dialect_sort(All, Set).
dialect_aggregate_all(Kind, _, _) :- throw(error(domain_error(aggregate, Kind), _)).

% The host stores the database. An update invalidates the cached relation for the rest of the query.

update_database(Request) :- call_host(Request, Keys), invalidate_cache(Keys).

invalidate_cache([]).
invalidate_cache([Key]) :- '$store_global_var'(Key, stale).

dialect_assert(Clause) :- update_database(assertz(Clause)).
dialect_assertz(Clause) :- update_database(assertz(Clause)).
dialect_asserta(Clause) :- update_database(asserta(Clause)).
dialect_retractall(Head) :- update_database(retractall(Head)).

dialect_retract(Clause) :-
    ( nonvar(Clause), Clause = (Head :- Body) -> true ; Head = Clause, Body = true ),
    stream_items(entries(Head), 0, entry(SequenceNumber, Head, Body)),
    update_database(erase(Head, SequenceNumber)).

dialect_clause(Head, Body) :- stream_items(entries(Head), 0, entry(_, Head, Body)).

dialect_abolish(Indicator) :-
    (   nonvar(Indicator), Indicator = Name/Arity -> dialect_functor(Head, Name, Arity), dialect_retractall(Head)
    ;   throw_type_error(predicate_indicator, Indicator)
    ).

% Tabling: a call is re-evaluated until all tables that it depends on reach a fixpoint.

call_tabled_goal(Goal, Worker) :-
    call_host(call_table(Goal), Table-State),
    ( State == fresh -> catch(fill_table(Table, Goal, Worker), Ball, abandon_table(Table, Ball)) ; true ),
    stream_items(answers(Table), 0, Goal).

fill_table(Table, Goal, Worker) :- call(Worker), send_message(found(Table, Goal)), fail.
fill_table(Table, Goal, Worker) :-
    call_host(end_pass, Next), ( Next == again -> fill_table(Table, Goal, Worker) ; true ).

abandon_table(Table, Ball) :- send_message(abandon(Table)), throw(Ball).

% The host also implements the atom and output built-ins.

call_text_builtin(Goal) :- call_host(text(Goal), [First|Rest]), enumerate_members(Rest, First, Goal).

% Terms. A one-character atom has the suffix `\x1\`, but the name of a compound does not.

strip_suffix(Atom, Name) :-
    ( atom(Atom), atom_length(Atom, 2), atom_codes(Atom, [Code, 1]) -> char_code(Name, Code) ; Name = Atom ).

add_suffix(Name, Atom) :-
    ( atom_length(Name, 1) -> char_code(Name, Code), atom_codes(Suffixed, [Code, 1]), Atom = Suffixed ; Atom = Name ).

% `copy_term/2` can double the heap size in one inference, so the new size is reported.
dialect_copy_term(Term, Copy) :- copy_term(Term, Copy), report_heap_size.

% Scryer returns the variables of a term with shared subterms in the right order only for a copy.
dialect_term_variables(Term, Variables) :-
    term_variables(Term, Found),
    '$copy_term_without_attr_vars'(Term-Found, Copy-Copies),
    term_variables(Copy, Ordered),
    Copies = Found, Variables = Ordered,
    report_heap_size.

% Scryer's implementation takes exponential time on a term with shared subterms.
dialect_unify_with_occurs_check(Term, Term) :- acyclic_term(Term).

dialect_functor(Term, Name, Arity) :-
    (   compound(Term) -> functor(Term, Unsuffixed, Arity), add_suffix(Unsuffixed, Name)
    ;   nonvar(Term) -> Name = Term, Arity = 0
    ;   Arity == 0 -> functor(Term, Name, 0)
    ;   strip_suffix(Name, Unsuffixed), functor(Term, Unsuffixed, Arity)
    ).

'dialect_=..'(Term, List) :-
    (   compound(Term) -> Term =.. [Unsuffixed|Arguments], add_suffix(Unsuffixed, Name), List = [Name|Arguments]
    ;   var(Term), nonvar(List), List = [Name|Arguments], Arguments \== [] ->
        strip_suffix(Name, Unsuffixed), Term =.. [Unsuffixed|Arguments]
    ;   Term =.. List
    ).

dialect_arg(Index, Term, Argument) :-
    (   var(Index), compound(Term) -> functor(Term, _, Arity), dialect_between(1, Arity, Index)
    ;   true
    ),
    arg(Index, Term, Argument).

% The standard order. Scryer orders every float before every integer; the dialect compares by value.

compare_terms(Order, X, Y) :-
    (   number(X), number(Y) -> ( X < Y -> Order = (<) ; X > Y -> Order = (>) ; compare(Order, X, Y) )
    ;   compound(X), compound(Y), functor(X, Name, Arity), functor(Y, Name, Arity) ->
        compare_arguments(1, Arity, X, Y, Order)
    ;   compare(Order, X, Y)
    ).

compare_arguments(Index, Arity, X, Y, Order) :-
    arg(Index, X, A),
    arg(Index, Y, B),
    (   Index == Arity -> compare_terms(Order, A, B)
    ;   ( compound(A) -> poll_host ; true ),
        compare_terms(First, A, B),
        ( First == (=) -> Next is Index + 1, compare_arguments(Next, Arity, X, Y, Order) ; Order = First )
    ).

dialect_compare(Order, X, Y) :- compare_terms(Unsuffixed, X, Y), encode_order(Unsuffixed, Order).

encode_order(<, '<\x1\').
encode_order(=, '=\x1\').
encode_order(>, '>\x1\').

'dialect_@<'(X, Y) :- compare_terms(Order, X, Y), Order == (<).
'dialect_@>'(X, Y) :- compare_terms(Order, X, Y), Order == (>).
'dialect_@=<'(X, Y) :- compare_terms(Order, X, Y), Order \== (>).
'dialect_@>='(X, Y) :- compare_terms(Order, X, Y), Order \== (<).

has_no_float(Term) :-
    compound(Term), !,
    (   Term = [Head|Tail] -> ( nonvar(Head), Head = [_|_] -> poll_host ; true ), has_no_float(Head), has_no_float(Tail)
    ;   poll_host, functor(Term, _, Arity), has_no_float(Arity, Term)
    ).
has_no_float(Term) :- \+ float(Term).

has_no_float(0, _) :- !.
has_no_float(Index, Term) :-
    arg(Index, Term, Argument), has_no_float(Argument), Next is Index - 1, has_no_float(Next, Term).

dialect_sort(List, Sorted) :-
    require_list(List),
    ( has_no_float(List) -> sort(List, Result) ; merge_sort(List, dialect_compare, Result) ),
    Sorted = Result.

dialect_keysort(Pairs, Sorted) :-
    require_list(Pairs),
    keysort(Pairs, Presorted),
    ( has_no_float(Pairs) -> Sorted = Presorted ; merge_sort(Presorted, compare_keys, Result), Sorted = Result ).

% `Order` is never `=`, so that the sort is stable and keeps duplicate keys.
compare_keys(Order, X-_, Y-_) :-
    ( compare_terms(Unsuffixed, X, Y), Unsuffixed == (>) -> Order = '>\x1\' ; Order = '<\x1\' ).

dialect_msort(List, Sorted) :-
    require_list(List),
    wrap_keys(List, Pairs),
    ( has_no_float(List) -> keysort(Pairs, Ordered) ; merge_sort(Pairs, compare_keys, Ordered) ),
    get_keys(Ordered, Result),
    Sorted = Result.

wrap_keys([], []).
wrap_keys([Key|Keys], [Key-[]|Pairs]) :- wrap_keys(Keys, Pairs).

get_keys([], []).
get_keys([Key-_|Pairs], [Key|Keys]) :- get_keys(Pairs, Keys).

dialect_sort(Key, Order, List, Sorted) :-
    require_integer(Key),
    require_list(List),
    (   atom(Order), decode_sort_order(Order, Descending, Unique) -> true
    ;   throw(error(domain_error(order, Order), _))
    ),
    add_sort_keys(List, Key, Pairs),
    dialect_keysort(Pairs, Ascending),
    group_pairs(Ascending, Groups),
    ( Descending == true -> reverse(Groups, Ordered) ; Ordered = Groups ),
    flatten_groups(Ordered, Unique, Result),
    Sorted = Result.

decode_sort_order(@<, false, true).
decode_sort_order(@=<, false, false).
decode_sort_order(@>, true, true).
decode_sort_order(@>=, true, false).

add_sort_keys([], _, []).
add_sort_keys([Item|Items], Index, [Key-Item|Pairs]) :-
    ( Index == 0 -> Key = Item ; arg(Index, Item, Key) ),
    add_sort_keys(Items, Index, Pairs).

flatten_groups([], _, []).
flatten_groups([_-[First|Others]|Groups], Unique, [First|Items]) :-
    ( Unique == true -> Rest = Items ; append(Others, Rest, Items) ),
    flatten_groups(Groups, Unique, Rest).

dialect_predsort(Compare, List, Sorted) :- require_list(List), merge_sort(List, Compare, Result), Sorted = Result.

merge_sort(List, Compare, Sorted) :- length(List, Length), sort_prefix(Length, List, Compare, _, Sorted).

sort_prefix(0, Rest, _, Rest, []) :- !.
sort_prefix(1, [Item|Rest], _, Rest, [Item]) :- !.
sort_prefix(Length, List, Compare, Rest, Sorted) :-
    LeftLength is Length >> 1,
    RightLength is Length - LeftLength,
    sort_prefix(LeftLength, List, Compare, Middle, Xs),
    sort_prefix(RightLength, Middle, Compare, Rest, Ys),
    merge_lists(Xs, Ys, Compare, Sorted).

merge_lists([], Ys, _, Ys) :- !.
merge_lists(Xs, [], _, Xs) :- !.
merge_lists([X|Xs], [Y|Ys], Compare, Sorted) :-
    call(Compare, Order, X, Y), !,
    (   Order == '<\x1\' -> Sorted = [X|Rest], merge_lists(Xs, [Y|Ys], Compare, Rest)
    ;   Order == '>\x1\' -> Sorted = [Y|Rest], merge_lists([X|Xs], Ys, Compare, Rest)
    ;   Order == '=\x1\', merge_lists([X|Xs], Ys, Compare, Sorted)
    ).

% Numbers.

'dialect_$fold'(Suffixed, X, Y, Result) :-
    strip_suffix(Suffixed, Name),
    functor(Term, Name, 2), arg(1, Term, X), arg(2, Term, Y),
    ( number(X), number(Y) -> evaluate_expression(Term, Value), Result = Value ; Result = Term ).

dialect_between(Low, High, Value) :-
    require_integer(Low),
    ( ( High == inf ; High == infinite ) -> true ; require_integer(High) ),
    (   var(Value) -> ( atom(High) -> true ; Low =< High ), enumerate_range(Low, High, Value)
    ;   require_integer(Value), Low =< Value, ( atom(High) -> true ; Value =< High )
    ).

enumerate_range(Low, High, Value) :- Low == High, !, Value = Low.
enumerate_range(Low, _, Low).
enumerate_range(Low, High, Value) :- poll_host, Next is floor(Low + 1), enumerate_range(Next, High, Value).

dialect_plus(X, Y, Z) :-
    (   var(X) -> evaluate_expression(Z - Y, Value), X = Value
    ;   var(Y) -> evaluate_expression(Z - X, Value), Y = Value
    ;   evaluate_expression(X + Y, Value), Z = Value
    ).

% Lists.

dialect_is_list(Term) :- '$skip_max_list'(_, _, Term, Tail), Tail == [].

check_list_length(Length) :-
    ( integer(Length), Length > 1000 -> report_heap_size, call_host(list_of(Length), _) ; true ).

dialect_length(List, Length) :-
    (   dialect_is_list(List) -> length(List, Length)
    ;   check_list_length(Length), length(List, Length), poll_host
    ).

dialect_numlist(Low, High, List) :-
    require_integer(Low), require_integer(High),
    Length is High - Low + 1, Length > 0,
    check_list_length(Length),
    dialect_findall(Value, enumerate_range(Low, High, Value), List).

dialect_last([First|Rest], Last) :- find_last_element(Rest, First, Last).

find_last_element([], Last, Last).
find_last_element([Next|Rest], _, Last) :- find_last_element(Rest, Next, Last).

dialect_nextto(X, Y, [X,Y|_]).
dialect_nextto(X, Y, [_|Rest]) :- dialect_nextto(X, Y, Rest).

dialect_selectchk(Item, List, Rest) :- select(Item, List, Others), !, Rest = Others.

dialect_delete([], _, []).
dialect_delete([Item|Items], Pattern, Result) :-
    ( Item \= Pattern -> Result = [Item|Rest] ; Result = Rest ),
    dialect_delete(Items, Pattern, Rest).

dialect_flatten(Tree, List) :- collect_leaves(Tree, Leaves, []), List = Leaves.

collect_leaves(Tree, Leaves, Rest) :-
    (   Tree == [] -> Leaves = Rest
    ;   nonvar(Tree), Tree = [Head|Tail] ->
        poll_host, collect_leaves(Head, Leaves, Middle), collect_leaves(Tail, Middle, Rest)
    ;   Leaves = [Tree|Rest]
    ).

dialect_subset([], _) :- !.
dialect_subset([Item|Items], Set) :- poll_host, memberchk(Item, Set), dialect_subset(Items, Set).

dialect_subtract([], _, Rest) :- !, Rest = [].
dialect_subtract([Item|Items], Set, Result) :-
    poll_host,
    ( memberchk(Item, Set) -> Result = Rest ; Result = [Item|Rest] ),
    dialect_subtract(Items, Set, Rest).

dialect_intersection([], _, Rest) :- !, Rest = [].
dialect_intersection([Item|Items], Set, Result) :-
    poll_host,
    ( memberchk(Item, Set) -> Result = [Item|Rest] ; Result = Rest ),
    dialect_intersection(Items, Set, Rest).

dialect_union(Xs, Ys, Union) :- dialect_subtract(Xs, Ys, Only), append(Only, Ys, Union).

dialect_include(Test, List, Included) :- dialect_partition(Test, List, Included, _).
dialect_exclude(Test, List, Excluded) :- dialect_partition(Test, List, _, Excluded).

dialect_partition(Test, List, Included, Excluded) :- partition_list(List, Test, Included, Excluded).

partition_list([], _, [], []).
partition_list([Item|Items], Test, Included, Excluded) :-
    ( call(Test, Item) -> Included = [Item|In], Excluded = Out ; Included = In, Excluded = [Item|Out] ),
    partition_list(Items, Test, In, Out).

dialect_sumlist(List, Sum) :- dialect_sum_list(List, Sum).
dialect_sum_list(List, Sum) :- foldl(add_to_sum, List, 0, Total), Sum = Total.

add_to_sum(Item, Before, After) :- evaluate_expression(Before + Item, After).

dialect_max_list(List, Max) :- maplist(evaluate_expression, List, Values), dialect_max_member(Max, Values).
dialect_min_list(List, Min) :- maplist(evaluate_expression, List, Values), dialect_min_member(Min, Values).
dialect_list_max(List, Max) :- dialect_max_list(List, Max).
dialect_list_min(List, Min) :- dialect_min_list(List, Min).

dialect_max_member(Max, [First|Rest]) :- foldl(select_extremum(>), Rest, First, Best), Max = Best.
dialect_min_member(Min, [First|Rest]) :- foldl(select_extremum(<), Rest, First, Best), Min = Best.

select_extremum(Expected, Item, Before, After) :-
    compare_terms(Order, Item, Before), ( Order == Expected -> After = Item ; After = Before ).

% Ordered sets. Scryer's library orders floats before integers, which disagrees with `sort/2`.

dialect_is_ordset(List) :- dialect_is_list(List), dialect_sort(List, Set), Set == List.
dialect_list_to_ord_set(List, Set) :- dialect_sort(List, Set).
dialect_ord_empty([]).
dialect_ord_seteq(Xs, Ys) :- Xs == Ys.
dialect_ord_add_element(Set, Item, Union) :- dialect_ord_union(Set, [Item], Union).
dialect_ord_del_element(Set, Item, Difference) :- dialect_ord_subtract(Set, [Item], Difference).
dialect_ord_subset(Xs, Ys) :- dialect_ord_subtract(Xs, Ys, []).
dialect_ord_disjoint(Xs, Ys) :- dialect_ord_intersection(Xs, Ys, []).
dialect_ord_subtract(Xs, Ys, Set) :- merge_checked_sets(Xs, Ys, keep(true, false, false), Set).
dialect_ord_symdiff(Xs, Ys, Set) :- merge_checked_sets(Xs, Ys, keep(true, false, true), Set).

dialect_ord_memberchk(Item, Set) :- require_list(Set), search_set(Set, Item).

search_set([First|Rest], Item) :-
    compare_terms(Order, Item, First), ( Order == (>) -> search_set(Rest, Item) ; Order == (=) ).

dialect_ord_selectchk(Item, Set, Rest) :- var(Set), !, dialect_ord_add_element(Rest, Item, Set), Set \== Rest.
dialect_ord_selectchk(Item, Set, Rest) :- dialect_ord_memberchk(Item, Set), dialect_ord_del_element(Set, Item, Rest).

dialect_ord_union(Sets, Set) :-
    require_list(Sets), maplist(require_list, Sets), append(Sets, All), dialect_sort(All, Set).
dialect_ord_union(Xs, Ys, Set) :- merge_checked_sets(Xs, Ys, keep(true, true, true), Set).
dialect_ord_union(Xs, Ys, Set, New) :- dialect_ord_union(Xs, Ys, Set), dialect_ord_subtract(Ys, Xs, New).

dialect_ord_intersect(Xs, Ys) :- dialect_ord_intersection(Xs, Ys, [_|_]).
dialect_ord_intersect(Xs, Ys, Set) :- dialect_ord_intersection(Xs, Ys, Set).

dialect_ord_intersection(Sets, Set) :-
    require_list(Sets), Sets = [First|Rest], foldl(dialect_ord_intersection, Rest, First, Set).
dialect_ord_intersection(Xs, Ys, Set) :- merge_checked_sets(Xs, Ys, keep(false, true, false), Set).
dialect_ord_intersection(Xs, Ys, Set, Rest) :-
    dialect_ord_intersection(Xs, Ys, Set), dialect_ord_subtract(Ys, Xs, Rest).

% The three flags of `Keep` select the elements that are only in `Xs`, in both, and only in `Ys`.
merge_checked_sets(Xs, Ys, Keep, Set) :-
    require_list(Xs), require_list(Ys), merge_sets(Xs, Ys, Keep, Result), Set = Result.

merge_sets([], Ys, keep(_, _, IsKept), Set) :- !, ( IsKept == true -> Set = Ys ; Set = [] ).
merge_sets(Xs, [], keep(IsKept, _, _), Set) :- !, ( IsKept == true -> Set = Xs ; Set = [] ).
merge_sets([X|Xs], [Y|Ys], Keep, Set) :- compare_terms(Order, X, Y), merge_sets(Order, X, Xs, Y, Ys, Keep, Set).
merge_sets(<, X, Xs, Y, Ys, Keep, Set) :-
    arg(1, Keep, IsKept), prepend_item_if(IsKept, X, Set, Rest), merge_sets(Xs, [Y|Ys], Keep, Rest).
merge_sets(=, X, Xs, _, Ys, Keep, Set) :-
    arg(2, Keep, IsKept), prepend_item_if(IsKept, X, Set, Rest), merge_sets(Xs, Ys, Keep, Rest).
merge_sets(>, X, Xs, Y, Ys, Keep, Set) :-
    arg(3, Keep, IsKept), prepend_item_if(IsKept, Y, Set, Rest), merge_sets([X|Xs], Ys, Keep, Rest).

prepend_item_if(true, Item, [Item|Rest], Rest).
prepend_item_if(false, _, Rest, Rest).

% AVL trees: `t`, or `t(Key, Value, Height, Left, Right)`. Scryer's library orders floats before
% integers and uses unsuffixed one-character atoms, so its trees are unusable after being asserted.

dialect_empty_assoc('t\x1\').
dialect_is_assoc(Tree) :-
    nonvar(Tree), collect_entries(Tree, Pairs, []), get_keys(Pairs, Keys), dialect_is_ordset(Keys).
dialect_assoc_to_list(Tree, Pairs) :- require_assoc(Tree), collect_entries(Tree, All, []), Pairs = All.
dialect_assoc_to_keys(Tree, Keys) :- dialect_assoc_to_list(Tree, Pairs), get_keys(Pairs, Keys).
dialect_assoc_to_values(Tree, Values) :- dialect_assoc_to_list(Tree, Pairs), maplist(arg(2), Pairs, Values).
dialect_gen_assoc(Key, Tree, Value) :- dialect_assoc_to_list(Tree, Pairs), member(Key-Value, Pairs).
dialect_min_assoc(Tree, Key, Value) :- require_assoc(Tree), find_extreme_entry(4, Tree, Key, Value).
dialect_max_assoc(Tree, Key, Value) :- require_assoc(Tree), find_extreme_entry(5, Tree, Key, Value).
dialect_put_assoc(Key, Tree, Value, New) :- require_assoc(Tree), insert_entry(Tree, Key, Value, Result), New = Result.
dialect_del_assoc(Key, Tree, Value, New) :-
    dialect_get_assoc(Key, Tree, Value), delete_entry(Tree, Key, Result), New = Result.
dialect_del_min_assoc(Tree, Key, Value, New) :-
    dialect_min_assoc(Tree, Key, Value), dialect_del_assoc(Key, Tree, _, New).
dialect_del_max_assoc(Tree, Key, Value, New) :-
    dialect_max_assoc(Tree, Key, Value), dialect_del_assoc(Key, Tree, _, New).

dialect_get_assoc(Key, Tree, Value) :- require_assoc(Tree), find_entry(Tree, Key, Value).
dialect_get_assoc(Key, Tree, Old, New, Value) :-
    dialect_get_assoc(Key, Tree, Old), dialect_put_assoc(Key, Tree, Value, New).

dialect_map_assoc(Test, Tree) :- dialect_assoc_to_values(Tree, Values), maplist(Test, Values).
dialect_map_assoc(Goal, Tree, New) :- require_assoc(Tree), map_tree(Tree, Goal, New).

dialect_list_to_assoc(Pairs, Tree) :-
    dialect_keysort(Pairs, Sorted), build_checked_tree(Sorted, unique_key_pairs, Pairs, Tree).
dialect_ord_list_to_assoc(Pairs, Tree) :-
    require_list(Pairs), build_checked_tree(Pairs, key_ordered_pairs, Pairs, Tree).

build_checked_tree(Pairs, _, _, Tree) :-
    get_keys(Pairs, Keys), dialect_is_ordset(Keys), !,
    length(Pairs, Size), build_tree(Size, Pairs, _, Result), Tree = Result.
build_checked_tree(_, Domain, Culprit, _) :- throw(error(domain_error(Domain, Culprit), _)).

build_tree(0, Pairs, Pairs, 't\x1\') :- !.
build_tree(Size, Pairs, Rest, Tree) :-
    LeftSize is Size // 2, RightSize is Size - LeftSize - 1,
    build_tree(LeftSize, Pairs, Middle, Left),
    Middle = [Key-Value|RightPairs],
    build_tree(RightSize, RightPairs, Rest, Right),
    join_trees(Key, Value, Left, Right, Tree).

require_assoc(Tree) :- nonvar(Tree), get_tree_height(Tree, _), !.
require_assoc(Tree) :- throw_type_error(assoc, Tree).

get_tree_height('t\x1\', 0).
get_tree_height(t(_, _, Height, _, _), Height).

collect_entries('t\x1\', Pairs, Pairs).
collect_entries(t(Key, Value, _, Left, Right), Pairs, Rest) :-
    nonvar(Left),
    nonvar(Right),
    collect_entries(Left, Pairs, [Key-Value|RightPairs]),
    collect_entries(Right, RightPairs, Rest).

map_tree('t\x1\', _, 't\x1\').
map_tree(t(Key, Old, Height, Left, Right), Goal, t(Key, New, Height, Before, After)) :-
    map_tree(Left, Goal, Before), call(Goal, Old, New), map_tree(Right, Goal, After).

find_extreme_entry(Side, Tree, Key, Value) :-
    compound(Tree), arg(Side, Tree, Child), compound(Child), !, find_extreme_entry(Side, Child, Key, Value).
find_extreme_entry(_, t(Key, Value, _, _, _), Key, Value).

find_entry(t(NodeKey, NodeValue, _, Left, Right), Key, Value) :-
    compare_terms(Order, Key, NodeKey),
    ( Order == (<) -> find_entry(Left, Key, Value) ; Order == (>) -> find_entry(Right, Key, Value) ; Value = NodeValue ).

insert_entry('t\x1\', Key, Value, t(Key, Value, 1, 't\x1\', 't\x1\')).
insert_entry(t(NodeKey, NodeValue, _, Left, Right), Key, Value, Tree) :-
    compare_terms(Order, Key, NodeKey), insert_entry(Order, NodeKey-NodeValue, Left, Right, Key-Value, Tree).
insert_entry(<, NodeKey-NodeValue, Left, Right, Key-Value, Tree) :-
    insert_entry(Left, Key, Value, New), rebalance_tree(NodeKey, NodeValue, New, Right, Tree).
insert_entry(=, _, Left, Right, Key-Value, Tree) :- join_trees(Key, Value, Left, Right, Tree).
insert_entry(>, NodeKey-NodeValue, Left, Right, Key-Value, Tree) :-
    insert_entry(Right, Key, Value, New), rebalance_tree(NodeKey, NodeValue, Left, New, Tree).

delete_entry(t(NodeKey, NodeValue, _, Left, Right), Key, Tree) :-
    compare_terms(Order, Key, NodeKey), delete_entry(Order, NodeKey-NodeValue, Left, Right, Key, Tree).
delete_entry(<, NodeKey-NodeValue, Left, Right, Key, Tree) :-
    delete_entry(Left, Key, New), rebalance_tree(NodeKey, NodeValue, New, Right, Tree).
delete_entry(=, _, Left, 't\x1\', _, Left) :- !.
delete_entry(=, _, Left, Right, _, Tree) :-
    find_extreme_entry(4, Right, Next, Value),
    delete_entry(Right, Next, New),
    rebalance_tree(Next, Value, Left, New, Tree).
delete_entry(>, NodeKey-NodeValue, Left, Right, Key, Tree) :-
    delete_entry(Right, Key, New), rebalance_tree(NodeKey, NodeValue, Left, New, Tree).

join_trees(Key, Value, Left, Right, t(Key, Value, Height, Left, Right)) :-
    get_tree_height(Left, A), get_tree_height(Right, B), Height is max(A, B) + 1.

get_balance_factor(Left, Right, Balance) :- get_tree_height(Left, A), get_tree_height(Right, B), Balance is B - A.

rebalance_tree(Key, Value, Left, Right, Tree) :-
    get_balance_factor(Left, Right, Balance), rebalance_tree(Balance, Key, Value, Left, Right, Tree).
rebalance_tree(-2, Key, Value, t(K, V, _, Outer, Inner), Right, Tree) :-
    get_balance_factor(Outer, Inner, 1), !, Inner = t(RootKey, RootValue, _, A, B),
    join_trees(K, V, Outer, A, Before),
    join_trees(Key, Value, B, Right, After),
    join_trees(RootKey, RootValue, Before, After, Tree).
rebalance_tree(-2, Key, Value, t(K, V, _, Outer, Inner), Right, Tree) :-
    !, join_trees(Key, Value, Inner, Right, After), join_trees(K, V, Outer, After, Tree).
rebalance_tree(2, Key, Value, Left, t(K, V, _, Inner, Outer), Tree) :-
    get_balance_factor(Outer, Inner, 1), !, Inner = t(RootKey, RootValue, _, A, B),
    join_trees(Key, Value, Left, A, Before),
    join_trees(K, V, B, Outer, After),
    join_trees(RootKey, RootValue, Before, After, Tree).
rebalance_tree(2, Key, Value, Left, t(K, V, _, Inner, Outer), Tree) :-
    !, join_trees(Key, Value, Left, Inner, Before), join_trees(K, V, Before, Outer, Tree).
rebalance_tree(_, Key, Value, Left, Right, Tree) :- join_trees(Key, Value, Left, Right, Tree).

% library(random), using the module's random number generator.

dialect_random(Float) :- evaluate_expression(rand, Value), Float = Value.
dialect_maybe :- evaluate_expression(rand, Value), Value < 0.5.

dialect_random_integer(Low, High, Integer) :-
    require_integer(Low), require_integer(High), Low < High,
    evaluate_expression(Low + floor(random(High - Low)), Value),
    Integer = Value.

% library(clpz). Its fast path for integer operands is a goal expansion that ignores the integer
% limit, so the expansion is disabled and these predicates replace it.

'dialect_#='(Left, Right) :-
    fold_integers(Left, X), fold_integers(Right, Y),
    (   integer(X), ( var(Y) ; integer(Y) ) -> X = Y
    ;   integer(Y), var(X) -> X = Y
    ;   clpz:'#='(X, Y)
    ).

% The backslash is escaped as in translated code, because the loader matches names as text.
'dialect_#\x5c\='(Left, Right) :-
    fold_integers(Left, X), fold_integers(Right, Y),
    ( integer(X), integer(Y) -> X =\= Y ; clpz:'#\\='(X, Y) ).

'dialect_#>='(Left, Right) :-
    fold_integers(Left, X), fold_integers(Right, Y),
    ( integer(X), integer(Y) -> X >= Y ; clpz:'#>='(X, Y) ).

'dialect_#>'(Left, Right) :-
    fold_integers(Left, X), fold_integers(Right, Y),
    ( integer(X), integer(Y) -> X > Y ; clpz:'#>'(X, Y) ).

'dialect_#=<'(Left, Right) :- 'dialect_#>='(Right, Left).
'dialect_#<'(Left, Right) :- 'dialect_#>'(Right, Left).

fold_integers(Expression, Result) :- ( evaluate_integer(Expression, Value) -> Result = Value ; Result = Expression ).

evaluate_integer(Integer, Value) :- integer(Integer), !, Value = Integer.
evaluate_integer(Expression, Value) :-
    compound(Expression), poll_host,
    Expression =.. [Name|Operands],
    maplist(evaluate_integer, Operands, Integers),
    Operation =.. [Name|Integers],
    has_integer_value(Operation),
    evaluate_expression(Operation, Value).

has_integer_value(_ + _).
has_integer_value(_ - _).
has_integer_value(_ * _).
has_integer_value(- _).
has_integer_value(abs(_)).
has_integer_value(min(_, _)).
has_integer_value(max(_, _)).
has_integer_value(_ // Divisor) :- Divisor =\= 0.
has_integer_value(_ div Divisor) :- Divisor =\= 0.
has_integer_value(_ mod Divisor) :- Divisor =\= 0.
has_integer_value(_ ^ Exponent) :- Exponent >= 0.

dialect_zcompare(Order, X, Y) :-
    freeze:freeze(Order, user:strip_suffix(Order, Unsuffixed)),
    clpz:zcompare(Unsuffixed, X, Y),
    freeze:freeze(Unsuffixed, user:encode_order(Unsuffixed, Order)).
