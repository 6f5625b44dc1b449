"""NVRTC's headers on a machine that has PyTorch and Triton, and no CUDA toolkit."""

import pytest

from openkernel.worker.cuda import nvrtc, toolchain
from openkernel.worker.cuda.errors import CompileError
from openkernel.worker.cuda.session import Settings
from openkernel.worker.cuda.source import Source, Unit
from openkernel.worker.errors import MachineError

OF_CCCL = ["cooperative_groups.h", "cooperative_groups/reduce.h", "cuda/std/type_traits"]


@pytest.fixture
def compile_with(monkeypatch, tmp_path):
    monkeypatch.setattr(toolchain, "toolkit", lambda: None)
    settings = Settings(architecture=90, use_gpu=False, cache_dir=tmp_path)

    def compile_with(header):
        code = f"#include <{header}>\n__global__ void clear(float* x) {{ *x = 0; }}\n"
        unit = Unit.gather(Source("clear.cu", code), [])
        return nvrtc.compile_kernel(unit, "clear", [], settings.target, settings)[0]

    return compile_with


@pytest.mark.parametrize("header", [*OF_CCCL, "cuda_bf16.h", "mma.h"])
def test_the_usual_headers_compile(compile_with, header):
    assert compile_with(header).cubin


@pytest.mark.parametrize("header", OF_CCCL)
def test_the_missing_package_is_named(compile_with, monkeypatch, header):
    monkeypatch.setattr(toolchain, "packaged_cccl", list)
    with pytest.raises(MachineError, match="pip install nvidia-cuda-cccl"):
        compile_with(header)


def test_a_misspelt_header_is_the_sources_fault(compile_with):
    with pytest.raises(CompileError, match="cuda/std/type_trait"):
        compile_with("cuda/std/type_trait")
