"""The separate runs that a results file holds, and what tells them apart."""

import datetime
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reports.format.graphs import GRAPH_OP
from reports.format.results import Cell, Results, Shards
from reports.format.setup import ON_CPU, Setup

CellKey = tuple[str, str, str, int | None]
ANY_DTYPE = "any dtype"
_SHORT_NAMES = ("torch", "onnxruntime", "apache-tvm", "openvino")


def runs_in(results: Results) -> list[Results]:
    return [replace(results, others=()), *(run for r in results.others for run in runs_in(r))]


def place(cell: Cell) -> CellKey:
    return cell.op, cell.backend, cell.dtype, cell.opset


def settled_place(cell: Cell) -> CellKey:
    """Chance decides which dtypes and opsets generated graphs have, so a backend's are one place."""
    return (GRAPH_OP, cell.backend, ANY_DTYPE, None) if cell.op == GRAPH_OP else place(cell)


def places(run: Results) -> set[CellKey]:
    return {place(cell) for cell in run.cells}


def have_only_graphs(every: Sequence[Results]) -> bool:
    ops = {cell.op for run in every for cell in run.cells}
    return ops == {GRAPH_OP} and not any(run.errors for run in every)


def backend_order(name: str) -> tuple[bool, str]:
    return name != "torch", name


def in_order(run: Results, backends: Iterable[str]) -> list[str]:
    """Each once, with the passes last."""
    return sorted(set(backends), key=lambda name: (name in run.run.passes, backend_order(name)))


def was_released(backend: str) -> bool:
    """Whether the first release, whose files do not list their modules, kept this name for itself."""
    return backend == "torch" or backend.startswith(("ort-", "tvm-"))


def is_module(run: Results, backend: str) -> bool:
    return not was_released(backend) if run.run.modules is None else backend in run.run.modules


def stack(run: Results) -> str:
    """A named stack stays itself when its versions move on."""
    return (run.run.stack or repr(sorted(run.environment.versions.items()))) + setup_text(run)


def setup(run: Results, backend: str) -> Setup:
    return run.run.setups.get(backend, ON_CPU)


def setup_text(run: Results) -> str:
    """Its provider, device and precision, where those are not the defaults."""
    flags = {pair for each in run.run.setups.values() for pair in each.flags.items()}
    return ", ".join(f"{flag[2:]} {value}" for flag, value in sorted(flags))


def stack_names(runs: Sequence[Results]) -> list[str]:
    """For each run its stack's name, or else the versions that set it apart from the others."""
    tables = [run.environment.versions for run in runs]
    differing = [
        n for n in {n: 0 for t in tables for n in t} if len({t.get(n) for t in tables}) > 1
    ]
    shown = [name for name in differing if name in _SHORT_NAMES] or differing[:3] or _SHORT_NAMES
    names = [
        run.run.stack
        or ", ".join(f"{name} {table[name]}" for name in shown if name in table)
        or "unnamed stack"
        for run, table in zip(runs, tables, strict=True)
    ]
    return [
        ", ".join(filter(None, pair)) for pair in zip(names, map(setup_text, runs), strict=True)
    ]


def started(run: Results) -> datetime.datetime:
    """A run that does not say counts as the oldest."""
    when = datetime.datetime.fromisoformat(run.run.started or "1970-01-01")
    return when if when.tzinfo else when.replace(tzinfo=datetime.UTC)


def current(runs: Sequence[Results]) -> list[Results]:
    """Those that no later run of the same stack has checked again. A tie goes to the last given.

    Further graphs do not stand in for a run's ops.
    """
    order = sorted(range(len(runs)), key=lambda index: started(runs[index]))
    checked: dict[str, set[CellKey]] = {}
    kept = set()
    for index in reversed(order):
        own = {settled_place(cell) for cell in runs[index].cells}
        later = checked.setdefault(stack(runs[index]), set())
        if own and later.isdisjoint({each for each in own if each[0] != GRAPH_OP} or own):
            kept.add(index)
        later |= own
    return [runs[index] for index in sorted(kept or order[-1:])]


def shards(run: Results) -> Shards:
    """A run that was not sharded is its own only shard."""
    number, count = run.run.shard or (1, 1)
    return run.run.shards or Shards(count, (number,), (number,) if run.partial else ())


def lack(run: Results) -> str:
    """What keeps a run from being whole, or nothing."""
    found = shards(run)
    if found.count == 1:
        return "the run was stopped before its end" if run.partial else ""
    missing = [number for number in range(1, found.count + 1) if number not in found.held]
    reasons = [f"missing {_listed(missing, found.count)}"] if missing else []
    reasons += [f"{_listed(found.stopped, found.count)} stopped early"] if found.stopped else []
    return "; ".join(reasons)


def _listed(numbers: Sequence[int], count: int) -> str:
    words = ", ".join(f"{number}/{count}" for number in numbers[:12])
    rest = f" and {len(numbers) - 12} more" if len(numbers) > 12 else ""
    return f"{'shard' if len(numbers) == 1 else 'shards'} {words}{rest}"
