import math

import numpy as np

import reference
from conformance.core.dtypes import INDICES
from conformance.core.op import Arguments, Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import SMALL, Draw
from conformance.inputs.losses import quarters
from conformance.ops import forms_in
from reference.numerics import Array


def _draw(draw: Draw) -> dict[str, Array]:
    padding, mode = draw.attrs["padding_idx"], draw.attrs["mode"]
    if draw.has("offsets") and "offsets" in draw.sizes and draw.variant.static is None:
        # Stretched: there is a bag to hold a long run of indices, and indices to fill many bags.
        draw.sizes["offsets"] = max(draw.sizes["offsets"], 2 + _closed(draw))
        draw.sizes["d1"] = max(draw.sizes["d1"], 2 * draw.sizes["offsets"])
    # With padding, the exported graph takes time that is quadratic in a bag's length.
    long = draw.long(draw.axes("indices")[-1:], most=None if padding is None else 4099)
    if long:
        for axis in ("width", "offsets", "d2"):
            draw.size(axis, (1, 2), at_least=1 + (axis == "offsets" and _closed(draw)))
    # Row numbers past 2,048 do not survive a trip through float16.
    many = draw.size("rows", (*SMALL * 2, 9, 40, 300, 2100)) > 40
    draw.spread(([] if many else draw.axes("indices")) + draw.axes("weight"))
    rows = draw.shape("weight")[0]
    if draw.has("offsets"):
        draw.size("d1", (6, 3, 1, 9, 2, 12))
    shape = draw.shape("indices")
    indices = regimes.repeated(draw.rng.integers(rows, size=min(math.prod(shape), 509)), shape)
    if rows > 255 and indices.size:
        indices.flat[-1] = rows - 1  # A narrow index type fails here first.
    if padding is not None and draw.one_in(2):
        indices[regimes.repeated(draw.rng.random(61), shape) < draw.choice((0.3, 1.0))] = (
            padding % rows
        )
    inputs: dict[str, Array] = {"indices": indices}
    if long and draw.one_in(2):
        inputs["weight"] = quarters(draw, "weight")
        inputs["per_sample_weights"] = np.ones(shape)
    else:
        inputs["weight"] = draw.reals(
            "weight", regimes.NOT_NAN if mode == "max" else regimes.EVERYTHING
        )
        if draw.has("per_sample_weights"):
            inputs["per_sample_weights"] = draw.reals("per_sample_weights")
    if draw.has("offsets"):
        inputs["offsets"] = _offsets(draw, indices.size, long)
    return inputs


def _closed(draw: Draw) -> bool:
    return bool(draw.attrs["include_last_offset"])


def _offsets(draw: Draw, count: int, long: bool) -> Array:
    size = draw.size("offsets", (*SMALL * 2, 17), at_least=1 + _closed(draw))
    style = draw.choice(("even", "random", "random", "empty ends"))
    offsets = np.arange(size) * count // (size - _closed(draw))
    if style == "random" and not long:
        offsets = np.sort(draw.rng.integers(count + 1, size=size))
    elif style == "empty ends":
        offsets[:2], offsets[max(size - 1 - _closed(draw), 1) :] = 0, count
    offsets[0] = 0
    if _closed(draw):
        offsets[-1] = count
    if (np.diff(offsets) == 0).any() or offsets[-1 - _closed(draw)] == count:
        draw.note("empty bags")
    return offsets


def _smaller(given: Arguments) -> list[Arguments]:
    """Drops the rows that nothing names, and runs of indices together with their offsets."""
    indices, offsets = given.inputs["indices"], given.inputs.get("offsets")
    found = [
        given.with_inputs(weight=weight, indices=indices % len(weight))
        for weight in (given.inputs["weight"][:count] for count in (1, 2, 4))
    ]
    used, renumbered = np.unique(indices, return_inverse=True)
    renumbered = renumbered.reshape(indices.shape).astype(indices.dtype)
    found.append(given.with_inputs(weight=given.inputs["weight"][used], indices=renumbered))
    if offsets is None:
        return found
    count = indices.size
    runs = [(0, count // 2), (count // 2, count), *((i, i + 1) for i in range(min(count, 16)))]
    for start, stop in runs:
        cut = {
            name: np.delete(given.inputs[name], slice(start, stop))
            for name in ("indices", "per_sample_weights")
            if name in given.inputs
        }
        moved = offsets - np.clip(offsets - start, 0, stop - start)
        found.append(given.with_inputs(**cut, offsets=moved.astype(offsets.dtype)))
    return found


_FLAT = {"weight": (6, 3), "indices": (5,), "offsets": (2,)}
_SQUARE = {"weight": (4, 9), "indices": (2, 5)}
_MODES = ("mean", "sum", "max")

OP = Op(
    reference.embedding_bag,
    inputs={
        "weight": Input("rows width"),
        "indices": Input(dtypes=INDICES),
        "offsets": Input("offsets", INDICES),
        "per_sample_weights": Input(),
    },
    spaces=[
        Space(
            [_FLAT, _SQUARE],
            {"mode": _MODES, "include_last_offset": (False, True), "padding_idx": (None, 0, -1)},
            INDICES,
        ),
        Space(
            [_FLAT | {"per_sample_weights": (5,)}, _SQUARE | {"per_sample_weights": (2, 5)}],
            {"mode": ("sum",), "include_last_offset": (False, True), "padding_idx": (None, 1)},
        ),
        # A mean divides by the bag's size, which float16 cannot count. Padded bags stay too short.
        Space([_SQUARE], {"mode": ("mean",)}, dtypes=("float16",)),
    ],
    draw=_draw,
    forms=forms_in("embeddings", "pytorch", "te"),
    # Loop bodies change at 13 (Unsqueeze, ReduceSum) and 18 (ReduceMean, ReduceMax).
    opsets=(11, 12, 13, 17),
    fixed_axes=lambda attrs: () if attrs["padding_idx"] is None else ("rows", "width"),
    smaller=_smaller,
    further=[
        Space([_FLAT, _SQUARE], {"mode": _MODES, "padding_idx": (2, -2)}),
        Space(
            [_FLAT | {"per_sample_weights": (5,)}],
            {"mode": ("sum",), "padding_idx": (None, 0)},
            ("int32",),
        ),
    ],
    longest={"offsets": 1103, "d2": 1103},
)
