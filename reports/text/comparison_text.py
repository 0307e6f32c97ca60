"""What a check says of a converted model beside its original, for the terminal and the page."""

from collections.abc import Iterator, Mapping

from reports.format.comparison import ModelComparison, NodeCost, OutputLoss, Parting
from reports.format.layers import NOT_FINITE
from reports.format.results import Known
from reports.text import layer_text
from reports.text.wording import counted, listed, some

_MOST_PARTINGS, _MOST_OUTPUTS, _MOST_COSTS, _MOST_KEPT = 8, 4, 5, 12


def error(value: float) -> str:
    if value >= NOT_FINITE:
        return "NaN, inf or another shape"
    return "100 or more" if value >= 100 else f"{value:.2g}"


def percent(share: float) -> str:
    return "0%" if not share else "under 0.1%" if share < 0.001 else f"{100 * share:.1f}%"


def verdict(found: ModelComparison) -> str:
    return {
        "same": "the same function on these inputs, but for rounding",
        "within budget": f"the same but for its loss, which is within the budget of {found.budget:g}",
        "over budget": f"its loss is OVER the budget of {found.budget:g}",
        "differs": "NOT the same function",
        "not checked": "not checked in full",
    }[found.verdict]


def scope(found: ModelComparison) -> Iterator[str]:
    scaled = ", and the first at two other magnitudes" if found.is_scaled else ""
    if found.inputs:
        labels = "; ".join(found.inputs[:6]) or "none"
        yield f"Inputs: {labels}{' and more' * bool(found.inputs[6:])}{scaled}."
        yield f"Of its {counted(found.tensors, 'tensor')}, the original has {found.matched:,} too."
    if found.is_unrelated:
        yield (
            "The two models have nothing in common: no weight, and no result of any node. "
            "Is this the file that it was made from?"
        )
    if found.formats:
        yield f"It is lossy: it has {listed(found.formats)}."
    yield from (f"Not checked: {gap}." for gap in found.gaps)
    yield from found.notes


def title(found: Parting) -> str:
    return " ".join(
        filter(None, [f"{some(found.nodes, 6)} ({found.kind})", layer_text.place(found)])
    )


def parting(found: Parting) -> Iterator[str]:
    if not found.is_placed:
        yield "No later tensor is the original's, so the change may also lie further on."
    original = f"{some(found.original, 6)} ({found.original_kind})" if found.original else "no node"
    yield f"The original has {original} there" + f": {found.detail}" * bool(found.detail) + "."
    moves = (
        "" if found.effect is None else f", which alone moves the outputs by {error(found.effect)}"
    )
    if not found.error:
        yield "These inputs do not reach what differs."
    elif found.error < NOT_FINITE or moves:
        yield f"On {found.inputs or 'these inputs'} its result is off by {error(found.error)}{moves}."


def likenesses(found: Parting, known: Mapping[str, Known]) -> Iterator[str]:
    for each in (each for each in found.likenesses if each.entry in known):
        entry = known[each.entry]
        yield (
            f"This looks like a known bug of {entry.component}, which changes nodes such as the original's "
            f"{some(each.nodes, 6)} ({each.kind}): {entry.title}. [{entry.id}]"
        )
        yield f"If that tool made this model, the workaround is: {entry.workaround}"


def loss(found: OutputLoss, has_several_inputs: bool) -> str:
    told = (
        f"{found.name} is off by {error(found.error)}" + f", on {found.inputs}" * has_several_inputs
    )
    if found.deployed is not None and error(found.deployed) != error(found.error):
        told += f", and by {error(found.deployed)} as the runtime runs it"
    return f"{told}." + f" {changes(found, found.changed)} classes or tokens change." * bool(
        found.choices
    )


def changes(found: OutputLoss, count: int) -> str:
    return f"{count:,} of {found.choices:,}"


def cause(found: NodeCost) -> str:
    return f"{found.cause} in {found.tensor}: {found.detail}" if found.cause else ""


