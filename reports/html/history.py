"""Plots of each op's error over several nights."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from reports.compare.tolerances import percentile
from reports.format import runs
from reports.format.results import Errors, Results

_DASHES = ("solid", "dash", "dot", "dashdot")
_LEAST_ULP = 2.0**-4  # The histogram's lowest bin; a logarithmic axis has no zero.
_HOVER = (
    "%{x}<br>median %{customdata[0]}, 90th percentile %{y}, 99th %{customdata[1]}, "
    "worst %{customdata[2]} ULP"
)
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
    axis = {"type": "log", "minorloglabels": "complete", "title": {"text": "ULP"}}
    layout = {"yaxis": axis, "showlegend": True}
    plots: dict[str, dict[str, Figure]] = {}
    for (op, dtype, backend, line), found in sorted(points.items()):
        figure = plots.setdefault(op, {}).setdefault(dtype, {"data": [], "layout": layout})
        style = {
            "name": f"{backend} ({line})" if len(names) > 1 else backend,
            "series": backends.index(backend),
            "marker": {"size": 5 + 3 * (names.index(line) % len(_DASHES)), "opacity": 0.7},
            "line": {"dash": _DASHES[names.index(line) % len(_DASHES)]},
        }
        figure["data"].append(_trace(found) | style)
    return plots


def _lines(every: Sequence[Results]) -> list[str]:
    """Unnamed stacks that follow one another, a seed each, are one line through its upgrades."""
    names = runs.stack_names(every)
    seeds = [run.run.seed for run in every if not run.run.stack]
    order = [name for run, name in zip(every, names, strict=True) if not run.run.stack]
    in_turn = len(set(seeds)) == len(seeds) and order == sorted(order, key=order.index)
    return [r.run.stack or "unnamed stack" for r in every] if in_turn else names


def _trace(points: list[tuple[Results, Errors]]) -> Figure:
    def short(ulp: float) -> float:
        return float(f"{ulp:.3g}")

    return {
        "mode": "lines+markers",
        "x": [f"{runs.started(run).astimezone(datetime.UTC):%F %T}" for run, _ in points],
        "y": [short(max(percentile(errors, 0.9), _LEAST_ULP)) for _, errors in points],
        "customdata": [
            [short(ulp) for ulp in (percentile(e, 0.5), percentile(e, 0.99), e.worst_ulp)]
            for _, e in points
        ],
        "hovertemplate": _HOVER,
    }
