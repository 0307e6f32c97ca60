"""Carries a user's live module to the worker. It is only read, and never run, in their process.

Their own code travels by value, as it is in memory: its file may have changed, or there may be none.
"""

import contextlib
import importlib
import io
import marshal
import os
import pickle
import pkgutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import torch

from conformance.backends.stages import describe
from conformance.core.errors import UsageError
from conformance.model.recording.own_code import users_modules
from conformance.model.recording.records import SavedModule, TorchModel


def live_model(module: Any, examples: Sequence[Any], dynamic_shapes: Any, seed: int) -> TorchModel:
    """The module as it is now. Raises `UsageError` if it cannot be sent to another process."""
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"the model is a {type(module).__name__}, not a torch.nn.Module")
    if not examples or any(each is None for each in examples):
        raise UsageError("a torch.nn.Module needs an example: give its inputs")
    descriptor, file = tempfile.mkstemp(prefix="opconform-", suffix=".pt")
    os.close(descriptor)
    kind = type(module)
    try:
        imports = _sent((module, list(examples), dynamic_shapes), file)
    except Exception as error:
        os.unlink(file)
        raise UsageError(
            f"the {kind.__name__} cannot be sent to the process that checks it: {describe(error)}. "
            "Take out what cannot be pickled, or let a function make the model: "
            "opconform check FILE.py:FUNC"
        ) from None
    dtype = str(torch.get_default_dtype()).removeprefix("torch.")
    saved = SavedModule(file, len(examples), imports, dtype)
    weakref.finalize(saved, Path(file).unlink, missing_ok=True)
    return TorchModel(kind.__module__, kind.__name__, seed, saved=saved)


def loaded(saved: SavedModule) -> Any:
    """The module, its examples and its dynamic shapes, in the worker."""
    import cloudpickle

    for name in saved.imports:
        with contextlib.suppress(Exception):  # The model may not need it, and will say if it does.
            importlib.import_module(name)
    # Or a class that came before would keep the attributes that it has lost since.
    getattr(cloudpickle.cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {}).clear()
    torch.set_default_dtype(getattr(torch, saved.default_dtype))
    return torch.load(saved.file, "cpu", weights_only=False)


def _defines_ops(module: ModuleType) -> bool:
    """Only its import registers those."""
    kinds = (torch.library.Library, torch.library.CustomOpDef)
    return any(issubclass(type(each), kinds) for each in list(vars(module).values()))


def _sent(value: Any, file: str) -> tuple[str, ...]:
    """Gives the user's modules that must be imported. One that their code names as a whole takes all
    its globals along, unless one of those cannot be pickled.
    """
    own = {name: each for name, each in users_modules().items() if name != "__main__"}
    with_ops = [name for name, each in own.items() if _defines_ops(each)]
    by_value = [each for name, each in own.items() if name not in with_ops]
    try:
        return (*with_ops, *_save(value, file, by_value, ()))
    except Exception:
        return (*with_ops, *_save(value, file, by_value, by_value))


def _save(
    value: Any, file: str, by_value: Sequence[ModuleType], by_name: Sequence[ModuleType]
) -> list[str]:
    """Gives those of `by_name` that were met."""
    import cloudpickle

    met: list[str] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, each: Any) -> Any:
            if type(each) is ModuleType and each in by_name:
                met.append(each.__name__)
                return importlib.import_module, (each.__name__,)
            return _reduced(each) or super().reducer_override(each)

    pickling: Any = SimpleNamespace(Pickler=Pickler, __name__="cloudpickle")
    with _by_value(cloudpickle, by_value):
        torch.save(value, file, pickling, pickle.HIGHEST_PROTOCOL)
    return met


def _reduced(value: Any) -> Any:
    """For what refuses to be pickled, and for code, whose file cloudpickle leaves out."""
    if (kind := type(value)) is CodeType:
        return marshal.loads, (marshal.dumps(value),)
    if kind is torch.jit.ScriptFunction and hasattr(value, "_torchdynamo_inline"):
        return torch.jit.script, (value._torchdynamo_inline,)  # The function that was scripted.
    if issubclass(kind, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return pkgutil.resolve_name, (f"torch:ops.{value}",)
    if kind is not ModuleType and issubclass(kind, ModuleType):  # Such as torch.ops.
        return pkgutil.resolve_name, (value.__name__,)
    if issubclass(kind, torch.jit.ScriptModule):
        torch.jit.save(value, content := io.BytesIO())
        return torch.jit.load, (io.BytesIO(content.getvalue()), "cpu")
    if issubclass(kind, torch.nn.Module) and torch.nn.utils.parametrize.is_parametrized(value):
        return object.__new__, (kind,), vars(value)
    return None


@contextlib.contextmanager
def _by_value(cloudpickle: Any, modules: Sequence[ModuleType]) -> Iterator[None]:
    """The registry is the whole process's, so it is left as it was found."""
    before = cloudpickle.list_registry_pickle_by_value()
    added = {m.__name__: m for m in modules if m.__name__ in sys.modules.keys() - before}
    for module in added.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added.values():
            cloudpickle.unregister_pickle_by_value(module)
