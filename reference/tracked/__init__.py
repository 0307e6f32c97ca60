"""Arrays that carry a true value, a worst-case radius and a likely error through a formula.

Each rule passes its operands' errors on and adds its own rounding. docs/trust/derived-bounds.md
gives the method, and tests/test_tracked.py proves the rules.
"""
