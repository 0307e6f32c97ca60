"""One file for each op, holding a `Definition` of the same name."""
