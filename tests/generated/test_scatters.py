"""Entries written into a buffer or an argument where it lies, as a key-value cache is filled."""

import pytest
import torch
from generated_harness import ON_GPU, Compiled, reference_text, running_kernels

from openkernel.worker.offline import compile_only, import_source

BACKENDS = pytest.mark.parametrize("backend", ["triton", "cuda"])
CACHE = "self.register_buffer('cache', torch.rand(6, 5, 7, 8))"
AT = {"at": "torch.tensor([4, 0, 1])", "back": "torch.tensor([-1, 2, -4], dtype=torch.int32)"}
WRITES = {
    "first axis": ("self.cache[at] = x.tanh()", (3, 5, 7, 8)),
    "last axis": ("self.cache[..., back] = x.tanh()", (6, 5, 7, 3)),
    "adjacent axes": ("self.cache[:, at, back] = x.tanh()", (6, 3, 8)),
    "axes apart": ("self.cache[:, back, :, at] = x.tanh()", (3, 6, 7)),
    "a grid of indices": ("self.cache[at[:, None], :, back] = x.tanh()", (3, 3, 5, 8)),
    "every axis": ("self.cache[at, back, at, back] = x", (3,)),
    "broadcast entries": ("self.cache[:, at] = x.exp()", (7, 1)),
    "transposed entries": ("self.cache[at, back] = x.permute(2, 1, 0)", (8, 7, 3)),
    "one entry": ("self.cache[at[:1], at[:1], at[:1], at[:1]] = x", (1,)),
    "index_copy_": ("self.cache.index_copy_(-2, at, x.tanh())", (6, 5, 3, 8)),
}


def compiled(folder, forward, inputs, init=CACHE, sizes=None, **request):
    return Compiled(folder, reference_text(forward, inputs, init, sizes), **request)


@BACKENDS
@pytest.mark.parametrize(("write", "shape"), WRITES.values(), ids=WRITES)
def test_entries_are_written_by_a_kernel(tmp_path, backend, write, shape):
    inputs = {"x": f"torch.randn({shape})", **AT}
    made = compiled(tmp_path, f"{write}\nx", inputs, backend=backend)

    assert made.check().first.families == ["pointwise"]


@BACKENDS
@pytest.mark.parametrize(
    "reader", ["cache * 2", "cache.sum(0)", "cache.T @ cache", "cache.sort(0)"]
)
def test_the_new_cache_is_read_by_a_later_kernel(tmp_path, backend, reader):
    """The write has as many elements as the cache, so that the two could share a kernel."""
    inputs = {
        "cache": "torch.randn(40, 72)",
        "x": "torch.randn(40, 72)",
        "at": "torch.randperm(40)",
    }
    forward = f"cache[at] = x.tanh()\n{reader}"
    made = compiled(tmp_path, forward, inputs, "pass", backend=backend, random_plans=2)

    assert made.check().first.plan["groups"][0]["operators"] == ["aten.tanh", "aten.index_put_"]


def test_a_write_does_not_join_a_reduction(tmp_path):
    inputs = {"x": "torch.randn(3, 5, 7, 8)", **AT}
    made = compiled(tmp_path, "self.cache[at] = x.softmax(-1)\nx.sum(1)", inputs, random_plans=2)

    groups = made.check().first.plan["groups"]
    assert [each["family"] for each in groups if "aten.index_put_" in each["operators"]] == [
        "pointwise"
    ]


@BACKENDS
def test_keys_and_values_share_a_launch(tmp_path, backend):
    cache = "torch.randn(4, 2, 9, 16).bfloat16()"
    inputs = {"keys": cache, "values": cache, "x": "torch.randn(4, 4, 16).bfloat16()"}
    forward = """
        rows = torch.arange(4, device=x.device)
        keys[rows, :, at] = x[:, :2].sin()
        values[rows, :, at] = x[:, 2:]
        x
    """
    inputs["at"] = "torch.randint(9, (4,))"
    made = compiled(tmp_path, forward, inputs, "pass", backend=backend)

    assert made.check().first.families == ["pointwise"]
    assert made.first.compile_for(90)


@pytest.mark.parametrize("dtype", ["int64", "bool"])
def test_a_table_of_any_type_is_written(tmp_path, dtype):
    table = f"torch.zeros(9, dtype=torch.{dtype})"
    forward = "table[at] = (at > 0).to(table.dtype)\nat"
    made = compiled(tmp_path, forward, {"table": table, **AT}, "pass")

    assert made.check().first.families == ["pointwise"]


def test_the_entries_and_the_cache_may_change_in_size(tmp_path):
    inputs = {"cache": "torch.randn(b, 50, 8)", "x": "torch.randn(b, n, 8)"}
    inputs["at"] = "torch.randperm(50)[:n]"
    made = compiled(
        tmp_path,
        "cache[:, at] = x.tanh()\nx",
        inputs,
        "pass",
        sizes={"b": 3, "n": 6},
        dynamic="b=1..8,n=1..50",
    )

    assert made.first.families == ["pointwise"]
    for sizes in [{"b": 1, "n": 1}, {"b": 7, "n": 41}]:
        made.check(sizes=sizes)


@pytest.mark.parametrize(
    "forward",
    [
        "old = self.cache * 2\nself.cache[at] = x\nold + self.cache",
        "self.cache.index_put_((at,), x, accumulate=True)\nx",
        "self.cache[self.cache[:, 0, 0, 0] > 0.5] = x[0]\nx",
    ],
    ids=["its old values are read", "it adds", "by a mask"],
)
def test_other_writes_stay_pytorchs(tmp_path, forward):
    made = compiled(tmp_path, forward, {"x": "torch.randn(3, 5, 7, 8)", **AT})

    assert "pytorch" in made.check().first.families


def launch_at(index, variant, cache):
    launch = getattr(import_source(variant.source), variant.jobs[0]["entry"])
    launch(cache.device, torch.ones(1, 8), torch.tensor([index]), cache)


@pytest.mark.skipif(ON_GPU, reason="the error would end this process's use of the GPU")
@pytest.mark.parametrize("index", [6, -7])
def test_a_bad_index_is_an_error_and_writes_nothing(tmp_path, index):
    inputs = {"cache": "torch.zeros(6, 8)", "x": "torch.ones(1, 8)", "at": "torch.tensor([2])"}
    triton, cuda = (
        compiled(tmp_path, "cache[at] = x\nx", inputs, "pass", backend=backend).first
        for backend in ("triton", "cuda")
    )
    cache = torch.zeros(6, 8)

    with running_kernels(), pytest.raises(Exception, match="__trap"):
        launch_at(index, cuda, cache)
    with running_kernels():  # Triton's interpreter leaves out assertions
        launch_at(index, triton, cache)
    assert not cache.any()
    with compile_only(90) as kernels:
        launch_at(index, triton, cache)
    assert "__assertfail" in kernels[0].asm["ptx"]
