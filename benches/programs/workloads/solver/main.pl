:- initialization(main, main).

pick(X, [X|Rest], Rest).
pick(X, [Y|Ys], [Y|Rest]) :- pick(X, Ys, Rest).
safe([], _, _).
safe([Q|Qs], X, D) :- X =\= Q + D, X =\= Q - D, E is D + 1, safe(Qs, X, E).
place([], _).
place(Free, Qs) :- pick(X, Free, Rest), safe(Qs, X, 1), place(Rest, [X|Qs]).
size_of([], N, N).
size_of([_|Rest], K, N) :- J is K + 1, size_of(Rest, J, N).
solutions(Columns, N) :- findall(x, place(Columns, []), All), size_of(All, 0, N).

main :- solutions($columns, N), write(done(N)), nl.
