"""What `opconform check` says, in phrases that the terminal and the page share."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from reports.format.checks import (
    NO_EVIDENCE,
    NOT_CHECKED,
    Configuration,
    Measurement,
    ModelCheck,
    Problem,
    Site,
    TracerWarning,
)
from reports.format.compilation import Compilation
from reports.format.grouping import grouped
from reports.format.results import Known, Results
from reports.text import comparison_text, compiled_text, layer_text, wording
from reports.text.saved import SavedReport
from reports.text.wording import counted, listed, some

T = TypeVar("T")
_WIDTH = 110
_LAST_COLUMN = 60
_ERROR_ROOM = 330  # Characters, past which no further line of an error is begun.
_MOST_ROWS = 14
_MOST_ALIKE = 3
_MOST_LAYERS = 3
_MOST_SITE_LINES = 10
_MOST_KEPT = 24
_MOST_CALLS = 8
_MOST_SIZES = 12
_MOST_WARNINGS = 6


class Remoteness(NamedTuple):
    """How far a problem is from harming the user's own data. `onset` is the magnitude that it needs."""

    is_note: bool
    is_generated: bool
    onset: float


@dataclass(frozen=True)
class SiteProblems:
    """What goes wrong at one site. Each problem comes with the name of its configuration."""

    site: Site
    problems: Sequence[tuple[Problem, str]]
    known: Mapping[str, Known]

    @property
    def rank(self) -> Remoteness:
        return min(_remoteness(each) for each, _ in self.problems)

    @property
    def nearest_first(self) -> list[tuple[str, list[str]]]:
        """Each phrase with its configurations."""
        ordered = sorted(self.problems, key=lambda pair: _remoteness(pair[0]))
        phrases = grouped((_phrase(each), name) for each, name in ordered)
        return [(phrase, list(dict.fromkeys(names))) for phrase, names in phrases.items()]

    @property
    def entries(self) -> dict[str, Known]:
        ids = (each.entry for each, _ in self.problems)
        return {id: self.known[id] for id in ids if id and id in self.known}

    @property
    def new(self) -> list[str]:
        return list(dict.fromkeys(p.finding for p, _ in self.problems if p.entry not in self.known))

    @property
    def workarounds(self) -> list[tuple[str, str]]:
        """Without one that another begins with."""
        every = list(dict.fromkeys((e.workaround, e.snippet) for e in self.entries.values()))
        return [
            (text, snippet)
            for text, snippet in every
            if not any(t != text and t.startswith(text) and s == snippet for t, s in every)
        ]


@dataclass(frozen=True)
class ExportStep:
    """A sentence about an export, and the error that follows it."""

    text: str
    error: str = ""


def verdict(results: Results, saved: SavedReport) -> str:
    check = results.check or ModelCheck("")
    lines = _wrapped_each(_site_lines(check.sites))
    lines = lines if len(lines) <= _MOST_SITE_LINES else _wrapped(_site_counts(check.sites))
    lines = [] if check.is_onnx else ["Calls of catalogue ops:", *(lines or ["  none"]), ""]
    lines += _layer_lines(results, saved)
    known = layer_text.known(results)
    for depth, line in comparison_text.lines(check.comparison, known) if check.comparison else ():
        lines += _wrapped(line, "  " * depth) or [""]
    printed: set[str] = set()
    told = {each.finding for c in check.configurations for each in c.wrong_layers}
    for trouble in troubles(results, told):
        lines += [*_trouble_lines(trouble, printed), ""]
    for names, steps in exports(check):
        lines += [*_export_lines(names, steps), ""]
    lines += [*_whole_lines(check), *_warning_lines(check)]
    lines += [] if check.is_onnx else [*_call_lines(check), *_table(check), ""]
    lines += _wrapped_each(notes(results), "")
    lines += [*saved.lines, wording.headline(results)]
    return wording.printable("\n".join(lines))


