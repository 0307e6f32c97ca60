"""TVM's Relax virtual machine, on an imported ONNX model."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conformance.backends import cache
from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, RunnerWithTraits, Traits, stage
from conformance.backends.tvm.compiled import (
    compiled,
    compiled_for_once,
    module_key,
    stored,
    target_of,
    to_tensor,
    tvm,
)
from reference.numerics import Array
from reports.format.graphs import GRAPH_OP


def load(blueprint: Blueprint, model: bytes) -> Runner:
    """A note in the cache says which library a model led to, which spares the next run its import."""
    if blueprint.op == GRAPH_OP:  # Each seed has graphs of its own, which would fill the cache.
        module, names = _imported(model)
        return runner(compiled_for_once(module, blueprint.tuned), names)
    digest = hashlib.sha256(model).hexdigest()
    note = cache.key(blueprint.key, digest, target_of(blueprint.tuned))
    key, *names = json.loads((blueprint.key and cache.read(note)) or '[""]')
    if not key or (library := stored(key)) is None:
        module, names = _imported(model)
        with stage("compile"):
            key = module_key(module, blueprint.tuned)
        library = compiled(module, blueprint.tuned, key)
        if blueprint.key:
            cache.write(note, json.dumps([key, *names]).encode())
    return RunnerWithTraits(runner(library, names), Traits(binary=repr([key, *names])))


def _imported(model: bytes) -> tuple[Any, list[str]]:
    """With the names of its inputs."""
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    proto = onnx.load_from_string(model)
    constants = {tensor.name for tensor in proto.graph.initializer}
    return from_onnx(proto), [each.name for each in proto.graph.input if each.name not in constants]


def runner(library: Any, names: Sequence[str]) -> Runner:
    # A pool would hand back the last case's output, which can hide an unwritten element.
    main = tvm.relax.VirtualMachine(library, tvm.cpu(), memory_cfg="naive")["main"]

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        return _arrays(main(*(to_tensor(arrays[name]) for name in names)))

    return run


def _arrays(result: Any) -> list[Array]:
    if isinstance(result, tvm.runtime.Tensor):
        # TVM's own copy takes longer than most kernels, but numpy's DLPack lacks some dtypes.
        is_plain = result.dtype in ("float16", "float32", "float64")
        return [np.from_dlpack(result).copy() if is_plain else result.numpy()]
    if isinstance(result, tvm.runtime.ShapeTuple):
        return [np.array(result, np.int64)]  # An empty one would be float64.
    if isinstance(result, int | float):
        return [np.array(result)]
    return [array for item in result for array in _arrays(item)]
