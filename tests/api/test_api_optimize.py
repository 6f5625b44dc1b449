"""`optimize`, `load` and `evaluate`, with the real engine and kernels in Triton's interpreter."""

import copy
import inspect
import json
import pickle

import pytest
import torch
from torch import nn

import openkernel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
# Defined from text, as in a notebook: the class has no source file and cannot be imported.
NOTEBOOK = """
class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(24, 16), nn.LayerNorm(16)
        self.head = nn.Linear(16, 24, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, ids, *, extras, scale=1.0):
        hidden = self.norm(self.embed(ids) + extras["shift"][0]) * scale
        self.seen.add_(1)
        return {"logits": self.head(hidden), "hidden": [hidden.relu(), None]}

    def describe(self):
        return "tied"
"""
exec(NOTEBOOK, notebook := {"__name__": "__main__", "nn": nn, "torch": torch})
_TUNED = []


def new_model():
    return notebook["Tied"]().to(torch.bfloat16)


def new_inputs(batch=3):
    shift = torch.randn(16, dtype=torch.bfloat16)
    return (torch.randint(24, (batch, 5)),), {"extras": {"shift": [shift]}, "scale": 0.5}


@pytest.fixture
def tuned():
    """Tuned once, by the first test that asks."""
    if not _TUNED:
        model = new_model()
        _TUNED.extend([model, *openkernel.optimize(model, *new_inputs(), quiet=True)])
    return _TUNED


@pytest.fixture
def result(tuned):
    return tuned[2]


def assert_matches(fast, model, inputs=None):
    args, kwargs = inputs or new_inputs()
    with torch.no_grad():
        got, expected = fast(*args, **kwargs), model(*args, **kwargs)
    torch.testing.assert_close(got, expected, rtol=0.02, atol=0.05)


def test_the_module_runs_kernels_and_shares_all_state(tuned, launches):
    model, fast, result = tuned
    assert result.verdict.correct and result.verdict.speedup is None and "not timed" in str(result)
    assert "@triton.jit" in result.source and result.verdict["kernel_groups"] > 0
    assert isinstance(fast, type(model)) and fast.describe() == "tied"
    assert list(fast.state_dict()) == list(model.state_dict())
    assert all(a is b for a, b in zip(fast.parameters(), model.parameters(), strict=True))
    assert inspect.signature(fast.forward) == inspect.signature(model.forward)
    assert model.seen == 0
    fast.load_state_dict(new_model().state_dict())
    assert_matches(fast, model)
    assert launches and model.seen == 2


def test_other_calls_fall_back_and_say_why(result, launches):
    model = new_model()
    fast = result.apply(model, *new_inputs())
    args, kwargs = new_inputs()
    with pytest.warns(RuntimeWarning, match="built for tensors of the shapes"):
        assert_matches(fast, model, new_inputs(batch=4))
    with pytest.warns(RuntimeWarning, match="does not compute what"):
        assert_matches(fast, model, (args, kwargs | {"scale": 3.0}))
    with pytest.warns(RuntimeWarning, match="no gradients"):
        fast(*args, **kwargs)["logits"].sum().backward()
    model.norm.eps = 4.0
    with pytest.warns(RuntimeWarning, match="does not compute what"):
        assert_matches(fast, model)
    assert model.embed.weight.grad is not None and not launches


def test_changes_that_leave_the_computation_alone_keep_the_kernels(result, launches):
    model = new_model()
    fast = result.apply(model).eval()
    model.norm.weight = nn.Parameter(torch.randn(16, dtype=torch.bfloat16))
    args, kwargs = new_inputs()
    assert_matches(fast, model, ((), {**dict(reversed(kwargs.items())), "ids": args[0]}))
    assert launches and not model.training
    with pytest.warns(RuntimeWarning, match="does not compute what"):
        assert_matches(fast.float(), model)


def test_a_copy_has_kernels_and_its_own_weights(result, launches):
    model = new_model()
    twin = copy.deepcopy(result.apply(model))
    assert twin.embed.weight is not model.embed.weight
    assert_matches(twin, model)
    assert launches and pickle.loads(pickle.dumps(result)) == result


def test_it_can_be_wrapped_and_compiled(result, launches):
    model = new_model()
    fast = result.apply(model)
    assert_matches(torch.compile(fast, backend="eager"), model)
    launches.clear()
    fast.forward = torch.no_grad()(fast.forward)
    args, kwargs = new_inputs()
    assert not fast(*args, **kwargs)["logits"].requires_grad and launches
    assert model(*args, **kwargs)["logits"].requires_grad


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
def test_pytorchs_tracers_see_the_target():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.GELU()).eval(), torch.randn(4, 4)
    fast, _ = openkernel.optimize(model, x)
    for traced in (
        torch.compile(nn.Sequential(fast), backend="eager", fullgraph=True),
        torch.export.export(fast, (x,)).module(),
        torch.fx.symbolic_trace(fast),
        *([torch.jit.trace(fast, x, check_trace=False)] if hasattr(torch.jit, "trace") else []),
    ):
        torch.testing.assert_close(traced(x + 1), model(x + 1))


