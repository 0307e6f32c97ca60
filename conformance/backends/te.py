"""TVM kernels from tensor expressions, called on output buffers that are poisoned first."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from conformance import forms
from conformance.backends.compiled import compiled, to_tensor, tvm
from conformance.backends.stages import POISON, Runner, stage
from conformance.dtypes import numpy_dtype
from conformance.forms.te._expressions import Prefix
from conformance.program import Program, Variant
from reference.precision import Array

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "Max": max,
    "Min": min,
}


def load(program: Program, model: None) -> Runner:
    variant = program.variant
    with stage("load"):
        inputs = _placeholders(variant)
        result = forms.find("te", variant.op)(**variant.arguments(inputs))
        if isinstance(result, Prefix):
            outputs = [result.values, result.count]
        else:
            outputs = list(result) if isinstance(result, tuple) else [result]
        function = tvm.te.create_prim_func([*inputs.values(), *outputs])
    main = compiled(tvm.IRModule({"main": function}))["main"]
    dtypes = [numpy_dtype(str(output.dtype)) for output in outputs]

    @functools.lru_cache(maxsize=256)
    def output_shapes(*shapes: tuple[int, ...]) -> list[list[int]]:
        bound = {
            axis: size
            for tensor, shape in zip(variant.inputs, shapes, strict=True)
            for axis, size in zip(variant.axes(tensor), shape, strict=True)
            if isinstance(axis, str)
        }
        return [[_evaluated(size, bound) for size in output.shape] for output in outputs]

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        shapes = output_shapes(*(arrays[name].shape for name in inputs))
        buffers = [to_tensor(_poisoned(*pair)) for pair in zip(shapes, dtypes, strict=True)]
        main(*(to_tensor(arrays[name]) for name in inputs), *buffers)
        found = [buffer.numpy() for buffer in buffers]
        return [found[0][: found[1].item()]] if isinstance(result, Prefix) else found

    return run


def _placeholders(variant: Variant) -> dict[str, Any]:
    names = dict.fromkeys(a for t in variant.inputs for a in variant.axes(t) if isinstance(a, str))
    sizes = {name: tvm.te.var(name, "int64") for name in names}
    return {
        tensor.name: tvm.te.placeholder(
            [
                sizes[a] if isinstance(a, str) else tvm.tirx.const(a, "int64")
                for a in variant.axes(tensor)
            ],
            tensor.dtype,
            tensor.name,
        )
        for tensor in variant.inputs
    }


def _evaluated(size: Any, bound: Mapping[str, int]) -> int:
    """An output's size, from the sizes of the inputs' axes."""
    kind = type(size).__name__
    if kind in _ARITHMETIC:
        return _ARITHMETIC[kind](_evaluated(size.a, bound), _evaluated(size.b, bound))
    if kind == "Cast":
        return _evaluated(size.value, bound)
    return bound[size.name] if kind.endswith("Var") else int(size)


def _poisoned(shape: list[int], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, np.full(dtype.itemsize, POISON, np.uint8).view(dtype)[0])
