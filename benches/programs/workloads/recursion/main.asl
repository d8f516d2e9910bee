!main.

+!main <- !fib($size, Result); .print(done(Result)); .stopMAS.

+!fib(N, F) : N > 1 <- !fib(N - 1, A); !fib(N - 2, B); F = A + B.
+!fib(N, N).
