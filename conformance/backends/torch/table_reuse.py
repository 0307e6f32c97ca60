"""Makes PyTorch's exporters reuse two tables that they otherwise rebuild for every export.

Both are private, so each shortcut is skipped where PyTorch has moved it. Neither changes a model.
"""

import functools
import sys
from typing import Any


@functools.cache
def reuse_translations() -> None:
    from torch.onnx._internal.exporter import _registration

    build = getattr(_registration.ONNXRegistry, "from_torchlib", None)
    built: dict[Any, Any] = {}

    def from_torchlib(**options: Any) -> Any:
        # The table leaves out the ops of these modules unless they have been imported.
        optional = ("torchvision", "torch.ao.quantization.fx._decomposed")
        key = (repr(options), *(name in sys.modules for name in optional))
        if build and key not in built:
            built[key] = build(**options)
        return built[key]

    if build:
        _registration.ONNXRegistry.from_torchlib = staticmethod(from_torchlib)


@functools.cache
def reuse_composite_ops() -> None:
    """Looks up the composite ops of the C++ dispatcher once, instead of once for each namespace."""
    from torch._export import utils

    if hasattr(utils, "_materialize_cpp_cia_ops"):
        utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
