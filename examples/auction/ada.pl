purse(100).
worth(clock, 90).
worth(vase, 80).
