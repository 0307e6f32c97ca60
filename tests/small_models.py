"""Small ONNX models, from ONNX's own text format, and a way to check them."""

import numpy as np
import onnx
import onnx.parser

from tests.helpers import strict_json

ENCODER_BLOCK = """
    [norm_{n}] a{n} = LayerNormalization<epsilon = 1e-12>(x{n}, scale, shift)
    [up_{n}] b{n} = MatMul(a{n}, up)
    [gelu_{n}] c{n} = Gelu(b{n})
    [down_{n}] d{n} = MatMul(c{n}, down)
    [flip_{n}] e{n} = Transpose<perm = [0, 2, 1]>(a{n})
    [scores_{n}] f{n} = MatMul(a{n}, e{n})
    [scaled_{n}] g{n} = Mul(f{n}, eighth)
    [weights_{n}] h{n} = Softmax(g{n})
    [mixed_{n}] i{n} = MatMul(h{n}, d{n})
    [sum_{n}] x{next} = Add(x{n}, i{n})
"""


def model(signature, body, opset=20, **weights):
    imports = f'"" : {opset}, "com.microsoft" : 1, "mine" : 1'
    found = onnx.parser.parse_model(
        f"<ir_version: 9, opset_import: [{imports}]> g {signature} {{{body}}}"
    )
    for name, values in weights.items():
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        found.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return found


def encoder(depth=3):
    rng = np.random.default_rng(0)
    body = "[embed] x0 = Gather(table, ids)" + "".join(
        ENCODER_BLOCK.format(n=n, next=n + 1) for n in range(depth)
    )
    return model(
        f"(int64[batch, length] ids) => (float[batch, length, 32] x{depth})",
        body,
        table=rng.normal(0, 0.3, (50, 32)),
        scale=rng.uniform(0.5, 1.5, 32),
        shift=rng.normal(0, 0.1, 32),
        up=rng.normal(0, 0.2, (32, 64)),
        down=rng.normal(0, 0.1, (64, 32)),
        eighth=0.125,
    )


def checker(command, folder):
    """Gives a function that checks a model: its exit status, its output and its one configuration."""

    def check(proto, *options, **inputs):
        if proto is not None:
            onnx.save(proto, folder / "model.onnx")
        if inputs:
            np.savez(folder / "inputs.npz", **inputs)
        status, output = command(
            "check", "model.onnx", *options, *["--inputs", "inputs.npz"] * bool(inputs)
        )
        assert "Traceback" not in output, output
        if status == 2:
            return status, output, None
        (found,) = strict_json(folder / "conformance-report/results.json")["check"][
            "configurations"
        ]
        return status, " ".join(output.split()), found

    return check


def wrong(found):
    return [layer["nodes"] for layer in found["wrong_layers"]]
