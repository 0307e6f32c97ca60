import math

import numpy as np

from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value
from reference.numerics import Array
from reference.patterns import qdq_pattern as qdq
from reference.patterns.attention_pattern import DEPTH, HEADS, weights_of
from reference.patterns.constants import table
from reference.patterns.gelu_pattern import constant_of
from reference.patterns.matmul_pattern import scale_of


class _Steps:
    """Nodes whose operands may be numbers, which become constants of the input's dtype."""

    def __init__(self, input: Value) -> None:
        self.graph, self._dtype = input.graph, input.dtype

    def __call__(self, kind: str, *operands: object, **attributes: object) -> Value:
        values = (
            x if isinstance(x, Value) else self.graph.constant(np.asarray(x), self._dtype)
            for x in operands
        )
        return self.graph.node(kind, *values, **attributes)

    def outputs(self, miss: str, found: Value, inner: Value) -> list[Value]:
        """A second use is by a node, since runtimes look out for the graph's own outputs."""
        return [found, self.used(inner)] if miss == "used twice" else [found]

    def clipped(self, x: Value) -> Value:
        return (
            self("Clip", x, min=-1.0, max=2.0) if self.graph.opset < 11 else self("Clip", x, -1, 2)
        )

    def used(self, value: Value) -> Value:
        return self("Neg", self("Neg", value))


def layer_norm_pattern(input: Value, centred: bool, miss: str) -> list[Value]:
    do, x = _Steps(input), input
    if centred:
        middle = do.graph.reduce("ReduceMean", x, [1 if miss == "axis" else -1])
        x = do("Sub", middle, x) if miss == "reversed" else do("Sub", x, middle)
    squares = do.graph.reduce(
        "ReduceMean", do("Pow", x, 4 if miss == "exponent" else 2), [1 if "axis" in miss else -1]
    )
    unit = do(
        "Div",
        x,
        do("Sqrt", do("Add", squares, np.abs(table(3, 1)) if miss == "eps per row" else 1e-3)),
    )
    found = do("Mul", unit, table(3, 1) if miss == "scale per row" else table(8))
    return do.outputs(miss, do("Add", found, table(8, start=9)) if centred else found, unit)


def skip_layer_norm_pattern(input: Value, skip: Value, miss: str) -> list[Value]:
    do = _Steps(input)
    x = do("Add", input, table(8, start=20)) if miss == "bias" else input
    both = do("Add", x, do.graph.take(skip, [0], 1) if miss == "shared skip" else skip)
    scale = table(1 if miss == "one scale" else 8)
    found = do(
        "LayerNormalization",
        both,
        scale,
        table(8, start=9),
        axis=1 if miss == "axis" else -1,
        epsilon=1e-3,
    )
    return do.outputs(miss, found, both)


def gelu_pattern(input: Value, gate: str, miss: str) -> list[Value]:
    do, number = _Steps(input), constant_of(gate, miss)
    x = do("Add", input, table(8)) if miss == "bias" else input
    if gate == "sigmoid":
        opened = do("Sigmoid", do("Mul", x, number))
        return do.outputs(miss, do("Mul", x, opened), opened)
    half = 0.51 if miss == "half" else 0.5
    if gate == "erf":
        opened = do("Add", do("Erf", do("Div", x, number)), 1)
        return do.outputs(miss, do("Mul", do("Mul", x, opened), half), opened)
    inner = do("Mul", do("Add", x, do("Mul", do("Pow", x, 3), number)), math.sqrt(2 / math.pi))
    opened = do("Add", do("Tanh", inner), 1)
    # This one is not fused if it ends the graph.
    return do.outputs(miss, do.used(do("Mul", do("Mul", x, half), opened)), opened)


def attention_pattern(input: Value, mask: Value, miss: str) -> list[Value]:
    do, g = _Steps(input), input.graph
    (x,) = layer_norm_pattern(input, centred=True, miss="none")

    def projected(rows: Value, part: int) -> Value:
        weight, bias = weights_of(part)
        return do("Add", do("MatMul", rows, weight), bias)

    q, k, v = (
        do(
            "Transpose",
            do("Reshape", projected(x, part), g.constant([0, 0, HEADS, DEPTH])),
            perm=order,
        )
        for part, order in enumerate([[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]])
    )
    seen = g.cast(g.unsqueeze(g.unsqueeze(mask, [1]), [2]), input.dtype)
    bias = do("Mul", do("Sub", 1, seen), -1 if miss == "mask value" else -10_000)
    scores = do("Add", do("Div", do("MatMul", q, k), 3 if miss == "scale" else 2), bias)
    if miss == "axis" and g.opset >= 13:  # Before, a Softmax took in every later axis.
        if g.opset == 13:
            raise Declined("ONNX cannot reshape to an empty axis at this opset")
        rows = do("Softmax", do("Flatten", scores, axis=2))
        weights = do("Reshape", rows, do("Shape", scores), allowzero=1)
    else:
        weights = do("Softmax", scores, axis=2 if miss == "axis" else 3)
    mixed = do("Transpose", do("MatMul", weights, v), perm=[0, 2, 1, 3])
    found = do("Add", projected(do("Reshape", mixed, g.constant([0, 0, HEADS * DEPTH])), 3), x)
    return do.outputs(miss, found, weights)


