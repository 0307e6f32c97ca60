"""Model checks of the files that people ship, made by onnxruntime's own tools from pretrained models."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
