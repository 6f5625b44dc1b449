"""What the tests of the terminal app and the dashboard share, and their benchmark too."""

import fcntl
import json
import os
import pty
import random
import select
import shutil
import sqlite3
import struct
import subprocess
import sys
import termios
import time
from contextlib import closing, contextmanager
from pathlib import Path

RECORDED = Path(__file__).parents[2] / "recorded"
PATIENCE_S = 300  # only ends a test that would otherwise hang
# Only loopback is reached, and WebGL needs no GPU.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu-compositing",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]
HOSTILE = (
    "[bold red]x[/] [/nope] [@click=app.quit]y[/] \x1b]0;owned\x07\x1b[2J\x9b31m "
    "</script><img src=x onerror='window.owned=1'><a href='#owned'>z</a>"
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "these tests need Debian's chromium, or CHROMIUM set to another"
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)) as found,
    ):
        yield found


@contextmanager
def dashboard(*flags, environment=None):
    """Yields its URL."""
    command = [sys.executable, "-P", "-m", "kernel_code", "dashboard", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@contextmanager
def opened(path):
    with closing(sqlite3.connect(path)) as store:
        store.row_factory = sqlite3.Row
        yield store
        store.commit()


@contextmanager
def recorded_store(path=":memory:"):
    with opened(path) as store:
        store.executescript((RECORDED / "store.sql").read_text())
        yield store


class SavedRun:
    """A command's last run, read without the engine, to hold what is shown against."""

    def __init__(self, store, command):
        (id,) = store.execute("SELECT max(id) FROM runs WHERE command = ?", [command]).fetchone()
        self.id = id
        query = "SELECT * FROM experiments JOIN sources ON hash = source WHERE run = ?"
        self.experiments = store.execute(query + " ORDER BY number", [id]).fetchall()
        (result,) = store.execute("SELECT result FROM runs WHERE id = ?", [id]).fetchone()
        self.result = json.loads(result)
        self.calls = store.execute("SELECT * FROM model_calls WHERE run = ?", [id]).fetchall()
        self.best = [each for each in self.experiments if each["kept"]][-1]
        self.timed = [e for e in self.experiments if e["time_ms"] and e["correct"] != 0]
        self.counters = json.loads(self.best["profile"])["kernels"][0]["counters"]


with recorded_store() as _store:
    RECORDING, LOOP = (SavedRun(_store, command) for command in ("optimize", "loop"))


def copy_recording(home):
    """Into a home of the test's own, where it may be changed."""
    shutil.copytree(RECORDED / "examples", home / "examples")
    with recorded_store(home / "store.sqlite"):
        pass


def make_long_run(home, count):
    """Copies the recording's experiments, with scattered times. Returns the run's number."""
    recording, chance = RECORDING, random.Random(0)
    copy_recording(home)
    with opened(home / "store.sqlite") as store:
        for number in range(len(recording.experiments) + 1, count + 1):
            model = chance.choice(recording.experiments)
            source = f"copy {number}"
            store.execute(
                "INSERT INTO sources VALUES(?, ?)", [source, f"{model['text']}# {source}"]
            )
            store.execute(
                "INSERT INTO experiments SELECT NULL, run, at, change, plan, ?, time_ms * ?, "
                "correct, feedback, 0, ?, ?, intent, generator, reasoning, details, profile, "
                "diagnosis FROM experiments WHERE id = ?",
                [source, chance.uniform(1.05, 2), number, number - 1, model["id"]],
            )
            store.execute(
                "INSERT INTO events VALUES(NULL, ?, ?, 'experiment', ?)",
                [recording.id, model["at"], json.dumps({"number": number})],
            )
    return recording.id


def make_hostile(home):
    """The recording, with markup in every text that a model or a user could have written."""
    copy_recording(home)
    with opened(home / "store.sqlite") as store:
        for statement in [
            "UPDATE experiments SET change = :text, reasoning = :text, feedback = :text",
            "UPDATE experiments SET diagnosis = json_set(diagnosis, '$.summary', :text)",
            "UPDATE sources SET text = '# ' || hash || :text || char(10) || text",
            "UPDATE events SET text = :text WHERE kind = 'progress'",
            "UPDATE search_state SET value = json_replace(value, '$.text', :text, '$.name', "
            ":text || name, '$.strategy', :text || name) WHERE kind IN ('strategy', 'intent')",
            "UPDATE skills SET value = json_set(value, '$.approach', :text)",
            "UPDATE runs SET settings = json_set(settings, '$.gpu', :text)",
        ]:
            store.execute(statement, {"text": HOSTILE})


def rent_gpu(home, dollars, call_dollars):
    """The recording, as if its search had paid for its GPU, and this for each model call."""
    copy_recording(home)
    with opened(home / "store.sqlite") as store:
        store.execute("UPDATE model_calls SET cost_usd = ?", [call_dollars])
        store.execute(
            "INSERT INTO search_state VALUES(NULL, ?, 'fact', 'gpu_dollars', ?)",
            [RECORDING.id, str(dollars)],
        )


class Terminal:
    """`kernel-code` on a pseudo-terminal, as over ssh."""

    def __init__(self, *words, environment, folder=None, size=(80, 24)):
        self.screen, own = pty.openpty()
        self.resize(*size)
        self.output = b""
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kernel_code", *map(str, words)],
            stdin=own,
            stdout=own,
            stderr=own,
            cwd=folder,
            env=environment | {"TERM": "xterm-256color", "COLUMNS": "", "LINES": ""},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(own)

    def resize(self, columns, rows):
        fcntl.ioctl(self.screen, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def _read(self):
        """False once nothing holds the terminal."""
        assert select.select([self.screen], [], [], PATIENCE_S)[0], self.output[-2000:]
        try:
            self.output += os.read(self.screen, 1 << 16)
        except OSError:
            return False
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE_S
        while text.encode() not in self.output:
            assert self._read() and time.monotonic() < deadline, self.output[-2000:]

    def finish(self):
        while self._read():
            pass
        os.close(self.screen)
        return self.process.wait()
