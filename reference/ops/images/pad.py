from collections.abc import Sequence
from functools import partial

import numpy as np

from reference.numerics import Definition, Precision, Values, domain, read
from reference.numerics.tracked import Tracked, joined


@Definition
def pad(
    p: Precision,
    input: Values,
    *,
    pad: Sequence[int],
    mode: str = "constant",
    value: float | None = None,
) -> Tracked:
    """Lengthens the last axes, the last first, by a pair of sizes each: with `value`, the
    reflection without the edge, the edge, or the other end. A negative size cuts. Only circular
    does so before it pads.

    Domain: a mode other than constant has no value, and pads 1 to 3 axes of an input that has 1 or
    2 more. Only the first of two further axes may then be empty. A reflection is shorter than its
    axis, and circular wraps once at most.

    Bound: exact, but that the value is rounded to the dtype.

    Conventions: ONNX's Pad lists all the beginnings and then all the ends, and has circular as wrap
    from opset 19.
    """
    x, sides = read(p, "input", input), [domain.whole("pad", each) for each in domain.listed(pad)]
    count, rank = len(sides) // 2, len(x.shape)
    domain.require(
        len(sides) % 2 == 0 and count <= rank, f"pad must hold a pair for each of up to {rank} axes"
    )
    if domain.one_of("mode", mode, "constant", "reflect", "replicate", "circular") != "constant":
        domain.require(not value, f"value does not go with mode {mode}")
        domain.require(
            1 <= count <= 3 and rank - count in (1, 2),
            f"pad must leave 1 or 2 axes with mode {mode}",
        )
        domain.require(all(x.shape[-count - 1 :]), "input must have channels and pixels")
    fill = (
        0.0 if value is None else float(value) if value != value else domain.number("value", value)
    )
    for at in range(count):
        x = padded(
            x, rank - 1 - at, (sides[2 * at], sides[2 * at + 1]), mode, Tracked.constant(p, fill)
        )
    return x


def padded(x: Tracked, axis: int, sides: tuple[int, int], mode: str, fill: Tracked) -> Tracked:
    size, (low, high) = x.shape[axis], sides
    places, first = np.arange(-low, size + high), max(-low, 0)
    kept = size - first - max(-high, 0)
    if mode == "constant":
        domain.require(kept >= 0, "pad must not cut more than there is")
        ends = [
            [max(side, 0) if at == axis else n for at, n in enumerate(x.shape)] for side in sides
        ]
        before, after = (fill.moved(partial(np.broadcast_to, shape=shape)) for shape in ends)
        middle = x.moved(lambda array: np.take(array, np.arange(first, first + kept), axis))
        return joined((before, middle, after), lambda parts: np.concatenate(parts, axis))
    domain.require(len(places), "pad must leave a pixel")
    if mode == "reflect":
        domain.require(max(sides) < size, "pad must be shorter than the axis that it reflects")
        places = size - 1 - np.abs(size - 1 - np.abs(places))
    elif mode == "circular":
        domain.require(max(*sides, 1) <= kept, "pad must not wrap more than once")
        places = first + (places - first) % kept
    return x.moved(lambda array: np.take(array, places, axis, mode="clip"))
