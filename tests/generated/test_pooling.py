"""Pooling against PyTorch, under random schedules."""

import pytest
import torch

SHAPES = {1: "(2, 3, 29)", 2: "(2, 3, 13, 11)", 3: "(2, 7, 9, 8)"}


def drawn(rank):
    return {"x": f"torch.randn{SHAPES[rank]}"}


@pytest.mark.parametrize(
    ("rank", "call"),
    [
        (1, "max_pool1d(x, 4, 1, 2, 3)"),
        (1, "max_pool1d(x, 3, ceil_mode=True)"),
        (2, "max_pool2d(x, 2)"),
        (2, "max_pool2d(x, 4, 1, 1)"),
        (2, "max_pool2d(x, (3, 2), (2, 3), 1, (2, 1), ceil_mode=True)"),
        (3, "max_pool3d(x, 3, 2, 1, 2)"),
        (1, "avg_pool1d(x, 8, 1, 4)"),
        (1, "avg_pool1d(x, 4, 3, 2, ceil_mode=True)"),
        (2, "avg_pool2d(x, 5)"),
        (2, "avg_pool2d(x, 3, 2, 1, count_include_pad=False)"),
        (2, "avg_pool2d(x, (4, 3), 3, (2, 0), ceil_mode=True, count_include_pad=False)"),
        (2, "avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5)"),
        (3, "avg_pool3d(x, 3, 2, 1, ceil_mode=True)"),
        (1, "adaptive_avg_pool1d(x, 6)"),
        (2, "adaptive_avg_pool2d(x, 1)"),
        (2, "adaptive_avg_pool2d(x, (5, 17))"),
        (3, "adaptive_avg_pool3d(x, (2, 6, 4))"),
        (1, "adaptive_max_pool1d(x, 7)"),
        (2, "adaptive_max_pool2d(x, (4, None))"),
        (3, "adaptive_max_pool3d(x, 3)"),
    ],
)
def test_a_pool_and_its_neighbours_are_one_kernel(compiled, rank, call):
    result = compiled(f"x = x.tanh() - 1\nF.{call}.sin()", drawn(rank), random_plans=4).check()
    assert result.first.families == ["reduction"]


@pytest.mark.parametrize(
    ("rank", "call"),
    [
        (1, "max_pool1d(x, 4, 2, 2, 2, return_indices=True)"),
        (2, "max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True)"),
        (3, "max_pool3d(x, 2, 2, 1, return_indices=True)"),
        (2, "adaptive_max_pool2d(x, (5, 4), return_indices=True)"),
    ],
)
def test_indices_among_ties_infinities_and_nan(compiled, rank, call):
    forward = f"x = torch.where(x > 1.2, nan, torch.where(x < 0.3, -inf, x.round()))\nF.{call}"
    result = compiled(forward, drawn(rank)).check()
    assert result.first.families == ["reduction"]
    result.first.compile_for(90)


def test_unused_indices_are_not_computed(compiled):
    call = "F.max_pool2d(x, 3, 2, 1, return_indices=True)"
    assert "position_" in compiled(call, drawn(2), random_plans=0).first.source
    assert "position_" not in compiled(call + "[0]", drawn(2), random_plans=0).first.source


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_types_and_channels_last(compiled, dtype):
    x = f"torch.randn{SHAPES[2]}.to(torch.{dtype}, memory_format=torch.channels_last)"
    result = compiled("(F.max_pool2d(x, 3, 1, 1), F.avg_pool2d(x, 3, 2, 1))", {"x": x}).check()
    assert "pytorch" not in result.first.families
    result.first.compile_for(90)


@pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch pools integers only on the CPU")
def test_integers(compiled):
    x = {"x": f"torch.randint(-90, 20, {SHAPES[2]})"}
    result = compiled("(F.max_pool2d(x, 3, 1, 1), F.avg_pool2d(x, 3, 2, 1))", x).check()
    assert "pytorch" not in result.first.families
