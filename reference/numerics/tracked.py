"""The tracked array, and how a step's result is rounded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics.answers import Bounded
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import every, highest, in_shape, record, some
from reference.numerics.summation import SIGMAS

NONE: Any = np.float64(0)
# A rounding's deviation is u/√3 at most. A little more keeps equal values, which all round alike,
# from passing for a bias.
LIKELY_SHARE = 1 / 1.5
_MANY = 1000


@record
class Addends:
    """What a kernel may lose by taking one more term c into a sum, at any place in its order:
    `rate·|c|` at worst, `pace·|c|` likely, and `slack` for parting terms that cancelled.
    `held` is the part of `size` whose partial sums are held in the dtype, and not the accumulator.
    """

    size: Array
    rate: Array | float
    pace: Array | float
    slack: Array = NONE
    held: Array = NONE


@record
class Tracked:
    """An honest evaluation lies within `radius` of `value`, and `likely` is its deviation at most.

    Both broadcast to the value. An infinite `likely` says that an evaluation may overflow or be
    undefined. `sources` marks the steps whose errors it holds, and `draws` counts the independent
    sums behind it: elements that share a sum share its error.

    An op may know more of its own result than an interval can carry on, such as that an overflow
    gives exactly 0. That is `stated`, and holds only until a further step is taken.
    """

    value: Array
    p: Precision
    radius: Array = NONE
    likely: Array = NONE
    sources: frozenset[object] = frozenset()
    draws: float = math.inf
    addends: Addends | None = None
    stated: Callable[[], Bounded] | None = field(default=None, init=False)

    @staticmethod
    def exact(p: Precision, values: ArrayLike) -> "Tracked":
        return Tracked(np.asarray(values, p.work), p)

    @staticmethod
    def constant(p: Precision, number: ArrayLike) -> "Tracked":
        """A number in the formula's text. A kernel holds it in the dtype."""
        value = np.asarray(number, p.work)
        if p.values_only or (isinstance(number, int) and abs(number) <= 2**p.storage.digits):
            return Tracked(value, p)
        size = finite(np.abs(value))
        slip = np.where(p.storage.holds(size), 0, p.u * size + np.minimum(size, p.tiny))
        return Tracked(value, p, slip, np.where(size > p.storage.largest, np.inf, slip))

    def but(self, **changes: Any) -> "Tracked":
        """As `dataclasses.replace`, in a fifth of the time."""
        found = object.__new__(Tracked)
        found.__dict__ = {**vars(self), "stated": None, **changes}
        return found

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        return _is_none(self.radius) and _is_none(self.likely)

    @property
    def size(self) -> Array:
        """An infinity is exact, so no error grows with it."""
        return finite(np.abs(self.value))

    @property
    def reach(self) -> Array:
        """How far an honest evaluation really strays."""
        return np.minimum(self.radius, SIGMAS * self.likely)

    def moved(self, move: Callable[[Array], Array]) -> "Tracked":
        """`move` only picks and rearranges elements."""
        value = np.asarray(move(self.value))
        if self.is_exact:
            return Tracked(value, self.p)
        radius, likely = (move(in_shape(a, self.shape)) for a in (self.radius, self.likely))
        draws = max(self.draws * min(max(value.size, 1) / max(self.value.size, 1), 1), 1)
        return Tracked(value, self.p, radius, likely, self.sources, draws)

    def __getitem__(self, index: Any) -> "Tracked":
        return self.moved(lambda array: array[index])

    def __neg__(self) -> "Tracked":
        return self.but(value=-self.value)

    def __abs__(self) -> "Tracked":
        return self.but(value=np.abs(self.value), addends=None)

    def reshape(self, *shape: int) -> "Tracked":
        def reshaped(array: Any) -> Any:
            return in_shape(array, self.shape).reshape(shape) if np.ndim(array) else array

        addends = self.addends and Addends(*map(reshaped, vars(self.addends).values()))
        return self.moved(lambda array: array.reshape(shape)).but(addends=addends)

    def within(self, error: Array | float, share: float = LIKELY_SHARE) -> "Tracked":
        """With a further error that an accepted formula may make."""
        if self.p.values_only:
            return self
        sources = self.sources or frozenset([object()])
        return self.but(
            radius=self.radius + error, likely=self.likely + share * error, sources=sources
        )

    def bounded(self) -> Bounded:
        if self.stated:
            return self.stated()
        if self.is_exact:
            value, none = np.asarray(self.value), np.zeros(self.shape)
            return Bounded(value, np.abs(value), none, likely=none, draws=self.draws)
        radius, likely = (in_shape(a, self.shape) for a in (self.radius, self.likely))
        value, lost = np.asarray(self.value), np.asarray(np.isinf(self.likely))
        if some(lost):  # Where nothing is known, the judge must not insist on NaN or inf.
            value = np.where(lost & np.isinf(radius), finite(value), value)
        return Bounded(
            value, np.abs(value), radius, overflows=lost, likely=likely, draws=self.draws
        )


