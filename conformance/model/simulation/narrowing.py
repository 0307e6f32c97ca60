"""The exact model, with each tensor rounded as a device would hold it, and what leaves the range.

A tensor that the file has in 16 bits is rounded to them, and so is one in float32 if the model is to be
converted. Each node rounds its inputs and its outputs, and is exact in between.
A constant is cut to the dtype's range, as onnxruntime's converter cuts it.
Near a tie any rounding gives the next code, which says nothing of the dtype. So that is no change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.values import is_narrow
from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules.quantized.groups import ON_CODES
from conformance.model.graph.places import Address
from conformance.model.layers.survey import Survey
from conformance.model.simulation.element_sizes import masked
from reference.numerics import FORMATS, Array
from reports.format.layers import Loss

SIMULATED = ("float16", "bfloat16")
CONSTANTS = ("Constant", "ConstantOfShape")
Walk = Iterator[tuple[int, dict[str, Array]]]


@dataclass(frozen=True)
class Narrowing:
    """If it `converts`, float32 tensors become `dtype` too."""

    survey: Survey
    dtype: str
    converts: bool

    @cached_property
    def first_runs(self) -> list[int]:
        """For each node, where it first ran. That is an earlier place only in a loop."""
        places, first = self.survey.model.graph.unrolling.places, dict[Address, int]()
        return [first.setdefault(place.address, at) for at, place in enumerate(places)]

    def walk(self) -> Walk:
        graph = self.survey.model.graph

        def reading(at: int, name: str, array: Array) -> Array:
            if name in graph.writers or (name in graph.weights and not self.converts):
                return array
            return self.narrowed(name, array, is_constant=name in graph.weights)

        for at, outputs in self.survey.walk(reading):
            is_constant = graph.nodes[at].op_type in CONSTANTS
            outputs |= {n: self.narrowed(n, a, is_constant) for n, a in outputs.items()}
            ties = outputs.keys() & self._codes.keys()
            outputs |= {name: _but_for_ties(outputs[name], self._codes[name]) for name in ties}
            yield at, outputs

    @cached_property
    def _codes(self) -> dict[str, Array]:
        """Those that the exact model's quantized nodes give."""
        nodes = self.survey.model.graph.nodes
        if not (own := {at for at, node in enumerate(nodes) if type_of(node) in ON_CODES}):
            return {}
        given = (
            pair for at, outputs in self.survey.walk() if at in own for pair in outputs.items()
        )
        return {n: a for n, a in given if a.itemsize == 1 or a.dtype in (np.int16, np.uint16)}

    def narrowed(self, name: str, array: Array, is_constant: bool = False) -> Array:
        if not (dtype := self._dtype_for(name, array)):
            return array
        form = FORMATS[dtype]
        if is_constant and array.size and not np.abs(array).max() <= form.largest:
            array = np.where(np.isinf(array), array, array.clip(-form.largest, form.largest))
        found = rounded(array, dtype)
        if is_constant and (lost := (found == 0) & (array != 0)).any():
            found = np.where(lost, rounded(np.sign(array) * form.tiny, dtype), found)
        return found

    def _dtype_for(self, name: str, array: Array) -> str:
        return (
            self.narrow_dtype(name) if is_float(array.dtype) and not is_narrow(array.dtype) else ""
        )

    def narrow_dtype(self, name: str) -> str:
        """Empty if the tensor stays as it is."""
        own = self.survey.dtype(name)
        if self.converts and own == "float32":
            return self.dtype
        return own if own in SIMULATED else ""

    @np.errstate(all="ignore")
    def traced(self) -> tuple[list[Loss], list[str]]:
        """What leaves the range, and the constants that are cut."""
        model, clamped = self.survey.model, list[str]()
        graph = model.graph
        lost = set[tuple[int, int]]()  # Of a loop's tensors, only the first counts.
        masks = {name for name, array in model.inputs.items() if self._holds_mask(array)}
        losses = [x for n, a in model.inputs.items() for x in self._loss(n, "", a, n in masks)]
        for name in graph.weights:
            clamped += [name] * self._is_cut(name, weight := graph.weight(name))
            masks |= {name} if self._holds_mask(weight) else set()
        for at, true in self.survey.walk():
            node = graph.nodes[at]
            for count, (name, array) in enumerate(true.items()):
                is_masked = node.op_type in CONSTANTS or not masks.isdisjoint(graph.reads[at])
                masks |= {name} if is_masked and self._holds_mask(array) else set()
                if node.op_type in CONSTANTS:
                    clamped += [name] * self._is_cut(name, array)
                elif not graph.place(at).is_link and (self.first_runs[at], count) not in lost:
                    losses += (own := self._loss(name, node.name, array, name in masks))
                    lost |= {(self.first_runs[at], count)} if own else set()
        return losses, clamped

    def _holds_mask(self, array: Array) -> bool:
        return is_float(array.dtype) and bool((array < masked(FORMATS[self.dtype])).any())

    def _is_cut(self, name: str, array: Array) -> bool:
        return any(loss.kind == "overflows" for loss in self._loss(name, "", array))

    def _loss(self, name: str, node: str, array: Array, has_mask: bool = False) -> list[Loss]:
        """It vanishes if even its largest value is subnormal."""
        if not (dtype := self._dtype_for(name, array)):
            return []
        form, values = FORMATS[dtype], widened(array)
        finite = np.isfinite(values)
        largest = float(np.abs(values).max(where=finite, initial=0))
        if largest > form.largest:
            is_mask = has_mask and bool(values.max(where=finite, initial=0) <= form.largest)
            return [Loss(name, node, "overflows", largest, is_mask)]
        return [Loss(name, node, "vanishes", largest)] if 0 < largest < form.smallest_normal else []


def _but_for_ties(codes: Array, true: Array) -> Array:
    """The true code wherever one lies next to it. Narrow reals do so if their bits do."""
    if codes.shape != true.shape:
        return codes
    first, second = (
        (each.view(np.uint8) if "float" in each.dtype.name else each).astype(np.int32)
        for each in (codes, true)
    )
    return np.where(np.abs(first - second) <= 1, true, codes)
