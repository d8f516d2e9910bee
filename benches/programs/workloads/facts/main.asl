$table

!swaps(0, 0).

+!swaps($steps, Sum) <- .print(done(Sum)); .stopMAS.
+!swaps(Step, Old) <-
  Item = (Old + Step) mod $size;
  There = (Old * 7 + Step) mod $size;
  ?slot(Item, Here);
  ?slot(Other, There);
  -slot(Item, Here); -slot(Other, There); +slot(Item, There); +slot(Other, Here);
  !swaps(Step + 1, (((Old * 31 + Here) mod 1000003) * 31 + Other) mod 1000003).
