"""Lives inside the sandbox with PyTorch imported, and forks one fresh child for each candidate.

It never starts CUDA and never runs a candidate's code. It watches what the child starts, and ends
all of it before the next child is forked, so two candidates never coexist.
"""

import ctypes
import gc
import os
import re
import resource
import select
import signal
import socket
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import make_backend
from triton.runtime.cache import triton_key

from openkernel.worker.judge.candidate_host import CandidateHost, read_through
from openkernel.worker.judge.channel import Channel
from openkernel.worker.judge.contestant import serve, warm_gpu_libraries
from openkernel.worker.judge.limits import Limits
from openkernel.worker.judge.preload import preload

_WATCH_INTERVAL_S = 0.05
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class _Process:
    pid: int
    parent: int


# Without a PID namespace /proc lists the whole machine. What is not ours never becomes ours.
_strangers: set[int] = set()


def _descendants() -> list[_Process]:
    processes = []
    listed = set(map(int, filter(str.isdigit, os.listdir("/proc"))))
    _strangers.intersection_update(listed)
    for pid in sorted(listed - _strangers - {os.getpid()}):
        with suppress(OSError, ValueError):
            parent = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
            processes.append(_Process(pid, parent))
            if parent == 0 or parent in _strangers:
                _strangers.add(pid)
    found: list[_Process] = []
    parents = {os.getpid()}
    while generation := [process for process in processes if process.parent in parents]:
        found += generation
        parents = {process.pid for process in generation}
    return found


def _usage(pid: int) -> Counter[str]:
    """Threads, and memory in KiB, under the names of /proc."""
    with suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        found = re.findall(r"^(RssAnon|RssShmem|Threads):\s*(\d+)", status, re.MULTILINE)
        return Counter({name: int(count) for name, count in found})
    return Counter()


def _signal_descendants(number: int) -> None:
    if os.getpid() == 1:  # of the sandbox's own PID namespace, where no fork can outrun this
        with suppress(ProcessLookupError):
            os.kill(-1, number)
        return
    for process in _descendants():
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)


class ForkServer:
    host_class = CandidateHost

    def __init__(self, control: Channel, scratch: Path, shared_triton_cache: Path) -> None:
        self._control = control
        self._shared_triton_cache = shared_triton_cache
        self._scratch = scratch
        self._child: int | None = None
        self._limits: Limits | None = None
        self._ending = ""
        self._next_watch = 0.0

    def serve(self) -> None:
        try:
            while True:
                interval = _WATCH_INTERVAL_S if self._limits and self._child else None
                if select.select([self._control.socket], [], [], interval)[0]:
                    self._control.send_reply(self._answer(*self._control.receive_request()))
                else:
                    self._watch()
        except (EOFError, ConnectionError):
            return
        finally:
            self._end_all("")

    def _answer(self, request: dict[str, Any], descriptors: list[int]) -> dict[str, Any]:
        if request["op"] == "fork":
            self._fork(*descriptors, warm=request["warm"])
        elif request["op"] == "limit":
            self._limits = request["limits"]
        elif request["op"] == "signal":
            if time.monotonic() > self._next_watch:  # requests may come faster than the interval
                self._watch()
            _signal_descendants(request["number"])
        else:
            deadline = time.monotonic() + request["grace_s"]
            while self._child and time.monotonic() < deadline:
                self._watch()
                time.sleep(0.002)
            self._end_all("")
            self._limits = None
        return {"ending": self._ending}

    def _fork(self, connection: int, output: int, *, warm: bool) -> None:
        self._ending = ""
        if child := os.fork():
            self._child = child
            os.close(connection)
            os.close(output)
            return
        try:
            self._control.close()
            os.setsid()
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            _prctl(_PR_SET_DUMPABLE, 1)  # CUDA writes to its own entries in /proc
            for stream in (1, 2):
                os.dup2(output, stream)
            os.close(output)
            os.set_inheritable(connection, False)
            os.chdir(self._scratch)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (Limits.file_bytes, Limits.file_bytes))
            channel = Channel(socket.socket(fileno=connection))
            host = self.host_class(channel, self._scratch, self._shared_triton_cache)
            serve(channel, host, warm_gpu_libraries() if warm else ())
        finally:
            os._exit(0)

    def _watch(self) -> None:
        if self._child is None or self._limits is None:
            return
        self._next_watch = time.monotonic() + _WATCH_INTERVAL_S
        ended, status = os.waitpid(self._child, os.WNOHANG)
        processes = _descendants()
        usage = sum((_usage(process.pid) for process in processes), Counter[str]())
        if ended:
            code = os.waitstatus_to_exitcode(status)
            killed = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else ""
            self._end_all(killed or f"exited with status {code}")
        elif len(processes) > self._limits.processes:
            self._end_all(f"started more than {self._limits.processes} processes")
        elif usage["Threads"] > self._limits.threads:
            self._end_all(f"started more than {self._limits.threads} threads")
        elif (usage["RssAnon"] + usage["RssShmem"]) << 10 > self._limits.memory_bytes:
            self._end_all(f"used more than {self._limits.memory_bytes >> 20} MiB of host memory")

    def _end_all(self, ending: str) -> None:
        """Orphans come to this process, so nothing is left once it has no children."""
        self._child, self._ending = None, self._ending or ending
        with suppress(ChildProcessError):
            while True:
                _signal_descendants(signal.SIGKILL)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                time.sleep(0.002)


def main() -> None:
    control, scratch, shared_triton_cache = sys.argv[1:]
    _prctl(_PR_SET_DUMPABLE, 0)  # a candidate can then neither trace this process nor read it
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # The first process of a PID namespace receives from inside it only signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    read_through(Path(shared_triton_cache))
    # Both hash large files for Triton's cache keys, and every child inherits the result.
    triton_key()
    make_backend(GPUTarget("cuda", 90, 32)).hash()
    preload()
    gc.freeze()  # so that a child's collector does not copy every page
    channel = Channel(socket.socket(fileno=int(control)))
    ForkServer(channel, Path(scratch), Path(shared_triton_cache)).serve()
    os._exit(0)
