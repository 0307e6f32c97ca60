"""What the specs of the recurrent layers share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance.core.dtypes import FLOATS
from conformance.core.op import Arguments, Input, Op, Shapes, Space
from conformance.inputs import regimes
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from reference.numerics import Array, Definition

# With `batch_first`, t and n change places. So those spaces have no other input with either axis.
_INPUTS = {
    "input": Input("t n i"),
    "weight": Input("D G i"),
    "recurrence": Input("D G h"),
    "bias": Input("D B"),
    "lengths": Input("n", ("int32",)),
    "initial_h": Input("D n h"),
    "initial_c": Input("D n h"),
    "peepholes": Input("D P"),
}
_WEIGHTS = ("weight", "recurrence", "bias", "peepholes")
_LONG = (100, 257, 500)
_LONG_IN_16_BITS = (8, 12, 17)  # Any longer, and their rounding leaves nothing to judge.
# A weight reaches every step of every sequence, so one that is huge mostly leaves nothing to judge.
_ODD_WEIGHTS = (regimes.constant, regimes.zeros, regimes.near_smallest, regimes.wide)


@dataclass(frozen=True)
class Family:
    """Layers of a cell with so many `gates`."""

    definition: Definition
    gates: int

    def shapes(self, width: int, *optional: str, ways: int = 1) -> Shapes:
        """`initial` stands for each initial state."""
        rows, state = self.gates * width, (ways, 3, width)
        found = {"input": (4, 3, 5), "weight": (ways, rows, 5), "recurrence": (ways, rows, width)}
        others = {"bias": (ways, 2 * rows), "lengths": (3,), "peepholes": (ways, 3 * width)}
        others |= {name: state for name in self.definition.inputs if name.startswith("initial")}
        return found | {k: v for k, v in others.items() if k.partition("_")[0] in optional}

    def spaces(self, **attrs: Sequence[Any]) -> list[Space]:
        """Those that every cell has, with these further attributes. Few, since exports are dear."""
        both = {"direction": ["bidirectional"]}
        return [
            Space([self.shapes(2, "bias", "initial")], attrs),
            self.in_float32(self.shapes(17, ways=2), **attrs, **both, batch_first=[True]),
            self.in_float32(self.shapes(2, "bias", "lengths", "initial", ways=2), **attrs, **both),
            self.in_float32(self.shapes(17, "lengths"), **attrs, sequence=[False]),
        ]

    def in_float32(self, shapes: Shapes, **attrs: Sequence[Any]) -> Space:
        return Space([shapes], attrs, dtypes=["float32"])

    def activated(self, *names: str, ways: int = 1, **parameters: tuple[float, ...]) -> Space:
        direction = "bidirectional" if ways == 2 else "forward"
        attrs = {"activations": names, "direction": direction, **parameters}
        shapes = self.shapes(2, "bias", "initial", ways=ways)
        return self.in_float32(shapes, **{name: [value] for name, value in attrs.items()})

    def op(
        self, spaces: Sequence[Space], dtypes: Sequence[str] = FLOATS, **attrs: Sequence[Any]
    ) -> Op:
        """`attrs` are those that PyTorch needs."""
        name = self.definition.name
        wide = [self.shapes(64, "bias", "lengths", "initial"), self.shapes(1, "initial")]
        return Op(
            self.definition,
            inputs={each: _INPUTS[each] for each in self.definition.inputs},
            spaces=[*self.spaces(**attrs), *spaces],
            draw=_draw,
            forms=forms_in("recurrent", "pytorch", "graph"),
            opsets=(9, 14, 22),
            dtypes=dtypes,
            fixed_axes=lambda attrs: ("D", "G", "h", "B", "P"),
            smaller=_smaller,
            further=[Space(wide, attrs)],
            longest={"t": 301, "n": 131, "i": 1103},
            nodes=[name.upper()],
        )


def _draw(draw: Draw) -> dict[str, Array]:
    time, batch = ("n", "t") if draw.attrs["batch_first"] else ("t", "n")
    if time not in draw.sizes and draw.one_in(16):
        draw.note("long sequences")
        draw.size(time, _LONG if draw.format.digits > 16 else _LONG_IN_16_BITS)
        draw.mood = "tame"
    else:
        draw.spread([time, "i", batch] if draw.format.digits > 16 else ["i", batch])
    found = {t.name: _values(draw, t.name) for t in draw.variant.inputs if t.name != "lengths"}
    if draw.one_in(8) and not draw.attrs["batch_first"]:
        draw.note("inputs that never change")
        found["input"] = np.broadcast_to(found["input"][:1], found["input"].shape)
    if draw.has("bias") and draw.one_in(6):
        draw.note("saturation bands")
        saturates = draw.rng.random(found["bias"].shape) < 0.2
        found["bias"] = found["bias"] + saturates * draw.rng.uniform(-6, 18, saturates.shape)
    return found | ({"lengths": _lengths(draw, found["input"])} if draw.has("lengths") else {})


def _values(draw: Draw, name: str) -> Array:
    """Ordinary weights are as small as training leaves them, so that errors neither vanish nor explode."""
    if name not in _WEIGHTS:
        return draw.reals(name) / (1 if name == "input" or draw.is_extreme(name) else 4)
    if draw.is_extreme(name):
        return draw.reals(name, regimes.EVERYTHING if draw.one_in(4) else _ODD_WEIGHTS)
    values = draw.reals(name, tame=(regimes.ordinary, regimes.ordinary, regimes.grid))
    return values / (math.sqrt(max(values.shape[-1], 1)) if values.ndim == 3 else 2)


def _lengths(draw: Draw, input: Array) -> Array:
    steps, batch, _ = input.shape
    style = draw.choice(("ragged", "ragged", "full", "all short", "some empty"))
    found = draw.rng.integers(min(steps, 1), steps + 1, batch)
    if style == "ragged":
        draw.note("ragged lengths")
        found[-1:] = steps
    elif style == "some empty":
        draw.note("empty sequences")
        found[draw.rng.random(batch) < 0.5] = 0
    return np.full(batch, steps) if style == "full" else found


def _smaller(given: Arguments) -> list[Arguments]:
    """Fewer steps, with the lengths cut to them, and the first hidden unit alone."""
    inputs, found = given.inputs, []
    if "lengths" in inputs:
        for steps in (1, len(inputs["input"]) // 2, len(inputs["input"]) - 1):
            lengths = np.minimum(inputs["lengths"], max(steps, 0))
            found.append(given.with_inputs(input=inputs["input"][:steps], lengths=lengths))
    if (width := inputs["recurrence"].shape[-1]) > 1:
        found.append(replace(given, inputs=_first_unit(inputs, width), axes={}))
    return found


def _first_unit(inputs: Mapping[str, Array], width: int) -> dict[str, Array]:
    found = {k: v[:, ::width] if k in _WEIGHTS else v for k, v in inputs.items()}
    narrowed = ("recurrence", "initial_h", "initial_c")
    return {k: v[..., :1] if k in narrowed else v for k, v in found.items()}
