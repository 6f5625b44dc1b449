"""Padding, concatenation and indexing by tensors, as loads of whatever uses them."""

import pytest

INPUTS = {
    "x": "torch.randn(2, 5, 7, 9)",
    "y": "torch.randn(2, 3, 9, 7).transpose(2, 3)",
    "i": "torch.randint(-5, 5, (4, 3))",
    "j": "torch.randint(0, 7, (3,), dtype=torch.int32)",
}
LOADS = [
    "F.pad(x, (1, 2, 0, 3), value=-1.5)",
    "F.pad(x.exp(), (-2, 3, 1, -1, 0, 0, 1, 0))",
    "F.pad(F.pad(x, (1, 1), value=2.0).flatten(2), (3, 0))",
    "F.pad(x[:, :, :1].expand(2, 5, 4, 9) + y[0, 0, 0, 0], (0, 0, 2, 1))",
    "F.pad(x, (3, 8, 2, 0), mode='reflect')",
    "F.pad(x, (1, -2, 4, 9, 1, 1), mode='replicate')",
    "F.pad(x, (2, 9, 1, 3), mode='circular')",
    "F.pad(i[None], (2, 1), mode='replicate')",
    "torch.cat([x, y.sin(), x[:, :1]], 1)",
    "torch.cat([i, i > 0, x[0, 0, :4]], -1)",
    "torch.cat([x, y], 1)[:, 5:]",
    "torch.cat([-x[..., 4:], x[..., :4]], -1) * x",
    "torch.stack([x[:, :3], y], 2)",
    "torch.stack([x[0, 0, 0, 0], y[1, 1, 1, 1]])",
    "x.roll((2, -1), (1, 3))",
    "x.narrow(2, 1, 4)",
    "x.index_select(2, j)",
    "F.embedding(i.abs(), x[0, 0])",
    "F.pad(F.embedding(i.abs(), x[0, 0]), (0, 1, 1, 1))",
    "x[:, i]",
    "x[:, i, j]",
    "x[:, i, :, j]",
    "y[j % 2, :, i]",
    "x.take_along_dim(i.abs().view(1, 1, 1, 12), 3)",
]


@pytest.mark.parametrize("load", LOADS)
def test_it_costs_no_kernel(compiled, load):
    result = compiled(f"({load}) + 1", INPUTS, random_plans=1).check()
    assert result.first.families == ["pointwise"]
    if LOADS.index(load) % 3 == 0:
        result.first.compile_for(90)


@pytest.mark.parametrize("load", [LOADS[0], LOADS[4], LOADS[8], LOADS[20]])
def test_it_feeds_reductions_and_matmuls(compiled, load):
    forward = f"v = {load}\n(v.softmax(1), v.cumsum(-1), F.max_pool2d(v, 2), v @ v.mT)"
    assert "pytorch" not in compiled(forward, INPUTS).check().first.families


def test_padding_after_a_reduction_reads_its_result(compiled):
    forward = "(F.pad(x.softmax(3), (1, -1)), torch.cat([x.sum(1), y.amax(1)]))"
    assert "pytorch" not in compiled(forward, INPUTS).check().first.families


def test_an_index_out_of_range_gives_nan(compiled):
    result = compiled("x[:, i, j]", INPUTS, random_plans=0)
    x, y, i, j = result.problem.draw_inputs(2)
    i[0, 0], j[1] = -6, 7
    got = result.call(result.models(result.first)[1], [x, y, i, j])[0]
    wrong = got.isnan().all(3).all(0)
    assert wrong.tolist() == [[True, True, False]] + [[False, True, False]] * 3


def test_what_a_kernel_cannot_index_says_why(compiled):
    groups = compiled("i[j % 4] + 1", INPUTS, random_plans=0).check().first.plan["groups"]
    assert [group["reason"] for group in groups if group["family"] == "pytorch"] == [
        "indexing into integers has no kernel"
    ]


BAGS = {"table": "torch.randn(11, 8)", "i": "torch.randint(11, (6, 5))", "w": "torch.rand(6, 5)"}


@pytest.mark.parametrize("options", ["", "mode='sum'", "mode='sum', per_sample_weights=w"])
def test_bags_of_one_size_are_a_reduction(compiled, options):
    result = compiled(f"F.embedding_bag(i, table, {options})", BAGS).check()
    assert result.first.families == ["reduction"]


@pytest.mark.parametrize(
    "arguments",
    [
        "i, table, mode='max'",
        "i, table, padding_idx=3",
        "i.flatten(), table, i[0].cumsum(0).clamp(max=30) * (torch.arange(5, device=i.device) > 0)",
        "i.flatten(), table, torch.arange(0, 30, 4, device=i.device)",
        "i.flatten(), table, torch.arange(0, 25, 5, device=i.device)",
        "i.flatten(), table, torch.arange(0, 31, 5, device=i.device), include_last_offset=True",
    ],
)
def test_other_bags_stay_pytorchs(compiled, arguments):
    result = compiled(f"F.embedding_bag({arguments})", BAGS, random_plans=0).check()
    assert result.first.plan["groups"][-1]["operators"] == ["aten.embedding_bag"]