def place(site: Site) -> str:
    """As in "at net.py:12 in model.blocks[0].act". PyTorch's own modules have no line of the user's."""
    own = "" if site.module else "in the model itself"
    return " ".join(filter(None, [layer_text.place(site), own]))


def arguments(site: Site) -> str:
    shapes = [f"{name} {list(shape)}" for name, shape in site.shapes.items()]
    attrs = [f"{name}={wording.brief(value)}" for name, value in site.attrs.items()]
    return ", ".join(filter(None, [site.dtype, *shapes, *attrs]))


def exports(check: ModelCheck) -> list[tuple[str, tuple[ExportStep, ...]]]:
    """What there is to say of exporting and loading, with the configurations of which it is true."""
    exported = [c for c in check.configurations if not (check.is_onnx or c.compilation)]
    return _shared(exported, _export_steps)


def _shared(
    configurations: Iterable[Configuration], told: Callable[[Configuration], Iterable[T]]
) -> list[tuple[str, tuple[T, ...]]]:
    """What is `told` of them, once, after the names of all of which it is true."""
    groups = grouped((tuple(told(each)), each.name) for each in configurations)
    return [("; ".join(names), said) for said, names in groups.items() if said]


def _export_steps(found: Configuration) -> Iterator[ExportStep]:
    changes, fails = listed(found.changes), found.outcome == "does not export"
    if found.plain_error:
        yield ExportStep("The plain torch.onnx.export fails:", found.plain_error)
    if changes and not fails:
        yield ExportStep(f"It was exported after {changes}.")
    if fails and found.message == found.plain_error:
        yield from [ExportStep(f"It fails in the same way after {changes}.")] * bool(changes)
    elif fails and changes:
        yield ExportStep(f"It does not export after {changes} either:", found.message)
    elif found.does_not_run:
        yield ExportStep(f"It {found.outcome}:", found.message)
    elif found.message and found.measurements:
        yield ExportStep(found.message)


def shown_call(check: ModelCheck) -> Configuration | None:
    """The one whose export matters most: the recommended, or else the first that there is."""
    made = [c for c in check.configurations if c.call and c.outcome != "does not export"]
    return next((c for c in made if c is check.recommended), made[0] if made else None)


def measurement_line(found: Measurement) -> str:
    told = " ".join(filter(None, [found.output, found.detail]))
    return f"{found.verdict} {measured_inputs(found)}: {told}"


def measured_inputs(found: Measurement) -> str:
    if found.inputs:
        return f"at {found.inputs}"
    return "on your example" if found.scale == 1 else f"on inputs ×{found.scale:g}"


def tracer_warnings(check: ModelCheck) -> list[TracerWarning]:
    """Each once, the user's own first."""
    every = dict.fromkeys(each for c in check.configurations for each in c.tracer_warnings)
    return sorted(every, key=lambda each: each.in_library)


def troubles(results: Results, told: Collection[str] = ()) -> list[SiteProblems]:
    """But for those on the example whose findings are `told` as wrong layers."""
    check, known = results.check or ModelCheck(""), layer_text.known(results)
    found = grouped(
        (problem.site, (problem, each.name))
        for each in check.configurations
        for problem in each.problems
        if problem.on != "example" or problem.finding not in told
    )
    return [
        SiteProblems(site, found[at], known) for at, site in enumerate(check.sites) if at in found
    ]


def _remoteness(problem: Problem) -> Remoteness:
    onset = math.inf if problem.onset is None else problem.onset
    return Remoteness(problem.is_note, problem.on == "generated", onset)


def _phrase(problem: Problem) -> str:
    start = "a note: outside the bound" if problem.is_note else "wrong"
    inputs = "your example:" if problem.on == "example" else "generated inputs,"
    return f"{start} on {inputs} {problem.text}"


