"""What became of a report, so that a verdict names no file that is not there."""

from dataclasses import dataclass
from pathlib import PurePath

from reports.format.results import Finding
from reports.text import wording


@dataclass(frozen=True)
class SavedReport:
    """`why_not` says why the report is not in `folder`, and `failed` that we tried to write it.
    `lost` tells of another file that could not be written.
    """

    folder: str
    draft: PurePath | None = None
    why_not: str = ""
    failed: bool = False
    lost: str = ""

    @property
    def lines(self) -> list[str]:
        drafted = [f"A --ledger that accepts what is new: {self.draft}"] if self.draft else []
        report = self.why_not or f"Report: {PurePath(self.folder, 'index.html')}"
        return [*drafted, *filter(None, [self.lost]), report]

    def replay_lines(self, finding: Finding) -> list[str]:
        if self.why_not:
            return wording.input_lines(finding.smallest.case)
        return [wording.replay_command(finding, finding.smallest, self.folder)]

    def status(self, of_the_run: int) -> int:
        """A lost report must not read as success."""
        return of_the_run or 2 * bool(self.failed or self.lost)
