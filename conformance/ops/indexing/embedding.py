import numpy as np

import reference
from conformance.core.dtypes import INDICES
from conformance.core.op import Arguments, Input, Op, Space
from conformance.inputs import shapes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    if not shapes.like_a_model(
        draw, shapes.named(draw.every_axis("weight")[:1]), shapes.VOCABULARY
    ):
        draw.spread([*draw.axes("input"), *draw.axes("weight")])
    shapes.filled(draw, draw.every_axis("weight")[:1])
    table = draw.reals("weight")
    named = np.array(draw.rng.integers(len(table), size=draw.shape("input")))
    named.flat[-1:] = len(table) - 1  # A narrow index type fails here first.
    return {"input": named, "weight": table}


def _smaller(given: Arguments) -> list[Arguments]:
    used, renumbered = np.unique(given.inputs["input"], return_inverse=True)
    named = renumbered.reshape(given.inputs["input"].shape).astype(given.inputs["input"].dtype)
    return [given.with_inputs(input=named, weight=given.inputs["weight"][used])]


OP = Op(
    reference.embedding,
    inputs={"input": Input(dtypes=INDICES), "weight": Input("rows width")},
    spaces=[
        Space([{"input": (2, 3), "weight": (5, 4)}]),
        Space(
            [{"input": (3,), "weight": (5, 4)}, {"input": (), "weight": (5, 4)}],
            {"padding_idx": (-1,)},
            ("int32",),
            ["float32"],
        ),
    ],
    draw=_draw,
    forms=forms_in("indexing", "graph", "te", pytorch="torch.nn.functional"),
    opsets=(9,),
    fixed_axes=lambda attrs: () if attrs["padding_idx"] is None else ("rows",),
    smaller=_smaller,
    further=[Space([{"input": (2, 3, 4), "weight": (5, 4)}], {"padding_idx": (None, 0)}, INDICES)],
    longest={"d1": 1103, "d2": 301, "d3": 64, "width": 4099},
    main="weight",
    aten=["embedding"],
    nodes=["Gather"],
)
