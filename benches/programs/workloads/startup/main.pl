:- initialization(main, main).

main :- write(done($size)), nl.
