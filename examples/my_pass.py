"""A pass module with one rewrite, which forgets that a factor may be negative.

opconform run --graphs 1000 --backend examples/my_pass.py
"""

import onnx


def transform_onnx(content: bytes) -> bytes:
    """Relu(x * c) becomes Relu(x) * c, so that a later layer can take in the factor."""
    model = onnx.load_from_string(content)
    graph = model.graph
    scalars = {tensor.name for tensor in graph.initializer if not tensor.dims}
    uses = [name for node in graph.node for name in node.input] + [y.name for y in graph.output]
    writers = {name: node for node in graph.node for name in node.output}
    for relu in (node for node in graph.node if node.op_type == "Relu"):
        mul = writers.get(relu.input[0])
        if (
            mul
            and mul.op_type == "Mul"
            and mul.input[1] in scalars
            and uses.count(relu.input[0]) == 1
        ):
            mul.op_type, relu.op_type = "Relu", "Mul"
            relu.input.append(mul.input.pop())
    return model.SerializeToString()
