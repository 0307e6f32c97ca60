"""The verdict on a whole compiled model."""

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import TorchModel
from reports.format.checks import Configuration


def checked(
    worker: ModelWorker, model: TorchModel, target: Target, start: Configuration
) -> Configuration:
    """On a backend that takes no ONNX models."""
    message = "this backend runs only the calls, not the whole model"
    return replace(start, message=message).lacking(message)
