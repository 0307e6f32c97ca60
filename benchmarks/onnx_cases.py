"""`python -m benchmarks.onnx_cases [PATTERN]`: `check` on each of the installed onnx's own node cases."""

import argparse
import functools
import re
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from conformance.backends.registry import GRAPH, ORT
from conformance.core.errors import UsageError
from conformance.core.values import as_array, flattened
from conformance.frontends.onnx.evaluation import unknown
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.distance import numbers
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.onnx_file.checking import FileChecker
from conformance.model.onnx_file.subject import subject_of
from conformance.planning.check_request import CheckRequest
from conformance.planning.options import Options
from conformance.planning.settings import Settings, settings_from
from conformance.workers.pool import Pool
from reports.format.checks import NOT_CHECKED, SOUND, ModelCheck
from reports.format.results import Results
from reports.html.report import page
from reports.text import check_text
from reports.text.saved import SavedReport

_BACKEND = next(each for each in ORT.backends if each.source == GRAPH)
_WRITERS = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


@dataclass(frozen=True)
class Checked:
    """It `is_right` if onnxruntime gives the case's own answer, within the case's own tolerance.
    `reasons` say what was not checked.
    """

    name: str
    is_right: bool
    outcome: str
    text: str
    reasons: tuple[str, ...] = ()


@functools.cache
def node_cases() -> list[Any]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def checked(cases: Sequence[Any]) -> Iterator[Checked]:
    """As the command does it, from the files to the page, but with one process for the runtime."""
    settings = settings_from(Options(backend=[_BACKEND.name]))
    ledger = settings.ledger()
    with settings.pool(ledger, as_users_do=True) as pool:
        for case in cases:
            with tempfile.TemporaryDirectory() as folder:
                inspector = Inspector(ledger, lambda step: None)
                yield _checked(case, Path(folder), inspector, settings, pool)


def _checked(
    case: Any, folder: Path, inspector: Inspector, settings: Settings, pool: Pool
) -> Checked:
    onnx.save(case.model, file := folder / "model.onnx")
    inputs, outputs = case.data_sets[0]
    for at, (declared, value) in enumerate(zip(case.model.graph.input, inputs, strict=True)):
        if not isinstance(value, onnx.TensorProto):
            value = _WRITERS[declared.type.WhichOneof("value")](value, declared.name)
        (folder / f"input_{at}.pb").write_bytes(value.SerializeToString())
    is_right = False
    try:
        request = CheckRequest(model=str(file), inputs=[str(folder)] if inputs else [])
        subject = subject_of(request, settings)
        is_right = _is_right(subject.models[0], pool, outputs, case)
        (found,) = FileChecker(subject, settings, pool, inspector).configurations()
    except UsageError as error:
        return Checked(case.name, is_right, "refused", str(error))
    results = Results(check=ModelCheck(case.name, configurations=(found,), is_onnx=True))
    page(results)
    text = check_text.verdict(results, SavedReport(str(folder)))
    reasons = [f"{row.kind}: {row.why}" for row in found.rows if row.why] or [
        re.sub(r"the output \S+", "an output", gap) for gap in found.gaps
    ]
    return Checked(case.name, is_right, found.outcome, text, tuple(dict.fromkeys(reasons)))


def _is_right(model: ModelWithInputs, pool: Pool, expected: Sequence[Any], case: Any) -> bool:
    outputs = Runner(pool, _BACKEND, model).deployed().outputs
    if len(outputs) != len(expected):
        return False
    for actual, value in zip(outputs, expected, strict=True):
        true = as_array(
            numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
        )
        if flattened(actual).shape != flattened(true).shape:
            return False
        actual, true = numbers(actual), numbers(true)
        is_real = true.dtype.kind == "f"
        close = np.isclose(actual, true, case.rtol, case.atol, True) if is_real else actual == true
        if not np.all(close):
            return False
    return True


def unjudged_types() -> list[str]:
    """Those for which no input could give a verdict, each at the last opset that has it."""
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.deprecated]
    nodes = [onnx.helper.make_node(each.name, [], [], domain=each.domain) for each in schemas]
    return sorted(type_of(node) for node in nodes if not _has_rule(node))


def _has_rule(node: onnx.NodeProto) -> bool:
    """A Cast depends on its type, and a node with a body on the nodes in it."""
    depends = node.op_type in ("Cast", "If", "Loop", "Scan", "SequenceMap")
    return depends or not unknown(node, onnx.defs.onnx_opset_version())


def _print_unchecked(right: Sequence[Checked]) -> None:
    names = defaultdict[str, list[str]](list)
    for each in (each for each in right if each.outcome == NOT_CHECKED):
        for reason in each.reasons:
            names[reason].append(each.name.removeprefix("test_"))
    for reason, cases in sorted(names.items(), key=lambda item: -len(item[1])):
        print(f"{len(cases):4}  {reason:.150}\n      {', '.join(cases)}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.onnx_cases", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the names of the cases")
    pattern, found = parser.parse_args().pattern, []
    for each in checked([case for case in node_cases() if re.search(pattern, case.name)]):
        found.append(each)
        if each.outcome in ("wrong", "refused"):
            print(f"{each.name}, which onnxruntime gets {'right' if each.is_right else 'wrong'}:")
            print(each.text, flush=True)
    right = [each for each in found if each.is_right]
    print("Not checked, of the cases that onnxruntime gets right:")
    _print_unchecked(right)
    print(f"Types that are not judged: {', '.join(unjudged_types())}")
    counts = Counter((each.is_right, each.outcome) for each in found)
    for (is_right, outcome), count in sorted(counts.items()):
        print(f"onnxruntime {'right' if is_right else 'wrong or failing'}, {outcome}: {count:,}")
    if right:
        share = counts[True, SOUND] / len(right)
        print(
            f"Judged: {counts[True, SOUND]:,} of the {len(right):,} that it gets right, {share:.1%}"
        )


if __name__ == "__main__":
    main()
