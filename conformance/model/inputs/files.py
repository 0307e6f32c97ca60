"""Reads the values in a user's file of inputs. Nothing is ever unpickled."""

import importlib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from conformance.core.errors import UsageError
from conformance.model.graph.formats import NOT_PARSED, is_text, parsed_file, refuse_pointer
from conformance.model.graph.graph import Graph
from conformance.model.inputs.kinds import kind_of
from conformance.model.inputs.memory import check_fits
from reference.numerics import Array

_SAVE = "np.savez('inputs.npz', name=array)"
_PICKLED = (
    "is a PyTorch file, which is a pickle and is never loaded. Save its tensors with "
    "safetensors.torch.save_file({'name': tensor}, 'inputs.safetensors')"
)
_OTHERS = {
    **dict.fromkeys((".pt", ".pth"), _PICKLED),
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        f"is a pickle, which is never loaded. Save its arrays with {_SAVE}",
    ),
    **{
        suffix: f"is {name}, which is not read. Save its arrays with {_SAVE}"
        for name, suffixes in {
            "a table of text": (".csv", ".tsv", ".txt"),
            "an HDF5 file": (".h5", ".hdf5"),
            "a MATLAB file": (".mat",),
            "an image": (".png", ".jpg", ".jpeg"),
            "raw data, without a shape or a dtype": (".bin", ".raw"),
        }.items()
        for suffix in suffixes
    },
}
_PROTOS: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "tensor": (onnx.TensorProto, numpy_helper.to_array),
    "sequence": (onnx.SequenceProto, numpy_helper.to_list),
    "optional": (onnx.OptionalProto, numpy_helper.to_optional),
    "map": (onnx.MapProto, numpy_helper.to_dict),
}
_SAFETENSORS_DTYPES = {
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


def values_in(path: Path, graph: Graph) -> dict[str, Any]:
    """By the names in the file, or by those of the inputs in their order if it has none."""
    try:
        if path.is_dir():
            return _from_folder(path, graph)
        with path.open("rb") as file:
            refuse_pointer(file.read(100))
        check_fits("it", _bytes_in(path))
        if (suffix := path.suffix.lower()) == ".safetensors":
            return _from_safetensors(path)
        if suffix == ".pb" or is_text(path):
            return _from_one_proto(path, graph)
        return _from_numpy(path, graph)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}") from None


def _bytes_in(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(each.file_size for each in archive.infolist())
    except zipfile.BadZipFile:
        return path.stat().st_size


def _in_order(graph: Graph, count: int) -> list[onnx.ValueInfoProto]:
    """The inputs for `count` values. Those with a default are among them only if values are left over."""
    return [*(graph.proto.graph.input if count > len(graph.inputs) else graph.inputs.values())]


def _from_numpy(path: Path, graph: Graph) -> dict[str, Array]:
    other = _OTHERS.get(path.suffix.lower())
    try:
        with path.open("rb") as file:
            found = np.load(file, allow_pickle=False)
            members = {"arr_0": found} if isinstance(found, np.ndarray) else dict(found)
    # Its size fits in memory, so an array that does not is one that its header only claims.
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(other or _why_numpy_refuses(error)) from None
    if any(name.endswith("data.pkl") for name in members):
        raise UsageError(_PICKLED)
    arrays = {name: each for name, each in members.items() if isinstance(each, np.ndarray)}
    # np.savez calls arrays without a name so.
    unnamed = {f"arr_{at}": each.name for at, each in enumerate(_in_order(graph, len(arrays)))}
    names = {} if arrays.keys() & graph.inputs.keys() else unnamed
    return {names.get(name, name): array for name, array in arrays.items()}


def _why_numpy_refuses(error: Exception) -> str:
    if "Object arrays" in str(error):
        return (
            "holds pickled objects, which are never loaded. Save each array by itself with "
            f"{_SAVE}, and strings as array.astype(str)"
        )
    if "'<f1'" in str(error):
        return "holds float8_e5m2, which numpy cannot read back. Save it as array.view('V1')"
    return f"is not an .npz or .npy file, or is truncated. Save it with {_SAVE}"


def _from_safetensors(path: Path) -> dict[str, Array]:
    try:
        safetensors = importlib.import_module("safetensors")
    except ImportError:
        raise UsageError("needs safetensors. Install it with: pip install safetensors") from None
    try:  # Its loader for numpy knows no 8-bit reals.
        tensors = dict(safetensors.deserialize(path.read_bytes()))
    except safetensors.SafetensorError as error:
        raise UsageError(f"is not a safetensors file, or is truncated: {error}") from None
    for name, each in tensors.items():
        if each["dtype"] not in _SAFETENSORS_DTYPES:
            raise UsageError(f"{name!r} is {each['dtype']}, which is not read from safetensors")
    return {
        name: np.frombuffer(each["data"], _SAFETENSORS_DTYPES[each["dtype"]]).reshape(each["shape"])
        for name, each in sorted(tensors.items())
    }


def _from_one_proto(path: Path, graph: Graph) -> dict[str, Any]:
    try:
        return dict([_from_proto(path, graph, next(iter(graph.inputs.values()), None))])
    except UsageError:
        if path.suffix.lower() != ".json":
            raise
    raise UsageError(
        "is not an ONNX tensor in JSON, and other JSON is not read, since it has no dtypes. "
        "Save its lists with np.savez('inputs.npz', name=np.array(values, np.float32))"
    )


def _from_folder(folder: Path, graph: Graph) -> dict[str, Any]:
    """ONNX's own layout. A file without an input's name is for the input of its number."""
    first = folder / "test_data_set_0"
    files = sorted((first if first.is_dir() else folder).glob("input_*.pb"))
    if not files:
        raise UsageError("holds no input_0.pb, and no test_data_set_0")
    check_fits("it", sum(file.stat().st_size for file in files))
    inputs = {f"input_{at}": each for at, each in enumerate(_in_order(graph, len(files)))}
    return dict(_from_proto(file, graph, inputs.get(file.stem)) for file in files)


def _from_proto(file: Path, graph: Graph, by_order: onnx.ValueInfoProto | None) -> tuple[str, Any]:
    """Its input's name, and its value. The file does not say what it holds, so the model must."""
    declared = {each.name: kind_of(each.type) for each in graph.proto.graph.input}
    expected = kind_of(by_order.type) if by_order else "tensor"
    readings = dict(_readings(file, {expected, *declared.values()}))
    for kind, (name, value) in readings.items():
        if declared.get(name) == kind:
            return name, value
    if expected not in readings:
        raise UsageError(f"{file.name} is not a whole ONNX {expected}")
    name, value = readings[expected]
    return name or (by_order.name if by_order else file.stem), value


def _readings(file: Path, kinds: set[str]) -> Iterator[tuple[str, tuple[str, Any]]]:
    """The name and the value in the file, for each of the `kinds` that it can be read as."""
    for kind, (empty, to_value) in _PROTOS.items():
        try:
            if kind in kinds and not _points_outside(proto := parsed_file(file, empty())):
                yield kind, (proto.name, to_value(proto))
        except (*NOT_PARSED, TypeError, LookupError):
            continue


def _points_outside(proto: Any) -> bool:
    """Whether it holds a tensor whose data is in another file, which may be any."""
    if isinstance(proto, onnx.TensorProto):
        return bool(proto.data_location == onnx.TensorProto.EXTERNAL)
    fields = (value for field, value in proto.ListFields() if field.message_type)
    inner = (each for v in fields for each in ([v] if hasattr(v, "ListFields") else v))
    return any(map(_points_outside, inner))
