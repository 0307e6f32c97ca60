"""What a check says of a model's layers, in phrases that the terminal and the page share."""

import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import PurePath

from reports.format.checks import NOT_CHECKED, SOUND, Configuration, Site
from reports.format.comparison import Parting
from reports.format.grouping import grouped
from reports.format.layers import (
    NOT_FINITE,
    Comparison,
    Deviation,
    FixedAxis,
    Inspection,
    Loss,
)
from reports.format.results import Known, Results
from reports.text.wording import counted, listed, some

_DEFAULT_FOLDER = PurePath("conformance-report")
_MOST_AXES, _MOST_SETS, _MOST_REFUSED = 3, 8, 3
_TRIED = {
    "wrong": "Wrong layers or outputs on",
    "sound": "No wrong layer on",
    "agrees": "Run whole, and as near to the exact graph, on",
    "not checked": "Not checked in full on",
    "not taken": "It does not take",
}


def share(distance: float) -> str:
    if distance >= NOT_FINITE:
        return "NaN or inf"
    return f"{distance:.1e}".replace("e-0", "e-").removesuffix("e+00") if distance else "0"


def known(results: Results) -> dict[str, Known]:
    return {entry.id: entry for entry in results.ledger}


def module_path(module: str) -> str:
    """As in model.blocks[0].act."""
    return "model" + "".join(
        f"[{part}]" if part.isdigit() else f".{part}" for part in module.split(".")
    )


def place(found: Deviation | Site | Parting) -> str:
    line = f"at {found.file}:{found.line}" * bool(found.file)
    return " ".join(filter(None, [line, found.module and f"in {module_path(found.module)}"]))


def title(found: Deviation) -> str:
    return " ".join(
        filter(None, [f"{some(found.nodes)} ({found.kind})", found.inside, place(found)])
    )


def table_rows(found: Configuration) -> Iterator[tuple[object, ...]]:
    """For the page's table. Each ends with its place, in the words of its card if it has one.

    A layer that the runtime computes well is still wrong if it does not mean what PyTorch meant.
    """
    wrong = {name for x in found.wrong_layers if x.symptom == "meaning" for name in x.nodes}
    accepted = found.inspection.accepted if found.inspection else ()
    carded = (*found.noted_layers, *accepted, *found.wrong_layers)
    places = {name: place(each) for each in carded for name in each.nodes}
    for row in found.rows:
        own = [*map(places.get, row.nodes), row.module and f"in {module_path(row.module)}"]
        where = " ".join(filter(None, [row.inside, next(filter(None, own), "")]))
        status = row.status if wrong.isdisjoint(row.nodes) else "wrong"
        yield row.nodes, row.kind, status, row.share, row.gathered, row.why, where


def counts(found: Configuration) -> str:
    layers = found.layers
    rest = f"{layers.moved:,} only move data, {layers.unjudged:,} not judged"
    return f"{counted(layers.judged, 'node')} judged, {rest}" + arithmetic(found)


def arithmetic(found: Configuration) -> str:
    """A share that is not all of it never rounds to 100%."""
    if not (coverage := found.coverage).operations:
        return ""
    share = math.floor(1000 * coverage.judged / coverage.operations) / 10
    share = min(share, 99.9) if found.layers.unjudged > coverage.dead else share
    return f". The judged nodes do {share:g}% of the arithmetic"


def outcome(found: Configuration) -> str:
    is_partial = found.outcome == NOT_CHECKED and (found.layers.judged or found.judged)
    changed = " (changed)" * (bool(found.changes) and found.outcome == SOUND)
    return "not checked in full" if is_partial else found.outcome + changed


def types(nodes: Mapping[str, tuple[str, ...]]) -> str:
    """As in "36 MatMulInteger, 1 If"."""
    kinds = sorted(nodes, key=lambda kind: -len(nodes[kind]))
    return some((f"{len(nodes[kind]):,} {kind}" for kind in kinds), 6)


def gaps(found: Configuration) -> list[str]:
    """Why it is not checked in full."""
    left = found.coverage.open
    nodes = [f"some nodes are not judged ({types(left)})"] if left else []
    fails = [f"it {found.outcome}"] * found.does_not_run
    return fails or [*nodes, *found.gaps] or found.message.splitlines()[:1]


def trust(found: Configuration) -> Iterator[str]:
    """What becomes of the nodes that are not judged, and of the wrong ones that the user accepts."""
    coverage = found.coverage
    for each in found.inspection.accepted if found.inspection else ():
        yield f"Wrong, and accepted by your ledger: {title(each)}. [{each.accepted}]"
    if coverage.vouched:
        yield f"Checked as the calls that they come from: {types(coverage.vouched)}."
    if coverage.trusted:
        yield f"Taken on trust, as you asked: {types(coverage.trusted)}."
    if coverage.open and found.outcome == NOT_CHECKED and not found.gaps:
        option = shlex.quote("--accept-unjudged=" + ",".join([*coverage.trusted, *coverage.open]))
        yield f"To take the nodes that are not judged on trust, add: {option}"


