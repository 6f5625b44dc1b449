"""Compiles and links a PyTorch extension, each half of each source by the quickest tool."""

import enum
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from openkernel.worker.cuda import on_cpu, prepared, split, syntax, toolchain
from openkernel.worker.cuda.errors import CompileError, NotRunnable
from openkernel.worker.cuda.session import Settings
from openkernel.worker.cuda.source import Edit, Source, Unit, Unreadable

LIBRARY = "extension.so"
MANIFEST = "launched.json"

_UMBRELLA = r"torch/(extension|torch|all)\.h"
_UMBRELLA_OR_PYBIND = rf"{_UMBRELLA}|pybind11/(pybind11|stl)\.h"
_BOUND_NAME = r'\.def\(\s*"(\w+)"'
_NEEDS_UMBRELLA = r"\btorch::(nn|autograd|jit|optim|fft|linalg|special|cuda)\b"
_MISSING_DECLARATION = re.compile(
    r"(member of|in namespace) '(torch|at|c10|std|pybind11)\b|'(torch|std)::\w+' has not"
    r"|incomplete type|openkernel::binding|\(in binding\.h"
)
_CHANGES_HEADERS = ("-std=c++2", "-fopenmp", "-m", "-D_GLIBCXX")
_CUDA_PREAMBLE = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>"


class _Headers(enum.Enum):
    """From the quickest to compile to the slowest."""

    TENSORS = enum.auto()
    PYBIND = enum.auto()
    EVERYTHING = enum.auto()


@dataclass(frozen=True)
class Extension:
    name: str
    cpp_units: list[Unit]
    cuda_units: list[Unit]
    cpp_flags: list[str]
    cuda_flags: list[str]
    link_flags: list[str]
    target: str  # such as 90 or 90a
    implicit_headers: bool

    def key(self, settings: Settings) -> object:
        units = [*self.cpp_units, *self.cuda_units]
        return [
            [self.name, self.cpp_flags, self.cuda_flags, self.link_flags],
            [(unit.key, toolchain.versions(unit, settings.cutlass_dir)) for unit in units],
            [self.target, self.implicit_headers, settings.use_gpu, prepared.torch_version()],
        ]

    def cpp_code_names(self, demangled: str) -> bool:
        name = re.split(r"[(<\[]", demangled)[0].split("::")[-1].split()[-1]
        return any(unit.mentions(rf"\b{re.escape(name)}\b") for unit in self.cpp_units)


