"""Codes of fewer than 8 bits that share a byte, the first in its lowest bits."""

import numpy as np

from reference.numerics import Array, domain


def unpacked(name: str, packed: Array, bits: int) -> Array:
    """Along the last axis."""
    domain.require(packed.dtype == np.uint8, f"{name} must be packed in uint8, not {packed.dtype}")
    shifts = range(0, 8, domain.one_of("bits", bits, 2, 4, 8))
    found = np.stack([(packed >> shift) & (2**bits - 1) for shift in shifts], -1)
    return found.reshape(*packed.shape[:-1], packed.shape[-1] * len(shifts))


def block_size(size: int) -> int:
    is_valid = domain.whole("block_size", size) >= 16 and not size & (size - 1)
    domain.require(is_valid, f"block_size must be a power of 2 from 16, not {size}")
    return size
