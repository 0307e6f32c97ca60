"""Says which component a new divergence points to, from the other backends' answers to its input."""

from collections.abc import Mapping

from conformance.program import Target
from reports.results import Status

_RUNTIMES = {"ort": "onnxruntime", "relax": "TVM"}
_SOURCES = {
    "dynamo": "the dynamo exporter",
    "torchscript": "the TorchScript exporter",
    "graph": "the meaning of the ONNX node",
}


def blame(target: Target, statuses: Mapping[Target, Status]) -> str:
    """A runtime is blamed only if another ran the same graph correctly."""
    backend = target.backend
    ran = {
        t: status in ("fail", "known") for t, status in statuses.items() if status != "unsupported"
    }
    eager = [wrong for t, wrong in ran.items() if t.backend.runtime == "eager"]
    if backend.runtime == "eager":
        return "PyTorch"
    if backend.runtime == "te":
        return "TVM, or the kernel written in it"
    if backend.runtime == "exported":
        if eager == [False]:
            return "torch.export or TVM's importer for it, since eager is right"
        return "PyTorch, since eager is wrong too" if eager else "undetermined: eager did not run"
    if backend.source is None:
        return backend.name
    others = {
        _RUNTIMES.get(t.backend.runtime, t.backend.name): wrong
        for t, wrong in ran.items()
        if t != target and (t.backend.source, t.opset) == (backend.source, target.opset)
    }
    if right := [name for name, wrong in others.items() if not wrong]:
        runtime = _RUNTIMES.get(backend.runtime, backend.name)
        return f"{runtime}, since {right[0]} runs the same graph correctly"
    if not others:
        hint = "; add --backend ort for one" if backend.module else ""
        return f"undetermined: no second runtime ran this graph{hint}"
    if backend.source != "graph" and eager == [True]:
        return "PyTorch, since eager is wrong too"
    return f"{_SOURCES[backend.source]}, since the graph is wrong under {' and '.join(others)} too"
