"""Casts to numbers of 8 bits or fewer."""

from typing import Any

import numpy as np

from reference.numerics import Array, Bounded, Tracked, domain
from reference.numerics.choices import one_of_two
from reference.numerics.grids import grid_of
from reference.numerics.named import or_not_finite
from reference.shared.quantization import between, on_the_grid

_WIDEST_EXPONENT = 127


def to_codes(x: Tracked, dtype: np.dtype[Any], saturate: bool) -> Bounded:
    """ONNX says in one place that a fraction is rounded on its way to a narrow integer, and elsewhere
    cuts it off. Past the range, any integer is right.
    """
    if not (grid := grid_of(dtype)).is_whole:
        return on_the_grid(x.value, x.reach, dtype, np.zeros(()), saturate)
    ends = [(np.trunc(each), np.trunc(each + np.copysign(0.5, each))) for each in _ends(x)]
    low, high = np.minimum(*ends[0]), np.maximum(*ends[1])
    fits = (grid.least <= low) & (high <= grid.most)
    return between(np.where(fits, np.rint(x.value), np.nan), low, high, dtype)


def nearest_code(x: Tracked, dtype: np.dtype[Any], saturate: bool) -> Tracked:
    """A cast to reals of a few bits, as a step that others may follow."""
    codes = to_codes(x, dtype, saturate)
    assert codes.ends
    middle = grid_of(dtype).nearest((codes.ends[0] + codes.ends[1]) / 2)
    found = _as_a_step(x, codes, (middle == codes.ends[0]) | (middle == codes.ends[1]))
    np.copysign(found.value, x.value, out=found.value)
    return found


def nearest_power_of_two(x: Tracked) -> Tracked:
    """As PyTorch casts to float8_e8m0: it drops the sign, and what is too small becomes the least."""
    least, most = 2.0**-_WIDEST_EXPONENT, 2.0**_WIDEST_EXPONENT
    size = abs(x).within(np.where((least < x.size) & (x.size < 2 * least), least / 2, 0), 1)
    codes = to_power_of_two(size, np.dtype(np.float32), True, "nearest")
    assert codes.ends
    found = _as_a_step(x, codes, codes.ends[1] == 2 * codes.ends[0])
    return or_not_finite(found, size.value + size.reach >= 1.5 * most)


def _as_a_step(x: Tracked, codes: Bounded, are_adjacent: Array) -> Tracked:
    assert codes.ends
    value = np.array(codes.value.astype(np.float64), x.p.work)
    lost = codes.overflows | np.isinf(x.likely)
    if not (np.any(codes.bound) or np.any(lost)):
        return Tracked(value, x.p)
    likely = np.where(lost, np.inf, codes.bound)
    found = Tracked(value, x.p, codes.bound, likely, x.sources | {object()}, x.draws)
    return one_of_two(found, *codes.ends, are_adjacent)


def _ends(x: Tracked) -> tuple[Array, Array]:
    return x.value - x.reach, x.value + x.reach


def to_power_of_two(x: Tracked, dtype: np.dtype[Any], saturate: bool, round_mode: str) -> Bounded:
    """To float8_e8m0, which has no sign and no 0. It is not defined below 0."""
    domain.require(
        not np.signbit(x.value[~np.isnan(x.value)]).any(), "it is given a negative number"
    )
    least, most = 2.0**-_WIDEST_EXPONENT, 2.0**_WIDEST_EXPONENT
    rises_from = {"up": np.nextafter(0.5, 1), "nearest": 0.75, "down": 1}
    start = rises_from[domain.one_of("round_mode", round_mode, *rises_from)]

    def power(values: Array) -> Array:
        fraction, exponent = np.frexp(np.clip(values, least, most))
        found = np.ldexp(np.where(fraction >= start, 1, 0.5), exponent)
        is_lost = np.isnan(values) | (((values < least) | (values > most)) & (not saturate))
        return np.where(is_lost, np.nan, found)

    value, (low, high) = power(x.value), map(power, _ends(x))
    bound = np.nan_to_num(np.maximum(value - low, high - value))
    return Bounded(value.astype(dtype), np.abs(value), bound, ends=(low, high), dtype="float32")
