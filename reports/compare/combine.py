"""Joins stored results. Parts of one run are merged; stacks and nights are kept apart."""

import datetime
import itertools
import re
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from reports.format.merge import merged
from reports.format.results import Errors, Results, Shards
from reports.format.runs import current, is_module, lack, places, setup_text, shards, stack, started

_ONE_NIGHT = datetime.timedelta(hours=12)
_WORD = r"""(?:'[^']*'|"'"|[^\s'])+"""  # As shlex.join writes one.


def separate_runs(parts: Sequence[Results]) -> tuple[list[Results], list[Results]]:
    """The runs that the parts make up, and the shards that another attempt has replaced."""
    plans: dict[Hashable, list[Results]] = {}
    for part in parts:
        if part not in (group := plans.setdefault(_plan(part), [])):
            group.append(part)
    runs, replaced = [], []
    for group in plans.values():
        if shards(group[0]).count == 1:
            runs += group
            continue
        for night in _nights(group):
            bundles, repeats = _bundles(night)
            runs += map(_from_shards, bundles)
            replaced += repeats
    return _with_selections_joined(runs), replaced


def lead(runs: Sequence[Results]) -> Results:
    """The gravest current run. It heads the file, so a reader that ignores `others` sees a failure."""
    return max(current(runs), key=lambda run: (0, 4, 2, 1, 3).index(exit_status(run)))


def exit_status(run: Results) -> int:
    statuses = {cell.status for cell in run.cells}
    if "error" in statuses:
        return 3
    if "fail" in statuses and not run.problems:
        return 1
    return run.exit_status or (2 if run.partial else 0)


def thinned(runs: Sequence[Results], nights: int) -> list[Results]:
    """The latest runs of each stack. All but the current ones keep only what the history plots."""
    whole, kept = current(runs), []
    for run in runs:
        later = sum(stack(r) == stack(run) and started(r) > started(run) for r in runs)
        if any(run is other for other in whole):
            kept.append(run)
        elif later < nights:
            errors = tuple(
                Errors(e.op, e.backend, e.dtype, e.ulps, e.worst_ulp, e.worst_share)
                for e in run.errors
            )
            kept.append(
                Results(
                    partial=run.partial, environment=run.environment, run=run.run, errors=errors
                )
            )
    return kept


def _setting(part: Results) -> Hashable:
    run, versions = part.run, tuple(sorted(part.environment.versions.items()))
    return run.stack, versions, setup_text(part), run.seed, run.profile, run.examples


def _plan(part: Results) -> Hashable:
    """What the shards of one run have in common. Files without `selection` have only the command."""
    selection = part.run.selection or _without(part.run.command, "--shard|--out")
    return _setting(part), selection, shards(part).count


def _without(command: str, flags: str) -> str:
    return re.sub(rf" (?:{flags}) {_WORD}", "", command)


def _close(one: Results, other: Results) -> bool:
    return abs(started(one) - started(other)) < _ONE_NIGHT


def _overlap(one: Results, other: Results) -> bool:
    return not set(shards(one).held).isdisjoint(shards(other).held)


def _nights(group: list[Results]) -> list[list[Results]]:
    """One seed may serve many nights. Only a shard that comes again much later shows that."""
    if all(_close(*pair) or not _overlap(*pair) for pair in itertools.combinations(group, 2)):
        return [group]
    nights: list[list[Results]] = []
    for part in sorted(group, key=started):
        if not nights or not _close(nights[-1][0], part):
            nights.append([])
        nights[-1].append(part)
    return nights


def _bundles(night: list[Results]) -> tuple[list[list[Results]], list[Results]]:
    """Each shard once: a finished attempt before a stopped one, and the later before the earlier."""
    bundles: list[list[Results]] = [[]]
    repeats = []
    for part in sorted(
        night, key=lambda p: (len(shards(p).held), not shards(p).stopped, started(p))
    )[::-1]:
        held = {number for other in bundles[0] for number in shards(other).held}
        if held.isdisjoint(shards(part).held):
            bundles[0].append(part)
        elif held.issuperset(shards(part).held):
            repeats.append(part)
        else:  # Merged before, so the shards that it shares cannot be taken out.
            bundles.append([part])
    return bundles, repeats


def _from_shards(parts: list[Results]) -> Results:
    parts = sorted(parts, key=lambda part: shards(part).held)
    found = Shards(
        count=shards(parts[0]).count,
        held=tuple(sorted(number for part in parts for number in shards(part).held)),
        stopped=tuple(sorted(number for part in parts for number in shards(part).stopped)),
    )
    whole = _joined(parts)
    command = _without(whole.run.command, "--shard|--out")
    whole = replace(whole, run=replace(whole.run, shard=None, shards=found, command=command))
    return replace(whole, partial=bool(lack(whole)))


def _with_selections_joined(runs: list[Results]) -> list[Results]:
    """Whole runs of other ops or backends, made alike and at about one time, read as one run."""
    joined: dict[int, Results] = {}
    for index, run in sorted(enumerate(runs), key=lambda item: -len(item[1].cells)):
        for at, other in joined.items():
            alike = run.cells and _setting(run) == _setting(other) and _close(run, other)
            if alike and not (run.partial or other.partial or run.check or other.check):
                if _holds(other, run):
                    break
                if places(run).isdisjoint(places(other)):
                    joined[at] = _from_selections(other, run)
                    break
        else:
            joined[index] = run
    return [joined[index] for index in sorted(joined)]


def _holds(whole: Results, part: Results) -> bool:
    return (
        set(part.cells) <= set(whole.cells)
        and set(part.problems) <= set(whole.problems)
        and all(errors in whole.errors for errors in part.errors)
        and {f.id for f in part.findings} <= {f.id for f in whole.findings}
    )


def _from_selections(one: Results, other: Results) -> Results:
    whole = _joined([one, other])
    command = "; ".join(filter(None, [one.run.command, other.run.command]))
    scopes = {(r.graph_opsets, r.graph_dtypes) for r in (one.run, other.run) if r.graph_opsets}
    opsets, dtypes = scopes.pop() if len(scopes) == 1 else ((), ())  # Else they are not one series.
    run = replace(whole.run, command=command, selection="", shards=None)
    return replace(whole, run=replace(run, graph_opsets=opsets, graph_dtypes=dtypes))


def _joined(parts: list[Results]) -> Results:
    whole = merged(parts)
    processors = {name for part in parts for name in part.environment.processor.split("; ")}
    run = replace(
        whole.run,
        started=min(parts, key=started).run.started,
        seconds=round(sum(part.run.seconds for part in parts), 1),
        missing={name: lacks for part in parts for name, lacks in part.run.missing.items()},
        modules=tuple({c.backend: 0 for p in parts for c in p.cells if is_module(p, c.backend)}),
        passes=tuple({name: 0 for part in parts for name in part.run.passes}),
        families={op: name for part in parts for op, name in part.run.families.items()},
        setups={name: setup for part in parts for name, setup in part.run.setups.items()},
        not_written={op: names for part in parts for op, names in part.run.not_written.items()},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.run.notes)),
    )
    environment = replace(whole.environment, processor="; ".join(sorted(processors)))
    return replace(whole, run=run, environment=environment)
