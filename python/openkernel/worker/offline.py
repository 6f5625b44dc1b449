"""Compiles Triton kernels without a GPU, under the cache keys that a real launch will use.

Launches go through Triton's own `JITFunction.run`, so specialization and options cannot differ
from a real launch. Only the driver, which names the target, is replaced.
"""

import functools
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITCallable, JITFunction

from openkernel.worker.cuda import generated as generated_cuda
from openkernel.worker.folders import cache_folder
from openkernel.worker.isolation import replaced

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_OPERAND_TYPES = {"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "f64"}


class _OfflineDriver:
    def __init__(self, architecture: int) -> None:
        self._target = GPUTarget("cuda", architecture, 32)

    @functools.cached_property
    def utils(self) -> Any:
        return nvidia.CudaUtils()

    def get_current_target(self) -> GPUTarget:
        return self._target

    def get_current_device(self) -> str:
        # A kernel keeps one table of compiled variants per device. This one is no real device's.
        return f"offline sm_{self._target.arch}"

    def get_current_stream(self, _device: object) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """Lets `triton.autotune` compile each configuration, and calls it a tie."""

        def compile_once(launch: Callable[[], None], quantiles: Sequence[float]) -> list[float]:
            launch()
            return [0.0] * len(quantiles)

        return compile_once


def _check_grid(name: str, grid: Any) -> None:
    if callable(grid) or grid is None:
        return
    if any(extent > limit for extent, limit in zip(grid, _GRID_LIMITS, strict=False)):
        raise ValueError(f"{name} has the grid {tuple(grid)}; CUDA allows {_GRID_LIMITS}")


@contextmanager
def compile_only(architecture: int) -> Iterator[list[CompiledKernel]]:
    """Triton launches compile and do not run. Yields the distinct kernels, in launch order."""
    kernels: list[CompiledKernel] = []
    launch = JITFunction.run

    def compile_launch(
        function: JITFunction, *args: Any, grid: Any, warmup: bool, **kwargs: Any
    ) -> CompiledKernel:
        _check_grid(function.__name__, grid)
        kernel = launch(function, *args, grid=grid, warmup=True, **kwargs)
        if kernel not in kernels:
            kernels.append(kernel)
        return kernel

    with (
        replaced(triton.runtime.driver, "_active", _OfflineDriver(architecture)),
        replaced(JITFunction, "run", compile_launch),
        generated_cuda.compiling_only(architecture),
    ):
        yield kernels


def build_launcher(kernel: CompiledKernel) -> None:
    """Caches the C module that passes a kernel's arguments. It needs libcuda, but no GPU."""
    # Newer Tritons ask the driver for it, and the real one would start CUDA.
    with replaced(triton.runtime.driver, "_active", _OfflineDriver(kernel.metadata.target.arch)):
        nvidia.CudaLauncher(kernel.src, kernel.metadata)


def tensor_core_types(ptx: str) -> list[str]:
    """The operand types of the matrix instructions, as PTX spells them: f16, bf16, tf32, ..."""
    found: set[str] = set()
    for instruction in re.findall(r"\b(?:wgmma\.mma_async|w?mma\.(?:mma|sync|sp))\S*", ptx):
        types = [part for part in instruction.split(".") if re.fullmatch(r"[a-z]+\d+(m\d)?", part)]
        found.update(_OPERAND_TYPES.intersection(types[1:3]))  # the accumulator's type is first
    found.update(re.findall(r"\btcgen05\.mma\S*kind::(\w+)", ptx))
    return sorted(found)


def resource_usage(binary: str | Path) -> dict[str, dict[str, int]]:
    """REG, STACK and SHARED of each function, by linker name. Empty if there is no device code."""
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", binary]
    listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    return {
        name: {key: int(count) for key, count in re.findall(r"\b(REG|STACK|SHARED):(\d+)", line)}
        for name, line in re.findall(r"Function (\S+):\n(.*)", listing)
    }


def cubin_of(kernel: CompiledKernel) -> Path:
    files = kernel.metadata_group
    return Path(next(path for name, path in files.items() if name.endswith(".cubin")))


def describe_kernel(kernel: CompiledKernel) -> dict[str, Any]:
    resources = resource_usage(cubin_of(kernel))[kernel.name]
    return {
        "name": kernel.name,
        "registers": resources["REG"],
        "spill_bytes": resources["STACK"],
        "shared_bytes": kernel.metadata.shared,
        "tensor_core_types": tensor_core_types(kernel.asm["ptx"]),
    }


@functools.cache
def ignore_line_numbers() -> None:
    """Makes a kernel's cache key the same wherever in a file it stands, for this process.

    Triton's own functions keep their lines, as some of their keys may be computed already.
    """
    keyed_by_line = JITCallable.cache_key.fget

    def cache_key(function: JITCallable) -> str:
        if function.hash is not None or function.__module__.startswith("triton."):
            return str(keyed_by_line(function))
        with replaced(function, "starting_line_number", 0):
            return str(keyed_by_line(function))

    JITCallable.cache_key = property(cache_key)


def import_source(text: str) -> ModuleType:
    """Runs `text` as a new module. Triton reads a kernel's source back, so it needs a file."""
    content = text.encode()
    name = f"openkernel_source_{hashlib.sha256(content).hexdigest()[:24]}"
    path = cache_folder() / "sources" / f"{name}.py"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(content)
        os.replace(partial.name, path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    generated_cuda.adopt(module)
    return module
