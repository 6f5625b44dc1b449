"""Loading a reference: its settings, its isolation, its reduced size and its error messages."""

import dataclasses
import json

import pytest
import torch
from graph_runner import KNOWN
from references import load, reference_text

from openkernel.worker import cost
from openkernel.worker.errors import InputError, MachineError
from openkernel.worker.reference import MAX_FILE_BYTES, ProblemSettings, load_problem
from openkernel.worker.tracing import trace

PLAIN = reference_text("return x")
with pytest.raises(RuntimeError) as MISMATCH:  # its wording differs between versions
    torch.ones(4, 6) @ torch.ones(4, 6)
FAULTS = {
    "syntax": (reference_text("return x +"), ":10: syntax error"),
    "no model": (PLAIN.replace("Model", "Net"), "add the line `Model = Net`"),
    "not a module": (PLAIN.replace("(nn.Module)", ""), "not a subclass of torch.nn.Module"),
    "no forward": (PLAIN.replace("forward", "run"), "no forward method"),
    "no inputs": (PLAIN.replace("get_inputs", "inputs"), "no function named get_inputs"),
    "import": (reference_text("return x", top="import absent"), ":4: the file raised ModuleNot"),
    "exit": (reference_text("return x", top="raise SystemExit(3)"), ":4: the file called sys.exit"),
    "constructor": (reference_text("return x", init="1 / 0"), ":8: __init__ raised ZeroDivision"),
    "arity": (reference_text("return x", parameters="x, y"), "forward(x, y) cannot take"),
    "forward": (
        reference_text("return x @ x"),
        f":10: forward raised RuntimeError: {MISMATCH.value}",
    ),
    "large forward": (
        reference_text("return x @ x", inputs="torch.ones(1 << 20, 1 << 21)"),
        ":10: forward raised RuntimeError",
    ),
    "branch": (reference_text("return x if x.sum() > 0 else -x"), ":10: forward cannot be traced"),
    "item": (reference_text("return x * x.max().item()"), ":10: forward cannot be traced"),
    "mask": (reference_text("return x[x > 0]"), ":10: forward cannot be traced"),
    "numpy": (reference_text("return x.numpy()"), ":10: forward cannot be traced"),
    "cond": (
        reference_text("return torch.cond(x.sum() > 0, lambda: x.sin(), lambda: x.cos())"),
        "torch.where",
    ),
    "lazy": (reference_text("return self.a(x)", init="self.a = nn.LazyLinear(2)"), "lazy module"),
    "reshape": (reference_text("return x.t_() + 1"), "reshapes x in place"),
    "result": (reference_text("return object()"), "returns a value of type object"),
    "new layer": (reference_text("self.a = nn.ReLU()\nreturn -x"), "with that layer in place"),
    "size": (PLAIN + "#" * MAX_FILE_BYTES, "the limit is"),
    "encoding": (PLAIN.encode("utf-16"), "UTF-8"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_message(tmp_path, capfd, fault):
    text, expected = FAULTS[fault]
    with pytest.raises(InputError) as raised:
        trace(load(tmp_path, text), KNOWN)
    message = str(raised.value)
    assert message.startswith(str(tmp_path / "reference.py")) and expected in message
    assert "Traceback" not in message and "site-packages" not in message
    assert capfd.readouterr() == ("", "")


def test_a_library_s_use_of_values_is_shown_in_the_library(tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "axial.py").write_text("def trim(x):\n    return x[: x.argmax().item()]\n")
    monkeypatch.syspath_prepend(packages)
    with pytest.raises(InputError) as raised:
        trace(load(tmp_path, reference_text("return axial.trim(x)", top="import axial")), KNOWN)
    assert "in axial, line 2:\n    return x[: x.argmax().item()]" in str(raised.value)
    assert 'backend="openkernel"' in str(raised.value)


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_problem(ProblemSettings(str(tmp_path / "absent.py")))


def test_too_little_memory(tmp_path):
    loaded = load(tmp_path, reference_text("return x + 1", inputs="torch.ones(1 << 50)"))
    with pytest.raises(MachineError, match=r"the GPU has 80\.0 GiB"):
        loaded.check_memory(80 << 30)
    with pytest.raises(MachineError, match=":13: get_inputs ran out of memory"):
        loaded.problem.draw_inputs(0)


def test_endless_forward_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "MAX_OPERATOR_CALLS", 50)
    with pytest.raises(InputError, match="more than 50 operators"):
        trace(load(tmp_path, reference_text("while True:\n    x = x + 1")), KNOWN)


def test_forward_that_needs_values_still_loads(tmp_path):
    assert load(tmp_path, reference_text("return x[x > 0]")).cost.fits_cpu_check


def test_settings_apply_to_the_model_and_to_float_inputs(tmp_path):
    text = reference_text(
        "return self.linear(x)",
        init="self.linear = nn.Linear(6, 2).to('cuda')",
        parameters="x, labels, count",
        inputs="torch.randn(4, 6).cuda(), torch.arange(4), 3",
    )
    problem = load(tmp_path, text, precision="bf16", mode="eval").problem
    model, (x, labels, count) = problem.build_model(1), problem.draw_inputs(1)
    assert (model.linear.weight.dtype, model.training) == (torch.bfloat16, False)
    assert (x.dtype, labels.dtype, count) == (torch.bfloat16, torch.int64, 3)
    assert torch.equal(x, problem.draw_inputs(1)[0])
    assert not torch.equal(x, problem.draw_inputs(2)[0])


def test_tf32_is_on_only_in_user_code(tmp_path):
    with load(tmp_path, PLAIN, precision="tf32").problem.user_code():
        assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


def test_one_reference_leaves_nothing_for_the_next(tmp_path):
    top = """
        from neighbour import SIZE
        torch.set_default_dtype(torch.float64)
        torch.set_default_device("cuda")
        torch.set_grad_enabled(False)
        torch.set_float32_matmul_precision("medium")
        torch.backends.cudnn.benchmark = True
    """
    for size in (3, 5):
        folder = tmp_path / str(size)
        folder.mkdir()
        (folder / "neighbour.py").write_text(f"SIZE = {size}")
        text = reference_text("return x", top=top, inputs="torch.ones(SIZE)")
        [x] = load(folder, text).problem.draw_inputs(0)
        assert (x.shape, x.dtype) == ((size,), torch.float64)
    assert torch.ones(1).dtype == torch.float32 and torch.is_grad_enabled()
    assert torch.get_float32_matmul_precision() == "highest"
    assert not torch.backends.cudnn.benchmark


def test_reduced_sizes_stay_consistent(tmp_path):
    text = reference_text(
        "return self.norm(self.linear(x)) / divisor",
        top="batch, groups = 2**12, 24\nwidths = (8191, 24 * 512)\ndivisor = 10000",
        init="self.linear = nn.Linear(*widths)\nself.norm = nn.GroupNorm(groups, widths[1])",
        inputs="torch.randn(batch, widths[0])",
    )
    loaded = load(tmp_path, text, reduced=True)
    sizes = loaded.problem.sizes
    assert loaded.cost.fits_cpu_check
    assert sizes.keys() == {"batch", "widths[0]", "widths[1]"}
    assert sizes["widths[0]"] % 2 == 1 and sizes["widths[1]"] % 24 == 0
    sent = json.loads(json.dumps(dataclasses.asdict(loaded.problem.settings)))
    again = load_problem(ProblemSettings(**sent))
    assert (again.source, again.sizes) == (loaded.problem.source, sizes)


def test_a_matmul_keeps_a_long_sum_when_other_sizes_can_give_way(tmp_path):
    text = reference_text(
        "return x @ x.mT",
        top="heads, length, width = 64, 1024, 128",
        inputs="torch.randn(heads, length, width)",
    )
    loaded = load(tmp_path, text, reduced=True)
    assert loaded.cost.fits_cpu_check and loaded.problem.sizes["width"] == 64


def test_a_sum_is_cut_short_when_nothing_else_fits(tmp_path):
    text = reference_text("return x @ x.mT", top="n = 128", inputs="torch.randn(n, n, n, n)")
    loaded = load(tmp_path, text, reduced=True)
    assert loaded.cost.fits_cpu_check and loaded.problem.sizes == {"n": 32}


def test_sizes_written_in_get_inputs_are_reduced(tmp_path):
    text = reference_text("return x + 1", inputs="torch.ones(3, 1 << 30)")
    assert load(tmp_path, text, reduced=True).problem.sizes == {"get_inputs #2": 1 << 18}


def test_problem_that_needs_its_sizes_stays_as_it_is(tmp_path):
    text = reference_text("return x.view(1 << 30)", inputs="torch.ones(1 << 30)")
    loaded = load(tmp_path, text, reduced=True)
    assert not loaded.cost.fits_cpu_check
    assert (loaded.problem.sizes, loaded.problem.source) == ({}, text)
