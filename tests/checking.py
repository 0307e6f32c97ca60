"""For tests that call a model check's worker functions in their own process."""

import sys

import torch

from conformance.model.recording.records import TorchModel


def model_writer(tmp_path, monkeypatch):
    """Gives a function that makes a model's file."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)

    def written(source):
        (file := tmp_path / f"{tmp_path.name}.py").write_text(f"import torch\n{source}")
        return TorchModel(str(file), "build", 0)

    return written
