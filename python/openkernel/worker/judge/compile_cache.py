"""Keeps what a candidate compiled, for that same candidate alone.

A candidate can write anything into its own cache, so no other source may ever load from there.
"""

import hashlib
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import torch
import triton

from openkernel import __version__
from openkernel.worker.folders import cache_folder
from openkernel.worker.judge.submission import Submission
from openkernel.worker.reference import ProblemSettings

_MAX_ENTRY_BYTES = 128 << 20
_MAX_ENTRY_FILES = 2000
_MAX_ENTRIES = 256


def entry_for(submission: Submission, settings: ProblemSettings) -> Path:
    """Flags are part of the source. The compilers' own keys apply within the entry."""
    versions = __version__, torch.__version__, triton.__version__
    files = [(str(file), file.read_bytes()) for file in submission.files if file.is_file()]
    facts = versions, settings.architecture, settings.use_gpu, submission.source, files
    return cache_folder() / "candidates" / hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


def restore(entry: Path, cache: Path) -> bool:
    try:
        os.utime(entry)
        shutil.copytree(entry, cache, dirs_exist_ok=True)
    except OSError:  # not there, or just evicted by another process
        return False
    return True


def save(cache: Path, entry: Path) -> None:
    """Call it only once the candidate's processes have ended."""
    files = _plain_files(cache)
    if not files:
        return
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as folder, suppress(OSError):
        partial = Path(folder) / "entry"
        for file in files:
            copy = partial / file.relative_to(cache)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        partial.rename(entry)  # fails if another process was first
    with suppress(OSError):
        by_age = sorted(entry.parent.iterdir(), key=lambda other: other.stat().st_mtime)
        for old in by_age[:-_MAX_ENTRIES]:
            shutil.rmtree(old)


def _plain_files(cache: Path) -> list[Path]:
    """None at all if there are too many. A link could point at any of the user's files."""
    files, size, unvisited = [], 0, [cache]
    try:
        for visited, path in enumerate(unvisited):
            status = path.lstat()
            size += status.st_size
            if size > _MAX_ENTRY_BYTES or visited > _MAX_ENTRY_FILES:
                return []
            if stat.S_ISDIR(status.st_mode):
                unvisited += path.iterdir()
            elif stat.S_ISREG(status.st_mode):
                files.append(path)
    except OSError:
        return []
    return files
