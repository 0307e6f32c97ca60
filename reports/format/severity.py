"""How grave a divergence is: whether it is silent, how far off, and how ordinary its input."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from reports.format.results import Evidence, Finding, Scoped
from reports.format.scales import ORDINARY

LEVELS = ("critical", "high", "medium", "low")
_FAR = 0.01  # The relative error from which a result is far off.
_LARGEST_INTEGER = 2**16
_LOUD = {"exception", "crash", "timeout", "memory", "invalid", "interface"}
_BY_DEGREE = {"value", "inaccurate"}  # Other silent symptoms are wholly wrong, but for `dtype`.
_ORDINARY_INPUT = "an ordinary input"


@dataclass(frozen=True)
class Severity:
    """`error` is relative, and at most 1. It is None for a loud divergence. The more `nodes` it takes
    in a graph, the fewer models have them. An op takes none.
    """

    error: float | None
    input: str
    nodes: int

    @staticmethod
    def on(case: Mapping[str, Any], error: float | None) -> "Severity":
        nodes = case.get("nodes")
        return Severity(error, _kind_of_input(case), len(nodes) if isinstance(nodes, list) else 0)

    @property
    def level(self) -> str:
        harm = 1 if self.error is None else 0 if self.error >= _FAR else 2
        return LEVELS[harm + (self.input != _ORDINARY_INPUT)]

    @property
    def order(self) -> tuple[int, bool, int, float]:
        """The gravest is the least."""
        is_unusual = self.input != _ORDINARY_INPUT
        return LEVELS.index(self.level), is_unusual, self.nodes, -(self.error or 0.0)

    def __str__(self) -> str:
        if self.error is None:
            return f"fails loudly on {self.input}"
        return f"silently {'far' if self.error >= _FAR else 'a little'} off on {self.input}"


def of_finding(finding: Finding) -> Severity:
    both = (finding.smallest, finding.worst)
    found = (Severity.on(each.case, error_of(finding.symptom, each)) for each in both)
    return min(found, key=lambda each: each.order)


def of_entry(scoped: Scoped) -> Severity:
    """By its witness. Where that was never measured, the entry's kind says how far off it is."""
    silent, error = set(scoped.symptoms) - _LOUD, scoped.entry.error
    if error is None and silent:
        error = 0.0 if scoped.entry.kind == "accuracy" or silent == {"dtype"} else _FAR
    return Severity.on(scoped.case, error)


def error_of(symptom: str, evidence: Evidence) -> float | None:
    if symptom in _LOUD:
        return None
    if symptom not in _BY_DEGREE:
        return 0.0 if symptom == "dtype" else 1.0
    expected, actual = list(_numbers(evidence.expected)), list(_numbers(evidence.actual))
    if not expected or len(expected) != len(actual):
        return _FAR
    # An inaccurate result is inside its bound.
    bounds = list(_numbers(evidence.bound)) if symptom == "value" else []
    bounds = bounds if len(bounds) == len(expected) else [0.0] * len(expected)
    errors = (
        abs(got - true) / max(abs(true), abs(got))
        for true, got, bound in zip(expected, actual, bounds, strict=True)
        if math.isfinite(got - true) and abs(got - true) > max(bound, 0.0)
    )
    return min(max(errors, default=0.0), 1.0)


def _kind_of_input(case: Mapping[str, Any]) -> str:
    tables = (case.get(key) for key in ("inputs", "constants"))
    given = (each for table in tables if isinstance(table, dict) for each in table.values())
    dtype = str(case.get("dtype", "float32"))
    kinds = (
        _unusual(each if isinstance(each, dict) else {"values": each}, dtype) for each in given
    )
    return min(filter(None, kinds), default=_ORDINARY_INPUT)


def _unusual(tensor: Mapping[str, Any], dtype: str) -> str:
    if "values" not in tensor:  # It is packed.
        return "a large input"
    sizes = [abs(number) for number in _numbers(tensor["values"])]
    if not sizes or 0 in _numbers(tensor.get("shape")):
        return "an empty input"
    if not all(map(math.isfinite, sizes)):
        return "NaN or inf"
    own = str(tensor.get("dtype", dtype))
    if "float" not in own and own != dtype:  # Indices and sizes.
        return ""
    low, high = ORDINARY if "float" in own else (1, _LARGEST_INTEGER)
    return "" if all(low <= size <= high for size in sizes if size) else "extreme values"


def _numbers(value: Any) -> Iterator[float]:
    """A stored value may be any object, and what is not finite is stored as text."""
    if isinstance(value, list | tuple):
        for each in value:
            yield from _numbers(each)
        return
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return
    yield number