def test_a_saved_result_serves_other_weights(result, launches, tmp_path):
    folder = result.save("kept")
    result.save(folder)
    assert (folder / "earlier/1/model_new.py").read_text() == result.source
    for file in folder.glob("*.*"):  # as a Windows editor or checkout leaves them
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    loaded = openkernel.load(folder)
    assert loaded == result
    model = new_model()
    assert_matches(loaded.apply(model, *new_inputs()), model)
    assert launches
    with pytest.raises(openkernel.InputError, match="does not compute what"):
        loaded.apply(model.float(), *new_inputs())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"version": 2}), "has version 2, and this openkernel reads up to 1"),
        ('{"version": 1', "is damaged"),
        ('{"version": 1}', "is damaged"),
        ("[]", "is damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused(result, text, message):
    (result.save("kept") / "openkernel.json").write_text(text)
    with pytest.raises(openkernel.InputError, match=message):
        openkernel.load("kept")
    with pytest.raises(openkernel.InputError, match=r"Result\.save"):
        openkernel.load("elsewhere")


def test_without_a_gpu_or_the_interpreter_it_runs_pytorch(result, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET")
    model = new_model()
    with pytest.warns(RuntimeWarning, match="not on a GPU"):
        assert_matches(result.apply(model), model)


def test_evaluate_rejects_a_wrong_kernel(result):
    wrong = result.source + (
        "\n\nclass ModelNew(ModelNew):\n    def forward(self, *tensors):\n"
        "        return tuple(2 * each for each in super().forward(*tensors))\n"
    )
    changed = openkernel.Result(
        result.verdict, {**result.files, "model_new.py": wrong}, result.built_for
    )
    verdict = openkernel.evaluate(changed, quiet=True)
    assert (verdict.correct, verdict.stage) == (
        False,
        "correctness",
    ) and "wrong" in verdict.feedback


def test_a_function_under_autocast(launches, capsys):
    weight, x = torch.randn(16, 16), torch.randn(8, 16)

    def function(x):
        return torch.softmax(x @ weight, -1)

    with torch.autocast("cpu", torch.bfloat16):
        fast, result = openkernel.optimize(function, x)
        weight.mul_(0.5)
        torch.testing.assert_close(fast(x), function(x), rtol=0.05, atol=1e-3)
    assert launches and result.verdict.correct and "openkernel: Traced" in capsys.readouterr().err
    with pytest.warns(RuntimeWarning, match="does not compute what"):
        assert torch.equal(fast(x), function(x))


def test_the_engines_failures_are_exceptions(monkeypatch):
    x = torch.ones(2)
    with pytest.raises(openkernel.InputError, match="max-tim"):
        openkernel.optimize(torch.relu, x, max_tim=3)
    with pytest.raises(openkernel.InputError, match="Convert the model"):
        openkernel.optimize(torch.relu, x, precision="bf16")
    with pytest.raises(openkernel.InputError, match=r"absent\.py"):
        openkernel.evaluate("absent.py", "absent.py")
    with pytest.raises(openkernel.InputError, match="takes files"):
        openkernel.evaluate("kernel.py", nn.ReLU())
    monkeypatch.setenv("OPENKERNEL_ENGINE", "absent")
    with pytest.raises(openkernel.MachineError, match="cannot start the engine"):
        openkernel.optimize(torch.relu, x)


def test_dynamic_axes_serve_other_sizes(launches):
    model = nn.Sequential(nn.LayerNorm(16), nn.GELU()).requires_grad_(False)
    _, result = openkernel.optimize(model, torch.randn(4, 16), dynamic="input.0=1..50", quiet=True)
    fast = openkernel.load(result.save("kept")).apply(model)
    for batch in (1, 37, 4):
        launches.clear()
        x = torch.randn(batch, 16)
        torch.testing.assert_close(fast(x), model(x))
        assert launches
    x = torch.randn(51, 16)
    with pytest.warns(RuntimeWarning, match=r"outside 1\.\.50"):
        assert torch.equal(fast(x), model(x))


def test_with_backward_the_module_trains(launches):
    model, x = nn.Sequential(nn.Linear(16, 16), nn.Tanh()), torch.randn(4, 16, requires_grad=True)
    fast, _ = openkernel.optimize(model, x, backward=True, quiet=True)
    loss, sources = fast(x).square().sum(), [x, *model.parameters()]
    launches.clear()
    expected = torch.autograd.grad(model(x).square().sum(), sources)
    torch.testing.assert_close(torch.autograd.grad(loss, sources), expected)
    assert launches
