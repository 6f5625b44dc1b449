"""Decompositions that PyTorch lacks, or writes with operators that the compiler does not know."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from openkernel.worker.tracing.backward_rules import BACKWARD_RULES
from openkernel.worker.tracing.bags import BAG_OPERATORS, even_bags
from openkernel.worker.tracing.products import linear, matmul
from openkernel.worker.tracing.top_k import top_k

aten = torch.ops.aten
prims = torch.ops.prims
Rule = Callable[..., Any]


def _scaled(tensor: Tensor, factor: float) -> Tensor:
    return tensor if factor == 1 else tensor * factor


def _add_product(product: Rule) -> Rule:
    """PyTorch's rule widens fp16 operands to fp32 first, which would forbid fp16 tensor cores."""

    def rule(
        addend: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1
    ) -> Tensor:
        result = _scaled(product(left, right), alpha)
        return result if beta == 0 else result + _scaled(addend, beta)

    return rule


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The math path, with products in the operands' type and the softmax in at least fp32."""
    assert dropout_p == 0, "random operators are not decomposed"
    if enable_gqa:
        key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
        value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
    scores = (query @ key.mT).to(torch.promote_types(query.dtype, torch.float32))
    scores = scores * (query.shape[-1] ** -0.5 if scale is None else scale)
    # PyTorch adds a mask, so a key that is not finite reaches the rows that discard it too. Only
    # its fused causal kernels select, and it takes those for half types with four axes.
    if is_causal and query.element_size() == 2 and query.dim() == 4:
        scores = torch.where(_offsets_from_diagonal(scores) <= 0, scores, -math.inf)
    elif is_causal:
        scores = scores + _as_addend(_offsets_from_diagonal(scores) <= 0)
    if attn_mask is not None:
        scores = scores + _as_addend(attn_mask)
    weights: Tensor = aten._safe_softmax(scores, -1)
    return weights.to(query.dtype) @ value


def _as_addend(mask: Tensor) -> Tensor:
    return torch.where(mask, 0.0, -math.inf) if mask.dtype == torch.bool else mask


def _offsets_from_diagonal(matrix: Tensor) -> Tensor:
    rows, columns = (torch.arange(extent, device=matrix.device) for extent in matrix.shape[-2:])
    return columns - rows.unsqueeze(-1)


def _group_norm(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """PyTorch's rule broadcasts with `as_strided`, which hides the index arithmetic."""
    wide = torch.promote_types(x.dtype, torch.float32)
    groups = x.to(wide).reshape(x.shape[0], num_groups, -1)
    variance, mean = torch.var_mean(groups, -1, correction=0, keepdim=True)
    result = ((groups - mean) * torch.rsqrt(variance + eps)).reshape(x.shape)
    per_channel = [x.shape[1]] + [1] * (x.dim() - 2)
    if weight is not None:
        result = result * weight.to(wide).reshape(per_channel)
    if bias is not None:
        result = result + bias.to(wide).reshape(per_channel)
    return result.to(x.dtype)


def _embedding(weight: Tensor, indices: Tensor, *_for_gradients: object) -> Tensor:
    rows = indices.reshape(-1, 1).long().expand(-1, weight.shape[1])
    return weight.gather(0, rows).view(*indices.shape, weight.shape[1])


def _positions_along(tensor: Tensor, dim: int) -> Tensor:
    shape = [1] * tensor.dim()
    shape[dim] = tensor.shape[dim]
    return torch.arange(tensor.shape[dim], device=tensor.device).view(shape)


def _select_scatter(base: Tensor, source: Tensor, dim: int, index: int) -> Tensor:
    chosen = _positions_along(base, dim) == index % base.shape[dim]
    return torch.where(chosen, source.unsqueeze(dim).to(base.dtype), base)


def _slice_scatter(
    base: Tensor,
    source: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    replaced = range(base.shape[dim])[start:end:step]
    if len(replaced) in (0, base.shape[dim]):
        return (source.to(base.dtype) if replaced else base).clone()
    offsets = _positions_along(base, dim) - replaced.start
    places = (offsets // step).clamp(0, len(replaced) - 1)
    taken = source.gather(dim, places.expand(base.shape)).to(base.dtype)
    return torch.where(places * step == offsets, taken, base)


def _xlogy(x: Tensor | float, y: Tensor | float) -> Any:
    if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        return NotImplemented
    return torch.where((x == 0) & ~y.isnan(), 0.0, x * y.log())


def _reduction(reduce: Rule) -> Rule:
    def rule(tensor: Tensor, dims: Sequence[int], *, output_dtype: Any = None) -> Tensor:
        result: Tensor = reduce(tensor, list(dims)) if dims else tensor.clone()
        return result.to(output_dtype or tensor.dtype)

    return rule


def _product_over(tensor: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in sorted(dims, reverse=True):
        tensor = tensor.prod(dim)
    return tensor


def _divide(left: Tensor, right: Tensor) -> Tensor:
    exact = torch.result_type(left, right).is_floating_point
    return torch.div(left, right, rounding_mode=None if exact else "trunc")


_SAME_NAME_IN_ATEN = """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil clone cos cosh eq erf erfc exp exp2 expm1 floor fmod ge gt le log log10 log1p log2 lt
    maximum minimum mul ne neg pow reciprocal remainder round rsqrt sign sin sinh sqrt sub tan tanh
    trunc where
"""

RULES: dict[Any, Rule] = {
    **BACKWARD_RULES,
    **dict.fromkeys(BAG_OPERATORS, even_bags),
    aten.topk.default: top_k,
    aten.linear.default: linear,
    aten.matmul.default: matmul,
    aten.addmm.default: _add_product(torch.mm),
    aten.baddbmm.default: _add_product(torch.bmm),
    aten.scaled_dot_product_attention.default: _attention,
    aten.group_norm.default: _group_norm,
    aten.embedding.default: _embedding,
    aten.select_scatter.default: _select_scatter,
    aten.rrelu.default: lambda x, low=1 / 8, high=1 / 3, *_: aten.leaky_relu(x, (low + high) / 2),
    aten.slice_scatter.default: _slice_scatter,
    aten.empty_like.default: torch.zeros_like,
    aten.xlogy.Tensor: _xlogy,
    **{getattr(prims, name).default: getattr(aten, name) for name in _SAME_NAME_IN_ATEN.split()},
    prims.div.default: _divide,
    prims.isfinite.default: lambda x: ~(x.isnan() | x.isinf()),
    prims.fill.default: torch.full_like,
    prims.sum.default: _reduction(torch.sum),
    prims.amax.default: _reduction(torch.amax),
    prims.amin.default: _reduction(torch.amin),
    prims.prod.default: _reduction(_product_over),
    prims.var.default: lambda x, dims, correction=1: torch.var(x, dims, correction=correction),
    prims.view_of.default: aten.alias,
    prims.reshape.default: torch.reshape,
    prims.squeeze.default: lambda x, dims: x.squeeze(tuple(dims)),
    prims.transpose.default: torch.permute,
    prims.rev.default: torch.flip,
    prims.collapse.default: torch.flatten,
    prims.collapse_view.default: torch.flatten,
    prims.split_dim.default: lambda x, dim, outer: x.unflatten(dim, (outer, -1)),
}
