"""Optimisers that rewrite an ONNX model. Each module has:

- `transform(blueprint, model)`, which gives the rewritten model, without the rewrites in
  `blueprint.switched_off`;
- `fired(blueprint, model)`, the names of the rewrites that change this model.
"""
