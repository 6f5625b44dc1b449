"""Checks a traced graph against what the engine assumes of every reference."""

import re
from collections.abc import Mapping
from itertools import product

import torch
from torch import fx
from torch.utils import _pytree as pytree

from openkernel.api.side_effects import OTHER_WAY
from openkernel.api.surroundings import convolutions_may_use_tf32
from openkernel.worker.errors import InputError
from openkernel.worker.strides import bytes_spanned

_CONVOLUTION = re.compile(r"aten\._?conv(olution|\dd|_t)")


def check_convolutions(module: fx.GraphModule) -> None:
    if convolutions_may_use_tf32():
        return
    for node in module.graph.nodes:
        if _CONVOLUTION.match(str(node.target)) and node.meta["val"].dtype == torch.float32:
            raise InputError(
                "TF32 is off for convolutions, and their kernels may use it\n"
                'Allow it, or use torch.compile(model, backend="openkernel"), which then leaves '
                "them to PyTorch."
            )


def check_overlaps(known: Mapping[fx.Node, tuple[str, torch.Tensor]]) -> None:
    """The reference gives each tensor its own memory, so a write must reach no other."""
    spans = {node: _span(tensor) for node, (_, tensor) in known.items()}
    for one, other in product(filter(_is_written, known), known):
        (start, end), (other_start, other_end) = spans[one], spans[other]
        if one is not other and start < other_end and other_start < end:
            raise InputError(
                f"forward writes to {known[one][0]}, which shares its memory with "
                f"{known[other][0]}\n{OTHER_WAY}"
            )


def _is_written(node: fx.Node) -> bool:
    for user in node.users:
        schema = getattr(user.target, "_schema", None)
        if schema and node in pytree.tree_leaves((user.args[:1], user.kwargs.get("out"))):
            if schema.is_mutable:
                return True
            if getattr(user.target, "is_view", False) and _is_written(user):
                return True
    return False


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    if not tensor.numel() or tensor.is_meta:
        return 0, 0
    return tensor.data_ptr(), tensor.data_ptr() + bytes_spanned(tensor)
