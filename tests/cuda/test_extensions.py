"""`load_inline` and `load`. A build takes seconds, so each source tries many things."""

import pytest
from cuda_support import needs_toolkit, only_without_gpu

from openkernel.worker import cuda

pytestmark = needs_toolkit

MANY_FORMS = '''\
from torch.utils.cpp_extension import load_inline

cuda = r"""
#include <torch/extension.h>
#include <c10/cuda/CUDAGuard.h>
#define CHECK_CUDA(x) TORCH_CHECK(x.type().is_cuda(), #x " must be a CUDA tensor")
#define LAUNCH(kernel, ...) \\
  kernel<<<1, THREADS>>>(__VA_ARGS__)

__constant__ float offsets[2];
struct Scale {
  float by;
  __device__ float operator()(float x) const { return __fmul_rn(x, by); }
};
__host__ __device__ int cdiv(int a, int b) { return (a + b - 1) / b; }

namespace {
template <typename T, int Offset>
static __global__ void __launch_bounds__(THREADS) apply(const T* __restrict__ x, T* y, Scale f) {
  extern __shared__ unsigned char memory[];  // "<<<" in a comment is no launch
  T* staged = reinterpret_cast<T*>(memory);
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = f(staged[blockDim.x - 1 - threadIdx.x]) + offsets[Offset];
}
}

__global__ void count(torch::PackedTensorAccessor32<int, 1, torch::RestrictPtrTraits> out) {
  atomicAdd(&out[0], cdiv(3, 2));
}

std::tuple<torch::Tensor, torch::Tensor> run(const torch::Tensor& x, std::vector<float> add,
                                             float by) {
  CHECK_CUDA(x);
  TORCH_CHECK_VALUE(add.size() == 2, "two offsets");
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto y = torch::empty_like(x);
  auto counted = torch::zeros({1}, torch::dtype(torch::kInt).device(torch::kCUDA));
  cudaMemcpyToSymbol(offsets, add.data(), sizeof(offsets));
  cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "run", ([&] {
    cudaFuncSetAttribute(apply<scalar_t, 1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
    apply<scalar_t, 1><<<cdiv(1, 2), min(x.numel(), 32), 60000, stream>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), {by});
  }));
  LAUNCH(count, counted.packed_accessor32<int, 1, torch::RestrictPtrTraits>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return {y, counted};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", &run, "a docstring", py::arg("x"), py::arg("add"), py::arg("by") = 2.0);
}
"""
module = load_inline("forms", "", cuda, extra_cuda_cflags=["-O3 --use_fast_math", "-DTHREADS=32"])
x = torch.arange(3.0, device=DEVICE)
'''

SMALL = '''\
from torch.utils.cpp_extension import load_inline

cuda = """
__global__ void twice(float* x) {
  x[threadIdx.x] *= 2;
}
void run(torch::Tensor x) {
  twice<<<1, x.numel()>>>(x.data_ptr<float>());
}
"""
module = load_inline("small", "void run(torch::Tensor x);", cuda, functions="run")
'''


def test_both_halves_of_a_source_get_flags_of_two_words(run_candidate):
    seen = run_candidate('''
        from torch.utils.cpp_extension import load_inline

        cuda = """
        __global__ void fill(float* x) { x[0] = __cplusplus; x[1] = STEP; }
        std::vector<int64_t> run(torch::Tensor x) {
          fill<<<1, 1>>>(x.data_ptr<float>());
          return {__cplusplus, STEP};
        }
        """
        declared = "std::vector<int64_t> run(torch::Tensor x);"
        flags = ["--std", "c++20", "--define-macro STEP=3"]
        module = load_inline("spelled", declared, cuda, functions="run", extra_cuda_cflags=flags)
        x = torch.zeros(2, device=DEVICE)
        result = list(module.run(x)), x.tolist()
    ''')
    assert seen == ([202002, 3], [202002, 3])


def test_templates_dispatch_constants_and_macros(run_candidate):
    half, double, counted, launched = run_candidate(
        MANY_FORMS
        + "before = launches()\n"
        + "half, counted = module.run(x.half(), [0, 10])\n"
        + "double, _ = module.run(x.double(), by=3, add=(0, 1))\n"
        + "result = half.tolist(), double.tolist(), counted.item(), launches() - before"
    )
    assert (half, double, counted) == ([14, 12, 10], [7, 4, 1], 64)
    assert launched == {"apply": 2, "kernel": 2}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("run(x, [1])", ValueError, "two offsets"),
        ("run(None, [1, 2])", TypeError, "argument 1 must be at::Tensor"),
        ("run(x)", TypeError, "needs the argument add"),
        ("run(x, [1, 2], times=2)", TypeError, "keyword"),
    ],
)
def test_errors_reach_python(run_candidate, call, error, message):
    with pytest.raises(error, match=message):
        run_candidate(f"{MANY_FORMS}module.{call}")


def test_a_second_load_runs_no_compiler(run_candidate):
    run_candidate(MANY_FORMS + "result = None")
    forbidding = "from unittest import mock\nwith mock.patch('subprocess.run', None):\n"
    text = MANY_FORMS.replace("module = load_inline", f"{forbidding}    module = load_inline")
    assert run_candidate(text + "result = module.run(x, [0, 0])[0].tolist()") == [4, 2, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("*= 2", "*= two", r'candidate\.py:5: error: identifier "two" is undefined\n +x\[thr'),
        ("x.numel()", "x.count()", r"candidate\.py:8: error: .* no member named 'count'"),
        (
            "void run(torch::Tensor x) {",
            "void run(torch::Tensor& x) {",
            r"run\(at::Tensor\) is dec",
        ),
    ],
)
def test_build_errors(run_candidate, old, new, message):
    with pytest.raises(cuda.CompileError, match=message):
        run_candidate(SMALL.replace(old, new))


@only_without_gpu
def test_a_library_call_compiles_and_is_not_run(run_candidate):
    text = SMALL.replace("  twice<<<", "  cublasHandle_t h; cublasCreate(&h);\n  twice<<<")
    assert run_candidate(text + "result = 'loaded'") == "loaded"
    with pytest.raises(cuda.NotRunnable, match="cublasCreate"):
        run_candidate(text + "module.run(torch.ones(2))")


def test_load_with_files_and_a_header(run_candidate, tmp_path):
    (tmp_path / "kernel.cuh").write_text(
        "#pragma once\ntemplate <int By> __global__ void add(float* x) { x[threadIdx.x] += By; }"
    )
    (tmp_path / "ops.cu").write_text(
        """#include <torch/library.h>
        #include "kernel.cuh"
        void add_five(at::Tensor x) { add<5><<<1, x.numel()>>>(x.data_ptr<float>()); }
        TORCH_LIBRARY(from_files, m) { m.def("add_five", add_five); }"""
    )
    text = f"""
        from torch.utils import cpp_extension
        cpp_extension.load("from_files", [{str(tmp_path / "ops.cu")!r}], is_python_module=False)
        x = torch.zeros(2, device=DEVICE)
        torch.ops.from_files.add_five(x)
        result = x.tolist()
    """
    assert run_candidate(text) == [5, 5]
