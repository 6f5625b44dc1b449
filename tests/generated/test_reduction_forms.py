"""The unrolled, spread and meeting forms of a reduction, on rows of odd length."""

import functools

import pytest


@pytest.fixture
def compiled(compiled):
    return functools.partial(compiled, backend="triton")


def variants_with(result, text):
    chosen = [variant for variant in result.variants if text in variant.source]
    assert chosen, f"no random plan has {text}"
    return chosen


@pytest.mark.parametrize("form", ["ok_patience", "tl.maximum(tl.program_id(0)", "ok_folded"])
@pytest.mark.parametrize(
    ("forward", "init"),
    [
        ("torch.where(x > 2.5, -inf, x).flatten(2).softmax(2)", "pass"),
        ("(self.norm(x.half()), x.amax((0, 2, 3)))", "self.norm = nn.BatchNorm2d(4).half()"),
        ("self.norm(F.pad(x, (1, 1))).relu()", "self.norm = nn.GroupNorm(2, 4)"),
        ("x / x.norm()", "pass"),
    ],
)
def test_split_rows_are_finished_in_each_way(compiled, form, forward, init):
    result = compiled(forward, {"x": "1 + torch.randn(2, 4, 7, 9)"}, init, random_plans=60)
    result.variants = variants_with(result, form)[:2]
    result.check().variants[0].compile_for(90)


def test_a_meeting_ends_though_a_result_looks_like_one_that_is_awaited(compiled):
    x = "torch.tensor([[1] * 20 + [-1] * 9, [7] * 29], dtype=torch.int32).view(torch.float32)"
    result = compiled("x - x.amax(1, keepdim=True)", {"x": x}, random_plans=30)
    result.variants = variants_with(result, "ok_patience")[:2]
    result.check()


@pytest.mark.parametrize(
    "forward",
    [
        "(x.softmax(1), x.logsumexp(1), x.argmin(1), tuple(x.max(1)))",
        "(x.var(1), x.mean(1), x.prod(1), x.cumsum(1))",
    ],
)
def test_a_lane_takes_a_whole_short_row(compiled, forward):
    special = "x = torch.where(x > 2.2, nan, torch.where(x < -1.8, -inf, x.round()))\n"
    result = compiled(special + forward, {"x": "torch.randn(3, 5, 7, 9)"}, random_plans=20)
    result.variants = variants_with(result, "unroll=5")[:2]
    result.check().variants[0].compile_for(90)


def test_overlapping_windows_share_their_loads(compiled):
    result = compiled("F.max_pool2d(x, 3, 1, 1)", {"x": "torch.empty(64, 99, 99)"}, random_plans=40)
    result.variants = variants_with(result, "unroll=9")
    source = variants_with(result, "strip=4")[0].source
    assert source.count("tl.load") == (4 + 2) * 3
    assert source.count("tl.store") == 4


def test_a_window_over_a_huge_tensor_has_one_64_bit_term(compiled):
    x = {"x": "torch.empty(2100, 1024, 1024, dtype=torch.float16)"}
    variant = compiled("F.avg_pool2d(x, 3, 2, 1)", x, random_plans=0).first
    loads = [line for line in variant.source.splitlines() if "x_ptr +" in line]
    assert [line.count("tl.int64") for line in loads] == [1] * 9
    assert "tl.arange(0, BLOCK).to(tl.int64)" not in variant.source
    variant.compile_for(90)


def test_a_norm_that_changes_the_layout_takes_tiles_of_several_rows(compiled):
    forward = "F.batch_norm(x.permute(0, 3, 1, 2), None, None, training=True).contiguous()"
    result = compiled(forward, {"x": "torch.empty(8, 56, 56, 96)"}, random_plans=0)
    (group,) = result.first.plan["groups"]
    assert group["schedule"]["block_rows"] >= 32
