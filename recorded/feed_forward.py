"""A transformer's feed-forward block: a norm, two fp32 matmuls and the residual."""

import torch
from torch import nn

tokens = 8192
width = 1024


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


def get_inputs():
    return [torch.randn(tokens, width)]


def get_init_inputs():
    return [width]
