"""A model whose loss does not survive export."""

import torch


class Loss(torch.nn.Module):
    def forward(self, logits, clicked):
        return torch.nn.functional.binary_cross_entropy_with_logits(logits.relu(), clicked)


def build():
    return Loss().eval(), (torch.tensor([0.5, 20.0]), torch.tensor([1.0, 0.0]))
