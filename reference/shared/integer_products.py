"""Products of codes. They are exact, and their sums wrap around in 32 bits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, Precision, Tracked, domain
from reference.numerics.arithmetic import cast, multiply
from reference.numerics.convolution import Geometry, convolve
from reference.numerics.grids import grid_of
from reference.shared.quantization import Quantized, as_codes, settled, values_of

_EXACT = replace(Precision.of("float32"), values_only=True)  # float64 holds sums of up to 2⁵³.


def operand(
    name: str, codes: ArrayLike | Bounded, zero: ArrayLike | Bounded | None, inner: int
) -> Quantized:
    found = as_codes(name, codes)
    if zero is None:
        return Quantized(found)
    point = as_codes(name := f"{name}_zero_point", zero)
    if isinstance(point, Bounded) and not point.value.ndim:
        return Quantized(found, point)
    return Quantized(found, along(name, settled(name, point), values_of(found), inner))


def images(
    input: ArrayLike | Bounded,
    weight: ArrayLike | Bounded,
    input_zero: ArrayLike | Bounded | None,
    weight_zero: ArrayLike | Bounded | None,
) -> tuple[Quantized, Quantized]:
    has_one = input_zero is None or values_of(as_codes("input_zero_point", input_zero)).size == 1
    domain.require(has_one, "input_zero_point must be one number")
    x, filters = operand("input", input, input_zero, -1), as_codes("weight", weight)
    if weight_zero is None:
        return x, Quantized(filters)
    points = settled(name := "weight_zero_point", as_codes(name, weight_zero))
    return x, Quantized(filters, by_channel(name, points, values_of(filters)))


def along(name: str, values: Array, codes: Array, inner: int) -> Array:
    """A zero point or a scale of a product's operand, which may vary but for its `inner` axis, −1 or −2."""
    if values.size == 1:
        return values.reshape(())
    found = values[:, None] if values.ndim == 1 and inner == -1 else np.atleast_2d(values)
    pairs = zip(found.shape[::-1], codes.shape[::-1], strict=False)
    fits = found.ndim <= codes.ndim and all(own in (1, size) for own, size in pairs)
    kind = "row" if inner == -1 else "column"
    domain.require(
        fits and found.shape[inner] == 1,
        f"{name} must be one number, or one for each {kind} of {codes.shape}, not {values.shape}",
    )
    return found


def by_channel(name: str, values: Array, weight: Array) -> Array:
    """A zero point or a scale of a convolution's filters."""
    domain.require(
        values.size == 1 or values.shape == weight.shape[:1],
        f"{name} must be one number, or one for each of {len(weight)} filters, not {values.shape}",
    )
    return values.reshape(-1, *[1] * (weight.ndim - 1))


def product(p: Precision, a: Quantized, b: Quantized) -> Bounded:
    left, right = a.values.shape, b.values.shape
    domain.require(left and right, "input and other must have an axis")
    rows = right[-2:][0]
    domain.require(left[-1] == rows, f"other must have {left[-1]} rows, not {rows}")
    domain.common_shape("other", right[:-2], left[:-2])
    return _summed(np.matmul, a, b, p.integer_kernel and p.integer_kernel.product(a, b))


def convolution(p: Precision, x: Quantized, weight: Quantized, at: Geometry) -> Bounded:
    """The padding holds the zero point."""
    given, filters = x.values.shape, weight.values.shape
    domain.require(len(given) == len(filters) > 2, "input and weight must have one rank, from 3")
    divides = at.groups > 0 and filters[0] % at.groups == 0
    domain.require(divides, f"groups must divide the first axis of weight, {filters[0]}")
    channels = filters[1] * at.groups
    domain.require(given[1] == channels, f"input must have {channels} channels, not {given[1]}")

    def convolved(first: Array, second: Array) -> Array:
        return convolve(Tracked(first, _EXACT), Tracked(second, _EXACT), None, at).value

    faulty = p.integer_kernel and p.integer_kernel.convolution(x, weight, at)
    return _summed(convolved, x, weight, faulty)


def _summed(
    linear: Callable[[Array, Array], Array], a: Quantized, b: Quantized, error: Array | None
) -> Bounded:
    for each in (a, b):
        grid = grid_of(each.values.dtype)
        is_short = grid.is_whole and grid.most < 2**16
        domain.require(
            is_short, f"codes must be integers of up to 16 bits, not {each.values.dtype}"
        )
        is_alike = each.zero_values.dtype == each.values.dtype
        domain.require(is_alike, f"a zero point must be {each.values.dtype}, as its codes are")
    first, second = a.steps(), b.steps()
    value = linear(first, second) + (0 if error is None else error)
    bound = np.zeros(np.shape(value))
    if a.doubt is not None:
        bound += linear(a.doubt, np.abs(second) + (0 if b.doubt is None else b.doubt))
    if b.doubt is not None:
        bound += linear(np.abs(first), b.doubt)
    return Bounded(np.asarray(value).astype(np.int64).astype(np.int32), np.abs(value), bound)


def as_reals(p: Precision, sums: Bounded) -> Tracked:
    found = Tracked(np.asarray(sums.value, p.work), p.for_dtype("float64"))
    return cast(found.within(sums.bound, 1) if np.any(sums.bound) else found, p)


def scaled(p: Precision, sums: Bounded, first: Tracked, second: Tracked) -> Tracked:
    """The reals that such sums stand for. The scales broadcast to them."""
    return multiply(as_reals(p, sums), multiply(cast(first, p), cast(second, p)))
