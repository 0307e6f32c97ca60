"""An ONNX graph in a script, as calls of `onnx.helper`. ONNX's text syntax would round its constants."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.backends.registry import ORT
from conformance.graphs.onnx.trying import blueprint_for
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.literals import Literals
from conformance.repro.text import templates

_TAKEN = inspect.signature(helper.make_node).parameters


def scripts(diagnosis: Diagnosis, literals: Literals) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each template, with what it needs. ONNX's own evaluator lacks some nodes, and has faults too."""
    trial, divergence = diagnosis.trial, diagnosis.divergence
    assert trial
    graph = _code(onnx.load_from_string(trial.expectation.program), literals)
    context: dict[str, Any] = {
        "graph": graph,
        "dtype": blueprint_for(trial.expectation, trial.backend).dtype,
    }
    if not trial.backend.runtime.transforms:
        yield "body.py.jinja", context
        return
    symptom = divergence.symptom if divergence else ""
    shapes = [np.shape(each.value) for each in trial.expectation.truth.answers]
    # Such a model passes ONNX's checker, and fails on these inputs.
    fails = symptom == "invalid" and "not valid ONNX" not in trial.outcome.message
    context |= {"symptom": symptom, "shapes": shapes, "fails": fails, "result": "after"}
    yield "pass.py.jinja", context | {"uses_onnxruntime": False}
    if (fails or not trial.outcome.fault) and all(each.version for each in ORT.libraries):
        yield "pass.py.jinja", context | {"uses_onnxruntime": True}


def _code(model: onnx.ModelProto, literals: Literals) -> str:
    graph = model.graph
    return (
        templates()
        .get_template("graph.py.jinja")
        .render(
            nodes=[_node(node, literals) for node in graph.node],
            inputs=[*map(_declared, graph.input)],
            outputs=[*map(_declared, graph.output)],
            constants=[_tensor(each, each.name, literals) for each in graph.initializer],
            opsets=[(each.domain, each.version) for each in model.opset_import],
            ir_version=model.ir_version,
        )
        .strip()
    )


def _node(node: onnx.NodeProto, literals: Literals) -> tuple[str, list[str]]:
    """The call that makes it, and those for the attributes that this call cannot take."""
    given, others = [repr(node.op_type), repr([*node.input]), repr([*node.output])], []
    given += [f"name={node.name!r}"] * bool(node.name)
    given += [f"domain={node.domain!r}"] * bool(node.domain)
    for each in node.attribute:
        value = helper.get_attribute_value(each)
        is_tensor = isinstance(value, onnx.TensorProto)
        text = (
            _tensor(value, f"{node.output[0]}_{each.name}", literals) if is_tensor else repr(value)
        )
        if each.name in _TAKEN or (isinstance(value, list) and not value):
            others.append(
                f"onnx.helper.make_attribute({each.name!r}, {text}, attr_type={each.type})"
            )
        else:
            given.append(f"{each.name}={text}")
    return f"onnx.helper.make_node({', '.join(given)})", others


def _tensor(tensor: onnx.TensorProto, key: str, literals: Literals) -> str:
    array = literals.of(numpy_helper.to_array(tensor), f"constant_{key}")
    return f"onnx.numpy_helper.from_array({array}{f', {tensor.name!r}' * bool(tensor.name)})"


def _declared(value: onnx.ValueInfoProto) -> str:
    kind = value.type.tensor_type
    axes = [
        axis.dim_value if axis.HasField("dim_value") else axis.dim_param or None
        for axis in kind.shape.dim
    ]
    dtype = f"onnx.TensorProto.{onnx.TensorProto.DataType.Name(kind.elem_type)}"
    return f"onnx.helper.make_tensor_value_info({value.name!r}, {dtype}, {axes!r})"
