"""Activations in other forms than PyTorch's, casts to whole numbers, and ranges."""

import functools
from typing import Any

import numpy as np

from reference.numerics import Array, Bounded, Definition, Precision, Tracked
from reference.numerics.arithmetic import add, divide, multiply
from reference.numerics.functions import sigmoid
from reference.numerics.named import Values, read, unknown
from reference.numerics.selections import compare, maximum, stepped, where
from reference.ops.activations.elu import elu
from reference.shared.activations import clipped, gated, or_as_it_is, or_closed


@Definition
def selu(p: Precision, input: Values, *, alpha: float, scale: float) -> Tracked:
    return multiply(elu.formula(p, input, alpha=alpha), scale)


@Definition
def celu(p: Precision, input: Values, *, alpha: float) -> Tracked:
    return multiply(elu.formula(p, divide(read(p, "input", input), alpha)), alpha)


@Definition
def swish(p: Precision, input: Values, *, alpha: float) -> Tracked:
    x = read(p, "input", input)
    return or_closed(gated(x, sigmoid(scaled := multiply(x, alpha))), scaled)


@Definition
def hard_sigmoid(p: Precision, input: Values, *, alpha: float, beta: float) -> Tracked:
    return clipped(add(multiply(read(p, "input", input), alpha), beta), 0, 1)


@Definition
def softsign(p: Precision, input: Values) -> Tracked:
    x = read(p, "input", input)
    return divide(x, add(abs(x), 1))


@Definition
def thresholded_relu(p: Precision, input: Values, *, alpha: float) -> Tracked:
    x = read(p, "input", input)
    return or_as_it_is(where(compare(np.greater, x, alpha), x, 0), x)


def largest_of(*every: Tracked) -> Tracked:
    found = functools.reduce(maximum, every)
    return or_as_it_is(found, found)


def smallest_of(*every: Tracked) -> Tracked:
    return -largest_of(*(-each for each in every))


def truncated(x: Tracked, least: int, most: int) -> Tracked:
    """A real that does not fit the whole numbers may wrap, saturate or give anything."""
    low, high = np.trunc(x.value - x.reach), np.trunc(x.value + x.reach)
    return unknown(stepped(np.trunc, x), ~((least <= low) & (high < most + 1)))


def cut_either_way(x: Tracked, dtype: np.dtype[Any]) -> Bounded:
    """Reals that become whole numbers by being rounded or cut, and may saturate."""
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    ends = np.floor(x.value - x.reach), np.ceil(x.value + x.reach)
    low, nearest, high = (
        np.clip(each, least, most) for each in (ends[0], np.rint(x.value), ends[1])
    )
    is_outside = (x.value + x.reach >= most + 1) | (x.value - x.reach <= least - 1)
    bound = np.where(is_outside, np.inf, np.where(high - low > 2, high - low, 0))
    others = [Bounded.exact(each.astype(dtype)) for each in (low, high)]
    leeway = "it may be rounded or cut" if np.any(low != high) else ""
    return Bounded(nearest.astype(dtype), x.size, bound, alternatives=lambda: others, leeway=leeway)


def progression(
    p: Precision, start: float, step: float, count: int, roundings: Array | int
) -> Tracked:
    """`start + i·step`, each after that many roundings. Whole numbers that the dtype holds are exact."""
    found = Tracked.constant(p, start + np.arange(count, dtype=p.work) * step)
    reach = max(abs(start), abs(start + count * step))
    is_whole = start == int(start) and step == int(step)
    if is_whole and reach <= 2**p.storage.digits:
        return found
    return found.within(roundings * p.u * reach)
