"""How large a formula's steps grow with its axes. Counted and not timed, so that a seed fixes the cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch.nn.attention import SDPBackend, sdpa_kernel

from conformance.core.op import Sizes
from conformance.core.variant import Tensor, axis_sizes
from conformance.frontends.aten.modes import LightDispatchMode
from conformance.frontends.aten.tensors import tensors_in
from conformance.kernels.formula import Formula
from conformance.kernels.lengths import Allowed, snapped
from conformance.kernels.options import Options
from reference.numerics import Array

_LONGEST_LOOP = 4  # Times the examples'. Each turn costs as much as thousands of elements do.


@dataclass(frozen=True)
class Costs:
    """`steps` holds the elements of each input and each step at the examples' `own` sizes, and
    `powers` says for each axis how each of them grows with it. If they are `uneven`, they depend on
    values that are drawn, such as the lengths of sequences. The formula then often `loops` over an axis.
    """

    inputs: Sequence[Tensor]
    own: Sizes
    steps: Array
    powers: Mapping[str, Array]
    allowed: Allowed = field(default_factory=dict)
    uneven: bool = False
    loops: Sequence[str] = ()

    @staticmethod
    def of(formula: Formula, inputs: Sequence[Tensor], options: Options | None = None) -> "Costs":
        arrays, options = formula.arrays(), options or Options()
        own, steps = axis_sizes(inputs, [a.shape for a in arrays.values()]), _steps(formula, arrays)

        def steps_at(sizes: Sizes) -> Array:
            resized = {t.name: _repeated(arrays[t.name], t.at(sizes)) for t in inputs}
            try:
                return _steps(formula, options.draws.made(resized, sizes, 0))
            except Exception:
                return steps[:0]

        others = {axis: _another_length(options.sizes, axis, size) for axis, size in own.items()}
        grown = {axis: steps_at(own | {axis: n}) if n else steps[:0] for axis, n in others.items()}
        uneven = bool(options.draws.each) and not np.array_equal(steps_at(own), steps)

        def powers(axis: str) -> Array:
            # If it refuses that length or loops over the axis, assume the worst.
            if uneven or len(grown[axis]) != len(steps):
                return np.full(len(steps), 2)
            return (
                np.log(grown[axis] / steps) / np.log(others[axis] / max(own[axis], 0.5))
            ).round()

        every = {axis: powers(axis) for axis in own}
        loops = [axis for axis in own if uneven and len(grown[axis]) > 1.5 * len(steps)]
        return Costs(inputs, dict(sorted(own.items())), steps, every, options.sizes, uneven, loops)

    def largest(self, sizes: Sizes) -> float:
        """Of the steps that grow with an axis: no choice of sizes makes the others cheaper."""
        sizes = snapped(self.allowed, sizes)
        if any(sizes[axis] > _LONGEST_LOOP * self.own[axis] for axis in self.loops):
            return math.inf
        growth = (
            (max(sizes[a], 1) / max(size, 1)) ** self.powers[a] for a, size in self.own.items()
        )
        grows = np.any([*self.powers.values()], axis=0)
        # Short axes cannot be trusted to make up for a long one, where the growth was only assumed.
        squares = [n**2 for a, n in sizes.items() if self.uneven and n > self.own[a]]
        estimate = math.prod(growth, start=self.steps)
        return float(np.max(estimate, where=grows, initial=max(squares, default=0)))

    def within(self, sizes: Sizes, most: float, aligned: bool = False) -> dict[str, int]:
        """With the longest axes halved until no step has more elements than that, or none is long.

        An even length is halved exactly if it is to stay `aligned`, and else just misses a tile.
        """
        found = dict(sizes)
        while (
            found
            and self.largest(found) > most
            and found[longest := max(found, key=found.__getitem__)] > 2
        ):
            found[longest] = (found[longest] + 1) // 2 if aligned else found[longest] // 2 + 1
        return found


def _another_length(allowed: Allowed, axis: str, size: int) -> int:
    """0 if there is none."""
    near = (snapped(allowed, {axis: n})[axis] for n in (2 * size, size // 2))
    return next((n for n in near if n and n != size), 0)


def _repeated(array: Array, shape: Sequence[int]) -> Array:
    if not array.size:
        return np.zeros(shape, array.dtype)
    for axis, length in enumerate(shape):
        array = array.take(np.arange(length), axis, mode="wrap")
    return array


def _steps(formula: Formula, arrays: Mapping[str, Array]) -> Array:
    tensors = formula.tensors_like(arrays)
    with sdpa_kernel(SDPBackend.MATH), _Steps() as steps:
        formula.apply(formula.function, tensors)
    return np.maximum([*(array.size for array in arrays.values()), *steps.sizes], 1.0)


class _Steps(LightDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        result = op(*given, **(named or {}))
        self.sizes.append(sum(tensor.numel() for tensor in tensors_in(result)))
        return result
