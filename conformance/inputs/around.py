"""Hard inputs around a user's examples, for an op of which nothing else is known."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from conformance.core.dtypes import is_float, rounded, widened
from conformance.inputs.stored import in_dtype_of, takes_hard_values
from reference.numerics import Array, Format

Shape = tuple[int, ...]
_SMALL = (1, 1, 2, 3, 4, 5, 7, 8, 9)
_TILES = (15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 127, 128, 129, 200, 255, 256, 257, 513, 1000)
LONG = (300, 1100, 4100, 17_000, 70_001)
LONG_KINDS = ("positive values", "one outlier", "an offset of 100", "values up to ±20")
MOST_ELEMENTS = 1 << 19  # In one step of a formula.
_MOST_PLACES = 1 << 16  # The product of the named sizes.


@dataclass(frozen=True)
class Sampler:
    """What one real input is drawn from."""

    rng: np.random.Generator
    shape: Shape
    example: Array
    format: Format

    def normal(self) -> Array:
        return self.rng.standard_normal(self.shape)

    def some(self, share: float) -> Array:
        return self.rng.random(self.shape) < share

    def each_row(self, values: Callable[[Shape], Array]) -> Array:
        return np.broadcast_to(values((*self.shape[:-1], 1)[: len(self.shape)]), self.shape)

    def power(self, wide: float, half: float) -> float:
        """A power of ten, with a smaller exponent for float16's range."""
        return 10.0 ** (half if self.format.largest < 1e5 else wide)


def _like_the_example(s: Sampler) -> Array:
    return (
        widened(np.asarray(s.rng.choice(s.example.ravel(), s.shape)))
        if s.example.size
        else s.normal()
    )


def _scaled(wide: float, half: float) -> Callable[[Sampler], Array]:
    return lambda s: s.normal() * s.power(wide, half)


def _offset(by: float) -> Callable[[Sampler], Array]:
    return lambda s: s.normal() + by


def _sorted(s: Sampler) -> Array:
    values = np.sort(4 * s.normal().reshape(s.shape or 1), -1).reshape(s.shape)
    return values * s.rng.choice([-1, 1])


def _one_outlier(s: Sampler) -> Array:
    """Mostly at an end of each row, where a loop that stops short or starts late misses it."""
    values = s.normal().reshape(s.shape or 1)
    if values.size:
        at = s.rng.choice([0, -1, -1, int(s.rng.integers(values.shape[-1]))])
        values[..., at] = s.rng.choice([-1, 1, 1]) * s.rng.choice([20, 200])
    return values.reshape(s.shape)


