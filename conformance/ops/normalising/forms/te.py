from typing import Any

from tvm import topi

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import default_axis
from conformance.ops.forms.te_expressions import Tensor


def softmax(input: Tensor, dim: int | None) -> Tensor:
    return topi.nn.softmax(input, default_axis(dim, len(input.shape)))


def log_softmax(input: Tensor, dim: int | None) -> Tensor:
    return topi.nn.log_softmax(input, default_axis(dim, len(input.shape)))


def layer_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, normalized_shape: Any, eps: float
) -> Tensor:
    axes, inner = _last_axes(input, normalized_shape)
    return topi.nn.layer_norm(input, *_affine(input, inner, weight, bias), axes, eps)


def rms_norm(
    input: Tensor, weight: Tensor | None, normalized_shape: Any, eps: float | None
) -> Tensor:
    axes, inner = _last_axes(input, normalized_shape)
    default = 2.0 ** (-52 if str(input.dtype) == "float64" else -23)
    return topi.nn.rms_norm(
        input, _affine(input, inner, weight, None)[0], axes, default if eps is None else eps
    )


def group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, num_groups: int, eps: float
) -> Tensor:
    affine = _affine(input, input.shape[1:2], weight, bias)
    return topi.nn.group_norm(input, *affine, num_groups, 1, [*range(2, len(input.shape))], eps)


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    use_input_stats: bool,
    eps: float,
    **running: Any,
) -> Tensor:
    if not use_input_stats:
        raise Declined("TOPI's instance_norm has no running statistics")
    affine = _affine(input, input.shape[1:2], weight, bias)
    return topi.nn.instance_norm(input, *affine, 1, [*range(2, len(input.shape))], eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    affine = _affine(input, input.shape[1:2], weight, bias)
    return topi.nn.batch_norm(input, *affine, running_mean, running_var, 1, eps, training=False)[0]


def _last_axes(input: Tensor, shape: Any) -> tuple[list[int], Any]:
    rank, count = len(input.shape), len(shape) if isinstance(shape, tuple) else 1
    return [*range(rank - count, rank)], input.shape[rank - count :]


def _affine(like: Tensor, shape: Any, weight: Tensor | None, bias: Tensor | None) -> list[Tensor]:
    pairs = ((weight, 1.0), (bias, 0.0))
    return [
        topi.full(shape, like.dtype, plain) if given is None else given for given, plain in pairs
    ]
