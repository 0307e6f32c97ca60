"""What onnxruntime's optimiser makes of QDQ groups."""

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, formula, tracked
from conformance.ledger.shared.qdq import given, result
from reference.numerics import Array, Precision, Tracked
from reference.numerics.arithmetic import multiply
from reference.numerics.named import picked, unknown
from reference.ops.products.conv2d import conv2d
from reference.ops.quantized.matmul_nbits import matmul_nbits
from reference.patterns import qdq_pattern as pattern


def _floored(scale: Array | np.float32) -> Array:
    return np.asarray(1 / np.floor(np.float32(1) / scale), np.float32)


def floors_the_reciprocal(model: Model) -> Model:
    """Of a QLinearSoftmax node's output scale."""
    return model.with_inputs(fourth=_floored(model.case.inputs["fourth"]))


@formula
def fused_softmax_floors_the_reciprocal(case: Case, p: Precision) -> Tracked:
    step = pattern.result_step("softmax")
    share = float(step / _floored(step))
    return result(case, multiply(pattern.INNER["softmax"](given(case, p)), share))


@formula
def quantizes_real_filters(case: Case, p: Precision) -> Tracked:
    """To int8, with one scale for their range."""
    real = pattern.REAL_FILTERS
    step = np.ptp(real) / 255
    zero = np.array(np.rint(-128 - real.min() / step), np.int8)
    filters = pattern.through_codes(Tracked.exact(p, real), step, zero)
    return result(case, conv2d.formula(p, given(case, p), filters))


@formula
def quantizes_once(case: Case, p: Precision) -> Tracked:
    """To the codes of the narrower range, which is the first."""
    return given(case, p)


@formula
def quantizes_real_inputs(case: Case, p: Precision) -> Tracked:
    """As MatMulNBits does at its accuracy level 4. A row may have no scale that float32 holds."""
    codes = np.pad(pattern.CODES.T.astype(np.int16), ((0, 0), (0, 16 - pattern.WIDTH))) + 128
    scales, x = np.full((pattern.WIDTH, 1), pattern.WEIGHT_STEP), tracked(case, p)
    largest = np.abs(x.value).max(-1, keepdims=True)
    has_scale = (largest == 0) | ((128 * p.flush < largest) & (largest < p.storage.largest / 256))
    operands = (picked(has_scale, x, 0), codes.astype(np.uint8)[:, None], scales)
    found = matmul_nbits.formula(p, *operands, bits=8, accuracy_level=4)
    return unknown(found, np.broadcast_to(~has_scale, found.shape))
