"""What the recurrent layers share: their arguments, directions and lengths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Precision, Tracked, Values, domain, products, read
from reference.numerics.arithmetic import add
from reference.numerics.named import or_also, picked, unknown
from reference.numerics.recurrence import Parts, Recurrence, Weights
from reference.numerics.tracked import joined
from reference.shared.gates import Gate

# For each of a layer's directions, whether it runs backwards.
DIRECTIONS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


@dataclass(frozen=True)
class Layer:
    """With time as the input's first axis, and the direction as that of each weight and state.

    The weights are `input`, `state` and, where given, `input bias`, `state bias` and `peepholes`.
    With a `state step`, the state is rounded to multiples of that, or less, for its product.
    """

    input: Tracked
    weights: Weights
    lengths: Array
    start: Parts
    backwards: Sequence[bool]
    batch_first: bool

    def outputs(
        self,
        cell: Callable[[Weights, Sequence[Gate]], Recurrence],
        gates: Sequence[Gate],
        each_takes: int,
        sequence: bool,
    ) -> tuple[Tracked, ...]:
        """The first part of the state at each step, if that `sequence` is wanted, and each last part."""
        counts = sorted({each_takes, each_takes * len(self.backwards)})
        domain.require(
            len(gates) in counts,
            f"activations must have {' or '.join(map(str, counts))} entries, not {len(gates)}",
        )
        found = []
        for at, is_backwards in enumerate(self.backwards):
            weights = {name: each[at] for name, each in self.weights.items()}
            own = gates[at * each_takes :][:each_takes] or gates
            start = [each[at] for each in self.start]
            found.append(self._one_way(cell(weights, own), start, is_backwards))
        every, *last = (joined(parts, np.stack) for parts in zip(*found, strict=True))
        every = every.moved(
            lambda a: a.transpose((2, 1, 0, 3) if self.batch_first else (1, 0, 2, 3))
        )
        ends = [self._end(*pair) for pair in zip(last, self.start, strict=True)]
        return (_with_gaps(every), *ends) if domain.flag("sequence", sequence) else tuple(ends)

    def _one_way(self, cell: Recurrence, start: Parts, is_backwards: bool) -> Parts:
        """A sequence that has ended runs on through zeros, and those steps are dropped."""
        (steps, batch, _), lengths = self.input.shape, self.lengths
        if not (longest := lengths.max(initial=0)):
            none = Tracked.exact(start[0].p, np.zeros((steps, *start[0].shape)))
            return [none, *start]
        times, rows = np.arange(steps)[:, None], np.arange(batch)
        is_live = (times < lengths)[..., None]
        order = np.where(is_live[..., 0], lengths - 1 - times if is_backwards else times, 0)
        states = cell.unrolled(picked(is_live, self.input[order, rows], 0)[:longest], start)
        last = [each[np.maximum(lengths - 1, 0), rows] for each in states]
        return [picked(is_live, states[0][order, rows], 0), *last]

    def _end(self, last: Tracked, start: Tracked) -> Tracked:
        is_empty = np.broadcast_to((self.lengths == 0)[:, None], last.shape)
        if self.batch_first:
            last, start, is_empty = _swapped(last), _swapped(start), is_empty.swapaxes(0, 1)
        found = picked(~is_empty, last, 0)
        reason = "ONNX does not say whether an empty sequence keeps its initial state"
        return _with_gaps(or_also(found, is_empty & (start.value != 0), start.value, reason))


def layer_of(
    p: Precision,
    gates: int,
    input: Values,
    weight: Values,
    recurrence: Values,
    bias: Values | None,
    lengths: ArrayLike | None,
    initial: Mapping[str, Values | None],
    direction: str,
    batch_first: bool,
    peepholes: Values | None = None,
) -> Layer:
    """From an op's arguments, for a cell with so many `gates`."""
    backwards = DIRECTIONS[domain.one_of("direction", direction, *DIRECTIONS)]
    x, r = read(p, "input", input), read(p, "recurrence", recurrence)
    domain.has_rank("input", x, 3)
    domain.has_rank("recurrence", r, 3)
    x = _swapped(x) if domain.flag("batch_first", batch_first) else x
    (steps, batch, features), ways, width = x.shape, len(backwards), r.shape[-1]
    domain.require(width, "recurrence must have at least one hidden unit")

    def shaped(name: str, values: Values, *shape: int) -> Tracked:
        domain.has_shape(name, found := read(p, name, values), shape)
        return found

    def state(name: str, values: Values | None) -> Tracked:
        if values is None:
            # A kernel may skip the product with an absent state, or take NaN from 0·inf.
            zeros = Tracked.exact(p, np.zeros((ways, batch, width)))
            return unknown(zeros, not np.isfinite(r.value).all())
        if batch_first:
            return _swapped(shaped(name, values, batch, ways, width))
        return shaped(name, values, ways, batch, width)

    weights = {
        "state": shaped("recurrence", r, ways, gates * width, width),
        "input": shaped("weight", weight, ways, gates * width, features),
    }
    if bias is not None:
        both = shaped("bias", bias, ways, 2 * gates * width)
        weights["input bias"], weights["state bias"] = parted(both, 2)
    if peepholes is not None:
        weights["peepholes"] = shaped("peepholes", peepholes, ways, 3 * width)
    counts = np.full(batch, steps) if lengths is None else domain.integers("lengths", lengths)
    domain.has_shape("lengths", counts, (batch,))
    domain.require(((counts >= 0) & (counts <= steps)).all(), f"lengths must lie in [0, {steps}]")
    start = [state(name, values) for name, values in initial.items()]
    return Layer(x, weights, counts, start, backwards, batch_first)


def projected(x: Tracked, weights: Weights, of: str, rows: slice = slice(None)) -> Tracked:
    """`x·weightᵀ + bias`, with those rows of the weights `of` the input or the state."""
    weight = weights[of].moved(lambda array: array[rows].T)
    is_plain = weight.p.values_only
    if f"{of} step" in weights and not is_plain:
        x = x.within(weights[f"{of} step"].value / 2, 3**-0.5)
    found = Tracked(x.value @ weight.value, x.p) if is_plain else products.matmul(x, weight)
    return add(found, weights[f"{of} bias"][rows]) if f"{of} bias" in weights else found


def parted(x: Tracked, count: int) -> list[Tracked]:
    """Along the last axis."""
    width = x.shape[-1] // count
    return [x[..., at * width : (at + 1) * width] for at in range(count)]


def _swapped(x: Tracked) -> Tracked:
    return x.moved(lambda array: array.swapaxes(0, 1))


def _with_gaps(found: Tracked) -> Tracked:
    """Chaos may set in late, and leave most elements sharp."""
    if not np.isinf(found.radius).any():
        return found
    return found.but(stated=lambda: replace(found.bounded(), has_gaps=True))
