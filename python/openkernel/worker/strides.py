"""Arithmetic on a strided layout."""

from collections.abc import Sequence

import torch


def elements_spanned(shape: Sequence[int], strides: Sequence[int]) -> int:
    """From its first element to its last, gaps included."""
    if 0 in shape:
        return 0
    return 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))


def bytes_spanned(tensor: torch.Tensor) -> int:
    return elements_spanned(tensor.shape, tensor.stride()) * tensor.element_size()
