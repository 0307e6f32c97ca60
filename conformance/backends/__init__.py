"""The backends, as sources composed with runtimes. Only the submodules import frameworks."""

import functools
import importlib.metadata
import importlib.util

from conformance.program import Backend

BACKENDS = {
    backend.name: backend
    for backend in (
        Backend("torch", None, "eager"),
        Backend("ort-dynamo", "dynamo", "ort"),
        Backend("ort-torchscript", "torchscript", "ort"),
        Backend("ort-graph", "graph", "ort"),
        Backend("tvm-dynamo", "dynamo", "relax"),
        Backend("tvm-torchscript", "torchscript", "relax"),
        Backend("tvm-graph", "graph", "relax"),
        Backend("tvm-export", None, "exported"),
        Backend("tvm-te", None, "te"),
    )
}
SOURCES = ("dynamo", "torchscript", "graph")
FAMILIES = {
    family: [name for name in BACKENDS if name.startswith(f"{family}-")]
    for family in ("ort", "tvm")
}

_TORCH = ("torch", "torchvision")
NEEDS: dict[str | None, tuple[str, ...]] = {
    "eager": _TORCH,
    "dynamo": (*_TORCH, "onnx", "onnxscript"),
    "torchscript": (*_TORCH, "onnx"),
    "graph": ("onnx",),
    "exported": (*_TORCH, "tvm"),
    "ort": ("onnxruntime",),
    "relax": ("tvm",),
    "te": ("tvm",),
}
_DISTRIBUTIONS = {"tvm": "apache-tvm", "tvm_ffi": "apache-tvm-ffi", "onnx_ir": "onnx-ir"}


def missing_libraries(backend: Backend) -> list[str]:
    needed = dict.fromkeys(NEEDS.get(backend.source, ()) + NEEDS.get(backend.runtime, ()))
    return [distribution(name) for name in needed if not _importable(name)]


def distribution(module: str) -> str:
    return _DISTRIBUTIONS.get(module, module)


@functools.cache
def version(module: str) -> str | None:
    """The installed version, read without importing the library."""
    if not _importable(module):
        return None
    try:
        return importlib.metadata.version(distribution(module))
    except importlib.metadata.PackageNotFoundError:
        # Installed under another name, such as onnxruntime-gpu, or from a source tree.
        names = importlib.metadata.packages_distributions().get(module)
        return importlib.metadata.version(names[0]) if names else "unknown"


def _importable(module: str) -> bool:
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None