def calls_summary(check: ModelCheck, found: Configuration) -> str:
    wrong = {
        on: {p.site for p in found.problems if p.on == on and not p.is_note}
        for on in ("example", "generated")
    }
    counts = {
        "wrong on example": len(wrong["example"]),
        "wrong on generated": len(wrong["generated"] - wrong["example"]),
        "pass": len(check.arithmetic(found.judged) - wrong["example"] - wrong["generated"]),
        "not judged": len(check.arithmetic(found.unjudged)),
    }
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    return ", ".join(parts) or ("no arithmetic" if check.sites else "none")


def layers_summary(found: Configuration) -> str:
    return compiled_text.cell(found.compilation) if found.compilation else layer_text.cell(found)


def whole_heading(check: ModelCheck) -> str:
    return "whole model" + " (a measurement)" * (
        not any(c.compilation for c in check.configurations)
    )


def whole_summary(found: Configuration) -> str:
    if not found.measurements:
        return "not run" if found.does_not_run else found.message
    if wrong := [each for each in found.measurements if each.verdict == "wrong"]:
        first = min(wrong, key=lambda each: (bool(each.inputs), each.scale != 1))
        return f"wrong {measured_inputs(first)}"
    if not found.is_measured:
        return "nothing to compare" if all(map(_is_void, found.measurements)) else "inconclusive"
    close = [each for each in found.measurements if each.verdict == "close" and each.size]
    parts = ["inconclusive in part"] * any(m.verdict != "close" for m in found.measurements)
    for each in sorted(close, key=lambda m: (m.error or 0) / (m.size or 1))[-1:]:
        size = each.size or 1
        eager = "" if each.eager_error is None else f" (eager {each.eager_error / size:.0e})"
        parts.insert(0, f"relative error {(each.error or 0) / size:.0e}{eager}")
    return ", ".join(parts) or "equal, but empty or all 0"


def notes(results: Results) -> list[str]:
    check = results.check or ModelCheck("")
    found = wording.notes(results)
    if skipped := dict.fromkeys(s.op for s in check.sites if s.skipped and not s.outside_domain):
        found.append(
            f"Called in a way that the catalogue lacks, so not judged: {', '.join(skipped)}."
        )
    found += _rule_notes(check)
    for each in check.configurations:
        alone = [check.sites[i] for i in each.unjudged if 0 <= i < len(check.sites)]
        names = dict.fromkeys(site.op for site in alone if not site.skipped)
        if names and not each.does_not_run:
            found.append(
                f"Cannot be built alone on {each.name}, so not judged: {', '.join(names)}."
            )
    if results.run.missing:
        found.append(f"NOT CHECKED: {wording.missing_backends(results)}")
    if check.uncovered and not all(map(_covers_every_call, check.configurations)):
        measured = any(each.is_measured for each in check.configurations)
        fate = "only measured" if measured else "not checked"
        found.append(f"Not covered by the catalogue, so {fate}: {', '.join(check.uncovered)}.")
    found += _gap_notes(check)
    found += [
        f"On {each.name}, example {each.example} fares worst: {each.outcome}."
        for each in check.configurations
        if each.example
    ]
    if check.is_onnx:
        return found
    found += _shape_notes(check)
    if (best := check.recommended) is None:
        shown = "shown to be " * (check.exit_status != 1)
        return [*found, f"No configuration is {shown}sound."]
    changes = f", after {listed(best.changes)}" if best.changes else ""
    grounds = f" That rests {check.grounds(best)}." if check.grounds(best) else ""
    return [*found, f"Recommended: {best.name}{changes}.{grounds}"]


def _shape_notes(check: ModelCheck) -> Iterator[str]:
    run = [each for each in check.configurations if each.measurements]
    if run and not any(each.dimensions for each in run):
        yield (
            "The verdict holds for the example's shapes only. To check other sizes, give dynamic_shapes "
            "too, as torch.export takes them."
        )
    elif sizes := dict.fromkeys(size for each in run for size in each.other_sizes):
        more = f"; and {len(sizes) - _MOST_SIZES:,} more" * (len(sizes) > _MOST_SIZES)
        yield f"Other sizes that were checked: {'; '.join(list(sizes)[:_MOST_SIZES])}{more}."


