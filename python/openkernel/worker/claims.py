"""Lets one process build each entry of Triton's cache, where many would build it side by side.

A step's variants share their launcher and often some kernels, and all start at the same moment.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import triton
from triton.runtime.cache import FileCacheManager

from openkernel.worker.isolation import replaced


class Claimed(Exception):
    """Another process is building it."""


@contextmanager
def claiming(*, wait: bool) -> Iterator[None]:
    """Around the building of one entry. Unless it may `wait` for another's, raises Claimed."""
    with ExitStack() as locks:

        def find_or_claim(folder: str, find: Callable[[], Any]) -> Any:
            if (found := find()) is not None:
                return found
            lock = os.open(folder, os.O_DIRECTORY)
            locks.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Claimed from None
            except OSError:
                pass  # some network file systems have no locks
            return find()

        class Claiming(FileCacheManager):
            def get_file(self, filename: str) -> Any:
                return find_or_claim(self.cache_dir, partial(super().get_file, filename))

            def get_group(self, filename: str) -> Any:
                return find_or_claim(self.cache_dir, partial(super().get_group, filename))

        manager = triton.knobs.cache.manager_class or Claiming
        with replaced(triton.knobs.cache, "manager_class", manager):
            yield
