"""The source that builds an ONNX graph directly."""

import onnx

from conformance import forms
from conformance.backends.stages import stage
from conformance.case import Case
from conformance.forms.graph._builder import Graph, Value, element_type
from conformance.program import Variant


def graph(variant: Variant, example: Case, opset: int) -> bytes:
    with stage("export"):
        builder = Graph(opset)
        inputs = {t.name: Value(builder, t.name, t.dtype, variant.axes(t)) for t in variant.inputs}
        output = forms.find("graph", variant.op)(**variant.arguments(inputs))
        declared = [
            onnx.helper.make_tensor_value_info(value.name, element_type(value.dtype), value.axes)
            for value in inputs.values()
        ]
        outputs = [onnx.helper.make_empty_tensor_value_info(output.name)]
        body = onnx.helper.make_graph(
            builder.nodes, variant.op, declared, outputs, builder.constants
        )
        imports = [onnx.helper.make_opsetid("", opset)]
        # The oldest IR version for the opset, since older runtimes refuse a newer one; before 4,
        # constants would have to be inputs too.
        ir_version = max(onnx.helper.find_min_ir_version_for(imports), 4)
        model = onnx.helper.make_model(body, opset_imports=imports, ir_version=ir_version)
        # Refuses a dtype that the node's schema does not allow: such a model is not ONNX.
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        return model.SerializeToString()
