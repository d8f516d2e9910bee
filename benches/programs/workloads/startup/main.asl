!main.
+!main <- .print(done($size)); .stopMAS.
