"""Exports a model as its user would, and if that fails, finds the changes that it needs."""

import itertools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from conformance.backends.stages import StageError
from conformance.model.exports.script import ExportChange, Script
from conformance.model.graph.reading import graph_of
from conformance.model.layers.draws import reached_by_draws
from conformance.model.recording.dimensions import Dimension
from conformance.model.recording.records import EagerRuns, ExportedFile
from conformance.workers.pool import LostBuilding
from reference.numerics import Array

# Runs the lines that export, and reads the file that they write.
RunScript = Callable[[str, str], ExportedFile]


@dataclass(frozen=True)
class Export:
    """One attempt, which gave a `file` or an `error`. `kept` marks the outputs that eager has."""

    script: Script
    changes: Sequence[ExportChange]
    file: ExportedFile | None = None
    kept: Sequence[bool] = ()
    error: str = ""
    timed_out: bool = False

    @property
    def traces_numbers(self) -> bool:
        """Whether the exporter made tensors of arguments that are numbers, which a model may notice."""
        return not all(isinstance(each, str) for each in self.script.inputs(self.changes).values())

    @property
    def fixed_dimensions(self) -> list[Dimension]:
        """Those that were asked to be dynamic, and of which the file takes one size only."""
        inputs, signature = self.script.inputs(self.changes), self.script.signature
        fixed = {(inputs.get(name), at) for name, at in self.file.fixed} if self.file else set()
        names = {each.dimension for each in signature.axes if (each.tensor, each.axis) in fixed}
        return [each for each in signature.dimensions if each.name in names]

    def feed(self, example: Mapping[str, Array]) -> dict[str, Array]:
        types = self.file.inputs if self.file else {}
        return {
            name: example[each] if isinstance(each, str) else np.array(each, types[name])
            for name, each in self.script.inputs(self.changes).items()
            if name in types
        }

    def with_drawn(self, eager: EagerRuns) -> EagerRuns:
        """Eager's runs miss a rare event, but the graph shows each output that a draw can reach."""
        if not (eager.draws and self.file):
            return eager
        reached = itertools.compress(reached_by_draws(graph_of(self.file.content)), self.kept)
        return replace(eager, drawn=eager.drawn.union(itertools.compress(eager.outputs, reached)))


def exported(script: Script, run: RunScript) -> tuple[Export, str]:
    """The export with the fewest changes, or the last that failed; and the plain call's error."""
    plain = found = attempt(script, script.required, run)
    added: list[ExportChange] = []
    for change in script.remedies:
        if found.file or found.timed_out:
            break
        added.append(change)
        found = attempt(script, [*script.required, *added], run)
    # It failed without the last one, but may not need those that were added before.
    for change in added[:-1] if found.file else ():
        fewer = attempt(script, [each for each in found.changes if each is not change], run)
        found = fewer if fewer.file else found
    return found, plain.error


def attempt(script: Script, changes: Sequence[ExportChange], run: RunScript) -> Export:
    with tempfile.TemporaryDirectory(prefix="opconform-") as folder:
        path = str(Path(folder, "model.onnx"))
        try:
            file = run(script.export(changes, path), path)
        except StageError as error:
            timed_out = isinstance(error, LostBuilding) and error.fault == "timeout"
            return Export(script, changes, error=error.message, timed_out=timed_out)
    if unknown := [name for name in file.inputs if name not in script.inputs(changes)]:
        return Export(script, changes, error=f"its input {unknown[0]} is none of the example's")
    signature, kept = script.signature, [True] * file.outputs
    if ExportChange.OUTPUTS in changes or file.outputs == len(signature.outputs):
        return Export(script, changes, file, kept)
    if file.outputs == len(signature.numbers):  # An exporter makes a tensor of a number.
        kept = [name in signature.outputs for name in signature.numbers]
    elif ExportChange.OUTPUTS in script.remedies:
        message = f"it has {file.outputs} outputs for the model's {len(signature.outputs)} tensors"
        return Export(script, changes, error=message)
    return Export(script, changes, file, kept)
