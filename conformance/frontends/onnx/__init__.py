"""What an ONNX graph means: each node's true value and bound, from the op that recognises it."""