def _cancelling(s: Sampler) -> Array:
    pairs = np.repeat(s.rng.standard_normal(math.prod(s.shape) // 2 + 1), 2) * s.power(3, 1)
    pairs[1::2] *= -1
    return pairs[: math.prod(s.shape)].reshape(s.shape) + s.normal() / 100


def _special(s: Sampler) -> Array:
    tiny = s.format.smallest_normal
    values = [
        0.0,
        -0.0,
        1,
        -1,
        0.5,
        -0.5,
        2,
        tiny,
        -tiny,
        tiny / 8,
        1 + 2 * s.format.u,
        1 - s.format.u,
    ]
    return np.where(s.some(0.4), s.rng.choice(values, s.shape), s.normal())


def _masked(s: Sampler) -> Array:
    """A kernel need not expect a whole tile of −inf unless its example has a mask. So each lies
    between finite values.
    """
    if s.shape and np.isneginf(widened(s.example)).any():
        hidden = np.arange(s.shape[-1]) < s.each_row(s.rng.random) * (s.shape[-1] - 1)
        return np.where(hidden[..., :: s.rng.choice([1, 1, -1])], -np.inf, s.normal())
    inner = np.ones(s.shape, bool)
    for axis, places in enumerate(np.indices(s.shape, sparse=True)):
        if s.shape[axis] > 2 or axis == len(s.shape) - 1:
            inner &= (places % 2 == 1) & (places < s.shape[axis] - 1)
    return np.where(inner & s.some(0.3), -np.inf, s.normal())


# The kinds that find the most come first.
KINDS: dict[str, Callable[[Sampler], Array]] = {
    "small values": _scaled(-3, -2),
    "an offset of 100": _offset(100),
    "values up to ±20": lambda s: s.rng.uniform(-20, 20, s.shape),
    "large values": _scaled(3, 2.5),
    "an offset of -1,000": _offset(-1000),
    "positive values": lambda s: s.rng.random(s.shape),
    "one outlier": _one_outlier,
    "ties": lambda s: s.rng.integers(-4, 5, s.shape) / 2,
    "normal values": Sampler.normal,
    "rows of different scales": lambda s: (
        s.normal() * s.each_row(lambda at: s.power(4, 2) ** s.rng.uniform(-1, 1, at))
    ),
    "zero rows": lambda s: s.normal() * (s.each_row(s.rng.random) < 0.5),
    "constant rows": lambda s: s.each_row(s.rng.standard_normal),
    "special values": _special,
    "negative values": lambda s: -np.abs(3 * s.normal()),
    "values up to ±120": lambda s: s.rng.uniform(-120, 120, s.shape),
    "heavy tails": lambda s: np.clip(s.rng.standard_cauchy(s.shape), -1e4, 1e4),
    "sorted rows": _sorted,
    "cancellation": _cancelling,
    "every magnitude": lambda s: (
        np.sign(s.normal()) * s.power(10, 4) ** s.rng.uniform(-1, 1, s.shape)
    ),
    "mostly zeros": lambda s: s.normal() * s.some(0.1),
    "one constant": lambda s: np.full(s.shape, s.rng.choice([0.1, 1, -3, 0])),
    "masked values": _masked,
    "an offset of 10,000": _offset(1e4),
    "tiny values": _scaled(-6, -4),
    "huge values": _scaled(10, 3.7),
    "values near underflow": _scaled(-30, -6),
    "values near overflow": _scaled(30, 4),
    "the examples' values": _like_the_example,
}


def drawn(
    rng: np.random.Generator,
    examples: Mapping[str, Array],
    shapes: Mapping[str, Shape],
    kind: str,
    apart: bool,
) -> dict[str, Array]:
    """Every real input is of that kind or, if they are drawn `apart`, one of them is."""
    reals = [name for name, example in examples.items() if takes_hard_values(example.dtype)]
    chosen = reals[rng.integers(len(reals))] if reals else ""
    others = ["normal values", "the examples' values", str(rng.choice(list(KINDS)))][
        rng.integers(3)
    ]
    found = {}
    for name, example in examples.items():
        if name in reals:
            own = others if apart and name != chosen else kind
            found[name] = _reals(rng, example, shapes[name], own)
        else:
            found[name] = _whole_numbers(rng, example, shapes[name])
    return found


def _reals(rng: np.random.Generator, example: Array, shape: Shape, kind: str) -> Array:
    return in_dtype_of(example, lambda part, form: KINDS[kind](Sampler(rng, shape, part, form)))


def _whole_numbers(rng: np.random.Generator, example: Array, shape: Shape) -> Array:
    """Only the example's own values are known to be valid. Rising ones may be offsets, and stay so."""
    rises = (
        example.dtype != bool and example.ndim == 1 and bool((example[1:] >= example[:-1]).all())
    )
    if not example.size:
        return np.zeros(shape, example.dtype)
    if shape == example.shape and (rises or rng.random() < 0.5):
        return example
    values = np.asarray(rng.choice(example.ravel(), shape))
    return np.sort(values) if rises else values


def repairs(
    inputs: Mapping[str, Array], examples: Mapping[str, Array], sizes: Mapping[str, int]
) -> Iterator[dict[str, Array]]:
    """The inputs, and then ever more like the examples, for a formula that is undefined on them."""
    found = dict(inputs)
    yield found
    for size in sorted(set(sizes.values()) - {0}, reverse=True):  # An index may name any axis.
        wrapped = {
            k: np.where(v > 0, v % size, v)
            for k, v in inputs.items()
            if v.dtype.kind in "iu" and v.max(initial=0) >= size
        }
        if wrapped:
            found = dict(inputs) | {k: np.asarray(v, inputs[k].dtype) for k, v in wrapped.items()}
            yield found
    reals = {
        name: widened(example) for name, example in examples.items() if is_float(example.dtype)
    }
    numbers = {name: values[~np.isnan(values)] for name, values in reals.items()}
    for fold in (_with_its_sign, _in_its_range):
        folded = {
            k: rounded(fold(widened(v), numbers[k]), v.dtype.name)
            for k, v in found.items()
            if k in numbers and numbers[k].size
        }
        if any(folded[name].tobytes() != found[name].tobytes() for name in folded):
            found = found | folded
            yield found


def _with_its_sign(values: Array, example: Array) -> Array:
    return (
        np.abs(values) if example.min() >= 0 else -np.abs(values) if example.max() <= 0 else values
    )


def _in_its_range(values: Array, example: Array) -> Array:
    """Only for an example of one sign, such as a probability. Others say nothing of a domain."""
    return (
        values
        if example.min() < 0 < example.max()
        else np.clip(values, example.min(), example.max())
    )


def other_sizes(rng: np.random.Generator, sizes: Mapping[str, int]) -> dict[str, int]:
    """Small ones, lengths around vector and tile widths, and some of the examples' own."""
    found = {
        axis: int(rng.choice([rng.choice(_SMALL), rng.choice(_TILES), size], p=[0.4, 0.45, 0.15]))
        for axis, size in sizes.items()
    }
    for axis in rng.permutation(list(sizes)):
        if math.prod(found.values()) > _MOST_PLACES:
            found[axis] = int(rng.choice(_SMALL))
    return found
