import numpy as np

import reference
from conformance.core.dtypes import widened
from conformance.core.op import Arguments, Input, Op, Space
from conformance.inputs import regimes
from conformance.inputs.draw import SMALL, Draw
from conformance.ops import forms_in
from reference.numerics import Array

_TAME_SCENES = ("inside", "grid", "inside", "across the edge", "whole bins")
_SCENES = (*_TAME_SCENES, "small", "no area", "on the edge", "on the edge", "outside", "far away")


def _draw(draw: Draw) -> dict[str, Array]:
    # An adaptive grid has a sample for each pixel, so a large image makes a long reduction.
    if not draw.sizes and draw.one_in(25):
        draw.note("long reductions" if draw.attrs["sampling_ratio"] <= 0 else "long inputs")
        for axis, options in {
            "n": (1,),
            "c": (1,),
            "k": (1,),
            "h": (50, 70),
            "w": (64, 300),
        }.items():
            draw.size(axis, options)
        draw.mood, scene = "tame", "whole image"
    else:
        draw.size("n", (1, 2, 3))
        draw.size("k", (*SMALL, 1, 2, 0, 9, 17))
        draw.spread(["c"])
        scene = draw.choice(_TAME_SCENES if draw.mood == "tame" else _SCENES)
    pixels = np.array([draw.size(axis, (*SMALL, 6, 8, 13)) for axis in ("w", "h")])
    finite = draw.attrs["mode"] == "max"
    image = draw.reals("input", regimes.FINITE if finite else regimes.EVERYTHING)
    if draw.one_in(8):
        image = -np.abs(image)  # A maximum that starts from 0 goes wrong here.
    count = draw.size("k")
    corners = _corners(draw, scene, count, pixels) + 0.5 * draw.attrs["aligned"]
    limit = draw.format.largest
    corners = np.clip(np.hstack(corners) / draw.attrs["spatial_scale"], -limit, limit)
    return {"input": image, "rois": np.c_[draw.rng.integers(len(image), size=count), corners]}


def _corners(draw: Draw, scene: str, count: int, pixels: Array) -> Array:
    """Low and high corners in pixels, as (2, count, 2)."""
    rng, shape = draw.rng, (2, count, 2)
    inside = np.sort(rng.random(shape), axis=0)
    bins = np.array(draw.attrs["output_size"][::-1])
    if scene == "inside":
        return inside * (pixels - 0.5)
    if scene == "whole image":
        return np.round(np.stack([inside[0] * 3, pixels - inside[1] * 3]))
    if scene in ("across the edge", "outside"):
        reach = 2 if scene == "across the edge" else 3 * pixels
        draw.note("samples outside the image")
        return inside * (pixels + 2 * reach) - reach
    if scene == "far away":
        draw.note("large common offsets")
        return inside * pixels + rng.choice([-300.0, 0.0, 100.0, 250.0], (count, 2))
    if scene in ("small", "no area"):
        draw.note("boxes without area" if scene == "no area" else "every magnitude")
        sides = (
            10 ** rng.uniform(-6, 0, shape[1:])
            if scene == "small"
            else rng.integers(0, 2, shape[1:])
        )
        low = np.round(inside[0] * pixels * 4) / 4
        return np.stack([low, low + sides])
    draw.note("exact boundaries")
    if scene == "grid":
        return np.round(inside * (pixels + 2) * 2) / 2 - 1
    # Each bin is a whole number of pixels, so an adaptive count is exactly an integer.
    steps = rng.integers(1, 3, shape[1:])
    low = np.floor(inside[0] * pixels)
    if scene == "on the edge":
        ratio = draw.attrs["sampling_ratio"]
        half_step = steps / (2 * (ratio if ratio > 0 else steps))
        low = np.where(rng.random(shape[1:]) < 0.5, -1, pixels) - half_step
    return np.stack([low, low + steps * bins])


def _smaller(given: Arguments) -> list[Arguments]:
    """Keeps only the image that the first box names."""
    rois = given.inputs["rois"].copy()
    if not len(rois):
        return []
    batch = int(widened(rois)[0, 0])
    rois[:, 0] = 0
    return [given.with_inputs(input=given.inputs["input"][batch : batch + 1], rois=rois)]


_SHAPES = [{"input": (2, 3, 4, 5), "rois": (6, 5)}]

OP = Op(
    reference.roi_align,
    inputs={"input": Input("n c h w"), "rois": Input("k 5", label=True, may_be_empty=True)},
    spaces=[
        Space(
            _SHAPES,
            {
                "output_size": ((1, 1), (2, 3), (7, 7)),
                "spatial_scale": (1.0, 0.25, 0.3),
                "sampling_ratio": (-1, 2, 0),
                "aligned": (False, True),
            },
        ),
        # Apart, since torchvision has no max: pairs met only here would be lost to it.
        Space(
            _SHAPES,
            {
                "mode": ("max",),
                "output_size": ((1, 1), (3, 2)),
                "spatial_scale": (1.0, 2.0),
                "sampling_ratio": (-1, 3),
                "aligned": (False, True),
            },
        ),
    ],
    draw=_draw,
    forms=forms_in("detection", "pytorch", "graph", "te"),
    # The half-pixel shift arrives at 16, and 22 is a new version of the node.
    opsets=(10, 11, 15, 16, 21, 22),
    continuous={"spatial_scale": (0.03, 2.0)},
    smaller=_smaller,
    further=[
        Space(
            _SHAPES,
            {
                "mode": ("avg", "max"),
                "output_size": ((4, 1), (2, 2), (3, 9)),
                "spatial_scale": (1 / 16, 1.5),
                "sampling_ratio": (1, 4),
                "aligned": (False, True),
            },
        )
    ],
    # bfloat16 holds a batch index up to 256.
    longest={"n": 256, "k": 301, "c": 1103, "h": 1103, "w": 1103},
    nodes=["RoiAlign"],
)
