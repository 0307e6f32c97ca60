"""A small recommender whose loss does not survive export, and the same model with the workaround.

opconform check examples/recommender.py:build
opconform check examples/recommender.py:build_safe
"""

import torch
import torch.nn.functional as F


class Recommender(torch.nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.history = torch.nn.EmbeddingBag(1000, 16, mode="sum")
        self.head = torch.nn.Sequential(
            torch.nn.Linear(20, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1)
        )
        self.loss = loss

    def forward(self, items, offsets, features, clicked):
        user = torch.cat([self.history(items, offsets), features], dim=1)
        logits = self.head(user).squeeze(1)
        return {"logits": logits, "loss": self.loss(logits, clicked)}


def example():
    return {
        "items": torch.randint(1000, (12,)),
        "offsets": torch.tensor([0, 3, 4, 9]),
        "features": torch.randn(4, 4),
        "clicked": torch.tensor([1.0, 0.0, 0.0, 1.0]),
    }


def build():
    return Recommender(torch.nn.BCEWithLogitsLoss()).eval(), example()


def softplus_bce(input, target):
    tail = F.softplus(-input.abs())
    return (target * (F.relu(-input) + tail) + (1 - target) * (F.relu(input) + tail)).mean()


def build_safe():
    return Recommender(softplus_bce).eval(), example()
