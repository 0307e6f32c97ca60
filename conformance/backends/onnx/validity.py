"""Whether a model is ONNX at all."""

import onnx


def flaw(model: bytes) -> str:
    return (found := objection(model)) and f"the exported model is not valid ONNX: {found}"


def objection(model: bytes) -> str:
    """What ONNX's own checker objects to, or nothing."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return " ".join(str(error).split())[:500]
    return ""
