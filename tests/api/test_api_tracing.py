"""Live modules as reference files. No engine runs here."""

import copy
import dataclasses
import subprocess
import sys
from collections import namedtuple

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import openkernel
from openkernel.api.sizes import compile_condition
from openkernel.api.snapshot import Snapshot
from openkernel.api.structure import flatten, rebuild
from openkernel.api.tracing import as_module, trace
from openkernel.graphs.reference_file import write_reference

Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Output:
    scores: torch.Tensor
    label: str


def defined(source):
    exec(source, names := {})
    return names


def through_reference(target, *args, **kwargs):
    """Runs the written file on the live tensors."""
    traced = trace(as_module(target), args, kwargs)
    model = defined(traced.reference.source)["Model"]()
    for name, tensor in traced.state.items():
        setattr(model, name, tensor)
    flatten((args, kwargs), tensors := [])
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return rebuild(traced.result, iter(model(*[tensors[i] for i in traced.arguments])))


def test_importing_the_package_loads_no_pytorch():
    code = (
        "import sys, openkernel; "
        "openkernel.evaluate, openkernel.load, openkernel.InputError; "
        "assert 'torch' not in sys.modules; assert 'optimize' in dir(openkernel)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(hasattr(openkernel, name) for name in openkernel.__all__)


def test_nested_and_keyword_inputs_and_results():
    def function(pair, *, extra, scale=2):
        total = pair.left * scale + pair.right + extra["bias"][0]
        return {"out": Output(total, "sum"), "rest": [None, 3, pair.left.max(0)]}

    a, b, c = torch.randn(3, 4, 5)
    got = through_reference(function, Pair(a, b), scale=3, extra={"bias": [c]})
    assert torch.equal(got["out"].scores, a * 3 + b + c) and got["out"].label == "sum"
    assert got["rest"][:2] == [None, 3] and torch.equal(got["rest"][2].indices, a.argmax(0))


def test_keywords_in_any_order_give_one_fingerprint():
    module = as_module(lambda x, y: x - y)
    x, y = torch.randn(2, 3)
    calls = [((x, y), {}), ((x,), {"y": y}), ((), {"y": y, "x": x})]
    assert len({trace(module, *call).fingerprint for call in calls}) == 1
    assert torch.equal(through_reference(module, y=y, x=x), x - y)


def test_tied_weights_and_closures_stay_shared():
    embed, head = nn.Embedding(9, 4), nn.Linear(4, 9, bias=False)
    head.weight = embed.weight
    ids = torch.tensor([1, 8])
    model = nn.Sequential(embed, head)
    for target in (model, lambda ids: head(embed(ids)), model.forward):
        [held] = trace(as_module(target), (ids,), {}).state.values()
        assert held is embed.weight
        assert torch.equal(through_reference(target, ids), model(ids))


class Untidy(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.lstm = nn.BatchNorm1d(4), nn.LSTM(4, 4)
        self.table = torch.arange(4.0)
        self.device = nn.Parameter(torch.ones(4))

    def forward(self, x):
        with torch.no_grad():
            shift = self.table * torch.tensor([1.0, 2, 3, 4]) + torch.arange(4, device=x.device)
        x.mul_(self.device.data)
        return self.lstm(self.norm(x + shift))[0]


def test_state_changes_as_in_eager_and_tracing_changes_nothing():
    model, x = Untidy(), torch.randn(5, 4)
    twin, twin_x = copy.deepcopy(model), x.clone()
    before = Snapshot([model])
    trace(model, (x,), {})
    assert before.holds() and model.norm.num_batches_tracked == 0
    torch.testing.assert_close(through_reference(model, x), twin(twin_x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    torch.testing.assert_close(model(x), twin(twin_x))


def test_autocast_is_written_into_the_reference():
    linear, x = nn.Linear(8, 8), torch.randn(4, 8)

    def function(x):
        with torch.autocast("cpu", enabled=False):
            wide = linear(x)
        return linear(x), wide

    with torch.autocast("cpu", torch.bfloat16):
        got, expected = through_reference(function, x), function(x)
    assert [t.dtype for t in got] == [torch.bfloat16, torch.float32]
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "depends on a tensor's values"),
        (lambda x: x[x > 0], "depends on a tensor's values"),
        (lambda x: x * x.sum().item(), "depends on a tensor's values"),
        (lambda x, y: x, "cannot take the example inputs"),
        (lambda x: x @ torch.ones(7, 7), "raised RuntimeError"),
        (lambda x: 3, "returns no tensor"),
        (lambda x: (x, object()), "object is among"),
        (nn.LazyLinear(3), "has no shape yet"),
        (Counting(), "changes calls"),
        (nn.ReLU, "not a module or a function"),
    ],
)
def test_what_cannot_be_traced_is_named(target, message):
    with pytest.raises(openkernel.InputError, match=message):
        openkernel.optimize(target, torch.randn(3))
    assert getattr(target, "calls", 0) == 0


def test_drawn_inputs_keep_what_matters():
    mask = torch.zeros(40, 40).masked_fill(torch.ones(40, 40).triu(1).bool(), -torch.inf)
    labels = torch.randint(50, (200_000,)).index_fill(0, torch.arange(0, 200_000, 3), -100)
    examples = [
        mask.expand(2, 40, 40),
        torch.randperm(300),
        labels,
        torch.rand(64, 9).add(0.1).t(),
        0.02 * torch.randn(5000, dtype=torch.bfloat16),
        torch.ones(100),
        torch.empty(0, 3, dtype=torch.int64),
    ]
    graph = make_fx(lambda *tensors: [tensor + 1 for tensor in tensors])(*examples)
    source = write_reference(graph, examples).source
    drawn = defined(source)["get_inputs"]()
    assert len(source) < 10_000
    for new, old in zip(drawn, examples, strict=True):
        assert (new.shape, new.stride(), new.dtype) == (old.shape, old.stride(), old.dtype)
    assert torch.equal(drawn[0], examples[0]) and torch.equal(drawn[1], examples[1])
    assert -100 in drawn[2] and set(drawn[2].tolist()) <= set(labels.tolist())
    assert drawn[3].min() > 0 and 0.015 < drawn[4].std() < 0.025 and drawn[5].std() > 0.1


def test_a_graph_with_a_foreign_operator_is_refused():
    @torch.library.custom_op("api_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    twice.register_fake(torch.empty_like)
    with pytest.raises(openkernel.InputError, match=r"twice.*not one of PyTorch's own"):
        openkernel.optimize(lambda x: twice(x), torch.ones(2))


def test_a_dynamic_trace_serves_other_sizes_and_notes_what_python_asked():
    def function(x, others):
        batch, length, _ = x.shape
        flat = (x + others[1][:, :, None]).view(batch * length, -1) / length**0.5
        return flat if 1 < length <= 100 else -flat

    def inputs(batch, length, width=4):
        return torch.randn(batch, length, width), [torch.ones(1), torch.randn(batch, length)]

    marks = "x.0+others[1].0, x.-2 + others[1].1=1..512"
    traced = trace(as_module(function), inputs(3, 5), {}, dynamic=marks)
    assert traced.dynamic == "x.0+others_1.0,x.1+others_1.1=1..512"
    holds, model = compile_condition(traced.condition), defined(traced.reference.source)["Model"]()
    for sizes in ((1, 2), (7, 100), (2, 1), (2, 101), (2, 2, 3)):
        x, others = inputs(*sizes)
        assert holds([each.shape for each in (x, *others)]) == (sizes in ((1, 2), (7, 100)))
    x, others = inputs(7, 9)
    assert torch.equal(model(x, *others)[0], function(x, others))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda x: x * len(x), {"dynamic": "x.0"}, r"fixes x\.0 at 3.*test_api_tracing\.py:\d+"),
        (lambda x: x, {"dynamic": "x.2"}, r"x is \[3, 1\]"),
        (lambda x: x, {"dynamic": "x.1"}, "not above 1"),
        (lambda x: x, {"dynamic": True}, "Name the axes"),
        (lambda x: (x, x.shape), {"dynamic": "x.0"}, "SymInt is among"),
        (lambda x: torch.autograd.Function.apply(x), {"backward": True}, "autograd.Function"),
    ],
)
def test_marks_and_gradients_that_cannot_be_served_are_named(function, options, message):
    with pytest.raises(openkernel.InputError, match=message):
        openkernel.optimize(function, torch.randn(3, 1), **options)


