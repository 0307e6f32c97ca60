from tvm import te, topi

from conformance.core.outcome import Declined
from conformance.ops.forms.te_expressions import Tensor

_NAMES = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None) -> Tensor:
    return topi.take(weight, input, 0)


def scatter_reduce(
    input: Tensor, index: Tensor, src: Tensor, dim: int, reduce: str, include_self: bool
) -> Tensor:
    if reduce not in _NAMES or not include_self:
        raise Declined(
            "TOPI's scatter_elements includes the input, and its mean is of two values at a time"
        )
    updates = te.compute(index.shape, lambda *at: src(*at))
    return topi.scatter_elements(input, index, updates, dim, _NAMES[reduce])
