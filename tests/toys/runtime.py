"""ONNX's own evaluator, with a fault: real results lose their sign."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def load(blueprint, model):
    evaluator = ReferenceEvaluator(onnx.load_from_string(model))
    return lambda arrays: [np.abs(output) for output in evaluator.run(None, dict(arrays))]
