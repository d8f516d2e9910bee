$links

last_of(Node, Last, Length) :- link(Node, Next) & last_of(Next, Last, Rest) & Length = Rest + 1.
last_of(Node, Node, 0).

!slide(0, 0).

+!slide($steps, Sum) <- .send(main, achieve, sum(Sum)).
+!slide(Step, Sum) <-
  -link(Step, _);
  +link(Step + 20, Step + 21);
  ?last_of(Step + 1, _, Length);
  !!slide(Step + 1, Sum + Length).
