import numpy as np

import reference
from conformance.core.dtypes import BOOLEAN
from conformance.core.op import Input, Op, Shapes, Space
from conformance.inputs import regimes, shapes
from conformance.inputs.draw import Draw
from conformance.inputs.operands import terms
from conformance.ops import forms_in
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    if not shapes.like_a_model(draw, shapes.named(draw.every_axis("key")[-2:-1]), shapes.KEYS):
        draw.spread([axis for axis in shapes.every_input(draw) if axis != "s"] + ["s"])
    found = {name: terms(draw, name) for name in ("query", "key", "value")}
    return found | ({"attn_mask": _mask(draw)} if draw.has("attn_mask") else {})


def _mask(draw: Draw) -> Array:
    shape, style = (
        draw.shape("attn_mask"),
        draw.choice(("padding", "random", "random", "blind rows")),
    )
    seen = draw.rng.random(shape) < 0.7
    if style == "padding":
        seen = np.arange(shape[-1]) <= draw.rng.integers(max(shape[-1], 1), size=(*shape[:-1], 1))
    elif style == "blind rows":
        draw.note("fully masked rows")
        seen[..., :1, :] = False
    else:
        seen[..., :1] = True
    if draw.variant.inputs[-1].dtype == "bool":
        return seen
    draw.note("masked logits")
    bias = draw.reals("attn_mask", regimes.FINITE) * draw.choice((0, 1))
    return np.where(seen, bias, draw.choice((-np.inf, -np.inf, -draw.format.largest, -1e4)))


def _heads(query: int, shared: int, width: int = 8, mask: tuple[int, ...] = ()) -> Shapes:
    found = {
        "query": (2, query, 4, width),
        "key": (2, shared, 5, width),
        "value": (2, shared, 5, width),
    }
    return found | ({"attn_mask": mask} if mask else {})


_FLAT: Shapes = {"query": (2, 4, 3), "key": (2, 5, 3), "value": (2, 5, 6)}

OP = Op(
    reference.scaled_dot_product_attention,
    inputs={
        "query": Input("l e | n l e | n H l e"),
        "key": Input("s e | n s e | n h s e"),
        "value": Input("s v | n s v | n h s v"),
        "attn_mask": Input("l s | n l s | n H l s", BOOLEAN, real_axes="l s | n l s | n H l s"),
    },
    spaces=[
        Space([_heads(2, 2)], {"is_causal": (False, True)}),
        Space([_heads(2, 2, mask=(2, 1, 4, 5))], index_dtypes=("bool", "real")),
        Space(
            [_heads(4, 2, 64)],
            {"enable_gqa": (True,), "scale": (0.3,)},
            dtypes=["float32", "float16"],
        ),
        Space([{**_FLAT, "attn_mask": (4, 5)}], {"scale": (-1.0,)}, dtypes=["float32"]),
        Space([_heads(2, 2, mask=(2, 1, 1, 5))], dtypes=["float32"]),
    ],
    draw=_draw,
    forms=forms_in("products", "graph", pytorch="torch.nn.functional"),
    opsets=(14, 23),
    continuous={"scale": (0.02, 2.0)},
    fixed_axes=lambda attrs: ("H", "h", "e", "v"),
    further=[
        Space([_heads(3, 1, mask=(2, 1, 1, 5))], {"enable_gqa": (False, True)}, ("bool", "real")),
        Space(
            [_FLAT, {"query": (4, 1), "key": (5, 1), "value": (5, 3)}],
            {"is_causal": (True,), "scale": (None, 0.0)},
        ),
    ],
    longest={"n": 64, "l": 301, "s": 1103},
    aten=["scaled_dot_product_attention"],
    nodes=["Attention"],
)
