"""Whole networks: repeated steps, rationed schedules and CUDA graphs."""

import copy
import json
import re
import shlex
import sys
import threading
from pathlib import Path

import pytest
import torch
from generated_harness import (
    ON_GPU,
    Compiled,
    Variant,
    assert_matches,
    known_operators,
    reference_text,
    running_kernels,
)

from openkernel.worker.loading import LoadedProblem
from openkernel.worker.reference import ProblemSettings, load_problem
from openkernel.worker.tracing import trace

needs_gpu = pytest.mark.skipif(not ON_GPU, reason="CUDA graphs need a GPU")
DEVICE = "cuda" if ON_GPU else "cpu"
THROUGH_LAYERS = """
for layer in self.layers:
    x = layer(x).tanh()
x
"""
BLOCK = "nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16))"


def layers(widths):
    return f"self.layers = nn.ModuleList(map(nn.Linear, {widths[:-1]}, {widths[1:]}))"


def blocks(count):
    return f"self.layers = nn.ModuleList({BLOCK} for _ in range({count}))"


def state_kernels(variant):
    """The number of tensors that each kernel writes, of those that end the model."""
    groups = variant.plan["groups"]
    last = max(place for place, group in enumerate(groups) if "aten.tanh" in group["operators"])
    return [len(group["layout"]) for group in groups[last + 1 :]]


@pytest.mark.parametrize("backend", ["triton", "cuda"])
def test_the_statistics_of_all_layers_share_their_launches(tmp_path, backend):
    block = "nn.Sequential(nn.Conv2d(a, b, 2, groups=a), nn.BatchNorm2d(b))"
    init = f"self.layers = nn.ModuleList({block} for a, b in [(3, 3), (3, 6), (6, 6)])"
    text = reference_text(THROUGH_LAYERS, {"x": "torch.randn(2, 3, 5, 5)"}, init)
    made = Compiled(tmp_path, text, backend=backend)

    assert state_kernels(made.check().first) == [3, 2, 4]


def test_a_batch_of_counters_is_bounded(tmp_path):
    init = "[self.register_buffer(f'n{i}', torch.tensor(i)) for i in range(30)]"
    forward = "for each in self.buffers():\n    each += 1\nx.tanh()"
    made = Compiled(tmp_path, reference_text(forward, {"x": "torch.randn(4)"}, init))

    assert state_kernels(made.check().first) == [24, 6]


def test_state_does_not_keep_a_large_tensor_waiting(tmp_path):
    forward = "y = x.sort()[0]\nself.row.copy_(y[0] * 2)\ny.sort(0)[0].tanh()"
    init = "self.register_buffer('row', torch.zeros(100))"
    made = Compiled(tmp_path, reference_text(forward, {"x": "torch.randn(100, 100)"}, init))

    assert state_kernels(made.check().first) == []


@pytest.fixture
def tune(fake, monkeypatch):
    """Optimizes a real graph on the pretend GPU."""
    monkeypatch.setenv("OPENKERNEL_HOME", str(fake.folder / "traces"))
    worker = [sys.executable, "-S", str(Path(__file__).with_name("network_worker.py"))]
    fake.write("fake-python", f"#!/bin/sh\nexec {shlex.join(worker)}\n")

    def optimize(forward, inputs, init, *flags, **script):
        path = fake.folder / fake.write("real.py", reference_text(forward, inputs, init))
        problem = load_problem(ProblemSettings(str(path), use_gpu=ON_GPU))
        fake.write("graph.json", json.dumps(trace(LoadedProblem(problem), known_operators())))
        reference = fake.problem(graph=str(fake.folder / "graph.json"), **script)
        (fake.folder / "requests.jsonl").unlink(missing_ok=True)
        return fake.json("optimize", "--reference", reference, "--retune", *flags)

    return optimize


@pytest.fixture
def replayed(tune, fake):
    """A reference and its `ModelNew` with a CUDA graph, and the harness that calls them."""

    def build(forward, init):
        inputs = {"x": "torch.randn(8, 16)"}
        result = tune(forward, inputs, init, "--out", "out", step_ms=0.002)
        assert result["plan"]["cuda_graph"]
        harness = Compiled(fake.folder, reference_text(forward, inputs, init))
        variant = Variant(result["plan"], fake.read("out/model_new.py"), [], "")
        return harness, *harness.models(variant)

    return build


