"""The graph repeats what forward does, whatever shape its inputs, state and results take."""

import builtins
import json

import pytest
import torch
from graph_runner import KNOWN, define, run_graph
from references import checked_trace, load, reference_text

from openkernel.worker.tracing import trace

CASES = {
    "tuples and scalars": {"forward": "return x + 1, None, 3, 'text', [x * 2, (x,)], x.shape"},
    "dict": {"forward": "return {'a': x.sum(), 'b': {'c': x.max(1)}}"},
    "namedtuple and dataclass": {
        "top": """
            import collections, dataclasses
            Pair = collections.namedtuple("Pair", "first second")
            @dataclasses.dataclass
            class Output:
                value: torch.Tensor
        """,
        "forward": "return Pair(x + 1, Output(-x))",
    },
    "nothing returned": {"forward": "x.mul_(2)"},
    "in place": {"forward": "x.relu_()\nx[1] += 1\nx[:, 2:4] = 0\nreturn x"},
    "nested inputs": {
        "parameters": "xs, table, factor, flag=True, *rest, bias=None, **options",
        "inputs": "[torch.ones(3), torch.randn(3)], {'key': torch.randn(3), 'n': 2}, 0.5",
        "forward": "return (xs[0] + xs[1]) * table['key'] * table['n'] * factor",
    },
    "star arguments": {"parameters": "*args", "forward": "return args[0].exp()"},
    "builtin names": {"parameters": "input", "forward": "return input.sum().abs().pow(2)"},
    "attributes": {
        "init": """
            self.plain = torch.randn(6)
            self.listed = [torch.randn(6)]
            self.register_buffer("hidden", torch.randn(6), persistent=False)
            self.weights = nn.ParameterList([torch.randn(6)])
            self.named = nn.ModuleDict({"a-b": nn.Linear(6, 6)})
        """,
        "forward": "return self.named['a-b'](x * self.plain + self.listed[0] - self.hidden"
        " + self.weights[0])",
    },
    "constants": {
        "top": "OFFSET = torch.arange(6.0)",
        "forward": "return x * torch.tensor([1.0, 2, 3, 4, 5, torch.inf]) + OFFSET"
        " + torch.tensor(2.0, device=x.device) + x[:, [0, 0, 1, 2, 3, 4]]",
    },
    "regions": {
        "forward": """
            with torch.autocast("cpu", dtype=torch.bfloat16):
                y = x @ x.T
            with torch.enable_grad():
                z = y + 1
            with torch.no_grad():
                return z * 2
        """
    },
    "constructor needs values": {
        "init": "self.rate = torch.linspace(0, 1, 3)[1].item()",
        "forward": "return x * self.rate",
    },
    "closure over the model": {
        "init": "self.linear = nn.Linear(6, 6)\nself.apply_it = lambda x: self.linear(x) * 2",
        "forward": "return self.apply_it(x)",
    },
    "weight norm": {
        "init": "self.linear = nn.utils.parametrizations.weight_norm(nn.Linear(6, 6))",
        "forward": "return self.linear(x)",
    },
    "writes through data": {
        "init": "self.scale = nn.Parameter(torch.ones(6))",
        "forward": "self.scale.data.mul_(2)\nself.scale.data = x[0] + self.scale\n"
        "return x * self.scale",
    },
    "rebound buffer": {
        "init": "self.register_buffer('mean', torch.zeros(6))",
        "forward": "self.mean = self.mean * 0.9 + x.mean(0)\nreturn x - self.mean",
    },
    "transformer": {
        "init": "self.layer = nn.TransformerEncoderLayer(6, 2, 8, dropout=0.0)",
        "forward": "return self.layer(x)",
    },
    "remembered device": {
        "init": "self.w = nn.Parameter(torch.Tensor(6))\nnn.init.normal_(self.w)\n"
        "self.place = torch.ones(1).device",
        "forward": "return x + self.w + torch.ones(6, device=self.place)",
    },
    "seeded global": {
        "top": "torch.manual_seed(7)\nskipped = torch.randn(3)\nSHIFT = torch.randn(6)",
        "forward": "return x + SHIFT",
    },
    "compiled helper": {
        "top": """
            @torch.compile(backend="eager")
            def double(x):
                return x * 2
        """,
        "forward": "return double(x)",
    },
    "unread random draw": {"forward": "torch.rand(5)\nreturn x + torch.rand_like(x)"},
}


@pytest.mark.parametrize("case", CASES)
def test_matches_eager(tmp_path, case):
    graph = checked_trace(load(tmp_path, reference_text(**CASES[case])), tolerance=1e-4)
    json.dumps(graph, allow_nan=False)
    nodes = [part for node in graph["nodes"] for part in (node, *node.get("decomposition", []))]
    tensors = [entry["tensor"] for entry in graph["inputs"]]
    names = [tensor["name"] for tensor in tensors + [r for n in nodes for r in n["results"] if r]]
    assert len(set(names)) == len(names)
    assert not set(names) & set(dir(builtins))