class Build:
    def __init__(self, extension: Extension, settings: Settings, folder: Path) -> None:
        self._extension = extension
        self._settings = settings
        self._folder = folder
        self._launched: list[str] = []
        self._macros = [f"-DTORCH_EXTENSION_NAME={extension.name}"]

    def run(self, whole: bool) -> None:
        """With `whole`, nvcc compiles each .cu file in one piece, as PyTorch would have it."""
        cuda_units = self._extension.cuda_units
        halves = [None if whole else self._split(*each) for each in enumerate(cuda_units)]
        kernels = [kernel for each in halves if each for kernel in each.kernels]
        if len(kernels) != len(set(kernels)):  # static kernels of two files would now collide
            halves = [None] * len(cuda_units)
        with ThreadPoolExecutor() as pool:
            jobs = [
                pool.submit(self._cuda_objects, f"cuda{index}", unit, halves[index])
                for index, unit in enumerate(cuda_units)
            ]
            jobs += [
                pool.submit(self._cpp_objects, f"cpp{index}", unit)
                for index, unit in enumerate(self._extension.cpp_units)
            ]
        for job in jobs:
            if (error := job.exception()) and not isinstance(error, NotRunnable):
                raise error
        on_cpu.noting_refusal(
            self._folder, lambda: self._link([path for job in jobs for path in job.result()])
        )
        counted = self._launched if any(self._folder.glob("cuda*_host.o")) else []
        (self._folder / MANIFEST).write_text(json.dumps(counted))
        for path in self._folder.glob("*.o"):
            path.unlink()

    def _split(self, index: int, unit: Unit) -> split.Halves | None:
        if any(re.search(r"rdc|relocatable", flag) for flag in self._extension.cuda_flags):
            return None
        try:
            return split.split(unit, f"openkernel_unit_{index}", self._launched)
        except Unreadable:
            return None

    def _cpp_objects(self, stem: str, unit: Unit) -> list[Path]:
        return self._compile_host(stem, unit, self._extension.cpp_flags, "", unit.sources)

    def _cuda_objects(self, stem: str, unit: Unit, halves: split.Halves | None) -> list[Path]:
        if halves:
            try:
                return self._compile_halves(stem, halves, unit.sources)
            except CompileError as error:
                if not halves.may_have_caused(str(error)):
                    raise
                for path in self._folder.glob(f"{stem}_*.*"):
                    if path.is_file():
                        path.unlink()
        before = _CUDA_PREAMBLE if self._extension.implicit_headers else ""
        built = self._compile_with_nvcc(stem, unit, [], before, "", unit.sources)
        if not self._settings.use_gpu:
            on_cpu.refuse_device_libraries(unit)
            raise NotRunnable("the CPU cannot run it: its host and device code do not come apart")
        return [built]

    def _compile_halves(
        self, stem: str, halves: split.Halves, originals: Sequence[Source]
    ) -> list[Path]:
        language = [*toolchain.TORCH_MACROS, *toolchain.language_flags(self._extension.cuda_flags)]
        before = split.implied_includes(halves.host, with_torch=False)
        before += "#include <openkernel/launch.h>\n#include <openkernel/restrict_traits.h>\n"
        counters = f"-DOPENKERNEL_KERNEL_NAMES={len(self._launched)}"
        host = self._compile_host(
            f"{stem}_host", halves.host, [*language, counters], before, originals
        )
        # Naming an instance of a kernel template makes the compiler emit it.
        instances = syntax.kernel_addresses(halves.instances(toolchain.undefined_symbols(host[:1])))
        after = "".join(
            f"void* openkernel_{stem}_instance_{index} = (void*){address};\n"
            for index, address in enumerate(instances)
        )
        before = split.implied_includes(halves.device, with_torch=True, instances=after)
        shared_stubs = ["-static-global-template-stub=false"] if instances else []
        device = self._compile_with_nvcc(
            f"{stem}_device", halves.device, shared_stubs, before, after, originals
        )
        if not self._settings.use_gpu:
            flags = [prepared.torch_standard(), *language, *self._macros]
            flags += prepared.torch_include_flags()
            on_cpu.compile_device_code(halves.device, flags, device, self._settings, before, after)
        return [device, *host]

    def _compile_with_nvcc(
        self,
        stem: str,
        unit: Unit,
        more_flags: Sequence[str],
        before: str,
        after: str,
        originals: Sequence[Source],
    ) -> Path:
        flags = self._extension.cuda_flags
        arguments = [
            *("-c", "-w", "--expt-relaxed-constexpr", "-DTORCH_API_INCLUDE_EXTENSION_H"),
            *toolchain.standard_unless_named(flags, prepared.torch_standard()),
            *(*toolchain.TORCH_MACROS, *self._macros, *more_flags),
            *toolchain.architecture_flags(flags, self._extension.target),
            *(f"-I{toolchain.OWN_HEADERS}", *prepared.torch_include_flags()),
            *toolchain.cutlass_flags(unit, self._settings.cutlass_dir),
            *unit.write(self._folder / f"{stem}.cu", before, after),
        ]
        toolchain.compile_with_nvcc(arguments, self._folder / f"{stem}.o", originals)
        return self._folder / f"{stem}.o"

    def _compile_host(
        self, stem: str, unit: Unit, flags: Sequence[str], before: str, originals: Sequence[Source]
    ) -> list[Path]:
        """Tries with as little of PyTorch and pybind11 as the source seems to need."""
        binding = prepared.binding_object(self._settings.cache_dir)
        has_module = unit.mentions(r"\bPYBIND11_MODULE\b")
        bound = [name for each in unit.sources for name in re.findall(_BOUND_NAME, each.text)]
        is_plain = binding.exists() and len(bound) == len(set(bound))
        if unit.mentions(_NEEDS_UMBRELLA):
            headers = _Headers.EVERYTHING
        elif unit.mentions(prepared.NEEDS_PYBIND) or (has_module and not is_plain):
            headers = _Headers.PYBIND
        else:
            headers = _Headers.TENSORS
            before += "#include <openkernel/binding.h>\n" if has_module else ""
        output = self._folder / f"{stem}.o"
        try:
            self._run_host_compiler(output, unit, flags, before, originals, headers)
        except CompileError as error:
            unqualified = unit.mentions(r"\busing\s+namespace\s+torch\b")
            may_lack = unqualified or _MISSING_DECLARATION.search(str(error))
            if headers is _Headers.EVERYTHING or not may_lack:
                raise
            headers = _Headers.EVERYTHING
            before = before.removesuffix("#include <openkernel/binding.h>\n")
            self._run_host_compiler(output, unit, flags, before, originals, headers)
        return [output, binding] if has_module and headers is _Headers.TENSORS else [output]

    def _run_host_compiler(
        self,
        output: Path,
        unit: Unit,
        flags: Sequence[str],
        before: str,
        originals: Sequence[Source],
        headers: _Headers,
    ) -> None:
        header = prepared.PYBIND_HEADER if headers is _Headers.PYBIND else prepared.HOST_HEADER
        if any(flag.startswith(_CHANGES_HEADERS) for flag in flags):
            options = ["-include", str(header.source), *flags]
        else:
            precompiled = header.best(self._settings.cache_dir)
            language = toolchain.language_flags(flags)
            options = ["-include", str(precompiled), *(f for f in language if f.startswith("-I"))]
            before = _as_directives(language) + before
        if headers is _Headers.EVERYTHING:
            before = f"#include <torch/extension.h>\n{before}"
        else:
            left_out = _UMBRELLA_OR_PYBIND if headers is _Headers.TENSORS else _UMBRELLA
            unit = unit.rewritten(lambda source: _without_includes(source, left_out))
        if not self._settings.use_gpu:
            unit = unit.rewritten(_asking_for_cpu_tensors)
            before += _includes_first(unit)
            before += f'#include "{prepared.SHIM}/openkernel/torch_on_cpu.h"\n'
        command = [
            *(toolchain.host_compiler(), "-c", *header.flags(), *options, *self._macros),
            *toolchain.cutlass_flags(unit, self._settings.cutlass_dir),
            *unit.write(output.with_suffix(".cpp"), before),
        ]
        toolchain.run([*command, "-o", output], self._folder, originals)

    def _link(self, objects: Sequence[Path]) -> None:
        libraries = ["c10", "torch_cpu", "torch", "torch_python"]
        if self._settings.use_gpu:
            home = Path(toolchain.nvcc()).parent.parent
            runtime = [f"-L{home / folder}" for folder in ("lib64", "lib", "lib64/stubs")]
            runtime += ["-lc10_cuda", "-ltorch_cuda", "-lcudart", *self._extension.link_flags]
        else:
            runtime = on_cpu.link_flags(objects, self._settings)
            runtime += [
                each for each in self._extension.link_flags if not re.match("-l(cu|nv)", each)
            ]
        command = [
            *(toolchain.host_compiler(), "-shared", "-Wl,-Bsymbolic", *map(str, objects)),
            *(f"-L{toolchain.torch_folder() / 'lib'}", *(f"-l{name}" for name in libraries)),
        ]
        toolchain.run([*command, *runtime, "-o", LIBRARY], self._folder)


