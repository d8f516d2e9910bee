:- initialization(main, main).

:- dynamic count/2.
count(0, 0).
mix(Old, Value, New) :- New is (Old * 31 + Value) mod 1000003.

loop :-
  count(I, Old), I < $size, !,
  mix(Old, I, New), J is I + 1,
  retract(count(I, Old)), assertz(count(J, New)), !,
  loop.
loop.

main :- loop, count($size, Total), write(done(Total)), nl.
