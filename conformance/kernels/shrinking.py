"""Makes a kernel's failing input smaller, and keeps it one that the kernel takes."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.core.op import Arguments, Axis, Sizes
from conformance.core.variant import Variant, axis_sizes
from conformance.kernels.drawing import Undrawn
from conformance.kernels.gradients import GradientFormula
from conformance.kernels.lengths import nearest, snapped
from conformance.kernels.trials import Trials
from conformance.search.shrink import shrunk
from reference.numerics import Array

_REDRAWS = 3


def shrink(trials: Trials, case: Case, still_fails: Callable[[Case], bool]) -> None:
    """The last case on which `still_fails` holds is the smallest.

    The shrinker cuts and rounds an outline of it, in which zeros stand for the inputs that are drawn.
    """
    variant = _variant(trials, case)
    shrinker = _Shrinker(trials, variant, still_fails, case, case.sizes(variant))
    blanks = {name: np.zeros_like(case.inputs[name]) for name in trials.options.draws.names}
    outline = replace(case.with_inputs(**blanks), op=replace(case.op, smaller=shrinker.cuts))
    shrunk(outline, variant, shrinker.fails, math.inf)


@dataclass
class _Shrinker:
    trials: Trials
    variant: Variant
    still_fails: Callable[[Case], bool]
    least: Case
    sizes: Sizes

    def fails(self, outline: Case) -> bool:
        sizes = outline.sizes(self.variant)
        if snapped(self.trials.options.sizes, sizes) != sizes:
            return False
        for inputs in self._filled_in(outline.inputs, sizes):
            case = replace(outline, op=self.least.op, inputs=inputs)
            if self.still_fails(case):
                self.least, self.sizes = case, sizes
                return True
        return False

    def cuts(self, given: Arguments) -> list[Arguments]:
        """To lengths that are allowed, which halving may miss."""
        tensors = self.variant.inputs
        sizes = axis_sizes(tensors, [given.inputs[t.name].shape for t in tensors])
        found = []
        for axis, lengths in self.trials.options.sizes.items():
            size = sizes[axis]
            before = lengths[max(lengths.index(size) - 1, 0)]
            shorter = {nearest(lengths, n or 1) for n in (1, size // 2, 3 * size // 4, before)}
            for length in sorted(n for n in shorter if 0 < n < size):
                for part in (slice(length), slice(-length, None)):
                    cut = {t.name: _cut(given.inputs[t.name], t.axes, axis, part) for t in tensors}
                    found.append(given.with_inputs(**cut))
        return found

    def _filled_in(self, inputs: Mapping[str, Array], sizes: Sizes) -> Iterator[dict[str, Array]]:
        draws, formula = self.trials.options.draws, self.trials.formula
        if sizes == self.sizes and not draws.reads_others:
            kept = [*draws.names, *_of_other_shapes(inputs, self.least.inputs)]
            yield {**inputs, **{name: self.least.inputs[name] for name in kept}}
            return
        seed = draws.seed_of(self.least.inputs)
        for turn in range(_REDRAWS if draws.each else 1):
            try:
                made = draws.made(inputs, sizes, seed + turn)
                yield formula.fitted(made) if isinstance(formula, GradientFormula) else made
            except Undrawn:
                continue


def _of_other_shapes(inputs: Mapping[str, Array], others: Mapping[str, Array]) -> list[str]:
    return [name for name, array in inputs.items() if array.shape != others[name].shape]


def _cut(array: Array, axes: tuple[Axis, ...], axis: str, part: slice) -> Array:
    return np.asarray(array[tuple(part if each == axis else slice(None) for each in axes)])


def _variant(trials: Trials, case: Case) -> Variant:
    """A drawn input or a cotangent may have any length on an axis, which then has no name."""
    variant, tensors = trials.example.variant(), []
    sizes: dict[str, int] = {}
    for tensor in variant.inputs:
        shape = case.inputs[tensor.name].shape
        pairs = zip(tensor.axes if len(tensor.axes) == len(shape) else shape, shape, strict=True)
        axes = [a if isinstance(a, str) and sizes.setdefault(a, n) == n else n for a, n in pairs]
        tensors.append(replace(tensor, axes=tuple(axes)))
    return replace(variant, inputs=tuple(tensors))
