"""The text tools and the cache, which need no compiler."""

import os
import subprocess
import sys

import pytest

from openkernel.worker.cuda import cache, diagnostics, prepared, split, syntax, toolchain
from openkernel.worker.cuda.source import Source, Unit, Unreadable


def halves_of(text):
    return split.split(Unit.gather(Source("a.cu", text), []), "unit", [])


@pytest.mark.parametrize(
    ("launch", "callee"),
    [
        ("if (n > 0) k<<<1, 2>>>(x);", "k(x)"),
        ("else ns::k<A<int>, (3 > 2)> <<<1, 2>>> (x);", "ns::k<A<int>, (3 > 2)> (x)"),
        ("if (n) (*table[i])<<<1, 2>>>(x);", "(*table[i])(x)"),
        ("if (n) table[i]<<<1, 2>>>(f(x));", "table[i](f(x))"),
    ],
)
def test_launches_become_calls(launch, callee):
    rewritten = syntax.with_plain_launches(Source("a.cu", launch), []).text
    assert rewritten.endswith(f" (::openkernel::launch(0, 1, 2), {callee});")


def test_each_half_keeps_only_its_own_code_and_every_line_number():
    text = """\
#define KERNEL __global__
using Tensor = torch::Tensor;
const int kTile = 4;
static cublasHandle_t handle;
template <int N = 1> KERNEL void k(float* x) {
#define INSIDE 1
  x[threadIdx.x] = '}';  // }
}
struct Pair { int a; __device__ Pair() : a{int(threadIdx.y)} {} };
Tensor run(Tensor x, const char* text = "{") { return x; }
int last_line;
constexpr int twice(int x) { return 2 * x; }
"""
    halves = halves_of(text)
    host, device = halves.host.main.text, halves.device.main.text
    assert host.count("\n") == device.count("\n") == text.count("\n")
    assert "threadIdx" not in host and "void k(float* x) ;" in host and "INSIDE" in host
    assert host.splitlines()[10] == "int last_line;"
    kept = [number for number, line in enumerate(device.splitlines(), 1) if line.strip()]
    assert kept == [1, 3, 5, 6, 7, 8, 9, 12]


@pytest.mark.parametrize(
    "text",
    [
        "#include <cutlass/gemm/device/gemm.h>",
        "void run() { auto f = [=] __device__ (int i) { return i; }; }",
        "__global__ void k() { k<<<1, 1>>>(); }",
        "__constant__ float a, b;",
        "__global__ void k() {",
    ],
)
def test_sources_that_only_nvcc_can_build_whole(text):
    with pytest.raises(Unreadable):
        halves_of(text)


def test_an_error_is_doubted_only_if_it_names_what_was_cut():
    halves = halves_of("int pick() { return 2; }\nconst int n = pick();")
    assert halves.may_have_caused('a.cu:2: error: identifier "pick" is undefined')
    assert not halves.may_have_caused('a.cu:2: error: identifier "typo" is undefined')


def test_an_error_in_a_library_is_placed_on_the_line_that_caused_it():
    log = (
        "/x/gemm.h(90): error: static assertion failed\n"
        '   detected during instantiation of "Gemm" at line 2 of mine.cu\n'
        "mine.cu(1): error: a later error\n"
    )
    assert diagnostics.first_error(log, [Source("mine.cu", "first\n  Gemm gemm;")]) == (
        "mine.cu:2: error: static assertion failed (in gemm.h:90)\n    Gemm gemm;"
    )


def test_a_killed_build_blocks_nothing_and_is_cleared_later(tmp_path):
    folder = cache.entry(tmp_path, "kind", ["source"])
    killed = (
        "import os, sys, pathlib; from openkernel.worker.cuda import cache;"
        "cache.cached(pathlib.Path(sys.argv[1]), lambda f: ((f / 'out').touch(), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", killed, folder]).returncode == 9
    (partial,) = folder.parent.iterdir()
    os.utime(partial, (0, 0))
    cache.cached(folder, lambda private: (private / "out").write_text("whole"))
    assert list(folder.parent.iterdir()) == [folder] and (folder / "out").read_text() == "whole"


def test_of_two_equal_builds_the_first_to_finish_is_kept(tmp_path):
    folder = cache.entry(tmp_path, "kind", ["source"])

    def overtaken(private):
        cache.cached(folder, lambda other: (other / "out").write_text("first"))
        (private / "out").write_text("second")

    assert (cache.cached(folder, overtaken) / "out").read_text() == "first"
    assert list(folder.parent.iterdir()) == [folder]


def test_importing_the_package_loads_neither_pytorch_nor_cuda():
    check = "import sys, openkernel.worker.cuda; print({'torch', 'cuda'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize("standard", ["-std=c++17", "-std=c++20"])
def test_extensions_are_built_to_the_installed_pytorchs_standard(standard, tmp_path, monkeypatch):
    (tmp_path / "utils").mkdir()
    builder = f'"""For example, -std=c++23."""\nflags = ["-fPIC", "{standard}"]\n'
    (tmp_path / "utils" / "cpp_extension.py").write_text(builder)
    monkeypatch.setattr(toolchain, "torch_folder", lambda: tmp_path)
    for header in (prepared.HOST_HEADER, prepared.PYBIND_HEADER):
        assert [flag for flag in header.flags() if flag.startswith("-std")] == [standard]


@pytest.mark.parametrize("own", [["-std=c++20"], ["--std=c++20"], ["--std", "c++20"]])
def test_a_kernels_own_standard_replaces_the_default(own):
    assert toolchain.standard_unless_named(["-O3", *own], "-std=c++17") == []
    assert toolchain.standard_unless_named(["-O3"], "-std=c++17") == ["-std=c++17"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((name + gap + "c++20", "-std=c++20") for name in ("-std", "--std") for gap in "= "),
        *((name + gap + "A=1", "-DA=1") for name in ("-D", "--define-macro") for gap in "= "),
        *((name + gap + "A", "-UA") for name in ("-U", "--undefine-macro") for gap in "= "),
        ("-DA=--std=1", "-DA=--std=1"),
    ],
)
def test_gcc_gets_a_flag_however_it_was_spelled_for_nvcc(typed, meant):
    _, flags = toolchain.take_include_dirs(toolchain.words([f"-O3 {typed} --use_fast_math"]))
    assert flags == ["-O3", meant, "--use_fast_math"]
    assert toolchain.language_flags(flags) == [meant]
    assert toolchain.take_include_dirs([typed]) == ([], [meant])  # NVRTC options come unsplit


@pytest.mark.parametrize("flag", ["-I", "-I ", "-I=", "--include-path ", "--include-path="])
def test_an_include_folder_is_found_however_it_was_spelled(flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = toolchain.words([f"{flag}inc -O3"])
    assert toolchain.take_include_dirs(typed) == ([tmp_path / "inc"], ["-O3"])


@pytest.mark.parametrize(("nvrtc_major", "owner"), [(12, "triton"), (13, "cuda"), (14, "cuda")])
def test_nvrtc_gets_no_headers_of_a_later_cuda(nvrtc_major, owner, tmp_path, monkeypatch):
    include = tmp_path / "cuda" / "include"
    include.mkdir(parents=True)
    (include / "cuda_runtime_api.h").write_text("#define CUDART_VERSION  13020\n")
    monkeypatch.setattr(toolchain, "toolkit", lambda: include.parent)
    monkeypatch.setattr(toolchain, "package_folder", lambda name: tmp_path / name)
    runtime, cccl = toolchain.nvrtc_headers(nvrtc_major)
    assert runtime.is_relative_to(tmp_path / owner)
    assert cccl == include / "cccl"
