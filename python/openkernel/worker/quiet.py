"""Lets whoever times calls on this machine ask its compilers to hold still meanwhile."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

POLL_S = 0.02


def _open_lock() -> BinaryIO:
    return Path(tempfile.gettempdir(), f"openkernel-timing-{os.getuid()}.lock").open("ab")


@contextmanager
def asking_for_quiet(*, alone: bool = False) -> Iterator[None]:
    """A lock, so that a killed process lets go. `alone` waits until no one else is timing."""
    with _open_lock() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def is_quiet_wanted() -> bool:
    with _open_lock() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_out_quiet(most_s: float) -> float:
    """Returns the seconds that it waited."""
    began = time.monotonic()
    while is_quiet_wanted() and time.monotonic() - began < most_s:
        time.sleep(POLL_S)
    return time.monotonic() - began
