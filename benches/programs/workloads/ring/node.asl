!join.

@join[atomic]
+!join <-
  .my_name(Me); .term2string(Me, Name); .delete("node", Name, Digits);
  .term2string(Id, Digits); .concat("node", (Id mod $nodes) + 1, Text);
  .term2string(Next, Text); +link(Id, Next).

+!token(0, Stamp) <- .send(main, achieve, spent(Stamp)).
+!token(Hops, Old) : link(Id, Next) <-
  .send(Next, achieve, token(Hops - 1, (Old * 31 + Id) mod 1000003)).
