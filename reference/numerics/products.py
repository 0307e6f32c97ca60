"""Matrix products. The terms are never formed: what a sum needs of them is told from rows and columns."""

from dataclasses import replace

import numpy as np

from reference.numerics import Array, Precision
from reference.numerics.arithmetic import may_vanish, multiply
from reference.numerics.long_sums import ANY_SCALE, LONG
from reference.numerics.precision import TF32
from reference.numerics.quick import in_shape, nonzero_in_rows, some
from reference.numerics.shortcuts import with_narrow_sums
from reference.numerics.summation import FEW, evenness, pace_of, together
from reference.numerics.sums import finished, peak_of, real_pace, summed, total
from reference.numerics.tracked import (
    LIKELY_SHARE,
    NONE,
    Tracked,
    combined,
    finite,
    rounded,
    unrounded,
)

_FEW_ELEMENTS = 1 << 14
_MOST_TERMS = 1 << 22  # Of a few long dot products, which are formed after all.


def matmul(a: Tracked, b: Tracked) -> Tracked:
    """Of stacks of matrices. Each product and each addition is rounded in the accumulator."""
    p, count = a.p, a.shape[-1]
    if p.values_only:
        return Tracked(a.value @ b.value, p)
    if p.adder:
        return total(multiply(a[..., None, :], _flipped(b)[..., None, :, :]))
    a, b = _as_operand(a), _as_operand(b)
    size_a, size_b = _narrow(a.size), _narrow(b.size)
    value, size = a.value @ b.value, _sizes(size_a, size_b)
    radius = likely = NONE
    biased = False
    if not (a.is_exact and b.is_exact):
        radius = _inherited_radius(a, size_a, b, size_b)
        (from_a, bias_a), (from_b, bias_b) = _likely(a, b), _likely(_flipped(b), _flipped(a))
        likely = combined(a, from_a, b, _flip(from_b)) + _second_order(a, b)
        biased = bias_a or bias_b
        if not np.isfinite(value).all():  # An infinity times what may be 0, or of either sign.
            unsure = (np.isinf(a.value) @ may_vanish(b)) | (may_vanish(a) @ np.isinf(b.value))
            likely = np.where(unsure, np.inf, likely)
    inherited = unrounded(value, radius, likely, (a, b)).within((p.u_acc + p.operand_error) * size)
    steps = _pace(p, size_a, _flip(size_b), peak_of(size, value))
    if count > LONG and 0 < value.size * count <= _MOST_TERMS:
        terms = Tracked(a.value[..., None, :] * _flip(b.value)[..., None, :, :], p)
        any_order, steps = steps, real_pace(terms, steps, peak_of(size, value), ANY_SCALE)
        biased = biased or some(steps < any_order)
    found = finished(with_narrow_sums(summed(inherited, size, count, steps), a, b))
    return found.but(draws=1) if biased else found


def matmul_of_rounded(a: Tracked, b: Tracked, roundings: int) -> Tracked:
    """b is given exactly, but a kernel may hold it after so many roundings to the dtype. In float32 those
    are like the products' own, which is far quicker to count.
    """
    p = a.p
    if p.storage is p.accumulator:
        return matmul(a.but(p=replace(p, operand_error=roundings * p.u)), b).but(p=p)
    return matmul(a, rounded(b, roundings * p.u))


def _as_operand(x: Tracked) -> Tracked:
    """Under a declared precision, an operand may be rounded to it, or cut off."""
    if "tf32" not in x.p.declared or x.p.storage != x.p.accumulator or x.p.storage.digits > 24:
        return x
    size = x.size + x.radius
    # A subnormal number is cut at the same place as the smallest normal one.
    cut = 2 * TF32.u * np.maximum(size, TF32.smallest_normal)
    return x.within(np.minimum(cut, size), 3**-0.5)


def _flip(array: Array) -> Array:
    return np.swapaxes(array, -1, -2) if np.ndim(array) else array


def _flipped(x: Tracked) -> Tracked:
    return x.moved(_flip)


def _sizes(a: Array, b: Array) -> Array:
    """The sum of the products' sizes. Float32 does for that where they fit, once it is rounded up."""
    if a.dtype == np.float32 and b.dtype == np.float32:
        return np.multiply(a @ b, 1 + 2.0**-23 * (a.shape[-1] + 2), dtype=np.float64)
    return _roughly(a, b)


