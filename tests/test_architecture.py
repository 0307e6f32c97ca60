import subprocess
import sys
from pathlib import Path

import reference
from conformance.ops import CATALOGUE
from tests.helpers import ROOT


def test_import_contracts_hold():
    linter = Path(sys.executable).with_name("lint-imports")
    done = subprocess.run([linter, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_each_op_has_a_reference_with_the_same_inputs():
    assert [name for name in CATALOGUE.ops if not name.endswith("_pattern")] == reference.__all__
    for op in CATALOGUE.ops.values():
        assert list(op.inputs) == list(op.definition.inputs)
        assert getattr(reference, op.name, op.definition) is op.definition
