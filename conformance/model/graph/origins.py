"""Where in the PyTorch model a node comes from, as far as its exporter noted that."""

import ast
import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import onnx

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_LIBRARY = re.compile(r"-packages[/\\](torch|torchvision[/\\]ops)[/\\]")
_AGAIN = re.compile(r"_\d+$")  # The TorchScript exporter marks a module's later calls so.


@dataclass(frozen=True)
class NodeOrigin:
    """`module` is None if it is not known, and empty for the model itself."""

    module: str | None = None
    file: str = ""
    line: int = 0

    def lies_in(self, module: str) -> bool:
        return self.module is not None and module in (self.module, _AGAIN.sub("", self.module))


def origin_of(node: onnx.NodeProto) -> NodeOrigin:
    notes = {each.key: each.value for each in node.metadata_props}
    frames = _FRAME.findall(notes.get("pkg.torch.onnx.stack_trace", ""))
    file, line = next((each for each in reversed(frames) if not _LIBRARY.search(each[0])), ("", 0))
    return NodeOrigin(
        _module(node.name, notes.get("pkg.torch.onnx.name_scopes")), shown(file), int(line)
    )


def origin_of_layer(nodes: Sequence[onnx.NodeProto]) -> NodeOrigin:
    """That of its last node whose module is known."""
    origins = [origin_of(node) for node in reversed(nodes)] or [NodeOrigin()]
    return next((each for each in origins if each.module is not None), origins[0])


def shown(file: str) -> str:
    """A source file, from the working folder or from its package."""
    inside = file.startswith(os.getcwd() + os.sep)
    return (os.path.relpath(file) if inside else file).rpartition("-packages" + os.sep)[2]


def _module(name: str, scopes: str | None) -> str | None:
    """The dynamo exporter lists the paths, and the TorchScript one writes /layer1/layer1.0/conv1/Conv."""
    with contextlib.suppress(
        ValueError, SyntaxError, TypeError, LookupError, MemoryError, RecursionError
    ):
        return str(ast.literal_eval(scopes or "")[-2])
    if not name.startswith("/"):
        return None
    path: list[str] = []
    for part in name.split("/")[1:-1]:
        path = [*path[:-1], part] if path and part.startswith(f"{path[-1]}.") else [*path, part]
    return ".".join(path)
