"""Nodes that round nothing: they pick and rearrange reals, or work on whole numbers.

ONNX's own evaluator says where each element goes, for a value and for its errors alike.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from reference.bounds import Array
from reference.tracked.array import Tracked, joined

_OF_SHAPES = {"Constant", "ConstantOfShape", "Shape", "Size", "EyeLike"}
_MOVES = set(
    """
    Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Concat Split Slice Gather GatherElements
    GatherND Compress Where Trilu DepthToSpace SpaceToDepth ReverseSequence
    """.split()  # noqa: SIM905 (a list would take a line for each)
)
# These are exact on whole numbers. Products of matrices are left out, since quantized nodes may saturate.
_WHOLE = set(
    """
    Add Sub Mul Div Mod Neg Abs Sign Min Max Clip Pow Range CumSum ReduceSum ReduceProd ReduceMin ReduceMax
    ArgMax ArgMin Equal Less LessOrEqual Greater
    GreaterOrEqual And Or Xor Not NonZero Pad ScatterElements ScatterND CastLike
    BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitShift OneHot
    """.split()  # noqa: SIM905
)


def only_moves(node: onnx.NodeProto, takes_reals: bool) -> bool:
    kind, attrs = node.op_type, {each.name: each for each in node.attribute}
    if node.domain not in ("", "ai.onnx"):
        return False
    if kind in _OF_SHAPES or kind in _MOVES:
        return True
    if kind == "ScatterND" and ("reduction" not in attrs or attrs["reduction"].s == b"none"):
        return True
    if kind == "Dropout":  # Its third input may turn training on.
        return not any(node.input[2:])
    if kind == "Cast" and not takes_reals:
        return onnx.helper.tensor_dtype_to_np_dtype(attrs["to"].i).kind in "iub"
    return kind in _WHOLE and not takes_reals


def run(node: onnx.NodeProto, opset: int, inputs: Sequence[Array | None]) -> list[Array]:
    """By ONNX's own evaluator."""
    named = {name: each for name, each in zip(node.input, inputs, strict=True) if name}
    # Of a bare node, it would take the newest opset.
    ends = [[onnx.ValueInfoProto(name=n) for n in names if n] for names in (named, node.output)]
    body = onnx.GraphProto(node=[node], input=ends[0], output=ends[1])
    try:
        return [*map(np.asarray, ReferenceEvaluator(body, opsets={"": opset}).run(None, named))]
    except Exception as error:
        raise ValueError(f"ONNX's evaluator refuses it: {describe(error)}") from None


def moved(
    node: onnx.NodeProto, opset: int, inputs: Sequence[Tracked | Array | None]
) -> list[Tracked | Array]:
    parts = [each for each in inputs if isinstance(each, Tracked)]

    def with_reals(arrays: Sequence[Array]) -> list[Array]:
        left = map(np.asarray, arrays)
        return run(node, opset, [next(left) if isinstance(x, Tracked) else x for x in inputs])

    found = with_reals([each.value for each in parts])
    if node.op_type in _OF_SHAPES or not parts:
        return [*found]
    return [
        each
        if each.dtype.kind != "f"
        else joined(parts, lambda arrays, at=at: with_reals(arrays)[at])  # type: ignore[misc]
        for at, each in enumerate(found)
    ]


def describe(error: BaseException) -> str:
    return " ".join(str(error.__cause__ or error).split())[:200]
