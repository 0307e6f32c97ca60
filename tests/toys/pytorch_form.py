import torch


def masked_times(input, mask, count):
    return torch.where(mask, input * count, 0), count > 1
