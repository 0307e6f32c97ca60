"""Quantized nodes on random codes. int8 weights stay within ±64, so no processor's products saturate."""

import itertools

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.backends.onnx import ort
from conformance.backends.program import Blueprint
from conformance.core.values import ordinary
from conformance.model.graph.graph import declared
from tests.frontends.fused.nodes import node

U8, I8, F32 = np.uint8, np.int8, np.float32
FLOAT8 = [getattr(ml_dtypes, f"float8_{n}") for n in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]


def own(kind, *inputs, **attrs):
    return node(kind, *inputs, **{"domain": "", "opset": 21} | attrs)


def run(one):
    """All inputs but the first are weights, which onnxruntime packs for other kernels."""
    (first, array), *weights = one.given.items()
    graph = helper.make_graph(
        [one.proto],
        "one",
        [declared(first, array)],
        [onnx.ValueInfoProto(name=name) for name in one.names],
        [numpy_helper.from_array(values, name) for name, values in weights],
    )
    imports = [helper.make_opsetid("", one.opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=11)
    return [
        *map(
            ordinary, ort.load(Blueprint("model", "float32"), model.SerializeToString())(one.given)
        )
    ]


def codes(rng, dtype, *shape, most=255):
    ends = ml_dtypes.iinfo(dtype)
    low, high = (max(ends.min, -most), min(ends.max, most)) if ends.min else (0, ends.max)
    return np.asarray(rng.integers(low, high + 1, shape)).astype(dtype)


def scales(rng, *shape, about=0.02, dtype=F32):
    return np.asarray(rng.uniform(0.5, 2, shape) * about).astype(dtype)


def tensor(rng, dtype, *shape, about=0.02):
    """Codes, their scale and their zero point."""
    return codes(rng, dtype, *shape), scales(rng, about=about), codes(rng, dtype)


def weights(rng, dtype, *shape, each=()):
    zero = np.zeros(each, dtype) if dtype == I8 else np.full(each, 121, dtype)
    return codes(rng, dtype, *shape, most=64), scales(rng, *each), zero


def result(rng, dtype, about):
    return scales(rng, about=about), np.asarray(128 if dtype == U8 else -3, dtype)


def conversions(rng):
    layouts = [((), {}), ((6,), {"axis": 0}), ((6, 3), {"axis": -1, "block_size": 16})]
    wholes = (U8, I8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint4)
    for dtype, (shape, attrs), real in itertools.product(wholes, layouts, (F32, np.float16)):
        x, zero = rng.normal(size=(6, 40)).astype(real), codes(rng, dtype, *shape, most=3)
        scale = scales(rng, *shape, about=0.03 if np.dtype(dtype).kind in "iu" else 0.3, dtype=real)
        yield own("QuantizeLinear", x, scale, zero, **attrs)
        yield own("DequantizeLinear", codes(rng, dtype, 6, 40), scale, zero, **attrs)
    for dtype, (shape, attrs), saturate in itertools.product(FLOAT8, layouts, (1, 0)):
        x = (rng.normal(size=(6, 40)) * 10 ** rng.uniform(-6, 4, (6, 40))).astype(F32)
        scale, zero = scales(rng, *shape), np.zeros(shape, dtype)
        # onnxruntime is wrong just past the range, which a test of its own shows.
        x = x if saturate else np.where(np.abs(x) > 4, x * 1e6, x).astype(F32)
        yield own("QuantizeLinear", x, scale, zero, saturate=saturate, **attrs)
        yield own("DequantizeLinear", x.clip(-200, 200).astype(dtype), scale, zero, **attrs)
        yield own(
            "Cast", x * 50, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), saturate=saturate
        )
    yield own("DequantizeLinear", codes(rng, np.int32, 50, most=2**30), scales(rng))
    yield node("QuantizeLinear", rng.normal(size=99).astype(F32), scales(rng), np.int16(7))
    yield node("DequantizeLinear", codes(rng, np.uint16, 99), scales(rng), np.uint16(7))
    for shift in (-9, 0, 1, 9):
        yield own("DynamicQuantizeLinear", rng.normal(shift, 2, (9, 99)).astype(F32), outputs="qsz")
    yield own("DynamicQuantizeLinear", rng.normal(0, 2, 999).clip(-3, 3).astype(F32), outputs="qsz")


def products(rng):
    for (first, second), each in itertools.product([(U8, U8), (U8, I8), (I8, I8)], ((), (24,))):
        (a, sa, za), (b, sb, zb) = (
            tensor(rng, first, 2, 9, 301),
            weights(rng, second, 301, 24, each=each),
        )
        out, bias = result(rng, first, 2), rng.normal(size=24).astype(F32)
        yield own("MatMulInteger", a, b, za, zb)
        yield own("QLinearMatMul", a, sa, za, b, sb, zb, *out)
        yield node("MatMulIntegerToFloat", a, b, sa, sb, za, zb, bias)
        yield node("DynamicQuantizeMatMul", rng.normal(size=(9, 301)).astype(F32), b, sb, zb, bias)
        whole = codes(rng, np.int32, 24, most=9999)
        yield node("QGemm", a[0], sa, za, b.T.copy(), sb, zb, whole, *out, transB=1, alpha=0.7)
        yield node("QGemm", a[0].T.copy(), sa, za, b, sb, zb, transA=1)
    yield node("MatMulInteger16", codes(rng, np.int16, 5, 9, most=9999), codes(rng, np.int16, 9, 4))


