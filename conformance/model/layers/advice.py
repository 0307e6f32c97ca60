"""What to tell a user whose model does not load or run."""

from collections.abc import Sequence

import onnx

from conformance.model.graph import plain
from conformance.model.graph.graph import axes_of, is_tensor
from conformance.model.graph.with_inputs import ModelWithInputs

_MOST_AXES = 8


def on_failure(model: ModelWithInputs, message: str) -> str:
    """The runtime's message, after the reference's own reason for refusing a node that it speaks of."""
    for node, why in plain.objections(model.graph, model.inputs):
        if node.op_type in message:
            return f"At {node.name} ({node.op_type}), {why}.\nThe runtime says: {message}"
    return message


def refusing_node(model: ModelWithInputs, places: Sequence[int], why: str) -> onnx.NodeProto:
    """The one of a layer's nodes that has no answer for this reason, or else the last."""
    nodes = [model.graph.nodes[at] for at in places]
    found = plain.objections(model.graph, model.inputs) if len(nodes) > 1 else ()
    return next((node for node, own in found if own == why and node in nodes), nodes[-1])


def on_generated_inputs(model: ModelWithInputs) -> str:
    start = "the model does not run on generated inputs"
    if not open_sizes(model):
        return f"{start}, so give it yours with --inputs"
    return (
        f"{start}, whose sizes are {label_of(model)}. Give sizes that go together with --shape, in that "
        "form, or give it your own inputs with --inputs"
    )


def label_of(model: ModelWithInputs) -> str:
    """For generated inputs."""
    sizes = open_sizes(model)
    return (
        ", ".join([*sizes[:_MOST_AXES], *["…"] * (len(sizes) > _MOST_AXES)]) or "generated inputs"
    )


def open_sizes(model: ModelWithInputs) -> list[str]:
    """As `--shape` takes them: by axis, or by input where an axis has no name of its own."""
    sizes, shapes = dict[str, int](), []
    for name, value in model.graph.inputs.items():
        shape = model.inputs[name].shape if is_tensor(value) else ()
        pairs = zip(axes_of(value) or (), shape, strict=False)
        dynamic = [(axis, size) for axis, size in pairs if isinstance(axis, str)]
        fitting = [bool(axis) and sizes.setdefault(axis, size) == size for axis, size in dynamic]
        if not all(fitting):
            shapes.append(f"{name}={'x'.join(map(str, shape))}")
    return [*(f"{axis}={size}" for axis, size in sizes.items()), *shapes]
