"""Between reals and codes. A code stands for `(code − zero point)·scale`."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked, domain
from reference.numerics.arithmetic import cast, divide, multiply, subtract
from reference.numerics.domain import Shaped
from reference.numerics.grids import Grid, grid_of
from reference.numerics.named import certain, only_step, unknown
from reference.numerics.quick import record
from reference.numerics.selections import largest, maximum
from reference.numerics.tracked import LIKELY_SHARE, NONE

# Codes that an earlier step gave may be open: near a tie, either of two.
Codes: TypeAlias = Array | Bounded


@record
class DynamicCodes(Bounded):
    """Where rounding leaves their `zero` point open, they move with it. Their `steps` from it do not."""

    _: KW_ONLY
    zero: Bounded
    steps: Bounded


@dataclass(frozen=True, eq=False)
class Quantized:
    """The zero point and the scale broadcast to the codes."""

    codes: Codes
    zero: Codes | None = None
    scale: Tracked | None = None

    @property
    def values(self) -> Array:
        return values_of(self.codes)

    @property
    def zero_values(self) -> Array:
        return np.zeros((), self.values.dtype) if self.zero is None else values_of(self.zero)

    @cached_property
    def doubt(self) -> Array | None:
        """By how much the steps may be others, if any may."""
        own = isinstance(self.codes, DynamicCodes) and self.codes.zero is self.zero
        parts = [self.codes.steps] if own else [self.codes, self.zero]  # type: ignore[union-attr]
        found = [each.bound for each in parts if isinstance(each, Bounded) and np.any(each.bound)]
        return np.broadcast_to(sum(found), self.values.shape) if found else None

    def steps(self) -> Array:
        """The codes less the zero point. float64 holds them exactly."""
        found = self.values.astype(np.float64)
        if (zero := self.zero_values.astype(np.float64)).any():
            found -= zero
        return found


@record
class Dequantized(Tracked):
    """Reals that know their codes, on which a fused kernel works instead."""

    _: KW_ONLY
    source: Quantized


def values_of(codes: Codes) -> Array:
    return np.asarray(codes.value if isinstance(codes, Bounded) else codes)


def settled(name: str, codes: Codes) -> Array:
    is_open = isinstance(codes, Bounded) and np.any(codes.bound)
    domain.require(not is_open, f"rounding leaves its {name} open")
    return values_of(codes)


def as_codes(name: str, values: ArrayLike | Bounded) -> Codes:
    found = values if isinstance(values, Bounded) else np.asarray(values)
    try:
        grid_of(dtype := values_of(found).dtype)
    except ValueError:
        raise ValueError(f"{name} must hold codes of up to 32 bits, not {dtype}") from None
    return found


def parameters(
    shape: tuple[int, ...], scale: Tracked, zero: Codes | None, axis: int, block_size: int
) -> tuple[Codes | None, Tracked]:
    """The zero point and the scale of a tensor, an axis or blocks, laid out so that they broadcast."""
    domain.require(domain.whole("block_size", block_size) >= 0, "block_size must not be negative")
    if isinstance(zero, Bounded) and not (zero.value.ndim or scale.shape):
        return zero, scale
    given = None if zero is None else settled("zero_point", zero)
    is_alike = given is None or given.shape == scale.shape or given.size == scale.value.size == 1
    if given is not None and not is_alike:
        raise ValueError(f"zero_point must have scale's shape, {scale.shape}, not {given.shape}")
    if scale.value.size == 1 and not (block_size and len(scale.shape) > 1):
        return None if given is None else given.reshape(()), scale.reshape()
    axis = domain.axis("axis", axis, len(shape))
    _check_scale(scale, shape, axis, block_size)

    def laid_out(array: Array) -> Array:
        if block_size:
            return np.take(array, np.arange(shape[axis]) // block_size, axis)
        return array.reshape(-1, *[1] * (len(shape) - 1 - axis))

    return None if given is None else laid_out(given), scale.moved(laid_out)


def _check_scale(scale: Shaped, shape: tuple[int, ...], axis: int, block_size: int) -> None:
    wanted, unit = shape[axis : axis + 1], "place"
    if block_size and shape:
        wanted = (*shape[:axis], -(-shape[axis] // block_size), *shape[axis + 1 :])
        unit = f"block of {block_size}"
    domain.require(
        scale.shape == wanted,
        f"scale must have shape {wanted}, one for each {unit} along axis {axis}, not {scale.shape}",
    )


def dequantized(p: Precision, source: Quantized) -> Dequantized:
    assert source.scale is not None
    steps, scale = np.asarray(source.steps(), p.work), cast(source.scale, p)
    if p.values_only or is_rounded_once(p, source):  # A table is large, so this saves passes.
        steps *= scale.value
        radius = NONE if p.values_only else p.u * np.abs(steps)
        errors = (radius, LIKELY_SHARE * radius, frozenset([object()]))
        return Dequantized(steps, p, *errors, source=source)
    grid, codes = grid_of(source.values.dtype), Tracked(steps, p)
    if source.doubt is not None:
        codes = codes.within(source.doubt, 1)
    if grid.most - grid.least > 2**p.storage.digits:
        codes = cast(codes.but(p=p.for_dtype("float64")), p)
    found = multiply(codes, scale)
    # A mask's constant is the dtype's lowest number, which one rounding does not take past it.
    found = certain(found, codes, scale, where=found.size < p.storage.largest * (1 + p.u / 2))
    result = Dequantized(found.value, p, found.radius, found.likely, found.sources, source=source)
    object.__setattr__(result, "stated", only_step(found, codes, scale).stated)
    return result


def is_rounded_once(p: Precision, source: Quantized) -> bool:
    """Whether no code is open or too long for the dtype, and no real can leave its range."""
    assert source.scale is not None
    grid, form, scale = grid_of(source.values.dtype), p.storage, cast(source.scale, p)
    sizes, span = np.abs(scale.value), grid.most - grid.least
    in_range = (sizes == 0) | ((form.smallest_normal <= sizes) & (sizes < form.largest / span))
    is_sure = source.doubt is None and scale.is_exact and grid.is_whole
    return bool(is_sure and span <= 2**form.digits and in_range.all())


def as_a_term(x: Dequantized) -> Tracked:
    """Of a fused sum, which may scale the codes and the zero points apart, and add them in any order."""
    assert x.source.scale
    if not (grid := grid_of(x.source.values.dtype)).is_whole or grid.most > 2**16:
        return x
    return x.within(6 * x.p.u_acc * (grid.most - grid.least) * x.source.scale.size)


def before_a_bias(found: Tracked, a: Dequantized, b: Dequantized, factor: float = 1) -> Tracked:
    """A fused product of these adds its bias to the integer sums, so it rounds a real one to their step.
    A `factor` of the bias may come after that.
    """
    assert a.source.scale
    assert b.source.scale
    step = a.source.scale.size.max(initial=0) * b.source.scale.size.max(initial=0)
    return found.within(max(abs(factor), 1) * step / 2, 1)


def quantized(
    p: Precision, x: Tracked, scale: Tracked, zero: Array, saturate: bool = True
) -> Bounded:
    """Codes of the zero point's dtype."""
    is_usable = np.isfinite(scale.value) & (scale.value != 0)
    domain.require(is_usable.all(), "scale must be finite and not 0")
    grid, shift = grid_of(zero.dtype), zero.astype(np.float64)
    steps, reach = _steps(cast(x, p), cast(scale, p), grid, shift)
    return on_the_grid(steps, reach, zero.dtype, shift, saturate)


