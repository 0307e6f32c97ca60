"""Checks a user's ONNX file on each runtime, and against its original. This needs no PyTorch."""
