robot($charge, 0).
!jobs(0).

+!jobs($size) : robot(_, Sum) <- .print(done(Sum)); .stopMAS.
+!jobs(Job) <- !lift((Job mod 7) + 1); !!jobs(Job + 1).

+!lift(W) : gripper(open) & robot(C, Sum) & C >= W <-
  -gripper(open); -+robot(C - W, (Sum * 31 + W) mod 1000003).

-!lift(W) : not gripper(open) <- +gripper(open); !lift(W).
-!lift(W) : robot(C, Sum) & C < W <- -+robot($charge, (Sum * 31 + C) mod 1000003); !lift(W).
