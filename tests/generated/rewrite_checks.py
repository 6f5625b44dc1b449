"""What the tests of rewritten graphs share."""

import torch
from generated_harness import ON_GPU
from torch.utils import _pytree as pytree


def rules_of(result):
    return [rewrite.split(" at ")[0] for rewrite in result.first.plan["rewrites"]]


def operators_of(result):
    return [op.removeprefix("aten.") for g in result.first.plan["groups"] for op in g["operators"]]


def close_in_tf32(actual, expected):
    """For a convolution's kernel, which rounds its operands. A misplaced tap is far larger."""
    torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-2, equal_nan=True)


def close_enough(actual, expected):
    """For convolutions that PyTorch runs: on a CPU in fp32, so that only the identity is tested."""
    if ON_GPU:
        return close_in_tf32(actual, expected)
    return torch.testing.assert_close(actual, expected, rtol=2e-5, atol=2e-5, equal_nan=True)


def hides_nothing(actual, expected):
    """Equal, but that NaN may stand where PyTorch has an infinity."""
    for got, wanted in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        close_enough(got, torch.where(wanted.isinf() & got.isnan(), got, wanted))
