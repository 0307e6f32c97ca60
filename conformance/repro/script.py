"""Writes the standalone script, and the files that go beside it."""

import itertools
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.backends.program import Program
from conformance.backends.records import Registry
from conformance.backends.user.bands import WROTE_OUTSIDE
from conformance.backends.user.importing import whereabouts
from conformance.core.dtypes import is_float, widened
from conformance.core.outcome import POISON
from conformance.core.variant import Variant
from conformance.inputs.build import example_case
from conformance.repro import checks, formula
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.inlining import Inliner, names_in
from conformance.repro.literals import Literals
from conformance.repro.report import title
from conformance.repro.text import templates
from reference.numerics import Array

SCRIPT, MODEL, DATA = "repro.py", "model.onnx", "data.npz"
OPENING = '"""Exits 1 if the divergence shows'

_STANDARD = ("ctypes", "faulthandler", "io", "os", "platform", "sys", "time", "traceback")
# The import that each name in a template stands for. A framework's name stands for its own.
_IMPORTS = {name: f"import {name}" for name in _STANDARD} | {
    "importlib": "import importlib.util",
    "Path": "from pathlib import Path",
    "np": "import numpy as np",
    "inf": "from numpy import inf",
    "nan": "from numpy import nan",
}


def files(diagnosis: Diagnosis) -> dict[str, bytes]:
    literals, inliner = Literals(), inliner_for(diagnosis.request.settings.registry)
    text = rendered(
        "body.py.jinja", _context(diagnosis, literals, inliner), inliner, title(diagnosis)
    )
    found = {SCRIPT: text} | ({MODEL: diagnosis.model} if diagnosis.model else {})
    return found | ({DATA: literals.archive()} if literals.stored else {})


def inliner_for(registry: Registry) -> Inliner:
    return Inliner(frozenset([*(each.module for each in registry.libraries), "ml_dtypes"]))


def rendered(template: str, context: dict[str, Any], inliner: Inliner, title: str) -> bytes:
    """The script: a head with all that the template's text imports, and that text."""
    every, first = sorted(inliner.provided), list[str]()
    shared = {
        "first": first.append,
        "needs": inliner.imports.add,
        "helper": lambda module, *names: inliner.take(f"conformance.backends.{module}", *names),
    }
    body = templates().get_template(template).render(context | shared)
    known = _IMPORTS | {name: f"import {name}" for name in every}
    names = [*names_in(body), "os", "sys", "platform", "np"]
    names += ["ml_dtypes"] if context["bfloat16"] else []
    imports = inliner.imports | {known[name] for name in names if name in known}
    frameworks = [name for name in every if name in map(_package, imports)]
    imports |= {known[name] for name in frameworks}
    standard = {line for line in imports if _package(line) in sys.stdlib_module_names}
    parts = {"standard": standard, "libraries": imports - standard, "frameworks": frameworks}
    head = templates().get_template("head.py.jinja").render(parts, title=title, first=first)
    return _spaced(f"{head}\n{body}").encode()


def _context(diagnosis: Diagnosis, literals: Literals, inliner: Inliner) -> dict[str, Any]:
    case, target = diagnosis.judged.truth.case, diagnosis.request.target
    variant, runtime = case.variant(), target.backend.runtime
    blueprint = Program(variant, target).blueprint()

    def form() -> str:
        if case.op.origin:
            return formula.definition(case.op, case.op.origin, inliner)
        if blueprint.home.partition(".")[0] in inliner.provided:  # The library's own function.
            inliner.imports.add(f"from {blueprint.home} import {blueprint.op}")
            return ""
        return inliner.take(blueprint.home, blueprint.op)

    return shared_context(diagnosis, case.inputs, literals) | {
        "op": formula.NAME if case.op.origin and target.backend.source.language else blueprint.op,
        "is_gradient": blueprint.is_gradient,
        "dtype": case.dtype,
        "lacks_an_input": len(case.inputs) < len(case.op.inputs),
        "writes_outside": diagnosis.judged.outcome.message.startswith(WROTE_OUTSIDE),
        "layouts": case.layouts if runtime.takes_layouts else {},
        "laid_out": lambda: inliner.take("conformance.core.layouts", "laid_out"),
        "laid_like": lambda: inliner.take("conformance.core.layouts", "laid_like"),
        "origin": case.op.origin,
        "tensors": variant.inputs,
        "axes": {tensor.name: tensor.axes for tensor in blueprint.inputs},
        "sizes": {} if blueprint.is_static else case.sizes(variant),
        "static": variant.static is not None,
        "example": lambda: _example(variant, literals),
        "keywords": "".join(f", {name}={value!r}" for name, value in blueprint.keywords.items()),
        "form": form,
    }


def shared_context(
    diagnosis: Diagnosis, inputs: Mapping[str, Array], literals: Literals
) -> dict[str, Any]:
    """What the script of an op and that of a graph both need."""
    target, entry, truth = diagnosis.request.target, diagnosis.entry, diagnosis.judged.truth
    runtime = target.backend.runtime
    dtypes = [
        *(a.dtype for a in truth.case.inputs.values()),
        *map(truth.dtype, range(len(truth.answers))),
    ]
    return {
        "target": target,
        "place": runtime.setup,
        "bfloat16": "bfloat16" in (dtype.name for dtype in dtypes),
        "inputs": {name: literals.of(array, name) for name, array in inputs.items()},
        "has_empty_input": any(not array.size for array in inputs.values()),
        "module": whereabouts(runtime.module),
        "shows_export": diagnosis.shows_export,
        "builds": diagnosis.builds,
        "poison": POISON,
        # Any wrong value may come from unwritten memory, unless an entry says what else it is.
        "poisons": not entry or "unwritten" in entry.symptoms or entry.by_chance,
        "guard": checks.guard(diagnosis),
        "checks": checks.checks(diagnosis, literals),
        "stored": literals.stored,
    }


def _example(variant: Variant, literals: Literals) -> list[str]:
    """Tensors to trace with. The input itself would fix any axis of size 0 or 1."""
    if variant.op.origin:  # A formula may branch on its values.
        return [
            f"torch.from_numpy({literals.of(widened(array), f'example_{name}')})"
            f".to(torch.{array.dtype.name})"
            for name, array in example_case(variant).inputs.items()
        ]
    return [
        f"torch.from_numpy({literals.of(array, f'example_{name}')})"
        if not is_float(array.dtype) and variant.op.inputs[name].dtypes and np.any(array)
        else f"torch.zeros({array.shape}, dtype=torch.{array.dtype.name})"
        for name, array in example_case(variant).inputs.items()
    ]


def _package(line: str) -> str:
    return line.split()[1].partition(".")[0]


def _spaced(code: str) -> str:
    """Two blank lines around each definition, and at most one elsewhere."""
    blocks = re.split(r"\n{2,}(?=\S)", code.strip())
    text = blocks[0]
    for before, block in itertools.pairwise(blocks):
        apart = any(re.match(r"def |class |@", each) for each in (before, block))
        text += "\n" * (3 if apart else 2) + block
    return text + "\n"
