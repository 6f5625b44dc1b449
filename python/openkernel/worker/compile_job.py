"""Compiles the kernels of one job of the `compile` request."""

import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import torch
from triton.backends.nvidia import driver as nvidia
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITFunction

from openkernel.worker.claims import Claimed, claiming
from openkernel.worker.cuda import generated
from openkernel.worker.isolation import replaced
from openkernel.worker.offline import (
    build_launcher,
    compile_only,
    describe_kernel,
    import_source,
    resource_usage,
    tensor_core_types,
)
from openkernel.worker.strides import elements_spanned
from openkernel.worker.wgmma_race import racing

_MAX_ERROR_CHARACTERS = 4_000
_META = torch.device("meta")


@functools.cache
def has_libcuda() -> bool:
    try:
        return bool(nvidia.libcuda_dirs())
    except (AssertionError, OSError, subprocess.CalledProcessError):
        return False


def _without_data(spec: dict[str, Any]) -> torch.Tensor:
    """Its address is its offset in bytes, so Triton sees the alignment of the real tensor."""
    shape, strides, offset = spec["shape"], spec["strides"], spec.get("offset", 0)
    length = offset + elements_spanned(shape, strides)
    storage = torch.empty(length, dtype=getattr(torch, spec["dtype"]), device=_META)
    return storage.as_strided(shape, strides, offset)


def _compile(call: Callable[[], object], architecture: int) -> list[CompiledKernel]:
    """First the kernels that no other process is compiling, and then any that are left."""
    for wait in (False, True):
        with compile_only(architecture) as kernels, torch.no_grad():
            skipped = _call_claiming(call, wait=wait)
        if not skipped:
            break
    return kernels


def _call_claiming(call: Callable[[], object], *, wait: bool) -> bool:
    launch, skipped = JITFunction.run, False

    def claiming_launch(*args: Any, **kwargs: Any) -> Any:
        nonlocal skipped
        try:
            with claiming(wait=wait):
                return launch(*args, **kwargs)
        except Claimed:
            skipped = True
            return None

    with replaced(JITFunction, "run", claiming_launch):
        call()
    return skipped


def _describe_cuda(module: ModuleType, architecture: int) -> Iterator[dict[str, Any]]:
    for kernel in generated.kernels_of(module):
        cubin, ptx = module.ok_compile(kernel.source, architecture)
        with tempfile.NamedTemporaryFile(suffix=".cubin", buffering=0) as binary:
            binary.write(cubin)
            resources = resource_usage(binary.name)[kernel.name]
        dynamic_bytes = kernel.shape[-1]
        yield {
            "name": kernel.name,
            "registers": resources["REG"],
            "spill_bytes": resources["STACK"],
            # No generated kernel has both kinds, and the static figure includes the system's own.
            "shared_bytes": dynamic_bytes or resources["SHARED"],
            "tensor_core_types": tensor_core_types(ptx),
        }


def describe_error(error: BaseException) -> str:
    # Triton wraps a failure once for each function that the call passed through.
    messages = []
    link: BaseException | None = error
    while link is not None:
        messages.append(f"{type(link).__name__}: {link}")
        link = link.__cause__
    return "\n".join(messages)[-_MAX_ERROR_CHARACTERS:]


def run_job(job: dict[str, Any], architecture: int) -> dict[str, Any]:
    try:
        tensors = [_without_data(spec) for spec in job["arguments"]]
        module = import_source(job["source"])
        kernels = _compile(lambda: getattr(module, job["entry"])(_META, *tensors), architecture)
        if names := racing(kernels):
            return {"error": f"Triton compiled a race into {names[0]}", "kernels": []}
        if has_libcuda():
            for kernel in kernels:
                with suppress(Claimed), claiming(wait=False):
                    build_launcher(kernel)
        described = [*map(describe_kernel, kernels), *_describe_cuda(module, architecture)]
        return {"error": None, "kernels": described}
    except (Exception, SystemExit) as error:
        return {"error": describe_error(error), "kernels": []}