def _as_directives(flags: Sequence[str]) -> str:
    """On the command line, a macro that a precompiled header has seen would make g++ ignore it."""
    lines = []
    for flag in flags:
        name, has_value, value = flag[2:].partition("=")
        if flag.startswith(("-D", "-U")):
            lines.append(f"#undef {name.partition('(')[0]}\n")
        if flag.startswith("-D"):
            lines.append(f"#define {name} {value if has_value else 1}\n")
    return "".join(lines)


def _without_includes(source: Source, pattern: str) -> Source:
    found = (each for each in source.includes() if re.fullmatch(pattern, each.header))
    return source.edited(Edit(each.start, each.end) for each in found)


def _asking_for_cpu_tensors(source: Source) -> Source:
    """The spellings that the macros of shim/openkernel/torch_on_cpu.h cannot reach."""
    source = source.substituted(r"\.type\(\)(?=\.is_cuda\b)", "")
    return source.substituted(r"\bDeviceType::CUDA\b", "DeviceType::CPU")


def _includes_first(unit: Unit) -> str:
    """PyTorch's other headers must be read before those macros exist."""
    headers = [include.header for source in unit.sources for include in source.includes()]
    return "".join(
        f"#if __has_include(<{header}>)\n#include <{header}>\n#endif\n"
        for header in headers
        if re.match(r"(ATen|c10|torch)/(?!hip)", header)
    )
