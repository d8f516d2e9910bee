:- initialization(main, main).

fib(N, N) :- N < 2, !.
fib(N, F) :- N1 is N - 1, N2 is N - 2, fib(N1, A), fib(N2, B), F is A + B.

main :- fib($size, Result), write(done(Result)), nl.
