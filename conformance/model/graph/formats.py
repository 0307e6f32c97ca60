"""The files that ONNX reads, binary and text, and the names of model formats that it does not."""

import warnings
from pathlib import Path
from typing import Any

import onnx
from google.protobuf import json_format, message, text_format

from conformance.core.errors import UsageError
from conformance.files.reading import read_text

# ONNX's parser of its own syntax raises the last two for a number that is none, or is too large.
NOT_PARSED = (
    message.DecodeError,
    json_format.ParseError,
    text_format.ParseError,
    onnx.parser.ParseError,
    ValueError,
    RuntimeError,
)
_POINTER = b"version https://git-lfs"
_EXPORT = "Export the model with torch.onnx.export, or check it as FILE.py:FUNC"
_CONVERT = "Convert it with tf2onnx"
_ORIGINAL = "Check the .onnx file that it was converted from"
_OTHERS = {
    (".ort",): ("in onnxruntime's own ORT format", _ORIGINAL),
    (".pt", ".pth", ".pt2", ".ckpt"): ("a PyTorch file, which is never unpickled", _EXPORT),
    (".safetensors", ".gguf"): ("a file of weights, which has no graph", _EXPORT),
    (".pkl", ".pickle", ".joblib"): ("a pickle, which is never loaded", "Convert it to ONNX"),
    (".npz", ".npy"): ("a file of numpy arrays", "Give it with --inputs, after the model"),
    (".tflite",): ("a TensorFlow Lite model", _CONVERT),
    (".h5", ".keras"): ("a Keras model", _CONVERT),
    (".xml",): ("in OpenVINO's own format", _ORIGINAL),
    (".engine", ".plan", ".trt"): ("a TensorRT engine", _ORIGINAL),
    (".mlmodel",): ("a Core ML model", "Convert it with onnxmltools"),
    (".zip", ".gz", ".tgz", ".tar"): ("an archive", "Unpack it first"),
}


def is_text(path: Path) -> bool:
    return _format(path) != "protobuf"


def parsed_file(path: Path, empty: Any) -> Any:
    """A message of the kind of `empty`, in the format that ONNX takes the file's name to say.

    Raises one of `NOT_PARSED`, or `OSError`.
    """
    content = _text(path) if is_text(path) else path.read_bytes()
    refuse_pointer(content)
    with warnings.catch_warnings(action="ignore"):  # That its own syntax is experimental.
        return onnx.serialization.registry.get(_format(path)).deserialize_proto(content, empty)


def refuse_pointer(content: bytes) -> None:
    if content.startswith(_POINTER):
        raise UsageError("is a Git LFS pointer, and not the file. Fetch it with: git lfs pull")


def why_no_model(path: Path | None, detail: str) -> str:
    """For a file in which no ONNX model was found."""
    for suffixes, (name, remedy) in _OTHERS.items():
        if path and path.suffix.lower() in suffixes:
            return f"is {name}, and no ONNX model. {remedy}"
    if path and is_text(path):
        return f"is not an ONNX model in the {_format(path)} format: {detail}"
    return f"is not an ONNX model, or is truncated: {detail}"


def _format(path: Path) -> str:
    registry = onnx.serialization.registry
    return registry.get_format_from_file_extension(path.suffix.lower()) or "protobuf"


def _text(path: Path) -> bytes:
    try:
        return read_text(path).encode()
    except UsageError as error:  # The caller names the file.
        raise UsageError(str(error).removeprefix(f"{path}: ")) from None
