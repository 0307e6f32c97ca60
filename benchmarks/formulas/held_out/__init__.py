"""Formulas and kernels that a model wrote without sight of check_kernel's inputs or bounds.

Only their first score, in docs/trust/detection.md, is free of changes that they prompted.
"""

from benchmarks.formulas.held_out import elementwise, norms, reductions, windows

CASES = (*elementwise.CASES, *reductions.CASES, *norms.CASES, *windows.CASES)
