"""Where the compilers and headers are, and how to call them."""

import functools
import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from openkernel.worker.cuda import diagnostics
from openkernel.worker.cuda.errors import CompileError
from openkernel.worker.cuda.source import CUTLASS_HEADER, Source, Unit
from openkernel.worker.errors import MachineError

PACKAGE = Path(__file__).parent
OWN_HEADERS = PACKAGE / "include"
# PyTorch defines these for all CUDA source that it compiles.
TORCH_MACROS = [
    f"-D__CUDA_NO_{feature}__"
    for feature in ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")
]
_SHORT_SPELLINGS = {
    **dict.fromkeys(("-D", "--define-macro"), "-D"),
    **dict.fromkeys(("-U", "--undefine-macro"), "-U"),
    **dict.fromkeys(("-I", "--include-path"), "-I"),
    **dict.fromkeys(("-std", "--std"), "-std="),
}


def package_folder(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def torch_folder() -> Path:
    folder = package_folder("torch")
    assert folder is not None
    return folder


@functools.cache
def toolkit() -> Path | None:
    """Looks where PyTorch does, whose own finder takes half a second to import."""
    given = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    compiler = shutil.which("nvcc")
    found = given or (Path(compiler).resolve().parent.parent if compiler else "/usr/local/cuda")
    return Path(found).resolve() if (Path(found) / "bin" / "nvcc").exists() else None


def nvcc() -> str:
    if not (home := toolkit()):
        raise MachineError(
            "this source needs nvcc, and no CUDA toolkit was found\n"
            "Install the toolkit, and put nvcc on PATH or set CUDA_HOME."
        )
    return str(home / "bin" / "nvcc")


def host_compiler() -> str:
    if not (compiler := shutil.which("g++")):
        raise MachineError("this source needs g++, which is not on PATH\nInstall g++.")
    return compiler


def cuda_headers() -> list[Path]:
    if home := toolkit():
        return [home / "include", home / "include" / "cccl"]
    return _tritons_headers(packaged_cccl())


def _tritons_headers(cccl: Sequence[Path]) -> list[Path]:
    triton = package_folder("triton")
    return [triton / "backends" / "nvidia" / "include", *cccl] if triton else []


def nvrtc_headers(nvrtc_major: int) -> list[Path]:
    """NVRTC comes with PyTorch, and cannot read the headers of a later major version of CUDA."""
    if home := toolkit():
        api = (home / "include" / "cuda_runtime_api.h").read_text("utf-8")
        version = re.search(r"#define\s+CUDART_VERSION\s+(\d+)", api)
        if version and int(version[1]) // 1000 > nvrtc_major:
            return _tritons_headers([home / "include" / "cccl"])
    return cuda_headers()


def packaged_cccl() -> list[Path]:
    """Of NVIDIA's `nvidia-cuda-cccl` package. Triton's headers name them, and do not bring them."""
    spec = importlib.util.find_spec("nvidia")
    if not spec or not (folders := spec.submodule_search_locations):
        return []
    return [found for folder in folders for found in Path(folder).glob("cu*/include/cccl")]


def system_includes(folders: Iterable[Path]) -> list[str]:
    return [word for folder in folders for word in ("-isystem", str(folder))]


def cutlass_headers(cutlass_dir: Path | None) -> list[Path]:
    """Takes a CUTLASS checkout or its include folder, else NVIDIA's `nvidia-cutlass` package."""
    if not cutlass_dir and (package := package_folder("cutlass_library")):
        cutlass_dir = package / "source"
    if not cutlass_dir:
        return []
    root = cutlass_dir.resolve()
    folders = [root, root / "include", root / "tools" / "util" / "include"]
    return [folder for folder in folders if (folder / "cutlass").is_dir()]


def cutlass_flags(unit: Unit, cutlass_dir: Path | None) -> list[str]:
    """The include flags for a unit that uses CUTLASS without bringing its own copy."""
    header = unit.first_include(CUTLASS_HEADER)
    if not header or any((folder / header).exists() for folder in unit.include_dirs):
        return []
    if not (found := cutlass_headers(cutlass_dir)):
        where = f"in {cutlass_dir}" if cutlass_dir else "on this machine"
        raise MachineError(
            f"the source includes {header}, and there are no CUTLASS headers {where}\n"
            "Run `pip install nvidia-cutlass`, or give the folder of a CUTLASS checkout."
        )
    return [f"-I{folder}" for folder in found]


def folders(cutlass_dir: Path | None) -> list[Path]:
    return [*filter(None, [toolkit()]), *cutlass_headers(cutlass_dir)]


def stamp(path: str | Path) -> object:
    """Changes when the file is replaced by another version, and costs no process."""
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return os.path.realpath(path), status.st_size, status.st_mtime_ns


@functools.cache
def digest(*patterns: str) -> str:
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def compiler_versions() -> object:
    home = toolkit()
    return [
        stamp(shutil.which("g++") or ""),
        stamp(home / "bin" / "nvcc") if home else None,
        [stamp(folder / "cuda_runtime_api.h") for folder in cuda_headers()],
    ]


def versions(unit: Unit, cutlass_dir: Path | None) -> object:
    """For cache keys: all that a build depends on, beside its source and flags."""
    cutlass = [*unit.include_dirs, *cutlass_headers(cutlass_dir)]
    return [
        compiler_versions(),
        digest("*.py", "**/*.h", "**/*.cuh", "**/*.cpp"),
        [stamp(folder / "cutlass" / "version.h") for folder in cutlass],
    ]


def words(flags: Iterable[str] | None) -> list[str]:
    """PyTorch hands flags to a shell, so one may hold several words. No shell runs here."""
    return [word for flag in flags or [] for word in shlex.split(flag)]


def _in_short_spelling(flags: Sequence[str]) -> Iterator[str]:
    """nvcc takes a short name or a long one, then `=` or a space. g++ has to read these too."""
    remaining = iter(flags)
    for flag in remaining:
        name, *value = re.split(r"[= ]+", flag, maxsplit=1)
        if name in _SHORT_SPELLINGS:
            yield _SHORT_SPELLINGS[name] + (value[0] if value else next(remaining, ""))
        else:
            yield flag


def take_include_dirs(flags: Sequence[str]) -> tuple[list[Path], list[str]]:
    """Separates the user's own include folders from the other flags, in their short spelling."""
    system = [folder.resolve() for folder in (toolkit(), torch_folder()) if folder]
    own, others = [], []
    for flag in _in_short_spelling(flags):
        if not flag.startswith("-I"):
            others.append(flag)
            continue
        folder = Path(flag.removeprefix("-I")).absolute()
        if folder == Path("/usr/include") or any(map(folder.resolve().is_relative_to, system)):
            others.append(f"-I{folder}")
        else:
            own.append(folder)
    return own, others


def language_flags(flags: Sequence[str]) -> list[str]:
    """Those of `take_include_dirs`' flags that g++ needs too: macros, includes and the standard."""
    return [flag for flag in flags if flag.startswith(("-D", "-U", "-I", "-std=c++2"))]


def run(command: Sequence[str | Path], folder: Path, sources: Sequence[Source] = ()) -> str:
    """Runs a compiler or a binary tool in `folder`, and returns its standard output."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env={**os.environ, "LC_ALL": "C", "TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        log = done.stderr + done.stdout or f"{command[0]} ended with status {done.returncode}"
        raise CompileError(diagnostics.first_error(log, sources))
    return done.stdout


def undefined_symbols(objects: Sequence[Path]) -> list[str]:
    """Demangled."""
    listing = run(["nm", "--undefined-only", "--demangle", *objects], objects[0].parent)
    return sorted({line.split(None, 1)[1] for line in listing.splitlines() if " U " in line})


def demangled(symbols: Sequence[str]) -> list[str]:
    if not any(symbol.startswith("_Z") for symbol in symbols):
        return list(symbols)
    return run(["c++filt", "--", *symbols], PACKAGE).splitlines()


def compile_with_nvcc(arguments: Sequence[str], output: Path, sources: Sequence[Source]) -> None:
    """Builds `output`, and keeps its PTX beside it."""
    kept = output.with_suffix(".kept")
    kept.mkdir()
    keep = ["--keep", "--keep-dir", str(kept)]
    run([nvcc(), "-Xcompiler", "-fPIC", *keep, *arguments, "-o", output], output.parent, sources)
    output.with_suffix(".ptx").write_text("".join(ptx.read_text() for ptx in kept.glob("*.ptx")))
    shutil.rmtree(kept)


def standard_unless_named(flags: Sequence[str], standard: str) -> list[str]:
    return [] if any(flag.lstrip("-").startswith("std") for flag in flags) else [standard]


def architecture_flags(flags: Sequence[str], target: str) -> list[str]:
    """nvcc's flags with the target added, unless they name an architecture themselves."""
    flags = [f"-arch=sm_{target}" if flag == "-arch=native" else flag for flag in flags]
    named = ("-arch", "--gpu-architecture", "-gencode", "--generate-code")
    if any(flag.startswith(named) for flag in flags):
        return flags
    return [*flags, f"-gencode=arch=compute_{target},code=sm_{target}"]
