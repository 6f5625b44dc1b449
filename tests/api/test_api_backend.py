"""The torch.compile back end, with the real engine and kernels in Triton's interpreter."""

import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import openkernel
from openkernel import backend
from openkernel.backend.cache import Cache

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PATIENCE_S = 3000  # no test's result may depend on the budget


@pytest.fixture(autouse=True)
def fresh_graphs():
    torch.compiler.reset()
    backend.GRAPHS.clear()


def compiled(target, dynamic=None, **options):
    options = {"fallback": "eager", "max_time": PATIENCE_S, "quiet": True, **options}
    return torch.compile(target, backend="openkernel", dynamic=dynamic, options=options)


def outcomes():
    return [(report.kind, report.runs) for report in backend.reports()]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.dropout = nn.Linear(16, 16), nn.Dropout(0.25)

    def inner(self, x):
        return self.dropout(torch.tanh(self.linear(x)))

    def forward(self, x):
        return checkpoint(self.inner, x, use_reentrant=False)


def test_training_under_autocast_with_dropout_and_checkpointing(launches):
    eager = Block()
    ours = compiled(copy.deepcopy(eager), defer=True)

    def step(model, seed):
        torch.manual_seed(seed)
        model.zero_grad()
        x = torch.randn(8, 16, requires_grad=True)
        with torch.autocast("cpu", torch.bfloat16):
            output = model(x)
        output.backward(torch.randn_like(output))
        return output, x.grad, [each.grad for each in model.parameters()], torch.get_rng_state()

    torch.testing.assert_close(step(ours, 0), step(eager, 0), rtol=0.03, atol=0.03)
    assert [report.reason for report in backend.reports()] == ["its tuning is deferred"] * 2
    assert not launches and backend.tune_deferred(PATIENCE_S, quiet=True) > 1
    for seed in (1, 2, 3):
        launches.clear()
        torch.testing.assert_close(step(ours, seed), step(eager, seed), rtol=0.03, atol=0.03)
    assert launches and outcomes() == [("forward", "kernels"), ("backward", "kernels")]
    assert not Cache().deferred()


def normalize(x, variance, mask, rows, counter):
    """Its inputs' values matter, and it writes to one."""
    counter.add_(1)
    return torch.softmax(x[rows] * torch.rsqrt(variance + 1e-5) + mask, -1).t()


def inputs_of_normalize(batch=6):
    mask = torch.zeros(16).index_fill(0, torch.tensor([2, 9]), -torch.inf)
    x, rows = torch.randn(5, 16), torch.randint(5, (batch,))
    return x, torch.rand(16) + 0.5, mask, rows, torch.zeros(())


def assert_normalizes(function, batch=6):
    inputs = inputs_of_normalize(batch)
    twins = copy.deepcopy(inputs)
    got, expected = function(*inputs), normalize(*twins)
    torch.testing.assert_close((got, inputs), (expected, twins), check_stride=True)


@pytest.fixture
def warm_cache():
    assert_normalizes(compiled(normalize))
    torch.compiler.reset()
    backend.GRAPHS.clear()


def test_inputs_whose_values_matter_go_through_every_family(warm_cache, shared_home):
    regions = map(openkernel.load, shared_home.glob("cache/graphs/regions/*"))
    [verdict] = [each.verdict for each in regions if "rsqrt" in each.files["reference.py"]]
    assert verdict.correct and not verdict["details"]["skipped_families"]


@pytest.mark.parametrize("fallback", ["eager", "inductor"])
def test_the_cache_alone_serves_a_graph(warm_cache, launches, monkeypatch, fallback):
    monkeypatch.setenv("OPENKERNEL_ENGINE", "absent")
    function = compiled(normalize, fallback=fallback)
    assert_normalizes(function)
    launches.clear()
    assert_normalizes(function)
    assert launches and outcomes() == [("inference", "kernels")]


@pytest.mark.parametrize("fallback", ["eager", "inductor"])
def test_one_set_of_kernels_trains_at_changing_sizes(launches, fallback):
    def function(x, weight):
        flat = x.flatten(0, 1) @ weight
        return torch.tanh(flat / x.shape[1]).view(x.shape).cumsum(1)

    ours, weight = compiled(function, fallback=fallback), torch.randn(16, 16, requires_grad=True)
    for batch, length in ((3, 5), (2, 7), (9, 2), (2, 1500)):
        launches.clear()
        x = torch.randn(batch, length, 16, requires_grad=True)
        torch._dynamo.mark_dynamic(x, [0, 1])
        outputs = [each(x, weight) for each in (ours, function)]
        gradients = [torch.autograd.grad(each.square().mean(), (x, weight)) for each in outputs]
        torch.testing.assert_close(*zip(outputs, gradients, strict=True), rtol=1e-4, atol=1e-5)
        assert bool(launches) == (length < 1500)  # which is beyond the range
    assert outcomes() == [("forward", "kernels"), ("backward", "kernels")]
    assert all(report.dynamic for report in backend.reports())


