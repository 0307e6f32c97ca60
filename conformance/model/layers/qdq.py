"""QDQ groups: a node between DequantizeLinear and QuantizeLinear, which a runtime fuses into one on codes.

Each group is a layer, and starts from the runtime's own codes, so that near ties do not multiply.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules.quantized.groups import ON_CODES, PRODUCTS
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from reference.numerics import Array

AROUND = QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
FOLDED_INTO_QUANTIZE = ("Relu", "Clip")
_FUSED = (
    "Conv", "ConvTranspose", "MatMul", "Gemm", "Add", "Sub", "Mul", "Concat", "Where", "Softmax",
    "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool", "MaxPool", "Resize", "Reshape",
    "Transpose", *FOLDED_INTO_QUANTIZE,
)  # fmt: skip


def _writer(graph: Graph, name: str, *kinds: str) -> onnx.NodeProto | None:
    node = graph.nodes[graph.writers[name]] if name in graph.writers else None
    return node if node is not None and node.op_type in kinds else None


def _only_reader(graph: Graph, name: str) -> onnx.NodeProto | None:
    readers = graph.readers.get(name, ())
    return graph.nodes[readers[0]] if len(readers) == 1 and name not in graph.outputs else None


def _is_read_only_by(graph: Graph, name: str, kind: str) -> bool:
    return (reader := _only_reader(graph, name)) is not None and reader.op_type == kind


def holds_codes(graph: Graph, name: str) -> bool:
    """Of a tensor that holds no ordinary reals: whether a quantized node gives or takes it."""
    near = [*graph.readers.get(name, ()), *([graph.writers[name]] if name in graph.writers else [])]
    return any(type_of(graph.nodes[at]) in ON_CODES for at in near)


def codes(graph: Graph) -> Iterator[str]:
    """An optimiser may rename them, so that they seem not to survive. It may really remove those of a
    tensor that is quantized twice in a row.
    """
    for node in (each for each in graph.nodes if each.op_type == QUANTIZE):
        reader = _only_reader(graph, node.output[0])
        is_first = reader is not None and _is_read_only_by(graph, reader.output[0], QUANTIZE)
        if not (_writer(graph, node.input[0], DEQUANTIZE) or (is_first and _is_pair(graph, node))):
            yield node.output[0]


def _is_pair(graph: Graph, quantize: onnx.NodeProto) -> bool:
    """Whether its codes are dequantized at once, for one node alone."""
    reader = _only_reader(graph, quantize.output[0])
    if reader is None or reader.op_type != DEQUANTIZE:
        return False
    return len(graph.readers.get(reader.output[0], ())) + (reader.output[0] in graph.outputs) == 1


def inside_groups(model: ModelWithInputs) -> set[str]:
    """The reals that a fusion of every group would remove. An optimiser also changes the weights of a
    group that it then leaves unfused.
    """
    graph, found = model.graph, set(operands_of_products(model.graph))
    for node in (each for each in graph.nodes if each.op_type == QUANTIZE):
        inner = [node.input[0]]
        if activation := _writer(graph, inner[0], *FOLDED_INTO_QUANTIZE):
            inner += [name for name in activation.input[:1] if not _writer(graph, name, DEQUANTIZE)]
        if not all(_writer(graph, name, *_FUSED) and _only_reader(graph, name) for name in inner):
            continue
        taken = [name for name in graph.reads[graph.writers[inner[-1]]] if model.is_real(name)]
        dequantized = [name for name in taken if _writer(graph, name, DEQUANTIZE)]
        if dequantized and all(name in dequantized or model.is_constant(name) for name in taken):
            found |= {*inner, *dequantized}
    return found


def operands_of_products(graph: Graph) -> Iterator[str]:
    """A product of codes may be fused, or have its bias rounded, whatever becomes of its result."""
    for node in (each for each in graph.nodes if each.op_type in PRODUCTS):
        if all(_writer(graph, name, DEQUANTIZE) for name in node.input[:2]):
            yield from node.input[:2]


def with_pairs_whole(
    model: ModelWithInputs, nodes: Sequence[onnx.NodeProto], seen: Collection[str], shared: bool
) -> list[onnx.NodeProto]:
    """Runtimes know a group by a QuantizeLinear that only its DequantizeLinear reads: onnxruntime fuses
    int8 on x86 only so. Where such codes are `seen`, each side gets a pair of its own, with exact steps
    between the two. OpenVINO also takes a pair whose reals are `shared` among several nodes.
    """
    graph, found = model.graph, list[onnx.NodeProto]()
    for node in nodes:
        is_writer = node.op_type == QUANTIZE
        if not (is_writer or node.op_type == DEQUANTIZE):
            found.append(node)
            continue
        ends = (node.output[0], node.input[0])
        name, real = ends if is_writer else ends[::-1]
        zero = _zero_point(graph, name, shared) if name in seen and real not in seen else None
        found += [node] if zero is None else (_written if is_writer else _read)(node, name, zero)
    return found


def _zero_point(graph: Graph, name: str, shared: bool) -> Array | None:
    """Of a pair of 8-bit codes that have a single one."""
    writer = _writer(graph, name, QUANTIZE)
    if writer is None or len(writer.input) < 3:
        return None
    if not (_is_read_only_by(graph, name, DEQUANTIZE) if shared else _is_pair(graph, writer)):
        return None
    zero = _constant(graph, writer.input[2])
    is_usual = zero is not None and zero.size == 1 and zero.dtype in (np.int8, np.uint8)
    return zero.reshape(()) if zero is not None and is_usual else None


def _constant(graph: Graph, name: str) -> Array | None:
    if node := _writer(graph, name, "Constant"):
        return numpy_helper.to_array(node.attribute[0].t)
    return graph.weight(name) if name in graph.weights else None


def _constants(prefix: str, zero: Array) -> tuple[list[onnx.NodeProto], list[str]]:
    """A scale of 1, and the zero point as a code and as a real."""
    values = {"one": np.float32(1), "zero": zero, "shift": zero.astype(np.float32)}
    nodes = [
        helper.make_node("Constant", [], [f"{prefix} {name}"], value=numpy_helper.from_array(value))
        for name, value in values.items()
    ]
    return nodes, [node.output[0] for node in nodes]


def _written(node: onnx.NodeProto, name: str, zero: Array) -> list[onnx.NodeProto]:
    own, prefix = onnx.NodeProto(), f"{name}, written,"
    own.CopyFrom(node)
    own.output[0], steps, reals = (f"{prefix} {each}" for each in ("codes", "steps", "reals"))
    constants, (one, point, shift) = _constants(prefix, zero)
    return [
        *constants,
        own,
        helper.make_node(DEQUANTIZE, [own.output[0], one, point], [steps]),
        helper.make_node("Add", [steps, shift], [reals]),
        helper.make_node("Cast", [reals], [name], to=helper.np_dtype_to_tensor_dtype(zero.dtype)),
    ]


def _read(node: onnx.NodeProto, name: str, zero: Array) -> list[onnx.NodeProto]:
    own, prefix = onnx.NodeProto(), f"{name}, read,"
    own.CopyFrom(node)
    own.input[0], steps, reals = (f"{prefix} {each}" for each in ("codes", "steps", "reals"))
    constants, (one, point, shift) = _constants(prefix, zero)
    return [
        *constants,
        helper.make_node("Cast", [name], [reals], to=onnx.TensorProto.FLOAT),
        helper.make_node("Sub", [reals, shift], [steps]),
        helper.make_node(QUANTIZE, [steps, one, point], [own.input[0]]),
        own,
    ]
