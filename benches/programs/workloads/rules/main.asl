mode(m0).
state($size, 0).
!control.

+!control : state(0, Level) <- .print(done(Level)); .stopMAS.
$rules
