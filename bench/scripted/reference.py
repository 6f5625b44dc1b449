"""A trimmed mean: each row's average without its lowest and highest values."""

import torch
from torch import nn

rows = 262144
columns = 64
trim = 8


class Model(nn.Module):
    def __init__(self, trim):
        super().__init__()
        self.trim = trim

    def forward(self, x):
        return x.sort(dim=1).values[:, self.trim : -self.trim].mean(dim=1)


def get_inputs():
    return [torch.randn(rows, columns)]


def get_init_inputs():
    return [trim]