def jobs(fake):
    return [job["source"] for request in fake.requests("compile") for job in request["jobs"]]


def test_repeated_blocks_share_their_kernels(compiled):
    few, many = (
        compiled(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, blocks(count), random_plans=0).check()
        for count in (3, 6)
    )
    assert len(many.first.jobs) > len(few.first.jobs)
    assert many.first.source.count("def launch_") == few.first.source.count("def launch_")


@pytest.mark.parametrize(
    "forward",
    [
        "(x + 1).sum(1), (y + 2).sum(1)",
        "x.sum(1), y.sum(0)",
        "x.sum(1), y.amax(1)",
        "x.sum(1), y.sum(1, keepdim=True)",
        "x @ y, y.t() @ x",
        "x.relu(), y.relu().half()",
        "x[1:].cos(), y[:-1].cos()",
    ],
)
def test_steps_that_differ_in_one_detail_keep_their_own_kernels(compiled, forward):
    inputs = dict.fromkeys("xy", "torch.randn(16, 16)")
    assert compiled(forward, inputs, random_plans=0).check().first.source.count("def launch_") == 2


def test_the_steps_of_a_loop_over_time_share_their_kernels(compiled):
    forward = """
    h = x[0]
    for t in range(1, 24):
        h = self.cell(h + x[t]).tanh()
    h
    """
    made = compiled(forward, {"x": "torch.randn(24, 3, 5)"}, "self.cell = nn.Linear(5, 5)", 0)
    assert made.check().first.source.count("def launch_") <= 3


def test_buffers_that_trade_places_are_written_in_order(compiled):
    forward = """
    last = self.d + x
    self.d.copy_(self.c); self.c.copy_(self.b); self.b.copy_(self.a); self.a.copy_(last)
    last * 2
    """
    init = "[self.register_buffer(name, torch.rand(7)) for name in 'abcd']"
    compiled(forward, {"x": "torch.randn(7)"}, init, random_plans=0).check()


@pytest.mark.parametrize(
    ("forward", "in_place"),
    [
        ("x.mul_(0.9).add_(y); y.sub_(x.abs().sqrt())\nx + y", {"x", "y"}),
        ("x.mul_(y)\nx", {"x"}),
        ("x.add_(x.t().clone())\ny + 1", set()),
        ("x.copy_(x.roll(1, 0) + x)\ny + 1", set()),
        ("x.copy_(y * 2)\ny + 1", {"x"}),
        ("z = x.sort().values; x.copy_(z.t() * y)\nz", {"x"}),
        ("old = x.clone(); x.copy_(y * 2); z = x.sort().values\nz @ old", set()),
        ("x.copy_(y * 2)\nx", {"x"}),
        ("old = x.clone(); x.add_(1); z = x @ y\nz + old", set()),
        ("old = x.clone(); x.add_(1); z = x.sort().values\nz @ old[1:].t()", set()),
    ],
)
def test_a_new_value_is_written_in_place_only_if_the_old_is_done_with(compiled, forward, in_place):
    made = compiled(forward, dict.fromkeys("xy", "torch.randn(40, 40)"), backend="triton").check()
    launchers = made.first.source.partition("def ok_run")[0]
    assert set(re.findall(r"^    \w+ = ([xy])$", launchers, re.MULTILINE)) == in_place


@pytest.mark.parametrize("write", ["x.add_(y.t())", "x.copy_(y.t() + y)"])
def test_a_tiled_kernel_writes_in_place_too(compiled, write):
    inputs = dict.fromkeys("xy", "torch.randn(2048, 2048)")
    made = compiled(f"{write}\nx", inputs, random_plans=0, backend="triton")
    assert made.first.plan["groups"][0]["schedule"]["columns"] > 0
    assert "ok_empty" not in made.first.source


def test_an_argument_that_is_a_written_buffer_goes_to_the_reference(compiled):
    init = "self.register_buffer('h', torch.rand(30, 30))"
    made = compiled("self.h.add_(x.flip(0))\nself.h", {"x": "torch.randn(30, 30)"}, init, 0).check()
    _, new = made.models(made.first)
    with torch.no_grad(), pytest.warns(RuntimeWarning, match="falls back"):
        new(new.h)


