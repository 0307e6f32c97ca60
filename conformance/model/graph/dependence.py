"""Which decisions of an unrolled graph other inputs of the same shapes could change."""

from conformance.frontends.onnx.evaluation import unknown
from conformance.frontends.onnx.protos import subgraphs
from conformance.model.graph.graph import Graph
from conformance.model.graph.places import Passage

_OF_SHAPES = ("Shape", "Size", "SequenceLength")
# The values of these nodes' inputs, from this place on, decide the shapes of their outputs.
_SIZED_FROM = {
    **dict.fromkeys(
        ("NonZero", "Unique", "NonMaxSuppression", "Range", "ConstantOfShape", "AffineGrid"), 0
    ),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"), 0),
    **dict.fromkeys(("StringSplit", "StringNormalizer", "OptionalGetElement"), 0),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Slice", "Squeeze", "Unsqueeze", "Split"), 1),
    **dict.fromkeys(
        ("Compress", "TopK", "OneHot", "Pad", "CenterCropPad", "Resize", "Upsample"), 1
    ),
    **dict.fromkeys(("DFT", "STFT", "Col2Im", "MaxUnpool", "Reduce"), 1),
    **dict.fromkeys(("SplitToSequence", "SequenceAt", "SequenceErase", "SequenceInsert"), 1),
}


def open_passages(graph: Graph) -> set[Passage]:
    """Those whose own steps the inputs' values may change."""
    passages = graph.unrolling.passages
    giving = {name: each for each in passages for name in each.outputs}
    by_value, by_shape = set(graph.inputs), set[str]()  # The tensors whose values, and shapes, may.
    for node, reads in zip(graph.nodes, graph.reads, strict=True):
        first = _SIZED_FROM.get("Reduce" if node.op_type.startswith("Reduce") else node.op_type)
        sizing = [] if first is None else node.input[first:]
        if any(subgraphs(node)) or unknown(node, graph.opset):
            sizing = reads
        elif node.output and node.output[0] in giving:
            sizing = list(giving[node.output[0]].decisions)
        if not (by_value.isdisjoint(sizing) and by_shape.isdisjoint(reads)):
            by_shape.update(node.output)
            by_value.update(node.output)
        elif node.op_type not in _OF_SHAPES and not by_value.isdisjoint(reads):
            by_value.update(node.output)
    return {each for each in passages if not by_value.isdisjoint(each.decisions)}
