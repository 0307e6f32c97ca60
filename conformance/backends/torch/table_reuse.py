"""Makes PyTorch's exporters reuse the tables that they otherwise rebuild for every export.

All are private, so each shortcut is skipped where PyTorch has moved it. None is known to change a model,
but they last as long as the process, so no worker of the nightly profile takes them.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

_kernels: dict[Any, dict[Any, Any]] = {}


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
    # onnxscript parses the source of all its functions to list them, and the list is the same for each table.
    if listing := getattr(
        getattr(_registration, "onnxscript_apis", None), "get_torchlib_ops", None
    ):
        _registration.onnxscript_apis.get_torchlib_ops = functools.cache(listing)


@functools.cache
def reuse_composite_ops() -> None:
    """Finds the composite ops once, and makes their kernels for tracing once."""
    from torch._export import utils
    from torch.export import exported_program

    for module in (utils, exported_program):
        for name in ("_materialize_cpp_cia_ops", "_is_preservable_cia_op"):
            if hasattr(module, name):
                setattr(module, name, functools.cache(getattr(module, name)))
    if real := getattr(exported_program, "_override_composite_implicit_decomp", None):
        exported_program._override_composite_implicit_decomp = functools.partial(_overridden, real)


@contextlib.contextmanager
def _overridden(real: Callable[..., Any], table: dict[Any, Any], **options: Any) -> Iterator[None]:
    """Each export gives a thousand ops a dozen kernels apiece, unless they have them. Only the
    composite kernel depends on the `table`, and PyTorch replaces that one anyway.
    """
    from torch._C import DispatchKey

    before = {op: op.py_kernels.copy() for op in table}
    try:
        for op, own in before.items():
            op.py_kernels.update(_kernels.get(op, {}) | own)
        with real(table, **options):
            for op in table.keys() - _kernels.keys():
                added = (
                    op.py_kernels.keys()
                    - before[op].keys()
                    - {DispatchKey.CompositeImplicitAutograd}
                )
                _kernels[op] = {key: op.py_kernels[key] for key in added}
            yield
    finally:
        for op, own in before.items():
            op.py_kernels.clear()
            op.py_kernels.update(own)
