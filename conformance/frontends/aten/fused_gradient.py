"""The gradient of a softmax that a product follows, as in attention that a 16-bit formula writes out.

A fused backward takes each row's term from that product's result, whose weights and whose own elements
were rounded to 16 bits. Those two roundings are of the size of the product's terms, which may cancel.
"""

from typing import Any

from torch.utils._python_dispatch import _disable_current_modes

from conformance.frontends.aten.shadows import Shadows
from conformance.frontends.aten.tensors import Tensor
from reference.numerics.tracked import NONE

_LIKELY_SHARE = 0.2  # Of a worst case in which all terms round one way.


def may_be_fused(shadows: Shadows, cotangent: Tensor) -> bool:
    p = shadows.like
    if p.u == p.u_acc or "float32-steps" in p.declared or not shadows.has(cotangent):
        return False
    with _disable_current_modes():
        terms = shadows.read(cotangent).addends
    return terms is not None and terms.slack is NONE


def softmax_gradient(
    shadows: Shadows, cotangent: Tensor, weights: Tensor, dim: int, dtype: Any
) -> Tensor:
    wide = weights.float()
    terms = cotangent.float() * wide
    total = terms.sum(dim, keepdim=True)
    with _disable_current_modes():
        addends = shadows.read(cotangent).addends
        assert addends
        size = (addends.size * shadows.read(weights).size).sum(dim, keepdims=True)
        shadows.write(total, shadows.read(total).within(2 * shadows.like.u * size, _LIKELY_SHARE))
    # The whole row shares that error, so where errors are sampled it needs a step of its own.
    return (terms - wide * total.clone()).to(dtype)
