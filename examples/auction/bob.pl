purse(120).
worth(clock, 70).
worth(vase, 45).
