"""A runtime module: ONNX's own evaluator, which misreads RoiAlign below opset 16.

opconform run --backend examples/onnx_reference.py --op roi_align
"""

import onnx
from onnx.reference import ReferenceEvaluator


def load_onnx(model):
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))
    return lambda inputs: evaluator.run(None, inputs)