def _covers_every_call(found: Configuration) -> bool:
    """A formula's own gaps say what was not judged of it."""
    return bool(found.compilation) or (found.means_the_same and not found.layers.unjudged)


def _gap_notes(check: ModelCheck) -> Iterator[str]:
    unchecked = [c for c in check.unchecked if c.outcome == NOT_CHECKED or check.recommended]
    for names, gaps in _shared(unchecked, layer_text.gaps):
        yield f"Not checked on {names}: {'; '.join(gaps)}."


def _rule_notes(check: ModelCheck) -> Iterator[str]:
    groups = grouped(((site.op, site.skipped), site) for site in check.broken_rules)
    for (op, rule), sites in groups.items():
        more = f" and {counted(len(sites) - 1, 'other place')}" * (len(sites) > 1)
        yield (
            f"Your example breaks a rule of {op} {place(sites[0])}{more}: {rule}. "
            "An export need not agree with PyTorch on such input, so mend that first."
        )


def _layer_lines(results: Results, saved: SavedReport) -> Iterator[str]:
    """A PyTorch model's configurations are in the table, and are told here only for what is amiss."""
    check, known = results.check or ModelCheck(""), layer_text.known(results)
    room = _MOST_LAYERS
    for each in check.configurations:
        if each.compilation:
            yield from [*_compiled_lines(each, each.compilation, known, saved), ""]
            continue
        lines = [*_wrong_lines(each, known, saved, max(room, 1))]
        lines += [*_wrapped_each(layer_text.citations(each, known)), *_doubt_lines(each, known)]
        room -= len(each.wrong_layers)
        comparisons = [each.inspection.deployed, each.inspection.meaning] if each.inspection else []
        if check.is_onnx:
            yield f"{each.name}: {layer_text.outcome(each)}"
            yield from _error_lines(each.message, "  ")
        elif lines or any(c and c.verdict in ("differs", "unknown") for c in comparisons):
            yield f"Layers on {each.name}:"
        else:
            continue
        if each.inspection and check.is_onnx:
            yield from _wrapped(f"Inputs: {layer_text.inputs(each)}.")
            yield from _wrapped(f"{layer_text.counts(each)}.")
        if not (each.wrong_size and each.means_the_same):  # They are of the example's size.
            yield from _wrapped_each(layer_text.findings(each))
        yield from [*lines, ""]


def _compiled_lines(
    found: Configuration, compilation: Compilation, known: Mapping[str, Known], saved: SavedReport
) -> Iterator[str]:
    yield f"The whole model on {found.name}:"
    yield from _wrapped_each(compiled_text.findings(compilation))
    yield from _error_lines(found.message, "  ")
    for each in found.wrong_layers:
        calls = compiled_text.calls(each)
        yield from _wrapped(compiled_text.title(each))
        yield from _wrapped_each(calls[:_MOST_CALLS], "    ")
        yield from _rest(calls[_MOST_CALLS:], "    ")
        yield from _error_lines(each.detail, "    ")
        yield from _wrapped_each(layer_text.cause(each, known), "    ")
        if each.finding and not saved.why_not:
            yield f"    {layer_text.repro(each, saved.folder)}"
    if replay := compiled_text.replay(compilation):
        yield f"  To see it by itself: {replay}"


def _wrong_lines(
    found: Configuration, known: Mapping[str, Known], saved: SavedReport, most: int
) -> Iterator[str]:
    for count, each in enumerate(found.wrong_layers[:most]):
        yield from _wrapped(
            f"{'Then' if count else 'FIRST WRONG LAYER'}: {layer_text.title(each).strip()}"
        )
        yield from _error_lines(each.detail, "    ")
        yield from _wrapped_each([layer_text.effect(each), *layer_text.cause(each, known)], "    ")
        if (each.id or each.finding) and not saved.why_not:
            yield f"    {layer_text.repro(each, saved.folder)}"
    if rest := found.wrong_layers[most:]:
        names = some(each.nodes[-1] if each.nodes else each.kind for each in rest)
        yield from _wrapped(
            f"... and {counted(len(rest), 'more wrong layer')} in the report: {names}"
        )


