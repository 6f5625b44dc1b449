"""What a candidate can see: the bubblewrap command and the environment."""

import functools
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from openkernel.worker.judge.remote import PACKAGE

INNER_SCRATCH = Path("/scratch")

_SYSTEM = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d",
]  # fmt: skip
_KEPT_VARIABLES = [
    "PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CC", "CXX", "CUDA_HOME", "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUTLASS_DIR", "CUTLASS_PATH",
    "TORCH_CUDA_ARCH_LIST", "TRITON_LIBCUDA_PATH", "TRITON_PTXAS_PATH", "OMP_NUM_THREADS",
]  # fmt: skip
_OVERRIDES = [
    "CUDA_LAUNCH_BLOCKING", "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "PYTORCH_NO_CUDA_MEMORY_CACHING", "TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE",
]  # fmt: skip
_GPU_NODES = ["nvidia*", "nvidia-caps/*", "dxg"]  # the last is WSL's
_NAMESPACES = ["--unshare-all", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"]


@functools.cache
def why_unconfined() -> str | None:
    """None if bubblewrap works on this machine."""
    if os.environ.get("OPENKERNEL_SANDBOX") == "off":
        return "OPENKERNEL_SANDBOX is off"
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed"
    mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    probe = subprocess.run(["bwrap", *_NAMESPACES, *mounts, "true"], capture_output=True, text=True)
    return f"bubblewrap cannot run here ({probe.stderr.strip()})" if probe.returncode else None


def drop_overrides() -> None:
    """These would slow the baselines or change their arithmetic, and never reach a candidate."""
    for name in _OVERRIDES:
        os.environ.pop(name, None)


def describe_sandbox() -> str:
    reason = why_unconfined()
    return f"process limits only: {reason}" if reason else "bubblewrap"


def _package_folders() -> list[str]:
    return [entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]


def environment(scratch: Path) -> dict[str, str]:
    """Built from a list of what is needed, so that no key or token is passed on."""
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    if sys.pycache_prefix:
        kept |= {"PYTHONPYCACHEPREFIX": sys.pycache_prefix, "PYTHONDONTWRITEBYTECODE": "1"}
    return kept | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), kept.get("PATH", os.defpath)]),
        "PYTHONPATH": os.pathsep.join(_package_folders()),
        "PYTHONUNBUFFERED": "1",
        "LANG": "C.UTF-8",
        "USER": "candidate",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "TRITON_CACHE_DIR": str(scratch / "cache" / "triton"),
    }


def _bytecode_folders(sources: set[Path]) -> set[Path]:
    """Not the whole cache, which also has the modules that references import."""
    if not sys.pycache_prefix:
        return set()
    folders = {Path(sys.pycache_prefix).absolute() / source.relative_to("/") for source in sources}
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)  # other processes may be about to fill it
    return set(filter(Path.exists, folders))


def bubblewrap(root: Path, scratch: Path, readable: list[Path], *, gpu: bool = True) -> list[str]:
    """`root` becomes a read-only `/`, into which the judge can copy a candidate's files."""
    libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    python = [sys.prefix, sys.base_prefix, *_package_folders(), str(PACKAGE)]
    named = [*_SYSTEM, *libraries, *python, *map(str, readable)]
    wanted = {Path(name) for name in named if os.path.isabs(name)}
    wanted |= {path.resolve() for path in wanted}
    home = Path.home()
    wanted = {path for path in wanted if path.exists() and not home.is_relative_to(path)}
    wanted |= _bytecode_folders(wanted.intersection(map(Path, python)))
    command = ["bwrap", *_NAMESPACES, "--bind", str(root), "/"]
    for path in sorted(wanted):
        if not wanted.intersection(path.parents):
            command += ["--ro-bind", str(path), str(path)]
    command += ["--proc", "/proc", "--dev", "/dev"]
    nodes = (node for pattern in _GPU_NODES for node in Path("/dev").glob(pattern))
    for node in filter(Path.is_char_device, nodes if gpu else ()):
        command += ["--dev-bind", str(node), str(node)]
    for place in (INNER_SCRATCH, "/dev/shm"):
        command += ["--bind", str(scratch), str(place)]
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(INNER_SCRATCH)]
