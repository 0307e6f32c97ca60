"""Plots of each op's error over several nights."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from reports.compare.tolerances import percentile
from reports.format import runs
from reports.format.results import Errors, Results

_DASHES = 4
_LEAST_ULP = 2.0**-4  # The histogram's lowest bin; a logarithmic axis has no zero.
Figure = dict[str, Any]


def figures(every: Sequence[Results]) -> dict[str, dict[str, Figure]]:
    """For each op and dtype, a line for each backend and stack. Empty without a second night."""
    every = sorted(every, key=runs.started)
    lines = _lines(every)
    points = defaultdict(list)
    for run, line in zip(every, lines, strict=True):
        for errors in run.errors:
            points[errors.op, errors.dtype, errors.backend, line].append((run, errors))
    if all(len(found) < 2 for found in points.values()):
        return {}
    backends, names = sorted({key[2] for key in points}), list(dict.fromkeys(lines))
    axes = {
        "x": {"title": "start of the run, UTC", "is_time": True},
        "y": {"title": "ULP", "is_log": True},
    }
    plots: dict[str, dict[str, Figure]] = {}
    for (op, dtype, backend, line), found in sorted(points.items()):
        figure = plots.setdefault(op, {}).setdefault(dtype, {"series": [], **axes})
        style = {
            "name": f"{backend} ({line})" if len(names) > 1 else backend,
            "number": backends.index(backend),
            "size": 5 + 3 * (names.index(line) % _DASHES),
            "dash": names.index(line) % _DASHES,
        }
        figure["series"].append(_series(found) | style)
    return plots


def _lines(every: Sequence[Results]) -> list[str]:
    """Unnamed stacks that follow one another, a seed each, are one line through its upgrades."""
    names = runs.stack_names(every)
    seeds = [run.run.seed for run in every if not run.run.stack]
    order = [name for run, name in zip(every, names, strict=True) if not run.run.stack]
    in_turn = len(set(seeds)) == len(seeds) and order == sorted(order, key=order.index)
    return [r.run.stack or "unnamed stack" for r in every] if in_turn else names


def _series(points: list[tuple[Results, Errors]]) -> Figure:
    times = [f"{runs.started(run).astimezone(datetime.UTC):%F %T}" for run, _ in points]
    return {
        "line": "straight",
        "x": times,
        "y": [float(f"{max(percentile(errors, 0.9), _LEAST_ULP):.3g}") for _, errors in points],
        "text": [f"{time}\n{_spread(e)}" for time, (_, e) in zip(times, points, strict=True)],
    }


def _spread(errors: Errors) -> str:
    median, most, nearly_all = (percentile(errors, share) for share in (0.5, 0.9, 0.99))
    return (
        f"median {median:.3g}, 90th percentile {most:.3g}, 99th {nearly_all:.3g}, "
        f"worst {errors.worst_ulp:.3g} ULP"
    )
