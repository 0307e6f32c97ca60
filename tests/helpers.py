import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import rounded
from conformance.core.outcome import Outcome
from conformance.files.cases import case_from
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning.options import Options
from conformance.planning.settings import settings_from

ROOT = Path(__file__).parents[1]
RELEASED_OPS = [
    *json.loads((ROOT / "tests/released/format-1/surface.json").read_text())["reference"]
]
QUANTIZED_OPS = [name for name in CATALOGUE.ops if CATALOGUE.family(name) == "quantized"]


def case(op, dtype="float32", attrs=None, **inputs):
    lists = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in inputs.items()}
    return case_from({"op": op, "dtype": dtype, "inputs": lists, "attrs": attrs or {}})


def symptoms(case, *outputs, dtype=None):
    """What the judge says of these results, given in the dtype that it expects."""
    truth = Truth.of(case)
    arrays = [rounded(out, dtype or truth.dtype(i).name) for i, out in enumerate(outputs)]
    return [d.symptom for d in judge(truth, Outcome(tuple(arrays))).divergences]


def settings(**options):
    listed = ("op", "backend", "dtype", "opset", "ledger")
    return settings_from(Options(**{k: [v] if k in listed else v for k, v in options.items()}))


def each_witnessed(entries):
    """Parametrizes a test that runs the backend of an entry's witness."""

    def marks(entry):
        is_named_only = REGISTRY.backends[entry.witness.backend].runtime.on_request
        return [pytest.mark.nightly] if is_named_only else []

    return pytest.mark.parametrize(
        "entry", [pytest.param(entry, id=entry.name, marks=marks(entry)) for entry in entries]
    )


def opconform(*arguments, cwd, env=None, module="opconform"):
    """Runs the command as a user would, in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=clean_environment() | (env or {}),
        capture_output=True,
        text=True,
        timeout=900,
    )


def clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}


def strict_json(path):
    def refuse(word):
        raise AssertionError(f"{word} is not strict JSON")

    return json.loads(Path(path).read_text(), parse_constant=refuse)


def program(*names):
    """A test that needs a missing program is skipped, but not under .ci/run, which installs them."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return found
