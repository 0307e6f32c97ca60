"""Numeric conformance of PyTorch, onnxruntime and TVM against references with derived bounds."""

from typing import Any

from opconform._packages import our_packages as _our_packages

__all__ = ["assert_conforms"]


def assert_conforms(op: str, actual: Any, /, *inputs: Any, **named: Any) -> None:
    """Judges `actual`, a kernel's result, against the op's reference and its error bound.

    The inputs and attributes are those of `reference.<op>`: numpy arrays or CPU tensors, by position
    or by name. The dtype under test is that of the real inputs; give `dtype=` if they are all lists.
    For an op with several outputs, `actual` is a tuple.

    Raises `AssertionError`, which explains the divergence, or `ValueError` if the call itself is wrong.
    """
    __tracebackhide__ = True
    with _our_packages():
        from conformance.assertions.result import objection

        found = objection(op, actual, inputs, named)
    if found:
        raise AssertionError(found)