def test_node_has_the_protocols_form(tmp_path):
    text = reference_text("unused = x.exp()\nreturn x.t().clamp(max=torch.inf).max(0).values")
    graph = trace(load(tmp_path, text), KNOWN)
    view, clamp, largest = graph["nodes"]
    assert view["is_view"] and view["results"][0]["strides"] == [1, 6]
    assert clamp["arguments"] == {"self": {"tensor": "t"}, "min": None, "max": {"float": "inf"}}
    assert largest["statement"] == "max_1, max_2 = aten.max.dim(clamp, 0)"
    assert graph["outputs"] == ["max_1"]


def test_tied_parameter_is_one_input(tmp_path):
    init = "self.a = nn.Linear(6, 6, False)\nself.b = nn.Linear(6, 6, False)\n"
    text = reference_text("return self.b(self.a(x))", init=init + "self.b.weight = self.a.weight")
    loaded = load(tmp_path, text)
    graph = checked_trace(loaded)
    assert [entry["source"] for entry in graph["inputs"]] == ["x", "self.a.weight"]
    untied = loaded.problem.build_model(0)
    untied.b.weight = torch.nn.Parameter(torch.ones(6, 6))
    assert not define(graph)["matches_trace"](untied, torch.ones(4, 6))


@pytest.mark.parametrize(
    ("forward", "needed"),
    [
        ("return x + 1", []),
        ("self.state = x + 1\nreturn x * 2", []),
        ("return x + self.state", ["self.state"]),
        ("return x * len(self.state)", ["self.state"]),
        ("self.state.copy_(x[0])\nreturn x * 2", ["self.state"]),
        ("return x * len(vars(self)['state'])", ["self.state"]),
        ("return x * len(self.__dict__['state'])", ["self.state"]),
        ("return self.inner(x)", []),
        ("return self.inner(x) * len(self.inner.states[0])", ["self.inner.states[0]"]),
    ],
)
def test_a_plain_tensor_is_an_input_only_if_forward_reads_it(tmp_path, forward, needed):
    init = "self.state = torch.randn(6)\nself.inner = nn.ReLU()\n"
    text = reference_text(forward, init=init + "self.inner.states = [torch.randn(3)]")
    graph = checked_trace(load(tmp_path, text))
    assert [entry["source"] for entry in graph["inputs"]] == ["x", *needed]


def test_a_setting_that_is_read_through_vars_is_watched(tmp_path):
    loaded = load(tmp_path, reference_text("return x * vars(self)['gain']", init="self.gain = 2"))
    matches, model = define(checked_trace(loaded))["matches_trace"], loaded.problem.build_model(0)
    assert matches(model, torch.ones(4, 6))
    model.gain = 3
    assert not matches(model, torch.ones(4, 6))


def test_a_literal_does_not_follow_an_unread_tensor(tmp_path):
    init = "self.spare = torch.randn(5)\nself.used = torch.randn(2)"
    forward = "return self.used * torch.tensor([1.0, 2.0])"
    graph = checked_trace(
        load(tmp_path, reference_text(forward, init=init, parameters="", inputs=""))
    )
    assert graph["inputs"][0]["source"] == "traced_constant(0, self.used.device)"


def test_attribute_changed_by_forward_is_changed_again(tmp_path):
    text = reference_text("self.calls += 1\nreturn x * self.calls", init="self.calls = 1")
    loaded = load(tmp_path, text)
    graph = trace(loaded, KNOWN)
    names, model, x = define(graph), loaded.problem.build_model(0), torch.ones(4, 6)
    assert torch.equal(run_graph(graph, names, model, [x], decomposed=False), x * 2)
    assert model.calls == 2
    assert not names["matches_trace"](model, x)


def test_host_tensors_are_marked_beside_a_gpu_model(tmp_path):
    forward = "return self.linear(x) * torch.ones(()).exp() + torch.tensor([1.0] * 6).to(x.device)"
    forward += " + torch.tensor(0.5, device=x.device)"
    text = reference_text(forward, init="self.linear = nn.Linear(6, 6).cuda()")
    graph = trace(load(tmp_path, text, use_gpu=True), KNOWN)
    assert not any(entry["tensor"]["on_host"] for entry in graph["inputs"])
    assert graph["inputs"][0]["source"] == "traced_constant(0, x.device)"
    on_host = [node["op"] for node in graph["nodes"] if node["results"][0]["on_host"]]
    assert on_host == ["aten.ones", "aten.exp"]


@pytest.mark.parametrize(
    ("result", "moves"),
    [("torch.min(x, s) + s", True), ("x.half() * s", False), ("x * s, s", False)],
)
def test_a_literal_scalar_joins_the_gpu_tensors_that_use_it(tmp_path, result, moves):
    text = reference_text(f"s = torch.tensor(0.5)\nreturn {result}")
    graph = trace(load(tmp_path, text, use_gpu=True), KNOWN)
    assert any(node["results"][0]["on_host"] for node in graph["nodes"]) != moves


def test_huge_problem_is_traced_without_its_memory(tmp_path):
    text = reference_text(
        "return self.linear(x)",
        init="self.linear = nn.Linear(1 << 20, 1 << 20)",
        inputs="torch.randn(1 << 20, 1 << 20, device='cuda')",
    )
    loaded = load(tmp_path, text)
    assert not loaded.cost.fits_cpu_check
    assert trace(loaded, KNOWN)["nodes"][0]["results"][0]["shape"] == [1 << 20, 1 << 20]
