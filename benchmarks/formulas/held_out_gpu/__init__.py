"""Kernels in the manner of today's GPU code, written without sight of check_kernel's workings.

They run on the CPU. A grid's programs are a tensor's leading axes, and its loops are loops.
Only their first score is free of changes that they prompted.
"""

from benchmarks.formulas.held_out_gpu import attention, layers, products, training

CASES = (*attention.CASES, *layers.CASES, *products.CASES, *training.CASES)
