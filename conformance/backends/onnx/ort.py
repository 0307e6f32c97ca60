"""onnxruntime, on one provider with its default graph optimisations."""

import contextlib
import ctypes
import functools
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.

import onnxruntime

from conformance.backends.onnx import ort_rewrites
from conformance.backends.program import Blueprint
from conformance.backends.stages import Runner, RunnerWithTraits, Traits
from conformance.core.opsets import HOME_OPSET
from conformance.core.outcome import Declined
from conformance.core.values import as_array, as_value, is_narrow
from reference.numerics import Array
from reports.format.setup import CPU_PROVIDER, ON_CPU, Setup

_IN_FLOAT32 = "InsertedPrecisionFreeCast_"  # Before the name of a float16 tensor that it widens.
_BFLOAT16 = 16  # ONNX's number for the element type.
# In the names of its types:
_NARROW = re.compile(r"float[468]e|int[24]\b")
_BOXED = re.compile("seq|map|optional")
_MIXED = "its Python API takes no strings, sequences or maps beside types that numpy lacks"


def load(blueprint: Blueprint, model: bytes) -> Runner:
    session = _session(model, blueprint.setup, blueprint.optimised, blueprint.switched_off)
    names = [value.name for value in session.get_inputs()]
    types = " ".join(value.type for value in session.get_inputs() + session.get_outputs())
    wraps = "bfloat16" in types or _NARROW.search(types)
    plain = not (wraps or _BOXED.search(types))

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        feed = {name: np.asarray(arrays[name], order="C") for name in names}
        if plain:
            return session.run(None, feed)
        if not wraps:
            return [*map(as_array, session.run(None, {n: as_value(a) for n, a in feed.items()}))]
        wrapped = {name: _handed(array) for name, array in feed.items()}
        return [_taken(value) for value in session.run_with_ort_values(None, wrapped)]

    return run if blueprint.setup.is_cpu else _placed(run, session, blueprint.setup.provider)


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    return ort_rewrites.fired(functools.partial(_logged_session, model, blueprint.setup))


def rewrites() -> list[str]:
    return ort_rewrites.tried(functools.partial(_logged_session, _probe(HOME_OPSET), ON_CPU))


def providers() -> list[str]:
    return onnxruntime.get_available_providers()


def try_provider(setup: Setup) -> None:
    """One that lacks its libraries is only logged, and its session then runs on the CPU."""
    session = _session(_probe(HOME_OPSET), setup)
    if setup.provider not in session.get_providers():
        raise RuntimeError("onnxruntime leaves it out of a session, as when it lacks a library")
    if not (setup.is_cpu or hasattr(session, "get_provider_graph_assignment_info")):
        raise RuntimeError("onnxruntime says only from 1.24 on which provider runs a node")


def newest_opset() -> int:
    """The newest opset at which this runtime loads a model."""
    from onnx import defs

    for opset in range(defs.onnx_opset_version(), 9, -1):
        with contextlib.suppress(Exception):
            _session(_probe(opset), ON_CPU)
            return opset
    return 9


def survivors(model: bytes | str, setup: Setup) -> set[str]:
    """The tensors that its fusions leave. The last level renames each of an image model's, for the
    layout, so it is left out. A model may also be a file.
    """
    import onnx

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "data"
    )
    with tempfile.TemporaryDirectory(prefix="opconform-") as folder:
        options.optimized_model_filepath = file = os.path.join(folder, "optimised.onnx")
        onnxruntime.InferenceSession(model, options, providers=_providers(setup))
        nodes = onnx.load(file, load_external_data=False).graph.node
    return {name.removeprefix(_IN_FLOAT32) for name in _outputs(nodes)}


def _outputs(nodes: Iterable[Any]) -> Iterator[str]:
    """Those inside subgraphs too."""
    for node in nodes:
        yield from node.output
        for attribute in node.attribute:
            yield from _outputs(attribute.g.node)


def _probe(opset: int) -> bytes:
    from onnx import helper

    x, y = (helper.make_tensor_value_info(name, 1, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", [x], [y])
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=8).SerializeToString()


def _placed(run: Runner, session: Any, provider: str) -> RunnerWithTraits:
    """Where the provider runs no node at all, a result would only be the CPU's."""
    parts = session.get_provider_graph_assignment_info()
    left = [part for part in parts if part.ep_name == CPU_PROVIDER]
    nodes = tuple(sorted({node.op_type for part in left for node in part.get_nodes()}))

    def decline(arrays: Mapping[str, Array]) -> list[Array]:
        raise Declined(f"{provider} takes no node, and leaves {', '.join(nodes)} to {CPU_PROVIDER}")

    return RunnerWithTraits(
        decline if left and len(left) == len(parts) else run, Traits(on_cpu=nodes)
    )


def _providers(setup: Setup) -> list[tuple[str, dict[str, str]]]:
    """As a session takes them. What they need of this process is done first."""
    os.environ.update(setup.provider_environment)
    if setup.is_on_cuda:
        _load_cuda()
    return [(setup.provider, setup.provider_options)]


@functools.cache
def _load_cuda() -> None:
    """pip installs CUDA and cuDNN where the loader does not look."""
    onnxruntime.preload_dlls()


def _logged_session(model: bytes, setup: Setup, off: Collection[str]) -> Any:
    return _session(model, setup, off=off, severity=1)


def _session(
    model: bytes, setup: Setup, optimised: bool = True, off: Collection[str] = (), severity: int = 4
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = severity
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # An arena would hand back the last case's output, which can hide an unwritten element.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry(
        "session.record_ep_graph_assignment_info", str(int(not setup.is_cpu))
    )
    # With its fallback, it would answer a provider's error by starting again on the CPU.
    return onnxruntime.InferenceSession(
        model, options, _providers(setup), enable_fallback=False, disabled_optimizers=set(off)
    )


def _to_value(array: Array) -> Any:
    if array.dtype == ml_dtypes.bfloat16:
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(
            array.view(np.uint16), _BFLOAT16
        )
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _to_array(value: Any) -> Array:
    if value.element_type() != _BFLOAT16:
        return value.numpy()
    return np.frombuffer(_bytes(value), ml_dtypes.bfloat16).reshape(value.shape())


def _bytes(value: Any) -> bytes:
    size = value.tensor_size_in_bytes()
    return ctypes.string_at(value.data_ptr(), size) if size else b""


def _handed(array: Array) -> Any:
    """ONNX's bytes are onnxruntime's too, with elements of less than a byte packed."""
    if array.dtype.hasobject:
        raise Declined(_MIXED)
    if not is_narrow(array.dtype):
        return _to_value(array)
    from onnx import numpy_helper

    tensor = numpy_helper.from_array(array)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    if tensor.raw_data:
        ctypes.memmove(value.data_ptr(), tensor.raw_data, value.tensor_size_in_bytes())
    return value


def _taken(value: Any) -> Array:
    if not value.is_tensor():
        raise Declined(_MIXED)
    if not _NARROW.search(value.data_type()):
        return _to_array(value)
    from onnx import TensorProto, numpy_helper

    tensor = TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=_bytes(value))
    return numpy_helper.to_array(tensor)
