"""Kernels for common formulas, right and wrong, and the data that they are tried on."""