SCALE = 2


def test_a_snapshot_sees_what_a_trace_builds_in(monkeypatch):
    inner = nn.Sequential(nn.LayerNorm(3))
    inner.settings = {"steps": [1]}
    module = as_module(lambda x: inner(x) * SCALE)
    changes = [
        inner.eval,
        lambda: setattr(inner[0], "eps", 0.1),
        lambda: setattr(inner[0], "bias", None),
        lambda: inner[0].register_forward_hook(print),
        lambda: inner.append(nn.ReLU()),
        lambda: inner.settings["steps"].append(2),
        lambda: monkeypatch.setitem(globals(), "SCALE", 3),
    ]
    for change in changes:
        snapshot = Snapshot([module])
        inner[0].weight.data.add_(1)
        assert snapshot.holds()
        change()
        assert not snapshot.holds()


class Uneven(nn.Module):
    def __init__(self):
        super().__init__()
        self.unused, self.norm, self.drop = nn.Tanh(), nn.BatchNorm1d(6), nn.Dropout()
        self.block = nn.Sequential(nn.Linear(6, 6), nn.ReLU())

    def forward(self, x, *, times):
        x = self.drop(self.norm(x.add_(1)))
        for _ in range(times):
            x = self.block(x)
        return x


def test_capture_ranks_submodules_and_changes_nothing(monkeypatch):
    model, x = Uneven(), torch.randn(4, 6)
    clock = [0.0]
    monkeypatch.setattr("openkernel.api.capturing.perf_counter", lambda: clock[0])
    for module, seconds in ((model.block[0], 0.003), (model.block[1], 0.001), (model.norm, 0.002)):
        module.register_forward_hook(lambda *_, s=seconds: clock.__setitem__(0, clock[0] + s))
    before = copy.deepcopy((model.state_dict(), x, torch.get_rng_state()))

    captured = openkernel.capture(model, x, {"times": 2})

    torch.testing.assert_close((model.state_dict(), x, torch.get_rng_state()), before)
    rows = [(row.name, row.calls, round(row.time_ms), round(row.own_time_ms)) for row in captured]
    assert rows[:2] == [("block", 2, 8, 0), ("block.0", 2, 6, 6)]
    assert {row[0] for row in rows} == {"block", "block.0", "block.1", "norm", "drop"}
    assert captured[0].share == pytest.approx(0.8) and "block.0 (Linear)" in repr(captured)
    with pytest.raises(KeyError, match="nearest names are block"):
        captured["blok"]


