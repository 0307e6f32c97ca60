"""The bound of large attention on tame operands, in a fraction of the time that its steps take.

It follows those steps: two matrix products around a softmax. But where operands are exact and nothing
nears the ends of the range, no step needs its special cases. So errors are held in float32, those of the
weights as shares of them, and what the keys and values bring is worked out once for all queries.
"""

import math
from dataclasses import dataclass

import numpy as np

from reference.numerics import Array, Precision, Tracked
from reference.numerics.quick import nonzero_in_rows
from reference.numerics.summation import FEW, evenness, pace_of, together
from reference.numerics.sums import finished, peak_of, summed
from reference.numerics.tracked import LIKELY_SHARE
from reference.shared.tame_softmax import Errors, Weights, in_squares, is_plain, weighed

_LARGEST, _LEAST_RESULT = 1e4, 1e-12  # Between them, the squares of errors fit float32.
_SMALL = 2.0**-11  # Of a row's largest value. Two such factors make a term near the sum's spacing.


def is_tame(q: Tracked, k: Tracked, v: Tracked, scale: float) -> bool:
    p = q.p
    if not is_plain(p) or p.declared or min(k.shape[-2:]) < FEW:
        return False
    if not all(x.is_exact and x.value.size for x in (q, k, v)):
        return False
    tops = [max(x.value.max(), -x.value.min()) for x in (q, k, v)]
    scores = tops[0] * tops[1] * q.shape[-1] * max(abs(scale), 1)
    in_range = all(top < _LARGEST for top in tops) and scores < p.storage.largest / 2
    return bool(in_range and 1 / _LARGEST < abs(scale) < 4)


@dataclass(frozen=True)
class Rows:
    """The rows that a product adds up along. `power` counts the terms of each that err together, and
    `small` those whose products a sum may swallow.
    """

    value: Array
    sizes: Array
    power: Array
    small: Array
    even: Array

    @staticmethod
    def of(p: Precision, value: Array) -> "Rows":
        sizes = np.abs(value, dtype=np.float32)
        power = together(sizes, 4 * p.u_acc * sizes.sum(-1))
        small = nonzero_in_rows((sizes < _SMALL * sizes.max(-1, keepdims=True)) & (sizes > 0))
        facts = (each.astype(np.float32)[..., None] for each in (power, small, evenness(sizes)))
        return Rows(value, sizes, *facts)

    @property
    def squares(self) -> Array:
        """Equal values round alike, and so count for more."""
        return self.sizes**2 * np.maximum(self.power / (2 * self.sizes.shape[-1]), 1)


@dataclass(frozen=True)
class Memory:
    """Keys and values, the latter by their columns."""

    p: Precision
    keys: Rows
    key_squares: Array
    values: Rows
    narrow_values: Array

    @staticmethod
    def of(k: Tracked, v: Tracked) -> "Memory":
        keys, values = Rows.of(k.p, k.value), Rows.of(k.p, np.ascontiguousarray(v.value.mT))
        return Memory(k.p, keys, keys.squares, values, v.value.astype(np.float32))


def attended(
    q: Tracked, memory: Memory, scale: float, seen: Array | None, bias: Array | None
) -> Tracked | None:
    """None where the steps must answer: errors are large, or a result is next to 0. Only the first
    keys take part, as many as `seen` has. Each query sees some.
    """
    p, keys = q.p, slice(None if seen is None else seen.shape[-1])
    scores = (q.value * scale) @ memory.keys.value[..., keys, :].mT
    errors = _of_scores(Rows.of(p, q.value * scale), memory, scores, abs(scale))
    if bias is not None:
        scores += bias
        own = p.u * (np.abs(scores, dtype=np.float32) + errors.radius)
        errors = Errors(errors.radius + own, errors.likely + LIKELY_SHARE * own)
    if not errors.radius.max() < 1:
        return None
    if seen is not None:
        np.copyto(scores, -np.inf, where=~seen)
        for each in (errors.radius, errors.likely):  # A lone key has the whole weight in any case.
            each[nonzero_in_rows(seen) == 1] = 0
    if not (weights := weighed(p, scores, seen, errors)):
        return None
    found = _weighted(weights, memory)
    return found and found.but(draws=min(found.draws, weights.draws))


def _of_scores(queries: Rows, memory: Memory, scores: Array, scale: float) -> Errors:
    """Each operand is rounded with the root of the scale, which costs three roundings."""
    p, keys, width = memory.p, memory.keys, queries.sizes.shape[-1]
    some = np.s_[..., : scores.shape[-1], :]
    own, size = np.abs(scores, dtype=np.float32), queries.sizes @ keys.sizes[some].mT
    # An operand may underflow, and so may a score.
    reach = queries.sizes.sum(-1).max() + scale * keys.sizes.sum(-1).max()
    floor = p.tiny * (2 + scale + float(reach) / math.sqrt(scale))
    radius = (6 * p.u + width * p.u_acc) * (1 + 3 * p.u + width * 2.0**-21) * size
    radius += p.u * own + floor
    # Those roundings are independent, or a factor that all share.
    likely = np.maximum(np.sqrt(queries.squares @ memory.key_squares[some].mT), own)
    likely *= LIKELY_SHARE * math.sqrt(10) * p.u
    likely += (LIKELY_SHARE * p.u_acc + 5 * p.u**2) * size
    # Products are equal if both sides are, but one side alone can make them small.
    alike = np.minimum(queries.power, keys.power.max(-2, keepdims=True))
    small = np.maximum(queries.small, keys.small.max(-2, keepdims=True))
    most = width + small**2 + alike * (alike > 2 * width) if width > FEW else width**2
    even = queries.even * keys.even.min(-2, keepdims=True)
    size += own
    size *= (pace_of(width, most, even) * (p.u_acc / 2)).astype(np.float32)
    return Errors(radius, in_squares(likely, size, LIKELY_SHARE * p.u * own) + floor)


def _weighted(weights: Weights, memory: Memory) -> Tracked | None:
    p, columns, length = memory.p, memory.values, weights.sizes.shape[-1]
    sizes, values = columns.sizes[..., :length].mT, memory.narrow_values[..., :length, :]
    value, errors = weights.value @ columns.value[..., :length].mT, weights.errors
    upwards = 1 + (length + 2) * 2.0**-23
    size = np.multiply(weights.sizes @ sizes, upwards, dtype=np.float64)
    if not size.min() > _LEAST_RESULT:
        return None
    radius = np.multiply(errors.radius @ sizes, upwards, dtype=np.float64)
    # The weights' errors are independent, but for equal weights, or a factor that all share.
    apart = np.sqrt(np.square(errors.likely / p.u) @ np.square(values)) * p.u
    alike = np.sqrt(np.maximum(weights.power / (2 * weights.count), 1))
    likely = np.maximum(apart * alike, np.abs(errors.likely @ values))
    inherited = Tracked(value, p, radius, likely).within(p.u_acc * size)

    spacing = 2 * p.u_acc * (peak_of(size, value) / sizes.mean(-2, keepdims=True)).max(-1)
    swallowed = (weights.sizes < (2 * spacing[..., None]).astype(np.float32)) & weights.seen
    power = weights.count + nonzero_in_rows(swallowed)[..., None] ** 2
    alike = np.minimum(weights.power, columns.power.mT)
    power = power + alike * (alike > 2 * weights.count)
    steps = pace_of(weights.count, power, weights.even * columns.even.mT)
    found = finished(summed(inherited, size, weights.count, steps))
    return found.but(draws=1) if np.mean(likely > 4 * apart) > 0.1 else found
