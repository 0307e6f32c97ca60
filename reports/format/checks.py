"""The part of the results format that `opconform check` adds."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from reports.format.comparison import ModelComparison
from reports.format.compilation import Compilation
from reports.format.constraints import Finite
from reports.format.layers import (
    Citation,
    Counts,
    Coverage,
    Deviation,
    Inspection,
    LayerRow,
    Simulation,
)

Outcome = Literal[
    "sound as far as checked", "wrong", "does not load", "does not export", "not checked"
]
SOUND: Outcome = "sound as far as checked"
NOT_CHECKED: Outcome = "not checked"
NOT_ALL_CHECKED = 4  # The exit status.
NO_EVIDENCE = "which is no evidence"  # Ends the detail of an output with nothing to compare.


class Site(msgspec.Struct, frozen=True):
    """The calls of one op from one line of one module, with the same attributes, dtype and ranks.

    `shapes` are those of the first. `skipped` says why they could not be judged at all: with
    `outside_domain`, it is the op's rule that their values break. A pass counts only for `arithmetic`.
    """

    op: str
    module: str
    file: str
    line: int
    dtype: str
    attrs: dict[str, Any] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    calls: int = 1
    skipped: str = ""
    outside_domain: bool = False
    arithmetic: bool = True


class Problem(msgspec.Struct, frozen=True):
    """A divergence at the site of this index, on the values that reach it or on generated ones.

    One that `is_note` does not make the model wrong. `onset` is the magnitude that the main input
    needs for it to show.
    """

    site: int
    on: Literal["example", "generated"]
    symptom: str
    finding: str
    entry: str | None
    text: str
    is_note: bool = False
    onset: Finite | None = None


class Measurement(msgspec.Struct, frozen=True):
    """One output of the whole model, with the real inputs multiplied by `scale`.

    Errors are the largest absolute differences from float64, and `size` is its largest magnitude.
    `inputs` names other sizes than the example's, as in "batch=3, length=1".
    """

    scale: Finite
    output: str
    verdict: Literal["close", "wrong", "inconclusive"]
    detail: str = ""
    error: Finite | None = None
    eager_error: Finite | None = None
    size: Finite | None = None
    inputs: str = ""


class TracerWarning(msgspec.Struct, frozen=True):
    """A place at which PyTorch's tracer warns that the export may hold only for the example."""

    file: str
    line: int
    message: str
    in_library: bool = False


