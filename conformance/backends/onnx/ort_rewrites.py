"""onnxruntime's rewrites, by the names that its `disabled_optimizers` takes.

A session's log says which transformers it tries, and which change the graph. Two of them apply
small rules, which it does not name.
"""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Collection

from conformance.backends.onnx.switches import broad_last, that_matter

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
_STDERR = 2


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
    """It is written to the process's own stream. A session that fails has logged up to there."""
    with tempfile.TemporaryFile() as file:
        kept = os.dup(_STDERR)
        os.dup2(file.fileno(), _STDERR)
        try:
            with contextlib.suppress(Exception):
                start(off)
        finally:
            os.dup2(kept, _STDERR)
            os.close(kept)
        file.seek(0)
        return _APPLIED.findall(file.read().decode(errors="replace"))