def test_without_dynamic_kernels_the_sizes_that_recur_get_their_own(warm_cache, launches):
    function = compiled(normalize, cache_only=True)
    for batch in (9, 4, 6, 7, 6, 6):
        assert_normalizes(function, batch)
    launches.clear()
    assert_normalizes(function, 11)
    assert not launches
    assert_normalizes(function, 6)
    assert launches
    assert [each.sizes for each in backend.reports() if each.runs == "kernels"] == [(6,)]


@pytest.mark.parametrize(
    ("options", "variables", "reason"),
    [
        ({"cache_only": True}, {}, "it is not in the cache"),
        ({}, {"OPENKERNEL_CACHE_ONLY": "1"}, "it is not in the cache"),
        ({"max_time": 0}, {}, "the time ran out"),
        ({"min_bytes": 1 << 20}, {}, "it has no region that is large enough to tune"),
        ({}, {"TRITON_INTERPRET": "0"}, "its tensors are not on a GPU"),
    ],
)
def test_a_graph_that_is_not_tuned_starts_no_engine(options, variables, reason, monkeypatch):
    for name, value in {**variables, "OPENKERNEL_HOME": "new", "OPENKERNEL_ENGINE": "no"}.items():
        monkeypatch.setenv(name, value)
    assert_normalizes(compiled(normalize, **options))
    assert [report.reason for report in backend.reports()] == [reason]
    assert not Path("new").exists()


def test_a_failure_to_tune_warns_and_the_graph_still_runs(monkeypatch):
    monkeypatch.setenv("OPENKERNEL_HOME", "new")
    monkeypatch.setenv("OPENKERNEL_ENGINE", "absent")
    with pytest.warns(RuntimeWarning, match="cannot start the engine"):
        assert_normalizes(compiled(normalize))
    assert "cannot start the engine" in backend.reports()[0].reason


def test_a_newer_entry_is_refused_and_a_damaged_one_is_missing(warm_cache, monkeypatch):
    shutil.copytree(os.environ["OPENKERNEL_HOME"] + "/cache/graphs", "copy/cache/graphs")
    monkeypatch.setenv("OPENKERNEL_HOME", "copy")
    manifests = list(Path("copy").rglob("openkernel.json"))
    for manifest in manifests:
        manifest.write_text('{"version": 1, "built')
    assert_normalizes(compiled(normalize, cache_only=True))
    assert backend.reports()[0].reason == "it is not in the cache"
    for manifest in manifests:
        manifest.write_text('{"version": 2}')
    with pytest.warns(RuntimeWarning, match="has version 2"):
        assert_normalizes(compiled(normalize))
    assert manifests[0].read_text() == '{"version": 2}'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tim": 3}, "max_tim is not an option"),
        ({"max_time": "5m"}, "Give a number"),
        ({"cache_only": "no"}, "Give True or False"),
        ({"fallback": "tvm"}, "inductor"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        assert_normalizes(compiled(normalize, **options))


RANK = """
import copy, json, sys, torch, openkernel.backend
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", "file://" + sys.argv[2], rank=rank, world_size=2)
torch.manual_seed(0)
class Layers(torch.nn.ModuleList):
    def forward(self, x):
        for layer in self:
            x = layer(x).tanh()
        return x
eager = Layers(torch.nn.Linear(24, 24) for _ in range(2))
# Such small buckets make Dynamo split the graph.
torch.distributed._DEFAULT_FIRST_BUCKET_BYTES = 2000
parallel = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(eager), bucket_cap_mb=0.002)
options = {"fallback": "eager", "max_time": 3000}
model = torch.compile(parallel, backend="openkernel", options=options)
for batches in torch.randn(3, 2, 8, 24):
    model.zero_grad(), eager.zero_grad()
    model(batches[rank]).square().mean().backward()
    eager(batches).square().mean().backward()
    gradients = [[each.grad for each in side.parameters()] for side in (model, eager)]
    torch.testing.assert_close(*gradients)
print(json.dumps([vars(report) for report in openkernel.backend.reports()]))
torch.distributed.destroy_process_group()
"""


def test_ranks_tune_once_between_them(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OPENKERNEL_HOME": "ranks"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, str(rank), tmp_path / "rendezvous"],
            env=environment,
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    try:
        printed = [rank.communicate(timeout=PATIENCE_S)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    # In some versions, Gloo prints a line of its own first.
    reports = [report for text in printed for report in json.loads(text.splitlines()[-1])]
    assert len(reports) > 4 and all(report["runs"] == "kernels" for report in reports)
    regions = list(Path("ranks/cache/graphs/regions").iterdir())
    assert sum(report["tuned"] for report in reports) == len(regions)
