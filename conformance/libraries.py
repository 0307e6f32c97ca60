"""The libraries whose versions make a stack."""

from conformance.backends import distribution, version

_MODULES = (
    *("torch", "torchvision", "onnx", "onnxscript", "onnxruntime", "tvm"),
    *("numpy", "ml_dtypes", "hypothesis"),
)
NAMES = tuple(map(distribution, _MODULES))


def versions() -> dict[str, str]:
    """Of those that are installed, by the name of the distribution."""
    return {distribution(name): found for name in _MODULES if (found := version(name))}
