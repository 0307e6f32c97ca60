"""ONNX's optimisers. They take a rate, a step, all the tensors, then all their gradients, and so on."""

from collections.abc import Callable

from conformance.frontends.onnx.domains import with_defaults
from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Tracked, domain
from reference.numerics.named import read
from reference.uncatalogued import optimizers


def _optimizer(update: Callable[..., tuple[Tracked, ...]], kinds: int) -> Rule:
    def rule(node: Node) -> tuple[Tracked, ...]:
        rate, step, *tensors = node.inputs
        count, left = divmod(len(tensors), kinds)
        domain.require(count and not left, f"it takes {kinds} inputs for each tensor")
        domain.one_of("mode", node.attrs.get("mode", "standard"), "standard", "nesterov")
        found = [
            update(read(x.p, "rate", rate), step.item(), *tensors[at::count], **node.attrs)
            for at, x in enumerate(tensors[:count])
        ]
        return tuple(each for kind in zip(*found, strict=True) for each in kind)

    return rule


RULES = with_defaults(
    "ai.onnx.preview.training",
    {
        "Momentum": _optimizer(optimizers.momentum, 3),
        "Adagrad": _optimizer(optimizers.adagrad, 3),
        "Adam": _optimizer(optimizers.adam, 4),
    },
)
