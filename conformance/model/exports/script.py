"""Writes the code that exports a model. The check runs the very lines that it prints."""

import enum
import keyword
import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from conformance.backends.registry import DYNAMO, TORCHSCRIPT
from conformance.backends.user.importing import whereabouts
from conformance.model.recording.dimensions import DynamicAxis
from conformance.model.recording.records import Signature, TorchModel
from reports.text.wording import some

_KEYWORDS = {DYNAMO.exporter: "dynamo=True, verbose=False", TORCHSCRIPT.exporter: "dynamo=False"}
_FLATTENED = """\
class Flattened(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model
    def forward(self, *given):
        return self.model({unpacking}copy.deepcopy(example, dict(zip(map(id, tensors), given))))
model, tensors = Flattened(model), {tensors}"""


class ExportChange(enum.Enum):
    """A way in which an export departs from the user's plain call."""

    EVAL = enum.auto()
    FIRST_RUN = enum.auto()
    CAST = enum.auto()
    INPUTS = enum.auto()
    OUTPUTS = enum.auto()
    NO_GRAD = enum.auto()


@dataclass(frozen=True)
class Script:
    model: TorchModel
    signature: Signature
    exporter: str
    opset: int
    static: Collection[
        str
    ] = ()  # Dimensions that are left to the exporter, and that the model fixes.
    optimised: bool = (
        True  # The dynamo exporter runs onnxscript's optimiser unless it is told not to.
    )

    @property
    def required(self) -> list[ExportChange]:
        """Without these, the export would not be of the model that is checked."""
        holds = {
            ExportChange.EVAL: self.signature.mode_matters or self.signature.was_lazy,
            ExportChange.FIRST_RUN: self.signature.was_lazy,
            ExportChange.CAST: bool(self.model.dtype),
            ExportChange.INPUTS: self.exporter not in _KEYWORDS,  # `onnx_model` takes only tensors.
        }
        return [change for change in holds if holds[change]]

    @property
    def remedies(self) -> list[ExportChange]:
        """What may help if the plain call fails, in the order in which to try it."""
        holds = {
            ExportChange.OUTPUTS: not self.signature.has_flat_outputs,
            ExportChange.INPUTS: not self.signature.has_flat_inputs,
            ExportChange.EVAL: self.signature.is_training,
            ExportChange.NO_GRAD: True,  # Last: under it, attention takes a path that does not export.
        }
        return [change for change in holds if holds[change] and change not in self.required]

    def phrases(self, changes: Collection[ExportChange]) -> tuple[str, ...]:
        dropped = some(self.signature.dropped)
        outputs = f"leaving out {dropped}" if dropped else "returning its outputs as a flat tuple"
        phrases = {
            ExportChange.EVAL: "calling model.eval()",
            ExportChange.FIRST_RUN: "running it once to make its lazy weights",
            ExportChange.CAST: f"casting it to {self.model.dtype}",
            ExportChange.INPUTS: "passing its inputs as a flat tuple of tensors",
            ExportChange.OUTPUTS: outputs,
            ExportChange.NO_GRAD: "entering torch.no_grad()",
        }
        return tuple(phrases[change] for change in ExportChange if change in changes)

    def inputs(self, changes: Collection[ExportChange]) -> dict[str, str | float]:
        """For each input of the graph, the tensor of the example or the number that it stands for."""
        traced = self.exporter == TORCHSCRIPT.exporter and ExportChange.INPUTS not in changes
        order = self.signature.by_position if traced else self.signature.inputs
        return {f"input_{i}": each for i, each in enumerate(order)}

    def whole(self, changes: Collection[ExportChange]) -> str:
        """A program that writes model.onnx, when run from the folder that the check was run from."""
        copies = ExportChange.CAST in changes or ExportChange.INPUTS in changes
        imports = [*["copy"] * copies, *self.signature.generators, "torch"]
        if self.model.saved:
            which = f" {self.model.example + 1}" * (self.model.examples > 1)
            given = f"# model is your {self.model.function}, and example is your example{which}."
            return "\n".join(
                [f"import {', '.join(imports)}", given, self.export(changes, "model.onnx")]
            )
        seed = self.model.seed % 2**32
        seeds = [f"torch.manual_seed({seed})"]
        seeds += [f"{module}.seed({seed})" for module in self.signature.generators]
        lines = [
            f"import {', '.join(imports)}",
            "; ".join(seeds),
            *_making(self.model, self.signature.made),
        ]
        return "\n".join([*lines, self.export(changes, "model.onnx")])

    def export(self, changes: Collection[ExportChange], file: str) -> str:
        """The lines that follow the making of `model` and `example`."""
        call = self._call(changes, file)
        if ExportChange.NO_GRAD in changes:
            call = "with torch.no_grad():\n    " + call.replace("\n", "\n    ")
        return "\n".join([*self._preparation(changes), call])

    def _preparation(self, changes: Collection[ExportChange]) -> Iterator[str]:
        signature, dtype = self.signature, f"torch.{self.model.dtype}"
        if "Dim" in self._dynamic_option(changes) and self.exporter != TORCHSCRIPT.exporter:
            yield "from torch.export import Dim"
        if ExportChange.EVAL in changes:
            yield "model.eval()"
        if ExportChange.FIRST_RUN in changes:
            yield f"model({signature.unpacking}example)"
        if ExportChange.CAST in changes:
            yield f"model.to({dtype})"
        if ExportChange.CAST in changes and signature.reals:
            cast = f"{{id(t): t.to({dtype}) for t in {_tuple(signature.reals)}}}"
            yield f"example = copy.deepcopy(example, {cast})"
        if ExportChange.INPUTS in changes:
            yield _FLATTENED.format(unpacking=signature.unpacking, tensors=_tuple(signature.inputs))
        if ExportChange.OUTPUTS in changes:
            kept = _tuple(signature.outputs)
            yield f"model.register_forward_hook(lambda module, args, output: {kept})"

    def _call(self, changes: Collection[ExportChange], file: str) -> str:
        options = f"input_names={list(self.inputs(changes))}, opset_version={self.opset}"
        options += ", optimize=False" * (not self.optimised)
        if dynamic := self._dynamic_option(changes):
            options = f"{dynamic},\n    {options}"
        if self.exporter not in _KEYWORDS:
            imports = f"import onnx; from {self.exporter} import onnx_model"
            return f"{imports}\nonnx.save(onnx_model(model, tensors, {options}), {file!r})"
        given = {
            "": f"(example,), {file!r}",
            "*": f"tuple(example), {file!r}",
            "**": f"(), {file!r}, kwargs=dict(example)",
        }[self.signature.unpacking]
        arguments = f"tensors, {file!r}" if ExportChange.INPUTS in changes else given
        return f"torch.onnx.export(model, {arguments},\n    {options}, {_KEYWORDS[self.exporter]})"

    def _dynamic_option(self, changes: Collection[ExportChange]) -> str:
        signature = self.signature
        if not signature.axes:
            return ""
        axes = {
            name: [each for each in signature.axes if each.tensor == tensor]
            for name, tensor in self.inputs(changes).items()
        }
        if self.exporter == TORCHSCRIPT.exporter:
            named = {
                name: {a.axis: self._name(a, name) for a in own if a.dimension not in self.static}
                for name, own in axes.items()
            }
            return f"dynamic_axes={ {name: own for name, own in named.items() if own} }"
        if ExportChange.INPUTS not in changes:
            return f"dynamic_shapes={signature.dynamic_shapes}"
        codes = [", ".join(f"{a.axis}: {a.code}" for a in own) for own in axes.values()]
        return f"dynamic_shapes=({_tuple([f'{{{code}}}' if code else 'None' for code in codes])},)"

    def _name(self, axis: DynamicAxis, input_name: str) -> str:
        """A runtime takes axes of one name to be equal."""
        if axis.code.startswith("Dim."):
            return f"{input_name}_axis_{axis.axis}"
        return (
            f"{axis.times}*" * (axis.times > 1)
            + axis.dimension
            + f"{axis.plus:+}" * bool(axis.plus)
        )


def _tuple(items: Collection[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _making(model: TorchModel, made: int) -> Iterator[str]:
    names = "model, example" + ", _" * (made > 2)
    folder, name, file = whereabouts(model.module)
    yield f"import sys; sys.path.insert(0, {_shown(folder)!r})"
    words = name.split(".")
    is_name = all(word.isidentifier() and not keyword.iskeyword(word) for word in words)
    if file and not (is_name and file.suffix == ".py" and name not in sys.stdlib_module_names):
        yield f"import runpy; {names} = runpy.run_path({_shown(file)!r})[{model.function!r}]()"
    else:
        alias = " as build" * (model.function != "build")  # Its own name may be `model`.
        yield f"from {name} import {model.function}{alias}; {names} = build()"


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