@pytest.mark.parametrize(
    "forward", ["t = self.row + x; self.h.copy_(x * 2)\nt", "self.h.copy_(x * 2)\nself.row + x"]
)
def test_a_written_buffer_of_which_another_is_a_view_goes_to_the_reference(compiled, forward):
    init = "self.register_buffer('h', torch.rand(30, 30)); self.register_buffer('row', self.h[0])"
    made = compiled(forward, {"x": "torch.randn(30, 30)"}, init, 0)
    reference, new = made.models(made.first)
    inputs = made.problem.draw_inputs(0)
    with torch.no_grad(), pytest.warns(RuntimeWarning, match="falls back"):
        assert_matches(new(*inputs), reference(*inputs))


def test_buffers_that_lie_side_by_side_keep_their_kernels(compiled):
    init = "k, v = torch.rand(2, 30); self.register_buffer('k', k); self.register_buffer('v', v)"
    made = compiled("self.k.copy_(x * 2)\nself.v + x", {"x": "torch.randn(30)"}, init, 0).check()
    assert set(made.first.families) == {"pointwise"}


def test_a_network_that_has_run_leaves_a_nested_tensor_to_the_reference(compiled):
    made = compiled(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, layers([16] * 8), random_plans=0)
    reference, new = made.models(made.first)
    (x,) = made.problem.draw_inputs(0)
    made.call(new, [x])
    nested = torch.nested.nested_tensor([x, x[:5]])
    with running_kernels(), pytest.warns(RuntimeWarning, match="falls back"):
        assert_matches(new(nested).unbind(), reference(nested).unbind())


def test_a_plan_that_fused_a_loops_slices_still_builds(tune, fake):
    forward, inputs = "sum(x[:, i : i + 64] for i in range(20))", {"x": "torch.randn(64, 128)"}
    tune(forward, inputs, "pass", step_ms=1)
    fake.run("sweep", "problem.py", "--out", "swept")
    (state,) = [
        path for path in (fake.folder / "swept").glob("*.json*") if "methods" in path.read_text()
    ]
    fused = re.sub(r'"slice\w*": ?"pytorch",?', "", state.read_text())
    state.write_text(re.sub(r",\s*}", "}", fused))
    fake.forget_requests()
    fake.run("sweep", "problem.py", "--out", "swept", "--replay")
    assert "aten.slice" not in fake.requests("evaluate")[0]["source"]


def test_a_rejected_cuda_graph_leaves_the_kernels(tune):
    inputs = {"x": "torch.randn(8, 16)"}
    result = tune(THROUGH_LAYERS, inputs, layers([16] * 9), step_ms=0.002, reject_with="OkReplay")
    assert result["changes_reference"]
    assert "cuda_graph" not in result["plan"]


def test_the_runner_up_of_a_launch_bound_model_gets_a_cuda_graph_too(tune):
    inputs = {"x": "torch.randn(8, 16)"}
    result = tune(THROUGH_LAYERS, inputs, layers([16] * 9), step_ms=0.002, reject=2)
    assert result["changes_reference"]
    assert result["plan"]["cuda_graph"]


def test_a_network_notices_a_replaced_layer(compiled):
    made = compiled(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, blocks(3), random_plans=0)
    reference, new = made.models(made.first)
    inputs = made.problem.draw_inputs(2)
    for model in (reference, new):
        layer = model.layers[1][0]
        layer.weight = torch.nn.Parameter(layer.weight.detach() * 3)
    assert_matches(made.call(new, inputs), made.call(reference, inputs))
    new.layers[2][0] = torch.nn.Identity()
    with pytest.raises(RuntimeWarning, match="differ from those it was built for"):
        made.call(new, inputs)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda weight: weight.double(), "is not a torch.float32 tensor"),
        (lambda weight: weight[:, :8], "of shape"),
        (lambda weight: weight.t(), "does not have the strides"),
        (lambda weight: weight._neg_view(), "negated"),
        (lambda weight: weight.to("meta"), "is on meta"),
    ],
)
def test_a_network_that_has_run_notices_a_changed_tensor(compiled, change, reason):
    made = compiled(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, blocks(3), random_plans=0)
    _, new = made.models(made.first)
    inputs = made.problem.draw_inputs(2)
    made.call(new, inputs)
    made.call(new, inputs)
    layer = new.layers[1][0]
    layer.weight = torch.nn.Parameter(change(layer.weight.detach()))
    with pytest.raises(RuntimeWarning, match=reason):
        made.call(new, inputs)


