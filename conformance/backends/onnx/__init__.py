"""ONNX graphs built directly, and onnxruntime."""
