% The edits that `duapl run main.mas --edits edits.pl` applies: at(Round, Environment, Edit).
at(60, blockworld, add(bomb, 6, 6)).
