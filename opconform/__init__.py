"""Numeric conformance of PyTorch, onnxruntime and TVM against references with derived bounds."""

from collections.abc import Callable, Sequence
from typing import Any

from opconform._packages import our_packages as _our_packages

__all__ = ["assert_conforms", "check_kernel"]


def assert_conforms(
    op: str | Callable[..., Any], actual: Any, /, *inputs: Any, **named: Any
) -> None:
    """Judges `actual`, a kernel's result, against the true answer and its derived error bound.

    `op` is a formula, a plain function of PyTorch tensors, which is called with `inputs` and `named`.
    Or it is a name in the catalogue, and they are the inputs and attributes of `reference.<op>`;
    `dtype=` then states the dtype under test. For several outputs, `actual` is a tuple.
    `precision="tf32"` declares that products may round their operands so.

    Raises `AssertionError`, which explains the divergence, or `ValueError` if the call itself is wrong.
    """
    __tracebackhide__ = True
    with _our_packages():
        from conformance.assertions.result import objection

        found = objection(op, actual, inputs, named)
    if found:
        raise AssertionError(found)


def check_kernel(
    kernel: Callable[..., Any],
    formula: Callable[..., Any],
    *examples: Any,
    axes: Sequence[str | None] | str | None = None,
    seed: int = 0,
    precision: str | None = None,
) -> None:
    """Holds `kernel` to `formula` on hard inputs that are generated around the examples.

    `axes` names each example's axes, as in `("m k", "k n")`. Named axes vary, and those of one name
    vary together.

    Raises `AssertionError` with the smallest input found, or `ValueError` if the call itself is wrong.
    """
    __tracebackhide__ = True
    with _our_packages():
        from conformance.assertions.kernel import objection

        found = objection(kernel, formula, examples, axes, seed, precision)
    if found:
        raise AssertionError(found)
