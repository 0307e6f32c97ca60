"""The shapes of a model's inputs, from its declared axes and from `--shape`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import onnx

from conformance.core.errors import UsageError, located, nearest
from conformance.model.graph.graph import axes_of, fits
from conformance.model.inputs import decoders, expressions
from conformance.model.inputs.decoders import BATCH, NEW, PAST, TOTAL, Axes, Place
from conformance.model.inputs.kinds import innermost
from conformance.model.inputs.uses import Uses

Shape = tuple[int, ...]
_BATCH, _LENGTH, _SIDE = 1, 16, 224  # For a dynamic axis that nobody names.


def check_shape(value: onnx.ValueInfoProto, shape: Shape) -> None:
    if not fits(axes := axes_of(innermost(value)), shape):
        wanted = ", ".join(str(axis) or "any" for axis in axes or ())
        raise UsageError(
            f"{value.name!r} has the shape {list(shape)}, and the model takes [{wanted}]"
        )


@dataclass(frozen=True)
class Sizing:
    """In `axes`, each dynamic axis has a label: its part in a decoder, or else its name or its place.

    `labels` gives the label of each declared name, and `settled` the sizes that are no default. Of the
    `dynamic` axes, the `free` ones are those whose size the user does not say.
    """

    axes: Mapping[str, Axes]
    labels: Mapping[str, str]
    settled: Mapping[str, int]
    dynamic: Sequence[Place]
    free: Sequence[Place]
    parts: Mapping[Place, str]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """A sequence has the shape of each of its tensors."""
        return {
            name: tuple(axis if isinstance(axis, int) else self.sizes[axis] for axis in own)
            for name, own in self.axes.items()
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        """By label."""
        sizes = self._defaults() | self._of_terms() | dict(self.settled)
        if self.parts:
            sizes |= self._lengths(sizes)
        for formula in self.formulas:
            size = self._size_of(formula, sizes)
            if formula in sizes.keys() - self.settled.keys() and size is not None:
                sizes[formula] = size
        return sizes

    @cached_property
    def formulas(self) -> dict[str, list[str]]:
        """With their terms."""
        found = {name: expressions.terms(name, self.labels) for name in self.labels}
        return {name: terms for name, terms in found.items() if terms}

    def _by_name(self, sizes: Mapping[str, int]) -> dict[str, int]:
        return {name: sizes[label] for name, label in self.labels.items() if label in sizes}

    def _size_of(self, formula: str, sizes: Mapping[str, int]) -> int | None:
        return expressions.size_of(formula, self._by_name(sizes))

    def _defaults(self) -> dict[str, int]:
        """A label has the size that goes with its first place."""
        found = dict.fromkeys((PAST, NEW), _LENGTH) if self.parts else {}
        for own in self.axes.values():
            is_image = len(own) == 4 and own[1] == 3 and PAST not in own
            for at, axis in enumerate(own):
                if isinstance(axis, str):
                    found.setdefault(axis, _BATCH if not at else _SIDE if is_image else _LENGTH)
        return found

    def _of_terms(self) -> dict[str, int]:
        """Where the size of a formula is settled, one of its terms follows."""
        found, sizes = dict[str, int](), self._by_name(self._defaults() | dict(self.settled))
        for formula, terms in self.formulas.items():
            left = [term for term in terms if self.labels[term] not in self.settled]
            if formula in self.settled and left:
                size = expressions.solved(formula, self.settled[formula], left[0], sizes)
                found |= {} if size is None else {self.labels[left[0]]: size}
        return found

    def _lengths(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """A decoder's, which add up unless too many are settled."""
        past, new, total = (self.settled.get(part) for part in (PAST, NEW, TOTAL))
        if new is None and total is not None and past is not None:
            new = total - past if total > past else None
        elif new is None:
            # A total that is declared as `past + 1` means one token at a time.
            formulas = (each for each in self.formulas if self.labels[each] == TOTAL)
            declared = next((self._size_of(each, sizes) or 0 for each in formulas), 0)
            new = declared - sizes[PAST] if declared > sizes[PAST] else _LENGTH
            new = min(new, (total + 1) // 2) if total else new
        new = _LENGTH if new is None else new
        if past is None:
            past = _LENGTH if total is None else max(total - new, 0)
        return {PAST: past, NEW: new, TOTAL: past + new if total is None else total}


def sizing_of(uses: Uses, options: Sequence[str]) -> Sizing:
    """`options` are those of `--shape`."""
    inputs = uses.graph.inputs
    as_declared = {name: axes_of(innermost(value)) for name, value in inputs.items()}
    with located("--shape"):
        given, asked = _asked(as_declared, options)
        for name, shape in given.items():
            check_shape(inputs[name], shape)
    declared = {name: _ranked(name, own, given) for name, own in as_declared.items()}
    parts = decoders.parts_of_axes(uses, declared)
    labels, places = _labelled(declared, parts)
    settled = {labels[name]: size for name, size in asked.items()}
    # Exporters often give one name to axes that differ, so the first counts.
    for (name, at), label in places.items():
        if name in given:
            settled.setdefault(label, given[name][at])
    for (name, at), part in parts.items():
        size = declared[name][at]
        if isinstance(size, int) and (size != 1 or part == PAST or (name, at) == next(iter(parts))):
            settled.setdefault(part, size)  # Any other 1 may be broadcast.
    is_open = settled.get(PAST) != 0 and not settled.keys() >= {PAST, TOTAL}
    if settled.get(BATCH, 1) > 1 and is_open and decoders.batches_one_token(uses):
        settled.setdefault(NEW, 1)
    axes = {
        name: given.get(name) or [places.get((name, at), axis) for at, axis in enumerate(own)]
        for name, own in declared.items()
    }
    free = [place for place, label in places.items() if label not in settled]
    return Sizing(axes, labels, settled, [*places], free, parts)


def _ranked(name: str, axes: Axes | None, given: Mapping[str, Shape]) -> Axes:
    if axes is None and name not in given:
        raise UsageError(
            f"the model does not say the rank of {name!r}. Give --shape {name}=1x3 or the like"
        )
    return [""] * len(given[name]) if axes is None else axes


def _labelled(
    axes: Mapping[str, Axes], parts: Mapping[Place, str]
) -> tuple[dict[str, str], dict[Place, str]]:
    """The label of each name, and of each dynamic axis."""
    names = {
        (name, at): axis or f"{name}[{at}]"
        for name, own in axes.items()
        for at, axis in enumerate(own)
        if isinstance(axis, str)
    }
    labels: dict[str, str] = {}
    for place in (place for place in (*parts, *names) if place in names):
        labels.setdefault(names[place], parts.get(place, names[place]))
    return labels, {place: parts.get(place, labels[name]) for place, name in names.items()}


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


def _parsed(option: str) -> tuple[str, Shape]:
    match = re.fullmatch(
        r"(.+?)\s*[=:]\s*[\[(]?\s*(\d{1,10}(?:\s*[xX×,]\s*\d{1,10})*),?\s*[\])]?", option.strip()
    )
    if not match:
        raise UsageError(f"takes NAME=1x128, not {option!r}")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))
