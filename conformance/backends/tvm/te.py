"""TVM kernels from tensor expressions, called on output buffers that are poisoned first."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.tvm.compiled import library_of, to_tensor, tvm
from conformance.core.dtypes import numpy_dtype
from conformance.core.outcome import POISON
from conformance.core.variant import axis_names, axis_sizes
from conformance.ops.forms.te_expressions import Prefix
from reference.numerics import Array

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "Max": max,
    "Min": min,
    "FloorMod": operator.mod,
    **{name: getattr(operator, name.lower()) for name in ("EQ", "NE", "GE", "GT", "LE", "LT")},
}


def load(blueprint: Blueprint, model: None) -> Runner:
    inputs = _placeholders(blueprint)
    result = blueprint.form()(**inputs)
    outputs = _outputs(result)
    tensors = [*inputs.values(), *outputs]
    library = library_of(
        blueprint, lambda: tvm.IRModule({"main": tvm.te.create_prim_func(tensors)})
    )
    main = library["main"]
    dtypes = [numpy_dtype(str(output.dtype)) for output in outputs]

    @functools.lru_cache(maxsize=256)
    def output_shapes(*shapes: tuple[int, ...]) -> list[list[int]]:
        bound = axis_sizes(blueprint.inputs, shapes)
        return [[_evaluated(size, bound) for size in output.shape] for output in outputs]

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        shapes = output_shapes(*(arrays[name].shape for name in inputs))
        buffers = [to_tensor(_poisoned(*pair)) for pair in zip(shapes, dtypes, strict=True)]
        main(*(to_tensor(arrays[name]) for name in inputs), *buffers)
        return _trimmed(result, [buffer.numpy() for buffer in buffers])

    return run


def _outputs(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


def _trimmed(result: Any, found: list[Array]) -> list[Array]:
    return [found[0][: found[1].item()]] if isinstance(result, Prefix) else found


def _placeholders(blueprint: Blueprint) -> dict[str, Any]:
    sizes = {name: tvm.te.var(name, "int64") for name in axis_names(blueprint.inputs)}
    return {
        tensor.name: tvm.te.placeholder(
            [sizes[a] if isinstance(a, str) else tvm.tirx.const(a, "int64") for a in tensor.axes],
            tensor.dtype,
            tensor.name,
        )
        for tensor in blueprint.inputs
    }


def _evaluated(size: Any, bound: Mapping[str, int]) -> int:
    """An output's size, from the sizes of the inputs' axes."""
    kind = type(size).__name__
    if kind in _ARITHMETIC:
        return _ARITHMETIC[kind](_evaluated(size.a, bound), _evaluated(size.b, bound))
    if kind == "Call":  # An if_then_else, as in a pool's ceil_mode.
        return _evaluated(size.args[1 if _evaluated(size.args[0], bound) else 2], bound)
    if kind == "Cast":
        return _evaluated(size.value, bound)
    return bound[size.name] if kind.endswith("Var") else int(size)


def _poisoned(shape: list[int], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, np.full(dtype.itemsize, POISON, np.uint8).view(dtype)[0])
