"""Phrases and commands that the terminal and the pages share."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from reports.format.checks import NOT_ALL_CHECKED, SOUND, ModelCheck
from reports.format.graph_counts import graph_counts, op_cells
from reports.format.graphs import GRAPH_OP
from reports.format.results import STATUSES, Evidence, Finding, Results
from reports.format.runs import setup_text
from reports.format.setup import CPU_PROVIDER
from reports.format.sketches import Sketch, Tensor, sketch_of

_WHOLE = 32_000  # Room for the longest array that a case lists, which has 1,024 elements.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(phrases: Iterable[str]) -> str:
    """As in "a, b and c"."""
    every = list(phrases)
    return " and ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))


def some(names: Iterable[str], most: int = 3) -> str:
    """As in "a, b, c and 2 more"."""
    every = list(names)
    more = f" and {len(every) - most:,} more" * (len(every) > most)
    return ", ".join(every[:most]) + more


def ranges(numbers: Iterable[int | None], comma: str = ", ") -> str:
    """Such as "9, 11–18"."""
    runs: list[list[int]] = []
    for each in sorted({number for number in numbers if number is not None}):
        if runs and runs[-1][-1] == each - 1:
            runs[-1][1:] = [each]
        else:
            runs.append([each])
    return comma.join("–".join(map(str, run)) for run in runs)


def aligned(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    """The lines of a table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]


