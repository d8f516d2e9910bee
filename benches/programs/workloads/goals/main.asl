total(0).
settled(0).
$facts

!main.

+!main <-
  for (target(X, _)) { !settled(X); };
  ?total(Sum); .print(done(Sum)); .stopMAS.

+!settled(X) : settled(X).
+!settled(X) : target(X, Y) <- !settled(Y); !free(X); !on(X, Y); +settled(X).

+!on(X, 0).
+!on(X, Y) : total(Sum) <-
  -+total((Sum + 5 * X + Y) mod 1000003); !clear(Y); -on(X, 0); +on(X, Y).

+!clear(Y) : on(X, Y) <- !free(X).
+!clear(Y).

+!free(X) <-
  !clear(X);
  ?on(X, Y);
  if (Y > 0) { -on(X, Y); +on(X, 0); ?total(Sum); -+total((Sum + 3 * X + Y) mod 1000003); }.