def _narrow(sizes: Array) -> Array:
    fits = (
        sizes.size > _FEW_ELEMENTS
        and sizes.dtype == np.float64
        and sizes.max() < 1e15
        and sizes.shape[-1] < 1e5
    )
    return sizes.astype(np.float32) if fits and not ((sizes < 1e-15) & (sizes > 0)).any() else sizes


def _roughly(a: Array, b: Array) -> Array:
    """A product that only enters a bound, so long double's slow loop is left for what needs its range."""
    if np.result_type(a, b) == np.float64:
        return a @ b
    ranged = all((((x < 1e150) & (x > 1e-150)) | (x == 0)).all() for x in (np.abs(a), np.abs(b)))
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(a.dtype) if ranged else a @ b


def _full(x: Tracked, errors: Array) -> Array:
    return in_shape(np.asarray(errors, x.p.work), x.shape)


def _inherited_radius(a: Tracked, size_a: Array, b: Tracked, size_b: Array) -> Array:
    from_a = NONE if a.is_exact else _roughly(_full(a, a.radius), size_b + b.radius)
    return from_a + (NONE if b.is_exact else _roughly(size_a, _full(b, b.radius)))


def _likely(a: Tracked, b: Tracked) -> tuple[Array, bool]:
    """What a's errors make of the product, and whether that is a bias that all elements share.

    They may be independent, share a factor, as under a row's sum, or share a term, as after a
    row's mean. Equal values err alike in any pattern, so a row of few values adds them in full.
    """
    if a.is_exact:
        return NONE, False
    errors, other = _full(a, a.likely), finite(b.value)
    unit = np.max(finite(errors), -1, keepdims=True, initial=0)
    apart = np.sqrt(_roughly((errors / np.where(unit > 0, unit, 1)) ** 2, other**2)) * unit
    shared = np.maximum(
        *(np.abs(_roughly(each, other)) for each in (errors, errors * np.sign(finite(a.value))))
    )
    sizes = a.size
    alike = together(sizes, 4 * a.p.u_acc * sizes.sum(-1)) / np.maximum(nonzero_in_rows(sizes), 1)
    found = np.maximum(apart * np.sqrt(np.maximum(alike / 2, 1))[..., None], shared)
    return found, bool(np.mean(found > 4 * apart) > 0.1) if found.size else False


def _second_order(a: Tracked, b: Tracked) -> Array:
    if a.is_exact or b.is_exact:
        return NONE
    rows, columns = (
        np.sqrt((_full(x, x.likely) ** 2).sum(axis, keepdims=True))
        for x, axis in ((a, -1), (b, -2))
    )
    return rows * columns / LIKELY_SHARE


def _pace(p: Precision, rows: Array, columns: Array, peak: Array) -> Array:
    """Products err together if both their row and their column hold equal values, or if either
    holds values so small that the sum swallows them.
    """
    count = rows.shape[-1]
    if count <= FEW or not peak.size:
        return pace_of(count, count**2, NONE)
    # The coarsest spacing that each row meets, in its own units, and each column likewise.
    spacings = [
        2 * p.u_acc * (peak / _typical(columns)[..., None, :]).max(-1),
        2 * p.u_acc * (peak / _typical(rows)[..., None]).max(-2),
    ]
    sides = [in_shape(x, (*s.shape, count)) for x, s in zip((rows, columns), spacings, strict=True)]
    lost = [
        nonzero_in_rows((x < s[..., None]) & (x > 0)) for x, s in zip(sides, spacings, strict=True)
    ]
    power = np.maximum(
        *(
            np.float32(count) + each.astype(np.float32) ** 2
            for each in (lost[0][..., None], lost[1][..., None, :])
        )
    )
    if (alike := together(sides[0], spacings[0])).max() > 2 * count:
        power = power + np.minimum(alike[..., None], together(sides[1], spacings[1])[..., None, :])
    return pace_of(count, power, evenness(rows)[..., None] * evenness(columns)[..., None, :])


def _typical(sizes: Array) -> Array:
    """The geometric mean of those that are not 0, to the nearest power of two."""
    count = np.maximum(nonzero_in_rows(sizes), 1)
    return np.exp2(np.asarray(np.frexp(sizes)[1].sum(-1) / count - 0.5, sizes.dtype))
