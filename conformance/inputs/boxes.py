"""Boxes and scores for the suppression ops."""

from fractions import Fraction

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from reference.numerics import Array

_COUNTS = (4, 2, 3, 6, 2, 5, 1, 9, 3, 17, 0, 8, 2, 33, 12, 65, 4, 130)
_TAME_SCENES = ("clusters", "grid", "on the threshold", "chain", "clusters", "near the threshold")
_SCENES = (*_TAME_SCENES, "no area", "far away", "any scale", "any scale", "any corners")


def boxes(draw: Draw, centred: bool = False, offset: int = 0) -> Array:
    count = draw.size("n", _COUNTS)
    if count > 6:
        draw.note("lengths around vector widths")
    scene = draw.choice(_SCENES if draw.is_extreme("boxes") else _TAME_SCENES)
    low, sides = _scene(draw, scene, count, offset) if count else (np.zeros((0, 2)),) * 2
    order = draw.rng.permutation(count)
    pair = (low + sides / 2, sides) if centred else (low, low + sides)
    return np.clip(np.hstack(pair)[order], -draw.format.largest, draw.format.largest)


def scores(draw: Draw) -> Array:
    tame = (regimes.unit, regimes.unit, regimes.ordinary, regimes.grid, regimes.constant)
    values = draw.reals("scores", regimes.NOT_NAN, tame)
    threshold = draw.attrs.get("score_threshold")
    if threshold is not None and values.size and draw.one_in(3):
        draw.note("exact boundaries")
        step = 2 * draw.format.u * threshold
        at = float(widened(rounded(threshold, draw.variant.dtype)))
        regimes.planted(draw.rng, values, [at, at, at + step, at - step], 0.3)
    return values


def _scene(draw: Draw, scene: str, count: int, offset: int) -> tuple[Array, Array]:
    """Low corners and sides, as (count, 2) arrays."""
    rng, form, shape = draw.rng, draw.format, (count, 2)
    if scene.endswith("the threshold"):
        return _pairs(draw, count, offset, exact=scene == "on the threshold")
    if scene == "chain":
        # Each box overlaps only its neighbours, so a dropped box must not suppress the next.
        step = np.outer(np.arange(count), (draw.choice((1, 2, 3)), 0))
        return step - 4.0, np.full(shape, 8.0)
    if scene in ("grid", "no area"):
        draw.note("ties and exact values" if scene == "grid" else "boxes without area")
        whole = rng.integers(*((1, 5) if scene == "grid" else (0, 3)), shape)
        return rng.integers(-2, 3, shape).astype(float), whole.astype(float)
    if scene == "any corners":
        corners = np.sort(draw.values((2, count, 2), regimes.FINITE) / 2, axis=0)
        return corners[0], corners[1] - corners[0]
    centres = rng.uniform(-3, 10, (1 + count // 4, 2))[rng.integers(1 + count // 4, size=count)]
    if count > 130:
        centres *= (count / 30) ** 0.5  # Room for hundreds of boxes to be kept.
    low, sides = centres + rng.normal(0, 0.3, shape), rng.uniform(1.5, 3, shape)
    if scene == "far away":
        draw.note("large common offsets")
        return low + regimes.offset.values(rng, 1, form), sides
    if scene == "any scale":
        draw.note("every magnitude")
        scale = np.abs(regimes.any_magnitude.values(rng, 1, form)) ** draw.choice((0.3, 0.55, 0.9))
        return low * scale / 16, sides * scale / 16
    unit = draw.choice((1.0, 20.0, 0.05))
    return low * unit, sides * unit


def _pairs(draw: Draw, count: int, offset: int, exact: bool) -> tuple[Array, Array]:
    """Pairs of nested boxes whose IoU is the threshold, or just to one side of it."""
    draw.note("exact boundaries")
    share = Fraction(draw.attrs["iou_threshold"]).limit_denominator(20)
    inner = np.arange(count) % 2 == 1
    widths = np.where(inner, float(share.numerator), float(share.denominator))
    if not exact:
        nudge = regimes.signs(draw.rng, count) * draw.format.u * 2 ** draw.rng.uniform(0, 12, count)
        widths = np.where(inner, draw.attrs["iou_threshold"] * (1 + nudge), 1) * share.denominator
    low = np.stack([np.zeros(count), 4.0 * (np.arange(count) // 2)], axis=1)
    sides = np.maximum(np.stack([widths, np.full(count, 2.0)], axis=1) - offset, 0)
    turn = slice(None, None, draw.choice((1, -1)))
    return low[:, turn], sides[:, turn]
