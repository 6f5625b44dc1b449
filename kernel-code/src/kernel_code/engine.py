"""The engine's processes: the one that reads the store, a search, and the dashboard."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

COMMAND = [sys.executable, "-P", "-m", "openkernel"]
BEGUN = re.compile(r"Run (\d+) has begun\.")
POLL_S = 0.05


class EngineError(Exception):
    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message.strip().removeprefix("openkernel: "))
        self.status = status


def become_engine(words: Sequence[str]) -> NoReturn:
    os.execv(sys.executable, [*COMMAND, *words])


def _start(words: Sequence[str], **streams: Any) -> subprocess.Popen[str]:
    """In a session of its own, so that the terminal's signals reach only the app."""
    pipe = subprocess.PIPE
    streams = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe, **streams}
    return subprocess.Popen(
        [*COMMAND, *words], encoding="utf-8", errors="replace", start_new_session=True, **streams
    )


def ask(*words: str) -> str:
    """What a short command prints."""
    process = _start(words)
    printed, complaint = process.communicate()
    if process.returncode != 0:
        raise EngineError(complaint, process.returncode)
    return printed


class Feed:
    """The dashboard's data, over a pipe."""

    def __init__(self, example: bool = False) -> None:
        self.flags = ["--example"] if example else []
        self._process = _start(["dashboard", "--stdio", *self.flags], stdin=subprocess.PIPE)
        self._asked: str | None = None

    def ask_ahead(self, path: str) -> None:
        """Sets the engine to work on what the next `get` will want."""
        assert self._process.stdin
        self._asked = path
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"/api/{path}\n".encode())

    def get(self, path: str) -> Any:
        process = self._process
        assert process.stdout and process.stderr and self._asked in (None, path)
        if self._asked is None:
            self.ask_ahead(path)
        self._asked = None
        line = process.stdout.readline()
        if not line:
            raise EngineError(process.stderr.read() or "the engine has ended.", process.wait() or 3)
        answer = json.loads(line)
        if isinstance(answer, dict) and "detail" in answer:
            raise EngineError(answer["detail"])
        return answer

    def close(self) -> None:
        self._process.communicate()


class Dashboard:
    """Its server starts when it is first wanted, and ends with the app."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
        self._process: subprocess.Popen[str] | None = None
        self._url = ""

    def url(self) -> str:
        if self._process is None or self._process.poll() is not None:
            process = self._process = _start(["dashboard", "--port", "0", *self._flags])
            assert process.stdout
            line = process.stdout.readline()
            if not line:
                raise EngineError(process.communicate()[1], process.returncode)
            self._url = line.split()[-1]
        return self._url

    def close(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.communicate()


class Search:
    """`openkernel optimize`. It prints to files, so it can outlive the terminal and still save."""

    def __init__(self, words: Sequence[str]) -> None:
        self._stdout = tempfile.TemporaryFile()  # noqa: SIM115
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._taken = 0
        self._process = _start(["optimize", *words], stdout=self._stdout, stderr=self._stderr)
        self.opening: list[str] = []  # what it said before its run began

    def is_running(self) -> bool:
        return self._process.poll() is None

    def interrupt(self) -> None:
        """The first time it checks and saves its best kernel. The second time it only saves it."""
        self._process.send_signal(signal.SIGINT)

    def _new_lines(self) -> list[str]:
        file = self._stderr.fileno()
        fresh = os.pread(file, os.fstat(file).st_size - self._taken, self._taken)
        fresh = fresh[: fresh.rfind(b"\n") + 1]
        self._taken += len(fresh)
        return fresh.decode(errors="replace").split("\n")[:-1]

    def _wait_a_moment(self) -> None:
        try:
            time.sleep(POLL_S)
        except KeyboardInterrupt:
            self.interrupt()

    def wait_for_run(self) -> int | None:
        """None if it ends first, as on a mistake in its flags."""
        while True:
            was_running = self.is_running()
            for line in self._new_lines():
                if begun := BEGUN.fullmatch(line):
                    return int(begun[1])
                self.opening.append(line)
                print(line, file=sys.stderr)
            if not was_running:
                return None
            self._wait_a_moment()

    def finish(self) -> int:
        """Stops it if need be, prints the rest of what it says, and returns its exit status."""
        lines = [line for line in self._new_lines() if line.startswith("openkernel: ")]
        if self.is_running():
            self.interrupt()
            lines.append("Stopping, to check and save the best kernel. Ctrl-C skips the check.")
        while True:
            was_running = self.is_running()
            for line in [*lines, *self._new_lines()]:
                print(line, file=sys.stderr)
            lines = []
            if not was_running:
                break
            self._wait_a_moment()
        self._stdout.seek(0)
        print(self._stdout.read().decode(errors="replace"), end="")
        status = self._process.returncode
        return status if status >= 0 else 128 - status
