"""Compiling with TVM for the CPU, and keeping the result on disk."""

import contextlib
import functools
import hashlib
import importlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from conformance.backends import cache
from conformance.backends.program import Blueprint
from conformance.backends.stages import stage
from reference.numerics import Array


def _import_tvm() -> Any:
    """TVM imports PyTorch if it can, which triples the time and serves nothing here."""
    hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("tvm")
    finally:
        if hidden:
            del sys.modules["torch"]


tvm = _import_tvm()
_ffi = importlib.import_module("tvm_ffi")
_ALIGNMENT = 64


def target_of(tuned: bool) -> dict[str, Any]:
    """Users build for their processor, with LLVM's optimiser. That takes five times as long."""
    if tuned:
        return {"kind": "llvm", "mcpu": str(tvm.target.codegen.llvm_get_system_cpu())}
    return {"kind": "llvm", "opt-level": 0}


def compiled(module: Any, tuned: bool, key: str) -> Any:
    """A runtime module. Two sources that import to the same module share one compilation."""
    with stage("compile"):
        if (library := stored(key)) is not None:
            return library
        executable = _built(module, tuned)
        if cache.enabled() and shutil.which("cc"):  # TVM links a library with the C compiler.
            # A library that cannot be saved, as on a full disk, is no fault of TVM's.
            with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "module.so")  # Linking it as C++ takes three times as long.
                executable.export_library(str(file), cc="cc", options=["-lm"])
                return _loaded(key, cache.write(key, file.read_bytes()))
        return executable.jit()


def compiled_for_once(module: Any, tuned: bool) -> Any:
    """A runtime module that is neither linked nor kept."""
    with stage("compile"):
        return _built(module, tuned).jit()


def _built(module: Any, tuned: bool) -> Any:
    return tvm.compile(module, target=tvm.target.Target(target_of(tuned)))


def library_of(blueprint: Blueprint, module: Callable[[], Any]) -> Any:
    """The module is only made if the cache has no library for this program."""
    library = stored(key := cache.key(blueprint.key, target_of(blueprint.tuned)))
    return compiled(module(), blueprint.tuned, key) if library is None else library


def stored(key: str) -> Any | None:
    with contextlib.suppress(OSError):
        return _loaded(key, library) if (library := cache.read(key)) else None
    return None


def module_key(module: Any, tuned: bool) -> str:
    """The printed module leaves its constants out, and TVM's own serialiser crashes on them."""
    digest = hashlib.sha256(module.script().encode())

    def add_constant(node: Any) -> None:
        # Constants hold their tensor as `data` before TVM 0.27, and as `value` from it.
        for tensor in (getattr(node, "data", None), getattr(node, "value", None)):
            if isinstance(tensor, tvm.runtime.Tensor):
                digest.update(
                    repr((tensor.shape, tensor.dtype)).encode() + tensor.numpy().tobytes()
                )

    for function in module.functions.values():
        if isinstance(function, tvm.relax.Function):
            tvm.relax.analysis.post_order_visit(function, add_constant)
    # Printing may round a real number, which the structural hash does not.
    parts = (
        target_of(tuned),
        tvm.__version__,
        _ffi.__version__,
        digest.hexdigest(),
        _ffi.structural_hash(module),
    )
    return cache.key(*parts, modules=[__name__])


def to_tensor(array: Array) -> Any:
    """A copy. Aligning it ourselves takes a sixth of the time that TVM's own function does."""
    if not array.size or array.dtype.kind not in "fiu":  # numpy's DLPack has no bfloat16.
        return tvm.runtime.tensor(np.asarray(array, order="C"))
    memory = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
    copy[...] = array
    return _ffi.from_dlpack(copy)


@functools.lru_cache(maxsize=32)  # TVM never unloads a library, and would load it again.
def _loaded(key: str, library: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, f"{key}.so")).write_bytes(library)
        return tvm.runtime.load_module(str(file))
