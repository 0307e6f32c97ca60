"""The HTML of a diff."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from reports.compare.diff import KINDS, REGRESSIONS, CellChange, Diff
from reports.format.graphs import GRAPH_OP
from reports.format.results import Results
from reports.html.pages import render
from reports.text import diff_text
from reports.text.causes import anchor, readable


@dataclass(frozen=True)
class ComparedFile:
    """A results file: as the user named it, and the path from the diff's folder to its report."""

    name: str
    results: Results
    report: str = ""

    def link(self, run: Results, change: CellChange | None = None) -> str:
        """The report of a combined file shows its first run, and leads on to the others."""
        is_of_model = run.check and change and all(c.op != change.op for c in run.cells)
        if is_of_model or not (self.report and change and run.run == self.results.run):
            return quote(self.report)
        at = anchor("gaps" if change.kind.startswith("support") else "op", change.op)
        view = {"op": change.op, "backend": change.backend, "dtype": change.dtype, "at": at}
        if change.op == GRAPH_OP:
            del view["dtype"]
        return f"{quote(self.report)}#{urlencode(view)}"


def diff_page(diff: Diff, old: ComparedFile, new: ComparedFile, cases: str) -> str:
    """`cases` is the path to the folder that holds the failing inputs."""
    return render(
        "diff.html",
        diff=diff,
        old=old,
        new=new,
        cases=cases,
        text=diff_text,
        kinds=KINDS,
        regressions=REGRESSIONS,
        readable=readable,
    )
