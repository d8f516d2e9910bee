!main.

+!main <- .send(echo, achieve, ping(1, 0)).

+!pong($size, Sum) <- .print(done(Sum)); .stopMAS.
+!pong(I, Sum) <- .send(echo, achieve, ping(I + 1, Sum)).
