"""onnxscript's optimiser, which `torch.onnx.export` runs by default.

It has no switches, so its rules, its constant folder's evaluators and its passes are wrapped for
the length of one call. The first two are private: a release that moves them loses their names.
"""

import contextlib
import functools
import sys
from typing import Any

import onnx
from onnxscript import ir, optimizer, rewriter

from conformance.backends.onnx.switches import Switches, broad_last, replaced
from conformance.backends.program import Blueprint

_FOLDER = sys.modules.get("onnxscript.optimizer._constant_folding")
_REGISTRY = getattr(_FOLDER, "registry", None)
_REFERENCE = getattr(_FOLDER, "_reference_evaluator", None)
_EVALUATED = "FoldConstantsPass.ReferenceEvaluator"
_BROAD = (
    "NormalizePadFormatConv",
    "NormalizePadFormatConvInteger",
    "Flatten2Reshape",
    "FoldConstantsPass.identity",
    _EVALUATED,
    "RewritePass",
    "FoldConstantsPass",
)


def transform(blueprint: Blueprint, model: bytes) -> bytes:
    if not blueprint.switched_off:
        return _optimised(model)
    with _wrapped(Switches(blueprint.switched_off)):
        return _optimised(model)


def fired(blueprint: Blueprint, model: bytes) -> list[str]:
    with _wrapped(switches := Switches()), contextlib.suppress(Exception):
        _optimised(model)
    return switches.in_order(rewrites())


@functools.cache
def rewrites() -> list[str]:
    evaluators = [_evaluator_name(each.function) for each in _evaluators()]
    names = [*_rules().values(), *evaluators, *[_EVALUATED] * bool(_REFERENCE), *_passes()]
    return broad_last([*dict.fromkeys(names)], _BROAD)


def _optimised(model: bytes) -> bytes:
    return optimizer.optimize(onnx.load_from_string(model)).SerializeToString()


@functools.cache
def _rules() -> dict[Any, str]:
    """One without a name goes by its variable's. Its commuted copies share its replacement."""
    variables = {
        value._replacement_pattern: variable
        for name, module in [*sys.modules.items()]
        if name.startswith("onnxscript.rewriter.") and "._" in name
        for variable, value in vars(module).items()
        if isinstance(value, rewriter.pattern.RewriteRule)
    }
    rules = getattr(rewriter, "_DEFAULT_REWRITE_RULES", ())
    return {rule: rule.name or variables.get(rule._replacement_pattern, "") for rule in rules}


def _evaluators() -> list[Any]:
    return [each for of_op in getattr(_REGISTRY, "op_evaluators", {}).values() for each in of_op]


def _evaluator_name(function: Any) -> str:
    return f"FoldConstantsPass.{function.__name__}"


def _passes() -> list[str]:
    """Those that it calls for an empty model."""
    called, original = [], ir.passes.PassBase.__call__

    def call(self: Any, given: Any, /) -> Any:
        called.append(self)
        return original(self, given)

    with replaced(ir.passes.PassBase, "__call__", call):
        _optimised(onnx.helper.make_model(onnx.GraphProto()).SerializeToString())
    return [type(each).__name__ for each in called if not isinstance(each, ir.passes.Sequential)]


def _wrapped(switches: Switches) -> contextlib.ExitStack:
    return switches.wrapping(
        [
            (rewriter.pattern.RewriteRule, "try_rewrite", _rule),
            *((each, "function", _evaluator) for each in _evaluators()),
            *[(_REFERENCE, "evaluate", _reference)] * bool(_REFERENCE),
            (ir.passes.PassBase, "__call__", _pass),
        ]
    )


def _rule(original: Any, switches: Switches) -> Any:
    names = _rules()

    def try_rewrite(rule: Any, *args: Any, **keywords: Any) -> Any:
        name = names.get(rule, "")
        if name in switches.off:
            return None
        with switches.noting_errors(name):
            found = original(rule, *args, **keywords)
        switches.note(name, found is not None)
        return found

    return try_rewrite


def _evaluator(original: Any, switches: Switches) -> Any:
    name = _evaluator_name(original)

    @functools.wraps(original)
    def evaluate(node: Any, op: Any, state: Any) -> Any:
        if name in switches.off:
            return None
        with switches.noting_errors(name):
            found = original(node, op, state)
        # Some only record what they know of the output, for the nodes that follow.
        switches.note(name, found is not None or state.get_sym_value(node.outputs[0]) is not None)
        return found

    return evaluate


def _reference(original: Any, switches: Switches) -> Any:
    def evaluate(*args: Any, **keywords: Any) -> Any:
        found = None if _EVALUATED in switches.off else original(*args, **keywords)
        switches.note(_EVALUATED, found is not None)
        return found

    return evaluate


def _pass(original: Any, switches: Switches) -> Any:
    def call(self: Any, given: Any, /) -> Any:
        name = type(self).__name__
        if name in switches.off:
            return ir.passes.PassResult(getattr(given, "model", given), False)
        with switches.noting_errors(name):
            found = original(self, given)
        switches.note(name, found.modified)
        return found

    return call