def brief(value: Any, width: int = 200) -> str:
    """JSON on one line, without the quotes around nan and inf."""
    text = json.dumps(value, ensure_ascii=False)
    for word in ("nan", "inf", "-inf"):
        text = text.replace(f'"{word}"', word)
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """A backend's own text, with no control characters to reach a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def input_lines(case: dict[str, Any], width: int = 200) -> list[str]:
    """Of a graph, also its constants, its nodes and its outputs."""
    if graph := sketch_of(case):
        given = case.get("inputs", {}) | case.get("constants", {})
        remarks = {t.name: f"declared as {outline(t)}" * t.is_dynamic for t in graph.inputs}
        lines = [
            _array_line(n, each, width, remarks.get(n, "constant")) for n, each in given.items()
        ]
        return [*lines, *map(str, graph.nodes), f"return {', '.join(graph.outputs)}"]
    lines = [_array_line(name, given, width) for name, given in case.get("inputs", {}).items()]
    settings = [f"{name}={brief(value)}" for name, value in case.get("attrs", {}).items()]
    settings += ["static shapes"] if case.get("static") else []
    return lines + ([", ".join(settings)] if settings else [])


def whole_input(evidence: Evidence) -> list[str]:
    """For a page, where nothing need be cut. The elements at the failing index come first."""
    index = list(evidence.at or ())
    elements = {
        name: _element(each, index) for name, each in evidence.case.get("inputs", {}).items()
    }
    named = [f"{name}{index} = {brief(x)}" for name, x in elements.items() if x is not None]
    return [*named, *input_lines(evidence.case, _WHOLE)]


def _element(given: Any, index: Sequence[int]) -> Any:
    """None unless the input lists its values, and has an element at this index."""
    values = given.get("values") if isinstance(given, dict) else given
    for at in index:
        values = values[at] if isinstance(values, list) and 0 <= at < len(values) else None
    return values if index and not isinstance(values, list) else None


def _array_line(name: str, given: Any, width: int, remark: str = "") -> str:
    table = given if isinstance(given, dict) else {"values": given}
    shown = brief(table["values"], width) if "values" in table else "(in the case file)"
    notes = [f"{key} {table[key]}" for key in ("shape", "dtype", "layout") if key in table]
    notes += filter(None, [remark])
    return f"{name} = {shown}" + (f"  ({', '.join(notes)})" if notes else "")


def outline(tensor: Tensor) -> str:
    return f"{tensor.dtype}[{', '.join(map(str, tensor.axes))}]"


def in_one_line(graph: Sketch) -> str:
    """Its nodes, and the constants that they take."""
    taken = {name for node in graph.nodes for name in node.inputs}.union(graph.outputs)
    values = [
        f"{each.name} = {outline(each) if each.values is None else brief(each.values, 40)}"
        for each in graph.constants
        if each.name in taken
    ]
    nodes = "; ".join(map(str, graph.nodes)) or "no node"
    return nodes + f", where {', '.join(values)}" * bool(values)


def replay_command(finding: Finding, evidence: Evidence, folder: str) -> str:
    path = str(PurePath(folder, evidence.file))
    words = ["opconform", "replay", f"./{path}" if path.startswith("-") else path]
    return shlex.join([*words, *replay_options(finding, evidence)])


def replay_options(finding: Finding, evidence: Evidence) -> list[str]:
    backend = finding.selector or finding.backend
    words = [f"--backend={backend}"] if backend.startswith("-") else ["--backend", backend]
    return [*words, *finding.options, *(["--opset", str(evidence.opset)] if evidence.opset else [])]


def headline(results: Results) -> str:
    start = "PARTIAL RUN. " if results.partial else ""
    if results.problems:
        return f"{start}BROKEN: {counted(len(results.problems), 'fault')} in the suite itself"
    if results.check:
        return start + _check_headline(results.check)
    if results.new:
        return f"{start}FAIL: {counted(len(results.new), 'new finding')}"
    if results.exit_status == 1:
        return f"{start}FAIL: {len(results.stale)} stale in the ledger (--strict-ledger)"
    if results.exit_status == 2:
        return f"{start}NOTHING WAS CHECKED"
    if results.partial:
        return f"{start}Nothing new so far"
    if reasons := incomplete(results):
        return f"NOT CHECKED: nothing new diverges, but {', and '.join(reasons)}"
    declined = sum(cell.declined for cell in results.cells)
    remarks = [f"{counted(declined, 'case')} declined" * bool(declined), idle_passes(results)]
    return "; ".join(["OK: nothing new diverges", *filter(None, remarks)])


def incomplete(results: Results) -> list[str]:
    """Each reason why a run without findings is not OK."""
    ops = [pair for pair in results.declined_ops if pair[0] != GRAPH_OP]
    modules = [backend for op, backend in results.declined_ops if op == GRAPH_OP]
    reasons = [_declined_ops(ops)] if ops else []
    reasons += [f"{listed(modules)} declined nearly every graph"] if modules else []
    return [*reasons, *filter(None, [unjudged_nodes(results)])]


def unjudged_nodes(results: Results) -> str:
    if not (kinds := results.unjudged):
        return ""
    passes = listed(dict.fromkeys(cell.backend for cell in results.cells if cell.unjudged))
    option = f"--accept-unjudged {shlex.quote(','.join(kinds))}"
    return f"{passes} wrote nodes that cannot be judged. To trust them, give {option}"


def idle_passes(results: Results) -> str:
    names = [each.backend for each in graph_counts(results) if each.is_idle]
    verb = "were" if names[1:] else "was"
    return f"{listed(names)} changed no graph, and so {verb} not put to the test" if names else ""


def _declined_ops(pairs: list[tuple[str, str]]) -> str:
    names = [f"{op} on {backend}" for op, backend in pairs]
    shown = some(names) if names[3:] else listed(names)
    return f"nearly every input, or all but one length of an axis, was declined for {shown}"


def _check_headline(check: ModelCheck) -> str:
    """Whether a runtime computes the file is one question, and whether the file is its original another."""
    own = _model_headline(replace(check, comparison=None))
    if not check.comparison:
        return own
    word = {0: "OK", 1: "FAIL", NOT_ALL_CHECKED: "NOT CHECKED"}[check.exit_status]
    return f"{word}: {check.comparison.summary}. On the runtime, {own.partition(': ')[2]}"


def _model_headline(check: ModelCheck) -> str:
    outcomes = [each.outcome for each in check.configurations]
    of = f"of {counted(len(outcomes), 'configuration')}"
    if wrong := [each for each in check.configurations if each.outcome == "wrong"]:
        differs = any(m.verdict == "wrong" for each in wrong for m in each.measurements)
        rules = [f", and breaks a rule of {s.op}: {s.skipped}" for s in check.broken_rules[:1]]
        firsts = [
            f", first at {each.nodes[-1]}" for c in wrong for each in c.wrong_layers if each.nodes
        ]
        firsts += [
            f": {why}" for c in wrong if c.inspection for why in c.inspection.faults_of_the_file
        ]
        if all(c.simulation and not c.simulation.is_enough for c in wrong) and not firsts:
            dtypes = dict.fromkeys(c.simulation.dtype or c.dtype for c in wrong if c.simulation)
            return f"FAIL: {listed(dtypes)} is not enough, in a simulation"
        where = f" on example {wrong[0].example}" * bool(wrong[0].example)
        where += f" at {wrong[0].wrong_size}" * bool(wrong[0].wrong_size)
        return f"FAIL: the model is wrong in {len(wrong)} {of}{where}" + "".join(
            firsts[:1] or rules * differs
        )
    if check.exit_status == NOT_ALL_CHECKED:
        count = len(check.unchecked)
        return f"NOT CHECKED: nothing wrong was seen, but {count} {of} could not be checked in full"
    if (best := check.recommended) is None:
        return "FAIL: no configuration runs"
    needs = [each.changes for each in check.configurations if each.outcome == SOUND]
    every = dict.fromkeys(change for each in needs for change in each)
    always = listed(c for c in every if all(c in each for each in needs))
    at_times = listed(c for c in every if not all(c in each for each in needs))
    changes = f", but only after {always}" * bool(always)
    changes += f", {'and' if always else 'but'} in some only after {at_times}" * bool(at_times)
    grounds = f". That rests {check.grounds(best)}" if check.grounds(best) else ""
    sound = f"{SOUND} in {outcomes.count(SOUND)} {of}"
    is_fixed = not (check.is_onnx or any(each.dimensions for each in check.configurations))
    sound += ", for the example's shapes" * is_fixed
    return f"OK: the model is {sound}{_accepted(check)}{changes}{grounds}"


def _accepted(check: ModelCheck) -> str:
    layers = {e.nodes for c in check.configurations if c.inspection for e in c.inspection.accepted}
    return f", but for {counted(len(layers), 'wrong layer')} that your ledger accepts" * bool(
        layers
    )


def cell_counts(results: Results) -> str:
    counts = Counter(cell.status for cell in results.cells)
    found = [f"{counts[status]:,} {status}" for status in reversed(STATUSES) if counts[status]]
    return f"{counted(len(results.cells), 'cell')}: {', '.join(found) or 'none'}"


def case_counts(results: Results) -> str:
    """Of the ops. Generated graphs are counted apart, and a run of nothing else has no such text."""
    if results.cells and not op_cells(results):
        return ""
    judged, excused, weak, declined = (
        sum(getattr(cell, name) for cell in op_cells(results))
        for name in ("cases", "excused", "weak", "declined")
    )
    text = f"{counted(judged, 'case')} judged, {excused:,} excused by the ledger, {weak:,} measured only"
    return text + f", {declined:,} declined" * bool(declined)


def graph_table(results: Results) -> list[list[str]]:
    """A heading, and a row for each backend that was given graphs. Not every count needs a column."""
    rows = graph_counts(results)
    names = [
        "judged",
        *(n for n in ("wrong", "excused", "unjudged") if any(getattr(r, n) for r in rows)),
    ]
    names += ["unsupported", *["changed"] * any(row.changed is not None for row in rows)]
    counts = ([getattr(row, name) for name in names] for row in rows)
    return [names, *(["" if n is None else f"{n:,}" for n in own] for own in counts)]


def left_to_cpu(nodes: Iterable[str]) -> str:
    return f"The provider left these nodes to {CPU_PROVIDER}: {', '.join(sorted(set(nodes)))}."


def notes(results: Results) -> list[str]:
    """The run's own, after where it ran."""
    found = [f"With {text}." for text in [setup_text(results)] if text]
    nodes = [node for cell in results.cells for node in cell.on_cpu]
    return [*found, *([left_to_cpu(nodes)] if nodes else []), *results.run.notes]


def missing_backends(results: Results) -> str:
    missing = results.run.missing
    libraries = sorted({library for libraries in missing.values() for library in libraries})
    return f"{', '.join(missing)} (not installed: {', '.join(libraries)})" if missing else ""
