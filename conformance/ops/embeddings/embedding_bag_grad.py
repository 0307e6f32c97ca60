from dataclasses import replace

import reference
from conformance.core.dtypes import INDICES
from conformance.core.op import Input, Shapes, Space
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from conformance.ops.embeddings import embedding_bag
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    inputs = embedding_bag.OP.draw(draw)
    closed = draw.attrs["include_last_offset"]
    draw.sizes["bags"] = (
        len(inputs["offsets"]) - closed if "offsets" in inputs else len(inputs["indices"])
    )
    return {"grad_output": terms(draw, "grad_output"), **inputs}


_FLAT: Shapes = {"grad_output": (2, 3), "weight": (6, 3), "indices": (5,), "offsets": (2,)}
_SQUARE: Shapes = {"grad_output": (2, 9), "weight": (4, 9), "indices": (2, 5)}
_MODES = ("mean", "sum", "max")

OP = replace(
    embedding_bag.OP,
    definition=reference.embedding_bag_grad,
    inputs={"grad_output": Input("bags width"), **embedding_bag.OP.inputs},
    spaces=[
        Space([_FLAT], {"mode": _MODES}),
        Space([{**_SQUARE, "per_sample_weights": (2, 5)}], {"mode": ("sum",), "padding_idx": (1,)}),
    ],
    draw=_draw,
    forms=forms_in("embeddings", "pytorch"),
    gradient_of="weight",
    opsets=(),
    smaller=lambda given: (),
    further=[
        Space(
            [_FLAT],
            {"mode": _MODES, "include_last_offset": (True, False), "padding_idx": (None, -1)},
            INDICES,
        ),
        Space([_SQUARE], {"mode": _MODES}),
    ],
    longest={"offsets": 301, "d2": 301, "d1": 4099, "bags": 64, "rows": 4099, "width": 1103},
)
