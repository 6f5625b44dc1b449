"""References whose Python gets in the way of the generated file's."""

import pytest
import torch
from generated_harness import ON_GPU, Compiled, assert_matches, reference_text, running_kernels

from openkernel.worker.errors import InputError, MachineError

X = {"x": "torch.randn(6, 16)"}


@pytest.fixture
def with_top(tmp_path):
    def compile_text(top, forward, inputs=X, init="pass"):
        text = reference_text(forward, inputs, init).replace("\n\nclass ", f"\n{top}\nclass ", 1)
        return Compiled(tmp_path, text)

    return compile_text


@pytest.mark.parametrize(
    ("top", "forward", "inputs"),
    [
        ("tl = 12", "x.relu() * tl", X),
        ("def launch_relu_mul(x): return x.relu() * 2", "launch_relu_mul(x)", X),
        ("from torch import *", "softmax(x * 2, -1), x @ x.T", X),
        ("zip = torch.arange(16.0).tolist()[3]", "x.relu() * zip", X),
        ("", "warnings.relu() * 2", {"warnings": X["x"]}),
    ],
)
def test_names_do_not_collide(with_top, top, forward, inputs):
    result = with_top(top, forward, inputs).check()
    reference, new = result.models(result.first)
    other = result.problem.draw_inputs(0)[0][:3]
    with running_kernels(), pytest.warns(RuntimeWarning, match="falls back"):
        assert_matches(new(other), reference(other))


@pytest.mark.skipif(ON_GPU, reason="its global tensor is on the CPU")
def test_an_argument_may_hide_a_global_tensor(with_top):
    top = "mask = torch.arange(16.0)\ndef shifted(x): return x + mask"
    with_top(top, "shifted(x) * mask", {**X, "mask": "torch.rand(16)"}).check()


def test_the_importers_flags_are_not_parsed(with_top, monkeypatch):
    top = "import argparse\nargs = argparse.ArgumentParser().parse_args()"
    result = with_top(top, "x + len(vars(args))")
    monkeypatch.setattr("sys.argv", ["program", "--its-own-flag"])
    result.check()


@pytest.mark.parametrize(
    "forward",
    [
        "print(f'{x.mean():.3f}', x.max().item(), float(x.min()))\nx * 2",
        "assert x.is_cuda\nx.relu() if x.is_cuda else x.sigmoid()",
        "torch.distributions.Normal(x, x.abs() + 1).log_prob(x * 0)",
        "torch.fft.rfft(x).conj().imag * 2 + 1",
    ],
)
def test_it_is_traced_as_it_would_run_on_a_gpu(with_top, forward):
    assert "aten.sigmoid" not in str(with_top("", forward).check().first.plan)


def test_a_condition_beside_a_print_is_still_refused(with_top):
    with pytest.raises(InputError, match="depends on a tensor's values"):
        with_top("", "if x.sum().item() > 0: print('positive'); x = -x\nx * 2")


def test_a_file_found_through_its_path_is_refused(with_top):
    with pytest.raises(InputError, match=r"py:\d+: Model depends on where the file lies"):
        with_top("SCALE = len(__file__)", "x * SCALE")


@pytest.mark.skipif(ON_GPU, reason="needs a machine without a GPU")
@pytest.mark.parametrize("forward", ["(x * 2).cpu()", "x if x.device.type == 'cuda' else -x"])
def test_what_depends_on_the_device_needs_one(with_top, forward):
    with pytest.raises(MachineError, match="needs a GPU to be traced"):
        with_top("", forward)


SLOTS = "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass Config: scale: float"
LAMBDAS = "ACTS = [lambda x: x.sigmoid(), lambda x: x.tanh()]"


@pytest.mark.parametrize(
    ("top", "init", "forward", "change"),
    [
        ("", "pass", "x + self.b if hasattr(self, 'b') else -x", "model.b = 1.0"),
        (LAMBDAS, "self.act = ACTS[0]; self.all = ACTS", "self.act(x)", "model.act = model.all[1]"),
        (SLOTS, "self.config = Config(2.0)", "x * self.config.scale", "model.config.scale = 5.0"),
        ("", "self.layer = nn.ReLU()", "self.layer(x)", "model.layer.forward = torch.tanh"),
        ("", "pass\n    def act(self, x): return -x", "self.act(x)", "model.act = torch.tanh"),
    ],
    ids=["absent attribute", "lambda", "slots", "forward", "method"],
)
def test_changed_python_is_noticed(with_top, top, init, forward, change):
    result = with_top(top, forward, init=init).check()
    reference, new = result.models(result.first)
    for model in (reference, new):
        exec(change, {"model": model, "torch": torch})
    (x,) = result.problem.draw_inputs(0)
    with running_kernels(), pytest.warns(RuntimeWarning, match="falls back"):
        assert torch.equal(new(x), reference(x))


@pytest.mark.filterwarnings("ignore")
def test_transforms_see_pytorchs_forward(with_top):
    result = with_top("", "x.sin() * 2")
    _, new = result.models(result.first)
    (x,) = result.problem.draw_inputs(0)
    with running_kernels():
        assert_matches(torch.func.jvp(new, (x,), (torch.ones_like(x),))[1], 2 * x.cos())
        assert_matches(torch.vmap(new)(x[None]), 2 * x.sin()[None])
        if hasattr(torch.jit, "trace"):  # PyTorch 2.16 has none
            assert_matches(torch.jit.trace(new, x, check_trace=False)(-x), -2 * x.sin())


def test_attention_with_long_rows_and_wide_heads_stays_with_pytorch(compiled):
    forward = "F.scaled_dot_product_attention(q, q, q)"
    (group,) = compiled(forward, {"q": "torch.randn(1, 1, 8192, 320)"}).first.plan["groups"]
    assert "wider than 256" in group["reason"]
