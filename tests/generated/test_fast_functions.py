"""The shortened forms of tanh, sigmoid, mish and GELU, element by element against fp64."""

import re

import pytest
import torch
from generated_harness import BACKEND, Compiled, reference_text

SIZES = "torch.logspace(-30, 30, 2001), torch.linspace(0, 12, 4001), torch.tensor([inf, nan])"
POINTS = f"torch.cat([{SIZES}]) * torch.tensor([[1], [-1]])"
ULP = 2.0**-23


@pytest.mark.parametrize(
    ("function", "helper", "allowed"),
    [
        ("torch.tanh", "ok_tanh", lambda x, y: 3 * ULP * y),
        # An exponential's argument is rounded once, which costs |x| units.
        ("torch.sigmoid", "ok_sigmoid", lambda x, y: (4 + x.clamp(max=100)) * ULP * y + 1e-37),
        ("F.mish", "ok_tanh_softplus", lambda x, y: (6 + x.clamp(max=100)) * ULP * y + 1e-35),
        ("F.gelu", "ok_one_plus_erf", lambda x, y: 2 * ULP * x),
    ],
)
def test_a_short_form_is_as_accurate_as_fp32(tmp_path, function, helper, allowed):
    compiled = Compiled(tmp_path, reference_text(f"{function}(x)", {"x": POINTS}))
    assert BACKEND != "triton" or f"= {helper}(" in compiled.first.source
    inputs = compiled.problem.draw_inputs(0)
    reference, new = compiled.models(compiled.first)
    actual = compiled.call(new, inputs)[0].double()
    exact = compiled.call(reference, [inputs[0].double()])[0]
    finite = exact.isfinite() & inputs[0].isfinite()
    assert ((actual - exact).abs() <= allowed(inputs[0].abs(), exact.abs()))[finite].all()
    assert torch.equal(actual.isfinite(), exact.isfinite())


def test_a_softplus_with_a_low_threshold_is_computed_as_written(tmp_path):
    text = reference_text("F.softplus(x, threshold=1).tanh()", {"x": "torch.randn(99) * 3"})
    assert "ok_tanh_softplus" not in Compiled(tmp_path, text).check().first.source


@pytest.mark.parametrize(
    ("forward", "name"),
    [("x * F.softplus(x).tanh()", "softplus_tanh_mul"), ("x * (1 + x.erf())", "erf_add_mul")],
)
def test_a_short_form_keeps_the_name_that_saved_plans_know_its_group_by(tmp_path, forward, name):
    compiled = Compiled(tmp_path, reference_text(forward, {"x": "torch.randn(9)"}))
    assert [group["name"] for group in compiled.first.plan["groups"]] == [name]


@pytest.mark.parametrize("backend", ["triton", "cuda"])
def test_a_quotient_that_skips_zeros_has_eagers_bits(tmp_path, backend):
    values = "torch.tensor([0.0, -0.0, 1e-42, 0.3, -7.0, 3e38, inf, -inf, nan])"
    inputs = {"x": f"{values}[:, None, None]", "sign": "torch.tensor([[1.0], [-1.0]])", "y": values}
    text = reference_text("x.clamp(min=0) * sign / y", inputs)
    compiled = Compiled(tmp_path, text, backend=backend)
    reference, new = compiled.models(compiled.first)
    drawn = compiled.problem.draw_inputs(0)

    actual, exact = (compiled.call(model, drawn)[0] for model in (new, reference))

    assert re.search(r"= ok(_|::)sparse_divide\(", compiled.first.source)
    torch.testing.assert_close(actual, exact, rtol=0, atol=0, equal_nan=True)
    below_zero = drawn[0].flatten() < 0
    assert torch.equal(*(each[below_zero].nan_to_num().signbit() for each in (actual, exact)))


def test_a_quotient_that_skips_zeros_keeps_the_groups_of_saved_plans(tmp_path):
    text = reference_text("q = x.relu()\n(q / q.sum(1, True)).sum(0)", {"x": "torch.randn(64, 64)"})
    groups = Compiled(tmp_path, text).check().first.plan["groups"]
    assert [group["name"] for group in groups] == ["relu_sum", "relu_div_sum"]
