"""The table of layers. A layer of a loop's body has one row for all of its iterations."""

from collections.abc import Collection, Iterator, Sequence

import onnx

from conformance.frontends.onnx.protos import FUNCTION, note_on
from conformance.model.graph.origins import origin_of_layer
from conformance.model.graph.places import BodyRun
from conformance.model.layers.coverage import Account, why_unjudged
from conformance.model.layers.survey import SurveyedLayer
from reports.format.grouping import grouped
from reports.format.layers import LayerRow, Status
from reports.text.wording import some


def rows_of(account: Account, wrong: Collection[SurveyedLayer]) -> tuple[LayerRow, ...]:
    """In the order of execution, with a control node after its bodies."""
    survey = account.survey
    found = [
        (runs[0].layer.last, _row(account, runs, any(each in wrong for each in runs)))
        for runs in survey.by_node(survey.layers)
    ]
    found += _control_rows(account)
    return tuple(row for _, row in sorted(found, key=lambda pair: pair[0]))


def _row(account: Account, runs: Sequence[SurveyedLayer], is_wrong: bool) -> LayerRow:
    model, layer = account.survey.model, runs[0].layer
    computing = [model.graph.nodes[at] for at in layer.nodes if model.computes[at]]
    deviates = any(each.verdict.symptom for each in runs)
    is_told = is_wrong or deviates or all(map(account.is_judged_elsewhere, layer.nodes))
    why = "" if is_told else why_unjudged(runs)
    status: Status = "not judged" if why else "pass" if computing else "moved"
    status = "wrong" if is_wrong else "note" if deviates else status
    names = tuple(dict.fromkeys(n.name for n in (*computing * bool(why), *layer.named(model))))
    share = _largest([each.verdict.share for each in runs])
    gathered = _largest([each.gathered for each in runs])
    where = whereabouts(
        model.graph.nodes[layer.last], model.graph.place(layer.last).inside, len(runs)
    )
    module = origin_of_layer(layer.named(model)).module or ""
    return LayerRow(names, layer.kind(model), status, share, gathered, why, where, module)


def _control_rows(account: Account) -> Iterator[tuple[int, LayerRow]]:
    passages, controls = account.survey.model.graph.unrolling.passages, account.controls
    wrong = {each.passage.place.address for each in controls if each.symptom}
    for address, runs in grouped((each.place.address, each) for each in passages).items():
        first, end = runs[0], runs[0].span.stop - 1
        for body in (each for each in (*account.unrun, *account.forced) if each.control == address):
            nodes = body.computing.values()
            names, kind = (
                tuple(n.name for n in nodes),
                some(dict.fromkeys(n.op_type for n in nodes)),
            )
            if body in account.unrun:
                yield end, LayerRow(names, kind, "not judged", why=body.why)
            else:
                is_forced = body.computing.keys() <= account.passed_elsewhere
                how = "was made to run" if is_forced else "ran on other inputs"
                where = f"in the {body.attribute} of {first.node.name}, which {how}"
                yield end, LayerRow(names, kind, "pass", inside=where)
        why = account.doubt(address)
        status: Status = "wrong" if address in wrong else "not judged" if why else "pass"
        where = whereabouts(first.node, first.place.inside, len(runs))
        yield end, LayerRow((first.node.name,), first.node.op_type, status, why=why, inside=where)


def whereabouts(node: onnx.NodeProto, inside: Sequence[BodyRun], runs: int = 0) -> str:
    """As in "in iteration 3 of loop". With the number of its `runs`, it is of all iterations."""

    def phrase(each: BodyRun) -> str:
        is_one = each.iteration is not None and not runs
        return f"in {f'iteration {each.iteration}' if is_one else f'the {each.attribute}'} of {each.control}"

    parts = [
        note_on(node, FUNCTION),
        *map(phrase, reversed(inside)),
        f"{runs:,} times" * (runs > 1),
    ]
    return ", ".join(filter(None, parts))


def _largest(numbers: Sequence[float | None]) -> float | None:
    found = max((each for each in numbers if each is not None), default=None)
    return None if found is None else float(f"{min(found, 1e300):.3g}")
