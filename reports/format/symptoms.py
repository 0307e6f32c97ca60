"""What symptoms have in common."""

# An entry for graphs that excuses wrong values covers these too: which of them shows depends on the inputs.
WRONG_VALUES = ("value", "inaccurate", "nan", "inf", "finite", "selection", "unwritten")
