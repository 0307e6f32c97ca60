"""For each kind of node, random settings that suit a given first operand."""

from typing import Any

from conformance.graphs.onnx.generating.builder import Builder, Settings, Tensor, require
from conformance.graphs.onnx.generating.recipes import elementwise, layers, moves, quantized

RECIPES = elementwise.RECIPES | moves.RECIPES | layers.RECIPES | quantized.RECIPES
# These come up more often, as they do in models and in optimisers' rules.
_COMMON = """Add Sub Mul Div Add Mul Relu Clip Neg Cast Transpose Reshape Unsqueeze Squeeze Concat Slice
Gather Expand Where MatMul Identity Max Min ReduceSum ReduceMean Softmax Pad Conv"""
_KINDS = (*RECIPES, *_COMMON.split() * 3)


def settings_for(g: Builder, kind: str, x: Tensor) -> Settings:
    """Without those that the opset lacks."""
    signature = g.signature(kind)
    known = {*signature.attributes, *signature.places, "outputs", "constant_value"}
    drawn = RECIPES[kind](g, x) if kind in RECIPES else {}
    return {0: x} | {
        key: each for key, each in drawn.items() if key in known or isinstance(key, int)
    }


def op(g: Builder, kind: str, x: Tensor, *operands: Any, **named: Any) -> Tensor:
    """A node on `x`, with what is not stated drawn at random."""
    stated: Settings = {**dict(enumerate(operands, 1)), **named}
    return g.add(kind, settings_for(g, kind, x) | stated)


def any_op(g: Builder, x: Tensor) -> Tensor:
    """Some node on `x` whose result is alive."""
    for kind in g.random.sample(_KINDS, 40):
        if g.offers(kind, x.dtype, int(kind == "Where")):
            with g.attempt():
                found = op(g, kind, x)
                require(found.is_finite and (x.is_flat or not found.is_flat))
                return found
    return g.node("Identity", x)
