"""An LSTM whose products are of 8-bit codes."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain
from reference.numerics.tracked import joined
from reference.ops.recurrent.lstm import cell_of
from reference.shared.gates import Gate
from reference.shared.quantization import Quantized, dequantized, dynamically_quantized
from reference.shared.recurrent import Layer

_STEPS = 255
_ROOM = 1.1  # For a kernel's h, whose range is a little off the true one.


def dequantized_weight(
    p: Precision, name: str, codes: Array, scale: Tracked, zero: Array
) -> Tracked:
    """From `(D, K, 4H)` to `(D, 4H, K)`. A kernel scales each sum and not each weight, so none is rounded."""
    domain.has_rank(name, codes, 3)
    domain.require(codes.dtype.itemsize == 1, f"{name} must hold 8-bit codes, not {codes.dtype}")
    ways, _, rows = codes.shape
    for part, given in (("scale", scale), ("zero_point", zero)):
        domain.require(
            given.shape in ((ways,), (ways, rows)),
            f"{name}_{part} must have shape {(ways,)} or {(ways, rows)}, not {given.shape}",
        )
    steps = codes.swapaxes(1, 2).astype(p.work) - zero.reshape(ways, -1, 1)
    return Tracked(steps * scale.value.reshape(ways, -1, 1), p)


def quantized_lstm(layer: Layer, gates: Sequence[Gate], is_coupled: bool) -> tuple[Tracked, ...]:
    """The input is quantized as a whole, and h anew at each step, each to the range that it has.

    The input's codes are known. Those of h soon part from any other honest kernel's, at a near tie, so
    h counts as up to half a step off, for the widest range that it ever has.
    """
    cell = functools.partial(cell_of, is_coupled=is_coupled)
    layer = replace(layer, input=_through_codes(layer.input, int(layer.lengths.max(initial=0))))
    p = layer.input.p
    if not p.values_only:
        plain = Tracked(layer.input.value, replace(p, values_only=True))
        every = replace(layer, input=plain).outputs(cell, gates, 3, True)[0].value
        every = np.concatenate([layer.start[0].value[None], every])
        span = every.max((0, 2, 3), initial=0) - every.min((0, 2, 3), initial=0)
        step = Tracked.exact(p, span * _ROOM / _STEPS)
        layer = replace(layer, weights={**layer.weights, "state step": step})
    return layer.outputs(cell, gates, 3, True)


def _through_codes(x: Tracked, longest: int) -> Tracked:
    """Its range takes in the padding of all but the steps that no sequence has."""
    if not x.value[:longest].any():
        return x
    codes, scale, zero = dynamically_quantized(x[:longest])
    return joined((dequantized(x.p, Quantized(codes, zero, scale)), x[longest:]), np.concatenate)
