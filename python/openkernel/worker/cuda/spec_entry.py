"""Builds the entry of a spec: with NVRTC where that can, else with nvcc behind a C function."""

import ctypes
import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from openkernel.worker.cuda import cache, kernels, nvrtc, on_cpu, session, syntax, toolchain
from openkernel.worker.cuda.errors import CompileError
from openkernel.worker.cuda.session import Settings
from openkernel.worker.cuda.source import Source, Unit, normal
from openkernel.worker.cuda.spec import SCALAR_TYPES, Argument, Spec

C_SCALARS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int32": ctypes.c_int32,
    "int64": ctypes.c_int64,
    "uint32": ctypes.c_uint32,
    "uint64": ctypes.c_uint64,
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
}
_ELEMENT_TYPES = {
    "float": "float32", "double": "float64", "half": "float16", "__half": "float16",
    "__nv_bfloat16": "bfloat16", "int": "int32", "int32_t": "int32", "int64_t": "int64",
    "long long": "int64",
}  # fmt: skip
_NVCC_ONLY_FLAG = re.compile(r"-O\d|--?expt-")


def build(spec: Spec, sources: Sequence[Source], settings: Settings) -> kernels.Kernel:
    """Compiles for the target. Nothing touches the GPU before the first launch."""
    folders, flags = spec.include_dirs_and_flags()
    unit = Unit(sources[0], tuple(sources[1:]), tuple(map(normal, folders)))
    _refuse_other_element_types(spec, unit)
    if spec.launch is None:
        _refuse_kernel_as_launcher(spec, unit)
        return _Launcher(spec, unit, flags, settings)
    options = [flag for flag in flags if not _NVCC_ONLY_FLAG.match(flag)]
    try:
        program, name = nvrtc.compile_kernel(unit, spec.entry, options, settings.target, settings)
    except CompileError:
        if not toolchain.toolkit():
            raise
        return _Launcher(spec, unit, flags, settings)  # NVRTC takes no host code or host headers
    try:
        samples = [_c_type(argument)() for argument in spec.arguments]
        kernels.check_arguments(program.kernels()[name], samples, spec.entry)
    except TypeError as error:
        raise CompileError(f"{spec.path}: {error}") from None
    if settings.use_gpu:
        return kernels.GpuKernel(program, name, _short_name(spec))
    return kernels.CpuKernel(program, name, _short_name(spec), settings)


def _short_name(spec: Spec) -> str:
    return spec.entry.partition("<")[0]


def _c_type(argument: Argument) -> Any:
    return ctypes.c_void_p if argument.value is None else C_SCALARS[argument.dtype]


def _refuse_other_element_types(spec: Spec, unit: Unit) -> None:
    """Only plainly declared pointers are checked. A vector type may stand for any elements."""
    name = _short_name(spec).split("::")[-1]
    code = "\n".join(each.code for each in unit.sources)
    definitions = re.findall(rf"\b{name}\s*\(([^()<>]*)\)\s*{{", code)
    parameters = definitions[0].split(",") if len(definitions) == 1 else []
    for argument, parameter in zip(spec.arguments, parameters, strict=False):
        element, star, _ = parameter.partition("*")
        element = " ".join(word for word in element.split() if word != "const")
        declared = _ELEMENT_TYPES.get(element) if star else None
        if declared and argument.dtype != declared and argument.dtype in _ELEMENT_TYPES.values():
            raise CompileError(
                f"{spec.path}: {argument.name} is {argument.dtype}, but {name} takes {element}*"
            )


def _refuse_kernel_as_launcher(spec: Spec, unit: Unit) -> None:
    name = _short_name(spec).split("::")[-1]
    if any(re.search(rf"__global__[^;{{]*\b{name}\s*\(", each.code) for each in unit.sources):
        raise CompileError(
            f"{spec.path}: {name} is a __global__ kernel, so it needs grid and block"
        )


def _wrapper(spec: Spec) -> str:
    def passed(index: int, argument: Argument) -> str:
        if argument.role == "stream":
            return "stream"
        if argument.value is None:
            return f"::openkernel::Pointer{{*(void**)values[{index}]}}"
        return f"*({SCALAR_TYPES[argument.dtype]}*)values[{index}]"

    arguments = ", ".join(passed(*each) for each in enumerate(spec.arguments))
    if spec.launch is None:
        call = f"return ::{spec.entry.removeprefix('::')}({arguments});"
    else:
        call = (
            f"if (shape[6]) cudaFuncSetAttribute({spec.entry}, "
            "cudaFuncAttributeMaxDynamicSharedMemorySize, shape[6]); "
            f"{spec.entry}<<<dim3(shape[0], shape[1], shape[2]), "
            f"dim3(shape[3], shape[4], shape[5]), shape[6], stream>>>({arguments});"
        )
    return f"""#include <openkernel/launcher.h>
#line 1 "the spec's call of {_short_name(spec)}"
extern "C" const char* openkernel_call(const unsigned* shape, void** values, cudaStream_t stream) \
{{ return ::openkernel::checked([&] {{ {call} }}); }}"""


class _Launcher:
    def __init__(self, spec: Spec, unit: Unit, flags: Sequence[str], settings: Settings) -> None:
        self._spec = spec
        self._unit = unit
        self._flags = flags
        self._settings = settings
        self._takes_stream = spec.launch is not None or bool(spec.with_role("stream"))
        arguments = [
            *("-shared", "-w", "-O2", "--expt-relaxed-constexpr", f"-I{toolchain.OWN_HEADERS}"),
            *toolchain.standard_unless_named(flags, "-std=c++17"),
            *("-Xlinker", "-Bsymbolic", "-Xlinker", "--no-undefined"),
            *toolchain.cutlass_flags(unit, settings.cutlass_dir),
        ]
        if any(re.fullmatch(r"-O\d", flag) for flag in flags):
            arguments.remove("-O2")
        own = toolchain.architecture_flags(flags, settings.target)

        def compile_library(folder: Path) -> None:
            source = unit.write(folder / "entry.cu", after=_wrapper(spec))
            toolchain.compile_with_nvcc(
                [*arguments, *source, *own], folder / "entry.so", unit.sources
            )

        versions = toolchain.versions(unit, settings.cutlass_dir)
        inputs = [unit.key, _wrapper(spec), arguments, own, versions]
        self._folder = cache.cached(
            cache.entry(settings.cache_dir, "launchers", inputs), compile_library
        )
        session.ptx.append((self._folder / "entry.ptx").read_text())

    @functools.cached_property
    def _call(self) -> Any:
        if self._settings.use_gpu:
            library = ctypes.CDLL(str(self._folder / "entry.so"))
        else:
            wrapper = syntax.with_plain_launches(Source("", _wrapper(self._spec)), []).text
            library = on_cpu.load_library(self._unit, self._flags, wrapper, self._settings)
        call = library.openkernel_call
        call.argtypes = [ctypes.c_void_p] * 3
        call.restype = ctypes.c_char_p
        return call

    def launch(self, shape: Sequence[int], arguments: int, stream: int) -> None:
        # A launcher that takes no stream uses the default one, which must then join the current.
        joins = stream != 0 and not self._takes_stream
        if joins:
            torch.cuda.default_stream().wait_stream(torch.cuda.current_stream())
        failure = self._call((ctypes.c_uint * 7)(*shape), arguments, stream)
        if joins:
            torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
        if failure:
            raise RuntimeError(f"{_short_name(self._spec)}: {failure.decode(errors='replace')}")
        session.launch_counts[_short_name(self._spec)] += 1
