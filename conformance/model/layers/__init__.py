"""Checks an ONNX model on a runtime layer by layer."""
