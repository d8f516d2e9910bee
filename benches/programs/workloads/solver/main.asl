pick(X, [X|Rest], Rest).
pick(X, [Y|Ys], [Y|Rest]) :- pick(X, Ys, Rest).
safe([], _, _).
safe([Q|Qs], X, D) :- X \== Q + D & X \== Q - D & safe(Qs, X, D + 1).
place([], _).
place(Free, Qs) :- pick(X, Free, Rest) & safe(Qs, X, 1) & place(Rest, [X|Qs]).

!main.

+!main <- .count(place($columns, []), N); .print(done(N)); .stopMAS.
