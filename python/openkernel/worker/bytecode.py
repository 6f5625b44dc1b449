"""Keeps PyTorch's bytecode where its installation has none, as in many container images.

Without it, each of a worker's processes would compile some 2,500 modules again at every start.
"""

import fcntl
import importlib.util
import os
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from openkernel.worker.folders import cache_folder

_PACKAGES = ("torch", "sympy", "triton", "numpy", "networkx", "mpmath", "openkernel")
_NEVER_IMPORTED = r"/(tests|benchmarks|testing/_internal)/"
_BUSY_CORES = 4  # the worker and its three helpers are importing meanwhile


def keep_bytecode() -> None:
    """For this process and those that it starts. Call it before PyTorch is imported."""
    if (torch := _folder_of("torch")) is None:
        return
    tracer = torch / "_dynamo" / "__init__.py"  # which a mere `import torch` does not compile
    if has_bytecode(tracer):
        return
    with suppress(OSError):  # the worker is then only slower
        folder = Path(sys.pycache_prefix or cache_folder() / "bytecode").absolute()
        folder.mkdir(parents=True, exist_ok=True)
        sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
        sys.dont_write_bytecode = False
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        if not has_bytecode(tracer):
            _compile_on_spare_cores(folder)


def has_bytecode(source: Path) -> bool:
    """That Python would use: copying an installation can change the dates that it relies on."""
    try:
        with open(importlib.util.cache_from_source(source), "rb") as file:
            magic, is_hashed, date, size = struct.unpack("<4sIII", file.read(16))
        status = source.stat()
    except (OSError, struct.error):
        return False
    is_current = is_hashed or (date, size) == (int(status.st_mtime) % 2**32, status.st_size)
    return bool(magic == importlib.util.MAGIC_NUMBER and is_current)


def _folder_of(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def _compile_on_spare_cores(folder: Path) -> None:
    """Ahead of the imports, which would do it on one core. Raises if another worker is at it."""
    if (spare := len(os.sched_getaffinity(0)) - _BUSY_CORES) < 1:
        return
    packages = [str(found) for found in map(_folder_of, _PACKAGES) if found]
    command = [sys.executable, "-P", "-m", "compileall", "-qq", f"-j{spare}", "-x", _NEVER_IMPORTED]
    lock = os.open(folder, os.O_DIRECTORY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        subprocess.Popen([*command, *packages], pass_fds=[lock], stderr=subprocess.DEVNULL)
    finally:
        os.close(lock)
