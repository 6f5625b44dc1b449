"""What many builds share: PyTorch's precompiled headers, and the shim's run-time library."""

import re
import shutil
import sysconfig
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openkernel.worker.cuda import cache, prepared_folder, toolchain
from openkernel.worker.cuda.errors import CompileError
from openkernel.worker.errors import MachineError

SHIM = toolchain.PACKAGE / "shim"
SHIM_LIBRARY = "libopenkernel_shim.so"
# More of Python's or pybind11's interface than openkernel/binding.h has.
NEEDS_PYBIND = r"\b(py|pybind11)::(?!arg\b)|\bPy(_[A-Z]|Object\b|[A-Z]\w+_)"


def torch_include_flags() -> list[str]:
    include = toolchain.torch_folder() / "include"
    folders = [include, include / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]
    return toolchain.system_includes(folders)


def torch_standard() -> str:
    """The flag that PyTorch builds extensions with, since its headers refuse an older standard."""
    builder = (toolchain.torch_folder() / "utils" / "cpp_extension.py").read_text("utf-8")
    # An example in that file names a newer one.
    return str(min(re.findall(r"-std=c\+\+\d\d", builder)))


def torch_version() -> object:
    return [
        toolchain.stamp(toolchain.torch_folder() / "version.py"),
        sysconfig.get_config_var("SOABI"),
    ]


@dataclass(frozen=True)
class Header:
    """g++ can use a precompiled header only at the optimization level that it was built with."""

    name: str
    optimization: str

    def flags(self) -> list[str]:
        return [
            *(torch_standard(), "-fPIC", "-w", self.optimization),
            "-DTORCH_API_INCLUDE_EXTENSION_H",
            f"-I{toolchain.OWN_HEADERS}",
            *torch_include_flags(),
            *toolchain.system_includes(toolchain.cuda_headers()),
        ]

    @property
    def source(self) -> Path:
        return toolchain.OWN_HEADERS / "openkernel" / self.name

    def folder(self, cache_dir: Path) -> Path:
        texts = toolchain.digest("include/openkernel/torch_host.h", f"include/*/{self.name}")
        inputs = [self.flags(), texts, torch_version(), toolchain.compiler_versions()]
        return cache.entry(prepared_folder(cache_dir), "headers", inputs)

    def best(self, cache_dir: Path) -> Path:
        """The precompiled copy if it is there. A candidate never builds it."""
        precompiled = self.folder(cache_dir) / self.name
        return precompiled if precompiled.exists() else self.source

    def precompile(self, cache_dir: Path) -> None:
        def build(folder: Path) -> None:
            shutil.copy(self.source, folder)
            output = ["-x", "c++-header", str(self.source), "-o", f"{self.name}.gch"]
            toolchain.run([toolchain.host_compiler(), *self.flags(), *output], folder)

        cache.cached(self.folder(cache_dir), build)


HOST_HEADER = Header("torch_host.h", "-O1")
PYBIND_HEADER = Header("torch_pybind.h", "-O0")  # PyTorch's default


def binding_object(cache_dir: Path) -> Path:
    """The compiled half of openkernel/binding.h. It exists only after `prepare`."""
    texts = toolchain.digest("include/openkernel/binding.*")
    inputs = [HOST_HEADER.flags(), texts, torch_version(), toolchain.compiler_versions()]
    return cache.entry(prepared_folder(cache_dir), "binding", inputs) / "binding.o"


def _build_binding(folder: Path) -> None:
    source = toolchain.OWN_HEADERS / "openkernel" / "binding.cpp"
    toolchain.run([toolchain.host_compiler(), *HOST_HEADER.flags(), "-c", source], folder)


def _shim_folder(root: Path) -> Path:
    inputs = [toolchain.digest("shim/*.cpp", "shim/*/scheduler.h"), toolchain.compiler_versions()]
    return cache.entry(root, "shim", inputs)


def _build_shim(folder: Path) -> None:
    command = [
        *(toolchain.host_compiler(), "-std=c++17", "-O2", "-fPIC", "-shared"),
        "-fcf-protection=none",  # a shadow stack cannot follow a switch of fibers
        # With its own symbol version, this cudaMalloc is never taken for the real one.
        *(f"-Wl,-soname,{SHIM_LIBRARY}", "-Wl,--default-symver", "-Wl,-Bsymbolic-functions"),
        *(f"-I{include}" for include in [SHIM, *toolchain.cuda_headers()]),
        *sorted(map(str, SHIM.glob("*.cpp"))),
    ]
    toolchain.run([*command, "-o", SHIM_LIBRARY], folder)


def shim_library(cache_dir: Path) -> Path:
    prepared = _shim_folder(prepared_folder(cache_dir))
    folder = prepared if prepared.is_dir() else cache.cached(_shim_folder(cache_dir), _build_shim)
    return folder / SHIM_LIBRARY


def prepare(cache_dir: Path, source: str, use_gpu: bool) -> None:
    try:
        _prepare(cache_dir, source, use_gpu)
    except CompileError as error:
        raise MachineError(
            f"g++ cannot build openkernel's support for CUDA sources: {error}\n"
            "It needs g++ 11 or later, and Python's development headers."
        ) from None


def _prepare(cache_dir: Path, source: str, use_gpu: bool) -> None:
    prepared_folder(cache_dir).mkdir(parents=True, exist_ok=True)
    if not use_gpu and re.search(r"__global__|worker\.cuda", source):
        cache.cached(_shim_folder(prepared_folder(cache_dir)), _build_shim)
    if "cpp_extension" in source and toolchain.toolkit():
        with ThreadPoolExecutor() as pool:
            jobs: list[Future[Any]] = [
                pool.submit(HOST_HEADER.precompile, cache_dir),
                pool.submit(cache.cached, binding_object(cache_dir).parent, _build_binding),
            ]
            if re.search(NEEDS_PYBIND, source):
                jobs.append(pool.submit(PYBIND_HEADER.precompile, cache_dir))
        for job in jobs:
            job.result()
