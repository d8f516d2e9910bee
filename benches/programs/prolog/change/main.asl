tally($agents, 0).

@last[atomic]
+!sum(Sum) : tally(1, Old) <- .print(done(Old + Sum)); .stopMAS.
@record[atomic]
+!sum(Sum) : tally(Left, Old) <- -+tally(Left - 1, Old + Sum).
