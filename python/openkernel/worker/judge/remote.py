"""The judge's end of a connection to another process, which may hang, die or babble."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import openkernel
from openkernel.worker.judge.channel import Channel

_KEPT_OUTPUT_BYTES = 16 << 10
_LAST_WORDS_S = 5.0
PACKAGE = Path(openkernel.__file__).parent


def helper_command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", "openkernel.worker.helper", module]


class Lost(Exception):
    """The process cannot be used any more."""


class Gone(Lost):
    pass


class TimedOut(Lost):
    pass


class Remote:
    """`seconds_left` counts down only while the judge waits for this process."""

    def __init__(self, connection: socket.socket, output: int | None = None) -> None:
        connection.settimeout(10.0)  # for a request that the process never reads
        self._channel = Channel(connection)
        self._output = output
        self.seconds_left = 0.0
        self.output_bytes_left = sys.maxsize
        self.last_output = b""

    def send(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> None:
        try:
            self._channel.send_request(request, descriptors)
        except OSError as error:
            raise Gone from error

    def ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> dict[str, Any]:
        self.send(request, descriptors)
        return self.receive()

    def receive(self) -> dict[str, Any]:
        deadline = time.monotonic() + self.seconds_left
        try:
            while (left := deadline - time.monotonic()) > 0:
                sources = [self._channel.socket.fileno(), self._output]
                ready = select.select([s for s in sources if s is not None], [], [], left)[0]
                if self._output in ready:
                    self._read_output()
                elif ready and (reply := self._channel.continue_reply()) is not None:
                    return reply
            raise TimedOut
        except (EOFError, OSError) as error:
            raise Gone from error
        except ValueError as error:
            raise Lost("wrote to the judge's channel") from error
        finally:
            self.seconds_left = deadline - time.monotonic()

    def hang_up(self) -> None:
        """Lets the process end by itself, and reads what it prints meanwhile."""
        self.seconds_left = _LAST_WORDS_S
        with suppress(Lost, OSError):
            self._channel.socket.shutdown(socket.SHUT_WR)
            self.receive()

    def _read_output(self) -> None:
        assert self._output is not None
        text = os.read(self._output, 1 << 16)
        self.last_output = (self.last_output + text)[-_KEPT_OUTPUT_BYTES:]
        self.output_bytes_left -= len(text)
        if not text:
            os.close(self._output)
            self._output = None
        if self.output_bytes_left < 0:
            raise Lost("printed more than the limit on output")

    def close(self) -> None:
        self._channel.close()
        if self._output is not None:
            os.close(self._output)
            self._output = None


class Helper(Remote):
    """One of the judge's own long-lived processes. It ends when its connection closes."""

    def __init__(
        self, module: str, arguments: list[str], environment: dict[str, str], wrapper: list[str]
    ) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        path = os.pathsep.join(filter(None, [str(PACKAGE.parent), environment.get("PYTHONPATH")]))
        command = helper_command(module)
        with theirs:
            self.process = subprocess.Popen(
                [*wrapper, *command, str(theirs.fileno()), *arguments],
                env=environment | {"PYTHONPATH": path},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def close(self) -> None:
        super().close()
        if self.process.returncode is None:  # afterwards its number may be another's
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
