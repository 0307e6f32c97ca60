"""Small models, and onnxruntime's own tools to convert them."""

import copy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from tests.small_models import model

IDS = [{"ids": np.random.default_rng(seed).integers(50, size=(2, 9 + seed))} for seed in range(2)]
IMAGES = [
    {"x": np.random.default_rng(seed).normal(size=(2, 3, 12, 12)).astype(np.float32)}
    for seed in range(3)
]
ROWS = [
    {"x": np.random.default_rng(seed).normal(size=(24, 32)).astype(np.float32)} for seed in range(3)
]


def network(seed=0):
    rng, weights = np.random.default_rng(seed), {}
    for at, shape in enumerate([(8, 3, 3, 3), (8, 8, 3, 3)]):
        weights[f"w{at}"] = rng.normal(0, 0.2, shape)
        weights |= {f"{name}{at}": rng.uniform(0.5, 1.5, 8) for name in ("gain", "var")}
        weights |= {f"{name}{at}": rng.normal(0, 0.3, 8) for name in ("shift", "mean")}
    body = """
        [conv_0] a = Conv<pads = [1, 1, 1, 1]>(x, w0)
        [norm_0] b = BatchNormalization(a, gain0, shift0, mean0, var0)
        [relu_0] c = Relu(b) [pool] d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
        [conv_1] e = Conv<pads = [1, 1, 1, 1]>(d, w1)
        [norm_1] f = BatchNormalization(e, gain1, shift1, mean1, var1)
        [skip] g = Add(f, d) [relu_1] h = Clip(g, zero, six)
        [mean] i = GlobalAveragePool(h) [flat] j = Flatten(i)
        [head] y = Gemm<transB = 1>(j, w, bias)
    """
    signature = "(float[batch, 3, 12, 12] x) => (float[batch, 10] y)"
    last = {"w": rng.normal(0, 0.4, (10, 8)), "bias": rng.normal(0, 0.1, 10)}
    return model(signature, body, zero=0.0, six=6.0, **last, **weights)


def perceptron(outlier=1.0):
    """The third layer's weights may have an outlier channel, which the next layer all but ignores."""
    rng = np.random.default_rng(0)
    weights = {f"w{at}": rng.normal(0, 0.2, (32, 32)) for at in range(5)}
    weights |= {f"b{at}": rng.normal(0, 0.1, 32) for at in range(5)}
    weights["w2"][:, 7] *= outlier
    weights["w3"][7] /= outlier
    body = "".join(
        f"[product_{n}] p{n} = MatMul({f't{n - 1}' if n else 'x'}, w{n}) [bias_{n}] s{n} = Add(p{n}, b{n})"
        + f" [act_{n}] t{n} = LeakyRelu<alpha = 0.3>(s{n}) " * (n < 4)
        for n in range(5)
    )
    return model("(float[rows, 32] x) => (float[rows, 32] s4)", body, **weights)


def looping(kind):
    body = f"""y = Loop<body = step (int64 at, bool go, float[24, 32] old) => (bool on, float[24, 32] new) {{
        on = Identity(go) [product] a = MatMul(old, w) [inner] new = {kind}(a)
    }}>(count, yes, x)"""
    weight = np.random.default_rng(0).normal(0, 0.2, (32, 32))
    return model("(float[24, 32] x) => (float[24, 32] y)", body, w=weight, count=3, yes=True)


def through_files(proto, tool):
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "given.onnx"), Path(folder, "made.onnx")
        onnx.save(proto, given)
        tool(given, made)
        return onnx.load(made)


def optimised(proto, level="EXTENDED"):
    def tool(given, made):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(
            onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}"
        )
        options.optimized_model_filepath = str(made)
        onnxruntime.InferenceSession(given, options)

    return through_files(proto, tool)


def static(proto, inputs, form="QDQ", **options):
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    left, unsigned = (
        iter(inputs),
        QuantType.QUInt8,
    )  # Products of unsigned codes are right on any processor.
    reader = SimpleNamespace(get_next=lambda: next(left, None))
    options = {
        "activation_type": unsigned,
        "weight_type": unsigned,
        "quant_format": QuantFormat[form],
    } | options
    return through_files(proto, lambda given, made: quantize_static(given, made, reader, **options))


def dynamic(proto, inputs=(), **options):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    return through_files(
        proto, lambda a, b: quantize_dynamic(a, b, weight_type=QuantType.QUInt8, **options)
    )


def four_bits(proto, inputs=(), **options):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(copy.deepcopy(proto), block_size=16, **options)
    quantizer.process()
    return quantizer.model.model


def halved(proto, inputs=(), nodes_to_exclude=None, **options):
    from onnxruntime.transformers.onnx_model import OnnxModel

    found = OnnxModel(copy.deepcopy(proto))
    found.convert_float_to_float16(
        use_symbolic_shape_infer=False, node_block_list=nodes_to_exclude, **options
    )
    return found.model


def renamed(proto):
    """Nothing inside it keeps its name."""
    found = copy.deepcopy(proto)
    graph, names = found.graph, {"": ""}
    names |= {each.name: each.name for each in (*graph.input, *graph.output)}
    for each in graph.initializer:
        each.name = names.setdefault(each.name, f"t{len(names)}")
    for node in graph.node:
        for own in (node.input, node.output):
            own[:] = [names.setdefault(name, f"t{len(names)}") for name in own]
    graph.ClearField("value_info")
    return found


def with_weight(proto, name, change):
    found = copy.deepcopy(proto)
    (tensor,) = (each for each in found.graph.initializer if each.name == name)
    array = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(array.copy()), array.dtype), name))
    return found


def with_node(proto, name, kind="", inputs=None, **attrs):
    found = copy.deepcopy(proto)
    (node,) = (each for each in found.graph.node if each.name == name)
    own = (
        {}
        if kind
        else {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    )
    taken = node.input if inputs is None else inputs
    node.CopyFrom(
        onnx.helper.make_node(kind or node.op_type, taken, node.output, name, **own | attrs)
    )
    return found


def error_on_the_runtime(converted, original, inputs):
    sessions = [
        onnxruntime.InferenceSession(each.SerializeToString()) for each in (converted, original)
    ]
    pairs = ([session.run(None, each)[0] for session in sessions] for each in inputs)
    return max(np.linalg.norm(found - true) / np.linalg.norm(true) for found, true in pairs)
