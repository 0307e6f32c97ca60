"""For tests that call a model check's worker functions in their own process."""

import sys

import torch

from conformance.model.recording.records import TorchModel

HEADS = """
import torch, torchvision
import torch.nn.functional as F

class Heads(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.align = torchvision.ops.RoIAlign(2, 1.0, 2, aligned=True)

    def forward(self, image, rois, target, scale):
        pooled = self.align(image.mul_(scale), rois).mean((1, 2, 3))
        kept = torchvision.ops.batched_nms(rois[:, 1:], pooled, rois[:, 0].long(), 0.5)
        soft = F.cross_entropy(pooled[None], target[None])
        return {"kept": [kept], "losses": (soft, F.kl_div(pooled, target, reduction="sum")), "none": None}

def build():
    rois = torch.tensor([[0.0, 0, 0, 3, 3], [1, 1, 1, 4, 2]])
    return Heads(), (torch.randn(2, 3, 5, 5), rois, torch.tensor([0.25, 0.75]), 2)
"""


def model_writer(tmp_path, monkeypatch):
    """Gives a function that makes a model's file."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)

    def written(source):
        (file := tmp_path / f"{tmp_path.name}.py").write_text(f"import torch\n{source}")
        return TorchModel(str(file), "build", 0)

    return written
