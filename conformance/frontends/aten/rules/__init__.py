"""For each ATen op, by name: a rule on tracked arrays, or steps that have rules."""

from conformance.frontends.aten.call import Rule
from conformance.frontends.aten.rules import (
    elementwise,
    formats,
    images,
    moves,
    norms,
    products,
    reductions,
)

RULES: dict[str, Rule] = {
    **elementwise.RULES,
    **formats.RULES,
    **moves.RULES,
    **reductions.RULES,
    **norms.RULES,
    **products.RULES,
    **images.RULES,
}

# The formula of each of these is the one that PyTorch states in `torch._decomp`, with its casts to
# float32. tests/frontends/test_formulas.py holds eager to each, so that none is here on trust.
DECOMPOSED = frozenset(
    """
    gelu_backward silu_backward mish_backward softplus_backward elu_backward leaky_relu_backward
    hardtanh_backward hardswish_backward hardsigmoid_backward glu glu_backward
    log_sigmoid_forward log_sigmoid_backward sigmoid_backward tanh_backward threshold threshold_backward
    _prelu_kernel_backward logit logit_backward xlogy logaddexp addcmul addcdiv lerp nan_to_num
    _softmax_backward_data _log_softmax_backward_data
    native_layer_norm_backward native_group_norm_backward native_batch_norm_backward
    nll_loss_forward nll_loss_backward nll_loss2d_forward nll_loss2d_backward
    mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward huber_loss huber_loss_backward
    binary_cross_entropy binary_cross_entropy_backward binary_cross_entropy_with_logits
    embedding_dense_backward unfold_backward
    _unsafe_masked_index_put_accumulate hardshrink softshrink aminmax frac count_nonzero nansum
    norm col2im
    """.split()  # noqa: SIM905 (a list would take a line for each)
)
# These are plain elementwise steps, so each may be rounded to the dtype.
IN_DTYPE = frozenset(
    {"glu_backward", "mse_loss_backward", "huber_loss_backward", "smooth_l1_loss_backward"}
)
