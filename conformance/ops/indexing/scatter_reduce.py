import reference
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import candidates, terms
from conformance.ops import forms_in
from reference.numerics import Array

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def _draw(draw: Draw) -> dict[str, Array]:
    """Each axis of the index has a size of its own, which is often the largest that it may be."""
    own, named, sent = (draw.axes(name) for name in ("input", "index", "src"))
    along = draw.attrs["dim"] % len(own)
    if not shapes.like_a_model(
        draw, [named[along]], (600, 4096) if draw.attrs["reduce"] != "prod" else (40,)
    ):
        draw.spread(named)
    for at, (a, b, c) in enumerate(zip(own, named, sent, strict=True)):
        size = draw.size(b)
        draw.size(
            a,
            (2, 1, 3, 9) if at == along else (1,),
            1 if at == along else size + draw.choice((0, 0, 0, 1)),
        )
        draw.size(c, (1,), size + draw.choice((0, 0, 0, 2)))
    values = candidates if draw.attrs["reduce"] in ("amax", "amin") else terms
    index = draw.rng.integers(draw.sizes[own[along]], size=draw.shape("index"))
    return {"input": values(draw, "input"), "index": index, "src": values(draw, "src")}


def _rank(rank: int) -> Shapes:
    return dict.fromkeys(("input", "index", "src"), (2, 3, 4)[:rank])


OP = Op(
    reference.scatter_reduce,
    inputs={"input": Input("a b c"), "index": Input("i j k", ["int64"]), "src": Input("x y z")},
    spaces=[
        Space([_rank(1)], {"dim": (0,), "reduce": ("sum",)}),
        Space(
            [_rank(1)],
            {"dim": (0,), "reduce": _REDUCTIONS, "include_self": (True, False)},
            dtypes=["float32"],
        ),
        Space([_rank(2)], {"dim": (-1,), "reduce": ("sum",)}, dtypes=["float32"]),
        Space(
            [_rank(1)],
            {"dim": (0,), "reduce": ("amax", "mean"), "include_self": (False,)},
            dtypes=["float16"],
        ),
    ],
    draw=_draw,
    forms=forms_in("indexing", "graph", "te", pytorch="torch"),
    # Sums and products arrive at 16, and maxima at 18.
    opsets=(16,),
    further=[
        Space(
            [_rank(2), _rank(3)],
            {"dim": (0, 1), "reduce": _REDUCTIONS, "include_self": (True, False)},
        )
    ],
    longest=dict.fromkeys("abcijkxyz", 301),
    aten=["scatter_reduce"],
    nodes=["ScatterElements"],
)
