"""Readies the model's worker for a check, when it may have served another."""

import os
import sys
from collections.abc import Sequence

import torch

from conformance.model.pytorch import fingerprinting, loading
from conformance.model.recording.own_code import users_modules

_FIRST_PATH, _FIRST_MODULES = list(sys.path), set(users_modules())


def reset(folder: str, search_path: Sequence[str]) -> bool:
    """False if a new process is needed: what the import of a user's file did cannot be undone."""
    if loading.has_imported() or {*users_modules()} - _generated() != _FIRST_MODULES:
        return False
    loading.forget()
    fingerprinting.recorded_run.cache_clear()
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()
    torch.set_default_dtype(torch.float32)
    os.chdir(folder)
    sys.dont_write_bytecode = True  # Nothing is left in the user's folder.
    sys.path[:] = dict.fromkeys([*search_path, *_FIRST_PATH])
    return True


def _generated() -> set[str]:
    """PyTorch writes some modules to temporary files."""
    return {name for name in sys.modules if name.startswith("_remote_module")} - _FIRST_MODULES
