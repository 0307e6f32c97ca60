"""Runs of ONNX nodes that runtimes replace with one fused kernel, and near misses that they must leave alone.

They are ops of the catalogue, but no part of the public `reference`.
"""
