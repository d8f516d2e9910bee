count(0, 0).
!main.

+!main <-
  while (count(I, Sum) & I < $size) { -+count(I + 1, (Sum * 31 + I) mod 1000003); };
  ?count($size, Total);
  .print(done(Total));
  .stopMAS.
