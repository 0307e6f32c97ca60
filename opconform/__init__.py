"""Numeric conformance of PyTorch, onnxruntime and TVM against references with derived bounds."""
