"""Numeric conformance of PyTorch, onnxruntime and TVM against references with derived bounds."""

import os as _os
import sys as _sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from opconform._packages import our_packages as _our_packages

if TYPE_CHECKING:
    from conformance.kernels.coverage import KernelRecord
    from conformance.kernels.reply import Conclusion
    from reports.format.checks import ModelCheck

__all__ = ["NotJudged", "assert_conforms", "check_kernel", "check_model", "op"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Argument = int | str  # Its position or its name.
_Path = str | _os.PathLike[str]


class NotJudged(ValueError):
    """Nothing wrong was seen, but not all could be checked."""


def _raise_unless_right(reply: "Conclusion", **attributes: Any) -> None:
    __tracebackhide__ = True
    if reply.wrong or reply.unchecked:
        error = AssertionError(reply.wrong) if reply.wrong else NotJudged(reply.unchecked)
        vars(error).update(attributes)
        raise error


def assert_conforms(
    op: str | Callable[..., Any], actual: Any, /, *inputs: Any, **named: Any
) -> None:
    """Judges `actual`, a kernel's result, against the true answer and its derived error bound.

    `op` is a formula, a plain function of PyTorch tensors, which is called with `inputs` and `named`.
    Or it is a name in the catalogue, and they are the inputs and attributes of `reference.<op>`;
    `dtype=` then states the dtype under test. For several outputs, `actual` is a tuple.
    `precision="tf32"` declares that products may round their operands so, and "float32-steps" that a
    16-bit op takes all its steps in float32. "split-k", "float16-accumulation" and "fast-convolution"
    declare those shortcuts of GPU libraries.

    Raises `AssertionError`, which explains the divergence; `NotJudged` if a plainly wrong result could
    have passed too; or another `ValueError` if the call itself is wrong.
    """
    __tracebackhide__ = True
    with _our_packages():
        from conformance.kernels.assert_conforms import reply

        found = reply(op, actual, inputs, named)
    _raise_unless_right(found)


def check_kernel(
    kernel: Callable[..., Any],
    formula: Callable[..., Any],
    *examples: Any,
    axes: Sequence[str | None] | Mapping[str, str | None] | str | None = None,
    seed: int = 0,
    precision: str | None = None,
    kwargs: Mapping[str, Any] | None = None,
    sizes: Mapping[str, Iterable[int] | int] | None = None,
    draw: Mapping[Any, Callable[..., Any]] | None = None,
    layouts: Iterable[str] | Mapping[Any, Iterable[str]] | None = None,
    backward: bool | None = None,
    cases: int | None = None,
    out: _Argument | Sequence[_Argument] | None = None,
    scratch: _Argument | Sequence[_Argument] | None = None,
    cotangents: Any = None,
    finite: bool = False,
) -> "KernelRecord":
    """Holds `kernel` to `formula` on the examples, and on hard inputs that are generated around them.

    Both also get `kwargs`. Arguments that the formula writes to are compared too. The kernel declines
    an input by raising `NotImplementedError`. `cases` is the number of inputs to try.

    `axes` names each example's axes, as in `("m k", "k n")`. Named axes vary, and those of one name
    vary together; `_` or a number keeps a size. `sizes` gives the lengths that an axis may take, as in
    `{"k": range(16, 4097, 16)}`, and `layouts` the memory layouts, as in `"contiguous"`. A kernel that
    is `finite` meets no generated NaN or infinity.

    An argument is named by its position or its name. `draw` gives it a `function(lengths, generator)`
    that makes it; the generator serves as PyTorch's and as numpy's. One that is `out` is poisoned
    before each call, and in one that is `scratch` the kernel may leave anything.

    Gradients are checked if an example requires one, or as `backward` says. `cotangents` are examples
    of theirs, one for each result.

    Returns a record of what was tried, with the numbers of inputs that were `judged`, `declined` and
    too `weak` to count. Raises `AssertionError` with the smallest input found; `NotJudged` if too
    little could be checked; or another `ValueError` if the call itself is wrong.
    """
    named = dict(locals())
    __tracebackhide__ = True
    with _our_packages():
        from conformance.kernels.check_kernel import reply

        found, record = reply(kernel, formula, examples, named)
    _raise_unless_right(found)
    return record


def check_model(
    model: Any,
    inputs: Any = None,
    *,
    backend: _Path | Sequence[_Path] | None = None,
    against: Any = None,
    dynamic_shapes: Any = None,
    budget: float | None = None,
    shape: Mapping[str, int | Sequence[int]] | str | Sequence[str] | None = None,
    accept_unjudged: str | Sequence[str] | None = None,
    dtype: str | Sequence[str] | None = None,
    opset: int | str | Sequence[int] | None = None,
    provider: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    profile: str | None = None,
    examples: int | None = None,
    seed: int | None = None,
    case_timeout: float | None = None,
    memory_limit: float | None = None,
    no_cache: bool = False,
    ledger: _Path | Sequence[_Path] | None = None,
    no_ledger: bool = False,
    out: _Path | None = None,
    junitxml: _Path | None = None,
) -> "ModelCheck":
    """Does what `opconform check` does, and takes its options as keywords.

    `model` is the path of an ONNX file, an `onnx.ModelProto`, "file.py:build" or a `torch.nn.Module`.
    `inputs` is a dict of arrays or a path, or a module's example, or a list of several. An ONNX model's
    are generated if there are none. `against` is the ONNX model that it was converted from.
    `dynamic_shapes` are a module's, as `torch.export` takes them. A report is written only to `out`.

    Returns the check's record. Raises `AssertionError` with the verdict if the model is wrong, and
    `NotJudged` if not all of it could be checked: both have the record as `check`. Raises another
    `ValueError` if the call itself is wrong.
    """
    named = dict(locals())
    __tracebackhide__ = True
    with _our_packages():
        from conformance.cli.check_model import reply

        found, record = reply(model, inputs, named)
    _raise_unless_right(found, check=record)
    return record


def op(
    examples: Sequence[Any],
    axes: Sequence[str | None] | Mapping[str, str | None] | str | None = None,
    sizes: Mapping[str, Iterable[int] | int] | None = None,
) -> Callable[[_Function], _Function]:
    """Declares a formula as an op, for `opconform run --op FILE.py`. The function stays as it is.

    `examples` has a value for each argument, and `axes` and `sizes` are as for `check_kernel`.
    """
    if callable(examples):
        raise ValueError("write @opconform.op(examples=(...)), with an example of each argument")
    given = tuple(examples) if isinstance(examples, tuple | list) else (examples,)
    # Kept by the declaring module, so that a formula which it only imports is not its op.
    declared = _sys._getframe(1).f_globals.setdefault("__opconform_ops__", [])

    def declare(function: _Function) -> _Function:
        if not (callable(function) and hasattr(function, "__name__")):
            raise ValueError(f"opconform.op takes a function, not {type(function).__name__}")
        declared.append((function, given, (axes, sizes)))
        return function

    return declare
