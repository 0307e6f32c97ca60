"""The `com.microsoft` nodes that onnxruntime's own tools write into files."""
