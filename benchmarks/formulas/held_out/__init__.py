"""Formulas and kernels that a model wrote without sight of check_kernel's inputs or bounds.

They stay held out only as long as nothing in check_kernel is tuned to them.
"""

from benchmarks.formulas.held_out import elementwise, norms, reductions, windows

CASES = (*elementwise.CASES, *reductions.CASES, *norms.CASES, *windows.CASES)
