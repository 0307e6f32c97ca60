"""A model's inputs, from the user's file or generated from the graph."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from conformance.core.errors import UsageError, located, nearest
from conformance.graphs import moves
from conformance.graphs.model import Graph, axes_of, dtype_of, fits
from conformance.layers.grouping import Fed
from reference.bounds import Array

Shape = tuple[int, ...]
_BATCH, _LENGTH, _SIDE = 1, 16, 224  # For a dynamic axis that nobody names.
_MOST_ELEMENTS = 1 << 30


def read_inputs(path: Path, graph: Graph) -> dict[str, Array]:
    with located(path):
        try:
            found = _from_folder(path, graph) if path.is_dir() else _from_numpy(path, graph)
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
        for name in found.keys() - graph.inputs.keys():
            raise UsageError(f"the model has no input {name!r}. {nearest(name, graph.inputs)}")
        if missing := [name for name in graph.inputs if name not in found]:
            raise UsageError(f"it lacks the input {', '.join(map(repr, missing))}")
        _sizes(graph, {name: array.shape for name, array in found.items()})
        return {name: _typed(graph.inputs[name], found[name]) for name in graph.inputs}


def _from_numpy(path: Path, graph: Graph) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            found = np.load(file, allow_pickle=False)
            arrays = {"arr_0": found} if isinstance(found, np.ndarray) else dict(found)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UsageError(
            "is not an .npz or .npy file of plain arrays: it is truncated, or holds pickled objects, "
            "which are never loaded. Save it with np.savez(file, name=array)"
        ) from None
    # np.savez calls arrays without a name so.
    unnamed = {f"arr_{at}": name for at, name in enumerate(graph.inputs)}
    names = {} if arrays.keys() & graph.inputs.keys() else unnamed
    return {names.get(name, name): a for name, a in arrays.items() if isinstance(a, np.ndarray)}


def _from_folder(folder: Path, graph: Graph) -> dict[str, Array]:
    """ONNX's own layout. A file without an input's name is for the input of its number."""
    first = folder / "test_data_set_0"
    files = sorted((first if first.is_dir() else folder).glob("input_*.pb"))
    if not files:
        raise UsageError("holds no input_0.pb, and no test_data_set_0")
    found, by_number = {}, {f"input_{at}": name for at, name in enumerate(graph.inputs)}
    for file in files:
        try:
            tensor = onnx.load_tensor_from_string(file.read_bytes())
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raise ValueError
            array = onnx.numpy_helper.to_array(tensor)
        except (DecodeError, ValueError, TypeError, KeyError):
            raise UsageError(f"{file.name} is not a whole ONNX tensor") from None
        found[tensor.name or by_number.get(file.stem, file.stem)] = array
    return found


def _typed(value: onnx.ValueInfoProto, array: Array) -> Array:
    """numpy saves bfloat16 as plain bytes."""
    dtype = _dtype(value)
    if array.dtype == np.dtype("V2") and dtype.name == "bfloat16":
        array = array.view(dtype)
    if array.dtype.name != dtype.name:
        raise UsageError(
            f"{value.name!r} is {array.dtype.name}, and the model takes {dtype}. Cast it with .astype()"
        )
    return np.asarray(array, dtype, order="C")


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[np.generic]:
    kind = value.type.tensor_type.elem_type
    if not kind or dtype_of(kind).kind in "Oc":
        raise UsageError(f"the input {value.name!r} is not a tensor of real or whole numbers")
    return dtype_of(kind)


def _sizes(graph: Graph, shapes: Mapping[str, Shape]) -> dict[str, int]:
    """Of the named axes. Exporters often give one name to axes that differ, so the first counts."""
    found: dict[str, int] = {}
    for name, shape in shapes.items():
        if not fits(axes := axes_of(graph.inputs[name]), shape):
            wanted = ", ".join(str(axis) or "any" for axis in axes or ())
            raise UsageError(
                f"{name!r} has the shape {list(shape)}, and the model takes [{wanted}]"
            )
        found = {
            a: size for a, size in zip(axes or (), shape, strict=False) if isinstance(a, str) and a
        } | found
    return found


def generated_inputs(graph: Graph, options: Sequence[str], seed: int) -> dict[str, Array]:
    """`options` are those of `--shape`."""
    shapes, rng = _shapes(graph, options), np.random.default_rng(seed)
    dtypes = {name: _dtype(value) for name, value in graph.inputs.items()}
    blank = Fed(
        graph, {name: np.broadcast_to(np.zeros((), dtypes[name]), shapes[name]) for name in shapes}
    )
    return {name: np.asarray(_values(blank, name, rng), dtypes[name]) for name in shapes}


def _shapes(graph: Graph, options: Sequence[str]) -> dict[str, Shape]:
    axes = {name: axes_of(value) for name, value in graph.inputs.items()}
    names = dict.fromkeys(
        a for each in axes.values() for a in each or () if isinstance(a, str) and a
    )
    given, sizes = {}, {}
    with located("--shape"):
        for name, shape in map(_parsed, options):
            if name in axes:
                given[name] = shape
            elif name in names and len(shape) == 1:
                sizes[name] = shape[0]
            else:
                raise UsageError(
                    f"the model has no input or axis {name!r}. {nearest(name, [*axes, *names])}"
                )
        sizes = _sizes(graph, given) | sizes
    for name, own in axes.items():
        if own is None and name not in given:
            raise UsageError(
                f"the model does not say the rank of {name!r}. Give --shape {name}=1x3 or the like"
            )
        is_image = own is not None and len(own) == 4 and own[1] == 3
        pairs = [
            (a, _BATCH if not at else _SIDE if is_image else _LENGTH)
            for at, a in enumerate(own or ())
        ]
        given.setdefault(
            name,
            tuple(
                a if isinstance(a, int) else sizes.setdefault(a, n) if a else n for a, n in pairs
            ),
        )
        if np.prod(given[name], dtype=float) > _MOST_ELEMENTS:
            raise UsageError(
                f"{name!r} would have the shape {list(given[name])}, which is too large"
            )
    return {name: given[name] for name in axes}


def _parsed(option: str) -> tuple[str, Shape]:
    match = re.fullmatch(
        r"(.+?)\s*[=:]\s*[\[(]?\s*(\d{1,10}(?:\s*[xX×,]\s*\d{1,10})*),?\s*[\])]?", option.strip()
    )
    if not match:
        raise UsageError(f"takes NAME=1x128, not {option!r}")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))


def _values(blank: Fed, name: str, rng: np.random.Generator) -> Array:
    """A mask, or any other input of whole numbers that picks from no table, holds ones and then zeros."""
    shape = blank.inputs[name].shape
    if blank.is_real(name) and "mask" not in name.lower():
        return rng.standard_normal(shape, np.float32)
    if "mask" not in name.lower() and (tables := _tables(blank, name)):
        return rng.integers(0, max(min(tables), 1), shape)
    if blank.inputs[name].dtype == np.uint8 and len(shape) >= 3:  # An image.
        return rng.integers(0, 256, shape)
    length = shape[-1] if shape else 1
    return np.broadcast_to(np.arange(length) < length - length // 4, shape or (1,)).reshape(shape)


def _tables(blank: Fed, name: str) -> list[int]:
    """The lengths of the tables that these ids pick from, however they are moved first."""
    graph, found, waiting, seen = blank.graph, [], [name], {name}
    while waiting:
        ids = waiting.pop()
        for node in (graph.nodes[at] for at in graph.readers.get(ids, ())):
            if node.op_type in ("Gather", "GatherElements") and ids == node.input[1]:
                axis = next((each.i for each in node.attribute if each.name == "axis"), 0)
                axes = axes_of(blank.types[node.input[0]]) if node.input[0] in blank.types else None
                found.append(size if isinstance(size := (axes or [""] * 64)[axis], int) else 2)
            elif node.op_type == "Cast" or (
                moves.only_moves(node, True) and node.op_type != "Shape"
            ):
                waiting += set(node.output) - seen
                seen |= set(node.output)
    return found
