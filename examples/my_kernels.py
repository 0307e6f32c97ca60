"""A kernel module: plain functions named after ops.

opconform run --backend examples/my_kernels.py
"""

import numpy as np


def sigmoid(input):
    x = input.astype(np.float64)
    small = np.exp(-np.abs(x))  # Cannot overflow.
    return (np.where(x < 0, small, 1) / (1 + small)).astype(input.dtype)


def kl_div(input, target, reduction, log_target):
    if log_target:
        raise NotImplementedError("log_target is not written yet")
    x, t = input.astype(np.float64), target.astype(np.float64)
    terms = np.where(t == 0, 0, t * (np.log(t) - x))
    if reduction != "none":
        divisors = {"sum": 1, "mean": x.size, "batchmean": len(x) if x.ndim else 1}
        terms = terms.sum() / divisors[reduction]
    return terms.astype(input.dtype)
