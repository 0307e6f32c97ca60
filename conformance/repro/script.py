"""Writes the standalone script, and the files that go beside it."""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from conformance import forms, ops
from conformance.backends.importing import is_path
from conformance.backends.stages import POISON
from conformance.inputs.build import example_case
from conformance.program import Variant
from conformance.repro import checks
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.inlining import Inliner, names_in
from conformance.repro.literals import Literals, layouts
from conformance.repro.report import title
from conformance.repro.text import templates
from reference.answers import Discrete

SCRIPT, MODEL, DATA = "repro.py", "model.onnx", "data.npz"

_FRAMEWORKS = ("torch", "torchvision", "onnx", "onnxscript", "onnxruntime", "tvm", "ml_dtypes")
_STANDARD = ("ctypes", "faulthandler", "io", "os", "platform", "sys", "time", "traceback")
# The import that each name in a template stands for.
_IMPORTS = {name: f"import {name}" for name in (*_FRAMEWORKS, *_STANDARD)} | {
    "importlib": "import importlib.util",
    "Path": "from pathlib import Path",
    "np": "import numpy as np",
    "inf": "from numpy import inf",
    "nan": "from numpy import nan",
    "make_fx": "from torch.fx.experimental.proxy_tensor import make_fx",
    "from_onnx": "from tvm.relax.frontend.onnx import from_onnx",
    "from_exported_program": "from tvm.relax.frontend.torch import from_exported_program",
}


def files(diagnosis: Diagnosis) -> dict[str, bytes]:
    literals, inliner = Literals(), Inliner(frozenset({"tvm"}))
    body = templates().get_template("body.py.jinja").render(_context(diagnosis, literals, inliner))
    imports = inliner.imports | {_IMPORTS[name] for name in names_in(body) if name in _IMPORTS}
    imports |= {_IMPORTS[name] for name in ("sys", "platform", "np")}
    backend = diagnosis.program.target.backend
    if diagnosis.request.case.dtype == "bfloat16":
        imports.add(_IMPORTS["ml_dtypes"])
    if diagnosis.shows_export and backend.source == "dynamo":
        imports.add(_IMPORTS["onnxscript"])  # The exporter is mostly this, so its version counts.
    packages = {_package(line) for line in imports}
    frameworks = [name for name in _FRAMEWORKS if name in packages]
    imports |= {_IMPORTS[name] for name in frameworks}
    # A user's module may import onnxruntime.
    telemetry = "onnxruntime" in packages or "onnxscript" in packages or bool(backend.module)
    imports |= {_IMPORTS["os"]} if telemetry else set()
    standard = {line for line in imports if _package(line) in sys.stdlib_module_names}
    head = templates().get_template("head.py.jinja")
    text = head.render(
        title=title(diagnosis),
        standard=_merged(standard),
        libraries=_merged(imports - standard),
        frameworks=frameworks,
        telemetry=telemetry,
    )
    found = {SCRIPT: _spaced(f"{text}\n{body}").encode()}
    found |= {MODEL: diagnosis.model} if diagnosis.model else {}
    return found | ({DATA: literals.archive()} if literals.stored else {})


def _context(diagnosis: Diagnosis, literals: Literals, inliner: Inliner) -> dict[str, Any]:
    case, answer = diagnosis.request.case, diagnosis.trial.truth.answers[0]
    variant, target = diagnosis.program.variant, diagnosis.program.target
    runtime, entry = target.backend.runtime, diagnosis.entry

    def form(framework: str) -> str:
        file = forms.source_files(framework, case.op)[0]
        return inliner.take(f"conformance.forms.{framework}.{file.stem}", case.op)

    return {
        "op": case.op,
        "target": target,
        "bfloat16": case.dtype == "bfloat16",
        "inputs": {name: literals.of(array, name) for name, array in case.inputs.items()},
        "has_empty_input": any(not array.size for array in case.inputs.values()),
        # The other runtimes are handed C-ordered arrays.
        "layouts": layouts(case) if runtime in ("eager", "kernels") else {},
        "tensors": variant.inputs,
        "axes": {tensor.name: variant.axes(tensor) for tensor in variant.inputs},
        "sizes": _sizes(variant, {name: array.shape for name, array in case.inputs.items()}),
        "static": variant.static is not None,
        "example": lambda: _example(variant, literals),
        "keywords": _keywords(variant),
        "form": form,
        "returns_prefix": isinstance(answer, Discrete) and answer.value.dtype.kind == "i",
        "helper": lambda module, *names: inliner.take(f"conformance.backends.{module}", *names),
        "module": _location(target.backend.module) if target.backend.module else None,
        "shows_export": diagnosis.shows_export,
        "builds": diagnosis.builds,
        "poison": POISON,
        # Any wrong value may come from unwritten memory, unless an entry says what else it is.
        "poisons": not entry or "unwritten" in entry.symptoms or runtime in ("relax", "exported"),
        "guard": checks.guard(diagnosis),
        "checks": checks.checks(diagnosis, literals),
        "stored": literals.stored,
    }


def _keywords(variant: Variant) -> str:
    """The arguments beside the inputs that are present."""
    present = {tensor.name for tensor in variant.inputs}
    arguments = variant.arguments({})
    return "".join(f", {k}={v!r}" for k, v in arguments.items() if k not in present)


def _sizes(variant: Variant, shapes: dict[str, tuple[int, ...]]) -> dict[str, int]:
    pairs = (zip(variant.axes(t), shapes[t.name], strict=True) for t in variant.inputs)
    return {axis: size for each in pairs for axis, size in each if isinstance(axis, str)}


def _example(variant: Variant, literals: Literals) -> list[str]:
    """Tensors to trace with. The input itself would fix any axis of size 0 or 1."""
    declared = ops.get(variant.op).inputs
    return [
        f"torch.from_numpy({literals.of(array, f'example_{name}')})"
        if declared[name].index and np.any(array)
        else f"torch.zeros({array.shape}, dtype=torch.{array.dtype.name})"
        for name, array in example_case(variant).inputs.items()
    ]


def _location(word: str) -> dict[str, str]:
    """The folder to search, and the module's name or else its file."""
    if not is_path(word):
        return {"folder": str(Path.cwd()), "name": word, "file": ""}
    path = Path(word).expanduser().absolute()
    path = path.parent if path.name == "__init__.py" else path
    folder, names = path.parent, [path.stem]
    while all(map(str.isidentifier, [folder.name, *names])) and (folder / "__init__.py").is_file():
        folder, names = folder.parent, [folder.name, *names]
    alone = len(names) == 1 and not path.is_dir()
    return {"folder": str(folder), "name": ".".join(names), "file": str(path) if alone else ""}


def _package(line: str) -> str:
    return line.split()[1].partition(".")[0]


def _merged(lines: Iterable[str]) -> list[str]:
    """Plain imports, then one line for each module that names are taken from."""
    plain, taken = [], defaultdict(list)
    for line in sorted(lines):
        if match := re.fullmatch(r"(from \S+ import) (.+)", line):
            taken[match[1]].append(match[2])
        else:
            plain.append(line)
    return [*plain, *(f"{start} {', '.join(names)}" for start, names in taken.items())]


def _spaced(code: str) -> str:
    """Two blank lines around each definition, and at most one elsewhere."""
    blocks = re.split(r"\n{2,}(?=\S)", code.strip())
    text = blocks[0]
    for before, block in itertools.pairwise(blocks):
        apart = any(re.match(r"def |class |@", each) for each in (before, block))
        text += "\n" * (3 if apart else 2) + block
    return text + "\n"
