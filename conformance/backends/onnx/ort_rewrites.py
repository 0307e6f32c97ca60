"""onnxruntime's rewrites, by the names that its `disabled_optimizers` takes.

A session's log says which transformers it tries, and which change the graph. Two of them apply
small rules, which it does not name.
"""

import re
from collections.abc import Callable, Collection

from conformance.backends.onnx.switches import broad_last, logged_by, that_matter

# Starts a session that logs, without these rewrites.
Start = Callable[[Collection[str]], object]

RULES = (
    "DivMulFusion",
    "FuseReluClip",
    "GemmSumFusion",
    "GemmTransposeFusion",
    "NotWhereFusion",
    "ConvAddFusion",
    "ConvMulFusion",
    "ConvBNFusion",
    "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion",
    "LabelEncoderFusion",
    "ClipQuantRewrite",
    "ReluQuantRewrite",
    "NoopElimination",
    "PreShapeNodeElimination",
    "EliminateSlice",
    "UnsqueezeElimination",
    "EliminateDropout",
    "ExpandElimination",
    "CastElimination",
    "EliminateIdentity",
)
_OF_RULES = ("Level2_RuleBasedTransformer", "Level1_RuleBasedTransformer")
_BROAD = (
    "MatMulAddFusion",
    "QDQS8ToU8Transformer",
    "CommonSubexpressionElimination",
    "ConstantSharing",
    "ConstantFolding",
    *_OF_RULES,
)
_APPLIED = re.compile(r"GraphTransformer (\w+) modified: (\d)")


def tried(start: Start) -> list[str]:
    return broad_last([*RULES, *dict(_log(start, ()))], _BROAD)


def fired(start: Start) -> list[str]:
    def changes_without(off: Collection[str]) -> list[str]:
        return [name for name, modified in _log(start, off) if modified == "1"]

    transformers = [*dict.fromkeys(changes_without(()))]
    has_rules = any(name in transformers for name in _OF_RULES)
    rules = that_matter(RULES, changes_without) if has_rules else []
    # A later transformer often works on what an earlier one made.
    return broad_last([*reversed(transformers), *rules], _BROAD)


def _log(start: Start, off: Collection[str]) -> list[tuple[str, str]]:
    return _APPLIED.findall(logged_by(lambda: start(off)))
