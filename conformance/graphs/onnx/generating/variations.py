"""Near misses of a given graph."""

from dataclasses import replace

import numpy as np

from conformance.core.dtypes import FLOATS, INDICES, rounded, widened
from conformance.core.graph_case import GraphCase
from conformance.graphs.onnx.generating.builder import Builder, Tensor, require
from conformance.graphs.onnx.generating.finishing import finished, share
from conformance.graphs.onnx.generating.mutations import BROADCASTING, mutating
from conformance.graphs.trials import Expectation, Wanted
from reference.numerics import Array

_OTHER_DTYPES = ("int64", "int32", "float16", "float64", "float32")


def varied(case: GraphCase, seed: int, wanted: Wanted) -> Expectation | None:
    """With one node changed, and perhaps other values, uses, dtypes or opset. None if that is not valid."""
    g = Builder(seed, case.opset, wanted.precision, needs_kernels=False)
    if g.chance(0.1):
        g = Builder(seed + 1, g.pick(*wanted.opsets), wanted.precision, needs_kernels=False)
    dtype = g.pick(*(wanted.dtypes or _OTHER_DTYPES)) if g.chance(0.15) else case.dtype
    case = _with_another_sign(g, case) if g.chance(0.15) else case
    with np.errstate(all="ignore"), g.attempt():
        tensors = {
            name: g.constant(_as(a, case.dtype, dtype)) for name, a in case.constants.items()
        }
        for name, array in case.inputs.items():
            own = _as(array, case.dtype, dtype)
            is_data = (
                array.dtype.name == case.dtype and _takes_any_value(case, name) and g.chance(0.6)
            )
            tensors[name] = g.input(g.data(own.shape, dtype) if is_data else own)
        with mutating(g, g.random.randrange(len(case.nodes)) if g.chance(0.8) else None):
            _rebuild(g, case, tensors)
        g.expose(*(tensors[name] for name in case.outputs))
        if len(g.nodes) == 1:
            g.node("Identity", tensors[case.outputs[0]])
        share(g)
        g.wants_dynamic_axes = g.chance(0.2)
        return finished(g, wanted.precision)
    return None


def _rebuild(g: Builder, case: GraphCase, tensors: dict[str, Tensor]) -> None:
    for node in case.nodes:
        operands = {at: tensors[name] for at, name in enumerate(node.inputs) if name}
        require(operands)
        first = g.add(node.kind, {**operands, **node.attrs, "outputs": len(node.outputs)})
        tensors |= {
            own: g.tensors[new] for own, new in zip(node.outputs, first.outputs, strict=True)
        }


def _with_another_sign(g: Builder, case: GraphCase) -> GraphCase:
    """That is what rewrites forget most often."""
    signed = (n for n, a in case.constants.items() if a.dtype.name in (*FLOATS, *INDICES))
    if not (names := [name for name in signed if _takes_any_value(case, name)]):
        return case
    name = g.pick(*names)
    return replace(case, constants={**case.constants, name: np.asarray(-case.constants[name])})


def _takes_any_value(case: GraphCase, name: str) -> bool:
    """A later operand may be a scale or an index."""
    return all(name not in node.inputs[1:] or node.kind in BROADCASTING for node in case.nodes)


def _as(array: Array, old: str, new: str) -> Array:
    """Whole numbers may be shapes and axes, so they keep their dtype."""
    if array.dtype.name != old or old == new:
        return array
    require(old in FLOATS and np.isfinite(values := widened(array)).all())
    return rounded(values if new in FLOATS else np.sign(values) * np.ceil(np.abs(values)), new)