def _steps(x: Tracked, scale: Tracked, grid: Grid, zero: Array) -> tuple[Array, Array]:
    """The quotient, and how far an honest one strays. A kernel may add the zero point, of signed codes
    or of unsigned ones, before it rounds. It does so in float32.
    """
    steps = divide(x, scale)
    if x.p.values_only:
        return steps.value, np.zeros(())
    span = grid.most - grid.least if grid.is_whole else np.abs(zero)
    reach, added = steps.reach, FORMATS["float32"].u * (steps.size + span) * (span != 0)
    if x.is_exact and scale.is_exact and (by_two := np.abs(np.frexp(scale.value)[0]) == 0.5).any():
        exact = by_two & x.p.storage.holds(steps.value) & (np.abs(scale.value) >= x.p.flush)
        reach = np.where(exact, 0, reach)
        added = np.where(exact & (2 * steps.value % 1 == 0), 0, added)
    return steps.value, reach + added


def on_the_grid(
    steps: Array, reach: Array, dtype: np.dtype[Any], zero: Array, saturate: bool = True
) -> Bounded:
    """The code nearest to `steps` from the zero point, and any that lies nearest within their `reach`."""
    grid = grid_of(dtype)

    def code(of: Array, saturate: bool = True) -> Array:
        return grid.nearest(np.rint(of) + zero if grid.is_whole else of + zero, saturate)

    ends: tuple[Array, ...] = (steps, steps)
    if np.any(reach):
        ends = tuple(
            np.where(reach < np.inf, steps + side * reach, side * np.inf) for side in (-1, 1)
        )
    value = code(steps)
    low, high = map(code, ends) if np.any(reach) else (value, value)
    if saturate or grid.beyond is None:
        return between(value, low, high, dtype)
    # Where rounding decides whether it leaves the range, the last code is right too.
    below, above = (~np.isfinite(code(end, saturate=False)) for end in ends)
    value = np.where(below & above & (low == high), code(steps, saturate=False), value)
    found = between(value, low, high, dtype)
    return replace(found, overflows=(below | above) & np.isfinite(value))


