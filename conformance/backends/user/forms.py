"""A user's formula as a PyTorch form. A repro script copies these functions, so they need nothing of ours."""

import atexit
import importlib
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree


def reseed() -> None:
    """So that the file draws the same examples and constants each time that it is imported."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)


def form_of(
    function: Callable[..., Any], examples: Any, inputs: Sequence[str], written: Sequence[str]
) -> Callable[..., Any]:
    """Takes `inputs` by keyword, in place of the examples' tensors.

    Those `written` to are copied, and the copies are the last outputs.
    """
    leaves, structure = _pytree.tree_flatten(examples)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor | np.ndarray)]

    def form(**named: Any) -> Any:
        given = list(leaves)
        for name, place in zip(inputs, places, strict=True):
            given[place] = named[name].clone() if name in written else named[name]
            if getattr(leaves[place], "requires_grad", False):
                given[place] = given[place].detach().requires_grad_()
        results = _pytree.tree_leaves(function(*_pytree.tree_unflatten(given, structure)))
        tensors = [each for each in results if isinstance(each, torch.Tensor)]
        tensors += [given[places[inputs.index(name)]].clone() for name in written]
        return tuple(each.detach() if each.requires_grad else each for each in tensors)

    return form


def formula_in(sources: Mapping[str, str], module: str, name: str) -> tuple[Any, Any]:
    """The function and its examples, from copies of its files and with a stand-in for opconform."""
    found = {}

    def op(examples: Any, axes: Any = None) -> Any:
        def declare(function: Any) -> Any:
            listed = isinstance(examples, tuple | list)
            found[function.__name__] = function, tuple(examples) if listed else (examples,)
            return function

        return declare

    def unchecked(*given: Any, **named: Any) -> Any:  # The file may also test its kernels.
        return SimpleNamespace(judged=0, declined=0, weak=0)

    sys.modules["opconform"] = stand_in = ModuleType("opconform")
    vars(stand_in).update(
        op=op, assert_conforms=unchecked, check_kernel=unchecked, NotJudged=ValueError
    )
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    for file, text in sources.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(text, "utf-8")
    sys.path[:0] = [str(root), str(root.joinpath(*module.split(".")[:-1]))]
    reseed()
    importlib.import_module(module)
    return found[name]
