"""TVM's Relax virtual machine, on an imported ONNX model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner
from conformance.backends.tvm.compiled import compiled, to_tensor, tvm
from reference.bounds import Array


def load(blueprint: Blueprint, model: bytes) -> Runner:
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    proto = onnx.load_from_string(model)
    module = from_onnx(proto)
    constants = {tensor.name for tensor in proto.graph.initializer}
    names = [value.name for value in proto.graph.input if value.name not in constants]
    return runner(compiled(module, blueprint.tuned), names)


def runner(library: Any, names: Sequence[str]) -> Runner:
    # A pool would hand back the last case's output, which can hide an unwritten element.
    main = tvm.relax.VirtualMachine(library, tvm.cpu(), memory_cfg="naive")["main"]

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        return _arrays(main(*(to_tensor(arrays[name]) for name in names)))

    return run


def _arrays(result: Any) -> list[Array]:
    if isinstance(result, tvm.runtime.Tensor):
        return [result.numpy()]
    if isinstance(result, int | float | tvm.runtime.ShapeTuple):
        return [np.array(result)]
    return [array for item in result for array in _arrays(item)]