def _doubt_lines(found: Configuration, known: Mapping[str, Known]) -> Iterator[str]:
    if noted := found.noted_layers:
        kinds = some(dict.fromkeys(each.kind for each in noted))
        entries = "".join(f" [{id}]" for id in dict.fromkeys(e.entry for e in noted) if id in known)
        yield from _wrapped(
            f"Note: {counted(len(noted), 'layer')} ({kinds}) outside the bound, which moves "
            f"the outputs no more than rounding does.{entries}"
        )
    reasons = layer_text.unjudged(found)
    for why, nodes in reasons[:_MOST_ALIKE]:
        yield from _error_lines(f"Not judged: {some(nodes) or 'the rest'}, since {why}", "  ")
    yield from ["  ... and more that is not judged, in the report"] * (len(reasons) > _MOST_ALIKE)
    told = (*layer_text.trust(found), *layer_text.simulation(found))
    yield from _wrapped_each(told)
    losses = found.simulation.losses if found.simulation else ()
    yield from _wrapped_each(map(layer_text.loss, losses[:_MOST_ALIKE]), "    ")
    yield from _rest(losses[_MOST_ALIKE:], "    ", "more tensors")
    if len(found.keep_float32) > _MOST_KEPT:
        yield "  The report has the list, as node_block_list for onnxruntime's float16 converter."
    elif found.keep_float32:
        yield from ["  For onnxruntime's float16 converter:", f"    {layer_text.conversion(found)}"]


def _is_void(found: Measurement) -> bool:
    return found.detail.endswith(NO_EVIDENCE)


def _export_lines(names: str, steps: Sequence[ExportStep]) -> Iterator[str]:
    yield from _wrapped(f"Export on {names}:", "")
    for step in steps:
        yield from _wrapped(step.text)
        yield from _error_lines(step.error, "    ")


def _error_lines(error: str, indent: str) -> Iterator[str]:
    """Whole lines only. The report has the rest."""
    room, lines = _ERROR_ROOM, error.splitlines()
    for count, line in enumerate(lines):
        if count and (len(line) > room or count > 3):
            yield f"{indent}... and {counted(len(lines) - count, 'more line')} in the report"
            return
        room -= len(line)
        yield from _wrapped(line.strip(), indent)


def _call_lines(check: ModelCheck) -> list[str]:
    """The plain call needs no telling."""
    if (found := shown_call(check)) is None or not (found.changes or found.dimensions):
        return []
    others = " (the report has the others)" * (len(check.configurations) > 1)
    return [f"The export for {found.name}{others}:", textwrap.indent(found.call, "    "), ""]


def _whole_lines(check: ModelCheck) -> Iterator[str]:
    every = () if check.is_onnx else check.configurations
    kinds = grouped(("a formula" if c.compilation else "a measurement", c) for c in every)
    for kind, alike in kinds.items():
        for names, lines in _shared(alike, _oddities):
            yield from [*_wrapped(f"Whole model on {names} ({kind}):", ""), *lines, ""]


def _warning_lines(check: ModelCheck) -> Iterator[str]:
    """Libraries' warnings are many, and matter only once an export is wrong."""
    if not (every := tracer_warnings(check)):
        return
    is_wrong = any(c.outcome == "wrong" and c.tracer_warnings for c in check.configurations)
    shown = [each for each in every if is_wrong or not each.in_library][:_MOST_WARNINGS]
    if not shown:
        yield from [f"The report has {counted(len(every), 'TracerWarning')} from libraries.", ""]
        return
    yield "TracerWarnings, where an export may have kept a value of the example's:"
    yield from _wrapped_each(f"{each.file}:{each.line}: {each.message}" for each in shown)
    yield from [*_rest(every[len(shown) :], "  "), ""]


