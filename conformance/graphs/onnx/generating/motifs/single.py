"""Each kind of node by itself: on an input, and on constants, where an optimiser computes it."""

from collections.abc import Callable

from conformance.core.dtypes import BOOLEAN, rounded, widened
from conformance.graphs.onnx.generating.builder import Builder, Rejected, Tensor, require
from conformance.graphs.onnx.generating.notation import NUMBERS, motifs
from conformance.graphs.onnx.generating.recipes import RECIPES, op
from reference.numerics import Array

# Where numpy's function of that name, or its defaults, differ from ONNX's.
_EASILY_MISFOLDED = """Div Mod Pow Round Cast Cast Sign Clip Max Min Mean Sub Where Less Transpose Reshape
Flatten Squeeze Unsqueeze Expand Tile Slice Gather Concat Pad Split ReduceSum ReduceMean ReduceMax
ArgMax CumSum Softmax Gemm Trilu LeakyRelu"""
_DOMAINS: dict[str, Callable[[Array], Array]] = {
    **dict.fromkeys(("Log", "Sqrt", "Reciprocal", "Acosh", "ReduceLogSum"), lambda x: abs(x) + 1),
    **dict.fromkeys(("Asin", "Acos", "Atanh"), lambda x: x / (abs(x) + 1)),
}


def _one_of(g: Builder, kinds: list[str], x: Tensor, is_constant: bool) -> Tensor:
    for kind in g.random.sample(kinds, 20):
        if g.offers(kind, x.dtype, int(kind == "Where")):
            values = x.array
            if kind in _DOMAINS:
                values = rounded(_DOMAINS[kind](widened(values)), x.dtype)
            with g.attempt():
                found = op(g, kind, g.constant(values) if is_constant else g.input(values))
                require(not found.is_flat)
                return found
    raise Rejected


def _alone(g: Builder, x: Tensor) -> Tensor:
    return _one_of(g, [*RECIPES], x, is_constant=False)


def _folded(g: Builder, x: Tensor) -> Tensor:
    return _one_of(
        g, _EASILY_MISFOLDED.split() if g.chance(0.7) else [*RECIPES], x, is_constant=True
    )


MOTIFS = [
    *motifs(
        _alone, _folded, ranks=(1, 2, 2, 3, 4, 4), dtypes=NUMBERS + BOOLEAN, weight=20, mutated=0
    ),
    *motifs(
        "Add(x, Round(filled(x, 0.5 | 2.5 | -2.5)) | Cast(Cast(filled(x, -1.5"
        " | 2.75), to='int64'), to=dtype(x)))"
    ),
]
