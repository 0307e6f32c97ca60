"""The sections that a report of several runs gains."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from reports.format import runs
from reports.format.grouping import grouped
from reports.format.results import Results, overall, overall_by_column
from reports.html import history
from reports.html.pages import render
from reports.text import diff_text


@dataclass(frozen=True)
class StackColumn:
    """A current run. `link` leads to its own report, unless it is the one on this page."""

    name: str
    run: Results
    link: str


def sections(columns: Sequence[StackColumn], every: Sequence[Results]) -> list[tuple[str, Markup]]:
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
        title = "Earlier runs" if runs.have_only_graphs(every) else "Error over time"
        found.append((title, Markup(page)))
    return found


def _stacks(columns: Sequence[StackColumn]) -> Markup:
    statuses = (
        grouped((runs.settled_place(c), c.status) for c in each.run.cells) for each in columns
    )
    tables = [{at: overall(found) for at, found in table.items()} for table in statuses]
    places = sorted(set[runs.CellKey]().union(*tables), key=lambda at: (*at[:3], at[3] or 0))
    rows = {at: tuple(table.get(at) for table in tables) for at in places}
    differing = grouped(
        ((at[:3], row), at[3]) for at, row in rows.items() if len({*row} - {None}) > 1
    )
    by_op = grouped((at[0], row) for at, row in rows.items())
    versions = [column.run.environment.versions for column in columns]
    page = render(
        "stacks.html",
        columns=columns,
        versions={name: [v.get(name, "") for v in versions] for t in versions for name in t},
        differing=differing,
        by_op={op: overall_by_column(own) for op, own in by_op.items()},
        described=diff_text.described,
    )
    return Markup(page)
