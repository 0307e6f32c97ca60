"""The sections that a report of several runs gains."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from reports.format import runs
from reports.format.results import Results, Status, overall
from reports.html import history
from reports.html.pages import render
from reports.text import diff_text


@dataclass(frozen=True)
class Column:
    """A current run. `link` leads to its own report, unless it is the one on this page."""

    name: str
    run: Results
    link: str


def sections(columns: Sequence[Column], every: Sequence[Results]) -> list[tuple[str, Markup]]:
    found = []
    if lacking := [(c.name, runs.lack(c.run)) for c in columns if c.run.partial]:
        found.append(("Partial results", Markup(render("partial.html", lacking=lacking))))
    if len(columns) > 1:
        found.append(("Stacks side by side", _stacks(columns)))
    if len(every) > len(columns):
        nights = sorted(
            zip(runs.stack_names(every), every, strict=True), key=lambda n: runs.started(n[1])
        )
        page = render("history.html", figures=history.figures(every), nights=nights, runs=runs)
        found.append(("Error over time", Markup(page)))
    return found


def _stacks(columns: Sequence[Column]) -> Markup:
    statuses: defaultdict[runs.Place, list[Status | None]] = defaultdict(
        lambda: [None] * len(columns)
    )
    for index, column in enumerate(columns):
        for cell in column.run.cells:
            statuses[runs.place(cell)][index] = cell.status
    differing = defaultdict(list)
    by_op: defaultdict[str, list[set[Status]]] = defaultdict(lambda: [set() for _ in columns])
    for place, row in sorted(statuses.items(), key=lambda item: (*item[0][:3], item[0][3] or 0)):
        if len(set(row) - {None}) > 1:
            differing[place[:3], tuple(row)].append(place[3])
        for met, status in zip(by_op[place[0]], row, strict=True):
            met.update([status] if status else [])
    versions = [column.run.environment.versions for column in columns]
    page = render(
        "stacks.html",
        columns=columns,
        versions={name: [v.get(name, "") for v in versions] for t in versions for name in t},
        differing=differing,
        by_op={op: [overall(met) if met else None for met in row] for op, row in by_op.items()},
        described=diff_text.described,
    )
    return Markup(page)
