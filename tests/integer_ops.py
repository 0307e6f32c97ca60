"""The catalogue's ops on Python's own integers, which have no range."""

import math
from fractions import Fraction

import numpy as np


def _each(function):
    return lambda *arrays: np.vectorize(function, otypes=[object])(*arrays)


def _axes(x, dim):
    return None if dim in (None, ()) or not x.ndim else dim


def _first_largest(input, dim, keepdim):
    if dim is None or not input.ndim:
        return input.ravel().tolist().index(input.max())
    places = np.indices(input.shape)[dim]
    is_largest = input == input.max(dim, keepdims=True)
    return np.where(is_largest, places, input.shape[dim]).min(dim, keepdims=keepdim)


def _clamped(input, min, max):
    raised = input if min is None else np.where(input < min, min, input)
    return raised if max is None else np.where(raised > max, max, raised)


def _best(input, k, dim, largest, sorted):
    rising = np.sort(input, dim)
    return np.take(np.flip(rising, dim) if largest else rising, np.arange(k), dim)


# These wrap around. Every other result must fit as it is.
WRAPPING = ("add", "sub", "mul", "neg")
EXACT = {
    "add": lambda input, other, alpha: input + alpha * other,
    "sub": lambda input, other, alpha: input - alpha * other,
    "mul": lambda input, other: input * other,
    "div": lambda input, other, rounding_mode: _each(
        lambda a, b: getattr(math, rounding_mode)(Fraction(a, b))
    )(input, other),
    "remainder": lambda input, other: input % other,
    "pow": lambda input, exponent: _each(lambda a, b: int(Fraction(a) ** b))(input, exponent),
    "neg": lambda input: -input,
    "relu": lambda input: _clamped(input, 0, None),
    "clamp": _clamped,
    "sum": lambda input, dim, keepdim: input.sum(_axes(input, dim), keepdims=keepdim),
    "cumsum": lambda input, dim: input.cumsum(dim).reshape(input.shape),
    "amax": lambda input, dim, keepdim: input.max(_axes(input, dim), keepdims=keepdim),
    "argmax": _first_largest,
    "topk": _best,
    "matmul": lambda input, other: input @ other,
}
