"""Optimisers that rewrite an ONNX model. Each module has:

- `transform(blueprint, model)`, which gives the rewritten model, without the rewrites in
  `blueprint.switched_off`;
- `fired(blueprint, model)`, the names of the rewrites that change this model, narrowest first;
- `rewrites()`, the names of all that it tries by default, in the same order.
"""

import os

# onnxslim and onnxsim fold constants with onnxruntime, which reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
