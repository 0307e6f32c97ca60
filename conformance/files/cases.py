"""The case format."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import dtype_name
from conformance.core.errors import UsageError, known_name, located
from conformance.core.layouts import CONSTANT, LAYOUTS
from conformance.core.op import Op
from conformance.files import arrays
from conformance.files.reading import FORMAT, check_format, converted, lowered, read_json
from conformance.ops import CATALOGUE, Catalogue
from reference.numerics import Array
from reference.numerics.definition import REQUIRED


class _CaseFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    op: str
    dtype: str
    inputs: dict[str, Any]
    attrs: dict[str, Any] = {}
    static: bool = False
    format: int = FORMAT


def read_case(path: Path, catalogue: Catalogue = CATALOGUE) -> Case:
    table = read_json(path)
    with located(path):
        return case_from(table, catalogue)


def case_from(table: Any, catalogue: Catalogue = CATALOGUE) -> Case:
    """A case that lies in its op's domain."""
    check_format(table)
    file = converted(lowered(table), _CaseFile)
    op = catalogue.named(file.op)
    op = op.in_dtype(dtype := dtype_name(file.dtype, op.every_dtype))
    inputs: dict[str, Array] = {}
    layouts, axes = {}, {}
    for name, given in named_values("input", file.inputs, op.definition.inputs).items():
        if given is None:
            continue
        with located(f"inputs.{name}"):
            entry = arrays.table_of(given)
            array = arrays.read(entry, _dtypes(op, name, entry, inputs) or [dtype])
            inputs[name] = _with_fixed_axes(op, name, array)
            if entry.layout is not None:
                layouts[name] = known_name("layout", entry.layout, (*LAYOUTS, CONSTANT))
            if entry.axes is not None:
                axes[name] = checked_axes(entry.axes, inputs[name])
    return checked(Case(op, dtype, inputs, attributes(op, file.attrs), layouts, file.static, axes))


def _dtypes(op: Op, name: str, entry: arrays.Table, earlier: Mapping[str, Array]) -> Sequence[str]:
    """The input's own, unless its values show that it holds reals."""
    declared = op.inputs[name]
    if not declared.real_axes:
        return declared.dtypes
    first, rank = entry.values, 0
    while isinstance(first, list):
        first, rank = first[0] if first else None, rank + 1
    rank = rank if entry.shape is None else len(entry.shape)
    is_boolean = (
        dtype_name(entry.dtype) == "bool" if entry.dtype else isinstance(first, bool | None)
    )
    return declared.holding(
        "bool" if is_boolean else "real", rank == earlier[op.main_input].ndim
    ).dtypes


def attributes(op: Op, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every attribute, in the form that the plan gives it."""
    attrs = {
        k: _attribute(v)
        for k, v in named_values("attribute", given, op.definition.attributes).items()
    }
    for name, value in attrs.items():
        examples = [each for space in op.spaces for each in space.attrs.get(name, ())]
        kinds = set(map(type, examples))
        if value in (planned := [op.definition.attributes[name], *examples]):
            attrs[name] = planned[planned.index(value)]
        elif type(value) is int and kinds == {tuple} and {*map(len, examples)} == {2}:
            attrs[name] = (value, value)
        elif type(value) is int and float in kinds and abs(value) < 2**1023:
            attrs[name] = float(value)
        elif type(value) is int and bool in kinds and value in (0, 1):
            attrs[name] = bool(value)
        elif type(value) is float and int in kinds and float not in kinds and value.is_integer():
            attrs[name] = int(value)
    return attrs


def checked(case: Case) -> Case:
    try:
        case.answers()
    except ValueError as error:
        raise UsageError(f"outside the domain of {case.op.name}: {error}") from None
    return case


def case_table(
    case: Case, write: Callable[[Array], dict[str, Any]] = arrays.written
) -> dict[str, Any]:
    """By default, what `case_from` reads back, with every bit and the memory layout."""
    op, inputs = case.op, {}
    for name, array in case.inputs.items():
        entry = write(array)
        entry |= {"dtype": array.dtype.name} if op.inputs[name].mark(array.dtype.name) else {}
        entry |= {"layout": case.layouts[name]} if name in case.layouts else {}
        entry |= {"axes": [*case.axes[name]]} if name in case.axes else {}
        inputs[name] = entry["values"] if entry.keys() == {"values"} else entry
    attrs = {
        name: _listed(value)
        for name, value in case.attrs.items()
        if value != op.definition.attributes[name]
    }
    table = {"format": FORMAT, "op": op.name, "dtype": case.dtype, "inputs": inputs, "attrs": attrs}
    return table | ({"static": True} if case.static else {})


def _listed(attribute: Any) -> Any:
    if isinstance(attribute, tuple):
        return [_listed(each) for each in attribute]
    return arrays.listed(np.array(attribute)) if isinstance(attribute, float) else attribute


def named_values(
    kind: str, given: Mapping[str, Any], declared: Mapping[str, Any]
) -> dict[str, Any]:
    """The declared names in order, each with its given value or its default."""
    if given and not declared:
        raise UsageError(f"this op has no {kind}s, but {next(iter(given))!r} is given")
    found = {known_name(kind, name, declared): value for name, value in given.items()}
    if len(found) < len(given):
        raise UsageError(f"an {kind} is given twice, in two spellings")
    for name, default in declared.items():
        if default is REQUIRED and found.get(name) is None:
            raise UsageError(f"the {kind} {name!r} is missing")
    return {
        name: default if found.get(name) is None else found[name]
        for name, default in declared.items()
    }


def _attribute(value: Any) -> Any:
    value = arrays.number_from(value)
    if isinstance(value, list | tuple):
        return tuple(value)
    return value.strip().lower() if isinstance(value, str) else value


def _with_fixed_axes(op: Op, name: str, array: Array) -> Array:
    """An empty list stands for no rows of an input such as `(n, 4)`."""
    patterns = [pattern.split() for pattern in op.inputs[name].axes.split("|")]
    last = "".join(patterns[-1][-1:])
    has_rows = last.isdigit() and all(len(pattern) != 1 for pattern in patterns)
    return array.reshape(0, int(last)) if array.shape == (0,) and has_rows else array


def checked_axes(axes: tuple[str | int, ...], array: Array) -> tuple[str | int, ...]:
    fits = len(axes) == array.ndim and all(
        axis.isidentifier() if isinstance(axis, str) else axis == size
        for axis, size in zip(axes, array.shape, strict=True)
    )
    if not fits:
        raise UsageError(f"axes must give a name or the size for each axis of {list(array.shape)}")
    return axes
