"""What `opconform check` says, in phrases that the terminal and the page share."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from reports.format.checks import Configuration, Measurement, ModelCheck, Site
from reports.format.results import Known, Results
from reports.text import wording

_WIDTH = 110
_LAST_COLUMN = 60
_MOST_ROWS = 14
_MOST_ALIKE = 3


@dataclass
class Trouble:
    """What goes wrong at one site: for each phrase, the configurations; and the ledger's entries."""

    site: Site
    phrases: dict[str, list[str]] = field(default_factory=dict)
    entries: dict[str, Known] = field(default_factory=dict)
    new: dict[str, None] = field(default_factory=dict)

    @property
    def workarounds(self) -> list[tuple[str, str]]:
        """Without one that another begins with."""
        every = list(dict.fromkeys((e.workaround, e.snippet) for e in self.entries.values()))
        return [
            (text, snippet)
            for text, snippet in every
            if not any(t != text and t.startswith(text) and s == snippet for t, s in every)
        ]


def verdict(results: Results, folder: str) -> str:
    check = results.check or ModelCheck("")
    lines = [line for text in _site_lines(check.sites) for line in _wrapped(text)]
    lines = ["Calls of catalogue ops:", *(lines or ["  none"]), ""]
    printed: set[str] = set()
    for trouble in troubles(results):
        lines += [*_trouble_lines(trouble, printed), ""]
    for configuration in check.configurations:
        lines += _whole_lines(configuration)
    lines += [*_table(check), "", *(line for note in notes(results) for line in _wrapped(note, ""))]
    lines += [f"Report: {PurePath(folder, 'index.html')}", wording.headline(results)]
    return wording.printable("\n".join(lines))


def place(site: Site) -> str:
    line = [f"{site.file}:{site.line}"] if site.file else []
    return " ".join([*line, f"in {site.module}" if site.module else "in the model itself"])


def arguments(site: Site) -> str:
    shapes = [f"{name} {list(shape)}" for name, shape in site.shapes.items()]
    return ", ".join(
        [site.dtype, *shapes, *(f"{k}={wording.brief(v)}" for k, v in site.attrs.items())]
    )


def measurement_line(found: Measurement) -> str:
    inputs = "on your example" if found.scale == 1 else f"on inputs ×{found.scale:g}"
    return f"{found.verdict} {inputs}: {' '.join(filter(None, [found.output, found.detail]))}"


def troubles(results: Results) -> list[Trouble]:
    check, known = results.check or ModelCheck(""), {entry.id: entry for entry in results.ledger}
    found = [Trouble(site) for site in check.sites]
    for configuration in check.configurations:
        for problem in configuration.problems:
            for trouble in found[problem.site : problem.site + 1]:
                start = (
                    "wrong on your example: "
                    if problem.on == "example"
                    else "wrong on generated inputs, "
                )
                trouble.phrases.setdefault(start + problem.text, []).append(configuration.name)
                if problem.entry in known:
                    trouble.entries[problem.entry] = known[problem.entry]
                else:
                    trouble.new[problem.finding] = None
    return [trouble for trouble in found if trouble.phrases]


def calls_summary(found: Configuration) -> str:
    wrong = {on: {p.site for p in found.problems if p.on == on} for on in ("example", "generated")}
    counts = {
        "wrong on example": len(wrong["example"]),
        "wrong on generated": len(wrong["generated"] - wrong["example"]),
        "pass": len(set(found.judged) - wrong["example"] - wrong["generated"]),
        "not judged": len(found.unjudged),
    }
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "none"


def whole_summary(found: Configuration) -> str:
    if not found.measurements:
        return found.message
    if wrong := [each.scale for each in found.measurements if each.verdict == "wrong"]:
        return "wrong on your example" if 1 in wrong else f"wrong on inputs ×{wrong[0]:g}"
    if not found.is_measured:
        return "inconclusive"
    close = [each for each in found.measurements if each.verdict == "close" and each.size]
    parts = ["inconclusive in part"] * any(m.verdict != "close" for m in found.measurements)
    for each in sorted(close, key=lambda m: (m.error or 0) / (m.size or 1))[-1:]:
        eager = (
            ""
            if each.eager_error is None
            else f" (eager {each.eager_error / (each.size or 1):.0e})"
        )
        parts.insert(0, f"relative error {(each.error or 0) / (each.size or 1):.0e}{eager}")
    return ", ".join(parts) or "equal, but empty or all 0"


