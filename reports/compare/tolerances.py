"""The tolerance table: how large the conforming errors were, and what would have passed them."""

import csv
import decimal
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reports.format.results import Errors, Results
from reports.format.runs import backend_order
from reports.format.scales import ZERO, number

_LEAST_KEY = -16  # It also counts every smaller error, and exact results.
_LOOSE = 0.1
_UPWARDS = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING)
_COLUMNS = (
    *("op", "backend", "dtype", "elements", "median_ulp", "p99_ulp", "worst_ulp", "bound_share"),
    *(f"{kind}{name}" for kind in ("ordinary_", "") for name in ("rtol", "atol", "too_loose")),
    "diverged",
)


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float

    def __str__(self) -> str:
        rtol, atol = (f"{x:.2g}".replace("inf", "math.inf") for x in (self.rtol, self.atol))
        return f"rtol={rtol}, atol={atol}"

    @property
    def is_loose(self) -> bool:
        """Whether it lets a result of 1 be a tenth off, which makes for a poor test."""
        return self.rtol + self.atol > _LOOSE


@dataclass(frozen=True)
class ToleranceRow:
    """`diverged` says that other cases missed their bound: no pair is meant to pass those."""

    errors: Errors
    elements: int
    median: float
    p99: float
    every: Tolerance | None
    ordinary: Tolerance | None
    diverged: bool


def rows(results: Results) -> list[ToleranceRow]:
    diverged = {(c.op, c.backend, c.dtype) for c in results.cells if c.failed or c.excused}
    return [
        ToleranceRow(
            errors,
            elements=sum(errors.ulps.values()),
            median=percentile(errors, 0.5),
            p99=percentile(errors, 0.99),
            every=pair(errors.needs),
            ordinary=pair(errors.ordinary_needs),
            diverged=(errors.op, errors.backend, errors.dtype) in diverged,
        )
        for errors in sorted(
            results.errors, key=lambda e: (e.op, backend_order(e.backend), e.dtype)
        )
        if errors.ulps
    ]


def percentile(errors: Errors, fraction: float) -> float:
    """An error in ULP that this fraction of the elements do not exceed."""
    left = math.ceil(sum(errors.ulps.values()) * decimal.Decimal(str(fraction)))
    for key, count in sorted(errors.ulps.items()):
        left -= count
        if left <= 0 and key < 256:  # The last key holds every larger error too.
            return min(2.0 ** (max(key, _LEAST_KEY) / 4), errors.worst_ulp)
    return errors.worst_ulp


def pair(needs: Mapping[int, tuple[int, int]]) -> Tolerance | None:
    """A pair under which each band of results passes, by its relative or by its absolute error.

    Of the pairs within 4 times the tightest at a result of 1, it is the one with the least atol,
    since an atol hides every fault in results smaller than itself. A pair that is nearly
    loose gets no such leeway.
    """
    if not needs:
        return None
    choices, atol = [], ZERO
    for absolute, relative in [*sorted(needs.values(), key=lambda need: -need[1]), (ZERO, ZERO)]:
        choices.append((number(atol), number(relative)))
        atol = max(atol, absolute)
    tightest = min(map(sum, choices))
    limit = max(tightest, min(4 * tightest, _LOOSE / 2))
    least, rtol = min(choice for choice in choices if sum(choice) <= limit)
    return Tolerance(_rounded_up(rtol), _rounded_up(least))


def as_csv(table: Sequence[ToleranceRow]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for row in table:
        errors = row.errors
        figures = (row.median, row.p99, errors.worst_ulp, errors.worst_share)
        writer.writerow(
            [
                *map(_inert, (errors.op, errors.backend, errors.dtype)),
                row.elements,
                *(f"{figure:.3g}" for figure in figures),
                *_cells(row.ordinary),
                *_cells(row.every),
                "yes" if row.diverged else "no",
            ]
        )
    return text.getvalue()


def _cells(found: Tolerance | None) -> tuple[str, str, str]:
    if not found:
        return "", "", ""
    return f"{found.rtol:.2g}", f"{found.atol:.2g}", "yes" if found.is_loose else "no"


def _rounded_up(value: float) -> float:
    """To two digits, with room for the rounding of the levels themselves."""
    return float(_UPWARDS.create_decimal(value * (1 + 1e-9)))


def _inert(text: str) -> str:
    """A spreadsheet takes a cell that starts with one of these signs for a formula."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
