+!control : mode($mode) & state(Left, Level) & $test <-
  -+mode($target); -+state(Left - 1, (Level * 31 + $gain) mod 1000003); !!control.
