"""onnxsim, with its default settings. Most of its passes are onnxoptimizer's."""

import functools
import os
import re
from collections.abc import Collection

import onnx
import onnxsim
from onnxsim import onnxsim_cpp2py_export as native

from conformance.backends.onnx.switches import broad_last, logged_by, that_matter
from conformance.backends.program import Blueprint

_FOLDING, _INFERENCE = "constant_folding", "shape_inference"  # Each has an option of its own.
# How its default set differs from the list that it offers:
_ADDED = ("fuse_matmul_add_bias_into_gemm_batched", _FOLDING, _INFERENCE)
_LEFT_OUT = ("nop", "eliminate_shape_gather", "extract_constant_to_initializer")
_PROFILE = "ONNXSIM_PROFILE_PASS_PHASES"
# A row has the time and the count of tries, then those of matches, and then the whole time.
_IDLE = re.compile(r"^([a-z_]+) +[\d.]+ +\d+ +[\d.]+ +0 +[\d.]+$", re.MULTILINE)
# Without these, many passes do nothing or never settle. So they are suspects in every graph.
_GROUND = ("eliminate_deadend", "eliminate_unused_initializer", _INFERENCE)
_BROAD = (
    "eliminate_common_subexpression",
    "eliminate_duplicate_initializer",
    "eliminate_identity",
    _FOLDING,
    *_GROUND,
)


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    return _simplified(model, blueprint.switched_off).SerializeToString()


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    idle = _idle(model)

    def graph_without(off: set[str]) -> bytes | None:
        """The rest of the model records the options."""
        try:
            return _simplified(model, off | idle).graph.SerializeToString()
        except Exception:
            return None

    suspects = [name for name in rewrites() if name not in (*idle, *_GROUND)]
    return [*that_matter(suspects, graph_without), *_GROUND]


@functools.cache
def rewrites() -> list[str]:
    native._list_other_optimizers()  # It registers onnxsim's own passes.
    names = [name for name in native._list_optimizers() if name not in _LEFT_OUT]
    return broad_last([*names, *_ADDED], _BROAD)


def _idle(model: bytes) -> set[str]:
    """The passes that its profile shows to have matched no node, which need no trial."""
    os.environ[_PROFILE] = "1"
    try:
        return set(_IDLE.findall(logged_by(lambda: _simplified(model, ()))))
    finally:
        del os.environ[_PROFILE]


def _simplified(model: bytes, off: Collection[str]) -> onnx.ModelProto:
    _import_schemas()
    found, _ = onnxsim.simplify(
        onnx.load_from_string(model),
        skipped_optimizers=[*off],
        skip_constant_folding=_FOLDING in off,
        skip_shape_inference=_INFERENCE in off,
        import_custom_schemas=False,
    )
    return found


# By default it does so in each call, which takes ten times as long as the rest.
_import_schemas = functools.cache(onnxsim.import_onnx_schemas)