def convolutions(rng):
    geometries = [
        ((8, 9), {"pads": [1, 1, 1, 1]}),
        ((8, 9), {"pads": [0, 1, 2, 0], "strides": [2, 1], "group": 2}),
        ((8, 9), {"auto_pad": "SAME_UPPER", "group": 16}),
        ((30,), {"dilations": [2]}),
        ((4, 5, 6), {}),
    ]
    for (first, second), (sizes, attrs) in itertools.product(
        [(U8, U8), (U8, I8), (I8, I8)], geometries
    ):
        x, sx, zx = tensor(rng, first, 2, 16, *sizes)
        filters = (16, 16 // attrs.get("group", 1), *[3] * len(sizes))
        w, out = weights(rng, second, *filters, each=(16,)), result(rng, first, 1)
        bias = codes(rng, np.int32, 16, most=9999)
        yield own("QLinearConv", x, sx, zx, *w, *out, bias, **attrs)
        yield node("QLinearConv", np.moveaxis(x, 1, -1), sx, zx, *w, *out, channels_last=1, **attrs)
        if second == U8:
            yield own("ConvInteger", x, w[0], zx, w[2][0], **attrs)


def softmax(x, out, opset):
    found = node("QLinearSoftmax", *x, *out, axis=2)
    found.proto.attribute.append(helper.make_attribute("opset", opset))
    return found


def linear_ops(rng):
    for dtype in (U8, I8):
        a, b = tensor(rng, dtype, 2, 8, 9, 10), tensor(rng, dtype, 2, 8, 9, 10)
        out, fine = result(rng, dtype, 0.04), (F32(1 / 256), dtype(np.iinfo(dtype).min))
        for other in (b, tensor(rng, dtype, 10), tensor(rng, dtype)):
            yield node("QLinearAdd", *a, *other, *out)
            yield node("QLinearMul", *a, *other, *out)
        yield node("QLinearSigmoid", *a, *fine)
        yield node("QLinearLeakyRelu", *a, *out, alpha=0.2)
        yield from (softmax(a, fine, opset) for opset in (11, 13))
        yield node("QLinearWhere", rng.random((9, 10)) < 0.5, *a, *b, *out)
        yield node("QLinearConcat", *out, *a, *b, axis=2)
        for last in (0, 1):
            yield node("QLinearGlobalAveragePool", *a, *out, channels_last=last)
            window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": last}
            yield node("QLinearAveragePool", *a, *out, channels_last=last, **window)


def packed_weights(rng):
    every = itertools.product((4, 8, 2), (16, 64), (0, 4), (1, 20), (F32, np.float16))
    for at, (bits, size, level, rows, real) in enumerate(every):
        blocks, x = -(-200 // size), rng.normal(size=(rows, 200)).astype(real)
        zeros = [None, codes(rng, U8, 24, -(-blocks * bits // 8))][at // 3 % 2]
        packed, steps = (
            codes(rng, U8, 24, blocks, size * bits // 8),
            scales(rng, 24, blocks, dtype=real),
        )
        attrs = {"K": 200, "N": 24, "bits": bits, "block_size": size, "accuracy_level": level}
        yield node(
            "MatMulNBits", x, packed, steps, zeros, None, scales(rng, 24, dtype=real), **attrs
        )
    for kind in (0, 1):
        x, attrs = rng.normal(size=(5, 48)).astype(F32), {"K": 48, "N": 6, "block_size": 32}
        yield node("MatMulBnb4", x, codes(rng, U8, 144), scales(rng, 9), quant_type=kind, **attrs)
    places = np.array([[3, -1], [0, 3]])
    for dtype, along, blocked in itertools.product(
        (ml_dtypes.int4, ml_dtypes.uint4), (0, 1), (0, 1)
    ):
        shape = [(3, 50), (40, 4)][blocked]
        given = (codes(rng, dtype, 40, 50), places, scales(rng, *shape), codes(rng, dtype, *shape))
        yield node(
            "GatherBlockQuantized", *given, gather_axis=along, quantize_axis=blocked, block_size=16
        )
    for bits, has_zeros in itertools.product((2, 4, 8), (False, True)):
        zeros = codes(rng, U8, 9, -(-3 * bits // 8)) if has_zeros else None
        given = (codes(rng, U8, 9, 6 * bits), places, scales(rng, 9, 3), zeros)
        yield node("GatherBlockQuantized", *given, bits=bits, block_size=16)


FAMILIES = (conversions, products, convolutions, linear_ops, packed_weights)
