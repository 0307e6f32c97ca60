"""The shapes of a model's inputs, from its declared axes and from `--shape`."""

import re
from collections.abc import Mapping, Sequence

import onnx

from conformance.core.errors import UsageError, located, nearest
from conformance.model.graph.graph import Graph, axes_of, fits
from conformance.model.inputs.kinds import innermost

Shape = tuple[int, ...]
Axes = Sequence[int | str]
_BATCH, _LENGTH, _SIDE = 1, 16, 224  # For a dynamic axis that nobody names.


def check_shape(value: onnx.ValueInfoProto, shape: Shape) -> None:
    if not fits(axes := axes_of(innermost(value)), shape):
        wanted = ", ".join(str(axis) or "any" for axis in axes or ())
        raise UsageError(
            f"{value.name!r} has the shape {list(shape)}, and the model takes [{wanted}]"
        )


def shapes_of(graph: Graph, options: Sequence[str]) -> dict[str, Shape]:
    """`options` are those of `--shape`. A sequence has the shape of each of its tensors."""
    axes = {name: axes_of(innermost(value)) for name, value in graph.inputs.items()}
    with located("--shape"):
        given, sizes = _asked(axes, options)
        for name, shape in given.items():
            check_shape(graph.inputs[name], shape)
    # Exporters often give one name to axes that differ, so the first counts.
    for name, shape in given.items():
        for axis, size in zip(axes[name] or (), shape, strict=False):
            if isinstance(axis, str):
                sizes.setdefault(axis, size)
    return {
        name: given[name] if name in given else _filled(name, own, sizes)
        for name, own in axes.items()
    }


def _asked(
    axes: Mapping[str, Axes | None], options: Sequence[str]
) -> tuple[dict[str, Shape], dict[str, int]]:
    """The shapes of inputs, and the sizes of named axes."""
    names = dict.fromkeys(
        a for each in axes.values() for a in each or () if isinstance(a, str) and a
    )
    given, sizes = {}, {}
    for name, shape in map(_parsed, options):
        if name in axes:
            given[name] = shape
        elif name in names and len(shape) == 1:
            sizes[name] = shape[0]
        else:
            raise UsageError(
                f"the model has no input or axis {name!r}. {nearest(name, [*axes, *names])}"
            )
    return given, sizes


def _filled(name: str, axes: Axes | None, sizes: dict[str, int]) -> Shape:
    """A named axis that gets a size here keeps it in `sizes`, for later inputs."""
    if axes is None:
        raise UsageError(
            f"the model does not say the rank of {name!r}. Give --shape {name}=1x3 or the like"
        )
    is_image = len(axes) == 4 and axes[1] == 3
    pairs = [(a, _BATCH if not at else _SIDE if is_image else _LENGTH) for at, a in enumerate(axes)]
    return tuple(a if isinstance(a, int) else sizes.setdefault(a, n) if a else n for a, n in pairs)


def _parsed(option: str) -> tuple[str, Shape]:
    match = re.fullmatch(
        r"(.+?)\s*[=:]\s*[\[(]?\s*(\d{1,10}(?:\s*[xX×,]\s*\d{1,10})*),?\s*[\])]?", option.strip()
    )
    if not match:
        raise UsageError(f"takes NAME=1x128, not {option!r}")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))
