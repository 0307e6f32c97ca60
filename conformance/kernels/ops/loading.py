"""From a file of decorated formulas to ops."""

import codecs
import contextlib
import functools
import hashlib
import importlib.util
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from conformance.backends.user import formula_files
from conformance.backends.user.calling import located as with_its_line
from conformance.backends.user.formula_files import Declared
from conformance.backends.user.importing import whereabouts
from conformance.backends.user.results import leaves, places_in
from conformance.core.dtypes import FLOATS, is_float
from conformance.core.errors import UsageError, folded
from conformance.core.op import Op, Origin, Space
from conformance.frontends.aten.tensors import Undecided, array_of
from conformance.kernels import probing
from conformance.kernels.costs import Costs
from conformance.kernels.formula import dtype_under_test
from conformance.kernels.ops.cases import Cases, in_dtype
from conformance.kernels.ops.definition import OpFormula
from conformance.kernels.ops.steps import with_coarse_step
from conformance.kernels.options import Options
from reference.numerics import Precision

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")  # What a file's name, a ledger and a script all take.
_COPY = "formulas_under_test"  # The name of a file's copy, since its own may not be importable.


@functools.cache
def ops_in(file: str) -> dict[str, Op | UsageError]:
    """Each formula's op, or what is wrong with it: that matters only if it is asked for."""
    torch.set_num_threads(1)  # A run's parallelism comes from processes.
    try:
        declared = formula_files.declared_in(file)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot be imported: {with_its_line(error)}") from None
    if not declared:
        raise UsageError("has no function under @opconform.op(examples=...)")
    found: dict[str, Op | UsageError] = {}
    for each in declared:
        if folded(name := each[0].__name__) in map(folded, found):
            raise UsageError(f"two formulas are named {name}; rename one")
        try:
            found[name] = _op(file, each)
        except ValueError as error:
            found[name] = UsageError(f"{name}: {error}")
    return found


def _op(file: str, declared: Declared) -> Op:
    function, given, (axes, sizes) = declared
    formula = OpFormula(function, given, axes, sizes)
    _check_names(formula)
    with probing.AutogradWatch() as autograd:
        effects = probing.on_examples(formula)
    formula.written, arrays = tuple(effects.written), formula.arrays()
    own = dtype_under_test([*arrays.values()])
    # The examples need not be in the domain, but each step that they take needs a rule.
    with contextlib.suppress(Undecided):
        formula.evaluated(Precision.of(own), arrays)
    reals = [name for name, array in arrays.items() if is_float(array.dtype)]
    uniform = len({arrays[name].dtype for name in reals}) == 1
    examples = {d: in_dtype(arrays, d) for d in (own, *FLOATS)} if uniform else {own: arrays}
    costs = Costs.of(formula, formula.axes, Options(sizes=formula.allowed))
    cases = _in_working_dtypes(Cases(formula, examples, costs))
    return Op(
        formula,
        {
            name: replace(each, dtypes=()) if uniform and name in reals else each
            for name, each in formula.declared.items()
        },
        [Space([{name: array.shape for name, array in arrays.items()}])],
        cases.draw,
        {"pytorch": formula_files.__name__},
        dtypes=tuple(cases.examples),
        gradient_of=reals[0] if reals and autograd.saw_a_call else "",
        origin=_origin(file, formula, cases, effects),
    )


def _check_names(formula: OpFormula) -> None:
    if not _NAME.fullmatch(formula.function.__name__):
        raise ValueError("an op needs a name in ASCII letters, digits and _; write it with def")
    names = [*formula.inputs, *formula.attributes]
    if not all(map(_NAME.fullmatch, names)) or len(set(map(folded, names))) < len(names):
        raise ValueError(
            f"the names {', '.join(names)} must be ASCII identifiers that differ in more than case"
        )


def _in_working_dtypes(cases: Cases) -> Cases:
    small = dict.fromkeys(cases.own_sizes, 3)
    working = {
        dtype: arrays
        for dtype, arrays in cases.examples.items()
        if probing.runs(cases.formula, arrays) and cases.plain(dtype, small)
    }
    if next(iter(cases.examples)) not in working:
        raise ValueError("the formula overflows or is undefined on every input that was tried")
    return replace(cases, examples=working)


def _origin(file: str, formula: OpFormula, cases: Cases, effects: probing.FormulaRun) -> Origin:
    written, (module, sources) = formula.written, _sources(file)
    # The result stands for what no source shows, such as weights that the file loads.
    outputs = [leaf for _, leaf in leaves([effects.result, effects.written])]
    contents = [array_of(each).tobytes() for each in outputs if torch.is_tensor(each)]
    digest = hashlib.sha256(b"".join([repr(sources).encode(), *contents])).hexdigest()
    arguments = (file, formula.name, tuple(formula.inputs), written)
    snippet = (
        f"from {formula_files.__name__} import form\n{formula.name} = form{arguments!r}  # {digest}"
    )
    returned = places_in(effects.result)
    return Origin(snippet, module, sources, returned, written, cases.samples, with_coarse_step)


def _sources(file: str) -> tuple[str, Mapping[str, str]]:
    """The module to import, and each file's text by its place in the folder."""
    folder, module, alone = whereabouts(file)
    return _COPY if alone else module, {
        f"{_COPY}.py" if path == alone else path.relative_to(folder).as_posix(): _text(path)
        for path in formula_files.source_files(file)
    }


def _text(path: Path) -> str:
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    return importlib.util.decode_source(data)
