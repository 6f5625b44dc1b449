"""The same CUDA source gives the same values through the shim as on a GPU."""

import ctypes
from pathlib import Path

import pytest
import torch
from cuda_support import ARCHITECTURE, DEVICE, HAS_GPU, needs_toolkit, only_without_gpu

from openkernel.worker.cuda import NotRunnable, kernels, nvrtc
from openkernel.worker.cuda.session import Settings
from openkernel.worker.cuda.source import Source, Unit

pytestmark = needs_toolkit


@pytest.fixture(scope="module")
def compile_source(cache_dir):
    settings = Settings(ARCHITECTURE, HAS_GPU, cache_dir)

    def compile_source(text, entry):
        unit = Unit.gather(Source("kernels.cu", text), [])
        program, _ = nvrtc.compile_kernel(unit, entry, [], settings.target, settings)

        def launch(name, grid, block, *arguments, shared=0):
            if HAS_GPU:
                kernel = kernels.GpuKernel(program, name, name)
            else:
                kernel = kernels.CpuKernel(program, name, name, settings)
            values = [
                ctypes.c_int(each) if isinstance(each, int) else ctypes.c_void_p(each.data_ptr())
                for each in arguments
            ]
            pointers = kernels.pointers_to(values)
            shape = [*[*grid, 1, 1][:3], *[*block, 1, 1][:3], shared]
            kernel.launch(shape, ctypes.addressof(pointers), 0)

        return launch

    return compile_source


@pytest.fixture(scope="module")
def launch(compile_source):
    return compile_source(Path(__file__).with_name("shim_kernels.cu").read_text(), "indices")


@pytest.fixture(autouse=True)
def on_the_device():
    torch.manual_seed(0)
    with torch.device(DEVICE):
        yield


def test_each_thread_has_its_indices_and_its_own_parameters(launch):
    out = torch.zeros(24, 30, 2, dtype=torch.int32)
    launch("indices", (2, 3, 4), (5, 3, 2), out)
    assert out.tolist() == [[[block, thread] for thread in range(30)] for block in range(24)]


def test_static_shared_memory_and_a_barrier(launch):
    x, y = torch.randn(48, 48), torch.zeros(48, 48)
    launch("transpose", (3, 3), (16, 16), x, y, 48)
    assert torch.equal(y, x.T)


def test_dynamic_shared_memory_with_threads_that_end_before_the_barrier(launch):
    x = torch.arange(1000.0)
    launch("reverse", (1,), (1024,), x, 1000, shared=4000)
    assert torch.equal(x, torch.arange(1000.0).flip(0))


