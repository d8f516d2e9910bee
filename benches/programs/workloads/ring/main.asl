tally($tokens, 0).
!main.

+!main <- .send($starts, achieve, token($size, 0)).

@last[atomic]
+!spent(Stamp) : tally(1, Sum) <- .print(done((Sum + Stamp) mod 1000003)); .stopMAS.
@collect[atomic]
+!spent(Stamp) : tally(Left, Sum) <- -+tally(Left - 1, (Sum + Stamp) mod 1000003).