@pytest.mark.parametrize("mode", [torch.enable_grad, lambda: torch.autocast(DEVICE)])
def test_a_network_that_has_run_notices_another_mode(compiled, mode):
    made = compiled(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, blocks(3), random_plans=0)
    _, new = made.models(made.first)
    inputs = made.problem.draw_inputs(2)
    made.call(new, inputs)
    with running_kernels(), mode(), pytest.warns(RuntimeWarning, match="gradients|autocast"):
        new(*inputs)


def test_a_repeated_block_is_tuned_once(tune, fake):
    counts = []
    for depth in (4, 12):
        tune(THROUGH_LAYERS, {"x": "torch.randn(2048, 512)"}, layers([512] * depth), step_ms=1)
        counts.append((len(jobs(fake)), len(fake.requests("trial"))))
    assert counts[0] == counts[1]


def test_schedules_go_to_the_step_that_takes_the_time(tune, fake):
    forward = "[x[:, : 4096 - 16 * i].softmax(1) for i in range(16)], x[:, :512].cos().sum(1)"
    tune(forward, {"x": "torch.randn(2048, 4096)"}, "pass", step_ms=1, slow="cos")
    ahead, later = (
        [job["source"] for job in request["jobs"]] for request in fake.requests("compile")
    )
    assert len(ahead) == 17 + 16
    assert sum("cos" in source for source in ahead) == 1
    assert later
    assert all("cos" in source for source in later)


def test_plans_that_differ_in_one_step_do_not_each_time_the_schedules_of_the_others(tune, fake):
    forward = "[x[:, : 4096 - 16 * i].softmax(1) for i in range(16)], x[:2, :8] @ x[:8, :8]"
    inputs = {"x": "torch.randn(2048, 4096)"}
    tune(forward, inputs, "pass", "--skills", "off", step_ms=1, noise=0.01)
    marked = [each["source"] for each in fake.requests("trial") if each["check"] == "none"]
    by_pytorch = [source for source in marked if "= aten.m" in source and "launch_" in source]
    assert len(by_pytorch) == 1


@pytest.mark.parametrize(
    ("forward", "leads"), [("F.silu(a @ b.T) * c", True), ("a @ b.T + bias", False)]
)
def test_a_pipeline_is_tried_first_for_a_heavy_epilogue(tune, fake, forward, leads):
    rows = {"a": 2048, "b": 4096, "c": 2048, "bias": 1}
    inputs = {name: f"torch.empty({m}, 4096, dtype=torch.bfloat16)" for name, m in rows.items()}
    tune(forward, inputs, "pass", "--skills", "off", step_ms=1)
    tried = ["PipelinedMatmul" in each["source"] for each in fake.requests("trial")]
    assert (tried[0], any(tried)) == (leads, True)


def test_a_step_whose_only_schedule_does_not_compile_takes_another(tune, fake):
    forward = "[x[:, : 4096 - 16 * i].softmax(1) for i in range(16)], x[:, :512].cos().sum(1)"
    inputs = {"x": "torch.randn(2048, 4096)"}
    tune(forward, inputs, "pass", "--skills", "off", step_ms=1)
    first = next(source for source in jobs(fake) if "cos" in source)
    unfit = first[first.index("# Computes") : first.index("@triton.jit", first.index("# Computes"))]
    plan = tune(forward, inputs, "pass", "--skills", "off", step_ms=1, unfit=unfit)["plan"]
    assert {group["family"] for group in plan["groups"]} == {"reduction"}
    assert sum("cos" in source for source in jobs(fake)) > 1


