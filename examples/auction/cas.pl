purse(60).
worth(clock, 20).
worth(vase, 75).