def test_shuffles(launch):
    out = torch.zeros(6, 64, dtype=torch.int32)
    launch("shuffles", (1,), (64,), out)
    assert out.T.tolist() == [
        [
            t // 8 * 8 + 3,
            t - 2 if t % 16 >= 2 else t,
            t + 5 if t % 32 < 27 else t,
            t ^ 6,
            t // 32 * 32 + 31 * (t % 2),
            sum(range(t // 32 * 32, t // 32 * 32 + 32)),
        ]
        for t in range(64)
    ]


def test_votes(launch):
    out = torch.zeros(7, dtype=torch.int64)
    launch("votes", (1,), (64,), out)
    assert out.tolist()[:6] == [0x11111111, 0xFF, 0, 1, 22, 0]
    assert HAS_GPU or out[6] == 0x1F  # a GPU may let lanes drift apart


def test_atomics(launch):
    x, histogram = torch.rand(512), torch.zeros(8, dtype=torch.int32)
    largest, count = torch.zeros(1), torch.zeros(2, dtype=torch.half)
    launch("atomics", (4,), (128,), x, histogram, largest, count)
    assert histogram.tolist() == (x * 8).long().bincount().tolist()
    assert (largest.item(), count[0].item()) == (x.max().item(), 512)


def test_vector_types_and_math(launch):
    x, y = torch.randn(32, 4), torch.zeros(32, 4)
    launch("vectors", (1,), (32,), x, y)
    wanted = [x[:, 0].exp(), x[:, 1].abs().rsqrt(), x[:, 2].relu(), x[:, 3].erf() / 2]
    torch.testing.assert_close(y, torch.stack(wanted, 1))


def test_half_and_bfloat16_round_once(launch):
    a, b = torch.randn(64).half(), torch.randn(32).bfloat16()
    c, d = torch.zeros_like(a), torch.zeros_like(b)
    launch("narrow", (1,), (32,), a, b, c, d)
    assert torch.equal(c, (a.double() ** 2 + a.double()).half())
    assert torch.equal(d, (b * b).view(16, 2).flip(1).flatten())


def test_wmma(launch):
    a, b, c = torch.randn(32, 16).half(), torch.randn(8, 16).half(), torch.zeros(32, 8)
    launch("tensor_cores", (1,), (32,), a, b, c)
    torch.testing.assert_close(c, 2 * (a.float() @ b.float().T + 1), atol=1e-4, rtol=1e-4)


def test_cooperative_groups(launch):
    x, sums = torch.randn(64), torch.zeros(8)
    launch("groups", (1,), (64,), x, sums)
    torch.testing.assert_close(sums, x.view(8, 8).sum(1))


def test_inline_ptx_under_the_targets_architecture(launch):
    x, y = torch.tensor([1 + 2**-11, 1 + 2**-12, -3.0]), torch.zeros(3)
    launch("rounded", (1,), (3,), x, y)
    assert y.tolist() == [1 + 2**-10, 1, -3]


@only_without_gpu
def test_lanes_that_share_volatile_memory_move_in_step(compile_source):
    launch = compile_source(
        """extern "C" __global__ void scan(float* values) {
             __shared__ float memory[48];
             volatile float* sums = memory + 16;
             const int t = threadIdx.x;
             if (t < 16) memory[t] = 0;
             sums[t] = values[t];
             for (int step = 1; step < 32; step *= 2) sums[t] += sums[t - step];
             values[t] = sums[t];
           }""",
        "scan",
    )
    x = torch.arange(32.0)
    launch("scan", (1,), (32,), x)
    assert torch.equal(x, torch.arange(32.0).cumsum(0))


@only_without_gpu
def test_faults_are_reported_and_the_next_launch_is_unharmed(launch):
    x = torch.arange(132.0)
    with pytest.raises(RuntimeError, match=r"block \(0, 0, 0\) hangs"):
        launch("hang", (1,), (32,))
    with pytest.raises(RuntimeError, match=r"kernels\.cu:\d+: misaligned .* thread \(0, 0, 0\)"):
        launch("vectors", (1,), (32,), x[1:], x.clone())
    with pytest.raises(RuntimeError, match="wrote past its 64 bytes"):
        launch("reverse", (1,), (32,), x.clone(), 32, shared=64)
    with pytest.raises(RuntimeError, match="1 to 1024 threads"):
        launch("hang", (1,), (64, 32))
    with pytest.raises(RuntimeError, match=r"the grid \(1, 70000, 1\)"):
        launch("hang", (1, 70000), (1,))
    launch("reverse", (1,), (256,), x, 132, shared=528)
    assert torch.equal(x, torch.arange(132.0).flip(0))


ASYNC_COPY = r"""
extern "C" __global__ void copy(const float* x, float* seen) {
  __shared__ __align__(16) float staged[4];
  staged[0] = staged[3] = -1;
  const unsigned to = __cvta_generic_to_shared(staged);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 8;" ::"r"(to), "l"(x) : "memory");
  asm volatile("cp.async.commit_group; cp.async.wait_group 1;" ::: "memory");
  seen[0] = staged[0];
  asm volatile("cp.async.wait_all;" ::: "memory");
  seen[1] = staged[0], seen[2] = staged[3];
}
"""


@only_without_gpu
def test_an_asynchronous_copy_lands_when_it_is_waited_for(compile_source):
    seen = torch.zeros(3)
    compile_source(ASYNC_COPY, "copy")("copy", (1,), (1,), torch.tensor([5.0, 6, 7, 8]), seen)
    assert seen.tolist() == [-1, 5, 0]


@only_without_gpu
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('asm volatile("pmevent 1;")', "inline PTX pmevent"),
        ("*out = j0f(*out) + cyl_bessel_i0f(*out)", "cyl_bessel_i0f"),
    ],
)
def test_what_the_shim_lacks_is_not_runnable(compile_source, statement, reason):
    launch = compile_source(f'extern "C" __global__ void k(float* out) {{ {statement}; }}', "k")
    with pytest.raises(NotRunnable, match=reason):
        launch("k", (1,), (1,), torch.zeros(1))