def _oddities(found: Configuration) -> Iterator[str]:
    odd = [each for each in found.measurements if each.verdict != "close"]
    odd.sort(key=lambda each: (each.verdict != "wrong", _is_void(each)))
    for each in odd[:_MOST_ALIKE]:
        yield from _error_lines(measurement_line(each), "  ")
    yield from _rest(odd[_MOST_ALIKE:], "  ")
    if len(whole_summary(found)) > _LAST_COLUMN and not found.measurements:
        yield from _error_lines(found.message, "  ")


def _site_counts(sites: Sequence[Site]) -> str:
    counts = Counter(site.op for site in sites if site.arithmetic).most_common()
    return f"{', '.join(f'{op} {count}' for op, count in counts)}. The report has their places."


def _site_lines(sites: Sequence[Site]) -> Iterator[str]:
    """One line of code may serve many modules, as in a Sequential. The report has them all."""
    groups = grouped(((s.op, s.file, s.line, s.skipped), s) for s in sites if s.arithmetic)
    for group in groups.values():
        for site in group if len(group) <= _MOST_ALIKE else group[:1]:
            count = f" ({site.calls} calls)" if site.calls > 1 else ""
            skipped = f". NOT JUDGED: {site.skipped}" if site.skipped else ""
            yield f"{site.op} {place(site)}{count}: {arguments(site)}{skipped}"
        if len(group) > _MOST_ALIKE:
            line = ", from that line" if group[0].file else ""
            yield f"{group[0].op} in {len(group) - 1} more places{line}"
    if idle := [site for site in sites if not site.arithmetic]:
        names = listed(dict.fromkeys(site.op for site in idle))
        yield f"{names} in {counted(len(idle), 'place')}: no arithmetic, so a pass is no evidence"


def _trouble_lines(trouble: SiteProblems, printed: set[str]) -> Iterator[str]:
    """`printed` holds the snippets that have been shown."""
    yield f"{trouble.site.op} {place(trouble.site)}"
    for phrase, names in trouble.nearest_first:
        yield from _wrapped(f"{'; '.join(names)}: {phrase}")
    for entry in trouble.entries.values():
        yield from _wrapped(f"Cause ({entry.component}): {entry.title}. [{entry.id}]")
    for finding in trouble.new:
        yield f"  Not in the ledger. For a script that shows it: opconform repro {finding}"
    for workaround, snippet in trouble.workarounds:
        yield from _wrapped(f"Workaround: {workaround}" + " See above." * (snippet in printed))
        if snippet and snippet not in printed:
            printed.add(snippet)
            yield textwrap.indent(snippet.rstrip(), " " * 6)


def _table(check: ModelCheck) -> list[str]:
    chosen: Sequence[Configuration] = check.configurations
    if len(chosen) > _MOST_ROWS:
        chosen = sorted(chosen, key=lambda c: (c is not check.recommended, c.outcome != "wrong"))
    rows = [["configuration", "verdict", "layers", "call sites", whole_heading(check)]]
    for each in chosen[:_MOST_ROWS]:
        whole = whole_summary(each)
        whole = whole if each.measurements or len(whole) <= _LAST_COLUMN else "see above"
        verdict, calls = layer_text.outcome(each), calls_summary(check, each)
        rows.append([each.name, verdict, layers_summary(each), calls, whole])
    return wording.aligned(rows, "  ") + _rest(chosen[_MOST_ROWS:])


def _rest(left_out: Sized, indent: str = "", more: str = "more") -> list[str]:
    return [f"{indent}... and {len(left_out):,} {more} in the report"] if len(left_out) else []


def _wrapped_each(texts: Iterable[str], indent: str = "  ") -> list[str]:
    return [line for text in texts for line in _wrapped(text, indent)]


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