def cell(found: Configuration) -> str:
    """For a table of configurations."""
    if not found.inspection:
        return "not run"
    wrong, layers = len(found.wrong_layers), found.layers
    parts = {"wrong": wrong, "accepted": len(found.inspection.accepted)}
    parts |= {"judged": layers.judged, "not judged": layers.unjudged}
    return ", ".join(f"{count:,} {what}" for what, count in parts.items() if count) or "only moves"


def inputs(found: Configuration) -> str:
    given = found.inspection.inputs if found.inspection else {}
    return some((f"{name} {kind}" for name, kind in given.items()), 6) or "none"


def effect(found: Deviation) -> str:
    if found.effect is None:
        return ""
    who = "With others like it, it" if found.together else "It"
    if not found.effect:
        return f"{who} does not move the outputs on these inputs."
    moves = f"moves the outputs by {share(found.effect)} of each channel's size"
    moves = "puts NaN or inf in the outputs" if found.effect >= NOT_FINITE else moves
    unit = " of each channel's size" * (found.effect >= NOT_FINITE)
    rounding = (
        f", where rounding moves them by {share(found.rounding)}{unit}" if found.rounding else ""
    )
    return f"{who} {moves}{rounding}."


def alike(layers: Iterable[Deviation]) -> list[list[Deviation]]:
    """Those of one type, symptom and cause together, as a model's repeated blocks give them."""

    def fault(each: Deviation) -> tuple[object, ...]:
        known = each.entry, each.related, each.rewrite, each.accepted, each.not_accepted
        return each.kind, each.symptom, each.at_fault, *known

    return list(grouped((fault(each), each) for each in layers).values())


def shows_on(found: Deviation) -> str:
    labels = some((f"({each})" if "," in each else each for each in found.inputs), 4)
    return f"It shows on {labels}." if labels else ""


def cause(found: Deviation, known: Mapping[str, Known]) -> Iterator[str]:
    yield from filter(None, [shows_on(found), found.not_accepted])
    start = f"At fault: {found.at_fault}."
    if found.entry and found.entry in known:
        entry = known[found.entry]
        yield f"{start} In the ledger: {entry.title}. [{entry.id}]"
        yield from [f"The layer is right with {found.rewrite} switched off."] * bool(found.rewrite)
        yield f"Workaround: {entry.workaround}"
    elif related := [known[id] for id in found.related if id in known]:
        yield f"{start} The ledger knows of this fusion: {listed(entry.id for entry in related)}."
        yield f"Workaround: {related[0].workaround}"
    else:
        yield f"{start} No ledger entry matches."


def citations(found: Configuration, known: Mapping[str, Known]) -> Iterator[str]:
    """What is known of a fault of the whole model. What a wrong layer cites is told there."""
    if found.is_right_unoptimised:
        yield (
            "The optimiser that the exporter runs is at fault: with optimize=False in "
            "torch.onnx.export, the graph means what PyTorch does."
        )
    told = {each.entry for each in found.wrong_layers}
    for each in (
        each for each in found.citations if each.entry in known and each.entry not in told
    ):
        entry, nodes = (
            known[each.entry],
            f", at {some(each.nodes, 6)} ({each.kind})" * bool(each.nodes),
        )
        start = "This is" if each.rewrite else "This looks like"
        yield f"{start} a known bug of {entry.component}{nodes}: {entry.title}. [{entry.id}]"
        yield from [f"The model is right with {each.rewrite} switched off."] * bool(each.rewrite)
        yield f"Workaround: {entry.workaround}"


def repro(found: Deviation, folder: str) -> str:
    own = [] if PurePath(folder) == _DEFAULT_FOLDER else [f"--results={folder}"]
    return shlex.join(["opconform", "repro", found.id or found.finding, *own])


def findings(found: Configuration) -> Iterator[str]:
    """What holds of the model as a whole."""
    if not (inspection := found.inspection):
        return
    yield from _tried(inspection)
    yield from map(_fixed_axis, inspection.fixed_axes[:_MOST_AXES])
    yield from (f"THE FILE IS WRONG at {e.label}: {e.why}." for e in inspection.misdeclared)
    if inspection.error is not None:
        yield f"The outputs are {share(inspection.error)} from the exact graph's, relative to their largest."
    elif found.layers.unjudged > found.coverage.dead:
        yield "How far the outputs are from the exact graph's is not known: a part of it is not judged."
    if each := inspection.deployed:
        yield _compared(each, "As deployed, with nothing exposed, the model", "the inspected one")
    if each := inspection.meaning:
        but = " but for the nodes that are not judged" * (
            found.layers.unjudged > found.coverage.dead
        )
        yield _compared(each, f"Evaluated exactly{but}, the graph", "PyTorch")


