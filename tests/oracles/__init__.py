"""Each real-valued op straight from its definition, in mpmath, sharing no code with its reference.

An oracle is a function named after its op, in any module here. It gets every input and attribute by
keyword, real inputs as object arrays of finite `mpf`, and returns such an array or a tuple of them.
"""

import importlib
import pkgutil

import numpy as np
from mpmath import mp, mpf

NAN = mpf("nan")


def find(op):
    modules = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return next((vars(module)[op] for module in modules if op in vars(module)), None)


def each(function, *arrays):
    """`function` of each element, broadcasting."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def total(values):
    return mp.fsum(np.ravel(values))


def reduce(terms, reduction):
    if reduction == "none":
        return terms
    count = {"sum": 1, "mean": terms.size, "batchmean": (*terms.shape, 1)[0]}[reduction]
    return np.asarray(total(terms) / count if count else NAN, object)


def gradient(forward, input, grad_output):
    """The derivative of `Σ grad_output·forward(input)`, by central differences.

    The working precision spans float64's whole range, so that no term is lost beside another.
    """
    result = np.empty(input.shape, object)
    with mp.workdps(800):
        for at in np.ndindex(input.shape):
            step = (min(abs(input[at]), 1) or mpf("1e-330")) * mpf("1e-30")
            above, below = input.copy(), input.copy()
            above[at] += step
            below[at] -= step
            result[at] = total(grad_output * (forward(above) - forward(below))) / (2 * step)
    return result
