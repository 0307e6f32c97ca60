"""An ONNX model: reading it, and walking through it."""
