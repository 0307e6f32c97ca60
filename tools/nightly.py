"""The steps of the nightly workflow that have logic in them.

python -m tools.nightly plan --stacks pinned,older --shards 4
python -m tools.nightly publish PARTS --stacks pinned,older --previous LAST --out SITE
"""

import argparse
import json
import secrets
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from conformance import cli
from conformance.core.errors import UsageError
from conformance.files.results import read_results
from reports.compare import combine
from reports.format import runs
from reports.format.atomic import write_atomically
from reports.format.results import Results
from reports.text import diff_text, wording

_NIGHTS_KEPT = 14


def plan(stacks: Sequence[str], shards: int, seed: int | None) -> str:
    """Lines for $GITHUB_OUTPUT. Every job gets the one seed, so that stacks see the same inputs."""
    matrix = {"stack": list(stacks), "shard": list(range(1, shards + 1))}
    seed = secrets.randbelow(2**31) if seed is None else seed
    return f"seed={seed}\nmatrix={json.dumps(matrix)}"


def publish(parts: Path, stacks: Sequence[str], previous: Path, out: Path) -> int:
    """Writes the report, the diff and summary.md with whatever there is. 0 is for a clean night."""
    remarks: list[str] = []
    found = [p for p in sorted(parts.glob("**/results.json")) if _readable(p, remarks)]
    failed = bool(remarks)
    last = [p for p in [previous / "results.json"] if p.exists() and _readable(p, remarks)]
    tonight: list[Results] = []
    compared = "There is no night before to compare with.\n" * (not last)
    with tempfile.TemporaryDirectory() as merged:
        if found:
            # Into `out`, so that the diff links to the report that replaces this one below.
            cli.main(["report", *map(str, found), f"--out={out}"])
            shutil.copy(out / "results.json", merged)
            tonight = runs.current(runs.runs_in(read_results(Path(merged))))
        if found and last:
            failed |= cli.main(["diff", str(last[0]), str(out), f"--out={out}"]) in (1, 3)
            compared = (out / "diff.md").read_text("utf-8")
        # Without results, the last report is published again, so that its history is not lost.
        if inputs := [*map(str, last), *([merged] if found else [])]:
            failed |= cli.main(["report", *inputs, f"--keep={_NIGHTS_KEPT}", f"--out={out}"]) == 3
    absent = [stack for stack in stacks if stack not in {run.run.stack for run in tonight}]
    failed |= bool(absent) or any(map(combine.exit_status, tonight))
    write_atomically(out / "summary.md", _summary(failed, tonight, absent, remarks) + compared)
    return int(failed)


def _readable(path: Path, remarks: list[str]) -> bool:
    try:
        read_results(path)
    except UsageError as error:
        remarks.append(f"Left out: {diff_text.code(str(error))}")
        return False
    return True


def _summary(failed: bool, tonight: list[Results], absent: list[str], remarks: list[str]) -> str:
    rows = [
        (name, wording.headline(run), diff_text.described(run))
        for name, run in zip(runs.stack_names(tonight), tonight, strict=True)
    ]
    rows += [(stack, "NO RESULTS: every shard is missing", "") for stack in absent]
    title = f"# Nightly: {'needs attention' if failed else 'nothing new'}"
    return "\n\n".join([title, diff_text.table(("stack", "verdict", "run"), rows), *remarks, ""])


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.nightly")
    steps = parser.add_subparsers(dest="step", required=True)
    planning, publishing = steps.add_parser("plan"), steps.add_parser("publish")
    for step in (planning, publishing):
        step.add_argument("--stacks", required=True, type=lambda text: text.split(","))
    planning.add_argument("--shards", required=True, type=int)
    planning.add_argument("--seed", type=_seed, help="a fresh one if absent or empty")
    publishing.add_argument("parts", type=Path, help="a folder with the shards' output folders")
    publishing.add_argument("--previous", required=True, type=Path, help="need not exist")
    publishing.add_argument("--out", required=True, type=Path)
    given = parser.parse_args(arguments)
    if given.step == "plan":
        print(plan(given.stacks, given.shards, given.seed))
        return 0
    if given.out.resolve() == given.previous.resolve():
        parser.error("--out and --previous must be different folders")
    return publish(given.parts, given.stacks, given.previous, given.out)


def _seed(text: str) -> int | None:
    return int(text) if text.strip() else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
