"""Answers batches of compile jobs with forked children, and replaces one that crashes or hangs.

This process imports only torch and triton and never starts CUDA, which keeps forking safe.
Children live on between jobs: a fork of a process this large costs as much as a small kernel.
"""

import json
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as nvidia_compiler
from triton.backends.nvidia import driver as nvidia_driver
from triton.runtime.cache import triton_key

from openkernel.worker import quiet
from openkernel.worker.__main__ import take_channel
from openkernel.worker.compile_job import has_libcuda, run_job
from openkernel.worker.offline import ignore_line_numbers

Json = dict[str, Any]
_NICENESS = 10  # timing, in another process, must not wait for a core
_ORPHAN_GRACE_S = 10  # a hung child ends itself if the server is no longer there to do it
_LONGEST_PAUSE_S = 5.0  # with many GPUs, or a suspended judge, someone is always timing
_JOBS_PER_CHILD = 200  # each job leaves its module and some of LLVM's memory behind


class _Child:
    def __init__(self) -> None:
        self.connection, far_end = Pipe()
        self.jobs_done = 0
        self.pid = os.fork()
        if self.pid == 0:
            _work(far_end)
        far_end.close()

    def send_signal(self, number: int) -> None:
        """To its ptxas too."""
        for kill in (os.kill, os.killpg):
            with suppress(ProcessLookupError):
                kill(self.pid, number)

    def stop(self) -> int:
        """Returns its exit code, which is minus a signal."""
        self.send_signal(signal.SIGKILL)
        self.connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _work(connection: Connection) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.nice(_NICENESS)
        # Holding the server's other pipes would keep their readers from seeing them close.
        os.closerange(3, connection.fileno())
        os.closerange(connection.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        # A failed compilation prints all of its IR. The job's result has the error.
        nothing = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nothing, 1)
        os.dup2(nothing, 2)
        while True:
            job, architecture, timeout_s = connection.recv()
            signal.alarm(int(2 * timeout_s) + _ORPHAN_GRACE_S)  # the alarm counts pauses too
            connection.send(run_job(job, architecture))
            signal.alarm(0)
    finally:
        os._exit(0)


def _failure(message: str) -> Json:
    return {"error": message, "kernels": []}


class _Children:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._idle: list[_Child] = []
        self._paused_s = 0.0
        self._next_pause = 0.0

    def _clock(self) -> float:
        return time.monotonic() - self._paused_s

    def _give_way(self, children: Collection[_Child]) -> None:
        """Even at a low priority, busy cores make Python launch kernels several times slower."""
        if time.monotonic() < self._next_pause or not quiet.is_quiet_wanted():
            return
        for child in children:
            child.send_signal(signal.SIGSTOP)
        waited_s = quiet.wait_out_quiet(_LONGEST_PAUSE_S)
        for child in children:
            child.send_signal(signal.SIGCONT)
        self._paused_s += waited_s
        if waited_s >= _LONGEST_PAUSE_S:
            self._next_pause = time.monotonic() + waited_s

    def _start(self, job: Json, architecture: int, timeout_s: float) -> _Child:
        while True:
            child = self._idle.pop() if self._idle else _Child()
            try:
                child.connection.send((job, architecture, timeout_s))
                return child
            except BrokenPipeError:  # it was killed while idle
                child.stop()

    def _finish(self, child: _Child) -> Json:
        try:
            result: Json = child.connection.recv()
        except (EOFError, ConnectionResetError):
            code = child.stop()
            cause = signal.Signals(-code).name if code < 0 else f"status {code}"
            return _failure(f"the compiler crashed with {cause}")
        child.jobs_done += 1
        if child.jobs_done < _JOBS_PER_CHILD:
            self._idle.append(child)
        else:
            child.stop()
        return result

    def run(self, jobs: Sequence[Json], architecture: int, timeout_s: float) -> list[Json]:
        waiting = deque(enumerate(jobs))
        running: dict[_Child, tuple[int, float]] = {}
        results: dict[int, Json] = {}
        while waiting or running:
            while waiting and len(running) < self._limit:
                index, job = waiting.popleft()
                child = self._start(job, architecture, timeout_s)
                running[child] = (index, self._clock() + timeout_s)
            self._give_way(running)
            ready = wait([child.connection for child in running], quiet.POLL_S)
            for child, (index, deadline) in list(running.items()):
                if child.connection in ready:
                    results[index] = self._finish(child)
                elif self._clock() >= deadline:
                    child.stop()
                    results[index] = _failure(f"compiling took more than {timeout_s:g} s")
                else:
                    continue
                del running[child]
        return [results[index] for index in range(len(jobs))]


def _warm_up() -> None:
    """Pays what each child would pay at its first kernel, and starts none of MLIR's threads."""
    import triton.compiler.code_generator

    triton_key()
    backend = nvidia_compiler.CUDABackend(GPUTarget("cuda", 90, 32))
    backend.hash()
    backend.parse_options({}).hash()
    _ = triton.knobs.nvidia.cuobjdump
    if has_libcuda():
        # Builds the module through which a real launch loads kernels. Each job reports a failure.
        with suppress(Exception):
            nvidia_driver.CudaUtils()


def main() -> None:
    requests, replies = take_channel()
    ignore_line_numbers()
    _warm_up()
    children = _Children(int(sys.argv[1]))
    for line in requests:
        print(json.dumps(children.run(**json.loads(line))), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
