"""How large a formula's steps grow with its axes. Counted and not timed, so that a seed fixes the cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.nn.attention import SDPBackend, sdpa_kernel

from conformance.core.op import Sizes
from conformance.core.variant import Tensor, axis_sizes
from conformance.frontends.aten.modes import LightDispatchMode
from conformance.frontends.aten.tensors import tensors_in
from conformance.kernels.formula import Formula
from reference.numerics import Array


@dataclass(frozen=True)
class Costs:
    """`steps` holds the elements of each input and each step at the examples' `own` sizes, and
    `powers` says for each axis how each of them grows with it.
    """

    inputs: Sequence[Tensor]
    own: Sizes
    steps: Array
    powers: Mapping[str, Array]

    @staticmethod
    def of(formula: Formula, inputs: Sequence[Tensor]) -> "Costs":
        arrays = formula.arrays()
        own, steps = axis_sizes(inputs, [a.shape for a in arrays.values()]), _steps(formula, arrays)

        def powers(axis: str) -> Array:
            doubled = {
                t.name: np.tile(arrays[t.name], [1 + (a == axis) for a in t.axes]) for t in inputs
            }
            try:
                grown = _steps(formula, doubled)
            except Exception:
                grown = steps[:0]
            # If it refuses that length or loops over the axis, assume the worst.
            return (
                np.log2(grown / steps).round()
                if len(grown) == len(steps)
                else np.full(len(steps), 2)
            )

        return Costs(inputs, dict(sorted(own.items())), steps, {axis: powers(axis) for axis in own})

    def largest(self, sizes: Sizes) -> float:
        """Of the steps that grow with an axis: no choice of sizes makes the others cheaper."""
        growth = (
            (max(sizes[a], 1) / max(size, 1)) ** self.powers[a] for a, size in self.own.items()
        )
        grows = np.any([*self.powers.values()], axis=0)
        return float(np.max(math.prod(growth, start=self.steps), where=grows, initial=0))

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
