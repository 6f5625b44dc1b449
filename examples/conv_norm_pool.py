"""A convolutional block: the norm's statistics come out of the convolution's own kernel."""

import torch
import torch.nn.functional as F
from torch import nn

batch = 64
features = 8
channels = 48
side = 112


class Model(nn.Module):
    def __init__(self, features, channels):
        super().__init__()
        self.conv = nn.Conv2d(features, channels, 3, padding=1)
        self.norm = nn.GroupNorm(4, channels)

    def forward(self, x):
        return F.max_pool2d(F.silu(self.norm(self.conv(x))), 2)


def get_inputs():
    return [torch.randn(batch, features, side, side)]


def get_init_inputs():
    return [features, channels]
