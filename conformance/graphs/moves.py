"""Nodes that round nothing: they pick and rearrange reals, or work on whole numbers.

ONNX's own evaluator says where each element goes, for a value and for its errors alike.
"""

from collections.abc import Mapping, Sequence
from typing import Any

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


def only_moves(
    kind: str, attrs: Mapping[str, Any], inputs: Sequence[Tracked | Array | None]
) -> bool:
    if (
        kind in _OF_SHAPES
        or kind in _MOVES
        or (kind == "ScatterND" and attrs.get("reduction", "none") == "none")
    ):
        return True
    if any(isinstance(each, Tracked) for each in inputs):
        return False
    if kind == "Cast":
        return onnx.helper.tensor_dtype_to_np_dtype(attrs["to"]).kind in "iub"
    return kind in _WHOLE


def moved(
    proto: onnx.NodeProto, opset: int, inputs: Sequence[Tracked | Array | None]
) -> list[Tracked | Array]:
    evaluator = ReferenceEvaluator(proto, opsets={"": opset})
    named = {name: each for name, each in zip(proto.input, inputs, strict=True) if name}
    reals = {name: each for name, each in named.items() if isinstance(each, Tracked)}

    def run(arrays: Sequence[Array]) -> list[Array]:
        try:
            return [
                np.asarray(each)
                for each in evaluator.run(
                    None, named | dict(zip(reals, map(np.asarray, arrays), strict=True))
                )
            ]
        except Exception as error:
            raise ValueError(f"ONNX's evaluator refuses it: {error}") from None

    found = run([each.value for each in reals.values()])
    if proto.op_type in _OF_SHAPES or not reals:
        return [*found]
    parts = list(reals.values())
    if all(part.is_exact for part in parts):
        return [Tracked(each, parts[0].p) for each in found]
    return [joined(parts, lambda arrays, at=at: run(arrays)[at]) for at in range(len(found))]  # type: ignore[misc]
