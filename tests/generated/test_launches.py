"""`ok_launch` skips Triton's search for the compiled kernel only where that would find the same."""

import functools
from types import SimpleNamespace

import pytest
import torch
from generated_harness import ON_GPU, assert_matches

from openkernel.worker.offline import import_source

GPU = torch.device("cuda", 0)


class Binary:
    def __init__(self, calls):
        self.calls = calls

    def __getitem__(self, grid):
        return lambda *words, stream: self.calls.append(("direct", grid[0], *words))


class JITFunction:
    arg_names = ("x_ptr", "other")

    def __init__(self):
        self.fn, self.calls = object(), []

    def __getitem__(self, grid):
        return lambda *arguments, **options: self.run(grid)

    def run(self, grid):
        self.calls.append(("search", grid[0]))
        return Binary(self.calls)


@pytest.fixture
def launch(compiled, monkeypatch):
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 0, raising=False)
    result = compiled("x + 1", {"x": "torch.randn(8)"}, random_plans=0, backend="triton")
    return import_source(result.first.source).ok_launch


def test_a_second_launch_goes_direct_with_its_own_addresses(launch):
    kernel, x, y = JITFunction(), torch.zeros(8), torch.zeros(8)
    launch(kernel, 3, GPU, x, 7, num_warps=4)
    launch(kernel, 5, GPU, y, 7, num_warps=4)
    assert kernel.calls == [("search", 3), ("direct", 5, y.data_ptr(), 7)]


def descriptor(*block):
    return SimpleNamespace(base=torch.zeros(8), block_shape=block)


@pytest.mark.parametrize(
    "change",
    [
        {"x": torch.zeros(9)[1:]},
        {"x": torch.zeros(8).half()},
        {"other": descriptor(64, 32)},
        {"other": 1},
        {"warps": 8},
        {"device": torch.device("cuda", 1)},
    ],
)
def test_whatever_triton_specializes_on_makes_it_search_again(launch, change):
    kernel = JITFunction()
    usual = {"x": torch.zeros(8), "other": descriptor(64, 64), "warps": 4, "device": GPU}
    for each in (usual, usual, usual | change):
        launch(kernel, 1, each["device"], each["x"], each["other"], num_warps=each["warps"])
    assert [call[0] for call in kernel.calls] == ["search", "direct", "search"]


def test_a_named_argument_or_an_unnumbered_gpu_is_left_to_triton(launch):
    kernel = JITFunction()
    for _ in range(2):
        launch(kernel, 1, GPU, torch.zeros(8), other=64)
        launch(kernel, 1, torch.device("cuda"), torch.zeros(8), 7)
    assert kernel.calls == [("search", 1)] * 4


def test_a_kernel_whose_run_is_no_method_is_left_to_triton(launch, monkeypatch):
    kernel = JITFunction()
    kernel.run = kernel.run  # as in Triton 3.5's interpreter
    monkeypatch.delattr(JITFunction, "run")
    for _ in range(2):
        launch(kernel, 1, GPU, torch.zeros(8), 7)
    assert kernel.calls == [("search", 1)] * 2


@pytest.mark.parametrize("named", [lambda wrapper: wrapper, functools.wraps(JITFunction.run)])
def test_a_wrapper_of_tritons_launch_sees_every_one(launch, monkeypatch, named):
    kernel, x, run = JITFunction(), torch.zeros(8), JITFunction.run
    launch(kernel, 1, GPU, x, 7)
    monkeypatch.setattr(JITFunction, "run", named(lambda self, grid: run(self, grid)))
    for _ in range(2):
        launch(kernel, 1, GPU, x, 7)
    assert kernel.calls == [("search", 1)] * 3


@pytest.mark.skipif(not ON_GPU, reason="the interpreter compiles nothing")
def test_aligned_and_unaligned_calls_take_turns(compiled):
    result = compiled("x.exp() + 1", {"x": "torch.randn(4096)"}, random_plans=0, backend="triton")
    reference, new = result.models(result.first)
    for start in (0, 0, 1, 1, 0):
        x = torch.randn(4097, device="cuda")[start : start + 4096]
        with torch.no_grad():
            assert_matches(new(x), reference(x))
