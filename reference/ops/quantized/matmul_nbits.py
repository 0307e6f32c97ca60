import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import add, cast
from reference.numerics.named import or_not_finite
from reference.numerics.products import matmul, matmul_of_rounded
from reference.numerics.tracked import joined, rounded
from reference.shared import packing

_MOST_WEIGHTS = 1 << 20  # At once: in float64 they take 16 times the room of 4-bit codes.
_NARROWED = {2: "float16", 3: "bfloat16"}
_INT8, _MOST_CODE = 4, 127


@Definition
def matmul_nbits(
    p: Precision,
    input: Values,
    weight: ArrayLike,
    scales: Values,
    zero_points: Values | None = None,
    bias: Values | None = None,
    *,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Tracked:
    """`linear` with a weight of `(code − zero point)·scale`, where each block of a row has a scale and a
    zero point of its own. The zero point is `2^(bits − 1)` by default.

    Domain: input is `(…, K)`. weight is uint8 `(N, blocks, block_size·bits/8)`, with the first code
    in a byte's lowest bits, and the block size is a power of 2 from 16. scales is `(N, blocks)`.
    zero_points are reals of that shape, or each row's are packed as the codes are. bias is `(N,)`.
    Scales and zero points are finite, and so is an input that may be quantized.

    Bound: that of `linear`, and each weight may be rounded to the dtype. The accuracy level declares
    what the kernel may do to its input first: round it to float16 (2) or bfloat16 (3), or to int8 with
    a scale for each block (4). An integer kernel may take the zero point off after its sum. A real zero
    point and its codes may be scaled apart, in float32 or wider.

    Conventions: this is onnxruntime's MatMulNBits.
    """
    x, packed = read(p, "input", input), np.asarray(weight)
    domain.has_rank("weight", packed, 3)
    count, blocks, length = packed.shape
    size = packing.block_size(length * 8 // domain.one_of("bits", bits, 2, 4, 8))
    domain.require(x.shape and count, "input must have an axis, and weight a row")
    fits = -(-x.shape[-1] // size) == blocks
    domain.require(fits, f"{x.shape[-1]} features do not make {blocks} blocks of {size}")
    steps = _by_block("scales", read(p, "scales", scales).value, count, blocks)
    zeros = zero_points_of(p, zero_points, count, blocks, bits)
    domain.require(np.isfinite(steps + zeros).all(), "scales and zero_points must be finite")
    # Neither a code nor its zero point is larger, nor both together.
    spans = 2**bits + np.abs(zeros)
    level = domain.one_of("accuracy_level", accuracy_level, 0, 1, 2, 3, 4)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    if level in _NARROWED:
        rows = cast(rows, p.for_dtype(_NARROWED[level])).but(p=p)
    slips = _Int8Slips.of(rows, size) if level == _INT8 and not p.values_only else None

    def part(some: slice) -> Tracked:
        codes = packing.unpacked("weight", packed[some], bits)
        reals = (codes - zeros[some, :, None]) * steps[some, :, None]
        weights = reals.reshape(len(codes), -1)[:, : x.shape[-1]]
        # A zero point that is no whole number is rounded in the difference too.
        roundings = 1 + bool(np.any(zeros[some] % 1))
        if _stays_in_range(p, np.abs(steps[some]), spans[some], is_whole=roundings == 1):
            found = matmul_of_rounded(rows, Tracked(weights.T, p), roundings)
        else:
            found = matmul(rows, rounded(Tracked(weights.T, p), roundings * p.u))
        return slips.added(found, weights.T) if slips else found

    at_once = max(_MOST_WEIGHTS // max(blocks * size, 1), 1)
    parts = [part(slice(at, at + at_once)) for at in range(0, count, at_once)]
    found = joined(parts, lambda each: np.concatenate(each, -1)) if parts[1:] else parts[0]
    if slips:
        found = _in_integers(found, _blocks(rows.size, size), np.abs(steps), spans)
    if _are_reals(zero_points):
        apart = _blocks(rows.size, size).sum(-1) @ (np.abs(steps) * spans).T
        found = found.within(p.u_acc * apart, 1 / 3)
    if bias is not None:
        domain.has_shape("bias", term := read(p, "bias", bias), (count,))
        found = add(found, term)
    return found.reshape(*x.shape[:-1], count)


def _stays_in_range(p: Precision, steps: Array, spans: Array, is_whole: bool) -> bool:
    """Whether no weight can overflow or underflow."""
    least = p.storage.smallest_normal / (1 if is_whole else p.u**2)
    return bool(((steps == 0) | ((least <= steps) & (steps * spans < p.storage.largest))).all())


def _in_integers(found: Tracked, sizes: Array, steps: Array, spans: Array) -> Tracked:
    """Such a kernel adds up each block's codes and inputs, and only then takes the zero point off and
    multiplies by the two scales. `sizes` are the inputs', by row and block.
    """
    form, totals = found.p.accumulator, sizes.sum(-1)
    terms = totals @ (steps * spans).T
    # The product of the scales may underflow, and take the block's whole sum with it.
    underflow = np.minimum(terms, form.tiny * _MOST_CODE * sizes.shape[-1] * spans.sum(-1))
    found = found.within((sizes.shape[1] + 4) * form.u * terms + underflow)
    unscaled = totals.max(-1, keepdims=True, initial=0) * spans.max(-1, initial=0)
    return or_not_finite(found, np.maximum(terms, unscaled) > form.largest)


def _by_block(name: str, values: Array, count: int, blocks: int) -> Array:
    """They may also be given flat."""
    fits = values.shape in ((count, blocks), (count * blocks,))
    domain.require(fits, f"{name} must have shape {(count, blocks)}, not {values.shape}")
    return values.reshape(count, blocks)


def _are_reals(zero_points: Values | None) -> bool:
    if zero_points is None:
        return False
    return isinstance(zero_points, Tracked) or np.asarray(zero_points).dtype != np.uint8


def zero_points_of(p: Precision, given: Values | None, count: int, blocks: int, bits: int) -> Array:
    if given is None:
        return np.full((count, blocks), 2 ** (bits - 1), p.work)
    if _are_reals(given):
        return _by_block("zero_points", read(p, "zero_points", given).value, count, blocks)
    packed = _by_block("zero_points", np.asarray(given), count, -(-blocks * bits // 8))
    return packing.unpacked("zero_points", packed, bits)[:, :blocks].astype(p.work)


def _blocks(rows: Array, size: int) -> Array:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % size)))
    return padded.reshape(len(rows), padded.shape[1] // size, size)


@dataclass(frozen=True)
class _Int8Slips:
    """How far each input moves when its block is rounded to int8: at `worst`, as is `likely` on any such
    grid, and `really` on the usual one, for each way that a tie may go. Inputs that are alike move
    together, which only the last shows. So do those whose codes are `lost`.
    """

    worst: Array
    likely: Array
    really: Array
    lost: Array

    @staticmethod
    def of(rows: Tracked, size: int) -> "_Int8Slips":
        domain.require(np.isfinite(rows.value).all(), "input must be finite to be quantized")
        sizes, form = rows.size + rows.radius, rows.p.accumulator
        step = np.repeat(_blocks(sizes, size).max(-1) / _MOST_CODE, size, -1)[:, : rows.shape[1]]
        # Where the step's reciprocal overflows, any code may result.
        lost = np.where(step < form.smallest_normal, (_MOST_CODE + 1) * step + sizes, 0)
        # 0 is a code, so no element moves by more than it holds. A uniform error deviates by step/√12.
        slack = 4 * form.u * sizes + lost
        worst, likely = (np.minimum(sizes, step / by) + slack for by in (2, math.sqrt(12)))
        steps = rows.value / np.where(step > 0, step, 1)
        codes = np.stack([np.rint(steps * (1 + side * 4 * form.u)) for side in (-1, 0, 1)])
        return _Int8Slips(worst, likely, (codes - steps) * step, lost)

    def added(self, found: Tracked, weights: Array) -> Tracked:
        unit = np.maximum(self.likely.max(-1, keepdims=True, initial=0), np.finfo(float).tiny)
        scattered = np.sqrt((self.likely / unit) ** 2 @ weights**2) * unit
        real = np.abs(self.really @ weights).max(0)
        shares = real / np.where(scattered > 0, scattered, np.inf)
        alike = np.sqrt(np.maximum(np.mean(shares**2, -1, keepdims=True), 1))  # Of each row.
        likely = np.maximum(alike * scattered, real / 3)
        if self.lost.any():
            likely = likely + self.lost @ np.abs(weights)
        radius = found.radius + self.worst @ np.abs(weights)
        return found.but(radius=radius, likely=found.likely + likely)
