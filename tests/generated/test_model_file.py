"""What `ModelNew` promises beyond its kernels."""

import subprocess
import sys

import pytest
import torch
from generated_harness import assert_matches, running_kernels

X = {"x": "torch.randn(6, 16)"}
LAYERS = "self.linear = nn.Linear(16, 24); self.norm = nn.BatchNorm1d(24); self.gain = 2.0"
FORWARD = "self.norm(self.linear(x)) * self.gain"


@pytest.fixture
def layers(compiled):
    result = compiled(FORWARD, X, LAYERS, random_plans=0)
    return result, *result.models(result.first), *result.problem.draw_inputs(0)


def test_parameters_are_read_at_every_call(layers):
    result, reference, new, x = layers
    for _ in range(2):
        assert_matches(result.call(new, [x]), result.call(reference, [x]))
        for model in (reference, new):
            model.linear.weight.data = model.linear.weight.flip(0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model, x: x[:4], "shape"),
        (lambda model, x: x.T.contiguous().T, "strides"),
        (lambda model, x: (model.double(), x.double())[1], "float32"),
        (lambda model, x: (model.eval(), x)[1], "mode"),
        (lambda model, x: (setattr(model, "gain", 3.0), x)[1], "settings"),
    ],
)
def test_another_call_is_still_right_and_says_why(layers, change, cause):
    _, reference, new, x = layers
    with running_kernels():
        with pytest.warns(RuntimeWarning, match=f"falls back to PyTorch: .*{cause}"):
            got = new(change(new, x))
        assert torch.equal(got, reference(change(reference, x)))


def test_gradients_come_from_pytorch(layers):
    _, reference, new, x = layers
    with running_kernels(), torch.enable_grad():
        with pytest.warns(RuntimeWarning, match="no gradients"):
            new(x).square().sum().backward()
        reference(x).square().sum().backward()
    assert torch.equal(new.linear.weight.grad, reference.linear.weight.grad)


def test_an_unread_tensor_may_stay_on_another_device(compiled):
    result = compiled("x.exp() + 1", X, "self.spare = torch.randn(3)", random_plans=0)
    reference, new = result.models(result.first)
    new.spare = torch.empty(3, device="meta")
    inputs = result.problem.draw_inputs(0)
    assert_matches(result.call(new, inputs), result.call(reference, inputs))


def test_a_misaligned_operand_is_right(compiled):
    result = compiled(
        "a @ b", {"a": "torch.randn(32, 32).half()", "b": "torch.randn(32, 32).half()"}
    )
    _, new = result.models(result.first)
    a, b = result.problem.draw_inputs(0)
    shifted = a.new_empty(a.numel() + 1)[1:].view_as(a).copy_(a)
    with running_kernels():
        assert_matches(new(shifted, b), a @ b)


def test_in_place_operations_and_nested_outputs(compiled):
    forward = """
        x.mul_(scale).add_(1)
        x[:, :3] = 0
        {"same": x, "pair": (x.sum(1), x.T), "copy": y.clone(), "input": y}
    """
    result = compiled(forward, {**X, "y": "torch.randn(3)", "scale": "1.5"}).check()
    got, (x, y, _), _ = result.call(result.models(result.first)[1], result.problem.draw_inputs(0))
    assert got["same"] is x
    assert got["input"] is y
    assert got["copy"].data_ptr() != y.data_ptr()


def test_outputs_keep_eagers_layout(compiled):
    image = "torch.randn(2, 5, 4, 3).contiguous(memory_format=torch.channels_last)"
    result = compiled("x.relu() + 1", {"x": image}, random_plans=0).check()
    got, (x,), _ = result.call(result.models(result.first)[1], result.problem.draw_inputs(0))
    assert got.stride() == x.stride()


def test_the_file_runs_without_openkernel(layers, tmp_path):
    (tmp_path / "model_new.py").write_text(layers[0].first.source)
    script = """
import os, sys, warnings
sys.modules["openkernel"] = None
os.environ["TRITON_INTERPRET"] = "1"
import torch, model_new
warnings.filterwarnings("error", ".*falls back")
new, reference, x = model_new.ModelNew(), model_new.Model(), torch.randn(6, 16)
new.load_state_dict(reference.state_dict())
with torch.no_grad():
    torch.testing.assert_close(new(x), reference(x))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