def keeping(found: ModelComparison) -> Iterator[str]:
    if kept := found.kept:
        undone = " and the changes undone" * bool(found.partings)
        choices = sum(each.choices for each in found.outputs)
        changed = sum(each.changed_kept for each in found.outputs)
        classes = f", and {changed:,} of {choices:,} classes or tokens change" * bool(choices)
        yield (
            f"With {counted(kept.nodes, 'node')} kept in float{undone}, the outputs are off by "
            f"{error(kept.error)} at most{classes}. That is evaluated on all the inputs. "
            f"The share of the arithmetic that is kept is {percent(kept.share)}."
        )
    elif found.verdict == "over budget" and all(e.error <= found.budget for e in found.outputs):
        yield "Computed exactly it is within the budget, so the runtime adds the rest."
    elif found.verdict == "over budget" and found.ranking:
        yield "No choice of nodes to keep in float brings it within the budget."


def conversion(found: ModelComparison) -> str:
    """The list as onnxruntime's converters take it."""
    is_quantized = not all("float16" in each for each in found.formats)
    return f"{'nodes_to_exclude' if is_quantized else 'node_block_list'}={list(found.keep_float)!r}"


def figure(found: ModelComparison) -> dict[str, object]:
    """For `plots.plot`. An error of 0 has no place on its axis."""
    searched = [each for each in found.curve if each.error > found.budget / 1000]
    chosen = [found.kept] if found.kept and found.kept.error else []
    series: list[dict[str, object]] = []
    for name, own, style in (
        ("in the order of the search", searched, {"line": "straight"}),
        ("keep_float", chosen, {"size": 14}),
    ):
        texts = [
            f"{counted(each.nodes, 'node')} kept, {100 * each.share:.1f}% of the arithmetic\n"
            f"error {each.error:.3g}"
            for each in own
        ]
        x, y = [100 * each.share for each in own], [min(each.error, 100) for each in own]
        series.append({"name": name, "x": x, "y": y, "text": texts, **style})
    budget = {"x": [0, 100], "y": [found.budget] * 2, "line": "straight", "size": 0}
    return {
        "series": [*series, *[{"name": "the budget", **budget}] * (found.budget > 0)],
        "x": {"title": "arithmetic kept in float, %", "range": [0, 100]},
        "y": {"title": "error of the outputs", "is_log": True},
    }


def lines(
    found: ModelComparison, known: Mapping[str, Known] | None = None
) -> Iterator[tuple[int, str]]:
    """For the terminal, each after its depth."""
    yield 0, f"Against {found.original}: {verdict(found)}"
    yield from ((1, line) for line in scope(found))
    partings = found.partings[: 0 if found.is_unrelated else _MOST_PARTINGS]
    for count, each in enumerate(partings):
        yield 1, f"{'Then at' if count else 'THEY FIRST PART AT'}: {title(each)}"
        yield from ((2, line) for line in (*parting(each), *likenesses(each, known or {})))
    if partings and (rest := found.partings[_MOST_PARTINGS:]):
        yield 1, f"... and at {counted(len(rest), 'more place')} in the report"
    worst = sorted(found.outputs, key=lambda each: -each.error)
    yield from ((1, loss(each, len(found.inputs) > 1)) for each in worst[:_MOST_OUTPUTS])
    if worst[_MOST_OUTPUTS:]:
        yield 1, f"... and {counted(len(worst) - _MOST_OUTPUTS, 'more output')} in the report"
    if found.costs:
        yield 1, "The outputs' error where one node alone is converted, worst first:"
    for cost in found.costs[:_MOST_COSTS]:
        yield (
            2,
            f"{error(cost.error)} {cost.node} ({cost.kind})"
            + f", from {cause(cost)}" * bool(cost.cause),
        )
    yield from ((1, line) for line in keeping(found))
    if len(found.keep_float) > _MOST_KEPT:
        yield 1, "The report has the list, and results.json as check.comparison.keep_float."
    elif found.keep_float:
        yield 2, conversion(found)
    yield 0, ""
