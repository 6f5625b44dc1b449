"""The compile pool fills Triton's cache without a GPU, and outlives its jobs' failures."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import triton
from cli_runner import wait_until
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from openkernel.worker.compile_pool import CompilePool
from openkernel.worker.cuda import toolchain
from openkernel.worker.offline import ignore_line_numbers, import_source, tensor_core_types
from openkernel.worker.quiet import asking_for_quiet

SOURCE = """
import os, time
import torch, triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def square(size: tl.constexpr):
    return tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]

@triton.jit
def product(a, b, out, SIZE: tl.constexpr):
    tl.store(out + square(SIZE), tl.dot(a.load([0, 0]), tl.load(b + square(SIZE))))

def run(device, a, b):
    out = torch.empty_strided((64, 64), (64, 1), device=device)
    tiles = TensorDescriptor(a, [64, 64], [64, 1], [64, 64])
    product[(1,)](tiles, b.t(), out, SIZE=64, num_warps=4, num_stages=2)

def wide_grid(device, a, b):
    product[(1, 70000)](a, b, b, 64)

def crash(device, a, b):
    os.abort()

def hang(device, a, b):
    time.sleep(3600)
"""


def job(entry="run", dtype="float16", offset=0):
    matrix = {"dtype": dtype, "shape": [64, 64], "strides": [64, 1]}
    return {"source": SOURCE, "entry": entry, "arguments": [matrix, matrix | {"offset": offset}]}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENKERNEL_HOME", str(home))
        patch.setenv("TRITON_CACHE_DIR", str(home / "triton"))
        started = CompilePool(2)
        yield started
        started.close()


def test_reports_resources(pool):
    results = pool.compile([job(), job(dtype="bfloat16"), job(dtype="float32")], 90)
    kernels = [kernel for result in results for kernel in result["kernels"]]
    assert [kernel["tensor_core_types"] for kernel in kernels] == [["f16"], ["bf16"], ["tf32"]]
    assert (kernels[0]["name"], kernels[0]["spill_bytes"]) == ("product", 0)
    assert 32 <= kernels[0]["registers"] <= 255 and kernels[0]["shared_bytes"] >= 2 * 64 * 64 * 2


def test_failures_stay_with_their_job(pool):
    results = pool.compile([job("crash"), job(dtype="int64"), job("wide_grid"), job()], 90)
    assert "SIGABRT" in results[0]["error"]
    assert "int64" in results[1]["error"]
    assert "65535" in results[2]["error"]
    assert results[3]["error"] is None
    assert "took more than" in pool.compile([job("hang")], 90, timeout_s=0.1)[0]["error"]
    assert pool.compile([job()], 90)[0]["error"] is None


def test_compiling_stands_still_while_calls_are_timed(pool, tmp_path):
    note = tmp_path / "pid"
    lingering = f"""
def linger(device, a, b):
    os.symlink(f"/proc/{{os.getpid()}}", "{note}")
    while os.path.exists("{note}"):
        time.sleep(0.01)
    run(device, a, b)
"""
    with ThreadPoolExecutor() as threads:
        results = threads.submit(pool.compile, [job("linger") | {"source": SOURCE + lingering}], 90)
        wait_until(note.exists)
        with asking_for_quiet():
            wait_until(lambda: "T (stopped)" in Path(note, "status").read_text())
            note.unlink()
        assert results.result()[0]["error"] is None


def test_a_launch_finds_the_kernel_in_the_cache(pool, monkeypatch):
    pool.compile([job(offset=1), job(offset=8)], 90)
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    hits, run = [], JITFunction.run
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(JITFunction, "run", lambda *a, **k: run(*a, **k | {"warmup": True}))
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda **k: hits.append(k["cache_hit"])
    )
    ignore_line_numbers()
    moved = import_source("\n\n# At other lines of another file.\n" + SOURCE)
    storage = torch.zeros(64 * 64 + 1, dtype=torch.float16)
    aligned, unaligned = storage[:-1].view(64, 64), storage[1:].view(64, 64)
    moved.run("cpu", aligned, aligned)
    moved.run("cpu", aligned, unaligned)
    assert hits == [True, True]


def test_launchers_are_built_with_the_drivers_library_and_no_gpu(tmp_path, monkeypatch):
    """As on a cluster's login node."""
    stub = toolchain.toolkit() and toolchain.toolkit() / "lib64/stubs/libcuda.so"
    if not (stub and stub.exists()):
        pytest.skip("it needs the CUDA toolkit's stub of the driver")
    for name in ("libcuda.so", "libcuda.so.1"):
        (tmp_path / name).symlink_to(stub)
    for name in ("LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH", "TRITON_CACHE_DIR", "OPENKERNEL_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with closing(CompilePool(1)) as pool:
        assert pool.compile([job()], 90, timeout_s=600)[0]["error"] is None
    assert list(tmp_path.glob("*/*.so"))


def test_tensor_core_types_leave_out_the_accumulator():
    ptx = """
        mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32 {%r1};
        wgmma.mma_async.sync.aligned.m64n64k32.f16.e4m3.e5m2 {%r1};
        cvt.rna.tf32.f32 %r1, %r2;
    """
    assert tensor_core_types(ptx) == ["e4m3", "e5m2", "s8"]
