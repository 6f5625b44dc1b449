"""`embedding_bag` over a matrix of indices, whose bags have one size: a sum of looked-up rows."""

from typing import Any, cast

import torch
from torch import Tensor, fx

from openkernel.worker.tracing.nodes import results_read

aten = torch.ops.aten
BAG_OPERATORS = (aten.embedding_bag.default, aten.embedding_bag.padding_idx)
_SUM, _MEAN = 0, 1


def has_even_bags(node: fx.Node) -> bool:
    """PyTorch flattens the matrix and makes its offsets with `arange`."""
    indices, offsets = node.args[1:3]
    if not (isinstance(indices, fx.Node) and isinstance(offsets, fx.Node)):
        return False
    if offsets.target is not aten.arange.start_step or any(results_read(node)[1:]):
        return False
    if len(offsets.args) < 3 or not all(isinstance(each, int) for each in offsets.args):
        return False
    start, end, step = cast(tuple[int, int, int], offsets.args)
    shape = indices.meta["val"].shape
    is_whole = len(shape) == 1 and isinstance(shape[0], int) and shape[0] == end
    return start == 0 and is_whole and len(offsets.meta["val"]) * step == end


def even_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Any:
    """Holds only where `has_even_bags`."""
    if mode not in (_SUM, _MEAN) or include_last_offset or padding_idx is not None:
        return NotImplemented
    rows = torch.embedding(weight, indices).to(torch.promote_types(weight.dtype, torch.float32))
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.unsqueeze(1)
    bags = rows.unflatten(0, (len(offsets), -1))
    return (bags.mean(1) if mode == _MEAN else bags.sum(1)).to(weight.dtype), None, None, None
