import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import cast
from reference.numerics.named import Values, narrowed, read, wide
from reference.shared.convolutions import Sizes
from reference.shared.interpolation import LANCZOS, LINEAR, cubic
from reference.shared.pooling import Windows
from reference.shared.resizing import filtered, nearest

_RANKS = {"linear": 3, "bilinear": 4, "bicubic": 4, "lanczos": 4, "trilinear": 5}
_UNFILTERED = ("nearest", "nearest-exact", "area")


@Definition
def interpolate(
    p: Precision,
    input: Values,
    *,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tracked:
    """Resizes each axis after the second from n pixels to m: `size`, or `floor(n·scale_factor)`.
    Pixel i is read at `(i + ½)·r − ½`, where r is `1/scale_factor`, or `n/m` with a size or
    `recompute_scale_factor`. With `align_corners`, it is read at `i·(n − 1)/(m − 1)`. Mode nearest
    takes pixel `floor(i·r)`, nearest-exact `floor((i + ½)·r)`, and area is `adaptive_avg_pool2d`.
    The edge repeats outside the image, and bicubic has a = −0.75. With `antialias` the filter is
    widened by r, cut at the edge and normalised, bicubic has a = −0.5, and align_corners changes
    only r.

    Domain: a 3-D to 5-D input of the rank that the mode names. Only N may be 0. Exactly one of size
    and scale_factor is given. antialias goes with bilinear, bicubic and lanczos, and lanczos needs
    it.

    Bound: the steps are in float32 or wider. A position takes four roundings, and each weight may
    change by as much. A weight may be rounded to the dtype.
    Unless r is a power of two, a position that close to a pixel's edge may take
    either nearest pixel. A neighbour of weight 0 may be multiplied, so one that is not finite may
    give NaN.

    Conventions: ONNX's Resize has float32 scales, and with antialias repeats the edge unless told
    to exclude it.
    """
    x = read(wide(p), "input", input)
    _check(x, mode, align_corners, antialias)
    counts, factors = _counts(x.shape[2:], size, scale_factor, recompute_scale_factor)
    if mode == "area":
        found = Windows.adaptive(x.shape[2:], counts).means(cast(x, p))
        return found.within(len(counts) * (p.u * found.size + np.minimum(found.size, p.tiny)))
    for axis, (count, factor) in enumerate(zip(counts, factors, strict=True), 2):
        pixels, places = p.work(x.shape[axis]), np.arange(count, dtype=p.work)
        ratio = pixels / count if factor is None else 1 / p.work(factor)
        if mode in _UNFILTERED:
            x = nearest(x, axis, (places + 0.5 * (mode != "nearest")) * ratio, ratio, np.floor)
            continue
        if align_corners:
            ratio = (pixels - 1) / (count - 1) if count > 1 else p.work(0)
        at = places * ratio if align_corners and not antialias else (places + 0.5) * ratio - 0.5
        filter = {"bicubic": cubic(-0.5 if antialias else -0.75), "lanczos": LANCZOS}.get(
            mode, LINEAR
        )
        x = filtered(x, axis, at, filter, max(ratio, 1) if antialias else 1, antialias, p.u)
    return replace(x, p=p) if mode in _UNFILTERED else narrowed(x, p)


def _check(x: Tracked, mode: str, align_corners: bool | None, antialias: bool) -> None:
    domain.one_of("mode", mode, *_UNFILTERED, *_RANKS)
    domain.has_rank("input", x, *([_RANKS[mode]] if mode in _RANKS else [3, 4, 5]))
    domain.require(all(x.shape[1:]), "input must have channels and pixels")
    if align_corners is not None:
        domain.flag("align_corners", align_corners)
        domain.require(mode in _RANKS, f"align_corners does not go with mode {mode}")
    allowed = (True,) if mode == "lanczos" else (False, True) if _RANKS.get(mode) == 4 else (False,)
    domain.require(
        domain.flag("antialias", antialias) in allowed,
        f"antialias cannot be {antialias} with mode {mode}",
    )


def _counts(
    sizes: Sequence[int],
    size: Sizes | None,
    scale_factor: float | Sequence[float] | None,
    recompute: bool | None,
) -> tuple[Sequence[int], Sequence[float | None]]:
    """The result's sizes, and the factors where positions follow from them."""
    domain.require(
        (size is None) != (scale_factor is None), "size or scale_factor must be given, and not both"
    )
    if size is not None:
        domain.require(not recompute, "recompute_scale_factor does not go with a size")
        return domain.sizes("size", size, len(sizes)), [None] * len(sizes)
    factors = [domain.positive("scale_factor", each) for each in domain.listed(scale_factor)]
    domain.require(len(factors) in (1, len(sizes)), f"scale_factor must have {len(sizes)} entries")
    factors *= len(sizes) // len(factors)
    counts = [math.floor(n * factor) for n, factor in zip(sizes, factors, strict=True)]
    domain.require(all(counts), "scale_factor must leave a pixel")
    return counts, [None] * len(sizes) if recompute else factors
