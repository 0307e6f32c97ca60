"""The checked arguments of a convolution."""

from collections.abc import Sequence
from typing import TypeAlias

from reference.numerics import Precision, Tracked, Values, domain, read
from reference.numerics.convolution import Geometry, convolve

Sizes: TypeAlias = int | Sequence[int]


def images(
    p: Precision, rank: int, input: Values, weight: Values, groups: int
) -> tuple[Tracked, Tracked, bool]:
    """The input with a batch axis, the weight, and whether the input came with one."""
    x, w = read(p, "input", input), read(p, "weight", weight)
    domain.has_rank("input", x, rank + 1, rank + 2)
    domain.has_rank("weight", w, rank + 2)
    domain.require(all(x.shape[-rank - 1 :]), "input must have channels and pixels")
    domain.require(all(w.shape), "weight must not be empty")
    divides = domain.whole("groups", groups) > 0 and w.shape[0] % groups == 0
    domain.require(divides, f"groups must divide the first axis of weight, {w.shape[0]}")
    batched = len(x.shape) == rank + 2
    return x if batched else x[None], w, batched


def bias_of(p: Precision, bias: Values | None, channels: int) -> Tracked | None:
    if bias is None:
        return None
    found = read(p, "bias", bias)
    domain.has_shape("bias", found, (channels,))
    return found


def convolution(
    p: Precision,
    rank: int,
    operands: tuple[Values, Values, Values | None],
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tracked:
    x, w, batched = images(p, rank, *operands[:2], groups)
    channels = w.shape[1] * groups
    domain.require(x.shape[1] == channels, f"input must have {channels} channels, not {x.shape[1]}")
    at = geometry_of(x.shape, w.shape, stride, padding, dilation, groups)
    found = convolve(x, w, bias_of(p, operands[2], w.shape[0]), at)
    return found if batched else found[0]


def geometry_of(
    images: Sequence[int],
    filters: Sequence[int],
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Geometry:
    """For an input and a weight of these shapes."""
    rank = len(filters) - 2
    steps, gaps = domain.sizes("stride", stride, rank), domain.sizes("dilation", dilation, rank)
    reach = [gap * (size - 1) for gap, size in zip(gaps, filters[2:], strict=True)]
    sides = _sides(padding, reach, steps)
    fits = (n + sum(pair) > r for n, pair, r in zip(images[2:], sides, reach, strict=True))
    domain.require(all(fits), "input must be as large as the dilated kernel, once it is padded")
    return Geometry(steps, sides, gaps, domain.whole("groups", groups))


def _sides(
    padding: Sizes | str, reach: Sequence[int], stride: Sequence[int]
) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(side, side) for side in domain.sizes("padding", padding, len(reach), least=0)]
    if domain.one_of("padding", padding, "valid", "same") == "valid":
        return [(0, 0)] * len(reach)
    domain.require(max(stride) == 1, "padding 'same' needs a stride of 1")
    return [(each // 2, each - each // 2) for each in reach]
