!round(0, 0).

+!round($rounds, Sum) <- .print(done(Sum)); .stopMAS.
+!round(R, Sum) <- -+tally(R + 1, $count, Sum); .send($polled, achieve, poll(R + 1)).

@last[atomic]
+!answer(Value) : tally(R, 1, Sum) <- !round(R, (Sum + Value) mod 1000003).
@record[atomic]
+!answer(Value) : tally(R, Left, Sum) <- -+tally(R, Left - 1, (Sum + Value) mod 1000003).
