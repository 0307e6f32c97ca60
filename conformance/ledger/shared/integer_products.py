"""Products of codes on x86 without VNNI.

Its instruction for uint8 × int8 adds each two neighbouring products, and saturates that sum in 16 bits.
The zero points are taken off afterwards, so it is the codes themselves that count.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from conformance.ledger.model import Model
from reference.numerics import Array
from reference.numerics.convolution import Geometry, padded_windows
from reference.shared.quantization import Quantized

_MOST_ELEMENTS = 1 << 20


def saturates_pairs(
    model: Model, channels_last: bool = False, by_tap: bool = False, shifts_input: bool = False
) -> Model:
    """A convolution is a product of its filters with its windows, or if `channels_last`, one of its
    windows with its filters. One that goes `by_tap` pairs only channels, and skips the padding. If it
    `shifts_input`, int8 inputs have 128 added to make them uint8.
    """
    kernel = _Saturating(channels_last, by_tap, shifts_input)
    return replace(model, precision=replace(model.precision, integer_kernel=kernel))


@dataclass(frozen=True)
class _Saturating:
    channels_last: bool
    by_tap: bool
    shifts_input: bool

    def product(self, a: Quantized, b: Quantized) -> Array | None:
        left, right = self._input(a.values), b.values
        if not _are_mixed(left, right):
            return None
        found = _lost(np.atleast_2d(left), right if right.ndim > 1 else right[:, None])
        return found.squeeze((-2,) * (left.ndim == 1) + (-1,) * (right.ndim == 1))

    def convolution(self, x: Quantized, weight: Quantized, at: Geometry) -> Array | None:
        image, zero, filters = self._input(x.values), self._input(x.zero_values), weight.values
        order = (image, filters) if self.channels_last else (filters, image)
        # Channels-last, a depthwise convolution has a kernel of its own, which widens the codes.
        is_depthwise = self.channels_last and filters.shape[:2] == (at.groups, 1)
        if is_depthwise or not _are_mixed(*order):
            return None
        rank, count, taps = filters.ndim - 2, len(filters), math.prod(filters.shape[2:])
        zero = np.zeros_like(zero) if self.by_tap else zero
        # The padding holds the zero point. Both steps may wrap around, and undo each other.
        seen = padded_windows(image - zero, filters.shape[2:], at) + zero
        places = seen.shape[2 : 2 + rank]
        seen = seen.reshape(len(image), at.groups, filters.shape[1], math.prod(places), taps)
        filters = filters.reshape(at.groups, count // at.groups, filters.shape[1], taps)
        rows, filters = self._flat(seen.swapaxes(2, 3)), self._flat(filters)
        found = _lost(rows, filters.mT).mT if self.channels_last else _lost(filters, rows.mT)
        return found.reshape(len(image), count, *places)

    def _input(self, codes: Array) -> Array:
        is_shifted = self.shifts_input and codes.dtype == np.int8
        return np.asarray(codes.view(np.uint8) ^ 128) if is_shifted else codes

    def _flat(self, array: Array) -> Array:
        """Joins the last two axes, the channels and the taps, in the kernel's order."""
        if self.by_tap:
            array = np.pad(array, [*[(0, 0)] * (array.ndim - 2), (0, array.shape[-2] % 2), (0, 0)])
        ordered = array.mT if self.channels_last else array
        return ordered.reshape(*array.shape[:-2], math.prod(array.shape[-2:]))


def _are_mixed(first: Array, second: Array) -> bool:
    return (first.dtype.name, second.dtype.name) == ("uint8", "int8")


def _lost(unsigned: Array, signed: Array) -> Array:
    """What saturation adds to the product of two stacks of matrices."""
    batch = np.broadcast_shapes(unsigned.shape[:-2], signed.shape[:-2])
    left, right = (np.broadcast_to(each, (*batch, *each.shape[-2:])) for each in (unsigned, signed))
    found = np.zeros((*batch, unsigned.shape[-2], signed.shape[-1]), np.int64)
    for at in np.ndindex(batch):
        _add_losses(found[at], left[at], right[at])
    return found


def _add_losses(total: Array, unsigned: Array, signed: Array) -> None:
    """Only two signed codes that add up to more than 128 in size can saturate, and few weights do."""
    first, second = signed[:-1:2].astype(np.int16), signed[1::2]
    every = np.nonzero(np.abs(first + second).T > 128)
    at_once = max(_MOST_ELEMENTS // max(len(unsigned), 1), 1)
    for start in range(0, len(every[0]), at_once):
        columns, pairs = (each[start : start + at_once] for each in every)
        sums = unsigned[:, 2 * pairs].astype(np.int32) * first[pairs, columns]
        sums += unsigned[:, 2 * pairs + 1].astype(np.int32) * second[pairs, columns]
        met, starts = np.unique(columns, return_index=True)
        losses = np.clip(sums, -(2**15), 2**15 - 1) - sums
        total[:, met] += np.add.reduceat(losses, starts, 1, np.int64)