def notes(results: Results) -> list[str]:
    check = results.check or ModelCheck("")
    found = list(results.run.notes)
    if skipped := Counter(site.op for site in check.sites if site.skipped):
        found.append(f"Outside the catalogue's domain, so not judged: {', '.join(skipped)}.")
    for each in check.configurations:
        alone = [check.sites[i] for i in each.unjudged if 0 <= i < len(check.sites)]
        names = dict.fromkeys(site.op for site in alone if not site.skipped)
        if names and not each.outcome.startswith("does not"):
            found.append(
                f"Cannot be built alone on {each.name}, so not judged: {', '.join(names)}."
            )
    if results.run.missing:
        found.append(f"NOT CHECKED: {wording.missing_backends(results)}")
    if check.uncovered:
        measured = any(each.is_measured for each in check.configurations)
        fate = "only measured" if measured else "not checked"
        found.append(f"Not covered by the catalogue, so {fate}: {', '.join(check.uncovered)}.")
    if (best := check.recommended) is None:
        return [*found, "No configuration is sound."]
    caveat = "" if best.is_measured else " Nothing is known of the model as a whole on it."
    return [*found, f"Recommended: {best.name}.{caveat}"]


def _whole_lines(found: Configuration) -> list[str]:
    if found.outcome.startswith("does not"):
        return [*_wrapped(f"{found.name} {found.outcome}: {found.message}", ""), ""]
    odd = [each for each in found.measurements if each.verdict != "close"]
    odd.sort(key=lambda each: each.verdict != "wrong")
    lines = [line for each in odd[:4] for line in _wrapped(measurement_line(each))]
    lines += [f"  ... and {len(odd) - 4} more in the report"] * (len(odd) > 4)
    if len(found.message) > _LAST_COLUMN:
        lines += _wrapped(found.message)
    return [f"Whole model on {found.name} (a measurement):", *lines, ""] if lines else []


def _site_lines(sites: Sequence[Site]) -> Iterator[str]:
    """One line of code may serve many modules, as in a Sequential. The report has them all."""
    groups: dict[tuple[str, str, int, str], list[Site]] = {}
    for site in sites:
        groups.setdefault((site.op, site.file, site.line, site.skipped), []).append(site)
    for group in groups.values():
        for site in group if len(group) <= _MOST_ALIKE else group[:1]:
            count = f" ({site.calls} calls)" if site.calls > 1 else ""
            skipped = f". NOT JUDGED: {site.skipped}" if site.skipped else ""
            yield f"{site.op} at {place(site)}{count}: {arguments(site)}{skipped}"
        if len(group) > _MOST_ALIKE:
            yield f"{group[0].op} in {len(group) - 1} more modules, from that line"


def _trouble_lines(trouble: Trouble, printed: set[str]) -> Iterator[str]:
    """`printed` holds the snippets that have been shown."""
    yield f"{trouble.site.op} at {place(trouble.site)}"
    for phrase, names in sorted(trouble.phrases.items(), key=lambda item: item[1]):
        yield from _wrapped(f"{'; '.join(dict.fromkeys(names))}: {phrase}")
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
    rows = [["configuration", "verdict", "call sites", "whole model (a measurement)"]]
    for each in chosen[:_MOST_ROWS]:
        rows.append(
            [
                each.name,
                each.outcome,
                calls_summary(each),
                textwrap.shorten(whole_summary(each), _LAST_COLUMN, placeholder=" ..."),
            ]
        )
    widths = [max(len(row[i]) for row in rows) for i in range(3)]
    lines = ["  ".join([*map(str.ljust, row, widths), row[3]]).rstrip() for row in rows]
    return lines + [f"... and {len(chosen) - _MOST_ROWS} more in the report"] * (
        len(chosen) > _MOST_ROWS
    )


def _wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
