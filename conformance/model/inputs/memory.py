"""Refuses inputs on which a check cannot fit in memory, before any is taken."""

import contextlib
import math
import resource
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import psutil

from conformance.core.errors import UsageError
from conformance.frontends.onnx.protos import dtype_of
from conformance.model.graph.graph import Graph, axes_of, fixed_shape
from conformance.model.inputs.kinds import innermost, kind_of
from conformance.model.inputs.shapes import Shape
from conformance.workers.limits import GIGABYTE

# The least that judging takes for an element of a tensor: its value in float64, with its bounds.
_BYTES_TO_JUDGE = 32
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def types_that_fit(
    graph: Graph, shapes: Mapping[str, Shape], memory_limit: float
) -> dict[str, onnx.ValueInfoProto]:
    """What ONNX can tell of each tensor, where the inputs have these shapes. The limit is in GB."""
    inputs = {
        name: onnx.helper.make_tensor_value_info(
            name, innermost(graph.inputs[name]).type.tensor_type.elem_type, shape
        )
        for name, shape in shapes.items()
    }
    _check([*inputs.values()], 0, memory_limit)  # First, since inferring shapes takes memory too.
    types = graph.types(
        inputs.get(name, value) if kind_of(value.type) == "tensor" else value
        for name, value in graph.inputs.items()
    )
    varying = set(graph.inputs)
    for node, reads in zip(graph.nodes, graph.reads, strict=True):
        varying |= set() if varying.isdisjoint(reads) else set(node.output)
        names = (name for name in (*reads, *node.output) if name not in graph.weights)
        tensors = [types[name] for name in names if name in types]
        judged = max((_elements(each) for each in tensors if each.name in varying), default=0)
        _check(tensors, judged, memory_limit)
    return types


def check_fits(subject: str, needed: int) -> None:
    """`needed` is in bytes."""
    left, whose = min(_bytes_left())
    if needed > left:
        raise UsageError(
            f"{subject} is too large: it needs at least {needed / GIGABYTE:.3g} GB, "
            f"and {whose} leaves {max(left, 0) / GIGABYTE:.3g} GB"
        )


def _check(tensors: Sequence[onnx.ValueInfoProto], judged: int, memory_limit: float) -> None:
    """The `tensors` are held at once, and `judged` of their elements are judged."""
    held = sum(map(_bytes, tensors))
    if not held:
        return
    largest = max(tensors, key=_bytes)
    subject = f"{largest.name!r}, of the shape {axes_of(largest)},"
    check_fits(subject, held + judged * _BYTES_TO_JUDGE)
    if held > memory_limit * GIGABYTE:
        raise UsageError(
            f"{subject} is too large: the runtime needs at least {held / GIGABYTE:.3g} GB, "
            f"and --memory-limit is {memory_limit:g}"
        )


def _elements(tensor: onnx.ValueInfoProto) -> int:
    """None are counted where the shape is not known."""
    shape = fixed_shape(tensor)
    return 0 if shape is None else math.prod(shape)


def _bytes(tensor: onnx.ValueInfoProto) -> int:
    element = tensor.type.tensor_type.elem_type
    return _elements(tensor) * dtype_of(element).itemsize if element else 0


def _bytes_left() -> list[tuple[int, str]]:
    """The bytes that this process may still take, by each limit on it."""
    used = psutil.Process().memory_info()
    found = [(psutil.virtual_memory().total - used.rss, "this machine's memory")]
    for limit, taken, option in (
        (resource.RLIMIT_AS, used.vms, "-v"),
        (resource.RLIMIT_DATA, getattr(used, "data", 0), "-d"),
    ):
        if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            found.append((most - taken, f"the limit on this process (ulimit {option})"))
    with contextlib.suppress(OSError, ValueError):  # There is none, or it is "max".
        found.append((int(_CONTAINER_LIMIT.read_text()) - used.rss, "the container's memory"))
    return found
