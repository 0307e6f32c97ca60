"""For each type of node that computes with reals: which op it is, or which ops it is made of.

Each module here gives its own as `RULES`. A type outside ONNX's own domain starts with its domain.
"""

import importlib
import pkgutil

from conformance.frontends.onnx.moves import PICKS
from conformance.frontends.onnx.node import Rule, same_as
from conformance.ops import CATALOGUE

_FAMILIES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
]
# A node that has its op's inputs, in their order, and its attributes' names needs no rule of its own.
RULES: dict[str, Rule] = {
    **{
        kind: same_as(op.definition)
        for op in CATALOGUE.ops.values()
        for kind in op.nodes
        if kind not in PICKS
    },
    **{kind: rule for family in _FAMILIES for kind, rule in getattr(family, "RULES", {}).items()},
}
