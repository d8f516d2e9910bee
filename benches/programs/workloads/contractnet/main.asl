!announce(0, 0).

+!announce($size, Sum) <- .print(done(Sum)); .stopMAS.
+!announce(T, Sum) <- -+task(T, Sum); -+awaited($count); .send($firms, achieve, cfp(T)).

@last[atomic]
+!bid(Price)[source(Firm)] : awaited(1) <- +offer(Price, Firm); !award.
@record[atomic]
+!bid(Price)[source(Firm)] : awaited(N) <- +offer(Price, Firm); -+awaited(N - 1).

+!award <-
  .findall(offer(P, F), offer(P, F), Offers);
  .min(Offers, offer(Price, Winner));
  -offer(Price, Winner);
  for (offer(Other, Firm)) { .send(Firm, achieve, lost(Other)); };
  .abolish(offer(_, _));
  .send(Winner, achieve, award(Price)).

+!report(Price) : task(T, Sum) <- !announce(T + 1, (Sum * 31 + Price) mod 1000003).