def between(value: Array, low: Array, high: Array, dtype: np.dtype[Any]) -> Bounded:
    """Any code from `low` to `high` is right. A format without NaN may give any code for it."""
    grid = grid_of(dtype)
    bound = np.maximum(value - low, high - value)
    if not np.isfinite(bound.max(initial=0)):
        lost = ~np.isfinite(bound)
        if grid.beyond is None:
            value, bound = (
                np.where(lost, np.nan_to_num(value), value),
                np.where(lost, np.inf, bound),
            )
            low, high = np.where(lost, -np.inf, low), np.where(lost, np.inf, high)
        else:
            bound = np.where(lost, 0, bound)
    return Bounded(
        np.asarray(value.astype(np.int64 if grid.is_whole else np.float32).astype(dtype)),
        np.abs(value),
        np.asarray(bound),
        ends=(low, high),
        dtype="" if grid.is_whole else "float32",
    )


def dynamically_quantized(x: Tracked) -> tuple[DynamicCodes, Tracked, Bounded]:
    """uint8 codes, their scale and their zero point, for the range of x and 0. A tensor of zeros has no
    range, and any scale.
    """
    domain.require(x.value.size, "it has no elements, and so no range")
    domain.require(np.isfinite(x.value).all(), "its input is not finite, and so has no range")
    dtype, none = np.dtype(np.uint8), np.zeros(())
    above, below = (maximum(largest(each.reshape(-1), 0), 0) for each in (x, -x))
    is_flat = not (above.value or below.value)
    scale = Tracked.exact(x.p, 1) if is_flat else divide(subtract(above, -below), 255)
    offset, steps = divide(below, scale), _steps(x, scale, grid_of(dtype), none)
    zero = on_the_grid(offset.value, offset.reach, dtype, none)
    points = dict.fromkeys(float(each) for each in (zero.value, *(zero.ends or ())))
    by_point = {point: on_the_grid(*steps, dtype, np.asarray(point)) for point in points}
    return _moving_with(zero, by_point), unknown(scale, is_flat), zero


def _moving_with(zero: Bounded, by_point: Mapping[float, Bounded]) -> DynamicCodes:
    """From the codes for each zero point that is right, the true one first."""
    (own, codes), *others = by_point.items()
    bound = codes.bound
    for point, other in others:
        bound = np.maximum(bound, np.abs(other.value - point - (codes.value - own)) + other.bound)

    def mismatch(outputs: Sequence[Array]) -> str | None:
        if len(outputs) < 3 or not (ends := by_point[float(outputs[-1])].ends):
            return None
        fits = np.all((ends[0] <= outputs[0]) & (outputs[0] <= ends[1]))
        return None if fits else f"the codes are not those of the zero point {outputs[-1]}"

    found = replace(codes, alternatives=lambda: [each for _, each in others], mismatch=mismatch)
    return DynamicCodes(**vars(found), zero=zero, steps=replace(codes, bound=bound))