def _tried(found: Inspection) -> Iterator[str]:
    labels = grouped((each.verdict, each.label) for each in found.tried) if found.tried[1:] else {}
    for verdict in (each for each in _TRIED if each in labels):
        own, most = labels[verdict], _MOST_REFUSED if verdict == "not taken" else _MOST_SETS
        more = f"; and {len(own) - most:,} more" * (len(own) > most)
        yield f"{_TRIED[verdict]}: {'; '.join(own[:most])}{more}."


def _fixed_axis(found: FixedAxis) -> str:
    start = f"{found.axis} is declared dynamic, but the model runs only with {found.size}"
    if found.verdict == "harmless":
        return f"The axis {start}."
    heading = "A SIZE IS BAKED IN" if found.verdict == "wrong" else "A size may be baked in"
    return (
        f"{heading}: the axis {start}: {found.why}. That lies in the file, and not in the runtime. "
        "Export it again, or fix the size with --shape if you need no other."
    )


def _compared(found: Comparison, first: str, second: str) -> str:
    apart = f" by {share(found.distance)}" if found.distance else ""
    return {
        "same": f"{first} gives the same bits as {second}.",
        "rounding": f"{first} agrees with {second} but for rounding ({share(found.distance or 0)}).",
        "finer": f"{first} agrees with the exact graph, and not with {second} ({share(found.distance or 0)} "
        "apart), which really rounds each tensor to its dtype.",
        "differs": f"{first} DIFFERS from {second}{apart}: {found.why or 'more than rounding explains'}.",
        "unknown": f"{first} differs from {second}{apart}, and {found.why}."
        if found.distance
        else f"{first} could not be set against {second}: {found.why}.",
    }[found.verdict]


def unjudged(found: Configuration) -> list[tuple[str, tuple[str, ...]]]:
    """Each reason with its nodes, the commonest first."""
    reasons = grouped((row.why, row.nodes) for row in found.rows if row.why)
    commonest = sorted(reasons, key=lambda why: -len(reasons[why]))
    named = [(why, tuple(dict.fromkeys(chain(*reasons[why])))) for why in commonest]
    reached = {name for row in found.rows for name in row.nodes}
    never = tuple(name for name in chain(*found.coverage.open.values()) if name not in reached)
    return [*named, *[("no input reached them", never)] * bool(never)]


def loss(found: Loss) -> str:
    mask = ", from a mask's constant" * found.is_mask
    return f"{found.tensor} {found.kind}: its largest value is {found.largest:.3g}{mask}"


def simulation(found: Configuration) -> Iterator[str]:
    if not (run := found.simulation):
        return
    dtype, is_enough = run.dtype or found.dtype, run.is_enough
    verdict = "is enough" if is_enough else "is NOT enough"
    verdict = "is not shown to be enough" if is_enough and found.outcome == NOT_CHECKED else verdict
    moved = "hold NaN or inf" if run.error >= NOT_FINITE else f"move by {share(run.error)}"
    effect = (
        f"{run.changed:,} of {run.chosen:,} classes or other whole numbers in the outputs change"
        if run.changed
        else f"the outputs {moved}. The limit is {share(run.limit)} of each channel's size"
    )
    yield (
        f"{dtype} {verdict} on these inputs. In a simulation that rounds to it after every node, as a "
        f"device that computes in it does, {effect}."
    )
    for first in () if is_enough else run.losses[:1]:
        if first.kind == "overflows" and not first.is_mask:
            node = f", from {first.node}" * bool(first.node)
            yield f"The first tensor to overflow is {first.tensor}{node}."
    if found.keep_float32:
        yield (
            f"With {counted(len(found.keep_float32), 'node')} kept in float32, the same simulation moves "
            f"them by {share(run.error_kept)}."
        )
    elif not is_enough:
        yield "No choice of nodes to keep in float32 mends that."
    if run.clamped:
        yield f"Cut to the range, as onnxruntime's converter does: the constant {some(run.clamped)}."
    if run.unsimulated:
        yield f"Not simulated: {counted(run.unsimulated, 'node')} that no op knows."


def conversion(found: Configuration) -> str:
    """The list as onnxruntime's converter takes it."""
    return f"node_block_list={list(found.keep_float32)!r}"