def test_a_budget_that_compiling_uses_up_still_gives_each_plan_one_trial(tune, fake):
    inputs = {"x": "torch.randn(2048, 512)"}
    result = tune(THROUGH_LAYERS, inputs, layers([512] * 3), "--max-time", 1e-9, step_ms=1)
    assert (result["stopped_by"], result["changes_reference"]) == ("max-time", True)
    assert len(fake.requests("compile")) == 1
    marked = [each["source"] for each in fake.requests("trial") if each["check"] == "none"]
    assert sum("launch_" not in source for source in marked) == 1
    tune(THROUGH_LAYERS, inputs, layers([512] * 3), "--max-time", "1h", step_ms=1)
    assert len(fake.requests("compile")) == 2


@pytest.mark.parametrize(("step_ms", "replays"), [(0.002, True), (1, False)])
def test_only_a_launch_bound_model_gets_a_cuda_graph(tune, step_ms, replays):
    result = tune(THROUGH_LAYERS, {"x": "torch.randn(8, 16)"}, layers([16] * 9), step_ms=step_ms)
    assert result["plan"].get("cuda_graph", False) == replays


@pytest.mark.parametrize(
    ("before", "result", "x"),
    [
        ("x.add_(1)", "y", "torch.randn(8, 16)"),
        ("self.last = x * 2", "y", "torch.randn(8, 16)"),
        ("pass", "y, y.t()", "torch.randn(8, 16)"),
        ("pass", "y, x[0]", "torch.randn(8, 16)"),
        ("pass", "y[:1].expand(4, 16)", "torch.randn(8, 16)"),
        ("pass", "y", "torch.randn(1, 16).expand(8, 16)"),
    ],
)
def test_no_cuda_graph_where_copies_would_show(tune, before, result, x):
    forward = f"{before}; y = x\nfor layer in self.layers: y = layer(y).tanh()\n{result}"
    assert "cuda_graph" not in tune(forward, {"x": x}, layers([16] * 9), step_ms=0.002)["plan"]


def test_a_replayed_model_follows_new_inputs_and_leaves_kept_results_alone(replayed):
    harness, reference, new = replayed(THROUGH_LAYERS, blocks(3))
    inputs = [harness.problem.draw_inputs(seed) for seed in range(4)]
    kept = [harness.call(new, each) for each in inputs]
    assert_matches(kept, [harness.call(reference, each) for each in inputs])


@needs_gpu
def test_a_replay_follows_changed_and_replaced_parameters(replayed):
    harness, reference, new = replayed(THROUGH_LAYERS, blocks(3))
    inputs = harness.problem.draw_inputs(0)
    for call in range(8):
        for model in (reference, new):
            layer = model.layers[0][0]
            layer.bias.data.mul_(1.5)
            if call == 3:
                layer.weight = torch.nn.Parameter(layer.weight.detach().flip(0))
        assert_matches(harness.call(new, inputs), harness.call(reference, inputs))
    assert_matches(harness.call(copy.deepcopy(new), inputs), harness.call(reference, inputs))


@needs_gpu
def test_a_replay_draws_the_random_numbers_of_eager(replayed):
    harness, reference, new = replayed(THROUGH_LAYERS.replace("(x)", "(F.dropout(x))"), blocks(3))
    (x,) = harness.problem.draw_inputs(0)
    draws = []
    for model in (new, reference):
        torch.manual_seed(5)
        with torch.no_grad():
            draws.append([model(x) for _ in range(3)])
    assert_matches(*draws)


@needs_gpu
def test_a_replay_serves_other_streams_threads_modes_and_captures(replayed):
    harness, reference, new = replayed(THROUGH_LAYERS, layers([16] * 9))
    inputs = [harness.problem.draw_inputs(seed)[0] for seed in range(4)]
    with torch.inference_mode():
        new(inputs[0])
    results = {}

    def serve(number):
        with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
            results[number] = [new(inputs[number]) for _ in range(20)]

    torch.cuda.synchronize()
    threads = [threading.Thread(target=serve, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    with torch.no_grad():
        assert_matches([results[n] for n in range(4)], [[reference(x)] * 20 for x in inputs])
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            captured = new(inputs[0])
        inputs[0].copy_(inputs[1])
        graph.replay()
        assert_matches(captured, reference(inputs[1]))
