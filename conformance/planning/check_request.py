"""What a model check is asked, by the command or from Python, beside the shared options."""

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.errors import UsageError
from conformance.planning.options import PATH


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    """`model` and `against` are names of files, or are in memory, and so is each set of `inputs`."""

    model: Any
    inputs: Sequence[Any] = ()
    against: Any = None
    budget: str | None = None
    shape: Sequence[str] = ()
    accept_unjudged: Sequence[str] = ()
    dynamic_shapes: Any = None
    junitxml: str | None = None

    @property
    def is_onnx(self) -> bool:
        if not isinstance(self.model, str):
            return _is_proto(self.model)
        is_file = os.path.isfile(PATH(self.model)) and not self.model.endswith(".py")
        return is_file or self.model.lower().endswith(".onnx")

    @property
    def is_live(self) -> bool:
        return is_instance(self.model, "torch.nn", "Module")

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    @property
    def trusted(self) -> list[str]:
        return [word for kinds in self.accept_unjudged for word in kinds.split(",")]

    @property
    def allowed_error(self) -> float | None:
        if self.budget is None:
            return None
        with contextlib.suppress(ValueError):
            if 0 < float(self.budget) < math.inf:
                return float(self.budget)
        raise UsageError(
            f"--budget takes a relative error above 0, such as 0.05, not {self.budget!r}"
        )

    @property
    def command(self) -> str:
        """The start of one that does the same. What was in memory is named in angle brackets."""
        named = {"--against": [self.against], "--budget": [self.budget], "--inputs": self.inputs}
        named |= {"--shape": self.shape, "--accept-unjudged": self.accept_unjudged}
        pairs = [(flag, each) for flag in named for each in named[flag] if each is not None]
        words = [self.model, *(word for pair in pairs for word in pair)]
        texts = (each if isinstance(each, str) else f"<{type(each).__name__}>" for each in words)
        return shlex.join(["opconform", "check", *texts])

    def validate(self) -> None:
        """Raises `UsageError` where its parts do not go together."""
        if not (isinstance(self.model, str) or self.is_onnx or self.is_live):
            wanted = "a path, an onnx.ModelProto or a torch.nn.Module"
            raise UsageError(f"the model must be {wanted}, not {self.name}")
        if not (self.against is None or isinstance(self.against, str) or _is_proto(self.against)):
            kind = type(self.against).__name__
            raise UsageError(f"against must be a path or an onnx.ModelProto, not {kind}")
        if self.is_live and self.shape:
            raise UsageError("shape is for an ONNX model. Give a module dynamic_shapes")
        if not (self.is_onnx or self.is_live) and (self.inputs or self.shape):
            raise UsageError(
                "--inputs and --shape are for an ONNX file. FUNC() returns its own example"
            )
        if self.dynamic_shapes is not None and not self.is_live:
            own = "An ONNX model declares its own, and FUNC() returns them as a third item"
            raise UsageError(f"dynamic_shapes is for a torch.nn.Module. {own}")
        if self.against is not None and not self.is_onnx:
            raise UsageError("--against compares two ONNX files. Export the model first")
        if self.allowed_error is not None and self.against is None:
            raise UsageError("--budget is for a comparison. Name the original with --against")
        if self.inputs and self.shape:
            raise UsageError(
                "--shape is for generated inputs, and --inputs gives their shapes itself"
            )


def is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the library: whoever has made such a value has done that."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_proto(value: Any) -> bool:
    return is_instance(value, "onnx", "ModelProto")
