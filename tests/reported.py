"""Results for the tests of the report's page."""

import numpy as np
from msgspec.structs import replace

from conformance.core.outcome import Outcome
from conformance.judging.batch import Expected
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.search.error_summary import Summaries
from conformance.search.judged import JudgedCase
from reports.format.atomic import write_together
from reports.format.blame import Blame
from reports.format.results import (
    Cell,
    Diverging,
    Evidence,
    Finding,
    Gap,
    Known,
    Reply,
    Results,
    Run,
)
from reports.format.scales import EMPTY
from reports.output import report_files
from tests.helpers import case

HOSTILE = "</script><script>window.hacked=1</script><b id=bold>x</b><!--\"'&amp;"


def evidence(op="exp", inputs=None, attrs=None, **fields):
    table = {
        "op": op,
        "dtype": "float32",
        "inputs": inputs or {"input": [1.0]},
        "attrs": attrs or {},
    }
    return replace(Evidence(table, f"cases/{op}.json", 18, "got 3, expected 2.7", 1), **fields)


def finding(backend="ort-dynamo", dtype="float32", op="exp", shown=None, **fields):
    shown = shown or evidence(op)
    id = f"{op}-{backend}-{dtype}"
    return replace(Finding(id, op, backend, dtype, "value", None, 3, (18,), shown, shown), **fields)


def measured(backend, dtype="float32"):
    """Errors in every band of the dtype, some of them past the bound and some NaN."""
    x = np.outer([-1, 1], 2.0 ** np.arange(-120, 120, 0.5)).ravel().astype(np.float32)
    result = -x * np.random.default_rng(0).choice([1, 1, 1.5, np.nan], x.size).astype(np.float32)
    judged = JudgedCase.of(Truth.of(case("neg", input=x)), Outcome((result,)), Ledger())
    return replace(errors(backend, [judged]), op="exp", dtype=dtype)


def small_run(name="mine"):
    """`name` is a backend's name, and every other text that a user can write."""
    replies = (Reply("torch", None, "pass", [2.7]), Reply(name, 18, "fail", [3.0], name))
    shown = evidence(detail=name, replies=replies, expected=[2.7], actual=[3.0])
    own, families = measured(name), {"exp": "elementwise", "nms": "detection"}
    own = replace(own, opsets={18: Diverging(own.beyond, own.not_finite | {EMPTY: 1})})
    return Results(
        run=Run(
            command=name,
            seed=7,
            notes=(name,),
            missing={"tvm-te": ("apache-tvm",)},
            families=families,
        ),
        cells=(
            Cell("exp", "torch", "float32", None, "pass", cases=10, programs=5),
            Cell(
                "exp",
                "torch",
                "float16",
                None,
                "known",
                cases=4,
                excused=1,
                programs=1,
                entries=("old-fault",),
            ),
            Cell("exp", name, "float32", 18, "fail", cases=20, failed=3, programs=2),
            Cell("exp", name, "float32", 13, "pass", cases=30, programs=1),
            Cell("nms", name, "float32", 18, "unsupported", gaps=(Gap("load", name),)),
        ),
        findings=(
            finding(name, shown=shown, blame=name, at_fault=Blame(name)),
            finding("torch", "float16", entry="old-fault"),
        ),
        ledger=(
            Known("old-fault", name, name, "bug", name, name, name, "stale", ("torch 9",), "x = 1"),
        ),
        errors=(measured("torch"), measured("torch", "float16"), own),
        kinds={"exp": {"exact zeros": 5, name: 1}},
    )


def nightly_run(findings=600):
    """A nightly run's cells, and new findings that are large and share no cause."""
    names = [f"op_{i}" for i in range(30)]
    backends = [f"backend-{i}" for i in range(9)]
    dtypes = ("float32", "float64", "float16", "bfloat16")
    places = [(op, backend, dtype) for op in names for backend in backends for dtype in dtypes]
    rng, template = np.random.default_rng(0), measured("")
    values = rng.normal(size=96).tolist()

    def noisy(table):
        return {band: tuple(rng.integers(-900, 0, 3).tolist()) for band in table}

    def large(i, op, backend, dtype):
        replies = tuple(
            Reply(b, 18, "fail", values[j:][:64], "<" * 300) for j, b in enumerate(backends)
        )
        inputs = dict.fromkeys("abc", values)
        shown = evidence(op, inputs, expected=values[:64], actual=values[:64], replies=replies)
        shown = replace(shown, size=3 * len(values))
        worst = replace(shown, file="cases/worst.json")
        return finding(backend, dtype, op, shown, at_fault=Blame(f"component {i}"), worst=worst)

    return Results(
        cells=tuple(Cell(*p, opset, "pass", cases=400) for p in places for opset in range(12, 19)),
        findings=tuple(large(i, *place) for i, place in enumerate(places[:findings])),
        errors=tuple(
            replace(template, op=op, backend=backend, dtype=dtype, within=noisy(template.within))
            for op, backend, dtype in places
        ),
    )


def write_report(results, folder, sections=()):
    write_together(report_files(results, folder, sections))


def errors(backend, judged_cases):
    compared = Expected.of([each.truth for each in judged_cases]).compared({})
    for at, each in enumerate(judged_cases):
        compared.enter(at, each.outcome, each.measured)
    found = Summaries(compared.expected).of(compared)
    return found and replace(found, backend=backend)
