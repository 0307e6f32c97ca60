"""Which inputs a kernel meets twice, and with what other contents their tensors are filled."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from conformance.core.case import Case
from conformance.inputs import around
from conformance.kernels.options import Options
from reference.numerics import Array

_FIRST_FEW, _THEN_EVERY = 4, 5
_MOST_KEPT = 4


@dataclass
class Repeats:
    """Every call may be dear, as under Triton's interpreter, so only some inputs get further ones."""

    _count: int = 0
    _earlier: dict[object, Case] = field(default_factory=dict)  # By their shapes.
    _refilled: set[frozenset[str]] = field(default_factory=set)  # The inputs that had a layout.

    def is_due(self) -> bool:
        self._count += 1
        return self._count <= _FIRST_FEW or self._count % _THEN_EVERY == 0

    def other_contents(self, case: Case, is_example: bool, options: Options) -> Iterator[Case]:
        """Choices of one further input, or none. An earlier one is valid whatever the caller draws."""
        shapes, laid = tuple(a.shape for a in case.inputs.values()), frozenset(case.layouts)
        earlier = self._earlier.get(shapes)
        if earlier is None and len(self._earlier) < _MOST_KEPT:
            self._earlier[shapes] = case
        if is_example and (case.size <= around.MOST_ELEMENTS or options.cases):
            yield from _around(case, options)
        elif earlier and laid not in self._refilled and "broadcast" not in case.layouts.values():
            self._refilled.add(laid)
            yield replace(earlier, layouts=case.layouts)


def _around(case: Case, options: Options) -> Iterator[Case]:
    if options.draws.reads_others:
        return
    kept = (*options.draws.names, *options.scratch)
    free = {
        name: array
        for name, array in case.inputs.items()
        if name not in kept and not _overlaps(array)
    }
    shapes, rng = {k: v.shape for k, v in free.items()}, np.random.default_rng(options.seed)
    for kind in ("normal values", "the examples' values"):
        drawn = around.drawn(rng, free, shapes, kind, apart=False)
        if any(drawn[name].tobytes() != free[name].tobytes() for name in free):
            yield from (case.with_inputs(**each) for each in around.repairs(drawn, free, {}))


def _overlaps(array: Array) -> bool:
    """As after `expand` or `unfold`. Its tensor cannot hold another value in each place."""
    span = array.itemsize
    for stride, size in sorted(zip(array.strides, array.shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += stride * (size - 1)
    return False
