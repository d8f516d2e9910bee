won(0).

+!cfp(T)[source(From)] : id(I) & won(W) <-
  .send(From, achieve, bid(((T * (I + 3) + W * 17 + I * 29) mod 101) * 100 + I)).
+!lost(_).
+!award(Price)[source(From)] : won(W) <- -+won(W + 1); .send(From, achieve, report(Price)).