def conv_pattern(input: Value, then: str, miss: str) -> list[Value]:
    do = _Steps(input)

    def padded(x: Value, fill: float) -> Value:
        if do.graph.opset < 11:
            return do("Pad", x, pads=[0, 0, 1, 1] * 2, value=float(fill))
        return do("Pad", x, do.graph.constant([0, 0, 1, 1] * 2), fill)

    x, sides = (padded(input, miss != "padded"), 0) if "padded" in miss else (input, 1)
    y = do("Conv", x, table(8, 8, 3, 3), table(8, start=3), pads=[sides] * 4)
    numbers = table(8, start=5) if miss == "along the width" else table(8, 1, 1, start=5)
    mean, variance, weight, bias = (table(8, start=8 * at) for at in range(4))
    steps = {
        "batch norm": lambda: do(
            "BatchNormalization", y, weight, bias, mean, np.abs(variance), epsilon=2.0**-7
        ),
        "relu": lambda: do("Relu", y),
        "relu and clip": lambda: do.clipped(do("Relu", y)),
        "hard sigmoid": lambda: do("HardSigmoid", y, alpha=0.25, beta=0.375),
        "scale": lambda: do("Mul", y, numbers),
        "bias": lambda: do("Add", y, numbers),
        "residual": lambda: do("Add", y, input),
        "max pool": lambda: do("MaxPool", padded(y, 0), kernel_shape=[2, 2], strides=[2, 2]),
    }
    return do.outputs(miss, steps[then](), y)


def matmul_pattern(input: Value, other: Value, scaled: str, miss: str) -> list[Value]:
    do, scale = _Steps(input), scale_of(miss)
    other = do("Transpose", other, perm=[0, 2, 1]) if miss == "transposed" else other
    if scaled == "input":
        before = do("Div", scale, input) if miss == "over the product" else do("Mul", input, scale)
        return do.outputs(miss, do("MatMul", before, other), before)
    before = do("MatMul", input, other)
    return do.outputs(
        miss,
        do("Div", scale, before) if miss == "over the product" else do("Div", before, scale),
        before,
    )


def qdq_pattern(input: Value, inner: str, codes: str) -> list[Value]:
    do, g = _Steps(input), input.graph

    def through_codes(x: Value, step: object, zero: Array) -> Value:
        point = g.constant(zero, codes)
        return do("DequantizeLinear", do("QuantizeLinear", x, step, point), step, point)

    def weights(values: Array) -> Value:
        return do(
            "DequantizeLinear", g.constant(values, "int8"), qdq.WEIGHT_STEP, g.constant(0, "int8")
        )

    def given() -> Value:
        return through_codes(input, qdq.STEP, qdq.ZEROS[codes])

    def other() -> Value:
        return through_codes(do("Neg", input), qdq.OTHER_STEP, qdq.ZEROS[codes])

    if inner == qdq.WEIGHTS_ONLY:
        return [do("MatMul", input, weights(qdq.CODES))]
    steps = {
        "conv": lambda: do("Conv", given(), weights(qdq.FILTERS), qdq.BIAS),
        "conv of real weights": lambda: do("Conv", given(), qdq.REAL_FILTERS),
        "matmul": lambda: do("MatMul", given(), weights(qdq.CODES)),
        "add": lambda: do("Add", given(), other()),
        "mul": lambda: do("Mul", given(), other()),
        "softmax": lambda: do("Softmax", given(), axis=3),
        "sigmoid": lambda: do("Sigmoid", given()),
        "leaky relu": lambda: do("LeakyRelu", given(), alpha=0.25),
        "clip": lambda: do.clipped(given()),
        "average pool": lambda: do("AveragePool", given(), kernel_shape=[1, 3]),
        "max pool": lambda: do("MaxPool", given(), kernel_shape=[1, 3]),
        "nothing": given,
    }
    return [through_codes(steps[inner](), qdq.result_step(inner), qdq.result_zero(inner, codes))]