def _is_none(errors: Array | float) -> bool:
    return errors is NONE or not (getattr(errors, "ndim", 0) or errors)


def finite(values: Array) -> Array:
    usual = np.isfinite(values)
    return values if every(usual) else np.where(usual, values, 0)


def combined(a: Tracked, from_a: Array, b: Tracked, from_b: Array) -> Array:
    """Two likely errors add in full if they may be one and the same, and else as variances do."""
    independent = a.sources and b.sources and a.sources.isdisjoint(b.sources)
    return hypot(from_a, from_b) if independent else from_a + from_b


def hypot(a: Array, b: Array) -> Array:
    """numpy's is slow, so it is left for squares that leave the range."""
    if _is_none(a):
        return b
    if np.size(b) < _MANY:
        return np.hypot(a, b)
    found = np.sqrt(a * a + b * b)
    if found.min() > 1e-150 and found.max() < np.inf:
        return found
    return np.hypot(a, b, out=found, where=~((found > 1e-150) & (found < np.inf)))


def joined(parts: Sequence[Tracked], join: Callable[[list[Array]], Array]) -> Tracked:
    """`join` only picks and rearranges the parts' elements."""
    value = np.asarray(join([part.value for part in parts]))
    if all(part.is_exact for part in parts):
        return Tracked(value, parts[0].p)
    radius = join([in_shape(part.radius, part.shape) for part in parts])
    likely = join([in_shape(part.likely, part.shape) for part in parts])
    return unrounded(value, radius, likely, parts)


def unrounded(value: Array, radius: Array, likely: Array, operands: Sequence[Tracked]) -> Tracked:
    """The result of a step that makes no error of its own."""
    sources, draws = operands[0].sources, operands[0].draws
    for each in operands[1:]:
        sources, draws = sources | each.sources, min(draws, each.draws)
    return Tracked(np.asarray(value), operands[0].p, radius, likely, sources, draws)


def settled(found: Tracked) -> Tracked:
    """Where an operand may have overflowed or be undefined, nothing is known of the result."""
    radius, likely = found.radius, found.likely
    if highest(radius) + highest(likely) < np.inf:
        return found
    lost = ~np.isfinite(likely)
    radius = np.where(lost | np.isnan(radius), np.inf, radius)
    return found.but(radius=radius, likely=np.where(lost, np.inf, likely))


def rounded(
    found: Tracked,
    relative: Array | float,
    likely: Array | float | None = None,
    drifts: bool = False,
) -> Tracked:
    """Adds a step's own `relative` error, its underflow and its overflow.

    A step that `drifts` may err the same way each time that a loop takes it, as an addition does.
    """
    if found.p.values_only:
        return Tracked(found.value, found.p)
    p, size = found.p, np.abs(found.value)
    top = highest(most := size + found.radius)
    if not top + highest(found.likely) < np.inf:
        found, size = settled(found), finite(size)
        top = highest(most := size + found.radius)
    # Nothing underflows by more than it holds, so an exact 0 stays exact.
    floor = np.minimum(most, p.tiny)
    radius = found.radius + relative * most + floor
    own = (LIKELY_SHARE * relative if likely is None else likely) * (size + found.likely) + floor
    own = found.likely + own if drifts else hypot(found.likely, own)
    if not top < p.storage.largest * (1 - 16 * p.u):
        own = np.where(size + found.reach + radius - found.radius > p.storage.largest, np.inf, own)
    return Tracked(found.value, p, radius, own, found.sources | {object()}, found.draws)


def born_infinite(found: Tracked, *operands: Tracked) -> Tracked:
    """An infinity that finite operands gave is a pole or an overflow, and not an exact value."""
    if not some(born := np.isinf(found.value)):
        return found
    for operand in operands:
        born = born & np.isfinite(operand.value)
    return found.but(likely=np.where(born, np.inf, found.likely))
