"""The dtypes of the tensors after a node that only onnxruntime defines."""

import numpy as np
import onnx
import pytest

from conformance.frontends.onnx.rules import RULES
from conformance.model.graph.reading import graph_of
from conformance.model.graph.stand_ins import source_of
from conformance.model.graph.with_inputs import ModelWithInputs
from tests.small_models import model

FUSED = """
    a, lengths = com.microsoft.EmbedLayerNormalization(ids, , table, table, , ones, ones)
    b, mean, , total = com.microsoft.SkipLayerNormalization(a, a, ones)
    c = com.microsoft.FastGelu(total) d = Add(b, c) e = SimplifiedLayerNormalization(d, ones)
    shape = Shape(e) longer = Add(shape, shape) y = Reshape(e, shape)
"""


@pytest.mark.parametrize(("kind", "dtype"), [("float", "float32"), ("float16", "float16")])
def test_a_fused_file_without_value_info_has_its_dtypes(kind, dtype):
    weights = {"table": np.ones((9, 64), dtype), "ones": np.ones(64, dtype)}
    proto = model(f"(int32[1, n] ids) => ({kind}[1, n, 64] y)", FUSED, **weights)
    found = ModelWithInputs(graph_of(proto.SerializeToString()), {"ids": np.ones((1, 5), np.int32)})
    assert {str(found.dtype(name)) for name in (*"abcde", "total")} == {dtype, found.main_dtype}
    assert found.main_dtype == dtype
    others = [str(found.dtype(name)) for name in ("lengths", "mean", "longer")]
    assert others == ["int32", "float32", "int64"]
    assert found.computes == [True] * 5 + [False] * 3
    assert found.sizes["e"] == 5 * 64


@pytest.mark.slow
def test_each_dtype_is_one_that_onnxruntimes_schema_allows():
    from conformance.backends.onnx.ort import onnxruntime

    schemas = onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema()
    ours = [each for each in schemas if f"{each.domain}.{each.name}" in RULES]
    ours = [each for each in ours if each.domain == "com.microsoft"]
    assert ours
    for schema in ours:
        node = onnx.helper.make_node(schema.name, [each.name for each in schema.inputs], [])
        variables = [each.typeStr for each in schema.inputs]
        for at, output in enumerate(schema.outputs):
            if isinstance(source := source_of(node, at), str):
                is_bound = output.typeStr in variables and len(output.types) > 1
                assert f"tensor({source.lower()})" in output.types, (schema.name, output.name)
                assert not is_bound, (schema.name, output.name)
            elif output.typeStr in variables:
                assert variables[source] == output.typeStr, (schema.name, output.name)
            else:
                assert schema.inputs[source].types <= output.types, (schema.name, output.name)
