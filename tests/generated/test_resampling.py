"""`interpolate`, as loads of whatever uses it."""

import pytest

SHAPES = {1: (2, 3, 41), 2: (2, 3, 7, 19), 3: (1, 2, 3, 5, 6)}
CALLS = [
    (1, "scale_factor=3"),
    (1, "size=17, mode='nearest-exact'"),
    (1, "scale_factor=1.7, mode='linear'"),
    (1, "size=1, mode='linear', align_corners=True"),
    (2, "scale_factor=2"),
    (2, "scale_factor=(1.3, 0.6)"),
    (2, "scale_factor=(1.3, 2.6), mode='nearest-exact'"),
    (2, "size=(3, 50)"),
    (2, "scale_factor=2, mode='bilinear'"),
    (2, "size=(7, 5), mode='bilinear'"),
    (2, "size=(7, 19), mode='bilinear'"),
    (2, "size=(12, 40), mode='bilinear', align_corners=True"),
    (2, "scale_factor=2.5, mode='bilinear', recompute_scale_factor=True"),
    (2, "scale_factor=(2, 1.8), mode='bicubic'"),
    (2, "size=(5, 33), mode='bicubic', align_corners=True"),
    (3, "scale_factor=(1, 2, 2)"),
    (3, "size=(5, 3, 11), mode='trilinear'"),
]
BILINEAR = "F.interpolate(x, scale_factor=2, mode='bilinear')"
IMAGE = {"x": f"torch.randn({SHAPES[2]})"}


@pytest.mark.parametrize("backend", ["triton", "cuda"])
@pytest.mark.parametrize(("rank", "call"), CALLS)
def test_it_costs_no_kernel(compiled, backend, rank, call):
    inputs = {"x": f"torch.randn({SHAPES[rank]})"}
    made = compiled(f"F.interpolate(x * 2, {call}) + 1", inputs, random_plans=0, backend=backend)

    assert made.check().first.families == ["pointwise"]


@pytest.mark.parametrize("backend", ["triton", "cuda"])
@pytest.mark.parametrize(
    "layout", ["double()", "bfloat16()", "contiguous(memory_format=torch.channels_last)"]
)
def test_types_and_layouts_are_kept(compiled, backend, layout):
    made = compiled(BILINEAR, {"x": f"{IMAGE['x']}.{layout}"}, random_plans=1, backend=backend)

    assert made.check().first.families == ["pointwise"]
    assert made.first.compile_for(90)


def test_factors_may_be_given_axis_by_axis(compiled):
    forward = "torch.ops.aten.upsample_bilinear2d(x, [9, 49], False, 1.3, 2.6)"

    assert compiled(forward, IMAGE, random_plans=0).check().first.families == ["pointwise"]


def test_nearest_picks_what_pytorch_picks_at_every_size(compiled):
    """fp32 rounds some positions down across a whole number, as from 26 to 22."""
    calls = [
        f"F.interpolate(x, size={size}, mode='{mode}')"
        for size in (7, 22, 39, 44, 46, 74, 78, 82)
        for mode in ("nearest", "nearest-exact")
    ]
    made = compiled(", ".join(calls), {"x": "torch.randn(1, 1, 26)"}, random_plans=0)

    assert "pytorch" not in made.check().first.families
    assert "picked" in made.first.source


def test_tiles_are_offered_for_a_blend(compiled):
    made = compiled(BILINEAR, IMAGE, random_plans=0, all_schedules=True).check()

    assert 38 in {each.plan["groups"][0]["schedule"]["columns"] for each in made.variants}


def test_it_feeds_and_follows_other_families(compiled):
    """Small whole numbers, which TF32 holds exactly."""
    inputs = {"x": "torch.randint(4, (2, 3, 7, 19)).float()", "w": "torch.ones(3, 3, 1, 1)"}
    forward = f"x = F.conv2d(x, w).cumsum(1)\nv = {BILINEAR}\nF.conv2d(v, w), v.sum(2), v @ v.mT"
    made = compiled(forward, inputs, random_plans=2)

    assert "pytorch" not in made.check().first.families


def test_the_batch_may_change_in_size(compiled):
    inputs = {"x": "torch.randn(b, 3, 7, 19)"}
    made = compiled(BILINEAR, inputs, sizes={"b": 4}, dynamic="b=1..9", random_plans=1)

    assert made.first.families == ["pointwise"]
    for batch in (1, 9):
        made.check(sizes={"b": batch})


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("scale_factor=(1.1, 2), mode='bilinear'", "own kernels disagree"),
        ("scale_factor=(2.1, 1)", "own kernels disagree"),
        ("scale_factor=0.5, mode='bilinear', antialias=True", "no kernel family"),
    ],
)
def test_what_has_no_kernel_says_why(compiled, call, reason):
    [group] = compiled(f"F.interpolate(x, {call})", IMAGE, random_plans=0).first.plan["groups"]

    assert reason in group["reason"]
