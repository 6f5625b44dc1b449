"""What the tests of rewritten graphs share."""

import torch
from generated_harness import assert_matches
from torch.utils import _pytree as pytree


def rules_of(result):
    return [rewrite.split(" at ")[0] for rewrite in result.first.plan["rewrites"]]


def operators_of(result):
    return [op.removeprefix("aten.") for g in result.first.plan["groups"] for op in g["operators"]]


def close_enough(actual, expected):
    # On a GPU, convolutions on either side may round their operands to TF32.
    margin = 5e-3 if torch.cuda.is_available() else 2e-5
    torch.testing.assert_close(actual, expected, rtol=margin, atol=margin, equal_nan=True)


def hides_nothing(actual, expected):
    """Equal, but that NaN may stand where PyTorch has an infinity."""
    for got, wanted in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
        assert_matches(got, torch.where(wanted.isinf() & got.isnan(), got, wanted))
