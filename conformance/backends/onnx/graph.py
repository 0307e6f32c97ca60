"""The source that builds an ONNX graph directly."""

import onnx
from onnx import helper

from conformance.backends.program import Blueprint
from conformance.backends.stages import OURS, stage
from conformance.ops.forms.onnx_builder import GraphBuilder, Value, element_type


def export(blueprint: Blueprint) -> bytes:
    with stage(OURS):  # No backend has had a part in it yet.
        model = _built(blueprint)
    # Refuses a dtype that the node's schema does not allow: such a model is not ONNX.
    model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    return model.SerializeToString()


def _built(blueprint: Blueprint) -> onnx.ModelProto:
    builder = GraphBuilder(blueprint.opset or 0)
    inputs = {t.name: Value(builder, t.name, t.dtype, t.axes) for t in blueprint.inputs}
    result = blueprint.form()(**inputs)
    results = [result] if isinstance(result, Value) else result
    declared = [
        helper.make_tensor_value_info(v.name, element_type(v.dtype), v.axes)
        for v in inputs.values()
    ]
    outputs = [helper.make_empty_tensor_value_info(value.name) for value in results]
    body = helper.make_graph(builder.nodes, blueprint.op, declared, outputs, builder.constants)
    imports = [helper.make_opsetid("", builder.opset)]
    # The oldest IR version for the opset, since older runtimes refuse a newer one; before 4,
    # constants would have to be inputs too.
    ir_version = max(helper.find_min_ir_version_for(imports), 4)
    imports += [helper.make_opsetid(name, 1) for name in {n.domain for n in builder.nodes} - {""}]
    return helper.make_model(body, opset_imports=imports, ir_version=ir_version)
