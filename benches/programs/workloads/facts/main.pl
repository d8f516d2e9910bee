:- initialization(main, main).

:- dynamic slot/2.
$table

mix(Old, Value, New) :- New is (Old * 31 + Value) mod 1000003.
choose(Step, Old, Item, Here, Other, There, New) :-
  Item is (Old + Step) mod $size, There is (Old * 7 + Step) mod $size,
  slot(Item, Here), slot(Other, There), !,
  mix(Old, Here, Half), mix(Half, Other, New).

swap(Item, _, Item, _) :- !.
swap(Item, Here, Other, There) :-
  retract(slot(Item, Here)), retract(slot(Other, There)), !,
  assertz(slot(Item, There)), assertz(slot(Other, Here)).

swaps($steps, Sum) :- !, write(done(Sum)), nl.
swaps(Step, Old) :-
  choose(Step, Old, Item, Here, Other, There, New),
  swap(Item, Here, Other, There),
  Next is Step + 1, swaps(Next, New).

main :- swaps(0, 0).
