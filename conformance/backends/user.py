"""Users' kernel modules and runtime modules, inside a worker."""

import contextlib
import functools
import importlib
import inspect
import numbers
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from conformance.arrays import from_tensor
from conformance.backends.importing import imported, is_path
from conformance.backends.stages import Runner, StageError, describe
from conformance.dtypes import is_float, numpy_dtype
from conformance.forms import Declined
from conformance.outcome import Fault
from conformance.program import Program
from reference.precision import Array

_MOST_ELEMENTS = 1 << 26
# `from numpy import exp` does not offer a kernel.
_LIBRARIES = {"numpy", "scipy", "math", "operator", "_operator", "torch", "torchvision", "jax"}


@dataclass(frozen=True)
class Function:
    """The keywords that a function `takes` (None for any), and those that it `needs`."""

    takes: frozenset[str] | None = None
    needs: frozenset[str] = frozenset()


def functions(word: str) -> dict[str, Function] | None:
    """The module's public functions, or None if there is no module of that name."""
    try:
        module = imported(word)
    except BaseException as error:
        absent = isinstance(error, ModuleNotFoundError) and not is_path(word)
        if absent and f"{word}.".startswith(f"{getattr(error, 'name', '')}."):
            return None
        raise StageError("load", _located(error)) from None
    return {
        name: _signature(value)
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_") and not _is_borrowed(value, module)
    }


def newest_opset() -> int:
    import onnx

    return onnx.defs.onnx_opset_version()


def prepare(dtype: str, reads_onnx: bool) -> None:
    numpy_dtype(dtype)
    if reads_onnx:
        importlib.import_module("onnx")


def load(program: Program, model: bytes | None) -> Runner:
    module, variant = imported(program.target.backend.module), program.variant
    if model is not None:
        return _runtime(module.load_onnx, model)
    kernel = getattr(module, variant.op)

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        with _calling():
            return outputs_of(kernel(**variant.arguments(arrays)))

    return run


def outputs_of(result: Any) -> list[Array]:
    """One array, or a tuple or list of them. A list of Python numbers is one array."""
    if isinstance(result, list) and all(type(item) in (int, float) for item in result):
        result = np.array(result, None if result else np.int64)
    return [_array(item) for item in (result if isinstance(result, tuple | list) else [result])]


def _runtime(load_onnx: Callable[[bytes], Any], model: bytes) -> Runner:
    import onnx

    graph = onnx.load_from_string(model).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in constants]
    try:
        with _calling(model):
            session = load_onnx(model)
    except Fault as fault:
        raise StageError("load", str(fault)) from None
    if not callable(session):
        raise StageError("load", f"load_onnx returned {type(session).__name__}, not a function")

    def run(arrays: Mapping[str, Array]) -> list[Array]:
        with _calling(model):
            return outputs_of(
                session({name: np.asarray(arrays[name], order="C") for name in names})
            )

    return run


@contextlib.contextmanager
def _calling(model: bytes | None = None) -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except NotImplementedError as error:
        raise Declined(" ".join(str(error).split())[:300] or "declined by the module") from None
    except Exception as error:
        if model is not None and (flaw := _flaw(model)):  # A runtime may refuse such a model.
            raise Declined(f"the model is not valid ONNX: {flaw}") from None
        raise Fault("exception", _located(error)) from None


@functools.lru_cache(maxsize=8)
def _flaw(model: bytes) -> str:
    import onnx

    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return " ".join(str(error).split())[:300]
    return ""


def _array(value: Any) -> Array:
    if not isinstance(value, numbers.Number | list) and not hasattr(value, "__array__"):
        raise Fault("dtype", f"{type(value).__name__} instead of an array")
    array = from_tensor(value)
    if not (is_float(array.dtype) or array.dtype.kind in "iubc"):
        raise Fault("dtype", f"an array of {array.dtype} instead of numbers")
    if array.size > _MOST_ELEMENTS:  # Not worth sending to the judge.
        raise Fault("shape", f"shape {array.shape}, far larger than any right answer")
    return array


def _located(error: BaseException) -> str:
    """The error, and the last line outside any installed library that it passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"SyntaxError: {error.msg} ({Path(error.filename).name}, line {error.lineno})"
    folder = str(Path(__file__).parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", folder, str(Path(inspect.__file__).parent)))
    ]
    last = ([frame for frame in frames if "-packages" not in frame.filename] or frames)[-1:]
    return describe(error) + "".join(f" ({Path(f.filename).name}, line {f.lineno})" for f in last)


def _is_borrowed(value: Any, module: ModuleType) -> bool:
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    return isinstance(value, np.ufunc) or home in _LIBRARIES - {module.__name__.partition(".")[0]}


def _signature(function: Callable[..., Any]) -> Function:
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):  # Compiled functions may not tell.
        return Function()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes = frozenset(p.name for p in named if p.kind is not p.POSITIONAL_ONLY)
    return Function(
        None if any(p.kind is p.VAR_KEYWORD for p in parameters) else takes,
        frozenset(p.name for p in named if p.default is p.empty),
    )
