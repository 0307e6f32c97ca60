"""The ops that ONNX has as a node of its own, built directly."""
