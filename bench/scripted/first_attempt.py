"""Model-written, and wrong on purpose: it sums one value too many."""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def trimmed_mean(x, y, rows, COLUMNS: tl.constexpr, TRIM: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column = tl.arange(0, COLUMNS)[None, :]
    values = tl.load(x + row[:, None] * COLUMNS + column, mask=row[:, None] < rows, other=0.0)
    is_nan = values != values  # PyTorch sorts these last
    ordered = tl.sort(tl.where(is_nan, float("inf"), values), dim=1)
    kept = (column >= TRIM) & (column <= COLUMNS - TRIM)
    mean = tl.sum(tl.where(kept, ordered, 0.0), axis=1) / (COLUMNS - 2 * TRIM)
    mean = tl.where(tl.sum(is_nan.to(tl.int32), axis=1) > TRIM, float("nan"), mean)
    tl.store(y + row, mean, mask=row < rows)


class ModelNew(nn.Module):
    def __init__(self, trim):
        super().__init__()
        self.trim = trim

    def forward(self, x):
        rows, columns = x.shape
        if columns & (columns - 1) or x.numel() >= 2**31 or x.dtype != torch.float32:
            raise ValueError("the kernel needs float32, 2^n columns and under 2^31 elements")
        y = x.new_empty(rows)
        grid = (triton.cdiv(rows, 16),)
        trimmed_mean[grid](x.contiguous(), y, rows, columns, self.trim, BLOCK=16, num_warps=4)
        return y