class Configuration(msgspec.Struct, frozen=True):
    """`judged` and `unjudged` are indices of sites; the latter are skipped, or do not build alone.

    `call` is the code of the export, `changes` says how it departs from the user's plain call, and
    `plain_error` is why that one fails. If nothing exports, they are those of the last attempt.
    The `noted_layers` deviate, but move the outputs no more than rounding does. `gaps` says what
    was not checked, beside the nodes that its inspection leaves open. Of a module's several examples,
    it is about the one with the worst outcome: `example` counts from 1, and is 0 if all are sound.
    One that was judged as a formula has a `compilation`. `dimensions` are the dynamic ones.
    `citations` are for a fault of the whole model. An export that `is_right_unoptimised` is wrong
    only through its exporter's optimiser.
    """

    backend: str
    opset: int | None
    dtype: str
    outcome: Outcome
    message: str = ""
    problems: tuple[Problem, ...] = ()
    judged: tuple[int, ...] = ()
    unjudged: tuple[int, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    plain_error: str = ""
    changes: tuple[str, ...] = ()
    call: str = ""
    layers: Counts = Counts()
    wrong_layers: tuple[Deviation, ...] = ()
    noted_layers: tuple[Deviation, ...] = ()
    keep_float32: tuple[str, ...] = ()
    inspection: Inspection | None = None
    simulation: Simulation | None = None
    gaps: tuple[str, ...] = ()
    runtime: str = ""
    example: int = 0
    compilation: Compilation | None = None
    tracer_warnings: tuple[TracerWarning, ...] = ()
    dimensions: tuple[str, ...] = ()
    citations: tuple[Citation, ...] = ()
    is_right_unoptimised: bool = False

    @property
    def other_sizes(self) -> list[str]:
        """Those at which it was found close to eager, or wrong."""
        told = (m.inputs for m in self.measurements if m.inputs and m.verdict != "inconclusive")
        return list(dict.fromkeys(told))

    @property
    def wrong_size(self) -> str:
        """The first at which the whole model is wrong, unless it is so at the example's already."""
        wrong = [m.inputs for m in self.measurements if m.verdict == "wrong"]
        return wrong[0] if wrong and all(wrong) else ""

    @property
    def rows(self) -> tuple[LayerRow, ...]:
        return self.inspection.rows if self.inspection else ()

    @property
    def coverage(self) -> Coverage:
        return (self.inspection.coverage if self.inspection else None) or Coverage()

    @property
    def does_not_run(self) -> bool:
        return self.outcome in ("does not load", "does not export")

    @property
    def share_of_nodes(self) -> str:
        """What a sound verdict rests on, if that is not all of the nodes."""
        judged, left = self.layers.judged, self.layers.unjudged
        coverage = self.inspection.coverage if self.inspection else None
        if not (coverage.trusted if coverage else left):
            return ""
        fate = "taken on trust" if coverage else "not judged"
        return f"on {judged:,} of {judged + left:,} nodes: the others were {fate}"

    def lacking(self, *gaps: str) -> "Configuration":
        return msgspec.structs.replace(self, gaps=tuple(dict.fromkeys((*self.gaps, *gaps))))

    def concluded(self) -> "Configuration":
        """Nothing is sound that was not checked in full."""
        is_open = self.outcome == SOUND and (self.gaps or self.coverage.open)
        return msgspec.structs.replace(self, outcome=NOT_CHECKED) if is_open else self

    @property
    def is_measured(self) -> bool:
        """Whether any output of the whole model could be told right from wrong."""
        if not self.measurements:  # An ONNX file has no eager to be set against.
            return bool(self.layers.judged)
        return any(m.verdict != "inconclusive" for m in self.measurements)

    @property
    def means_the_same(self) -> bool:
        """Whether the exact graph is shown to give what PyTorch gives."""
        return bool(self.inspection and self.inspection.meaning and self.inspection.meaning.agrees)

    @property
    def name(self) -> str:
        return ", ".join(
            [self.backend, *([f"opset {self.opset}"] if self.opset else []), self.dtype]
        )


class ModelCheck(msgspec.Struct, frozen=True):
    """`uncovered` counts the model's calls of functions that the catalogue lacks. One that
    `is_onnx` came as a file, and so has no calls.
    """

    model: str
    sites: tuple[Site, ...] = ()
    configurations: tuple[Configuration, ...] = ()
    uncovered: dict[str, int] = {}
    is_onnx: bool = False
    comparison: ModelComparison | None = None

    @property
    def recommended(self) -> Configuration | None:
        """The sound one with no accepted fault, then checked most fully, then changed least."""
        sound = [each for each in self.configurations if each.outcome == SOUND]
        return min(
            sound,
            key=lambda c: (
                bool(c.inspection and c.inspection.accepted),
                not c.is_measured,
                -len(self.arithmetic(c.judged)),
                len(c.changes),
            ),
            default=None,
        )

    @property
    def broken_rules(self) -> list[Site]:
        return [site for site in self.sites if site.outside_domain]

    def arithmetic(self, indices: Iterable[int]) -> set[int]:
        """Those of the sites whose pass is evidence."""
        return {i for i in indices if 0 <= i < len(self.sites) and self.sites[i].arithmetic}

    def grounds(self, found: Configuration) -> str:
        """What a sound verdict rests on, if that is less than both the calls and the whole model."""
        if self.is_onnx:
            return found.share_of_nodes
        if not found.is_measured:
            return "on its calls alone: nothing is known of the model as a whole"
        if found.compilation:
            return ""
        close = [m for m in found.measurements if m.verdict == "close"]
        is_scaled = bool(close) and all(m.scale != 1 for m in close)
        whole = "a measurement of the whole model" + " on scaled inputs" * is_scaled
        if not (found.layers.judged or self.arithmetic(found.judged)):
            return f"on {whole} alone: no arithmetic call was judged"
        if is_scaled:
            return f"on its calls and {whole}: your example gave nothing to compare"
        return found.share_of_nodes

    @property
    def unchecked(self) -> list[Configuration]:
        """Exporters and opsets are ways to one end, so one may fail if another serves. Each runtime and
        dtype that was asked for must have been checked.
        """
        served = {(c.runtime, c.dtype) for c in self.configurations if c.outcome == SOUND}
        return [
            c
            for c in self.configurations
            if c.outcome == NOT_CHECKED
            or (c.outcome != "wrong" and (c.runtime, c.dtype) not in served)
        ]

    @property
    def exit_status(self) -> int:
        outcomes = {each.outcome for each in self.configurations}
        is_changed = self.comparison and self.comparison.is_wrong
        if is_changed or "wrong" in outcomes or outcomes.isdisjoint([SOUND, NOT_CHECKED]):
            return 1
        is_open = self.comparison and self.comparison.verdict == "not checked"
        return NOT_ALL_CHECKED if self.unchecked or is_open else 0
