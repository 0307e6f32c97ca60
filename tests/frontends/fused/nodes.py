"""One node, run by onnxruntime in this process and held to its rule."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from packaging.version import Version

from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.model.graph import plain
from conformance.model.graph.graph import declared
from conformance.model.graph.subgraph import case_of

pinned = pytest.mark.skipif(
    Version(onnxruntime.__version__) < Version("1.32"), reason="an older schema or kernel"
)


def normal(*shape, seed=0, scale=1.0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(0, scale, shape).astype(dtype)


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@dataclass
class OneNode:
    proto: onnx.NodeProto
    given: dict
    opset: int

    @property
    def names(self):
        return [name for name in self.proto.output if name]

    @property
    def model(self):
        inputs = [declared(*each) for each in self.given.items()]
        types = (helper.np_dtype_to_tensor_dtype(self.truth.dtype(at)) for at in itertools.count())
        outputs = [helper.make_tensor_value_info(name, next(types), None) for name in self.names]
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        imports.append(helper.make_opsetid("ai.onnx.ml", 5 if self.opset > 20 else 3))
        graph = helper.make_graph([self.proto], "one", inputs, outputs)
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    @cached_property
    def truth(self):
        return Truth.of(case_of([self.proto], self.opset, self.given, self.names))

    def run(self):
        return session_of(self.model).run(None, self.given)

    def symptoms(self, outputs):
        found = judge(self.truth, Outcome(tuple(outputs))).divergences
        return [(each.output, each.symptom, each.detail) for each in found]

    def holds(self, outputs=None):
        """They conform, none may be a little off, and an evaluation without bounds gives the same."""
        outputs = self.run() if outputs is None else outputs
        assert not (found := self.symptoms(outputs)), found
        assert not self.truth.is_weak
        values = plain.outputs(self.proto, self.opset, self.given)
        for at, (name, answer) in enumerate(zip(self.names, self.truth.answers, strict=True)):
            assert np.allclose(values[name], answer.value, 1e-9, 1e-12)
            if outputs[at].dtype.kind == "f" and not np.all(answer.unspecified):
                off = outputs[at] * (1.001 if outputs[0].itemsize > 2 else 1.1)
                assert self.symptoms([*outputs[:at], off, *outputs[at + 1 :]]), name

    def refusal(self):
        with pytest.raises(ValueError) as caught:  # noqa: PT011
            _ = self.truth
        return str(caught.value)


def node(kind, *inputs, outputs="y", opset=17, domain="com.microsoft", **attrs):
    """`outputs` has a letter for each, or `-` for one that is left out."""
    names = ["" if each is None else f"x{at}" for at, each in enumerate(inputs)]
    results = [letter.strip("-") for letter in outputs]
    proto = helper.make_node(kind, names, results, "fused", domain=domain, **attrs)
    given = {name: np.asarray(each) for name, each in zip(names, inputs, strict=True) if name}
    return OneNode(proto, given, opset)
