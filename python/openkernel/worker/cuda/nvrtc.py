"""Compiles device code with NVRTC, which needs no GPU and no toolkit."""

import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openkernel.worker.cuda import cache, diagnostics, session, toolchain
from openkernel.worker.cuda.errors import CompileError
from openkernel.worker.cuda.session import Settings
from openkernel.worker.cuda.source import Unit
from openkernel.worker.errors import MachineError

_MISSING_CCCL = re.compile(r'cannot open source file "((?:nv|cuda|cub|thrust)/[^"]+)"')
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")


@dataclass(frozen=True, eq=False)
class Program:
    unit: Unit
    flags: tuple[str, ...]
    ptx: str
    cubin: bytes

    def kernels(self) -> dict[str, list[str]]:
        """For each kernel's linker name, the PTX types of its parameters: u64, f32, b8[16], ..."""
        parameter = re.compile(r"\.param\b[^,]*?\.([a-z]\d+)\b[^,\[]*(\[\d+\])?")
        return {
            name: ["".join(each) for each in parameter.findall(parameters)]
            for name, parameters in _ENTRY.findall(self.ptx)
        }


def _checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status != 0:
        raise CompileError(f"NVRTC failed with {status.name}")
    return values[0] if values else None


def output(handle: Any, kind: str) -> bytes:
    """`kind` is PTX, CUBIN or ProgramLog. Empty if the program has no such output."""
    from cuda.bindings import nvrtc

    buffer = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{kind}Size")(handle)))
    if buffer:
        _checked(getattr(nvrtc, f"nvrtcGet{kind}")(handle, buffer))
    return bytes(buffer)


def text_output(handle: Any, kind: str) -> str:
    return output(handle, kind).rstrip(b"\0").decode(errors="replace")


def _check_for_cccl(error: str) -> None:
    missing = _MISSING_CCCL.search(error)
    if missing and not toolchain.toolkit() and not toolchain.packaged_cccl():
        raise MachineError(
            f"the source needs {missing[1]}, and this machine has no CCCL headers\n"
            "Run `pip install nvidia-cuda-cccl`, or install the CUDA toolkit."
        )


def _build(unit: Unit, entry: str, options: Sequence[str], folder: Path) -> None:
    from cuda.bindings import nvrtc

    *includes, main = unit.write(folder / "main.cu")
    # Not through the wrappers that watch a candidate's own calls.
    create = inspect.unwrap(nvrtc.nvrtcCreateProgram)
    compile_program = inspect.unwrap(nvrtc.nvrtcCompileProgram)
    handle = _checked(create(Path(main).read_bytes(), b"main.cu", 0, [], []))
    try:
        _checked(nvrtc.nvrtcAddNameExpression(handle, entry.encode()))
        encoded = [option.encode() for option in [*includes, *options]]
        if compile_program(handle, len(encoded), encoded)[0] != 0:
            error = diagnostics.first_error(text_output(handle, "ProgramLog"), unit.sources)
            _check_for_cccl(error)
            raise CompileError(re.sub(r"^__nv_name_map:\d+", f"the entry {entry}", error))
        lowered = _checked(nvrtc.nvrtcGetLoweredName(handle, entry.encode())).decode()
        (folder / "program.json").write_text(json.dumps([lowered, text_output(handle, "PTX")]))
        (folder / "program.cubin").write_bytes(output(handle, "CUBIN"))
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


def compile_kernel(
    unit: Unit, entry: str, flags: Sequence[str], target: str, settings: Settings
) -> tuple[Program, str]:
    """The program, and the linker's name for `entry`, which is any C++ name of a kernel."""
    from cuda.bindings import nvrtc

    version = nvrtc.nvrtcVersion()[1:]
    options = [
        f"--gpu-architecture=sm_{target}",
        *(f"-I{folder}" for folder in toolchain.nvrtc_headers(version[0])),
        *toolchain.cutlass_flags(unit, settings.cutlass_dir),
        *flags,
    ]
    versions = [version, toolchain.versions(unit, settings.cutlass_dir)]
    folder = cache.entry(settings.cache_dir, "nvrtc", [unit.key, entry, options, versions])
    cache.cached(folder, lambda private: _build(unit, entry, options, private))
    lowered, ptx = json.loads((folder / "program.json").read_text())
    session.ptx.append(ptx)
    return Program(unit, tuple(flags), ptx, (folder / "program.cubin").read_bytes()), lowered