def test_capture_writes_a_submodule_and_replaces_no_other_file(tmp_path):
    captured = openkernel.capture(Uneven().eval(), {"x": torch.randn(4, 6), "times": 1})
    for name, parameters in (("block", 2), ("", 4)):
        names = defined(captured[name].write("out/block.py").read_text())
        model = names["Model"]()
        assert len(list(model.parameters())) == parameters
        assert model(*names["get_inputs"]())[0].shape == (4, 6)
    args, kwargs = captured["block.1"].inputs()
    assert args[0].shape == (4, 6) and not kwargs
    (tmp_path / "mine.py").write_text("precious")
    with pytest.raises(openkernel.InputError, match="not written by openkernel"):
        captured["block"].write("mine.py")
    assert (tmp_path / "mine.py").read_text() == "precious"


def test_capture_keeps_a_reference_that_was_edited(tmp_path):
    block = openkernel.capture(Uneven().eval(), {"x": torch.randn(4, 6), "times": 1})["block"]
    path = block.write(block.write("block.py"))
    assert not (tmp_path / "earlier").exists()
    path.write_text(edited := path.read_text() + "# mine\n")
    block.write(path)
    assert (tmp_path / "earlier/1/block.py").read_text() == edited


def test_an_encoder_that_packs_its_input_is_refused_with_the_cure():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 1)
    mask = {"src_key_padding_mask": torch.zeros(2, 3, dtype=torch.bool)}
    with pytest.raises(openkernel.InputError, match="enable_nested_tensor=False"):
        openkernel.optimize(encoder.eval(), (torch.randn(2, 3, 16),), mask)
