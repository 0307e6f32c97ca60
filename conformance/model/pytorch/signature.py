"""Describes what a model takes and returns, as far as the call that exports it depends on that."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch

from conformance.model.pytorch.loading import FlatModel, as_given, base, leaves, tensors_in
from conformance.model.recording.records import Signature, TorchModel


def signature(model: TorchModel, flat: FlatModel, result: Any) -> Signature:
    inputs, found = tensors_in(flat.given, "example"), dict(leaves(result, "output"))
    by_position, is_training = tuple(_by_position(flat)), _is_training(model)
    arguments = flat.given if flat.unpacking == "*" else [flat.given]
    is_script = isinstance(flat.model, torch.jit.ScriptModule)  # It takes no hook.
    return Signature(
        unpacking=flat.unpacking,
        inputs=tuple(inputs),
        reals=tuple(name for name, tensor in inputs.items() if tensor.is_floating_point()),
        by_position=by_position,
        has_flat_inputs=_is_flat(arguments) and len(by_position) == len(inputs) and not is_script,
        outputs=tuple(tensors_in(result, "output")),
        numbers=tuple(
            k for k, leaf in found.items() if isinstance(leaf, torch.Tensor | int | float)
        ),
        dropped=tuple(
            f"{name} ({type(leaf).__name__})"
            for name, leaf in found.items()
            if leaf is not None and not isinstance(leaf, torch.Tensor)
        ),
        has_flat_outputs=_is_flat(result if type(result) is tuple else [result]),
        is_training=is_training,
        mode_matters=is_training and _mode_matters(model),
        was_lazy=flat.was_lazy,
        generators=flat.generators,
        made=flat.made,
        form=repr([flat.unpacking, *_form(flat)]),
        dynamic_shapes=flat.shapes.code,
        axes=flat.shapes.axes,
        dimensions=flat.shapes.dimensions,
    )


def _form(flat: FlatModel) -> Iterator[Any]:
    """All that an export holds on to. It may fix an axis that is left to it."""
    auto = {each.name for each in flat.shapes.dimensions if each.is_auto}
    free = {(each.tensor, each.axis) for each in flat.shapes.axes if each.dimension not in auto}
    for name, leaf in leaves(flat.given, "example"):
        if isinstance(leaf, torch.Tensor):
            yield (
                name,
                leaf.dtype,
                [None if (name, at) in free else n for at, n in enumerate(leaf.shape)],
            )
        else:
            yield name, leaf


def _is_flat(values: Any) -> bool:
    return all(isinstance(value, torch.Tensor) for value in values)


def _by_position(flat: FlatModel) -> Iterator[str | float]:
    """TorchScript's tracer takes arguments in the order of `forward`, defaults and numbers too."""
    names = {id(tensor): name for name, tensor in tensors_in(flat.given, "example").items()}
    args, kwargs = flat.arguments(flat.given)
    try:
        later = list(inspect.signature(flat.model.forward).parameters.values())[len(args) :]
    except (TypeError, ValueError):
        later = []
    for _, leaf in leaves([*args, *(kwargs.get(each.name, each.default) for each in later)], ""):
        if id(leaf) in names:
            yield names[id(leaf)]
        elif isinstance(leaf, int | float):
            yield next(kind(leaf) for kind in (bool, int, float) if isinstance(leaf, kind))


def _is_training(model: TorchModel) -> bool:
    given = base(model).model
    return any(part.training for part in given.modules())


def _mode_matters(model: TorchModel) -> bool:
    """Whether the model, in the mode in which it came, computes or draws anything else than in eval."""
    try:
        given, evaluated = _outputs(as_given(model)), _outputs(as_given(model).eval())
        torch.testing.assert_close(given, evaluated, rtol=0, atol=0, equal_nan=True)
    except Exception:
        return True
    return False


def _outputs(flat: FlatModel) -> list[Any]:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        return [tensors_in(flat.result(*flat.inputs())), torch.get_rng_state()]
